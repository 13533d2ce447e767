"""Generates small launches of a kernel. The user's launcher is read for constants and the grid, and never run."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle
from typing import Any

from kernlint.analyzer.symbolic.polynomials import factors_of
from kernlint.analyzer.triton.analyses.divisions import ceiling_division
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.affine import Offset
from kernlint.analyzer.triton.ir.constants import ARITHMETIC, fold
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, alternatives, dtype_name
from kernlint.analyzer.triton.launches import meta_key
from kernlint.launches.values import VariedInputs
from kernlint.simulator.triton.protocol import DtypeSpec, LaunchSpec, TensorSpec
from kernlint.verifier.triton.roles import Roles

SMALL_TILE = 16
_SMALL_COUNT = 3
_MAX_PROGRAMS_ON_AN_AXIS = 64
_LARGEST_KEPT_CONSTANT = 256
_SPREAD_STRIDES = (1009, 131071, 8191, 524287, 2741, 65537, 21701, 262139)
"""Primes, so that two elements are unlikely to share an address whichever stride is the inner one."""


def generate(roles: Roles, chosen: Mapping[str, Any], literal_tile: tuple[int, int] | None = None) -> LaunchSpec:
    """A launch with the `chosen` arguments, and whole tiles along every other axis.

    `literal_tile` is a tile size that is written as a number, and the size to use for it.
    """
    generator = _Generator(roles, chosen, literal_tile)
    return LaunchSpec(generator.arguments(), generator.grid(), literal_tile and literal_tile[1])


def with_floats(launch: LaunchSpec, floats: VariedInputs) -> LaunchSpec:
    def shifted(value: Any) -> Any:
        return replace(value, floats=floats) if isinstance(value, TensorSpec) and value.floats else value

    return replace(launch, arguments={name: shifted(value) for name, value in launch.arguments.items()})


class _Generator:
    def __init__(self, roles: Roles, chosen: Mapping[str, Any], literal_tile: tuple[int, int] | None) -> None:
        self._roles = roles
        self._kernel = roles.kernel
        self._launch = roles.kernel.launches[0] if roles.kernel.launches else None
        self._passed = self._launch.arguments if self._launch else {}
        self._values = dict(chosen)
        self._retiled = dict([literal_tile] if literal_tile else [])
        self._strides = cycle(_SPREAD_STRIDES)

    def arguments(self) -> dict[str, Any]:
        roles, values, names = self._roles, self._values, self._kernel.parameter_names
        for name in names:
            if name in roles.tensors:
                values.setdefault(name, self._tensor(name))
            elif name in roles.tiles:
                values.setdefault(name, self._constant(name) or SMALL_TILE)
        for bound in roles.bounds:
            limit, extent = bound.values_in(bound.limit), self._evaluate(bound.extent)
            if len(limit) == 1 and limit[0].op is TritonOp.PARAM and extent and limit[0].data not in values:
                twin = self._on_host(self._passed.get(limit[0].data))
                values[limit[0].data] = twin or (max(extent, 2 * SMALL_TILE) if bound.start != 0 else extent)
        # Plain sizes first, so that what the launcher computes from them can be computed here too.
        for name in sorted(names, key=lambda name: self._passed[name].depth if name in self._passed else 0):
            if name not in values:
                values[name] = self._scalar(name)
        return {name: values[name] for name in names}

    def _tensor(self, name: str) -> TensorSpec:
        passed = self._passed.get(name)
        twins = (other for other, value in self._passed.items() if value is passed and other in self._roles.tensors)
        spec = TensorSpec(next(twins, name), self._roles.dtype(name))
        return replace(spec, first=0, step=0, floats=None) if self._roles.starts_at_zero(name) else spec

    def _declared(self, name: str) -> TritonValue | None:
        configs = self._kernel.configs or [{}]
        value = self._passed.get(name) or configs[0].get(name) or self._kernel.default(name)
        return alternatives(value)[0] if value else None

    def _constant(self, name: str) -> int | None:
        value = self._declared(name)
        number = value.number if value else None
        return number if isinstance(number, int) and number <= _LARGEST_KEPT_CONSTANT else None

    def _scalar(self, name: str) -> Any:
        roles, declared = self._roles, self._declared(name)
        if (
            declared
            and declared.op is TritonOp.CONST
            and not (isinstance(declared.data, int) and self._constant(name) is None)
        ):
            return declared.data
        if name in roles.dtypes or (declared and dtype_name(declared)):
            return DtypeSpec((declared and dtype_name(declared)) or "float32")
        if (computed := self._on_host(self._passed.get(name))) is not None and name not in roles.strides:
            return computed
        if name in roles.strides:
            return next(self._strides)
        if name in roles.stepped_over:
            return 2 * SMALL_TILE
        if name in roles.sizes:
            return 1 if name in roles.compared_with_one else _SMALL_COUNT
        if name in roles.flags:
            return False
        return _SMALL_COUNT if name in roles.in_addresses | roles.seeds else 0.75

    def grid(self) -> tuple[int, ...]:
        axes = [
            value.data
            for value in self._kernel.trace.by_key
            if value.op is TritonOp.PROGRAM and value.data in (0, 1, 2)
        ]
        written = self._launch.grids[0] if self._launch and self._launch.grids else ()
        sizes = []
        for axis in range(max(axes, default=0) + 1):
            from_host = self._on_host(written[axis], _SMALL_COUNT) if axis < len(written) else None
            size = self._tiles_along(axis) or from_host or (_SMALL_COUNT if axis in axes else 1)
            sizes.append(max(1, min(int(size), _MAX_PROGRAMS_ON_AN_AXIS)))
        return tuple(sizes)

    def _tiles_along(self, axis: int) -> int | None:
        """The programs that cover a size, where the kernel indexes it as `program_id * tile + lanes`."""
        for bound in self._roles.bounds:
            steps = bound.values_in(affine.quotient_of_multiples(bound.start, bound.extent))
            if len(bound.start.terms) == len(steps) == 1 and steps[0].op is TritonOp.PROGRAM and steps[0].data == axis:
                limit, extent = self._evaluate(bound.limit), self._evaluate(bound.extent)
                if limit and extent:
                    return math.ceil(limit / extent)
        return None

    def _evaluate(self, total: Offset) -> int | None:
        result = 0
        for term, factor in total.terms.items():
            parts = [self._kernel.trace.by_key[key] for key, _ in factors_of(term)]
            sizes = [self._values.get(part.data) if part.op is TritonOp.PARAM else None for part in parts]
            known = [size for size in sizes if isinstance(size, int)]
            if len(known) < len(sizes):
                return None
            result += self._retiled.get(factor, factor) * math.prod(known)
        return result

    def _on_host(self, value: TritonValue | None, unknown: int | None = None) -> Any:
        """What a launcher's expression comes to, given the arguments chosen so far."""
        if value is None:
            return None
        for name, passed in self._passed.items():
            # Two bare literals are equal by chance, unless one is a tile.
            is_linked = passed.op is not TritonOp.CONST or passed.name or name in self._roles.tiles
            if passed.key == value.key and is_linked and type(self._values.get(name)) is int:
                return self._values[name]
        if value.op is TritonOp.CONST:
            return self._retiled.get(value.data, value.number) if unknown or abs(value.number or 0) <= 256 else None
        if key := meta_key(value):
            return self._values.get(key, unknown)
        division = ceiling_division(value)
        if not (division or value.op in ARITHMETIC or value.callee in ("minimum", "maximum")):
            return unknown
        sizes = [self._on_host(part, unknown) for part in division or value.args]
        if not all(isinstance(size, int | float) for size in sizes):
            return None
        if division:
            return math.ceil(sizes[0] / sizes[1]) if sizes[1] else None
        return fold(value.op, *sizes) if value.op in ARITHMETIC else (min if value.callee == "minimum" else max)(sizes)
