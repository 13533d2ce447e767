"""The upper bounds that masks put on a tile's lanes, and whether a tile can reach past them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.triton.analyses.divisions import ceiling_division
from kernlint.analyzer.triton.analyses.guards import is_guarded_around
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.affine import Offset, polynomial
from kernlint.analyzer.triton.ir.lanes import moved
from kernlint.analyzer.triton.ir.values import (
    DependsOn,
    TritonOp,
    TritonValue,
    bare,
    inputs,
    memoized,
    parameters_in,
    reachable,
)
from kernlint.analyzer.triton.launches import KernelLaunch
from kernlint.analyzer.triton.model import JitFunction

_MAX_CONJUNCTS = 32
_NEGATIONS = {TritonOp.LT: TritonOp.GE, TritonOp.LE: TritonOp.GT, TritonOp.GT: TritonOp.LE, TritonOp.GE: TritonOp.LT}


@dataclass(frozen=True, eq=False)
class Bound:
    """A mask's condition of the form `start + lanes < limit`."""

    lanes: TritonValue
    start: Offset
    limit: Offset

    @property
    def extent(self) -> Offset:
        return affine.extent(self.lanes)

    def values_in(self, total: Offset) -> list[TritonValue]:
        return list(affine.atoms_of(self.lanes.trace, total))

    def same_as(self, other: Bound) -> bool:
        return self.lanes.key == other.lanes.key and self.start == other.start and self.limit == other.limit


@memoized
def conjuncts(mask: TritonValue) -> list[tuple[TritonValue, Bound | None, int]]:
    """The conditions that a mask joins with `&`; for those that bound a tile, the bound and its axis in the mask."""
    if mask.op is TritonOp.AND or (mask.callee == "logical_and" and len(mask.args) == 2):
        return (conjuncts(mask.args[0]) + conjuncts(mask.args[1]))[:_MAX_CONJUNCTS]
    if mask.op is TritonOp.CAST:
        return conjuncts(mask.args[0])
    if mask.op is TritonOp.VIEW:
        return [(part, bound, moved(axis, mask)) for part, bound, axis in conjuncts(mask.args[0])]
    return [(mask, *_as_bound(mask))]


def bounds_in(mask: TritonValue | None) -> Iterator[tuple[Bound, int]]:
    return ((bound, axis) for _, bound, axis in (conjuncts(mask) if mask else ()) if bound)


def _as_bound(comparison: TritonValue) -> tuple[Bound | None, int]:
    is_negated = comparison.op is TritonOp.INVERT
    ordering = comparison.args[0] if is_negated else comparison
    if ordering.op not in _NEGATIONS or not ordering.origin & DependsOn.LANES:
        return None, 0
    op = _NEGATIONS[ordering.op] if is_negated else ordering.op
    low, high = ordering.args if op in (TritonOp.LT, TritonOp.LE) else ordering.args[::-1]
    index = polynomial(low)
    atoms = affine.lane_atoms(index)
    if len(atoms) != 1 or index.coefficient(atoms[0]) != 1 or high.origin & DependsOn.LANES:
        return None, 0
    lanes = comparison.trace.by_key[atoms[0][0]]
    limit = polynomial(_remaining(high, lanes))
    if op in (TritonOp.LE, TritonOp.GE):
        limit += 1
    # `lanes < n - start` and `start + lanes < n` are one bound.
    behind = Polynomial({term: factor for term, factor in limit.terms.items() if factor < 0 and term})
    return Bound(lanes, index - Polynomial.of(atoms[0]) - behind, limit - behind), atoms[0][1]


def _remaining(limit: TritonValue, lanes: TritonValue) -> TritonValue:
    """`n - start` in `minimum(n - start, TILE)`."""
    inner = bare(limit)
    if inner.callee == "minimum" and len(inner.args) == 2:
        for first, second in (inner.args, inner.args[::-1]):
            if polynomial(second) == affine.extent(lanes):
                return first
    return limit


def never_overhangs(kernel: JitFunction, bound: Bound) -> bool:
    """Whether the code, or every launch, shows that the limit is a whole number of tiles."""
    extent = bound.extent
    if extent == 1 or (affine.is_multiple(bound.limit, extent) and affine.is_multiple(bound.start, extent)):
        return True
    if any(_stops_at_a_whole_tile(value, bound) for value in bound.values_in(bound.start)):
        return True
    if _covers_only_earlier_tiles(kernel, bound) or _is_an_equal_share(kernel, bound):
        return True
    sizes = parameters_in(*bound.values_in(bound.limit))
    if any(sizes & parameters_in(check) and _tests_divisibility(check) for check in kernel.trace.assertions):
        return True
    if kernel.prunes_by_divisibility:
        return True
    return bool(kernel.launches) and all(_launch_is_exact(kernel, launch, bound) for launch in kernel.launches)


def _covers_only_earlier_tiles(kernel: JitFunction, bound: Bound) -> bool:
    """Whether a loop ends where its program's own tile starts, as in `range(0, program * TILE, STEP)`."""
    trips = [value for value in bound.values_in(bound.start) if value.op is TritonOp.TRIP]
    if len(trips) != 1 or len(bound.start.terms) != 1:
        return False
    end, step = polynomial(trips[0].args[1]), polynomial(trips[0].args[2])
    programs = [value for value in bound.values_in(end) if value.op is TritonOp.PROGRAM]
    share = end.divided_by(polynomial(programs[0])) if programs else None
    if share is None:
        return False
    pairs = [(at_launch(kernel, launch, share), at_launch(kernel, launch, step)) for launch in kernel.launches]
    return not any(
        whole and part and whole.constant and part.constant and whole.constant % part.constant for whole, part in pairs
    )


def _is_an_equal_share(kernel: JitFunction, bound: Bound) -> bool:
    """Whether the tile is the limit divided among the programs and rounded down, as in `GROUP = HEADS // KV_HEADS`."""
    if bound.extent.atom is None or bound.limit.atom is None:
        return False
    [tile], [limit] = bound.values_in(bound.extent), bound.values_in(bound.limit)
    if tile.op is TritonOp.FLOOR_DIV:
        return tile.args[0].key == limit.key and tile.args[1].number is None

    def is_shared_out(launch: KernelLaunch) -> bool:
        share, whole = launch.arguments.get(tile.data), launch.arguments.get(limit.data)
        if not (share and whole and share.op is TritonOp.FLOOR_DIV and share.args[0].key == whole.key):
            return False
        return any(part.key == share.args[1].key for grid in launch.grids for axis in grid for part in _factors(axis))

    return tile.op is limit.op is TritonOp.PARAM and bool(kernel.launches) and all(map(is_shared_out, kernel.launches))


def _tests_divisibility(check: TritonValue) -> bool:
    return any(value.op in (TritonOp.MOD, TritonOp.EQ) for value in inputs(check))


def _stops_at_a_whole_tile(start: TritonValue, bound: Bound) -> bool:
    """Whether a loop leaves the tail to other code, or a clamp slides the last tile back inside."""
    last_start = bound.limit - bound.extent
    if start.callee == "minimum":
        return last_start in map(polynomial, start.args)
    if start.op is not TritonOp.TRIP:
        return False
    end, step = bare(start.args[1]), start.args[2]
    if step.number == 1:
        return end.op is TritonOp.FLOOR_DIV and ceiling_division(end) is None
    total = polynomial(end)
    if (total - last_start).constant in (0, 1) or (end.op is TritonOp.SUB and end.args[1].op is TritonOp.MOD):
        return True
    return affine.is_multiple(total, bound.extent) and not any(map(ceiling_division, bound.values_in(total)))


def _launch_is_exact(kernel: JitFunction, launch: KernelLaunch, bound: Bound) -> bool:
    limit, extent = at_launch(kernel, launch, bound.limit), at_launch(kernel, launch, bound.extent)
    if extent == 1 or (limit is not None and extent and affine.is_multiple(limit, extent)):
        return True
    tiles = [value.data for value in bound.values_in(bound.extent) if value.op is TritonOp.PARAM]
    if (
        tiles
        and kernel.configs
        and all(tiles[0] in config and config[tiles[0]].number == 1 for config in kernel.configs)
    ):
        return True
    passed = [launch.arguments.get(name) for name in parameters_in(*bound.values_in(bound.limit))]
    sizes = {part.key for value in passed if value for part in _factors(value)}
    special_cases = {test for test in launch.ruled_out if test.op is TritonOp.EQ and test.args[0].key in sizes}
    checks = inputs(*(check for check in launch.checks if check not in special_cases))
    tile = (extent.constant if extent else None) or 1
    if any(_divides_one_of(value, sizes, tile) for value in checks) or any(
        axis.op is TritonOp.FLOOR_DIV and axis.args[0].key in sizes for grid in launch.grids for axis in grid
    ):
        return True

    def restricts(test: TritonValue, keys: set[int]) -> bool:
        # Elsewhere `n == 1` tends to pick a special case.
        return not (test.op is TritonOp.EQ and test.args[1].number == 1) and _divides_one_of(test, keys, tile)

    return is_guarded_around(kernel.file.host, [part for each in passed if each for part in _factors(each)], restricts)


def _factors(value: TritonValue) -> Iterator[TritonValue]:
    return reachable([value], lambda part: part.args if part.op is TritonOp.MUL else ())


def _divides_one_of(test: TritonValue, sizes: set[int], tile: int) -> bool:
    """`n % tile`, `n & (n - 1)`, `n in (64, 128)` or `n == 128`. `tile` is 1 if its size is not known."""
    if test.op is TritonOp.MOD and (test.args[1].number or 0) % tile:
        return False
    if test.op in (TritonOp.EQ, TritonOp.NE) and test.args[1].callee == "next_power_of_2":
        return test.args[0].key in sizes
    if test.op is TritonOp.EQ:
        fixed = [bool(side.number) or side.callee == "next_power_of_2" for side in test.args]
        return any(side.key in sizes and other for side, other in zip(test.args, fixed[::-1], strict=True))
    return test.op in (TritonOp.MOD, TritonOp.AND, TritonOp.IN, TritonOp.NOT_IN) and test.args[0].key in sizes


def at_launch(kernel: JitFunction, launch: KernelLaunch, total: Offset) -> Offset | None:
    """A polynomial over parameters, in terms of what the launcher passes."""
    trace = kernel.trace
    if any(
        value.op is not TritonOp.PARAM or value.data not in launch.arguments for value in affine.atoms_of(trace, total)
    ):
        return None
    return total.substituted(lambda atom: polynomial(launch.arguments[trace.by_key[atom[0]].data]))
