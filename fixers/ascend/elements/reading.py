"""Traces a loop's function again with concrete types, and notes how its author spells what the passes share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kernlint.analyzer.ascend.api import IGNORED_CALLS, OpKind
from kernlint.analyzer.ascend.api.scalar_forms import FUNCTION_FORMS
from kernlint.analyzer.ascend.ir.events import Call, Loop, Op, Region
from kernlint.analyzer.ascend.ir.objects import Cell, ClassInstance, Held, Object, Ref
from kernlint.analyzer.ascend.tracing.assuming import AssumingTracer
from kernlint.analyzer.ascend.tracing.calls import Arguments
from kernlint.analyzer.ascend.tracing.expressions import scalar
from kernlint.analyzer.ascend.tracing.state import OutOfBudget
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.symbolic.opcodes import DIVISIONS, Opcode
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.writing import with_parentheses, words
from kernlint.fixers.registry import Refusal

_BUDGET = 200_000


@dataclass
class Reading:
    """One pass of the loop, for any arguments of its function."""

    loop: Loop
    symbols: Symbols
    assigned: set[Cell] = field(default_factory=set)
    """The variables from outside the pass that it assigns."""
    spellings: dict[Held, str] = field(default_factory=dict)
    """Expressions that mean the same just before the loop."""
    tensors: dict[Op, Ref] = field(default_factory=dict)
    """What each access indexes."""
    names: dict[Cell, str] = field(default_factory=dict)
    """For the variables that can be assigned in the loop's place, and that its header leaves alone."""
    divisions: set[Value] = field(default_factory=set)
    """Those in a pass that divide integers by what may be 0."""


def read(run: Loop, symbols: Symbols, assumed: Mapping[str, Type]) -> Reading | None:
    """`assumed` stands in for types that the run leaves open. None if the loop is not compiled with these."""
    call = run.call
    if call is None or call.function is None:
        raise Refusal("the loop is inside a macro or lambda")
    tracer = _PassTracer(symbols, run.node, assumed)
    try:
        tracer.start(call, call.function)
    except _Done as done:
        return done.reading
    except OutOfBudget:
        raise Refusal("the code before the loop is too large to follow") from None
    return None


@dataclass
class _Done(Exception):
    reading: Reading


class _PassTracer(AssumingTracer):
    def __init__(self, symbols: Symbols, loop: syntax.LoopStmt, assumed: Mapping[str, Type]) -> None:
        super().__init__(symbols)
        self._target, self.assumed = loop, assumed
        self._outer: dict[str, Cell | Type] | None = None
        """What names mean just before the loop, once the trace is inside it."""
        self._this: Object | None = None
        self._home = self.frame
        """The scope of the loop's function."""
        self._in_header: set[Cell] = set()
        self._divisions: set[Value] = set()
        self._written: list[tuple[Held, syntax.Expr, list[Cell]]] = []
        self._assigned: set[Cell] = set()
        self._tensors: dict[Op, Ref] = {}

    def start(self, call: Call, function: Function) -> None:
        """Only types are handed on from the run, so that the rewrite holds for all other arguments."""
        self.begin(call.node, _BUDGET)
        classes = tuple(
            ClassInstance(each.record, {name: self._opened(held) for name, held in each.bindings.items()})
            for each in (call.this.classes if call.this else ())
        )
        if call.this is not None:
            kind, unseen = call.this.type, call.this.has_unseen_base
            self._this = Object("record", call.this.name, kind, 0, classes=classes, has_unseen_base=unseen)
        owner = self.symbols.owner(function)
        first = next((index for index, each in enumerate(classes) if each.record is owner), 0)
        given = (call.bindings.get(each.name) for each in function.template)
        args = [
            self.concrete(held) if isinstance(held, Type) else Value(Opcode.SYMBOL, name=each.name)
            for each, held in zip(function.template, given, strict=True)
        ]
        self.follow(Call(call.node, function, self._this, False), None, classes[first:], args)

    def _opened(self, held: Cell | Type) -> Cell | Type:
        if isinstance(held, Type):
            return self.concrete(held)
        return Cell(held.name, held.type, Value(Opcode.SYMBOL, (), held.type.scalar, name=held.name), 0)

    def _loop(self, node: syntax.LoopStmt) -> bool:
        if node is not self._target:
            return super()._loop(node)
        self._outer, self._home, start, first = dict(self.frame.names), self.frame, self.clock, len(self.region.events)
        super()._loop(node)
        *header, loop = self.region.events[first:]
        assert isinstance(loop, Loop)
        ops = (op for each in header for op in (each.ops() if isinstance(each, Region) else [each]))
        if any(isinstance(op, Op) and op.kind is not OpKind.GET_VALUE for op in ops):
            raise Refusal("the loop's header does other work too")
        assigned = {cell for cell in self._assigned if cell.born <= max(start, loop.order)}
        spellings: dict[Held, str] = {}
        for held, expr, cells in self._written:
            value = held.offset if isinstance(held, Ref) else held
            if isinstance(value, Value) and not loop.changes(value) and assigned.isdisjoint(cells):
                spellings.setdefault(held, " ".join(expr.file.code[slice(*with_parentheses(expr))].decode().split()))
        raise _Done(Reading(loop, self.symbols, assigned, spellings, self._tensors, self._names(), self._divisions))

    def _names(self) -> dict[Cell, str]:
        outer, fields = self._outer or {}, self._this.fields if self._this else {}
        for name in fields if self._this else ():
            owners = self.symbols.members_named(name).keys() & {each.record for each in self._home.classes}
            if len(owners) > 1:
                raise Refusal(f"the class and its base each have a `{name}`")
        names = {cell: f"this->{name}" if name in outer else name for name, cell in fields.items()}
        names |= {cell: name for name, cell in outer.items() if isinstance(cell, Cell)}
        return {cell: name for cell, name in names.items() if cell not in self._in_header}

    def _means_the_same(self, node: syntax.Expr) -> bool:
        """A helper may have another namespace or class than the loop."""
        names = [each for each in node.walk() if isinstance(each, syntax.Name)]
        meant = [self.declarations(each)[0] for each in names]
        with self.inside(self._home):
            return meant == [self.declarations(each)[0] for each in names]

    def _note(self, held: Held, node: syntax.Expr) -> None:
        if self._outer is None or any(isinstance(each, syntax.Assign) for each in node.walk()):
            return
        if node.text in ("++", "--"):  # It stands for the 1 that is added.
            return
        names = [name for name, _, _ in words(node.file, node.start, node.end)]
        is_visible = all(self.frame.names.get(name) is self._outer.get(name) for name in names)
        is_here = self._target.start <= node.start < self._target.end and node.file is self._target.file
        is_beside = not names or (self.frame.this is self._this and node.file is self._target.file)
        if is_visible and (is_here or (is_beside and self._means_the_same(node))):
            fields = self._this.fields if self._this else {}
            members = [each.member.name for each in node.walk() if isinstance(each, syntax.Member)]
            cells = (self._outer.get(name) or fields.get(name) for name in (*names, *members))
            self._written.append((held, node, [cell for cell in cells if isinstance(cell, Cell)]))

    def evaluate(self, node: syntax.Expr) -> Held:
        held = super().evaluate(node)
        self._note(held, node)
        if self._outer is not None and isinstance(held, Value) and getattr(node, "op", "") in ("/", "%"):
            own = (each for each in held.walk() if each.node is node and each.op in DIVISIONS)
            self._divisions.update(each for each in own if not each.is_float and each.args[1].const is None)
        return held

    def read(self, place: Cell | Held, node: syntax.Expr) -> Held:
        held = super().read(place, node)
        self._note(held, node)
        return held

    def _evaluate_arguments(self, nodes: Sequence[syntax.Expr]) -> Arguments:
        values, cells = super()._evaluate_arguments(nodes)
        for value, node in zip(values, nodes, strict=True):
            self._note(value, node)
        return values, cells

    def store(self, cell: Cell, value: Held) -> None:
        super().store(cell, value)
        if self._outer is not None:
            self._assigned.add(cell)

    def run(self, node: syntax.Stmt) -> bool:
        if self._outer is not None and type(node) is syntax.Stmt and node.text.strip() != ";":
            raise Refusal(f"the statement on line {node.span.line} cannot be followed")
        goes_on = super().run(node)
        if node is self._target.init:
            self._in_header = set(self._assigned)
        return goes_on

    def call(self, node: syntax.CallExpr) -> Held:
        callee = node.callee
        if self._outer is not None and isinstance(callee, syntax.Name):
            if callee.name in IGNORED_CALLS:
                raise Refusal(f"the loop calls `{callee.name}` for each element")
            if callee.name in FUNCTION_FORMS and len(node.args) == 1 and not self.symbols.named(callee.name):
                argument = scalar(self.evaluate(node.args[0]))
                return Value(Opcode.CALL, (argument,), argument.type, node, callee.name)
        return super().call(node)

    def _call_method(self, node: syntax.CallExpr, owner: Held, cell: Cell | None, name: syntax.Name) -> Held:
        result, last = super()._call_method(node, owner, cell, name), self._last_op()
        if isinstance(owner, Ref) and last is not None and last.node is node and last.args:
            self._tensors[last] = owner
        return result

    def _assign(self, node: syntax.Assign) -> Held:
        result, last = super()._assign(node), self._last_op()
        if self._outer is None:
            return result
        if last is not None and last.node is node:
            raise Refusal(f"line {node.span.line} goes through a raw pointer, and the model cannot time that")
        if last is not None and last.node is node.target:  # `tensor(i) = x`
            return result
        if not isinstance(node.target, syntax.Name | syntax.Member) or not isinstance(self.place(node.target), Cell):
            raise Refusal(f"line {node.span.line} assigns to something other than a variable or a tensor's element")
        return result
