"""Gives a cast the rounding mode that its author can only have meant."""

from kernlint.analyzer.ascend.analyses.compute_calls import Breach, element_types, enumerator
from kernlint.analyzer.ascend.api import NO_ROUNDING, TO_NEAREST, OpKind
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.ascend import repair_verifier


@fixer("invalid-cast")
def fix(finding: Finding[Breach], unit: TracedUnit) -> list[Candidate]:
    op, _, chips = finding.subject
    to, source = element_types(op)
    modes = op.api.round_modes(chips[-1], source, to)
    if not modes or to == source:
        raise Refusal(f"no rounding mode converts `{source}` to `{to}`")
    written, result = _written_mode(op, unit), op.args[0]
    assert isinstance(result, Ref)
    if modes == {NO_ROUNDING}:
        mode = NO_ROUNDING
    elif written.name == NO_ROUNDING and TO_NEAREST in modes and not result.element.is_integer:
        mode = TO_NEAREST
    else:
        raise Refusal("several modes are valid, and they give different results")
    return [Candidate(f"use `{mode}`", [_with_mode(written, mode)], repair_verifier([finding.span]))]


@fixer("biased-float-cast")
def round_to_nearest(finding: Finding[Op], unit: TracedUnit) -> list[Candidate]:
    edit = _with_mode(_written_mode(finding.subject, unit), TO_NEAREST)
    return [Candidate(f"use `{TO_NEAREST}`", [edit], repair_verifier([finding.span], changes_values=True))]


def _written_mode(op: Op, unit: TracedUnit) -> syntax.Name:
    written = op.argument(2)
    if not isinstance(written, syntax.Name) or not written.scope or written.name != enumerator(op, 2):
        raise Refusal("the mode is not written in the call")
    if not _has_one_pair(op, unit):
        raise Refusal("other types may reach this call, and need another mode")
    return written


def _with_mode(written: syntax.Name, mode: str) -> Edit:
    return Edit.replace(written.file.span(written.end - len(written.name), written.end), mode)


def _has_one_pair(op: Op, unit: TracedUnit) -> bool:
    """Whether the call is outside every template, and has the same types wherever a trace reaches it."""
    call = op.call
    if call is None or (function := call.function) is None:
        return False
    around = (each for name in function.namespace for each in unit.symbols.named(name))
    if any(each.template for each in (function, *around)) or any(
        each.type.name == "auto" for each in function.parameters
    ):
        return False
    visits = (each for kernel in unit.kernels for each in kernel.ops(OpKind.COMPUTE) if each.node is op.node)
    return all(element_types(each) == element_types(op) for each in visits)
