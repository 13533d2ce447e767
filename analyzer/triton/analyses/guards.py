"""What is tested about a launcher's values: by itself, by the helpers that it calls, and by its callers."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping

from kernlint.analyzer.triton.ir.values import Trace, TritonOp, TritonValue, inputs
from kernlint.analyzer.triton.launches import HostCode, KernelLaunch
from kernlint.analyzer.triton.modules import statements_in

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
    tested = set(inputs(*trace.assertions, *trace.tests))

    def restricted(tests: list[TritonValue], keys: set[int]) -> bool:
        return bool(keys) and any(restricts(part, keys) for part in inputs(*tests))

    for call, helper, bound in host.helpers_of(trace):
        if tests := helper.by_key if call in tested else _refusals(host, helper):
            keys = {inner.key for inner in helper.by_key if any(_is_same(inner, each, bound) for each in values)}
            if restricted(tests, keys):
                return True
    callers = host.callers_of(trace)
    for caller, bound in callers:
        keys = {outer.key for outer in caller.by_key if any(_is_same(each, outer, bound) for each in values)}
        if not restricted([*caller.assertions, *caller.tests], keys):
            return False
    return bool(callers)


def _refusals(host: HostCode, helper: Trace) -> list[TritonValue]:
    """The tests by which a helper may stop the launch. Others only choose a tile or the like."""
    function = host.function_of(helper)
    can_raise = function is not None and any(isinstance(node, ast.Raise) for node in statements_in(function.body))
    return [*helper.assertions, *(helper.tests if can_raise else ())]


def _is_same(inner: TritonValue, outer: TritonValue, bound: Mapping[str, TritonValue]) -> bool:
    """Whether a value of a function is a value of its caller, given the call's arguments."""
    if inner.op is TritonOp.PARAM:
        return inner.data in bound and bound[inner.data].key == outer.key
    if inner.op is TritonOp.ITEM and inner.args[0].op is TritonOp.PARAM and inner.args[0].data in bound:
        passed, index = bound[inner.args[0].data], inner.args[1].number
        if passed.op is TritonOp.TUPLE and isinstance(index, int):
            return -len(passed.args) <= index < len(passed.args) and passed.args[index].key == outer.key
    return (
        inner.op is outer.op is not TritonOp.OPAQUE
        and (inner.data, len(inner.args)) == (outer.data, len(outer.args))
        and all(_is_same(first, second, bound) for first, second in zip(inner.args, outer.args, strict=True))
    )
