"""Writes a loop's trip count and row stride as expressions that can stand in front of the loop."""

from __future__ import annotations

from kernlint.analyzer.ascend.analyses.row_copies import RowCopy
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Carried
from kernlint.fixers.ascend.batching.call_site import flat
from kernlint.fixers.ascend.conversions import start_as_held
from kernlint.fixers.ascend.formulas import formula, spelled
from kernlint.fixers.ascend.hoisting.variables import callees
from kernlint.fixers.ascend.statements import named_by_macros
from kernlint.fixers.ascend.writing import operand
from kernlint.fixers.registry import Refusal

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}


def trips(loop: Loop, before: Loop) -> str:
    """How often `loop` goes round, as known in front of `before`. It means nothing if the loop is not entered."""
    node, counter, test = loop.node, loop.counter, loop.node.condition
    if loop.trips is None or counter is None or counter.step is None or not isinstance(test, syntax.Binary):
        raise Refusal(f"the loop on line {loop.span.line} does not step evenly towards a bound")
    if counter.name not in (flat(test.left), flat(test.right)):
        raise Refusal(f"the test on line {loop.span.line} does not compare `{counter.name}` with a bound")
    op, bound = (test.op, test.right) if flat(test.left) == counter.name else (_MIRRORED[test.op], test.left)
    first = _assigned(node.init, counter.name, "") if node.init else None
    step = None if counter.step.integer else _step(counter, loop, "-" if op[0] == ">" else "+")
    is_from_zero = counter.args[0].is_exactly(0)
    if (step is None and not counter.step.integer) or (first is None and not is_from_zero and loop is not before):
        raise Refusal(f"the start or step of `{counter.name}` is not written in one place")
    if loop.call is not before.call or not all(holds_before(each, before) for each in (bound, first, step) if each):
        raise Refusal(f"the passes of the loop on line {loop.span.line} are not known before the first row")
    ends = [flat(bound), "0" if is_from_zero else start_as_held(counter, flat(first)) if first else counter.name]
    high, low = ends[::-1] if op[0] == ">" else ends
    distance = spelled(formula(high) - formula(low))
    stride = operand(flat(step)) if step else str(abs(counter.step.integer or 1))
    if op in ("<=", ">="):
        count = f"{operand(distance)}{f' / {stride}' * (stride != '1')} + 1"
    else:
        count = distance if stride == "1" else f"({operand(distance)} + {stride} - 1) / {stride}"
    # A loop that is not entered may have a step of 0.
    return f"({stride} != 0 ? {count} : 0)" if step else count


def row_stride(found: RowCopy, element: str) -> str:
    """The bytes from one row in GM to the next, as a factor of the row's address that the source spells out."""
    loop, stride = found.loop, found.loop.stride(found.copy.gm.offset)
    if stride is not None and stride.constant:
        return str(stride.constant)
    size = polynomial_of(size_of(found.copy.gm.element))
    for value in found.copy.gm.offset.walk():
        if value.op is Opcode.MUL and isinstance(value.node, syntax.Binary) and value.node.op == "*":
            for factor, node in zip(value.args, (value.node.left, value.node.right), strict=True):
                if polynomial_of(factor) * size == stride and _is_visible(node, found) and holds_before(node, loop):
                    return f"{operand(flat(node))} * sizeof({element})"
    raise Refusal("each row is copied in pieces, and the distance between rows is not written as a factor")


def holds_before(node: syntax.Node, loop: Loop) -> bool:
    """Whether an expression names nothing that the loop declares or assigns."""
    own = {each.name for each in loop.node.walk() if isinstance(each, syntax.Variable)}
    own |= loop.node.assigned | {cell.name for cell in loop.carried}
    return not any(isinstance(each, syntax.Assign) or _name(each) in own for each in node.walk())


def names_only_members(node: syntax.Node, found: RowCopy) -> bool:
    """Whether code in a sibling method that the loop calls means the same in the loop's own function."""
    loop, symbols = found.loop, found.kernel.unit.symbols
    called, one = callees(loop.node, symbols), loop.call.function if loop.call else None
    other = next((each for each in called if each.extent.contains(node.span)), None)
    if one is None or other is None or symbols.owner(one) is not symbols.owner(other):
        return False
    # A helper that only computes leaves no call in the trace, so the text must show whose members it reads.
    nodes = (each for code in (loop.node, *(it.body.block for it in called)) for each in code.walk())
    receivers = (each.callee for each in nodes if isinstance(each, syntax.CallExpr))
    through = {each.member.name for each in receivers if isinstance(each, syntax.Member) and flat(each.base) != "this"}
    is_foreign = any(each.name in through and symbols.owner(each) is symbols.owner(one) for each in called)
    if is_foreign or (one.namespace, one.owner_args) != (other.namespace, other.owner_args):
        return False
    # A structured binding is one variable, whose name lists several.
    declared = (each.name for it in (one, other) for each in (*it.parameters, *it.body.locals))
    own = set(Tokens(" ".join(declared)).distinct)
    own |= {each.name for it in (one, other) for each in it.body.aliases}
    own |= {each.name for it in (one, other) for each in it.template} - set(one.owner_args)
    words = Tokens(node.text).distinct
    return holds_before(node, loop) and own.isdisjoint({*words, *named_by_macros(words, symbols)})


def _is_visible(node: syntax.Node, found: RowCopy) -> bool:
    return found.loop.span.contains(node.span) or names_only_members(node, found)


def _name(node: syntax.Node) -> str | None:
    return node.name if isinstance(node, syntax.Name) else None


def _step(counter: Carried, loop: Loop, op: str) -> syntax.Expr | None:
    following = loop.following[counter].bare
    changes_once = following.op is Opcode(op) and following.args[0].bare is counter
    return _assigned(loop.node, counter.name, op) if changes_once else None


def _assigned(node: syntax.Node, name: str, op: str) -> syntax.Expr | None:
    """The value of the one `name op= value` or declaration in some code."""
    found = [each.value for each in node.walk() if isinstance(each, syntax.Variable) and each.name == name and not op]
    found += [
        each.value
        for each in node.walk()
        if isinstance(each, syntax.Assign) and (flat(each.target), each.op) == (name, op)
    ]
    if not op and (len(found) > 1 or isinstance(next(iter(found), None), syntax.Braces)):
        raise Refusal(f"`{name}` has no plain first value")
    return found[0] if len(found) == 1 else None
