"""Finds sums and stores that are unrolled by hand, and that a plain loop then finishes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping

from kernlint.analyzer.ascend.analyses.element_streams import SCALAR_ACCESSES, address_of
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import COMPARISONS, CONVERSIONS, Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.values import Carried, Value, without_copies

_MOST_PASSES = 16
_OPERATORS = (
    Opcode.ADD,
    Opcode.SUB,
    Opcode.MUL,
    Opcode.DIV,
    Opcode.NEG,
    Opcode.SELECT,
    Opcode.MIN,
    Opcode.MAX,
    *COMPARISONS,
    *CONVERSIONS,
)


class _Unlike(Exception):
    """A loop does more than store or add up terms of its elements."""


def unrolled_before(rest: Loop) -> Loop | None:
    """The loop just before, if each pass stores, or adds to the same sums, what several passes of `rest` would.

    It may keep a sum in parts, which are added up for `rest` to go on from.
    """
    events = rest.parent.events if rest.parent and rest.node.init is None else []
    first = events[events.index(rest) - 1] if events and events[0] is not rest else None
    if (
        not isinstance(first, Loop)
        or rest.counter is None
        or not (rest.counter.step and rest.counter.step.is_exactly(1))
    ):
        return None
    moving = {each: first.carried.get(cell) for cell, each in rest.carried.items() if each.step is not None}
    counter = moving[rest.counter]
    passes = counter.step.integer or 0 if counter and counter.step else 0
    if not 1 < passes <= _MOST_PASSES or not all(map(_only_sets_its_results, (first, rest))):
        return None
    # Where the rest would stand in the first of the passes that an unrolled one makes.
    same = {rest.iteration: polynomial_of(first.iteration) * passes}
    for own, other in moving.items():
        if (
            other is None
            or other.step is None
            or own.step is None
            or (own.bits or 0) < 32
            or _left_by(first, own.args[0]) is not other
        ):
            return None
        if polynomial_of(other.step) != polynomial_of(own.step) * passes:
            return None
        same[own.args[0].bare] = polynomial_of(other.args[0])
    totals: dict[Carried | None, Carried] = {each: each for each in rest.carried.values() if each not in moving}
    if len(stores := rest.ops(OpKind.SET_VALUE)) > 1 or (stores and totals):
        return None  # The order of the accesses within a pass could matter.
    parts = [(part, total) for total in totals.values() for part in parts_of(total, first)]
    if Counter([*moving.values(), *(part for part, _ in parts)]) != Counter(first.carried.values()):
        return None
    try:
        shifted = ({**same, rest.iteration: same[rest.iteration] + each} for each in range(passes))
        one_by_one = sum((_terms(rest, totals, each) for each in shifted), Counter[Hashable]())
        return first if _terms(first, dict(parts), {}) == one_by_one else None
    except _Unlike:
        return None


def parts_of(total: Carried, unrolled: Loop) -> list[Carried | None]:
    """The variables of the unrolled loop whose sum the rest starts from. None stands for any other term."""
    return [_left_by(unrolled, each) for each in _addends(total.args[0], total)]


def _left_by(loop: Loop, value: Value) -> Carried | None:
    """The variable that a value is, as a loop has left it."""
    value = without_copies(value)
    ends = loop.following.items() if value.op is Opcode.AFTER else ()
    return next((each for each, last in ends if last is value.args[1]), None)


def _only_sets_its_results(loop: Loop) -> bool:
    if not all(isinstance(each, Op) and each.kind in SCALAR_ACCESSES for each in loop.walk()):
        return False
    nodes = list(loop.node.walk())
    if not loop.node.condition or any(isinstance(each, syntax.Assign) for each in loop.node.condition.walk()):
        return False
    names = {prefix + cell.name for cell in loop.carried for prefix in ("", "this->")}
    own = {
        each.name for each in nodes if isinstance(each, syntax.Variable) and not (each.static or each.type.reference)
    }
    accesses = {op.node for op in loop.ops()}
    targets = {each.target.text for each in nodes if isinstance(each, syntax.Assign) and each.target not in accesses}
    calls = (each for each in nodes if isinstance(each, syntax.CallExpr) and each not in accesses)
    is_plain = not any(type(each) in (syntax.Stmt, syntax.Unsupported, syntax.Lambda) for each in nodes)
    return is_plain and targets <= names | own and all(each.callee.text in ARITHMETIC for each in calls)


def _terms(
    loop: Loop, totals: Mapping[Carried | None, Carried], same: Mapping[Value, Polynomial[Atom]]
) -> Counter[Hashable]:
    """What a pass stores, and adds to each variable's total, with some values in its addresses replaced."""
    reads = {op.result: op for op in loop.ops(OpKind.GET_VALUE)}

    def place(op: Op) -> Hashable:
        ref = address_of(op)
        moving = (each for each in ref.offset.walk() if each.op in CONVERSIONS and loop.changes(each))
        if any((each.bits or 32) < 32 for each in moving) or loop.stride(ref.offset) is None:
            raise _Unlike
        offset = polynomial_of(ref.offset).substituted(lambda atom: same.get(atom.value, Polynomial.of(atom)))
        return ref.memory, str(ref.element), offset

    def form(value: Value) -> Hashable:
        value = without_copies(value)
        if value in reads:
            return place(reads[value])
        if value.op in _OPERATORS:
            return value.op, value.type, value.name * (value.type is None), *map(form, value.args)
        if loop.changes(value):
            raise _Unlike
        return value if value.const is None else (repr(value.const), value.type)

    found = Counter[Hashable]()
    for op in loop.ops(OpKind.SET_VALUE):
        if not isinstance(stored := op.args[-1], Value):
            raise _Unlike
        found[place(op), form(stored)] += 1
    for carried in (each for each in loop.carried.values() if each.step is None):
        addends = _addends(loop.following[carried], carried)
        if addends.count(carried) != 1:
            raise _Unlike
        found.update((totals[carried], form(each)) for each in addends if each is not carried)
    return found


def _addends(value: Value, total: Value) -> list[Value]:
    value = without_copies(value)
    is_sum = value.op is Opcode.ADD and value.type is total.type and total.type is not None
    return [each for side in value.args for each in _addends(side, total)] if is_sum else [value]
