"""Casts an item of a list to its field's type, where that provably keeps the number."""

from kernlint.analyzer.ascend.dialect.narrowing import Narrowing
from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.ascend.tracing.roots import trace_alone
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.ranges import Ranges
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.writing import with_parentheses
from kernlint.fixers.registry import Candidate, Proof, Refusal, fixer
from kernlint.verifier.ascend import repair_verifier


@fixer("narrowing-in-braces")
def fix(finding: Finding[Narrowing], unit: TracedUnit) -> list[Candidate]:
    node, target = finding.subject
    for name in sorted(Tokens(node.text).distinct):
        if any("," in Tokens(macro.body).distinct for macro in unit.symbols.macros.get(name, ())):
            raise Refusal(f"the macro `{name}` may stand for several items")
    function = next(each for each in unit.functions if each.extent.contains(node.span))
    # By itself, so that the range holds for callers in other files too.
    tracer = Tracer(unit.symbols)
    trace_alone(tracer, function)
    values = [
        value
        for each in tracer.sightings.lists
        for item, value in zip(each.node.items, each.items, strict=True)
        if item is node
    ]
    ranges = Ranges(unit.options.bounds)
    if not values or not all(isinstance(value, Value) and ranges.fits(value, target) for value in values):
        raise Refusal(f"nothing shows that `{node.text}` fits a `{target}`, and a cast would hide it if it does not")
    edit = Edit.replace(span := node.file.span(*with_parentheses(node)), f"static_cast<{target}>({span.text})")
    proof = Proof.of(f"`{node.text}` fits a `{target}`", [node.span])
    return [Candidate(f"cast to `{target}`", [edit], repair_verifier([node.span]), proofs=[proof])]
