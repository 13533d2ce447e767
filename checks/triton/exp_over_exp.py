"""An exponential that can overflow is divided by a sum that holds it too.

## Why it matters
`exp` is infinite past 88.7 in `float32`, and infinity over infinity is NaN. A hand-written tanh, sigmoid or softmax
then returns NaN for a large input, where the true result is close to 1.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def squash(x, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i)
    tl.store(x + i, (tl.exp(2 * v) - 1) / (tl.exp(2 * v) + 1))
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def squash(x, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i)
    tl.store(x + i, 2 * tl.sigmoid(2 * v) - 1)
```

## Not reported
Exponents that are clamped, made negative, or have another value subtracted, such as a maximum; quotients that a
`tl.where` replaces; `1 / (1 + exp(-x))`, which goes to 0.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue, arithmetic_inputs, reachable
from kernlint.analyzer.triton.model import TritonFile
from kernlint.checks.registry import Group, rule

_OVERFLOWS_AT = {"exp": "88.7", "fast_expf": "88.7", "exp2": "128"}
_KEEPS_INFINITY = frozenset(
    {TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.NEG, TritonOp.CAST, TritonOp.VIEW, "sum"}
)


@rule("exp-over-exp", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels if b"exp" in file.source.data else ():
        for quotient in kernel.trace.values:
            if quotient.operation not in (TritonOp.DIV, "fdiv", "div_rn", "fast_dividef") or len(quotient.args) < 2:
                continue
            below = {power.key for power in _exponentials(quotient.args[1])}
            shared = [power for power in _exponentials(quotient.args[0]) if power.key in below] if below else []
            power = next((power for power in shared if _is_unbounded(power.args[0])), None)
            if power and not _is_replaced(quotient):
                yield Finding(
                    quotient.span,
                    f"this is infinity over infinity, so NaN, once `{power.args[0].label}` "
                    f"passes {_OVERFLOWS_AT[power.callee]}",
                    related=[(power.span, "this is in both the dividend and the divisor")],
                    help="use `tl.sigmoid` or a library's `tanh`, or subtract the largest exponent first",
                )


def _exponentials(value: TritonValue) -> list[TritonValue]:
    parts = reachable([value], lambda part: part.args if part.operation in _KEEPS_INFINITY else ())
    return [part for part in parts if part.callee in _OVERFLOWS_AT and part.args]


def _is_unbounded(exponent: TritonValue) -> bool:
    """Whether it is data that has only been scaled, added to other data, or shifted by a constant."""
    op, args = exponent.op, exponent.args
    if exponent.operation in (TritonOp.LOAD, TritonOp.PARAM, "dot"):
        return bool(exponent.origin)
    if op in (TritonOp.CAST, TritonOp.VIEW, TritonOp.NEG, TritonOp.DIV):
        return _is_unbounded(args[0]) and not (op is TritonOp.DIV and args[1].origin & DependsOn.MEMORY)
    data = [part for part in args if part.origin & DependsOn.MEMORY] or [part for part in args if part.origin]
    if op is TritonOp.MUL:
        return bool(data) and all(map(_is_unbounded, data)) and not (len(data) == 2 and data[0].key == data[1].key)
    if op in (TritonOp.ADD, TritonOp.SUB) and len(data) == 1:
        return _is_unbounded(data[0])
    if op is not TritonOp.ADD:
        return False
    # `x + 0.044715 * x * x * x`, as in GELU.
    is_cubic = any(
        b.op is TritonOp.MUL and a in arithmetic_inputs(b) and _is_unbounded(a) for a, b in (args, args[::-1])
    )
    return is_cubic or all(part.op is not TritonOp.NEG and _is_unbounded(part) for part in data)


def _is_replaced(quotient: TritonValue) -> bool:
    later = reachable([quotient], lambda value: value.users if value is quotient or value.op in _KEEPS_INFINITY else ())
    loads = {value for value in arithmetic_inputs(quotient) if value.op in (TritonOp.LOAD, TritonOp.PARAM)}
    tests = (value.args[0] for value in later if value.callee == "where" and value.args)
    return any(
        part in loads and (part.op is TritonOp.LOAD or not quotient.origin & DependsOn.MEMORY)
        for part in arithmetic_inputs(*tests)
    )
