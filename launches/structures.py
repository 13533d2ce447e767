"""Where the fields of a structure lie, so that one can be changed in the bytes that a kernel is given."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Global, Record, TypeAlias
from kernlint.analyzer.cpp.skimming import integer_value
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.launches.dtypes import DType, dtype_named
from kernlint.launches.hosts import Field

_POINTER = "*"
_UNKNOWN = "?"
_ELEMENTS_LISTED = 3
_DEEPEST = 8


class Place(NamedTuple):
    path: str
    """From the structure: `.rows`, `.parts[1].start`, or nothing for a plain number."""
    offset: int
    dtype: DType | None
    """None if its type or its offset is not known."""


class Layout(NamedTuple):
    places: list[Place]
    """The numbers in it. Of an array, only the first few."""
    size: int | None
    alignment: int = 1


_OPAQUE = Layout([Place("", 0, None)], None)


class Structures:
    """`generated` are those that the vendor's build would declare."""

    def __init__(self, symbols: Symbols, generated: Mapping[str, tuple[Field, ...]]) -> None:
        self._symbols = symbols
        self._generated = generated

    def layout(self, name: str, depth: int = 0) -> Layout:
        if name in (_POINTER, "GM_ADDR"):
            return Layout([], 8, 8)
        if name in ARITHMETIC and (dtype := dtype_named(ARITHMETIC[name].name)):
            return Layout([Place("", 0, dtype)], dtype.bits // 8, dtype.bits // 8)
        if name in self._generated:
            return self._laid_out(iter(self._generated[name]), depth, may_be_packed=False)
        found = [each for each in self._symbols.named(name) if isinstance(each, Record | TypeAlias)]
        if len(found) != 1 or depth > _DEEPEST:
            return self._enumeration(name)
        if isinstance(declared := found[0], TypeAlias):
            return self.layout(_POINTER if declared.type.pointer else declared.type.name, depth + 1)
        may_be_packed = not declared.file.tokens.distinct.isdisjoint(("pack", "packed", "__packed__"))
        return self._laid_out(self._members(declared), depth, may_be_packed)

    def _laid_out(self, members: Iterator[Field], depth: int, may_be_packed: bool) -> Layout:
        places: list[Place] = []
        end: int | None = 0
        alignment = 1
        for member in members:
            inner, name = self.layout(member.type, depth + 1), member.name and f".{member.name}"
            if end is None or (may_be_packed and end % inner.alignment):
                places += (Place(name + each.path, 0, None) for each in inner.places)
                end = None
                continue
            start, count = _aligned(end, inner.alignment), 1 if member.length is None else member.length
            for index in range(min(count, _ELEMENTS_LISTED if inner.size else 1)):
                prefix, offset = (
                    name if member.length is None else f"{name}[{index}]",
                    start + index * (inner.size or 0),
                )
                places += (Place(prefix + each.path, offset + each.offset, each.dtype) for each in inner.places)
            end = None if inner.size is None else start + count * inner.size
            alignment = max(alignment, inner.alignment)
        return Layout(places, end and _aligned(end, alignment), alignment)

    def _members(self, record: Record) -> Iterator[Field]:
        yield from (Field(base.name, "") for base in record.bases)
        for variable in (member.variable for member in record.members if not member.variable.static):
            is_bit_field = variable.file.code[variable.end : variable.end + 16].lstrip().startswith(b":")
            length = 1
            for dimension in variable.dimensions:
                length *= self._constant(dimension)
            if is_bit_field or not length or b"align" in variable.head:
                yield Field(_UNKNOWN, variable.name)
            else:
                kind = _POINTER if variable.type.pointer else variable.type.name
                yield Field(kind, variable.name, length if variable.dimensions else None)

    def _constant(self, extent: syntax.Expr | None) -> int:
        """0 unless it is a literal or the name of one."""
        if isinstance(extent, syntax.Name):
            values = [each.variable.value for each in self._symbols.named(extent.name) if isinstance(each, Global)]
            macros = self._symbols.macros.get(extent.name, ())
            if len(macros) == 1:
                return integer_value(macros[0].body.decode("latin-1").strip("() \t\r")) or 0
            extent = values[0] if len(values) == 1 else None
        return int(extent.value) if isinstance(extent, syntax.Number) else 0

    def _enumeration(self, name: str) -> Layout:
        """It counts as a `bool` in its lowest byte, since only 0 and 1 are likely to have a name."""
        for tokens in (outline.file.tokens for outline in self._symbols.outlines):
            for index in tokens.find(name):
                if "enum" in (tokens[index - 1], tokens[index - 2]) and tokens[index + 1] in (":", "{"):
                    kind = ARITHMETIC.get(tokens[index + 2] if tokens[index + 1] == ":" else "int")
                    if kind and kind.size:
                        return Layout([Place("", 0, dtype_named("bool"))], kind.size, kind.size)
        return _OPAQUE


def _aligned(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment
