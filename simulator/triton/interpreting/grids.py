"""Runs the programs of one launch, one after the other."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from kernlint.simulator.results import FaultKind, Line
from kernlint.simulator.triton.interpreting.lanes import Handle, builder, numpy_type, plain
from kernlint.simulator.triton.interpreting.language import interpreted, interpreting
from kernlint.simulator.triton.interpreting.memory import Pointee, forget_garbage, region_of, regions
from kernlint.simulator.triton.interpreting.state import CutOff, Program, state
from kernlint.simulator.triton.outcomes import LaunchRecord

_GRID_LIMIT = 65_535
_PROGRAMS_AT_AN_END = 8
_ENDLESS = 1 << 50


def check_grid(grid: Sequence[int], site: Line) -> None:
    if state.family == "ascend" and prod(grid) > _GRID_LIMIT:
        state.fault(
            FaultKind.GRID_LIMIT, f"the grid has {prod(grid):,} programs, and Ascend takes {_GRID_LIMIT:,}", site
        )
    for axis in (1, 2):
        if state.family == "cuda" and grid[axis] > _GRID_LIMIT:
            message = f"axis {axis} of the grid has {grid[axis]:,} programs, and CUDA takes {_GRID_LIMIT:,}"
            state.fault(FaultKind.GRID_LIMIT, message, site)


def run_grid(jit: Any, arguments: Mapping[str, Any], types: Sequence[Any], launch: LaunchRecord) -> None:
    """`types` are those that Triton's cache gives the arguments."""
    _, height, depth = launch.grid
    state.programs = count = prod(launch.grid)
    options, outcome = state.options, state.outcome
    state.is_trusted = outcome.is_complete
    for region in regions.values():
        region.history = None
    with interpreting():
        pairs = zip(arguments.items(), types, strict=True)
        values = {name: _converted(name, value, kind) for (name, value), kind in pairs}
        function = interpreted(jit)
        builder.set_grid_dim(launch.grid[0] + options.first_program, height, depth)

        def run(step: int) -> float:
            """How many statements it took."""
            number = count - 1 - step if options.is_reversed else step
            index = options.first_program + number // (height * depth), number // depth % height, number % depth
            launch.programs_run += 1
            state.program = Program(launch.programs_run, index)
            state.statements_left = allowed = min(options.most_statements, _ENDLESS)
            try:
                function(**values)
            except CutOff:
                outcome.is_complete = False
            return allowed - state.statements_left

        cost = run(0) if count else 0
        at_end = int(min(_PROGRAMS_AT_AN_END, max(options.most_statements / max(cost, 1) / 8, 1)))
        steps: Sequence[int] = range(1, count)
        if count > 2 * at_end and (count > options.most_programs or count * cost > options.most_statements):
            steps, outcome.is_complete = [*range(1, at_end), *range(count - at_end, count)], False
        for step in steps:
            run(step)
    if state.is_trusted and not outcome.is_complete:
        forget_garbage()


def _converted(name: str, value: Any, kind: Any) -> Any:
    if kind == "constexpr":
        return plain(value)
    if isinstance(value, tuple):
        items = [_converted(f"{name}[{at}]", *pair) for at, pair in enumerate(zip(value, kind, strict=True))]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if kind.startswith("tensordesc"):
        descriptor = interpreter._implicit_cvt(value)
        descriptor.handle.base.origin = _pointee(name, value.base)
        return descriptor
    dtype = tl.str_to_ty(*(kind, None)[: tl.str_to_ty.__code__.co_argcount])
    if hasattr(value, "data_ptr"):
        handle = Handle(np.array([value.data_ptr()], np.uint64), dtype)
        handle.origin = _pointee(name, value)
    else:
        handle = Handle(np.array([value]).astype(numpy_type(dtype)), dtype)
    return tl.tensor(handle, dtype)


def torch_tensor(value: Any) -> Any:
    """Projects wrap tensors to give them another type or other strides."""
    if hasattr(value, "untyped_storage"):
        return value
    inner = getattr(value, "base", None)
    if not hasattr(inner, "untyped_storage"):
        raise NotImplementedError(f"the memory of a `{type(value).__name__}` cannot be found")
    return inner


def _pointee(name: str, value: Any) -> Pointee:
    region = region_of(torch_tensor(value))
    region.first_launch = region.first_launch or state.outcome.launches[-1].site
    return Pointee(region, name, value.data_ptr())
