// The atvoss templates are not simulated. This is what other host code takes from their headers.
#pragma once
#include "ascendc/template_argument.h"
#include "op_common/math_util.h"
#include "op_common/platform_util.h"
#include "op_common/tiling_base_util.h"

namespace AscendC {}

namespace Ops::Base {

struct BroadcastCompileInfo {
    bool isAscendC = false;
    uint64_t coreNum = 0, ubSize = 0;
};

struct ElewiseCompileInfo {
    bool isAscendC = false;
    uint64_t coreNum = 0, ubSize = 0;
};

struct ReduceOpCompileInfo {
    uint64_t vectorCoreNum = 0, ubSize = 0, cacheLineSize = 0, ubBlockSize = 0, vRegSize = 0;
};

}  // namespace Ops::Base
