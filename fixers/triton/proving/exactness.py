"""Which indices and masks are exactly what their polynomials say. A lint looks through more than a proof may."""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analyzer.triton.analyses.bounds import Bound, conjuncts
from kernlint.analyzer.triton.ir.accesses import PointerAccess
from kernlint.analyzer.triton.ir.affine import SCALAR, polynomial
from kernlint.analyzer.triton.ir.lanes import lanes
from kernlint.analyzer.triton.ir.values import COMPARISONS, TritonOp, TritonValue, alternatives, reachable
from kernlint.fixers.registry import Refusal

_LOOKED_THROUGH = COMPARISONS | {
    TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.NEG, TritonOp.AND, TritonOp.INVERT, TritonOp.VIEW, TritonOp.CAST,
    TritonOp.COUNTER, TritonOp.TRIP, "logical_and", "minimum",
}  # fmt: skip
_LOGIC = (TritonOp.AND, TritonOp.OR, TritonOp.XOR, TritonOp.INVERT, TritonOp.VIEW, "logical_and", "logical_or")


def is_exact(value: TritonValue) -> bool:
    """Not past a cast that may round, or a variable that a loop advances only on some trips."""

    def parts(part: TritonValue) -> tuple[TritonValue, ...]:
        if part.op is TritonOp.CARRIED and polynomial(part).atom != (part.key, SCALAR):
            return part.args[0], part.trace.updates[part]
        return part.args[1:] if part.op is TritonOp.CHOICE else part.args if part.operation in _LOOKED_THROUGH else ()

    for part in reachable([value], parts):
        if part.op is TritonOp.CAST:
            is_mask = any(bound for _, bound, _ in conjuncts(part))
            if part.data not in (("int1",) if is_mask else ("int32", "int64")):
                return False
        if part.op is TritonOp.CHOICE and any(arm.op is TritonOp.CARRIED for arm in alternatives(part)):
            return False
    return True


def is_uniform(bound: Bound) -> bool:
    """Whether its start and its limit are the same in every lane, and its lanes count from 0."""
    return bound.lanes.args[0].number == 0 and not any(
        lanes(each) for total in (bound.start, bound.limit) for each in bound.values_in(total)
    )


def exact_bounds(mask: TritonValue | None) -> Iterator[tuple[Bound, int]]:
    for part, bound, axis in conjuncts(mask) if mask else ():
        if bound and is_exact(part) and is_uniform(bound):
            yield bound, axis


def trips_around(value: TritonValue) -> list[TritonValue]:
    """Those of the loops over a range that compute it."""
    bodies = (value.trace.values[body] for body in value.trace.loop_bodies)
    return [body[0].args[0] for body in bodies if value in body and body[0].op is TritonOp.COUNTER]


def is_boolean(value: TritonValue) -> bool:
    """Whether it is made of comparisons on every path, so that it can be a mask or be joined with one."""
    if value.op is TritonOp.CHOICE:
        return all(map(is_boolean, value.args[1:]))
    if value.operation in _LOGIC:
        return all(map(is_boolean, value.args))
    return value.op in COMPARISONS or (value.op is TritonOp.CAST and value.data == "int1")


def require_joinable_mask(access: PointerAccess) -> None:
    if access.mask and not is_boolean(access.mask):
        raise Refusal(f"`{access.mask.label}` may be None or no mask, and then cannot be joined with another")
