"""Decides which further runs to derive from a launch: a few for a fixer's rewrite, and many for a hand edit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from kernlint.launches.values import (
    ANY_BUT_LARGEST,
    ANY_SPECIAL,
    EXACT,
    MIXED_SIGNS,
    POSITIVE,
    SIGN_SETS,
    SPECIAL_SETS,
    WIDE,
)
from kernlint.simulator.results import Line
from kernlint.verifier.claims import Claim
from kernlint.verifier.program.adjustments import Adjustments, Shared
from kernlint.verifier.program.cost import operation_limit, run_size
from kernlint.verifier.program.coverage import shows_results
from kernlint.verifier.program.dependence import Dependence
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import PairedTrial, Scenario
from kernlint.verifier.program.shapes import numbers_edited, swept_scenarios
from kernlint.verifier.program.trials import Trials

_SHAPES_WITH_ALL_SIGNS = 3
_MOST_NEW_PATHS = 4
_MOST_SCALARS = 4
_RANDOM_TRIES = 40
_FEW = {False: 6, True: 2}
"""The values tried for an integer, and for a float, that a hand edit seems not to use."""
_MOST_ADJUSTMENTS = 120
_ALLOWANCE = {False: 2.0, True: 12.0}
"""What the adjustments of one launch may cost, in large runs."""


class Variations:
    """`dependence` is given for a hand edit."""

    def __init__(self, versions: VersionPair, claim: Claim, trials: Trials, dependence: Dependence | None) -> None:
        self._versions = versions
        self._claim = claim
        self._trials = trials
        self._dependence = dependence
        self._kinds: set[object] = set()
        self._lines: set[Line] = set()
        self._new_paths = 0

    def of_inputs(self, trial: PairedTrial, *, thorough: bool) -> None:
        sets = list(SIGN_SETS if thorough and run_size(trial.before) < 1 else SIGN_SETS[:1])
        for inputs in sets:
            self._trials.derived(replace(trial.scenario, inputs=inputs), trial.before)
        # Large terms can overflow in one order of a sum and not in another.
        if len(sets) > 1 and (self._versions.reorders_sums or self._claim.by_hand):
            inputs = EXACT if self._versions.reorders_sums else WIDE
            self._trials.derived(replace(trial.scenario, inputs=inputs), trial.before)
        runs = [each.before for each in self._trials.agreed if each.scenario.launch is trial.scenario.launch]
        if not shows_results(runs):
            self._trials.derived(replace(trial.scenario, inputs=POSITIVE), trial.before)
            for launch in self._versions.operators.with_plain_floats(trial.scenario.launch):
                for inputs in (MIXED_SIGNS, POSITIVE):
                    self._trials.derived(Scenario(launch, inputs), trial.before)

    def of_shape(self, trial: PairedTrial) -> list[PairedTrial]:
        """The launches that the host itself can make. Returns those that count."""
        by_hand, kept = self._claim.by_hand, list[PairedTrial]()
        for scenario in swept_scenarios(self._versions, trial.scenario, trial.before, thorough=by_hand):
            if other := self._trials.derived(scenario, trial.before):
                kept.append(other)
                for inputs in SIGN_SETS[1:] if by_hand and len(kept) <= _SHAPES_WITH_ALL_SIGNS else ():
                    self._trials.derived(replace(scenario, inputs=inputs), trial.before)
        return kept

    def of_launch(self, trial: PairedTrial) -> None:
        """Special values and adjustments, unless an earlier launch ran the same code on the same types."""
        kernels = trial.before.kernels
        types = frozenset(buffer.element_type for kernel in kernels for buffer in kernel.buffers) - {""}
        kind, lines = (frozenset(each.name for each in kernels), types), {n for k in kernels for n in k.line_counts}
        is_new_kind = kind not in self._kinds and bool(types)
        is_new_path = self._claim.by_hand and not lines <= self._lines and self._new_paths < _MOST_NEW_PATHS
        if not is_new_kind and not is_new_path and self._kinds:
            return
        self._new_paths += not is_new_kind
        self._kinds.add(kind)
        self._lines |= lines
        limited = replace(trial.scenario, most_operations=operation_limit(trial.before))
        self._with_special_values(trial._replace(scenario=limited))
        self._with_adjustments(trial._replace(scenario=limited))

    def _with_special_values(self, trial: PairedTrial) -> None:
        is_large, by_hand = run_size(trial.before) >= 1, self._claim.by_hand
        one = ANY_BUT_LARGEST if self._versions.reorders_sums else ANY_SPECIAL
        for inputs in SPECIAL_SETS if by_hand and not is_large else [one] * (by_hand or not is_large):
            self._trials.derived(replace(trial.scenario, inputs=inputs), trial.before)

    def _with_adjustments(self, trial: PairedTrial) -> None:
        # Where a buffer grows, only seeded values fill it.
        seeded = replace(trial.scenario, inputs=SIGN_SETS[0])
        label = replace(seeded, most_operations=None).label
        if any(each.scenario.label == label for each in self._trials.agreed):
            trial = trial._replace(scenario=seeded)
        adjustments = Adjustments(self._versions, trial)
        for probe in self._claim.probes:
            any(self._trials.derived(each, trial.before) for each in adjustments.of_probe(probe))
        few = chain(adjustments.few(1, _MOST_SCALARS), adjustments.at_random(_RANDOM_TRIES))
        scenarios = self._thorough(adjustments) if self._dependence else few
        allowance = _ALLOWANCE[self._claim.by_hand]
        for scenario in islice(scenarios, _MOST_ADJUSTMENTS):
            assert scenario.adjustment is not None
            cost = run_size(trial.before) * scenario.adjustment.overrides[0].room
            if cost <= allowance:
                allowance -= cost
                self._trials.derived(scenario, trial.before)

    def _thorough(self, adjustments: Adjustments) -> Iterator[Scenario]:
        """The likeliest of each kind first, in case not all can be afforded."""
        assert self._dependence is not None
        used = [each for each in adjustments.scalars if self._dependence.is_near(each.first)]
        varied = self._dependence.varied_by_hosts(self._trials.agreed)

        def is_worth_setting(shared: Shared) -> bool:
            """A size that the host varies has been tried in step with the rest."""
            is_used, is_fixed = shared in used, shared.first.name not in varied
            return shared.first.is_float or (is_used and is_fixed if adjustments.hosts_differ else is_used or is_fixed)

        chosen = sorted(filter(is_worth_setting, adjustments.scalars), key=lambda each: each not in used)
        thresholds = numbers_edited(self._versions)
        series = [
            list(islice(adjustments.of_scalar(each, thresholds), None if each in used else _FEW[each.first.is_float]))
            for each in chosen
        ]
        series += (list(adjustments.of_cores()), list(adjustments.in_place()), list(adjustments.of_tables()))
        for step in range(max(map(len, series))):
            yield from (scenarios[step] for scenarios in series if step < len(scenarios))
