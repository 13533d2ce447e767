"""Tensors that exist only where they are touched, so that no kernel reaches real memory and any offset is free."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernlint.simulator.triton.protocol import TensorSpec

_SPACING_BITS = 52


class VirtualTensor:
    """Has the few methods of torch's tensor that Triton and its tuner call."""

    def __init__(self, spec: TensorSpec, slot: int) -> None:
        self.spec = spec
        self.dtype = spec.dtype
        self.written: dict[int, Any] = {}
        self.touched: set[int] = set()
        self._slot = slot
        self._zeroed = False

    def data_ptr(self) -> int:
        """The middle of its slot, so that a negative offset still belongs to it."""
        return (2 * self._slot + 1) << (_SPACING_BITS - 1)

    def read(self, elements: NDArray[np.int64]) -> NDArray[Any]:
        values = self._initial(elements)
        if self.written:
            for position, element in enumerate(elements.tolist()):
                values[position] = self.written.get(element, values[position])
        return values

    def write(self, elements: NDArray[np.int64], values: NDArray[Any]) -> None:
        self.written.update(zip(elements.tolist(), values.tolist(), strict=True))

    def clone(self) -> VirtualTensor:
        copy = VirtualTensor(self.spec, self._slot)
        copy.copy_(self)
        return copy

    def copy_(self, other: VirtualTensor) -> None:
        self.written, self._zeroed = other.written.copy(), other._zeroed

    def zero_(self) -> None:
        self.written, self._zeroed = {}, True

    def _initial(self, elements: NDArray[np.int64]) -> NDArray[Any]:
        spec = self.spec
        if self._zeroed:
            return np.zeros(elements.shape, spec.dtype)
        if "float" not in spec.dtype:
            return (spec.first + spec.step * elements).astype(spec.dtype)
        if (floats := spec.floats) is None:
            return np.zeros(elements.shape, spec.dtype)
        seed = zlib.crc32(spec.name.encode(), floats.seed)
        mixed = (elements.astype(np.uint64) + np.uint64(seed)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        drawn = floats.low + (floats.high - floats.low) * (mixed >> np.uint64(40)) / 2**24
        return np.asarray(np.round(drawn / floats.step) * floats.step if floats.step else drawn, spec.dtype)


class VirtualMemory:
    def __init__(self) -> None:
        self.tensors: dict[str, VirtualTensor] = {}

    def tensor(self, spec: TensorSpec) -> VirtualTensor:
        return self.tensors.setdefault(spec.name, VirtualTensor(spec, len(self.tensors) + 1))

    def locate(self, addresses: NDArray[np.uint64], element_bytes: int) -> tuple[VirtualTensor, NDArray[np.int64]]:
        slots = np.unique(addresses >> np.uint64(_SPACING_BITS)).tolist()
        if len(slots) != 1 or not 1 <= slots[0] <= len(self.tensors):
            raise ValueError("an access does not point into one of the kernel's arguments")
        tensor = list(self.tensors.values())[slots[0] - 1]
        if np.dtype(tensor.dtype).itemsize != element_bytes:
            raise ValueError(f"`{tensor.spec.name}` is accessed as elements of another size")
        return tensor, (addresses.astype(np.int64) - tensor.data_ptr()) // element_bytes
