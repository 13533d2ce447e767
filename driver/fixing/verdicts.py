"""Runs judges in threads, and remembers each verdict until something that it rests on changes."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from kernlint.fixers.registry import Refusal
from kernlint.fixing.outcomes import Cancelled, FixRequest
from kernlint.fixing.proposals import Proposal
from kernlint.linting.file import describe_crash
from kernlint.linting.workspace import Workspace
from kernlint.settings.model import absolute
from kernlint.storage import Store, digest
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, Verdict

_NOT_RUN = Evidence(Verdict.UNVERIFIED, "nothing is run under --no-verify")


class _Verification(NamedTuple):
    evidence: Future[Evidence]
    overlay: dict[Path, bytes]
    """The accepted rewrites that it was judged on top of."""


class Verdicts:
    def __init__(self, workspace: Workspace, request: FixRequest) -> None:
        self._workspace = workspace
        self._request = request
        self._store = Store(workspace.cache_dir, "verdicts")
        self._threads = ThreadPoolExecutor(request.workers, "judge")
        self._verifications: dict[str, _Verification] = {}

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def start(self, proposal: Proposal, reads: Collection[Path]) -> None:
        """Begin judging, unless that has been done. `reads` is what linting the file read."""
        if proposal.candidate.static_evidence or not self._request.verify:
            return
        key = _key(proposal)
        if key in self._verifications:
            return
        future: Future[Evidence] = Future()
        if cached := self._cached(key):
            future.set_result(cached)
        else:
            job = proposal.job
            view = self._workspace.project(job.root).with_changes({})
            change = Change(view, proposal.contents, job.settings.options_for(job.path), self._request.cancelled)
            future = self._threads.submit(self._verify, proposal, change, reads, key)
        self._verifications[key] = _Verification(future, dict(self._workspace.overlay))

    def evidence(self, proposal: Proposal, reads: Collection[Path]) -> Evidence:
        """The verdict on top of everything accepted so far. Raises `Refusal` if the judge breaks down."""
        if proposal.candidate.static_evidence or not self._request.verify:
            return proposal.candidate.static_evidence or _NOT_RUN
        key, overlay = _key(proposal), self._workspace.overlay
        while True:
            self.start(proposal, reads)
            verification = self._verifications[key]
            error = verification.evidence.exception()
            if self._request.cancelled.is_set():
                raise Cancelled
            if isinstance(error, Exception) and not isinstance(error, Refusal):
                raise Refusal(f"the verifier crashed: {describe_crash(error)}")
            evidence = verification.evidence.result()
            if all(verification.overlay.get(path) == overlay.get(path) for path in evidence.inputs):
                return evidence
            del self._verifications[key]

    def _verify(self, proposal: Proposal, change: Change, reads: Collection[Path], key: str) -> Evidence:
        """Runs in a worker thread, so it leaves the shared workspace alone."""
        as_linted = Workspace(overlay=change.before.overlay)
        as_linted.hold(change.before, [*reads, *change.contents])
        evidence = proposal.candidate.verify(change)
        inputs = sorted({*map(absolute, evidence.inputs), *reads, *change.contents})
        evidence = replace(evidence, inputs=tuple(inputs))
        if self._workspace.cache_dir and evidence.cacheable and not change.options.judge_command:
            names = list(map(str, inputs))
            fingerprint = as_linted.fingerprint(names)
            edited_meanwhile = fingerprint != Workspace(overlay=change.before.overlay).fingerprint(names)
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
        return Evidence(**fields)


def _key(proposal: Proposal) -> str:
    job = proposal.job
    files = (f"{path} {hashlib.sha256(data).hexdigest()}" for path, pair in proposal.changes.items() for data in pair)
    options = repr(job.settings.options_for(job.path))
    return digest(str(job.path), str(job.root), proposal.diagnostic.rule, proposal.candidate.title, options, *files)
