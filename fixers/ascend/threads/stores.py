"""Sorts out the stores whose addresses come from data, where two passes may hit one element."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from kernlint.analyzer.ascend.analyses.element_streams import address_of
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.tracing.expressions import scalar
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.solver import Term, all_of
from kernlint.analyzer.symbolic.values import Value, cast
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import LARGEST_UB, Scene
from kernlint.fixers.ascend.statements import mentions
from kernlint.fixers.ascend.threads.header import walks_through_ub
from kernlint.fixers.ascend.threads.site import Access, Site, spelled
from kernlint.fixers.registry import Proof, Refusal

Statements = tuple[syntax.Stmt, ...]
_MAY_WRAP = {Opcode.ADD: operator.add, Opcode.SUB: operator.sub, Opcode.MUL: operator.mul}
_MAY_CLASH = "nothing proves that no two passes store to one element of `{}`, where the last would have to win"


@dataclass(frozen=True)
class Addition:
    """`t[k] += term`, however it is written."""

    store: Access
    statement: syntax.Stmt
    term: syntax.Expr
    subtracts: bool
    steps: Statements
    """Earlier statements that only lead up to it."""
    reads: tuple[syntax.Node, ...]


@dataclass
class SharedStores:
    additions: list[Addition] = field(default_factory=list)
    rising: list[Access] = field(default_factory=list)
    """Each pass stores a larger number than the one before, so the last store to an element is its maximum."""
    settled: set[str] = field(default_factory=set)
    """The tensors whose accesses need not be apart from each other."""
    proofs: list[Proof] = field(default_factory=list)


def shared_stores(site: Site) -> SharedStores:
    found = SharedStores()
    stores = [each for each in site.accesses if each.writes]
    for name in dict.fromkeys(each.name for each in stores if any(ref.offset.is_loaded for ref in each.refs)):
        own = [each for each in site.accesses if each.name == name]
        first, spans = own[0], [each.call.span for each in own]
        found.settled.add(name)
        if any(op.reads for each in own for op in each.ops):
            found.additions += _additions(site, own)
            found.proofs.append(Proof.of(f"the passes only add to `{name}`, exactly and in any order", spans))
        elif len(own) == 1 and not first.is_copy and not any(op.loops[0].changes(_stored(op)) for op in first.ops):
            found.proofs.append(Proof.of(f"every pass stores the same value in `{name}`", spans))
        elif len(own) == 1 and not first.is_copy and (proofs := _rises(site, first)):
            found.rising.append(first)
            found.proofs += proofs
        else:
            raise Refusal(_MAY_CLASH.format(name))
    # The threads go through the loop twice, which only these stores can bear.
    if found.rising and len(found.rising) < len(stores):
        raise Refusal(_MAY_CLASH.format(found.rising[0].name))
    return found


def _stored(op: Op) -> Value:
    return scalar(op.args[-1])


def _has_atomics(op: Op) -> bool:
    ref = address_of(op)
    return ref.element.is_integer and (ref.element.size == 4 or (ref.element.size == 8 and ref.memory.space == "gm"))


def compared_as(op: Op) -> Value:
    """What is stored, in the type in which its maximum is taken. A change of sign alone keeps every bit."""
    value, element = _stored(op), address_of(op).element.scalar
    return value if element and value.bits == element.bits else cast(value, element)


def _rises(site: Site, store: Access) -> list[Proof]:
    def goal(op: Op, run: Loop, scene: Scene) -> Term:
        now, later, value = scene.at(op), scene.in_later_pass(run, op), compared_as(op)
        if walks_through_ub(run):
            scene.problem.assume(later.number(run.iteration) <= LARGEST_UB)
        sums = (each for each in value.walk() if each.op in _MAY_WRAP and each.is_unsigned and run.changes(each))
        exact = ((_MAY_WRAP[each.op](*map(later.number, each.args)), each.bits or 0) for each in sums)
        fits = (all_of(number >= 0, number < 1 << bits) for number, bits in exact if bits < 64)
        return all_of(later.number(value) >= now.number(value), *fits)

    def state(run: Loop, _: Kernel) -> Iterator[Obligation]:
        if op := store.op_in(run):
            yield Obligation(f"no pass stores less in `{store.name}` than an earlier one", [op], partial(goal, op, run))

    is_plain = all(_has_atomics(op) and _stored(op).bits and not _stored(op).is_loaded for op in store.ops)
    if not is_plain or len({compared_as(op).type for op in store.ops}) > 1:
        return []
    outcome = site.prover.decide(site.loop, site.kernel, state)
    return [] if outcome.open else outcome.proofs


def _additions(site: Site, own: list[Access]) -> list[Addition]:
    name, found = own[0].name, list[Addition]()
    blocks = [each.statements for each in site.node.walk() if isinstance(each, syntax.Block)]
    for statement in (each for each in site.node.body.walk() if isinstance(each, syntax.ExprStmt)):
        earlier = next((each[: each.index(statement)] for each in blocks if statement in each), ())
        for store in (each for each in own if each.writes and not each.is_copy):
            found += filter(None, [_addition(site, store, statement, earlier)])
    covered = {node for each in found for node in (each.store.call, *each.reads)}
    if any(each.call not in covered for each in own):
        raise Refusal(f"a pass may read an element of `{name}` that another one stores")
    for op in (op for each in found for op in each.store.ops):
        if address_of(op).element.name == "float":
            # Equal terms give the same sum in any order.
            if len(found) > 1 or not isinstance(found[0].term, syntax.Number) or found[0].term.type == "double":
                raise Refusal(f"threads would add to the floats of `{name}` in an order that changes from run to run")
        elif not _has_atomics(op):
            raise Refusal(f"threads have no atomic addition for the elements of `{name}`")
        elif any(each.is_float for each in _sums_in(_stored(op))) or not _stored(op).bits:
            raise Refusal(f"line {op.span.line} may add floats to the integers of `{name}`")
    return found


def _sums_in(value: Value) -> Iterator[Value]:
    """A value, and those that it is a conversion of."""
    yield value
    if value is not value.bare and value.args:
        yield from _sums_in(value.args[0])


def _addition(site: Site, store: Access, statement: syntax.ExprStmt, earlier: Statements) -> Addition | None:
    expr, element = statement.expr, site.scope.element(store.tensor, store.refs[0])
    if isinstance(expr, syntax.Assign) and expr.target is store.call:
        if expr.op:
            return Addition(store, statement, expr.value, expr.op == "-", (), ()) if expr.op in "+-" else None
        value = expr.value
    elif expr is store.call:
        value = store.call.args[-1]
    else:
        return None

    def followed(node: syntax.Expr, steps: Statements, uses: int = 2) -> tuple[syntax.Expr, Statements]:
        """A variable that the statement just before declares, and that nothing else reads, stands for its value."""
        node = node.operand if isinstance(node, syntax.Cast) and node.type.name == element else node
        variable = site.declaration(node) if isinstance(node, syntax.Name) else None
        before = earlier[-1 - len(steps)] if len(earlier) > len(steps) else None
        if variable and variable.value and isinstance(before, syntax.Declaration) and before.variables == (variable,):
            is_plain = variable.type.name in ("auto", element) and len(mentions(site.node, variable.name)) == uses
            return (variable.value, (*steps, before)) if is_plain else (node, steps)
        return node, steps

    step = earlier[-1].expr if earlier and isinstance(earlier[-1], syntax.ExprStmt) else None
    total, steps = followed(value, ())
    if isinstance(step, syntax.Assign) and step.op in ("+", "-") and spelled(step.target) == spelled(value):
        op, forms = step.op, [(*followed(value, earlier[-1:], uses=3), step.value)]
    elif isinstance(total, syntax.Binary) and total.op in ("+", "-"):
        sides = [(total.left, total.right), (total.right, total.left)][: 1 + (total.op == "+")]
        op, forms = total.op, [(*followed(old, steps), term) for old, term in sides]
    else:
        return None
    for old, steps, term in forms:
        if any(_is_same_element(each, store) for each in site.accesses_at(old)):
            return Addition(store, statement, term, op == "-", steps, (old,))
    return None


def _is_same_element(read: Access, store: Access) -> bool:
    addresses = ([each.name, *map(spelled, (*each.offsets, each.call.args[0]))] for each in (read, store))
    return not read.writes and not read.is_copy and next(addresses) == next(addresses)
