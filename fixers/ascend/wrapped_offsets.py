"""What must hold for an offset to mean the same once it is 64 bits wide."""

from collections.abc import Iterator
from functools import partial
from math import inf

from kernlint.analyzer.ascend.ir.events import Branch, Event, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, DIVISIONS, ORDERINGS, Opcode
from kernlint.analyzer.symbolic.polynomials import factors_of
from kernlint.analyzer.symbolic.ranges import MODULAR, Range
from kernlint.analyzer.symbolic.scalars import INT32, INT64, UINT32
from kernlint.analyzer.symbolic.solver import Term, all_of
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.fixers.ascend.proving.overlap import gm_of
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import Scene

_SEES_HIGH_BITS = frozenset({*DIVISIONS, *ORDERINGS, Opcode.SHR})


def no_wrap_is_relied_on(places: set[Span], _use: Event, kernel: Kernel) -> Iterator[Obligation]:
    """`places` are those of the products and variables that are widened. Every use of them counts."""
    following = [value for loop in kernel.loops for value in loop.following.values()]
    addresses = {op: ref.offset for op in kernel.ops() if (ref := gm_of(op))}
    in_addresses = set(walk_all([*addresses.values(), *following]))
    seen: set[Value] = set()
    for event in kernel.events:
        parts = list(walk_all([*_given_to(event), *(following if event in addresses else ())]))
        if widened := _widened(parts, places):
            shows_width = any(each.is_float or each.op in _SEES_HIGH_BITS for each in parts)
            is_cut = isinstance(event, Op) and all((ref.element.size or 8) < 8 for ref in event.writes)
            is_uncut = event in addresses or not is_cut or shows_width
            yield from _sums_stay(parts, widened, event) if is_uncut else ()
            yield from _other_uses_stay([each for each in parts if each not in seen], widened, in_addresses, event)
            seen.update(parts)


def first_use(places: set[Span], kernel: Kernel) -> Event | None:
    return next((each for each in kernel.events if _widened(list(walk_all(_given_to(each))), places)), None)


def _given_to(event: Event) -> list[Value]:
    if isinstance(event, Op):
        sizes = (copy.rows, copy.row_bytes, copy.gm_gap, copy.ub_gap) if (copy := event.copy) else ()
        given = (each for each in event.args if isinstance(each, Value))
        return [*(ref.offset for ref in event.reads + event.writes), *given, *sizes]
    return [event.condition] if isinstance(event, Branch | Loop) and event.condition else []


def _widened(parts: list[Value], places: set[Span]) -> set[Value]:
    reported = (each for each in parts if each.span in places and each.op in (Opcode.MUL, Opcode.VAR))
    widened = {part for each in reported for part in (each, *_widened_parts(each))}
    for value in sorted(parts, key=lambda each: each.depth) if widened else ():
        is_cut = isinstance(value.node, syntax.Cast | syntax.Variable) and value.node.type.name in ARITHMETIC
        if (
            value.bits == 32
            and value.op in (*MODULAR, Opcode.SELECT)
            and not (is_cut or widened.isdisjoint(value.args))
        ):
            widened.add(value)
    return widened


def _other_uses_stay(
    parts: list[Value], widened: set[Value], in_addresses: set[Value], event: Event
) -> Iterator[Obligation]:
    """A hash, a range check by an unsigned comparison, and -1 for "none" all depend on the width."""
    compared = set(walk_all(each for each in in_addresses if each.op in ORDERINGS))
    for value in parts:
        claim = f"`{_spelled(value)}` means the same in 64 bits"
        is_holder = value in widened and value.op is Opcode.VAR
        if is_holder and value.args[0].bits == 64 and not any(each.op is Opcode.MUL for each in value.walk()):
            yield Obligation(claim, (event,), partial(_lies_within, value.args[0], event, Range(0, UINT32.high)))
        if not (wide := [each for each in value.args if each in widened]) or not value.span:
            continue
        if value.operand_type is INT64 and wide[0].is_unsigned and value.op not in CONVERSIONS:
            is_modular = value.op in (Opcode.ADD, Opcode.MUL) and value in in_addresses and value not in compared
            for signed in () if is_modular else (each for each in (value, *value.args) if each.type is INT64):
                yield Obligation(claim, (event,), partial(_lies_within, signed, event, Range(0)), [value.span])
        if value.bits == 64:
            continue
        loses_bits = value.op in (Opcode.SHL, Opcode.INVERT, Opcode.NEG, Opcode.MUL) and value not in in_addresses
        numbers = (each.integer for each in value.args if each.integer is not None)
        is_extreme = wide[0].is_unsigned and any(not 0 <= each <= INT32.high for each in numbers)
        if loses_bits or is_extreme:
            yield Obligation(claim, (event,), Scene.never, [value.span])
        elif value.op not in MODULAR and value.operand_type is UINT32:
            for signed in (each for each in wide if not each.is_unsigned):
                yield Obligation(claim, (event,), partial(_lies_within, signed, event, Range(0)), [value.span])


def _sums_stay(parts: list[Value], widened: set[Value], use: Event) -> Iterator[Obligation]:
    """In 32 bits, adding a wrapped difference subtracts. In a sum that is wider than the difference, it does not."""
    # Otherwise a negative number would have given no address at all.
    may_come_back = any(
        each.op in (Opcode.ADD, Opcode.SUB) or not each.is_unsigned or each.args[0].bits == 64 for each in widened
    )
    operands = [arg for each in parts if each in widened for arg in each.args if arg not in widened]
    for each in operands:  # It grows meanwhile.
        operands += each.args if each.bits == 64 and each.op in MODULAR else ()
    differences = [each for each in parts if each in widened and each.op is Opcode.SUB]
    for value in (*differences, *(each for each in dict.fromkeys(operands) if may_come_back and each.args)):
        if value.is_unsigned and value.bits == 32 and value.const is None and value.span:
            claim = f"`{_spelled(value)}` never stands for a negative number"
            yield Obligation(claim, (use,), partial(_lies_within, value, use, Range(0)), [value.span])
    for total in (each for each in parts if each in widened and each.op is Opcode.ADD and each.is_unsigned):
        for atom in _may_count_backwards(total):
            claim = f"`{_spelled(atom)}` is not a step backwards that wraps"
            yield Obligation(claim, (use,), partial(_lies_within, atom, use, Range.of_type(INT32)))


def _may_count_backwards(total: Value) -> list[Value]:
    """The factors of a sum's moving part. If it starts from 0, a negative one would give no address at all."""
    terms = [list(factors_of(term)) for term in polynomial_of(total).terms]
    moving = [term for term in terms if any(atom.op in (Opcode.ITERATION, Opcode.CORE) for atom in term)]
    starts = [term for term in terms if term and term not in moving]
    in_loops = (term for term in moving if any(atom.op is Opcode.ITERATION for atom in term))
    steps = (atom for term in in_loops for atom in term if atom.op is Opcode.INPUT and atom.value.type is UINT32)
    return list(dict.fromkeys(atom.value for atom in steps if any(atom not in start for start in starts)))


def _lies_within(value: Value, use: Event, allowed: Range, scene: Scene) -> Term:
    terms = scene.at(use)
    # A loop of billions of passes is no launch that anyone makes.
    scene.problem.assume(*(terms.number(loop.trips) <= INT32.high for loop in use.loops if loop.trips))
    number = terms.offset(value)
    return all_of(number >= int(allowed.low), number <= int(allowed.high)) if allowed.high < inf else number >= 0


def _spelled(value: Value) -> str:
    return value.name or " ".join(value.span.text.split() if value.span else ())


def _widened_parts(value: Value) -> Iterator[Value]:
    """The operators within a product that its casts make 64 bits wide."""
    if isinstance(value.node, syntax.Binary) and value.op not in CONVERSIONS and holds_a_product(value.node):
        yield value
        yield from (part for each in value.args for part in _widened_parts(each))


def holds_a_product(node: syntax.Expr) -> bool:
    if not isinstance(node, syntax.Binary):
        return False
    return node.op == "*" or (node.op in ("+", "-") and any(map(holds_a_product, (node.left, node.right))))
