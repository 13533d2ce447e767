"""Runs verifiers in threads, and remembers each verdict until something that it rests on changes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from kernlint.analyzer.dependencies import recording_reads, search_named
from kernlint.fixers.registry import Refusal
from kernlint.fixing.outcomes import FixRequest
from kernlint.fixing.proposals import Proposal
from kernlint.linting.file import describe_crash
from kernlint.linting.workspace import Workspace
from kernlint.settings.model import absolute
from kernlint.simulator.run_cache import run_cache
from kernlint.storage import Store
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, TimedCase, Verdict

VERIFIER_THREADS = "verifier"
"""How their names start."""

_NOT_RUN = Evidence(Verdict.UNVERIFIED, "nothing is run under --no-verify")


class _Verification(NamedTuple):
    evidence: Future[Evidence]
    overlay: dict[Path, bytes]
    """The accepted rewrites that it was verified on top of."""

    @property
    def inputs(self) -> tuple[Path, ...]:
        return () if self.evidence.exception() else self.evidence.result().inputs


class Verdicts:
    def __init__(self, workspace: Workspace, request: FixRequest) -> None:
        self._workspace = workspace
        self._request = request
        self._store = Store(workspace.cache_dir, "verdicts")
        self._threads = ThreadPoolExecutor(request.workers, VERIFIER_THREADS)
        self._cleanup = ExitStack()
        self._runs = self._cleanup.enter_context(run_cache(persistent=bool(workspace.cache_dir) or not request.verify))
        self._verifications: dict[str, _Verification] = {}

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._cleanup.close()

    def start(self, proposal: Proposal, reads: Collection[Path]) -> None:
        """Starts verifying, unless that has been done. `reads` is what linting the file read."""
        if not self._needs_runs(proposal):
            return
        key = proposal.key
        if key in self._verifications:
            return
        future: Future[Evidence] = Future()
        if cached := self._cached(key):
            future.set_result(cached)
        else:
            job = proposal.job
            view = self._workspace.project(job.root).with_changes({})
            options = job.settings.options_for(job.path)
            change = Change(view, proposal.contents, options, self._request.cancelled, runs=self._runs)
            future = self._threads.submit(self._verify, proposal, change, reads, key)
        self._verifications[key] = _Verification(future, dict(self._workspace.overlay))

    def running(self, proposals: Sequence[Proposal]) -> list[Future[Evidence]]:
        return [each.evidence for each in self._started(proposals).values() if not each.evidence.done()]

    def inputs(self, proposals: Sequence[Proposal]) -> set[Path]:
        """The files that their verdicts rest on. The verdicts must be in, as for the next two methods."""
        return {path for each in self._started(proposals).values() for path in each.inputs}

    def restart_outdated(self, proposals: Sequence[Proposal], reads: Collection[Path]) -> bool:
        """Verifies again those whose inputs have been rewritten since. Returns whether there were any."""
        overlay = self._workspace.overlay
        outdated = [
            proposal
            for proposal, each in self._started(proposals).items()
            if any(each.overlay.get(path) != overlay.get(path) for path in each.inputs)
        ]
        for proposal in outdated:
            del self._verifications[proposal.key]
            self.start(proposal, reads)
        return bool(outdated)

    def evidence(self, proposal: Proposal) -> Evidence:
        """Raises `Refusal` if the verifier crashed."""
        if not self._needs_runs(proposal):
            return proposal.candidate.static_evidence or _NOT_RUN
        future = self._verifications[proposal.key].evidence
        error = future.exception()
        if isinstance(error, Exception) and not isinstance(error, Refusal):
            raise Refusal(f"the verifier crashed: {describe_crash(error)}")
        return future.result()

    def _needs_runs(self, proposal: Proposal) -> bool:
        return self._request.verify and not proposal.candidate.static_evidence

    def _started(self, proposals: Sequence[Proposal]) -> dict[Proposal, _Verification]:
        return {each: self._verifications[each.key] for each in proposals if self._needs_runs(each)}

    def _verify(self, proposal: Proposal, change: Change, reads: Collection[Path], key: str) -> Evidence:
        """Runs in a worker thread, so it leaves the shared workspace alone."""
        as_linted = Workspace.around(change.before)
        as_linted.hold(change.before, [*reads, *change.contents])
        with recording_reads() as read_by_runs:
            evidence = proposal.candidate.verify(change)
        as_linted.hold(change.before, read_by_runs)
        inputs = sorted({*map(absolute, read_by_runs), *reads, *change.contents})
        evidence = replace(evidence, inputs=tuple(inputs))
        if self._workspace.cache_dir and evidence.cacheable and not change.options.judge_command:
            names = list(map(str, inputs))
            fingerprint = as_linted.fingerprint(names)
            files = [name for name in names if not search_named(name)]
            edited_meanwhile = as_linted.fingerprint(files) != Workspace.around(change.before).fingerprint(files)
            if not edited_meanwhile and not change.cancelled.is_set():
                self._store.save(key, (fingerprint, asdict(evidence) | {"inputs": names}))
        return evidence

    def _cached(self, key: str) -> Evidence | None:
        stored = self._store.load(key)
        if stored is None or self._workspace.fingerprint(stored[1]["inputs"]) != stored[0]:
            return None
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in stored[1].items()
        }
        fields |= {"verdict": Verdict(fields["verdict"]), "inputs": tuple(map(Path, fields["inputs"]))}
        fields["timed_case"] = fields["timed_case"] and TimedCase(*fields["timed_case"])
        return Evidence(**fields)
