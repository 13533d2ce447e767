"""Verifies a fixer's rewrite of an accumulating loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from threading import Lock
from weakref import WeakKeyDictionary

from kernlint.analyzer.ascend.analyses.accumulators import accumulation_in
from kernlint.analyzer.ascend.analyses.instances import Instantiation, function_at, instances, region_of
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.dependencies import depend_on
from kernlint.launches.declared import requests_for
from kernlint.launches.find import find_launches
from kernlint.launches.model import LaunchError, Origin
from kernlint.launches.operators import Operator
from kernlint.launches.sizes import TRIP_COUNTS
from kernlint.launches.values import SIGN_SETS
from kernlint.verifier.change import Change, Verifier
from kernlint.verifier.claims import JOIN, LoopRewrites
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.merging import merge
from kernlint.verifier.program.comparison import REORDERED
from kernlint.verifier.region.errors import HarnessError
from kernlint.verifier.region.excerpt import Replacement
from kernlint.verifier.region.harness import MAX_INSTANCES, Harness, HarnessComparison
from kernlint.verifier.region.shapes import ShapeSearch
from kernlint.verifier.region.standalone import RegionVersion
from kernlint.verifier.region.verdicts import SHORTEST_JUDGED, by_gain, launch_lines, refutation, run_all, under

_NO_KERNEL = "no whole kernel could be run, so its gain is not known"

_built: WeakKeyDictionary[LoopRewrites, tuple[Lock, dict[int, Harness]]] = WeakKeyDictionary()
"""Each loop's harness, built once for each state of the project's overlay."""


def verify_loop(rewrites: LoopRewrites, change: Change) -> Evidence:
    comparisons: list[HarnessComparison] = []
    try:
        harness = _harness(rewrites, change)
        evidence = _verdict(rewrites, harness, change, comparisons)
        for path in harness.versions[0].unit.symbols.paths:  # Another rewrite of this loop may have built it.
            depend_on(path)
    except HarnessError as error:
        evidence = Evidence(Verdict.UNVERIFIED, str(error), cacheable=error.cacheable)
    return replace(evidence, launches=launch_lines(comparisons))


def with_programs(harness: Evidence, verify_programs: Verifier, change: Change, path: Path) -> Evidence:
    """Adds whole-program runs to the harness's verdict.

    Any launch can refute. Where the code can be launched, only a launch shows whether its gain matters to the kernel.
    In an operator it takes one, since the host may never give the loop the passes at which the harness was timed.
    """
    if harness.verdict is Verdict.REFUTED or harness.vetoes:
        return harness
    origins, is_hosted = _launch_origins(change, path), _is_in_an_operators_kernel(change, path)
    is_stated = not origins or any(origin.is_stated for origin in origins)
    if harness.verdict is Verdict.NO_GAIN and not (is_stated or change.options.judge_command):
        return harness  # It loses at trip counts that other shapes may give.
    programs = verify_programs(change)
    if programs.verdict is Verdict.UNVERIFIED and harness.verdict is Verdict.VERIFIED and is_hosted:
        programs = replace(
            programs, vetoes=True, cycles_before=harness.cycles_before, cycles_after=harness.cycles_after
        )
    if programs.verdict is Verdict.UNVERIFIED and not programs.vetoes:
        harness = replace(harness, notes=(*harness.notes, _NO_KERNEL))
        if not origins:
            return merge([("", harness), ("", programs)])
    return merge([("whole program", programs), ("region harness", harness)])


def _is_in_an_operators_kernel(change: Change, path: Path) -> bool:
    users = (path, *includers(change.before, path, change.options.include_paths))
    return any(each.suffix == ".cpp" and "op_kernel" in each.parts and Operator.at(each) for each in users)


def _launch_origins(change: Change, path: Path) -> set[Origin]:
    try:
        origins = {launch.origin for launch in find_launches(path, change.before, change.options)}
        if operator := Operator.at(path):
            requests = requests_for(operator, change.before, change.options)
            origins |= {request.origin if request.names_a_case else Origin.TRIED for request in requests}
    except LaunchError:
        return set()
    return origins


def _harness(rewrites: LoopRewrites, change: Change) -> Harness:
    lock, harnesses = _built.setdefault(rewrites, (Lock(), {}))
    key = hash(frozenset(change.before.overlay.items()))
    with lock:
        if key not in harnesses:
            harnesses[key] = _build(rewrites, change)
        return harnesses[key]


def _build(rewrites: LoopRewrites, change: Change) -> Harness:
    path = rewrites.loop.path
    original = TracedUnit(change.before.source(path), change.before, change.options)
    function = _function(original, rewrites.loop.start)
    node = next(loop for loop in function.body.loops if loop.start == rewrites.loop.start)
    passing, finish = (f" ::kl::region::{probe}({rewrites.accumulator}); " for probe in ("Pass", "Finish"))
    # A loop that is the whole body of an `if` or a `for` needs braces.
    blocks = (each for each in function.body.block.walk() if isinstance(each, syntax.Block))
    bare = not any(node in block.statements for block in blocks)
    probes = [(node.start, "{" * bare), (node.body.start, "{" + passing), (node.end, "}" + finish + "}" * bare)]
    versions = [_probed(original, function, node.end, [(at, at, text) for at, text in probes])]
    for version in rewrites.versions:
        pieces = version.split(JOIN.encode())
        project = change.before.with_changes({path: b"".join(pieces)})
        unit, joins = TracedUnit(project.source(path), project, change.options), list(accumulate(map(len, pieces[:-1])))
        versions.append(_probed(unit, _function(unit, joins[0]), joins[0], [(at, at, finish) for at in joins]))
    every = instances(original, function, node)
    found = ([each for each in every if _accumulator_type(each) in rewrites.types] or every)[:MAX_INSTANCES]
    if not found:
        raise HarnessError("no template arguments were found under which the loop runs")
    harness = Harness(versions, found, accumulator=rewrites.accumulator, reorders=rewrites.reorders_floats)
    harness.build(change.run_settings)
    for number in harness.instances:
        layout = harness.layout(0, number)
        loop = region_of(layout.traced.kernel, node)
        shapes = ShapeSearch(layout, loop if isinstance(loop, Loop) else None)
        harness.shapes[number] = list(shapes.sweep(sorted({*TRIP_COUNTS, rewrites.real_trips or 0}), odd_masks=True))
    return harness


def _accumulator_type(instance: Instantiation) -> str:
    chain = accumulation_in(instance.region) if isinstance(instance.region, Loop) else None
    return chain.element.name if chain else ""


def _function(unit: TracedUnit, offset: int) -> Function:
    function = function_at(unit, offset)
    if function is None or function.has_error:
        raise HarnessError("the loop's function does not parse")
    return function


def _probed(unit: TracedUnit, function: Function, end: int, probes: Sequence[Replacement]) -> RegionVersion:
    blocks = (node for node in function.body.block.walk() if isinstance(node, syntax.Block) and node.vector_scope)
    block = next((block for block in blocks if block.start < end < block.end), function.body.block)
    return RegionVersion(unit, function, block, probes)


def _verdict(
    rewrites: LoopRewrites, harness: Harness, change: Change, comparisons: list[HarnessComparison]
) -> Evidence:
    version = 1 + [each.replace(JOIN.encode(), b"") for each in rewrites.versions].index(
        change.contents[rewrites.loop.path]
    )
    if version in harness.unbuilt:
        return Evidence(Verdict.REFUTED, f"the rewritten code does not build: {harness.unbuilt[version]}")
    useful, skipped = run_all(harness, version, SIGN_SETS, change.run_settings, comparisons)
    for comparison in useful:
        if refuted := refutation(comparison, [outcome for outcome in comparison.outcomes if outcome.difference]):
            return refuted
    for comparison in useful if rewrites.versions[version - 1] not in rewrites.rereading else ():
        if extra := next((each for each in comparison.outcomes if each.loads[1] > each.loads[0]), None):
            reason = f"at {extra.shape.trips} trips{under(comparison)} it loads chunks that the original does not"
            return Evidence(Verdict.UNVERIFIED, reason, vetoes=True)
    useful = [
        each for each in useful if any(one.informative and one.passes >= SHORTEST_JUDGED for one in each.outcomes)
    ]
    if not useful:
        raise HarnessError("the loop never made several passes over finite data")
    evidence = by_gain(useful, rewrites.real_trips)
    return replace(evidence, notes=(*evidence.notes, *[REORDERED] * rewrites.reorders_floats, *skipped))
