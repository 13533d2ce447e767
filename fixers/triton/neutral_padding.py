"""Makes the masked-off lanes neutral for a reduction."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.bounds import bounds_in, conjuncts
from kernlint.analyzer.triton.analyses.padding import NEUTRAL, PaddedReduction, padded_reductions, spoiled_reductions
from kernlint.analyzer.triton.ir.lanes import WINDOW
from kernlint.analyzer.triton.ir.values import TritonOp
from kernlint.analyzer.triton.model import TritonFile
from kernlint.fixers.registry import Candidate, fixer
from kernlint.fixers.triton.guards import guard_reductions, keeps_empty_tiles, keeps_infinity
from kernlint.fixers.triton.proving.discarding import is_discarded
from kernlint.fixers.triton.proving.preconditions import Preconditions
from kernlint.fixers.triton.proving.spare_lanes import require_spare_lanes
from kernlint.fixers.triton.rewriting import parse, quote_in, rewrite, with_argument
from kernlint.fixers.triton.spelling import number, require_one_context
from kernlint.verifier.triton.ragged import verify_padding


@fixer("reduction-padding")
def neutral_padding(finding: Finding[PaddedReduction], file: TritonFile) -> Sequence[Candidate]:
    first = finding.subject
    kernel, source = first.kernel, first.padding.source
    require_one_context(kernel, source)
    facts = Preconditions(kernel)
    spoiled = [found for found in spoiled_reductions(kernel) if found.padding.source is source]
    for reduction in spoiled:
        require_spare_lanes(facts, reduction)
    verify = partial(verify_padding, first)
    if (fill := _fill_for_all(facts, first)) is not None:
        old = source.argument(2, "other", "y")
        is_float = math.isinf(fill) or (old is not None and isinstance(old.data, float))
        text = number(fill if is_float else int(fill), quote_in(file.module))
        name = "other" if source.op is TritonOp.LOAD else "y"
        assert isinstance(source.node, ast.Call)
        edit = rewrite(file.module, source.node, lambda call: with_argument(call, name, 2, parse(text)))
        return [facts.candidate(f"fill the masked-off lanes with `{text}`", [edit], verify)]
    edits = guard_reductions(facts, spoiled)
    return [facts.candidate(f"reset the masked-off lanes with `where` before `{first.kind}`", edits, verify)]


def _fill_for_all(facts: Preconditions, first: PaddedReduction) -> float | None:
    """A fill that suits every reduction, if nothing else can tell it from the present one."""
    kernel, source, bound = first.kernel, first.padding.source, first.padding.bound
    mask = source.argument(1, "mask") if source.op is TritonOp.LOAD else source.args[0]
    if mask is None or WINDOW in source.keywords:
        return None
    # The fill also goes into the lanes that the rest of the mask turns off.
    others = [(other, axis) for _, other, axis in conjuncts(mask) if not (other and other.same_as(bound))]
    if not all(other and is_discarded(kernel, source, other, axis) for other, axis in others):
        return None
    before = [found for found in padded_reductions(kernel) if found.padding.source is source]
    for fill in dict.fromkeys((NEUTRAL[first.kind], NEUTRAL["max"])):
        filled = replace(first.padding, fill=fill, undefined=False, changed_by=None)
        trial = {(source, axis): replace(filled, bound=each) for each, axis in bounds_in(mask)}
        after = [found for found in padded_reductions(kernel, trial) if found.padding.source is source]
        if len(after) != len(before) or not all(each.is_surely_neutral for each in after):
            continue
        followed = {(found.site.call, found.axis) for found in after}
        if not all(is_discarded(kernel, source, each, axis, followed) for each, axis in bounds_in(mask)):
            return None
        if math.isinf(fill):
            if not keeps_infinity(facts, source) or not keeps_empty_tiles(facts, first, source):
                return None
            facts.proved(f"`{source.label}` holds floats", source.span, by_launchers=True)
        elif fill and not keeps_empty_tiles(facts, first, source):
            return None
        return fill
    return None
