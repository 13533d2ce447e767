"""An autotuned kernel updates a tensor in place, and the trial runs are not undone.

## Why it matters
To time its configurations the tuner runs the kernel many times on the real arguments. An in-place update or an
atomic sum is applied on each of those runs, so the first call for every key returns a wrong result and later calls
a right one.

## Example
```python
import triton
import triton.language as tl

@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 256})], key=[])
@triton.jit
def double(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, mask=i < n) * 2, mask=i < n)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 256})], key=[], restore_value=["x"])
@triton.jit
def double(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, mask=i < n) * 2, mask=i < n)
```

## Not reported
A single configuration, which is never timed; updates that change nothing the second time, such as rounding or
clamping; scratch that is written before it is read; atomics behind a `SPLIT_K` test that no visible configuration
passes; files that use a `pre_hook`.

## Fix
Adds the tensor to `reset_to_zero` if every launch passes it freshly zeroed, and to `restore_value` otherwise.
Verified by running Triton's own tuner over the interpreter and comparing with a single run.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.model import TritonFile
from kernlint.analyzer.triton.mutation import unprotected_tuning
from kernlint.checks.registry import Group, rule


@rule("autotune-mutates-input", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        if kernel.tuner and (tuning := unprotected_tuning(kernel)):
            names = ", ".join(f"`{mutation.tensor}`" for mutation in tuning.mutations)
            yield Finding(
                kernel.tuner.span,
                f"tuning runs `{kernel.name}` many times, and each run updates {names} again",
                related=[(found.access.call.span, f"`{found.tensor}` is updated here") for found in tuning.mutations],
                help="list it in `restore_value`, or in `reset_to_zero` if it starts at zero",
                subject=tuning,
            )
