"""Finds where a launch takes its sizes from, and derives the other launches that its host can make."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from math import prod
from pathlib import Path

from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.cpp.skimming import integer_value
from kernlint.analyzer.cpp.tokens import spliced
from kernlint.analyzer.project import Project
from kernlint.launches.sizes import much_smaller, other_shapes, slightly_larger
from kernlint.simulator.results import Run
from kernlint.verifier.program.cost import operation_limit, run_size
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.program_sizes import mode_words, numeric_defaults, sizes_in_main, tile_sizes
from kernlint.verifier.program.scenarios import Scenario

_OURS = "a shape of the sweep"
_OTHER_ATTRIBUTE = "another attribute"
_MOST_NUMBERS = 4
_MOST_MODES = {False: 2, True: 12}


def swept_scenarios(versions: VersionPair, given: Scenario, run: Run, *, thorough: bool) -> Iterator[Scenario]:
    """The given launch at other shapes and modes, for the cost of a few large runs. `run` is the original's."""
    launch, change = given.launch, versions.change
    if launch.case is not None and not given.derived:
        yield from (Scenario(other, derived=_OURS) for other in versions.operators.swept(launch, thorough=thorough))
        others = versions.operators.with_other_attributes(launch, thorough=thorough)
        yield from (Scenario(other, derived=_OTHER_ATTRIBUTE) for other in others)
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
    if run_size(run) < 1:
        yield from islice(_other_modes(given, run, code, defaults), _MOST_MODES[thorough])
    allowance = 6.0 if thorough else 2.0
    sizes = tile_sizes(b"\n".join((*change.contents.values(), code)))
    for shape in other_shapes(defaults, sizes, thorough, numbers_edited(versions)):
        cost = run_size(run) * prod(shape) / max(1, prod(defaults))
        if cost <= min(allowance, 2):
            allowance -= cost
            scenario = _with_arguments(given, (*map(str, shape), *launch.args[len(shape) :]))
            yield scenario if all(shape) else replace(scenario, most_operations=operation_limit(run))


def numbers_edited(versions: VersionPair) -> list[int]:
    """Integers that the change brings in or takes out. Code that compares a size with one acts differently near it."""
    tokens = (token for side in (1, 0) for pair in versions.replacements for token in pair[side])
    numbers = filter(None, map(integer_value, tokens))
    return [number for number in dict.fromkeys(numbers) if number > 3][:_MOST_NUMBERS]


def _with_arguments(given: Scenario, arguments: tuple[str, ...]) -> Scenario:
    return Scenario(replace(given.launch, args=arguments), derived=f"arguments {' '.join(arguments)}")


def _other_modes(given: Scenario, run: Run, code: bytes, sizes: list[int]) -> Iterator[Scenario]:
    """With a word after the sizes, where `main()` looks for one."""
    for words in mode_words(code, len(sizes)):
        arguments = (*map(str, sizes), *words, *given.launch.args[len(sizes) + len(words) :])
        if arguments != given.launch.args:
            yield replace(_with_arguments(given, arguments), most_operations=4 * operation_limit(run))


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
