"""What each parameter is for, judged from how the kernel uses it. Generated launches start from this."""

from __future__ import annotations

from typing import Any

from kernlint.analyzer.triton.analyses.bounds import Bound, bounds_in
from kernlint.analyzer.triton.analyses.dtypes import tensor_dtype
from kernlint.analyzer.triton.analyses.shapes import is_allocation
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.values import (
    COMPARISONS,
    Condition,
    TritonOp,
    TritonValue,
    arithmetic_inputs,
    parameters_in,
)
from kernlint.analyzer.triton.model import JitFunction

_BITWISE = frozenset({TritonOp.AND, TritonOp.OR, TritonOp.XOR, TritonOp.SHL, TritonOp.SHR})


class Roles:
    def __init__(self, kernel: JitFunction) -> None:
        self.kernel = kernel
        trace, accesses = kernel.trace, kernel.accesses
        self.bounds: list[Bound] = [bound for access in accesses for bound, _ in bounds_in(access.mask)]
        self.tensors = {tensor for access in accesses for tensor in access.tensors}
        self.tensors |= {name for name, value in kernel.parameters.items() if _has_attributes(value)}
        self.tiles = parameters_in(*(value for value in trace.by_key if value.op is TritonOp.LANES))
        trips = [value for value in trace.by_key if value.op is TritonOp.TRIP]
        tests = [value for value in trace.by_key if value.op in COMPARISONS and value.origin]
        divisions = [
            value for value in trace.by_key if value.op in (TritonOp.FLOOR_DIV, TritonOp.MOD) or value.callee == "cdiv"
        ]
        self.sizes = parameters_in(*trips, *tests, *divisions) - self.tensors
        self.stepped_over = parameters_in(*(trip.args[1] for trip in trips if trip.args[2].number != 1))
        addresses = [access.pointer for access in accesses]
        self.strides = _multipliers(addresses) - self.sizes - self.tiles - self.tensors
        self.in_addresses = parameters_in(*addresses)
        self.dtypes = {value.args[1].data for value in trace.by_key if value.op is TritonOp.CAST}
        self.dtypes |= {dtype.data for call in trace.calls if (dtype := call.argument(None, "dtype"))}
        self.flags = {name for name in parameters_in(*trace.tests) if kernel.is_constexpr(name)}
        settings = (test for test in arithmetic_inputs(*trace.tests) if test.op in COMPARISONS and not test.origin)
        self.compared_with_one = parameters_in(*(test for test in settings if test.args[1].number == 1))
        """Such as the number of splits, where 1 takes the simplest path."""
        random_numbers = (call for call in trace.calls if call.callee.startswith(("rand", "philox")))
        self.seeds = parameters_in(*random_numbers)
        """The seeds and counters of random numbers, which must be integers."""
        bits = [
            part for value in trace.by_key if value.op in _BITWISE for part in value.args if part.op is TritonOp.LOAD
        ]
        indices = set(
            arithmetic_inputs(*addresses, *trips, *bits, *(v for b in self.bounds for v in b.values_in(b.limit)))
        )
        self._index_tensors = {name for access in accesses if access.call in indices for name in access.tensors}

    def dtype(self, tensor: str) -> str:
        known = tensor_dtype(self.kernel, tensor)
        if known in ("int8", "uint8", "int16", "int32", "int64"):
            return known
        return "int32" if tensor in self._index_tensors or known == "bool" else "float32"

    def starts_at_zero(self, tensor: str) -> bool:
        passed = self.kernel.arguments(tensor)
        return bool(passed) and all(is_allocation(value) and "zeros" in value.callee for value in passed)


def _has_attributes(parameter: TritonValue) -> bool:
    return any(user.op is TritonOp.ATTRIBUTE and user.data in ("dtype", "type") for user in parameter.users)


def _multipliers(addresses: list[TritonValue]) -> set[str]:
    products = [value for value in arithmetic_inputs(*addresses) if value.op is TritonOp.MUL]
    return {
        value.data
        for p in products
        for value in affine.atoms_of(p.trace, affine.polynomial(p))
        if value.op is TritonOp.PARAM
    }


def arguments_to_reach(conditions: tuple[Condition, ...]) -> dict[str, Any]:
    """Flags that steer a run into a branch."""
    wanted: dict[str, Any] = {}
    pending = list(conditions)
    for test, holds in pending:
        first = test.args[0] if test.args else test
        if test.op is TritonOp.PARAM:
            wanted[test.data] = holds
        elif test.op is TritonOp.NOT:
            pending.append((first, not holds))
        elif test.op in (TritonOp.AND, TritonOp.OR):
            pending += [(part, holds) for part in test.args]
        elif (
            first.op is TritonOp.PARAM
            and test.op in (TritonOp.EQ, TritonOp.NE, TritonOp.IS, TritonOp.IS_NOT)
            and test.args[1].op is TritonOp.CONST
        ):
            constant = test.args[1]
            if holds == (test.op in (TritonOp.EQ, TritonOp.IS)):
                wanted[first.data] = constant.data
            elif constant.number is not None and not first.origin:
                wanted.setdefault(first.data, constant.number + 1)
    return wanted
