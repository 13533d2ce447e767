"""Compares the width of each load and store in two versions of a kernel, as PTX for sm_90 has them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from math import prod

from kernlint.analyzer.triton.ir.values import TritonOp, parameters_in
from kernlint.analyzer.triton.model import JitFunction
from kernlint.launches.dtypes import dtype_named
from kernlint.simulator.triton.outcomes import Ending, LaunchRecord, Outcome, PassedTensor, Stage
from kernlint.verifier.evidence import EarlyVerdict, Verdict
from kernlint.verifier.triton.cases import sized
from kernlint.verifier.triton.pair import FilePair, OutOfTime, Trial

_INSTRUCTION = re.compile(
    r"\.loc\s+\d+ (?P<line>\d+) (?P<column>\d+)"
    r"|\b(?P<verb>ld|st|atom|red)\.global[\w.:]*?(?:\.v(?P<lanes>\d))?\.(?:bf|[bfsu])(?P<bits>\d+)(?P<packed>x2)?\s"
    r"|\bcp\.async\.c[ag]\.shared\.global[^;]*?\], (?P<bytes>0x[0-9a-f]+|\d+)"
)
_LARGE_SIZE, _MOST_ELEMENTS = 4096, 1 << 21
_MOST_CONFIGS = 3

_Widths = dict[tuple[int, int, str], int]
"""The widest instruction, in bits, for each line of the kernel, column and verb."""


def compare_widths(
    pair: FilePair, kernel: JitFunction, first: Trial, names: Sequence[str], sizes: Sequence[int]
) -> str:
    """Raises `EarlyVerdict` if one is narrower. Otherwise it says what was seen."""
    tiles = parameters_in(*(value for value in kernel.trace.by_key if value.op is TritonOp.LANES))

    def lanes(launch: LaunchRecord) -> int:
        return prod(each for name in tiles if type(each := launch.arguments.get(name)) is int)

    # A launcher may choose its tiles by size, and only a large tile has several elements for each thread.
    options = [(first.case, pair.launches(first.before)), *sized(pair, first.case, [_LARGE_SIZE], _MOST_ELEMENTS)]
    case, launches = max(options, key=lambda option: max(map(lanes, option[1])))
    launch = max(launches, key=lanes)
    # Other sizes and strides are aligned, which is where loads are widest.
    others = (name for name, value in launch.arguments.items() if type(value) is int and value != 1)
    aligned = {name: _LARGE_SIZE for name in others if name in kernel.parameters and not kernel.is_constexpr(name)}
    widest = 0
    for config in _configs(kernel, launch, tiles):
        for size in sizes:
            constants = {pair.kernel: aligned | dict.fromkeys(names, size)}
            how = replace(pair.plain, compiles=Stage.PTX, executes=False, config=config, constants=constants)
            old = _widths(pair, pair.run(pair.before, case, how, share=1), "original")
            if max(old.values(), default=0) <= _narrowest(launch):
                widest = max([widest, *old.values()])
                continue
            new = _widths(pair, pair.run(pair.after, case, how, share=1), "rewritten kernel")
            narrowed = [(bits, new[place]) for place, bits in old.items() if new.get(place, bits) < bits]
            overall = max(old.values()), max(new.values(), default=0)
            for was, now in narrowed[:1] or [overall] * (overall[1] < overall[0]):
                shown = " and ".join(f"`{name}`" for name in names)
                raise EarlyVerdict(
                    Verdict.NO_GAIN, f"a load or store narrows from {was} to {now} bits with {shown} at {size}"
                )
            widest = max(widest, overall[1])
    return f"loads and stores stay at up to {widest} bits in PTX for sm_90, at {' and '.join(map(str, sizes))}"


def _narrowest(launch: LaunchRecord) -> int:
    """The bits of the smallest element that the kernel is passed."""
    types = (dtype_named(each.dtype) for each in launch.arguments.values() if isinstance(each, PassedTensor))
    return min((each.bits for each in types if each), default=0)


def _configs(kernel: JitFunction, launch: LaunchRecord, tiles: set[str]) -> list[int]:
    """The tuner's configurations to compile: those with the largest tiles if they are written out, or else a spread."""
    written = kernel.configs or []
    if len(written) == launch.configs:
        lanes = [prod(config[name].number or 1 for name in tiles & config.keys()) for config in written]
        return sorted(range(len(lanes)), key=lambda at: -lanes[at])[:_MOST_CONFIGS] or [0]
    return sorted({0, launch.configs // 2, max(launch.configs - 1, 0)})


def _widths(pair: FilePair, outcome: Outcome, version: str) -> _Widths:
    if outcome.ending is Ending.TOO_LONG:
        raise OutOfTime
    launches = pair.launches(outcome)
    if not any(launch.ptx for launch in launches):
        why = next((launch.compile_error for launch in launches if launch.compile_error), outcome.reason)
        raise EarlyVerdict(Verdict.UNVERIFIED, f"the {version} does not compile to PTX, which shows its loads: {why}")
    widths: _Widths = {}
    for launch in launches:
        line = column = 0
        for found in _INSTRUCTION.finditer(launch.ptx):
            if found["line"]:
                line, column = int(found["line"]) - launch.definition.number, int(found["column"])
                continue
            if found["bytes"]:
                bits = 8 * int(found["bytes"], 0)
            else:
                bits = int(found["lanes"] or 1) * int(found["bits"]) * (2 if found["packed"] else 1)
            place = line, column, found["verb"] or "ld"
            widths[place] = max(widths.get(place, 0), bits)
    return widths
