"""Whether a kernel still fits UB with another tiling, for each combination of types and each way through its set-up."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice, product
from math import ceil, inf

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.api import BLOCK_BYTES, OPAQUE_KINDS, Trait
from kernlint.analyzer.ascend.host.declared_ub import reserved_bytes
from kernlint.analyzer.ascend.ir.buffers import Allocation, exclusive
from kernlint.analyzer.ascend.ir.events import Arm, Event, Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.tuning.chip_ranges import ChipRanges
from kernlint.analyzer.ascend.tuning.tiled import Tiled
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.fixers.ascend.users import Place, place
from kernlint.fixers.registry import Refusal

_MOST_PATHS = 256


def excesses(old: Tiled, new: Tiled, cases: Sequence[ChipRanges], counts: Mapping[Place, int]) -> list[float]:
    """What `new` may take, wherever that is more than UB has and more than `old` took. `cases` are those of `new`."""
    limit, found = _limit(new), []
    sizes = [each.size for each in old.kernel.allocations]
    twins = dict(zip(new.kernel.allocations, old.kernel.allocations, strict=True))
    for pair in zip(old.cases, cases, strict=True):
        for before, after in zip(*(each.for_each_size(sizes) for each in pair), strict=False):
            for path in _paths(new, after):
                total = sum(_bytes(each, after, counts.get(place(twins[each]))) for each in path)
                if total > limit and not total <= sum(_bytes(twins[each], before, None) for each in path) < inf:
                    found.append(total)
    return found


def excess(old: Tiled, new: Tiled, cases: Sequence[ChipRanges], counts: Mapping[Place, int]) -> str | None:
    """Why `new` may not fit."""
    if found := excesses(old, new, cases, counts):
        return f"the kernel may then take {max(found):,} bytes of UB, and may use {_limit(new):,}"
    grows = any(
        _bytes(after, pair[1], None) > _bytes(before, pair[0], None)
        for pair in zip(old.cases, cases, strict=True)
        for before, after in zip(old.kernel.allocations, new.kernel.allocations, strict=True)
    )
    blind_spot = grows and Budget(new.kernel, new.kernel.allocations).blind_spot
    return f"the kernel's UB use cannot be added up: {blind_spot}" if blind_spot else None


def most_bytes(tiled: Tiled, counts: Mapping[Place, int]) -> int | None:
    """None unless it is within the limit."""
    return int(most) if 0 < (most := _most(tiled, counts)) <= _limit(tiled) else None


def always_fits(tiled: Tiled) -> bool:
    return _most(tiled, {}) <= _limit(tiled)


def _most(tiled: Tiled, counts: Mapping[Place, int]) -> float:
    paths = ((case, path) for case in tiled.cases for path in _paths(tiled, case))
    return max((sum(_bytes(each, case, counts.get(place(each))) for each in path) for case, path in paths), default=0)


def bytes_at_a_full_tile(tiled: Tiled, event: Event) -> float:
    """An estimate for the launches that may reach an event, without the buffers that grow with the input."""
    sizes, whole = [each.size for each in tiled.kernel.allocations], tiled.tiling.chip.whole_ub_bytes
    totals = [0.0]
    for case in (each for each in tiled.cases if each.may_reach(event)):
        # A type that is not known is taken for that of the first tensor.
        sized, own = case.for_each_size(sizes), next((each.size for each in case.types.values()), 0)
        typed = sized[min(len(sized), max(1, own).bit_length()) - 1]
        for path in _paths(tiled, typed):
            taken = (_bytes(each, typed, None) for each in path if not exclusive(each.op, event))
            totals.append(sum(each for each in taken if each <= whole))
    return max(each for each in totals if each <= whole)  # More only shows that the ranges are loose.


def placed_room(ref: Ref, tiled: Tiled, case: ChipRanges) -> float:
    """The bytes from a tensor that was given its address to its own end, or to the next place that a call uses.

    0 unless all that the kernel has in UB lies at such addresses, and they are known in each arm of an `#if`.
    """
    ops, end = tiled.kernel.ops(), ref.memory.end
    refs = _outside_gm(tiled)
    if end is None or tiled.kernel.allocations or not all(each.memory.is_placed for each in refs):
        return 0
    if any(map(_may_use_other_ub, ops)):
        return 0
    offsets = [each.offset for each in refs]
    rooms = []
    for ranges in _in_each_arm([*offsets, end], case):
        starts, start = [ranges.of(each) for each in offsets], ranges.of(ref.offset).low
        ends = (ranges.of(end).low, tiled.tiling.chip.ub_bytes, *(low for low, _ in starts if low > start))
        rooms.append(min(ends) - start if all(low == high for low, high in starts) else 0)
    return min(rooms) if len(rooms) < _MOST_PATHS else 0


def collisions(tiled: Tiled, case: ChipRanges, changed: Collection[Value]) -> Iterator[str]:
    """Of the tensors whose own addresses change, with the others and with the end of UB."""
    placed = {(each.memory, each.offset): each.memory.end for each in _outside_gm(tiled) if each.memory.end}
    if not any(start in changed for _, start in placed):
        return
    for ranges in _in_each_arm([*(start for _, start in placed), *placed.values()], case):
        extents = {key: (ranges.of(key[1]).high, ranges.of(end).low) for key, end in placed.items()}
        for (memory, start), (low, high) in (each for each in extents.items() if each[0][1] in changed):
            if high > tiled.tiling.chip.whole_ub_bytes:
                yield "a tensor would move past the end of UB"
            for (other, other_start), (other_low, other_high) in extents.items():
                is_alias = other is memory or (other_start in changed and equal(start, other_start))
                if not is_alias and other.space == memory.space and max(low, other_low) < min(high, other_high):
                    yield f"two tensors would share the bytes of UB from {int(max(low, other_low)):,} on"


def _outside_gm(tiled: Tiled) -> list[Ref]:
    return [each for op in tiled.kernel.ops() for each in (*op.reads, *op.writes) if each.memory.space != "gm"]


def _in_each_arm(values: Sequence[Value], case: ChipRanges) -> Iterator[ChipRanges]:
    """For each choice among the constants that an `#if` defines in several ways."""
    listed = [each for each in walk_all(values) if each.op is Opcode.SYMBOL and each.args]
    for numbers in islice(product(*([arm.integer or 0 for arm in each.args] for each in listed)), _MOST_PATHS):
        yield case.supposing(dict(zip(listed, numbers, strict=True)), ())


def _may_use_other_ub(op: Op) -> bool:
    """A call that cannot be followed is harmless only while no tile is in UB."""
    return op.has(Trait.SMALL_SCRATCH) or op.has(Trait.LARGE_SCRATCH) or (op.kind in OPAQUE_KINDS and bool(op.loops))


def _limit(tiled: Tiled) -> int:
    reached = [each for each in tiled.kernel.allocations if any(case.may_reach(each.op) for case in tiled.cases)]
    return tiled.tiling.chip.ub_bytes - reserved_bytes(Budget(tiled.kernel, reached))


def _bytes(allocation: Allocation, case: ChipRanges, count: int | None) -> float:
    size = max(0, case.of(allocation.size).high)
    whole = size if size == inf else ceil(size / BLOCK_BYTES) * BLOCK_BYTES
    return whole and whole * (count or max(1, case.of(allocation.count).high))


def _paths(tiled: Tiled, case: ChipRanges) -> list[list[Allocation]]:
    """The sets of allocations that can be live together."""
    pipes: dict[int, list[Allocation]] = {}
    for each in tiled.kernel.allocations:
        if each.buffer.in_ub and case.may_reach(each.op):
            pipes.setdefault(id(each.peers), []).append(each)
    found = list(islice((path for each in pipes.values() for path in _ways(each, 0)), _MOST_PATHS))
    if len(found) == _MOST_PATHS:
        raise Refusal("the kernel has too many ways to set its buffers up")
    return found


def _ways(allocations: Sequence[Allocation], depth: int) -> Iterator[list[Allocation]]:
    always: list[Allocation] = []
    branches: dict[object, dict[Arm, list[Allocation]]] = {}
    for each in allocations:
        arms = each.op.guards[::-1][depth:]
        (branches.setdefault(arms[0].parent, {}).setdefault(arms[0], []) if arms else always).append(each)
    choices = ([way for inner in arms.values() for way in _ways(inner, depth + 1)] for arms in branches.values())
    for chosen in product(*choices):
        yield [*always, *(each for way in chosen for each in way)]
