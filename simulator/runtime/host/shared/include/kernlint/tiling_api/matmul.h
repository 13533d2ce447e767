// The cube unit's tiling API is declared, and not simulated: code that holds it builds, and a call of it is named.
#pragma once
#include "kernlint/tiling_api/common.h"
// After the others, which restore the macros that this sets aside.
#include "kernlint/type_names.h"

namespace matmul_tiling {

enum class DataType { KL_DATA_TYPES(KL_GE_TYPE) DT_BFLOAT16 = DT_BF16 };
enum class TPosition { GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM, TSCM, MAX };
enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, ROW_MAJOR = ND, COLUMN_MAJOR = 8 };
enum class MatrixTraverse { NOSET, FIRSTM, FIRSTN };
enum class DequantType { SCALAR, TENSOR };

struct PlatformInfo {
    platform_ascendc::SocVersion socVersion;
    uint64_t l1Size, l0CSize, ubSize, l0ASize, l0BSize;
};

class MatmulApiTilingBase {
public:
    explicit MatmulApiTilingBase() = default;
    explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC&) {}
    explicit MatmulApiTilingBase(const PlatformInfo&) {}

    int32_t SetAType(TPosition, CubeFormat, DataType, bool transposed = false);
    int32_t SetBType(TPosition, CubeFormat, DataType, bool transposed = false);
    int32_t SetCType(TPosition, CubeFormat, DataType);
    int32_t SetBiasType(TPosition, CubeFormat, DataType);
    int32_t SetDequantType(DequantType);
    int32_t SetBias(bool = false);
    int32_t EnableBias(bool = false);
    int32_t SetDim(int32_t);
    int32_t SetShape(int32_t m, int32_t n, int32_t k);
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb = 0);
    int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1);
    int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1);
    int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k);
    int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1, int32_t bt = -1);
    int32_t SetTraverse(MatrixTraverse);
    int32_t SetBatchNum(int32_t);
    int32_t GetBaseM() const;
    int32_t GetBaseN() const;
    int32_t GetBaseK() const;
    int32_t GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN);
    int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k);
    int64_t GetTiling(optiling::TCubeTiling&);
    int64_t GetTiling(AscendC::tiling::TCubeTiling&);
};

using MatmulApiTiling = MatmulApiTilingBase;
using MultiCoreMatmulTiling = MatmulApiTilingBase;
using BatchMatmulTiling = MatmulApiTilingBase;

}  // namespace matmul_tiling

KL_RESTORE_TYPE_MACROS
