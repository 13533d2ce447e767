"""The innermost run of a `tle.dsa` copy is strided in its destination, or repeats one source element.

## Why it matters
KL3's SDNN engine moves contiguous runs. With a strided innermost destination, or an innermost source stride of 0, it
writes wrong data and reports nothing.

## Example
```python
import triton
import triton.experimental.tle.language as tle
import triton.language as tl

@triton.jit
def copy(x, y, n, BLOCK: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    i = tl.arange(0, BLOCK)
    left = tl.minimum(n - start, BLOCK)
    buffer = tle.dsa.alloc([BLOCK], tl.float32, tle.dsa.UNI_SRAM)
    tle.dsa.copy(x + start + i, buffer, sizes=[left])
    tle.dsa.copy(buffer, y + (start + i) * 2, sizes=[left])
```
Use instead:
```python
import triton
import triton.experimental.tle.language as tle
import triton.language as tl

@triton.jit
def copy(x, y, n, BLOCK: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    i = tl.arange(0, BLOCK)
    left = tl.minimum(n - start, BLOCK)
    buffer = tle.dsa.alloc([BLOCK], tl.float32, tle.dsa.UNI_SRAM)
    tle.dsa.copy(x + start + i, buffer, sizes=[left])
    tle.dsa.copy(buffer, y + start + i, sizes=[left])
```

## Not reported
Strided outer axes; a strided source; run-time strides that may be 1, unless a launch passes a tensor's extent or
outer stride for them.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.bounds import at_launch
from kernlint.analyzer.triton.analyses.dsa import copies_in
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.affine import Offset
from kernlint.analyzer.triton.ir.lanes import lanes, varies_along
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue, reachable
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule


@rule("strided-dma-access", Group.CORRECTNESS, targets=("kl3",))
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for copy in copies_in(kernel):
            stride = _innermost_stride(kernel, copy.destination)
            if stride not in (None, 1):
                problem = f"writes its innermost axis with stride `{stride}`"
            elif _innermost_stride(kernel, copy.source) == 0:
                problem = "reads its innermost axis with stride 0"
            else:
                continue
            yield Finding(
                copy.call.span,
                f"this dsa copy {problem}, which KL3 gets silently wrong",
                help="make the last axis contiguous, or use `tl.load` and `tl.store` without `is_sdnn`",
            )


def _innermost_stride(kernel: JitFunction, pointer: TritonValue) -> int | str | None:
    """The step between neighbours along the last axis: a number, the name of a run-time stride, or None if unknown."""
    total = affine.polynomial(pointer)
    atoms = affine.lane_atoms(total)
    is_affine = all(value.op is TritonOp.LANES or not lanes(value) for value in affine.atoms_of(kernel.trace, total))
    if not tensors_of(pointer) or pointer.origin & DependsOn.UNKNOWN or not is_affine:
        return None
    inner = [atom for atom in atoms if atom[1] == 0]
    if len(inner) != 1:
        return 0 if not inner and (varies_along(pointer, 0) or _is_broadcast(pointer)) else None
    stride = affine.stride_along(total, inner[0])
    if stride.constant is not None:
        return stride.constant
    passed = [at_launch(kernel, launch, stride) for launch in kernel.launches]
    numbers = [found.constant for found in passed if found is not None and found.constant is not None]
    if passed and len(numbers) == len(passed):
        return next((number for number in numbers if number != 1), 1)
    names = [value.label for value in affine.atoms_of(kernel.trace, stride)]
    return None if _may_be_unit(kernel, stride) else " * ".join(names)


def _is_broadcast(pointer: TritonValue) -> bool:
    """The last axis is widened by `broadcast_to` or by adding zeros, rather than left at length 1."""
    parts = reachable(
        [pointer], lambda value: value.args if value.op in (TritonOp.ADD, TritonOp.MUL, TritonOp.VIEW) else ()
    )
    return any(part.callee == "zeros" or (part.op is TritonOp.VIEW and part.data[0][:1] == (0,)) for part in parts)


def _may_be_unit(kernel: JitFunction, stride: Offset) -> bool:
    """A stride is taken for 1 unless a launch passes an extent or an outer stride for it."""
    names = [value.data for value in affine.atoms_of(kernel.trace, stride) if value.op is TritonOp.PARAM]
    for name in names:
        for passed in kernel.arguments(name):
            is_extent = passed.op is TritonOp.ITEM and passed.args[0].data == "shape"
            if is_extent or (passed.callee == "stride" and passed.args[-1].number == 0 and _is_matrix(passed.args[0])):
                return False
    return True


def _is_matrix(tensor: TritonValue) -> bool:
    shapes = [user for user in tensor.users if user.op is TritonOp.ATTRIBUTE and user.data == "shape"]
    strides = [user for user in tensor.users if user.callee == "stride"]
    return any(user.args[-1].number == 1 for user in [*strides, *(item for shape in shapes for item in shape.users)])
