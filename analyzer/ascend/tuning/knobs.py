"""Finds the integers in the source that set a kernel's tile or its core count, by trying other values in the model."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.host.files import VENDOR_HEADER
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.ascend.tuning.chip_ranges import ChipRanges
from kernlint.analyzer.ascend.tuning.tiled import Tiled
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.cpp.skimming import integer_value
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value

_DECLARES = re.compile(rb"\s*(?:#\s*define\s+(\w+)\s|[\w\s:]*\bconst(?:expr)?\b[\w\s:]*\b(\w+)\s*[={])")
_LINES_APART = 2
_MOST_TRIED = 24


@dataclass(frozen=True)
class Knob:
    """One number. It is written more than once in `if (n > 8) n = 8;`, and where host and kernel each define it."""

    spans: tuple[Span, ...]
    number: int
    divides: bool = False
    """Whether a smaller number gives more."""

    @property
    def name(self) -> str:
        """Of the constant in whose definition it stands, if any."""
        return constant_around(self.spans[0])

    @property
    def label(self) -> str:
        span = self.spans[0]
        if span.text.isidentifier():  # One use of a constant.
            return f"`{span.text}` at {span.path.name}:{span.line}"
        return f"`{self.name}`" if self.name else f"the {span.text} at {span.path.name}:{span.line}"

    def literals_in(self, tiled: Tiled) -> list[Value]:
        places = {(span.path, span.start) for span in self.spans}
        return [value for value, span in literals(tiled.values, tiled.project) if (span.path, span.start) in places]


class Influence:
    """What changes in a launch when some values do."""

    def __init__(self, tiled: Tiled, seeds: Iterable[Value]) -> None:
        self.tiled = tiled
        self.changed = tiled.results(seeds)

    @cached_property
    def loops(self) -> list[Loop]:
        """Those that make other passes."""

        def limits(loop: Loop) -> list[Value]:
            exits = (arm.condition for jump in loop.jumps for arm in jump.guards if arm.is_inside(loop))
            return [*filter(None, (loop.trips, loop.condition)), *(exits if loop.trips is None else ())]

        return [loop for loop in self.tiled.kernel.loops if not self.changed.isdisjoint(limits(loop))]

    @cached_property
    def positional(self) -> set[Value]:
        """The values that say which pass or core this is, and so are other ones for the same element."""
        cores = (each for each in self.tiled.values if each.op is Opcode.CORE)
        is_shared_anew = self.tiled.tiling.cores in self.changed
        return self.tiled.results([*(loop.iteration for loop in self.loops), *(cores if is_shared_anew else ())])

    def varies(self, value: Value) -> bool:
        return value in self.changed or value in self.positional

    @cached_property
    def tile_numbers(self) -> set[Value]:
        """The values that come from dividing a place in the data by the tile."""
        places = self.tiled.results(loop.iteration for loop in self.loops)
        quotients = (each for each in places if each.op in (Opcode.DIV, Opcode.MOD))
        return self.tiled.results(each for each in quotients if each.args[1] in self.changed)


def literals(values: Iterable[Value], project: Project) -> Iterator[tuple[Value, Span]]:
    """The positive integers among some values, with the text that an edit must change."""
    for value in values:
        is_written = value.op is Opcode.CONST and isinstance(value.node, syntax.Number) and (value.integer or 0) > 0
        if is_written and value.span and value.span.path != VENDOR_HEADER:
            span = _in_the_file(value.span, project)
            yield from [(value, span)] if span and integer_value(span.text) == value.integer else ()


def _in_the_file(span: Span, project: Project) -> Span | None:
    """The host model reads a copy of a macro's body. Only one that is a plain number is found again."""
    source = project.source(span.path)
    if span.source.data is source.data or span.source.data == source.data:
        return span
    macros, words = lexed(project, span.path).macros, Tokens(source.line_span(span.line).text).distinct
    used = (each for word in words for each in macros.get(word, ()))
    bodies = [each for each in used if each.body.strip(b" \t\r()") == span.text.encode()]
    if len(bodies) != 1:
        return None
    start = source.data.index(span.text.encode(), bodies[0].start)
    return Span(source, start, start + len(span.text))


def constant_around(span: Span) -> str:
    source = span.source
    found = _DECLARES.match(source.data, source.line_starts[span.line - 1], span.start)
    return (found[1] or found[2]).decode() if found else ""


def knobs_among(values: Iterable[Value], project: Project) -> list[Knob]:
    groups: list[list[Span]] = []
    found = {(span.path, span.start): span for _, span in literals(values, project)}
    for span in map(found.__getitem__, sorted(found)):
        if (own := next((each for each in groups if _is_same_number(each[-1], span)), None)) is None:
            groups.append(own := [])
        own.append(span)
    return [Knob(tuple(each), integer_value(each[0].text) or 0) for each in groups]


def _is_same_number(first: Span, second: Span) -> bool:
    if integer_value(first.text) != integer_value(second.text):
        return False
    if first.path != second.path:
        return constant_around(first) == constant_around(second) != ""
    if constant_around(first) != constant_around(second) or second.line - first.line > _LINES_APART:
        return False
    return bool(set(first.source.data[max(0, first.start - 3) : first.start]) & set(b"<>"))


def supposing(tiled: Tiled, numbers: Mapping[Knob, int]) -> list[ChipRanges]:
    """The kernel's cases with other numbers."""
    new = {literal: number for knob, number in numbers.items() for literal in knob.literals_in(tiled)}
    changed = tiled.results(new)
    return [case.supposing(new, changed) for case in tiled.cases]


def tile_knobs(tiled: Tiled, *, by_type: bool = False) -> list[Knob]:
    """Those that make the tiles larger and the passes fewer, the likeliest first. `by_type`, any one type's tiles."""
    copies = [op.copy for op in tiled.tiles if op.copy]
    sizes = [value for copy in copies for value in (copy.rows, copy.row_bytes)]
    sizes += (each.size for copy in copies for each in tiled.allocations_of(copy.ub))
    loops = {loop for op in tiled.tiles for loop in op.loops}
    knobs = knobs_among(tiled.origins(sizes, with_conditions=True), tiled.project)
    stepping = (each for each in knobs if not loops.isdisjoint(Influence(tiled, each.literals_in(tiled)).loops))

    def measure(cases: Sequence[ChipRanges]) -> list[float]:
        tiles = list(map(tiled.tile_bytes, cases))
        return tiles if by_type else [max(tiles)]

    return _doubling(tiled, [each for each in stepping if each.number > 1], measure)


def core_knobs(tiled: Tiled) -> list[Knob]:
    """The one that gives more cores, and each core less to do, if any does."""
    cores = tiled.tiling.cores
    knobs = knobs_among(tiled.origins([cores], with_conditions=True), tiled.project)
    stores = [ref.offset for op in tiled.kernel.ops(OpKind.STORE) for ref in op.writes]
    found = []
    for knob in _doubling(tiled, knobs, lambda cases: [max(case.of(cores).high for case in cases)]):
        whole = Knob((*knob.spans, *_kernels_own(tiled, knob)), knob.number)
        if not knob.divides and not tiled.results(whole.literals_in(tiled)).isdisjoint(stores):
            found.append(whole)
    return sorted(found, key=lambda each: len(each.spans))[:1]


def _kernels_own(tiled: Tiled, knob: Knob) -> Iterator[Span]:
    """The same number again, where the kernel divides its work by it to find where a core starts."""
    products = (each.args for each in tiled.values if each.op is Opcode.MUL)
    shares = [share for pair in products for core, share in (pair, pair[::-1]) if core.bare.op is Opcode.CORE]
    if tiled.results(knob.literals_in(tiled)).isdisjoint(shares):
        divisors = (each.args[1].bare for each in tiled.origins(shares) if each.op in (Opcode.DIV, Opcode.CEIL_DIV))
        yield from dict.fromkeys(
            span for value, span in literals(divisors, tiled.project) if value.integer == knob.number
        )


def _doubling(tiled: Tiled, knobs: Sequence[Knob], measure: Callable[[list[ChipRanges]], list[float]]) -> list[Knob]:
    """Those that make something much larger when they are doubled, or else when they are halved."""
    now, found = measure(tiled.cases), []
    for knob in sorted(knobs, key=lambda each: (_is_unit(each), -each.number))[:_MOST_TRIED]:
        for divides, number in ((False, knob.number * 2), (True, knob.number // 2)):
            pairs = zip(now, measure(supposing(tiled, {knob: number})), strict=True) if number else ()
            if any(old and 1.5 * old <= new <= 2.5 * old for old, new in pairs):
                found.append(Knob(knob.spans, knob.number, divides))
                break
    return sorted(found, key=lambda each: each.divides)


def _is_unit(knob: Knob) -> bool:
    """Whether it is the second factor of `4 * 1024`."""
    span = knob.spans[0]
    return bool(re.search(rb"\b\d+[uUlL]*\s*\*\s*$", span.source.data[max(0, span.start - 24) : span.start]))
