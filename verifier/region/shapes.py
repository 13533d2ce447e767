"""Chooses inputs under which a loop makes a given number of passes, and the region stays aligned and inside UB."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from kernlint.analyzer.ascend.analyses import registers
from kernlint.analyzer.ascend.api import VECTOR_BYTES, Trait
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.symbolic.values import Carried, Value
from kernlint.launches.sizes import RAGGED_SIZE
from kernlint.verifier.region.layout import RegionLayout, Setting, usual

_OUTER_TRIPS = 4
_LARGEST = 1 << 16
_CHOICES = (256, 64, 32, 40, 8, 4, 3, 2, 1, 0)
_MISSING_LANES = 64 - RAGGED_SIZE
_FAULT = 1000


@dataclass(frozen=True)
class RegionShape:
    trips: int
    setting: Setting
    usual: bool = True
    """False if real callers may never pass it, so that its timing does not count."""


@dataclass(frozen=True)
class _MaskCount:
    """The lanes that a loop's `UpdateMask` starts with."""

    loop: Loop
    value: Value
    lanes: int


class ShapeSearch:
    def __init__(self, layout: RegionLayout, loop: Loop | None) -> None:
        self._layout = layout
        self._loop = loop
        self._outer = layout.around(loop) if loop else ()
        self._guards = [guard for guard in loop.guards if guard.is_inside(layout.traced.region)] if loop else []
        masks = [op for op in layout.ops if op.has(Trait.COUNTS_DOWN) and isinstance(op.args[0], Value)]
        self._masks = [(op.args[0], _lanes(op)) for op in masks if isinstance(op.args[0], Value)]
        self._counts = [
            _MaskCount(each, count.args[0], lanes)
            for count, lanes in self._masks
            for each in layout.loops
            if isinstance(count, Carried) and count.iteration is each.iteration
        ]
        values = [
            *(each.trips for each in layout.loops),
            *(access.offset for access in layout.accesses),
            *(count for count, _ in self._masks),
            *(guard.condition for guard in self._guards),
        ]
        self._names = layout.names_in(*values)

    def sweep(self, trips: Sequence[int], odd_masks: bool) -> Iterator[RegionShape]:
        """With `odd_masks`, also mask counts that do not match the trip count."""
        base, driver = self._base
        if driver is None or self._loop is None or self._loop.trips is None:
            if not self._layout.footprint(base).faults:
                yield RegionShape((self._layout.trips(base)[self._loop] if self._loop else 0) or 0, base)
            return
        for count in trips:
            sizes = self._sizes(base, driver, self._loop.trips, count)
            picks = [sizes[len(sizes) // 2], sizes[-1], sizes[0]] if sizes else []
            found: list[Setting] = []
            for size in dict.fromkeys(picks[: 3 if count in (1, 4, 5) else 2]):
                setting = self._repaired({**base, driver: size}, driver, count) or (
                    None if found else self._repaired({**base, driver: sizes[-1]}, driver, count)
                )
                if setting is not None and setting not in found:
                    found.append(setting)
                    yield RegionShape(count, setting)
            if found:
                yield from self._other_mask_counts(found[0], count, odd_masks)

    def _other_mask_counts(self, setting: Setting, trips: int, odd: bool) -> Iterator[RegionShape]:
        for count in self._counts:
            name = self._own_name(count) if count.loop is self._loop else None
            wanted = [
                trips * count.lanes,
                *([0, 2 * count.lanes + 5, 70 * count.lanes] if odd and trips in (5, 9, 32) else []),
            ]
            for index, lanes in enumerate(wanted if name else ()):
                for size in self._sizes(setting, name or "", count.value, lanes)[:1]:
                    changed = {**setting, name or "": size}
                    if not self._layout.footprint(changed).faults:
                        yield RegionShape(trips, changed, usual=index == 0)

    @cached_property
    def _base(self) -> tuple[Setting, str | None]:
        """A usable setting of all sizes, and the name of the size that controls the loop's trip count."""
        layout, loop = self._layout, self._loop
        setting: dict[str, int] = {}
        drivers = layout.names_in(loop.trips) if loop else []
        for other in layout.loops:
            for name in layout.names_in(other.trips) if other is not loop and other.trips else ():
                sizes = self._sizes(setting, name, other.trips, _OUTER_TRIPS) if other.trips else range(0)
                if sizes and name not in drivers and name not in setting:
                    setting[name] = sizes[len(sizes) // 2]
                    break
        tried: list[tuple[float, int, Setting, str]] = []
        for index, name in enumerate(drivers):
            for start in (setting, {**dict.fromkeys(drivers, 1), **setting}, {**dict.fromkeys(drivers, 0), **setting}):
                if loop and loop.trips and (sizes := self._sizes(start, name, loop.trips, 8)):
                    cost, best = self._improved({**start, name: sizes[-1]}, name, 8, good_enough=0)
                    reach = sum(bool(self._sizes(best, name, loop.trips, count)) for count in (0, 1, 5, 7))
                    tried.append((cost + 50 * (4 - reach), index, best, name))
                    if cost < _FAULT:
                        break
            if tried and tried[-1][0] < 10:
                break
        if tried:
            return min(tried, key=lambda each: each[:2])[2:]
        return self._improved(setting, None, None, good_enough=0)[1], None

    def _sizes(self, setting: Setting, name: str, value: Value, wanted: int) -> range:
        """The sizes of `name` for which `value` equals `wanted`, assuming that it grows with the size."""

        def at(size: int) -> float:
            result = self._layout.evaluation({**setting, name: size})(value)
            # A count that has wrapped below zero comes before the others.
            return -1 if result is None or (result >= _LARGEST // 2 and size < 256) else result

        def first_reaching(target: int) -> int:
            low, high = -1, 0
            while high < _LARGEST and at(high) < target:
                low, high = high, 2 * high + 1
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if at(middle) < target else (low, middle)
            return high

        start = first_reaching(wanted)
        return range(start, min(first_reaching(wanted + 1), start + VECTOR_BYTES)) if at(start) == wanted else range(0)

    def _own_name(self, count: _MaskCount) -> str | None:
        """A size that sets a mask count and no trip count: callers keep the two in step."""
        taken = self._layout.names_in(*(loop.trips for loop in self._layout.loops))
        return next((name for name in self._layout.names_in(count.value) if name not in taken), None)

    def _with_ragged_masks(self, setting: Setting) -> Setting:
        trips = self._layout.trips(setting)
        for count in sorted(self._counts, key=lambda count: count.loop is self._loop):
            if name := self._own_name(count):
                whole = (trips[count.loop] or 0) * count.lanes
                for lanes in (max(0, whole - _MISSING_LANES), max(0, whole - 32), whole):
                    sizes = self._sizes(setting, name, count.value, lanes)
                    if sizes and not self._layout.footprint({**setting, name: sizes[0]}).faults:
                        setting = {**setting, name: sizes[0]}
                        break
        return setting

    def _repaired(self, setting: Setting, driver: str, trips: int) -> Setting | None:
        cost, setting = self._improved(self._with_ragged_masks(setting), driver, trips, good_enough=_FAULT - 1)
        return setting if cost < _FAULT else None

    def _improved(
        self, setting: Setting, fixed: str | None, trips: int | None, good_enough: float
    ) -> tuple[float, Setting]:
        """Changes one size at a time for as long as that helps."""
        cost = self._cost(setting, trips)
        for _ in range(3):
            before = cost
            for name in self._names:
                for size in _CHOICES if name != fixed and cost > good_enough else ():
                    if (
                        size != setting.get(name, usual(name))
                        and (new := self._cost({**setting, name: size}, trips, cost)) < cost
                    ):
                        cost, setting = new, {**setting, name: size}
            if cost == before:
                break
        return cost, setting

    def _cost(self, setting: Setting, wanted: int | None, to_beat: float = float("inf")) -> float:
        layout = self._layout
        trips, evaluate = layout.trips(setting), layout.evaluation(setting)
        faults = sum(bool(evaluate(guard.condition)) != guard.taken for guard in self._guards)
        cost = 0.0
        for loop, count in trips.items():
            if loop is self._loop:
                faults += 4 * (wanted is not None and count != wanted)
            elif count is not None:
                faults += count == 0 and loop in self._outer
                cost += 5 if count == 0 else min(20, abs(count - _OUTER_TRIPS)) / 4 if loop in self._outer else 0
        for lanes_on, lanes in self._masks:
            if lanes_on.const is None and not isinstance(lanes_on, Carried):
                number = evaluate(lanes_on) or 0
                cost += 10 if number == 0 else number >= lanes
        cost += _FAULT * faults
        return cost if cost >= to_beat else cost + _FAULT * layout.footprint(setting).faults


def _lanes(op: Op) -> int:
    element = registers.lane_type(op)
    return VECTOR_BYTES // (element.size if element and element.size else 4)
