"""How a compile-time number behaves otherwise than the same number at run time.

Python computes with the first: it rounds quotients down, has floats of 64 bits and never overflows, and the result
takes the type of the tile that it meets. The second is an `int32`, which promotes that tile instead.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from kernlint.analyzer.symbolic.scalars import INT32, PYTHON_INT, ScalarType
from kernlint.analyzer.triton.analyses.specialization import compile_time_values
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.affine import polynomial
from kernlint.analyzer.triton.ir.constants import OPCODES
from kernlint.analyzer.triton.ir.values import (
    COMPARISONS,
    DependsOn,
    TritonOp,
    TritonValue,
    arithmetic_inputs,
    inputs,
    reachable,
)
from kernlint.fixers.registry import Refusal
from kernlint.fixers.triton.proving.element_types import PYTHON_FLOAT, may_be_a_float, promoted
from kernlint.fixers.triton.proving.preconditions import Preconditions

if TYPE_CHECKING:
    from kernlint.analyzer.symbolic.solver import Term
    from kernlint.fixers.triton.proving.scene import Scene

_ROUNDS = (TritonOp.FLOOR_DIV, TritonOp.MOD, "cdiv")
_LARGEST_TILE = 1 << 24
_LOGIC = (TritonOp.AND, TritonOp.OR, TritonOp.NOT)
_IDENTITY = (TritonOp.IS, TritonOp.IS_NOT)
_DIVIDES = (*_ROUNDS, TritonOp.DIV)


def require_same_at_run_time(facts: Preconditions, parameter: TritonValue) -> None:
    values = sorted(compile_time_values(parameter), key=lambda value: value.key)
    if any(may_be_a_float(launch.arguments.get(parameter.data, parameter)) for launch in facts.launches):
        raise Refusal(f"a launcher passes a float for `{parameter.data}`, which has only 32 bits at run time")
    _require_same_code(facts, values)
    for value in values:
        _require_same_constant(facts, value)
    for value in values:
        for user in value.users:
            if user not in values:
                _require_same_use(facts, user, values)
    facts.proved(f"every use of `{parameter.data}` keeps its value and type at run time", parameter.span)


def require_same_at_one(facts: Preconditions, parameter: TritonValue) -> None:
    """Triton makes an argument of 1 a constant, unless it is told not to specialise."""

    def is_not_one(scene: Scene) -> Term:
        return scene.number(parameter) != 1

    values = list(compile_time_values(parameter))
    _require_same_code(facts, values)
    for value in values:
        _require_same_logic(value)
        if _subtracts(value) and _may_round_otherwise(facts, value, is_not_one):
            raise Refusal(f"`{value.text}` is rounded down only while `{parameter.data}` is the constant 1")
        if value.op is TritonOp.NEG and any(user.op is TritonOp.TRIP and user.args[2] is value for user in value.users):
            raise Refusal(f"the step `{value.text}` can be negative only while `{parameter.data}` is the constant 1")


def _require_same_code(facts: Preconditions, constants: Collection[TritonValue]) -> None:
    """Triton leaves out the code that a constant rules out, and that code may be unfit to compile or to run."""
    deciding = set(reachable(constants, lambda value: (user for user in value.users if _is_logic(user))))
    for test in sorted(deciding, key=lambda value: value.key):
        if isinstance(test.node, ast.BoolOp) and test.op in _LOGIC and test.args[0] in deciding:
            inside = set(ast.walk(test.node))
            if any(each.op is TritonOp.LOAD and each.node in inside for each in inputs(test.args[1])):
                raise Refusal(f"`{test.text}` skips its load only while `{test.args[0].text}` is a constant")
    for access in facts.kernel.accesses:
        tests = [test for test, _ in access.site.conditions]
        guard = next((test for test in tests if test in deciding), None)
        # A flag, or a test for None, leaves the access out either way.
        is_optional = any(not test.origin or test.op in _IDENTITY for test in tests if test is not guard)
        for name in sorted(access.tensors) if guard and not is_optional else ():
            if any(option.is_none for option in facts.passed(name)):
                raise Refusal(
                    f"`{name}` may be None, which compiles only while a constant decides line {access.call.span.line}"
                )


def _is_logic(value: TritonValue) -> bool:
    return value.op is TritonOp.NOT or (value.op in _LOGIC and isinstance(value.node, ast.BoolOp))


def _may_round_otherwise(facts: Preconditions, value: TritonValue, unless: Callable[[Scene], Term]) -> bool:
    """Whether Python's `//` or `%` may differ from Triton's, which rounds towards zero."""
    if value.operation not in _ROUNDS or len(value.args) != 2:
        return False

    def is_natural(scene: Scene) -> Term:
        dividend, divisor = map(scene.number, value.args)
        return unless(scene) | ((dividend + (divisor - 1 if value.callee else 0) >= 0) & (divisor >= 0))

    return not facts.holds(is_natural)


def _subtracts(value: TritonValue) -> bool:
    return any(factor < 0 for part in value.args for factor in polynomial(part).terms.values())


def _require_same_constant(facts: Preconditions, value: TritonValue) -> None:
    operands = [each for part in value.args for each in _given(facts, part)] if value.op in OPCODES else []
    is_large = value.op in (TritonOp.ADD, TritonOp.SUB) and any(
        abs(part.number or 0) > _LARGEST_TILE for part in operands
    )
    if is_large or (value.op in (TritonOp.MUL, TritonOp.SHL) and not _is_rounding(value)):
        raise Refusal(f"`{value.text}` is exact as a constant, and could overflow 32 bits at run time")
    if may_be_a_float(value) or any(map(may_be_a_float, operands)):
        raise Refusal(f"`{value.text}` is a Python float as a constant, and would be rounded and typed as `float32`")
    _require_same_logic(value)
    claim = f"`{value.text}` never has a negative operand"
    if not _may_round_otherwise(facts, value, lambda scene: ~scene.true):
        if value.operation in _ROUNDS:
            facts.proved(claim, value.span, by_launchers=True)
    elif _subtracts(value):
        raise Refusal(f"nothing proves that {claim}; a constant is rounded down, and a run-time value towards zero")
    else:
        facts.leave_open(claim)


def _require_same_logic(value: TritonValue) -> None:
    """Python's `and` and `or` give one of their operands, and its booleans add up as integers."""
    is_a_number = value not in value.trace.tests and any(user.op not in _LOGIC for user in value.users)
    if isinstance(value.node, ast.BoolOp) and is_a_number and not all(map(_is_boolean, value.args)):
        raise Refusal(f"`{value.text}` picks one of its operands only if they are constants")
    if value.op in (TritonOp.ADD, TritonOp.SUB, TritonOp.NEG) and all(map(_is_boolean, value.args)):
        raise Refusal(f"`{value.text}` would be computed in one bit at run time")


def _is_boolean(value: TritonValue) -> bool:
    return value.op in (*COMPARISONS, *_LOGIC)


def _given(facts: Preconditions, operand: TritonValue) -> list[TritonValue]:
    """What a parameter is seen to get, or a literal itself."""
    if operand.op is TritonOp.PARAM:
        return facts.passed(operand.data)
    return [operand] if isinstance(operand.number, int) else []


def _is_rounding(product: TritonValue) -> bool:
    """`n // tile * tile` is no larger than `n`, give or take a tile."""
    pairs = (product.args, product.args[::-1])
    return any((a.op is TritonOp.FLOOR_DIV or a.callee == "cdiv") and a.args[-1].key == b.key for a, b in pairs)


def _require_same_use(facts: Preconditions, user: TritonValue, constants: Collection[TritonValue]) -> None:
    op = user.operation
    if op is TritonOp.TRIP and user.args[2] in constants:
        if not facts.holds(lambda scene: scene.number(user.args[2]) >= 0):
            facts.leave_open(f"the step `{user.args[2].text}` is not negative, as one that is not constant must be")
    elif op == "range" and any(value in constants for value in user.args[len(user.positional) :]):
        raise Refusal(f"`{user.text}` may need its options as constants")
    if op in _DIVIDES and user.args[-1] in constants and _is_repeated(user):
        raise Refusal(f"`{user.text}` would become a real division on every trip of its loop")
    if op not in (*OPCODES, "minimum", "maximum", "cdiv", "where") or tensors_of(user):
        return
    for other in user.positional[op == "where" :] if op != "where" or set(user.args[1:]) & set(constants) else ():
        kinds = frozenset() if other in constants else facts.types.of(other)
        is_narrow = all(kind.bits < INT32.bits for kind in kinds)
        changed = sorted(kind.name for kind in kinds if _changes(facts, user, kind, is_narrow))
        if len(changed) == len(kinds) > 0:
            raise Refusal(f"`{other.label}` would be promoted to 32 bits in `{user.text}`")
        if changed:
            shown = "bfloat16" if "bfloat16_t" in changed else changed[0].removesuffix("_t")
            facts.leave_open(f"`{other.label}` is never `{shown}`, whose type would change in `{user.text}`")


def _changes(facts: Preconditions, user: TritonValue, kind: ScalarType, is_narrow: bool) -> bool:
    """Whether a use means something else with an `int32` than with a Python integer, beside an operand of that type."""
    op = user.operation
    if kind in (PYTHON_INT, PYTHON_FLOAT):
        return False
    if op in _DIVIDES and kind.is_unsigned:
        return True  # Triton refuses to divide numbers of mixed signedness.
    if promoted(op, kind, PYTHON_INT) is promoted(op, kind, INT32):
        return False
    # A wider integer changes no comparison, and no offset that did not wrap. One that is narrow on every launch may.
    return kind.is_float or not (op in COMPARISONS or (not is_narrow and _only_addresses(facts, user)))


def _only_addresses(facts: Preconditions, value: TritonValue) -> bool:
    accesses = facts.kernel.accesses
    stored = arithmetic_inputs(*(access.stored for access in accesses if access.stored))
    sums = value.op in (TritonOp.ADD, TritonOp.SUB, TritonOp.MUL) or value.callee in ("minimum", "maximum")
    return sums and value in arithmetic_inputs(*(access.pointer for access in accesses)) and value not in stored


def _is_repeated(division: TritonValue) -> bool:
    """Whether a loop computes it anew on every trip."""
    trace = division.trace
    is_in_a_loop = any(division in trace.values[body] for body in trace.loop_bodies)
    return is_in_a_loop and bool(division.args[0].origin & DependsOn.LOOP)
