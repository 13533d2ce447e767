"""Turns an edit of a kernel's tiling into a candidate, after tracing the edited code and checking it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from kernlint.analyzer.ascend.tuning.independence import dependence_on_split
from kernlint.analyzer.ascend.tuning.knobs import Influence, Knob, literals
from kernlint.analyzer.ascend.tuning.tiled import Tiled, tiled_kernels
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.edits import Edit, apply_edits
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.tuning.other_users import check_other_entry_points, check_other_users
from kernlint.fixers.ascend.tuning.pinned import pinned_by_tests
from kernlint.fixers.ascend.tuning.same_work import check_same_work
from kernlint.fixers.ascend.tuning.sizes import Sizes
from kernlint.fixers.ascend.tuning.ub_fit import excess, most_bytes
from kernlint.fixers.ascend.users import Place
from kernlint.fixers.registry import Candidate, Proof, Refusal
from kernlint.verifier.ascend import Retiling, tuning_verifier

_MOST_SETTINGS = 3
SEEN = "that the new split still covers every element was seen on these runs, not proved"


def set_to(knob: Knob, number: int) -> list[Edit]:
    """Each literal keeps its suffix."""
    suffixes = (span.text[len(span.text.rstrip("uUlL")) :] * span.text[0].isdigit() for span in knob.spans)
    return [Edit.replace(span, f"{number}{suffix}") for span, suffix in zip(knob.spans, suffixes, strict=True)]


@dataclass
class Setting:
    """`before` are the launches of `unit`'s code, and `counts` the numbers of buffers that another edit gives."""

    unit: TracedUnit
    before: Sequence[Tiled]
    title: str
    edits: Sequence[Edit]
    knobs: Sequence[Knob]
    shrinks: bool = False
    """Whether tiles get smaller, and so passes more."""
    counts: Mapping[Place, int] | None = None
    proved: Sequence[Proof] = ()

    @cached_property
    def rewritten(self) -> TracedUnit:
        return self.unit.with_changes(apply_edits(self.edits))

    @cached_property
    def after(self) -> list[Tiled]:
        return tiled_kernels(self.rewritten)

    @cached_property
    def _influences(self) -> list[Influence]:
        return [Influence(each, self._written(each.values)) for each in self.after]

    @cached_property
    def proofs(self) -> list[Proof]:
        """Raises `Refusal`."""
        if [_outline(each) for each in self.before] != [_outline(each) for each in self.after]:
            raise Refusal(f"other code would run if you {self.title}")
        for knob in self.knobs:
            check_other_users(knob, self.unit, self.before)
        places = [edit.span for edit in self.edits]
        check_other_entry_points(places, self.unit, self.before)
        proofs = list(self.proved)
        for old, new, influence in zip(self.before, self.after, self._influences, strict=True):
            if reason := dependence_on_split(influence):
                raise Refusal(reason)
            Sizes(old, influence, shrinks=self.shrinks).check()
            if reason := self._excess(old, new):
                raise Refusal(reason)
            check_same_work(old, new)
            loops = [loop.header for loop in influence.loops]
            proofs.append(Proof.of("no sum, scalar state or barrier links the passes or the cores that change", loops))
            if (most := most_bytes(new, self.counts or {})) is not None:
                chip = new.tiling.chip
                claim = f"the kernel takes at most {most:,} of {chip.ub_bytes:,} bytes of UB on {chip.name}"
                proofs.append(Proof.of(claim, [*places, *(each.op.span for each in new.kernel.allocations)]))
        return list(dict.fromkeys(proofs))

    def retiling(self, more_edits: Sequence[Edit] = ()) -> Retiling:
        both = (self.before[0], self.after[0])
        tiles = {int(size) for each in both for case in each.cases[:1] if 0 < (size := each.tile_bytes(case)) < 1 << 18}
        cores = {int(min(each.most_cores, each.tiling.chip.cores)) for each in both}
        notes = [SEEN]
        if any(most_bytes(each, self.counts or {}) is None for each in self.after):
            notes.append("the kernel's UB use is bounded by no more than it was before")
        notes += self.notes_on_tests()
        contents = apply_edits([*self.edits, *more_edits])
        return Retiling(self.title, contents, tuple(sorted(tiles)), tuple(sorted(cores)), tuple(notes))

    def notes_on_tests(self) -> list[str]:
        return list(islice(filter(None, map(pinned_by_tests, self._influences)), 1))

    def _excess(self, old: Tiled, new: Tiled) -> str | None:
        return excess(old, new, new.cases, self.counts or {})

    def _written(self, values: Sequence[Value]) -> Iterator[Value]:
        """Those that the new text computes, by itself or with an operand that stood there before."""
        growth: dict[Path, int] = {}
        ranges = []
        for edit in sorted(self.edits, key=lambda each: each.span.start):
            span = edit.span
            start = span.start + growth.get(span.path, 0)
            ranges.append((span.path, start, start + len(edit.replacement)))
            growth[span.path] = growth.get(span.path, 0) + len(edit.replacement) - (span.end - span.start)
        numbers = dict(literals(values, self.rewritten.project))
        for value in values:
            at = numbers.get(value) or value.span
            if at and any(at.path == path and start <= at.start and at.end <= end for path, start, end in ranges):
                yield value


def _outline(tiled: Tiled) -> list[str]:
    return [op.name for op in tiled.kernel.ops()]


def candidates(settings: Iterable[Setting], wastes: Callable[[Tiled], bool], region: Span) -> list[Candidate]:
    """The first few settings that end the waste and are safe. One search verifies them. Raises the first `Refusal`."""
    kept: list[Setting] = []
    refusals = []
    for setting in settings:
        try:
            if setting.proofs and not any(map(wastes, setting.after)):
                kept.append(setting)
        except Refusal as refusal:
            refusals.append(refusal)
        if len(kept) == _MOST_SETTINGS:
            break
    if not kept:
        raise refusals[0] if refusals else Refusal("no other value of the number is enough")
    verify = tuning_verifier([region], [each.retiling() for each in kept])
    return [Candidate(each.title, each.edits, verify, proofs=each.proofs) for each in kept]
