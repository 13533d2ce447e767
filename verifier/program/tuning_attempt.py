"""One version in a search among tilings: its times, its sweep, and its verdict."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from statistics import geometric_mean

from kernlint.analyzer.source import Span
from kernlint.launches.values import ANY_SPECIAL
from kernlint.simulator.results import Run
from kernlint.verifier.claims import Choice, CountedLoop, Measure
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.gain import TOLERATED_LOSS, Gain, measure_gain
from kernlint.verifier.lines import Lines
from kernlint.verifier.program.cost import operation_limit, run_size
from kernlint.verifier.program.coverage import ENOUGH_PASSES, fewest_passes, has_run, shows_results
from kernlint.verifier.program.dialect import check_dialect
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import PairedTrial, Scenario
from kernlint.verifier.program.trials import Trials
from kernlint.verifier.program.variations import Variations

_EDGE_ELEMENTS = 1 << 21
"""In all the lengths that are tried for one size of element."""
_SMALL_RUN = 0.1
_OURS = "a shape of the sweep"


class Attempt:
    """One setting. Its methods raise `EarlyVerdict` where the versions disagree."""

    def __init__(self, versions: VersionPair, choice: Choice) -> None:
        self.versions, self.choice = versions, choice
        self._setting, self._claim = choice.setting, choice.claim
        self._trials = Trials(versions, choice.claim)
        self._is_joint = len(choice.options) > 1
        self._goes_round = not self._is_joint
        """Whether the new version's loops had enough passes. A large tile may hide a second buffer from the runs."""
        self._objection = ""
        """Why a joint search must not take it, whatever it gains."""
        self._timed: list[PairedTrial] = []
        self._gains: dict[str, Gain] = {}
        """On the timed launches, and then on those of the sweep."""

    def time(self, launches: Sequence[tuple[Scenario, Run]]) -> None:
        check_dialect(self.versions)
        self._timed = [self._trials.run(*pair) for pair in launches]
        for trial in self._timed:
            self._measure(trial)
        originals = [trial.before for trial in self._timed]
        if self._is_joint and not all(has_run(originals, Lines.of(span)) for span in self._claim.region):
            self._objection = "no timed shape reaches all that it changes"
        if self._setting.cores:
            self._timed, self._trials.agreed = (list(map(_slim, each)) for each in (self._timed, self._trials.agreed))

    def must_beat(self, shorter: Attempt | None) -> None:
        """A change must gain beyond the model's error over a version without it. None is one that was not timed."""
        pairs = zip(shorter._timed, self._timed, strict=True) if shorter else ()
        if not any(measure_gain(Measure.KERNEL, old.after, new.after, (), ()).suffices for old, new in pairs):
            self._objection = "one of its changes is not seen to add enough to the others"

    @cached_property
    def _new_loops(self) -> list[CountedLoop]:
        def moved(span: Span) -> Span:
            maps, lines = self.versions.maps, Lines.of(span)
            first = maps[span.path].forward(lines).first if span.path in maps else lines.first
            source = self.versions.rewritten.source(span.path)
            return Span(source, source.line_span(first).start, source.line_span(first + lines.last - lines.first).end)

        return [replace(each, calls=tuple(map(moved, each.calls))) for each in self._claim.repeated]

    def compare(self, scenarios: Iterable[Scenario]) -> None:
        """On some shapes of the sweep."""
        for trial in self._compared(scenarios):
            self._measure(trial)

    def sweep(self) -> list[Scenario]:
        """Stops at the first shape that gets slower, and returns it."""
        first = self._timed[0]
        variations = Variations(self.versions, self._claim, self._trials, None)
        variations.of_inputs(first, thorough=run_size(first.before) < _SMALL_RUN)
        if not self._setting.cores:
            self.vary_arguments()
        elif run_size(first.before) < 1:
            special = replace(first.scenario, inputs=ANY_SPECIAL, most_operations=4 * operation_limit(first.before))
            self._trials.derived(special, first.before)
        self._check_not_vacuous()
        for trial in variations.of_shape(first) if first.scenario.launch.case is None else self._resized(first):
            self._measure(trial)
            if self.shortfall:
                return [trial.scenario]
        if not self._goes_round:
            self._objection = f"no shape gives its loop {ENOUGH_PASSES} passes on a core"
        return []

    def vary_arguments(self) -> None:
        """Only where the tiling stays can both versions be given other arguments alike."""
        Variations(self.versions, self._claim, self._trials, None).of_launch(self._timed[0])

    def _resized(self, first: PairedTrial) -> Iterator[PairedTrial]:
        operators, launch = self.versions.operators, first.scenario.launch
        others = [*operators.resized(launch, self._edges), *operators.with_other_attributes(launch, thorough=False)]
        others += (next(launches) for launches in operators.by_key())
        fresh = {each.name: each for each in others if each.name not in self._gains}
        return self._compared(Scenario(each, derived=_OURS) for each in fresh.values())

    def _compared(self, scenarios: Iterable[Scenario]) -> Iterator[PairedTrial]:
        first = self._timed[0]
        for scenario in (each for each in scenarios if each.label not in self._gains):
            trial = self._trials.derived(scenario, first.before)
            if trial and self._trials.agreed[-1] is trial:
                self._trials.agreed[-1] = first  # Only counted, so that its buffers need not be kept.
                yield trial

    def _edges(self, element_bytes: int) -> list[int]:
        """Lengths that one split divides evenly and the other does not, and those that just spill over."""
        tiles, cores = [max(1, each // element_bytes) for each in self._setting.tile_bytes], self._setting.cores
        block = 32 // element_bytes
        lengths = [length for tile in tiles for length in (tile, tile + block, 3 * tile + 1)]
        for count in cores:
            lengths += (count + 1, 3 * count * block, 257 * count * block)
            lengths += (times * tile for tile in tiles for times in (count, count + 1, 3 * count))
        ordered = sorted(set(lengths))
        kept = [each for each, total in zip(ordered, accumulate(ordered), strict=True) if total <= _EDGE_ELEMENTS]
        longest = ENOUGH_PASSES * max(tiles, default=0) * max(cores, default=0)
        return [*kept, longest] if not self._goes_round and 0 < longest <= _EDGE_ELEMENTS else kept

    def _measure(self, trial: PairedTrial) -> None:
        self._goes_round = self._goes_round or fewest_passes([trial.after], self._new_loops) >= ENOUGH_PASSES
        gain = measure_gain(Measure.KERNEL, trial.before, trial.after, (), ())
        if gain.before and gain.after:
            self._gains[trial.scenario.label] = gain
        elif any(trial is each for each in self._timed):
            reason = f"on {trial.scenario.label} a version could not be timed"
            raise EarlyVerdict(Verdict.UNVERIFIED, reason, cacheable=False)

    def _check_not_vacuous(self) -> None:
        runs = [run for trial in self._timed for run in (trial.before, trial.after)]
        if fewest_passes(runs, self._claim.repeated) < ENOUGH_PASSES:
            reason = f"no launch gives the loop {ENOUGH_PASSES} passes on a core; give a larger shape with --input"
            raise EarlyVerdict(Verdict.UNVERIFIED, reason)
        if not shows_results([trial.before for trial in self._trials.agreed]):
            raise EarlyVerdict(Verdict.UNVERIFIED, "the launches write no finite and varied output to compare")

    @property
    def _table(self) -> dict[str, Gain]:
        return {trial.scenario.label: self._gains[trial.scenario.label] for trial in self._timed}

    @property
    def share_left(self) -> float:
        return geometric_mean(gain.after / gain.before for gain in self._table.values())

    @property
    def headline(self) -> str:
        """The longest launch that gains."""
        return max(self._table.items(), key=lambda pair: (pair[1].suffices, pair[1].before))[0]

    def cycles_on(self, label: str) -> int:
        return self._gains[label].after

    @property
    def shortfall(self) -> str | None:
        if self._objection:
            return self._objection
        if not (gain := self._gains[self.headline]).suffices:
            return gain.shortfall
        for label, gain in self._gains.items():
            if -gain.share > TOLERATED_LOSS:
                return f"the kernel is {-gain.share:.1%} slower on {label}"
        return None

    def evidence(self, winner: Attempt | None) -> Evidence:
        label, count = self.headline, len(self._trials.agreed)
        gain = self._gains[label]
        same = f"the outputs match and nothing faults in {count} run{'s' * (count > 1)}"
        notes = [f"timed on {label}", *self._rows()]
        if winner is self:
            verdict, reason = Verdict.VERIFIED, f"{same}, with {gain.summary}"
            lost = max(-each.share for each in self._gains.values())
            worst = f"the worst takes {lost:.1%} more cycles" if lost >= 0.0005 else "none is slower"
            notes += [f"of {len(self._gains)} shapes, {worst}"] * (len(self._gains) > 1)
            notes += (gain.expectation, *self._setting.notes)
        else:
            rival = f"it is better to {winner.choice.setting.title}" if winner else "the search ended before its sweep"
            verdict, reason = Verdict.NO_GAIN, f"{same}, but {self.shortfall or rival}"
        evidence = self.versions.evidence(verdict, reason, (gain.before, gain.after), notes)
        launch = next(trial.scenario.launch for trial in self._timed if trial.scenario.label == label)
        return replace(evidence, gain_range=gain.error_bar.range, timed_case=self.versions.operators.timed_case(launch))

    def _rows(self) -> Iterator[str]:
        rows = sorted(self._table.items(), key=lambda pair: pair[1].before)
        width = max(len(f"{max(gain.before, gain.after):,}") for _, gain in rows)
        for label, gain in rows if len(rows) > 1 else ():
            change = gain.after / gain.before - 1
            yield f"{gain.before:>{width},} -> {gain.after:>{width},} cycles ({change:+6.1%}) on {label}"


def _slim(trial: PairedTrial) -> PairedTrial:
    """Without the new version's buffers, once they are compared: a search holds many versions."""
    kernels = tuple(replace(each, buffers=()) for each in trial.after.kernels)
    return trial._replace(after=replace(trial.after, kernels=kernels))
