"""Satisfies a host that wants exact extents, one comparison at a time.

Climbing stalls there, since to pass a late check often breaks an earlier one. This starts with every extent distinct,
so that a compared number tells which extent it is, and mends each failed check even if that loses ground.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from kernlint.launches.cases import Case
from kernlint.launches.hosts import Answer, Comparison
from kernlint.launches.mutations import LARGEST_EXTENT, Slot, with_extent

_MOST_STEPS = 80
_NEAR_COMPARISONS = 3
_LEAST_EXTENT = 37
"""Above the ranks, block sizes and small constants that hosts compare with."""


@dataclass(frozen=True)
class _Group:
    """Dimensions that the host wants equal."""

    slots: tuple[Slot, ...]
    extent: int
    is_chosen: bool = False
    """The host asked for this extent."""


_Groups = tuple[_Group, ...]


def solve(start: Case, names: Collection[str], ask: Callable[[Sequence[Case]], list[Answer]]) -> tuple[Case, Answer]:
    """The last case tried. Only the extents of the named tensors change."""
    tensors = {**start.inputs, **start.outputs}
    slots = [(name, axis) for name, group in tensors.items() if name in names for axis in range(len(group[0].shape))]
    # Descending, since a first input is seldom smaller than its weights.
    groups = tuple(_Group((slot,), _LEAST_EXTENT + 6 * (len(slots) - place)) for place, slot in enumerate(slots))
    case = _applied(start, groups)
    (answer,), seen = ask([case]), {case.key}
    for _ in range(_MOST_STEPS):
        failed = _unequal(answer)
        options = [(each, _applied(start, each)) for pair in failed for each in _mended(groups, pair)]
        options = [option for option in options if option[1].key not in seen]
        answers = zip(options, ask([each for _, each in options]) if options else (), strict=True)
        moved = next((each for each in answers if each[1].tiling or _unequal(each[1])[:1] != failed[:1]), None)
        if moved is None:
            break
        (groups, case), answer = moved
        seen.add(case.key)
    return case, answer


def _unequal(answer: Answer) -> list[Comparison]:
    return [] if answer.tiling else answer.unequal[:_NEAR_COMPARISONS]


def _mended(groups: _Groups, pair: Comparison) -> Iterator[_Groups]:
    """A free extent gives way before a chosen one, and a later tensor before an earlier."""
    for group in sorted((each for each in reversed(groups) if each.extent in pair), key=lambda each: each.is_chosen):
        wanted = pair.left + pair.right - group.extent
        partner = next((each for each in groups if each.extent == wanted and not each.is_chosen), None)
        if partner and not group.is_chosen:
            joined = replace(partner, slots=partner.slots + group.slots)
            yield tuple(joined if each is partner else each for each in groups if each is not group)
        elif 0 < wanted < LARGEST_EXTENT:
            yield tuple(_Group(group.slots, wanted, is_chosen=True) if each is group else each for each in groups)


def _applied(case: Case, groups: _Groups) -> Case:
    for group in groups:
        case = with_extent(case, group.slots, group.extent)
    return case
