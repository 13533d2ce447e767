"""Several programs store different values at the same address.

## Why it matters
The value depends on a program id and the address does not, so the programs race and the last one wins. With a single
program, as in a small test, the result is right.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def copy(x, out, n, BLOCK: tl.constexpr):
    lane = tl.arange(0, BLOCK)
    i = tl.program_id(0) * BLOCK + lane
    tl.store(out + lane, tl.load(x + i, mask=i < n), mask=i < n)

def launch(x, out):
    copy[(triton.cdiv(x.numel(), 64),)](x, out, x.numel(), BLOCK=64)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def copy(x, out, n, BLOCK: tl.constexpr):
    lane = tl.arange(0, BLOCK)
    i = tl.program_id(0) * BLOCK + lane
    tl.store(out + i, tl.load(x + i, mask=i < n), mask=i < n)

def launch(x, out):
    copy[(triton.cdiv(x.numel(), 64),)](x, out, x.numel(), BLOCK=64)
```

## Not reported
Stores under a condition or mask that may pick one program; atomics, and kernels that may hold a lock; addresses that
are loaded; grids that are not seen to have several programs along that axis.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.bounds import conjuncts
from kernlint.analyzer.triton.analyses.divisions import ceiling_division
from kernlint.analyzer.triton.analyses.guards import is_guarded
from kernlint.analyzer.triton.analyses.shapes import dimension
from kernlint.analyzer.triton.api import ELEMENT_COUNTS
from kernlint.analyzer.triton.ir.accesses import PointerAccess
from kernlint.analyzer.triton.ir.values import COMPARISONS, DependsOn, TritonOp, TritonValue, operands, reachable
from kernlint.analyzer.triton.launches import KernelLaunch, meta_key
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule


@rule("overlapping-store", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        if any(access.kind in ("atomic_cas", "atomic_xchg") for access in kernel.accesses):
            continue
        for access in kernel.accesses:
            for axis in _shared_axes(access):
                if size := next(filter(None, (_several(kernel, each, axis) for each in kernel.launches)), None):
                    yield Finding(
                        access.call.span,
                        f"every program along axis {axis} stores its own value "
                        f"at the same place in `{access.tensor_label}`",
                        related=[(size.span, "the number of programs")],
                        help="add the program's offset to the address, or combine the values with an atomic",
                    )


def _shared_axes(access: PointerAccess) -> list[int]:
    """The grid's axes that the stored value follows, and that neither the address nor a condition does."""
    pointer = access.pointer
    if access.kind != "store" or not access.stored or not access.tensors or pointer.origin & DependsOn.UNKNOWN:
        return []
    if not access.stored.origin & DependsOn.PROGRAM:
        return []
    masks = [part for part, bound, _ in conjuncts(access.mask) if not bound] if access.mask else []
    tests = [test for test, _ in access.site.conditions if not _only_ends_the_grid(test)]
    if any(test.origin & (DependsOn.MEMORY | DependsOn.UNKNOWN) for test in (*masks, *tests)):
        return []
    own = _axes(reachable([pointer, *masks, *tests], lambda value: (*value.args, *operands(value))))
    return (
        []
        if None in own
        else sorted(axis for axis in _axes(reachable([access.stored], _sources)) - own if axis is not None)
    )


def _only_ends_the_grid(test: TritonValue) -> bool:
    """As in `if row >= rows: return`."""
    is_ordering = test.op in (TritonOp.LT, TritonOp.GE)
    return is_ordering and test.args[0].op is TritonOp.PROGRAM and test.args[1].op is TritonOp.PARAM


def _sources(value: TritonValue) -> tuple[TritonValue, ...]:
    return value.args[:1] if value.op is TritonOp.LOAD else operands(value)


def _axes(values: Iterator[TritonValue]) -> set[int | None]:
    return {value.data for value in values if value.op is TritonOp.PROGRAM}


def _several(kernel: JitFunction, launch: KernelLaunch, axis: int) -> TritonValue | None:
    """The size of an axis, if it is more than 1 or follows the input with nothing to keep it at 1."""
    sizes = [grid[axis] for grid in launch.grids if axis < len(grid)]
    if len(sizes) != 1 or any(
        test.op is not TritonOp.EQ or test.args[1].number != 0 for test, _ in launch.site.conditions
    ):
        return None
    if sizes[0].number is not None:
        return sizes[0] if sizes[0].number > 1 else None
    count, tile = ceiling_division(sizes[0]) or (sizes[0], None)
    if tile and (name := meta_key(tile)):
        tile = launch.arguments.get(name) or next((each[name] for each in kernel.configs or () if name in each), tile)
    is_measured = (
        dimension(count) is not None or count.callee in ELEMENT_COUNTS or (tile and count.op is TritonOp.PARAM)
    )

    def limits(test: TritonValue, keys: set[int]) -> bool:
        return test.op in COMPARISONS and test.args[0].key in keys and bool(test.args[1].number)

    is_free = is_measured and (tile is None or tile.number is not None)
    return sizes[0] if is_free and not is_guarded(kernel.file.host, launch, [count], limits) else None
