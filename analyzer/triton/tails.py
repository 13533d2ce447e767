"""Accesses whose last tile runs past the end of a tensor."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.source import Span
from kernlint.analyzer.triton import affine
from kernlint.analyzer.triton.accesses import Access
from kernlint.analyzer.triton.affine import Atom, Polynomial, polynomial
from kernlint.analyzer.triton.guards import Bound, at_launch, bounds_in, conjuncts, never_overhangs
from kernlint.analyzer.triton.kernels import Kernel
from kernlint.analyzer.triton.lanes import ANY_AXIS, lanes, varies_along
from kernlint.analyzer.triton.launches import Launch, meta_key
from kernlint.analyzer.triton.sizes import beside_one, ceiling_division, is_allocation, words
from kernlint.analyzer.triton.values import COMPARISONS, From, Op, Value, arithmetic_inputs, inputs, parameters_in

_EVENNESS = frozenset(
    {"even", "divisible", "aligned", "align", "full", "exact", "mask", "masked", "masking", "pad", "padded"}
    | {"padding", "tail", "boundary", "bounds", "check", "remainder", "ragged", "uneven", "fast", "last"}
)
_MAX_SIBLINGS = 32


@dataclass(frozen=True)
class Overhang:
    """One axis of an access that nothing bounds, and the evidence that it needs a bound."""

    axis: int
    bound: Bound
    evidence: Span
    explanation: str
    ambiguous: bool = False
    """Other accesses bound the same index by another limit, or the kernel is not told the limit."""

    @property
    def limit(self) -> str:
        values = self.bound.values_in(self.bound.limit)
        return f"`{values[0].label}`" if len(values) == len(self.bound.limit) == 1 else "the end"


@dataclass(frozen=True)
class Tail:
    kernel: Kernel
    access: Access
    overhangs: list[Overhang]


def unmasked_tails(kernel: Kernel) -> Iterator[Tail]:
    candidates = [(access, atoms) for access in kernel.accesses if (atoms := _unbounded_lanes(access))]
    siblings = _siblings_by_lanes(kernel) if candidates else {}
    for access, atoms in candidates:
        overhangs = [_overhang(kernel, access, atom, siblings.get(atom[0], [])) for atom in atoms]
        if found := [overhang for overhang in overhangs if overhang]:
            yield Tail(kernel, access, found)


def _unbounded_lanes(access: Access) -> list[Atom]:
    pointer, mask = access.pointer, access.mask
    if not pointer.origin & From.LANES or pointer.origin & From.UNKNOWN or not access.tensors:
        return []
    if mask and lanes(pointer) <= lanes(mask):
        return []
    if mask and any(part.op not in COMPARISONS and not part.origin & From.LANES for part, _, _ in conjuncts(mask)):
        return []
    atoms = affine.lane_atoms(polynomial(pointer))
    axes = [axis for _, axis in atoms]
    return [
        (key, axis)
        for key, axis in atoms
        if axis != ANY_AXIS and axes.count(axis) == 1 and not (mask and varies_along(mask, axis))
        if not _is_scaled_by_a_mask(pointer, (key, axis))
    ]


def _is_scaled_by_a_mask(pointer: Value, atom: Atom) -> bool:
    """`index * inside` sends the spare lanes to element 0."""
    stride = affine.coefficient(polynomial(pointer), atom)
    return any(map(lanes, affine.atoms_of(pointer.trace, stride)))


def _siblings_by_lanes(kernel: Kernel) -> dict[int, list[tuple[Access, Bound]]]:
    siblings: dict[int, list[tuple[Access, Bound]]] = {}
    for access in kernel.accesses:
        for bound, _ in bounds_in(access.mask):
            known = siblings.setdefault(bound.lanes.key, [])
            if len(known) < _MAX_SIBLINGS:
                known.append((access, bound))
    return siblings


def _overhang(kernel: Kernel, access: Access, atom: Atom, siblings: list[tuple[Access, Bound]]) -> Overhang | None:
    matching = [(sibling, bound) for sibling, bound in siblings if _indexes(access, atom, bound)]
    if any(_on_opposite_arms(access, sibling) for sibling, _ in siblings):
        return None
    matching = [pair for pair in matching if _is_a_size(pair[1]) and not _depends_on_evenness(pair[0], pair[1])]
    if matching:
        # The bound that the same tensor gets elsewhere is the best guide.
        matching = [pair for pair in matching if pair[0].tensors == access.tensors] or matching
        sibling, bound = matching[0]
        ambiguous = any(not bound.same_as(other) for _, other in matching)
        explanation = f"this {sibling.kind} masks the same index"
        found: Overhang | None = Overhang(atom[1], bound, sibling.call.span, explanation, ambiguous)
    else:
        found = _overhang_hidden_by_where(access, atom) or _implied_overhang(kernel, access, atom)
    if found is None or _depends_on_evenness(access, found.bound) or never_overhangs(kernel, found.bound):
        return None
    return None if _is_padded(kernel, access, found.bound) else found


def _indexes(access: Access, atom: Atom, bound: Bound) -> bool:
    """Whether the address steps along this axis by exactly the index that the bound limits."""
    address = polynomial(access.pointer)
    stride = affine.coefficient(address, atom)
    scaled = affine.multiply(bound.start, stride)
    if not affine.contains(address, scaled):
        return False
    # Any other multiple of the tile means that the tensor is laid out in whole tiles.
    return not affine.divide(affine.add(address, scaled, -1), affine.multiply(bound.extent, stride))


def _is_a_size(bound: Bound) -> bool:
    """A lone tile is also compared with things that select part of it: a constant, half of it, a loop counter."""
    values = bound.values_in(bound.limit)
    if bound.start:
        return bool(bound.limit)
    return bool(values) and all(value.op == Op.PARAM for value in values) and len(bound.limit) == 1


def _on_opposite_arms(first: Access, second: Access) -> bool:
    """`if EVEN: load(p) else: load(p, mask)`."""
    taken = {test.key: holds for test, holds in first.site.conditions}
    opposite = any(taken.get(test.key, holds) != holds for test, holds in second.site.conditions)
    return opposite and first.tensors == second.tensors


def _depends_on_evenness(access: Access, bound: Bound) -> bool:
    """Whether the access runs under a condition that may mean that its tile is whole."""
    tile = {value.key for value in bound.values_in(bound.extent)}
    limits = {value.key for value in bound.values_in(bound.limit)}
    for test, _ in access.site.conditions:
        parts = list(arithmetic_inputs(test))
        if any(words(part.name) & _EVENNESS for part in parts if not part.origin & From.INDEX):
            return True
        if any(part.key in tile | limits for part in parts) and not _only_checks_the_start(test, bound):
            return True
    return False


def _only_checks_the_start(test: Value, bound: Bound) -> bool:
    """`if start >= n: return`, `if n == 0: return` and `while start < n` leave the last tile as ragged as it was."""
    sides = [polynomial(side) for side in test.args]
    return test.op in COMPARISONS and bound.limit in sides and (bound.start in sides or {} in sides)


def _is_padded(kernel: Kernel, access: Access, bound: Bound) -> bool:
    """Whether a launcher allocates the tensor with room for whole tiles."""
    tiles = parameters_in(*bound.values_in(bound.extent))
    for launch in kernel.launches:
        tile_keys = {launch.arguments[name].key for name in tiles if name in launch.arguments}
        for tensor in (launch.arguments[name] for name in access.tensors if name in launch.arguments):
            sizes = inputs(*(value for value in inputs(tensor) if is_allocation(value)))
            if any(size.key in tile_keys or _rounds_up(size) for size in sizes):
                return True
    return False


def _rounds_up(size: Value) -> bool:
    rounded = size.op == "*" and any(map(ceiling_division, size.args))
    return rounded or size.callee in ("pad", "next_power_of_2") or bool(words(size.name) & {"padded", "pad", "aligned"})


def _overhang_hidden_by_where(access: Access, atom: Atom) -> Overhang | None:
    """`where(i < n, load(p + i), 0)` discards the lanes, but only after reading them."""
    for user in access.call.users if access.kind == "load" and access.mask is None else ():
        for where in [user, *user.users] if user.op == Op.CAST else [user]:
            for bound, _ in bounds_in(where.args[0]) if where.callee == "where" else ():
                if bound.lanes.key == atom[0] and bound.start and _indexes(access, atom, bound):
                    return Overhang(atom[1], bound, where.span, "this discards the lanes only after they are read")
    return None


def _implied_overhang(kernel: Kernel, access: Access, atom: Atom) -> Overhang | None:
    """With no masked sibling, the evidence is a loop, a grid or a tile size that rounds a size up."""
    trace, address = kernel.trace, polynomial(access.pointer)
    tile = trace.by_key[atom[0]]
    extent = affine.extent(tile)
    steps = affine.divide(address, affine.multiply(extent, affine.coefficient(address, atom)))
    steppers = list(affine.atoms_of(trace, steps))
    if len(steppers) != len(steps) or list(steps.values()) not in ([], [1]):
        return None

    def overhang(limit: Polynomial, evidence: Value, explanation: str, *, ambiguous: bool = False) -> Overhang:
        bound = Bound(tile, affine.multiply(steps, extent), limit)
        return Overhang(atom[1], bound, evidence.span, explanation, ambiguous)

    if steppers and steppers[0].op == Op.TRIP:
        limit = _loop_limit(steppers[0], extent)
        if limit and _is_free(kernel, limit.data, measured=True):
            return overhang(polynomial(limit), steppers[0], f"this loop rounds `{limit.label}` up to whole tiles")
        return None
    for launch in kernel.launches if kernel.file.host.is_launched_here(kernel.name) or steppers else ():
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
        if passed and _is_free(kernel, passed[0], measured=not steppers):
            return overhang(polynomial(kernel.parameters[passed[0]]), evidence, explanation)
        if steppers and not passed and size.callee == "numel" and not launch.checks:
            return overhang(affine.ONE, evidence, explanation, ambiguous=True)
    return None


def _rounded_to_tile(launch: Launch, tile: Value) -> tuple[Value | None, Value]:
    """`n` and the call, where the launch passes `next_power_of_2(n)` for a lone tile."""
    passed = launch.arguments.get(tile.args[1].data) if tile.args[1].op == Op.PARAM else None
    return (passed.args[0], passed) if passed and passed.callee == "next_power_of_2" and passed.args else (None, tile)


def _loop_limit(trip: Value, extent: Polynomial) -> Value | None:
    start, end, step = trip.args
    if start.number != 0:
        return None
    if step.number == 1 and (division := ceiling_division(end)):
        end, step = division
    return end if end.op == Op.PARAM and polynomial(step) == extent else None


def _grid_limit(kernel: Kernel, launch: Launch, program: Value, extent: Polynomial) -> Value | None:
    """`n`, where the grid has `cdiv(n, tile)` programs along an axis."""
    tiles = {value.data for value in affine.atoms_of(kernel.trace, extent)}
    axis = program.data if program.op == Op.PROGRAM else None
    for grid in launch.grids:
        if isinstance(axis, int) and axis < len(grid) and (division := _tile_count(grid[axis])):
            size, tile = division
            if meta_key(tile) in tiles or polynomial(tile) == at_launch(kernel, launch, extent):
                return size
    return None


def _tile_count(programs: Value) -> tuple[Value, ...] | None:
    """The size and the tile in a ceiling division, in `max(1, cdiv(n, tile))` or in `n // tile + 1`."""
    if division := ceiling_division(programs):
        return division
    inner = beside_one(programs)
    if inner and programs.callee == "maximum":
        return ceiling_division(inner)
    return inner.args if inner and programs.op == "+" and inner.op == "//" else None


def _is_free(kernel: Kernel, name: str, *, measured: bool) -> bool:
    """Whether nothing is seen to restrict a size. A `measured` one must also come straight from a tensor."""
    if not kernel.launches or kernel.trace.assertions or (measured and kernel.is_constexpr(name)):
        return False
    for launch in kernel.launches:
        size = launch.arguments.get(name)
        if (
            size is None
            or size.op == Op.CONST
            or (measured and not (size.callee in ("numel", "len") or size.op == Op.ITEM))
        ):
            return False
        if any(value.op == "%" or (value.op == Op.EXTERN and size in value.args) for value in inputs(*launch.checks)):
            return False
    return True
