"""Reads the `args` of a `[[launch]]` table."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernlint.analyzer.dependencies import depend_on
from kernlint.launches.calls import Argument, Buffer, Internal, Scalar, StructValue
from kernlint.launches.cases import Tensor
from kernlint.launches.dtypes import DTYPES, DType, dtype_named
from kernlint.launches.hosts import Field
from kernlint.launches.model import LaunchError
from kernlint.launches.tables import Table

_MAX_COUNT = 1 << 42
_FIELD = re.compile(r"[A-Za-z_]\w*", re.ASCII)


@dataclass
class ArgumentReader:
    folder: Path
    """What data files are relative to."""
    structs: dict[str, tuple[Field, ...]] = field(default_factory=dict)
    """Those that the arguments declare."""

    def read(self, value: object, place: str) -> Argument:
        if not isinstance(value, dict):
            return None if value == "null" else _scalar(value, place)
        if "tiling" in value:
            return self._struct(Table(value, place, ("tiling", "fields", "declare")))
        if "workspace" in value:
            return Internal(Table(value, place, ("workspace",)).integer("workspace", 0, _MAX_COUNT))
        return self._buffer(Table(value, place, ("type", "count", "fill", "range", "file")))

    def _buffer(self, table: Table) -> Buffer:
        if len(sources := [key for key in ("fill", "range", "file") if key in table.values]) > 1:
            raise table.error(f"`{sources[0]}` and `{sources[1]}` cannot both be given")
        dtype = _element_type(table.get("type", str), table)
        if "file" in table.values:
            return self._file_buffer(table, dtype)
        fill = table.values.get("fill")
        count = table.integer("count", 1, _MAX_COUNT, len(fill) if isinstance(fill, list) else None)
        if "range" in table.values:
            ends = table.get("range", list)
            if len(ends) != 2 or not all(type(end) in (int, float) and math.isfinite(end) for end in ends):
                raise table.error("`range` must be two finite numbers")
            if ends[0] > ends[1]:
                raise table.error("`range` must have its low end first")
            return Buffer(Tensor(dtype, (count,), range=(ends[0], ends[1])))
        if fill is None:
            return Buffer(Tensor(dtype, (count,)))
        values = tuple(_scalar(each, table.place) for each in (fill if isinstance(fill, list) else [fill]))
        if not values:
            raise table.error("`fill` is empty")
        return Buffer(Tensor(dtype, (count,), values=values))

    def _file_buffer(self, table: Table, dtype: DType) -> Buffer:
        path = self.folder / table.get("file", str)
        depend_on(path)
        if not os.path.isfile(path):  # noqa: PTH113 - never raises
            raise table.error(f"there is no file {path}")
        held = path.stat().st_size * 8 // dtype.bits
        return Buffer(Tensor(dtype, (table.integer("count", 1, held, held),)), file=path)

    def _struct(self, table: Table) -> StructValue:
        struct = table.cpp_name("tiling")
        if declared := table.get("declare", dict, {}):
            self.structs[struct] = tuple(_member(name, spelling, table) for name, spelling in declared.items())
        fields = _flattened("", table.get("fields", dict, {}), table)
        return StructValue(struct, {path.removeprefix("."): value for path, value in fields})


def _scalar(value: object, place: str) -> Scalar:
    if not isinstance(value, bool | int | float):
        raise LaunchError(f"{place}: expected a number, not {value!r}")
    return value


def _element_type(spelling: str, table: Table) -> DType:
    dtype = dtype_named(spelling)
    if dtype is None:
        raise table.error(f"unknown type `{spelling}`; choose from {', '.join(each.name for each in DTYPES)}")
    return dtype


def _field_name(name: str, table: Table) -> str:
    if not _FIELD.fullmatch(name):
        raise table.error(f"{name!r} is not a field name")
    return name


def _member(name: str, spelling: object, table: Table) -> Field:
    match = re.fullmatch(r"(\w+)(?:\[(\d+)\])?", str(spelling))
    dtype = _element_type(match[1] if match else str(spelling), table)
    return Field(dtype.cpp, _field_name(name, table), int(match[2]) if match and match[2] else None)


def _flattened(path: str, value: Any, table: Table) -> Iterator[tuple[str, Scalar]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flattened(f"{path}.{_field_name(name, table)}", inner, table)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _flattened(f"{path}[{index}]", inner, table)
    else:
        yield path, _scalar(value, table.place)
