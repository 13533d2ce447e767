"""Decides whether outputs differ only because floats are added in another order."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kernlint.launches.values import EXACT, LONE_SETS, ZEROS, Special, VariedInputs
from kernlint.simulator.results import Run
from kernlint.verifier.claims import Sums
from kernlint.verifier.outputs import Difference, Numbers, changed_values, decode, is_float, sum_bound
from kernlint.verifier.program.buffers import BufferPair, same_outputs
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import Scenario

# A whole program does not say how long its sums are. Roundings mostly cancel, so these many cover long ones.
_ROUNDINGS = {2: 4, 4: 128, 8: 128}
_EXACT_GRID, _EXACT_RANGE = 2.0**-4, 2.0**12
# The share of quantised values that may land on the other side of a step.
_FLIPPED_SHARE = 1 / 64
_SCALAR_SUM_TOKENS = frozenset({"+=", "GetValue"})


class Reordering:
    """For one buffer whose elements differ. `before` is the original's run of the scenario."""

    def __init__(self, versions: VersionPair, scenario: Scenario, before: Run, pair: BufferPair, sums: Sums) -> None:
        self._versions = versions
        self._scenario = scenario
        self._before = before
        self._pair = pair
        self._is_proved = sums is Sums.REORDERED
        self.is_small = False
        """Whether the difference is one that rounding could make, though no reordering was shown."""

    def unexplained(self) -> Difference | None:
        """The first difference that reordering a sum does not explain."""
        pair, inputs = self._pair, self._scenario.inputs
        kind, difference = pair.element_type, pair.difference()
        results = _sizes(pair.old.after, kind)
        if difference is None or not len(results):
            return difference
        width = pair.old.size // len(results)
        if inputs and Special.LARGEST in inputs.special:
            # One order overflows or cancels where another does not, so there is no bound.
            return None if self._is_shown() else difference
        if not is_float(kind):
            is_quantised = width <= 2 and difference.count <= 1 + difference.total * _FLIPPED_SHARE
            is_close = is_quantised and pair.difference(np.ones(len(results))) is None
            return None if is_close and self._agree_on(EXACT) and self._is_shown() else difference
        if self._versions.reorders_sums and pair.difference(np.zeros(len(results))) is None:
            return None  # A sum of -0 alone keeps its sign unless it starts from 0.

        def beyond(magnitudes: Numbers) -> Difference | None:
            return pair.difference(sum_bound(magnitudes, _ROUNDINGS[width], kind))

        largest = np.full(len(results), results.max())
        if inputs == EXACT:
            if width >= 4 and largest[0] < _EXACT_RANGE and not np.fmod(results, _EXACT_GRID).any():
                return difference
            excess = beyond(largest)
        else:
            excess = beyond(results) and beyond(np.fmax(results, self._magnitudes()))
        if excess is None and self._is_proved:
            return None
        # No bound on a sum survives a later difference or quotient, so the largest result then sets the scale.
        self.is_small = excess is None or beyond(largest) is None
        return None if self.is_small and self._is_shown() else excess or difference

    def _is_shown(self) -> bool:
        return (self._is_proved and self._agree_on(EXACT)) or self._same_terms() or self._same_scalar_sums()

    def _same_terms(self) -> bool:
        """Whether the versions agree when addition is a hash of its terms, which no order changes."""
        old = self._agreed(replace(self._scenario, orderless_sums=True))
        hashed, kind = old and self._pair.in_run(old), self._pair.element_type
        if not hashed or hashed.before is None or hashed.after is None:
            return False
        real, values = (
            changed_values(each.before or b"", each.after or b"", kind, each.writes)
            for each in (self._pair.old, hashed)
        )
        # A later step may squash every hash to one value, and then they show nothing.
        is_squashed = is_float(kind) and len(np.unique(values)) < min(2, len(np.unique(real)) - 1)
        has_special_inputs = self._scenario.inputs is not None and bool(self._scenario.inputs.special)
        return not is_squashed or (has_special_inputs and self._versions.reorders_sums)

    def _same_scalar_sums(self) -> bool:
        """The `+` of scalar code is the host compiler's, so these need inputs whose sums no order changes."""
        versions, scenario = self._versions, self._scenario
        if _SCALAR_SUM_TOKENS.isdisjoint(versions.tokens_on_changed_lines):
            return False
        plain = replace(scenario, inputs=None, adjustment=None)
        timings = (*versions.original(plain).timings, *versions.candidate(plain).timings)
        if not any(core.scalar_loads for timing in timings for core in timing.cores):
            return False
        # Zeros show a small constant term, and a lone input shows a change in how a term is rounded.
        lone = LONE_SETS[:1] if versions.reorders_sums and scenario.derived else LONE_SETS
        return all(map(self._agree_on, (EXACT, ZEROS, *lone)))

    def _agree_on(self, inputs: VariedInputs) -> bool:
        old = self._agreed(replace(self._scenario, inputs=inputs))
        return old is not None and any(buffer.varied for kernel in old.kernels for buffer in kernel.buffers)

    def _agreed(self, scenario: Scenario) -> Run | None:
        """The original's run, if both versions end and give the same outputs."""
        old, new = self._versions.original(scenario), self._versions.candidate(scenario)
        counts = len(old.kernels), bool(new.kernels)
        have_ended = counts == (len(self._before.kernels), True) and old.is_complete and new.is_complete
        return old if have_ended and same_outputs(old, new) else None

    def _magnitudes(self) -> Numbers:
        """Each output's sum of magnitudes, measured by running the original on positive inputs of the same size."""
        inputs = (each for each in self._before.kernels[0].buffers if each.was_read and is_float(each.element_type))
        peak = float(max((_sizes(each.before, each.element_type).max(initial=0) for each in inputs), default=0)) or 1.0
        run = self._versions.original(replace(self._scenario, inputs=VariedInputs(low=0, high=peak)))
        return _sizes((self._pair.in_run(run) or self._pair.old).after, self._pair.element_type)


def _sizes(data: bytes | None, element_type: str) -> Numbers:
    """Absolute values, with 0 for those that are not finite."""
    return np.nan_to_num(np.abs(decode(data or b"", element_type)), posinf=0)
