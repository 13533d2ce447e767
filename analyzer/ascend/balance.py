"""Counts what each path through a kernel takes and gives back: a queue's buffers, or the raisings of a flag."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kernlint.analyzer.ascend.conditions import Fact, Guards, contradict, edge_of, is_unlisted_case
from kernlint.analyzer.ascend.events import Arm, Branch, Call, Event, Jump, Loop, Op, Region

_MAX_WAYS = 48

JumpsByTarget = Mapping[Region | None, Sequence[Jump]]


class Way(NamedTuple):
    """One path through a region, standing for all that agree with it on `net`, `facts` and `leaving`."""

    net: int | None = 0
    """None if it cannot be told."""
    facts: frozenset[Fact] = frozenset()
    leaving: Jump | None = None
    """The jump under way at the end of the region."""
    steps: tuple[Op | Jump, ...] = ()

    def then(self, later: Way) -> Way:
        net = None if self.net is None or later.net is None else self.net + later.net
        return Way(net, self.facts | later.facts, later.leaving, self.steps + later.steps)

    def is_confined_to_an_end(self, loop: Loop) -> bool:
        """Whether only the first or last few passes can go this way."""
        return any((edge := edge_of(fact, loop)) and edge.inside for fact in self.facts)


_UNKNOWN = Way(None)


def jumps_by_target(events: Iterable[Event]) -> JumpsByTarget:
    found: dict[Region | None, list[Jump]] = {}
    for event in events:
        if isinstance(event, Jump):
            found.setdefault(event.target, []).append(event)
    return found


class Balance:
    """The sums of some operations' weights. Only the regions that hold those operations are visited."""

    def __init__(self, root: Region, weights: Mapping[Op, int], jumps: JumpsByTarget, guards: Guards) -> None:
        self.weights = weights
        self.passes: dict[Loop, list[Way]] = {}
        """For each loop, the ways through one pass that lead on to the next."""
        self._guards = guards
        self._children: dict[Region, set[Event]] = {}
        for op in weights:
            self._keep(op)
        for region in list(self._children):
            for jump in jumps.get(region, ()):
                self._keep(jump)
        self.whole = [_UNKNOWN] if None in jumps else self._sequence(root)
        if None in jumps:
            self.passes.clear()

    def _keep(self, event: Event) -> None:
        while (region := event.parent) is not None:
            is_known = region in self._children
            self._children.setdefault(region, set()).add(event)
            if is_known:
                return
            event = region

    def one_sided(self, sign: int) -> Iterator[tuple[Loop, list[Way]]]:
        """Loops in which some passes leave a sum of this sign, and none can make up for it."""
        for loop, ways in self.passes.items():
            uneven = [way for way in ways if way.net != 0]
            if uneven and loop.may_repeat and all(way.net and way.net * sign > 0 for way in uneven):
                yield loop, uneven

    def can_make_up(self, sign: int, besides: Loop) -> bool:
        """Whether another loop may undo what passes of this sign have left."""
        others = ((loop, way) for loop, ways in self.passes.items() if loop is not besides for way in ways)
        return any(way.net and way.net * sign < 0 and not way.is_confined_to_an_end(loop) for loop, way in others)

    def _ways(self, event: Event) -> list[Way]:
        if isinstance(event, Op):
            return [Way(self.weights[event], steps=(event,))]
        if isinstance(event, Jump):
            return [Way(leaving=event, steps=(event,))]
        if isinstance(event, Branch):
            return self._branch(event)
        if isinstance(event, Loop):
            return self._loop(event)
        if isinstance(event, Call) and not event.certain:
            return [_UNKNOWN]
        assert isinstance(event, Region)
        return _simplified(_landed(way, event) for way in self._sequence(event))

    def _sequence(self, region: Region) -> list[Way]:
        ways = [Way()]
        for child in sorted(self._children.get(region, ()), key=lambda event: event.order):
            ways = _simplified(_continued(ways, self._ways(child)))
        return ways

    def _branch(self, branch: Branch) -> list[Way]:
        arms = [arm for arm in branch.events if isinstance(arm, Arm)]
        if not branch.condition.traits:
            arms = [arm for arm in arms if not is_unlisted_case(arm)]
        outcomes = [(arm, way) for arm in arms for way in self._sequence(arm)]
        if len({(way.net, way.leaving) for _, way in outcomes}) == 1:
            return [outcomes[0][1]._replace(facts=frozenset())]
        ways = ((self._guards.of_arm(arm), way) for arm, way in outcomes)
        return [way._replace(facts=way.facts | facts) for facts, way in ways if not contradict(facts, way.facts)]

    def _loop(self, loop: Loop) -> list[Way]:
        passes, exits = [], []
        for way in self._sequence(loop):
            jump = way.leaving
            if jump is None or (jump.target is loop and jump.node.kind == "continue"):
                passes.append(way._replace(leaving=None))
            else:
                exits.append(_landed(way, loop))
        self.passes[loop] = passes
        if any(way.net != 0 for way in passes) and exits:
            return [_UNKNOWN]
        finished = _after_all_passes(loop, passes) if loop.condition is not None else []
        return _simplified(_outside(way, loop) for way in (*finished, *exits))


def _after_all_passes(loop: Loop, passes: list[Way]) -> list[Way]:
    nets = {way.net for way in passes}
    if nets <= {0}:
        return [Way()]
    if len(nets) == 1 and passes[0].net and loop.trips is not None and loop.trips.integer is not None:
        return [Way(passes[0].net * max(loop.trips.integer, 0), steps=passes[0].steps)]
    ends: dict[bool, list[Way]] = {True: [], False: []}
    for way in passes:
        edges = [edge for fact in way.facts if (edge := edge_of(fact, loop))]
        if not all(edge.outermost for edge in edges) or (way.net != 0 and not any(edge.inside for edge in edges)):
            return [_UNKNOWN]
        for at_start, ways in ends.items():
            if all(edge.inside == (edge.at_start == at_start) for edge in edges):
                ways.append(_outside(way, loop))
    return list(_continued(ends[True], ends[False])) or [_UNKNOWN]


def _outside(way: Way, loop: Loop) -> Way:
    return way._replace(facts=frozenset(fact for fact in way.facts if not fact.varies_in(loop)))


def _landed(way: Way, region: Region) -> Way:
    return way._replace(leaving=None) if way.leaving is not None and way.leaving.target is region else way


def _continued(ways: Iterable[Way], following: Sequence[Way]) -> Iterator[Way]:
    for way in ways:
        if way.leaving is not None:
            yield way
        else:
            yield from (way.then(later) for later in following if not contradict(later.facts, way.facts))


def _simplified(ways: Iterable[Way]) -> list[Way]:
    distinct: dict[object, Way] = {}
    for way in ways:
        distinct.setdefault(way[:3], way)
    found = list(distinct.values())
    if len(found) > 1 and all(way.leaving is None and way.net == found[0].net for way in found):
        return [found[0]._replace(facts=frozenset())]
    return found if len(found) <= _MAX_WAYS else [_UNKNOWN]
