"""What is tested about a launcher's values: by itself, by the helpers that it calls, and by its callers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from kernlint.analyzer.triton.ir.values import Trace, TritonOp, TritonValue, inputs
from kernlint.analyzer.triton.launches import HostCode, KernelLaunch

Restricts = Callable[[TritonValue, set[int]], bool]
"""Whether a part of a test restricts one of the values with these keys."""


def is_guarded(host: HostCode, launch: KernelLaunch, values: Iterable[TritonValue], restricts: Restricts) -> bool:
    values = list(values)
    keys = {value.key for value in values}
    return any(restricts(part, keys) for part in inputs(*launch.checks)) or is_guarded_around(host, values, restricts)


def is_guarded_around(host: HostCode, values: list[TritonValue], restricts: Restricts) -> bool:
    """By a helper that is handed the values, or by every caller. All the values belong to one host function."""
    if not values:
        return False
    trace = values[0].trace
    for helper, bound in host.helpers_of(trace):
        keys = {inner.key for inner in helper.by_key if any(_is_same(inner, value, bound) for value in values)}
        if _tests(helper, keys, restricts):
            return True
    callers = host.callers_of(trace)
    return bool(callers) and all(
        _tests(
            caller, {outer.key for outer in caller.by_key if any(_is_same(v, outer, bound) for v in values)}, restricts
        )
        for caller, bound in callers
    )


def mentions(test: TritonValue, keys: set[int]) -> bool:
    """The loosest `Restricts`."""
    return test.key in keys


def _tests(trace: Trace, keys: set[int], restricts: Restricts) -> bool:
    return bool(keys) and any(restricts(part, keys) for part in inputs(*trace.assertions, *trace.tests))


def _is_same(inner: TritonValue, outer: TritonValue, bound: Mapping[str, TritonValue]) -> bool:
    """Whether a value of a function is a value of its caller, given the call's arguments."""
    if inner.op is TritonOp.PARAM:
        return inner.data in bound and bound[inner.data].key == outer.key
    return (
        inner.op is outer.op is not TritonOp.OPAQUE
        and (inner.data, len(inner.args)) == (outer.data, len(outer.args))
        and all(_is_same(first, second, bound) for first, second in zip(inner.args, outer.args, strict=True))
    )
