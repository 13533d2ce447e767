"""The last element of each chunk is loaded, though the last chunk may be short.

## Why it matters
`start + CHUNK - 1` lies past the end when the length is not a multiple of the chunk. The load then returns another
sequence's data or faults. Chunked scans read their last gate or running sum this way.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def ends(x, out, n, CHUNK: tl.constexpr):
    chunk = tl.program_id(0)
    tl.store(out + chunk, tl.load(x + (chunk + 1) * CHUNK - 1))

def launch(x, out):
    ends[(triton.cdiv(x.numel(), 16),)](x, out, x.numel(), CHUNK=16)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def ends(x, out, n, CHUNK: tl.constexpr):
    chunk = tl.program_id(0)
    tl.store(out + chunk, tl.load(x + tl.minimum((chunk + 1) * CHUNK, n) - 1))

def launch(x, out):
    ends[(triton.cdiv(x.numel(), 16),)](x, out, x.numel(), CHUNK=16)
```

## Not reported
Loads with a mask or a condition on the chunk; lengths that are known to be whole chunks; tensors that the launcher
allocates in whole chunks.
"""

import ast
from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.bounds import bounds_in, never_overhangs
from kernlint.analyzer.triton.analyses.divisions import ceiling_division
from kernlint.analyzer.triton.analyses.guards import is_guarded
from kernlint.analyzer.triton.analyses.shapes import is_allocation
from kernlint.analyzer.triton.analyses.tails import is_unrestricted, tile_count
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.accesses import PointerAccess
from kernlint.analyzer.triton.ir.affine import SCALAR, polynomial
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue, arithmetic_inputs, inputs
from kernlint.analyzer.triton.launches import meta_key
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule


@rule("unclamped-last-row", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for access in kernel.accesses:
            address = polynomial(access.pointer)
            if access.kind != "load" or not access.tensors or min(address.terms.values(), default=0) >= 0:
                continue
            if evidence := next(
                filter(None, (_short_chunk(kernel, access, *each) for each in _last_rows(kernel, access))), None
            ):
                yield Finding(
                    access.call.span,
                    f"this loads the last row of a whole chunk of `{access.tensor_label}`, "
                    "past the end if the last chunk is short",
                    related=[(evidence.span, "this allows for a short chunk")],
                    help="clamp the index with `tl.minimum(start + CHUNK, length) - 1`",
                )


def _last_rows(kernel: JitFunction, access: PointerAccess) -> Iterator[tuple[TritonValue, TritonValue]]:
    """Each counter and chunk size for which the address holds `(counter * size + size - 1) * stride`."""
    address = polynomial(access.pointer)
    tests = [*(test for test, _ in access.site.conditions), *([access.mask] if access.mask else [])]
    tested = {value.key for value in arithmetic_inputs(*tests)}
    for counter in dict.fromkeys(affine.atoms_of(kernel.trace, address)):
        step = address.coefficient((counter.key, SCALAR))
        if not step or not counter.origin & (DependsOn.PROGRAM | DependsOn.LOOP) or counter.key in tested:
            continue
        for size in dict.fromkeys(affine.atoms_of(kernel.trace, step)):
            stride = step.divided_by(polynomial(size))
            if size.op is TritonOp.PARAM and stride and affine.has_terms(address, (polynomial(size) - 1) * stride):
                yield counter, size


def _short_chunk(
    kernel: JitFunction, access: PointerAccess, counter: TritonValue, size: TritonValue
) -> TritonValue | None:
    """The mask, loop or grid that shows that the last chunk can be short."""
    tensors = (each for name in access.tensors for each in kernel.arguments(name))
    allocations = [each for each in inputs(*tensors) if is_allocation(each) and "like" not in each.callee]
    if any(map(ceiling_division, inputs(*allocations))):
        return None
    if _is_a_modulus(kernel, size):
        return None
    start = polynomial(counter) * polynomial(size)
    for sibling in kernel.accesses:
        for bound, _ in bounds_in(sibling.mask):
            if bound.start == start and bound.extent == polynomial(size):
                return None if never_overhangs(kernel, bound) else sibling.call
    if counter.op is TritonOp.TRIP:
        length, tile = ceiling_division(counter.args[1]) or counter.args[1:]
        is_free = length.op is TritonOp.PARAM and is_unrestricted(kernel, length.data, measured=False)
        return counter if tile.key == size.key and is_free else None
    for launch in kernel.launches if counter.op is TritonOp.PROGRAM and not kernel.trace.assertions else ():
        for grid in (grid for grid in launch.grids if counter.data in range(len(grid))):
            length, tile = tile_count(grid[counter.data]) or (counter, counter)
            passed = launch.arguments.get(size.data)
            is_the_chunk = meta_key(tile) == size.data or (passed is not None and passed.key == tile.key)
            if (
                is_the_chunk
                and length.number is None
                and not is_guarded(kernel.file.host, launch, [length], _takes_remainder)
            ):
                return grid[int(counter.data)]
    return None


def _is_a_modulus(kernel: JitFunction, size: TritonValue) -> bool:
    """Whether the file takes remainders by the chunk's literal size, as a predicate that picks this kernel would."""
    numbers = {each.number for each in kernel.options_for(size)} - {None}
    remainders = (
        node for node in ast.walk(kernel.module.tree) if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod)
    )
    return any(isinstance(node.right, ast.Constant) and node.right.value in numbers for node in remainders)


def _takes_remainder(test: TritonValue, keys: set[int]) -> bool:
    return test.op in (TritonOp.MOD, TritonOp.AND, TritonOp.IN) and test.args[0].key in keys
