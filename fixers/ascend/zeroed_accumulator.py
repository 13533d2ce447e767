"""Makes an accumulator's update keep the lanes outside its mask."""

from collections.abc import Iterator, Sequence
from functools import partial

from kernlint.analyzer.ascend.analyses.registers import function_of, lane_type, last_writer, merges, writers
from kernlint.analyzer.ascend.analyses.tail_masks import LastMaskUse, only_counts_down
from kernlint.analyzer.ascend.api import VECTOR_BYTES, Combine, Masking, Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.solver import Term
from kernlint.analyzer.symbolic.values import Carried, Value
from kernlint.fixers.ascend.proving.prover import Obligation, Prover
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.writing import register_namespace
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.ascend import repair_verifier


@fixer("zeroed-accumulator")
def fix(finding: Finding[LastMaskUse], unit: TracedUnit) -> list[Candidate]:
    use = finding.subject
    call = use.op.node
    if use.op.api.masking is not Masking.ZEROING_OR_MERGING:
        raise Refusal(f"`{use.op.spelling}` has no merging mode")
    if call.file is not unit.file or not isinstance(call, syntax.CallExpr) or not isinstance(call.callee, syntax.Name):
        raise Refusal("the update is in a header that other kernels share")
    declaration = _declaration(call.args[0], use, unit)
    given = call.callee.template_args or declaration.type.template_args
    if not given:
        raise Refusal(f"the element type of `{declaration.name}` is not written out")
    namespace = "".join(f"{scope.name}::" for scope in declaration.type.scope) or register_namespace(call)
    merging = f"{namespace}MaskMergeMode::MERGING"
    if len(call.callee.template_args or ()) > 1:
        edit = Edit.replace(given[1].span, merging)
    elif call.callee.template_args:
        edit = Edit.insert(unit.source, given[0].end, f", {merging}")
    else:
        edit = Edit.insert(unit.source, call.callee.end, f"<{given[0].text}, {merging}>")
    proofs = Prover(unit).require(use.op, unit.kernel_of(use.op), partial(_start_is_harmless, use.loop.span))
    verify = repair_verifier([call.span], changes_values=True)
    return [Candidate(f"keep the other lanes of `{declaration.name}`", [edit], verify, proofs=proofs)]


def _start_is_harmless(filling: Span, update: Op, _kernel: Kernel) -> Iterator[Obligation]:
    """When the row is shorter than a register, the original clears the start value from the lanes past its end.

    It may be right just because of that, so the lanes that are now kept must add nothing.
    """
    register = update.targets[0]
    claim = f"the lanes of `{register.name}` that no pass fills hold nothing that counts"
    loop = next((each for each in update.loops if each.span == filling), next(iter(update.loops), None))
    inside = loop.ops() if loop else []
    if peeking := [op for op in inside if register in op.sources and not _feeds(op, register)]:
        claim = f"line {peeking[0].span.line} does not rely on the lanes of `{register.name}` that are zeroed"
        yield Obligation(claim, peeking[:1], Scene.never)
    maker = _mask_maker(update)
    count, lane = (maker.args[0], lane_type(maker)) if maker and maker.args else (None, None)
    carrier = next((each for each in update.loops if count in each.following), None)
    counts_down = isinstance(count, Carried) and carrier and only_counts_down(carrier.following[count], count)
    length = count.args[0] if isinstance(count, Carried) and counts_down else None
    is_prefix = maker is not None and (maker.has(Trait.COUNTS_DOWN) or maker.has(Trait.FIXED_MASK))
    lanes = length or (count if isinstance(count, Value) else None)
    start = _only_start(update, inside, lanes) if is_prefix else None
    value = start.args[1] if start else None
    if start and isinstance(value, Value) and value.const == 0:
        yield Obligation(claim, (start, update), None)
        return
    # Where every lane starts from the same number, an extreme over all lanes has it anyway, if any lane is filled.
    kind = update.api.combines
    is_extreme = isinstance(value, Value) and kind is not Combine.ADD and _ends_in_an_extreme(update, kind)

    def is_filled_first(scene: Scene) -> Term:
        if length is None or lane is None or lane.size != register.type.element.size:
            return scene.never()
        terms = scene.at(update)
        return terms.number(length) * terms.number(size_of(lane)) >= (1 if is_extreme else VECTOR_BYTES)

    yield Obligation(claim, (update,), is_filled_first)


def _only_start(update: Op, inside: Sequence[Op], length: Value | None) -> Op | None:
    """The fill that every row starts from, unless anything else may be in the lanes past the row's end."""
    every = writers(function_of(update), update.targets[0])
    start = next((op for op in reversed(every) if op.order < update.order and op not in inside), None)
    if not start or not start.has(Trait.FILLS) or merges(start):
        return None
    repeated = [each for each in update.loops if not start.is_inside(each)]
    others = [op for op in every if _mask_maker(op) is not _mask_maker(update)]
    if any(op.is_inside(each) for op in others for each in repeated):
        return None
    is_certain = all(map(update.is_inside, (*start.guards, *start.loops)))
    return start if is_certain and not (length and any(each.changes(length) for each in repeated)) else None


def _mask_maker(op: Op) -> Op | None:
    return last_writer(op, op.mask) if op.mask else None


def _feeds(op: Op, accumulator: Object) -> bool:
    return op.has(Trait.ACCUMULATES) and accumulator in op.targets


def _ends_in_an_extreme(op: Op, kind: Combine | None) -> bool:
    """Whether its result only ever goes into a maximum or minimum over all lanes."""
    later = (each for each in function_of(op).ops() if each.order > op.order and op.targets[0] in each.sources)
    return all(
        _combination(each) is kind
        and not _recasts(each)
        and (each.has(Trait.REDUCES_ALL_LANES) or _ends_in_an_extreme(each, kind))
        for each in later
    )


def _recasts(op: Op) -> bool:
    return any(isinstance(each, syntax.Cast) and each.type.reference for each in op.node.walk())


def _declaration(written: syntax.Expr, use: LastMaskUse, unit: TracedUnit) -> syntax.Variable:
    """The accumulator as the update's own function declares it, since only those names mean something there."""
    cell = use.op.cells[0]
    for function in unit.functions:
        if isinstance(written, syntax.Name) and function.extent.contains(written.span):
            candidates = (
                [cell.declaration] if cell and cell.declaration in function.body.locals else function.parameters
            )
            for variable in candidates:
                if variable is not None and variable.name == written.name and variable.type.name == "RegTensor":
                    return variable
    raise Refusal(f"`{written.text}` is not a register that this function declares")


def _combination(op: Op) -> Combine | None:
    """A reduction may name it in a mode."""
    return op.api.combines or next((each for each in Combine if each.name in op.modes), None)
