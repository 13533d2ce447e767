"""All the memory that each operation may touch. Where the race check wants certainty, a rewrite needs every chance."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple

from kernlint.analyzer.ascend.analyses.accesses import accesses_of
from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind, Role, Trait
from kernlint.analyzer.ascend.ir.events import Call, Event, Op, Region
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Object, Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.hardware import Pipe
from kernlint.fixers.ascend.waiting import stand_in

_ANYWHERE_IN_UB = Memory("ubuf", "UB")
_ACCESSES = (OpKind.LOAD, OpKind.STORE, OpKind.COMPUTE, OpKind.REGISTER, OpKind.GET_VALUE, OpKind.SET_VALUE)


class Touch(NamedTuple):
    op: Op
    memory: Memory
    writes: bool


class Touches:
    """Those of one trace. A vector function counts as one operation."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.known: list[Touch] = []
        self.opaque: list[Event] = []
        """What may depend on any earlier work, such as a call that is not followed, a mode, or a cross-core flag."""
        self._gather(kernel.root)

    def _gather(self, region: Region) -> None:
        for event in region.events:
            if isinstance(event, Region) and event.is_vector:
                whole = stand_in(event, Pipe.V)
                inside = (touch[1:] for op in event.ops() for touch in touches_of(op))
                self.known += (Touch(whole, *each) for each in dict.fromkeys(inside))
            elif isinstance(event, Region):
                self.opaque += [event] * (isinstance(event, Call) and not event.certain)
                self._gather(event)
            elif isinstance(event, Op) and _is_on_the_stack(event):
                continue
            elif isinstance(event, Op) and _is_opaque(event):
                self.opaque.append(event)
            elif isinstance(event, Op) and event.kind in _ACCESSES:
                self.known += touches_of(event)

    def may_share(self, one: Memory, other: Memory) -> bool:
        """Whether two tensors in UB may have bytes in common."""
        return any(self._owners_meet(a, b) for a, b in product(one.candidates, other.candidates))

    def _owners_meet(self, one: Memory, other: Memory) -> bool:
        if one.owner is None or other.owner is None or one.owner is other.owner:
            return True
        if one.name.endswith("[?]") or other.name.endswith("[?]"):
            return True
        # A reset or a pool hands the same UB out again.
        layouts = self._layouts.get(one.owner), self._layouts.get(other.owner)
        return self._reuses_ub and not (layouts[0] and layouts[0] == layouts[1] and len(layouts[0]) == 1)

    @cached_property
    def _layouts(self) -> dict[Object, set[int]]:
        found: dict[Object, set[int]] = {}
        for each in self._kernel.allocations:
            found.setdefault(each.buffer, set()).add(id(each.peers))
        return found

    @cached_property
    def _reuses_ub(self) -> bool:
        return len({id(each.peers) for each in self._kernel.allocations}) != 1


def touches_of(op: Op) -> Iterator[Touch]:
    """A routine may use any of its tensors as scratch, and tensors in a list or structure may lie anywhere."""
    if op.kind in OPAQUE_KINDS:
        yield Touch(op, _ANYWHERE_IN_UB, True)
    is_routine = op.kind is OpKind.COMPUTE and not op.has(Trait.VECTOR_ONLY)
    roles = op.api.operands
    # What follows the listed sources is scratch.
    sources = len(op.reads) if op.kind is not OpKind.COMPUTE or Role.COUNT in roles else roles.count(Role.SOURCE)
    for index, ref in enumerate(op.reads):
        yield Touch(op, ref.memory, is_routine or index >= sources)
    yield from (Touch(op, ref.memory, True) for ref in op.writes)
    if op.kind is OpKind.COMPUTE and any(_holds_tensors(arg) for arg in op.args):
        yield Touch(op, _ANYWHERE_IN_UB, True)


def _holds_tensors(held: object) -> bool:
    if not isinstance(held, Object):
        return False
    is_unseen = held.kind == "unknown" and "Params" not in held.type.name
    return is_unseen or any(isinstance(cell.value, Ref) or _holds_tensors(cell.value) for cell in held.fields.values())


def _is_on_the_stack(op: Op) -> bool:
    """Whether it reads or writes a variable's bits through a cast, as in `*reinterpret_cast<float*>(&bits)`."""
    if op.kind not in (OpKind.GET_VALUE, OpKind.SET_VALUE) or (op.reads + op.writes)[0].memory.space is not None:
        return False
    addresses = (each for each in op.node.walk() if isinstance(each, syntax.Unary) and each.op == "&")
    return any(isinstance(each.operand, syntax.Name) for each in addresses)


def _is_opaque(op: Op) -> bool:
    if op.kind in _ACCESSES:
        is_placed = all(ref.memory.space in ("gm", "ubuf") for ref in op.reads + op.writes)
        return not is_placed or accesses_of(op) is None or Role.SCALAR_RESULT in op.api.operands
    if op.kind is OpKind.OTHER:
        return not (op.event or op.has(Trait.SETS_MASK) or isinstance(op.receiver, Ref))
    if op.kind is OpKind.MATMUL:
        return op.has(Trait.RUNS_MATMUL) or any(ref.memory.space != "gm" for ref in op.reads + op.writes)
    if op.kind in OPAQUE_KINDS:
        return not (op.has(Trait.READS_TENSOR_LIST) or op.name.startswith("__builtin_"))
    return op.kind is OpKind.SYNC_CORES and not op.has(Trait.JOINS_CORES)


def may_start_work(event: Event) -> bool:
    """Whether an opaque event may leave a pipe busy. A mode, or a call that is given only numbers, does not."""
    if not isinstance(event, Op):
        return True
    is_given_memory = any(isinstance(each, Ref | Object) for each in (event.receiver, *event.args))
    return event.kind not in (OpKind.OTHER, OpKind.UNKNOWN) or is_given_memory
