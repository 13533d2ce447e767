"""Removes the register instructions of one function whose results nothing reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from kernlint.analyzer.ascend.analyses.liveness import is_dead
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Call, Jump, Op
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.fixers.ascend.statements import function_around, mentions, named_by_macros, replacement, whole_statement
from kernlint.fixers.registry import Candidate, Proof, Refusal, fixer
from kernlint.verifier.ascend import Measure, speed_verifier


@fixer("dead-vector-op")
def fix(finding: Finding[Op], unit: TracedUnit) -> list[Candidate]:
    reported = finding.subject
    function, region = function_around(reported), reported.vector_region or reported.call
    assert function is not None and region is not None
    nodes = {op.node for op in region.ops(OpKind.REGISTER) if op.call is reported.call}
    visits = {each[0].node: each for each in unit.own_ops(OpKind.REGISTER) if each[0].node in nodes}
    statements = {reported.node: _removable(visits[reported.node], unit)}
    removed = set(visits[reported.node])
    # From the last to the first, so that one which only feeds a dead one goes too.
    for node, runs in reversed(visits.items()):
        if node not in statements and all(is_dead(op, removed) for op in runs):
            with suppress(Refusal):
                statements[node] = _removable(runs, unit)
                removed.update(runs)
    gone = list(statements.values())
    names = {register.name for op in removed for register in (*op.targets, *op.sources)}
    edits = [*(replacement(each, []) for each in gone), *_unused_registers(function, names, gone)]
    title = f"remove the `{reported.spelling}`" + f" and {len(gone) - 1} more" * (len(gone) > 1)
    proof = Proof.of("nothing reads the results, in any instantiation or `#if` arm", (each.span for each in gone))
    return [Candidate(title, edits, speed_verifier([reported.span], measure=Measure.VECTOR), proofs=[proof])]


def _removable(runs: Sequence[Op], unit: TracedUnit) -> syntax.Stmt:
    statement, _ = whole_statement(runs[0])
    inner = (node for node in statement.walk() if node is not runs[0].node)
    if any(isinstance(node, syntax.Assign | syntax.CallExpr | syntax.Unsupported) for node in inner):
        raise Refusal(f"an argument on line {statement.span.line} may have a side effect")
    for op in runs:
        _require_plain_uses(op, unit)
    return statement


def _require_plain_uses(op: Op, unit: TracedUnit) -> None:
    """Liveness takes a later write to hide the result from all that follows. That needs the write to run."""
    (register,), call, function = op.targets, op.call, function_around(op)
    assert call is not None and function is not None
    block = function.body.block
    is_read = any(register in each.sources for each in call.ops())
    if is_read and (jump := next((each for each in call.walk() if isinstance(each, Jump)), None)):
        raise Refusal(f"the `{jump.node.kind}` on line {jump.span.line} may lead to a reader of `{register.name}`")
    for helper in (each for each in call.walk() if isinstance(each, Call) and any(map(each.is_inside, op.loops))):
        if mentions(helper.node, register.name):
            raise Refusal(f"line {helper.span.line} may read `{register.name}` in the next pass")
    if register.name in named_by_macros(Tokens(block.text), unit.symbols):
        raise Refusal(f"a macro names `{register.name}`")


def _unused_registers(function: Function, names: set[str], gone: Sequence[syntax.Stmt]) -> Iterator[Edit]:
    block = function.body.block
    for declaration in (each for each in block.walk() if isinstance(each, syntax.Declaration)):
        variables = declaration.variables

        def is_unused(variable: syntax.Variable) -> bool:
            uses = (at for at in mentions(block, variable.name) if at != variable.start)
            is_gone = all(any(each.start <= at < each.end for each in gone) for at in uses)
            return variable.name in names and variable.value is None and is_gone

        kept = [each.name for each in variables if not is_unused(each)]
        listed = declaration.file.span(variables[0].start, variables[-1].end) if variables else None
        if listed and not kept:
            yield replacement(declaration, [])
        elif listed and len(kept) < len(variables) and listed.text == ", ".join(each.name for each in variables):
            yield Edit.replace(listed, ", ".join(kept))
