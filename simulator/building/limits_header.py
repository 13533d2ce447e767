"""Writes what the API table demands of compute calls into the runtime. `make generated` runs it."""

from collections.abc import Iterable
from pathlib import Path

from kernlint.analyzer.ascend import api
from kernlint.analyzer.ascend.api import ApiCall, Limit, Masking, OpKind, Trait

PATH = Path(__file__).resolve().parent.parent / "runtime/ops/limits_table.h"

# In the order of the runtime's `Type`.
_TYPES = (
    "bool", "int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t", "int4x2_t",
    "half", "bfloat16_t", "float", "double", "fp8_e4m3fn_t", "fp8_e5m2_t", "fp8_e8m0_t", "hifloat8_t", "fp4x2_e2m1_t",
    "fp4x2_e1m2_t", "complex32", "complex64",
)  # fmt: skip


def _bits(chosen: Iterable[str], every: tuple[str, ...]) -> str:
    return hex(sum(1 << every.index(each) for each in chosen))


def _strings(names: Iterable[str]) -> str:
    return "".join(f'    "{name}",\n' for name in names)


def _is_checked(call: ApiCall) -> bool:
    return call.kind in (OpKind.COMPUTE, OpKind.REGISTER) and Trait.COPIES not in call.traits


def header() -> str:
    calls: list[str] = []
    conversions: list[str] = []
    for call in filter(_is_checked, api.ENTRIES):
        for architecture in api.DOCUMENTED_ARCHITECTURES:
            first, pairs = len(conversions), call.conversions.get(architecture, {})
            conversions += [
                f"    {{{_TYPES.index(source)}, {_TYPES.index(destination)}, {_bits(modes, api.ROUND_MODES)}}},\n"
                for (source, destination), modes in pairs.items()
            ]
            fields = (
                architecture,
                int(call.kind is OpKind.REGISTER),
                int(call.masking in (Masking.ZEROING_OR_MERGING, Masking.MERGING) or Trait.CONVERTS in call.traits),
                _bits(call.types.get(architecture, _TYPES), _TYPES),
                hex(call.limits.get(architecture, 0)),
                first if pairs else 0,
                len(pairs),
            )
            calls.append(f'    {{"{" ".join(call.spellings)}", {", ".join(map(str, fields))}}},\n')
    limits = (f"    {name.title().replace('_', '')} = {limit:#x},\n" for name, limit in Limit.__members__.items())
    return f"""// Generated from analyzer/ascend/api by `make generated`. Do not edit.
#pragma once
#include <cstdint>

namespace kl {{

// analyzer/ascend/api/limits.py says what each means.
enum class Limit : uint32_t {{
{"".join(limits)}}};

namespace table {{

inline constexpr const char* kTypeNames[] = {{
{_strings(_TYPES)}}};
inline constexpr const char* kModeNames[] = {{
{_strings(api.ROUND_MODES)}}};

// Types and modes are numbered as above, and a set has a bit for each.
struct Conversion {{
    uint8_t from, to, modes;
}};
inline constexpr Conversion kConversions[] = {{
{"".join(conversions)}}};

struct Call {{
    const char* spellings;
    int architecture;
    bool on_registers, may_merge;
    uint32_t types, limits;
    uint16_t first_conversion, conversions;
}};
inline constexpr Call kCalls[] = {{
{"".join(calls)}}};

}}  // namespace table
}}  // namespace kl
"""


if __name__ == "__main__":
    PATH.write_text(header(), encoding="utf-8")
