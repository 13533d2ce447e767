"""Why a narrow product in an address may overflow: from what is proved, and failing that from guesses."""

import math
from collections.abc import Container
from enum import Enum, auto

from kernlint.analyzer.symbolic.facts import Fact, proved
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.symbolic.scalars import INT32
from kernlint.analyzer.triton.analyses.integers import IntegerTypes
from kernlint.analyzer.triton.analyses.offsets import (
    NarrowProduct,
    factors_in,
    grows_with,
    has_run_time_chunks,
    is_innermost,
    is_scaled_twice,
    merged_extents,
    summands,
    tests_the_range,
)
from kernlint.analyzer.triton.heuristics.strides import (
    allows_large_tensors,
    holds_int32,
    is_long_step,
    is_rarely_large,
    is_stride,
    reaches_far,
    runs_along_a_long_axis,
)
from kernlint.analyzer.triton.ir.accesses import PointerAccess
from kernlint.analyzer.triton.ir.lanes import lanes
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue, arithmetic_inputs, bare, reachable

_SMALLEST_TILE = 64
_MODEST_INDEX = 2048


class Risk(Enum):
    KNOWN_LARGE = auto()
    SHORT_INDEX = auto()
    """The product has 8 or 16 bits."""
    LATE_CAST = auto()
    LOADED_INDEX = auto()
    HALF_WIDENED = auto()
    """The address is 64 bits wide along another axis, but not along the tensor's first."""
    ANY_SHAPE = auto()
    """The launcher folds a tensor of any rank into a few extents, and the product spans them all."""
    CHUNKED = auto()
    """Each program skips a whole chunk of strided rows."""
    PROGRAM_INDEX = auto()
    """Nothing says that the tensor is large."""


LIKELY = frozenset(Risk) - {Risk.PROGRAM_INDEX}


def assess(found: NarrowProduct, wanted: Container[Risk]) -> tuple[Risk | None, list[Fact[bool]]]:
    """Why a product may overflow, if for a wanted reason, and the facts that say so. Guesses are the last resort."""
    certain = _RiskAssessment(found, accepts_guesses=False).risk(LIKELY)
    if certain:
        return certain if certain in wanted else None, []
    guessing = _RiskAssessment(found, accepts_guesses=True)
    return guessing.risk(wanted), guessing.relied_on


class _RiskAssessment:
    def __init__(self, found: NarrowProduct, *, accepts_guesses: bool) -> None:
        self.relied_on: list[Fact[bool]] = []
        self._found = found
        self._kernel = found.kernel
        self._accepts_guesses = accepts_guesses

    def _holds(self, fact: Fact[bool]) -> bool:
        holds = bool(assume(fact) if self._accepts_guesses else proved(fact))
        if holds:
            self.relied_on.append(fact)
        return holds

    def risk(self, wanted: Container[Risk]) -> Risk | None:
        found = self._found
        is_cast_at_once = found.cast is not None and found.cast.args[0] is found.product
        if not all(self._holds(holds_int32(name, is_cast_at_once)) for name in found.untyped_tensors):
            return None
        risk = self._cause()
        return risk if risk and risk in wanted and self._is_unchecked() else None

    def _cause(self) -> Risk | None:
        found = self._found
        cast, scaled, loaded = found.cast, found.is_scaled_again, found.loaded_index
        if found.type.bits < INT32.bits:
            return Risk.SHORT_INDEX if self._outgrows_its_type() else None
        if found.largest:
            return Risk.KNOWN_LARGE if found.largest > INT32.high else None
        if cast and not loaded and not self._holds(reaches_far(self._kernel, found.scales)):
            return None
        if cast and scaled and not any(self._holds(is_stride(each, self._passed(each))) for each in found.scales):
            return None
        if cast and ((not scaled and self._is_flat_index()) or self._has_long_step()):
            return Risk.LATE_CAST
        if loaded and not scaled and _selects_rows(loaded, found.access) and self._has_long_step():
            return Risk.LOADED_INDEX
        if scaled or cast:
            return None
        # A quotient, such as a group or batch number, tends to index something much smaller than the data.
        is_plain = not loaded and not any(bare(index).op is TritonOp.FLOOR_DIV for index in found.growing)
        known = len(self.relied_on)
        if is_plain and self._is_half_widened():
            return Risk.HALF_WIDENED
        del self.relied_on[known:]
        if is_plain and self._spans_any_shape():
            return Risk.ANY_SHAPE
        if not loaded and self._steps_by_chunks():
            return Risk.CHUNKED
        del self.relied_on[known:]
        if is_scaled_twice(found.product):
            self._holds(is_rarely_large(found.access.tensor_label))
        is_offset = grows_with(found.product, (TritonOp.PROGRAM,)) or any(
            self._holds(is_stride(each)) for each in found.scales
        )
        return Risk.PROGRAM_INDEX if is_offset else None

    def _steps_by_chunks(self) -> bool:
        """`program * size * stride`, or `(program * size + lanes) * stride` with a size that is no tile."""
        found = self._found
        if not grows_with(found.product, (TritonOp.PROGRAM,)):
            return False
        strides = [each for each in found.scales if self._holds(is_stride(each, self._passed(each)))]
        if len(strides) != 1 or is_innermost(self._kernel, strides[0]):
            return False
        sizes = [each for each in found.scales if each not in strides and self._may_be_a_chunk(each)]
        if not (sizes and not lanes(found.product)) and not has_run_time_chunks(found.growing):
            return False
        return self._holds(runs_along_a_long_axis(factors_in(found.product), found.access.tensor_label))

    def _may_be_a_chunk(self, size: TritonValue) -> bool:
        """Not a flag, a small literal, or 1 at every launch."""
        if size.number is not None:
            return size.number >= _SMALLEST_TILE
        passed = [each.number for each in self._kernel.options_for(size)]
        return size not in self._kernel.trace.tests and set(passed) != {1}

    def _outgrows_its_type(self) -> bool:
        """Whether a modest index is enough. A scale that the launches do not show is taken for a row's length."""
        found = self._found
        if found.largest:
            return found.largest > found.type.high
        known = [[each.number for each in self._passed(scale) or [scale]] for scale in found.scales]
        scale = math.prod(max(_SMALLEST_TILE if each is None else each for each in numbers) for numbers in known)
        return scale > 1 and scale * _MODEST_INDEX > found.type.high

    def _is_unchecked(self) -> bool:
        """Whether the access can run with no test against the range of 32 bits before it."""

        def lacks_a_check(tests: list[TritonValue]) -> bool:
            calls = (value for value in arithmetic_inputs(*tests) if value.op is TritonOp.EXTERN)
            return not tests_the_range(tests) and all(self._holds(allows_large_tensors(call)) for call in calls)

        launches = self._kernel.launches
        in_kernel = lacks_a_check([test for test, _ in self._found.access.site.conditions])
        return in_kernel and (not launches or any(lacks_a_check(launch.checks) for launch in launches))

    def _has_long_step(self) -> bool:
        return any(self._holds(is_long_step(self._kernel, scale)) for scale in self._found.scales)

    def _is_flat_index(self) -> bool:
        """Whether this is the element index of a one-dimensional grid, rather than a row or column number."""
        axes = {value.data for value in self._kernel.trace.by_key if value.op is TritonOp.PROGRAM}
        is_flat = len(axes) == 1 and all(
            bare(index).op in (TritonOp.PROGRAM, TritonOp.LOAD) for index in self._found.growing
        )
        return is_flat and any(
            each.op is not TritonOp.CONST or (each.number or 0) >= _SMALLEST_TILE for each in self._found.scales
        )

    def _is_half_widened(self) -> bool:
        if not self._kernel.is_launched_here or not any(map(self._is_first_stride, self._found.scales)):
            return False
        types = IntegerTypes(self._kernel)
        products = (term for term in reachable([self._found.access.pointer], summands) if term.op is TritonOp.MUL)
        wide_factors = (factor for term in products if types.is_wide(term) for factor in factors_in(term))
        return any(self._holds(is_stride(factor, self._passed(factor))) for factor in wide_factors)

    def _is_first_stride(self, scale: TritonValue) -> bool:
        passed = self._passed(scale)
        return bool(passed) and all(
            each.args and each.args[-1].number == 0 and self._holds(is_stride(each)) for each in passed
        )

    def _passed(self, value: TritonValue) -> list[TritonValue]:
        """Less the literals that stand in for the strides of an absent tensor."""
        passed = self._kernel.options_for(value) if value.op is TritonOp.PARAM else []
        return [each for each in passed if each.number is None] or passed

    def _spans_any_shape(self) -> bool:
        extents = [
            scale.data
            for scale in self._found.scales
            if scale.op is TritonOp.PARAM and scale.origin & DependsOn.ARGUMENT
        ]
        return len(extents) > 1 and not merged_extents(self._kernel).isdisjoint(extents)


def _selects_rows(index: TritonValue, access: PointerAccess) -> bool:
    """Whether the index picks pages or rows. In a scatter it gives one coordinate of each element instead."""
    return not lanes(index) or len(lanes(access.pointer)) > len(lanes(index))
