"""Whether a launcher ties a bound to a tensor, so that any launch with a lane past the bound leaves that tensor.

Then no launch that was right has such a lane, and a mask changes none of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from kernlint.analyzer.symbolic.polynomials import Polynomial, factors_of
from kernlint.analyzer.symbolic.solver import Term, all_of, any_of, choice
from kernlint.analyzer.triton.analyses.bounds import Bound, conjuncts
from kernlint.analyzer.triton.analyses.shapes import stride_of
from kernlint.analyzer.triton.every_launch import StrictHost
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.accesses import PointerAccess
from kernlint.analyzer.triton.ir.affine import SCALAR, Atom, Offset, polynomial
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue, inputs
from kernlint.fixers.triton.proving.exactness import is_exact, is_uniform, trips_around
from kernlint.fixers.triton.proving.scene import Scene
from kernlint.fixers.triton.proving.tensors import HIGHEST_RANK, is_whole


def is_tied(
    host: StrictHost, scene: Scene, access: PointerAccess, bound: Bound, axis: int, others: Sequence[tuple[Bound, int]]
) -> bool:
    """`others` are the bounds that the access will have along its other axes."""
    name = access.tensor_label
    tensor = scene.arguments.get(name)
    if len(access.tensors) != 1 or tensor is None or not is_whole(host, tensor) or not is_exact(access.pointer):
        return False
    address = polynomial(access.pointer) - Polynomial.of((scene.kernel.parameters[name].key, SCALAR))
    stride, rest = _split(address, bound, axis)
    if any(factor < 0 for factor in rest.terms.values()):
        return False
    layout = _Layout(scene, tensor)
    step = layout.total(stride)
    missing = scene.host.count(layout.shape) - scene.total(bound.limit) * step
    if scene.proves(all_of(step >= 0, layout.total(rest) >= 0, missing <= 0)):
        return True
    # Past the end of a row lies the next row, so the last row must be shown to get its turn.
    furthest = layout.furthest(access, rest, bound, others)
    return furthest is not None and scene.proves(all_of(step >= 0, furthest >= missing))


def _split(address: Offset, bound: Bound, axis: int) -> tuple[Offset, Offset]:
    """What a bound's index is multiplied by, and the other terms."""
    lanes = (bound.lanes.key, axis)
    stride = affine.stride_along(address, lanes)
    return stride, address - (bound.start + Polynomial.of(lanes)) * stride


class _Layout:
    """A tensor with no gaps. With gaps, an address that passes its last element here passes it there too."""

    def __init__(self, scene: Scene, tensor: TritonValue) -> None:
        self._scene = scene
        self._values = scene.kernel.trace.by_key
        self.shape = scene.host.measure(tensor)

    def total(self, total: Offset, chosen: dict[Atom, Term] | None = None) -> Term:
        def number(atom: Atom) -> Term:
            return chosen[atom] if chosen and atom in chosen else self._number(self._values[atom[0]])

        terms = (factor * prod(map(number, factors_of(term))) for term, factor in total.terms.items())
        return sum(terms, self._scene.zero)

    def _number(self, value: TritonValue) -> Term:
        scene, host = self._scene, self._scene.host
        passed = scene.arguments.get(value.data) if value.op is TritonOp.PARAM else None
        tensor, axis = (stride_of(passed) if passed else None) or (None, None)
        stride = scene.number(value)
        if tensor and axis is not None and scene.proves(host.shape(tensor) == self.shape):
            for rank in range(max(axis + 1, -axis), HIGHEST_RANK + 1):
                inner = prod((host.extent(self.shape, at) for at in range(axis % rank + 1, rank)), start=scene.zero + 1)
                stride = choice(host.rank(self.shape) == rank, inner, stride)
        return stride

    def furthest(
        self, access: PointerAccess, rest: Offset, bound: Bound, others: Sequence[tuple[Bound, int]]
    ) -> Term | None:
        """A value that `rest` is proved to take, in some program and trip, whichever tile of `bound` overhangs."""
        scene, reached = self._scene, self._scene.zero
        used = self._indices(bound.start - bound.limit)
        for other, at in others:
            stride, remainder = _split(rest, other, at)
            own = self._indices(other.start)
            if own & used or self._indices(stride * other.limit) or not self._covers(other):
                return None
            reached += (scene.total(other.limit) - 1) * self.total(stride)
            rest, used = remainder, used | own
        free = self._indices(rest)
        known = [bound, *(other for other, _ in others)]
        parts = conjuncts(access.mask) if access.mask else []
        tests = [part for part, each, _ in parts if not (each and any(map(each.same_as, known)))]
        tests += (test for test, _ in access.site.conditions)
        if free & used or any(test.origin & DependsOn.INDEX for test in tests):
            return None
        last = {atom: self._last(self._values[atom[0]]) for atom in free}
        loops = [self._values[key] for key, _ in used | free if self._values[key].op is TritonOp.TRIP]
        programs = [each.key for each in inputs(*loops, *trips_around(access.call)) if each.op is TritonOp.PROGRAM]
        if programs or any(each is None for each in last.values()):
            return None
        return reached + self.total(rest, last)

    def _indices(self, total: Offset) -> set[Atom]:
        return {atom for atom in total.atoms() if self._values[atom[0]].origin & DependsOn.INDEX}

    def _last(self, index: TritonValue) -> Term | None:
        """The last value of a program id, of a tile's lanes, or of the trips of a plain loop."""
        scene = self._scene
        if index.op is TritonOp.PROGRAM:
            return scene.programs(index.data) - 1
        if index.op is TritonOp.LANES:
            return scene.number(index.args[1]) - 1
        if index.op is not TritonOp.TRIP or any(each.origin & DependsOn.INDEX for each in index.args):
            return None
        start, end, step = map(scene.number, index.args)
        return (end - start - 1) / step if scene.proves(step > 0) else None

    def _covers(self, bound: Bound) -> bool:
        """Whether its tiles lie side by side from 0, and reach its limit."""
        scene = self._scene
        tiles = bound.start.divided_by(bound.extent) if bound.start != 0 else None
        last = self._last(self._values[tiles.atom[0]]) if tiles and tiles.atom else None
        if not is_uniform(bound) or (bound.start != 0 and last is None):
            return False
        extent = scene.total(bound.extent)
        count = 1 if last is None else last + 1
        return scene.proves(any_of(extent < 1, count * extent >= scene.total(bound.limit)))
