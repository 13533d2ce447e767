"""Finds where a launch takes its sizes from, and derives launches at other shapes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from pathlib import Path

from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.cpp.skimming import integer_value
from kernlint.analyzer.cpp.tokens import spliced
from kernlint.analyzer.project import Project
from kernlint.launches.sizes import much_smaller, other_shapes, slightly_larger
from kernlint.simulator.confine import MIB
from kernlint.simulator.results import Run
from kernlint.verifier.program.pair import Scenario, VersionPair
from kernlint.verifier.program.program_sizes import numeric_defaults, sizes_in_main, tile_sizes

_OURS = "a shape of the sweep"
_MOST_NUMBERS = 4
_LARGE_RUN_OPERATIONS, _LARGE_RUN_BYTES = 3_000_000, 96 * MIB


def swept_scenarios(versions: VersionPair, given: Scenario, run: Run, *, thorough: bool) -> Iterator[Scenario]:
    """The given launch at other shapes, within the cost of a few large runs. `run` is the original's run of it."""
    launch, change = given.launch, versions.change
    if launch.case is not None and not given.derived:
        yield from (Scenario(other, derived=_OURS) for other in versions.operators.swept(launch, thorough=thorough))
    if launch.is_generated or given.derived:
        return
    code = change.before.source(launch.source).data
    defaults = numeric_defaults(code)
    if not defaults and thorough and run_size(run) < 1:
        yield from _with_other_constants(given, change.before)
    for index, argument in enumerate(launch.args[: len(defaults)]):
        if not argument.isdecimal():
            return
        defaults[index] = int(argument)
    allowance = 6.0 if thorough else 2.0
    sizes = tile_sizes(b"\n".join((*change.contents.values(), code)))
    for shape in other_shapes(defaults, sizes, thorough, _numbers_added(versions)):
        cost = run_size(run) * prod(shape) / max(1, prod(defaults))
        if cost <= min(allowance, 2):
            allowance -= cost
            arguments = (*map(str, shape), *launch.args[len(shape) :])
            yield Scenario(replace(launch, args=arguments), derived=f"arguments {' '.join(arguments)}")


def _numbers_added(versions: VersionPair) -> list[int]:
    """Integers that the change brings in. Code that compares a size with one acts differently around it."""
    added: list[str] = []
    for lines in versions.maps.values():
        for old, new in lines.hunks:
            known = {token for line in lines.old[old.first - 1 : old.last] for token in line}
            added += (token for line in lines.new[new.first - 1 : new.last] for token in line if token not in known)
    numbers = filter(None, map(integer_value, dict.fromkeys(added)))
    return [number for number in numbers if number > 5][:_MOST_NUMBERS]


def _with_other_constants(given: Scenario, project: Project) -> Iterator[Scenario]:
    """For a program whose shape is written into `main()`. Each case costs two builds, so there are few."""
    path = given.launch.source
    sizes = {size.name: size.value for size in sizes_in_main(lexed(project, path).code)}
    larger = {name: slightly_larger(size) for name, size in sizes.items()}
    smaller = {name: much_smaller(size) for name, size in sizes.items()}
    for values in (larger, smaller) if sizes else ():

        def rewrite(version: Project, values: Mapping[str, int] = values) -> dict[Path, bytes]:
            # One that the edit itself changed stays as it is.
            kept = (size for size in sizes_in_main(lexed(version, path).code) if sizes.get(size.name) == size.value)
            splices = ((size.start, size.end, b"%d" % values[size.name]) for size in kept)
            return {path: spliced(version.source(path).data, splices)}

        derived = ", ".join(f"{name} = {value}" for name, value in values.items())
        yield replace(given, rewrite=rewrite, derived=derived)


def operations_of(run: Run) -> int:
    return sum(sum(kernel.line_counts.values()) for kernel in run.kernels)


def run_size(run: Run) -> float:
    """The cost of a run, by its API operations or its bytes of GM. From 1 upwards it counts as large."""
    memory = sum(buffer.size for kernel in run.kernels for buffer in kernel.buffers if not buffer.internal)
    return max(operations_of(run) / _LARGE_RUN_OPERATIONS, memory / _LARGE_RUN_BYTES)
