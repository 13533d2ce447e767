"""Widens a GM offset: the first factor of its product, and the variables that carry it to the address."""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.offset_widths import NarrowOffset
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.ascend import repair_verifier


@fixer("narrow-gm-offset")
def fix(finding: Finding[NarrowOffset], unit: TracedUnit) -> list[Candidate]:
    offset = finding.subject
    value, node = offset.value, offset.value.node
    edits = [edit for holder in offset.holders for edit in _widened_declaration(holder, unit)]
    if not offset.is_product:
        title = f"make `{value.name}` 64 bits wide"
        edits += _widened_declaration(value, unit)
    elif isinstance(node, syntax.Binary):
        title = "multiply in 64 bits"
        edits += _widened_factors(node, _wide_type(value))
    else:
        raise Refusal("the product is not written as one expression")
    return [Candidate(title, edits, repair_verifier([finding.span]))]


def _wide_type(value: Value) -> str:
    return "uint64_t" if value.is_unsigned else "int64_t"


def _is_arithmetic(node: syntax.Expr) -> bool:
    return isinstance(node, syntax.Binary) and node.op in ("+", "-", "*")


def _widened_factors(node: syntax.Expr, wide: str) -> Iterator[Edit]:
    """A parenthesised operand is worked out by itself, so its own first operand needs the cast as well."""
    if isinstance(node, syntax.Binary) and _is_arithmetic(node):
        yield from _widened_factors(node.left, wide)
        if _is_arithmetic(node.right):
            yield from _widened_factors(node.right, wide)
    else:
        source = node.span.source
        yield Edit.insert(source, node.start, f"static_cast<{wide}>(")
        yield Edit.insert(source, node.end, ")")


def _widened_declaration(holder: Value, unit: TracedUnit) -> list[Edit]:
    variable = holder.node
    if holder.op is not Opcode.VAR or not isinstance(variable, syntax.Variable):
        place = f" on line {holder.span.line}" if holder.span else ""
        raise Refusal(f"a cast or assignment{place} cuts the offset to 32 bits again")
    if variable.type.name == "auto":
        return []
    name = variable.type.text.split()[-1]
    if name not in ARITHMETIC or name != variable.type.name or variable.type.reference:
        raise Refusal(f"`{variable.name}` is not declared with a plain integer type")
    if not _stands_alone(variable, unit):
        raise Refusal(f"the declaration of `{variable.name}` is shared, or has a twin that would have to change too")
    end = variable.type.end
    return [Edit.replace(variable.file.span(end - len(name), end), _wide_type(holder))]


def _stands_alone(variable: syntax.Variable, unit: TracedUnit) -> bool:
    """Whether a local has a declaration to itself, or a parameter's function is declared just once, in this file."""
    for function in unit.functions:
        if variable in function.parameters:
            return len(unit.symbols.twins(function)) == 1
        if variable in function.body.locals:
            return sum(other.statement_start == variable.statement_start for other in function.body.locals) == 1
    return False
