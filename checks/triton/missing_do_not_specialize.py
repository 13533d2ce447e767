"""A kernel is specialised on arguments that change between calls, on a target where that is costly.

## Why it matters
Triton keeps one binary for each combination of argument classes: an integer is 1, a multiple of 16 or neither, and a
pointer is aligned or not. On KL3 a change of class reloads the kernel, which takes 10 to 30 ms and dwarfs a copy; the
rule reports the pointers and integers of kernels that only move data or use `tle.dsa`. On Ascend each class costs a
compile of seconds; the rule reports integers that follow the batch, token or sequence count.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def copy(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i, mask=i < n), mask=i < n)

def launch(x, y):
    copy[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), BLOCK=256)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit(do_not_specialize=["x", "y", "n"])
def copy(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i, mask=i < n), mask=i < n)

def launch(x, y):
    copy[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), BLOCK=256)
```

## Not reported
CUDA and unknown targets, where specialisation buys wide loads (see `specialized-count`); jit functions that are never
launched; floats and literals; the stride of the innermost axis; arguments that the kernel needs as constants;
counts that also set a `tl.constexpr`, and so compile the kernel anyway.

## Fix
Adds the names to `do_not_specialize`, less those where the code may rely on Triton making a 1 a constant, as in
`(n - 2) // 2`. No value can change, so it is verified without a run.
"""

from collections.abc import Iterator
from functools import partial

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.targets import CHIPS
from kernlint.analyzer.triton.analyses.specialization import SpecializedArguments, specialized_arguments
from kernlint.analyzer.triton.heuristics.callers import is_float
from kernlint.analyzer.triton.heuristics.counts import CountKind, VaryingCounts, is_serving_count, may_be_a_count
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.values import (
    DependsOn,
    TritonOp,
    TritonValue,
    alternatives,
    bare,
    inputs,
    parameters_in,
    reachable,
)
from kernlint.analyzer.triton.launches import KernelLaunch
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule


@rule("missing-do-not-specialize", Group.PERF, targets=("kl3", *(chip.name for chip in CHIPS)))
def check(file: TritonFile) -> Iterator[Finding]:
    on_kl3 = file.family == "kl3"
    counts = VaryingCounts(file.host)
    for kernel in file.kernels:
        unlisted = (
            _in_data_mover(kernel) if on_kl3 else specialized_arguments(kernel, partial(is_count, kernel, counts))
        )
        if unlisted:
            guess = None if on_kl3 else counts.passed_for(kernel, unlisted.names[0])
            cost = "loaded" if on_kl3 else "compiled"
            yield Finding(
                kernel.jit.span,
                f"`{kernel.name}` is {cost} again when the alignment of {unlisted.label} changes",
                related=[(kernel.launches[0].site.call.span, "launched here")],
                help="list these arguments in `do_not_specialize`",
                subject=unlisted,
            ).relevant_if(guess)


def is_count(kernel: JitFunction, counts: VaryingCounts, name: str) -> bool:
    """Whether a parameter seems to be an integer that follows the number of sequences, tokens or rows."""
    if any(name in access.tensors for access in kernel.accesses) or not assume(may_be_a_count(name)):
        return False
    count = assume(counts.passed_for(kernel, name))
    if count is None or all(_also_sets_a_constant(kernel, launch, name) for launch in kernel.launches):
        return False
    return count.kind != CountKind.ELEMENTS or bool(assume(is_serving_count(name)))


def _also_sets_a_constant(kernel: JitFunction, launch: KernelLaunch, name: str) -> bool:
    """Whether each value of an argument compiles the kernel anyway, as a term or a factor of a constexpr."""
    constants = (
        value for key, value in launch.arguments.items() if key in kernel.parameters and kernel.is_constexpr(key)
    )
    parts = reachable(
        constants, lambda part: part.args if part.op in (TritonOp.ADD, TritonOp.SUB, TritonOp.MUL) else ()
    )
    return name in launch.arguments and any(part.key == launch.arguments[name].key for part in parts)


def _in_data_mover(kernel: JitFunction) -> SpecializedArguments | None:
    """The pointers and integers of a launched kernel that only moves data or uses `tle.dsa`."""
    copies = [call for call in kernel.trace.calls if call.callee == "dsa.copy"]
    if not (copies or _only_moves_data(kernel)) or not kernel.launches:
        return None
    addresses = [access.pointer for access in kernel.accesses]
    addresses += [side for copy in copies for side in copy.args[:2] if tensors_of(side)]
    masks = [access.mask for access in kernel.accesses if access.mask]
    extents = [extent for copy in copies for extent in copy.args[2:]]
    used = inputs(*addresses, *masks, *extents, *kernel.trace.tests)
    indexing = {value.data for value in used if value.op is TritonOp.PARAM}
    inner_strides = {name for address in addresses for name in _innermost_strides(address)}

    def is_wanted(name: str) -> bool:
        passed = kernel.arguments(name)
        is_unused_integer = not kernel.parameters[name].users and not assume(is_float(name))
        varies = any(value.op is not TritonOp.CONST for value in passed) if passed else not kernel.default(name)
        return name not in inner_strides and (name in indexing or is_unused_integer) and varies

    return specialized_arguments(kernel, is_wanted)


def _only_moves_data(kernel: JitFunction) -> bool:
    stored = [access.stored for access in kernel.accesses if access.stored]
    atomic = any(access.kind.startswith("atomic") for access in kernel.accesses)
    return bool(stored) and not atomic and all(map(_is_moved, stored))


def _is_moved(value: TritonValue) -> bool:
    for option in alternatives(bare(value)):
        option = bare(option)
        if option.callee in ("trans", "reshape", "permute", "where"):
            if not any(map(_is_moved, option.args[option.callee == "where" :])):
                return False
        elif option.op is not TritonOp.LOAD:
            return False
    return True


def _innermost_strides(address: TritonValue) -> set[str]:
    total = affine.polynomial(address)
    strides = [affine.stride_along(total, atom) for atom in affine.lane_atoms(total) if atom[1] == 0]
    values = [value for stride in strides for value in affine.atoms_of(address.trace, stride)]
    return parameters_in(*(value for value in values if value.origin == DependsOn.ARGUMENT))
