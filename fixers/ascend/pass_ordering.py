"""Finds orderings in GM that hold only because each pass waits for a queue's buffer."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from itertools import product

from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Call, Event, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.buffer_reuse import is_same, lies_between, refills_of, ub_of, uses
from kernlint.fixers.ascend.proving.overlap import GmAccesses
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.waiting import Waits, runs_with
from kernlint.fixers.ascend.writing import vendor_namespace
from kernlint.fixers.registry import Refusal


def stores_stay_apart(kernel: Kernel, queues: Collection[Object], *, batched: bool = False) -> Iterator[Obligation]:
    """With more buffers, two stores can be under way at once. The second event of each obligation is the later one."""
    accesses, loops, waits = GmAccesses(kernel), _loops_of(kernel, queues), Waits(kernel, queues if batched else ())
    single = {each.buffer for each in kernel.allocations if each.count.is_exactly(1)}.difference(queues)
    loosened = [op for op in kernel.ops(OpKind.ALLOC) if op.receiver in queues]
    for first, second in product(kernel.ops(OpKind.STORE), repeat=2):
        if not (_are_held_apart(first, second, loops) or (uses(first, queues) and uses(second, queues))):
            continue
        if (mode := _atomic_mode(first, kernel)) and mode == _atomic_mode(second, kernel):
            continue
        ub, refills = ub_of(first), refills_of(kernel, first)
        # A queue that keeps its one buffer gives it out again only after the store.
        turns = refills if ub.owner in single and is_same(ub, ub_of(second)) else []
        # Two stores of one tensor were under way together before, unless a refill came between them.
        is_one_use = ub is ub_of(second) and not lies_between(loosened, first, second)
        is_unchanged = is_one_use or lies_between(turns, first, second)
        ways = waits.unordered_ways(first, second)
        ways = (loop for loop in ways if not (any(op.is_inside(loop) for op in turns) if loop else is_unchanged))
        claim = f"the store on line {second.span.line} misses what line {first.span.line} stored before"
        yield from _apart(accesses, claim, first, second, ways)


def loads_miss_stores(kernel: Kernel, queues: Collection[Object], *, batched: bool = False) -> Iterator[Obligation]:
    """With more buffers, a load runs further ahead of the stores before it."""
    accesses, loops, waits = GmAccesses(kernel), _loops_of(kernel, queues), Waits(kernel, queues if batched else ())
    for store, load in product(kernel.ops(OpKind.STORE), kernel.ops(OpKind.LOAD)):
        if uses(store, queues) or uses(load, queues) or _are_held_apart(store, load, loops):
            claim = f"line {load.span.line} never loads what line {store.span.line} stored in an earlier pass"
            yield from _apart(accesses, claim, store, load, waits.unordered_ways(store, load))


def stores_miss_loads(kernel: Kernel, queues: Collection[Object], batched: Op) -> Iterator[Obligation]:
    """A queue's hand-over also keeps other loads ahead of the stores after it, and a batch hands over only once."""
    accesses, before, after = GmAccesses(kernel), Waits(kernel), Waits(kernel, queues)
    loops = _loops_of(kernel, queues)
    for load, store in product(kernel.ops(OpKind.LOAD), kernel.ops(OpKind.STORE)):
        is_batched = uses(store, queues) or (batched.kind is OpKind.LOAD and uses(load, queues))
        if not is_batched and not loops.isdisjoint(store.loops):
            claim = f"line {store.span.line} never overwrites what line {load.span.line} is loading"
            lost = [
                loop for loop in after.unordered_ways(load, store) if loop not in before.unordered_ways(load, store)
            ]
            yield from _apart(accesses, claim, load, store, lost)


def _apart(
    accesses: GmAccesses, claim: str, first: Op, second: Op, ways: Iterable[Loop | None]
) -> Iterator[Obligation]:
    if accesses.may_meet(first, second):
        yield from filter(None, (accesses.apart(claim, first, second, loop) for loop in ways))


def barriers_between_stores(unproved: Collection[Obligation], unit: TracedUnit) -> list[Edit]:
    """Edits that keep stores in order where they may overlap."""
    printer, edits = Printer.following(unit.file.code), {}
    for first, second in (each.events for each in unproved):
        statement = _own_statement(second, unit)
        if statement is None or (first is not second and statement is _own_statement(first, unit)):
            raise Refusal(f"the stores on line {second.span.line} may overlap, and no barrier can go between them")
        edits[statement.start] = printer.insertion(unit.source, statement.start, [store_barrier(second)])
    return list(edits.values())


def store_barrier(store: Event) -> str:
    return f"{vendor_namespace(store.node)}PipeBarrier<PIPE_MTE3>();  // Stores may overlap, so they keep their order."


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


def _atomic_mode(store: Op, kernel: Kernel) -> str | None:
    """The call that surely makes it atomic. Stores of one mode give the same result in any order."""
    modes = [op for op in kernel.ops(OpKind.OTHER) if op.has(Trait.ATOMIC_MODE)]
    last = next((op for op in reversed(modes) if op.order < store.order), None)
    if last is None or not last.has(Trait.ATOMICS_ON) or not runs_with(last, store):
        return None
    is_changed = any(op.is_inside(loop) for loop in store.loops if not last.is_inside(loop) for op in modes)
    return None if is_changed else last.name
