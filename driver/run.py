"""One run over a set of files, as the command line and the Python API share it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from kernlint.linting.baseline import Baselines
from kernlint.linting.batch import lint_all
from kernlint.linting.diagnostics import Diagnostic
from kernlint.linting.discovery import Job
from kernlint.linting.workspace import Workspace

if TYPE_CHECKING:
    from kernlint.fixing.outcomes import Fix, FixRequest
    from kernlint.linting.measurements import Measurements


class LintRun:
    """Lints on construction. `results` always describes the files as `workspace` has them."""

    def __init__(
        self, jobs: Sequence[Job], workspace: Workspace, workers: int = 1, measurements: Measurements | None = None
    ) -> None:
        self.jobs = jobs
        self.workspace = workspace
        self.baselines = Baselines()
        self._workers = workers
        self._measurements = measurements
        self._lint()

    def diagnostics(self) -> list[Diagnostic]:
        """What is left to report, in the order to report it."""
        found = [
            (job, diagnostic)
            for job, result in zip(self.jobs, self.results, strict=True)
            for diagnostic in self._wanted(job, result.diagnostics)
        ]
        if self._measurements:
            return self._measurements.annotated(found, self.workspace)
        return [diagnostic for _, diagnostic in found]

    def fix(self, request: FixRequest) -> list[Fix]:
        """Rewrites the workspace only."""
        from kernlint.fixing.loop import fix_all

        def wanted(job: Job, diagnostics: Sequence[Diagnostic]) -> Sequence[Diagnostic]:
            return request.wanted(job, self._wanted(job, diagnostics))

        whole = replace(request, workers=self._workers, wanted=wanted, objection=self._objection)
        fixes, self.results = fix_all(self.jobs, self._entries, self.workspace, whole)
        return fixes

    def write(self, fixes: Sequence[Fix]) -> list[Fix]:
        from kernlint.fixing.writing import write_fixes

        written = write_fixes(fixes, self.workspace)
        if any(fix.unwritten for fix in written):
            self.workspace = Workspace(self.workspace.cache_dir)
            self._lint()
        return written

    def _lint(self) -> None:
        self._entries = lint_all(self.jobs, self.workspace, self._workers)
        self.results = [entry.result for entry in self._entries]

    def _wanted(self, job: Job, diagnostics: Sequence[Diagnostic]) -> Sequence[Diagnostic]:
        new = self.baselines.new_findings(job, diagnostics)
        return list(self._measurements.relevant(job, new, self.workspace)) if self._measurements else new

    def _objection(self, job: Job, diagnostic: Diagnostic) -> str | None:
        hold_back = self._measurements and self._measurements.assess(job, diagnostic, self.workspace).hold_back
        return f"held back: {hold_back}" if hold_back else None
