"""Writes the contents of `analyzer/hardware.json` into the runtime's headers. `make generated` runs it."""

from collections.abc import Iterable
from pathlib import Path

from kernlint.analyzer import hardware
from kernlint.analyzer.hardware import Pipe

_RUNTIME = Path(__file__).resolve().parent.parent / "runtime"
_HEAD = "// Generated from analyzer/hardware.json by `make generated`. Do not edit.\n#pragma once\n#include <cstdint>\n"
_CAPACITIES = ("L1", "L0A", "L0B", "L0C", "L2")


def headers() -> dict[Path, str]:
    return {
        _RUNTIME / "include/kernlint/hardware.h": _HEAD + _vendor_names() + _model(),
        _RUNTIME / "host/shared/chips.h": _HEAD + _chips(),
    }


def _braced(items: Iterable[str]) -> str:
    return "{\n" + "".join(f"    {item},\n" for item in items) + "}"


def _vendor_names() -> str:
    codes = {name: pipe.code for name, pipe in hardware.PIPES.items()} | {"ALL": hardware.ALL_PIPES_CODE}
    positions = []
    for name, position in hardware.POSITIONS.items():
        positions += [name, *(f"{alias} = {name}" for alias in position.aliases)]
    return f"""
enum pipe_t {_braced(f"PIPE_{name} = {code}" for name, code in codes.items())};

namespace AscendC {{

enum class TPosition : int32_t {_braced([*positions, "MAX"])};

enum class Hardware : uint8_t {_braced([*hardware.ALIGNMENTS, "MAX"])};

constexpr int32_t {", ".join(f"{kind.constant} = {kind.code}" for kind in hardware.CORE_KINDS.values())};

}}  // namespace AscendC
"""


def _has_pipes(kind: str) -> str:
    return "{" + ", ".join(str(pipe in hardware.CORE_KINDS[kind].pipes).lower() for pipe in hardware.PIPES) + "}"


def _capacities(chip: str) -> str:
    kib = hardware.CHIP_DATA[chip].capacities_kib
    return "{" + ", ".join(str(kib.get(memory, 0) * 1024) for memory in hardware.ALIGNMENTS) + "}"


def _model() -> str:
    pipes = tuple(hardware.PIPES.values())
    names = {pipe: pipe.profiled_as.capitalize() for pipe in pipes}
    memories = (f"AscendC::Hardware::{place.memory or 'MAX'}" for place in hardware.POSITIONS.values())
    routes = (
        f"{{AscendC::TPosition::{route.source}, AscendC::TPosition::{route.destination}, "
        f"PIPE_{route.producer}, PIPE_{route.consumer}}}"
        for route in hardware.ROUTES
    )
    chips = hardware.CHIP_DATA
    models = {chip.architecture: chips[chip.runs_as] for chip in chips.values() if chip.runs_as}
    sizes = (
        f"    case {key}: return {{{each.capacity('UB')}, {each.safe_ub_bytes}}};\n" for key, each in models.items()
    )
    limits = hardware.LIMITS._asdict() | {"mutex_ids": max(chip.mutex_ids for chip in chips.values())}
    constants = (f"constexpr uint32_t k{name.title().replace('_', '')} = {most};\n" for name, most in limits.items())
    return f"""
namespace kernlint::trace {{

enum class Pipe : uint8_t {{ {", ".join(names.values())} }};

}}  // namespace kernlint::trace

namespace kernlint::hardware {{

constexpr int kPipeCount = {len(pipes)};
constexpr pipe_t kPipeCodes[kPipeCount] = {{{", ".join(f"PIPE_{pipe}" for pipe in pipes)}}};
constexpr const char* kPipeNames[kPipeCount] = {{{", ".join(f'"{pipe}"' for pipe in pipes)}}};
// Those that the scalar pipe hands work to.
constexpr trace::Pipe kQueuedPipes[] = {_braced(f"trace::Pipe::{names[pipe]}" for pipe in pipes if pipe is not Pipe.S)};

constexpr bool kOnCubeCore[kPipeCount] = {_has_pipes("cube")};
constexpr bool kOnVectorCore[kPipeCount] = {_has_pipes("vector")};

// By `TPosition`.
constexpr AscendC::Hardware kMemoryOf[] = {_braced([*memories, "AscendC::Hardware::MAX"])};
// By `Hardware`.
constexpr int kMemoryCount = {len(hardware.ALIGNMENTS)};
constexpr const char* kMemoryNames[] = {{{", ".join(f'"{name}"' for name in hardware.ALIGNMENTS)}}};
constexpr uint32_t kAlignments[] = {{{", ".join(map(str, hardware.ALIGNMENTS.values()))}}};
constexpr uint32_t CapacityOf(AscendC::Hardware memory, int architecture)
{{
    constexpr uint32_t bytes[][kMemoryCount] = {{{_capacities("ascend910b")},
                                                {_capacities("ascend950")}}};
    return bytes[architecture == {chips["ascend950"].architecture}][int(memory)];
}}

struct QueueRoute {{
    AscendC::TPosition from, to;
    pipe_t producer, consumer;
}};
constexpr QueueRoute kRoutes[] = {_braced(routes)};

// `Limits` in hardware.py explains these.
{"".join(constants)}
// The UB of the chip that stands in for an architecture: all of it, and what is safe to allocate.
struct UbSize {{
    uint32_t whole, safe;
}};
constexpr UbSize UbOf(int architecture)
{{
    switch (architecture) {{
{"".join(sizes)}    default: return {{0, 0}};
    }}
}}

}}  // namespace kernlint::hardware
"""


def _chips() -> str:
    rows = []
    for name, chip in hardware.CHIP_DATA.items():
        version = f"platform_ascendc::SocVersion::{chip.reported_as}"
        has_cube_cores = "true" if "cube" in chip.cores else "false"
        numbers = (chip.architecture, has_cube_cores, *map(chip.capacity, _CAPACITIES), chip.reserved_bytes)
        rows.append(f'{{"{name}", "{chip.series}", {version},\n     {", ".join(map(str, numbers))}}}')
    return f"""
#include "platform/platform_ascendc.h"

namespace kernlint::hardware {{

struct Chip {{
    const char *name, *series;
    platform_ascendc::SocVersion version;
    uint32_t architecture;
    bool separateCubeCores;
    uint64_t {", ".join(memory.lower() for memory in _CAPACITIES)}, reservedBytes;
}};
constexpr Chip kChips[] = {_braced(rows)};

}}  // namespace kernlint::hardware
"""


if __name__ == "__main__":
    for path, text in headers().items():
        path.write_text(text, encoding="utf-8")
