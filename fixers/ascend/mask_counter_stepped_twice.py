"""Removes the subtraction that repeats what `UpdateMask` does."""

from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.findings import Finding
from kernlint.fixers.ascend.statements import mentions, replacement
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.ascend import repair_verifier


@fixer("mask-counter-stepped-twice")
def fix(finding: Finding[tuple[Op, syntax.Node]], unit: TracedUnit) -> list[Candidate]:
    maker, step = finding.subject
    body = maker.loops[0].node.body
    statements = body.statements if isinstance(body, syntax.Block) else ()
    statement = next((each for each in statements if isinstance(each, syntax.ExprStmt) and each.expr is step), None)
    if statement is None or not isinstance(step, syntax.Assign):
        raise Refusal("the subtraction is not a statement of the loop's own")
    if any(isinstance(each, syntax.CallExpr | syntax.Assign) for each in step.value.walk()):
        raise Refusal("the subtraction may have other effects")
    name = step.target.text
    if any(not (step.start <= at < step.end or maker.node.start <= at < maker.node.end) for at in mentions(body, name)):
        raise Refusal(f"the loop reads `{name}` elsewhere too")
    verify = repair_verifier([maker.span], changes_values=True)
    return [Candidate("remove the second subtraction", [replacement(statement, [])], verify)]
