"""How far a kernel's result may lie from a reference's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernlint.launches.dtypes import DType

_RELATIVE = {
    "float64": 1e-9,
    "complex128": 1e-9,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float16": 2.0**-7,
    "bfloat16": 2.0**-5,
}
_FEW_ELEMENTS = 64


def mismatches(
    actual: NDArray[Any],
    expected: NDArray[Any],
    dtype: DType,
    input_types: Sequence[DType],
    rtol: float | None = None,
    atol: float | None = None,
) -> NDArray[np.bool_]:
    """Where |actual - expected| exceeds `atol + rtol * |expected|`. NaN matches NaN."""
    if dtype.name not in _RELATIVE and rtol is None and atol is None:
        differs = np.asarray(actual != expected.astype(actual.dtype))
        if dtype.is_float:
            differs &= ~(np.isnan(actual) & np.isnan(expected))
        is_quantised = dtype.bits <= 8 and dtype.name != "bool" and any(each.is_float for each in input_types)
        # A few quantised values may land on the other side of a step.
        if is_quantised and np.count_nonzero(differs) <= 1 + actual.size // 16:
            differs &= _steps_apart(actual, expected.astype(actual.dtype), dtype) > 1
        return differs
    wide = np.complex128 if dtype.name.startswith("complex") else np.float64
    with np.errstate(all="ignore"):
        # Rounded as the output is, so that an overflow is one on both sides.
        is_inexact = dtype.name in _RELATIVE
        actual, expected = actual.astype(wide), (expected.astype(actual.dtype) if is_inexact else expected).astype(wide)
        if rtol is None:
            rtol = max(_RELATIVE.get(each.name, 0) for each in (dtype, *input_types)) if is_inexact else 0
        if atol is None:
            atol = rtol * _magnitude(expected)
        return np.asarray(~np.isclose(actual, expected, rtol, atol, equal_nan=True))


def _steps_apart(left: NDArray[Any], right: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """How many of the type's values lie from one to the other."""
    with np.errstate(invalid="ignore"):
        values = np.unique(np.arange(1 << dtype.bits, dtype=np.uint8).view(dtype.name).astype(np.float64))
    first, second = (np.searchsorted(values, each.astype(np.float64)) for each in (left, right))
    return np.where(np.isfinite(values[first] + values[second]), np.abs(first - second), values.size)


def _magnitude(expected: NDArray[Any]) -> float:
    """A result near 0 keeps the rounding of the terms that cancelled in it. A few results say little of those."""
    finite = np.abs(expected[np.isfinite(expected) & (expected != 0)])
    typical = float(np.quantile(finite, 0.75)) if finite.size else 0.0
    return typical if finite.size >= _FEW_ELEMENTS else max(typical, 1.0)
