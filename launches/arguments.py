"""Turns the `args` of a declared launch into C++."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernlint.launches.model import LaunchError
from kernlint.launches.tables import Table

_MAX_COUNT = 1 << 42
_FIELD = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_INTEGERS = {f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)}
_TYPES = {
    **{name: (f"{name}_t", size) for name, size in _INTEGERS.items()},
    "bool": ("bool", 1),
    "half": ("half", 2),
    "bfloat16": ("bfloat16_t", 2),
    "float": ("float", 4),
    "double": ("double", 8),
}
_OTHER_SPELLINGS = {"float16": "half", "float32": "float", "float64": "double"}


@dataclass
class Arguments:
    """The pieces of a generated `main()`."""

    folder: Path
    """What data files are relative to."""
    before_kernel: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    expressions: list[str] = field(default_factory=list)
    data_files: dict[str, Path] = field(default_factory=dict)

    def add(self, value: object, place: str) -> None:
        name = f"kl_argument{len(self.expressions)}"
        if not isinstance(value, dict):
            self.expressions.append("nullptr" if value == "null" else _literal(value, place))
            return
        if "tiling" in value:
            self._tiling(name, Table(value, place, ("tiling", "fields", "declare")))
        elif "workspace" in value:
            size = Table(value, place, ("workspace",)).integer("workspace", 0, _MAX_COUNT)
            self.statements.append(f"void* {name} = kl::InternalBuffer({size}ull, nullptr);")
        else:
            buffer = self._buffer(Table(value, place, ("type", "count", "fill", "range", "file")))
            self.statements.append(f"void* {name} = {buffer};")
        self.expressions.append(name)

    def _buffer(self, table: Table) -> str:
        if len(sources := [key for key in ("fill", "range", "file") if key in table.values]) > 1:
            raise table.error(f"`{sources[0]}` and `{sources[1]}` cannot both be given")
        element, size = _element_type(table.get("type", str), table)
        kind = f"kl::type_of<{element}>"
        if "file" in table.values:
            return self._file_buffer(table, kind, size)
        fill = table.values.get("fill")
        count = table.integer("count", 1, _MAX_COUNT, len(fill) if isinstance(fill, list) else None)
        if "range" in table.values:
            ends = table.get("range", list)
            if len(ends) != 2 or not all(type(end) in (int, float) and math.isfinite(end) for end in ends):
                raise table.error("`range` must be two finite numbers")
            if ends[0] > ends[1]:
                raise table.error("`range` must have its low end first")
            return f"kl::RandomBuffer({kind}, {count}ull, {ends[0]}, {ends[1]})"
        if fill is None:
            return f"kl::InputBuffer({kind}, {count}ull)"
        values = [f"(long double){_literal(v, table.place)}" for v in (fill if isinstance(fill, list) else [fill])]
        if not values:
            raise table.error("`fill` is empty")
        return f"kl::FilledBuffer({kind}, {count}ull, {{{', '.join(values)}}})"

    def _file_buffer(self, table: Table, kind: str, size: int) -> str:
        path = self.folder / table.get("file", str)
        if not os.path.isfile(path):  # noqa: PTH113 - never raises
            raise table.error(f"there is no file {path}")
        held = path.stat().st_size // size
        name = f"argument{len(self.expressions)}.bin"
        self.data_files[name] = path
        return f'kl::FileBuffer({kind}, {table.integer("count", 1, held, held)}ull, "{name}")'

    def _tiling(self, name: str, table: Table) -> None:
        struct = table.cpp_name("tiling")
        if declared := table.get("declare", dict, {}):
            members = " ".join(_member(member, spelling, table) for member, spelling in declared.items())
            self.before_kernel.append(f"struct {struct} {{ {members} }};")
        self.before_kernel += [
            "#undef GET_TILING_DATA",
            f"#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT({struct}, name, address)",
        ]
        self.statements += [
            f"{struct} {name}_fields{{}};",
            *_assignments(f"{name}_fields", table.get("fields", dict, {}), table),
            f"kl::TilingArgument<{struct}> {name}{{{name}_fields}};",
        ]


def _literal(value: object, place: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"{value}ull" if value >= 1 << 63 else str(value)
    if isinstance(value, float):
        return repr(value).replace("inf", "__builtin_inf()").replace("nan", '__builtin_nan("")')
    raise LaunchError(f"{place}: expected a number, not {value!r}")


def _element_type(spelling: str, table: Table) -> tuple[str, int]:
    name = spelling.removesuffix("_t")
    name = _OTHER_SPELLINGS.get(name, name)
    if name not in _TYPES:
        raise table.error(f"unknown type `{spelling}`; choose from {', '.join(_TYPES)}")
    return _TYPES[name]


def _field_name(name: str, table: Table) -> str:
    if not _FIELD.fullmatch(name):
        raise table.error(f"{name!r} is not a field name")
    return name


def _member(name: str, spelling: object, table: Table) -> str:
    match = re.fullmatch(r"(\w+)(\[\d+\])?", str(spelling))
    element, _ = _element_type(match[1] if match else str(spelling), table)
    return f"{element} {_field_name(name, table)}{match[2] or '' if match else ''};"


def _assignments(target: str, value: Any, table: Table) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _assignments(f"{target}.{_field_name(name, table)}", inner, table)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _assignments(f"{target}[{index}]", inner, table)
    else:
        yield f"{target} = {_literal(value, table.place)};"
