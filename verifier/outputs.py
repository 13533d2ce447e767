"""Compares what two runs left in memory."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernlint.simulator.results import Write

Numbers = NDArray[np.float64]

_FLOATS = {"half": "<f2", "bfloat16": "<u2", "float": "<f4", "double": "<f8"}
_INTEGERS = {f"{sign}int{bits}": f"<{sign or 'i'}{bits // 8}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_ROUNDOFF = {"half": 2.0**-11, "bfloat16": 2.0**-8, "float": 2.0**-24, "double": 2.0**-53}
_SMALLEST_NORMAL = {"half": 2.0**-14, "bfloat16": 2.0**-126, "float": 2.0**-126, "double": 2.0**-1022}


@dataclass(frozen=True)
class Difference:
    """The first element that differs."""

    index: int
    offset: int
    before: str
    after: str
    count: int
    """How many differ."""
    total: int


def is_float(element_type: str) -> bool:
    return _plain(element_type) in _FLOATS


def decode(data: bytes, element_type: str) -> Numbers:
    """Whole elements as doubles. A type that numpy lacks is read as bytes."""
    stored = _stored(data, element_type)
    if _plain(element_type) == "bfloat16":
        stored = (stored.astype(np.uint32) << 16).view(np.float32)
    with np.errstate(invalid="ignore"):
        return stored.astype(np.float64)


def smallest_normal(element_type: str) -> float:
    """0 for an integer type."""
    return _SMALLEST_NORMAL.get(_plain(element_type), 0.0)


def sum_bound(magnitudes: Numbers, terms: int, element_type: str) -> Numbers:
    """How far two orders of one sum may differ, given the sum of its terms' magnitudes."""
    return 2 * terms * _ROUNDOFF[_plain(element_type)] * np.abs(magnitudes)


def first_difference(
    before: bytes, after: bytes, element_type: str, allowed: Numbers | None = None
) -> Difference | None:
    """Compares the common length, bit for bit or within each element's `allowed` error. All NaNs are alike."""
    length = min(len(before), len(after))
    before, after = before[:length], after[:length]
    if before == after:
        return None
    width = _stored(b"", element_type).itemsize
    whole = length - length % width
    if before[whole:] != after[whole:]:
        return first_difference(before, after, "uint8")
    differs = _stored(before, element_type).view(f"<u{width}") != _stored(after, element_type).view(f"<u{width}")
    old, new = decode(before, element_type), decode(after, element_type)
    # Which payload and sign a NaN gets depends on the order of the operands, and on the host's processor.
    differs &= ~(np.isnan(old) & np.isnan(new))
    if allowed is not None:
        with np.errstate(invalid="ignore"):
            differs &= ~(np.abs(old - new) <= allowed[: len(old)])
    count = int(np.count_nonzero(differs))
    if not count:
        return None
    index = int(np.argmax(differs))
    shown = [_show(data[index * width : (index + 1) * width], element_type) for data in (before, after)]
    return Difference(index, index * width, shown[0], shown[1], count, len(differs))


def changed_values(initial: bytes, final: bytes, element_type: str, writes: Iterable[Write] = ()) -> Numbers:
    """The finite values that a kernel put in a buffer. Empty unless most of what it put there is finite."""
    old, new = decode(initial, element_type), decode(final, element_type)
    stored = (old != new) & ~(np.isnan(old) & np.isnan(new))
    width = _stored(b"", element_type).itemsize
    for write in writes:
        stored[write.start // width : write.end // width] = True
    changed = new[stored]
    finite: Numbers = changed[np.isfinite(changed)]
    return finite if 2 * len(finite) > len(changed) else finite[:0]


def _plain(element_type: str) -> str:
    return element_type.removesuffix("_t")


def _stored(data: bytes, element_type: str) -> NDArray[np.generic]:
    name = _plain(element_type)
    kind = np.dtype(_FLOATS.get(name) or _INTEGERS.get(name, "u1"))
    return np.frombuffer(data, kind, len(data) // kind.itemsize)


def _show(element: bytes, element_type: str) -> str:
    if is_float(element_type):
        return f"{decode(element, element_type)[0]:.9g}"
    return str(_stored(element, element_type)[0])
