"""Works out from the model, with nothing compiled, which bytes of GM a launch touches for one shape."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import inf, prod
from typing import NamedTuple

from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind
from kernlint.analyzer.ascend.host.launched import stored_in
from kernlint.analyzer.ascend.host.queries import Query, is_handle
from kernlint.analyzer.ascend.ir.events import Arm, Event, Jump, Loop, Op, Region
from kernlint.analyzer.ascend.ir.objects import Memory
from kernlint.analyzer.ascend.tuning.chip_ranges import asks_for_cores, is_core_count
from kernlint.analyzer.ascend.tuning.tiled import Tiled
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.evaluation import Evaluation
from kernlint.analyzer.symbolic.opcodes import DIVISIONS, Opcode
from kernlint.analyzer.symbolic.scalars import Number
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.proving.overlap import gm_of

_MOST_PASSES = 1500
"""That are worked out one by one."""
_MOST_PIECES = 50_000
_ENDLESS = 1 << 24


class Undecided(Exception):
    """The model does not know some number, or the launch is too long."""


class Fails(Exception):
    """Its argument says how."""


class Piece(NamedTuple):
    kind: OpKind
    tensor: str
    """As a message names it."""
    element: int
    length: int
    start: int
    """Like the two before it, in bytes."""


class _Frame(Evaluation):
    """The numbers of a core or of one pass. Those that the loop does not change are the outer frame's."""

    def __init__(
        self,
        given: Callable[[Value], Number | None],
        outer: tuple[Loop, _Frame] | None = None,
        known: Mapping[Value, Number | None] = {},
    ) -> None:
        super().__init__(given)
        self._outer = outer
        self._known.update(known)

    def inside(self, loop: Loop, known: Mapping[Value, Number | None]) -> _Frame:
        return _Frame(self._given, (loop, self), known)

    def number(self, value: Value) -> int:
        if (found := self(value)) is None:
            raise Undecided
        return int(found)

    def _compute(self, value: Value) -> Number | None:
        if self._outer and (value.op is Opcode.ITERATION or not self._outer[0].changes(value)):
            return self._outer[1](value)
        if value.op in DIVISIONS and not value.is_float and self(value.args[1]) == 0:
            raise Fails("a size would be divided by 0")
        return super()._compute(value)


class Replay:
    """Every tensor has the `shape` and the first of the declared types, and every integer attribute is 1.

    `ends` says how far the launch may go in some tensors.
    """

    def __init__(self, tiled: Tiled, shape: Sequence[int], ends: Mapping[str, int]) -> None:
        self._ends = ends
        self._tiled, self._shape, self._host = tiled, shape, _Frame(self._answer)
        self._values, self._passes = set(tiled.values), 0
        self._left: dict[Value, _Frame | None] = {}
        """For what a loop leaves in a variable: its last pass, if it made any."""
        touching = [op for op in tiled.kernel.ops(OpKind.LOAD, OpKind.STORE, OpKind.GET_VALUE) if gm_of(op)]
        memories = dict.fromkeys(each for op in touching if (ref := gm_of(op)) for each in ref.memory.candidates)
        self._names = {
            each: f"`{each.name}`" if each.name else f"GM tensor {at + 1}" for at, each in enumerate(memories)
        }
        self._relevant: set[Event] = {each for op in touching for each in (op, *op.ancestors())}
        jumps = [each for each in tiled.kernel.events if isinstance(each, Jump)]
        leaving = (each for each in jumps if each.target is None or each.target in self._relevant)
        self._relevant.update([each for jump in leaving for each in (jump, *jump.ancestors())])

    def pieces(self) -> list[Piece]:
        """In program order, core after core. Raises `Undecided` or `Fails`."""
        tiling = self._tiled.tiling
        for test, holds in tiling.checks.known.items():
            if (found := self._host(test)) is not None and bool(found) != holds:
                raise Fails("the host would reject the input")
        return _series(self._core, self._host.number(tiling.cores))

    def _answer(self, value: Value) -> Number | None:
        if isinstance(value, Query):
            if value.name == "GetDim":
                index = self._host(value.args[1])
                return self._shape[index] if isinstance(index, int) and 0 <= index < len(self._shape) else None
            if asks_for_cores(value):
                return self._tiled.tiling.chip.cores
            facts = {"GetShapeSize": prod(self._shape), "GetDimNum": len(self._shape), "IsScalar": 0}
            if value.name in facts or is_handle(value) or (value.name == "*" and not value.is_float):
                return facts.get(value.name, 1)
        if (stored := stored_in(self._tiled.tiling, self._tiled.fields, value)) is not None:
            return self._host(stored)
        if is_core_count(value):
            return self._host(self._tiled.tiling.cores)
        if value.op is Opcode.CALL and value.name == "TILING_KEY_IS" and len(value.args) == 1:
            keys = self._host(self._tiled.tiling.key), self._host(value.args[0])
            return None if None in keys else int(keys[0] == keys[1])
        if self._tiled.callers and isinstance(value.node, syntax.Unary) and value.op is Opcode.UNKNOWN:
            return 0  # The address that a call such as `aclrtMalloc(&x, ...)` gives.
        low, high = self._tiled.cases[0].of(value)
        return int(low) if low == high else None

    def _core(self, index: int) -> list[Piece]:
        def given(value: Value) -> Number | None:
            if value.op is Opcode.AFTER and value.args[1] in self._left:
                last = self._left[value.args[1]]
                return last(value.args[1]) if last else frame(value.args[0])
            return index if value.op is Opcode.CORE else self._host(value)

        frame, found = _Frame(given), list[Piece]()
        self._run(self._tiled.kernel.root, frame, found)
        return found

    def _run(self, region: Region, frame: _Frame, found: list[Piece]) -> Jump | None:
        """The jump that leaves it, if any."""
        for event in filter(self._relevant.__contains__, region.events):
            jump = None
            if isinstance(event, Op):
                found += map(self._checked, _pieces_of(event, frame, self._names))
            elif isinstance(event, Jump):
                if event.target is None:
                    raise Undecided
                return event
            elif isinstance(event, Loop):
                jump = self._loop(event, frame, found)
            elif isinstance(event, Region):
                is_skipped = isinstance(event, Arm) and bool(frame.number(event.condition)) != event.taken
                jump = None if is_skipped else self._run(event, frame, found)
            if jump and jump.target is not event:
                return jump
        return None

    def _checked(self, piece: Piece) -> Piece:
        if piece.length > 0 and piece.start + piece.length > (end := self._ends.get(piece.tensor, inf)):
            raise Fails(f"the kernel would go past the {end:,} bytes of {piece.tensor} that it uses now")
        return piece

    def _loop(self, loop: Loop, outer: _Frame, found: list[Piece]) -> Jump | None:
        if loop.node.kind not in ("for", "while"):
            raise Undecided
        uneven = [each for each in loop.following if each.step is None and each in self._values]
        known: dict[Value, Number | None] = {each: outer(each.args[0]) for each in uneven}

        def frame_of(index: int) -> _Frame:
            self._passes += 1
            if self._passes > _MOST_PASSES:
                raise Undecided
            return outer.inside(loop, {**known, loop.iteration: index})

        def one_pass(index: int) -> list[Piece]:
            self._run(loop, frame_of(index), own := list[Piece]())
            return own

        index, last = 0, None
        if loop.trips and not uneven and all(each.node.kind == "continue" for each in loop.jumps):
            is_entered = loop.condition is None or frame_of(0).number(loop.condition)
            if (trips := outer.number(loop.trips) if is_entered else 0) > _ENDLESS:
                raise Fails(f"the loop on line {loop.span.line} would make {trips:,} passes")
            found += _series(one_pass, trips)
            last = frame_of(trips - 1) if trips > 0 else None
        else:
            while (frame := frame_of(index)) and (loop.condition is None or frame.number(loop.condition)):
                if (jump := self._run(loop, frame, found)) and (jump.target is not loop or jump.node.kind == "break"):
                    self._left |= dict.fromkeys(loop.following.values(), _Frame(lambda _: None))
                    return jump
                index, last, known = index + 1, frame, {each: frame(loop.following[each]) for each in uneven}
        self._left |= dict.fromkeys(loop.following.values(), last)
        return None


def _pieces_of(op: Op, frame: _Frame, names: Mapping[Memory, str]) -> list[Piece]:
    ref, copy = gm_of(op), op.copy
    memories = [each for each in ref.memory.candidates if each.space == "gm" and not each.is_unset] if ref else []
    if ref is None or len(memories) != 1:
        raise Undecided
    start = frame.number(ref.offset)
    rows, gap, length = 1, 0, (element := frame.number(size_of(ref.element)))
    if copy is not None:
        rows, length = frame.number(copy.rows), frame.number(copy.row_bytes)
        length -= length % BLOCK_BYTES if copy.count else 0
        gap = frame.number(copy.gm_gap) if rows > 1 else 0
    if not gap:
        rows, length = 1, rows * length
    if rows > _MOST_PIECES:
        raise Undecided
    return [Piece(op.kind, names[memories[0]], element, length, start + row * (length + gap)) for row in range(rows)]


def _series(work_out: Callable[[int], list[Piece]], count: int) -> list[Piece]:
    """Those of all passes or cores. Where four of a stretch move on evenly, so does the rest."""
    one = cache(work_out)

    def stretch(low: int, high: int) -> list[Piece]:
        if high - low <= 4:
            return [piece for index in range(low, high) for piece in one(index)]
        first, middle = one(low), (low + high) // 2
        steps = [(piece, later.start - piece.start) for piece, later in zip(first, one(low + 1), strict=False)]

        def foreseen(index: int) -> list[Piece]:
            return [Piece(*piece[:4], piece.start + step * (index - low)) for piece, step in steps]

        if len(steps) == len(first) and all(one(index) == foreseen(index) for index in (low + 1, high - 1, middle)):
            if len(first) * (high - low) > _MOST_PIECES:
                raise Undecided
            return [piece for index in range(low, high) for piece in foreseen(index)] if steps else []
        return stretch(low, middle) + stretch(middle, high)

    return stretch(0, count - 1) + one(count - 1) if count > 0 else []
