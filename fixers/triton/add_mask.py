"""Gives an access the mask that its siblings have, and a load an `other` that its reductions ignore."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.bounds import bounds_in, conjuncts
from kernlint.analyzer.triton.analyses.padding import Padding, padded_reductions
from kernlint.analyzer.triton.analyses.tails import Tail
from kernlint.analyzer.triton.ir.lanes import rank
from kernlint.analyzer.triton.ir.values import TritonOp, arithmetic_inputs
from kernlint.analyzer.triton.model import TritonFile
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.rewriting import as_operand, parse, quote_in, rewrite, with_argument
from kernlint.fixers.triton.spelling import Speller, joined, number, require_one_context
from kernlint.verifier.triton.ragged import verify_mask

if TYPE_CHECKING:
    import libcst as cst


@fixer("unmasked-tail")
def add_mask(finding: Finding[Tail], file: TritonFile) -> Sequence[Candidate]:
    tail = finding.subject
    access, call = tail.access, tail.access.call.node
    assert isinstance(call, ast.Call)
    if any(overhang.ambiguous for overhang in tail.overhangs):
        raise Refusal("the kernel does not show which size bounds this tensor")
    if access.kind == "atomic_cas":
        raise Refusal("`atomic_cas` takes no mask")
    require_one_context(tail.kernel, access.call)
    # As a method, `pointer.store(value, mask)` has one argument fewer.
    shift = len(access.call.positional) - len(call.args)
    position = (1 if access.kind == "load" else 2) - shift
    mask, other = _mask(tail, _written_mask(call, position), file), _other(tail, file)

    def change(old: cst.BaseExpression) -> cst.BaseExpression:
        new = with_argument(old, "mask", position, parse(mask))
        return with_argument(new, "other", position + 1, parse(other)) if other else new

    title = f"mask the {access.kind} of `{access.tensor_label}` with `{' '.join(mask.split())}`"
    return [Candidate(title, [rewrite(file.module, call, change)], partial(verify_mask, tail))]


def _written_mask(call: ast.Call, position: int) -> ast.expr | None:
    keyword = next((keyword.value for keyword in call.keywords if keyword.arg == "mask"), None)
    return keyword or (call.args[position] if position < len(call.args) else None)


def _mask(tail: Tail, written: ast.expr | None, file: TritonFile) -> str:
    access, axes = tail.access, rank(tail.access.pointer)
    if axes is None:
        raise Refusal("the shape of the pointers is not known")
    wanted = [(overhang.bound, overhang.axis) for overhang in tail.overhangs]
    complete = [*wanted, *bounds_in(access.mask)]
    if access.mask is None or all(bound for _, bound, _ in conjuncts(access.mask)):
        for name, value in access.site.scope.items():
            parts = conjuncts(value)
            matches = [any(b and b.same_as(bound) and at == axis for _, b, at in parts) for bound, axis in complete]
            if len(parts) == len(complete) and all(matches) and rank(value) == axes:
                return name
    speller = Speller(tail.kernel, access.site)
    conditions = [speller.condition(bound, axis, axes) for bound, axis in sorted(wanted, key=lambda pair: -pair[1])]
    return joined(conditions, as_operand(file.module, written, of_and=True) if written and access.mask else None)


def _other(tail: Tail, file: TritonFile) -> str | None:
    """The `other` to give a load. None if the access needs no new one."""
    access, kernel = tail.access, tail.kernel
    if access.kind != "load" or access.other:
        return None
    is_divisor = any(
        user.op in (TritonOp.DIV, TritonOp.FLOOR_DIV, TritonOp.MOD) and user.args[1] is access.call
        for user in access.call.users
    )
    for fill in (1.0 if is_divisor else 0.0, 0.0, -math.inf, math.inf, 1.0):
        trial = {(access.call, found.axis): Padding(access.call, found.bound, fill) for found in tail.overhangs}
        reached = [found for found in padded_reductions(kernel, trial) if found.padding.source is access.call]
        if all(found.is_neutral and not found.padding.assumes_sign for found in reached):
            break
    else:
        raise Refusal("no single `other` is neutral for the reductions that this load reaches")
    if math.isinf(fill):
        return number(fill, quote_in(file.module))
    is_index = access.call in arithmetic_inputs(*(other.pointer for other in kernel.accesses))
    fills = [other.other.data for other in kernel.accesses if other.other and other.other.op is TritonOp.CONST]
    return repr(fill if not is_index and any(isinstance(value, float) for value in fills) else int(fill))
