"""An offset that can pass 2**31 is multiplied out in 32 bits.

## Why it matters
Program ids, `tl.arange` and integer arguments that fit are all 32 bits wide, so their product wraps round and the
access lands far outside the tensor. These forms are reported:

- A 32-bit index loaded from memory, times a stride. It counts as 32-bit when it is cast so, when the launcher gives
  its tensor that type, or when the tensor is named as a table of blocks or pages (`block_table`, `page_ids`).
  It is reported once for each index that a kernel loads, and lists the other products.
- An index of 8 or 16 bits times a constant, which keeps the narrow type: an `int16` slot times 512 wraps at slot 64.
- A cast to 64 bits that comes after the multiplication.
- Sizes that the launch or the configured `bounds` show to be too large.
- A program id times a size times a stride, as in `chunk * chunk_size * stride_seqlen`. A column of a wide projection
  gets there at 65,536 tokens of 32,768 features. Chunks that are named as heads, groups or channels are left out.
  It is reported once for each program id of a kernel.
- An address that is 64 bits wide along one axis, but not along the axis whose stride is `x.stride(0)`.
- An index times two or more run-time extents, where the launcher takes a tensor of any rank and folds its axes
  together, as in `inner = x.numel() // outer // n`.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def gather(pool, pages, out, stride, BLOCK: tl.constexpr):
    slot = tl.program_id(0)
    i = tl.arange(0, BLOCK)
    page = tl.load(pages + slot).to(tl.int32)
    tl.store(out + slot * BLOCK + i, tl.load(pool + page * stride + i))
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def gather(pool, pages, out, stride, BLOCK: tl.constexpr):
    slot = tl.program_id(0)
    i = tl.arange(0, BLOCK)
    page = tl.load(pages + slot).to(tl.int32)
    tl.store(out + slot * BLOCK + i, tl.load(pool + page.to(tl.int64) * stride + i))
```

## Not reported
Indices of unknown type; indices that `%` or `minimum` keeps small; products with a small constant; a row
number that is widened before the row's length scales it; kernels
that are launched after a test against 2**31. The last two forms need a launch in the kernel's own file, and leave out
an index that is a quotient. A program id times a stride, with nothing more to go on, is `int32-program-offset`.

It is pedantic in a kernel whose every launch a module's constant turns off, in the launcher or as the argument of all
its callers.

## Fix
Casts the index to `tl.int64` before the multiplication. Refused where the wider type would reach a loop-carried
variable, a block pointer's offsets, a bit cast, or a product that is no address, such as a hash. Verified through the
launcher, on a launch where the product wraps.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.triton.analyses.offsets import (
    NarrowProduct,
    factors_in,
    narrow_products,
)
from kernlint.analyzer.triton.heuristics.offset_risks import LIKELY, Risk, assess
from kernlint.analyzer.triton.heuristics.switches import Switches
from kernlint.analyzer.triton.ir.values import TritonOp, arithmetic_inputs
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule


@rule("int32-offset-overflow", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    switches = Switches(file)
    findings: list[Finding] = []
    for kernel in file.kernels:
        if own := list(_findings_in(kernel)):
            is_off = bool(assume(switches.turn_off(kernel)))
            findings += (replace(each, is_pedantic=is_off) for each in own)
    # Of the kernels that share a helper, one that runs speaks for it.
    yield from sorted(findings, key=lambda each: each.is_pedantic)


def _findings_in(kernel: JitFunction) -> Iterator[Finding]:
    by_cause: dict[object, list[Finding[NarrowProduct]]] = {}
    for found in narrow_products(kernel, skip_small=True):
        risk, guesses = assess(found, LIKELY)
        if risk:
            by_cause.setdefault(_cause(found, risk), []).append(_finding(found, risk).relevant_if(*guesses))
    for findings in by_cause.values():
        first, *others = sorted(
            findings,
            key=lambda each: (not _is_in(kernel, each), each.span.source is not kernel.file.source, each.span.start),
        )
        yield replace(first, related=[*first.related, *((each.span, "this wraps too") for each in others)])


def _is_in(kernel: JitFunction, finding: Finding[NarrowProduct]) -> bool:
    """A helper's line may be reported for another kernel, and would take this kernel's other lines with it."""
    return kernel.contains(finding.subject.product)


def _cause(found: NarrowProduct, risk: Risk) -> object:
    """One cast of the program id, or of the loaded index, mends every product that grows with it."""
    source = {Risk.CHUNKED: TritonOp.PROGRAM, Risk.LOADED_INDEX: TritonOp.LOAD}.get(risk)
    return frozenset(each.key for each in arithmetic_inputs(found.index) if each.op is source) or found.product


def _finding(found: NarrowProduct, risk: Risk) -> Finding[NarrowProduct]:
    related = [(found.access.call.span, f"it addresses `{found.access.tensor_label}` here")]
    wraps = f"wraps round {_wrapping_point(found)}"
    if risk is Risk.SHORT_INDEX:
        problem = f"is computed in {found.type.bits} bits, and {wraps}"
    elif risk is Risk.KNOWN_LARGE:
        problem = f"reaches {found.largest:,}, but is computed in 32 bits and {wraps}"
    elif risk is Risk.LATE_CAST and found.cast:
        problem = f"is computed in 32 bits, so the cast to 64 comes too late: it {wraps}"
        related.insert(0, (found.cast.span, "the cast comes after the multiplication"))
    elif risk is Risk.HALF_WIDENED:
        problem = f"steps along the first axis in 32 bits, though another axis of the address uses 64, and {wraps}"
    elif risk is Risk.ANY_SHAPE:
        problem = f"spans a whole tensor of any shape in 32 bits, and {wraps}"
    elif risk is Risk.CHUNKED:
        problem = f"skips whole chunks of rows in 32 bits, and {wraps}"
    else:
        problem = f"scales a loaded 32-bit index, and {wraps}"
    return Finding(
        found.product.span,
        f"`{found.product.text}` {problem}",
        related=related,
        help=f"cast `{found.index.label}` to `tl.int64` before multiplying",
        subject=found,
    )


def _wrapping_point(found: NarrowProduct) -> str:
    """The index at which it wraps if the launches give every scale, and otherwise the size of the tensor."""
    options = [[each.number for each in found.kernel.options_for(scale)] for scale in found.scales]
    scales = [max(filter(None, numbers)) for numbers in options if numbers and all(numbers)]
    if len(found.growing) == 1 and len(scales) == len(options) == len(factors_in(found.product)) - 1:
        return f"when `{found.index.label}` reaches {int(found.type.high // abs(math.prod(scales))) + 1:,}"
    return f"once `{found.access.tensor_label}` spans more than 2**{int(found.type.high).bit_length()} elements"
