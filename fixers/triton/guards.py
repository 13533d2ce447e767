"""Wraps the operand of a reduction in `tl.where`, to give its padded lanes a value that cannot change the result."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterable
from itertools import count
from typing import TYPE_CHECKING

from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.analyzer.triton.analyses.padding import NEUTRAL, PaddedReduction
from kernlint.analyzer.triton.api import REDUCTIONS
from kernlint.analyzer.triton.ir.affine import polynomial
from kernlint.analyzer.triton.ir.lanes import rank
from kernlint.analyzer.triton.ir.values import COMPARISONS, CallSite, TritonOp, TritonValue, bare, reachable
from kernlint.analyzer.triton.modules import Module, blocks_of
from kernlint.fixers.registry import Refusal
from kernlint.fixers.triton.proving.discarding import is_discarded
from kernlint.fixers.triton.proving.preconditions import Preconditions
from kernlint.fixers.triton.rewriting import quote_in
from kernlint.fixers.triton.spelling import Speller, number, require_one_context

if TYPE_CHECKING:
    from kernlint.analyzer.symbolic.solver import Term
    from kernlint.fixers.triton.proving.scene import Scene

_LONGEST_REPEATED_TEXT = 40


def guard_reductions(
    facts: Preconditions, reductions: Iterable[PaddedReduction], *, is_unmasked: bool = False
) -> list[Edit]:
    """`is_unmasked` says that the lanes are read out of bounds today, so no launch with an empty tile was right."""
    edits: list[Edit] = []
    new_names: set[str] = set()
    guarded: set[ast.expr] = set()
    for reduction in {(found.site.call, found.axis): found for found in reductions}.values():
        site, node, value = _place(reduction)
        if node in guarded:
            raise Refusal("the tile is padded along two axes of one reduction, or feeds two through an accumulator")
        guarded.add(node)
        module, speller, axes = reduction.kernel.module, Speller(reduction.kernel, site), rank(value)
        if axes is None:
            raise Refusal("the shape of the reduced tile is not known")
        condition, span = speller.condition(reduction.padding.bound, reduction.axis, axes), module.span(node)
        operand, fill = module.text(node), _fill(facts, reduction, value, is_unmasked)
        if fill is None and not _is_cheap(node):
            if is_unmasked:
                raise Refusal("nothing proves that the elements are floats, and integers have no infinity")
            operand, assignment = _named(module, node, new_names)
            edits += [assignment, Edit(span, operand.encode())]
        # The opposite extreme of the tile cannot win, whatever the element type, and leaves an empty tile as it is.
        if fill is None:
            fill = f"{speller.tl}.{'min' if NEUTRAL[reduction.kind] < 0 else 'max'}({operand})"
            if value is not reduction.operand and any(kind.bits < 32 for kind in facts.types.of(value)):
                # The extreme has 32 bits, and an accumulator must keep its type.
                fill += f".to({operand if operand.isidentifier() else f'({operand})'}.dtype)"
        # Two insertions, which leave room for an edit of the operand.
        for at, text in ((span.start, f"{speller.tl}.where({condition}, "), (span.end, f", {fill})")):
            edits.append(Edit(Span(span.source, at, at), text.encode(module.encoding)))
    return edits


def keeps_infinity(facts: Preconditions, source: TritonValue) -> bool:
    """Whether a value holds floats, as does each cast of it on the way to a reduction."""

    def uses(value: TritonValue) -> list[TritonValue]:
        users = (user for user in value.users if user.op not in COMPARISONS)
        return [user for user in users if user.callee not in (*REDUCTIONS, "exp", "exp2", "store")]

    casts = (each for each in reachable([source], uses) if each.op is TritonOp.CAST)
    return all(map(facts.types.has_infinity, (source, *casts)))


def keeps_empty_tiles(facts: Preconditions, reduction: PaddedReduction, changed: TritonValue) -> bool:
    """Whether a tile always has a live lane, or else nothing that is computed from `changed` is kept.

    On an empty row the padding is the result, and its author may have chosen it for that.
    """
    bound = reduction.padding.bound
    if is_discarded(reduction.kernel, changed, bound, None):
        facts.proved("nothing is stored for a tile with no live lane", changed.span)
        return True
    first = bound.start + polynomial(bound.lanes.args[0])

    def has_a_live_lane(scene: Scene) -> Term:
        # A tile of no lanes does not compile.
        return (scene.total(first) < scene.total(bound.limit)) | (scene.total(bound.extent) < 1)

    at_load = next((site for site in reduction.kernel.trace.sites if site.call is reduction.padding.source), None)
    if holds := facts.holds(has_a_live_lane, at_load or reduction.site):
        facts.proved("every tile has a live lane", reduction.padding.source.span, by_launchers=True)
    return holds


def _fill(facts: Preconditions, reduction: PaddedReduction, value: TritonValue, is_unmasked: bool) -> str | None:
    """A number for the padded lanes. None if it would be an infinity, and one is not proved to be safe."""
    call, module, neutral = reduction.site.call, reduction.kernel.module, NEUTRAL[reduction.kind]
    is_float = facts.types.has_infinity(value)
    if math.isfinite(neutral):
        if not is_unmasked and _must_not_be_zero(reduction) and not keeps_empty_tiles(facts, reduction, call):
            raise Refusal(f"nothing proves that no row is empty, where `{call.text}` would become 0 or 1")
        return repr(neutral if is_float else int(neutral))
    changed = call if value is reduction.operand else value
    if is_float and (is_unmasked or keeps_empty_tiles(facts, reduction, changed)):
        return number(neutral, quote_in(module))
    if reduction.kind == "softmax" or len(call.positional) > 2 or any("tie_break" in name for name in call.keywords):
        if is_float:
            raise Refusal("nothing proves that no row is empty, where the result would become infinite")
        raise Refusal("nothing proves that the elements are floats, and integers have no infinity")
    return None


def _is_cheap(node: ast.expr) -> bool:
    calls = (each.func for each in ast.walk(node) if isinstance(each, ast.Call))
    only_casts = all(isinstance(callee, ast.Attribute) and callee.attr == "to" for callee in calls)
    return only_casts and len(ast.unparse(node)) <= _LONGEST_REPEATED_TEXT


def _named(module: Module, node: ast.expr, new_names: set[str]) -> tuple[str, Edit]:
    """A new name for an expression, and the line that assigns it before the expression's statement."""
    statement = [each for each in ast.walk(module.tree) if isinstance(each, ast.stmt) and node in ast.walk(each)][-1]
    span, line = module.span(statement), module.source.line_span(statement.lineno)
    indent = module.source.data[line.start : span.start]
    is_conditional = blocks_of(statement) or any(
        isinstance(each, ast.IfExp | ast.BoolOp) for each in ast.walk(statement)
    )
    if indent.strip() or is_conditional or node.lineno != node.end_lineno:
        raise Refusal("the reduced tile needs a name, since it is not proved to hold floats and a live lane")
    taken = new_names | {each.id for each in ast.walk(module.tree) if isinstance(each, ast.Name)}
    name = next(name for number in count() if (name := f"tile{number or ''}") not in taken)
    new_names.add(name)
    text = f"{name} = {module.text(node)}{module.source.newline_at(span.start)}".encode(module.encoding) + indent
    return name, Edit(Span(span.source, span.start, span.start), text)


def _must_not_be_zero(reduction: PaddedReduction) -> bool:
    """A product, or a sum that becomes a divisor in a kernel that does not divide by the row's length anyway."""
    if reduction.kind == "prod":
        return True
    values, limit = reduction.kernel.trace.by_key, reduction.padding.bound.limit
    if any(value.op is TritonOp.DIV and polynomial(value.args[1]) == limit for value in values):
        return False
    results = set(reachable([reduction.site.call], lambda value: value.users))
    divisors = [value.args[-1] for value in results if value.op is TritonOp.DIV or value.callee in ("rsqrt", "fdiv")]
    return reduction.kind == "sum" and not results.isdisjoint(divisors)


def _place(reduction: PaddedReduction) -> tuple[CallSite, ast.expr, TritonValue]:
    """The expression to wrap, its value, and a call whose names are in reach of it."""
    kernel, call, operand = reduction.kernel, reduction.site.call, reduction.operand
    at_load = next((site for site in kernel.trace.sites if site.call is reduction.padding.source), None)
    if bare(operand).op is TritonOp.RESULT:
        # The mask of `total += f(x)` differs on every trip, so `f(x)` is guarded and not the total.
        carried, update = bare(operand).args
        term = next((part for part in update.args if part is not carried), None)
        if carried not in update.args or term is None or at_load is None:
            raise Refusal("the padding is accumulated over a loop in a way that cannot be guarded")
        neutral_in = {(call, reduction.axis)}
        if not is_discarded(kernel, update, reduction.padding.bound, reduction.axis, neutral_in):
            raise Refusal(f"the accumulator `{carried.label}` has other uses, which a guard would change")
        user, site, node, value = update, at_load, _operand_node(update, term), term
    elif reduction.padding.folded_by:
        raise Refusal("the padding is accumulated over a loop in a way that cannot be guarded")
    elif at_load and not kernel.contains(call) and kernel.contains(operand) and operand.users == [call]:
        # A helper does the reduction, and knows nothing of the mask.
        if not isinstance(operand.node, ast.expr):
            raise Refusal("the reduction is in a helper that has no mask")
        user, site, node, value = operand, at_load, operand.node, operand
    else:
        user, site, node, value = call, reduction.site, _operand_node(call, operand), operand
    if user.module is not kernel.module:
        raise Refusal("the reduction is in another file")
    require_one_context(kernel, user)
    return site, node, value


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
