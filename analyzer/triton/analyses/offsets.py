"""Products that are computed in 32 bits or fewer on their way into an address."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.symbolic.scalars import INT32, ScalarType
from kernlint.analyzer.triton.analyses.integers import IntegerTypes, LargestValues
from kernlint.analyzer.triton.analyses.shapes import merges_dimensions, rank_at, stride_of
from kernlint.analyzer.triton.ir.accesses import PointerAccess, is_block_pointer, tensors_of
from kernlint.analyzer.triton.ir.values import (
    DependsOn,
    TritonOp,
    TritonValue,
    arithmetic_inputs,
    bare,
    operands,
    reachable,
)
from kernlint.analyzer.triton.launches import KernelLaunch
from kernlint.analyzer.triton.model import JitFunction

_ADDITIVE = frozenset({TritonOp.ADD, TritonOp.SUB, TritonOp.VIEW, TritonOp.CARRIED, TritonOp.RESULT})
_GROWS_WITH_ALL = frozenset({TritonOp.ADD, TritonOp.MUL, TritonOp.VIEW, TritonOp.CARRIED, TritonOp.RESULT, "maximum"})
_GROWS_WITH_FIRST = frozenset({TritonOp.SUB, TritonOp.FLOOR_DIV, TritonOp.CAST})
_SELECTS = frozenset({TritonOp.CHOICE, "where"})
_MAX_LAUNCHES = 4
_SHORT_STRIDE = 64
_STRIDES = re.compile(r"\w+\.stride\(\)")


@dataclass(frozen=True)
class NarrowProduct:
    kernel: JitFunction
    product: TritonValue
    access: PointerAccess
    growing: list[TritonValue]
    """The factors that follow a program id, a loop counter or a load."""
    scales: list[TritonValue]
    """The factors that are the same in every program and lane."""
    cast: TritonValue | None
    """A cast to 64 bits that is applied after the multiplication."""
    is_scaled_again: bool
    """It is a factor of a wider product, so it counts rows rather than elements."""
    largest: int
    """0 if unknown."""
    untyped_tensors: list[str]
    """It is narrow only if the elements of these are."""
    type: ScalarType

    @property
    def loaded_index(self) -> TritonValue | None:
        return next((index for index in self.growing if grows_with(index, (TritonOp.LOAD,))), None)

    @property
    def index(self) -> TritonValue:
        """The factor to widen."""
        return self.loaded_index or self.growing[0]


def narrow_products(kernel: JitFunction, *, skip_small: bool) -> list[NarrowProduct]:
    """`skip_small` leaves out most products of which nothing says that they are large, and is much faster."""
    search = _OffsetSearch(kernel, skip_small)
    for access in filter(search.may_concern, kernel.accesses):
        if tests_the_range([test for test, _ in access.site.conditions]):
            continue
        pointer = access.pointer
        while is_block_pointer(pointer) and pointer.args:
            pointer = pointer.argument(0, "base") or pointer.args[0]
        search.visit(pointer, access)
    return search.found


def tests_the_range(tests: list[TritonValue]) -> bool:
    """Whether one of the tests has the largest 32-bit integer in it."""
    return any(value.number in (INT32.high, INT32.high + 1) for value in arithmetic_inputs(*tests))


def merged_extents(kernel: JitFunction) -> set[str]:
    """The parameters that a launcher in the kernel's file computes from any number of dimensions."""
    launches = kernel.launches if kernel.is_launched_here else []
    return {name for launch in launches for name, value in launch.arguments.items() if merges_dimensions(value)}


def _sized_launches(kernel: JitFunction) -> list[LargestValues]:
    """Each launch that may say how large an offset gets: through `bounds`, or through a literal size."""
    bounds = kernel.file.options.bounds
    launches = kernel.launches if bounds or kernel.is_launched_here else []
    found = [LargestValues(kernel, launch) for launch in launches[:_MAX_LAUNCHES]]
    return (found or [LargestValues(kernel, None)]) if bounds else [each for each in found if each.bounds_the_grid]


def factors_in(product: TritonValue) -> list[TritonValue]:
    parts = reachable([product], lambda part: part.args if part.op in (TritonOp.MUL, TritonOp.VIEW) else ())
    return [part for part in parts if part.op not in (TritonOp.MUL, TritonOp.VIEW)]


def is_scaled_twice(value: TritonValue) -> bool:
    """`program * size * stride`, or `(program * size + lanes) * stride` with a size that is no constant."""
    if value.op is not TritonOp.MUL or not (value.origin & DependsOn.PROGRAM and value.origin & DependsOn.ARGUMENT):
        return False
    factors = factors_in(value)
    return len(factors) > 2 or has_run_time_chunks(factors)


def has_run_time_chunks(indices: list[TritonValue]) -> bool:
    """Whether one of the indices has a term `program * size`, where the size is an ordinary argument."""
    terms = (factors_in(term) for term in reachable(indices, summands) if term.op is TritonOp.MUL)
    return any(
        any(bare(each).op is TritonOp.PROGRAM for each in factors)
        and any(each.op is TritonOp.PARAM and each.origin for each in factors)
        for factors in terms
    )


class _OffsetSearch:
    def __init__(self, kernel: JitFunction, skip_small: bool) -> None:
        self.found: list[NarrowProduct] = []
        self._kernel = kernel
        self._types = IntegerTypes(kernel)
        self._types_if_loads_are_narrow = IntegerTypes(kernel, unknown_load=INT32)
        self._seen: set[TritonValue] = set()
        self._launches = _sized_launches(kernel)
        casts = [value for value in kernel.trace.by_key if value.op is TritonOp.CAST and self._types.is_wide(value)]
        self._widens = any(cast.args[0].op is not TritonOp.PROGRAM for cast in casts)
        may_be_large = self._launches or merged_extents(kernel) or (casts and kernel.is_launched_here)
        self._wants_all = bool(may_be_large) or not skip_small or any(map(is_scaled_twice, kernel.trace.by_key))

    def may_concern(self, access: PointerAccess) -> bool:
        return self._widens or self._is_wanted(access.pointer, None)

    def visit(self, address: TritonValue, access: PointerAccess) -> None:
        # With each value go the widening cast above it, if any, and whether a wide product lies above it.
        pending: list[tuple[TritonValue, TritonValue | None, bool]] = [(address, None, False)]
        while pending:
            value, cast, scaled = pending.pop()
            if value in self._seen or not value.origin & DependsOn.INDEX:
                continue
            self._seen.add(value)
            if parts := summands(value):
                pending += [(part, cast, scaled) for part in parts]
            elif value.op is TritonOp.CAST and self._types.is_wide(value):
                pending.append((value.args[0], value, scaled))
            elif value.op is TritonOp.MUL:
                may_be_narrow = self._is_wanted(value, cast) and self._types_if_loads_are_narrow.is_narrow(value)
                if may_be_narrow:
                    self._record(value, access, cast, scaled)
                if not (may_be_narrow and self._types.is_narrow(value)):
                    pending += [(part, None, True) for part in value.args]

    def _is_wanted(self, value: TritonValue, cast: TritonValue | None) -> bool:
        """A quick test of whether a product may be large, which spares most kernels the search for their launches."""
        return bool(cast or self._wants_all or value.origin & DependsOn.MEMORY)

    def _record(self, product: TritonValue, access: PointerAccess, cast: TritonValue | None, scaled: bool) -> None:
        factors = factors_in(product)
        scales = [factor for factor in factors if not factor.origin & DependsOn.INDEX]
        growing = [
            factor for factor in factors if grows_with(factor, (TritonOp.PROGRAM, TritonOp.COUNTER, TritonOp.LOAD))
        ]
        if growing:
            largest = max((_largest(launch, product, scales) for launch in self._launches), default=0)
            untyped, kind = self._untyped_tensors(product), self._types.of(product) or INT32
            self.found.append(
                NarrowProduct(self._kernel, product, access, growing, scales, cast, scaled, largest, untyped, kind)
            )

    def _untyped_tensors(self, product: TritonValue) -> list[str]:
        def untyped_operands(value: TritonValue) -> list[TritonValue]:
            operands = () if value.op is TritonOp.LOAD else value.args
            return [operand for operand in operands if self._types.of(operand) is None]

        untyped = reachable([] if self._types.of(product) else [product], untyped_operands)
        return sorted(
            {
                name
                for value in untyped
                if value.op is TritonOp.LOAD and value.args
                for name in tensors_of(value.args[0])
            }
        )


def _largest(launch: LargestValues, product: TritonValue, scales: list[TritonValue]) -> int:
    # An argument that does not fit in 32 bits arrives in 64, and widens the product.
    return 0 if any((launch.of(scale) or 0) > INT32.high for scale in scales) else launch.of(product) or 0


def summands(value: TritonValue) -> tuple[TritonValue, ...]:
    if value.op is TritonOp.CHOICE:
        return value.args[1:]
    return operands(value) if value.op in _ADDITIVE else ()


def grows_with(index: TritonValue, sources: tuple[TritonOp, ...]) -> bool:
    """Whether the index follows one of these kinds of value, with nothing like `%` on the way to keep it small."""
    return any(part.op in sources for part in _unbounded_parts(index))


def _unbounded_parts(index: TritonValue) -> Iterator[TritonValue]:
    def step(value: TritonValue) -> tuple[TritonValue, ...]:
        operation = value.operation
        if operation in _GROWS_WITH_ALL:
            return value.args
        if operation in _SELECTS:
            return value.args[1:]
        return value.args[:1] if value.op in _GROWS_WITH_FIRST else ()

    return reachable([index], step)


def is_innermost(kernel: JitFunction, stride: TritonValue) -> bool:
    """Whether each launch passes a small literal for it, or the last of several strides of a tensor."""
    given = [place for launch in kernel.launches for each in launch.arguments.values() if (place := stride_of(each))]

    def is_last(value: TritonValue) -> bool:
        tensor, axis = stride_of(value) or (None, None)
        if axis is None:
            return value.number is not None and value.number < _SHORT_STRIDE
        return axis == -1 or 0 < axis == max((at or 0 for other, at in given if other is tensor), default=0)

    passed = kernel.options_for(stride) if stride.op is TritonOp.PARAM else []
    if not passed and stride.op is TritonOp.PARAM and kernel.launches:
        return all(stride.data in _last_unpacked_strides(kernel, launch) for launch in kernel.launches)
    # Literals may stand in for the strides of an absent tensor.
    return bool(passed) and all(map(is_last, [each for each in passed if each.number is None] or passed))


def _last_unpacked_strides(kernel: JitFunction, launch: KernelLaunch) -> Iterator[str]:
    """The parameters that take the last of several strides in `*x.stride()`, for as long as the ranks are known."""
    call, taken = launch.site.call, 0
    assert isinstance(call.node, ast.Call)
    for node, value in zip(call.node.args, call.positional[1:], strict=False):
        rank: int | None = 1
        if isinstance(node, ast.Starred):
            is_strides = _STRIDES.fullmatch(ast.unparse(node.value))
            rank = rank_at(launch.site, value.args[0]) if is_strides and value.args else None
        if rank is None:
            return
        taken += rank
        if rank > 1:
            yield from kernel.parameter_names[taken - 1 : taken]
