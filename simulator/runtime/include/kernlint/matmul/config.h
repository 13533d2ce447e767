// The compile-time settings of a Matmul object. Most only choose among ways of moving data, and change no result.
#pragma once
#include <cstdint>

#include "kernel_tiling/kernel_tiling.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, ROW_MAJOR = ND, COLUMN_MAJOR = 8 };
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum IterateMode : uint8_t {
    ITERATE_MODE_NORMAL = 1,
    ITERATE_MODE_ALL = 2,
    ITERATE_MODE_BATCH = 4,
    ITERATE_MODE_N_BATCH = 8,
    ITERATE_MODE_DEFAULT = 0xff,
};
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };

constexpr uint32_t SHARED_CO1_BUFFER_SIZE = 64 << 10;

// Programs fill these structures by position.
struct MatmulConfig {
    bool doNorm = false, doBasicBlock = false, doMultiDataLoad = false;
    uint32_t basicM = 0, basicN = 0, basicK = 0;
    bool intrinsicsCheck = false, isNBatch = false, enVecND2NZ = false, doSpecialBasicBlock = false;
    uint32_t doMTE2Preload = 0, singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, stepM = 0, stepN = 0;
    uint32_t baseMN = 0, singleCoreMN = 0;
    bool enUnitFlag = true, isPerTensor = false, hasAntiQuantOffset = false, doIBShareNorm = false;
    bool doSpecialMDL = false, enableInit = true;
    BatchMode batchMode = BatchMode::NONE;
    bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true;
    bool enableSetTail = true, enableQuantVector = true, enableSetDefineData = true;
    uint8_t iterateMode = ITERATE_MODE_DEFAULT;
    bool enableReuse = true, enableUBReuse = true, enableL1CacheUB = false, intraBlockPartSum = false;
    IterateOrder iterateOrder = IterateOrder::UNDEF;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    bool enableDoubleCache = false, isBiasBatch = true, enableStaticPadZeros = false, isPartialOutput = false;
    bool enableMixDualMaster = false, isA2B2Shared = false, isEnableChannelSplit = false;
    bool enableKdimReorderLoad = false, isCO1Shared = false;
    uint32_t sharedCO1BufferSize = SHARED_CO1_BUFFER_SIZE;
    BatchOutMode bmmOutMode = SINGLE_BATCH;
    bool enableL1BankConflictOptimise = false, enableRelu = false;
};

struct MatmulShapeParams {
    uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
};
struct MatmulQuantParams {
    bool isPerTensor, hasAntiQuantOffset;
};
struct MatmulBatchParams {
    bool isNBatch;
    BatchMode batchMode;
    bool isBiasBatch = true;
    BatchOutMode bmmOutMode = SINGLE_BATCH;
};
struct MatmulFuncParams {
    bool intrinsicsCheck, enVecND2NZ, enableDoubleCache, enableL1CacheUB;
    uint32_t doMTE2Preload;
    IterateOrder iterateOrder;
    ScheduleType scheduleType;
    bool enableReuse = true, enableUBReuse = false, isPartialOutput = false, isA2B2Shared = false;
    bool isEnableChannelSplit = false, enableKdimReorderLoad = false, enableL1BankConflictOptimise = false;
    bool enableRelu = false;
};
struct MatmulBiasParams {
    bool enableSetBias = true;
};

// Each parameter is named after the setting that it fills.
#define KL_SET(name) config.name = name;

constexpr MatmulConfig GetNormalConfig(bool intrinsicsCheck = false, bool isNBatch = false, bool enVecND2NZ = false,
                                       BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1, bool enableReuse = true,
                                       IterateOrder iterateOrder = IterateOrder::UNDEF,
                                       ScheduleType scheduleType = ScheduleType::INNER_PRODUCT, bool enUnitFlag = true,
                                       bool enableMixDualMaster = false, BatchOutMode bmmOutMode = SINGLE_BATCH)
{
    MatmulConfig config{true};
    KL_SET(intrinsicsCheck) KL_SET(isNBatch) KL_SET(enVecND2NZ) KL_SET(batchMode) KL_SET(enableReuse)
    KL_SET(iterateOrder) KL_SET(scheduleType) KL_SET(enUnitFlag) KL_SET(enableMixDualMaster) KL_SET(bmmOutMode)
    return config;
}

constexpr MatmulConfig GetMDLConfig(bool intrinsicsCheck = false, bool isNBatch = false, uint32_t doMTE2Preload = 0,
                                    bool enVecND2NZ = false, bool isPerTensor = false, bool hasAntiQuantOffset = false,
                                    bool enUnitFlag = false, bool enableReuse = true, bool enableUBReuse = true,
                                    bool enableL1CacheUB = false, bool enableMixDualMaster = false,
                                    bool enableKdimReorderLoad = false, bool enableL1BankConflictOptimise = false)
{
    MatmulConfig config{false, false, true};
    KL_SET(intrinsicsCheck) KL_SET(isNBatch) KL_SET(doMTE2Preload) KL_SET(enVecND2NZ) KL_SET(isPerTensor)
    KL_SET(hasAntiQuantOffset) KL_SET(enUnitFlag) KL_SET(enableReuse) KL_SET(enableUBReuse) KL_SET(enableL1CacheUB)
    KL_SET(enableMixDualMaster) KL_SET(enableKdimReorderLoad) KL_SET(enableL1BankConflictOptimise)
    return config;
}

template <typename... Settings>
constexpr MatmulConfig GetSpecialMDLConfig(Settings... settings)
{
    MatmulConfig config = GetMDLConfig(settings...);
    config.doMultiDataLoad = false;
    config.doSpecialMDL = true;
    return config;
}

constexpr MatmulConfig GetBasicConfig(uint32_t m, uint32_t n, uint32_t k, bool intrinsicsCheck = false,
                                      bool isNBatch = false, BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1)
{
    MatmulConfig config{false, true, false, m, n, k, intrinsicsCheck, isNBatch};
    config.enUnitFlag = false;
    KL_SET(batchMode)
    return config;
}

constexpr MatmulConfig GetIBShareNormConfig(bool intrinsicsCheck = false, bool isNBatch = false, bool enVecND2NZ = false,
                                            BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1,
                                            bool enableDoubleCache = false, bool enUnitFlag = true)
{
    MatmulConfig config;
    config.doIBShareNorm = true;
    KL_SET(intrinsicsCheck) KL_SET(isNBatch) KL_SET(enVecND2NZ) KL_SET(batchMode) KL_SET(enableDoubleCache)
    KL_SET(enUnitFlag)
    return config;
}
#undef KL_SET

inline constexpr MatmulConfig CFG_NORM = GetNormalConfig(), CFG_MDL = GetMDLConfig();
inline constexpr MatmulConfig MM_CFG_BB = GetBasicConfig(128, 128, 128), CFG_IBSHARE_NORM = GetIBShareNormConfig();

namespace kl::matmul {

#define KL_SET(name) config.name = given.name;
constexpr void Apply(MatmulConfig& config, const MatmulShapeParams& given)
{
    KL_SET(singleCoreM) KL_SET(singleCoreN) KL_SET(singleCoreK) KL_SET(basicM) KL_SET(basicN) KL_SET(basicK)
}
constexpr void Apply(MatmulConfig& config, const MatmulQuantParams& given) { KL_SET(isPerTensor) KL_SET(hasAntiQuantOffset) }
constexpr void Apply(MatmulConfig& config, const MatmulBiasParams& given) { KL_SET(enableSetBias) }
constexpr void Apply(MatmulConfig& config, const MatmulBatchParams& given)
{
    KL_SET(isNBatch) KL_SET(batchMode) KL_SET(isBiasBatch) KL_SET(bmmOutMode)
}
constexpr void Apply(MatmulConfig& config, const MatmulFuncParams& given)
{
    KL_SET(intrinsicsCheck) KL_SET(enVecND2NZ) KL_SET(enableDoubleCache) KL_SET(enableL1CacheUB) KL_SET(doMTE2Preload)
    KL_SET(iterateOrder) KL_SET(scheduleType) KL_SET(enableReuse) KL_SET(enableUBReuse) KL_SET(isPartialOutput)
    KL_SET(isA2B2Shared) KL_SET(isEnableChannelSplit) KL_SET(enableKdimReorderLoad)
    KL_SET(enableL1BankConflictOptimise) KL_SET(enableRelu)
}
#undef KL_SET

}  // namespace kl::matmul

template <MatmulConfigMode mode, typename... Groups>
constexpr MatmulConfig GetMMConfig(const Groups&... groups)
{
    constexpr MatmulConfig starts[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
    MatmulConfig config = starts[int(mode)];
    (kl::matmul::Apply(config, groups), ...);
    return config;
}

// A field that is not -1 replaces the one that the host gives.
#define KL_OPEN_FIELD(name) int32_t name = -1;
struct MatmulApiStaticTiling {
    KL_FIELDS_TCubeTiling(KL_OPEN_FIELD, KL_OPEN_FIELD, )
    MatmulConfig cfg = CFG_NORM;
};
#undef KL_OPEN_FIELD

namespace AscendC {

constexpr MatmulConfig ToMatmulConfig(const MatmulConfig& config) { return config; }
constexpr MatmulConfig ToMatmulConfig(const MatmulApiStaticTiling& tiling) { return tiling.cfg; }

// The toolkit also works out how much to keep in L1. This keeps one block of each matrix there.
template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t = 0)
{
    MatmulApiStaticTiling tiling;
    tiling.cfg = config;
    if (!config.basicM || !config.basicN || !config.basicK) return tiling;
    tiling.baseM = config.basicM;
    tiling.baseN = config.basicN;
    tiling.baseK = config.basicK;
    tiling.isBias = config.enableSetBias;
    if (!config.singleCoreM || !config.singleCoreN || !config.singleCoreK) return tiling;
    tiling.M = tiling.singleCoreM = config.singleCoreM;
    tiling.N = tiling.singleCoreN = config.singleCoreN;
    tiling.Ka = tiling.Kb = tiling.singleCoreK = config.singleCoreK;
    tiling.stepM = tiling.stepN = tiling.stepKa = tiling.stepKb = tiling.depthA1 = tiling.depthB1 = tiling.dbL0C = 1;
    tiling.iterateOrder = 0;
    return tiling;
}

}  // namespace AscendC
