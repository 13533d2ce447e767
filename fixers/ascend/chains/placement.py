"""What a vector function needs of the places of its operands in UB, and which results must still be stored."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from operator import eq, ge

from kernlint.analyzer.ascend.analyses.chains import count_of, register_form
from kernlint.analyzer.ascend.analyses.whole_kernels import is_whole
from kernlint.analyzer.ascend.api import OPAQUE_KINDS, TENSOR_SPACES, OpKind, Role, Trait
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Branch, Call, Jump, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Object, Ref
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.tokens import mentions
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.solver import Term, Terms, all_of, any_of
from kernlint.analyzer.symbolic.values import ONE, Value
from kernlint.fixers.ascend.chains.dataflow import Dataflow
from kernlint.fixers.ascend.chains.values import Operand, Read, Write
from kernlint.fixers.ascend.footprints import Access, length_of
from kernlint.fixers.ascend.proving.overlap import Bytes
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import LARGEST_UB, Scene

_PLACED = "placed"
Holder = Object | str | None
"""A queue or `TBuf`; `_PLACED` for all tensors that were given an address; None where that is not known."""


def counts(flow: Dataflow, ops: Iterable[Op], *, may_be_longer: bool = False) -> Iterator[Obligation]:
    """A step whose result stays in a register may have counted further, since no lane affects another."""
    last = flow.counted[-1].op
    for op in ops:
        count = count_of(op, flow.forms[op])
        if equal(count, flow.count):
            yield Obligation("the chain's steps have one count", (op, last), None)
        else:
            claim = f"line {op.span.line} has {'at least ' * may_be_longer}the count of line {last.span.line}"
            yield Obligation(claim, (op, last), partial(_compared, ge if may_be_longer else eq, op, count, flow.count))


def _compared(relation: Callable[[Term, Term], Term], op: Op, one: Value, other: Value, scene: Scene) -> Term:
    terms = scene.at(op)
    scene.problem.assume(terms.offset(other) >= 0, terms.offset(other) <= LARGEST_UB)
    return relation(terms.offset(one), terms.offset(other))


def has_elements(flow: Dataflow) -> Obligation:
    op = flow.counted[-1].op
    return Obligation("the chain has elements to reduce", (op,), lambda scene: scene.at(op).number(flow.count) > 0)


class Buffers:
    """Those of one trace. Of the chain's own `reads`, those that have a producer will not go to UB."""

    def __init__(self, kernel: Kernel, reads: Sequence[Read]) -> None:
        self._kernel = kernel
        self._own = {(each.tensor.op, each.tensor.traced or each.tensor.ref) for each in reads}
        self._loads = [(each.tensor.op, each.tensor.ref) for each in reads if each.producer is None]
        self._owners = {each.buffer for each in kernel.allocations if not each.buffer.name.endswith("[?]")}
        self._arrays = {each.buffer.name[:-3] for each in kernel.allocations if each.buffer.name.endswith("[?]")}
        self._has_pools = any(each.op.has(Trait.MAKES_POOL) for each in kernel.allocations)
        moving = (op for op in kernel.ops(OpKind.UNKNOWN) if op.has(Trait.PLACES_IN_UB) or _is_given_a_tensor(op))
        self._moved = {each for op in moving if isinstance(op.receiver, Ref) for each in op.receiver.memory.candidates}

    def _holder(self, memory: Memory) -> Holder:
        if memory in self._moved:
            return None
        if memory.is_placed:
            return None if self._owners or self._arrays else _PLACED
        return memory.owner if self._is_set_up(memory.owner) and not self._has_pools else None

    def _is_set_up(self, owner: Object | None) -> bool:
        """A loop may set up an array of `TBuf`. Each element that a constant picks still has a place of its own."""
        element = re.fullmatch(r"(.+)\[\d+\]", owner.name) if owner and owner.kind == "buffer" else None
        return owner in self._owners or (element is not None and element[1] in self._unassigned_arrays)

    @cached_property
    def _unassigned_arrays(self) -> set[str]:
        """The trace does not follow one `TBuf` into another's element."""
        unit = self._kernel.unit
        texts = [unit.project.source(path).data for path in unit.symbols.paths]
        stores = {name: re.compile(rb"\b%b\s*\[[^;=]*\]\s*=(?!=)" % re.escape(name).encode()) for name in self._arrays}
        return {name for name, store in stores.items() if not any(map(store.search, texts))}

    def _holders(self, ref: Ref) -> set[Holder]:
        """A tensor that has no buffer on some path is not used on that path."""
        real = (each for each in self._kernel.origins(ref.memory) if not (each.is_unset and self._sees_setting))
        return set(map(self._holder, real)) or {None}

    @cached_property
    def _sees_setting(self) -> bool:
        """Whether no code that is out of sight may give a tensor its buffer."""
        given = (each for op in self._kernel.ops(OpKind.UNKNOWN) for each in (op.receiver, *op.args))
        return not any((isinstance(each, Ref) and each.memory.space != "gm") or _holds_a_tensor(each) for each in given)

    def apart(self, one: Operand, other: Operand) -> Obligation:
        events, holders = (one.op, other.op), (self._holders(one.ref), self._holders(other.ref))
        a, b = one.ref.memory, other.ref.memory
        is_known = None not in holders[0] | holders[1]
        are_two_of_a_queue = a is not b and a.origin is not None and a.origin is b.origin
        is_one = self._may_come_back_as(a, b) or self._may_come_back_as(b, a)
        if is_known and not is_one and (holders[0].isdisjoint(holders[1]) or are_two_of_a_queue):
            return Obligation("the chain's operands are the same or apart", events, None)

        def goal(scene: Scene) -> Term:
            terms = scene.at(one.op)
            return _bytes(one, terms).is_apart_from(_bytes(other, terms))

        is_comparable = a is b or all(each.is_placed for each in a.candidates + b.candidates)
        claim = f"`{one.text}` on line {one.op.span.line} is apart from `{other.text}` on line {other.op.span.line}"
        return Obligation(claim, events, goal if is_comparable else Scene.never)

    def _may_come_back_as(self, given: Memory, taken: Memory) -> bool:
        """Whether a tensor goes into a queue before the other one comes out of it."""
        kernel = self._kernel
        handed = (op for op in kernel.ops(OpKind.ENQUEUE) if any(_may_be(arg, given) for arg in op.args))
        takes = [op for op in kernel.ops(OpKind.DEQUEUE) if _may_be(op.result, taken)]
        return any(op.receiver is take.receiver and op.order < take.order for op in handed for take in takes)

    def unread(self, write: Write) -> list[Obligation] | None:
        """What shows that nothing needs a result in UB. None if something may."""
        tensor = write.tensor
        holders = self._holders(tensor.ref)
        if not self._sees_everything or not all(_is_tracked(each) for each in holders):
            return None
        claim = f"nothing else reads what line {tensor.op.span.line} leaves in `{tensor.text}`"
        found = [Obligation(claim, (tensor.op,), None)]
        for read in self._reads:
            theirs = self._holders(read[1])
            if (None in theirs or theirs & holders) and _may_follow(read[0], tensor.op):
                covers = [each for each in self._writes if self._may_cover(each, read, tensor)]
                if not covers or read[0].has(Trait.GATHERS):
                    return None
                if not any(_plainly_covers(each, read) for each in covers):
                    found.append(Obligation(claim, (tensor.op, read[0]), partial(_is_covered, read, covers)))
        return found

    @cached_property
    def _sees_everything(self) -> bool:
        kernel = self._kernel
        if not kernel.is_entry_point or any(map(_hides_its_sources, kernel.ops())):
            return False
        if not is_whole(kernel) or _overloads_for_tensors(kernel.unit.symbols):
            return False
        handed = ((op.receiver, arg) for op in kernel.ops(OpKind.ENQUEUE) for arg in op.args if isinstance(arg, Ref))
        if any(self._holders(tensor) != {queue} for queue, tensor in handed):
            return False  # It comes out of that queue under another name.
        last_claim = max((each.op.order for each in kernel.allocations), default=0)
        if any(op.order < last_claim or op.loops for op in kernel.ops(OpKind.RESET)):
            return False
        calls = [each for each in kernel.events if isinstance(each, Call)]
        if not all(each.certain or self._is_chains_own(each) for each in calls):
            return False
        functions = (each.function for each in calls if each.function)
        has_goto = any(isinstance(each, Jump) and each.target is None for each in kernel.events)
        return not has_goto and not any(each.file.hides_code_in(each.start, each.extent.end) for each in functions)

    def _is_chains_own(self, call: Call) -> bool:
        """An instance in which another specialisation takes its place does not have the chain."""
        return any(op.is_inside(call) for op, _ in self._own)

    @cached_property
    def _reads(self) -> list[Access]:
        found = []
        for op in self._kernel.ops():
            refs = (op.receiver, *op.args) if op.kind in OPAQUE_KINDS else op.inputs
            found += [(op, ref) for ref in refs if isinstance(ref, Ref) and ref.memory.space != "gm"]
        return [*(each for each in found if each not in self._own), *self._loads]

    @cached_property
    def _writes(self) -> list[Access]:
        whole = (op for op in self._kernel.ops(OpKind.COMPUTE, OpKind.LOAD) if op.copy or register_form(op))
        return [(op, op.writes[0]) for op in whole]

    def _may_cover(self, write: Access, read: Access, left: Operand) -> bool:
        """Whether a write to the buffer of a read may come before it, with no run of `left`'s step between them."""
        (writer, target), (reader, source), step = write, read, left.op
        if writer is step or writer.order >= reader.order or writer.order < step.order < reader.order:
            return False
        if any(step.is_inside(loop) and not writer.is_inside(loop) for loop in reader.loops):
            return False
        if target.memory is source.memory or (target.memory.is_placed and source.memory.is_placed):
            return True
        # A queue hands on what was loaded, unless the chain puts a tensor of its own into it.
        origins = target.memory.origin, source.memory.origin
        if origins != (OpKind.ALLOC, OpKind.DEQUEUE) or target.memory.owner is not source.memory.owner:
            return False
        handed = [op for op in self._kernel.ops(OpKind.ENQUEUE) if op.receiver is source.memory.owner]
        taken = (op for op in self._kernel.ops(OpKind.DEQUEUE) if getattr(op.result, "memory", None) is source.memory)
        is_only_one = all(getattr(op.args[0], "memory", None) is target.memory for op in handed)
        return is_only_one and left.ref.memory is not target.memory and all(op.order > writer.order for op in taken)


def _may_be(held: object, memory: Memory) -> bool:
    return isinstance(held, Ref) and not set(held.memory.candidates).isdisjoint(memory.candidates)


def _is_given_a_tensor(op: Op) -> bool:
    """As in `SetAddrWithOffset`, after which the receiver lies in the other's buffer."""
    return any(isinstance(each, Ref) for each in op.args)


def _overloads_for_tensors(symbols: Symbols) -> bool:
    """The trace does not enter an overloaded operator, other than that of a call."""
    functions = (each for outline in symbols.outlines for each in outline.functions)
    overloads = (each for each in functions if re.match(r"operator\b(?!\s*\(\))", each.name))
    return any(mentions((symbols.owner(each) or each).extent.text.encode(), *TENSOR_SPACES) for each in overloads)


def _is_tracked(holder: Holder) -> bool:
    return holder.is_tracked if isinstance(holder, Object) else holder is not None


def _hides_its_sources(op: Op) -> bool:
    """Such as a merge that takes its tensors in a structure."""
    if op.kind in OPAQUE_KINDS:
        return op.has(Trait.PLACES_IN_UB) or any(_holds_a_tensor(each) for each in (op.receiver, *op.args))
    return op.kind is OpKind.COMPUTE and not op.reads and Role.SCALAR not in op.api.operands


def _holds_a_tensor(held: object) -> bool:
    if not isinstance(held, Object):
        return False
    refs = (cell.value for cell in held.fields.values() if isinstance(cell.value, Ref))
    is_ours = bool(held.classes) and held.constructed
    return held.kind in ("array", "lambda") or is_ours or any(each.memory.space != "gm" for each in refs)


def _may_follow(later: Op, first: Op) -> bool:
    if exclusive(later, first):
        branches = (arm.parent for arm in later.guards if not first.is_inside(arm))
        shared = next(each for each in branches if isinstance(each, Branch) and first.is_inside(each))
        return bool(shared.loops) and not shared.is_compile_time
    return later.order > first.order or any(map(first.is_inside, later.loops))


def _bytes(tensor: Operand, terms: Terms) -> Bytes:
    count = terms.number(tensor.count or ONE)
    # A comparison writes the bits of whole registers.
    length = count / 8 + 32 if tensor.holds_bits else count * terms.number(size_of(tensor.ref.element))
    return Bytes(terms.offset(tensor.ref.offset), length)


def _bits_count(access: Access) -> Value | None:
    """How many bits a comparison writes there, or a selection reads."""
    op, ref = access
    form = register_form(op)
    is_bits = ref is op.args[0] if op.has(Trait.WRITES_BITS) else Role.MASK in op.api.operands and ref is op.args[1]
    return count_of(op, form) if form and is_bits else None


def _length(access: Access) -> Value | None:
    op, ref = access
    if op.kind is OpKind.COMPUTE and register_form(op) is None and op.element_count is None:
        return None  # Its number may count repeats or rows.
    return size_of(ref.element) if op.has(Trait.REDUCES) and ref in op.writes else length_of(access)


def _plainly_covers(write: Access, read: Access) -> bool:
    sizes = (_bits_count(write), _bits_count(read)) if _bits_count(read) else (_length(write), _length(read))
    is_alike = sizes[0] is not None and sizes[1] is not None and equal(sizes[0], sizes[1])
    return is_alike and write[0].parent is read[0].parent and equal(write[1].offset, read[1].offset)


def _is_covered(read: Access, writes: Sequence[Access], scene: Scene) -> Term:
    terms, length, ways = scene.at(read[0]), _length(read), [scene.never()]
    for write in writes:
        if length is not None and (written := _length(write)) is not None:
            start, first = terms.offset(write[1].offset), terms.offset(read[1].offset)
            reaches = first + terms.offset(length) <= start + terms.offset(written)
            ways.append(all_of(scene.surely_runs(write[0], read[0]), start <= first, reaches))
    return any_of(*ways)
