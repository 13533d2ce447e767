"""Finds sums that are unrolled by hand, and that a plain loop then finishes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import ARITHMETIC, size_of
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, Opcode
from kernlint.analyzer.symbolic.values import Value, without_copies

_MOST_PASSES = 16
_OPERATORS = (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.DIV, Opcode.NEG, *CONVERSIONS)


class _Unlike(Exception):
    """A loop does more than add up terms of its elements."""


def unrolled_before(rest: Loop) -> Loop | None:
    """The loop just before, if each of its passes adds to the same sums what several passes of `rest` would."""
    events = rest.parent.events if rest.parent and rest.node.init is None else []
    first = events[events.index(rest) - 1] if events and events[0] is not rest else None
    if not isinstance(first, Loop) or first.carried.keys() != rest.carried.keys():
        return None
    counters = [(each, first.carried[cell]) for cell, each in rest.carried.items() if each.step is not None]
    if len(counters) != 1 or counters[0][0] is not rest.counter or (counters[0][0].bits or 0) < 32:
        return None
    step = counters[0][1].step
    passes = step.integer or 0 if step and rest.counter.step and rest.counter.step.is_exactly(1) else 0
    if not 1 < passes <= _MOST_PASSES or not all(map(_only_sets_its_sums, (first, rest))):
        return None
    try:
        one_by_one = sum((_terms(rest, counters[0][0], shift) for shift in range(passes)), Counter[Hashable]())
        return first if _terms(first, counters[0][1], 0) == one_by_one else None
    except _Unlike:
        return None


def _only_sets_its_sums(loop: Loop) -> bool:
    if not all(isinstance(each, Op) and each.kind is OpKind.GET_VALUE for each in loop.walk()):
        return False
    nodes = list(loop.node.walk())
    if not loop.node.condition or any(isinstance(each, syntax.Assign) for each in loop.node.condition.walk()):
        return False
    names = {prefix + cell.name for cell in loop.carried for prefix in ("", "this->")}
    own = {
        each.name for each in nodes if isinstance(each, syntax.Variable) and not (each.static or each.type.reference)
    }
    targets = {each.target.text for each in nodes if isinstance(each, syntax.Assign)}
    accesses = {op.node for op in loop.ops()}
    calls = (each for each in nodes if isinstance(each, syntax.CallExpr) and each not in accesses)
    is_plain = not any(type(each) in (syntax.Stmt, syntax.Unsupported, syntax.Lambda) for each in nodes)
    return is_plain and targets <= names | own and all(each.callee.text in ARITHMETIC for each in calls)


def _terms(loop: Loop, counter: Value, shift: int) -> Counter[Hashable]:
    """What the pass `shift` after the one at some value of the counter adds to each sum."""
    reads = {op.result: op for op in loop.ops(OpKind.GET_VALUE)}

    def form(value: Value) -> Hashable:
        value = without_copies(value)
        if value in reads:
            ref = reads[value].reads[0]
            if any((each.bits or 32) < 32 for each in ref.offset.walk() if each.op is Opcode.CAST):
                raise _Unlike
            size = polynomial_of(size_of(ref.element))
            base = polynomial_of(ref.offset) - polynomial_of(counter) * size
            if any(loop.changes(atom.value) for atom in base.atoms()):
                raise _Unlike
            return ref.memory, str(ref.element), base + size * shift
        if value.op in _OPERATORS:
            return value.op, value.type, value.name * (value.type is None), *map(form, value.args)
        if loop.changes(value):
            raise _Unlike
        return value if value.const is None else (repr(value.const), value.type)

    found = Counter[Hashable]()
    for cell, carried in loop.carried.items():
        addends = _addends(loop.following[carried], carried) if carried is not counter else [carried]
        if addends.count(carried) != 1:
            raise _Unlike
        found.update((cell, form(each)) for each in addends if each is not carried)
    return found


def _addends(value: Value, total: Value) -> list[Value]:
    value = without_copies(value)
    is_sum = value.op is Opcode.ADD and value.type is total.type and total.type is not None
    return [each for side in value.args for each in _addends(side, total)] if is_sum else [value]
