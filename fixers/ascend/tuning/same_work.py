"""Looks for a shape on which a new split of the work touches other data than the old one. Finding none is no proof."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from math import prod

from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind
from kernlint.analyzer.ascend.tuning.tiled import Tiled
from kernlint.analyzer.cpp.types import size_of
from kernlint.fixers.ascend.tuning.replay import Fails, Piece, Replay, Undecided
from kernlint.fixers.registry import Refusal

_LARGE = 1 << 19
"""Elements. A host is given more cores only for such inputs."""
_RANKS = (2, 4, 3)
_WIDEST_ELEMENT = 8

Shape = tuple[int, ...]
Touched = dict[tuple[OpKind, str], list[Piece]]
Stretch = tuple[int, int, int]
"""Its start, its end, and a number that all of it has in common."""


def check_same_work(old: Tiled, new: Tiled) -> None:
    """Raises `Refusal`."""
    for shape, before in _launches(old):
        ends: dict[str, int] = {}
        for (_, name), pieces in before.items():
            ends[name] = max(ends.get(name, 0), _end(pieces) + -_end(pieces) % BLOCK_BYTES)
        try:
            reason = next(_differences(before, _touched(new, shape, ends)), None)
        except Fails as failure:
            reason = str(failure)
        except Undecided:
            continue
        if reason:
            raise Refusal(f"at a shape of {list(shape)}, {reason}" if shape else reason)


@lru_cache(maxsize=1)
def _launches(tiled: Tiled) -> list[tuple[Shape, Touched]]:
    """Those that the original seems to get right. A program has just its own."""
    found = []
    for plane in [()] if tiled.callers else _planes(tiled):
        for shape in dict.fromkeys((1,) * (rank - 2) * bool(plane) + plane for rank in _RANKS):
            try:
                touched = _touched(tiled, shape, {})
            except Fails:
                continue
            except Undecided:
                break
            found += [(shape, touched)] if not shape or _is_tidy(touched, prod(shape)) else []
            break
    return found


def _planes(tiled: Tiled) -> list[Shape]:
    """Rows and columns that today's tile and cores divide evenly, and few other numbers do."""
    case, sizes = tiled.cases[0], (size_of(op.copy.gm.element) for op in tiled.tiles if op.copy)
    element, most = max((case.of(each).low for each in sizes), default=1), tiled.tile_bytes(case)
    room = tiled.tiling.chip.ub_bytes
    is_bounded = element <= most <= room
    tile = int(most // element) if is_bounded else 1024
    cores = int(min(tiled.most_cores, tiled.tiling.chip.cores))
    planes: list[Shape] = [(cores, tile), (cores, 5 * tile), (cores, 17 * tile), (17 * cores, tile)]
    if not is_bounded:  # A tile is then made of rows, and a long one may no longer fit.
        planes += [(cores, int(room // element) // parts // 64 * 64) for parts in (2, 3, 4, 6, 8, 12)]
    if cores < tiled.tiling.chip.cores:
        tiles = (_LARGE // (cores * tile) + 1) | 1
        planes += [(cores, tiles * tile), (cores * tiles, tile), (cores, tiles * tile + 1)]
        planes.append((cores, (tiles + 2) * tile))  # The chip's cores cannot divide both this and the first.
    return list(dict.fromkeys(planes))


def _touched(tiled: Tiled, shape: Shape, ends: Mapping[str, int]) -> Touched:
    found: Touched = defaultdict(list)
    for piece in Replay(tiled, shape, ends).pieces():
        if piece.length > 0:
            found[piece.kind, piece.tensor].append(piece)
    return found


def _is_tidy(touched: Touched, elements: int) -> bool:
    """Whether it neither runs past the end of such tensors nor stops just short of it."""
    for (kind, _), pieces in touched.items():
        end = _end(pieces)
        is_within = end <= elements * max((each.element for each in pieces), default=1)
        if end % elements and not (is_within and (kind is not OpKind.STORE or elements * _WIDEST_ELEMENT % end == 0)):
            return False
    return True


def _differences(before: Touched, after: Touched) -> Iterator[str]:
    for key in dict.fromkeys((*before, *after)):
        (kind, name), old, new = key, before.get(key, []), after.get(key, [])
        if kind is OpKind.STORE and _covered(old) != _covered(new):
            yield f"the kernel would store to other parts of {name}"
        if kind is OpKind.GET_VALUE and old and not set(old) <= set(new):
            yield f"the kernel would read other elements of {name}"
    loads, stores = ([key for key in before if key[0] is kind] for kind in (OpKind.LOAD, OpKind.STORE))
    for load, store in product(loads, stores):
        sides = [_sources(each.get(load, []), each.get(store, [])) for each in (before, after)]
        if all(sides) and sides[0] != sides[1]:
            yield f"the elements of {store[1]} would come from other elements of {load[1]}"


def _end(pieces: Iterable[Piece]) -> int:
    return max((each.start + each.length for each in pieces), default=0)


def _covered(pieces: Iterable[Piece]) -> list[Stretch]:
    return _joined((each.start, each.start + each.length, 0) for each in pieces)


def _sources(loads: Sequence[Piece], stores: Sequence[Piece]) -> list[Stretch]:
    """How far each stored element lies from the loaded one. Empty unless each load has a store of as many."""
    found = []
    for load, store in zip(loads, stores, strict=True) if len(loads) == len(stores) else ():
        start, count = store.start // store.element, store.length // store.element
        if load.length // load.element != count:
            return []
        found.append((start, start + count, start - load.start // load.element))
    return _joined(found)


def _joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    found: list[Stretch] = []
    for start, end, shared in sorted(stretches):
        if found and start <= found[-1][1] and shared == found[-1][2]:
            start, earlier_end, _ = found.pop()
            end = max(end, earlier_end)
        found.append((start, end, shared))
    return found
