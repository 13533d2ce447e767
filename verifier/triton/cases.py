"""The cases that a verifier derives from one that works. The launcher accepts or rejects each."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from math import prod
from typing import Any

from kernlint.analyzer.symbolic.polynomials import factors_of
from kernlint.analyzer.triton.ir.affine import Offset
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue
from kernlint.analyzer.triton.model import JitFunction
from kernlint.launches.dtypes import dtype_named
from kernlint.launches.triton import sweep
from kernlint.launches.triton.cases import LauncherCase, LauncherKind, Role
from kernlint.launches.values import VariedInputs
from kernlint.simulator.results import Line
from kernlint.simulator.triton.outcomes import LaunchRecord
from kernlint.verifier.triton.pair import FilePair

MOST_ELEMENTS = 1 << 17
_MOST_FLAGS = 4
_MOST_GROUPS = 3
_WHOLE_NUMBERS = VariedInputs(low=-9, high=9)

Resizing = Callable[[int], LauncherCase]


def resizings(case: LauncherCase) -> list[Resizing]:
    """The ways to give one size to an axis, with those that may have to follow it. Inner axes come first."""
    if case.launcher.kind is LauncherKind.KERNEL:
        return []
    groups: list[list[sweep.Axis]] = []
    for name, tensor in sorted(case.tensors.items(), key=lambda pair: -pair[1].count)[:2]:
        for at in range(len(tensor.shape))[::-1]:
            groups += list(sweep.axis_groups(case, (name, at)))[:_MOST_GROUPS]
    groups += (sweep.axes_of(case, extent) for extent in sweep.extents(case))
    groups += ([(name, 0)] for name, value in case.arguments.items() if type(value) is int and value > 1)

    def resizing(axes: Iterable[sweep.Axis]) -> Resizing:
        return lambda size: sweep.with_axes(case, dict.fromkeys(axes, size))

    return list(map(resizing, dict.fromkeys(map(frozenset, groups))))


def sized(
    pair: FilePair, case: LauncherCase, sizes: Iterable[int], most: int = MOST_ELEMENTS
) -> list[tuple[LauncherCase, list[LaunchRecord]]]:
    """The cases with an axis of one of these sizes that launch the kernel, smallest first, and their launches."""
    cases = {each.key: each for size in sizes for resize in resizings(case) if (each := resize(size))}
    small = [each for each in cases.values() if all(tensor.count <= most for tensor in each.tensors.values())]
    small.sort(key=lambda each: each.count)
    return [(each, launches) for each, launches in zip(small, pair.listed(pair.before, small), strict=True) if launches]


def other_types(case: LauncherCase) -> Iterator[LauncherCase]:
    for name in ("bfloat16", "float16", "int32") if case.launcher.kind is not LauncherKind.KERNEL else ():
        if dtype := dtype_named(name):
            yield sweep.retyped(case.with_floats(_WHOLE_NUMBERS) if dtype.is_integer else case, dtype)


def other_flags(case: LauncherCase) -> Iterator[LauncherCase]:
    flags = [each.name for each in case.launcher.parameters if each.roles[:1] == (Role.FLAG,)]
    for name in flags[:_MOST_FLAGS]:
        yield from (case.with_arguments({name: value}) for value in (True, False) if case.arguments.get(name) != value)


def evaluated(kernel: JitFunction, total: Offset, arguments: Mapping[str, Any]) -> int | None:
    """A polynomial over the kernel's parameters, at one launch."""
    result = 0
    for term, factor in total.terms.items():
        parts = [kernel.trace.by_key[key] for key, _ in factors_of(term)]
        numbers = [arguments.get(part.data) if part.op is TritonOp.PARAM else None for part in parts]
        known = [number for number in numbers if isinstance(number, int)]
        if len(known) < len(numbers):
            return None
        result += factor * prod(known)
    return result


def line_of(value: TritonValue) -> Line:
    """The first line of its statement, which is how a run says that it got there."""
    return Line(value.module.source.path, _statement_of(value).lineno)


def is_in_statement(line: Line, value: TritonValue) -> bool:
    statement = _statement_of(value)
    return line.path == value.module.source.path and statement.lineno <= line.number <= (statement.end_lineno or 0)


def _statement_of(value: TritonValue) -> ast.stmt:
    number = value.node.lineno
    statements = (node for node in ast.walk(value.module.tree) if isinstance(node, ast.stmt))
    return max(
        (node for node in statements if node.lineno <= number <= (node.end_lineno or 0)), key=lambda node: node.lineno
    )
