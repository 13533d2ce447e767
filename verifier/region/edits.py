"""Verifies a hand edit by the vector code that it changes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.ascend.analyses.instances import instances, region_of, trace_instance
from kernlint.analyzer.ascend.analyses.vector_loops import obstacles
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Call, Loop
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.launches.sizes import TRIP_COUNTS
from kernlint.launches.values import EXACT_SIGN_SETS, EXTREME_RANGES, SIGN_SETS
from kernlint.simulator.results import Line
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.merging import merge
from kernlint.verifier.program.comparison import NOT_REORDERED, REORDERED
from kernlint.verifier.region.errors import HarnessError
from kernlint.verifier.region.harness import MAX_INSTANCES, Harness, HarnessComparison
from kernlint.verifier.region.layout import RegionLayout
from kernlint.verifier.region.shapes import ShapeSearch
from kernlint.verifier.region.standalone import RegionVersion
from kernlint.verifier.region.verdicts import by_gain, launch_lines, refutation, run_all, under

_MAX_LOOPS = 3
_TWO_NANS = re.compile(r"is -?nan, not -?nan$")


@dataclass(frozen=True)
class _Site:
    unit: TracedUnit
    function: Function
    block: syntax.Block


def verify_edit(change: Change) -> Evidence | None:
    """The verdict on the vector functions that an edit changes. None if it changes none."""
    rewritten = change.before.with_changes(change.contents)
    found: list[Evidence] = []
    for path in (path for path in change.contents if path.suffix in CPP_SUFFIXES):
        try:
            old, new = (analyze(each.source(path), each, change.options) for each in (change.before, rewritten))
        except SourceError:
            continue
        if old is not None and new is not None:
            found += _verify_file(old, new, change, path)
    if not found:
        return None
    return merge([("also", evidence) for evidence in found], disjoint=True)


def _verify_file(old: TracedUnit, new: TracedUnit, change: Change, path: Path) -> Iterator[Evidence]:
    before, after = _sites(old), _sites(new)
    # A function that was only renamed is still the same one.
    gone, added = ([key for key in one if key not in other] for one, other in ((before, after), (after, before)))
    renamed = dict(zip(gone, added, strict=True)) if len(gone) == len(added) == 1 else {}
    pairs = [(site, after[renamed.get(key, key)]) for key, site in before.items() if key in after or key in renamed]
    changed = [(first, second) for first, second in pairs if _tokens(first) != _tokens(second)]
    if (gone or added) and not renamed:
        yield Evidence(Verdict.UNVERIFIED, f"vector functions were added to {path.name} or removed from it")
        return
    for first, second in changed:
        comparisons: list[HarnessComparison] = []
        try:
            evidence = _verify_site(first, second, change, comparisons)
        except HarnessError as error:
            evidence = Evidence(Verdict.UNVERIFIED, str(error), cacheable=error.cacheable)
        yield replace(
            evidence, reason=f"`{second.function.name}`: {evidence.reason}", launches=launch_lines(comparisons)
        )


def _sites(unit: TracedUnit) -> dict[tuple[object, ...], _Site]:
    sites: dict[tuple[object, ...], _Site] = {}
    for function in unit.functions:
        blocks = [function.body.block]
        if "__simd_vf__" not in unit.symbols.specifiers(function):
            blocks = [node for node in blocks[0].walk() if isinstance(node, syntax.Block) and node.vector_scope]
        for block in blocks:
            name = (*function.namespace, function.name)
            sites[*name, sum(key[:-1] == name for key in sites)] = _Site(unit, function, block)
    return sites


def _tokens(site: _Site) -> list[bytes]:
    """The code of the vector region and of the helpers that it calls, without spacing."""
    region = region_of(trace_instance(site.unit, site.function), site.block)
    calls = (event for event in region.walk() if isinstance(event, Call)) if region else ()
    blocks = [site.block, *(call.function.body.block for call in calls if call.function)]
    return [b"".join(block.file.code[block.start : block.end].split()) for block in blocks]


def _verify_site(old: _Site, new: _Site, change: Change, comparisons: list[HarnessComparison]) -> Evidence:
    first, second = ([each.name for each in site.function.parameters] for site in (new, old))
    if len(first) != len(second):
        raise HarnessError("its parameters changed, so the two versions cannot be given the same inputs")
    found = instances(old.unit, old.function, old.block)[:MAX_INSTANCES]
    if not found:
        raise HarnessError("no template arguments were found under which it runs")
    renamed = {} if sorted(first) == sorted(second) else dict(zip(first, second, strict=True))
    harness = Harness(
        [RegionVersion(site.unit, site.function, site.block) for site in (old, new)], found, renamed=renamed
    )
    harness.build(change.run_settings)
    if harness.unbuilt:
        raise HarnessError(f"the changed code does not build on its own: {harness.unbuilt[1]}")
    for number in harness.instances:
        layout = harness.layout(0, number)
        sweeps = [
            list(ShapeSearch(layout, loop).sweep(TRIP_COUNTS, odd_masks=False)) for loop in _loops_to_sweep(layout)
        ]
        # Speed is judged along the first loop only.
        others = (replace(shape, usual=False) for sweep in sweeps[1:] for shape in sweep)
        harness.shapes[number] = [*sweeps[0], *others]
    useful, skipped = run_all(harness, 1, (*SIGN_SETS, *EXACT_SIGN_SETS), change.run_settings, comparisons)
    reordered = False
    for comparison in useful:
        differing = [outcome for outcome in comparison.outcomes if outcome.difference]
        if refuted := refutation(comparison, [outcome for outcome in differing if not outcome.small]):
            return refuted
        if exact := next((outcome for outcome in differing if outcome.values in EXACT_SIGN_SETS), None):
            raise HarnessError(f"even where sums are exact{under(comparison)}, {exact.difference}")
        reordered |= bool(differing)
    if reordered and change.options.exact_floats:
        return Evidence(Verdict.REFUTED, "the low bits of its float results change, and `exact-floats` is set")
    if refuted := _with_orderless_sums(harness, change, useful, reordered=reordered):
        return refuted
    _check_not_vacuous(harness, useful)
    evidence = by_gain(useful, None)
    return replace(evidence, notes=(*evidence.notes, *[REORDERED] * reordered, *skipped, *_new_obstacles(harness)))


def _with_orderless_sums(
    harness: Harness, change: Change, useful: Sequence[HarnessComparison], *, reordered: bool
) -> Evidence | None:
    """Refutes low bits that no reordered sum explains, and other results on extreme inputs."""
    settings = replace(change.run_settings, orderless_sums=reordered)
    sets = (*SIGN_SETS[:reordered], *EXTREME_RANGES)
    for comparison in run_all(harness, 1, sets, settings, [])[0]:
        differing = [each for each in comparison.outcomes if each.difference and not _TWO_NANS.search(each.difference)]
        if differing and reordered:
            # These runs add by a hash, so the report shows the real numbers.
            real = next(each for each in useful if any(outcome.difference for outcome in each.outcomes))
            refuted = refutation(real, [outcome for outcome in real.outcomes if outcome.difference])
            return refuted and replace(refuted, notes=(*refuted.notes, NOT_REORDERED))
        if differing:
            return refutation(comparison, differing)
    return None


def _loops_to_sweep(layout: RegionLayout) -> Sequence[Loop | None]:
    """One loop for each distinct trip count, innermost first."""
    loops = sorted((loop for loop in layout.loops if loop.trips), key=lambda loop: -len(layout.around(loop)))
    distinct = {polynomial_of(loop.trips): loop for loop in reversed(loops) if loop.trips and loop.trips.const is None}
    return sorted(distinct.values(), key=loops.index)[:_MAX_LOOPS] or [None]


def _check_not_vacuous(harness: Harness, useful: Sequence[HarnessComparison]) -> None:
    if not any(outcome.informative for each in useful for outcome in each.outcomes):
        raise HarnessError("the original wrote nothing finite")
    ran = {line for each in useful if each.rewritten for line in each.rewritten.line_counts}
    for number in harness.instances:
        for op in harness.layout(1, number).ops:
            lines = range(op.span.line, op.span.end_line + 1)
            counted = op.kind is OpKind.REGISTER and not op.has(Trait.NO_INSTRUCTION)
            if counted and not any(Line(harness.path_in(1, op.span.source), line) in ran for line in lines):
                raise HarnessError(f"{op.span.path.name}:{op.span.line} never ran")


def _new_obstacles(harness: Harness) -> list[str]:
    """Notes on what may stop a new loop from being a hardware loop, since the timing model sees only branches."""
    layouts = (harness.layout(version, next(iter(harness.instances))) for version in (0, 1))
    old, new = ([each for loop in layout.loops for each in obstacles(loop)] for layout in layouts)
    fresh = [each for each in new if all(each.kind != other.kind for other in old)]
    return [f"the loop on line {each.span.line} {each.reason}, so it may not be a hardware loop" for each in fresh[:1]]
