"""Deals the passes of a single-core kernel's loop out to the cores in turn."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.fresh_contents import BufferUse
from kernlint.fixers.ascend.proving.overlap import GmAccesses, gm_of
from kernlint.fixers.ascend.proving.prover import Obligation, Prover
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.writing import operand, vendor_namespace, with_parentheses
from kernlint.fixers.registry import Proof, Refusal


def dealt_out(loop: Loop) -> list[Edit]:
    """Raises `Refusal`."""
    node, line = loop.node, loop.span.line
    (counter, *others) = node.init.variables if isinstance(node.init, syntax.Declaration) else (None,)
    update = node.update
    if counter is None or others or counter.value is None or not isinstance(update, syntax.Assign) or update.op != "+":
        raise Refusal(f"the loop on line {line} does not declare one counter and add to it")
    assert loop.counter is not None
    if update.target.text != counter.name or counter.name in _assigned(node.body) or (loop.counter.bits or 0) < 32:
        raise Refusal(f"`{counter.name}` is too narrow to step by the cores, or is changed in the loop")
    if counter.type.name == "auto" or not isinstance(node.condition, syntax.Binary) or node.condition.op != "<":
        raise Refusal(f"the loop on line {line} does not run while `{counter.name}` is below a limit")
    scope = vendor_namespace(loop.ops(OpKind.STORE)[0].node)
    is_single = isinstance(update.value, syntax.Number) and update.value.value == 1
    times = "" if is_single else f" * {operand(node.file.span(*with_parentheses(update.value)).text)}"
    first = node.file.span(*with_parentheses(counter.value))
    start = "" if loop.counter.args[0].is_exactly(0) else f"{operand(first.text)} + "
    return [
        Edit.replace(first, f"{start}{scope}GetBlockIdx(){times}"),
        Edit.replace(update.span, f"{counter.name} += {scope}GetBlockNum(){times}"),
    ]


def _assigned(body: syntax.Stmt) -> set[str]:
    return {each.target.text for each in body.walk() if isinstance(each, syntax.Assign)}


def passes_are_apart(loop: Loop, unit: TracedUnit) -> list[Proof]:
    """Passes on different cores run in any order. Raises `Refusal`."""
    own = ((kernel, each) for kernel in unit.kernels for each in kernel.loops if each.span == loop.span)
    kernel, traced = next(own)
    return Prover(unit).require(traced, kernel, _obligations)


def _obligations(loop: Loop, kernel: Kernel) -> Iterator[Obligation]:
    ops = loop.ops()
    # A core's first pass is no longer the loop's first, which may have filled a buffer for the rest.
    filled = (ref.memory for op in ops if op.guards != loop.guards for ref in op.writes)
    for buffer in dict.fromkeys(each.owner for each in filled if each.owner and each.origin is None):
        yield from BufferUse(buffer, ops[0], ops, ops).obligations()
    accesses = GmAccesses(kernel)
    others = [op for op in kernel.ops(OpKind.LOAD, OpKind.STORE, OpKind.GET_VALUE) if gm_of(op)]
    for store, other in product(loop.ops(OpKind.STORE), others):
        claim = f"line {other.span.line} misses what line {store.span.line} stores in another pass"
        if other.is_inside(loop):
            both = accesses.apart(claim, store, other, loop), accesses.apart(claim, other, store, loop)
            yield from filter(None, both)
        elif accesses.may_meet(store, other):
            yield Obligation(claim, (store, other), Scene.never)
