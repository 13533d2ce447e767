"""What a region does under given inputs, as far as the model can tell: its trip counts, and the UB that it touches."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from kernlint.analyzer.ascend.analyses import registers
from kernlint.analyzer.ascend.api import BLOCK_BYTES, VECTOR_BYTES, MemoryExtent, OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.evaluation import Evaluation, is_leaf
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import Number
from kernlint.analyzer.symbolic.values import Carried, Value
from kernlint.verifier.region.standalone import Traced

Setting = Mapping[str, int]
"""The run-time sizes, by name."""

ARENA_BYTES = 224 * 1024
USUAL_SIZE = 128

_MARGIN = 4 * VECTOR_BYTES
_GATHER_REACH = 16 * 1024
_MAX_INSTRUCTIONS = 20_000
_USUAL_INDEX = 3
_ANY_ALIGNMENT = ("BRC_B", "FIRST_ELEMENT")


@dataclass(frozen=True)
class BufferAccess:
    op: Op
    buffer: str
    offset: Value
    loops: tuple[Loop, ...]
    aligned: bool


@dataclass
class ByteRange:
    low: int = 0
    high: int = 0


@dataclass
class Footprint:
    """The UB that the region touches under one setting. `faults` counts the reasons why the setting is unusable."""

    faults: int = 0
    extents: dict[str, ByteRange] = field(default_factory=dict)

    def place(self) -> dict[str, tuple[int, int, int]]:
        """For each buffer: where it starts in UB, its size, and where its offset 0 is."""
        placed, start = {}, 0
        for name, extent in sorted(self.extents.items()):
            before, after = (-(-size // VECTOR_BYTES) * VECTOR_BYTES for size in (-extent.low, extent.high + _MARGIN))
            placed[name] = (start, before + after, start + before)
            start += before + after
        return placed

    @property
    def bytes(self) -> int:
        return sum(size for _, size, _ in self.place().values())


class RegionLayout:
    def __init__(self, traced: Traced, names: Mapping[str, str]) -> None:
        """`names` translates parameters that an edit renamed."""
        self.traced = traced
        self._names = names
        events = list(traced.region.walk())
        self.loops = [event for event in events if isinstance(event, Loop)]
        self.ops = [event for event in events if isinstance(event, Op)]
        reads = (op for op in self.ops if op.kind is OpKind.GET_VALUE)
        self._read_from = {op.result: self.buffer(op.reads[0]) for op in reads}
        self._iterations = {loop.iteration for loop in traced.kernel.loops}
        self.accesses = list(self._accesses())
        self._loops_of = {op: self.around(op) for op in self.ops}

    def around(self, event: Op | Loop) -> tuple[Loop, ...]:
        return tuple(loop for loop in event.loops if loop in self.loops)

    def original_name(self, name: str) -> str:
        return self._names.get(name, name)

    def buffer(self, ref: Ref) -> str:
        return self.original_name(ref.memory.name)

    def _accesses(self) -> Iterator[BufferAccess]:
        for op in self.ops:
            for ref in (*op.reads, *op.writes):
                offset = ref.offset
                for source in op.sources:
                    maker = registers.last_writer(op, source) if source.kind == "address" else None
                    unit = registers.lane_type(maker) if maker else None
                    numbers = [arg for arg in maker.args if isinstance(arg, Value)] if maker else []
                    for index, stride in zip(numbers[::2], numbers[1::2], strict=False):
                        step = CPP.binary(Opcode.MUL, stride, size_of(unit or ref.element))
                        offset = CPP.binary(Opcode.ADD, offset, CPP.binary(Opcode.MUL, index, step))
                loose = any(word in mode for mode in op.modes for word in _ANY_ALIGNMENT)
                aligned = (op.has(Trait.ALIGNED) or op.api.extent is MemoryExtent.INDEXED) and not loose
                yield BufferAccess(op, self.buffer(ref), offset, self.around(op), aligned)
                # A pointer that moves through several loops is not followed, but each step must keep it aligned.
                for arg in op.args if aligned and "POST_MODE_UPDATE" in op.modes else ():
                    if isinstance(arg, Value):
                        moved = CPP.binary(Opcode.MUL, arg, size_of(ref.element))
                        yield BufferAccess(op, self.buffer(ref), moved, self.around(op), aligned)

    def name_of(self, leaf: Value) -> str | None:
        """The name under which the harness sets a value. None for floats and for constants that the model lacks."""
        if leaf in self._iterations or leaf.op is Opcode.SYMBOL or leaf.is_float:
            return None
        if leaf in self._read_from:
            return f"{self._read_from[leaf]}[]"
        name = (
            leaf.name if leaf.op is not Opcode.UNKNOWN and leaf.name else leaf.span.text if leaf.span else leaf.op.value
        )
        return self.original_name(name)

    def names_in(self, *values: Value | None) -> list[str]:
        found: list[str | None] = []
        pending, seen = [value for value in values if value is not None], set()
        while pending:
            value = pending.pop(0)
            if value in seen or value.const is not None:
                continue
            seen.add(value)
            if is_leaf(value):
                found.append(self.name_of(value))
            else:
                step = value.step if isinstance(value, Carried) else None
                pending += (*value.args, *([step] if step else []))
        return [name for name in dict.fromkeys(found) if name]

    def evaluation(self, setting: Setting, passes: Mapping[Value, int] | None = None) -> Evaluation:
        def given(leaf: Value) -> Number:
            if leaf in self._iterations:
                return (passes or {}).get(leaf, 0)
            if name := self.name_of(leaf):
                return setting.get(name, usual(name))
            return 0.5 if leaf.is_float else 4 if leaf.name.startswith("sizeof") else 64

        return Evaluation(given)

    def trips(self, setting: Setting) -> dict[Loop, int | None]:
        evaluate = self.evaluation(setting)
        counts = {loop: evaluate(loop.trips) if loop.trips else None for loop in self.loops}
        return {loop: None if count is None else max(0, int(count)) for loop, count in counts.items()}

    def footprint(self, setting: Setting) -> Footprint:
        footprint = Footprint()
        known = self.trips(setting)
        footprint.faults += sum(count is None and loop.trips is not None for loop, count in known.items())
        trips = {loop: 2 if count is None else count for loop, count in known.items()}
        work = 0
        for loops in self._loops_of.values():
            count = 1
            for loop in loops:
                count *= trips[loop]
            work += count
        footprint.faults += (work // _MAX_INSTRUCTIONS).bit_length()

        first = self.evaluation(setting)
        last = self.evaluation(setting, {loop.iteration: max(0, count - 1) for loop, count in trips.items()})
        seconds = {loop: self.evaluation(setting, {loop.iteration: 1}) for loop in self.loops if trips[loop] > 1}
        for held in self.traced.inputs:
            if isinstance(held, Ref):
                self._reach(footprint, self.buffer(held), first(held.offset) or 0, 0)
        for access in self.accesses:
            if all(trips[loop] for loop in access.loops):
                points = [first, last, *(seconds[loop] for loop in access.loops if loop in seconds)]
                offsets = [point(access.offset) for point in points]
                footprint.faults += None in offsets or (
                    access.aligned and any((each or 0) % BLOCK_BYTES for each in offsets)
                )
                further = _GATHER_REACH if access.op.api.extent is MemoryExtent.INDEXED else 0
                for offset in offsets:
                    self._reach(footprint, access.buffer, offset or 0, further)
        footprint.faults += (footprint.bytes // ARENA_BYTES).bit_length()
        return footprint

    @staticmethod
    def _reach(footprint: Footprint, buffer: str, offset: Number, beyond: int) -> None:
        extent = footprint.extents.setdefault(buffer, ByteRange())
        signed = signed_offset(offset)
        extent.low, extent.high = min(extent.low, signed), max(extent.high, signed + beyond)


def usual(name: str) -> int:
    return _USUAL_INDEX if name.endswith("[]") else USUAL_SIZE


def signed_offset(offset: Number) -> int:
    """Offsets are computed in `size_t`."""
    return int(offset) - (1 << 64) if offset >= 1 << 63 else int(offset)
