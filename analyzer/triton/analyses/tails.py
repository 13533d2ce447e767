"""Accesses whose last tile runs past the end of a tensor."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.triton.analyses.bounds import Bound, at_launch, bounds_in, conjuncts, never_overhangs
from kernlint.analyzer.triton.analyses.divisions import beside_one, ceiling_division
from kernlint.analyzer.triton.analyses.shapes import dimension, is_allocation
from kernlint.analyzer.triton.api import ELEMENT_COUNTS
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.accesses import PointerAccess, is_block_pointer
from kernlint.analyzer.triton.ir.affine import Atom, Offset, polynomial
from kernlint.analyzer.triton.ir.lanes import ANY_AXIS, lanes, varies_along
from kernlint.analyzer.triton.ir.values import (
    COMPARISONS,
    DependsOn,
    TritonOp,
    TritonValue,
    arithmetic_inputs,
    inputs,
    parameters_in,
    reachable,
)
from kernlint.analyzer.triton.launches import KernelLaunch, meta_key
from kernlint.analyzer.triton.model import JitFunction

_MAX_SIBLINGS = 32
_WIDE_TILE = 128
"""The sizes of a model tend to be multiples of any narrower tile."""


@dataclass(frozen=True)
class Overhang:
    """One axis of an access that nothing bounds, and the evidence that it needs a bound."""

    axis: int
    bound: Bound
    evidence: Span
    explanation: str
    ambiguous: bool = False
    """Other accesses bound the same index by another limit, or the kernel is not told the limit."""
    flags: tuple[TritonValue, ...] = ()
    """Variables that decide whether the access, or the evidence, runs. One of them may mean that the tile is whole."""
    allocated_sizes: tuple[TritonValue, ...] = ()
    """Computed sizes that a launcher allocates the tensor with. One of them may leave room for the last tile."""

    @property
    def doubts(self) -> set[TritonValue]:
        return {*self.flags, *self.allocated_sizes}

    @property
    def limit(self) -> str:
        values = self.bound.values_in(self.bound.limit)
        return f"`{values[0].label}`" if len(values) == len(self.bound.limit.terms) == 1 else "the bound"


@dataclass(frozen=True)
class Tail:
    kernel: JitFunction
    access: PointerAccess
    overhangs: list[Overhang]

    @property
    def doubts(self) -> set[TritonValue]:
        """What might make the access right after all, along its most certain axis."""
        return min((overhang.doubts for overhang in self.overhangs), key=len)


def unmasked_tails(kernel: JitFunction) -> Iterator[Tail]:
    candidates = [(access, atoms) for access in kernel.accesses if (atoms := _unbounded_lanes(access))]
    siblings = _siblings_by_lanes(kernel) if candidates else {}
    for access, atoms in candidates:
        overhangs = [_overhang(kernel, access, atom, siblings.get(atom[0], [])) for atom in atoms]
        if found := [overhang for overhang in overhangs if overhang]:
            yield Tail(kernel, access, found)


def _unbounded_lanes(access: PointerAccess) -> list[Atom]:
    pointer, mask = access.pointer, access.mask
    if not pointer.origin & DependsOn.LANES or pointer.origin & DependsOn.UNKNOWN or not access.tensors:
        return []
    if mask and all(_is_triangle(part) for part, _, _ in conjuncts(mask)):
        mask = None
    if mask and lanes(pointer) <= lanes(mask):
        return []
    if mask and any(part.op not in COMPARISONS and not part.origin & DependsOn.LANES for part, _, _ in conjuncts(mask)):
        return []
    atoms = affine.lane_atoms(polynomial(pointer))
    axes = [axis for _, axis in atoms]
    return [
        (key, axis)
        for key, axis in atoms
        if axis != ANY_AXIS and axes.count(axis) == 1 and not (mask and varies_along(mask, axis))
        if not _is_scaled_by_a_mask(pointer, (key, axis))
    ]


def _is_triangle(condition: TritonValue) -> bool:
    """Whether it only compares two axes of a tile with each other, which bounds neither."""
    if condition.op not in COMPARISONS - {TritonOp.EQ}:
        return False
    difference = polynomial(condition.args[0]) - polynomial(condition.args[1])
    atoms = affine.lane_atoms(difference)
    return len(atoms) == 2 and atoms[0][1] != atoms[1][1] and set(difference.atoms()) == set(atoms)


def _is_scaled_by_a_mask(pointer: TritonValue, atom: Atom) -> bool:
    """Whether an index is multiplied by a mask, as in `index * inside`, which sends the spare lanes to element 0."""
    stride = affine.stride_along(polynomial(pointer), atom)
    return any(map(lanes, affine.atoms_of(pointer.trace, stride)))


def _siblings_by_lanes(kernel: JitFunction) -> dict[int, list[tuple[PointerAccess, Bound]]]:
    siblings: dict[int, list[tuple[PointerAccess, Bound]]] = {}
    for access in kernel.accesses:
        # A window checks its bounds as a matter of course, which says nothing about the sizes.
        for bound, _ in () if is_block_pointer(access.pointer) else bounds_in(access.mask):
            known = siblings.setdefault(bound.lanes.key, [])
            if len(known) < _MAX_SIBLINGS:
                known.append((access, bound))
    return siblings


def _overhang(
    kernel: JitFunction, access: PointerAccess, atom: Atom, siblings: list[tuple[PointerAccess, Bound]]
) -> Overhang | None:
    matching = [(sibling, bound) for sibling, bound in siblings if indexes(access, atom, bound)]
    if any(on_opposite_arms(access, sibling) for sibling, _ in siblings):
        return None
    matching = [pair for pair in matching if _is_a_size(pair[1]) and not _runs_for_some_sizes(*pair)]
    if matching:
        # The bound that the same tensor gets elsewhere is the best guide.
        matching = [pair for pair in matching if pair[0].tensors == access.tensors] or matching
        sibling, bound = min(matching, key=lambda pair: len(_flags(*pair)))
        ambiguous = any(not bound.same_as(other) for _, other in matching)
        explanation = f"this {sibling.kind} masks the same index"
        found: Overhang | None = Overhang(
            atom[1], bound, sibling.call.span, explanation, ambiguous, _flags(sibling, bound)
        )
    else:
        found = _overhang_hidden_by_where(access, atom) or _implied_overhang(kernel, access, atom)
    if found is None or _runs_for_some_sizes(access, found.bound) or never_overhangs(kernel, found.bound):
        return None
    if _is_padded(kernel, access, found.bound):
        return None
    flags = tuple(dict.fromkeys((*_flags(access, found.bound), *found.flags)))
    return replace(found, flags=flags, allocated_sizes=tuple(_allocated_sizes(kernel, access, found.bound)))


def indexes(access: PointerAccess, atom: Atom, bound: Bound) -> bool:
    """Whether the address steps along this axis by exactly the index that the bound limits."""
    address = polynomial(access.pointer)
    stride = affine.stride_along(address, atom)
    scaled = bound.start * stride
    if not affine.has_terms(address, scaled):
        return False
    # Any other multiple of the tile means that the tensor is laid out in whole tiles.
    return affine.quotient_of_multiples(address - scaled, bound.extent * stride) == 0


def _is_a_size(bound: Bound) -> bool:
    """Whether the limit is a size. With a single tile, a constant or a loop counter may only select part of it."""
    values = bound.values_in(bound.limit)
    if bound.start != 0:
        return bound.limit != 0
    return bool(values) and all(value.op is TritonOp.PARAM for value in values) and len(bound.limit.terms) == 1


def on_opposite_arms(first: PointerAccess, second: PointerAccess) -> bool:
    """Whether two accesses are alternatives, as in `if EVEN: load(p) else: load(p, mask)`."""
    taken = {test.key: holds for test, holds in first.site.conditions}
    opposite = any(taken.get(test.key, holds) != holds for test, holds in second.site.conditions)
    return opposite and first.tensors == second.tensors


def _tested_values(access: PointerAccess, bound: Bound) -> list[TritonValue]:
    """What the conditions around an access depend on, if they could mean that its tile is whole."""
    tests = (test for test, _ in access.site.conditions if not _only_checks_the_start(test, bound))
    return list(arithmetic_inputs(*tests))


def _runs_for_some_sizes(access: PointerAccess, bound: Bound) -> bool:
    """Whether a condition around the access depends on the tile size or on the limit."""
    sizes = {value.key for total in (bound.extent, bound.limit) for value in bound.values_in(total)}
    return any(value.key in sizes for value in _tested_values(access, bound))


def _flags(access: PointerAccess, bound: Bound) -> tuple[TritonValue, ...]:
    return tuple(value for value in _tested_values(access, bound) if value.name and not value.origin & DependsOn.INDEX)


def _only_checks_the_start(test: TritonValue, bound: Bound) -> bool:
    """Whether a test is like `if start >= n: return` or `while start < n`, which do not make the last tile whole."""
    sides = [polynomial(side) for side in test.args]
    return (
        test.op in COMPARISONS and bound.limit in sides and (bound.start in sides or any(side == 0 for side in sides))
    )


def _is_padded(kernel: JitFunction, access: PointerAccess, bound: Bound) -> bool:
    """Whether a launcher allocates the tensor with room for whole tiles, or cuts the tiles to fit it."""
    tiles = parameters_in(*bound.values_in(bound.extent))
    for launch in kernel.launches:
        tile_keys = {launch.arguments[name].key for name in tiles if name in launch.arguments}
        for tensor in (launch.arguments[name] for name in access.tensors if name in launch.arguments):
            if _is_cut_into_tiles(launch, tensor, tile_keys, bound):
                return True
            sizes = inputs(*(value for value in inputs(tensor) if is_allocation(value)))
            if any(size.key in tile_keys or _rounds_up(size) for size in sizes):
                return True
    return False


def _is_cut_into_tiles(launch: KernelLaunch, tensor: TritonValue, tile_keys: set[int], bound: Bound) -> bool:
    """Whether the tile is the tensor's last dimension, or the grid is its element count divided by the tile."""
    tensor = tensor.args[0] if tensor.callee.endswith("_like") and tensor.args else tensor
    if bound.start == 0:
        places = (dimension(value) for value in launch.arguments.values() if value.key in tile_keys)
        return any(place and place[0] is tensor and place[1] not in (0, None) for place in places)
    quotients = (axis.args for grid in launch.grids for axis in grid if axis.op is TritonOp.FLOOR_DIV)
    return any(
        size.callee in ELEMENT_COUNTS and size.args[0] is tensor and tile.key in tile_keys for size, tile in quotients
    )


def _rounds_up(size: TritonValue) -> bool:
    rounded = size.op is TritonOp.MUL and any(map(ceiling_division, size.args))
    return rounded or size.callee in ("pad", "next_power_of_2")


def _allocated_sizes(kernel: JitFunction, access: PointerAccess, bound: Bound) -> Iterator[TritonValue]:
    """The variables that size the tensor's allocation, other than the limit and the dimensions of other tensors."""

    def parts(size: TritonValue) -> tuple[TritonValue, ...]:
        return (
            size.args if size.op in (TritonOp.TUPLE, TritonOp.CHOICE, TritonOp.ADD, TritonOp.SUB, TritonOp.MUL) else ()
        )

    limits = parameters_in(*bound.values_in(bound.limit))
    for launch in kernel.launches:
        known = {launch.arguments[name].key for name in limits if name in launch.arguments}
        passed = (launch.arguments[name] for name in sorted(access.tensors) if name in launch.arguments)
        for allocation in (value for value in inputs(*passed) if is_allocation(value) and "like" not in value.callee):
            for size in reachable(allocation.positional[allocation.callee.startswith("new_") :], parts):
                is_measured = (
                    dimension(size) or size.callee in ELEMENT_COUNTS or size.op in (TritonOp.CONST, TritonOp.ATTRIBUTE)
                )
                if size.name and size.key not in known and not is_measured:
                    yield size


def _overhang_hidden_by_where(access: PointerAccess, atom: Atom) -> Overhang | None:
    """`where(i < n, load(p + i), 0)` discards the lanes, but only after reading them."""
    for user in access.call.users if access.kind == "load" and access.mask is None else ():
        for where in [user, *user.users] if user.op is TritonOp.CAST else [user]:
            for bound, _ in bounds_in(where.args[0]) if where.callee == "where" else ():
                if bound.lanes.key == atom[0] and bound.start != 0 and indexes(access, atom, bound):
                    return Overhang(atom[1], bound, where.span, "this discards the lanes only after they are read")
    return None


def _implied_overhang(kernel: JitFunction, access: PointerAccess, atom: Atom) -> Overhang | None:
    """With no masked sibling, the evidence is a loop, a grid or a tile size that rounds a size up."""
    trace, address = kernel.trace, polynomial(access.pointer)
    tile = trace.by_key[atom[0]]
    extent = affine.extent(tile)
    steps = affine.quotient_of_multiples(address, extent * affine.stride_along(address, atom))
    steppers = list(affine.atoms_of(trace, steps))
    if steps != 0 and steps.atom is None:
        return None

    def overhang(limit: Offset, evidence: TritonValue, explanation: str, *, ambiguous: bool = False) -> Overhang:
        bound = Bound(tile, steps * extent, limit)
        return Overhang(atom[1], bound, evidence.span, explanation, ambiguous)

    if steppers and steppers[0].op is TritonOp.TRIP:
        limit = _loop_limit(steppers[0], extent)
        if limit and is_unrestricted(kernel, limit.data, measured=True, tile=extent):
            return overhang(polynomial(limit), steppers[0], f"this loop rounds `{limit.label}` up to whole tiles")
        return None
    for launch in kernel.launches if kernel.is_launched_here or steppers else ():
        if steppers:
            size, evidence = _grid_limit(kernel, launch, steppers[0], extent), launch.grid
        else:
            size, evidence = _rounded_to_tile(launch, tile)
        if size is None:
            continue
        explanation = f"this rounds `{size.label}` up to whole tiles"
        passed = [
            name for name in kernel.parameters if name in launch.arguments and launch.arguments[name].key == size.key
        ]
        if passed and is_unrestricted(kernel, passed[0], measured=not steppers):
            return overhang(polynomial(kernel.parameters[passed[0]]), evidence, explanation)
        if steppers and not passed and size.callee == "numel" and not launch.checks:
            return overhang(Polynomial.number(1), evidence, explanation, ambiguous=True)
    return None


def _rounded_to_tile(launch: KernelLaunch, tile: TritonValue) -> tuple[TritonValue | None, TritonValue]:
    """`n` and the call, where the launch passes `next_power_of_2(n)` for a lone tile."""
    passed = launch.arguments.get(tile.args[1].data) if tile.args[1].op is TritonOp.PARAM else None
    return (passed.args[0], passed) if passed and passed.callee == "next_power_of_2" and passed.args else (None, tile)


def _loop_limit(trip: TritonValue, extent: Offset) -> TritonValue | None:
    start, end, step = trip.args
    if start.number != 0:
        return None
    if step.number == 1 and (division := ceiling_division(end)):
        end, step = division
    return end if end.op is TritonOp.PARAM and polynomial(step) == extent else None


def _grid_limit(kernel: JitFunction, launch: KernelLaunch, program: TritonValue, extent: Offset) -> TritonValue | None:
    """`n`, where the grid has `cdiv(n, tile)` programs along an axis."""
    tiles = {value.data for value in affine.atoms_of(kernel.trace, extent)}
    axis = program.data if program.op is TritonOp.PROGRAM else None
    for grid in launch.grids:
        if isinstance(axis, int) and axis < len(grid) and (division := tile_count(grid[axis])):
            size, tile = division
            if meta_key(tile) in tiles or polynomial(tile) == at_launch(kernel, launch, extent):
                return size
    return None


def tile_count(programs: TritonValue) -> tuple[TritonValue, ...] | None:
    """The size and the tile in a ceiling division, in `max(1, cdiv(n, tile))` or in `n // tile + 1`."""
    if division := ceiling_division(programs):
        return division
    inner = beside_one(programs)
    if inner and programs.callee == "maximum":
        return ceiling_division(inner)
    return inner.args if inner and programs.op is TritonOp.ADD and inner.op is TritonOp.FLOOR_DIV else None


def is_unrestricted(kernel: JitFunction, name: str, *, measured: bool, tile: Offset | None = None) -> bool:
    """Whether nothing is seen to restrict a size. A `measured` one must also come straight from a tensor."""
    if not kernel.launches or kernel.trace.assertions:
        return False
    for launch in kernel.launches:
        size = launch.arguments.get(name)
        passed_tile = at_launch(kernel, launch, tile) if tile else None
        if passed_tile and (passed_tile.constant or 0) >= _WIDE_TILE:
            size = size.args[0] if size and size.op is TritonOp.FLOOR_DIV and size.args[1].number else size
        elif measured and kernel.is_constexpr(name):
            return False
        if (
            size is None
            or size.op is TritonOp.CONST
            or (measured and not (size.callee in ("numel", "len") or size.op is TritonOp.ITEM))
        ):
            return False
        if any(
            value.op is TritonOp.MOD or (value.op is TritonOp.EXTERN and size in value.args)
            for value in inputs(*launch.checks)
        ):
            return False
    return True
