"""Makes the cases of a sweep from one case that works.

Extents that are equal in that case stay equal, which keeps most relations between an operator's tensors.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import pairwise
from math import gcd
from random import Random
from typing import TypeVar

from kernlint.analyzer.targets import Target
from kernlint.launches.cases import AttributeValue, Case, Shape, Tensor
from kernlint.launches.hosts import Tiling
from kernlint.launches.sizes import RAGGED_EXTENTS, around_tile

_T = TypeVar("_T")
Tilings = Callable[[Sequence[Case]], list[Tiling | None]]
"""Asks the host."""

MOST_ELEMENTS = 1 << 21
"""Of any one tensor in a case that we make."""

_LADDER = tuple(1 << power for power in range(0, 22))
_GROWN_ELEMENTS = (1 << 18, 1 << 20, 1 << 22, 1 << 23)
_SCATTERED_BITS = (15, 21)
_TRIES_A_CASE = 4
_LANES = 128
_MOST_ROWS, _LONGEST_ROW = 200, 1024
_MANY_ROWS, _SHORT_ROWS = 4096, (64, 50)
_SECTIONS = 24
_MOST_EDGES = 4
_MOST_TILES = 2
_SMALLEST_SHARED = 8
"""A smaller number in an attribute is as likely to equal an extent by chance."""


class CaseKind(StrEnum):
    BASE = "starting case"
    EMPTY = "empty"
    TINY = "tiny"
    RAGGED = "ragged"
    FEW = "fewer elements than cores"
    TILE_EDGE = "one off a tile"
    TILING_CHANGE = "where the tiling changes"
    WIDE = "wider than UB"
    LARGE = "large"
    RANK = "other ranks"


def extents(case: Case) -> list[int]:
    """The distinct extents that can vary: those of the largest input from the outside in, after any others."""
    shaped = [tensor for group in case.inputs.values() for tensor in group if not _is_constant(tensor)]
    shaped = sorted(shaped or case.tensors, key=lambda tensor: -tensor.count)
    return list(dict.fromkeys(extent for tensor in shaped for extent in tensor.shape[::-1] if extent > 1))[::-1]


def resized(case: Case, new: Mapping[int, int]) -> Case:
    """With each extent replaced as `new` says, and with it any attribute or constant that repeats it."""

    def number(value: AttributeValue) -> AttributeValue:
        if isinstance(value, tuple):
            return tuple(map(number, value))
        return new.get(value, value) if type(value) is int and value >= _SMALLEST_SHARED else value

    def changed(_: str, tensor: Tensor) -> Tensor:
        if _is_constant(tensor):
            return replace(
                tensor, values=tuple(new.get(int(v), v) if v >= _SMALLEST_SHARED else v for v in tensor.values)
            )
        shape = tuple(new.get(extent, extent) for extent in tensor.shape)
        # A range of indices was valid for the old extents only.
        is_stale = tensor.dtype.is_integer and any(after < before for before, after in new.items())
        return replace(tensor, shape=shape, range=None if is_stale else tensor.range)

    attributes = {name: number(value) for name, value in case.attributes.items()}
    return replace(case.mapped(changed), attributes=attributes, name="")


def largest_tensor(case: Case) -> int:
    return max((tensor.count for tensor in case.tensors), default=0)


def sweep_cases(base: Case, chip: Target, tilings: Tilings, *, thorough: bool) -> list[tuple[CaseKind, Case]]:
    """Without `thorough`, a few of each kind."""
    found = {base.key: (CaseKind.BASE, base)}
    for kind, case in _CaseGenerator(base, chip, tilings, thorough).cases() if extents(base) else ():
        if largest_tensor(case) <= MOST_ELEMENTS:
            found.setdefault(case.key, (kind, case))
    return list(found.values())


def grown_cases(case: Case) -> list[Case]:
    """Larger ones, the smallest first, with more rows or with longer ones."""
    sizes, count = extents(case), largest_tensor(case)
    factors = [size // count for size in _GROWN_ELEMENTS if count and size >= 2 * count]
    return [resized(case, {each: each * by}) for by in factors for each in dict.fromkeys((*sizes[:1], *sizes[-1:]))]


def short_row_cases(case: Case) -> list[Case]:
    """Some thousands of short rows, as many as give each core several batches. Hosts treat whole blocks apart."""
    sizes, count = extents(case), largest_tensor(case)
    if len(sizes) < 2:
        return [resized(case, {each: max(each, _MANY_ROWS)}) for each in sizes]
    more = {sizes[0]: max(2, sizes[0] * _MANY_ROWS * sizes[-1] // count)}
    widths = dict.fromkeys((sizes[-1], *_SHORT_ROWS) if sizes[-1] <= 2 * max(_SHORT_ROWS) else _SHORT_ROWS)
    return [resized(case, more | {sizes[-1]: each}) for each in widths]


def cases_of_length(case: Case, lengths: Iterable[int]) -> list[Case]:
    """For each length, one row that long. For a short one, also that many rows."""
    sizes = extents(case)
    ones, found = dict.fromkeys(sizes, 1), []
    for length in lengths if sizes else ():
        found.append(resized(case, ones | {sizes[-1]: length}))
        if len(sizes) > 1 and length <= _MOST_ROWS:
            found.append(resized(case, ones | {sizes[0]: length, sizes[-1]: min(sizes[-1], _LONGEST_ROW)}))
    return [each for each in found if largest_tensor(each) <= MOST_ELEMENTS]


def scattered_cases(case: Case, count: int) -> list[Case]:
    """Seeded ones of every proportion, each large enough to time. A host's paths depend on several extents at once."""
    sizes, random, found = extents(case), Random(0), dict[Hashable, Case]()
    for _ in range(_TRIES_A_CASE * count if sizes else 0):
        bits, weights = random.uniform(*_SCATTERED_BITS), [random.random() ** 2 for _ in sizes]
        new = {old: max(2, round(2 ** (bits * each / sum(weights)))) for old, each in zip(sizes, weights, strict=True)}
        # A small extent may be one that the operator demands, and many paths need whole blocks.
        new = {old: each for old, each in new.items() if old > _SMALLEST_SHARED or random.random() < 0.5}
        whole = {old: each - each % gcd(old, _LANES) or each for old, each in new.items()}
        other = resized(case, new | whole if random.random() < 0.5 else new)
        if 2 ** _SCATTERED_BITS[0] <= largest_tensor(other) <= MOST_ELEMENTS and len(found) < count:
            found[other.key] = other
    return list(found.values())


def smaller_cases(case: Case) -> list[Case]:
    """One step of shrinking, the smallest first. None is empty: an empty case is a fault of its own."""
    steps = [dict.fromkeys(extents(case), 1)]
    for extent in extents(case):
        lower = (1, 2, 3, extent // 8, extent // 8 + 1, extent // 2, extent // 2 + 1, extent * 3 // 4, extent - 1)
        steps += ({extent: each} for each in dict.fromkeys(lower) if 0 < each < extent)
    return sorted((resized(case, step) for step in steps if step), key=lambda each: each.count)


class _CaseGenerator:
    def __init__(self, base: Case, chip: Target, tilings: Tilings, thorough: bool) -> None:
        self._base = base
        self._chip = chip
        self._tilings = tilings
        self._thorough = thorough
        self._extents = extents(base)
        self._ones = dict.fromkeys(self._extents, 1)
        self._lead = max(
            (t for group in base.inputs.values() for t in group), key=lambda t: t.count, default=base.tensors[0]
        )
        self._inner = self._extents[-1]
        self._outer = next((extent for extent in self._lead.shape if extent > 1), self._inner)

    def cases(self) -> Iterator[tuple[CaseKind, Case]]:
        yield from ((CaseKind.TINY, case) for case in self._some(self._tiny(), 1))
        yield from ((CaseKind.RAGGED, case) for case in self._some(self._ragged(), 2))
        yield CaseKind.FEW, self._row(max(2, self._chip.cores - 1))
        if self._outer != self._inner:
            yield CaseKind.FEW, resized(self._base, {**self._ones, self._outer: 5, self._inner: self._inner})
        wide = self._chip.whole_ub_bytes * 8 // self._lead.dtype.bits
        yield CaseKind.WIDE, self._row(wide + 3)
        if self._thorough:
            yield CaseKind.WIDE, resized(self._base, {**self._ones, self._outer: 3, self._inner: wide + 256})
            yield from ((CaseKind.EMPTY, resized(self._base, {each: 0})) for each in (self._outer, self._inner))
            yield from ((CaseKind.RANK, case) for case in self._other_ranks())
            yield CaseKind.LARGE, self._row(MOST_ELEMENTS // 2 + 7)
            yield CaseKind.LARGE, self._column(MOST_ELEMENTS // 2 // self._inner + 1)
        for along in (self._row, self._column)[: 1 + (self._thorough and self._outer != self._inner)]:
            ladder = [size for size in _LADDER if largest_tensor(along(size)) <= MOST_ELEMENTS]
            answers = dict(zip(ladder, self._tilings([along(size) for size in ladder]), strict=True))
            edges = self._some(self._edges(along, answers), 1)
            yield from ((CaseKind.TILING_CHANGE, along(edge + step)) for edge in edges for step in (0, 1))
            for tile in self._some(_tile_sizes(answers), 1):
                sizes = (*around_tile(tile), self._chip.cores * tile + 1)
                yield from ((CaseKind.TILE_EDGE, along(size)) for size in self._some(sizes, 1))

    def _some(self, items: Sequence[_T], few: int) -> Sequence[_T]:
        return items if self._thorough else items[:few]

    def _row(self, length: int) -> Case:
        return resized(self._base, {**self._ones, self._inner: length})

    def _column(self, length: int) -> Case:
        return resized(self._base, {**self._ones, self._inner: self._inner, self._outer: length})

    def _tiny(self) -> list[Case]:
        each_alone = (resized(self._base, {extent: 1}) for extent in self._extents)
        return [resized(self._base, self._ones), self._row(2), self._row(9), *each_alone]

    def _ragged(self) -> list[Case]:
        odd = dict(zip(self._extents[::-1], RAGGED_EXTENTS, strict=False))
        steps = [odd, {self._inner: self._inner + 1}, {each: each - 1 for each in self._extents}]
        steps += ({extent: extent + 1} for extent in self._extents[:-1])
        steps.append({**self._ones, self._outer: 2 * self._chip.cores + 1, self._inner: 13})
        return [*(resized(self._base, step) for step in steps), self._row(1000), self._row(10007)]

    def _other_ranks(self) -> Iterator[Case]:
        """The tensors shaped like the largest input get other outer dimensions."""
        old = self._lead.shape
        for outer in ((), (7,), (3, 5), (2, 3, 5), (2, 1, 3, 2)):
            new: Shape = (*outer, *old[-1:])

            def changed(_: str, tensor: Tensor, new: Shape = new) -> Tensor:
                is_alike = len(tensor.shape) == len(old) > 1 and tensor.shape[:-1] == old[:-1]
                shape = (*new[:-1], tensor.shape[-1]) if is_alike else new if tensor.shape == old else tensor.shape
                return replace(tensor, shape=shape)

            if len(new) != len(old) and self._lead.format == "ND":
                yield replace(self._base.mapped(changed), name="")

    def _edges(self, along: Callable[[int], Case], answers: Mapping[int, Tiling | None]) -> list[int]:
        """The last sizes before the key changes, the host starts to refuse, or a second or the last core joins."""
        most_cores = max((tiling.cores for tiling in answers.values() if tiling), default=0)

        def regime(tiling: Tiling | None) -> object:
            return tiling and (tiling.key, tiling.cores > 1, tiling.cores == most_cores)

        edges: list[int] = []
        for low, high in pairwise(answers):
            first = regime(answers[low])
            if first != regime(answers[high]) and len(edges) < _MOST_EDGES:
                while high - low > 1:
                    sizes = sorted({low + (high - low) * part // _SECTIONS for part in range(1, _SECTIONS)} - {low})
                    regimes = map(regime, self._tilings([along(size) for size in sizes]))
                    high = next((size for size, each in zip(sizes, regimes, strict=True) if each != first), high)
                    low = max((size for size in sizes if size < high), default=low)
                edges.append(low)
        return edges


def _tile_sizes(answers: Mapping[int, Tiling | None]) -> list[int]:
    """The numbers in the tiling data that stop growing with the shape, the largest first."""
    sizes = [size for size, tiling in answers.items() if tiling][-2:]
    words = [
        [word for (word,) in struct.iter_unpack("<I", t.data[: len(t.data) // 4 * 4])]
        for t in map(answers.get, sizes)
        if t
    ]
    steady = {one for one, other in zip(*words, strict=False) if one == other} if len(words) == 2 else set()
    return sorted((word for word in steady if 16 <= word < sizes[0]), reverse=True)[:_MOST_TILES]


def _is_constant(tensor: Tensor) -> bool:
    """Its values are listed one by one, so its shape is theirs."""
    return 0 < len(tensor.values) == tensor.count
