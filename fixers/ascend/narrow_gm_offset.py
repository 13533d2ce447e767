"""Widens a GM offset: the first factor of its product, and the variables that carry it to the address."""

from collections.abc import Iterator
from functools import partial
from math import inf

from kernlint.analyzer.ascend.analyses.offset_widths import NarrowOffset
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, Opcode
from kernlint.analyzer.symbolic.polynomials import factors_of
from kernlint.analyzer.symbolic.ranges import MODULAR, Range
from kernlint.analyzer.symbolic.scalars import INT32, UINT32
from kernlint.analyzer.symbolic.solver import Term, all_of
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.fixers.ascend.proving.overlap import gm_of
from kernlint.fixers.ascend.proving.prover import Obligation, Prover
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.writing import with_parentheses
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
    places = {each.span for each in (value, *offset.holders) if each.span}
    proofs = Prover(unit).require(offset.use, unit.kernel_of(offset.use), partial(_no_wrap_is_relied_on, places))
    return [Candidate(title, edits, repair_verifier([finding.span], changes_values=True), proofs=proofs)]


def _no_wrap_is_relied_on(places: set[Span], use: Op, kernel: Kernel) -> Iterator[Obligation]:
    """In 32 bits, adding a wrapped difference subtracts. In a sum that is wider than the difference, it does not."""
    following = {carried: value for loop in kernel.loops for carried, value in loop.following.items()}
    ref = gm_of(use)
    parts = list(walk_all([ref.offset, *following.values()])) if ref else []
    reported = (each for each in parts if each.span in places and each.op in (Opcode.MUL, Opcode.VAR))
    widened = {part for each in reported for part in (each, *_widened_parts(each))}
    for value in sorted(parts, key=lambda each: each.depth):
        if value.bits == 32 and value.op in MODULAR and not widened.isdisjoint(value.args):
            widened.add(value)
    # Otherwise a negative number would have given no address at all.
    may_come_back = any(
        each.op in (Opcode.ADD, Opcode.SUB) or not each.is_unsigned or each.args[0].bits == 64 for each in widened
    )
    operands = [arg for each in parts if each in widened for arg in each.args if arg not in widened]
    for each in operands:  # It grows meanwhile.
        operands += each.args if each.bits == 64 and each.op in MODULAR else ()
    differences = [each for each in parts if each in widened and each.op is Opcode.SUB]
    for value in (*differences, *(each for each in dict.fromkeys(operands) if may_come_back and each.args)):
        if value.is_unsigned and value.bits == 32 and value.const is None and value.span:
            claim = f"`{_spelled(value)}` never stands for a negative number"
            yield Obligation(claim, (use,), partial(_lies_within, value, use, Range(0)), [value.span])
    for total in (each for each in parts if each in widened and each.op is Opcode.ADD and each.is_unsigned):
        for atom in _may_count_backwards(total):
            claim = f"`{_spelled(atom)}` is not a step backwards that wraps"
            yield Obligation(claim, (use,), partial(_lies_within, atom, use, Range.of_type(INT32)))


def _may_count_backwards(total: Value) -> list[Value]:
    """The factors of a sum's moving part. If it starts from 0, a negative one would give no address at all."""
    terms = [list(factors_of(term)) for term in polynomial_of(total).terms]
    moving = [term for term in terms if any(atom.op in (Opcode.ITERATION, Opcode.CORE) for atom in term)]
    starts = [term for term in terms if term and term not in moving]
    in_loops = (term for term in moving if any(atom.op is Opcode.ITERATION for atom in term))
    steps = (atom for term in in_loops for atom in term if atom.op is Opcode.INPUT and atom.value.type is UINT32)
    return list(dict.fromkeys(atom.value for atom in steps if any(atom not in start for start in starts)))


def _lies_within(value: Value, use: Op, allowed: Range, scene: Scene) -> Term:
    terms = scene.at(use)
    # A loop of billions of passes is no launch that anyone makes.
    scene.problem.assume(*(terms.number(loop.trips) <= INT32.high for loop in use.loops if loop.trips))
    number = terms.offset(value)
    return all_of(number >= int(allowed.low), number <= int(allowed.high)) if allowed.high < inf else number >= 0


def _spelled(value: Value) -> str:
    return value.name or " ".join(value.span.text.split() if value.span else ())


def _widened_parts(value: Value) -> Iterator[Value]:
    """The operators within a product that its casts make 64 bits wide."""
    if isinstance(value.node, syntax.Binary) and value.op not in CONVERSIONS and _holds_a_product(value.node):
        yield value
        yield from (part for each in value.args for part in _widened_parts(each))


def _wide_type(value: Value) -> str:
    return "uint64_t" if value.is_unsigned else "int64_t"


def _holds_a_product(node: syntax.Expr) -> bool:
    if not isinstance(node, syntax.Binary):
        return False
    return node.op == "*" or (node.op in ("+", "-") and any(map(_holds_a_product, (node.left, node.right))))


def _widened_factors(node: syntax.Expr, wide: str) -> Iterator[Edit]:
    """Each product gets a cast on its first factor. A plain sum is cast as a whole, since it may be meant to wrap."""
    if isinstance(node, syntax.Binary) and _holds_a_product(node):
        yield from _widened_factors(node.left, wide)
        if _holds_a_product(node.right):
            yield from _widened_factors(node.right, wide)
    else:
        source, tokens = node.span.source, node.file.tokens
        start, end = with_parentheses(node)
        opener = tokens.index_at(start) - 1
        if tokens[opener] == "(" and (closer := tokens.partner(opener)) and tokens.end(closer - 1) == end:
            yield Edit.insert(source, tokens.start(opener), f"static_cast<{wide}>")
        else:
            yield Edit.insert(source, start, f"static_cast<{wide}>(")
            yield Edit.insert(source, end, ")")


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
