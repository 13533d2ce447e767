"""The line of the host that computes a size which the kernel is given. It is for messages, never a precondition."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.source import SourceError, Span
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value

_ASSIGNMENT = re.compile(rb"\b(?:set_(\w+)\s*\(|(\w+)\s*[-+*/]?=(?!=))([^;{}]*);")
_UB_QUERY = re.compile(rb"GetCoreMemSize\s*\([^;,]*\bUB\s*,[^;]*?(\w+)\s*\)")
_TOOLKIT_UB_FIELD = b"ubSize"
# Not the objects and functions through which a value is reached: nearly everything comes from the same few.
_WORD = re.compile(rb"\b(get_\w+|[A-Za-z_]\w*+(?!\s*(?:[.(<]|->|::)))")
_NEW_CHIP = re.compile(r"arch35|regbase")
_PLAIN_WORD = re.compile(rb"(?:set|get)_|_+$")

_Assignments = dict[bytes, list[tuple[Span, bytes]]]


@dataclass(frozen=True)
class HostSize:
    span: Span
    """An assignment that decides the size: the one that divides up UB, if any does."""
    fills_ub: bool
    """In some case of the tiling."""


def input_names(values: Iterable[Value]) -> set[str]:
    """The parameters and tiling fields that some values are computed from."""
    leaves = (each for value in values for each in value.walk() if each.op in (Opcode.INPUT, Opcode.FIELD))
    return {each.name.rpartition(".")[2] for each in leaves}


def host_size(unit: TracedUnit, names: Collection[str]) -> HostSize | None:
    """Looks in the operator's `op_host` folder, or else in the file's own host code."""
    assignments: _Assignments = {}
    ub_sizes = {_TOOLKIT_UB_FIELD}
    for span, name, value in _assignments(unit):
        assignments.setdefault(_plain(name), []).append((span, value))
    for path in {span.path for found in assignments.values() for span, _ in found}:
        ub_sizes.update(map(_plain, _UB_QUERY.findall(lexed(unit.project, path).code)))
    pending = [_plain(name.encode()) for name in sorted(names)]
    first = next((assignments[name][0][0] for name in pending if name in assignments), None)
    seen = set(pending)
    for name in pending:
        for span, value in assignments.get(name, ()):
            words = {_plain(word) for word in _WORD.findall(value)}
            if words & ub_sizes:
                return HostSize(span, fills_ub=True)
            fresh = sorted(words - seen)
            seen.update(fresh)
            pending += fresh
    return HostSize(first, fills_ub=False) if first else None


def _plain(name: bytes) -> bytes:
    return _PLAIN_WORD.sub(b"", name)


def _may_tile(path: Path) -> bool:
    return path.suffix in (".cpp", ".h", ".cc") and "op_api" not in path.parts


def _assignments(unit: TracedUnit) -> Iterable[tuple[Span, bytes, bytes]]:
    host, own = host_folder(unit.source.path), unit.source.path
    found = [own] if host is None else [path for path in sorted(host.rglob("*")) if _may_tile(path.relative_to(host))]
    # An operator's tiling for the 950 is apart from that for earlier chips, and reuses its names.
    is_new = bool(_NEW_CHIP.search("/".join(own.parts[-2:])))
    found = [path for path in found if bool(_NEW_CHIP.search("/".join(path.parts[-2:]))) == is_new] or found
    device = [function.extent for function in unit.functions]
    # The tiling for the same variant as the kernel comes first.
    words = set(re.split(r"[\W_]+", "/".join(own.parts[-2:])))
    for path in sorted(found, key=lambda path: -len(words & set(re.split(r"[\W_]+", "/".join(path.parts[-2:]))))):
        try:
            source, code = unit.project.source(path), lexed(unit.project, path).code
        except SourceError:
            continue
        for match in _ASSIGNMENT.finditer(code):
            span = Span(source, *match.span())
            if path != own or not any(extent.contains(span) for extent in device):
                yield span, match[1] or match[2], match[3]
