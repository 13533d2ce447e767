"""Makes other cases from one that works: other sizes, types, layouts and values."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from enum import Enum, StrEnum, auto
from itertools import combinations, islice
from typing import NamedTuple

from kernlint.launches.cases import Tensor
from kernlint.launches.dtypes import DType, dtype_named
from kernlint.launches.sizes import RAGGED_EXTENTS, around_tile
from kernlint.launches.triton.cases import Argument, LauncherCase, LauncherKind
from kernlint.launches.values import NEGATIVE, POSITIVE, WIDE

Axis = tuple[str, int]
"""A tensor and one of its dimensions, or an integer argument and 0."""

_MOST_ELEMENTS = 1 << 18
_MOST_LONG_ELEMENTS = 1 << 22
_LONG = 70_001
"""Past 16 bits, and past the limits on grids."""
_SMALLEST_SHARED = 4
"""A smaller integer is as likely to equal an extent by chance."""
_WIDEST_PITCH = 1 << 16
_MOST_GROUPS = 20


class VariationKind(StrEnum):
    BASE = "starting case"
    RAGGED = "ragged"
    TILE_EDGE = "one off a tile"
    TINY = "tiny"
    EMPTY = "empty"
    LONG = "long"
    TYPE = "other types"
    VALUES = "other values"
    STRIDED = "strided"


class Layout(Enum):
    STEPPED = auto()
    """As `x[..., ::2]`."""
    PITCHED = auto()
    """As `x[..., :n]`."""
    TRANSPOSED = auto()
    WIDE = auto()
    """A few columns of a table of over 2**31 elements."""


class Variation(NamedTuple):
    kind: VariationKind
    case: LauncherCase


def extents(case: LauncherCase) -> list[int]:
    """The distinct ones above 1, innermost first, starting with those of the largest tensor."""
    tensors = sorted(case.tensors.values(), key=lambda tensor: -tensor.count)
    return list(dict.fromkeys(extent for tensor in tensors for extent in tensor.shape[::-1] if extent > 1))


def axes_of(case: LauncherCase, extent: int) -> list[Axis]:
    axes = [
        (name, at) for name, tensor in case.tensors.items() for at, size in enumerate(tensor.shape) if size == extent
    ]
    for name, value in case.arguments.items() if extent >= _SMALLEST_SHARED else ():
        numbers = value if type(value) is tuple else (value,)
        axes += [(name, at) for at, number in enumerate(numbers) if type(number) is int and number == extent]
    return axes


def resized(case: LauncherCase, new: Mapping[int, int]) -> LauncherCase:
    """With each extent replaced as `new` says, and with it any integer argument that repeats it."""
    return with_axes(case, {axis: size for old, size in new.items() for axis in axes_of(case, old)})


def with_axes(case: LauncherCase, sizes: Mapping[Axis, int]) -> LauncherCase:
    least = max(min(sizes.values(), default=1 << 62), 1)

    def changed(name: str, tensor: Tensor) -> Tensor:
        shape = tuple(sizes.get((name, at), size) for at, size in enumerate(tensor.shape))
        # Indices that we chose must stay below every extent.
        if tensor.dtype.is_integer and name in case.tried and not tensor.values and least < 2:
            tensor = replace(tensor, range=(0, 1))
        return tensor if shape == tensor.shape else replace(tensor, shape=shape, strides=())

    def number(name: str, at: int, value: Argument) -> Argument:
        if type(value) is tuple:
            return tuple(number(name, index, each) for index, each in enumerate(value))
        return sizes.get((name, at), value) if type(value) is int else value

    case = case.mapped(changed)
    return replace(case, arguments={name: number(name, 0, value) for name, value in case.arguments.items()})


def axis_groups(case: LauncherCase, axis: Axis) -> Iterator[list[Axis]]:
    """The sets of equal axes that may have to change with one, the likeliest first."""
    tensors = case.tensors
    rank = len(tensors[axis[0]].shape)
    others = [each for each in axes_of(case, tensors[axis[0]].shape[axis[1]]) if each[0] != axis[0]]
    alike = [each for each in others if each[0] in tensors and len(tensors[each[0]].shape) == rank]
    parallel = [each for each in alike if each[1] == axis[1]]
    rest = [each for each in others if each not in alike]
    from_end = [each for each in rest if each[0] in tensors and len(tensors[each[0]].shape) - each[1] == rank - axis[1]]
    groups = [[*parallel, *each] for each in (from_end, [each for each in rest if each[1] == axis[1]], rest)]
    for pool, fixed in ((rest, parallel), (others, [])):
        subsets = (each for size in range(len(pool) + 1) for each in combinations(pool, size))
        groups += ([*fixed, *each] for each in islice(subsets, _MOST_GROUPS // 2))
    return ([axis, *each] for each in dict.fromkeys(tuple(sorted(group)) for group in groups))


def shortened(case: LauncherCase, axis: Axis) -> list[LauncherCase]:
    """With an axis shorter, and those that may have to follow it. The shortest come first."""
    extent = case.tensors[axis[0]].shape[axis[1]]
    sizes = sorted({size for size in (2, extent // 8, extent // 2) if 2 <= size < extent})
    groups = list(islice(axis_groups(case, axis), 4))
    return [with_axes(case, dict.fromkeys(group, size)) for size in sizes for group in groups]


def retyped(case: LauncherCase, dtype: DType) -> LauncherCase:
    """Every tensor that has the type of the first tensor of floats."""
    first = next((tensor.dtype for tensor in case.tensors.values() if tensor.dtype.is_float), None)
    return case.mapped(lambda _, tensor: replace(tensor, dtype=dtype) if tensor.dtype == first else tensor)


def strided(case: LauncherCase, name: str, layout: Layout) -> LauncherCase | None:
    """The same values in other memory. None where the tensor has no such layout."""
    tensor = case.tensors[name]
    shape, dense = tensor.shape, tensor.dense_strides
    if tensor.count < 2 or (layout in (Layout.PITCHED, Layout.TRANSPOSED) and len(shape) < 2):
        return None
    if layout is Layout.STEPPED:
        strides = tuple(2 * each for each in dense)
    elif layout is Layout.PITCHED:
        strides = replace(tensor, shape=(*shape[:-1], shape[-1] + 16)).dense_strides
    elif layout is Layout.TRANSPOSED:
        turned = replace(tensor, shape=(*shape[:-2], shape[-1], shape[-2])).dense_strides
        strides = (*turned[:-2], turned[-1], turned[-2])
    else:
        pitch = -(-(9 << 28) // shape[0] // 1024) * 1024
        if not dense[0] < pitch <= _WIDEST_PITCH:
            return None
        strides = (pitch, *dense[1:])
    return case.mapped(lambda each, old: replace(old, strides=strides) if each == name else old)


def variations(case: LauncherCase, numbers: Collection[int] = ()) -> list[Variation]:
    """`numbers` are the integers that its kernels got, among them their tiles. A recording has no variations."""
    if case.launcher.kind is LauncherKind.KERNEL:
        return []
    found = {case.key: Variation(VariationKind.BASE, case)}
    for kind, other in _variations(case, {*numbers, *case.launcher.numbers[-2:]}):
        most = max(_MOST_LONG_ELEMENTS if kind is VariationKind.LONG else _MOST_ELEMENTS, case.count)
        if other and all(tensor.count <= most for tensor in other.tensors.values()):
            found.setdefault(other.key, Variation(kind, other))
    return list(found.values())[1:]


def _variations(case: LauncherCase, numbers: set[int]) -> Iterator[tuple[VariationKind, LauncherCase | None]]:
    sizes = extents(case)[: len(RAGGED_EXTENTS)]
    ragged = resized(case, dict(zip(sizes, RAGGED_EXTENTS, strict=False)))
    yield VariationKind.RAGGED, ragged
    tiles = sorted((each for each in numbers if 16 <= each <= 1 << 15 and each.bit_count() == 1), reverse=True)
    for size, odd in zip(sizes[:4], RAGGED_EXTENTS, strict=False):
        yield VariationKind.RAGGED, resized(case, {size: odd})
        edges = [edge for tile in tiles[:1] for edge in around_tile(tile)[:1]] or [65]
        yield from ((VariationKind.TILE_EDGE, resized(case, {size: edge})) for edge in edges)
        yield VariationKind.TINY, resized(case, {size: 1})
        yield VariationKind.EMPTY, resized(case, {size: 0})
    for size in dict.fromkeys((*sizes[-1:], *sizes[:1])):
        yield VariationKind.LONG, resized(case, {**dict.fromkeys(sizes[:-1], 4), size: _LONG})
    for name in ("float16", "bfloat16", "float32"):
        dtype = dtype_named(name)
        yield VariationKind.TYPE, retyped(case, dtype) if dtype else None
    for floats in (NEGATIVE, POSITIVE, WIDE):
        yield from ((VariationKind.VALUES, each.with_floats(floats)) for each in (ragged, case)[: 1 + (floats is WIDE)])
    for name in case.tensors:
        yield VariationKind.STRIDED, strided(case, name, Layout.STEPPED)
        yield VariationKind.STRIDED, strided(case, name, Layout.TRANSPOSED)
