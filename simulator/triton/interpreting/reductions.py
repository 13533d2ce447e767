"""Reductions and scans over whole arrays, which Triton's interpreter does an element at a time, and their padding."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from kernlint.simulator.results import FaultKind
from kernlint.simulator.triton.interpreting.lanes import Handle, as_tensor, plain
from kernlint.simulator.triton.interpreting.state import state

_KNOWN = {"_sum_combine": np.add, "_elementwise_max": np.fmax, "_elementwise_min": np.fmin}
_WORDS = {np.add: "sum", np.fmax: "maximum", np.fmin: "minimum", np.multiply: "product"}
_PRODUCT = re.compile(r"\(.*\):\s*return \w+ \* \w+\s*$")


class BranchOnLanes(Exception):
    """An `if` tests many lanes at once."""


def reduce(input: Any, axis: Any, combine_fn: Any, keep_dims: Any = False, **_: Any) -> Any:
    if not isinstance(input, tuple | tl.tuple):
        return reduce((input,), axis, combine_fn, keep_dims)[0]
    state.program.unordered.clear()
    values, axis, keep_dims = tuple(input), plain(axis), plain(keep_dims)
    shape = values[0].handle.data.shape
    along = range(len(shape)) if axis is None else [range(len(shape))[axis]]
    result_shape = [1 if at in along else size for at, size in enumerate(shape) if keep_dims or at not in along]

    def lined_up(array: Any) -> Any:
        return array.ravel() if axis is None else np.moveaxis(array, axis, -1)

    arrays = [lined_up(each.handle.data) for each in values]
    name = combine_fn.__name__ if combine_fn.fn.__module__ == tl.standard.__name__ else ""
    padding = values[0].handle.padding
    padding = None if padding is None else lined_up(padding)
    deciding: Any = _KNOWN.get(name) or {"_argmax": np.fmax, "_argmin": np.fmin}.get(name[:7])
    deciding = deciding or (np.multiply if len(values) == 1 and _PRODUCT.search(combine_fn.src) else None)
    if padding is not None and deciding:
        arrays[0] = _without_padding(arrays[0], padding, deciding)
    if name in _KNOWN:
        results = [_KNOWN[name].reduce(arrays[0], -1, _wide(arrays[0])).astype(arrays[0].dtype)]
    else:
        try:
            results = _fold(arrays, _on_arrays(combine_fn, values))
        except BranchOnLanes:
            return interpreter.ReduceOps(axis, _Callee(combine_fn), keep_dims).apply(values)
    handles = [Handle(np.asarray(data), each.dtype) for data, each in zip(results, values, strict=True)]
    if padding is not None and result_shape:
        handles[0].padding = padding.all(-1).reshape(result_shape)
    return tuple(as_tensor(handle, result_shape) for handle in handles)


def associative_scan(input: Any, axis: Any, combine_fn: Any, reverse: Any = False, **_: Any) -> Any:
    if not isinstance(input, tuple | tl.tuple):
        return associative_scan((input,), axis, combine_fn, reverse)[0]
    state.program.unordered.clear()
    values, axis, step = tuple(input), plain(axis), -1 if plain(reverse) else 1
    arrays = [np.moveaxis(each.handle.data, axis, -1)[..., ::step] for each in values]
    combine, length, distance = _on_arrays(combine_fn, values), arrays[0].shape[-1], 1
    try:
        while distance < length:
            joined = combine([np.roll(each, distance, -1) for each in arrays], arrays)
            arrays = [np.where(np.arange(length) < distance, *pair) for pair in zip(arrays, joined, strict=True)]
            distance *= 2
    except BranchOnLanes:
        return interpreter.ScanOps(axis, _Callee(combine_fn), step < 0).apply(values)
    placed = (np.moveaxis(each[..., ::step], -1, axis) for each in arrays)
    return tuple(as_tensor(Handle(data, each.dtype), data.shape) for data, each in zip(placed, values, strict=True))


class _Callee:
    def __init__(self, function: Any) -> None:
        self.fn = function


def _wide(array: Any) -> Any:
    return np.float32 if array.dtype.kind in "fV" and array.itemsize < 4 else array.dtype


def _on_arrays(function: Any, like: tuple[Any, ...]) -> Callable[[list[Any], list[Any]], list[Any]]:
    def combine(earlier: list[Any], later: list[Any]) -> list[Any]:
        shape = earlier[0].shape
        pairs = zip((*earlier, *later), like * 2, strict=True)
        results = function(*(as_tensor(Handle(data, each.dtype), shape) for data, each in pairs))
        results = results if isinstance(results, tuple | tl.tuple) else (results,)
        return [
            np.broadcast_to(result.handle.data if isinstance(result, tl.tensor) else result, shape).astype(old.dtype)
            for result, old in zip(results, earlier, strict=True)
        ]

    return combine


def _fold(arrays: list[Any], combine: Callable[[list[Any], list[Any]], list[Any]]) -> list[Any]:
    """Neighbours first, so the order of the operands is kept."""
    while (length := arrays[0].shape[-1]) > 1:
        even = length // 2 * 2
        joined = combine([each[..., 0:even:2] for each in arrays], [each[..., 1:even:2] for each in arrays])
        arrays = [np.concatenate((new, old[..., even:]), -1) for new, old in zip(joined, arrays, strict=True)]
    return [each[..., 0] for each in arrays]


def _without_padding(data: Any, padding: Any, operation: Any) -> Any:
    """Notes padded lanes that change the result. They are only left out if the run asks for it."""
    mixed = padding & ~padding.all(-1, keepdims=True)
    if not mixed.any():
        return data
    if operation in (np.add, np.multiply):
        neutral = np.array(operation.identity, data.dtype)
        harmful = mixed & (data != neutral)
    else:
        neutral = np.take_along_axis(data, padding.argmin(-1, keepdims=True), -1)
        best = operation.reduce(np.where(mixed, neutral, data), -1, keepdims=True)
        harmful = mixed & (data > best if operation is np.fmax else data < best)
    return _noted(data, harmful, neutral, f"this {_WORDS[operation]}")


def without_padded_nan(handle: Any, axis: int) -> Any:
    """The data of an operand of `tl.dot`, where a zero on the other side cancels any finite padding."""
    if handle.padding is None:
        return handle.data
    harmful = handle.padding & ~handle.padding.all(axis, keepdims=True) & ~np.isfinite(handle.data)
    return _noted(handle.data, harmful, np.zeros((), handle.data.dtype), "this product")


def _noted(data: Any, harmful: Any, neutral: Any, place: str) -> Any:
    if not harmful.any():
        return data
    line, value = state.line(), float(data[harmful][0])
    state.suspect(FaultKind.PADDING, f"a masked-off lane holds {value:g} when it reaches {place}", line)
    return np.where(harmful, neutral, data) if line in state.options.neutral_padding else data
