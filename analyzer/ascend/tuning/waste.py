"""Decides whether a launch's tiles are too small or its cores too few, where a number in the source can mend that."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.host.queries import UB_SIZE
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.ascend.tuning.chip_ranges import ChipRanges
from kernlint.analyzer.ascend.tuning.independence import dependence_on_split
from kernlint.analyzer.ascend.tuning.knobs import Influence, Knob, core_knobs, knobs_among, tile_knobs
from kernlint.analyzer.ascend.tuning.tiled import Tiled, tiled_kernels
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.cpp.skimming import constants, integer_value
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.source import Source
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.targets import KIB

_SMALL_TILE = 4 * KIB
"""Twice as much where a tile has one place in UB, and no queue whose second buffer could hide a copy's latency."""
_FEWEST_PASSES = 4
_PASSES_A_CORE = 4
_FEW_CORES = 32
_BYTES_WORTH_A_CORE = 32 * KIB
_LONGEST_HOST, _LONGEST_KERNEL = 24 * KIB, 96 * KIB
"""Reading a longer operator would slow a plain lint down, and its tiling seldom comes down to one number."""


@dataclass(frozen=True)
class Waste:
    tiled: Tiled
    knobs: list[Knob]
    """Any one of them would do."""
    loop: Loop | None = None
    """In a kernel that is written for one core, the loop whose passes the cores could share."""


def has_small_tiles(tiled: Tiled, supposed: Sequence[ChipRanges] = ()) -> bool:
    """As it is, or with other numbers."""
    if not tiled.tiles:
        return False
    size = max(map(tiled.tile_bytes, cases := supposed or tiled.cases))
    if not 0 < size <= 2 * _SMALL_TILE or (size > _SMALL_TILE and not _has_one_place(tiled)):
        return False
    budget = Budget(tiled.kernel, tiled.kernel.allocations)
    has_room = all(2 * budget.bytes_within(case).high <= tiled.tiling.chip.ub_bytes for case in cases)
    return has_room and max(map(tiled.passes, cases)) >= _FEWEST_PASSES


def _has_one_place(tiled: Tiled) -> bool:
    """Whether no tile comes from a queue, or from buffers that the code alternates between."""
    refs = ((op.copy.ub, op.loops) for op in tiled.tiles if op.copy)
    return not any(
        ref.memory.origin or ref.memory.alternatives or any(loop.changes(ref.offset) for loop in loops)
        for ref, loops in refs
    )


def has_idle_cores(tiled: Tiled) -> bool:
    # A program's sizes often divide only by a power of two.
    share = 1 / 2 if tiled.callers else 2 / 3
    if not tiled.tiles or tiled.most_cores > share * tiled.tiling.chip.cores:
        return False
    return any(tiled.tile_bytes(case) * tiled.passes(case) >= _BYTES_WORTH_A_CORE for case in tiled.cases)


def small_tiles(unit: TracedUnit) -> Waste | None:
    return _first(unit, has_small_tiles, tile_knobs)


def idle_cores(unit: TracedUnit) -> Waste | None:
    alone = (_on_one_core(each) for each in unit.shared(_worth_asking) if has_idle_cores(each))
    return _first(unit, has_idle_cores, core_knobs) or next(filter(None, alone), None)


def _on_one_core(tiled: Tiled) -> Waste | None:
    kernel, cores = tiled.kernel, tiled.tiling.cores
    knobs = knobs_among(tiled.origins([cores]), tiled.project)
    loops = {op.loops[-1] if op.loops else None for op in kernel.ops(OpKind.STORE)}
    if cores.const != 1 or len(knobs) != 1 or len(loops) != 1 or any(each.op is Opcode.CORE for each in tiled.values):
        return None
    loop, count = loops.pop(), set(tiled.origins([cores]))
    if loop is None or loop.counter is None or loop.trips is None or not tiled.results(count) <= count:
        return None
    # A program on one core that takes any size is more likely a test than a mistake.
    is_long = loop.trips.exceeds(_PASSES_A_CORE * tiled.tiling.chip.cores)
    if not is_long and (tiled.callers or loop.trips.const is not None):
        return None
    is_carried = any(tiled.users.get(each) for each in loop.carried.values() if each is not loop.counter)
    is_cut_short = any(jump.node.kind != "continue" for jump in loop.jumps)
    if is_carried or is_cut_short or dependence_on_split(Influence(tiled, [loop.counter])):
        return None
    return Waste(tiled, knobs, loop)


def _first(unit: TracedUnit, wastes: Callable[[Tiled], bool], knobs: Callable[[Tiled], list[Knob]]) -> Waste | None:
    for tiled in filter(wastes, unit.shared(_worth_asking)):
        free = [each for each in knobs(tiled) if not dependence_on_split(Influence(tiled, each.literals_in(tiled)))]
        if free:
            return Waste(tiled, free)
    return None


def _worth_asking(unit: TracedUnit) -> list[Tiled]:
    """Most files are ruled out before anything more is traced."""
    stores = (op for kernel in unit.kernels for op in kernel.ops(OpKind.STORE))
    if not any(op.loops and op.node.file is unit.file for op in stores):
        return []
    if (host := host_folder(unit.source.path)) and b"<<<" not in unit.file.code:
        project = unit.project

        def code(folder: Path) -> Iterator[Source]:
            return (project.source(path) for path in project.files_under(folder) if path.suffix in CPP_SUFFIXES)

        tilings = [each for each in code(host) if b"SetBlockDim" in each.data]
        if len(tilings) != 1 or len(tilings[0].data) > _LONGEST_HOST:
            return []
        if _follows_the_chip(Tokens(lexed(project, tilings[0].path).code)):
            return []
        if sum(len(each.data) for each in code(host.with_name("op_kernel"))) > _LONGEST_KERNEL:
            return []
    return tiled_kernels(unit)


def _follows_the_chip(host: Tokens) -> bool:
    """Whether a host uses the size of UB, asks for the cores, and launches no fixed number of them."""
    fixed = {name: number for name, value in constants(host) if (number := integer_value(host[value]))}
    counts = [host.spelling(each) for call in host.invocations("SetBlockDim") for each in call.arguments]
    is_fixed = any(each in fixed or (integer_value(each) or 0) > 1 for each in counts)
    sizes = [host[each[-1]] for call in host.invocations(UB_SIZE) for each in call.arguments[1:] if each]
    # A size that is only declared and asked for is not used.
    is_unused = any(len(host.find(name)) <= 2 for name in sizes)
    asks = any(word.startswith("GetCoreNum") for word in host.distinct) or "GetCompileInfo" in host.distinct
    follows = asks and not is_fixed and not is_unused and (bool(sizes) or "GetCompileInfo" in host.distinct)
    return follows and not _caps_the_cores(host, fixed)


def _caps_the_cores(host: Tokens, fixed: Mapping[str, int]) -> bool:
    """Whether the chip's count is held to a few, as in `cores > 8` or `min(cores, 8)`."""

    def is_few(word: str) -> bool:
        return 1 < (fixed.get(word) or integer_value(word) or 0) <= _FEW_CORES

    asked = host.find(*(word for word in host.distinct if word.startswith("GetCoreNum")))
    for at in host.find(*{host[at - 4] for at in asked if host[at - 3] == "="}):
        if (host[at + 1] == ">" or (host[at + 1] == "," and host[at + 3] == ")")) and is_few(host[at + 2]):
            return True
    return False
