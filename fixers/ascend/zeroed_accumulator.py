"""Makes an accumulator's update keep the lanes outside its mask."""

from kernlint.analyzer.ascend.analyses.tail_masks import LastMaskUse
from kernlint.analyzer.ascend.api import Masking
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.fixers.ascend.writing import qualifier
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
    namespace = "".join(f"{scope.name}::" for scope in declaration.type.scope) or qualifier(call)
    merging = f"{namespace}MaskMergeMode::MERGING"
    if len(call.callee.template_args or ()) > 1:
        edit = Edit.replace(given[1].span, merging)
    elif call.callee.template_args:
        edit = Edit.insert(unit.source, given[0].end, f", {merging}")
    else:
        edit = Edit.insert(unit.source, call.callee.end, f"<{given[0].text}, {merging}>")
    verify = repair_verifier([call.span], changes_values=True)
    return [Candidate(f"keep the other lanes of `{declaration.name}`", [edit], verify)]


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
