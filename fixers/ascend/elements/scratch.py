"""Sizes and names the buffers of a rewrite."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.ascend.ir.buffers import whole_blocks
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.symbolic.scalars import ScalarType
from kernlint.analyzer.targets import KIB
from kernlint.fixers.ascend.elements.buffers import Room, SetUp
from kernlint.fixers.ascend.elements.code import Style, stem
from kernlint.fixers.ascend.elements.lanes import BITS
from kernlint.fixers.ascend.elements.placing import Place, Version
from kernlint.fixers.ascend.elements.streams import Stream
from kernlint.fixers.ascend.ordering.events import flag_against_new_queue
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.writing import Names
from kernlint.fixers.registry import Proof, Refusal

_WHOLE_REPEATS = 256
"""In elements of any type, and a mask of whole blocks."""
_CHUNKS = (4096, 2048, 1024, 512, _WHOLE_REPEATS)
_ROOMY_CHUNK = 1024
"""Larger ones would not repay the smaller tiles that they cost."""
_LARGEST = 8192
"""A comparison makes at most 255 repeats."""
_LARGEST_SPREAD = 1024
"""So does `Brcb`, of 8 elements each."""
ROUTES = {"in": ("MTE2", "V"), "out": ("V", "MTE3")}
_MOST_BYTES = 96 * KIB
"""More would gain little, and leave other rewrites no room."""


class NoRoom(Refusal):
    def __init__(self, reason: str, wanted: int, limit: int) -> None:
        """In bytes: what the rewrite would like, and what the kernel may take with that."""
        super().__init__(reason)
        self.wanted, self.limit = wanted, limit


class Scratch:
    def __init__(
        self, unit: TracedUnit, prover: Prover, loop: Loop, kernel: Kernel, versions: Sequence[Version], most: float
    ) -> None:
        self._unit, self._most = unit, most
        self._types: dict[Place, ScalarType] = {}
        """The widest that each buffer holds."""
        for each in (place for version in versions for place in version.places if place.role != "own"):
            self._types[each] = max(each.type, self._types.get(each, each.type), key=lambda kind: kind.bits)
        self.proofs: list[Proof] = []
        self._unproved = 0
        """The bytes that only a test at run time can find room for."""
        for pipes in (ROUTES[each.role] for each in self._types if each.role in ROUTES):
            for run, launched in prover.runs_of(loop, kernel):
                if flag := flag_against_new_queue(launched.kernel, run, pipes):
                    raise Refusal(f"a new queue may take the ID of the flag on line {flag.span.line}")
        if self._types:
            self._set_up = SetUp(unit, prover, loop, kernel)
            self._room = Room(unit, prover, self._set_up.anchor, kernel, loop)
            self._size, self._depth = self._fit(self._room)
            self.proofs += self._set_up.proofs

    def _fit(self, room: Room) -> tuple[int, int]:
        """The elements that a buffer holds, and the buffers of a queue."""
        largest = _LARGEST_SPREAD if any(each.is_spread for each in self._types) else _LARGEST
        whole = [max(1, -(-int(self._most) // _WHOLE_REPEATS)) * _WHOLE_REPEATS] if self._most <= largest else []
        roles = [each.role for each in self._types]
        loads, stores = roles.count("in"), roles.count("out")
        depths = [
            depth for depth in (2, 1) if room.has_events(loads * depth, stores * depth, len(roles) - loads - stores)
        ]
        if not depths:
            raise Refusal(f"the kernel cannot have {len(roles)} more buffers")
        sizes = [*whole, *(each for each in _CHUNKS if each < self._most and each <= largest)]
        for size in sizes:
            depth = 1 if size >= self._most else depths[0]
            needed, is_last = self._bytes(size, depth), size == sizes[-1]
            if (needed <= _MOST_BYTES or is_last) and (proofs := room.proof(needed, tries_hard=is_last)) is not None:
                self.proofs += proofs
                return size, depth
        self._unproved = needed
        if not room.may_have(needed):
            raise NoRoom(str(self._no_room), self._bytes(min(sizes[0], _ROOMY_CHUNK), depths[0]), room.limit)
        return size, depth

    @property
    def _no_room(self) -> Refusal:
        needs = f"the rewrite needs {self._unproved:,} more bytes of UB"
        return Refusal(f"{needs}, and nothing proves that the kernel leaves them")

    def _bytes(self, size: int, depth: int) -> int:
        def of(place: Place, kind: ScalarType) -> int:
            bits = 1 if kind is BITS else 8 * BLOCK_BYTES if place.is_spread else max(8, kind.bits) * place.spacing
            return whole_blocks(size * bits // 8) * (depth if isinstance(place.key, Stream) else 1)

        return sum(of(*each) for each in self._types.items())

    def edits(self, style: Style) -> list[Edit]:
        """Also tells `style` the names."""
        if not self._types:
            return []
        names, prefix = Names(self._unit), style.prefix
        size = names.constant("chunk" if self._size < self._most else "scratch", "length")
        style.chunk = size if self._size < self._most else ""
        declared, given = [f"constexpr uint32_t {size} = {self._size};"], []
        if not style.chunk and not style.extent.count.isdigit():
            declared[0] += f"  // `{style.extent.count}` must not exceed it."
        for place, kind in self._types.items():
            each = (
                BLOCK_BYTES if place.is_spread else f"{place.spacing} * " * (place.spacing > 1) + f"sizeof({kind.name})"
            )
            length = f"{size} / 8" if kind is BITS else f"{size} * {each}"
            if isinstance(place.key, Stream):
                name = self._set_up.named(names, stem(place.key), place.role, "queue")
                declared.append(f"{prefix}TQue<{prefix}TPosition::VEC{place.role.upper()}, 1> {name};")
                given.append(f"{name}, {self._depth}, {length}")
            else:
                name = self._set_up.named(names, place.role, "buf")
                declared.append(f"{prefix}TBuf<{prefix}TPosition::VECCALC> {name};")
                given.append(f"{name}, {length}")
            style.buffers[place] = name
        if not self._unproved:
            return self._set_up.edits(style, names, declared, given)
        style.room_flag = self._set_up.named(names, "has", "scratch")
        try:
            test = self._set_up.room_test(names, style.room_flag, self._unproved, self._room.limit)
            edits = self._set_up.edits(style, names, declared, given, test)
            self.proofs += (Proof.of(each.claim, []) for each in self._room.require_guarded(edits, name))
        except Refusal as refusal:
            raise Refusal(f"{self._no_room}; a test at run time fails too: {refusal}") from None
        return edits
