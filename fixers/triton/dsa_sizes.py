"""Turns a masked tail of a dsa copy into `sizes=`."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import Span
from kernlint.analyzer.triton.analyses.bounds import Bound, conjuncts
from kernlint.analyzer.triton.analyses.dsa import DsaCopy, copies_in
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.values import TritonValue, bare
from kernlint.analyzer.triton.model import TritonFile
from kernlint.analyzer.triton.modules import statements_in
from kernlint.checks.triton.masked_dsa_tail import MaskedFeed
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.rewriting import argument_index, parse, replacement, rewrite, with_argument
from kernlint.fixers.triton.spelling import Speller, require_one_context
from kernlint.verifier.evidence import Evidence, Verdict

if TYPE_CHECKING:
    import libcst as cst

_CANNOT_RUN = Evidence(Verdict.UNVERIFIED, "`tle.dsa` needs the KL3 compiler, so the rewrite could not be run")


@fixer("masked-dsa-tail")
def dsa_sizes(finding: Finding[MaskedFeed], file: TritonFile) -> Sequence[Candidate]:
    feed = finding.subject
    copy = next((copy for copy in copies_in(feed.kernel) if copy.call is feed.consumer), None)
    if copy is None or (feed.load and (copy.source is not feed.load.call or len(copy.source.users) > 1)):
        raise Refusal("the loaded tile is used for more than a plain copy")
    require_one_context(feed.kernel, copy.call)
    pointer = feed.load.pointer if feed.load else copy.source if tensors_of(copy.source) else copy.destination
    sizes = f"[{', '.join(_sizes(feed, copy, pointer))}]"
    if feed.load:
        _require_padding_unread(feed, copy)
    source, edits = _unload(feed, copy, file)

    def change(call: cst.BaseExpression) -> cst.BaseExpression:
        import libcst as cst

        call = with_argument(call, "src", 0, parse(source)) if source else cst.ensure_type(call, cst.Call)
        if (index := argument_index(call, "mask", None)) is not None:
            if argument_index(call, "sizes", 2) is not None:
                raise Refusal("the copy has both a mask and `sizes`")
            renamed = call.args[index].with_changes(keyword=cst.Name("sizes"))
            call = call.with_changes(args=[*call.args[:index], renamed, *call.args[index + 1 :]])
        return with_argument(call, "sizes", 2, parse(sizes))

    edits.append(rewrite(file.module, copy.call.node, change))
    return [Candidate(f"copy with `sizes={sizes}`", edits, lambda _: _CANNOT_RUN, static_evidence=_CANNOT_RUN)]


def _sizes(feed: MaskedFeed, copy: DsaCopy, pointer: TritonValue) -> list[str]:
    parts = conjuncts(feed.mask)
    bounds = {axis: bound for _, bound, axis in parts if bound}
    lanes = {axis: key for key, axis in affine.lane_atoms(affine.polynomial(pointer))}
    if len(bounds) < len(parts) or sorted(lanes) != list(range(len(lanes))) or not set(bounds) <= set(lanes):
        raise Refusal("the mask is more than an upper bound on each axis")
    speller = Speller(feed.kernel, copy.site)
    sizes = []
    for axis in sorted(lanes, reverse=True):
        tile = pointer.trace.by_key[lanes[axis]]
        if tile.args[0].number != 0:
            raise Refusal("the tile does not start at 0")
        extent = speller.value(tile.args[1])
        sizes.append(_tail(speller, bounds[axis], extent, copy) if axis in bounds else extent)
    return sizes


def _tail(speller: Speller, bound: Bound, extent: str, copy: DsaCopy) -> str:
    wanted = [bound.limit - bound.start, bound.extent]
    for name, value in copy.site.scope.items():
        parts = [affine.polynomial(part) for part in bare(value).args] if bare(value).callee == "minimum" else []
        if wanted in (parts, parts[::-1]):
            return name
    left, start = speller.total(bound, bound.limit), speller.total(bound, bound.start)
    if bound.start != 0:
        left += f" - ({start})" if " + " in start else f" - {start}"
    return f"{speller.tl}.minimum({left}, {extent})"


def _require_padding_unread(feed: MaskedFeed, copy: DsaCopy) -> None:
    """Refuses if the padding is read: the mask filled the rest of the buffer, but `sizes` leaves it stale."""
    outbound = {other.call: other for other in copies_in(feed.kernel) if other.source is copy.destination}
    for user in copy.destination.users:
        if user is copy.call or (user in outbound and user.argument(2, "sizes", "mask")):
            continue
        if user.callee != "dsa.to_tensor" or any(
            site.call.callee in ("sum", "max", "min", "dot") for site in feed.kernel.trace.sites
        ):
            raise Refusal("the buffer's padding may be read, and `sizes` would leave it stale")


def _unload(feed: MaskedFeed, copy: DsaCopy, file: TritonFile) -> tuple[str | None, list[Edit]]:
    """The copy's new source, and the edit that removes the load if it has a statement of its own."""
    if feed.load is None:
        return None, []
    module, load = file.module, feed.load.call.node
    assert isinstance(load, ast.Call)
    pointer = load.args[0] if load.args else next(k.value for k in load.keywords if k.arg == "pointer")
    text = module.text(pointer) if pointer.lineno == pointer.end_lineno else f"({module.text(pointer)})"
    if module.span(copy.call.node).contains(module.span(load)):
        return text, []
    names = {node.id for node in ast.walk(pointer) if isinstance(node, ast.Name)}
    unchanged = all(feed.load.site.scope.get(name) is copy.site.scope.get(name) for name in names)
    assignments = (node for node in statements_in(feed.kernel.node.body) if isinstance(node, ast.Assign))
    statement = next((module.span(node) for node in assignments if node.value is load), None)
    if statement is None or not unchanged or feed.load.site.conditions != copy.site.conditions:
        return None, [replacement(module, module.span(load), text)]
    source = module.source
    first, last = source.line_span(statement.line), source.line_span(statement.end_line)
    before, after = source.data[first.start : statement.start], source.data[statement.end : last.end]
    if before.strip() or after.strip()[:1] not in (b"", b"#"):
        return None, [replacement(module, module.span(load), text)]
    if after.strip():
        return text, [Edit(Span(source, statement.start, last.end - len(after.lstrip())), b"")]
    return text, [Edit(Span(source, first.start, source.line_starts[statement.end_line]), b"")]
