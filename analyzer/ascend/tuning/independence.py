"""Whether an element's result is the same whichever pass and core compute it."""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind, Role, Trait
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Arm, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Object, Ref
from kernlint.analyzer.ascend.tuning.knobs import Influence
from kernlint.analyzer.ascend.tuning.tiled import scalars_of
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.values import Value, same_expression


def dependence_on_split(influence: Influence) -> str | None:
    """Why the outputs may change with the influence's values. None if only the split of the work does."""
    ops = influence.tiled.kernel.ops()
    reasons = (
        *(reason for op in ops for reason in _joint_work(op, influence)),
        *(reason for op in ops for reason in _other_operands(op, influence)),
        *(reason for op in ops for reason in _fixed_sources(op, influence)),
        *(reason for loop in influence.loops for reason in _carried_over(loop, influence)),
        *(reason for loop in influence.loops for reason in _parts_of_tiles(loop, influence)),
        *_read_back(ops),
    )
    return next(iter(reasons), None)


def _joint_work(op: Op, influence: Influence) -> Iterator[str]:
    line = f"line {op.span.line}"
    in_gm = [ref for ref in op.reads + op.writes if ref.memory.space != "ubuf"]
    if op.kind is OpKind.SYNC_CORES:
        yield f"{line} makes the cores wait for each other"
    if op.has(Trait.ATOMICS_ON) or op.has(Trait.ATOMIC_UPDATE):
        yield f"{line} adds up the cores' results, in an order that would change"
    if any(ref.memory.is_workspace for ref in in_gm):
        yield f"{line} uses the workspace, whose size and layout may follow the tiling"
    if op.kind is OpKind.SET_VALUE and in_gm:
        yield f"{line} writes GM through the scalar cache, whose lines the cores may come to share"
    if op.kind in OPAQUE_KINDS:
        has_memory = any(isinstance(each, Ref | Object) for each in (op.receiver, *op.args))
        if has_memory or not influence.changed.isdisjoint(scalars_of(op)):
            yield f"`{op.name}` on {line} cannot be followed"
    if op.kind in (OpKind.LOAD, OpKind.STORE) and op.copy is None:
        yield f"the copy on {line} has a form that cannot be followed"
    if not influence.tile_numbers.isdisjoint(ref.offset for ref in in_gm):
        yield f"{line} has a place in GM for each tile"
    if any(ref.offset in influence.positional and ref.offset not in influence.changed for ref in in_gm):
        # A loop that loads ahead starts with the core's first tile.
        twins = (each for each in influence.tiled.tiles if each.node is op.node and each.kind is OpKind.LOAD)
        if not any(each.reads[0].offset in influence.changed for each in twins):
            yield f"{line} has a place in GM for each tile or core"


def _other_operands(op: Op, influence: Influence) -> Iterator[str]:
    """Only how many lanes a call works on may change, and only if each lane keeps to itself."""
    if op.kind not in (OpKind.COMPUTE, OpKind.REGISTER, OpKind.SET_VALUE):
        return
    where = f"`{op.name}` on line {op.span.line}"

    varies = influence.varies

    def is_chosen(value: Value) -> bool:
        choices = (each for each in influence.tiled.origins([value]) if each.op is Opcode.SELECT)
        return any(each.args[0] in influence.positional for each in choices)

    roles = (Role.OTHER, Role.SCALAR) if op.kind is OpKind.SET_VALUE else op.api.operands
    # A scalar may also stand in for a source.
    operands = (arg for role, arg in zip(roles, op.args, strict=False) if role in (Role.SCALAR, Role.SOURCE))
    if any(isinstance(each, Value) and (varies(each) or is_chosen(each)) for each in operands):
        yield f"{where} computes with the size or the number of its tile"
    if op.kind is OpKind.COMPUTE and any(map(varies, scalars_of(op))) and not op.is_lanewise:
        yield f"{where} combines the elements of a tile, so its result depends on the tile's length"
    if op.kind is OpKind.REGISTER and op.has(Trait.REDUCES):
        makers = (each for each in influence.tiled.kernel.ops(OpKind.REGISTER) if op.mask in each.targets)
        if any(varies(value) for each in makers for value in scalars_of(each)):
            yield f"{where} combines the elements of a tile, so its result depends on the tile's length"
    if op.kind is OpKind.COMPUTE and not op.has(Trait.FILLS):
        kernel = influence.tiled.kernel
        own = {arm for arm in op.guards if arm.condition in influence.positional}
        twins = (each for each in kernel.ops(OpKind.COMPUTE) if _does_the_same(each, op) and exclusive(each, op))
        if own and not any(_needs(each, own, kernel) for each in kernel.ops(OpKind.STORE)) and not any(twins):
            yield f"{where} runs only for some tiles"


def _does_the_same(one: Op, other: Op) -> bool:
    """On whichever tensors. Two reads of a scalar cannot be compared."""
    operands = zip(one.api.operands, one.args, other.args, strict=False)
    scalars = ((a, b) for role, a, b in operands if role is Role.SCALAR and isinstance(a, Value) and not a.is_loaded)
    return one.name == other.name and all(isinstance(b, Value) and same_expression(a, b) for a, b in scalars)


def _needs(store: Op, arms: set[Arm], kernel: Kernel) -> bool:
    """Whether it stores only tiles that went through some arms. A pipeline by hand queues them for a later pass."""
    queues = {ref.memory.owner for ref in store.reads if ref.memory.origin is OpKind.DEQUEUE}
    fillers = [each for each in kernel.ops(OpKind.ENQUEUE) if each.receiver in queues]
    return arms <= set(store.guards) or (bool(fillers) and all(arms <= set(each.guards) for each in fillers))


def _fixed_sources(op: Op, influence: Influence) -> Iterator[str]:
    """A call that reads more or less than before needs a source that is filled accordingly."""

    def follows(writer: Op) -> bool:
        own_loops = (loop for loop in writer.loops if not op.is_inside(loop))
        return any(map(influence.varies, scalars_of(writer))) or any(each in influence.loops for each in own_loops)

    if op.kind in (OpKind.COMPUTE, OpKind.STORE) and any(map(influence.varies, scalars_of(op))):
        for holder in map(_holder, op.reads):
            writers = [each for each in influence.tiled.kernel.ops() if holder in map(_holder, each.writes)]
            if writers and not any(map(follows, writers)):
                yield f"line {op.span.line} reads what line {writers[0].span.line} writes, whose length stays"


def _parts_of_tiles(loop: Loop, influence: Influence) -> Iterator[str]:
    """Such as a tile's first element or its second half, which are other elements in a tile of another length."""
    tiled, varies = influence.tiled, influence.varies
    if any(op.has(Trait.SETS_MASK) and any(map(varies, scalars_of(op))) for op in tiled.kernel.ops()):
        return  # The calls have their lengths from the mask.
    ops = [op for op in loop.ops() if op.kind is not OpKind.REGISTER]
    following = {op for op in ops if op.pipe is not Pipe.S and any(map(varies, scalars_of(op)))}

    def holds_a_tile(ref: Ref, op: Op) -> bool:
        last = next(reversed(writers(ref, op)), None)
        return last is not None and last[0] in following and _may_start_alike(last[1], ref)

    def writers(ref: Ref, op: Op) -> list[tuple[Op, Ref]]:
        earlier = (each for each in ops if each.order < op.order and not exclusive(each, op))
        return [(each, target) for each in earlier for target in each.writes if _holder(target) is _holder(ref)]

    def is_passed_on(ref: Ref, op: Op) -> bool:
        readers = (each for each in following if each.order > op.order and _holder(ref) in map(_holder, each.reads))
        return any(writers(ref, each)[-1:] == [(op, ref)] for each in readers)

    for op in (each for each in ops if each.kind in (OpKind.COMPUTE, OpKind.GET_VALUE, OpKind.SET_VALUE)):
        for ref in (*op.inputs, *op.writes):
            if ref.offset in influence.positional or not holds_a_tile(ref, op):
                continue
            sizes = (each.size for each in tiled.allocations_of(ref))
            if influence.changed.isdisjoint(sizes) and not ref.memory.is_placed:
                continue
            is_read = ref in op.inputs
            is_fixed = op not in following and not varies(ref.offset) and (is_read or is_passed_on(ref, op))
            starts = (polynomial_of(target.offset) for _, target in writers(ref, op))
            has_rows = any(each.copy and not each.copy.rows.is_exactly(1) for each, _ in writers(ref, op))
            is_inner = is_read and varies(ref.offset) and not has_rows and polynomial_of(ref.offset) not in starts
            if is_fixed or is_inner:
                yield f"line {op.span.line} works on a part of each tile, which would then be other elements"


def _may_start_alike(written: Ref, ref: Ref) -> bool:
    """Whether `ref` may lie in what was written. The second of two regions in one buffer is not at its start."""
    return written.offset.is_exactly(0) or not ref.offset.is_exactly(0)


def _holder(ref: Ref) -> Object | Memory:
    return ref.memory.owner or ref.memory


def _carried_over(loop: Loop, influence: Influence) -> Iterator[str]:
    """What one pass hands to the next, which another core or another number of passes would not see alike."""
    used = influence.tiled.users
    for cell, carried in loop.carried.items():
        following = loop.following.get(carried)
        if used.get(carried) and following and (following.is_loaded or carried.is_float):
            yield f"`{cell.name}` carries a result from one pass of the loop on line {loop.span.line} to the next"
    ops = [op for op in loop.ops() if op.kind is not OpKind.STORE]
    written = {*(_holder(ref) for op in ops for ref in op.writes), *(each for op in ops for each in op.targets)}
    for op in ops:
        reads = op.inputs
        is_scratch = op.has(Trait.SMALL_SCRATCH) or op.has(Trait.LARGE_SCRATCH)
        reads = tuple(ref for ref in reads if not (is_scratch and ref.element.name == "uint8_t"))
        # A tensor from a queue is new in each pass, and so is a part of a buffer that moves with the loop.
        kept = (ref for ref in reads if ref.memory.origin is None and not loop.changes(ref.offset))
        for holder in written.intersection((*map(_holder, kept), *op.sources)):
            yield f"`{holder.name}` carries a result from one pass of the loop on line {loop.span.line} to the next"
        written.difference_update(map(_holder, op.writes), op.targets)
    for op in ops:
        for ref in op.writes:
            maker = next((each for each in loop.ops(OpKind.ALLOC, OpKind.DEQUEUE) if _gives(each, ref)), None)
            is_updated = any(each.memory is ref.memory for each in op.reads) and not loop.changes(ref.offset)
            if ref.memory.origin is not None and maker is None and is_updated:
                name = _holder(ref).name
                yield f"`{name}` carries a result from one pass of the loop on line {loop.span.line} to the next"


def _gives(op: Op, ref: Ref) -> bool:
    return isinstance(op.result, Ref) and op.result.memory is ref.memory


def _read_back(ops: list[Op]) -> Iterator[str]:
    """A result that is read again from GM may come from another core, or from a later pass."""
    stores = [op for op in ops if op.kind is OpKind.STORE]
    for op in ops:
        for read in op.reads:
            same = [each for each in stores if each.writes[0].memory is read.memory and not exclusive(each, op)]
            if same and not any(equal(each.writes[0].offset, read.offset) for each in same):
                yield f"line {op.span.line} reads what line {same[0].span.line} stores"
