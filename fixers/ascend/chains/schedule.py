"""Orders a chain's instructions into loops. A step that needs a reduction's result starts a further loop."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from kernlint.analyzer.ascend.api import Trait
from kernlint.fixers.ascend.chains.dataflow import Dataflow
from kernlint.fixers.ascend.chains.values import Operand, Result, Scalar, Write
from kernlint.fixers.registry import Refusal


class Action(Enum):
    LOAD = auto()
    COMPUTE = auto()
    STORE = auto()
    START = auto()
    """These three make up a reduction: before its loop, in it, and after it."""
    ACCUMULATE = auto()
    FINISH = auto()


@dataclass(eq=False)
class Line:
    action: Action
    result: Result
    args: Sequence[Line | Scalar] = ()
    tensor: Operand | None = None
    """That of a load or store."""

    def depends_on(self, other: Line) -> bool:
        pending, seen = [self], set[Line]()
        while pending and other not in seen:
            fresh = {arg for arg in pending.pop().args if isinstance(arg, Line)} - seen
            seen |= fresh
            pending += fresh
        return other in seen


@dataclass(eq=False)
class Stage:
    before: list[Line] = field(default_factory=list)
    loop: list[Line] = field(default_factory=list)

    @property
    def accesses(self) -> list[Line]:
        return [each for each in (*self.before, *self.loop) if each.tensor]


def schedule(flow: Dataflow, stored: Collection[Write]) -> list[Stage]:
    """A result that a later loop needs goes through its own tensor, as it did before."""
    spilled = _Scheduler(flow, stored).spilled
    return _Scheduler(flow, {*stored, *spilled}).stages


def meetings(stages: Sequence[Stage]) -> Iterator[tuple[Line, Line, bool]]:
    """Each pair of accesses of which one is a store, in order, and whether they are in one stage."""
    accesses = [(line, stage) for stage in stages for line in stage.accesses]
    for index, (later, stage) in enumerate(accesses):
        for earlier, other in accesses[:index]:
            if Action.STORE in (earlier.action, later.action):
                yield earlier, later, other is stage


class _Scheduler:
    def __init__(self, flow: Dataflow, stored: Collection[Write]) -> None:
        self.stages, self.spilled = [Stage()], set[Write]()
        self._flow, self._current = flow, 0
        self._uniform: dict[Result, tuple[Line, int]] = {}
        self._in_loop: dict[Result, Line] = {}
        self._done: set[Result] = set()
        kept = [each for each in flow.writes if each in stored]
        needed = {result for write in kept for result in write.result.walk()}
        has_one_loop = not any(each.has(Trait.REDUCES) for each in needed)
        for write in flow.writes:
            result = write.result
            if result in needed and (has_one_loop or not self._is_cheap(result)):
                self._place_uniform(result) if result.is_uniform else self._fetch(result)
            if write in stored and write.tensor.count is not None:
                self._wait_for([result])
                line = Line(Action.STORE, result, [self._fetch(result)], write.tensor)
                self.stages[self._current].loop.append(line)
        singles = [each for each in kept if each.tensor.count is None]
        last = self._stage(self._current + 1).before
        last += [Line(Action.STORE, each.result, [self._fetch(each.result)], each.tensor) for each in singles]

    def _stage(self, index: int) -> Stage:
        self.stages += (Stage() for _ in range(index + 1 - len(self.stages)))
        return self.stages[index]

    def _is_cheap(self, result: Result) -> bool:
        """A converted input that stays as it is can be made wherever it is needed."""
        source = result.args[0] if result.has(Trait.CONVERTS) and not result.is_uniform else None
        tensor = source.tensor if isinstance(source, Result) and source.call is None else None
        return tensor is not None and not any(each.tensor.starts_with(tensor) for each in self._flow.writes)

    def _place_uniform(self, result: Result) -> tuple[Line, int]:
        """Its line, and the first stage that has it."""
        if result in self._uniform:
            return self._uniform[result]
        if result.has(Trait.REDUCES):
            args, start = self._arguments(result), Line(Action.START, result)
            added = Line(Action.ACCUMULATE, result, args)
            self.stages[self._current].before.append(start)
            self.stages[self._current].loop.append(added)
            line, ready = Line(Action.FINISH, result, [added]), self._current + 1
        else:
            placed = [self._place_uniform(each) if isinstance(each, Result) else (each, 0) for each in result.args]
            action, tensor = (Action.COMPUTE, None) if result.call else (Action.LOAD, result.tensor)
            line, ready = (
                Line(action, result, [each for each, _ in placed], tensor),
                max([0, *(at for _, at in placed)]),
            )
        self._stage(ready).before.append(line)
        self._uniform[result] = line, ready
        return line, ready

    def _wait_for(self, args: Sequence[Result | Scalar]) -> None:
        uniform = (each for each in args if isinstance(each, Result) and each.is_uniform)
        ready = max((self._place_uniform(each)[1] for each in uniform), default=0)
        if ready > self._current:
            self._current, self._in_loop = ready, {}

    def _arguments(self, result: Result) -> list[Line | Scalar]:
        self._wait_for(result.args)
        return [self._fetch(each) if isinstance(each, Result) else each for each in result.args]

    def _fetch(self, result: Result) -> Line:
        if result.is_uniform:
            return self._place_uniform(result)[0]
        if result in self._in_loop:
            return self._in_loop[result]
        if result.call is not None and (result not in self._done or self._is_cheap(result)):
            line = Line(Action.COMPUTE, result, self._arguments(result))
        else:
            assert result.tensor is not None
            if result.is_mask:
                raise Refusal(f"the comparison on line {result.tensor.op.span.line} is needed beyond a reduction")
            self.spilled.update(each for each in self._flow.writes if each.result is result)
            line = Line(Action.LOAD, result, (), result.tensor)
        self._done.add(result)
        self._in_loop[result] = line
        self.stages[self._current].loop.append(line)
        return line
