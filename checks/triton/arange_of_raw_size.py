"""`tl.arange` gets a length that need not be a power of two.

## Why it matters
Triton compiles `tl.arange` only for powers of two. A kernel that is handed a tensor's own dimension works for 64 and
128, and fails to compile for 80 or 96.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(x + i, 0.0, mask=i < WIDTH)

def launch(x):
    clear[(1,)](x, x.shape[-1], x.shape[-1])
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(x + i, 0.0, mask=i < WIDTH)

def launch(x):
    clear[(1,)](x, x.shape[-1], triton.next_power_of_2(x.shape[-1]))
```

## Not reported
Sizes that the kernel, the launcher, a helper or every caller tests in any way; dimensions of a tensor that the launcher
makes; the fourth dimension, kernels with a `tl.dot`, and kernels whose other names speak of heads or a KV cache, where
the size tends to be a head's; Ascend and KL3, which take any length. `kernlint sim --sweep` tries other sizes on all.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.triton.analyses.guards import is_guarded
from kernlint.analyzer.triton.analyses.shapes import dimension
from kernlint.analyzer.triton.api import ELEMENT_COUNTS
from kernlint.analyzer.triton.heuristics.callers import is_not_a_power_of_two
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, inputs
from kernlint.analyzer.triton.launches import KernelLaunch
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule

_HEAD_AXIS = 3
"""The size of an attention head, in `[batch, tokens, heads, size]`, is nearly always a power of two."""


@rule("arange-of-raw-size", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels if file.family in (None, "cuda") else ():
        if not kernel.is_launched_here or any(call.callee == "dot" for call in kernel.trace.calls):
            continue
        tested = {value.key for value in inputs(*kernel.trace.assertions, *kernel.trace.tests)}
        seen: set[str] = set()
        for tile in (value for value in kernel.trace.by_key if value.op is TritonOp.LANES):
            length = _undivided(tile.args[1])
            if (
                tile.args[0].number != 0
                or length.op is not TritonOp.PARAM
                or length.key in tested
                or length.data in seen
            ):
                continue
            seen.add(length.data)
            size = next(filter(None, (_raw_size(kernel, each, length.data) for each in kernel.launches)), None)
            if size and assume(guess := is_not_a_power_of_two(kernel, length.data, size)):
                yield Finding(
                    tile.span,
                    f"`{length.label}` is `{size.text}`, and `arange` compiles only if that is a power of two",
                    related=[(size.span, "it comes from here")],
                    help="round the length up with `triton.next_power_of_2`, and mask the spare lanes",
                ).relevant_if(guess)


def _undivided(size: TritonValue) -> TritonValue:
    return size.args[0] if size.op in (TritonOp.FLOOR_DIV, TritonOp.MUL) and size.args[1].number in (2, 4, 8) else size


def _raw_size(kernel: JitFunction, launch: KernelLaunch, name: str) -> TritonValue | None:
    passed = launch.arguments.get(name)
    if passed is None:
        return None
    size = _undivided(passed)
    place = dimension(size)
    tensor = place[0] if place else size.args[0] if size.callee in ELEMENT_COUNTS and size.args else None
    while tensor and tensor.callee == "contiguous":
        tensor = tensor.args[0]
    if tensor is None or tensor.op is not TritonOp.PARAM:
        return None
    if place and place[1] == _HEAD_AXIS:
        return None
    shapes = [size.args[0]] if place else []

    def restricts(test: TritonValue, keys: set[int]) -> bool:
        sides = [side for side in test.args if side.key in keys]
        if not sides or test.op is TritonOp.ITEM or test.callee == "len":
            return False
        # That two tensors agree in a dimension says nothing of its size.
        return not (
            test.op in (TritonOp.EQ, TritonOp.NE) and all(dimension(side) or side.data == "shape" for side in test.args)
        )

    return None if is_guarded(kernel.file.host, launch, [passed, size, *shapes], restricts) else passed
