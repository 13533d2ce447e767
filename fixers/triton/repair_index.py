"""Small repairs of an index: a load's condition, a grid loop's step, an index's axis, and a missing stride."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.triton.analyses.repairs import GridLoop, GuardedLoad, StridedView, TurnedIndex, UnscaledStart
from kernlint.analyzer.triton.analyses.shapes import stride_of
from kernlint.analyzer.triton.ir.accesses import is_block_pointer
from kernlint.analyzer.triton.ir.affine import atoms_of, polynomial
from kernlint.analyzer.triton.ir.lanes import lanes, rank
from kernlint.analyzer.triton.ir.values import (
    DependsOn,
    TritonOp,
    TritonValue,
    arithmetic_inputs,
    bare,
    operands,
    parameters_in,
    reachable,
)
from kernlint.analyzer.triton.launches import KernelLaunch
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.proving.exactness import exact_bounds, is_boolean, is_exact, require_joinable_mask
from kernlint.fixers.triton.proving.preconditions import Preconditions
from kernlint.fixers.triton.proving.tensors import VIEWS, is_fresh, only_measures
from kernlint.fixers.triton.rewriting import as_operand, parse, replacement, rewrite, with_argument
from kernlint.fixers.triton.spelling import language_alias, names_at, require_one_context
from kernlint.verifier.triton.repairs import verify_any_layout, verify_repair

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
    require_joinable_mask(access)
    if is_block_pointer(access.pointer) or not is_boolean(test):
        raise Refusal("the condition cannot be a mask of this load")
    if rank(test) not in (0, rank(access.pointer)) or not lanes(test) <= lanes(access.pointer):
        raise Refusal("the condition has another shape than the load")
    if any(isinstance(node, ast.Call) for node in ast.walk(where.args[0])) and test.origin & DependsOn.MEMORY:
        raise Refusal("the condition would read memory a second time")
    condition = where.args[0] if found.is_kept_if else _negated(where.args[0], test)
    position = 1 - (len(access.call.positional) - len(call.args))
    written = next((each.value for each in call.keywords if each.arg == "mask"), None)
    written = written or (call.args[position] if position < len(call.args) else None)
    mask = ast.unparse(condition)
    if written and access.mask:
        mask = f"{as_operand(file.module, written, of_and=True)} & ({mask})"
    edit = rewrite(file.module, call, lambda old: with_argument(old, "mask", position, parse(mask)))
    title = f"mask the load of `{access.tensor_label}` with `{ast.unparse(condition)}`"
    return [Candidate(title, [edit], partial(verify_repair, found.kernel, access.call))]


def _negated(test: ast.expr, value: TritonValue) -> ast.expr:
    # A NaN fails both an ordering and its opposite.
    is_total = value.op in (TritonOp.EQ, TritonOp.NE) or not value.origin & DependsOn.MEMORY
    if isinstance(test, ast.Compare) and len(test.ops) == 1 and type(test.ops[0]) in _OPPOSITES and is_total:
        return ast.Compare(test.left, [_OPPOSITES[type(test.ops[0])]()], test.comparators)
    if not lanes(value) and not value.origin & DependsOn.MEMORY:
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
    _require_each_item_once(Preconditions(found.kernel), found.trip)
    text = f"{language_alias(found.kernel)}.num_programs({found.axis})"
    edit = replacement(file.module, file.module.span(call.args[2]), text)
    return [Candidate(f"step by `{text}`", [edit], partial(verify_repair, found.kernel, found.trip))]


def _require_each_item_once(facts: Preconditions, trip: TritonValue) -> None:
    """A trip must only fill its own item of a new tensor. Then to repeat one is idle, and to skip one wrong."""
    kernel, program = facts.kernel, bare(trip.args[0])
    counters = [user for user in trip.users if user.op is TritonOp.COUNTER]
    if any(user.op is TritonOp.CARRIED and user.users for user in trip.users):
        raise Refusal("the loop carries a value from trip to trip, so which program takes an item may matter")
    read = {name for access in kernel.accesses if access.kind == "load" for name in access.tensors}
    for access in (each for each in kernel.accesses if each.stored):
        parts = filter(None, (access.pointer, access.stored, access.mask, *(t for t, _ in access.site.conditions)))
        used = set(reachable(parts, lambda value: () if value in counters else operands(value)))
        is_own = access.kind == "store" and any(each in counters for each in arithmetic_inputs(access.pointer))
        if not is_own or access.tensors & read or any(each.key == program.key for each in used):
            raise Refusal(f"the {access.kind} of `{access.tensor_label}` depends on which program takes an item")
        splits = (each for each in arithmetic_inputs(access.pointer) if each.op in (TritonOp.FLOOR_DIV, TritonOp.MOD))
        if any(each in counters for each in arithmetic_inputs(*splits)):
            raise Refusal(f"the address in `{access.tensor_label}` divides the item, so not each may have a place")
        if not facts.always_passed(access.tensor_label, partial(_starts_empty, facts.launches)):
            raise facts.refusal(f"`{access.tensor_label}` starts empty, so that every item must be written")


def _starts_empty(launches: Sequence[KernelLaunch], tensor: TritonValue) -> bool:
    """Whether one launch is the first to touch it."""
    calls = [launch.site.call for launch in launches if launch.site.call.trace is tensor.trace]
    last = max((call.span.end for call in calls), default=0)
    uses = [use for use in tensor.users if use.span.start < last and not only_measures(use)]
    return is_fresh(tensor) and "empty" in tensor.callee and len(uses) <= 1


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
    turned = {key for view in views for key, _ in lanes(view)}
    tiles = {key for key, _ in lanes(found.access.pointer)}
    if len(turned) != 1 or len(tiles) != 2 or {key for key, _ in lanes(mask or found.access.pointer)} != tiles:
        raise Refusal("both indices count the same lanes, or the mask bounds only one, so a diagonal may be meant")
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
    facts = Preconditions(found.kernel)
    for launch in facts.launches:
        place = stride_of(launch.arguments[stride.data]) if stride.data in launch.arguments else None
        if not place or place[0] is not launch.arguments.get(access.tensor_label):
            raise facts.refusal(f"`{name}` is a stride of `{access.tensor_label}`")
    if facts.unseen or not facts.launches or not is_exact(access.pointer):
        raise facts.refusal(f"`{name}` is a stride of `{access.tensor_label}`")
    if not any(
        found.start.divided_by(bound.extent) and bound.start == found.start for bound, _ in exact_bounds(access.mask)
    ):
        raise Refusal("the start is no whole number of tiles, so it may be an offset in memory already")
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
    # What is allocated like the view takes its strides.
    uses = (use for use in view.users if use not in sites)
    if other := next((use for use in uses if not only_measures(use) or use.callee.endswith("_like")), None):
        raise Refusal(f"`{other.text}` also uses the view, and may rely on its memory or layout")
    for launch in launches:
        _require_own_strides(kernel, launch, view, names)
    _require_source_left_alone(view)
    edit = replacement(file.module, view.span, f"{file.module.text(view.node)}.contiguous()")
    title = f"make `{view.label}` contiguous"
    return [Candidate(title, [edit], partial(verify_any_layout, kernel, found.access.call))]


def _require_source_left_alone(view: TritonValue) -> None:
    """A copy does not follow later changes of what is reshaped, and its strides do not suit that."""

    def aliases(tensor: TritonValue) -> list[TritonValue]:
        views = (use for use in tensor.users if use.operation in (*VIEWS, TritonOp.ITEM) and use.args[0] is tensor)
        return [each for each in (*views, *tensor.args[: tensor.callee in VIEWS]) if each is not view]

    for tensor in reachable(view.args[:1], aliases):
        for use in (each for each in tensor.users if each.span.end > view.span.end):
            if not (only_measures(use) or use.callee in (*VIEWS, "save_for_backward")):
                raise Refusal(f"`{use.text}` uses the tensor that is reshaped, and a copy would not follow it")


def _require_own_strides(kernel: JitFunction, launch: KernelLaunch, view: TritonValue, names: set[str]) -> None:
    """A copy has other strides, so the kernel must find its rows, and no other tensor's, by those of the view."""
    own = {name for name, value in launch.arguments.items() if (place := stride_of(value)) and place[0] is view}
    sources = set(reachable([view], lambda each: each.args[:1] if each.callee in VIEWS else ()))
    if any(value in sources and name not in names for name, value in launch.arguments.items()):
        raise Refusal("the kernel is also given the tensor that is reshaped, and a copy would not follow its changes")
    for access in kernel.accesses:
        address = polynomial(access.pointer)
        if not access.tensors & names:
            if own & parameters_in(access.pointer):
                raise Refusal(f"`{access.tensor_label}` is addressed by a stride of the view, and a copy has others")
            continue
        for term in (list(atoms_of(kernel.trace, Polynomial({term: 1}))) for term in address.terms):
            scales = parameters_in(*(each for each in term if not each.origin & DependsOn.INDEX)) - names
            tiles = parameters_in(*(each for each in arithmetic_inputs(access.pointer) if each.op is TritonOp.LANES))
            if not is_exact(access.pointer) or (scales - tiles and not scales & own):
                raise Refusal(f"`{access.tensor_label}` is addressed by more than the strides of the view")
    if not own:
        raise Refusal("the launcher does not read the strides from the view itself, and a copy has others")
