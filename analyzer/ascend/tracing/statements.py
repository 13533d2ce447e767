"""Runs statements. Both arms of an undecided branch run, and a loop runs one pass that stands for all."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from kernlint.analyzer.ascend.ir.events import Arm, Branch, Call, Jump, Loop, Region
from kernlint.analyzer.ascend.ir.objects import Cell, Held, Memory, Object, Ref
from kernlint.analyzer.ascend.tracing.expressions import Expressions, scalar
from kernlint.analyzer.ascend.tracing.state import Exit, JumpTarget, OutOfBudget, either, either_memory
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.syntax import Stmt
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import MIRRORED, Opcode
from kernlint.analyzer.symbolic.scalars import INT64
from kernlint.analyzer.symbolic.values import ONE, Carried, Value, unknown

_MIRRORED = MIRRORED | {Opcode.NE: Opcode.NE}
_MAX_EXITS = 32


@dataclass(slots=True)
class _Pass:
    """A loop's pass that is under way."""

    loop: Loop
    mark: int
    lacking: dict[Cell, bool] = field(default_factory=dict)
    """Variables that this loop must carry too, as running its inner loops has shown."""


class Statements(Expressions):
    def __init__(self, symbols: Symbols) -> None:
        super().__init__(symbols)
        self._carried_by: dict[syntax.LoopStmt, dict[Cell | str, bool]] = {}
        self._passes: list[_Pass] = []
        self._outputs: dict[str, set[int]] = {}
        self._assignments: dict[Function, frozenset[str]] = {}
        self._runners: dict[type, Callable[[Any], object]] = {
            syntax.Declaration: self._declare,
            syntax.Block: self._block,
            syntax.If: self._if,
            syntax.LoopStmt: self._loop,
            syntax.JumpStmt: self._jump,
            syntax.Alias: self._alias,
            Stmt: lambda _: None,
        }

    def run(self, node: Stmt) -> bool:
        """Whether control goes on to the next statement."""
        self.clock += 1
        if self.clock > self.deadline:
            raise OutOfBudget
        if type(node) is not syntax.ExprStmt:
            return self._runners[type(node)](node) is not False
        expr = node.expr
        if type(expr) is syntax.CallExpr:
            self.call(expr)
        elif type(expr) is syntax.Name and self._stands_for_code(expr.name):
            self.run_macro(expr)
        else:
            self.evaluate(expr)
        return True

    def run_macro(self, name: syntax.Name) -> None:
        raise NotImplementedError

    def _stands_for_code(self, name: str) -> bool:
        bodies = (macro.body.strip() for macro in self.symbols.macros.get(name, ()))
        return any(body and not body.startswith(b"_Pragma") for body in bodies)

    def _alias(self, node: syntax.Alias) -> None:
        self.frame.names[node.name] = self.resolve_type(node.type)

    def _declare(self, node: syntax.Declaration) -> None:
        for variable in node.variables:
            given = variable.value
            place = self.place(given) if variable.type.reference and given is not None else None
            if not isinstance(place, Cell):
                kind = self.resolve_type(variable.type)
                value = self.initialise(variable, kind) if place is None else place
                place = Cell(variable.name, kind, value, self.clock, variable)
            self.frame.names[variable.name] = place

    def _block(self, node: syntax.Block, scoped: bool = True) -> bool:
        frame, names = self.frame, self.frame.names
        if scoped:
            frame.names = names.copy()
        if node.vector_scope:
            self.enter(Region(node, is_vector=True))
        goes_on = True
        for statement in node.statements:
            if not (goes_on := self.run(statement)):
                break
        if node.vector_scope:
            self.leave()
        frame.names = names
        return goes_on

    def _if(self, node: syntax.If) -> bool:
        condition = scalar(self.evaluate(node.condition), node.condition)
        if condition.const is not None:
            chosen = node.then if condition.const else node.otherwise
            return chosen is None or self.run(chosen)
        branch = Branch(node, condition)
        self.enter(branch)
        outer_names = self.frame.names.copy() if node.kind == "directive" else {}
        arms = Arm(node.then, condition, True), Arm(node.otherwise or node, condition, False)
        then = self._arm(node, node.then, branch, arms[0])
        then_names = self.frame.names.copy() if node.kind == "directive" else {}
        otherwise = self._arm(node, node.otherwise, branch, arms[1])
        self.leave(keep=bool(arms[0].events or arms[1].events))
        if then is not None and otherwise is not None and (then or otherwise):
            self.store_all(self.join(condition, then, otherwise))
        else:
            self.store_all(then or otherwise or {})
        for name, first in then_names.items():
            # What both arms of an `#if` declare is one variable afterwards.
            second = self.frame.names[name]
            if isinstance(first, Cell) and isinstance(second, Cell) and outer_names.get(name) is not first:
                second.value = either(condition, first.value, second.value)
        return then is not None or otherwise is not None

    def _arm(self, node: syntax.If, body: Stmt | None, branch: Branch, arm: Arm) -> dict[Cell, Held] | None:
        """Run an arm and undo it. Returns what it changed, or None if it jumps away."""
        mark = len(self.trail)
        self.enter(arm)
        is_directive = node.kind == "directive"
        if is_directive and isinstance(body, syntax.Block):
            goes_on = self._block(body, scoped=False)
        else:
            goes_on = body is None or self.run(body)
        self.leave()
        changes = self.changes_since(mark, self.clock + 1 if is_directive else branch.order)
        self.undo(mark)
        return changes if goes_on else None

    def _returned(self, value: syntax.Expr) -> Held:
        """`return {a, b};` fills the structure that the function returns."""
        call = self.frame.returns.region if type(value) is syntax.Braces and self.frame.returns else None
        if isinstance(value, syntax.Braces) and value.type is None and isinstance(call, Call) and call.function:
            written = call.function.return_type
            if written is not None and (kind := self.resolve_type(written)).record is not None:
                return self.build(kind, value)
        return self.evaluate(value)

    def _jump(self, node: syntax.JumpStmt) -> bool:
        value = self._returned(node.value) if node.value else None
        target = self.frame.returns if node.kind == "return" else self.frame.breaks if node.kind != "goto" else None
        jump = Jump(node, target.region if target else None)
        if target is None or self.region is not target.region or node.kind != "return":
            self.emit(jump)
        if target is None:
            return True
        condition = ONE
        for region in jump.ancestors():
            if region is target.region:
                break
            if isinstance(region, Arm):
                guard = region.condition if region.taken else CPP.unary(Opcode.NOT, region.condition)
                condition = guard if condition is ONE else CPP.binary(Opcode.AND, guard, condition)
            elif isinstance(region, Loop):
                condition = unknown(node)
                if isinstance(value, Value):
                    value = scalar(_after(value, value, region.iteration.traits, region.node))
        changes = self.changes_since(target.mark, target.region.order)
        if isinstance(value, Object) and value.born >= target.region.order:
            changes |= _members(value)  # A local structure outlives the call that returns it.
        target.exits.append(Exit(condition, changes, value))
        return False

    def merge_exits(self, target: JumpTarget, falls_through: bool) -> Held | None:
        """Merge the paths that reach the end of a region. Returns the value that they return."""
        exits = target.exits
        if not exits or (len(exits) == 1 and not falls_through and exits[0].condition is ONE):
            return exits[0].value if exits else None
        if falls_through:
            exits.append(Exit(ONE, self.changes_since(target.mark, target.region.order), None))
        self.undo(target.mark)
        changes, value = exits[-1].changes, exits[-1].value
        for count, earlier in enumerate(reversed(exits[:-1])):
            condition = earlier.condition if count < _MAX_EXITS and earlier.condition is not ONE else unknown()
            changes = self.join(condition, earlier.changes, changes)
            if earlier.value is not None:
                value = earlier.value if value is None else either(condition, earlier.value, value)
        self.store_all(changes)
        return value

    def _breakable(self, region: Region, body: Stmt) -> bool:
        frame, outer = self.frame, self.frame.breaks
        target = frame.breaks = JumpTarget(region, len(self.trail))
        goes_on = self.run(body)
        frame.breaks = outer
        self.merge_exits(target, goes_on)
        return goes_on or bool(target.exits)

    def _loop(self, node: syntax.LoopStmt) -> bool:
        if node.kind == "do" and isinstance(node.condition, syntax.Number) and not node.condition.value:
            self.enter(Region(node))
            goes_on = self._breakable(self.region, node.body)
            self.leave()
            return goes_on
        frame, names = self.frame, self.frame.names
        frame.names = names.copy()
        if node.init is not None:
            self.run(node.init)
        # Which variables a pass hands on is partly known only once its callees have run; then it is run again.
        carried = self._predict_carried(node)
        while missed := self._pass(node, carried):
            self.region.events.pop()
            carried |= missed
        frame.names = names
        return True

    def _predict_carried(self, node: syntax.LoopStmt) -> dict[Cell, bool]:
        names, this = self.frame.names, self.frame.this
        cells = [names[name] for name in sorted(node.assigned | self._assigned_through(node.calls)) if name in names]
        if this is not None:
            members = self._assigned_by(node.called) | (node.assigned - names.keys())
            cells += (self.member(this, name) for name in sorted(members) if self.in_classes(name, this.classes)[0])
        carried = {cell: True for cell in cells if isinstance(cell, Cell) and _is_counter(cell)}
        for key, same_memory in self._carried_by.get(node, {}).items():
            if isinstance(cell := names.get(key) if isinstance(key, str) else key, Cell):
                carried[cell] = same_memory
        return carried

    def _remember_carried(self, node: syntax.LoopStmt, cells: dict[Cell, bool]) -> None:
        """For the next time that this loop runs. Locals go by name, since every call makes them anew."""
        local_names = {cell: name for name, cell in self.frame.names.items() if isinstance(cell, Cell)}
        self._carried_by.setdefault(node, {}).update(
            {local_names.get(cell, cell): same for cell, same in cells.items()}
        )

    def _assigned_by(self, called: Iterable[str]) -> frozenset[str]:
        """The members that the current class's methods of these names may assign, their callees included."""
        assigned: frozenset[str] = frozenset()
        for name in called:
            for method in self.in_classes(name, self.frame.classes)[0]:
                if isinstance(method, Function) and method.is_definition and not method.has_error:
                    if method not in self._assignments:
                        self._assignments[method] = frozenset()
                        self._assignments[method] = self._assigned_by(method.body.called) | method.body.assigned_outside
                    assigned |= self._assignments[method]
        return assigned

    def _assigned_through(self, calls: syntax.Calls) -> set[str]:
        """The variables that callees take by reference and assign."""
        given = (args[index] for name, args in calls for index in self._out_parameters(name) if index < len(args))
        return {arg.name for arg in given if isinstance(arg, syntax.Name)}

    def _out_parameters(self, name: str) -> set[int]:
        """The positions of the references that every function of this name assigns."""
        if name not in self._outputs:
            self._outputs[name] = set()
            functions = [item for item in self.symbols.named(name) if isinstance(item, Function) and item.is_definition]
            if functions and not any(function.has_error for function in functions):
                self._outputs[name] = set.intersection(*map(self._assigned_references, functions))
        return self._outputs[name]

    def _assigned_references(self, function: Function) -> set[int]:
        references = {each.name: index for index, each in enumerate(function.parameters) if each.type.reference}
        if not references:
            return set()
        assigned = function.body.assigned | self._assigned_through(function.body.calls)
        return {index for name, index in references.items() if name in assigned}

    def _pass(self, node: syntax.LoopStmt, carried: dict[Cell, bool]) -> dict[Cell, bool]:
        """Runs one pass. `carried` maps each variable that passes hand on to whether it stays in one memory.

        Returns the variables that turned out to be missing from `carried`. If there are any, the pass must run again.
        """
        mark, outer_traits, trait = len(self.trail), self.loop_traits, self.next_loop_trait
        loop = Loop(node, Value(Opcode.ITERATION, (), INT64, node, "iteration", traits=trait))
        self.loop_traits |= trait
        self.enter(loop)
        before = {cell: cell.value for cell in carried}
        for cell in carried:
            cell.last_read = self.clock
        for cell, same_memory in carried.items():
            self._carry(loop, cell, same_memory)
        moving = {cell: cell.value for cell, same_memory in carried.items() if not same_memory}
        if node.kind == "range" and isinstance(node.init, syntax.Declaration):
            for variable in node.init.variables:
                kind = self.resolve_type(variable.type)
                self.frame.names[variable.name] = Cell(variable.name, kind, unknown(variable, traits=trait), self.clock)
        loop.following = dict.fromkeys(loop.carried.values(), unknown(node))  # In case the trace stops in this pass.
        current = _Pass(loop, len(self.trail))
        self._passes.append(current)
        loop.condition = scalar(self.evaluate(node.condition)) if node.condition else None
        self._breakable(loop, node.body)
        if node.update is not None:
            self.evaluate(node.update)
        self.leave()
        self.loop_traits = outer_traits
        self._passes.pop()

        missed: dict[Cell, bool] = {}
        for cell, earlier, last_read in reversed(self.trail[current.mark :]):
            if cell.born < loop.order:
                start = before[cell] if cell in carried else earlier
                moved = isinstance(start, Ref) and not (
                    isinstance(cell.value, Ref) and cell.value.memory is start.memory
                )
                missed.pop(cell, None)
                if (carried[cell] and moved) if cell in carried else last_read >= loop.order:
                    missed[cell] = not moved
        last = self.changes_since(mark, loop.order)
        self.undo(mark)
        if missed := current.lacking | missed:
            self._remember_carried(node, missed)
            if not self._outer_pass_repeats(missed):
                return missed
        for cell, top in moving.items():
            first, end = before[cell], last.get(cell)
            if isinstance(top, Ref) and isinstance(first, Ref) and isinstance(end, Ref):
                loop.carried_memories[top.memory] = first.memory, end.memory
        for cell, value in last.items():
            if (at_top := loop.carried.get(cell)) is not None:
                following = loop.following[at_top] = value.offset if isinstance(value, Ref) else scalar(value)
                at_top.step = CPP.step_of(at_top, following)
                if following is at_top and carried[cell]:
                    continue
            self.store(cell, _after(cell.value, value, trait, node))
        _count_trips(loop)
        return {}

    def _outer_pass_repeats(self, missed: dict[Cell, bool]) -> bool:
        """Whether the outer loop must carry one of these too. It is then traced again, and this loop with it."""
        if not self._passes:
            return False
        outer = self._passes[-1]
        settled = {cell for cell, _, _ in self.trail[outer.mark :]} | outer.loop.carried.keys()
        outer.lacking |= {
            cell: same_memory
            for cell, same_memory in missed.items()
            if cell.born < outer.loop.order and cell not in settled and not isinstance(cell.value, Object)
        }
        return bool(outer.lacking)

    def _carry(self, loop: Loop, cell: Cell, same_memory: bool) -> None:
        value = cell.value
        if isinstance(value, Value):
            loop.carried[cell] = Carried(value, loop.iteration, cell.name)
            self.store(cell, loop.carried[cell])
        elif isinstance(value, Ref):
            loop.carried[cell] = Carried(value.offset, loop.iteration, cell.name)
            memory = value.memory if same_memory else Memory(value.memory.space, cell.name)
            self.store(cell, Ref(memory, loop.carried[cell], value.element, value.is_pointer))


def _members(structure: Object) -> dict[Cell, Held]:
    found = {cell: cell.value for cell in structure.fields.values()}
    for inner in [each for each in found.values() if isinstance(each, Object) and each.parent is structure]:
        found |= _members(inner)
    return found


def _is_counter(cell: Cell) -> bool:
    return isinstance(cell.value, Value) or (isinstance(cell.value, Ref) and cell.value.is_pointer)


def _after(before: Held, last: Held, trait: int, node: syntax.LoopStmt) -> Held:
    """What a loop leaves in a variable."""
    if isinstance(before, Value) and isinstance(last, Value):
        left = Value(Opcode.AFTER, (before, last), before.type or last.type, node, last.name)
        left.traits &= trait - 1
        return left
    if isinstance(before, Ref) and isinstance(last, Ref):
        offset = scalar(_after(before.offset, last.offset, trait, node))
        return Ref(either_memory(before.memory, last.memory), offset, last.element, last.is_pointer)
    return either(unknown(node), before, last)


def _count_trips(loop: Loop) -> None:
    test = loop.condition.bare if loop.condition else None
    if test is None or test.op not in _MIRRORED or loop.node.kind == "do" or any(each.is_float for each in test.args):
        return
    for op, (counter, bound) in ((test.op, test.args), (_MIRRORED[test.op], test.args[::-1])):
        counter = counter.bare
        if isinstance(counter, Carried) and counter.iteration is loop.iteration and not loop.changes(bound):
            loop.counter, start, step = counter, counter.args[0], counter.step
            if step is None or step.const == 0 or (op is Opcode.NE and step.const != 1):
                return
            if op in (Opcode.GT, Opcode.GE):
                start, bound, step = bound, start, CPP.unary(Opcode.NEG, step)
            distance = bound if start.const == 0 else CPP.binary(Opcode.SUB, bound, start)
            if start.integer is not None and bound.integer is not None:
                distance = Value(Opcode.CONST, (), INT64, bound.node, const=max(-1, bound.integer - start.integer))
            if op in (Opcode.LE, Opcode.GE):
                distance = CPP.binary(Opcode.ADD, distance, ONE)
            loop.trips = distance if step.const == 1 else CPP.binary(Opcode.CEIL_DIV, distance, step)
            return
