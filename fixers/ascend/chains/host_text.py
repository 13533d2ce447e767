"""Writes a host's lower divisor, and brings the comments that add it up in line."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from kernlint.analyzer.ascend.tuning.knobs import Knob
from kernlint.analyzer.ascend.tuning.tiled import Tiled
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.cpp.symbols import outline
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, Opcode
from kernlint.fixers.ascend.chains.comments import names_any
from kernlint.fixers.ascend.chains.rewrite import Rewrite
from kernlint.fixers.ascend.chains.stale_comments import Comments
from kernlint.fixers.ascend.tuning.other_users import uses_of
from kernlint.fixers.ascend.tuning.settings import set_to
from kernlint.fixers.ascend.users import files_using
from kernlint.fixers.ascend.writing import with_parentheses
from kernlint.fixers.registry import Refusal

_WIDE_FACTOR = re.compile(rb" \* (?=sizeof\b|static_cast<u?int64_t>)")
_ON_SCRATCH = re.compile(r"TBuf|\b(?:tmp|temp|scratch|intermediate)|中间|临时|计算缓冲", re.IGNORECASE)
_DEFINED = re.compile(r"(\w+)\s*=")


class Lowering(NamedTuple):
    knob: Knob
    number: int
    terms: str
    """The buffers that the number now stands for, or helps to add up."""
    aside: str
    """What else it holds, if anything."""
    leaves_scratch: bool
    """Whether the kernel still has any, for any type."""


def lowered(changes: Sequence[Lowering], tiled: Tiled, unit: TracedUnit, rewrite: Rewrite) -> tuple[str, list[Edit]]:
    """A title and the edits. Raises `Refusal`."""
    edits: list[Edit] = []
    for knob, number, *_ in (each for each in changes if each.number != each.knob.number):
        edits += _set_to(knob, number) if number else _without_its_term(knob, tiled, unit)
    sources = {span.path: span.source for each in changes for span in each.knob.spans[:1]}
    for path, source in sources.items():
        own = [each for each in changes if each.knob.spans[0].path == path]
        comments = Comments(source, edits, unit.project)
        explained = _redo(comments, own, unit, rewrite)
        edits += (*_remarks(own, explained, edits, unit, rewrite), *comments.edits())
    parts = (f"{f'`{knob.name}`' if knob.name else knob.number} to {number}" for knob, number, *_ in changes)
    return f"lower the host's budget in {' and '.join(each.name for each in sources)} ({', '.join(parts)})", edits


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


def _remarks(
    changes: Sequence[Lowering], explained: Collection[int], edits: list[Edit], unit: TracedUnit, rewrite: Rewrite
) -> Iterator[Edit]:
    """At the end of a number's line, a stale one goes. One is added for what no comment above explains."""
    for number, change in {each.knob.spans[0].line: each for each in changes}.items():
        span = change.knob.spans[0]
        line, code = span.source.line_span(number), lexed(unit.project, span.path).code
        start, end = (line.start + len(text[line.start : line.end].rstrip()) for text in (code, span.source.data))
        remark = Span(span.source, start, end)
        if start <= span.start or any(each.span.start <= start < each.span.end for each in edits):
            continue
        if not remark.text or (remark.text.lstrip().startswith("//") and _is_stale([change], rewrite, remark.text)):
            new = f" // includes {change.aside}" * (bool(change.aside) and number not in explained)
            yield from [Edit.replace(remark, new)] * (new != remark.text)


def _redo(comments: Comments, changes: Sequence[Lowering], unit: TracedUnit, rewrite: Rewrite) -> set[int]:
    """Numbers under one comment are redone together. Gives the lines of those whose comment now adds them up."""
    comments.drop_rows(rewrite.lost_names)
    headed: dict[int, list[Lowering]] = {}
    for change in changes:
        for line in _headings(change.knob.spans[0], unit):
            headed.setdefault(line, []).append(change)
    explained = set[int]()
    for line, own in headed.items():
        if comments.redo_sum(partial(_is_stale, own, rewrite), _sum_of(own), [line]):
            explained.update(each.knob.spans[0].line for each in own)
    for change in changes:
        comments.redo_sum(partial(_defines, change, rewrite), _sum_of([change]))
    return explained


def _sum_of(changes: Sequence[Lowering]) -> str:
    """Where the types differ in their buffers, the longest list stands for all."""
    terms, aside = max((each.terms for each in changes), key=len), max(each.aside for each in changes)
    return terms + f", plus {aside}" * bool(aside)


def _is_stale(changes: Sequence[Lowering], rewrite: Rewrite, text: str) -> bool:
    numbers = set(re.findall(r"(?<![\w.])\d+(?![\w.])", text, re.ASCII))
    is_on_scratch = not any(each.leaves_scratch for each in changes) and _ON_SCRATCH.search(text)
    has_a_number = any(str(each.knob.number) in numbers for each in changes)
    return bool(has_a_number or is_on_scratch or names_any(text, rewrite.dead.names))


def _defines(change: Lowering, rewrite: Rewrite, text: str) -> bool:
    """Whether a comment has the old formula of the variable that the number goes into."""
    span = change.knob.spans[0]
    own, other = (_DEFINED.findall(each)[:1] for each in (span.source.line_span(span.line).text, text))
    return bool(own) and own == other and _is_stale([change], rewrite, text)


def _headings(number: Span, unit: TracedUnit) -> Iterator[int]:
    """The lines whose comments may explain a number: those that open its paragraph, its variable's and its function."""
    code, source = lexed(unit.project, number.path).code, number.source
    functions = [each for each in outline(unit.project, number.path).functions if each.extent.contains(number)]
    assigned = _DEFINED.findall(source.line_span(number.line).text)[:1]
    variables = (each for function in functions for each in function.body.locals if each.name in assigned)
    for line in dict.fromkeys((number.line, *(each.span.line for each in variables if each.start < number.start))):
        first = line
        while first > 1 and code[source.line_starts[first - 2] : source.line_starts[first - 1]].strip():
            first -= 1
        yield first
    yield from (each.extent.line for each in functions)
