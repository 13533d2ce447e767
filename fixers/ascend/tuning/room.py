"""Makes room in UB for more buffers, by changing the arithmetic with which a host sizes its tiles."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import gcd, inf
from operator import itemgetter

from kernlint.analyzer.ascend.analyses.streams import Stream
from kernlint.analyzer.ascend.api import VECTOR_BYTES
from kernlint.analyzer.ascend.host.files import VENDOR_HEADER
from kernlint.analyzer.ascend.host.queries import is_ub_size
from kernlint.analyzer.ascend.tuning.knobs import Knob, knobs_among, supposing, tile_knobs
from kernlint.analyzer.ascend.tuning.tiled import Tiled, tiled_kernels
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.fixers.ascend.tuning.other_users import uses_of
from kernlint.fixers.ascend.tuning.settings import Setting, set_to
from kernlint.fixers.ascend.tuning.ub_fit import excesses
from kernlint.fixers.ascend.users import Place, files_using, place
from kernlint.fixers.ascend.writing import with_parentheses
from kernlint.fixers.registry import Refusal

_MOST_DIVISORS = 4
_LARGEST_DIVISOR = 256
_SMALLEST_UNIT = 8
_MOST_STEPS = 6


def room_for(unit: TracedUnit, counts: Mapping[Place, int]) -> list[Setting]:
    """The most natural edit, and one to fall back on if that slows some shape.

    Empty if no host's tiling is known to be in the way. Raises `Refusal` if one is, and cannot be changed.
    """
    launches = tiled_kernels(unit)
    if not launches or launches[0].callers or not any(excesses(each, each, each.cases, counts) for each in launches):
        return []
    room, refusals = _Room(unit, launches, counts), list[Refusal]()

    def first_safe(settings: Iterable[Setting]) -> list[Setting]:
        for setting in settings:
            try:
                return [setting] if setting.proofs else []
            except Refusal as refusal:
                refusals.append(refusal)
        return []

    found = first_safe(room.settings()) + first_safe(room.halved_results())
    if refusals and not found:
        raise refusals[0]
    return found


def counts_by_constant(streams: Sequence[Stream], count: int, unit: TracedUnit) -> list[Edit]:
    """Edits the constant that gives the queues their count, if it does nothing else. Otherwise edits the calls."""
    written = [stream.allocation.op.argument(1).span for stream in streams]
    knobs = knobs_among(walk_all(stream.count for stream in streams), unit.project)
    if len(knobs) == 1 and {span.text for span in written} == {(name := knobs[0].name)}:
        home = knobs[0].spans[0]
        lines = {(span.path, span.line) for span in (home, *written)}
        uses = (use for path in files_using([home.path], unit) for use in uses_of(name, path, unit))
        others = (use.source.line_span(use.line).text for use in uses if (use.path, use.line) not in lines)
        if all(re.search(rf"\bTQue\w*\s*<[^<>]*,\s*{name}\s*>", line) for line in others):
            return set_to(knobs[0], count)
    return [Edit.replace(span, str(count)) for span in written]


def ub_divisors(unit: TracedUnit, launches: Sequence[Tiled], places: Iterable[Place]) -> tuple[list[Value], list[Knob]]:
    """The divisions of UB from which some buffers' sizes come, and the numbers that do nothing but divide there."""
    room = _Room(unit, launches, dict.fromkeys(places, 1))
    return room.divisions, room.divisors(may_align=True)


class _Room:
    def __init__(self, unit: TracedUnit, launches: Sequence[Tiled], counts: Mapping[Place, int]) -> None:
        self._unit, self._launches, self._counts = unit, launches, counts
        self._shortages: dict[frozenset[tuple[Knob, int]], int] = {}
        self._tiled = tiled = launches[0]
        sizes = [each.size for each in tiled.kernel.allocations if place(each) in counts]
        self._origins = tiled.origins(sizes)
        self.divisions = [each for each in self._origins if each.op is Opcode.DIV and is_room(each.args[0], tiled)]

    def divisors(self, *, may_align: bool = False) -> list[Knob]:
        knobs = knobs_among(self._origins, self._unit.project)
        return [each for each in knobs if self._counts_buffers(each, may_align)]

    def settings(self) -> Iterator[Setting]:
        """The most natural edit first."""
        divisors = self.divisors()
        factors = [each for each in divisors if each.number == 1 and each.name and not self._shortage({each: 2})]
        if factors:
            yield self._with_numbers({factors[0]: 2})
        if tight := self._tightest(divisors):
            yield self._with_numbers(tight)
            if (doubled := {each: 2 * each.number for each in tight}) != tight:
                yield self._with_numbers(doubled)
        yield from self._halved_room()
        steps = ({each: number + more for each, number in tight.items()} for more in range(1, _MOST_STEPS + 1))
        if tight and (aligned := next(filter(self._keeps_alignment, steps), None)):
            yield self._with_numbers(aligned)
        if not any(map(is_ub_size, self._origins)):
            for knob in tile_knobs(self._tiled):
                if not knob.divides and not knob.number % 2 and not self._shortage({knob: knob.number // 2}):
                    yield self._with_numbers({knob: knob.number // 2})

    def _counts_buffers(self, knob: Knob, may_align: bool) -> bool:
        """Whether it does nothing but divide UB, and is not the size of an element or a block."""
        tiled, reached = self._tiled, knob.literals_in(self._tiled)
        for value in reached:
            users = (each for each in tiled.users[value] if not (each in self.divisions and each.args[1] is value))
            reached += [each for each in users if each not in reached]
        escapes = any(each in tiled.fields or each in self.divisions for each in reached)
        later = tiled.results(reached)
        factors = (each for one in later if one.op is Opcode.MUL for each in one.args if each not in later)
        aligns = knob.number >= _SMALLEST_UNIT and any(each.const == knob.number for each in factors)
        is_size = any(map(self._is_element_size, reached))
        return knob.number <= _LARGEST_DIVISOR and not escapes and (may_align or not aligns) and not is_size

    def _is_element_size(self, value: Value) -> bool:
        """Whether it is chosen by the type, and is that type's size."""
        sizes = [(case.of(value), next(iter(case.types.values())).size) for case in self._tiled.cases if case.types]
        return value.const is None and bool(sizes) and all(low == high == size for (low, high), size in sizes)

    def _shortage(self, numbers: Mapping[Knob, int]) -> int:
        """In how many cases the buffers would not fit."""
        if (key := frozenset(numbers.items())) not in self._shortages:
            found = (excesses(each, each, supposing(each, numbers), self._counts) for each in self._launches)
            self._shortages[key] = sum(map(len, found))
        return self._shortages[key]

    def _tightest(self, divisors: Sequence[Knob]) -> dict[Knob, int]:
        """Each type may have a divisor of its own. Empty if no few of them are enough."""
        numbers: dict[Knob, int] = {}
        while (short := self._shortage(numbers)) and len(numbers) < _MOST_DIVISORS:
            # Of two that do equally well, a 4 is more likely the size of an element.
            untried = sorted((each for each in divisors if each not in numbers), key=lambda each: each.number == 4)
            tries = [self._with_least(numbers, each) for each in untried]
            numbers = min(tries, key=lambda each: (self._shortage(each), -self._tiles(each)), default=numbers)
            if self._shortage(numbers) >= short:
                return {}
        return {} if short else numbers

    def _with_least(self, numbers: Mapping[Knob, int], knob: Knob) -> dict[Knob, int]:
        """With the smallest value of one more number that helps as much as twice its own."""
        values = range(knob.number + 1, 2 * knob.number + 1)
        best = self._shortage({**numbers, knob: values[-1]})
        index = bisect_left(values, True, key=lambda each: self._shortage({**numbers, knob: each}) <= best)
        return {**numbers, knob: values[index]}

    def _keeps_alignment(self, numbers: Mapping[Knob, int]) -> bool:
        """A kernel may rely on its tiles being whole vectors even where the host does not see to that."""
        pairs = zip(self._tiled.cases, supposing(self._tiled, numbers), strict=True)
        sizes = [(self._tiled.tile_bytes(old), self._tiled.tile_bytes(new)) for old, new in pairs]
        return all(inf not in (old, new) and not new % gcd(int(old), VECTOR_BYTES) for old, new in sizes)

    def _tiles(self, numbers: Mapping[Knob, int]) -> float:
        return sum(map(self._tiled.tile_bytes, supposing(self._tiled, numbers)))

    def _with_numbers(self, numbers: Mapping[Knob, int]) -> Setting:
        title = "change " + " and ".join(f"{knob.label} to {number}" for knob, number in numbers.items())
        edits = [edit for knob, number in numbers.items() for edit in set_to(knob, number)]
        return Setting(self._unit, self._launches, title, edits, list(numbers), shrinks=True, counts=self._counts)

    def _halved_room(self) -> Iterator[Setting]:
        """For a host whose divisors are not plain numbers."""
        divisions = set(self.divisions)
        first = [each for each in self.divisions if divisions.isdisjoint(self._tiled.origins(each.args[:1]))]
        nodes = {each.node for each in first}
        written = [each for each in nodes if isinstance(each, syntax.Binary) and each.span.path != VENDOR_HEADER]
        if written and len(written) == len(nodes):
            ends = {(each.file.source, each.file.code.index(b"/", with_parentheses(each.left)[1])) for each in written}
            edits = [Edit.insert(source, at, "/ 2 ") for source, at in sorted(ends, key=lambda each: each[1])]
            title = f"halve the tiles at {edits[0].span.path.name}:{edits[0].span.line}"
            yield Setting(self._unit, self._launches, title, edits, [], shrinks=True, counts=self._counts)

    def halved_results(self) -> Iterator[Setting]:
        """Two halves lie where the whole did. Any other tile moves the buffers into other banks of UB."""
        inner = set(self._tiled.origins([each.args[0] for each in self.divisions]))
        nodes = {each.node for each in self.divisions if each not in inner}
        written = [each for each in nodes if isinstance(each, syntax.Binary) and each.span.path != VENDOR_HEADER]
        if written and len(written) == len(nodes):
            ends = sorted(((each.file.source, with_parentheses(each.right)[1]) for each in written), key=itemgetter(1))
            edits = [Edit.insert(source, at, " / 2") for source, at in ends]
            title = f"split each tile in two at {edits[0].span.path.name}:{edits[0].span.line}"
            yield Setting(self._unit, self._launches, title, edits, [], shrinks=True, counts=self._counts)


def is_room(value: Value, tiled: Tiled) -> bool:
    """Whether it is the size of UB or a part of it: from the chip, or written as a number."""
    return any(map(is_ub_size, tiled.origins([value]))) or value.exceeds(tiled.tiling.chip.ub_bytes // 4)
