"""The fix loop: decides which file's round comes next. It changes a workspace's overlay and writes nothing.

Files take turns, one finding each, and every rewrite is verified on top of all that were accepted before it. While a
file waits for a verdict, later turns go ahead, unless they share an edited file with a turn that is waiting. When no
finding is open, the files that depend on a rewritten one get another pass, so that a second run has nothing to add.
"""

from __future__ import annotations

from bisect import insort
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from pathlib import Path

from kernlint.fixing.outcomes import Cancelled, Fix, FixRequest
from kernlint.fixing.rounds import FileState, RoundPlan, Rounds
from kernlint.fixing.verdicts import Verdicts
from kernlint.linting.cache import CacheEntry
from kernlint.linting.diagnostics import FileResult
from kernlint.linting.discovery import Job
from kernlint.linting.workspace import Workspace
from kernlint.terminal import relative
from kernlint.verifier.evidence import Evidence

_HEADER_SUFFIXES = (".h", ".hpp", ".hh", ".inl", ".inc")

_Place = tuple[int, int, int]
"""Where a turn stands in the order: its pass, its round, and its file's position."""


def fix_all(
    jobs: Sequence[Job], entries: Sequence[CacheEntry], workspace: Workspace, request: FixRequest
) -> tuple[list[Fix], list[FileResult]]:
    """The applied fixes in order, then the others; and the findings left in each file."""
    files = [FileState(job, entry.result, entry.reads) for job, entry in zip(jobs, entries, strict=True)]
    verdicts = Verdicts(workspace, request)
    try:
        applied = _FixLoop(request, verdicts, Rounds(workspace, request, verdicts)).run(files)
    except BaseException:
        request.cancelled.set()
        raise
    finally:
        verdicts.close()
    return [*applied, *(fix for file in files for fix in file.remaining())], [file.result for file in files]


@dataclass
class _Dependencies:
    """The files that some turns read, and those that they may edit."""

    reads: set[str] = field(default_factory=set)
    edits: set[str] = field(default_factory=set)

    def add(self, reads: Iterable[Path | str], edits: Collection[Path] = ()) -> None:
        self.reads.update(map(str, (*reads, *edits)))
        self.edits.update(map(str, edits))
        # Headers in one folder are mostly built together, which only a finished verdict would show.
        siblings = {f"{path.parent}/*" for path in edits if path.suffix in _HEADER_SUFFIXES}
        self.reads |= siblings
        self.edits |= siblings

    def include(self, other: _Dependencies) -> None:
        self.reads |= other.reads
        self.edits |= other.edits

    def conflict_with(self, other: _Dependencies) -> bool:
        return not (self.edits.isdisjoint(other.reads) and self.reads.isdisjoint(other.edits))


@dataclass
class _Turn:
    place: _Place
    file: FileState
    dependencies: _Dependencies
    """As far as they are known. They grow with each plan and verdict of the file."""
    plan: RoundPlan | None = None
    planned_after: int = 0
    """How many fixes had been applied when the plan was made."""


class _FixLoop:
    def __init__(self, request: FixRequest, verdicts: Verdicts, rounds: Rounds) -> None:
        self._request = request
        self._verdicts = verdicts
        self._rounds = rounds
        self._lookahead = 2 * request.workers - 1
        self._turns: list[_Turn] = []
        self._turns_taken = 0
        self._applied: list[tuple[_Place, Fix]] = []

    def run(self, files: list[FileState]) -> list[Fix]:
        due = [file for file in files if any(diagnostic.fixable for diagnostic in file.result.diagnostics)]
        pass_number = 0
        while due:
            count = len(self._applied)
            for position, file in enumerate(due):
                dependencies = _Dependencies()
                dependencies.add(file.reads, [file.job.path])
                self._turns.append(_Turn((pass_number, 0, position), file, dependencies))
                file.unfixed, file.reads, file.has_searched = {}, (), False
            while self._turns:
                total = self._turns_taken + len(self._turns)
                self._request.on_progress(self._turns_taken, total, relative(self._turns[0].file.job.path))
                wait(self._advance(), return_when=FIRST_COMPLETED)
            changed = {str(path) for path in self._changed_since(count)}
            due = [file for file in files if changed and not changed.isdisjoint(file.reads)]
            pass_number += 1
        return [fix for _, fix in sorted(self._applied, key=lambda applied: applied[0])]

    def _advance(self) -> list[Future[Evidence]]:
        """Takes one step for the first turn that can take one. If none can, returns the verdicts to wait for."""
        if self._request.cancelled.is_set():
            raise Cancelled
        earlier = _Dependencies()
        awaited: list[Future[Evidence]] = []
        verifying = held_back = 0
        for turn in self._turns:
            must_wait = turn.dependencies.conflict_with(earlier)
            if turn.plan is None:
                if verifying >= self._lookahead:
                    break
                # A few turns that must wait are verified ahead, in case the earlier ones change nothing.
                if not must_wait or held_back < self._lookahead:
                    self._plan(turn)
                    return []
            elif not must_wait and not turn.plan.reads.isdisjoint(self._changed_since(turn.planned_after)):
                self._plan(turn)
                return []
            elif running := self._verdicts.running(turn.plan.proposals):
                awaited += running
                verifying += 1
            else:
                turn.dependencies.add(self._verdicts.inputs(turn.plan.proposals))
                if not turn.dependencies.conflict_with(earlier):
                    if not self._verdicts.restart_outdated(turn.plan.proposals, turn.plan.lint_reads):
                        self._take(turn, turn.plan)
                    return []
                held_back += 1
            earlier.include(turn.dependencies)
        return awaited

    def _plan(self, turn: _Turn) -> None:
        turn.plan, turn.planned_after = self._rounds.plan(turn.file), len(self._applied)
        turn.dependencies.add(turn.plan.reads, {path for each in turn.plan.proposals for path in each.changes})

    def _take(self, turn: _Turn, plan: RoundPlan) -> None:
        if self._request.cancelled.is_set():  # A cancelled run decides nothing.
            raise Cancelled
        self._turns = [other for other in self._turns if other is not turn]
        self._turns_taken += 1
        for fix in self._rounds.settle(turn.file, plan):
            # It is listed at its own place, whenever its verdict came, but never before a fix that it builds on.
            builds_on = (place for place, other in self._applied if not fix.relies_on.isdisjoint(other.changes))
            self._applied.append((max((turn.place, *builds_on)), fix))
        if plan.proposals:
            pass_number, round_number, position = turn.place
            following = _Turn((pass_number, round_number + 1, position), turn.file, turn.dependencies)
            insort(self._turns, following, key=lambda each: each.place)

    def _changed_since(self, count: int) -> set[Path]:
        return {path for _, fix in self._applied[count:] for path in fix.changes}
