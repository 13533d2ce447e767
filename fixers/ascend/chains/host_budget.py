"""Takes the scratch buffers that a chain no longer needs out of the sum by which a host divides UB."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from math import floor, inf
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.host.assumptions import Assumptions, literal
from kernlint.analyzer.ascend.host.files import VENDOR_HEADER
from kernlint.analyzer.ascend.host.queries import is_ub_size
from kernlint.analyzer.ascend.ir.buffers import Allocation
from kernlint.analyzer.ascend.tuning.chip_ranges import ChipRanges
from kernlint.analyzer.ascend.tuning.knobs import Knob, supposing
from kernlint.analyzer.ascend.tuning.tiled import Tiled, tiled_kernels
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.edits import Edit, apply_edits
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import UINT16
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.fixers.ascend.chains.host_note import division_by_name, note_at
from kernlint.fixers.ascend.chains.host_text import Lowering, lowered
from kernlint.fixers.ascend.chains.host_users import check_other_uses
from kernlint.fixers.ascend.chains.rewrite import Rewrite
from kernlint.fixers.ascend.chains.stale_comments import Comments
from kernlint.fixers.ascend.host_sizes import by_pipe
from kernlint.fixers.ascend.tuning.room import is_room, ub_divisors
from kernlint.fixers.ascend.tuning.settings import Setting
from kernlint.fixers.ascend.tuning.ub_fit import always_fits
from kernlint.fixers.ascend.users import place
from kernlint.fixers.registry import Refusal

_ROUNDING = 0.05
_MOST_TESTS = 3
_ELEMENT_SIZES = (1, 2, 4, 8)


class _Share(NamedTuple):
    """One tile size of the host: for a combination of types, the smallest (0) or the largest (1)."""

    case: int
    end: int


class HostBudget:
    def __init__(self, rewrite: Rewrite, unit: TracedUnit) -> None:
        self._rewrite, self._unit = rewrite, unit
        launches = tiled_kernels(unit) if rewrite.dead.set_ups and host_folder(unit.source.path) else []
        self._launches = sorted(launches, key=lambda each: not self._removed(each))
        removed = self._removed(self._launches[0]) if launches else []
        self._is_untraced = bool(rewrite.dead.set_ups and host_folder(unit.source.path) and not removed)
        found = ub_divisors(unit, self._launches, map(place, removed)) if removed else ([], [])
        self._divisions = self._before_aligning(found[0]) if removed else []
        self._knobs = [each for each in found[1] if all(at.path != unit.source.path for at in each.spans)]

    @cached_property
    def is_divided(self) -> bool:
        """Whether a host is known to divide UB by a byte an element or more for the removed buffers."""
        return bool(self._divisions) and max(self._freed.values(), default=0) >= 1

    def reserves(self, *, is_lowered: bool = False) -> str:
        """For the report. Empty if the host is known to keep no room for the removed buffers."""
        where = f" in {self._place.path.name}" if self._place else ""
        if self.is_divided:
            changes = self._lowerings if is_lowered else []
            most = max(size - sum(each.room.get(share, 0) for each in changes) for share, size in self._freed.items())
            text = f"the host's tiling{where} still reserves {most:.0f} bytes an element for the removed buffers"
            return text * (most >= 1)
        if not self._divisions and not self._is_untraced:
            return ""
        names = ", ".join(f"`{each}`" for each in self._buffers)
        return f"the host's tiling{where} is unchanged, so it still reserves whatever room it did for {names}"

    def remarks(self) -> list[Edit]:
        return note_at(self._place, self._buffers, self._unit) if self._place else []

    def doubts(self, edits: Sequence[Edit]) -> dict[Path, list[int]]:
        """The lines of the host's comments that may be false after some `edits`."""
        spans = [each.span for each in edits]
        sources = {each.path: each.source for each in filter(None, (self._place, *spans))}
        names, project, edits = self._rewrite.dead.names, self._unit.project, [*edits, *self.remarks()]
        return {path: Comments(each, edits, project).in_doubt(names, spans) for path, each in sources.items()}

    @cached_property
    def _buffers(self) -> dict[str, bool]:
        """With whether each is gone for all types."""
        dead = self._rewrite.dead
        return {name: name in dead.names for name in dead.buffers}

    @cached_property
    def _place(self) -> Span | None:
        """The last step of the host's division of UB. Without a trace, names are enough to place a comment."""
        if self._divisions:
            origins = self._launches[0].origins(self._divisions)
            spans = [each.span for each in origins if each.span and each.span.path != VENDOR_HEADER]
            return max((each for each in spans if each.path == spans[0].path), key=attrgetter("start"), default=None)
        return division_by_name(self._unit) if self._is_untraced else None

    def setting(self) -> Setting:
        """Raises `Refusal`."""
        if not (changes := self._lowerings):
            raise Refusal("no number in its divisor stands for just those")
        if all(each.number == each.knob.number for each in changes):
            raise Refusal("a longer copy would not fit the 16 bits of its length")
        tiled, rewrite = self._launches[0], self._rewrite
        knobs = [each.knob for each in changes]
        for knob in knobs:
            check_other_uses(knob, self._divisions, tiled, self._unit)
        title, edits = lowered(changes, tiled, self._unit)
        unit = self._unit.with_changes(apply_edits(rewrite.edits))
        if not (launches := tiled_kernels(unit)):
            raise Refusal("the rewritten kernel could not be traced with its host")
        return _Larger(unit, launches, title, edits, knobs)

    def _before_aligning(self, divisions: Sequence[Value]) -> list[Value]:
        tiled = self._launches[0]
        products = (each for each in tiled.values if each.op is Opcode.MUL)
        aligning = {part for each in products for arg in each.args if (part := arg.bare) in divisions}
        later = tiled.results([*aligning, *tiled.fields])
        found = [each for each in divisions if each not in later]
        # A division of a number, beside one of the chip's size, is some other limit.
        asking = [each for each in found if any(map(is_ub_size, tiled.origins(each.args[:1])))]
        return asking or found

    def _removed(self, tiled: Tiled) -> list[Allocation]:
        return [each for each in tiled.kernel.allocations if _is_in(each.op.span, self._rewrite.dead.set_ups)]

    def _removed_in(self, case: ChipRanges) -> list[Allocation]:
        tiled, rewrite = self._launches[0], self._rewrite
        steps = [op.span for flow in rewrite.plan.flows for op in flow.forms]
        has_chain = any(_is_in(op.span, steps) and case.may_reach(op) for op in tiled.kernel.ops(OpKind.COMPUTE))
        reached = (each for each in self._removed(tiled) if case.may_reach(each.op))
        return [each for each in reached if has_chain or not _is_in(each.op.span, rewrite.dead.narrowed)]

    @cached_property
    def _freed(self) -> dict[_Share, float]:
        """In bytes for each element of a tile. The smaller tile is the one with more buffers to a queue."""
        tiled, sizes = self._launches[0], dict[_Share, dict[str, float]]()
        most = 8 * tiled.tiling.chip.ub_bytes
        for index, case in enumerate(tiled.cases):
            for allocation in self._removed_in(case):
                fields = (each for each in walk_all([allocation.size]) if each in tiled.fields)
                tile = max((case.of(each).high for each in fields), default=0)
                size, counts = case.of(allocation.size).high, case.of(allocation.count)
                for end, count in enumerate((counts.high, counts.low)) if 0 < tile <= most >= size else ():
                    own, name = sizes.setdefault(_Share(index, end), {}), allocation.buffer.name
                    own[name] = min(own.get(name, inf), size / tile * min(max(1, count), 2))
        return {share: sum(each.values()) for share, each in sizes.items()}

    def _bytes(self, cases: Sequence[ChipRanges]) -> dict[_Share, float]:
        """What the host takes an element to need."""
        tiled = self._launches[0]
        found: dict[_Share, float] = {}
        for index, (case, reached) in enumerate(zip(cases, self._reached, strict=True)):
            for last in reached[:1]:
                first = next(each for each in reversed(tiled.origins([last])) if each in self._divisions)
                room, tiles = case.of(first.args[0]).high, case.of(last)
                room /= 8 if room > 2 * tiled.tiling.chip.ub_bytes else 1  # It counts bits.
                found |= {_Share(index, end): room / tile for end, tile in enumerate(tiles) if 0 < tile < inf}
        return found

    @cached_property
    def _reached(self) -> list[list[Value]]:
        """For each combination of types, the divisions that give its tile."""
        tiled, found = self._launches[0], []
        for case in tiled.cases:
            values = list(dict.fromkeys(each.size for each in self._removed(tiled)))
            for value in (each for each in values if each not in self._divisions):
                sources = tiled.sources(value)
                if value.op is Opcode.SELECT and (test := case.of(value.args[0])).low == test.high:
                    sources = [value.args[1 if test.low else 2]]
                values += [each for each in dict.fromkeys(sources) if each not in values]
            found.append([each for each in values if each in self._divisions])
        return found

    @cached_property
    def _lowerings(self) -> list[Lowering]:
        """Each number is lowered by what was freed wherever it counts. The one that comes closest to that is meant."""
        tiled = self._launches[0]
        now, fitting = self._bytes(tiled.cases), []
        for knob in (each for each in self._knobs if not self._is_an_elements_size(each)):
            raised = self._bytes(supposing(tiled, {knob: knob.number + 1}))
            weights = {each: raised[each] - now[each] for each in now if raised.get(each, 0) > now[each]}
            units = [self._freed.get(each, 0) / weight for each, weight in weights.items()]
            if units and 0 < (less := floor(min(units) * (1 + _ROUNDING / 5) + _ROUNDING)) <= knob.number:
                is_a_count = round(max(weights.values())) in _ELEMENT_SIZES[1:]
                # Of two terms that fit equally well, the scratch is the one behind the queues.
                rank = not is_a_count, -len(weights), knob.spans[0].line, -knob.spans[0].start
                fitting.append((round(max(units) - less, 1), rank, knob, less, weights))
        found: list[Lowering] = []
        served = set[_Share]()
        for miss, _, knob, less, weights in sorted(fitting, key=lambda each: each[:2]):
            is_alone = sum(not weights.keys().isdisjoint(each[-1]) for each in fitting) == 1
            if served.isdisjoint(weights) and (miss < 1 or is_alone):
                served.update(weights)
                most = floor(min((now[each] - self._least_bytes(each)) / weight for each, weight in weights.items()))
                less = max(0, min(less, most))
                found.append(Lowering(knob, knob.number - less, {each: less * weights[each] for each in weights}))
        return found

    def _is_an_elements_size(self, knob: Knob) -> bool:
        """As in `ubSize / 4 / buffers`."""
        tiled = self._launches[0]
        inner = set(tiled.origins([each.args[0] for each in self._divisions]))
        return knob.number in _ELEMENT_SIZES and not inner.isdisjoint(knob.literals_in(tiled))

    def _least_bytes(self, share: _Share) -> float:
        """For an element, if a tile is to fit a length of 16 bits."""
        tiled = self._launches[0]
        case, copies = tiled.cases[share.case], [op.copy for op in tiled.tiles if op.copy]
        narrow = (each for each in copies if any(part.bits == 16 for part in tiled.origins([each.row_bytes])))
        sizes = [case.of(size_of(each.gm.element)).high for each in narrow]
        return min(max(sizes, default=0), 8) * tiled.tiling.chip.host_ub_bytes / UINT16.high


def _is_in(span: Span, others: Sequence[Span]) -> bool:
    return any(each.path == span.path and each.start <= span.start < each.end for each in others)


class _Larger(Setting):
    """A change on top of the rewritten kernel, so that the chain's own proofs need not hold for the new tiles."""

    def _written(self, values: Sequence[Value]) -> Iterator[Value]:
        """A term may be gone, so that no new text computes anything."""
        divisions = (each for each in values if each.op is Opcode.DIV)
        return (each for each in divisions if any(is_room(each.args[0], tiled) for tiled in self.after))

    def _excess(self, old: Tiled, new: Tiled) -> str | None:
        return None if _is_within_ub(new) else "nothing proves that larger tiles fit UB"


def _is_within_ub(tiled: Tiled) -> bool:
    kernel = tiled.kernel
    if any(Budget(kernel, anchors).blind_spot for anchors in by_pipe(kernel.allocations)):
        return False
    return all(map(always_fits, _by_key(tiled)))


def _by_key(tiled: Tiled) -> Iterator[Tiled]:
    """One for each outcome of the tests that choose the key. Ranges do not show that a tile goes with its mode."""
    tiling = tiled.tiling
    choices = (each for each in tiling.key.walk() if each.op is Opcode.SELECT)
    tests = dict.fromkeys(literal(each.args[0])[0] for each in choices)
    unknown = [each for each in tests if any(case.truth(each) is None for case in tiled.cases)][:_MOST_TESTS]
    for outcome in product((True, False), repeat=len(unknown)):
        known = {**dict(zip(unknown, outcome, strict=True)), **tiling.checks.known}
        yield Tiled(tiled.kernel, replace(tiling, checks=Assumptions(known)), tiled.fields)
