"""Verifies a rewrite on the start and the end of each core's work, where every launch is too long to simulate."""

from __future__ import annotations

from dataclasses import replace

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.launches.model import Launch, Origin
from kernlint.launches.values import ANY_BUT_LARGEST, ANY_SPECIAL, MIXED_SIGNS, NEGATIVE, POSITIVE
from kernlint.simulator.results import FaultKind, Progress, Run
from kernlint.simulator.settings import EVERY_CORE, Excerpt
from kernlint.verifier.claims import Claim, Measure, Sums
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.gain import Gain, measure_gain
from kernlint.verifier.lines import Lines
from kernlint.verifier.program.comparison import check_it_ran
from kernlint.verifier.program.cost import LARGE_RUN_OPERATIONS
from kernlint.verifier.program.coverage import ENOUGH_PASSES, fewest_passes, has_run, shows_results
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import PairedTrial, Scenario
from kernlint.verifier.program.skipping import with_skips
from kernlint.verifier.program.trials import Trials

LEAST_GAIN = 0.25
"""Far more than the model's error, since the rest of the launch is not seen."""

_FIRST_WORK, _MOST_WORK = 12_000_000, 40_000_000
_LEAST_STRETCH = 600_000
_MIDDLE = 0.5
_TO_THE_END = 1 << 62
_TRIES = 3
_SKIPPING_DEPTHS = (1, 2, 8)
_SLACK_BYTES = 32
_EVERY_END = "the first and last passes of every core"
_WORK = (OpKind.LOAD, OpKind.STORE, OpKind.COMPUTE, OpKind.GET_VALUE, OpKind.SET_VALUE)


class ExcerptVerification:
    """Both versions run the host's own launch: one core's start to time it, then every core without its middle."""

    def __init__(self, versions: VersionPair, claim: Claim, launch: Launch) -> None:
        self._versions, self._claim, self._launch = versions, claim, launch
        self._trials = Trials(versions, claim)
        self._regions = [Lines.of(span) for span in claim.region]

    def verdict(self) -> Evidence:
        """Raises `EarlyVerdict`."""
        short = self._first_output()
        first = self._gain(short)
        # A long start that gains little is not worth running on from.
        if _progress(short.before).work >= LARGE_RUN_OPERATIONS and first.share < LEAST_GAIN:
            self._check_reaches_region(short.before)
            return self._evidence(self._trials.compared(short), first)
        long = self._further(short)
        self._check_reaches_region(long.before)
        self._trials.compared(long)
        gain = self._gain(long, None if _progress(long.before).ended else first)
        if gain.share >= LEAST_GAIN:
            self._check_stands_for_the_rest(short.before, long.before)
            self._compare_ends(long.before)
            self._vary(long)
        return self._evidence(long, gain)

    def _first_output(self) -> PairedTrial:
        launch, excerpt = self._launch, Excerpt(_MIDDLE, 1, 0, _FIRST_WORK)
        faults = self._versions.original(Scenario(launch, excerpt=excerpt)).faults
        if launch.case and launch.origin is Origin.TRIED and FaultKind.OUT_OF_BOUNDS in (each.kind for each in faults):
            # We chose the outputs' shapes, and the host need not check them.
            note = "nothing states the size of the outputs, so they were given more room than the kernel uses"
            unsized = launch.unsized | launch.case.outputs.keys()
            self._launch = replace(launch, unsized=unsized, notes=(*launch.notes, note))
        return self._abreast(Scenario(self._launch, excerpt=excerpt))

    def _further(self, short: PairedTrial) -> PairedTrial:
        """The rewritten code chooses where to stop, since it is faster to run and stores more at a time."""
        old, new = _progress(short.before), _progress(short.after)
        if old.ended:
            return short
        more = max(new.work // 2, _LEAST_STRETCH * min(new.work, old.work) // old.work)
        excerpt = Excerpt(_MIDDLE, old.stored + 1, new.work + more, _MOST_WORK)
        return self._abreast(replace(short.scenario, excerpt=excerpt), rewritten_leads=True)

    def _abreast(self, scenario: Scenario, *, rewritten_leads: bool = False) -> PairedTrial:
        """Runs whichever version is behind up to where the other stopped."""
        runs: dict[bool, Run] = {}
        rewritten = rewritten_leads
        for _ in range(1 + _TRIES):
            runs[rewritten] = run = self._run(scenario, rewritten=rewritten)
            now = _progress(run)
            assert scenario.excerpt is not None
            scenario = replace(scenario, excerpt=Excerpt(scenario.excerpt.place, _goal(now), 0, _MOST_WORK))
            if len(runs) == 2 and len({_goal(_progress(each)) for each in runs.values()}) == 1:
                part = "all" if now.ended else f"the first {now.stored:,} bytes"
                return self._checked(replace(scenario, derived=f"{part} of core {now.core}'s output"), runs)
            rewritten = not rewritten
        raise _unverified("the two versions never stop at the same point of their output")

    def _run(self, scenario: Scenario, *, rewritten: bool) -> Run:
        versions = self._versions
        if rewritten:
            check_it_ran(versions, scenario, run := versions.candidate(scenario))
        elif failure := versions.failure(scenario, run := versions.original(scenario), rewritten=False):
            raise EarlyVerdict(Verdict.UNVERIFIED, f"on {scenario.label} the original {failure}")
        if run.kernels[0].progress is None:
            raise _unverified("a core that runs alone stores too little of an output in the time that it is given")
        return run

    def _checked(self, scenario: Scenario, runs: dict[bool, Run]) -> PairedTrial:
        before, after = runs[False], runs[True]
        if _stored_ranges(before) != _stored_ranges(after):
            # With other tiles, the same passes are other parts of the output.
            if _progress(before).ended and not (_progress(before).skipped and self._changes_the_host):
                raise EarlyVerdict(Verdict.REFUTED, f"on {scenario.label} the rewritten code stores to other places")
            raise _unverified("the two versions do not store the same parts of their output")
        for name in self._launch.unsized & before.tensors.keys() & after.tensors.keys():
            if after.tensors[name].reach > before.tensors[name].reach + _SLACK_BYTES:
                raise _unverified(f"the rewritten code goes further in `{name}`, whose size nothing states")
        return PairedTrial(scenario, before, after)

    @property
    def _changes_the_host(self) -> bool:
        return any("op_kernel" not in path.parts for path in self._versions.change.contents)

    def _compare_ends(self, start: Run) -> None:
        """Every core to its end, since tails and the edges of the data may fall to any of them."""
        scenario, mixed = self._without_the_middle(start)
        self._compare_to_the_end(scenario, mixed)
        if not shows_results([mixed]):
            # A root or a logarithm of negative numbers is NaN, whatever the rewrite does.
            scenario = replace(scenario, inputs=POSITIVE)
            self._compare_to_the_end(scenario, positive := self._run(scenario, rewritten=False))
            if not shows_results([mixed, positive]):
                raise _unverified(f"{_EVERY_END} write no finite and varied output to compare")

    def _compare_to_the_end(self, scenario: Scenario, before: Run) -> None:
        self._check_reaches_region(before, f"a run of {_EVERY_END}")
        check_it_ran(self._versions, scenario, after := self._versions.candidate(scenario))
        if after.kernels[0].progress is None:
            raise _unverified("the rewritten code does not get to the end of each core's work")
        self._trials.compared(self._checked(scenario, {False: before, True: after}))
        if _progress(before).missed_an_end:
            raise _unverified("the work of a loop ends before its last passes, so the end of that work was not run")

    def _without_the_middle(self, start: Run) -> tuple[Scenario, Run]:
        """The original's run that skips in as few loops as it must."""
        versions = self._versions
        skips = with_skips(versions, self._claim.region, self._launch.source)
        missing = "too much is left of it after skipping ahead in its loops"
        for depth in _SKIPPING_DEPTHS:
            excerpt = Excerpt(EVERY_CORE, _TO_THE_END, 0, _MOST_WORK, depth)
            scenario = Scenario(self._launch, MIXED_SIGNS, _EVERY_END, skips.applied, excerpt=excerpt)
            run = versions.original(scenario)
            if failure := versions.failure(scenario, run, rewritten=False):
                missing = f"when passes are skipped, the original {failure}"
                break
            if run.kernels[0].progress is not None:
                return scenario, run
        else:
            missing = skips.obstacle(start) or missing
        raise _unverified(f"the end of each core's work cannot be run: {missing}")

    def _vary(self, given: PairedTrial) -> None:
        """Other inputs, where a run is short."""
        work = _progress(given.before).work
        special = ANY_BUT_LARGEST if self._claim.sums is Sums.REORDERED else ANY_SPECIAL
        for inputs in (NEGATIVE, POSITIVE, special) if work < LARGE_RUN_OPERATIONS else ():
            self._trials.compared(self._abreast(replace(given.scenario, inputs=inputs)))
        if not shows_results([trial.before for trial in self._trials.agreed]):
            raise EarlyVerdict(Verdict.UNVERIFIED, "the launches write no finite and varied output to compare")
        if self._claim.fallback is not None and not self._trials.check_fallback(given):
            raise EarlyVerdict(Verdict.UNVERIFIED, "the guard finds no room in UB at this tiling")

    def _check_reaches_region(self, run: Run, part: str = "the start of a core's work") -> None:
        for lines in self._regions:
            if not has_run([run], lines):
                raise _unverified(f"{part} does not reach {lines.path.name}:{lines.first}")

    def _check_stands_for_the_rest(self, short: Run, long: Run) -> None:
        if fewest_passes([long], self._claim.repeated) < ENOUGH_PASSES:
            raise _unverified(f"the start of a core's work gives a rewritten loop under {ENOUGH_PASSES} passes")
        if _progress(long).ended:
            return
        if self._operations_elsewhere(long) == self._operations_elsewhere(short):
            raise _unverified("the start of a core's work does not reach the end of the rewritten code")
        if op := self._later_work(long):
            raise _unverified(f"the start of a core's work does not reach the loop around line {op.span.line}")

    def _operations_elsewhere(self, run: Run) -> int:
        counts = run.kernels[0].line_counts.items()
        return sum(count for line, count in counts if not any(each.holds(line) for each in self._regions))

    def _later_work(self, run: Run) -> Op | None:
        """In a loop that comes after all that ran. The launch may spend most of its time there."""
        change, path = self._versions.change, self._regions[0].path
        for kernel in TracedUnit(change.before.source(path), change.before, change.options).kernels:
            firsts = {op.span: op for op in reversed(kernel.ops(*_WORK))}.values()
            ran = [op.order for op in firsts if has_run([run], Lines.of(op.span))]
            later = [op for op in firsts if op.loops and ran and op.order > max(ran)]
            if later:
                return min(later, key=lambda op: op.order)
        return None

    def _gain(self, trial: PairedTrial, start: Gain | None = None) -> Gain:
        """Without the `start`, whose set-up would weigh more here than in the whole launch."""
        gain = measure_gain(Measure.KERNEL, trial.before, trial.after, (), ())
        before, after = gain.before - (start.before if start else 0), gain.after - (start.after if start else 0)
        if min(before, after) <= 0:
            reason = f"on {trial.scenario.label} a version could not be timed"
            raise EarlyVerdict(Verdict.UNVERIFIED, reason, cacheable=False)
        return Gain(Measure.KERNEL, before, after, before, after, gain.kind)

    def _evidence(self, timed: PairedTrial, gain: Gain) -> Evidence:
        count, cores = len(self._trials.agreed), timed.before.kernels[0].cores
        same = f"the outputs match and nothing faults in {count} partial run{'s' * (count > 1)}"
        figure = gain.summary.replace(str(Measure.KERNEL), "in the part that was timed")
        notes = [f"timed on {timed.scenario.label}"]
        if gain.share < LEAST_GAIN:
            reason = f"{same}, but it takes {figure}, and such a part must gain {LEAST_GAIN:.0%}"
            return self._versions.evidence(Verdict.NO_GAIN, reason, (gain.before, gain.after), notes)
        ran = f"each of its {cores:,} cores ran to its end, but skipped the middle passes of its long loops"
        notes += [f"the whole launch is too long to simulate: {ran}", *self._claim.notes]
        return self._versions.evidence(Verdict.VERIFIED, f"{same}, with {figure}", (gain.before, gain.after), notes)


def _unverified(reason: str) -> EarlyVerdict:
    return EarlyVerdict(Verdict.UNVERIFIED, f"every case that the host accepts is too long to simulate, and {reason}")


def _progress(run: Run) -> Progress:
    progress = run.kernels[0].progress
    assert progress is not None
    return progress


def _goal(progress: Progress) -> int:
    return _TO_THE_END if progress.ended else progress.stored


def _stored_ranges(run: Run) -> dict[int, tuple[tuple[int, int], ...]]:
    return {each.index: each.places for each in run.kernels[0].buffers if each.places and not each.internal}
