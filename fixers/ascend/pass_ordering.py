"""Finds orderings in GM that hold only because each pass waits for a queue's buffer."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import product
from math import inf

from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Arm, Call, Event, Jump, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.hardware import Pipe
from kernlint.fixers.ascend.buffer_reuse import is_same, ub_of, uses
from kernlint.fixers.ascend.proving.overlap import GmAccesses
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.writing import qualifier
from kernlint.fixers.registry import Refusal


def stores_stay_apart(
    kernel: Kernel, queues: Collection[Object], *, batches_loads: bool = False
) -> Iterator[Obligation]:
    """With more buffers, two stores can be under way at once. The second event of each obligation is the later one."""
    accesses, loops = GmAccesses(kernel), _loops_of(kernel, queues)
    single = {each.buffer for each in kernel.allocations if each.count.is_exactly(1)}.difference(queues)
    for first, second in product(kernel.ops(OpKind.STORE), repeat=2):
        if not (_are_held_apart(first, second, loops) or (uses(first, queues) and uses(second, queues))):
            continue
        takes_turns = ub_of(first).owner in single and is_same(ub_of(first), ub_of(second))
        if not takes_turns and not all(_is_atomic(each, kernel) for each in (first, second)):
            claim = f"the store on line {second.span.line} misses what line {first.span.line} stored before"
            for loop in _ways_to_follow(first, second, kernel, Pipe.MTE3, batches_loads):
                yield from filter(None, [accesses.apart(claim, first, second, loop)])


def loads_miss_stores(kernel: Kernel, queues: Collection[Object]) -> Iterator[Obligation]:
    """With more buffers, a load runs further ahead of the stores before it."""
    accesses, loops = GmAccesses(kernel), _loops_of(kernel, queues)
    for store, load in product(kernel.ops(OpKind.STORE), kernel.ops(OpKind.LOAD)):
        if uses(store, queues) or uses(load, queues) or _are_held_apart(store, load, loops):
            claim = f"line {load.span.line} never loads what line {store.span.line} stored in an earlier pass"
            for loop in _ways_to_follow(store, load, kernel, Pipe.MTE2):
                yield from filter(None, [accesses.apart(claim, store, load, loop)])


def barriers_between_stores(unproved: Collection[Obligation], unit: TracedUnit) -> list[Edit]:
    """Edits that keep stores in order where they may overlap."""
    printer, edits = Printer.following(unit.file.code), {}
    for first, second in (each.events for each in unproved):
        statement = _own_statement(second, unit)
        if statement is None or (first is not second and statement is _own_statement(first, unit)):
            raise Refusal(f"the stores on line {second.span.line} may overlap, and no barrier can go between them")
        barrier = f"{qualifier(second.node)}PipeBarrier<PIPE_MTE3>();  // Stores may overlap, so they keep their order."
        edits[statement.start] = printer.insertion(unit.source, statement.start, [barrier])
    return list(edits.values())


def _own_statement(event: Event, unit: TracedUnit) -> syntax.Stmt | None:
    """The statement of a block in this file that makes a call, directly or through helpers without loops."""
    for each in (event, *event.ancestors()):
        if isinstance(each, Loop):
            return None
        function = each.call.function if each.call and isinstance(each, Op | Call) else None
        if function is not None and function.file.source.path == unit.source.path:
            blocks = (node for node in function.body.block.walk() if isinstance(node, syntax.Block))
            statements = (statement for block in blocks for statement in block.statements)
            return next((one for one in statements if getattr(one, "expr", None) is each.node), None)
    return None


def _loops_of(kernel: Kernel, queues: Collection[Object]) -> set[Loop]:
    return {op.loops[-1] for op in kernel.ops(OpKind.ALLOC) if op.receiver in queues and op.loops}


def _are_held_apart(first: Op, second: Op, loops: Collection[Loop]) -> bool:
    """Whether a loop's waits for its buffers come between two copies, which are in it or on either side of it."""
    return any((first.is_inside(loop) or first.order < loop.order) and second.order > loop.order for loop in loops)


def _is_atomic(store: Op, kernel: Kernel) -> bool:
    modes = [op for op in kernel.ops(OpKind.OTHER) if op.has(Trait.ATOMIC_MODE)]
    last = next((op for op in reversed(modes) if op.order < store.order), None)
    if last is None or not last.has(Trait.ATOMICS_ON) or not _runs_with(last, store):
        return False
    return not any(op.is_inside(loop) for loop in store.loops if not last.is_inside(loop) for op in modes)


def _ways_to_follow(
    store: Op, later: Op, kernel: Kernel, pipe: Pipe, batches_loads: bool = False
) -> Iterator[Loop | None]:
    """The loops whose next passes bring `later` with no wait for the store. None stands for the same pass."""
    fences = [each for each in _fences(kernel, pipe) if _holds_up(each[1], later, kernel, batches_loads)]
    jumps = [each.order for each in kernel.events if isinstance(each, Jump) and each.order > store.order]
    after_store = [each for each in fences if store.order < each[0].order <= each[1].order < min(jumps, default=inf)]
    after_store = [each for each in after_store if _runs_with(each[1], store)]
    before_later = [each for each in fences if each[1].order < later.order and _runs_with(each[1], later)]
    is_between = any(
        store.order < first.order and last.order < later.order for first, last in after_store + before_later
    )
    is_one_use = pipe is Pipe.MTE3 and ub_of(store) is ub_of(later)
    if store.order < later.order and not (is_between or is_one_use or exclusive(store, later)):
        yield None
    for loop in store.loops:
        is_fenced = any(first.is_inside(loop) for first, _ in after_store + before_later)
        if later.is_inside(loop) and loop.may_repeat and not is_fenced:
            yield loop


def _holds_up(wait: Op, later: Op, kernel: Kernel, batches_loads: bool) -> bool:
    """A wait on another pipe delays a store only through the hand-overs that follow it."""
    if later.kind is not OpKind.STORE or wait.kind is not OpKind.WAIT_FLAG or wait.event == (Pipe.MTE3, Pipe.S):
        return True
    if wait.event == (Pipe.MTE3, Pipe.MTE2) and batches_loads:
        return False
    links = (
        op
        for op in kernel.ops(OpKind.ENQUEUE, OpKind.SET_FLAG)
        if op.kind is OpKind.ENQUEUE or (op.event and op.event[1] == Pipe.MTE3)
    )
    return wait.order > later.order or any(wait.order < op.order < later.order for op in links)


def _fences(kernel: Kernel, pipe: Pipe) -> Iterator[tuple[Op, Op]]:
    """Pairs such that a pipe's work after the second waits for the stores before the first."""
    for op in kernel.ops(OpKind.BARRIER, OpKind.SYNC_CORES):
        if op.kind is OpKind.SYNC_CORES or op.barrier_pipe == "ALL" or op.barrier_pipe == pipe == Pipe.MTE3:
            yield op, op
    for destination in (Pipe.MTE2, Pipe.S, *[Pipe.V] * (pipe is Pipe.MTE3)):
        flags = [op for op in kernel.ops(OpKind.SET_FLAG, OpKind.WAIT_FLAG) if op.event == (Pipe.MTE3, destination)]
        pairs = list(zip(flags[::2], flags[1::2], strict=False))
        # Otherwise a wait may be for a flag that an earlier pass set.
        if all(
            (one.kind, other.kind, one.parent) == (OpKind.SET_FLAG, OpKind.WAIT_FLAG, other.parent)
            for one, other in pairs
        ):
            yield from pairs


def _runs_with(event: Op, other: Op) -> bool:
    """Whether it runs whenever the other does, unless a jump between the two intervenes."""
    own = [region for region in event.ancestors() if not other.is_inside(region)]
    jumps = (each for region in own[-1:] for each in region.walk() if isinstance(each, Jump))
    is_skipped = any(each.order < event.order and each.target in own for each in jumps)
    return not is_skipped and not any(isinstance(region, Arm | Loop) for region in own)
