"""One round in one file: picks the next finding, has its rewrites verified, and accepts the best."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from kernlint.analyzer.dependencies import recording_reads
from kernlint.checks.registry import Group
from kernlint.fixers.registry import Candidate, Refusal
from kernlint.fixing.joint import TUNED_TOGETHER, JointSearch
from kernlint.fixing.outcomes import Fix, FixRequest
from kernlint.fixing.proposals import Proposal, Proposer, compete
from kernlint.fixing.verdicts import Verdicts
from kernlint.linting.diagnostics import Diagnostic, FileResult
from kernlint.linting.discovery import Job
from kernlint.linting.workspace import Workspace
from kernlint.verifier.evidence import Evidence, Verdict

MOST_FIXES_IN_A_FILE = 200
_SAME_GAIN = 0.03
_BEST_FIRST = (Verdict.VERIFIED, Verdict.NO_GAIN, Verdict.REFUTED, Verdict.UNVERIFIED)

_Identity = tuple[str, str, str, int]
"""Identifies a finding when lines move: its rule, message, line of code, and rank among those that share these."""


@dataclass
class FileState:
    job: Job
    result: FileResult
    reads: Collection[str]
    """The files that its findings and their verdicts depend on."""
    unfixed: dict[_Identity, Fix] = field(default_factory=dict)
    """The findings that this pass could not fix."""
    has_searched: bool = False
    """Whether this pass has tried to tune several things together."""
    accepted: int = 0

    def depend_on(self, paths: Iterable[Path]) -> None:
        self.reads = {*self.reads, *map(str, paths)}

    def remaining(self) -> list[Fix]:
        """Why each finding that is still there was not fixed."""
        return [self.unfixed[key] for key in _identities(self.result.diagnostics) if key in self.unfixed]


@dataclass
class RoundPlan:
    """The rewrites for a file's next finding, and for other findings in the same code. Planning changes nothing."""

    result: FileResult
    lint_reads: set[Path]
    reads: set[Path] = field(default_factory=set)
    """By the linter and the fixers together."""
    refused: dict[_Identity, Fix] = field(default_factory=dict)
    alternatives: dict[_Identity, list[Proposal]] = field(default_factory=dict)
    search: JointSearch | None = None
    """It takes the place of the alternatives."""

    @property
    def proposals(self) -> list[Proposal]:
        if self.search:
            return [self.search.proposal]
        return [proposal for proposals in self.alternatives.values() for proposal in proposals]


class Rounds:
    def __init__(self, workspace: Workspace, request: FixRequest, verdicts: Verdicts) -> None:
        self._workspace = workspace
        self._request = request
        self._verdicts = verdicts

    def plan(self, file: FileState) -> RoundPlan:
        """Also starts the verification of the plan's rewrites."""
        self._workspace.collect_garbage()
        linted, reads = self._workspace.lint(file.job)
        plan = RoundPlan(linted.result(), reads)
        wanted = set(self._request.wanted(file.job, linted.diagnostics))
        open_findings = {
            key: diagnostic
            for key, diagnostic in _identities(linted.diagnostics).items()
            if diagnostic.fixable and diagnostic in wanted and key not in file.unfixed
        }
        project = self._workspace.project(file.job.root)
        unwanted = set(linted.diagnostics) - wanted
        proposer = Proposer(file.job, linted, project, unwanted, own_file_only=self._request.own_file_only)
        with recording_reads() as fixer_reads:
            for key, diagnostic in open_findings.items():
                try:
                    if file.accepted >= MOST_FIXES_IN_A_FILE:
                        raise Refusal(f"one run makes at most {MOST_FIXES_IN_A_FILE} fixes in a file")
                    candidates = self._candidates(proposer, diagnostic)
                    plan.alternatives[key] = proposer.proposals(diagnostic, candidates)
                except Refusal as refusal:
                    plan.refused[key] = Fix(diagnostic, applied=False, refusal=str(refusal))
                else:
                    self._add_rivals(plan, proposer, diagnostic, candidates, open_findings)
                    if self._request.verify and not file.has_searched:
                        plan.search = self._joint_search(plan, proposer, open_findings)
                    break
        plan.reads = reads | fixer_reads
        for proposal in plan.proposals:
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
        plan: RoundPlan,
        proposer: Proposer,
        first: Diagnostic,
        candidates: Sequence[Candidate],
        open_findings: dict[_Identity, Diagnostic],
    ) -> None:
        """Other ways to speed up the same code. They are verified together, and only the fastest is applied."""
        for key, other in open_findings.items():
            if first.group == other.group == Group.PERF and other.rule != first.rule and key not in plan.refused:
                with suppress(Refusal):
                    rivals = self._candidates(proposer, other)
                    if compete(candidates, rivals):
                        plan.alternatives[key] = proposer.proposals(other, rivals)

    def _joint_search(
        self, plan: RoundPlan, proposer: Proposer, open_findings: dict[_Identity, Diagnostic]
    ) -> JointSearch | None:
        """Among the plan's finding and others that tune the kernel. One that has a rival of another kind stays out."""
        if any(rule not in TUNED_TOGETHER for rule, *_ in plan.alternatives):
            return None
        tuning: dict[str, list[Proposal]] = {}
        rivals: list[Candidate] = []
        perf = [(key, each) for key, each in open_findings.items() if each.group == Group.PERF]
        perf = [pair for pair in perf if pair[0] not in plan.refused]
        if len({each.rule for _, each in perf}.intersection(TUNED_TOGETHER)) < 2:
            return None
        for key, diagnostic in sorted(perf, key=lambda pair: pair[1].rule in TUNED_TOGETHER):
            with suppress(Refusal):
                candidates = self._candidates(proposer, diagnostic)
                if diagnostic.rule not in TUNED_TOGETHER:
                    rivals += candidates
                elif diagnostic.rule not in tuning and not compete(candidates, rivals):
                    tuning[diagnostic.rule] = plan.alternatives.get(key) or proposer.proposals(diagnostic, candidates)
        return JointSearch.among(proposer, tuning)

    def settle(self, file: FileState, plan: RoundPlan) -> list[Fix]:
        """Applies the best acceptable rewrite to the workspace, and returns it. The plan's verdicts must be in."""
        file.result = plan.result
        file.depend_on(plan.reads)
        file.unfixed |= plan.refused
        fixes = self._searched(file, plan.search, plan) if plan.search else self._chosen(file, plan)
        for fix in fixes:
            # Fingerprinted now, so that an edit made before the fix is written is noticed.
            self._workspace.fingerprint(map(str, fix.relies_on))
            self._workspace.change({path: after for path, (_, after) in fix.changes.items()})
        file.accepted += len(fixes)
        return fixes

    def _searched(self, file: FileState, search: JointSearch, plan: RoundPlan) -> list[Fix]:
        """If the search verifies nothing, the findings stay open, and each gets a round and a verdict of its own."""
        file.has_searched = True
        try:
            evidence = self._verdicts.evidence(search.proposal)
        except Refusal:
            return []
        file.depend_on(evidence.inputs)
        return search.fixes(evidence, plan.lint_reads)

    def _chosen(self, file: FileState, plan: RoundPlan) -> list[Fix]:
        everything: list[tuple[Proposal, Evidence]] = []
        for key, proposals in plan.alternatives.items():
            try:
                judged = [(proposal, self._verdicts.evidence(proposal)) for proposal in proposals]
            except Refusal as refusal:
                file.unfixed[key] = Fix(proposals[0].diagnostic, applied=False, refusal=str(refusal))
                continue
            everything += judged
            file.depend_on(path for _, evidence in judged for path in evidence.inputs)
            if not any(self._accepts(evidence) for _, evidence in judged):
                file.unfixed[key] = _fix(min(judged, key=_rank), judged, plan, applied=False)
        acceptable = [pair for pair in everything if self._accepts(pair[1])]
        return [_fix(_best(acceptable), everything, plan, applied=True)] if acceptable else []

    def _accepts(self, evidence: Evidence) -> bool:
        return evidence.verdict is Verdict.VERIFIED or (evidence.verdict is Verdict.UNVERIFIED and self._request.unsafe)


def _best(judged: Sequence[tuple[Proposal, Evidence]]) -> tuple[Proposal, Evidence]:
    """The fastest, or a shorter one that is about as fast."""
    verdict, share = min(map(_rank, judged))
    close = [pair for pair in judged if _rank(pair) <= (verdict, share + _SAME_GAIN)]
    whole = [pair for pair in close if not pair[0].candidate.is_fallback] or close
    return min(whole, key=lambda pair: (pair[0].added_lines if pair[1].cycles_before else 0, _rank(pair)))


def _rank(judged: tuple[Proposal, Evidence]) -> tuple[float, float]:
    """By verdict, then by the share of cycles left: two rules' verifiers need not time the same launch."""
    evidence = judged[1]
    before, after = evidence.cycles_before, evidence.cycles_after
    # One that gains as far as it could be run says what is missing, which is more use than a slower one's verdict.
    is_promising = evidence.verdict is Verdict.UNVERIFIED and before
    return 0.5 if is_promising else _BEST_FIRST.index(
        evidence.verdict
    ), after / before if before and after is not None else 1.0


def _fix(
    chosen: tuple[Proposal, Evidence], judged: Iterable[tuple[Proposal, Evidence]], plan: RoundPlan, *, applied: bool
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
        proofs=proposal.candidate.proofs,
    )


def _identities(diagnostics: Iterable[Diagnostic]) -> dict[_Identity, Diagnostic]:
    seen: Counter[tuple[str, str, str]] = Counter()
    identities = {}
    for diagnostic in diagnostics:
        key = (diagnostic.rule, diagnostic.message, diagnostic.code)
        seen[key] += 1
        identities[*key, seen[key]] = diagnostic
    return identities
