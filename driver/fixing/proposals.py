"""Asks fixers for rewrites, and makes the checks that every rewrite must pass before it is worth running."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from kernlint.analyzer.edits import Edit, OverlappingEditsError, apply_edits
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.languages import Model
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError, Span
from kernlint.checks.registry import Group
from kernlint.fixers.registry import Candidate, Refusal, fixer_for
from kernlint.linting.diagnostics import Diagnostic
from kernlint.linting.discovery import Job, is_excluded
from kernlint.linting.file import Linted, describe_crash, lint_file
from kernlint.settings.model import lies_in
from kernlint.storage import digest
from kernlint.terminal import relative


@dataclass(frozen=True, eq=False)
class Proposal:
    """A candidate that passed the checks that need no run."""

    job: Job
    diagnostic: Diagnostic
    candidate: Candidate
    changes: dict[Path, tuple[bytes, bytes]]
    among: tuple[str, ...] = ()
    """For a search, the keys of the rewrites that it chooses from."""

    @property
    def contents(self) -> dict[Path, bytes]:
        return {path: after for path, (_, after) in self.changes.items()}

    @property
    def added_lines(self) -> int:
        return sum(after.count(b"\n") - before.count(b"\n") for before, after in self.changes.values())

    @cached_property
    def key(self) -> str:
        """The same for the same rewrite of the same text under the same settings."""
        job = self.job
        texts = (f"{path} {sha256(data).hexdigest()}" for path, pair in self.changes.items() for data in pair)
        options = repr(job.settings.options_for(job.path))
        tools = (os.environ.get(name, "") for name in ("CXX", "PYTHONPATH"))
        rewrite = (self.diagnostic.rule, self.candidate.title, *self.among)
        return digest(str(job.path), str(job.root), *rewrite, options, *tools, *texts)


class Proposer:
    """Makes the proposals for one linted file, as `project` has it."""

    def __init__(
        self,
        job: Job,
        linted: Linted,
        project: Project,
        unwanted: Collection[Diagnostic] = (),
        *,
        own_file_only: bool = False,
    ) -> None:
        self.job = job
        self._linted = linted
        self._project = project
        self._unwanted = [linted.findings[each] for each in unwanted if each in linted.findings]
        self._own_file_only = own_file_only
        self._candidates: dict[Diagnostic, Sequence[Candidate]] = {}
        self._results: dict[Proposal, tuple[Linted, Project]] = {}

    @property
    def diagnostics(self) -> Sequence[Diagnostic]:
        return self._linted.diagnostics

    def on_top_of(self, proposal: Proposal) -> Proposer:
        """For the code as one of this proposer's rewrites leaves it."""
        return Proposer(self.job, *self._results[proposal], own_file_only=self._own_file_only)

    def candidates(self, diagnostic: Diagnostic) -> Sequence[Candidate]:
        """At least one. Raises `Refusal`."""
        if diagnostic in self._candidates:
            return self._candidates[diagnostic]
        try:
            fixer = fixer_for(diagnostic.rule, self._linted.rules[diagnostic.rule].language)
            unwanted = (each.span for each in self._unwanted if each.rule == diagnostic.rule)
            suppressed = [*self._linted.suppressed.get(diagnostic.rule, ()), *unwanted]
            finding = replace(self._linted.findings[diagnostic], suppressed=suppressed)
            candidates = list(fixer(finding, self._linted.model)) if fixer else []
        except Refusal:
            raise
        except SourceError as error:
            raise Refusal(str(error)) from error
        except RecursionError as error:
            raise Refusal("the code is nested too deeply to rewrite") from error
        except Exception as error:
            raise Refusal(f"the fixer crashed: {describe_crash(error)}") from error
        if not candidates:
            raise Refusal("there is no rewrite for this code")
        return self._candidates.setdefault(diagnostic, candidates)

    def proposals(self, diagnostic: Diagnostic, candidates: Sequence[Candidate]) -> list[Proposal]:
        """Those that pass. Raises the first `Refusal` if none does."""
        passed, refusals = [], []
        for candidate in candidates:
            try:
                passed.append(self._checked(diagnostic, candidate))
            except Refusal as refusal:
                refusals.append(refusal)
        if not passed:
            raise refusals[0]
        return passed

    def _checked(self, diagnostic: Diagnostic, candidate: Candidate) -> Proposal:
        if candidate.optional:
            with suppress(Refusal):
                whole = replace(candidate, edits=[*candidate.edits, *candidate.optional], optional=())
                return self._checked(diagnostic, whole)
        try:
            contents = apply_edits(candidate.edits)
        except OverlappingEditsError as error:
            raise Refusal(f"the rewrite is inconsistent: {error}") from error
        originals = {edit.span.path: edit.span.source.data for edit in candidate.edits}
        changes = {path: (originals[path], data) for path, data in contents.items() if data != originals[path]}
        if not changes:
            raise Refusal("the rewrite changes nothing")
        for path in changes:
            self._check_may_edit(path, originals[path])
        rewritten, proposal = self._project.with_changes(contents), Proposal(self.job, diagnostic, candidate, changes)
        for path in dict.fromkeys([self.job.path, *changes]):
            job = self.job._replace(path=path)
            before = self._linted if path == self.job.path else lint_file(job, self._project)
            after = lint_file(job, rewritten)
            _check_nothing_broke(before, after, candidate.retired)
            if path == self.job.path:
                _check_is_gone(before.findings[diagnostic], before, after, candidate.edits)
                self._results[proposal] = after, rewritten
        return proposal

    def _check_may_edit(self, path: Path, original: bytes) -> None:
        job = self.job
        if self._project.source(path).data != original:
            raise Refusal(f"{relative(path)} changed while the rewrite was being made")
        if path == job.path:
            return
        if self._own_file_only:
            raise Refusal(f"the rewrite also edits {relative(path)}")
        if not lies_in(path, job.root):
            raise Refusal(f"the rewrite would edit {relative(path)}, which is outside the project")
        if is_excluded(path, job.root, job.settings):
            raise Refusal(f"the rewrite would edit {relative(path)}, which is excluded")


def compete(some: Sequence[Candidate], others: Sequence[Candidate]) -> bool:
    """Whether two findings' rewrites touch the same code."""
    mine, theirs = ([edit.span for candidate in side for edit in candidate.edits] for side in (some, others))
    return any(a.path == b.path and a.start < b.end and b.start < a.end for a in mine for b in theirs)


def original_offset(offset: int, edits: Sequence[Edit]) -> int | None:
    """Where a byte of a rewritten file was before `edits`; None if they wrote it."""
    growth = 0
    for edit in sorted(dict.fromkeys(edits), key=lambda edit: (edit.span.start, edit.span.end)):
        if offset < edit.span.start + growth:
            break
        if offset < edit.span.start + growth + len(edit.replacement):
            return None
        growth += len(edit.replacement) - (edit.span.end - edit.span.start)
    return offset - growth


def _check_nothing_broke(before: Linted, after: Linted, retired: Sequence[Span]) -> None:
    failed_before = {diagnostic.message for diagnostic in before.diagnostics if diagnostic.is_failure}
    for diagnostic in after.diagnostics:
        if diagnostic.is_failure and diagnostic.message not in failed_before:
            raise Refusal(f"the rewritten code could not be analysed: {diagnostic.message}")
    if before.model is None:
        return
    if after.model is None or len(after.model.unparsed) > len(before.model.unparsed):
        raise Refusal("the rewritten code does not parse")
    if lost := _comments(before.model, retired) - _comments(after.model):
        raise Refusal(f"the rewrite would lose the comment `{next(iter(lost))[:60]}`")
    if added := _faults(after) - _faults(before):
        raise Refusal(f"the rewritten code would be reported by `{next(iter(added))}`")


def _check_is_gone(finding: Finding, before: Linted, after: Linted, edits: Sequence[Edit]) -> None:
    """The rule may now report other code, if it reports only once per kernel, but it must not report the new code."""
    own_edits = [edit for edit in edits if edit.span.path == finding.span.path]
    remaining = [other for other in after.findings.values() if other.rule == finding.rule]
    places = {original_offset(other.span.start, own_edits) for other in remaining}
    fewer = len(remaining) < sum(other.rule == finding.rule for other in before.findings.values())
    if finding.span.start in places or (None in places and not fewer):
        raise Refusal("the rewritten code would still be reported")


def _comments(model: Model, outside: Sequence[Span] = ()) -> Counter[str]:
    """A comment may also lose just some of its lines."""
    kept = (each for each in model.comments if not any(span.contains(each) or each.contains(span) for span in outside))
    return Counter(" ".join(comment.text.split()) for comment in kept)


def _faults(linted: Linted) -> set[str]:
    """By rule, not by count: a rewrite may copy code that was reported already."""
    return {diagnostic.rule for diagnostic in linted.diagnostics if diagnostic.group == Group.CORRECTNESS}
