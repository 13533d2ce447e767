"""Branches and returns. A helper that may fail leaves its results behind a choice, which its caller's check undoes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeVar

from kernlint.analyzer.ascend.host.assumptions import Assumptions, literal
from kernlint.analyzer.ascend.host.files import HostSymbols
from kernlint.analyzer.ascend.ir.events import Arm, Call, Region
from kernlint.analyzer.ascend.ir.objects import Cell, Held
from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.ascend.tracing.state import Exit, JumpTarget
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import UNKNOWN_TYPE
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import ONE, Value

_T = TypeVar("_T")
_SUCCESS = {"graphStatus": False, "Status": False, "bool": True}
"""By return type: the truth of the result that usually means success. Only precision depends on it."""


class NotReadable(Exception):
    """The tiling function does something whose effect cannot be bounded. The message says what."""


class HostControl(Tracer):
    symbols: HostSymbols

    def __init__(self, symbols: HostSymbols) -> None:
        super().__init__(symbols)
        self._assumed = Cell("", UNKNOWN_TYPE, Assumptions({}), 0)
        self._implications: dict[tuple[Value, bool], Mapping[Value, bool]] = {}
        self._successes: dict[Region, list[Exit]] = {}
        self._breaks: list[tuple[Region, Value]] = []

    @property
    def assumptions(self) -> Assumptions:
        assert isinstance(self._assumed.value, Assumptions)
        return self._assumed.value

    def assume(self, condition: Value, holds: bool) -> None:
        HostControl.store(self, self._assumed, self.assumptions.given(condition, holds, self._implications))

    def enter(self, region: Region) -> None:
        super().enter(region)
        if isinstance(region, Arm):
            self.assume(region.condition, region.taken)

    def join(self, condition: Value, then: dict[Cell, Held], otherwise: dict[Cell, Held]) -> dict[Cell, Held]:
        then, otherwise = then.copy(), otherwise.copy()
        first, second = (side.pop(self._assumed, self.assumptions) for side in (then, otherwise))
        assert isinstance(first, Assumptions)
        assert isinstance(second, Assumptions)
        return super().join(condition, then, otherwise) | {self._assumed: first.shared_with(second)}

    def only_if(self, condition: Value, holds: bool, action: Callable[[], _T]) -> _T:
        """Runs the part of an expression that a condition guards."""
        mark, start = len(self.trail), self.clock + 1
        self.assume(condition, holds)
        result = action()
        changes = self.changes_since(mark, start)
        self.undo(mark)
        self.store_all(self.join(condition, changes, {}) if holds else self.join(condition, {}, changes))
        return result

    def run_loop(self, node: syntax.LoopStmt) -> bool:
        before = self.assumptions
        goes_on = Tracer.run(self, node)
        if not isinstance(self._assumed.value, Assumptions):
            HostControl.store(self, self._assumed, before)
        return goes_on

    def jump(self, node: syntax.JumpStmt, value: Held | None) -> bool:
        """`value` is what a `return` gives."""
        target = self.frame.returns if node.kind == "return" else self.frame.breaks
        if target is None:
            raise NotReadable(f"`{node.kind}` on line {node.span.line} leads nowhere")
        Tracer.run(self, syntax.JumpStmt(node.file, node.start, node.end, node.kind))
        leaving = target.exits[-1]
        leaving.value = value
        if node.kind != "return":
            self._breaks.append((target.region, leaving.condition))
            return False
        # An earlier `break` or `continue` skips this `return`.
        for region, taken in self._breaks:
            if (region is self.region or self.region.is_inside(region)) and region.is_inside(target.region):
                leaving.condition = CPP.binary(Opcode.AND, CPP.unary(Opcode.NOT, taken), leaving.condition)
        success = _success_of(target.region)
        if success is not None and isinstance(value, Value) and self.assumptions.truth(value) is not (not success):
            assumed = self.assumptions.given(value, success, self._implications)
            changes = {
                cell: assumed.settled(held) if isinstance(held, Value) else held
                for cell, held in leaving.changes.items()
            }
            successful = Exit(leaving.condition, changes | {self._assumed: assumed}, None)
            self._successes.setdefault(target.region, []).append(successful)
        return False

    def merge_exits(self, target: JumpTarget, falls_through: bool) -> Held | None:
        """Each variable becomes `failed ? what any exit leaves : what the successful ones leave`."""
        result = super().merge_exits(target, falls_through)
        successes, success = self._successes.pop(target.region, []), _success_of(target.region)
        is_undecided = isinstance(result, Value) and result.const is None and len(target.exits) > 1
        if not successes or not is_undecided or (falls_through and target.exits[-1].condition is ONE):
            return result
        assert isinstance(result, Value)
        always = self._undone(target)
        if len(successes) > 1:
            super().merge_exits(JumpTarget(target.region, target.mark, successes), False)
        on_success = self._undone(target) if len(successes) > 1 else successes[0].changes
        assumed = on_success[self._assumed]
        assert isinstance(assumed, Assumptions)
        status, positive = literal(result)
        self._implications[status, success == positive] = assumed.known
        self.store_all(self.join(result, on_success, always) if success else self.join(result, always, on_success))
        return result

    def _undone(self, target: JumpTarget) -> dict[Cell, Held]:
        changes = self.changes_since(target.mark, target.region.order)
        self.undo(target.mark)
        return changes


def _success_of(region: Region) -> bool | None:
    returned = region.function.return_type if isinstance(region, Call) and region.function else None
    return _SUCCESS.get(returned.name) if returned and not returned.pointer else None
