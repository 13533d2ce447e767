"""Other command lines for a program whose `main()` takes its sizes as numeric arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path

from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.project import Project
from kernlint.simulator.confine import MIB
from kernlint.simulator.results import Run
from kernlint.verifier.program.pair import Scenario, VersionPair

_NUMBER = rb"(\d+(?:\s*(?:\*|<<)\s*\d+)*)[uUlL]*"
_CONVERSION = rb"(?:ato(?:i|l|ll)|sto(?:i|l|ll|ul|ull)|strto(?:l|ll|ul|ull))"
_SIZE = re.compile(rb"(?:\b(?:u?int\d*(?:_t)?|size_t|long|unsigned)\s|,)\s*(\w+)\s*=\s*%b\s*(?=[;,])" % _NUMBER)
_NOT_A_SHAPE = re.compile(rb"(?i)core|block|tile|byte|ub|seed|align|space")
_OURS = "a shape of the sweep"
_GUESSED_DEFAULT = 64
_MOST_ARGUMENTS = 6
_MOST_NUMBERS = 4
_LARGE_RUN_OPERATIONS, _LARGE_RUN_BYTES = 3_000_000, 96 * MIB


def swept_scenarios(versions: VersionPair, given: Scenario, run: Run, *, thorough: bool) -> Iterator[Scenario]:
    """The given launch at other shapes, as many as a few large runs would cost. `run` is the original's on it."""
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
    added: list[bytes] = []
    for lines in versions.maps.values():
        for old, new in lines.hunks:
            known = {token for line in lines.old[old.first - 1 : old.last] for token in line}
            added += (token for line in lines.new[new.first - 1 : new.last] for token in line if token not in known)
    numbers = (_evaluate(token) for token in dict.fromkeys(added) if re.fullmatch(_NUMBER, token))
    return [number for number in numbers if number > 5][:_MOST_NUMBERS]


def _with_other_constants(given: Scenario, project: Project) -> Iterator[Scenario]:
    """For a program whose shape is written into `main()`. Each case costs two builds, so there are few."""
    path = given.launch.source
    sizes = {match[1]: _evaluate(match[2]) for match in _sizes_in_main(project, path)}
    larger = {name: size + 3 for name, size in sizes.items()}
    smaller = {name: size // 3 + 2 for name, size in sizes.items()}
    for values in (larger, smaller) if sizes else ():

        def rewrite(version: Project, values: Mapping[bytes, int] = values) -> dict[Path, bytes]:
            data = bytearray(version.source(path).data)
            for match in reversed(_sizes_in_main(version, path)):
                # One that the edit itself changed stays as it is.
                if sizes.get(match[1]) == _evaluate(match[2]):
                    data[match.start(2) : match.end(2)] = b"%d" % values[match[1]]
            return {path: bytes(data)}

        derived = ", ".join(f"{name.decode()} = {value}" for name, value in values.items())
        yield replace(given, rewrite=rewrite, derived=derived)


def _sizes_in_main(project: Project, path: Path) -> list[re.Match[bytes]]:
    code = lexed(project, path).code
    main = re.search(rb"\bmain\s*\(", code)
    found = _SIZE.finditer(code, main.end()) if main else ()
    return [match for match in found if _evaluate(match[2]) > 8 and not _NOT_A_SHAPE.search(match[1])]


def run_size(run: Run) -> float:
    """1 for a run that is just large, by its API operations or its bytes of GM."""
    operations = sum(sum(kernel.line_counts.values()) for kernel in run.kernels)
    memory = sum(buffer.size for kernel in run.kernels for buffer in kernel.buffers if not buffer.internal)
    return max(operations / _LARGE_RUN_OPERATIONS, memory / _LARGE_RUN_BYTES)


def numeric_defaults(code: bytes) -> list[int]:
    """The default of each leading argument that the program reads as an integer."""
    main = re.search(rb"\bmain\s*\([^,()]*?(\w+)\s*,[^()]*?(\w+)\s*(?:\[\s*\])?\s*\)", code)
    if main is None:
        return []
    count, vector = main.groups()
    found: dict[int, int] = {}
    for match in re.finditer(rb"\(\s*%b\s*,\s*%b\s*,\s*(\d+)\s*,\s*([^(),]+)\)" % (count, vector), code):
        found.setdefault(int(match[1]), _value(match[2], code))
    for match in re.finditer(rb"%b\s*\(\s*%b\s*\[\s*(\d+)\s*\]([^;]*)" % (_CONVERSION, vector), code):
        otherwise = re.search(rb"(?<!:):(?!:)([^,;()]+)", match[2])
        statement = re.split(rb"[;{}]", code[max(0, match.start() - 200) : match.start()])[-1]
        assigned = re.findall(rb"(\w+)\s*=(?!=)", statement)
        found.setdefault(int(match[1]), _value(otherwise[1] if otherwise else b"".join(assigned[-1:]), code))
    leading = next(index for index in range(1, len(found) + 2) if index not in found)
    return [found[index] for index in range(1, min(leading, _MOST_ARGUMENTS + 1))]


def other_shapes(
    defaults: Sequence[int], sizes: Sequence[int], thorough: bool, thresholds: Sequence[int] = ()
) -> Iterator[tuple[int, ...]]:
    """Awkward shapes near `defaults`, the likeliest to show a fault first.

    `sizes` are tile sizes in the code, and `thresholds` other numbers that it may compare a size with.
    """

    def each_alone(values: Sequence[int], index: int) -> Iterator[tuple[int, ...]]:
        return ((*defaults[:index], value, *defaults[index + 1 :]) for value in values)

    shapes = [tuple(number + step for number in defaults) for step in (1, 3)]
    shapes += [tuple(number // 3 + 2 for number in defaults), (1,) * len(defaults)]
    for index, number in enumerate(defaults):
        shapes += each_alone((2, 7, 3 * number + 2, *(size + 1 for size in sizes[:1])), index)
    if thorough:
        for index, number in enumerate(defaults):
            near_tiles = [size * times + step for size in sizes for times, step in ((1, 0), (1, 1), (2, -1), (3, 1))]
            shapes += each_alone((number - 1, number + 2, number + 8, 1, 3, 4, 5, 2 * number, *near_tiles), index)
            shapes += each_alone([each + step for each in thresholds for step in (0, 1, -1)], index)
        shapes += [(number,) * len(defaults) for number in (3, 9, 33, 65, 130)]
        for times in (8, 16, 64):
            for index, number in enumerate(defaults):
                shapes += each_alone((times * number + 1,), index)
    return (shape for shape in dict.fromkeys(shapes) if min(shape, default=0) > 0 and list(shape) != list(defaults))


def tile_sizes(code: bytes) -> list[int]:
    """The first few named constants that could be the length of a tile or batch."""
    values = (_evaluate(text) for text in re.findall(rb"\bconst(?:expr)?\s[\w:\s]+=\s*%b\s*;" % _NUMBER, code))
    return list(dict.fromkeys(value for value in values if 4 <= value <= 1 << 16))[:3]


def _value(text: bytes, code: bytes) -> int:
    """A literal, or a variable that starts as one."""
    text = text.strip()
    match = re.fullmatch(_NUMBER, text)
    if match is None and re.fullmatch(rb"\w+", text):
        match = re.search(rb"\b%b\s*[={ ]\s*%b\s*[;,}\r\n]" % (text, _NUMBER), code)
    return _evaluate(match[1]) if match else _GUESSED_DEFAULT


def _evaluate(text: bytes) -> int:
    value = 1
    for operator, digits in re.findall(rb"(<<|)\s*(\d+)", text):
        value = value << min(int(digits[:20]), 40) if operator else value * int(digits[:20])
    return value
