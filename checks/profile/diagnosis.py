"""From one kernel's profile to advice, in the order in which to act on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from kernlint.analyzer.profile.model import KernelProfile, Metric, ProfiledPipe, ProfileFormat
from kernlint.checks.profile.conditions import Condition, ThresholdTest
from kernlint.checks.profile.figures import Figures
from kernlint.checks.profile.symptoms import Stage, Symptom, symptoms, whole_kernel

SATURATED = 0.70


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
    undecided: list[Undecided] = field(default_factory=list)
    dismissed: list[Dismissed] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(advice.symptom.rule for advice in self.advice if advice.symptom.rule))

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
            provisional = any(earlier.symptom.distorts for earlier in self.advice)
            self.advice.append(Advice(symptom, list(evidence.values()), provisional))


def diagnose(kernel: KernelProfile) -> Diagnosis:
    figures = Figures(kernel)
    diagnosis = Diagnosis(kernel, figures.bound, notes=_notes(figures))

    def urgency(symptom: Symptom) -> tuple[Stage, bool, float]:
        busy = kernel.vector_core.get(symptom.pipe, 0.0) if symptom.pipe else 0.0
        return symptom.stage, symptom.pipe is not diagnosis.bound, -busy

    cube_only = kernel.cube_core and not kernel.vector_core
    for symptom in sorted(whole_kernel(figures) if cube_only else symptoms(figures), key=urgency):
        diagnosis.consider(symptom)
    return diagnosis


def _figures_of(condition: Condition) -> str:
    figures = list(dict.fromkeys(test.figure for test in condition.grounds()))
    absent = [figure.name for figure in figures if figure.low is None]
    return f"the profile has no {', '.join(absent)}" if absent else "; ".join(map(str, figures))


def _notes(figures: Figures) -> list[str]:
    kernel, notes = figures.kernel, []
    if kernel.cores == 1:
        notes.append("only one core ran (ai_core_active = 1); a large shape should be split over all of them")
    if (figures.dominant(ProfiledPipe.SCALAR) & figures.back_pressure).holds:
        notes.append("the scalar pipe is busiest, but it overlaps a busy vector pipe: that is back-pressure")
    if figures.bound and (figures.peak <= SATURATED).holds:
        notes.append(f"no pipe is busy for over {SATURATED:.0%} of the time, so set-up and waiting count too")
    if figures.dominant(ProfiledPipe.MTE2).holds and (few_loads := figures[Metric.LOADS_PER_CORE] < 3).holds:
        notes.append(f"{few_loads.figure}: more buffers cannot help until the work is cut into 3 or more tiles")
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
