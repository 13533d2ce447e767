"""Work that a kernel could leave out: results that nothing reads, data that it had already, two steps for one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from kernlint.analyzer.ascend.api import ELEMENTWISE_FUNCTIONS, Kind
from kernlint.analyzer.ascend.events import Branch, Call, Event, Loop, Op, Region
from kernlint.analyzer.ascend.objects import Object, Ref
from kernlint.analyzer.ascend.registers import registers_of
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.values import Value

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.kernel import Kernel
    from kernlint.analyzer.ascend.unit import Unit

_PLAIN_LOADS = frozenset({"LoadAlign", "Load"})
_NOT_WORK = frozenset({"=", "Duplicate"})


def own_ops(unit: Unit, kind: Kind) -> Iterator[list[Op]]:
    """For each operation written in this file, every time that a trace reaches it."""
    visits: dict[syntax.Node, list[Op]] = {}
    for kernel in unit.kernels:
        for op in kernel.ops(kind) if kernel.complete else ():
            if op.node.file is unit.file:
                visits.setdefault(op.node, []).append(op)
    return iter(visits.values())


def later_readers(op: Op, register: Object) -> list[Op] | None:
    """The operations that read what `op` leaves in a register; None if some may be out of sight."""
    found: list[Op] = []
    inner: Event = op
    for region in op.ancestors():
        if not isinstance(region, Branch):
            position = region.events.index(inner)
            if _scan(region.events[position + 1 :], register, found) or register.born > region.order:
                return found
            if isinstance(region, Loop):
                _scan(region.events[: position + 1], register, found)
        inner = region
    return None


def _scan(events: Sequence[Event], register: Object, found: list[Op]) -> bool:
    """Collect readers until the register is surely overwritten, and say whether it is."""
    for event in events:
        if isinstance(event, Op):
            sources, targets = registers_of(event)
            if register in sources:
                found.append(event)
            if register in targets and event.kind is Kind.REGISTER:
                return True
        elif isinstance(event, Branch):
            overwritten = [_scan(arm.events, register, found) for arm in event.events if isinstance(arm, Region)]
            if all(overwritten):
                return True
        elif isinstance(event, Region) and _scan(event.events, register, found) and not isinstance(event, Loop):
            return True
    return False


def is_dead(op: Op) -> bool:
    """Whether an instruction's result is unread in every instantiation and build of its function."""
    if op.writes or len(op.targets) != 1 or op.name in _NOT_WORK or {"POST_MODE_UPDATE", "STORE_REG"} & set(op.modes):
        return False
    (register,) = op.targets
    if register.parent is not None or register.escaped:
        return False
    return register.kind == "register" and later_readers(op, register) == [] and _sees_every_use(op, register)


def _sees_every_use(op: Op, register: Object) -> bool:
    """A trace leaves out the arms that its template arguments rule out, in callees too."""
    call = op.call
    function = call.function if call else None
    if call is None or function is None or register.node not in function.body.locals:
        return False
    if function.file.hides_code_in(function.start, function.extent.end):
        return False
    events = list(call.walk())
    if any(
        isinstance(event, Call) and register in event.bindings.values() and event.order > op.order for event in events
    ):
        return False
    traced = [event.node for event in events if isinstance(event, Op | Call) and event.call is call]
    mentions = (
        node for node in function.body.block.walk() if isinstance(node, syntax.Name) and node.name == register.name
    )
    return all(any(node.start <= name.start < node.end for node in traced) for name in mentions)


def fusable_add(multiply: Op) -> Op | None:
    """The addition that is the only reader of a floating-point product."""
    if multiply.name not in ("Mul", "Muls") or len(multiply.targets) != 1:
        return None
    (product,) = multiply.targets
    readers = later_readers(multiply, product) if product.type.element.name in ("float", "half") else None
    if not readers or len(readers) != 1:
        return None
    (add,) = readers
    plain = add.name == "Add" and "MERGING" not in add.modes and add.args[1] is not add.args[2]
    return (
        add
        if plain and add.parent is multiply.parent and add.mask is multiply.mask and add.order > multiply.order
        else None
    )


def reloading_loop(load: Op) -> Loop | None:
    """The loop in each pass of which a load fetches the same, unchanged data."""
    loop = next(iter(load.loops), None)
    if loop is None or not loop.may_repeat or not load.reads or any(arm.is_inside(loop) for arm in load.guards):
        return None
    source = load.reads[0]
    if load.kind is Kind.REGISTER:
        shape: list[Value] = []
        same_form = load.name in _PLAIN_LOADS and len(load.args) == 2 and loop.vector_region is not None
    else:
        shape = [load.copy.rows, load.copy.row_bytes, load.copy.gm_gap, load.writes[0].offset] if load.copy else []
        same_form = bool(shape)
    if not same_form or any(loop.changes(value) or value.is_opaque for value in (source.offset, *shape)):
        return None
    if source.memory.alternatives or loop.jumps or _runs_at_most_once(loop):
        return None
    inside = loop.ops()
    if any(op.kind in (Kind.UNKNOWN, Kind.SYNC_CORES, Kind.BIND) or op.name == "LocalMemBar" for op in inside):
        return None
    overwritten = any(written.memory is source.memory for op in inside for written in op.writes)
    if load.kind is Kind.REGISTER:
        reused = any(op is not load and load.targets[0] in op.targets for op in inside)
    else:
        reused = any(op is not load and _same_buffer(written, load.writes[0]) for op in inside for written in op.writes)
    return None if overwritten or reused else loop


def _runs_at_most_once(loop: Loop) -> bool:
    """Vector functions spell `if` as a loop of 0 or 1 passes, which then has no use for its counter."""
    moving = (ref.offset for op in loop.ops() for ref in op.reads + op.writes if "UnAlign" not in op.name)
    addressed = any(op.name == "CreateAddrReg" for op in loop.ops())
    return not addressed and not any(map(loop.changes, moving))


def _same_buffer(first: Ref, second: Ref) -> bool:
    return first.memory is second.memory or (
        first.memory.owner is not None and first.memory.owner is second.memory.owner
    )


def gm_round_trips(kernel: Kernel) -> Iterator[tuple[Op, Op]]:
    """A store, and a load of the same bytes by the same core in the same pass."""
    ops = kernel.ops(Kind.LOAD, Kind.STORE, Kind.SYNC_CORES, Kind.UNKNOWN, Kind.OTHER)
    if any(op.name.startswith("SetAtomic") for op in ops):
        return
    latest: dict[object, Op] = {}
    for op in ops:
        if op.kind in (Kind.SYNC_CORES, Kind.UNKNOWN):
            latest.clear()
        elif op.copy is not None and op.kind is Kind.STORE:
            latest[op.copy.gm.memory] = op
        elif op.copy is not None and (store := latest.get(op.copy.gm.memory)) and _copies_back(store, op):
            yield store, op


def _copies_back(store: Op, load: Op) -> bool:
    assert store.copy and load.copy
    if store.loops != load.loops or store.guards != load.guards:
        return False
    stored, loaded = ((copy.gm.offset, copy.rows, copy.row_bytes, copy.gm_gap) for copy in (store.copy, load.copy))
    same_layout = equal(store.copy.ub_gap, load.copy.ub_gap) and store.copy.ub.element == load.copy.ub.element
    return same_layout and list(map(polynomial_of, stored)) == list(map(polynomial_of, loaded))


def scratch_chains(kernel: Kernel) -> Iterator[list[Op]]:
    """Runs of elementwise tensor calls in which each hands its result to the next through UB."""
    ops = [op for op in kernel.ops() if op.kind not in (Kind.BARRIER, Kind.GET, Kind.ALLOC, Kind.DEQUEUE)]
    chain: list[Op] = []
    for before, after in pairwise([*ops, None]):
        assert before is not None
        if _is_elementwise(before):
            chain.append(before)
        linked = chain and after is not None and _is_elementwise(after) and after.loops == before.loops
        if not (
            linked and after and any(read.memory is op.writes[0].memory for op in chain[-3:] for read in after.reads)
        ):
            if chain:
                yield chain
            chain = []


def _is_elementwise(op: Op) -> bool:
    return op.kind is Kind.COMPUTE and op.name in ELEMENTWISE_FUNCTIONS
