"""The fix loop. It changes a workspace's overlay and writes nothing.

A round visits each file once and settles one finding there, on top of all that was accepted before. The next few
files are judged ahead of their turn, which changes how long a run takes but never its result. When no finding is
open, the files that depend on something rewritten get another pass, so that a second run has nothing to add.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from kernlint.checks.registry import Group
from kernlint.fixers.registry import Candidate, Refusal
from kernlint.fixing.outcomes import Cancelled, Fix, FixRequest
from kernlint.fixing.proposals import Proposal, Proposer, compete
from kernlint.fixing.verdicts import Verdicts
from kernlint.linting.cache import CacheEntry
from kernlint.linting.diagnostics import Diagnostic, FileResult
from kernlint.linting.discovery import Job
from kernlint.linting.workspace import Workspace
from kernlint.terminal import relative
from kernlint.verifier.evidence import Evidence, Verdict

MOST_FIXES_IN_A_FILE = 200
_BEST_FIRST = (Verdict.VERIFIED, Verdict.NO_GAIN, Verdict.REFUTED, Verdict.UNVERIFIED)

_Identity = tuple[str, str, str, int]
"""A finding's rule, message, line of code, and rank among those that share all three: it survives moved lines."""


@dataclass
class _File:
    job: Job
    result: FileResult
    reads: Collection[str]
    settled: dict[_Identity, Fix] = field(default_factory=dict)
    """The findings that this pass could not fix."""
    accepted: int = 0

    def depend_on(self, paths: Iterable[Path]) -> None:
        self.reads = {*self.reads, *map(str, paths)}


@dataclass
class _Plan:
    """The next finding of a file, with those that compete with it. Making a plan changes nothing."""

    result: FileResult
    lint_reads: set[Path]
    version: int
    reads: set[Path] = field(default_factory=set)
    refused: dict[_Identity, Fix] = field(default_factory=dict)
    contest: dict[_Identity, list[Proposal]] = field(default_factory=dict)


def fix_all(
    jobs: Sequence[Job], entries: Sequence[CacheEntry], workspace: Workspace, request: FixRequest
) -> tuple[list[Fix], list[FileResult]]:
    """The applied fixes in the order they were made, then the others; and what is left in each file."""
    files = [_File(job, entry.result, entry.reads) for job, entry in zip(jobs, entries, strict=True)]
    verdicts = Verdicts(workspace, request)
    try:
        applied = _Loop(workspace, request, verdicts).run(files)
    except BaseException:
        request.cancelled.set()
        raise
    finally:
        verdicts.close()
    left = [file.settled[key] for file in files for key in _identities(file.result.diagnostics) if key in file.settled]
    return [*applied, *left], [file.result for file in files]


class _Loop:
    def __init__(self, workspace: Workspace, request: FixRequest, verdicts: Verdicts) -> None:
        self._workspace = workspace
        self._request = request
        self._verdicts = verdicts
        self._applied: list[Fix] = []
        self._visits = 0

    def run(self, files: list[_File]) -> list[Fix]:
        due = [file for file in files if any(diagnostic.fixable for diagnostic in file.result.diagnostics)]
        while due:
            version = len(self._applied)
            for file in due:
                file.settled, file.reads = {}, ()
            self._make_pass(deque(due))
            changed = {str(path) for path in self._changed_since(version)}
            due = [file for file in files if changed and not changed.isdisjoint(file.reads)]
        return self._applied

    def _make_pass(self, waiting: deque[_File]) -> None:
        planned: deque[tuple[_File, _Plan]] = deque()
        while waiting or planned:
            while waiting and len(planned) < 2 * self._request.workers - 1:
                file = waiting.popleft()
                planned.append((file, self._plan(file)))
            file, plan = planned.popleft()
            total = self._visits + 1 + len(planned) + len(waiting)
            self._request.on_progress(self._visits, total, relative(file.job.path))
            if not plan.reads.isdisjoint(self._changed_since(plan.version)):
                plan = self._plan(file)
            file.result = plan.result
            file.depend_on(plan.reads)
            file.settled |= plan.refused
            if plan.contest:
                self._decide(file, plan)
                waiting.append(file)
            self._visits += 1

    def _changed_since(self, version: int) -> set[Path]:
        return {path for fix in self._applied[version:] for path in fix.changes}

    def _plan(self, file: _File) -> _Plan:
        if self._request.cancelled.is_set():
            raise Cancelled
        self._workspace.collect_garbage()
        linted, reads = self._workspace.lint(file.job)
        plan = _Plan(linted.result(), reads, len(self._applied))
        wanted = set(self._request.wanted(file.job, linted.diagnostics))
        unsettled = {
            key: diagnostic
            for key, diagnostic in _identities(linted.diagnostics).items()
            if diagnostic.fixable and diagnostic in wanted and key not in file.settled
        }
        project = self._workspace.project(file.job.root)
        proposer = Proposer(file.job, linted, project, own_file_only=self._request.own_file_only)
        with project.recording_reads() as fixer_reads:
            for key, diagnostic in unsettled.items():
                try:
                    if file.accepted >= MOST_FIXES_IN_A_FILE:
                        raise Refusal(f"one run makes at most {MOST_FIXES_IN_A_FILE} fixes in a file")
                    candidates = self._candidates(proposer, diagnostic)
                    plan.contest[key] = proposer.proposals(diagnostic, candidates)
                except Refusal as refusal:
                    plan.refused[key] = Fix(diagnostic, applied=False, refusal=str(refusal))
                else:
                    self._add_rivals(plan, proposer, diagnostic, candidates, unsettled)
                    break
        plan.reads = reads | fixer_reads
        for proposals in plan.contest.values():
            for proposal in proposals:
                self._verdicts.start(proposal, reads)
        self._workspace.hold(project, fixer_reads)
        return plan

    def _candidates(self, proposer: Proposer, diagnostic: Diagnostic) -> list[Candidate]:
        if objection := self._request.objection(proposer.job, diagnostic):
            raise Refusal(objection)
        candidates = proposer.candidates(diagnostic)
        if allowed := [candidate for candidate in candidates if self._request.unsafe or not candidate.unsafe]:
            return allowed
        raise Refusal(f"the rewrite ({candidates[0].title}) is unsafe; --unsafe-fixes allows it")

    def _add_rivals(
        self,
        plan: _Plan,
        proposer: Proposer,
        first: Diagnostic,
        candidates: Sequence[Candidate],
        unsettled: dict[_Identity, Diagnostic],
    ) -> None:
        """Other ways to speed up the same code. They are judged together, and only the fastest is applied."""
        for key, other in unsettled.items():
            if first.group == other.group == Group.PERF and other.rule != first.rule and key not in plan.refused:
                with suppress(Refusal):
                    rivals = self._candidates(proposer, other)
                    if compete(candidates, rivals):
                        plan.contest[key] = proposer.proposals(other, rivals)

    def _decide(self, file: _File, plan: _Plan) -> None:
        everything: list[tuple[Proposal, Evidence]] = []
        for key, proposals in plan.contest.items():
            try:
                judged = [(proposal, self._verdicts.evidence(proposal, plan.lint_reads)) for proposal in proposals]
            except Refusal as refusal:
                file.settled[key] = Fix(proposals[0].diagnostic, applied=False, refusal=str(refusal))
                continue
            everything += judged
            file.depend_on(path for _, evidence in judged for path in evidence.inputs)
            if not any(self._accepts(evidence) for _, evidence in judged):
                file.settled[key] = _fix(min(judged, key=_rank), judged, plan, applied=False)
        if acceptable := [pair for pair in everything if self._accepts(pair[1])]:
            best = min(acceptable, key=_rank)
            self._applied.append(_fix(best, everything, plan, applied=True))
            # Noted now, so that an edit to one of them before the fix is written is noticed.
            self._workspace.fingerprint(map(str, self._applied[-1].relies_on))
            self._workspace.change(best[0].contents)
            file.accepted += 1

    def _accepts(self, evidence: Evidence) -> bool:
        return evidence.verdict is Verdict.VERIFIED or (evidence.verdict is Verdict.UNVERIFIED and self._request.unsafe)


def _rank(judged: tuple[Proposal, Evidence]) -> tuple[int, float]:
    """By verdict, then by the share of cycles left: two rules' judges need not time the same launch."""
    evidence = judged[1]
    before, after = evidence.cycles_before, evidence.cycles_after
    return _BEST_FIRST.index(evidence.verdict), after / before if before and after is not None else 1.0


def _fix(
    chosen: tuple[Proposal, Evidence], judged: Iterable[tuple[Proposal, Evidence]], plan: _Plan, *, applied: bool
) -> Fix:
    proposal, evidence = chosen
    return Fix(
        proposal.diagnostic,
        applied,
        proposal.candidate.title,
        evidence,
        changes=proposal.changes,
        alternatives=tuple((other.candidate.title, verdict) for other, verdict in judged if other is not proposal),
        relies_on=frozenset({*plan.lint_reads, *evidence.inputs, *proposal.changes}),
    )


def _identities(diagnostics: Iterable[Diagnostic]) -> dict[_Identity, Diagnostic]:
    seen: Counter[tuple[str, str, str]] = Counter()
    identities = {}
    for diagnostic in diagnostics:
        key = (diagnostic.rule, diagnostic.message, diagnostic.code)
        seen[key] += 1
        identities[*key, seen[key]] = diagnostic
    return identities
