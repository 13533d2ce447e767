"""Verifies an edit made by hand, for which no fixer has checked preconditions or stated a purpose."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from kernlint.analyzer import triton
from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.syntax import Block
from kernlint.analyzer.languages import BUILD_FILES, CPP_SUFFIXES
from kernlint.analyzer.source import Span
from kernlint.launches.model import Origin
from kernlint.verifier.change import Change
from kernlint.verifier.claims import Claim, CountedLoop, Measure, Sums
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.merging import merge
from kernlint.verifier.program.given import OriginalFails
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.repair import RepairVerification
from kernlint.verifier.program.speed import SpeedVerification
from kernlint.verifier.program.trials import Trials
from kernlint.verifier.program.ub_growth import unproven_growth
from kernlint.verifier.program.unreached import first_unreached
from kernlint.verifier.region.edits import verify_edit


def verify_hand_edit(change: Change, names: Mapping[tuple[Path, bool], Path]) -> Evidence:
    """`names` says what the user calls a file of the project, before (False) and after (True) the edit."""
    maps, options = VersionPair(change).maps, change.options
    changed = [path for path, lines in maps.items() if path.suffix in CPP_SUFFIXES and not lines.same_tokens]
    builds = [path for path in maps if path.name.endswith(BUILD_FILES)]
    others = [path for path in maps if path.suffix not in CPP_SUFFIXES and path not in builds]
    others = [path for path in others if not _is_same_python(change, path)]
    is_rebuilt = bool(builds or change.options_after)
    if not changed and (kernels := [path for path in others if _holds_triton(change, path)]):
        from kernlint.verifier.triton.edits import verify_triton_edit

        return verify_triton_edit(change, kernels, [path for path in others if path not in kernels])
    if others and not changed and not is_rebuilt:
        return _not_run(names.get((others[0], True), others[0]))
    if not changed and not is_rebuilt:
        return Evidence(Verdict.NO_GAIN, "the two versions differ in no token")
    # Where only the way of launching differs, the files that are the same say what to launch.
    kept = changed or [path for path in maps if path.suffix in CPP_SUFFIXES]
    change = replace(change, contents={path: change.contents[path] for path in (*kept, *builds)})
    versions = VersionPair(change, names)
    versions.notes += [f"the change to {path.name} was left out: it is not Ascend C" for path in others[:3]]
    is_exact = options.rtol is None and options.atol is None
    harness = (
        verify_edit(replace(change, contents={path: change.contents[path] for path in changed}))
        if changed and is_exact
        else None
    )
    try:
        program = _whole_programs(versions, vector_code_is_covered=harness is not None and harness.outputs_match)
    except EarlyVerdict as early:
        program = versions.early_evidence(early)
    if harness is None or program.verdict is Verdict.REFUTED:
        return program
    # The harness can stand in for whole programs only if it has seen all of the edit.
    program = replace(program, vetoes=program.vetoes or not _only_vector_code(versions))
    return merge([("whole program", program), ("region harness", harness)])


def _is_same_python(change: Change, path: Path) -> bool:
    if path.suffix != ".py" or not change.before.exists(path):
        return False
    try:
        return ast.dump(ast.parse(change.before.source(path).data)) == ast.dump(ast.parse(change.contents[path]))
    except (SyntaxError, ValueError, RecursionError):
        return False


def _not_run(path: Path) -> Evidence:
    if path.suffix != ".py":
        return Evidence(Verdict.UNVERIFIED, f"nothing was run: {path.name} is not Ascend C, which `verify` simulates")
    return Evidence(Verdict.UNVERIFIED, f"nothing was run: {path.name} is Python with no Triton kernel or launch")


def _holds_triton(change: Change, path: Path) -> bool:
    if path.suffix != ".py" or not change.before.exists(path):
        return False
    return triton.analyze(change.before.source(path), change.before, change.options) is not None


def _whole_programs(versions: VersionPair, vector_code_is_covered: bool) -> Evidence:
    region = tuple(_edited_spans(versions))
    sums = Sums.EXACT if versions.change.options.exact_floats else Sums.PERHAPS_REORDERED
    claim = Claim(region, (Measure.KERNEL, Measure.VECTOR), tuple(_loops_around(versions)), sums, by_hand=True)
    verification = SpeedVerification(versions, claim)
    try:
        verification.compare_versions()
    except OriginalFails:
        return RepairVerification(versions, by_hand=True).verdict()
    trials, dependence = verification.trials.agreed, verification.dependence
    assert dependence is not None
    read = {path for trial in trials for path in (*trial.before.files_read, *trial.after.files_read)}
    if unused := sorted(
        path
        for path in versions.maps.keys() - read
        if path.suffix in CPP_SUFFIXES and not versions.maps[path].same_tokens
    ):
        raise EarlyVerdict(Verdict.UNVERIFIED, f"no launch that could be run includes {unused[0].name}")
    _check_fit(versions, verification.trials)
    if doubt := first_unreached(versions, trials, dependence.names, skip_vector_code=vector_code_is_covered):
        raise EarlyVerdict(Verdict.UNVERIFIED, doubt, vetoes=vector_code_is_covered)
    if unvaried := dependence.unvaried(trials):
        reason = f"the edit depends on {unvaried}, which could not be varied"
        raise EarlyVerdict(Verdict.UNVERIFIED, reason, "add a launch with another value of it", vetoes=True)
    return verification.verdict()


def _check_fit(versions: VersionPair, trials: Trials) -> None:
    doubt = unproven_growth(versions, trials.agreed)
    launches = [
        trial.scenario.launch for trial in trials.agreed if trial.scenario.launch.origin is not Origin.UNIT_TEST
    ]
    if doubt and launches and all(map(versions.sets_its_own_sizes, launches)):
        versions.notes.append(
            "that the edit fits UB was seen on these launches, with their own sizes; it is not proved"
        )
    elif doubt := doubt or ("the edit takes more UB" if trials.overflows else None):
        notes = [f"it overflows {shape}" for shape in trials.overflows[:1]] or ["it fitted on every shape that was run"]
        raise EarlyVerdict(Verdict.UNVERIFIED, doubt, *notes, vetoes=True)


def _edited_spans(versions: VersionPair) -> Iterator[Span]:
    """The edited lines of the original. An insertion is represented by the line before it."""
    for path, lines in versions.maps.items():
        for old, _ in lines.hunks if path.suffix in CPP_SUFFIXES and versions.change.before.exists(path) else ():
            source = versions.change.before.source(path)
            first, last = max(1, min(old.first, old.last)), max(1, old.last)
            yield Span(source, source.line_span(first).start, source.line_span(last).end)


def _loops_around(versions: VersionPair) -> Iterator[CountedLoop]:
    """The loops over tiles that hold an edited call, or use a queue whose set-up was edited."""
    project, spans = versions.change.before, list(_edited_spans(versions))
    for path in {span.path for span in spans}:
        unit = analyze(project.source(path), project, versions.change.options)
        for kernel in unit.kernels if unit else ():
            edited = [op for op in kernel.ops() if any(span.contains(op.span) for span in spans)]
            queues = [queue for queue in kernel.queues if any(each.op in edited for each in queue.allocations)]
            refills = [op for queue in queues for op in queue.ops_of(OpKind.ALLOC)]
            loops = {op.loops[0] for op in (*edited, *refills) if op.loops and not op.vector_region}
            for loop in loops:
                copies = tuple(op.span for op in loop.ops(OpKind.LOAD, OpKind.STORE))
                if copies and (loop.trips is None or loop.trips.const is None):
                    yield CountedLoop(copies)


def _only_vector_code(versions: VersionPair) -> bool:
    """Whether the region harness has seen all of the edit."""
    for project, side in ((versions.change.before, 0), (versions.rewritten, 1)):
        for path, lines in versions.maps.items():
            unit = analyze(project.source(path), project, versions.change.options) if project.exists(path) else None
            extents = _vector_extents(unit)
            tokens = (lines.old, lines.new)[side]
            for hunk in (pair[side] for pair in lines.hunks):
                numbers = (number for number in range(hunk.first, hunk.last + 1) if tokens[number - 1])
                if not all(any(each.line <= number <= each.end_line for each in extents) for number in numbers):
                    return False
    return True


def _vector_extents(unit: TracedUnit | None) -> list[Span]:
    extents = []
    for function in unit.functions if unit else ():
        takes_registers = any(parameter.type.name == "RegTensor" for parameter in function.parameters)
        if takes_registers or function.head_words & {"__simd_vf__", "__simd_callee__"}:
            extents.append(function.extent)
        extents += (node.span for node in function.body.block.walk() if isinstance(node, Block) and node.vector_scope)
    return extents
