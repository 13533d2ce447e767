"""Pairs each pass of a maximum or minimum with one from the loop's second half.

A term may count twice there, so an odd trip count needs no remainder. The loop stays one loop, and short ones lose
nothing by entering a second.
"""

from __future__ import annotations

from kernlint.analyzer.ascend.analyses import registers
from kernlint.analyzer.ascend.api import Combine, OpKind
from kernlint.fixers.ascend.reduction.folding import PairwiseFolder
from kernlint.fixers.ascend.reduction.passes import PassRange, Rewrite
from kernlint.fixers.ascend.reduction.site import ReductionLoop
from kernlint.fixers.registry import Refusal


def halve(site: ReductionLoop) -> Rewrite:
    if Combine.ADD in site.chain.operations:
        raise Refusal("a sum cannot take a term twice")
    folder = PairwiseFolder(site, width=2)
    passes, update = folder.passes, folder.statements[0]
    if not _passes_are_independent(site):
        raise Refusal("the loop's passes must run once each, and in order")
    ends_body = list(site.statements[-len(folder.statements) :]) == folder.statements
    if not ends_body or site.statements[0].span.line == site.node.body.span.line:
        raise Refusal(f"the update of `{site.name}` is not the last line of the loop")

    folder.declare_terms()
    half = passes.constant(("second", "half"), f"{passes.count} / 2")
    pairs = passes.constant(("pair", "count"), f"{passes.count} - {half}")
    pass_range = PassRange(passes.variable("pair"), pairs, width=2, apart=half)
    first, second = folder.terms
    added = passes.copies(pass_range, lambda _: {first: second}, folder.statements, first=1)
    added += folder.combine(first, second)
    line_end = "\n" + site.file.source.indent_at(update.start)
    lines = passes.original(pass_range, [(update.start, update.start, line_end.join([*added, ""]))])
    comment = "A term from each half in one pass halves the chain. An odd count's middle term is taken twice."
    rewrite = passes.finish(f"take a term from each half before each update of `{site.name}`", comment, lines)
    return rewrite._replace(repeats_a_pass=True)


def _passes_are_independent(site: ReductionLoop) -> bool:
    """Whether a pass leaves nothing for the next but the counter and the accumulator."""
    loop = site.loop
    written = {target for op in loop.ops() for target in op.targets}
    return (
        all(value is loop.counter for value in loop.carried.values())
        and all(op.kind is OpKind.REGISTER and not op.writes for op in loop.ops())
        and written & registers.inherited(loop.events) == {site.chain.register}
    )
