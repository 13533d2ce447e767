"""Grids that outgrow the limit of 65,535 programs on inputs of an ordinary size."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kernlint.analyzer.triton.expressions import fold
from kernlint.analyzer.triton.launches import Launch, meta_key
from kernlint.analyzer.triton.sizes import Count, Kind, ceiling_division, dimension, is_flat, own_count, words
from kernlint.analyzer.triton.values import Op, Value, inputs

if TYPE_CHECKING:
    from kernlint.analyzer.triton.kernels import Kernel
    from kernlint.analyzer.triton.model import TritonFile

LIMIT = 65535
_LARGE_BUT_ORDINARY = {Kind.ELEMENTS: 2**27, Kind.ROWS: 2**17, Kind.TOKENS: 2**17, Kind.BATCH: 1}
"""The tokens are those of a whole batch, so its size adds nothing."""
_FLATTENED_BATCH = 2**13
_REQUESTS = frozenset({"cu", "lens", "seqlens", "req", "reqs", "requests", "seqs", "sequences"})
_VOCABULARY = 2**18
_OTHER_SIZE = 16
_UNKNOWN_TILE = 4096


@dataclass(frozen=True)
class LargeGrid:
    launch: Launch
    axis: int | None
    """None where the limit is on the whole grid."""
    count: Count | None
    """What the grid grows with; None if its size is known outright."""
    programs: int


def large_grids(file: TritonFile) -> Iterator[LargeGrid]:
    on_ascend = file.family == "ascend"
    if on_ascend and b"TRITON_ALL_BLOCKS_PARALLEL" in file.source.data:
        return
    kernels = {kernel.name: kernel for kernel in file.functions}
    for launch in file.host.launches:
        if not on_ascend and all(len(grid) < 2 for grid in launch.grids):
            continue
        estimate = _Estimate(file, launch, kernels.get(launch.kernel_name))
        for grid in launch.grids:
            limited = [(None, grid)] if on_ascend else [(axis, (grid[axis],)) for axis in range(1, len(grid))]
            for axis, sizes in limited:
                if found := estimate.too_large(axis, sizes):
                    yield found


class _Estimate:
    """The size of a grid on a large input, with configured `bounds` standing in for the assumed sizes."""

    def __init__(self, file: TritonFile, launch: Launch, kernel: Kernel | None) -> None:
        self._file = file
        self._launch = launch
        self._kernel = kernel
        self._known: dict[Value, float | None] = {}

    def too_large(self, axis: int | None, sizes: tuple[Value, ...]) -> LargeGrid | None:
        programs = math.prod(self.of(size) or 1 for size in sizes)
        if programs <= LIMIT:
            return None
        parts = list(inputs(*sizes))
        if all(size.op == Op.CONST or size.name in self._file.options.bounds for size in sizes):
            return LargeGrid(self._launch, axis, None, int(programs))
        counts = [count for size in sizes if (count := self._file.sizes.count_in(size))]
        growing = {part.key for part in parts if self._file.sizes.count_in(part)}
        # `min(tiles, LIMIT // rows)` shares the limit out between the axes.
        is_budgeted = any(p.op == "//" and (p.args[0].number or 0) > 1024 and p.args[1].key in growing for p in parts)
        if not counts or is_budgeted or self._is_checked(growing):
            return None
        return LargeGrid(self._launch, axis, min(counts, key=lambda count: count.kind == Kind.BATCH), int(programs))

    def _is_checked(self, sizes: set[int]) -> bool:
        """Whether the launcher compares one of the sizes with a limit."""
        tests = [test for test in inputs(*self._launch.checks) if test.op in ("<", "<=", ">", ">=")]
        limits = [test for test in tests if not any(side.number in (0, 1) for side in test.args)]
        return any(part.key in sizes for part in inputs(*limits))

    def _ordinary(self, count: Count) -> int:
        place = dimension(count.value)
        if place and count.kind == Kind.ROWS and words(place[0].name) & {"ssm", "conv"}:
            # Recurrent state has a row for each request.
            return 1
        if count.kind == Kind.ROWS and place and not is_flat(place[0]) and count.value.name != "T":
            return 1
        # By PyTorch's convention a leading `N` is the batch.
        is_batch = count.kind == Kind.BATCH or (count.kind == Kind.ROWS and place and count.value.name == "N")
        if count.kind == Kind.ELEMENTS and count.value.args[0].op == Op.ITEM:
            return _LARGE_BUT_ORDINARY[Kind.ROWS]
        # Serving code flattens its requests, so the "batch" of a matrix may well be tokens.
        if is_batch and place and self._file.family == "ascend" and is_flat(place[0]):
            return 1 if (words(count.value.name) | words(place[0].name)) & _REQUESTS else _FLATTENED_BATCH
        return 1 if is_batch else _LARGE_BUT_ORDINARY[count.kind]

    def of(self, value: Value) -> float | None:
        """None for a value that is chosen to suit the input, in a way that cannot be followed."""
        if value not in self._known:
            self._known[value] = self._estimate(value)
        return self._known[value]

    def _estimate(self, value: Value) -> float | None:
        op, args = value.callee or value.op, value.args
        if value.number is not None:
            return value.number if abs(value.number) < 2**64 else None
        if value.name in self._file.options.bounds:
            return self._file.options.bounds[value.name]
        if count := own_count(value) or (self._file.sizes.count_in(value) if op == Op.PARAM else None):
            derived = count.value is not value and count.kind == Kind.ELEMENTS
            return _OTHER_SIZE if derived else self._ordinary(count)
        if division := ceiling_division(value) or (args if op in ("//", "/") else None):
            size, tile = self.of(division[0]), self._tile(division[1])
            return math.ceil(size / tile) if size and tile else None
        sizes = [self.of(argument) for argument in (args[1:] if op == Op.CHOICE else args)]
        known = [size for size in sizes if size is not None]
        if op == "-" and args[1].number == 1 and own_count(args[0]):
            # One less than the length of a table of offsets: the number of requests.
            return 1
        if op == Op.ITEM and args[0].op == Op.EXTERN:
            return sizes[0]
        if op in ("+", "-", "*"):
            return fold(op, *sizes)
        if op in ("minimum", "maximum", Op.CHOICE, "int", "ceil", "next_power_of_2"):
            return (min if op == "minimum" else max)(known) if known and len(known) == len(sizes) else None
        if op in (Op.PARAM, Op.ITEM, Op.ATTRIBUTE, Op.GLOBAL) or not any(map(self._file.sizes.count_in, args)):
            return _VOCABULARY if "vocab" in words(value.name) else _OTHER_SIZE
        return None

    def _tile(self, tile: Value) -> float | None:
        if name := meta_key(tile):
            passed = self._launch.arguments.get(name)
            if passed and not meta_key(passed):
                return self._tile(passed)
            configs = self._kernel.configs if self._kernel else None
            # Every configuration is launched while tuning, so the smallest tile counts.
            return min(
                (config[name].number or _UNKNOWN_TILE for config in configs or () if name in config), default=None
            )
        known = tile.number is not None or tile.callee == "minimum" or any(map(self._file.sizes.count_in, inputs(tile)))
        return self.of(tile) if known else None
