"""Casts an index to 64 bits before it is multiplied."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.scalars import INT32, UINT32
from kernlint.analyzer.triton.analyses.integers import IntegerTypes
from kernlint.analyzer.triton.analyses.offsets import NarrowProduct, factors_in, summands
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.constants import ARITHMETIC
from kernlint.analyzer.triton.ir.lanes import lanes, rank
from kernlint.analyzer.triton.ir.values import (
    COMPARISONS,
    DependsOn,
    TritonOp,
    TritonValue,
    arithmetic_inputs,
    reachable,
)
from kernlint.analyzer.triton.model import TritonFile
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.proving.preconditions import Preconditions
from kernlint.fixers.triton.rewriting import parse, rewrite
from kernlint.fixers.triton.spelling import language_alias, require_one_context
from kernlint.verifier.triton.overflow import verify_widening

if TYPE_CHECKING:
    from kernlint.analyzer.symbolic.solver import Term
    from kernlint.fixers.triton.proving.scene import Scene

_TAKES_ANY_WIDTH = frozenset({
    TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.FLOOR_DIV, TritonOp.MOD, TritonOp.NEG, TritonOp.VIEW,
    TritonOp.TRIP, TritonOp.COUNTER, TritonOp.RESULT,
    "range", "minimum", "maximum", "cdiv", "where", "multiple_of", "max_contiguous", "expand_dims", "broadcast_to",
})  # fmt: skip
_SCALES = (TritonOp.MUL, TritonOp.CAST)


@fixer("int32-offset-overflow")
@fixer("int32-program-offset")
def widen_offset(finding: Finding[NarrowProduct], file: TritonFile) -> Sequence[Candidate]:
    import libcst as cst

    found = finding.subject
    require_one_context(found.kernel, found.product)
    _require_free_to_widen(found)
    node, operand = _operand_to_widen(found.product)
    tl = language_alias(found.kernel)

    def change(old: cst.BaseExpression) -> cst.BaseExpression:
        if _is_a_tensor(operand):
            return cst.Call(cst.Attribute(_bracketed(old), cst.Name("to")), [cst.Arg(parse(f"{tl}.int64"))])
        return cst.Call(parse(f"{tl}.cast"), [cst.Arg(old), cst.Arg(parse(f"{tl}.int64"))])

    def _bracketed(old: cst.BaseExpression) -> cst.BaseExpression:
        tight = isinstance(old, cst.Name | cst.Call | cst.Subscript | cst.Attribute)
        return old if tight else old.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])

    title = f"cast `{operand.label}` to 64 bits before multiplying"
    return [Candidate(title, [rewrite(file.module, node, change)], partial(verify_widening, found))]


def _is_a_tensor(value: TritonValue) -> bool:
    """Only a tensor has `.to`. A loop counter, an argument of 1 or one arm of a choice may be a Python integer."""
    if value.op is TritonOp.CHOICE:
        return all(map(_is_a_tensor, value.args[1:]))
    if rank(value):
        return True
    if value.origin & DependsOn.LOOP:
        return False
    if value.op in ARITHMETIC:
        return any(map(_is_a_tensor, value.args))
    return bool(value.origin & (DependsOn.PROGRAM | DependsOn.LANES | DependsOn.MEMORY))


def _operand_to_widen(product: TritonValue) -> tuple[ast.expr, TritonValue]:
    """An operand of the innermost product that the index is written in, so that every later step is wide."""
    node = product.node
    if isinstance(node, ast.AugAssign):
        raise Refusal("`*=` would change the variable's type")
    assert isinstance(node, ast.BinOp)
    pairs = list(zip((node.left, node.right), product.args, strict=True))
    written, index = next(pair for pair in pairs if pair[1].origin & DependsOn.INDEX)
    return _operand_to_widen(index) if index.op is TritonOp.MUL and index.node is written else (written, index)


def _require_free_to_widen(found: NarrowProduct) -> None:
    types = IntegerTypes(found.kernel)

    addresses = (access.pointer for access in found.kernel.accesses)
    offsets = set(reachable(addresses, lambda part: part.args if part.op in _SCALES else summands(part)))
    accessed = {name for access in found.kernel.accesses for name in access.tensors}

    def is_pointer(value: TritonValue) -> bool:
        # An argument that is only ever added looks like a pointer, until it is added to one.
        is_an_offset = value in offsets and tensors_of(value).isdisjoint(accessed)
        return bool(tensors_of(value)) and not is_an_offset and value not in value.trace.used_as_numbers

    def stays_narrow(value: TritonValue) -> list[TritonValue]:
        return [user for user in value.users if not (is_pointer(user) or _absorbs(user, types))]

    _require_no_useful_wrap(found, types, is_pointer)
    for value in reachable([found.product], stays_narrow):
        if value in value.trace.returned:
            raise Refusal("the offset is returned to callers that may depend on its width")
        if user := next((each for each in value.users if UINT32 in map(types.of, each.args)), None):
            raise Refusal(f"`{user.text}` is unsigned in 32 bits, and would be signed in 64")
        if value.op is TritonOp.MUL and value is not found.product and value not in offsets:
            raise Refusal(f"the offset also reaches `{value.text}`, which is no address and may be meant to wrap")
        if value.op in (TritonOp.CARRIED, TritonOp.CHOICE) and (value.op is TritonOp.CARRIED or value.args[0].origin):
            raise Refusal(f"`{value.label}` would be 32 bits wide on one path and 64 on another")
        if value.operation not in _TAKES_ANY_WIDTH and value.op is not TritonOp.CHOICE:
            raise Refusal(f"the offset also reaches `{value.text}`, which may depend on its width")


def _require_no_useful_wrap(
    found: NarrowProduct, types: IntegerTypes, is_pointer: Callable[[TritonValue], bool]
) -> None:
    """A wrap must be a fault: the product is signed, steps from row to row, and no other product makes up for it."""
    sums = set(reachable([found.product], lambda value: (each for each in value.users if value in summands(each))))
    if any((kind := types.of(value)) and kind.is_unsigned and kind.bits > 1 for value in sums):
        raise Refusal(f"`{found.product.text}` is part of an unsigned offset, which may be meant to wrap")
    if found.type.bits < INT32.bits and not lanes(found.access.pointer) - lanes(found.product):
        raise Refusal(f"`{found.product.text}` picks single elements, so it may be meant to wrap round a table")
    narrow = [value for value in sums if not is_pointer(value) and not types.is_wide(value)]
    scales = {scale.key for scale in found.scales}
    taken = set(reachable((each.args[1] for each in reachable(narrow, summands) if each.op is TritonOp.SUB), summands))
    for other in (each for each in reachable(narrow, summands) if each.op is TritonOp.MUL and each not in sums):
        factors = factors_in(other)
        may_cancel = other in taken or found.product in taken
        if not may_cancel and any(each.key in scales for each in factors):
            may_cancel = not Preconditions(found.kernel).holds(partial(_is_natural, other))
        if may_cancel and any(each.origin for each in factors):
            raise Refusal(f"`{other.text}` may wrap too, and then their sum is right only in 32 bits")
    if found.loaded_index:
        _require_only_addresses(found, is_pointer)


def _require_only_addresses(found: NarrowProduct, is_pointer: Callable[[TritonValue], bool]) -> None:
    """A loaded index may be a marker whose access is masked off, so that its product wraps with no fault."""
    accesses = found.kernel.accesses
    used = set(arithmetic_inputs(*(part for each in accesses for part in (each.pointer, each.mask) if part)))
    stored = {each.stored for each in accesses}
    calls = {each.call for each in accesses}

    def uses(value: TritonValue) -> list[TritonValue]:
        return [user for user in value.users if not (is_pointer(user) or user in calls or user.op in COMPARISONS)]

    for value in reachable([found.product], uses):
        if value in stored or (value not in used and value.users):
            raise Refusal(f"the offset also reaches `{value.text}`, which is no address and may be meant to wrap")


def _is_natural(value: TritonValue, scene: Scene) -> Term:
    return scene.number(value) >= 0


def _absorbs(user: TritonValue, types: IntegerTypes) -> bool:
    """Whether a use has the same type however wide its operand is."""
    return user.op in COMPARISONS or user.op is TritonOp.CAST or types.is_wide(user) or user.callee == "store"
