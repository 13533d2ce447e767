"""Writes a host's lower divisor."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kernlint.analyzer.ascend.tuning.knobs import Knob
from kernlint.analyzer.ascend.tuning.tiled import Tiled
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, Opcode
from kernlint.fixers.ascend.tuning.other_users import uses_of
from kernlint.fixers.ascend.tuning.settings import set_to
from kernlint.fixers.ascend.users import files_using
from kernlint.fixers.ascend.writing import with_parentheses
from kernlint.fixers.registry import Refusal

_WIDE_FACTOR = re.compile(rb" \* (?=sizeof\b|static_cast<u?int64_t>)")


class Lowering(NamedTuple):
    knob: Knob
    number: int
    room: Mapping[Hashable, float]
    """The bytes an element that the host no longer reserves, for each tile size."""


def lowered(changes: Sequence[Lowering], tiled: Tiled, unit: TracedUnit) -> tuple[str, list[Edit]]:
    """A title and the edits. Raises `Refusal`."""
    edits: list[Edit] = []
    for knob, number, _ in (each for each in changes if each.number != each.knob.number):
        edits += _set_to(knob, number) if number else _without_its_term(knob, tiled, unit)
    files = dict.fromkeys(each.knob.spans[0].path.name for each in changes)
    parts = (f"{f'`{knob.name}`' if knob.name else knob.number} to {number}" for knob, number, _ in changes)
    return f"lower the host's budget in {' and '.join(files)} ({', '.join(parts)})", edits


def _set_to(knob: Knob, number: int) -> list[Edit]:
    """`2 * sizeof(float)` becomes `sizeof(float)`."""
    span, *others = knob.spans
    factor = _WIDE_FACTOR.match(span.source.data, span.end)
    is_first = span.source.data[: span.start].rstrip()[-1:] in b"+(="
    if number == 1 and factor and is_first and not others:
        return [Edit(Span(span.source, span.start, factor.end()), b"")]
    return set_to(knob, number)


def _without_its_term(knob: Knob, tiled: Tiled, unit: TracedUnit) -> Iterator[Edit]:
    """`a + 2 * b` becomes `a`. A constant that is used only there goes too."""
    (span, *others), reached, sums = knob.spans, knob.literals_in(tiled), {}
    for value in reached:
        for user in tiled.users[value]:
            if user.op in (*CONVERSIONS, Opcode.VAR, Opcode.MUL):
                reached += [user] * (user not in reached)
            elif user.op is Opcode.ADD and isinstance(user.node, syntax.Binary):
                sums[user.node] = user.args[0] is value
            else:
                raise Refusal(f"{knob.label} would become 0")
    source = span.source
    paths = files_using([span.path], unit)
    for node, is_left in sums.items():
        left, right = with_parentheses(node.left), with_parentheses(node.right)
        term = Span(source, *(left if is_left else right))
        is_inside = term.start <= span.start < term.end
        uses = [span] if is_inside else [use for path in paths for use in uses_of(knob.name, path, unit)]
        is_written_here = node.span.path == span.path and node.file.source.data == source.data
        if others or len(sums) > 1 or not is_written_here or len(uses) != 1 or not term.contains(uses[0]):
            raise Refusal(f"{knob.label} would become 0")
        start, end = with_parentheses(node)
        plus = node.file.code.index(b"+", left[1])
        kept = (source.decode(plus + 1, end) if is_left else source.decode(start, plus)).strip()
        is_enclosed = re.search(rb"[-+*/=]\s*\($", source.data[:start][-80:]) and source.data[end : end + 1] == b")"
        around = int(bool(is_enclosed) and kept.isidentifier())
        yield Edit.replace(Span(source, start - around, end + around), kept)
        if not is_inside:
            line = Span(source, source.line_starts[span.line - 1], source.line_starts[span.line])
            if not re.fullmatch(rb"[\w\s:]+=\s*\w+;\s*", lexed(unit.project, span.path).code[line.start : line.end]):
                raise Refusal(f"{knob.label} would become 0")
            yield Edit(line, b"")
