"""Whether a launcher ties a bound to a tensor, so that every lane past the bound lies outside it or its row."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from math import prod

from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.solver import Term, all_of
from kernlint.analyzer.triton.analyses.bounds import Bound
from kernlint.analyzer.triton.analyses.shapes import is_stride_call
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.accesses import PointerAccess, tensors_of
from kernlint.analyzer.triton.ir.affine import SCALAR, Offset
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue, reachable
from kernlint.fixers.triton.proving.host import VIEWS
from kernlint.fixers.triton.proving.scene import Scene

_MOST_INNER_AXES = 3
_CUTS = ("narrow", "as_strided", "empty_strided")


def is_tied(scene: Scene, access: PointerAccess, bound: Bound, axis: int) -> bool:
    kernel = scene.kernel
    if len(access.tensors) != 1 or access.tensor_label not in scene.arguments:
        return False
    if _is_reinterpreted(access.pointer) or _is_cut_out(scene.arguments[access.tensor_label]):
        return False
    name, lanes = access.tensor_label, (bound.lanes.key, axis)
    address = affine.polynomial(access.pointer) - Polynomial.of((kernel.parameters[name].key, SCALAR))
    stride = affine.stride_along(address, lanes)
    rest = address - (bound.start + Polynomial.of(lanes)) * stride
    if any(factor < 0 for factor in rest.terms.values()):
        return False
    layout = _Layout(scene, scene.arguments[name])
    limit, step = scene.total(bound.limit), scene.total(stride)
    if (measured := layout.axis_of(stride)) is not None:
        ends = [scene.host.extent(layout.shape, measured) <= limit]
    elif scene.proves(all_of(scene.total(rest) >= 0, step > 0, scene.host.count(layout.shape) <= limit * step)):
        return True
    else:
        ends = [all_of(exists, limit * step == size) for exists, size in layout.slabs()]
    tiles = [affine.extent(kernel.trace.by_key[key]) for key, _ in affine.lane_atoms(rest)]
    rows = (Polynomial({term: factor}) for term, factor in rest.terms.items())
    return any(map(scene.proves, ends)) and all(layout.steps_along_an_axis(row, tiles, stride != 1) for row in rows)


def _is_reinterpreted(pointer: TritonValue) -> bool:
    """Whether it may step through other elements than its tensor's, such as bytes."""
    parts = reachable([pointer], lambda part: filter(tensors_of, part.args))
    return any(part.op is TritonOp.CAST for part in parts)


def _is_cut_out(tensor: TritonValue) -> bool:
    """Whether the launcher takes it as a slice, so that what lies past its end is the launcher's to use."""

    def viewed(view: TritonValue) -> tuple[TritonValue, ...]:
        return view.args[1:] if view.op is TritonOp.CHOICE else view.args[:1] if view.callee in VIEWS else ()

    def is_slice(view: TritonValue) -> bool:
        return view.op is TritonOp.ITEM and any(isinstance(node, ast.Slice) for node in ast.walk(view.args[1].node))

    return any(is_slice(view) or view.callee in _CUTS for view in reachable([tensor], viewed))


class _Layout:
    def __init__(self, scene: Scene, tensor: TritonValue) -> None:
        self._scene = scene
        self.shape = scene.host.measure(tensor)

    def slabs(self) -> Iterator[tuple[Term, Term]]:
        """Whether the tensor has so many axes, and the number of elements in its last one, last two, and so on."""
        host = self._scene.host
        for axes in range(1, _MOST_INNER_AXES + 1):
            exists = host.rank(self.shape) >= axes if axes > 1 else self._scene.true
            yield exists, prod(host.extent(self.shape, -1 - axis) for axis in range(axes))

    def axis_of(self, step: Offset) -> int | None:
        """The `i` of `x.stride(i)`, if that is what the launch passes for a step, and `x` has this tensor's shape."""
        scene = self._scene
        parameter = scene.kernel.trace.by_key[step.atom[0]] if step.atom else None
        passed = scene.arguments.get(parameter.data) if parameter and parameter.op is TritonOp.PARAM else None
        if passed is None or not is_stride_call(passed) or len(passed.args) != 2:
            return None
        tensor = (passed.args[0] if passed.op is TritonOp.ITEM else passed).args[0]
        axis = passed.args[1].number
        return axis if isinstance(axis, int) and scene.proves(scene.host.shape(tensor) == self.shape) else None

    def steps_along_an_axis(self, term: Offset, tiles: list[Offset], may_be_innermost: bool) -> bool:
        """Whether a term of an address is an index, or the start of a tile, times the stride of an axis."""
        scene = self._scene
        indices = [each for each in term.atoms() if scene.kernel.trace.by_key[each[0]].origin & DependsOn.INDEX]
        step = term.substituted(lambda atom: Polynomial.number(1) if atom in indices else Polynomial.of(atom))
        for each in filter(None, [step, *(step.divided_by(tile) for tile in tiles)] if indices else []):
            if self.axis_of(each) is not None or (may_be_innermost and each == 1):
                return True
            if any(scene.proves(all_of(exists, scene.total(each) == size)) for exists, size in self.slabs()):
                return True
        return False
