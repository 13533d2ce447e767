"""What the parts of the interpreter share during one run."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType
from typing import Any

from kernlint.simulator.results import Fault, FaultKind, Line
from kernlint.simulator.triton.outcomes import Ending, Outcome, RunOptions, Suspicion

USER_CODE: dict[CodeType, Path] = {}
"""The interpreted jit functions that are not Triton's own."""


class Stop(BaseException):
    """Ends a run. It is no `Exception`, which the launcher might catch."""

    def __init__(self, ending: Ending, reason: str) -> None:
        super().__init__(reason)
        self.ending = ending


class CutOff(BaseException):
    """Ends a program that has used up its statements."""


class KernelAssertion(Exception):
    """The kernel's own check refused its arguments."""


@dataclass
class Program:
    """The one that is running."""

    number: int = 0
    """Counts from 1 in each launch."""
    index: tuple[int, ...] = (0, 0, 0)
    wraps: list[tuple[Line, int, str]] = field(default_factory=list)
    """Where an integer overflowed, with its bits and the operation in words."""
    overflowed_exp: bool = False
    infinite_ratio: Line | None = None
    has_synchronised: bool = False
    """It has used an atomic or a volatile load, after which it may rightly see another program's data."""
    unordered: list[Any] = field(default_factory=list)
    """Its accesses since its threads last met."""


class State:
    def __init__(self) -> None:
        self.begin(RunOptions(), "cuda", 0)

    def begin(self, options: RunOptions, family: str, ub_bytes: int) -> Outcome:
        self.options = options
        self.family = family
        self.ub_bytes = ub_bytes
        self.outcome = Outcome()
        self.program = Program()
        self.programs = 0
        self.statements_left = options.most_statements
        self.is_trusted = True
        """Whether the memory that this launch reads is as a whole run would have left it."""
        self.kernel = Line(Path(), 0)
        self.reached: set[tuple[str, int]] = set()
        self._reported: set[Any] = set()
        return self.outcome

    def line(self) -> Line:
        frame: Any = sys._getframe(1)
        while frame and frame.f_code not in USER_CODE:
            frame = frame.f_back
        return Line(USER_CODE[frame.f_code], frame.f_lineno) if frame else self.kernel

    def fault(self, kind: FaultKind, message: str, line: Line | None = None) -> None:
        is_meaningful = self.is_trusted or kind in (FaultKind.COMPILE_ERROR, FaultKind.GRID_LIMIT)
        if is_meaningful and (fault := self._new(kind, message, line)):
            self.outcome.faults.append(fault)
            if self.options.stops_at_fault:
                raise Stop(Ending.STOPPED, message)

    def suspect(self, kind: FaultKind, message: str, line: Line | None = None) -> None:
        if fault := self._new(kind, message, line, is_suspicion=True):
            self.outcome.suspicions.append(Suspicion(fault))

    def _new(self, kind: FaultKind, message: str, line: Line | None, is_suspicion: bool = False) -> Fault | None:
        line = line or self.line()
        if (kind, line, is_suspicion) in self._reported:
            return None
        self._reported.add((kind, line, is_suspicion))
        return Fault(kind, message, *line, kernel_index=max(len(self.outcome.launches) - 1, 0))

    def note(self, text: str) -> None:
        if text not in self.outcome.notes:
            self.outcome.notes.append(text)


state = State()
