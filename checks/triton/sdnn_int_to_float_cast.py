"""A kernel on the SDNN path casts integers to floats.

## Why it matters
On KL3 that cast gives zeros and no error, in any kernel launched with `is_sdnn=True`, whether or not it uses
`tle.dsa`.

## Example
```python
import torch
import triton
import triton.language as tl

@triton.jit
def widen(x, y, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i).to(tl.float32))

def launch(x, y):
    widen[(1,)](x.to(torch.int16), y, BLOCK=256, is_sdnn=True)
```
Use instead:
```python
import torch
import triton
import triton.language as tl

@triton.jit
def widen(x, y, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i).to(tl.float32))

def launch(x, y):
    widen[(1,)](x.to(torch.int16), y, BLOCK=256)
```

## Not reported
Bit casts, scalars, and tiles whose element type neither the kernel nor its launcher shows.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.dtypes import named_dtypes, tensor_dtype
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.lanes import rank
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule

_INTEGER_OPS = frozenset({
    TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.FLOOR_DIV, TritonOp.MOD, TritonOp.AND, TritonOp.OR, TritonOp.XOR,
    TritonOp.SHL, TritonOp.SHR, TritonOp.VIEW,
})  # fmt: skip


@rule("sdnn-int-to-float-cast", Group.CORRECTNESS, targets=("kl3",))
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in filter(_runs_on_sdnn, file.kernels):
        for cast in _int_to_float_casts(kernel):
            yield Finding(
                cast.span,
                f"`{cast.args[0].label}` holds integers, and on the SDNN path their cast to float gives zeros",
                help="launch without `is_sdnn`, or convert on the host",
            )


def _runs_on_sdnn(kernel: JitFunction) -> bool:
    flags = kernel.arguments("is_sdnn")
    if flags:
        return any(flag.op is not TritonOp.CONST or flag.data for flag in flags)
    return any(call.callee == "dsa.alloc" for call in kernel.trace.calls)


def _int_to_float_casts(kernel: JitFunction) -> Iterator[TritonValue]:
    """Casts of a tile of integers to a floating-point type."""
    for value in kernel.trace.values:
        if value.op is TritonOp.CAST and rank(value) != 0:
            targets = named_dtypes(kernel, value.args[1])
            if any("float" in name for name in targets) and _is_integer(kernel, value.args[0], {}):
                yield value


def _is_integer(kernel: JitFunction, value: TritonValue, known: dict[TritonValue, bool]) -> bool:
    if value not in known:
        if value.op in _INTEGER_OPS:
            tiles = [
                part
                for part in value.args
                if part.origin & DependsOn.INDEX or part.op in (TritonOp.CONST, TritonOp.CALL, TritonOp.CAST)
            ]
            known[value] = bool(tiles) and all(_is_integer(kernel, part, known) for part in tiles)
        else:
            known[value] = value.op in (TritonOp.LANES, TritonOp.PROGRAM, TritonOp.COUNTER) or _holds_integers(
                kernel, value
            )
    return known[value]


def _holds_integers(kernel: JitFunction, value: TritonValue) -> bool:
    names: set[str | None] = set()
    if value.op is TritonOp.CAST:
        names.update(named_dtypes(kernel, value.args[1]))
    elif value.op is TritonOp.LOAD and value.args:
        names.update(tensor_dtype(kernel, tensor) for tensor in tensors_of(value.args[0]))
    elif value.callee == "dsa.to_tensor" and value.args and value.args[0].callee == "dsa.alloc":
        names.update(named_dtypes(kernel, value.args[0].argument(1, "dtype")))
    return isinstance(value.number, int) or any(name and ("int" in name or name == "long") for name in names)
