"""Gives an access the mask that its siblings have, and a load an `other` that its reductions ignore."""

from __future__ import annotations

import ast
import math
from collections.abc import Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING

from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.bounds import conjuncts
from kernlint.analyzer.triton.analyses.padding import PaddedReduction, padded_reductions
from kernlint.analyzer.triton.analyses.padding_flow import Padding
from kernlint.analyzer.triton.analyses.tails import Overhang, Tail
from kernlint.analyzer.triton.ir.accesses import PointerAccess
from kernlint.analyzer.triton.ir.lanes import rank
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, bare
from kernlint.analyzer.triton.model import TritonFile
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.guards import guard_reductions, keeps_infinity
from kernlint.fixers.triton.proving.discarding import Reduced, is_discarded
from kernlint.fixers.triton.proving.exactness import exact_bounds, is_uniform, require_joinable_mask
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
    require_joinable_mask(access)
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
    present = list(exact_bounds(access.mask))
    complete = [*wanted, *present]
    if access.mask is None or len(present) == len(conjuncts(access.mask)):
        for name, value in names_at(access.site).items():
            parts = conjuncts(value)
            matches = [any(b and b.same_as(bound) and at == axis for _, b, at in parts) for bound, axis in complete]
            if len(parts) == len(complete) and all(matches) and rank(value) == axes:
                return name
    speller = Speller(tail.kernel, access.site)
    conditions = [speller.condition(bound, axis, axes) for bound, axis in sorted(wanted, key=lambda pair: -pair[1])]
    return joined(conditions, as_operand(file.module, written, of_and=True) if written and access.mask else None)


def _is_dropped(tail: Tail, neutral_in: Collection[Reduced] = ()) -> bool:
    call = tail.access.call
    return all(is_discarded(tail.kernel, call, each.bound, each.axis, neutral_in) for each in tail.overhangs)


def _require_harmless(facts: Preconditions, tail: Tail, overhang: Overhang) -> None:
    """The mask may only turn off lanes that reach no result, or that no launch can have without a fault."""
    from kernlint.fixers.triton.proving.ties import is_tied

    access, bound, axis = tail.access, overhang.bound, overhang.axis
    claim = f"`{access.tensor_label}` ends at {overhang.limit}"
    bounds = [*((each.bound, each.axis) for each in tail.overhangs), *exact_bounds(access.mask)]
    others = [pair for pair in bounds if pair[1] != axis]
    if not is_uniform(bound):
        raise facts.refusal(claim)
    if access.kind == "load" and is_discarded(tail.kernel, access.call, bound, axis):
        facts.proved(f"what is loaded past {overhang.limit} never reaches a result", access.call.span)
    elif all(is_tied(facts.host, scene, access, bound, axis, others) for scene in facts.scenes(access.site)):
        facts.proved(f"at every launch {claim}", access.call.span, by_launchers=True)
    else:
        raise facts.refusal(claim)


def _other(facts: Preconditions, tail: Tail) -> tuple[str | None, list[Edit]]:
    """The `other` to give a load, if it needs a new one, and guards for the reductions that no `other` suits."""
    access, kernel, load = tail.access, tail.kernel, tail.access.call
    if access.kind != "load":
        if load.users and not _is_dropped(tail):
            raise facts.refusal("what the atomic returns in the new spare lanes changes no result")
        return None, []

    def reached(fill: float) -> list[PaddedReduction]:
        trial = {(load, found.axis): Padding(load, found.bound, fill) for found in tail.overhangs}
        return list(padded_reductions(kernel, trial))

    def spoiled(fill: float) -> list[PaddedReduction]:
        return [found for found in reached(fill) if found.padding.source is load and not found.is_surely_neutral]

    def is_enough(fill: float, guarded: list[PaddedReduction]) -> bool:
        neutral = [*guarded, *(found for found in reached(fill) if found.is_surely_neutral)]
        return _is_dropped(tail, {(found.site.call, found.axis) for found in neutral})

    fills = _fills(facts, access)
    fill = next((fill for fill in fills if not spoiled(fill) and is_enough(fill, [])), fills[0])
    guarded = [] if is_enough(fill, []) else spoiled(fill)
    if not is_enough(fill, guarded):
        raise facts.refusal(f"the lanes past {tail.overhangs[0].limit} change no result")
    guards = guard_reductions(facts, guarded, is_unmasked=True)
    return None if access.other else _spelled(facts, load, fill), guards


def _fills(facts: Preconditions, access: PointerAccess) -> list[float]:
    """The best first. The lanes that a mask turns off already must keep what they hold."""
    if access.mask:
        present = bare(access.other).number if access.other else 0
        return [math.nan if present is None else float(present)]
    load = access.call
    is_divisor = any(
        user.op in (TritonOp.DIV, TritonOp.FLOOR_DIV, TritonOp.MOD) and user.args[1] is load for user in load.users
    )
    return [float(is_divisor), 0.0, *((-math.inf, math.inf) if keeps_infinity(facts, load) else ()), 1.0]


def _spelled(facts: Preconditions, load: TritonValue, fill: float) -> str:
    """Triton converts a float to any type, but no integer to a float of 8 bits."""
    if math.isinf(fill):
        return number(fill, quote_in(load.module))
    return repr(fill if any(kind.is_float for kind in facts.types.of(load)) else int(fill))
