"""Derives launches with other scalars, integer inputs, cores and addresses from one that both versions have run."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from math import ceil, prod
from random import Random
from typing import NamedTuple

from kernlint.launches.aliasing import shared_arguments
from kernlint.launches.model import Origin
from kernlint.launches.operators import Operator
from kernlint.launches.overrides import Alias, Cores, Override, Overrides
from kernlint.launches.sizes import other_core_counts, other_counts
from kernlint.launches.values import other_floats, other_integers
from kernlint.verifier.claims import Probe
from kernlint.verifier.program.arguments import LaunchedKernel, Scalar
from kernlint.verifier.program.cost import LARGE_RUN_OPERATIONS, operation_limit
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import Adjusted, Adjustment, PairedTrial, Scenario

_MOST_KERNELS = 6
_MOST_ROOM = 65
_MOST_TOGETHER = 3
_MOST_OF_TABLES = 12
_MOST_PROBED_BYTES = 1 << 40

_Changes = tuple[Sequence[Override | None], Sequence[Override | None]]


class Shared(NamedTuple):
    """A name and a value, and where each version's kernels get it."""

    old: list[Scalar]
    new: list[Scalar]

    @property
    def first(self) -> Scalar:
        return self.old[0]

    def changes(self, value: float) -> _Changes:
        return [each.patch(value) for each in self.old], [each.patch(value) for each in self.new]


class Adjustments:
    def __init__(self, versions: VersionPair, trial: PairedTrial) -> None:
        self._versions = versions
        self._trial = trial
        self._old = versions.kernels(trial.scenario, trial.before, rewritten=False)[:_MOST_KERNELS]
        self._new = versions.kernels(trial.scenario, trial.after, rewritten=True)[:_MOST_KERNELS]
        self._limit = trial.scenario.most_operations or operation_limit(trial.before)

    @cached_property
    def is_hosted(self) -> bool:
        """Whether an operator's host code has the say on its numbers, so that no others can occur."""
        launch = self._trial.scenario.launch
        is_operator = launch.case is not None or (launch.call is not None and Operator.at(launch.call.file) is not None)
        return is_operator or launch.origin is Origin.UNIT_TEST

    @cached_property
    def scalars(self) -> list[Shared]:
        """Those of the original, but for the ones that the rewritten host gives another value."""
        groups: dict[tuple[str, bytes], list[Scalar]] = {}
        for scalar in (each for kernel in self._old for each in kernel.scalars):
            groups.setdefault((scalar.name, scalar.data), []).append(scalar)
        new, found = [each for kernel in self._new for each in kernel.scalars], []
        old_names = {name for name, _ in groups}
        for (name, data), old in groups.items():
            places = {(each.position, each.offset) for each in old}
            renamed = [each for each in new if (each.position, each.offset) in places and each.name not in old_names]
            twins = [each for each in new if each.name == name] or renamed
            same = [each for each in twins if each.data == data and each.dtype == old[0].dtype]
            if same or not twins:
                found.append(Shared(old, same))
        return found

    @cached_property
    def shares_cores(self) -> bool:
        return {each.run.cores for each in self._old} == {each.run.cores for each in self._new}

    @cached_property
    def hosts_differ(self) -> bool:
        """Whether the versions are launched with other integers."""
        old, new = (
            {each.data for kernel in side for each in kernel.scalars if not each.is_float}
            for side in (self._old, self._new)
        )
        return old != new or not self.shares_cores

    def of_scalar(self, shared: Shared, thresholds: Sequence[int] = ()) -> Iterator[Scenario]:
        scalar = shared.first
        if self.is_hosted or scalar.dtype is None or not shared.new:
            return
        if scalar.is_float:
            for real in other_floats(scalar.value, exact_sums=self._versions.reorders_sums):
                yield from self._scenario(
                    Adjusted.FLOAT, f"{scalar.name} = {real:g}", shared.changes(real), scalar.name
                )
            return
        for count in self._counts(scalar, thresholds):
            label, room = f"{scalar.name} = {count}", _room(scalar, count)
            ratio = count / scalar.value if scalar.value else min(count, 0)
            yield from self._scenario(Adjusted.INTEGER, label, shared.changes(count), scalar.name, room, ratio)

    def at_random(self, tries: int) -> Iterator[Scenario]:
        """One to three integers at a time, always the same ones for a launch."""
        usable = [each for each in self.scalars if each.first.dtype and each.new and not each.first.is_float]
        options = [(each, counts) for each in usable if (counts := self._counts(each.first))]
        if self.is_hosted or self.hosts_differ or not options:
            return
        random, seen = Random(0), set[str]()
        for _ in range(tries):
            some = sorted(random.sample(range(len(options)), random.randint(1, min(_MOST_TOGETHER, len(options)))))
            chosen = [(options[index][0], random.choice(options[index][1])) for index in some]
            label, changes = _together(chosen)
            room = prod(_room(each.first, count) for each, count in chosen)
            if label not in seen and room <= _MOST_ROOM:
                seen.add(label)
                yield from self._scenario(Adjusted.INTEGER, label, changes, room=room, ratio=room)

    def of_tables(self) -> Iterator[Scenario]:
        """Other values in each input of integers that both versions get alike."""
        tables = {(each.name, each.data): each for kernel in self._new for each in kernel.tables}
        for old in () if self.is_hosted else (each for kernel in self._old for each in kernel.tables):
            if new := tables.pop((old.name, old.data), None):
                for label, values in other_integers(old.values):
                    changes = [old.patch(values)], [new.patch(values)]
                    yield from self._scenario(Adjusted.TABLE, f"{old.name} {label}", changes, old.name)

    def _counts(self, scalar: Scalar, thresholds: Sequence[int] = ()) -> list[int]:
        bound = self._versions.change.options.bounds.get(scalar.last_name)
        counts = (each for each in other_counts(int(scalar.value), thresholds) if scalar.patch(each))
        return [each for each in counts if _room(scalar, each) <= _MOST_ROOM and (bound is None or 0 <= each <= bound)]

    def of_cores(self) -> Iterator[Scenario]:
        target = self._trial.before.target
        if self.is_hosted or not self._old or self.hosts_differ or target is None:
            return
        given = max(each.run.cores for each in self._old)
        for cores in other_core_counts(given, max(given, self._versions.change.options.cores or target.cores)):
            old, new = (
                [Cores(name, given, cores) for name in dict.fromkeys(each.run.name for each in side)]
                for side in (self._old, self._new)
            )
            room = ceil(cores / given) + 1 if cores > given else 1
            yield from self._scenario(Adjusted.CORES, f"{cores} core{'s' * (cores > 1)}", (old, new), room=room)

    def in_place(self) -> Iterator[Scenario]:
        """With an output in the memory of another argument, where some launch may put it there."""
        for old in self._old:
            new = next((each for each in self._new if each.run.name == old.run.name), None)
            for moved, kept in self._shared_addresses(old) if new else ():
                names = old.names[moved], old.names[kept]
                assert new is not None
                same = [new.names.index(name) for name in names] if set(names) <= set(new.names) else [moved, kept]
                changes = [Alias(old.run.name, moved, kept)], [Alias(old.run.name, same[0], same[1])]
                scenarios = self._scenario(Adjusted.ADDRESS, f"{names[0]} = {names[1]}", changes)
                # A buffer is seeded only if it is read first, which in place may differ between the versions.
                is_input = (buffer := old.buffer(kept)) is not None and buffer.was_read
                yield from (replace(each, inputs=None) if is_input else each for each in scenarios)

    def _shared_addresses(self, kernel: LaunchedKernel) -> list[tuple[int, int]]:
        """The argument that moves, and the one whose buffer it gets."""
        buffers = {position: kernel.buffer(position) for position in range(len(kernel.run.arguments))}
        tensors = {
            position: each for position, each in buffers.items() if each and each.element_type and not each.internal
        }
        fitting = [
            (moved, kept)
            for moved, one in tensors.items()
            for kept, other in tensors.items()
            if one.index != other.index and one.element_type == other.element_type
            if (one.writes and other.was_read and one.size <= other.size)
            or (one.was_read and other.writes and one.size < other.size)
        ]
        if not fitting or kernel.entry is None:
            return []
        allowed = shared_arguments(*kernel.entry)
        return [pair for pair in fitting if (min(pair), max(pair)) in allowed]

    def of_probe(self, probe: Probe) -> Iterator[Scenario]:
        """In the host's buffers, and also in larger ones if a size grows."""
        usable = [each for each in self.scalars if each.first.dtype and each.new and not self.is_hosted]
        named = [(each, value) for key, value in probe.items() for each in _named(key, usable)]
        if all(each.first.value == value for each, value in named):
            return
        label, (old, new) = _together(named)
        growth = prod(max(1, value / max(1, each.first.value)) for each, value in named)
        largest = max((buffer.size for kernel in self._old for buffer in kernel.run.buffers), default=0)
        room = min(ceil(growth) + 1, _MOST_PROBED_BYTES // max(1, largest))
        yield from self._scenario(Adjusted.PROBE, label, (old, new))
        if growth > 1 and room > 1:
            yield from self._scenario(Adjusted.PROBE, f"{label}, in larger buffers", (old, new), room=room)

    def few(self, values_each: int, most_scalars: int) -> Iterator[Scenario]:
        """The likeliest of each kind."""
        for shared in self.scalars[:most_scalars]:
            if shared.first.is_float or not self.hosts_differ:
                yield from islice(self.of_scalar(shared), values_each)
        yield from islice(self.of_cores(), values_each)
        yield from islice(self.in_place(), 2)
        yield from islice(self.of_tables(), _MOST_OF_TABLES)

    def _scenario(
        self, kind: Adjusted, label: str, changes: _Changes, name: str = "", room: int = 1, ratio: float = 1.0
    ) -> Iterator[Scenario]:
        """None if a type cannot hold its new value."""
        if None in (*changes[0], *changes[1]):
            return
        base = self._trial.scenario
        earlier = base.adjustment.overrides if base.adjustment else (Overrides(()), Overrides(()))
        old, new = (
            Overrides((*first.changes, *filter(None, side)), first.room * room)
            for first, side in zip(earlier, changes, strict=True)
        )
        adjustment = Adjustment(kind, (old, new), name, ratio, kind is Adjusted.INTEGER and self.hosts_differ)
        limit = min(self._limit * room, self._limit + LARGE_RUN_OPERATIONS)
        yield replace(base.noting(label), adjustment=adjustment, most_operations=limit)


def _room(scalar: Scalar, count: int) -> int:
    """How many times larger the buffers must be."""
    return ceil(count / max(1, scalar.value)) + 1 if count > scalar.value else 1


def _together(values: Sequence[tuple[Shared, int]]) -> tuple[str, _Changes]:
    old, new = ([change for each, value in values for change in each.changes(value)[side]] for side in (0, 1))
    return ", ".join(dict.fromkeys(f"{each.first.name} = {value}" for each, value in values)), (old, new)


def _named(key: str, scalars: Collection[Shared]) -> list[Shared]:
    """A structure that comes through GM goes by the name of the kernel's copy, not of its parameter."""
    field = key.replace("->", ".").partition(".")[2]
    by_field = [each for each in scalars if field and each.first.name.partition(".")[2] == field]
    exact = [each for each in scalars if each.first.name == key]
    return exact or (by_field if len({each.first.name for each in by_field}) == 1 else [])
