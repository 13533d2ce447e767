"""Decides whether a copy within UB can be dropped, by giving the destination's variable the source's buffer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from kernlint.analyzer.ascend.analyses.accesses import queue_pipes
from kernlint.analyzer.ascend.analyses.element_streams import address_of
from kernlint.analyzer.ascend.analyses.whole_kernels import is_whole
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.solver import Term, all_of
from kernlint.analyzer.symbolic.values import ONE
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.statements import may_name, mentions
from kernlint.fixers.ascend.writing import words


def may_rename(name: str, store: Op, load: Op, loop: Loop, kernel: Kernel) -> Iterator[Obligation]:
    """For a source that is only freed after the loop. `name` is the variable that `store` writes through."""
    claim = f"what line {store.span.line} copies is only used as `{name}`, while its source is held"
    uses = _uses(name, address_of(store).memory, address_of(load).memory, loop, kernel)
    yield Obligation(claim, [store], Scene.never if uses is None else None)
    for op, ref in uses or ():
        yield Obligation(claim, [store, op], partial(_is_within, op, ref, loop))


def _uses(name: str, target: Memory, source: Memory, loop: Loop, kernel: Kernel) -> list[tuple[Op, Ref]] | None:
    """The accesses that would go to the source. None if some other may need the copy."""
    function, owner = loop.call.function if loop.call else None, target.owner
    if function is None or owner is None or not owner.is_tracked or target.origin or target.alternatives:
        return None
    declared = [each for each in function.body.locals if each.name == name]
    gets = [
        op for op in kernel.ops(OpKind.GET) if op.call is loop.call and [op.node] == [each.value for each in declared]
    ]
    if not gets or gets[0].loops != loop.loops or not kernel.is_entry_point or not is_whole(kernel):
        return None
    variable, refs = declared[0], (ref for op in kernel.ops() for ref in _tensors(op))
    if variable.type.const or variable.type.reference or variable.static:
        return None
    if any(each.owner is None and not each.is_unset for ref in refs for each in ref.memory.candidates):
        return None
    # A pass that leaves the copy out would find the one before's.
    if any(outer.changes(arm.condition) for arm in loop.guards for outer in arm.loops):
        return None
    free = next(op for op in kernel.ops(OpKind.FREE) if op.order > loop.order and _holds(op, source))
    # Only the queue keeps the next tile's load behind the calls that now read the source.
    if (pipes := queue_pipes(free)) is None or pipes[1] != Pipe.V or _has_another_name(variable, function, kernel):
        return None
    found: list[tuple[Op, Ref]] = []
    for op in (each for each in kernel.ops() if _holds(each, target) and not each.is_inside(loop)):
        may_follow = op.order > loop.order or any(map(loop.is_inside, op.loops))
        if op.kind is OpKind.GET or exclusive(op, loop) or not may_follow:
            continue
        is_counted = op.kind is OpKind.GET_VALUE or (op.is_lanewise and op.element_count is not None)
        if not is_counted or op.call is not loop.call or not loop.order < op.order < free.order:
            return None
        own = [ref for ref in _tensors(op) if target in ref.memory.candidates]
        written = [each.text for each in _operands(op)]
        if len(own) != sum(bool(re.fullmatch(rf"{name}(\[.*\])?", each)) for each in written):
            return None
        found += ((op, ref) for ref in own)
    # Any other use of the variable, as for its size, might tell the two apart.
    later = [at for word, at, _ in words(function.file, loop.node.end, function.extent.end) if word == name]
    return found if len(later) == len(found) else None


def _has_another_name(variable: syntax.Variable, function: Function, kernel: Kernel) -> bool:
    """Whether a reference, a pointer, a lambda or a macro may reach the variable itself."""
    name, body = variable.name, function.body
    holders = [each.value for each in body.locals if each.value and each.type.reference]
    nodes = list(body.block.walk())
    holders += (each for each in nodes if isinstance(each, syntax.Unary) and each.op == "&")
    holders += (each for each in nodes if isinstance(each, syntax.Lambda))
    spelled = (word for word, _, _ in words(function.file, variable.end, function.extent.end))
    return any(mentions(each, name) for each in holders) or may_name(spelled, name, kernel.unit.symbols)


def _tensors(op: Op) -> list[Ref]:
    """Those in UB, each as often as it is given."""
    given = (*op.reads, *op.writes) if op.kind in (OpKind.GET_VALUE, OpKind.SET_VALUE) else (op.receiver, *op.args)
    return [each for each in given if isinstance(each, Ref) and each.memory.space != "gm"]


def _holds(op: Op, memory: Memory) -> bool:
    return any(memory in ref.memory.candidates for ref in _tensors(op))


def _operands(op: Op) -> list[syntax.Node]:
    if not isinstance(op.node, syntax.CallExpr):
        return []
    callee = op.node.callee
    return [callee.base if isinstance(callee, syntax.Member) else callee, *op.node.args]


def _is_within(op: Op, ref: Ref, loop: Loop, scene: Scene) -> Term:
    assert loop.trips is not None
    terms = scene.at(op)
    start, size = terms.offset(ref.offset), terms.number(size_of(ref.element))
    return all_of(start >= 0, start + terms.number(op.element_count or ONE) * size <= terms.number(loop.trips) * size)
