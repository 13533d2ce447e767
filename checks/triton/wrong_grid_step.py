"""A loop starts at the program id, but does not step by the number of programs.

## Why it matters
Programs share out work by starting at their own id and stepping by their number. With any other step, some items are
done twice or never. The two steps agree on some sizes, which hides the fault.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, n):
    for i in range(tl.program_id(0), n, tl.cdiv(n, tl.num_programs(0))):
        tl.store(x + i, 0.0)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, n):
    for i in range(tl.program_id(0), n, tl.num_programs(0)):
        tl.store(x + i, 0.0)
```

## Not reported
Loops whose end depends on the program; starts that combine several ids; steps that neither the kernel nor its launches
relate to the grid, as in the triangular loops of attention.

## Fix
Makes the step `tl.num_programs`. Refused unless each trip only fills its own item of a tensor that starts empty.
Verified through the launcher, on a launch that had a fault.
"""

import ast
from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.divisions import division_of
from kernlint.analyzer.triton.analyses.repairs import GridLoop
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.affine import SCALAR, Offset, polynomial
from kernlint.analyzer.triton.ir.values import COMPARISONS, DependsOn, TritonOp, TritonValue
from kernlint.analyzer.triton.launches import KernelLaunch
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule


@rule("wrong-grid-step", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for loop, start, step in _loops(kernel):
            programs = [each for each in affine.atoms_of(kernel.trace, start) if each.origin & DependsOn.INDEX]
            if len(start.terms) != 1 or [each.op for each in programs] != [TritonOp.PROGRAM]:
                continue
            axis, share = programs[0].data, start.divided_by(polynomial(programs[0]))
            if isinstance(axis, int) and share and (problem := _problem(kernel, axis, share, step)):
                is_plain = loop.op is TritonOp.TRIP and share == 1 and step.atom is not None
                yield Finding(
                    loop.span,
                    f"this loop starts from the program id of axis {axis}, but {problem}, "
                    "so work is skipped or repeated",
                    help=f"step by `tl.num_programs({axis})`, scaled as the start is",
                    subject=GridLoop(kernel, loop, axis) if is_plain else None,
                )


def _loops(kernel: JitFunction) -> Iterator[tuple[TritonValue, Offset, Offset]]:
    """Each `range`, and each counter of a `while`, with its start and step."""
    for value in kernel.trace.values:
        if value.op is TritonOp.TRIP and not value.args[1].origin & DependsOn.INDEX:
            yield value, polynomial(value.args[0]), polynomial(value.args[2])
        elif value.op is TritonOp.CARRIED and isinstance(value.node, ast.While):
            tests = (user for user in value.users if user.op in COMPARISONS and user.node is value.node.test)
            ends = [side for test in tests for side in test.args if side is not value]
            step = polynomial(value).coefficient((value.args[1].key, SCALAR))
            if step and ends and not ends[0].origin & DependsOn.INDEX:
                yield value, polynomial(value.args[0]), step


def _problem(kernel: JitFunction, axis: int, share: Offset, step: Offset) -> str | None:
    factors = list(affine.atoms_of(kernel.trace, step))
    counts = [each for each in factors if each.callee == "num_programs" and each.args]
    if len(step.terms) != 1 or len(counts) > 1:
        return None
    if counts:
        other, scale = counts[0].args[0].number, step.divided_by(polynomial(counts[0]))
        if other not in (axis, None):
            return f"steps by the number of programs on axis {other}"
        is_unrolled = share == 1 and scale is not None and scale.constant is not None
        return "scales the start and the step differently" if (share == 1) != (scale == 1) and not is_unrolled else None
    if share != 1 or step.atom is None:
        return None
    [stride] = factors
    if (division := division_of(stride)) and division[1].callee == "num_programs":
        return f"steps by `{stride.label}`, which is each program's share"
    if (
        stride.op is TritonOp.PARAM
        and kernel.launches
        and all(_is_share(each, stride.data, axis) for each in kernel.launches)
    ):
        return f"steps by `{stride.label}`, which is not the size of the grid"
    return None


def _is_share(launch: KernelLaunch, name: str, axis: int) -> bool:
    step, sizes = launch.arguments.get(name), [grid[axis] for grid in launch.grids if axis < len(grid)]
    if step is None or len(sizes) != 1:
        return False
    if step.number and sizes[0].number:
        return step.number != sizes[0].number
    return (division := division_of(step)) is not None and division[1].key == sizes[0].key
