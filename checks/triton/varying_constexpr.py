"""A size that changes from call to call is a `tl.constexpr` or an autotuning key.

## Why it matters
Triton compiles one kernel for each value of a constexpr, and times every configuration again for each value of a
key. With a token or element count, that cost of seconds keeps coming back while the program serves requests.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, n: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, 0.0, mask=i < n)

def launch(x):
    clear[(triton.cdiv(x.numel(), 256),)](x, x.numel(), BLOCK=256)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, 0.0, mask=i < n)

def launch(x):
    clear[(triton.cdiv(x.numel(), 256),)](x, x.numel(), BLOCK=256)
```

## Not reported
Constants that set a shape or a branch; sizes of the model, such as heads, hidden size or a weight's dimensions; values
that are capped, asserted to be one of a few,
rounded to a power of two or divided into buckets of 1,024 tokens or more; the length of a flat table
that sizes neither the grid nor a result; kernels with no launch in sight. Keys that are the dimensions of a matrix, and
those of a tuner with a `strategy` that buckets them.

## Fix
Removes the annotation. Refused where a run-time `int32` would mean something else than Python's number: in a product
of constants, a float, a quotient or remainder that may be negative, or beside a narrower type. Also refused where it
would add a division to a loop. Verified through the launcher, by counting Triton's cache keys, comparing values and,
unless the target is Ascend or KL3, comparing the width of each load and store in PTX. Its speed on a device is
unmeasured. Keys have no fix.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.triton.analyses.divisions import division_of
from kernlint.analyzer.triton.analyses.specialization import NeedlessConstant, works_at_run_time
from kernlint.analyzer.triton.heuristics.counts import (
    Count,
    CountKind,
    VaryingCounts,
    is_fixed_constexpr,
    is_serving_count,
    is_the_workload,
)
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, inputs
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule

_ROWS_IN_A_BUCKET, _ELEMENTS_IN_A_BUCKET = 2**10, 2**16
_FEW = 64
_AT_MOST = (TritonOp.LT, TritonOp.LE, TritonOp.EQ, TritonOp.IN)
_MORE_THAN = (TritonOp.GT, TritonOp.GE, TritonOp.NE, TritonOp.NOT_IN)


@rule("varying-constexpr", Group.PERF)
def check(file: TritonFile) -> Iterator[Finding]:
    counts = VaryingCounts(file.host)
    for kernel in file.kernels:
        yield from _varying_constants(kernel, counts)
        yield from _varying_tuning_keys(kernel, counts)


def _varying_constants(kernel: JitFunction, counts: VaryingCounts) -> Iterator[Finding]:
    for name, parameter in kernel.parameters.items():
        if not kernel.is_constexpr(name) or assume(is_fixed_constexpr(name)):
            continue
        # Of the two tests, the cheaper goes first: looking for launches in other files is slow.
        if not kernel.is_launched_here and not works_at_run_time(parameter):
            continue
        guess = counts.passed_for(kernel, name)
        if not (count := assume(guess)) or not works_at_run_time(parameter) or _is_pinned(kernel, name, counts):
            continue
        if not _takes_few_values(kernel, name, count):
            yield Finding(
                parameter.span,
                f"`{parameter.label}` follows {count.kind}, so each new value compiles `{kernel.name}` again",
                related=[(count.value.span, "it comes from here")],
                help="make it an ordinary argument",
                subject=NeedlessConstant(kernel, parameter),
            ).relevant_if(guess)


def _takes_few_values(kernel: JitFunction, name: str, count: Count) -> bool:
    return _is_bucket(kernel, name, count) or _is_capped(kernel, count) or not assume(is_the_workload(kernel, count))


def _is_pinned(kernel: JitFunction, name: str, counts: VaryingCounts) -> bool:
    """Whether each launcher asserts that the counts in the argument have one of a few values: `assert n == 1`."""

    def varies(value: TritonValue, pinned: set[int]) -> bool:
        if value.key in pinned or not assume(counts.count_in(value)):
            return False
        parts = value.args[value.op is TritonOp.CHOICE :]
        return pinned.isdisjoint(each.key for each in inputs(*parts)) or any(varies(each, pinned) for each in parts)

    for launch in (each for each in kernel.launches if name in each.arguments):
        site = launch.site
        asserted = (
            each.asserted for each in site.checks if each.asserted and set(each.conditions) <= set(site.conditions)
        )
        if varies(launch.arguments[name], {value.key for test in asserted for value in _pinned_by(test)}):
            return False
    return True


def _pinned_by(test: TritonValue) -> Iterator[TritonValue]:
    if test.op is TritonOp.AND:
        yield from (value for part in test.args for value in _pinned_by(part))
    elif test.op is TritonOp.EQ:
        yield from (value for value, other in (test.args, test.args[::-1]) if other.number is not None)
    elif test.op in _AT_MOST:
        value, limit = test.args
        is_listed = limit.op is TritonOp.TUPLE and all(each.number is not None for each in limit.args)
        if is_listed or (limit.number is not None and limit.number <= _FEW):
            yield value


def _is_bucket(kernel: JitFunction, name: str, count: Count) -> bool:
    """Whether each launch divides the count by so large a constant that few values are left."""
    least = _ELEMENTS_IN_A_BUCKET if count.kind == CountKind.ELEMENTS else _ROWS_IN_A_BUCKET

    def is_coarse(value: TritonValue) -> bool:
        parts = [part for part in value.args if part.number is None]
        if value.op in (TritonOp.ADD, TritonOp.MUL) and len(parts) == 1 and not division_of(value):
            return is_coarse(parts[0])
        return (division := division_of(value)) is not None and (division[1].number or 0) >= least

    return all(map(is_coarse, kernel.arguments(name)))


def _is_capped(kernel: JitFunction, count: Count) -> bool:
    """Whether each launch is a special path for a few values: `if n <= 8`."""

    def narrows(test: TritonValue, holds: bool) -> bool:
        if test.op == (TritonOp.AND if holds else TritonOp.OR):
            return any(narrows(part, holds) for part in test.args)
        small = _AT_MOST if holds else _MORE_THAN
        return test.op in small and test.args[0].key == count.value.key and (test.args[1].number or 0) <= _FEW

    return all(any(narrows(*condition) for condition in launch.site.conditions) for launch in kernel.launches)


def _varying_tuning_keys(kernel: JitFunction, counts: VaryingCounts) -> Iterator[Finding]:
    """Keys that make the tuner time every configuration again for each new token or element count."""
    tuner = kernel.tuner
    if tuner is None or not kernel.is_benchmarked or tuner.option("strategy"):
        return
    for key in tuner.entries("key", 1) or ():
        name = key.name or ""
        guess = counts.passed_for(kernel, name)
        if (count := assume(guess)) is None or _is_bucket(kernel, name, count) or _is_pinned(kernel, name, counts):
            continue
        # `key=["M", "N", "K"]` is how a matrix product is meant to be tuned.
        is_elements = count.kind == CountKind.ELEMENTS and count.value in kernel.arguments(name)
        if is_elements or count.kind == CountKind.TOKENS or assume(is_serving_count(name)):
            yield Finding(
                key.span,
                f"the key `{name}` follows {count.kind}, so each new value tunes `{kernel.name}` again",
                related=[(count.value.span, "it comes from here")],
                help="drop the key, or key on the count rounded up to a power of two",
            ).relevant_if(guess)
