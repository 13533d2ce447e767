// What the parts of the tiling API share.
#pragma once
#include <algorithm>
#include <cstring>

#include "graph/types.h"
#include "kernlint/tiling_api/structs.h"
#include "platform/platform_ascendc.h"
#include "platform/platform_infos_def.h"
#include "register/tilingdata_base.h"

// The same structures in the form that BEGIN_TILING_DATA_DEF gives them.
#define KL_UNSIGNED_FIELD(name) TILING_DATA_FIELD_DEF(uint32_t, name)
#define KL_SIGNED_FIELD(name) TILING_DATA_FIELD_DEF(int32_t, name)
#define KL_HOST_TILING(Name) \
    class Name : public TilingDef { \
        KL_TILING_CONSTRUCTORS(Name) \
        KL_FIELDS_##Name(KL_UNSIGNED_FIELD, KL_SIGNED_FIELD, TILING_DATA_FIELD_DEF) \
        void klStore(const AscendC::tiling::Name& plain) { std::memcpy(FieldAt(0), &plain, sizeof plain); } \
    };

namespace optiling {
KL_API_TILINGS(KL_HOST_TILING)
}

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;

#ifndef __NPU_ARCH__  // a kernel has these already
enum class ReducePattern { AR, RA, R };
enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig {
    SortType type = SortType::RADIX_SORT;
    bool isDescend = false, hasSrcIndex = false, hasDstIndex = false;
};
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
enum class TopKAlgo { RADIX_SELECT, MERGE_SORT };
enum class TopKOrder { UNSET, LARGEST, SMALLEST };
struct TopKConfig {
    TopKAlgo algo = TopKAlgo::MERGE_SORT;
    TopKOrder order = TopKOrder::UNSET;
    bool sorted = true;
};
enum class SinAlgo { POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION };
using CosAlgo = SinAlgo;
struct SinConfig {
    SinAlgo algo = {};
};
using CosConfig = SinConfig;
#endif

}  // namespace AscendC

namespace kl::scratch {

using Platform = platform_ascendc::PlatformAscendC;

constexpr uint32_t kBlock = 32, kRepeat = 256, kFloat = sizeof(float);
constexpr uint32_t kFloatsPerBlock = kBlock / kFloat, kFloatsPerRepeat = kRepeat / kFloat;

// In bytes: what lets a function work in one pass, and the least that it can work in.
struct Sizes {
    uint64_t most, least;

    void Give(uint32_t& maxValue, uint32_t& minValue) const { maxValue = most, minValue = least; }
};

inline Sizes Exactly(uint64_t bytes) { return {bytes, bytes}; }
inline uint64_t RoundUp(uint64_t count, uint64_t unit) { return (count + unit - 1) / unit * unit; }
inline uint64_t Count(const ge::Shape& shape) { return shape.GetDimNum() ? shape.GetShapeSize() : 1; }
inline uint32_t Last(const ge::Shape& shape) { return shape.GetDim(shape.GetDimNum() - 1); }
inline const Platform& Chip() { return *platform_ascendc::PlatformAscendCManager::GetInstance(); }
inline bool HasRegisters(const Platform& chip = Chip()) { return chip.GetCurNpuArch() == NpuArch::DAV_3510; }

// The largest power of two that is at most `count`.
inline uint64_t PowerOfTwoIn(uint64_t count) { return uint64_t(1) << (63 - __builtin_clzll(count | 1)); }

// Each tiling function fills either form of its structure.
template <class Plain>
void Store(const Plain& plain, Plain& tiling)
{
    tiling = plain;
}
template <class Plain, class Tiling>
auto Store(const Plain& plain, Tiling& tiling) -> decltype(tiling.klStore(plain))
{
    tiling.klStore(plain);
}

}  // namespace kl::scratch
