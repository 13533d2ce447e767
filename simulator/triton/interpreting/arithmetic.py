"""The builder's operations on values: in each element type, noting overflow, and keeping track of padded lanes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np
import triton.language as tl

from kernlint.simulator.triton.interpreting.lanes import (
    BROADCAST,
    UNIFORM,
    Handle,
    builder,
    derived,
    numpy_type,
    rearranged,
)
from kernlint.simulator.triton.interpreting.reductions import without_padded_nan
from kernlint.simulator.triton.interpreting.state import KernelAssertion, state

_WRAPPING = {np.add: "+", np.subtract: "-", np.multiply: "*"}
_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_MOST_WRAPS = 16
_erf = np.vectorize(math.erf, otypes=[np.float64])


def _binary(left: Any, right: Any, operation: Any) -> Any:
    a, b = left.data, right.data
    if operation in _COMPARISONS:
        return derived(operation(a, b), tl.int1, (left, right))
    if a.dtype.kind == "b":
        return derived((operation(a.astype(np.int8), b.astype(np.int8)) & 1).astype(bool), tl.int1, (left, right))
    data = operation(a, b).astype(a.dtype, copy=False)
    if a.dtype.kind == "i" and a.itemsize < 8 and operation in _WRAPPING:
        _check_wrap(a, b, operation, data)
    elif operation is np.divide and state.program.overflowed_exp and (np.isinf(a) & np.isinf(b)).any():
        state.program.infinite_ratio = state.line()
    return derived(data, left.dtype.scalar, (left, right))


def _check_wrap(a: Any, b: Any, operation: Any, data: Any) -> None:
    wrong = operation(a, b, dtype=np.int64) != data
    if wrong.any():
        line, wrapped = state.line(), state.outcome.wrapped
        wrapped[line] = wrapped.get(line, 0) + 1
        if len(state.program.wraps) < _MOST_WRAPS:
            first, second = (int(np.broadcast_to(each, wrong.shape)[wrong][0]) for each in (a, b))
            state.program.wraps.append((line, 8 * a.itemsize, f"{first:,} {_WRAPPING[operation]} {second:,}"))


def _unary(value: Any, operation: Any) -> Any:
    data = operation(value.data).astype(value.data.dtype, copy=False)
    if operation in (np.exp, np.exp2) and (np.isinf(data) & np.isfinite(value.data)).any():
        state.program.overflowed_exp = True
    return derived(data, value.dtype.scalar, (value,))


def _ternary(first: Any, second: Any, third: Any, operation: Any) -> Any:
    data = operation(first.data, second.data, third.data).astype(third.data.dtype, copy=False)
    return derived(data, third.dtype.scalar, (first, second, third))


def _select(condition: Any, chosen: Any, other: Any) -> Any:
    result = Handle(np.where(condition.data, chosen.data, other.data), other.dtype.scalar)
    result.origin = chosen.origin if chosen.origin is other.origin else None
    if chosen.padding is not None or other.padding is not None:
        paddings = (False if each.padding is None else each.padding for each in (chosen, other))
        result.padding = np.broadcast_to(np.where(condition.data, *paddings), result.data.shape)
    return result


def _fma(first: Any, second: Any, third: Any) -> Any:
    wide = np.longdouble if third.data.itemsize == 8 else np.float64
    return _ternary(first, second, third, lambda a, b, c: a.astype(wide) * b.astype(wide) + c.astype(wide))


def _divide_integers(left: Any, right: Any) -> Any:
    return _binary(left, right, lambda a, b: (a - np.fmod(a, b)) // b)


def _cast(value: Any, dtype: Any, rounding: Any = None) -> Any:
    source, kind, scalar = value.data, numpy_type(dtype), dtype.scalar
    if scalar.is_fp8():
        largest = float(ml_dtypes.finfo(kind).max)  # type: ignore[no-untyped-call]
        source = np.clip(source.astype(np.float32), -largest, largest)
    elif "V" in (source.dtype.kind, kind.kind) and source.itemsize < 4:
        source = source.astype(np.float32)
    data = source.astype(kind)
    if getattr(rounding, "name", "") == "RTZ":
        bits = data.view(f"u{data.itemsize}")
        data = (bits - (np.abs(data.astype(np.float64)) > np.abs(source))).astype(bits.dtype).view(kind)
    return derived(data, scalar, (value,))


def _bitcast(value: Any, dtype: Any) -> Any:
    result = rearranged(value, lambda data: data)
    result.data, result.dtype = value.data.view(numpy_type(dtype)), dtype.scalar
    return result


def _splat(first: Any, second: Any) -> Any:
    kind, value = (second, first) if isinstance(first, Handle) else (first, second)
    return rearranged(value, lambda data: np.full(getattr(kind, "shape", kind), data.flat[0], data.dtype))


def _add_to_pointer(pointer: Any, offset: Any) -> Any:
    size = max(1, pointer.get_element_ty().primitive_bitwidth // 8)
    result = Handle(pointer.data + np.uint64(size) * offset.data.astype(np.uint64), pointer.dtype)
    result.origin = pointer.origin
    return result


def _dot(left: Any, right: Any, start: Any, *_: Any) -> Any:
    state.program.unordered.clear()
    kind = start.data.dtype
    wide = kind if kind.itemsize >= 4 else np.float32
    a, b = (without_padded_nan(each, axis).astype(wide) for each, axis in ((left, -1), (right, -2)))
    result = Handle((np.matmul(a, b) + start.data).astype(kind), start.dtype.scalar)
    sides = [
        each.padding.all(axis, keepdims=True) for each, axis in ((left, -1), (right, -2)) if each.padding is not None
    ]
    if sides and start.spread == UNIFORM:
        result.padding = np.broadcast_to(sides[0] | sides[-1], result.data.shape)
    return result


def _assert(condition: Any, message: str) -> None:
    if not condition.data.all():
        raise KernelAssertion(message)


def _unsupported(what: str) -> Callable[..., None]:
    def fail(*_: Any) -> None:
        raise NotImplementedError(f"{what} cannot be interpreted")

    return fail


def install() -> None:
    # With this, each operation on integers is done five times over, for an assertion that only debug builds keep.
    builder.options = replace(builder.options, sanitize_overflow=False)
    vars(builder).update(
        binary_op=_binary,
        unary_op=_unary,
        ternary_op=_ternary,
        cast_impl=_cast,
        create_fp_to_fp=_cast,
        create_bitcast=_bitcast,
        create_int_to_ptr=_bitcast,
        create_ptr_to_int=_bitcast,
        create_select=_select,
        create_fma=_fma,
        create_idiv=_divide_integers,
        create_splat=_splat,
        create_addptr=_add_to_pointer,
        create_dot=_dot,
        create_assert=_assert,
        create_assume=lambda _: None,
        create_print=lambda *_: None,
        create_barrier=lambda: state.program.unordered.clear(),
        create_inline_asm=_unsupported("inline assembly"),
        create_extern_elementwise=_unsupported("a call of an external library"),
        create_fabs=lambda value: _unary(value, np.abs),
        create_erf=lambda value: _unary(value, _erf),
        create_rsqrt=lambda value: _unary(value, lambda data: 1 / np.sqrt(data)),
        create_expand_dims=lambda value, axis: rearranged(value, lambda data: np.expand_dims(data, axis)),
        create_broadcast=lambda value, shape: rearranged(value, lambda data: np.broadcast_to(data, shape), BROADCAST),
        create_reshape=lambda value, shape, _: rearranged(value, lambda data: data.reshape(shape)),
        create_trans=lambda value, order: rearranged(value, lambda data: np.transpose(data, order)),
        get_bf16=lambda number: Handle(np.array([number], numpy_type(tl.bfloat16)), tl.bfloat16),
        create_get_program_id=lambda axis: Handle(np.array([state.program.index[axis]], np.int32), tl.int32),
    )
