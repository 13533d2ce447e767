"""Block pointers as plain pointers and masks, so that they run on a Triton that no longer has them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import triton.language as tl

from kernlint.simulator.triton.interpreting.lanes import plain, semantic


@dataclass(frozen=True)
class BlockPointer:
    base: Any
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]
    offsets: tuple[Any, ...]
    block_shape: tuple[Any, ...]

    @property
    def dtype(self) -> Any:
        return self.base.dtype

    type = dtype

    def advance(self, offsets: Any) -> BlockPointer:
        return replace(self, offsets=tuple(old + step for old, step in zip(self.offsets, _each(offsets), strict=True)))

    def load(self, boundary_check: Any = (), padding_option: Any = "", **_: Any) -> Any:
        pointers, mask = self._lanes(boundary_check)
        other = None if mask is None else float("nan") if plain(padding_option) == "nan" else 0
        return tl.load(pointers, mask, other)

    def store(self, value: Any, boundary_check: Any = (), **_: Any) -> None:
        pointers, mask = self._lanes(boundary_check)
        tl.store(pointers, value, mask)

    def _lanes(self, boundary_check: Any) -> tuple[Any, Any]:
        pointers, mask, rank = self.base, None, len(self.block_shape)
        checked = [int(axis) for axis in _each(plain(boundary_check))]
        for axis, size in enumerate(self.block_shape):
            index = tl.arange(0, size).to(tl.int64) + self.offsets[axis]
            index = tl.reshape(index, [size if each == axis else 1 for each in range(rank)])
            pointers = pointers + index * self.strides[axis]
            if axis in checked:
                inside = (index >= 0) & (index < self.shape[axis])
                mask = inside if mask is None else mask & inside
        return pointers, mask


def _each(values: Any) -> tuple[Any, ...]:
    if values is None:
        return ()
    return tuple(map(plain, values)) if isinstance(values, tuple | list | tl.tuple) else (plain(values),)


def make_block_ptr(base: Any, shape: Any, strides: Any, offsets: Any, block_shape: Any, order: Any) -> BlockPointer:
    starts = tuple(semantic.to_tensor(each) for each in _each(offsets))
    return BlockPointer(base, _each(shape), _each(strides), starts, _each(block_shape))


def advance(base: BlockPointer, offsets: Any) -> BlockPointer:
    return base.advance(offsets)
