"""Makes the masked-off lanes neutral for a reduction."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.bounds import bounds_in
from kernlint.analyzer.triton.analyses.dtypes import tensor_dtype
from kernlint.analyzer.triton.analyses.padding import NEUTRAL, PaddedReduction, padded_reductions, spoiled_reductions
from kernlint.analyzer.triton.api import REDUCTIONS
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.lanes import rank
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, arithmetic_inputs, bare
from kernlint.analyzer.triton.model import TritonFile
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.rewriting import parse, quote_in, replacement, rewrite, with_argument
from kernlint.fixers.triton.spelling import Speller, number, require_one_context
from kernlint.verifier.triton.ragged import verify_padding

_ON_FLOATS = frozenset({"exp", "exp2", "log", "log2", "sqrt", "rsqrt", "sigmoid", "softmax", "dot", TritonOp.DIV})
_ACROSS_LANES = REDUCTIONS | {"cumsum", "cumprod", "sort", "reduce", "associative_scan", "flip", "load"}


@fixer("reduction-padding")
def neutral_padding(finding: Finding[PaddedReduction], file: TritonFile) -> Sequence[Candidate]:
    first = finding.subject
    kernel, source = first.kernel, first.padding.source
    require_one_context(kernel, source)
    verify = partial(verify_padding, first)
    if (fill := _fill_for_all(first)) is not None:
        text = number(fill if _holds_floats(first) else int(fill), quote_in(file.module))
        name = "other" if source.op is TritonOp.LOAD else "y"
        assert isinstance(source.node, ast.Call)
        edit = rewrite(file.module, source.node, lambda call: with_argument(call, name, 2, parse(text)))
        return [Candidate(f"fill the masked-off lanes with `{text}`", [edit], verify)]
    spoiled = [found for found in spoiled_reductions(kernel) if found.padding.source is source]
    edits = [_guarded(found, file) for found in {found.site.call: found for found in spoiled}.values()]
    return [Candidate(f"reset the masked-off lanes with `where` before `{first.kind}`", edits, verify)]


def _fill_for_all(first: PaddedReduction) -> float | None:
    """A fill that suits every reduction, if nothing else can tell it from the present one."""
    kernel, source = first.kernel, first.padding.source
    mask = source.argument(1, "mask") if source.op is TritonOp.LOAD else source.args[0]
    before = [found for found in padded_reductions(kernel) if found.padding.source is source]
    for fill in dict.fromkeys((NEUTRAL[first.kind], NEUTRAL["max"])):
        if math.isinf(fill) and not _holds_floats(first):
            return None
        filled = replace(first.padding, fill=fill, undefined=False, changed_by=None)
        trial = {(source, axis): replace(filled, bound=bound) for bound, axis in bounds_in(mask)}
        after = [found for found in padded_reductions(kernel, trial) if found.padding.source is source]
        if len(after) == len(before) and all(found.is_neutral and not found.padding.assumes_sign for found in after):
            return None if _padding_escapes(first, {found.site.call for found in after}) else fill
    return None


def _padding_escapes(first: PaddedReduction, followed: set[TritonValue]) -> bool:
    """Whether the lanes also reach a store that keeps them, or a call that was not followed."""
    source, bound = first.padding.source, first.padding.bound
    stores = {access.call: access for access in first.kernel.accesses if access.stored}
    pending, seen = [source], {source}
    for value in pending:
        for user in value.users:
            if user in stores:
                if not any(bound.same_as(other) for other, _ in bounds_in(stores[user].mask)):
                    return True
            elif user.callee in _ACROSS_LANES:
                if user not in followed:
                    return True
            elif user not in seen and user.op is not TritonOp.ATTRIBUTE:
                seen.add(user)
                pending.append(user)
    return False


def _holds_floats(reduction: PaddedReduction) -> bool:
    """Whether the values are floats. Only those can be padded with an infinity."""
    source = reduction.padding.source
    other = source.argument(2, "other", "y")
    load = source if source.op is TritonOp.LOAD else bare(source.args[1])
    dtypes = [
        tensor_dtype(reduction.kernel, name) for name in (tensors_of(load.args[0]) if load.op is TritonOp.LOAD else ())
    ]
    if any(dtypes):
        return all("float" in (dtype or "") for dtype in dtypes)
    # `x - max(x)` has the type of `x`.
    peaks = [user for user in source.users if user.callee == "max"]
    shifted = [user for user in source.users if user.op is TritonOp.SUB and user.args[1] in peaks]
    uses = (user for value in (source, *shifted) for user in value.users)
    return (other is not None and isinstance(other.data, float)) or any(use.callee in _ON_FLOATS for use in uses)


def _is_float(value: TritonValue) -> bool:
    if value.op is TritonOp.CAST:
        return "float" in (value.data or "")
    return any(part.operation in _ON_FLOATS or isinstance(part.data, float) for part in arithmetic_inputs(value))


def _guarded(reduction: PaddedReduction, file: TritonFile) -> Edit:
    kernel, call, operand = reduction.kernel, reduction.site.call, reduction.operand
    at_load = next((site for site in kernel.trace.sites if site.call is reduction.padding.source), None)
    if bare(operand).op is TritonOp.RESULT:
        # The mask of `total += f(x)` differs on every trip, so `f(x)` is guarded and not the total.
        carried, update = bare(operand).args
        term = next((part for part in update.args if part is not carried), None)
        if carried not in update.args or term is None or at_load is None:
            raise Refusal("the padding is accumulated over a loop in a way that cannot be guarded")
        user, site, node, value = update, at_load, _operand_node(update, term), term
    elif at_load and not kernel.contains(call) and kernel.contains(operand) and operand.users == [call]:
        # A helper does the reduction, and knows nothing of the mask.
        if not isinstance(operand.node, ast.expr):
            raise Refusal("the reduction is in a helper that has no mask")
        user, site, node, value = operand, at_load, operand.node, operand
    else:
        user, site, node, value = call, reduction.site, _operand_node(call, operand), operand
    if user.module is not file.module:
        raise Refusal("the reduction is in another file")
    require_one_context(kernel, user)
    return _wrapped(reduction, Speller(kernel, site), node, value, file)


def _operand_node(user: TritonValue, operand: TritonValue) -> ast.expr:
    node, index = user.node, user.args.index(operand)
    if isinstance(node, ast.AugAssign):
        return node.value
    if isinstance(node, ast.BinOp):
        return (node.left, node.right)[index]
    assert isinstance(node, ast.Call)
    written = [*node.args, *(keyword.value for keyword in node.keywords)]
    if len(written) < len(user.args) and isinstance(node.func, ast.Attribute):
        written.insert(0, node.func.value)
    return written[index]


def _wrapped(
    reduction: PaddedReduction, speller: Speller, node: ast.expr, value: TritonValue, file: TritonFile
) -> Edit:
    axes, neutral, text = rank(value), NEUTRAL[reduction.kind], file.module.text(node)
    if axes is None:
        raise Refusal("the shape of the reduced tile is not known")
    if math.isfinite(neutral):
        fill = repr(neutral if _is_float(value) else int(neutral))
    elif _is_float(value) or _holds_floats(reduction):
        fill = number(neutral, quote_in(file.module))
    elif isinstance(node, ast.Name):
        # The opposite extreme of the tile cannot win, whatever the element type.
        fill = f"{speller.tl}.{'min' if neutral < 0 else 'max'}({text})"
    else:
        raise Refusal("the element type is not known, and integers have no infinity")
    condition = speller.condition(reduction.padding.bound, reduction.axis, axes)
    return replacement(file.module, file.module.span(node), f"{speller.tl}.where({condition}, {text}, {fill})")
