// Stands in for the tiling of the Matmul API. Its answers keep the documented limits, but the toolkit's may differ.
#pragma once
#include "kernlint/tiling_api/common.h"
// After the others, which restore the macros that this sets aside.
#include "kernlint/type_names.h"

using AscendC::tiling::TCubeTiling;

namespace matmul_tiling {

constexpr int32_t UINT8_BYTES = 1, INT8_BYTES = 1, FP16_BYTES = 2, FP32_BYTES = 4;
constexpr int32_t C0_SIZE = 16, C0_BYTE_SIZE = 32, BITS_PER_BYTE = 8;

enum class DataType : int32_t { KL_DATA_TYPES(KL_GE_TYPE) DT_BFLOAT16 = 33 };
enum class TPosition {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    LCM = VECCALC,
    SPM,
    SHM = SPM,
    TSCM,
    MAX
};
enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, ROW_MAJOR = ND, COLUMN_MAJOR = 8 };
enum class MatrixTraverse { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType { NORMAL, HF32, MXMODE };
enum class DequantType { SCALAR, TENSOR };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

struct PlatformInfo {
    platform_ascendc::SocVersion socVersion;
    uint64_t l1Size = 0, l0CSize = 0, ubSize = 0, l0ASize = 0, l0BSize = 0;
};

struct SysTilingTempBufSize {
    int32_t ubSize = 0, l1Size = 0, l0cSize = 0;
};

struct MatmulConfigParams {
    int32_t mmConfigType = 1;
    bool enableL1CacheUB = false;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    MatrixTraverse traverse = MatrixTraverse::NOSET;
    bool enVecND2NZ = false;

    MatmulConfigParams(int32_t type = 1, bool cachesUb = false, ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                       MatrixTraverse order = MatrixTraverse::NOSET, bool convertsInUb = false)
        : mmConfigType(type),
          enableL1CacheUB(cachesUb),
          scheduleType(schedule),
          traverse(order),
          enVecND2NZ(convertsInUb)
    {
    }
};

}  // namespace matmul_tiling

namespace kl::host {

// What is not positive has not been stated.
struct Extents {
    int64_t m = -1, n = -1, k = -1;
};

struct MatrixRequest {
    matmul_tiling::TPosition position = {};
    matmul_tiling::CubeFormat format = {};
    matmul_tiling::DataType type = {};
};

struct MatmulRequest {
    matmul_tiling::PlatformInfo chip;
    MatrixRequest a, b, c, bias;
    Extents shape, single, mostSingle, leastSingle, singleUnit, base, mostBase, leastBase;
    int32_t cores = 1;
    bool splitsK = false, hasScales = false;
    AscendC::tiling::TCubeTiling stated = {};  // the fields that pass through
};

// False if nothing fits.
bool TileMatmul(const MatmulRequest& request, AscendC::tiling::TCubeTiling& tiling);

}  // namespace kl::host

namespace matmul_tiling {

// The setters return 0, or -1 if they refuse.
class MatmulApiTilingBase {
public:
    MatmulApiTilingBase();
    explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC& platform);
    explicit MatmulApiTilingBase(const PlatformInfo& platform) { request_.chip = platform; }

    int32_t SetAType(TPosition at, CubeFormat format, DataType type, bool = false)
    {
        return Set(request_.a, {at, format, type});
    }
    int32_t SetBType(TPosition at, CubeFormat format, DataType type, bool = false)
    {
        return Set(request_.b, {at, format, type});
    }
    int32_t SetCType(TPosition at, CubeFormat format, DataType type) { return Set(request_.c, {at, format, type}); }
    int32_t SetBiasType(TPosition at, CubeFormat format, DataType type)
    {
        return Set(request_.bias, {at, format, type});
    }
    int32_t SetScaleAType(TPosition, CubeFormat, bool = false) { return Set(request_.hasScales, true); }
    int32_t SetScaleBType(TPosition, CubeFormat, bool = true) { return Set(request_.hasScales, true); }
    int32_t SetMadType(MatrixMadType type) { return Set(request_.hasScales, type == MatrixMadType::MXMODE); }
    int32_t EnableBias(bool isOn = false) { return Set(request_.stated.isBias, isOn); }
    int32_t SetBias(bool isOn = false) { return EnableBias(isOn); }

    int32_t SetShape(int32_t m, int32_t n, int32_t k) { return Set(request_.shape, {m, n, k}); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb);
    int32_t SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d);
    int32_t SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d);
    int32_t SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d);
    int32_t SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m, int32_t n, int32_t k);
    int32_t SetBatchNum(int32_t count) { return Set(request_.stated.BatchNum, count); }

    int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1);
    int32_t SetSplitRange(int32_t mostM = -1, int32_t mostN = -1, int32_t mostK = -1, int32_t leastM = -1,
                          int32_t leastN = -1, int32_t leastK = -1);
    int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1, int32_t biasTable = -1);
    int32_t SetTraverse(MatrixTraverse order)
    {
        return Set(request_.stated.iterateOrder, order == MatrixTraverse::FIRSTN);
    }
    template <typename... Values>
    void SetMatmulConfigParams(Values... values)
    {
        const MatmulConfigParams parameters(values...);
        if (parameters.traverse != MatrixTraverse::NOSET) SetTraverse(parameters.traverse);
    }
    void SetMatmulConfigParams(const MatmulConfigParams& parameters)
    {
        SetMatmulConfigParams<MatmulConfigParams>(parameters);
    }
    // These only change how much of L1 the toolkit sets aside.
    int32_t SetDequantType(DequantType) { return 0; }
    int32_t SetSparse(bool = false) { return 0; }
    int32_t SetDoubleBuffer(bool, bool, bool, bool, bool = true, bool = true) { return 0; }
    bool EnableL1BankConflictOptimise() { return false; }

    int64_t GetTiling(AscendC::tiling::TCubeTiling& tiling) { return Compute() ? Set(tiling, result_) : Refusal(); }
    int64_t GetTiling(optiling::TCubeTiling& tiling) { return Compute() ? tiling.klStore(result_), 0 : Refusal(); }
    int32_t GetBaseM() const { return result_.baseM; }
    int32_t GetBaseN() const { return result_.baseN; }
    int32_t GetBaseK() const { return result_.baseK; }

protected:
    template <typename T>
    static int32_t Set(T& setting, const std::common_type_t<T>& value)
    {
        return setting = value, 0;
    }
    bool Compute();
    // Compiled with the operator, so that the search for a case that it accepts sees these comparisons.
    int32_t Refusal() const
    {
        if (request_.shape.n < request_.base.n) return -1;
        if (request_.shape.m < request_.base.m * request_.cores) return -1;
        return -1;
    }
    int32_t CoresUsed(int32_t& cores, int32_t& alongM, int32_t& alongN) const;

    kl::host::MatmulRequest request_;
    AscendC::tiling::TCubeTiling result_ = {};
};

struct MatmulApiTiling : MatmulApiTilingBase {
    using MatmulApiTilingBase::MatmulApiTilingBase;
};

struct MultiCoreMatmulTiling : MatmulApiTilingBase {
    using MatmulApiTilingBase::MatmulApiTilingBase;

    int32_t SetDim(int32_t cores) { return Set(request_.cores, cores); }
    int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) { return Set(request_.single, {m, n, k}); }
    int32_t SetSingleRange(int32_t mostM = -1, int32_t mostN = -1, int32_t mostK = -1, int32_t leastM = -1,
                           int32_t leastN = -1, int32_t leastK = -1);
    int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) { return Set(request_.singleUnit, {m, n, k}); }
    void EnableMultiCoreSplitK(bool isOn) { request_.splitsK = isOn; }
    void SetSplitK(bool isOn) { request_.splitsK = isOn; }
    int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const;
    int32_t GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN) const
    {
        return CoresUsed(cores, alongM, alongN);
    }
};

struct BatchMatmulTiling : MatmulApiTilingBase {
    using MatmulApiTilingBase::MatmulApiTilingBase;

    int32_t GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN, int32_t& batchesM, int32_t& batchesN) const
    {
        batchesM = batchesN = 1;
        return CoresUsed(cores, alongM, alongN);
    }
};

}  // namespace matmul_tiling

int32_t MatmulGetTmpBufSize(optiling::TCubeTiling& tiling, matmul_tiling::SysTilingTempBufSize& sizes);
int32_t MatmulGetTmpBufSizeV2(AscendC::tiling::TCubeTiling& tiling, matmul_tiling::SysTilingTempBufSize& sizes);
inline constexpr auto MultiCoreMatmulGetTmpBufSize = MatmulGetTmpBufSize,
                      BatchMatmulGetTmpBufSize = MatmulGetTmpBufSize;
inline constexpr auto MultiCoreMatmulGetTmpBufSizeV2 = MatmulGetTmpBufSizeV2,
                      BatchMatmulGetTmpBufSizeV2 = MatmulGetTmpBufSizeV2;

KL_RESTORE_TYPE_MACROS
