"""What a profile says about findings in source: `kernlint PATH --profile PROFILE`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernlint.analyzer.profile.discovery import read_profile
from kernlint.analyzer.profile.model import UNNAMED, LineTime, Profile, ProfiledPipe, ProfileFormat
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source
from kernlint.checks.profile.calls import diagnose_profile
from kernlint.checks.profile.conditions import format_number
from kernlint.checks.profile.diagnosis import Diagnosis
from kernlint.checks.profile.figures import IDLE, Figures
from kernlint.checks.profile.matching import entry_names, line_times, source_names

_SAME_SYMPTOM = {"varying-constexpr": "missing-do-not-specialize"}

_PIPES_RELIEVED = {
    "serial-accumulator": (ProfiledPipe.VECTOR,),
    "linear-sum-fold": (ProfiledPipe.VECTOR,),
    "ub-round-trip": (ProfiledPipe.VECTOR,),
    "serialized-streams": (ProfiledPipe.VECTOR,),
    "fragmented-vf-call": (ProfiledPipe.VECTOR, ProfiledPipe.SCALAR),
    "single-buffered-queue": (ProfiledPipe.MTE2, ProfiledPipe.MTE3),
    "shallow-queue": (ProfiledPipe.MTE2, ProfiledPipe.MTE3),
    "per-row-load": (ProfiledPipe.MTE2, ProfiledPipe.SCALAR),
    "per-row-store": (ProfiledPipe.MTE3,),
    "gm-round-trip": (ProfiledPipe.MTE2, ProfiledPipe.MTE3),
    "scalar-spill-risk": (ProfiledPipe.SCALAR,),
    "scalar-gather-loop": (ProfiledPipe.SCALAR,),
    "serial-scalar-scan": (ProfiledPipe.SCALAR,),
}
"""The only rules whose fix a profile can hold back: it says nothing about correctness."""


@dataclass(frozen=True)
class ProfileAssessment:
    time_us: float | None = None
    """Measured on the finding's line if the profile has lines, else in its kernel, over all launches."""
    evidence: tuple[str, ...] = ()
    shown: bool = False
    """A kernel that runs this code shows the rule's symptom."""
    hold_back: str | None = None
    """Why the fix should not be applied."""


class ProfileGuide:
    def __init__(self, profile: Profile) -> None:
        self.problems = profile.problems
        self._diagnoses = diagnose_profile(profile)
        self._names = [source_names(diagnosis.kernel.name) for diagnosis in self._diagnoses]
        self.rules = frozenset(rule for diagnosis in self._diagnoses for rule in diagnosis.rules)
        """The rules whose symptom some kernel shows."""

    @staticmethod
    def load(path: Path) -> ProfileGuide:
        """Raises `ProfileError`."""
        return ProfileGuide(read_profile(path))

    def assess(self, rule: str, source: Source, line: int, project: Project) -> ProfileAssessment:
        matches = self._matches(source, line, project)
        if not matches:
            return ProfileAssessment()
        diagnoses = [diagnosis for diagnosis, _ in matches]
        hot = [time.time_us for _, times in matches for time in times if time.line == line]
        totals = [diagnosis.kernel.total_us for diagnosis in diagnoses if diagnosis.kernel.total_us]
        symptom_rule = _SAME_SYMPTOM.get(rule, rule)
        showing = next((diagnosis for diagnosis in diagnoses if symptom_rule in diagnosis.rules), None)
        evidence = [f"this line takes {format_number(max(hot))} us, its callees included"] if hot else []
        evidence += _describe(showing or diagnoses[0], symptom_rule)
        # One launch that could gain is reason enough for the fix.
        objections = [_objection(diagnosis, rule) for diagnosis in diagnoses]
        return ProfileAssessment(
            max(hot) if hot else sum(totals) or None,
            tuple(evidence),
            showing is not None,
            objections[0] if all(objections) else None,
        )

    def _matches(self, source: Source, line: int, project: Project) -> list[tuple[Diagnosis, Sequence[LineTime]]]:
        entries = entry_names(source, line, project)
        matches: list[tuple[Diagnosis, Sequence[LineTime]]] = []
        for diagnosis, names in zip(self._diagnoses, self._names, strict=True):
            kernel = diagnosis.kernel
            times = line_times(kernel, source.path, project)
            # A lone summary.json names neither its kernel nor any file: it can only be about the code it came with.
            anonymous = len(self._diagnoses) == 1 and not kernel.lines and _is_anonymous(diagnosis)
            if times or entries.intersection(names) or (anonymous and source.path.suffix != ".py"):
                matches.append((diagnosis, times))
        return matches


def _is_anonymous(diagnosis: Diagnosis) -> bool:
    kernel = diagnosis.kernel
    return kernel.origin is not ProfileFormat.CALL_TIMINGS and kernel.name.rstrip("0123456789").rstrip("_") == UNNAMED


def _describe(diagnosis: Diagnosis, rule: str) -> list[str]:
    kernel, lines = diagnosis.kernel, []
    if kernel.duration_us:
        repeats = f" (median of {kernel.launches:,} launches)" if kernel.launches > 1 else ""
        bound = f" and is {diagnosis.bound}-bound" if diagnosis.bound else ""
        lines.append(f"`{kernel.label}` takes {kernel.duration_us:,.2f} us{repeats}{bound}")
    for advice in diagnosis.advice:
        if rule in advice.symptom.rules:
            lines.append(f"{advice.symptom.title}: {advice.evidence[0]}")
    return lines


def _objection(diagnosis: Diagnosis, rule: str) -> str | None:
    """A figure that speaks against the fix. A figure that is merely missing does not."""
    if rule not in _PIPES_RELIEVED or rule in diagnosis.rules:
        return None
    if any(advice.symptom.distorts for advice in diagnosis.advice):
        return None
    figures = Figures(diagnosis.kernel)
    reason = _no_room_to_gain(figures, _PIPES_RELIEVED[rule])
    if not reason:
        reason = _already_overlapped(figures) if rule == "single-buffered-queue" else _ruled_out(diagnosis, rule)
    return reason and f"in the profile of `{diagnosis.kernel.label}`, {reason}"


def _no_room_to_gain(figures: Figures, relieved: Sequence[ProfiledPipe]) -> str | None:
    idle = [figures.busy(pipe) < IDLE for pipe in relieved]
    if all(test.holds for test in idle):
        return f"the pipes that the fix relieves are idle: {', '.join(map(str, idle))}"
    # The scalar pipe also counts as busy while it waits, so it proves nothing.
    others = (figures.busy(pipe) > 1 - IDLE for pipe in ProfiledPipe if pipe not in (*relieved, ProfiledPipe.SCALAR))
    return next((f"another pipe is saturated: {test}" for test in others if test.holds), None)


def _already_overlapped(figures: Figures) -> str | None:
    hidden = (figures.overlap(ProfiledPipe.MTE2) > 0.6) | (figures.exposed(ProfiledPipe.MTE2) < IDLE)
    stores_hidden = (figures.overlap(ProfiledPipe.MTE3) >= 0.3) | (figures.exposed(ProfiledPipe.MTE3) < IDLE)
    if (hidden & stores_hidden & figures.vector_work).holds:
        return f"copies already overlap computing: {next(hidden.grounds())}"
    return None


def _ruled_out(diagnosis: Diagnosis, rule: str) -> str | None:
    undecided = [item for item in diagnosis.undecided if rule in item.symptom.rules]
    # One symptom that is ruled out says nothing while another of the same rule is still open.
    if undecided:
        return undecided[0].reason if all(item.grey for item in undecided) else None
    dismissed = [item for item in diagnosis.dismissed if item.symptom.rule == rule]
    item = max(dismissed, key=lambda item: bool(item.reason), default=None)
    return f"{item.reason or 'the symptom is absent'}: {item.evidence[0]}" if item else None
