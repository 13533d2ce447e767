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
Adds the tensor to `reset_to_zero` if every launch allocates it as zeros for itself, and to `restore_value` otherwise.
Verified by running the launcher under Triton's own tuner, and comparing with a single run.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.shapes import is_allocation
from kernlint.analyzer.triton.decorators import Decorator
from kernlint.analyzer.triton.ir.accesses import PointerAccess, tensors_of
from kernlint.analyzer.triton.ir.affine import polynomial
from kernlint.analyzer.triton.ir.values import (
    COMPARISONS,
    DependsOn,
    TritonOp,
    TritonValue,
    bare,
    operands,
    parameters_in,
    reachable,
)
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule

_COMPOUNDING = frozenset({
    TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.DIV, TritonOp.FLOOR_DIV, TritonOp.XOR, TritonOp.INVERT,
    TritonOp.SHL, TritonOp.SHR, TritonOp.NEG, TritonOp.NOT,
    "exp", "exp2", "log", "log2", "sqrt", "rsqrt", "sin", "cos", "tanh", "sigmoid", "erf", "fma", "dot", "cumsum",
    "cumprod", "softmax", "flip", "pow",
})  # fmt: skip
_ROUNDING = frozenset({"floor", "ceil", "trunc", "round", "rint", "nearbyint", "fmod"})
"""Rounding to a grid, as in `floor(x * 100) / 100`, changes nothing the second time."""


@dataclass(frozen=True)
class Mutation:
    tensor: str
    access: PointerAccess


@dataclass(frozen=True)
class UnprotectedTuning:
    kernel: JitFunction
    mutations: list[Mutation]


@rule("autotune-mutates-input", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        if kernel.tuner and (tuning := _unprotected_tuning(kernel)):
            names = ", ".join(f"`{mutation.tensor}`" for mutation in tuning.mutations)
            yield Finding(
                kernel.tuner.span,
                f"tuning runs `{kernel.name}` many times, and each run updates {names} again",
                related=[(found.access.call.span, f"`{found.tensor}` is updated here") for found in tuning.mutations],
                help="list it in `restore_value`, or in `reset_to_zero` if it starts at zero",
                subject=tuning,
            )


def _unprotected_tuning(kernel: JitFunction) -> UnprotectedTuning | None:
    """The tensors that each of the tuner's trial runs changes again, and that nothing restores."""
    tuner = kernel.tuner
    if tuner is None or not kernel.is_benchmarked:
        return None
    restored, zeroed = tuner.names("restore_value", 4), tuner.names("reset_to_zero", 3)
    if restored is None or zeroed is None:
        return None
    found: dict[str, Mutation] = {}
    written: set[str] = set()
    stale: set[TritonValue] = set()
    for access in kernel.accesses:
        if access.kind == "load":
            # Scratch that this run has already written does not carry over from the last one.
            if not access.tensors & written:
                stale.add(access.call)
            continue
        for tensor in sorted(access.tensors - set(found)):
            names = _aliases(kernel, tensor)
            if not names & (restored | zeroed) and _compounds(kernel, access, names, stale, tensor in written):
                found[tensor] = Mutation(tensor, access)
        if access.kind == "store" and not _updates_in_place(access, stale) and access.tensors - written:
            written |= access.tensors
            # In a recurrence, the loads above this store read what its earlier trips wrote.
            stale -= {load for load in stale if access.site.in_loop and tensors_of(load.args[0]) & access.tensors}
    if not found or _may_have_a_hook(kernel, tuner):
        return None
    return UnprotectedTuning(kernel, list(found.values()))


def _may_have_a_hook(kernel: JitFunction, tuner: Decorator) -> bool:
    """A `pre_hook` can reset the tensors. It may be in the decorator, or in what that names."""
    module = kernel.module
    pending: list[ast.AST] = [tuner.node]
    followed: set[str] = set()
    for root in pending:
        for node in ast.walk(root):
            if isinstance(node, ast.keyword) and node.arg == "pre_hook":
                return True
            if isinstance(node, ast.Name) and node.id not in followed:
                followed.add(node.id)
                pending += filter(None, [module.definitions.get(node.id), *module.assignments.get(node.id, ())])
    return False


def _aliases(kernel: JitFunction, tensor: str) -> set[str]:
    """The parameters that some launch gives the same tensor."""
    names = {tensor}
    for launch in kernel.launches:
        passed = launch.arguments.get(tensor)
        names.update(
            name for name, value in launch.arguments.items() if value is passed and value.op is not TritonOp.CONST
        )
    return names


def _updates_in_place(store: PointerAccess, stale: set[TritonValue]) -> bool:
    sources = reachable([store.stored] if store.stored else [], _data_operands)
    return any(value in stale and polynomial(value.args[0]) == polynomial(store.pointer) for value in sources)


def _data_operands(value: TritonValue) -> tuple[TritonValue, ...]:
    if value.op in (TritonOp.LOAD, TritonOp.ATTRIBUTE):
        return ()
    parts = operands(value)
    parts = parts[1:] if value.op is TritonOp.CHOICE or value.callee == "where" else parts
    return tuple(part for part in parts if part.origin & (DependsOn.MEMORY | DependsOn.LOOP))


def _compounds(
    kernel: JitFunction, access: PointerAccess, names: set[str], stale: set[TritonValue], initialised: bool
) -> bool:
    if access.stored is None or _is_off_while_tuning(kernel, access):
        return False
    passed = [value for name in access.tensors for value in kernel.arguments(name)]
    if len(names) == 1 and passed and all(is_allocation(value) and "empty" in value.callee for value in passed):
        return False
    if access.kind != "store":
        return access.kind in ("atomic_add", "atomic_xor") and not initialised
    sources = list(reachable([access.stored], _data_operands))
    rounded = reachable([value for value in sources if value.callee in _ROUNDING], _data_operands)
    if any(value in stale and tensors_of(value.args[0]) & names for value in rounded):
        return False
    if any(map(_is_factor_up_to_one, sources)):
        return False
    arithmetic = [value for value in sources if value.operation in _COMPOUNDING and not _only_selects(value)]
    own = {value for value in reachable(arithmetic, _data_operands) if value in stale}
    if len(names) > 1:
        return any(tensors_of(load.args[0]) & names for load in own)
    return _updates_in_place(access, own)


def _only_selects(value: TritonValue) -> bool:
    """Whether arithmetic only picks a value, as `x * (x > 0)` and the negation in `where(x < 0, -x, x)` do."""
    if value.op is TritonOp.MUL:
        return any(bare(part).op in COMPARISONS for part in value.args)
    return value.op is TritonOp.NEG and all(
        user.callee == "where" and value.args[0] in user.args[0].args and value.args[0] in user.args
        for user in value.users
    )


def _is_factor_up_to_one(value: TritonValue) -> bool:
    """`where(norm > limit, limit / norm, 1)` scales a tensor down to a limit, and leaves it there."""
    is_clamp = value.callee in ("where", "minimum") and any(part.op is TritonOp.DIV for part in value.args)
    return is_clamp and any(part.number == 1 for part in value.args)


def _is_off_while_tuning(kernel: JitFunction, access: PointerAccess) -> bool:
    """An atomic behind `SPLIT_K == 1` may never run; only configurations that are written out can tell."""
    if access.kind == "store":
        return False
    for test, _ in access.site.conditions:
        for name in parameters_in(test) if not test.origin and test.op in COMPARISONS else ():
            values = [config[name] for config in kernel.configs or () if name in config] + kernel.arguments(name)
            if not any((value.number or 0) > 1 for value in values):
                return True
    return False
