"""The arms of a run-time `if` give a variable different element types.

## Why it matters
Triton needs one type for a variable after a branch that is decided at run time. The kernel compiles while the two
tensors happen to share a type, and stops compiling when one is, say, a `float32` cache beside `bfloat16` inputs.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def resume(x, saved, flags, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    if tl.load(flags) != 0:
        start = tl.load(saved + i)
    else:
        start = tl.zeros([BLOCK], x.dtype.element_ty)
    tl.store(x + i, start)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def resume(x, saved, flags, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    if tl.load(flags) != 0:
        start = tl.load(saved + i).to(x.dtype.element_ty)
    else:
        start = tl.zeros([BLOCK], x.dtype.element_ty)
    tl.store(x + i, start)
```

## Not reported
Branches on a `tl.constexpr` or on `is None`; two plain loads; tensors that the launcher makes or converts, or whose
types it tests.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.dtypes import tensor_dtype
from kernlint.analyzer.triton.analyses.guards import is_guarded
from kernlint.analyzer.triton.heuristics.callers import may_differ_in_type
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, arithmetic_inputs, dtype_name
from kernlint.analyzer.triton.launches import KernelLaunch
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule


@dataclass(frozen=True)
class _Type:
    """A type by its name, or as that of a tensor's elements."""

    name: str
    is_of_tensor: bool

    def __str__(self) -> str:
        return f"the type of `{self.name}`" if self.is_of_tensor else f"`{self.name}`"


@rule("branch-dtype-mismatch", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for choice in kernel.trace.values:
            if choice.op is not TritonOp.CHOICE or not choice.users or not _is_decided_at_run_time(choice.args[0]):
                continue
            loaded, made = sorted(choice.args[1:], key=lambda arm: arm.op is not TritonOp.LOAD)
            first, second = _type_of(kernel, loaded), _type_of(kernel, made)
            if not first or not second or first == second or made.op is TritonOp.LOAD:
                continue
            tensors = [each.name for each in (first, second) if each.is_of_tensor]
            if tensors and not _are_free(kernel, tensors):
                continue
            yield Finding(
                made.span,
                f"`{choice.label}` has {second} here and {first} on the other path, which does not compile",
                related=[(loaded.span, "the other path")],
                help="cast both to one type",
            ).relevant_if(may_differ_in_type(str(first), str(second)) if tensors else None)


def _is_decided_at_run_time(test: TritonValue) -> bool:
    # `static_range` counts at compile time, and an argument may be None or a flag that is specialised.
    parts = list(arithmetic_inputs(test))
    return not any(
        part.op in (TritonOp.IS, TritonOp.IS_NOT, TritonOp.ATTRIBUTE, TritonOp.OPAQUE) for part in parts
    ) and any(part.op in (TritonOp.LOAD, TritonOp.PROGRAM) for part in parts)


def _type_of(kernel: JitFunction, value: TritonValue) -> _Type | None:
    if value.op is TritonOp.LOAD:
        is_cast = value.args and any(
            each.op is TritonOp.CAST and tensors_of(each) for each in arithmetic_inputs(value.args[0])
        )
        return _elements_of(kernel, value.args[0]) if value.args and not is_cast else None
    position = 1 if value.op is TritonOp.CAST or value.callee == "zeros" else 2 if value.callee == "full" else None
    dtype = value.argument(position, "dtype") if position else None
    if (
        dtype
        and dtype.op is TritonOp.ATTRIBUTE
        and dtype.data == "element_ty"
        and dtype.args[0].op is TritonOp.ATTRIBUTE
    ):
        return _elements_of(kernel, dtype.args[0].args[0])
    name = dtype_name(dtype) if dtype else None
    return _Type(name, is_of_tensor=False) if name else None


def _elements_of(kernel: JitFunction, pointer: TritonValue) -> _Type | None:
    if len(tensors := tensors_of(pointer)) != 1:
        return None
    known = tensor_dtype(kernel, *tensors)
    return _Type(known or min(tensors), is_of_tensor=not known)


def _are_free(kernel: JitFunction, tensors: list[str]) -> bool:
    """Whether a launcher hands the tensors on as it got them, without asking for their types."""

    def asks(test: TritonValue, keys: set[int]) -> bool:
        return test.op is TritonOp.ATTRIBUTE and test.data == "dtype" and test.args[0].key in keys

    def is_free(launch: KernelLaunch) -> bool:
        passed = [launch.arguments[name] for name in tensors if name in launch.arguments]
        origins = [each.args[0] if each.callee == "contiguous" else each for each in passed]
        is_given = len({each.key for each in origins if each.op is TritonOp.PARAM}) == len(tensors)
        return is_given and not is_guarded(kernel.file.host, launch, [*passed, *origins], asks)

    # Beside a named type, a tensor is most likely meant to have that type.
    return len(tensors) == 2 and (not kernel.launches or any(map(is_free, kernel.launches)))
