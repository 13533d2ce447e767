"""Widens a GM offset: the first factor of its product, and the variables that carry it to the address."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from kernlint.analyzer.ascend.analyses.instances import function_at
from kernlint.analyzer.ascend.analyses.offset_widths import NarrowOffset
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.call_graph import definitions
from kernlint.analyzer.cpp.tokens import mentions
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.wrapped_offsets import first_use, holds_a_product, no_wrap_is_relied_on
from kernlint.fixers.ascend.writing import with_parentheses
from kernlint.fixers.registry import Candidate, Proof, Refusal, fixer
from kernlint.verifier.ascend import repair_verifier


@fixer("narrow-gm-offset")
def fix(finding: Finding[list[NarrowOffset]], unit: TracedUnit) -> list[Candidate]:
    """A launch that is large enough wraps at every place of a finding, so they are widened together."""
    first, *others = finding.subject
    prover = Prover(unit)
    title, edits, proofs = _widened(first, unit, prover)
    for other in others:
        with suppress(Refusal):
            _, more, proved = _widened(other, unit, prover)
            edits += [each for each in more if each not in edits]
            proofs += [each for each in proved if each not in proofs]
    return [Candidate(title, edits, repair_verifier([finding.span], changes_values=True), proofs=proofs)]


def _widened(offset: NarrowOffset, unit: TracedUnit, prover: Prover) -> tuple[str, list[Edit], list[Proof]]:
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
    own, state = unit.kernel_of(offset.use), partial(no_wrap_is_relied_on, places)
    proofs = prover.require(offset.use, own, state)
    for kernel in unit.kernels:
        if kernel is not own and (use := first_use(places, kernel)):
            proofs += (each for each in prover.require(use, kernel, state) if each not in proofs)
    return title, edits, proofs


def _wide_type(value: Value) -> str:
    return "uint64_t" if value.is_unsigned else "int64_t"


def _widened_factors(node: syntax.Expr, wide: str) -> Iterator[Edit]:
    """Each product gets a cast on its first factor. A plain sum is cast as a whole, since it may be meant to wrap."""
    if isinstance(node, syntax.Binary) and holds_a_product(node):
        yield from _widened_factors(node.left, wide)
        if holds_a_product(node.right):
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
    if (holder.bits or 32) < 32:
        raise Refusal(f"`{variable.name}` has under 32 bits, and may be meant to wrap")
    if call := _call_needing_its_type(variable, unit):
        raise Refusal(f"line {call.span.line} needs `{variable.name}` to keep its type")
    if again := _reassignment(variable, unit):
        raise Refusal(f"line {again.span.line} puts something else in `{variable.name}`, which may be meant to wrap")
    if item := _narrowed_in_braces(variable, unit):
        raise Refusal(f"`{item.text}` on line {item.span.line} would be narrowed in braces, which does not compile")
    if variable.type.name == "auto":
        return []
    name = variable.type.text.split()[-1]
    if name not in ARITHMETIC or name != variable.type.name or variable.type.reference:
        raise Refusal(f"`{variable.name}` is not declared with a plain integer type")
    if not _stands_alone(variable, unit):
        raise Refusal(f"the declaration of `{variable.name}` is shared, or has a twin that would have to change too")
    end = variable.type.end
    return [Edit.replace(variable.file.span(end - len(name), end), _wide_type(holder))]


def _nodes_around(variable: syntax.Variable, unit: TracedUnit) -> Iterable[syntax.Node]:
    function = function_at(unit, variable.start)
    return function.body.block.walk() if function else ()


def _reassignment(variable: syntax.Variable, unit: TracedUnit) -> syntax.Assign | None:
    """One that does not start from the variable's own value or from a literal."""
    assignments = (each for each in _nodes_around(variable, unit) if isinstance(each, syntax.Assign))
    plain = (each for each in assignments if each.target.text == variable.name and not each.op)
    fresh = (each for each in plain if not mentions(each.value.text.encode(), variable.name))
    return next((each for each in fresh if not each.value.text.isdigit()), None)


def _call_needing_its_type(variable: syntax.Variable, unit: TracedUnit) -> syntax.CallExpr | None:
    """One that picks an overload by it, binds a reference, or deduces a type as `Min(a, b)` does."""
    for call in _nodes_around(variable, unit):
        if not isinstance(call, syntax.CallExpr):
            continue
        called = call.callee.member if isinstance(call.callee, syntax.Member) else call.callee
        if isinstance(called, syntax.Name) and not called.template_args:
            given = [at for at, arg in enumerate(call.args) if mentions(arg.text.encode(), variable.name)]
            callees = definitions(unit.symbols, called.name)
            for at in given:
                taken = [each.parameters[at].type for each in callees if at < len(each.parameters)]
                numbers = [each for each in taken if each.name in ARITHMETIC]
                if len({each.name for each in numbers}) > 1 or any(each.reference for each in numbers):
                    return call
            for callee in callees:
                kinds = [each.type.name for each in callee.parameters]
                shared = {each.name for each in callee.template if kinds.count(each.name) > 1}
                if any(kind in shared for at, kind in enumerate(kinds) if at in given):
                    return call
            if given and called.name in ("min", "max"):
                return call
    return None


def _narrowed_in_braces(variable: syntax.Variable, unit: TracedUnit) -> syntax.Expr | None:
    def is_wide(node: syntax.Expr) -> bool:
        return (
            any(map(is_wide, (node.left, node.right)))
            if isinstance(node, syntax.Binary)
            else node.text == variable.name
        )

    lists = (each for each in _nodes_around(variable, unit) if isinstance(each, syntax.Braces))
    return next((item for each in lists if each.text.endswith("}") for item in each.items if is_wide(item)), None)


def _stands_alone(variable: syntax.Variable, unit: TracedUnit) -> bool:
    """Whether a local has a declaration to itself, or a parameter's function is declared just once, in this file."""
    for function in unit.functions:
        if variable in function.parameters:
            return len(unit.symbols.twins(function)) == 1
        if variable in function.body.locals:
            return sum(other.statement_start == variable.statement_start for other in function.body.locals) == 1
    return False
