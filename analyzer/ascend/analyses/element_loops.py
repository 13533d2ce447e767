"""Finds scalar loops that do to evenly spaced elements what a few vector calls or a copy would."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.ascend.analyses.element_streams import (
    SCALAR_ACCESSES,
    address_of,
    first_offset,
    is_consecutive,
    is_on_a_block,
    streams_of,
)
from kernlint.analyzer.ascend.analyses.scalar_loops import scalar_loops
from kernlint.analyzer.ascend.analyses.unrolled_loops import unrolled_before
from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind, Returns, call_named, scalar_call_named
from kernlint.analyzer.ascend.api.scalar_forms import FUNCTION_FORMS
from kernlint.analyzer.ascend.ir.conditions import mostly_makes_fewer
from kernlint.analyzer.ascend.ir.cores import cores_passing
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Call, Jump, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.call_graph import definitions, names_called, reached_from
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import COMPARISONS, CONVERSIONS, Opcode
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.values import Carried, Value, walk_all

FEWEST_ELEMENTS = 32
"""Below this, starting the vector calls and waiting for them takes about as long as the loop."""
_QUOTIENTS = (Opcode.DIV, Opcode.CEIL_DIV)
_SCALAR_ONLY = (Opcode.MOD, Opcode.BIT_XOR)
_OF_A_RUNNING_RESULT = (Opcode.ADD, Opcode.SUB, Opcode.SELECT, Opcode.MIN, Opcode.MAX, *COMPARISONS, *CONVERSIONS)


@dataclass(frozen=True)
class ElementLoop:
    kernel: Kernel
    loop: Loop
    streams: list[Op]
    """The accesses that move on with each pass."""
    unrolled: Loop | None = None
    """A loop before it that makes most of its passes, several at a time."""


def element_loops(kernel: Kernel) -> Iterator[ElementLoop]:
    for loop in scalar_loops(kernel):
        ops = loop.ops()
        if not ops or any(op.kind not in SCALAR_ACCESSES and op.name not in FUNCTION_FORMS for op in ops):
            continue
        streams = streams_of(loop)
        if not streams or ends_early(loop) or not _is_long(loop, kernel) or not _is_lanewise(loop):
            continue
        unrolled = unrolled_before(loop)
        is_meant = _is_fallback(loop, kernel) or (unrolled is None and _is_an_edge(loop, streams))
        if not is_meant and not is_on_a_cube_core(loop, kernel):
            yield ElementLoop(kernel, loop, streams, unrolled)


def ends_early(loop: Loop) -> bool:
    return any(jump.node.kind != "continue" for jump in loop.jumps)


def is_on_a_cube_core(loop: Loop, kernel: Kernel) -> bool:
    """Such a core has no vector unit and no UB."""
    functions = (each.function for each in loop.ancestors() if isinstance(each, Call) and each.function)
    if any("__cube__" in kernel.unit.symbols.specifiers(each) for each in functions):
        return True
    earlier = (arm for branch in kernel.branches for arm in branch.events if branch.order < loop.order)
    returning = [arm for arm in earlier if isinstance(arm, Arm) and arm.events and isinstance(arm.events[-1], Jump)]
    left = (arm for arm in returning if arm.parent and arm.parent.parent and loop.is_inside(arm.parent.parent))
    return "vector" not in loop.cores.intersection(*(cores_passing(arm.condition, not arm.taken) for arm in left))


def _is_long(loop: Loop, kernel: Kernel) -> bool:
    assert loop.trips is not None
    is_over_cores = scalar_call_named(loop.trips.bare.name).returns in (Returns.CORE_INDEX, Returns.CORE_COUNT)
    is_long = not mostly_makes_fewer(loop, FEWEST_ELEMENTS, kernel.unit.options.bounds)
    return is_long and not (is_over_cores or _is_padding(loop.trips) or _is_within_a_block(loop.trips))


def _is_an_edge(loop: Loop, streams: list[Op]) -> bool:
    """Whether it is scalar on purpose: it takes the rest of something, a window, or elements off a block's boundary."""
    assert loop.counter is not None
    start = loop.counter.args[0]
    in_ub = (op for op in streams if address_of(op).memory.space == "ubuf")
    offsets = [first_offset(op, loop) for op in in_ub if is_consecutive(op, loop)]
    if start.const is None:
        outer = loop.loops[0].counter if loop.loops else None
        is_window = outer is not None and outer.args[0].const is None and not any(op.writes for op in streams)
        if start.bare.op is Opcode.AFTER or is_window:
            return True
    stored = [arg for op in streams if op.writes for arg in op.args[-1:] if isinstance(arg, Value)]
    only_moves = bool(stored) and all(each.bare.op is Opcode.LOAD or not loop.changes(each) for each in stored)
    is_gathered = any(address_of(op).memory.space == "ubuf" and not is_consecutive(op, loop) for op in streams)
    return ((only_moves or is_gathered) and not all(map(is_on_a_block, offsets))) or _takes_a_rest(loop)


def _takes_a_rest(loop: Loop) -> bool:
    """Whether it covers what lies between some `n` and `n / k * k`, or runs only for a count below some unit."""
    assert loop.counter is not None
    sides = loop.condition.bare.args if loop.condition else ()
    for limit in (each for each in sides if each.const is None and not loop.changes(each)):
        if _rounds(loop.counter.args[0], limit) or (limit.bare.op is Opcode.SUB and _rounds(*limit.bare.args[::-1])):
            return True
        tests = [arm.condition.bare for arm in loop.guards[:1] if arm.taken and arm.call is loop.call]
        tests += [side.bare for each in tests if each.op is Opcode.AND for side in each.args]
        units = (each.args[1] for each in tests if each.op is Opcode.LT and each.args[0].bare is limit.bare)
        if not all(each.exceeds(FEWEST_ELEMENTS) for each in units):
            return True
    return False


def _rounds(value: Value, total: Value) -> bool:
    products = (each.args for each in value.walk() if each.op is Opcode.MUL)
    rounded = ((quotient.bare, unit) for pair in products for quotient, unit in (pair, pair[::-1]))
    quotients = (each for each, unit in rounded if each.op in _QUOTIENTS and equal(each.args[1], unit))
    return any(equal(part, total) for part in walk_all(each.args[0] for each in quotients))


def _is_padding(trips: Value) -> bool:
    """`RoundUp(n, k) - n`, and `n - RoundDown(n, k)`."""
    total = polynomial_of(trips)
    for atom in total.atoms():
        if atom.op in (Opcode.DIV, Opcode.CEIL_DIV):
            number, unit = atom.operands
            rest = number - Polynomial.of(atom) * unit
            if total in (rest, -rest):
                return True
    return False


def _is_within_a_block(trips: Value) -> bool:
    """`32 / sizeof(T)`."""
    atom = polynomial_of(trips).atom
    return atom is not None and atom.op is Opcode.DIV and atom.operands[0].constant == BLOCK_BYTES


def _results(loop: Loop) -> tuple[list[Value], list[Value], dict[Carried, Value]]:
    """What a pass stores, what it tests, and what it hands on besides its position."""
    stored = [arg for op in loop.ops(OpKind.SET_VALUE) for arg in op.args[-1:] if isinstance(arg, Value)]
    tests = [each.condition for each in loop.walk() if isinstance(each, Branch)]
    return stored, tests, {each: last for each, last in loop.following.items() if each.step is None}


def only_hands_on_totals(loop: Loop) -> bool:
    """Whether a pass hands the next nothing but its position, sums and extrema."""
    stored, tests, running = _results(loop)
    for carried, last in running.items():
        others = [value for each, value in running.items() if each is not carried]
        others += () if carried in last.walk() else tests
        if carried in walk_all([*stored, *others]) or not _only_accumulates(carried, last):
            return False
    return True


def _is_lanewise(loop: Loop) -> bool:
    """Whether passes need nothing of each other, and compute what vectors can."""
    stored, tests, running = _results(loop)
    if not loop.ops(OpKind.SET_VALUE) and not any(each in last.walk() for each, last in running.items()):
        return False
    if not only_hands_on_totals(loop):
        return False
    if any(each.bits and loop.changes(each) and not each.is_loaded for each in stored):
        return False  # A table of indices, which is made once.
    functions = {op.result for op in loop.ops() if op.name in FUNCTION_FORMS}
    for value in _computed([*stored, *tests, *running.values()], loop):
        is_integer_division = value.op is Opcode.DIV and value.bits is not None
        if value.op in _SCALAR_ONLY or is_integer_division or (value.op is Opcode.UNKNOWN and value not in functions):
            return False
        if value.op in COMPARISONS and not value.is_loaded:
            return False  # A test of the position: the loop has several parts, or a stencil's edges.
    return not _indexes_an_array(loop)


def _computed(results: list[Value], loop: Loop) -> Iterator[Value]:
    """What a pass computes on the way to some results, apart from addresses."""
    pending, seen = list(results), set[Value]()
    while pending:
        value = pending.pop()
        if value not in seen and loop.changes(value):
            seen.add(value)
            yield value
            pending += () if value.op in (Opcode.LOAD, Opcode.CARRIED) else value.args


def _only_accumulates(carried: Carried, last: Value) -> bool:
    dependent: set[Value] = {carried}
    for value in sorted(last.walk(), key=lambda each: each.depth):
        if not dependent.isdisjoint(value.args):
            if value.op not in _OF_A_RUNNING_RESULT:
                return False
            dependent.add(value)
    terms = (arg for each in dependent if each is not carried for arg in each.args[-2:] if arg not in dependent)
    return last not in dependent or (carried.bits != 64 and any(each.is_loaded for each in terms))


def _indexes_an_array(loop: Loop) -> bool:
    """The trace has no events for a C array, and the vector unit cannot reach one."""
    accesses = {op.node.target if isinstance(op.node, syntax.Assign) else op.node for op in loop.ops()}
    for node in loop.node.body.walk():
        if isinstance(node, syntax.Index) and node not in accesses:
            names = {each.name for each in node.index.walk() if isinstance(each, syntax.Name)}
            if names & loop.node.assigned:
                return True
    return False


def _is_fallback(loop: Loop, kernel: Kernel) -> bool:
    """Whether vector code falls back on it: for other types, chips, addresses or strides, NaN, or a full UB."""
    if loop.guards and loop.guards[0].condition.is_loaded and loop.guards[0].call is loop.call:
        test = loop.guards[0].condition
        if any(each.op is Opcode.NE and each.args[0].bare is each.args[1].bare for each in test.walk()):
            return True
    function = loop.call.function if loop.call else None
    rooms = {arm.condition.bare for each in kernel.allocations for arm in each.op.guards[:1] if arm.taken}
    failed = (each for arm in loop.guards if not arm.taken for each in arm.condition.walk() if each.op is Opcode.LE)
    exceeds_a_limit = any(each in rooms or _is_a_stride(each.args[0], loop) for each in failed)
    for node in function.body.block.walk() if function else ():
        if isinstance(node, syntax.If) and node.otherwise and node.otherwise.start <= loop.node.start < node.end:
            is_guard = node.kind in ("constexpr", "directive") or "%" in node.condition.text or exceeds_a_limit
            if is_guard and _makes_tensor_calls(node.then, kernel.unit.symbols):
                return True
    return False


def _is_a_stride(value: Value, loop: Loop) -> bool:
    refs = map(address_of, loop.ops(*SCALAR_ACCESSES))
    return any(loop.stride(ref.offset) == polynomial_of(value) * polynomial_of(size_of(ref.element)) for ref in refs)


def _makes_tensor_calls(statement: syntax.Stmt, symbols: Symbols) -> bool:
    callees = (each.callee for each in statement.walk() if isinstance(each, syntax.CallExpr))
    names = {each.name for each in callees if isinstance(each, syntax.Name)}
    names |= names_called(reached_from(symbols, [each for name in names for each in definitions(symbols, name)]))
    return any(call_named(name).kind is OpKind.COMPUTE for name in names)
