"""Finds orderings between passes that hold only because each pass waits for a queue's buffer."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Copy, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Object
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of, slope
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial

_MOST_CASES = 16
# Functions of the pass that give one result for several passes.
_REPEATING = (Opcode.DIV, Opcode.MOD, Opcode.BIT_AND, Opcode.SHR, Opcode.MIN, Opcode.MAX)


def orderings_by_buffer_wait(kernel: Kernel, loop: Loop, apart_from: Object | None = None) -> Iterator[str]:
    """The reasons why passes may not overlap more than they do. The caller answers for the buffer `apart_from`."""
    events = {op.event for op in loop.ops(OpKind.WAIT_FLAG)}
    barriers = {op.barrier_pipe for op in loop.ops(OpKind.BARRIER)}
    loads, stores = loop.ops(OpKind.LOAD), loop.ops(OpKind.STORE)
    for copy in (*loads, *stores):
        loading = copy.kind is OpKind.LOAD
        memory = (copy.writes if loading else copy.reads)[0].memory
        ordered = any(event and event[loading] == ("MTE2" if loading else "MTE3") for event in events)
        is_exempt = apart_from is not None and memory.owner is apart_from
        if not (ordered or is_exempt or _is_handed_over(memory, "VECIN" if loading else "VECOUT")):
            yield f"line {copy.span.line} copies `{memory.name}`, whose reuse only the wait for a queue's buffer orders"
    if not barriers & {"MTE3", "ALL"} and not any(op.has(Trait.ATOMICS_ON) for op in kernel.ops(OpKind.OTHER)):
        for store in stores:
            if store.loops[0] is loop and _may_overlap_later_passes(store, loop, kernel):
                yield f"the stores on line {store.span.line} may overlap, and only the wait for a buffer orders them"
    for load in loads if ("MTE3", "MTE2") not in events else ():
        for store in stores:
            if _may_read_back(load, store, loop):
                yield f"line {load.span.line} may load what line {store.span.line} stored in an earlier pass"


def _is_handed_over(memory: Memory, position: str) -> bool:
    # A tensor that is allocated in some passes and kept through the others has one candidate without an owner.
    owners = [each.owner for each in memory.candidates if each.owner is not None]
    return bool(owners) and all(owner.kind == "queue" and position in owner.positions for owner in owners)


def _may_read_back(load: Op, store: Op, loop: Loop) -> bool:
    source, target = load.reads[0], store.writes[0]
    if set(source.memory.candidates).isdisjoint(target.memory.candidates):
        return False
    if not loop.changes(source.offset) or source.memory is not target.memory:
        return True
    distance, stride = polynomial_of(target.offset) - polynomial_of(source.offset), loop.stride(source.offset)
    if distance == 0:
        # In place, which is safe unless an outer loop goes over the same tiles again without waiting for the stores.
        return any(not outer.changes(source.offset) and not _waits_for_stores(outer) for outer in loop.loops)
    # Two tensors in one workspace are taken to lie apart, unless they are seen to be some passes apart.
    is_passes_apart = stride is not None and distance.divided_by(stride) == 1
    return is_passes_apart or _tensor_name(load, 1) == _tensor_name(store, 0)


def _waits_for_stores(loop: Loop) -> bool:
    waits = loop.ops(OpKind.WAIT_FLAG, OpKind.BARRIER, OpKind.SYNC_CORES)
    return any(
        op.kind is OpKind.SYNC_CORES or op.barrier_pipe == "ALL" or (op.event or "?")[0] == "MTE3" for op in waits
    )


def _tensor_name(copy: Op, index: int) -> str:
    return re.sub(r"this->|\s|\[.*", "", copy.argument(index).text, flags=re.DOTALL)


def _may_overlap_later_passes(store: Op, loop: Loop, kernel: Kernel) -> bool:
    offset = store.writes[0].offset
    if offset.is_loaded and loop.changes(offset) and loop.stride(offset) is None:
        return True  # Indices may repeat, and the last store must win.
    for case in _cases(polynomial_of(offset), loop):
        varying = {atom for atom in case.atoms() if loop.changes(atom.value)}
        if not varying:
            if not offset.is_opaque and not any(loop.changes(arm.condition) for arm in store.guards):
                return True
        elif (stride := slope(case, loop.iteration)) is None:
            if len(varying) == 1 and varying.pop().op in _REPEATING:
                return True
        elif store.copy and store.copy.rows.is_exactly(1) and _may_exceed(store.copy, stride, loop, kernel):
            return True
    return False


def _cases(offset: Polynomial[Atom], loop: Loop) -> list[Polynomial[Atom]]:
    """What an offset comes to for each outcome of the `?:` and `if` that are settled before the loop."""
    done: list[Polynomial[Atom]] = []
    pending = [offset]
    while pending and len(done) + len(pending) <= _MOST_CASES:
        case = pending.pop()
        choices = (atom for atom in case.atoms() if atom.op is Opcode.SELECT and not loop.changes(atom.value.args[0]))
        if (choice := next(choices, None)) is None:
            done.append(case)
        else:
            pending += (_substituted(case, choice, arm) for arm in choice.operands[1:])
    return done + pending


def _substituted(polynomial: Polynomial[Atom], old: Atom, new: Polynomial[Atom]) -> Polynomial[Atom]:
    return polynomial.substituted(lambda atom: new if atom == old else Polynomial.of(atom))


def _may_exceed(copy: Copy, stride: Polynomial[Atom], loop: Loop, kernel: Kernel) -> bool:
    """Whether a store may be longer than the step to the next. Sizes from a tiling are taken to agree."""
    length = polynomial_of(copy.row_bytes)
    quotients = (atom for atom in set(length.atoms()) - set(stride.atoms()) if atom.op in (Opcode.CEIL_DIV, Opcode.DIV))
    if any(set(each.operands[0].atoms()) & set(stride.atoms()) for each in quotients if not loop.changes(each.value)):
        return True  # The length is the step, rounded up.
    if loop.changes(copy.row_bytes):
        return False
    excess = length - stride
    is_up_to_the_caller = all(kernel.is_launch_argument(atom.value) for atom in excess.atoms())
    signs = [factor > 0 for factor in excess.terms.values()]
    # A length that is one argument and a step that is another, as in a sliding window.
    is_unrelated = is_up_to_the_caller and set(length.atoms()).isdisjoint(stride.atoms())
    return any(signs) and (all(signs) or is_unrelated)
