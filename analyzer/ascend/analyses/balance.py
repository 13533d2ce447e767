"""Adds up, along each path through a kernel, calls that must pair up: `AllocTensor` and `FreeTensor`, or flags."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kernlint.analyzer.ascend.ir.conditions import Constraint, Guards, contradict, edge_of, is_unlisted_case
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Call, Event, Jump, Loop, Op, Region

_MAX_PATHS = 48

JumpsByTarget = Mapping[Region | None, Sequence[Jump]]


class PathSum(NamedTuple):
    """The sum along one path through a region. It stands for all paths with that sum, constraints and last jump."""

    net: int | None = 0
    """None if it cannot be told."""
    constraints: frozenset[Constraint] = frozenset()
    leaving: Jump | None = None
    """The jump under path at the end of the region."""
    steps: tuple[Op | Jump, ...] = ()

    def then(self, later: PathSum) -> PathSum:
        net = None if self.net is None or later.net is None else self.net + later.net
        return PathSum(net, self.constraints | later.constraints, later.leaving, self.steps + later.steps)

    def is_confined_to_an_end(self, loop: Loop) -> bool:
        """Whether only the first few or the last few passes of the loop can take this path."""
        return any((edge := edge_of(constraint, loop)) and edge.inside for constraint in self.constraints)


_UNKNOWN = PathSum(None)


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
        self.passes: dict[Loop, list[PathSum]] = {}
        """For each loop, the paths through one pass that lead on to the next."""
        self._guards = guards
        self._children: dict[Region, set[Event]] = {}
        for op in weights:
            self._keep(op)
        for region in list(self._children):
            for jump in jumps.get(region, ()):
                self._keep(jump)
        self.whole = [_UNKNOWN] if None in jumps else self._sequence(root)

    def _keep(self, event: Event) -> None:
        while (region := event.parent) is not None:
            is_known = region in self._children
            self._children.setdefault(region, set()).add(event)
            if is_known:
                return
            event = region

    def one_sided(self, sign: int) -> Iterator[tuple[Loop, list[PathSum]]]:
        """The loops in which some passes add up to a number of this sign, and no pass to one of the other sign."""
        for loop, paths in self.passes.items():
            uneven = [path for path in paths if path.net != 0]
            if uneven and loop.may_repeat and all(path.net and path.net * sign > 0 for path in uneven):
                yield loop, uneven

    def can_make_up(self, sign: int, besides: Loop) -> bool:
        """Whether another loop may undo what passes of this sign have left."""
        others = ((loop, path) for loop, paths in self.passes.items() if loop is not besides for path in paths)
        return any(path.net and path.net * sign < 0 and not path.is_confined_to_an_end(loop) for loop, path in others)

    def _paths(self, event: Event) -> list[PathSum]:
        if isinstance(event, Op):
            return [PathSum(self.weights[event], steps=(event,))]
        if isinstance(event, Jump):
            return [PathSum(leaving=event, steps=(event,))]
        if isinstance(event, Branch):
            return self._branch(event)
        if isinstance(event, Loop):
            return self._loop(event)
        if isinstance(event, Call) and not event.certain:
            return [_UNKNOWN]
        assert isinstance(event, Region)
        return _simplified(_landed(path, event) for path in self._sequence(event))

    def _sequence(self, region: Region) -> list[PathSum]:
        paths = [PathSum()]
        for child in sorted(self._children.get(region, ()), key=lambda event: event.order):
            paths = _simplified(_continued(paths, self._paths(child)))
        return paths

    def _branch(self, branch: Branch) -> list[PathSum]:
        arms = [arm for arm in branch.events if isinstance(arm, Arm)]
        if not branch.condition.traits:
            arms = [arm for arm in arms if not is_unlisted_case(arm)]
        outcomes = [(arm, path) for arm in arms for path in self._sequence(arm)]
        if len({(path.net, path.leaving) for _, path in outcomes}) == 1:
            return [outcomes[0][1]._replace(constraints=frozenset())]
        paths = ((self._guards.of_arm(arm), path) for arm, path in outcomes)
        return [
            path._replace(constraints=path.constraints | constraints)
            for constraints, path in paths
            if not contradict(constraints, path.constraints)
        ]

    def _loop(self, loop: Loop) -> list[PathSum]:
        passes, exits = [], []
        for path in self._sequence(loop):
            jump = path.leaving
            if jump is None or (jump.target is loop and jump.node.kind == "continue"):
                passes.append(path._replace(leaving=None))
            else:
                exits.append(_landed(path, loop))
        self.passes[loop] = passes
        if any(path.net != 0 for path in passes) and exits:
            return [_UNKNOWN]
        finished = _after_all_passes(loop, passes) if loop.condition is not None else []
        return _simplified(_outside(path, loop) for path in (*finished, *exits))


def _after_all_passes(loop: Loop, passes: list[PathSum]) -> list[PathSum]:
    nets = {path.net for path in passes}
    if nets <= {0}:
        return [PathSum()]
    if len(nets) == 1 and passes[0].net and loop.trips is not None and loop.trips.integer is not None:
        return [PathSum(passes[0].net * max(loop.trips.integer, 0), steps=passes[0].steps)]
    ends: dict[bool, list[PathSum]] = {True: [], False: []}
    for path in passes:
        edges = [edge for constraint in path.constraints if (edge := edge_of(constraint, loop))]
        if not all(edge.outermost for edge in edges) or (path.net != 0 and not any(edge.inside for edge in edges)):
            return [_UNKNOWN]
        for at_start, paths in ends.items():
            if all(edge.inside == (edge.at_start == at_start) for edge in edges):
                paths.append(_outside(path, loop))
    return list(_continued(ends[True], ends[False])) or [_UNKNOWN]


def _outside(path: PathSum, loop: Loop) -> PathSum:
    return path._replace(
        constraints=frozenset(constraint for constraint in path.constraints if not constraint.varies_in(loop))
    )


def _landed(path: PathSum, region: Region) -> PathSum:
    return path._replace(leaving=None) if path.leaving is not None and path.leaving.target is region else path


def _continued(paths: Iterable[PathSum], following: Sequence[PathSum]) -> Iterator[PathSum]:
    for path in paths:
        if path.leaving is not None:
            yield path
        else:
            yield from (path.then(later) for later in following if not contradict(later.constraints, path.constraints))


def _simplified(paths: Iterable[PathSum]) -> list[PathSum]:
    distinct: dict[object, PathSum] = {}
    for path in paths:
        distinct.setdefault(path[:3], path)
    found = list(distinct.values())
    if len(found) > 1 and all(path.leaving is None and path.net == found[0].net for path in found):
        return [found[0]._replace(constraints=frozenset())]
    return found if len(found) <= _MAX_PATHS else [_UNKNOWN]
