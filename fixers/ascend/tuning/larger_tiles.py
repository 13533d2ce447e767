"""Writes larger tiles, by powers of two, which keep a tile as aligned as it was."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kernlint.analyzer.ascend.tuning.knobs import Knob, supposing, tile_knobs
from kernlint.analyzer.ascend.tuning.tiled import Tiled, tiled_kernels
from kernlint.analyzer.ascend.tuning.waste import Waste, has_small_tiles
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.targets import KIB
from kernlint.fixers.ascend.tuning.other_users import without_other_users
from kernlint.fixers.ascend.tuning.settings import Setting, set_to

_LARGEST_TILE = 64 * KIB
_MOST_DOUBLINGS = 11


def larger_tiles(unit: TracedUnit, waste: Waste) -> Iterator[Setting]:
    """The smallest first. Where each type has a number of its own, all of them together come before each alone."""
    tiled, launches = waste.tiled, tiled_kernels(unit)
    together = _one_for_each_type(tiled, waste.knobs[0])
    for knobs in (*[together] * (len(together) > 1), *([each] for each in waste.knobs)):
        written = {each: without_other_users(each, unit, launches) for each in knobs}
        for power in range(1, _MOST_DOUBLINGS + 1):
            if any(each.divides and each.number % (1 << power) for each in knobs):
                break
            numbers = {each: _scaled(each, power) for each in knobs}
            cases = supposing(tiled, numbers)
            if (size := max(map(tiled.tile_bytes, cases))) <= _LARGEST_TILE and not has_small_tiles(tiled, cases):
                changes = " and ".join(f"{written[each].label} to {number}" for each, number in numbers.items())
                edits = [edit for each, number in numbers.items() for edit in set_to(written[each], number)]
                yield Setting(
                    unit, launches, f"change {changes}, for tiles of {size:,} bytes", edits, [*written.values()]
                )


def _scaled(knob: Knob, power: int) -> int:
    return knob.number >> power if knob.divides else knob.number << power


def _one_for_each_type(tiled: Tiled, first: Knob) -> Sequence[Knob]:
    """`first`, and others that each set the tiles of types which none before them does."""

    def moved(knob: Knob) -> set[int]:
        pairs = enumerate(zip(tiled.cases, supposing(tiled, {knob: _scaled(knob, 1)}), strict=True))
        return {index for index, (old, new) in pairs if tiled.tile_bytes(old) != tiled.tile_bytes(new)}

    found, covered = [first], moved(first)
    for knob in tile_knobs(tiled, by_type=True) if len(covered) < len(tiled.cases) else ():
        if covered.isdisjoint(own := moved(knob)):
            found.append(knob)
            covered |= own
    return found
