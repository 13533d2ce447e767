// Included where the project lacks the atvoss library. Its types are here so that code which only mentions them builds,
// and its functions are declared so that a call is named.
#pragma once
#pragma message "kernlint: no header atvoss/"
#include "ascendc/template_argument.h"
#include "op_common/math_util.h"
#include "op_common/platform_util.h"
#include "op_common/tiling_base_util.h"

namespace Ops::Base {

struct BroadcastCompileInfo {
    bool isAscendC = false;
    uint64_t coreNum = 0, ubSize = 0;
};

struct ElewiseCompileInfo {
    uint64_t coreNum = 0, ubSize = 0;
};

struct ReduceOpCompileInfo {
    uint64_t vectorCoreNum = 0, ubSize = 0, cacheLineSize = 0, ubBlockSize = 0, vRegSize = 0;
};

constexpr uint64_t OP_KEY_OFFSET = 100'000'000'000'000, BROADCAST_OP_KEY_OFFSET = OP_KEY_OFFSET;
enum class BITS_SIZE { BITS1_SIZE = 1, BITS8_SIZE = 8, BITS16_SIZE = 16, BITS32_SIZE = 32, BITS64_SIZE = 64 };
using BROADCAST_BITS_SIZE = BITS_SIZE;

struct ComputeParams {
    int64_t maxDtypeBits, minDtypeBits;
    std::vector<int64_t> extraSize, bufferDivisor;
};
using BroadcastComputeParams = ComputeParams;

struct ElewiseTilingParams {
    int64_t coreNum, ubSize;
    gert::Shape shape;
    std::map<uint64_t, ComputeParams> computeMap;
};

struct EleBaseTilingData {
    int64_t dim0;
    int32_t coreNum, ubFormer;
    int64_t blockFormer, blockNum, ubLoopOfFormerBlock, ubLoopOfTailBlock, ubTailOfFormerBlock, ubTailOfTailBlock, elemNum;
    uint64_t scheMode;
};
using EleBaseTilingDataV2 = EleBaseTilingData;

struct ElewiseTilingData : EleBaseTilingData {
    uint64_t innerKey;
};

ge::graphStatus ElewiseTiling(const ElewiseTilingParams& parameters, ElewiseTilingData& result);
bool IsSameElewiseShape(const gert::Shape& a, const gert::Shape& b);

}  // namespace Ops::Base
