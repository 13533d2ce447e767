"""Gives an access the mask that its siblings have, and a load an `other` that its reductions ignore."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.bounds import bounds_in, conjuncts
from kernlint.analyzer.triton.analyses.padding import PaddedReduction, Padding, padded_reductions
from kernlint.analyzer.triton.analyses.shapes import is_allocation
from kernlint.analyzer.triton.analyses.tails import Overhang, Tail
from kernlint.analyzer.triton.api import ELEMENT_COUNTS
from kernlint.analyzer.triton.ir.lanes import rank
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, alternatives, arithmetic_inputs
from kernlint.analyzer.triton.model import TritonFile
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.guards import guard_reductions
from kernlint.fixers.triton.proving.discarding import is_discarded
from kernlint.fixers.triton.proving.preconditions import Preconditions
from kernlint.fixers.triton.rewriting import as_operand, parse, quote_in, rewrite, with_argument
from kernlint.fixers.triton.spelling import Speller, joined, names_at, number, require_one_context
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
    if access.mask and any(each.is_none for each in alternatives(access.mask)):
        raise Refusal(f"`{access.mask.label}` may be None, which cannot be joined with another mask")
    require_one_context(tail.kernel, access.call)
    # As a method, `pointer.store(value, mask)` has one argument fewer.
    shift = len(access.call.positional) - len(call.args)
    position = (1 if access.kind == "load" else 2) - shift
    facts = Preconditions(tail.kernel)
    for overhang in tail.overhangs:
        _require_harmless(facts, tail, overhang)
    mask, (other, guards) = _mask(tail, _written_mask(call, position), file), _other(facts, tail)

    def change(old: cst.BaseExpression) -> cst.BaseExpression:
        new = with_argument(old, "mask", position, parse(mask))
        return with_argument(new, "other", position + 1, parse(other)) if other else new

    title = f"mask the {access.kind} of `{access.tensor_label}` with `{' '.join(mask.split())}`"
    return [facts.candidate(title, [rewrite(file.module, call, change), *guards], partial(verify_mask, tail))]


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
        for name, value in names_at(access.site).items():
            parts = conjuncts(value)
            matches = [any(b and b.same_as(bound) and at == axis for _, b, at in parts) for bound, axis in complete]
            if len(parts) == len(complete) and all(matches) and rank(value) == axes:
                return name
    speller = Speller(tail.kernel, access.site)
    conditions = [speller.condition(bound, axis, axes) for bound, axis in sorted(wanted, key=lambda pair: -pair[1])]
    return joined(conditions, as_operand(file.module, written, of_and=True) if written and access.mask else None)


def _require_harmless(facts: Preconditions, tail: Tail, overhang: Overhang) -> None:
    """The mask may only turn off lanes that no launch has a use for."""
    from kernlint.fixers.triton.proving.ties import is_tied

    access, bound, axis = tail.access, overhang.bound, overhang.axis
    claim = f"`{access.tensor_label}` ends at {overhang.limit}"
    untied = [scene for scene in facts.scenes(access.site) if not is_tied(scene, access, bound, axis)]
    if not untied:
        facts.proved(f"at every launch {claim}", access.call.span, by_launchers=True)
    elif access.kind == "load" and is_discarded(tail.kernel, access.call, bound, axis):
        facts.proved(f"what is loaded past {overhang.limit} never reaches a result", access.call.span)
    elif any(_is_sized(scene.arguments.get(name)) for scene in untied for name in access.tensors):
        raise Refusal(f"a launcher sizes `{access.tensor_label}` in another way, so nothing proves that {claim}")
    else:
        facts.leave_open(claim)


def _is_sized(tensor: TritonValue | None) -> bool:
    """Whether its launcher allocates a tensor, or asks how large it is."""
    users = tensor.users if tensor else []
    is_measured = any(user.callee in (*ELEMENT_COUNTS, "len") or user.data == "shape" for user in users)
    return is_measured or (tensor is not None and is_allocation(tensor))


def _other(facts: Preconditions, tail: Tail) -> tuple[str | None, list[Edit]]:
    """The `other` to give a load, if it needs a new one, and guards for the reductions that no `other` suits."""
    access, kernel, load = tail.access, tail.kernel, tail.access.call
    if access.kind != "load" or access.other:
        return None, []

    def reached(fill: float) -> list[PaddedReduction]:
        trial = {(load, found.axis): Padding(load, found.bound, fill) for found in tail.overhangs}
        return list(padded_reductions(kernel, trial))

    def spoiled(fill: float) -> list[PaddedReduction]:
        own = (found for found in reached(fill) if found.padding.source is load)
        return [found for found in own if not found.is_neutral or found.padding.assumes_sign]

    is_divisor = any(
        user.op in (TritonOp.DIV, TritonOp.FLOOR_DIV, TritonOp.MOD) and user.args[1] is load for user in load.users
    )
    is_float = access.mask is None and facts.types.has_infinity(load)
    # A reduction that an infinity is not followed to, as past a cast to integers, is not known to ignore it.
    infinities = [fill for fill in (-math.inf, math.inf) if is_float and len(reached(fill)) >= len(reached(0.0))]
    fills = (1.0 if is_divisor else 0.0, 0.0, *infinities, 1.0)
    fill = next((fill for fill in fills if not spoiled(fill)), fills[0])
    guards = guard_reductions(facts, spoiled(fill), is_unmasked=True)
    neutral_in = {found.site.call for found in reached(fill) if found.padding.source is load or found.is_neutral}
    for overhang in tail.overhangs:
        if not is_discarded(kernel, load, overhang.bound, overhang.axis, neutral_in):
            facts.leave_open(f"the lanes past {overhang.limit} change no result")
    if math.isinf(fill):
        return number(fill, quote_in(kernel.module)), guards
    is_index = load in arithmetic_inputs(*(other.pointer for other in kernel.accesses))
    others = [other.other.data for other in kernel.accesses if other.other and other.other.op is TritonOp.CONST]
    return repr(fill if not is_index and any(isinstance(value, float) for value in others) else int(fill)), guards
