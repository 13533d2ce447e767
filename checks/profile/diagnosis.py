"""From one kernel's profile to advice for its chip, with what could save most first."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kernlint.analyzer.profile.model import KernelProfile, Metric, ProfiledPipe, ProfileFormat
from kernlint.analyzer.targets import ASCEND950
from kernlint.checks.profile.conditions import Condition, ThresholdTest
from kernlint.checks.profile.figures import Figures
from kernlint.checks.profile.symptoms.copies import copy_symptoms
from kernlint.checks.profile.symptoms.launch import launch_symptoms
from kernlint.checks.profile.symptoms.scalar import scalar_symptoms
from kernlint.checks.profile.symptoms.symptom import Rank, Symptom
from kernlint.checks.profile.symptoms.vector import vector_symptoms

SATURATED = 0.70
MOST_ADVICE = 3
WORTH_SAYING = 0.03
"""The least share of the time that advice must be able to save."""


@dataclass(frozen=True)
class Advice:
    symptom: Symptom
    evidence: Sequence[ThresholdTest]
    """The leading figure first."""
    provisional: bool = False
    """An earlier problem distorts these figures."""


@dataclass(frozen=True)
class Undecided:
    symptom: Symptom
    reason: str
    grey: bool = False
    """The figures are there, but lie between two thresholds."""


@dataclass(frozen=True)
class Dismissed:
    symptom: Symptom
    evidence: Sequence[ThresholdTest]
    reason: str = ""
    """A guard's reason; empty when the symptom is simply absent."""


@dataclass
class Diagnosis:
    kernel: KernelProfile
    bound: ProfiledPipe | None = None
    advice: list[Advice] = field(default_factory=list)
    """Every symptom that shows. Reports give only `leading`."""
    undecided: list[Undecided] = field(default_factory=list)
    dismissed: list[Dismissed] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(rule for advice in self.advice for rule in advice.symptom.rules))

    @property
    def leading(self) -> list[Advice]:
        """The few pieces worth acting on, no two with the same remedy."""
        chosen: list[Advice] = []
        least = max([WORTH_SAYING, *(advice.symptom.outweighs for advice in self.advice)])
        for advice in self.advice:
            symptom, earlier = advice.symptom, [each.symptom for each in chosen]
            if earlier and symptom.rank is Rank.LAST_RESORT:
                break
            is_slight = symptom.saves is not None and symptom.saves < least
            is_repeat = any(symptom.rule in each.rules for each in earlier)
            if not (is_slight or is_repeat or (symptom.needs_registers and self.kernel.chip is not ASCEND950)):
                chosen.append(replace(advice, provisional=any(each.distorts for each in earlier)))
        return chosen[:MOST_ADVICE]

    def consider(self, symptom: Symptom) -> None:
        """File a symptom as advice, undecided or dismissed."""
        shown = symptom.shown_by
        guard = next((guard for guard in symptom.guards if guard.condition.holds), None)
        if shown.holds is False:
            self.dismissed.append(Dismissed(symptom, list((~shown).grounds())))
        elif guard and not guard.grey:
            self.dismissed.append(Dismissed(symptom, list(guard.condition.grounds()), guard.reason))
        elif guard:
            self.undecided.append(Undecided(symptom, f"{guard.reason}: {_figures_of(guard.condition)}", grey=True))
        elif shown.holds is None:
            self.undecided.append(Undecided(symptom, _figures_of(shown)))
        else:
            # A grey zone that did not apply has a stricter threshold than the symptom's own: quote that one.
            cleared = [test for guard in symptom.guards if guard.grey for test in (~guard.condition).grounds()]
            evidence = {test.figure: test for test in (*shown.grounds(), *cleared) if test.holds}
            self.advice.append(Advice(symptom, list(evidence.values())))


def diagnose(kernel: KernelProfile) -> Diagnosis:
    figures = Figures(kernel)
    diagnosis = Diagnosis(kernel, figures.bound, notes=_notes(figures))

    symptoms = launch_symptoms(figures)
    if kernel.vector_core or not kernel.cube_core:
        symptoms += [*copy_symptoms(figures), *vector_symptoms(figures), *scalar_symptoms(figures)]
    if kernel.chip not in (None, ASCEND950):
        symptoms = [symptom for symptom in symptoms if not symptom.needs_registers]
    # No remedy makes a kernel faster than GM can feed it.
    most = 1 - 1 / (kernel.metrics.get(Metric.GM_FLOOR_DISTANCE) or math.inf)
    for symptom in sorted(symptoms, key=_urgency):
        saves = None if symptom.saves is None else max(0.0, min(symptom.saves, most))
        diagnosis.consider(replace(symptom, saves=saves))
    return diagnosis


def _urgency(symptom: Symptom) -> tuple[Rank, float]:
    """A symptom with no estimate is a statement about the whole kernel, and leads its rank."""
    return symptom.rank, -(1.0 if symptom.saves is None else symptom.saves)


def _figures_of(condition: Condition) -> str:
    figures = list(dict.fromkeys(test.figure for test in condition.grounds()))
    absent = [figure.name for figure in figures if figure.low is None]
    return f"the profile has no {', '.join(absent)}" if absent else "; ".join(map(str, figures))


def _notes(figures: Figures) -> list[str]:
    kernel, notes = figures.kernel, []
    if (figures.dominant(ProfiledPipe.SCALAR) & figures.back_pressure).holds:
        notes.append("the scalar pipe is busiest, but it overlaps a busy vector pipe: that is back-pressure")
    if figures.bound and (figures.peak <= SATURATED).holds:
        notes.append(f"no pipe is busy for over {SATURATED:.0%} of the time, so set-up and waiting count too")
    if figures.vector_work.holds is False:
        notes.append("the vector pipes are idle, so overlap figures are ignored")
    if kernel.cube_core:
        notes.append("advice covers the vector cores only")
    if kernel.origin is ProfileFormat.MSPROF_SIMULATOR:
        notes.append("instruction times overlap and include waits, so these tables give no duration and no bound")
    elif figures.bound is None:
        notes.append("the profile has no pipe counters; record it with `--aic-metrics=PipeUtilization`")
    if kernel.origin is ProfileFormat.MSPROF_OP and Metric.BYTES_PER_LOAD in kernel.metrics:
        notes.append("transfer sizes are rough: the instruction counts may include more than copies")
    return notes
