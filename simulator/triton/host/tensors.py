"""Makes a case's tensors, and reads what became of them."""

from __future__ import annotations

import mmap
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
import torch

from kernlint.launches.cases import Tensor
from kernlint.launches.dtypes import DType
from kernlint.launches.triton.cases import Argument, Named, Placement
from kernlint.simulator.triton.interpreting.grids import torch_tensor
from kernlint.simulator.triton.interpreting.memory import GARBAGE, MOST_KEPT_BYTES, region_of
from kernlint.simulator.triton.interpreting.state import Stop, state
from kernlint.simulator.triton.outcomes import Ending, PassedTensor, TensorData

_MOST_LISTED_BYTES = 1 << 16
"""Where no kernel runs, larger memory is not filled."""
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)
_EMPTY = torch.empty


def _most_filled() -> int:
    return MOST_KEPT_BYTES if state.options.executes else _MOST_LISTED_BYTES


def note_allocation(tensor: Any, source: str) -> None:
    if type(tensor) is not torch.Tensor or tensor.layout is not torch.strided or tensor.is_meta:
        return
    region = region_of(tensor, source)
    if region.source == "empty" and 0 < region.size <= _most_filled():
        is_zero = state.options.zeroes_empty or not state.options.executes
        region.bytes[:] = 0 if is_zero else 1 if tensor.dtype is torch.bool else GARBAGE


def _torch_type(dtype: DType) -> Any:
    if not isinstance(found := getattr(torch, dtype.name, None), torch.dtype) or dtype.bits < 8:
        raise Stop(Ending.NOT_RUN, f"torch has no tensors of {dtype.name}")
    return found


def realised(name: str, value: Argument, placements: Mapping[str, Placement] | None = None, shared: Any = None) -> Any:
    """`shared` is a dictionary in which placed tensors keep their storages."""
    if isinstance(value, Named):
        return getattr(import_module(value.module), value.name)
    if isinstance(value, tuple):
        return tuple(realised(f"{name}[{at}]", each, placements, shared) for at, each in enumerate(value))
    if isinstance(value, Tensor):
        return _tensor(name, value, (placements or {}).get(name), shared)
    return _torch_type(value) if isinstance(value, DType) else value


def _tensor(name: str, spec: Tensor, placement: Placement | None, shared: Any) -> Any:
    dtype, strides = _torch_type(spec.dtype), spec.strides or spec.dense_strides
    span = sum((size - 1) * stride for size, stride in zip(spec.shape, strides, strict=True)) + 1 if spec.count else 0
    size = placement.storage_bytes if placement else span * dtype.itemsize
    storage = shared.get(placement.storage) if placement else None
    if storage is None:
        storage = _storage(size, has_gaps=span > spec.count and not placement)
    if placement:
        shared[placement.storage] = storage
    tensor = _EMPTY(0, dtype=dtype).set_(storage, placement.offset if placement else 0, spec.shape, strides)
    region_of(tensor, name)
    if spec.count and size <= _most_filled():
        # A stride of 0 repeats one element.
        distinct = tuple(slice(None if stride else 1) for stride in strides)
        tensor[distinct] = torch.from_numpy(_values(name, spec))[distinct].to(dtype)
    return tensor


def _storage(size: int, *, has_gaps: bool) -> Any:
    if size <= _most_filled():
        return _EMPTY(size, dtype=torch.uint8).fill_(GARBAGE if has_gaps else 0).untyped_storage()
    try:
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)
    except OSError:
        raise Stop(Ending.NOT_RUN, f"this machine cannot map a tensor of {size:,} bytes") from None
    return torch.frombuffer(pages, dtype=torch.uint8).untyped_storage()


@lru_cache(maxsize=64)
def _values(name: str, spec: Tensor) -> Any:
    """They depend on the name and the shape, and not on the strides."""
    if spec.values:
        return np.resize(np.array(spec.values), spec.shape)
    random = np.random.default_rng(zlib.crc32(name.encode()))
    if spec.dtype.is_integer or spec.dtype.name == "bool":
        low, high = map(int, spec.range or ((0, 8) if spec.dtype.is_integer and spec.dtype.bits <= 16 else (0, 2)))
        return np.asarray(random.integers(low, max(high, low + 1), spec.shape))
    least, bound = spec.range or (-1, 1)
    values = random.uniform(least, bound, spec.shape)
    is_complex = spec.dtype.name.startswith("complex")
    return np.asarray(values + 1j * random.uniform(-1, 1, spec.shape) if is_complex else values)


def tensors_in(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, tuple | list | dict):
        for at, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from tensors_in(f"{name}[{at}]", each)


def type_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def read_back(tensor: Any) -> TensorData | None:
    if tensor.layout is not torch.strided or tensor.is_meta or tensor.untyped_storage().nbytes() > MOST_KEPT_BYTES:
        return None
    if tensor.nbytes > MOST_KEPT_BYTES:
        return None
    dense = _EMPTY(tensor.numel(), dtype=tensor.dtype)
    dense.view(tensor.shape).copy_(tensor.detach())
    return TensorData(type_name(tensor.dtype), tuple(tensor.shape), dense.view(torch.uint8).numpy().tobytes())


def described(value: Any) -> Any:
    """A kernel's argument in terms that can leave the worker."""
    if hasattr(value, "data_ptr") or hasattr(value, "block_shape"):
        tensor = torch_tensor(value)
        region = region_of(tensor)
        return PassedTensor(type_name(tensor.dtype), tuple(tensor.shape), tensor.stride(), region.number, region.source)
    if isinstance(value, tuple | list):
        return tuple(map(described, value))
    return value if value is None or type(value) in (bool, int, float, str) else str(value)
