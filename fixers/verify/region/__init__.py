"""Runs vector code on its own, before and after a change, with inputs that it makes up. No launch is needed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import TYPE_CHECKING

from kernlint.analyzer.source import Span
from kernlint.fixers.evidence import Evidence
from kernlint.fixers.registry import Change, Judge

if TYPE_CHECKING:
    from kernlint.fixers.verify.region.harness import Harness

JOIN = "\0"


@dataclass(eq=False)
class LoopTrial:
    """Judges rewrites of one accumulating loop. They may edit any of its vector function."""

    loop: Span
    accumulator: str
    reorders_floats: bool
    real_trips: int | None
    """The trip count or its bound, if known."""
    versions: Sequence[bytes]
    """The rewritten files, which share one build. `JOIN` marks where the accumulator is as the loop would leave it."""
    rereading: Sequence[bytes] = ()
    """The versions that load a term twice on purpose. The others may load no more than the original."""
    harnesses: dict[int, Harness] = field(default_factory=dict, init=False)
    """By the other rewrites that the project already had."""
    lock: Lock = field(default_factory=Lock, init=False)

    def judge(self, change: Change) -> Evidence:
        from kernlint.fixers.verify.region.loops import judge_loop

        return judge_loop(self, change)

    def alongside(self, program: Judge) -> Judge:
        """The harness, and whole programs where there are any."""

        def judge(change: Change) -> Evidence:
            from kernlint.fixers.verify.region.loops import with_programs

            return with_programs(self.judge(change), program, change, self.loop.path)

        return judge


def judge_edit(change: Change) -> Evidence | None:
    """Judges a hand edit by its vector functions alone. None if none of them changed."""
    from kernlint.fixers.verify.region import edits

    return edits.judge_edit(change)


class HarnessError(Exception):
    """The region cannot be run on its own. The message says why."""

    def __init__(self, reason: str, cacheable: bool = True) -> None:
        super().__init__(reason)
        self.cacheable = cacheable
