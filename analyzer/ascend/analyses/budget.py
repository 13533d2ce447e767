"""How much UB a kernel takes, and whether that provably fits."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf

from kernlint.analyzer.ascend.api import (
    BLOCK_BYTES,
    MAX_BUFFERS,
    MAX_BUFFERS_PER_POSITION,
    OBJECT_KINDS,
    OpKind,
    Returns,
    Role,
    Trait,
    spellings_with,
)
from kernlint.analyzer.ascend.ir.buffers import Allocation, exclusive, whole_blocks
from kernlint.analyzer.ascend.ir.events import Arm, Call, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Held, Object, Ref
from kernlint.analyzer.build.chips import serves_first_generation
from kernlint.analyzer.cpp.call_graph import definitions, reached_from
from kernlint.analyzer.cpp.declarations import Record, TypeAlias
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.types import is_element_size
from kernlint.analyzer.hardware import CHIP_DATA, ROUTES, Pipe
from kernlint.analyzer.symbolic.facts import proved
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import ORDERINGS, Opcode
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.ranges import Range, Ranges, upper_bound
from kernlint.analyzer.symbolic.values import Value
from kernlint.analyzer.targets import KIB

_LARGEST_ELEMENT = 8
_MATH_SCRATCH = 8 * KIB
_OWN_ADDRESSES = re.compile(
    rb"\b(?:%b)\b"
    % "|".join(sorted(spellings_with(Trait.PLACES_IN_UB))).encode()
    + rb"|LocalTensor\s*<[^;(){}]*>\s*\w*\s*[({]\s*(?:\w+::)*(?:T|Que)Position::"
    rb"|__ubuf__[\w\s]*\*\s*(?:>\s*\(|\))\s*\(?\s*\d"
)
_UB_ARRAY = re.compile(rb"__(?:ubuf|shared)__[\w\s]*\w\s*\[")
_FILLS = [name.encode() for name in spellings_with(Trait.FILLS_GM)]
_HOLDS_UB = frozenset({"pipe", "queue", "buffer"})


@dataclass
class Budget:
    """Adds up the UB of some allocations, the `anchors`, and of all that can be live together with them."""

    kernel: Kernel
    anchors: Sequence[Allocation]
    counts: Mapping[Allocation, int] = field(default_factory=dict)
    """Numbers of buffers to assume in place of those written."""

    @cached_property
    def allocations(self) -> list[Allocation]:
        found = {peer for anchor in self.anchors for peer in anchor.alongside}
        return sorted(found, key=lambda each: each.op.order)

    @property
    def least_bytes(self) -> int:
        """A lower bound: the constant sizes that are always allocated together with the anchors."""
        return self._certain_bytes(lambda value: value.integer or 0)

    def bytes_within(self, ranges: Ranges) -> Range:
        """The least and the most, where `ranges` knows more than the kernel's own code tells."""
        highs = [ranges.of(value).high for each in self.allocations for value in (each.count, each.size)]
        least = self._certain_bytes(lambda value: int(max(0, ranges.of(value).low)))
        if inf in highs:
            return Range(least)
        return Range(least, self._bytes(self.allocations, lambda value: int(max(0, ranges.of(value).high))))

    def _certain_bytes(self, least: Callable[[Value], int]) -> int:
        guards = {arm for anchor in self.anchors for arm in anchor.op.guards}
        return self._bytes([each for each in self.allocations if guards.issuperset(each.op.guards)], least)

    def _bytes(self, allocations: Sequence[Allocation], number: Callable[[Value], int]) -> int:
        counts = {each: self.counts.get(each) or number(each.count) or 1 for each in allocations}
        return _peak(allocations, lambda each: counts[each] * whole_blocks(number(each.size)))

    def most_bytes(self, bounds: Mapping[str, int]) -> int | None:
        """An upper bound on the UB taken, from constants and declared bounds. None if some size has no bound."""
        sizes = {each: largest(each.size, bounds) for each in self.allocations}
        if None in sizes.values() or any(not self._count(each, bounds, 0) for each in sizes):
            return None
        return _peak(self.allocations, lambda each: self._count(each, bounds, 0) * whole_blocks(sizes[each] or 0))

    def buffers_by_position(self, bounds: Mapping[str, int]) -> Counter[str]:
        """Counts the queue buffers at each position, since they share its event IDs. An unknown count is taken as 2."""
        queues = [each for each in self.allocations if each.buffer.kind == "queue"]
        return Counter(
            {
                name: _peak([each for each in queues if position(each) == name], lambda q: self._count(q, bounds, 2))
                for name in set(map(position, queues))
            }
        )

    def buffer_total(self, bounds: Mapping[str, int]) -> int:
        return _peak(self.allocations, lambda each: self._count(each, bounds, 2))

    def excess_buffers(self, bounds: Mapping[str, int]) -> str | None:
        """Which limit on the number of buffers is passed, if any."""
        unit = self.kernel.unit
        has_fewer_events = unit.target is None and serves_first_generation(unit.source, unit.project)
        most = MAX_BUFFERS_PER_POSITION // (2 if has_fewer_events else 1)
        deepened = set(map(position, self.counts))
        for each in self.allocations:
            if each.buffer.kind == "queue" and position(each) in deepened and not self._count(each, bounds, 0):
                return f"nothing limits the buffers of `{each.buffer.name}`, and more than {most} in all can hang"
        reserved = [op.event for op in self.kernel.ops(OpKind.OTHER) if op.has(Trait.RESERVES_EVENT)]
        # `FetchEventID` keeps none, but needs one to be free.
        reserved += {op.event for op in self.kernel.ops(OpKind.OTHER) if op.api.returns is Returns.PURE}
        for name, buffers in self.buffers_by_position(bounds).most_common():
            routes = ((each.producer, each.consumer) for each in ROUTES if each.queue == name)
            left = most - max((reserved.count(event) for a, b in routes for event in ((a, b), (b, a))), default=0)
            if buffers > left:
                return f"{name} queues would have {buffers} buffers, and more than {left} can hang"
        return (
            f"the pipe would have more than {MAX_BUFFERS} buffers" if self.buffer_total(bounds) > MAX_BUFFERS else None
        )

    @cached_property
    def scratch_bytes(self) -> int:
        """What must stay unallocated for the vendor's math functions. `declared_ub` adds the cache of SIMT code."""
        has_math = any(op.has(Trait.SMALL_SCRATCH) and not _has_scratch(op) for op in self.kernel.ops(OpKind.COMPUTE))
        fills = any(name in code for _, code in self._code for name in _FILLS)
        return _MATH_SCRATCH * (has_math or fills)

    @cached_property
    def blind_spot(self) -> str | None:
        """Why `allocations` may not be all the UB that the kernel needs; None if they are."""
        if not self.kernel.complete:
            return "the kernel is too large to follow to its end"
        for each in self.allocations:
            receiver = each.op.receiver
            if each.op.has(Trait.MAKES_POOL) or (isinstance(receiver, Object) and receiver.type.name == "TBufPool"):
                return f"`{each.buffer.name}` lies in a `TBufPool`, which has its own limit"
            if any(not loop.ops(OpKind.RESET) for loop in each.op.loops):
                return f"`{each.buffer.name}` is allocated in a loop"
        for reset in self.kernel.ops(OpKind.RESET):
            unguarded = (each.op for each in self.kernel.allocations if not set(reset.guards) <= set(each.op.guards))
            if len({op.order < reset.order for op in unguarded if not exclusive(op, reset)}) > 1:
                return f"`{reset.name}` on line {reset.span.line} frees UB only under a condition"
        for call, code in self._code:
            assert call.function is not None
            extent = call.function.extent
            if call.function.file.hides_code_in(extent.start, extent.end):
                return f"`{call.function.name}` has an `#if` arm that could not be read"
            if not call.certain and (b"InitBuffer" in code):
                return f"it is not certain which `{call.function.name}` is called"
            if _OWN_ADDRESSES.search(code):
                return f"`{call.function.name}` uses UB that no `InitBuffer` allocates"
        for op in self.kernel.ops(OpKind.COMPUTE):
            is_basic = op.api.pipe is Pipe.V and not op.has(Trait.LARGE_SCRATCH)
            if not is_basic and not _has_scratch(op):
                return f"`{op.name}` on line {op.span.line} may take its scratch space from the UB that is left"
        if reason := self._taken_by_other_units():
            return reason
        unseen = (op for op in self.kernel.ops(OpKind.UNKNOWN) if self._may_allocate(op))
        return next((f"`{op.name}` on line {op.span.line} cannot be followed, and may use UB" for op in unseen), None)

    def _taken_by_other_units(self) -> str | None:
        """A `Matmul` on a cube core of its own takes only a message's worth, from the part of UB that is reserved."""
        unit, calls = self.kernel.unit, self.kernel.ops(OpKind.MATMUL)
        has_scratch = any(Role.SCRATCH in op.api.operands and _is_in_ub(op.writes) for op in calls)
        is_joint = not unit.chips or any("joint" in CHIP_DATA[chip.name].cores for chip in unit.chips)
        for op in () if has_scratch else calls:
            if is_joint or _is_in_ub(op.reads):
                return f"`{op.name}` on line {op.span.line} may take its scratch space from the UB that is left"
        for op in self.kernel.ops(OpKind.THREADS):
            for each in reached_from(unit.symbols, definitions(unit.symbols, op.spelling)):
                if _UB_ARRAY.search(each.file.with_qualifiers(each.extent.start, each.extent.end)):
                    return f"`{each.name}` uses UB that no `InitBuffer` allocates"
        return None

    def guard_limit(self) -> int | None:
        """If the anchors' count is `needed <= limit ? more : fewer`, the most UB that the kernel takes with `more`."""
        choice = self.anchors[0].count.bare
        test = choice.args[0].bare if choice.op is Opcode.SELECT else None
        if test is None or test.op not in ORDERINGS:
            return None
        taken, other = (arg.integer for arg in choice.args[1:])
        if taken is None or other is None:
            return None
        needed, limit = test.args if (test.op in (Opcode.LT, Opcode.LE)) == (taken > other) else test.args[::-1]
        total: Polynomial[Atom] = Polynomial({})
        for each in self.allocations:
            is_guarded = equal(each.count, self.anchors[0].count)
            count = Polynomial.number(max(taken, other)) if is_guarded else polynomial_of(each.count)
            size = polynomial_of(each.size)
            if size.constant is not None:
                size = Polynomial.number(whole_blocks(size.constant))
            total += count * (size if size.is_multiple_of(BLOCK_BYTES) else size + (BLOCK_BYTES - 1))
        spare = polynomial_of(needed) - total
        if limit.integer is None or any(factor < 0 for monomial, factor in spare.terms.items() if monomial):
            return None
        return limit.integer - spare.constant_term

    def _count(self, allocation: Allocation, bounds: Mapping[str, int], unknown: int) -> int:
        if allocation in self.counts:
            return self.counts[allocation]
        return proved(upper_bound(allocation.count, bounds)) or unknown

    @cached_property
    def _code(self) -> list[tuple[Call, bytes]]:
        """A call of each function that the kernel runs, with the function's source."""
        calls = {event.function: event for event in self.kernel.events if isinstance(event, Call) and event.function}
        return [(call, each.file.code[each.extent.start : each.extent.end]) for each, call in calls.items()]

    def _may_allocate(self, op: Op) -> bool:
        if op.has(Trait.LAUNCHES) or op.has(Trait.FILLS_GM):
            return False
        if starts_a_pipe(op) and self.anchors and all(op.order < each.op.order for each in self.allocations):
            return False
        if all(exclusive(op, anchor.op) for anchor in self.anchors):
            return False
        resets = [reset.order for reset in self.kernel.ops(OpKind.RESET) if set(reset.guards) <= set(op.guards)]
        if all(any((op.order < at) != (anchor.op.order < at) for at in resets) for anchor in self.anchors):
            return False
        return any(_reaches_ub(held, self.kernel.unit.symbols) for held in (op.receiver, *op.args))


def starts_a_pipe(op: Op) -> bool:
    """`pipe.Init()` allocates nothing, but forgets what was."""
    return op.name == "Init" and isinstance(op.receiver, Object) and op.receiver.type.name == "TPipe"


def largest(size: Value, bounds: Mapping[str, int]) -> int | None:
    """The proved upper bound of a size, whatever type a template is given."""
    elements = {value.name: _LARGEST_ELEMENT for value in size.walk() if is_element_size(value)}
    return proved(upper_bound(size, {**elements, **bounds}))


def position(allocation: Allocation) -> str:
    return next((name for name in allocation.buffer.positions if name != "GM"), "GM")


def _peak(allocations: Sequence[Allocation], amount: Callable[[Allocation], int], depth: int = 0) -> int:
    """The largest sum over any path: of a branch's two arms, only one runs."""
    total = 0
    branches: dict[object, dict[Arm, list[Allocation]]] = {}
    for each in allocations:
        arms = each.op.guards[::-1][depth:]
        if arms:
            branches.setdefault(arms[0].parent, {}).setdefault(arms[0], []).append(each)
        else:
            total += amount(each)
    return total + sum(max(_peak(inner, amount, depth + 1) for inner in arms.values()) for arms in branches.values())


def _is_in_ub(tensors: Sequence[Ref]) -> bool:
    return any(each.memory.space == "ubuf" for each in tensors)


def _has_scratch(op: Op) -> bool:
    return any(isinstance(arg, Ref) and arg.element.name == "uint8_t" for arg in op.args[2:])


def _reaches_ub(held: Held | None, symbols: Symbols) -> bool:
    if isinstance(held, Ref):
        return held.memory.space == "ubuf"
    if not isinstance(held, Object):
        return False
    # The types of its members, and of theirs, through aliases and bases.
    names = [member.variable.type.name for each in held.classes for member in each.record.members]
    for name in names:
        for declared in symbols.named(name):
            inner = [declared.type] if isinstance(declared, TypeAlias) else []
            if isinstance(declared, Record):
                inner = [*declared.bases, *(member.variable.type for member in declared.members)]
            names += {each.name for each in inner} - set(names)
    return held.has_unseen_base or not _HOLDS_UB.isdisjoint((held.kind, *map(OBJECT_KINDS.get, names)))
