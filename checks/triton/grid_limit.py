"""A grid grows with the input past the limit of 65,535 programs.

## Why it matters
On CUDA axes 1 and 2 hold at most 65,535 programs; on Ascend the whole grid does. The launch then fails, but only on
a long prompt or a large tensor. The rule assumes up to 2**17 tokens or rows, 2**27 elements and, on CUDA, 4,096
packed sequences;
`bounds` in the configuration replaces these by variable name.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + tl.program_id(1) * width + i, 0.0, mask=i < width)

def launch(x):
    num_tokens, width = x.shape
    clear[(triton.cdiv(width, 256), num_tokens)](x, width, BLOCK=256)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, width, BLOCK: tl.constexpr):
    i = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + tl.program_id(0) * width + i, 0.0, mask=i < width)

def launch(x):
    num_tokens, width = x.shape
    clear[(num_tokens, triton.cdiv(width, 256))](x, width, BLOCK=256)
```

## Not reported
Grids that are capped with `min` or a condition, that cover one slice of a loop, or whose size the launcher, a helper
or every caller checks; tiles that are chosen at run time; files that
set `TRITON_ALL_BLOCKS_PARALLEL`; KL3, whose limit is not established. An unknown target gets CUDA's limits.
"""

import ast
import math
from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.triton.analyses.divisions import division_of
from kernlint.analyzer.triton.analyses.guards import is_guarded
from kernlint.analyzer.triton.heuristics.counts import (
    Count,
    CountKind,
    VaryingCounts,
    can_be_large,
    fixed_size,
    is_cap,
    large_size,
    own_count,
    packed_sequences,
    small_size,
)
from kernlint.analyzer.triton.ir.constants import fold
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, inputs, reachable
from kernlint.analyzer.triton.launches import KernelLaunch, meta_key
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule

_LIMIT = 65535
_UNKNOWN_TILE = 4096
_PACKED_SEQUENCES = 4096


@dataclass(frozen=True)
class _LargeGrid:
    launch: KernelLaunch
    axis: int | None
    """None where the limit is on the whole grid."""
    count: Count | None
    """What the grid grows with; None if its size is known outright."""
    programs: int


@rule("grid-limit", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for grid in _large_grids(file) if file.family != "kl3" else ():
        where = "the grid" if grid.axis is None else f"grid axis {grid.axis}"
        count = grid.count
        size = f"grows with `{count.value.label}`" if count else f"has {grid.programs:,} programs"
        remedy = "cap the grid" if grid.axis is None else "move the count to axis 0, or cap the grid"
        yield Finding(
            _place(grid),
            f"{where} of `{grid.launch.kernel_name}` {size}, and the launch fails past {_LIMIT:,}",
            related=[(count.value.span, f"{count.kind}, with no cap")] if count else (),
            help=f"{remedy} and loop over the rest in the kernel",
        ).relevant_if(can_be_large(count) if count else None)


def _place(grid: _LargeGrid) -> Span:
    """The launch. Packed sequences are too many only times another factor, so that is shown in a grid function."""
    launch = grid.launch
    if grid.count is None or packed_sequences(grid.count.value) is None:
        return launch.site.call.args[0].span
    is_function = launch.grid.op is TritonOp.FUNCTION and isinstance(launch.grid.node, ast.FunctionDef)
    result = launch.grid.args[0] if is_function else None
    return result.span if result and result.op is TritonOp.TUPLE else launch.site.call.args[0].span


def _large_grids(file: TritonFile) -> Iterator[_LargeGrid]:
    on_ascend = file.family == "ascend"
    if on_ascend and b"TRITON_ALL_BLOCKS_PARALLEL" in file.source.data:
        return
    counts = VaryingCounts(file.host)
    kernels = {kernel.name: kernel for kernel in file.functions}
    for launch in filter(_may_be_a_kernel, file.host.launches):
        if not on_ascend and all(len(grid) < 2 for grid in launch.grids):
            continue
        estimate = _Estimate(file, counts, launch, kernels.get(launch.kernel_name))
        for grid in launch.grids:
            limited = [(None, grid)] if on_ascend else [(axis, (grid[axis],)) for axis in range(1, len(grid))]
            for axis, sizes in limited:
                if found := estimate.too_large(axis, sizes):
                    yield found


def _may_be_a_kernel(launch: KernelLaunch) -> bool:
    """`table[key](x)` is spelled like a launch."""
    target = launch.site.call.args[0].args[0]
    if any(len(grid) > 3 or any(map(_is_no_size, grid)) for grid in launch.grids):
        return False
    if target.op is not TritonOp.GLOBAL:
        return True
    if any(user.op in (TritonOp.IN, TritonOp.NOT_IN) for user in target.users):
        return False
    definition = target.trace.resolver.imported(target.module, target.data)
    return not (definition and isinstance(definition.node, ast.Dict | ast.DictComp))


def _is_no_size(value: TritonValue) -> bool:
    if value.op is TritonOp.ATTRIBUTE:
        return value.data in ("dtype", "device", "shape")
    return value.op is TritonOp.TUPLE or (value.op is TritonOp.CONST and value.number is None)


def _compares_with_a_limit(test: TritonValue, sizes: set[int]) -> bool:
    is_ordering = test.op in (TritonOp.LT, TritonOp.LE, TritonOp.GT, TritonOp.GE)
    is_limit = is_ordering and not any(side.number in (0, 1) for side in test.args)
    return is_limit and any(part.key in sizes for part in inputs(test))


class _Estimate:
    """The size of a grid on a large input. Sizes are guessed, unless they are constants or `bounds` gives them."""

    def __init__(
        self, file: TritonFile, counts: VaryingCounts, launch: KernelLaunch, kernel: JitFunction | None
    ) -> None:
        self._file = file
        self._counts = counts
        self._launch = launch
        self._kernel = kernel
        self._known: dict[TritonValue, float | None] = {}

    def _count_in(self, value: TritonValue) -> Count | None:
        terms = reachable([value], lambda part: part.args if part.op in (TritonOp.MUL, TritonOp.CHOICE) else ())
        count = assume(self._counts.count_in(value))
        if count and count.kind != CountKind.BATCH:
            return count
        return next(filter(None, map(assume, map(packed_sequences, terms))), count)

    def too_large(self, axis: int | None, sizes: tuple[TritonValue, ...]) -> _LargeGrid | None:
        programs = math.prod(self.of(size) or 1 for size in sizes)
        if programs <= _LIMIT:
            return None
        parts = list(inputs(*sizes))
        if all(size.op is TritonOp.CONST or size.name in self._file.options.bounds for size in sizes):
            return _LargeGrid(self._launch, axis, None, int(programs))
        counts = [count for size in sizes if (count := self._count_in(size))]
        growing = {part.key for part in parts if self._count_in(part)}
        # `min(tiles, LIMIT // rows)` shares the limit out between the axes.
        is_budgeted = any(
            p.op is TritonOp.FLOOR_DIV and (p.args[0].number or 0) > 1024 and p.args[1].key in growing for p in parts
        )
        grown = (part for part in parts if part.key in growing)
        if not counts or is_budgeted or is_guarded(self._file.host, self._launch, grown, _compares_with_a_limit):
            return None
        return _LargeGrid(
            self._launch, axis, min(counts, key=lambda count: count.kind == CountKind.BATCH), int(programs)
        )

    def of(self, value: TritonValue) -> float | None:
        """None for a value that is chosen to suit the input, in a way that cannot be followed."""
        if value not in self._known:
            self._known[value] = self._estimate(value)
        return self._known[value]

    def _estimate(self, value: TritonValue) -> float | None:
        op, args = value.operation, value.args
        if value.number is not None:
            return value.number if abs(value.number) < 2**64 else None
        if value.name in self._file.options.bounds:
            return self._file.options.bounds[value.name]
        if packed_sequences(value) is not None:
            return _PACKED_SEQUENCES if self._file.family != "ascend" else 1
        if op == TritonOp.CHOICE and is_cap(value):
            return None
        if count := assume(own_count(value)) or (self._count_in(value) if op == TritonOp.PARAM else None):
            derived = count.value is not value and count.kind == CountKind.ELEMENTS
            return assume(small_size(count.value) if derived else large_size(count, self._file.family == "ascend"))
        if division := division_of(value):
            size, tile = self.of(division[0]), self._tile(division[1])
            return math.ceil(size / tile) if size and tile else None
        sizes = [self.of(argument) for argument in (args[1:] if op == TritonOp.CHOICE else args)]
        known = [size for size in sizes if size is not None]
        if op == TritonOp.SUB and args[1].number == 1 and own_count(args[0]) is not None:
            # One less than the length of a table of offsets: the number of requests.
            return 1
        if op == TritonOp.ITEM and args[0].op is TritonOp.EXTERN:
            return sizes[0]
        if op in (TritonOp.ADD, TritonOp.SUB, TritonOp.MUL):
            return fold(value.op, *sizes)
        if op in ("minimum", "maximum", TritonOp.CHOICE, "int", "ceil", "next_power_of_2"):
            return (min if op == "minimum" else max)(known) if known and len(known) == len(sizes) else None
        if op in (TritonOp.PARAM, TritonOp.ITEM, TritonOp.ATTRIBUTE, TritonOp.GLOBAL) or not any(
            map(self._count_in, args)
        ):
            return assume(fixed_size(value))
        return None

    def _tile(self, tile: TritonValue) -> float | None:
        if name := meta_key(tile):
            passed = self._launch.arguments.get(name)
            if passed and not meta_key(passed):
                return self._tile(passed)
            configs = self._kernel.configs if self._kernel else None
            # Every configuration is launched while tuning, so the smallest tile counts.
            return min(
                (config[name].number or _UNKNOWN_TILE for config in configs or () if name in config), default=None
            )
        known = tile.number is not None or tile.callee == "minimum" or any(map(self._count_in, inputs(tile)))
        return self.of(tile) if known else None
