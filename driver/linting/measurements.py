"""`--profile`: puts what was measured beside the findings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernlint.analyzer.profile.model import ProfileError
from kernlint.analyzer.source import SourceError
from kernlint.checks.profile.guide import ProfileAssessment, ProfileGuide
from kernlint.errors import UsageError
from kernlint.linting.diagnostics import Diagnostic
from kernlint.linting.discovery import Job
from kernlint.linting.workspace import Workspace


class Measurements:
    def __init__(self, path: Path) -> None:
        try:
            self.guide = ProfileGuide.load(path)
        except ProfileError as error:
            raise UsageError(str(error)) from None

    def assess(self, job: Job, diagnostic: Diagnostic, workspace: Workspace) -> ProfileAssessment:
        if not diagnostic.group:
            return ProfileAssessment()
        project = workspace.project(job.root)
        try:
            return self.guide.assess(diagnostic.rule, project.source(job.path), diagnostic.location.start.line, project)
        except SourceError:
            return ProfileAssessment()

    def relevant(self, job: Job, diagnostics: Sequence[Diagnostic], workspace: Workspace) -> Iterator[Diagnostic]:
        """Drops findings of rules that only the profile turned on, except in kernels that show their symptom."""
        for diagnostic in diagnostics:
            asked_for = replace(job.settings, suggested_rules=()).reports(diagnostic.rule, diagnostic.group, job.path)
            if asked_for or not diagnostic.group or self.assess(job, diagnostic, workspace).shown:
                yield diagnostic

    def annotated(self, found: Sequence[tuple[Job, Diagnostic]], workspace: Workspace) -> list[Diagnostic]:
        """Longest measured time first, each with its evidence."""
        assessed = [(self.assess(job, diagnostic, workspace), diagnostic) for job, diagnostic in found]
        assessed.sort(key=lambda pair: -(pair[0].time_us or 0))
        return [_with_evidence(diagnostic, assessment) for assessment, diagnostic in assessed]


def _with_evidence(diagnostic: Diagnostic, assessment: ProfileAssessment) -> Diagnostic:
    if diagnostic.fixable and assessment.hold_back:
        notes = (*assessment.evidence, f"the fix is held back: {assessment.hold_back}")
        return diagnostic._replace(notes=notes, fixable=False)
    return diagnostic._replace(notes=assessment.evidence)
