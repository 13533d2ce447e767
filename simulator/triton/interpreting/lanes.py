"""The interpreter's values, with what is known of each lane.

Besides its data, a value has `padding`, the lanes that come only from masked-off loads; `spread`, how far it repeats
one element; and, if it is a pointer, `origin`, the argument that it points into.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
import triton.language as tl
from triton.runtime import interpreter

OWN, BROADCAST, UNIFORM = range(3)

Handle: Any = interpreter.TensorHandle
builder: Any = interpreter.interpreter_builder
semantic: Any = interpreter.interpreter_semantic

_NUMPY_TYPES = {
    **{f"{sign}int{bits}": np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"fp{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "int1": np.dtype(bool),
    # Triton's interpreter keeps these as integers, and computes with their bit patterns.
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "fp8e5": np.dtype(ml_dtypes.float8_e5m2),
    "fp8e4nv": np.dtype(ml_dtypes.float8_e4m3fn),
    "fp8e4b8": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "fp8e5b16": np.dtype(ml_dtypes.float8_e5m2fnuz),
}
_POINTER = np.dtype(np.uint64)


def numpy_type(dtype: Any) -> Any:
    scalar = dtype.scalar
    return _POINTER if isinstance(scalar, tl.pointer_type) else _NUMPY_TYPES[scalar.name]


def install() -> None:
    Handle.padding, Handle.spread, Handle.origin = None, OWN, None
    Handle.__post_init__ = lambda _: None
    interpreter._get_np_dtype = numpy_type


def derived(data: Any, dtype: Any, operands: Sequence[Any]) -> Any:
    """The result of an operation lane by lane. A lane that takes in data of its own is no longer padding."""
    result = Handle(data, dtype)
    if data.size == 1:
        return result
    varying = [each for each in operands if each.spread != UNIFORM and each.data.size > 1]
    if len(varying) < 2:
        result.spread = varying[0].spread if varying else UNIFORM
    masks = [each.padding for each in varying if each.padding is not None]
    own = [each.padding for each in varying if each.spread == OWN]
    if masks and not any(each is None for each in own):
        result.padding = np.logical_and.reduce(own) if own else np.logical_or.reduce(masks)
    return result


def rearranged(source: Any, move: Any, spread: int = OWN) -> Any:
    """The same lanes in other places. `move` takes an array."""
    result = Handle(move(source.data), source.dtype.scalar)
    result.origin = source.origin
    result.spread = UNIFORM if source.data.size == 1 else max(source.spread, spread)
    if source.padding is not None:
        result.padding = move(source.padding)
    return result


def as_tensor(handle: Any, shape: Sequence[int]) -> Any:
    """A scalar has the shape `()`, and one element of data."""
    handle.data = handle.data.reshape(tuple(shape) or (1,))
    return tl.tensor(handle, tl.block_type(handle.dtype, list(shape)) if shape else handle.dtype)


def plain(value: Any) -> Any:
    return value.value if isinstance(value, tl.constexpr) else value
