"""The cases in an operator's `ttk_kernel_*.csv` tables."""

from __future__ import annotations

import ast
import csv
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernlint.analyzer.dependencies import matching
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.launches.cases import Case, Tensor
from kernlint.launches.dtypes import dtype_named
from kernlint.launches.hosts import Definition, Port, Presence
from kernlint.launches.notation import converted

_COLUMNS = ("testcase_name", "input_shapes", "input_dtypes")


def table_files(folder: Path) -> list[Path]:
    return matching(folder / "tests", "**/ttk_kernel_*.csv")


def table_cases(path: Path, project: Project, definition: Definition) -> tuple[list[Case], int]:
    """The enabled rows, and how many more could not be read or do not fit the definition. Raises `SourceError`."""
    lines = project.source(path).data.decode("utf-8-sig", errors="replace").splitlines(keepends=True)
    try:
        rows = [{(key or "").strip(): value for key, value in row.items()} for row in csv.DictReader(lines, restval="")]
    except csv.Error as error:
        raise SourceError(f"not a CSV table: {error}") from None
    if missing := next((column for column in _COLUMNS if rows and column not in rows[0]), None):
        raise SourceError(f"its first line, read as comma-separated names, has no column `{missing}`")
    enabled = [row for row in rows if _is_enabled(row)]
    cases = []
    for row in enabled:
        with suppress(ValueError, TypeError, LookupError, SyntaxError, RecursionError):
            cases.append(_case(row, definition))
    return cases, len(enabled) - len(cases)


def _is_enabled(row: Mapping[str, str]) -> bool:
    return any(str(cell).strip() for cell in row.values()) and row.get("is_enabled", "").strip().lower() not in (
        "0",
        "false",
    )


def _case(row: Mapping[str, str], definition: Definition) -> Case:
    given = dict(_cell(row, "attributes") or {})
    ranges = _cell(row, "input_data_ranges") or (None,)
    ranges = ranges if isinstance(ranges[0], tuple | list | None) else (ranges,)
    inputs = {}
    for index, port in enumerate(definition.inputs):
        tensors = _tensors(row, "input", index, port)
        # The values of a constant input stand among the attributes.
        values = tuple(_flat(given[port.name])) if given.get(port.name) is not None else ()
        inputs[port.name] = tuple(
            replace(tensor, values=values) if values else _in_range(tensor, _item(_item(ranges, index), place, depth=2))
            for place, tensor in enumerate(tensors)
        )
        if not tensors and port.presence is Presence.REQUIRED:
            raise ValueError(port.name)
    outputs = {port.name: _tensors(row, "output", index, port) for index, port in enumerate(definition.outputs)}
    attributes = {
        each.name: converted(given[each.name], each.kind)
        for each in definition.attributes
        if given.get(each.name) is not None
    }
    return Case(inputs, outputs, attributes, row["testcase_name"].strip())


def _tensors(row: Mapping[str, str], side: str, index: int, port: Port) -> tuple[Tensor, ...]:
    shapes = _cell(row, f"{side}_shapes") or ()
    if index >= len(shapes) or shapes[index] is None:
        return ()
    listed = shapes[index] if port.presence is Presence.LIST and _depth(shapes[index]) > 1 else [shapes[index]]
    dtypes = _item(_cell(row, f"{side}_dtypes"), index)
    formats = _item(_cell(row, f"{side}_formats") or "", index)
    tensors = []
    for place, shape in enumerate(listed):
        dtype = dtype_named(_item(dtypes, place))
        if dtype is None or not all(type(extent) is int and extent >= 0 for extent in shape):
            raise ValueError(shape)
        tensors.append(Tensor(dtype, tuple(shape), _item(formats, place) or ""))
    return tuple(tensors)


def _in_range(tensor: Tensor, span: Any) -> Tensor:
    """A table's range includes both ends. One that is not finite is left to the default."""
    if not span or len(span) < 2 or not all(end is not None and math.isfinite(end) for end in span[:2]):
        return tensor
    low, high = sorted(span[:2])
    is_whole = tensor.dtype.is_integer or tensor.dtype.name == "bool"
    if is_whole:
        least, most = tensor.dtype.limits
        low, high = (min(max(int(end), least), most) for end in (low, high))
    if low == high:
        return replace(tensor, values=(low,))
    return replace(tensor, range=(low, high + 1 if is_whole else high))


def _item(values: Any, index: int, depth: int = 1) -> Any:
    """One value stands for all, and the last for those after it."""
    return values[min(index, len(values) - 1)] if _depth(values) >= depth and values else values


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, tuple | list) else 0


def _flat(value: Any) -> list[float]:
    if isinstance(value, tuple | list):
        return [number for each in value for number in _flat(each)]
    return [value if isinstance(value, int | float) else float(value)]


def _cell(row: Mapping[str, str], column: str) -> Any:
    text = row.get(column, "").strip()
    return ast.literal_eval(_Numbers().visit(ast.parse(text, mode="eval"))) if text else None


class _Numbers(ast.NodeTransformer):
    """Cells are Python literals, but for a bare `nan` and `inf`, and the same inside `float(...)`."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(float(node.id))

    def visit_Call(self, node: ast.Call) -> ast.Constant:
        return ast.Constant(float(ast.literal_eval(node.args[0])))
