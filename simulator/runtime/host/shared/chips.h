// Generated from analyzer/hardware.json by `make generated`. Do not edit.
#pragma once
#include <cstdint>

#include "platform/platform_ascendc.h"

namespace kernlint::hardware {

struct Chip {
    const char *name, *series;
    platform_ascendc::SocVersion version;
    uint32_t architecture;
    bool separateCubeCores;
    uint64_t l1, l0a, l0b, l0c, l2, reservedBytes;
};
constexpr Chip kChips[] = {
    {"ascend950", "Ascend950", platform_ascendc::SocVersion::ASCEND950,
     3510, true, 524288, 65536, 65536, 262144, 134217728, 0},
    {"ascend910b", "Ascend910B", platform_ascendc::SocVersion::ASCEND910B,
     2201, true, 524288, 65536, 65536, 131072, 201326592, 256},
    {"ascend910_93", "Ascend910_93", platform_ascendc::SocVersion::ASCEND910B,
     2201, true, 524288, 65536, 65536, 131072, 201326592, 256},
    {"ascend310b", "Ascend310B", platform_ascendc::SocVersion::ASCEND310B,
     3002, false, 1048576, 65536, 65536, 131072, 4194304, 0},
    {"ascend310p", "Ascend310P", platform_ascendc::SocVersion::ASCEND310P,
     2002, false, 1048576, 65536, 65536, 262144, 16777216, 0},
    {"ascend910", "Ascend910", platform_ascendc::SocVersion::ASCEND910,
     1001, false, 1048576, 65536, 65536, 262144, 33554432, 0},
};

}  // namespace kernlint::hardware
