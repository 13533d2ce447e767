"""Small repairs of an index: a load's condition, a grid loop's step, an index's axis, and a missing stride."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.repairs import GridLoop, GuardedLoad, StridedView, TurnedIndex, UnscaledStart
from kernlint.analyzer.triton.ir.affine import polynomial
from kernlint.analyzer.triton.ir.lanes import lanes, rank
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, parameters_in, reachable
from kernlint.analyzer.triton.model import TritonFile
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.rewriting import as_operand, parse, replacement, rewrite, with_argument
from kernlint.fixers.triton.spelling import language_alias, names_at, require_one_context
from kernlint.verifier.triton.repairs import verify_any_layout, verify_repair

_MEASURES = ("shape", "stride", "numel", "dim", "ndim", "dtype", "device", "element_size")
_OPPOSITES = {ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.Lt: ast.GtE, ast.GtE: ast.Lt, ast.Gt: ast.LtE, ast.LtE: ast.Gt}


@fixer("where-guarded-load")
def mask_guarded_load(finding: Finding[GuardedLoad], file: TritonFile) -> Sequence[Candidate]:
    found = finding.subject
    access, where, call = found.access, found.where.node, found.access.call.node
    assert isinstance(call, ast.Call)
    require_one_context(found.kernel, access.call)
    if not isinstance(where, ast.Call) or call not in ast.walk(where) or len(where.args) != 3:
        raise Refusal("the load is not written inside the `where`, so the condition may not be known there")
    test = found.where.args[0]
    if rank(test) not in (0, rank(access.pointer)) or not lanes(test) <= lanes(access.pointer):
        raise Refusal("the condition has another shape than the load")
    if any(isinstance(node, ast.Call) for node in ast.walk(where.args[0])) and test.origin & DependsOn.MEMORY:
        raise Refusal("the condition would read memory a second time")
    condition = where.args[0] if found.is_kept_if else _negated(where.args[0], has_lanes=bool(lanes(test)))
    position = 1 - (len(access.call.positional) - len(call.args))
    written = next((each.value for each in call.keywords if each.arg == "mask"), None)
    written = written or (call.args[position] if position < len(call.args) else None)
    mask = ast.unparse(condition)
    if written and access.mask:
        mask = f"{as_operand(file.module, written, of_and=True)} & ({mask})"
    edit = rewrite(file.module, call, lambda old: with_argument(old, "mask", position, parse(mask)))
    title = f"mask the load of `{access.tensor_label}` with `{ast.unparse(condition)}`"
    return [Candidate(title, [edit], partial(verify_repair, found.kernel, access.call))]


def _negated(test: ast.expr, *, has_lanes: bool) -> ast.expr:
    if isinstance(test, ast.Compare) and len(test.ops) == 1 and type(test.ops[0]) in _OPPOSITES:
        return ast.Compare(test.left, [_OPPOSITES[type(test.ops[0])]()], test.comparators)
    if not has_lanes:
        raise Refusal("the condition may be a Python `bool`, which `~` does not negate")
    return ast.UnaryOp(ast.Invert(), test)


@fixer("wrong-grid-step")
def step_by_programs(finding: Finding[GridLoop], file: TritonFile) -> Sequence[Candidate]:
    found = finding.subject
    call, step = found.trip.node, found.trip.args[2]
    require_one_context(found.kernel, found.trip)
    if not isinstance(call, ast.Call) or len(call.args) != 3:
        raise Refusal("the step is not the third argument of a `range` in the loop's header")
    if any(user.operation not in (TritonOp.TRIP, "range") for user in step.users):
        raise Refusal(f"`{step.label}` has other uses, so it may be the size of a tile")
    text = f"{language_alias(found.kernel)}.num_programs({found.axis})"
    edit = replacement(file.module, file.module.span(call.args[2]), text)
    return [Candidate(f"step by `{text}`", [edit], partial(verify_repair, found.kernel, found.trip))]


@fixer("mask-axis-mismatch")
def turn_index(finding: Finding[TurnedIndex], file: TritonFile) -> Sequence[Candidate]:
    found = finding.subject
    kernel, axes, mask = found.kernel, found.node.slice, found.access.mask
    require_one_context(kernel, found.access.call)
    if not isinstance(axes, ast.Tuple) or len(axes.elts) != 2 or rank(found.access.pointer) != 2:
        raise Refusal("the tile has more than two axes")
    sums = (TritonOp.ADD, TritonOp.MUL, TritonOp.CAST)
    views = [value for value in kernel.trace.values if value.node is found.node]
    uses = set(reachable(views, lambda value: value.users if value.op in sums or value in views else ()))
    alike = {each.call for each in kernel.accesses if each.mask and mask and each.mask.key == mask.key}
    if other := next((use for use in uses - alike - set(views) if use.op not in sums), None):
        raise Refusal(f"the index also reaches `{other.text}`, which has no such mask")
    text = ", ".join(map(ast.unparse, reversed(axes.elts)))
    edit = replacement(file.module, file.module.span(axes), text)
    return [Candidate(f"index with `[{text}]`", [edit], partial(verify_repair, kernel, found.access.call))]


@fixer("half-applied-stride")
def scale_start(finding: Finding[UnscaledStart], file: TritonFile) -> Sequence[Candidate]:
    found = finding.subject
    access, stride = found.access, found.stride
    require_one_context(found.kernel, access.call)
    inside = set(ast.walk(access.call.node))
    sums = reachable([access.pointer], lambda part: part.args if part.op is TritonOp.ADD else ())
    terms = [
        node
        for total in sums
        if total.op is TritonOp.ADD and isinstance(total.node, ast.BinOp) and total.node in inside
        for node, term in zip((total.node.left, total.node.right), total.args, strict=True)
        if polynomial(term) == found.start
    ]
    name = next((name for name, value in names_at(access.site).items() if value is stride), None)
    if len(terms) != 1 or name is None:
        raise Refusal("the start is added outside the access, where other addresses may share it")
    tl = language_alias(found.kernel)
    text = f"{tl}.cast({file.module.text(terms[0])}, {tl}.int64) * {name}"
    edit = replacement(file.module, file.module.span(terms[0]), text)
    verify = partial(verify_any_layout, found.kernel, access.call, stride=stride.data)
    return [Candidate(f"start the tile at `{text}`", [edit], verify)]


@fixer("assumed-contiguous")
def make_contiguous(finding: Finding[StridedView], file: TritonFile) -> Sequence[Candidate]:
    found = finding.subject
    kernel, view = found.kernel, found.view
    if view.callee not in ("reshape", "flatten"):
        raise Refusal("a transposed tensor may be passed for the memory under it")
    launches = [launch for launch in kernel.launches if view in launch.arguments.values()]
    names = {name for launch in launches for name, value in launch.arguments.items() if value is view}
    is_written = any(each.kind != "load" and (names & each.tensors or not each.tensors) for each in kernel.accesses)
    if is_written or any(call.op is TritonOp.EXTERN and names & parameters_in(call) for call in kernel.trace.calls):
        raise Refusal(f"the kernel may write `{found.parameter}`, and a copy would lose that")
    sites = {launch.site.call for launch in launches}
    uses = (use for use in view.users if use not in sites and use.data not in _MEASURES)
    if other := next((use for use in uses if not use.callee.startswith("new_")), None):
        raise Refusal(f"`{other.text}` also uses the view, and may rely on its memory or layout")
    if any(use.callee == "stride" for use in view.args[0].users):
        raise Refusal("the launcher reads strides of the tensor that is reshaped, and a copy has others")
    edit = replacement(file.module, view.span, f"{file.module.text(view.node)}.contiguous()")
    title = f"make `{view.label}` contiguous"
    return [Candidate(title, [edit], partial(verify_any_layout, kernel, found.access.call))]
