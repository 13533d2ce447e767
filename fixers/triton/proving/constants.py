"""How a compile-time number behaves otherwise than the same number at run time.

Python computes with the first: it rounds quotients down, has floats of 64 bits and never overflows, and the result
takes the type of the tile that it meets. The second is an `int32`, which promotes that tile instead.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from kernlint.analyzer.symbolic.scalars import INT32, PYTHON_INT, ScalarType
from kernlint.analyzer.triton.analyses.dsa import copies_in
from kernlint.analyzer.triton.analyses.shapes import dimension
from kernlint.analyzer.triton.analyses.specialization import is_size_of_a_window, takes_run_time_values
from kernlint.analyzer.triton.api import ELEMENT_COUNTS
from kernlint.analyzer.triton.ir.accesses import accesses_in, tensors_of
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
from kernlint.fixers.triton.proving.exactness import is_boolean, is_exact
from kernlint.fixers.triton.proving.preconditions import Preconditions
from kernlint.fixers.triton.proving.tensors import is_tensor

if TYPE_CHECKING:
    from kernlint.analyzer.symbolic.solver import Term
    from kernlint.fixers.triton.proving.scene import Scene

_ROUNDS = (TritonOp.FLOOR_DIV, TritonOp.MOD, "cdiv")
_LARGEST_TILE = 1 << 24
_DIVIDES = (*_ROUNDS, TritonOp.DIV)
_SAME_IN_32_BITS = frozenset({
    TritonOp.ADD, TritonOp.SUB, TritonOp.NEG, TritonOp.SHR, TritonOp.AND, TritonOp.OR, *_ROUNDS, *COMPARISONS,
    "minimum", "maximum", "range",
})  # fmt: skip


def require_same_at_run_time(facts: Preconditions, parameter: TritonValue) -> None:
    name = parameter.data
    if not all(name in each.arguments and each.host.is_integer(each.arguments[name]) for each in facts.scenes()):
        raise facts.refusal(f"`{name}` is always an integer")
    values = _constants_from(parameter)
    for value in values:
        _require_same_constant(facts, value, values, lambda scene: ~scene.true)
    for user in (user for value in values for user in value.users if user not in values):
        _require_same_use(facts, user, values)
        if user.operation in _DIVIDES and user.args[-1] in values and _is_repeated(user):
            raise Refusal(f"`{user.text}` would become a real division on every trip of its loop")
    facts.proved(f"every use of `{name}` keeps its value and type at run time", parameter.span)


def require_same_at_one(facts: Preconditions, parameter: TritonValue) -> None:
    """Triton makes an argument of 1 a constant, unless it is told not to specialise."""

    def is_not_one(scene: Scene) -> Term:
        return scene.number(parameter) != 1

    name = parameter.data
    pointers = [access.pointer for access in facts.kernel.accesses]
    pointers += (side for copy in copies_in(facts.kernel) for side in (copy.source, copy.destination))
    is_pointer = any(name in tensors_of(each) and is_exact(each) for each in pointers)
    if is_pointer or not parameter.users or facts.always_passed(name, is_tensor):
        return
    values = _constants_from(parameter)
    try:
        for value in values:
            _require_same_constant(facts, value, values, is_not_one)
        for user in (user for value in values for user in value.users if user not in values):
            if not _takes_any_number(user, values):
                raise Refusal(f"`{user.text}` may need `{name}` as the constant 1")
            _require_same_use(facts, user, values, is_at_one=True)
    except Refusal:
        if not facts.holds(is_not_one):
            raise


def _constants_from(parameter: TritonValue) -> list[TritonValue]:
    """The parameter, and the Python numbers that are computed from it while it is one."""

    pointers = {name for access in accesses_in(parameter.trace) for name in access.tensors}

    def is_constant(value: TritonValue) -> bool:
        is_no_number = value.op in (TritonOp.CAST, TritonOp.TUPLE) or value.callee in ("where", "full", "store")
        is_of_the_grid = any(each.callee == "num_programs" for each in inputs(value))
        return not (value.origin & ~parameter.origin or is_no_number or tensors_of(value) & pointers or is_of_the_grid)

    return sorted(reachable([parameter], lambda value: filter(is_constant, value.users)), key=lambda value: value.key)


def _takes_any_number(user: TritonValue, constants: Collection[TritonValue]) -> bool:
    if user.op is TritonOp.TUPLE:
        windows = (each for each in user.users if not is_size_of_a_window(each, user))
        return all(each.callee in ("dsa.copy", "advance") or each.argument(2, "strides") is user for each in windows)
    if user.callee == "full":
        return user.argument(1, "value") in constants
    return user.op is TritonOp.CAST or takes_run_time_values(user)


def _may_round_otherwise(facts: Preconditions, value: TritonValue, unless: Callable[[Scene], Term]) -> bool:
    """Whether Python's `//` or `%` may differ from Triton's, which rounds towards zero."""
    if value.operation not in _ROUNDS or len(value.args) != 2:
        return False

    def is_natural(scene: Scene) -> Term:
        dividend, divisor = map(scene.number, value.args)
        return unless(scene) | ((dividend + (divisor - 1 if value.callee else 0) >= 0) & (divisor >= 0))

    return not facts.holds(is_natural)


def _require_same_constant(
    facts: Preconditions, value: TritonValue, constants: Collection[TritonValue], unless: Callable[[Scene], Term]
) -> None:
    """It must be small integer arithmetic, or a comparison that only masks."""
    if value.op in (TritonOp.IS, TritonOp.IS_NOT):
        return
    trace, is_at_one = value.trace, bool(value.origin)
    is_logic = isinstance(value.node, ast.BoolOp) or any(isinstance(each.node, ast.BoolOp) for each in value.users)
    if is_logic or value in trace.tests or value in trace.loop_tests or value in trace.constants:
        raise Refusal(f"`{value.label}` decides, while it is a constant, which code is compiled and run")
    if value.op is TritonOp.PARAM:
        return
    others = [part for part in value.args if part not in constants]
    # Beside another argument, a constant 1 is an `int32` already unless that is 1 too.
    if may_be_a_float(value) or not all(_is_integer(facts, part) for part in others if not part.origin):
        raise Refusal(f"`{value.text}` may be a Python float as a constant, and would be rounded to `float32`")
    is_product = value.op is TritonOp.MUL and (is_at_one or _is_rounding(value))
    is_large = value.operation in (
        TritonOp.ADD,
        TritonOp.SUB,
        TritonOp.OR,
        TritonOp.AND,
        "minimum",
        "maximum",
    ) and not all(_is_a_size(facts, part) for part in others if not part.origin)
    is_large |= any(abs(part.number or 0) > INT32.high for part in others) and value.op not in COMPARISONS
    if value.op is TritonOp.SHR and not facts.holds(lambda scene: unless(scene) | (scene.number(value.args[1]) < 32)):
        raise facts.refusal(f"`{value.text}` shifts by fewer than 32 bits")
    if is_large or not (value.operation in _SAME_IN_32_BITS or is_product):
        raise Refusal(f"`{value.text}` is exact as a constant, and could overflow 32 bits at run time")
    if value.op not in (TritonOp.AND, TritonOp.OR) and any(map(is_boolean, value.args)):
        raise Refusal(f"`{value.text}` would be computed in one bit at run time")
    if value.operation in _ROUNDS:
        claim = f"`{value.text}` never has a negative operand"
        is_plain = is_at_one and all(factor > 0 for part in value.args for factor in polynomial(part).terms.values())
        if not is_plain and _may_round_otherwise(facts, value, unless):
            raise facts.refusal(f"{claim}, which a constant rounds down and a run-time value towards zero")
        facts.proved(claim, value.span, by_launchers=True)


def _is_tile(value: TritonValue) -> bool:
    return any(user.op is TritonOp.LANES for user in value.users)


def _is_integer(facts: Preconditions, constant: TritonValue) -> bool:
    def is_given_one(part: TritonValue) -> bool:
        return all(scene.is_integer(part) for scene in facts.scenes())

    leaves = (each for each in arithmetic_inputs(constant) if not each.args)
    return all(isinstance(each.number, int) or _is_tile(each) or is_given_one(each) for each in leaves)


def _is_a_size(facts: Preconditions, constant: TritonValue) -> bool:
    """A tile, a small number, or one that the launchers compute from the sizes of tensors and small numbers."""

    def is_small(value: TritonValue) -> bool:
        if value.op is TritonOp.PARAM and value.trace is facts.kernel.trace:
            return _is_tile(value) or facts.always_passed(value.data, is_small) or _is_tuned_small(facts, value)
        if dimension(value) or value.callee in (*ELEMENT_COUNTS, "len"):
            return True
        if value.op is TritonOp.CONST:
            return abs(value.number or 0) <= _LARGEST_TILE
        is_bounded = value.operation in _SAME_IN_32_BITS or value.callee == "next_power_of_2"
        return is_bounded and all(map(is_small, value.args))

    return is_small(constant)


def _is_tuned_small(facts: Preconditions, parameter: TritonValue) -> bool:
    given = [config.get(parameter.data) for config in facts.kernel.configs or [{}]]
    return all(each is not None and each.number is not None and abs(each.number) <= _LARGEST_TILE for each in given)


def _is_rounding(product: TritonValue) -> bool:
    """`n // tile * tile` is no larger than `n`, give or take a tile."""
    pairs = (product.args, product.args[::-1])
    return any((a.op is TritonOp.FLOOR_DIV or a.callee == "cdiv") and a.args[-1].key == b.key for a, b in pairs)


def _require_same_use(
    facts: Preconditions, user: TritonValue, constants: Collection[TritonValue], *, is_at_one: bool = False
) -> None:
    op = user.operation
    if op is TritonOp.TRIP and user.args[2] in constants:
        if not facts.holds(lambda scene: scene.number(user.args[2]) >= 0) and not (
            is_at_one and user.args[2].op is TritonOp.PARAM
        ):
            raise facts.refusal(f"the step `{user.args[2].text}` is not negative, as one that is not constant must be")
    elif op in ("range", "load", "store") or user.callee.startswith("atomic_"):
        options = dict(zip(user.keywords, user.args[len(user.positional) :], strict=True))
        if any(value in constants and name not in ("value", "val", "other", "mask") for name, value in options.items()):
            raise Refusal(f"`{user.text}` may need its options as constants")
    if op not in (*OPCODES, "minimum", "maximum", "cdiv", "where") or tensors_of(user):
        return
    for other in user.args[op == "where" :] if op != "where" or set(user.args[1:]) & set(constants) else ():
        kinds = frozenset() if other in constants else facts.types.of(other)
        # An index that is scaled to a row, or that wraps only at a size of 1, does not wrap on purpose.
        is_an_offset = (is_at_one or op is TritonOp.MUL) and _only_addresses(facts, user)
        changed = sorted(kind.name for kind in kinds if _changes(user, kind) and (kind.is_float or not is_an_offset))
        if len(changed) == len(kinds) > 0:
            raise Refusal(f"`{other.label}` would be promoted to 32 bits in `{user.text}`")
        if changed:
            shown = "bfloat16" if "bfloat16_t" in changed else changed[0].removesuffix("_t")
            raise facts.refusal(f"`{other.label}` is never `{shown}`, whose type would change in `{user.text}`")


def _changes(user: TritonValue, kind: ScalarType) -> bool:
    """Whether a use means something else with an `int32` than with a Python integer, beside an operand of that type."""
    op = user.operation
    if kind in (PYTHON_INT, PYTHON_FLOAT):
        return False
    if op in _DIVIDES and kind.is_unsigned:
        return True  # Triton refuses to divide numbers of mixed signedness.
    # A wider integer changes no comparison.
    return promoted(op, kind, PYTHON_INT) is not promoted(op, kind, INT32) and (kind.is_float or op not in COMPARISONS)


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
