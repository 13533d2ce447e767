// The cube core's calls on tensors: loads, Mmad and Fixpipe.
#pragma once
#include "kernlint/core_kinds.h"
#include "kernlint/cube/instructions.h"

namespace AscendC {

constexpr uint32_t TOTAL_L1_SIZE = kl::hardware::CapacityOf(Hardware::L1, __NPU_ARCH__) - (__NPU_ARCH__ == 2201) * 256;
constexpr uint32_t TOTAL_L0A_SIZE = kl::hardware::CapacityOf(Hardware::L0A, __NPU_ARCH__);
constexpr uint32_t TOTAL_L0B_SIZE = kl::hardware::CapacityOf(Hardware::L0B, __NPU_ARCH__);
constexpr uint32_t TOTAL_L0C_SIZE = kl::hardware::CapacityOf(Hardware::L0C, __NPU_ARCH__);
constexpr uint32_t CUBE_MAX_SIZE = 256;
constexpr uint32_t BYTE_PER_FRACTAL = 512;
constexpr uint8_t PAD_SIZE = 4;
constexpr Hardware GetPhyType(TPosition position) { return kl::MemoryOf(position); }
template <typename T>
constexpr int32_t AuxGetC0Size()
{
    return kl::is_nibble(kl::type_of<T>) ? 2 * kl::kBlockBytes : kl::kBlockBytes / sizeof(T);
}
inline void* GetSsbufBaseAddr() { return kl::cube::InSsbuf<void*>(0); }
namespace Impl::Detail {
}  // namespace Impl::Detail

// Into L1, and from it into the bias table, Fixpipe's buffer or UB

template <typename T, bool smallC0>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params, KL_SITE)
{
    kl::cube::ToFractals(dst, src, params, smallC0, site);
}
template <typename T, bool smallC0 = false>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Dn2NzParams& params, KL_SITE)
{
    kl::cube::ToFractals(dst, src, params, smallC0, site);
}
template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Nd2NzParams& params, KL_SITE)
{
    kl::cube::ToFractals(dst, src, params, false, site);
}
template <typename T, typename U, std::enable_if_t<!std::is_same_v<T, U>, int> = 0>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& params, KL_SITE)
{
    kl::cube::CopyBetween(dst, src, params, 0, site);
}
template <typename T, uint8_t sub = 0>
void DataCopyL1ToUB(const LocalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params, KL_SITE)
{
    kl::cube::CopyBetween(dst, src, params, sub, site);
}
template <typename T, uint8_t sub = 0>
void DataCopyL1ToUB(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, KL_SITE)
{
    kl::cube::CopyBetween(dst, src, uint64_t{count} * dst.kBits / 8, sub, site);
}
template <typename T>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<PrimT<T>>& params, KL_SITE)
{
    kl::cube::Fill(dst, params.repeatTimes, params.blockNum, params.dstGap, kl::Scalar::of(params.initValue), site);
}
template <typename T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<PrimT<T>>& params, KL_SITE)
{
    Fill(dst, params, site);
}

// Into L0A and L0B

#define KL_LOAD(name, From, Params) \
    template <typename T> \
    void name(const LocalTensor<T>& dst, const From<T>& src, const Params& params, KL_SITE) \
    { \
        kl::cube::Load(dst, src, params, site); \
    }
KL_LOAD(LoadData, LocalTensor, LoadData2DParams)
KL_LOAD(LoadData, GlobalTensor, LoadData2DParams)
KL_LOAD(LoadData, LocalTensor, LoadData2DParamsV2)
KL_LOAD(LoadData, GlobalTensor, LoadData2DParamsV2)
KL_LOAD(LoadDataWithTranspose, LocalTensor, LoadData2dTransposeParams)
KL_LOAD(LoadDataWithTranspose, LocalTensor, LoadData2dTransposeParamsV2)
#undef KL_LOAD

// In L0A and L0B these stand for 8-bit floats that have scales.
struct mx_fp8_e4m3_t : fp8_e4m3fn_t {};
struct mx_fp8_e5m2_t : fp8_e5m2_t {};
template <typename T, bool hasScales = false>
struct GetL0DataType {
    using Type = std::conditional_t<hasScales && std::is_same_v<T, fp8_e4m3fn_t>, mx_fp8_e4m3_t,
                                    std::conditional_t<hasScales && std::is_same_v<T, fp8_e5m2_t>, mx_fp8_e5m2_t, T>>;
};

}  // namespace AscendC

using AscendC::mx_fp8_e4m3_t, AscendC::mx_fp8_e5m2_t;
// The compiler's own names.
using __fp8e4m3 = fp8_e4m3fn_t;
using __fp8e5m2 = fp8_e5m2_t;
using __fp4e2m1x2 = fp4x2_e2m1_t;
using __fp4e1m2x2 = fp4x2_e1m2_t;

namespace kl {

template <> inline constexpr Type type_of<mx_fp8_e4m3_t> = Type::E4M3;
template <> inline constexpr Type type_of<mx_fp8_e5m2_t> = Type::E5M2;

template <typename T>
inline constexpr cube::Product kProductOf = std::is_same_v<T, mx_fp8_e4m3_t> || std::is_same_v<T, mx_fp8_e5m2_t> ||
                                                    (is_nibble(type_of<T>) && is_float(type_of<T>))
                                                ? cube::Product::Scaled
                                                : cube::Product::Dense;

}  // namespace kl

namespace AscendC {

template <typename T, typename U>
void LoadData(const LocalTensor<U>& dst, const LocalTensor<T>& src, const LocalTensor<fp8_e8m0_t>& scales,
              const LoadData2DParamsV2& params, const LoadData2DMxParams& scaleParams, KL_SITE)
{
    kl::cube::Load(dst, src, params, site);
    kl::cube::LoadScales(dst.ub, scales.ub, scaleParams, site);
}
template <typename T = int8_t, typename U = uint8_t>
void LoadDataWithSparse(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& indices,
                        const LoadData2DParams& params, KL_SITE)
{
    kl::cube::LoadSparse(dst, src, indices.ub, params, site);
}

inline void SetFmatrix(uint16_t height, uint16_t width, const uint8_t pads[4], FmatrixMode mode)
{
    kl::cube::registers().images[int(mode)] = {height, width, {pads[0], pads[1], pads[2], pads[3]}};
}
template <typename T>
void SetLoadDataPaddingValue(T value)
{
    kl::cube::registers().padding = kl::Scalar::of(value);
}
inline void SetLoadDataRepeat(const LoadDataRepeatParam& params) { kl::cube::registers().repeats = params; }
inline void SetLoadDataRepeatWithStride(const LoadDataRepeatParam& params) { SetLoadDataRepeat(params); }
inline void SetLoadDataBoundary(uint32_t bytes) { kl::cube::registers().boundary = bytes; }

#define KL_WINDOWS(name, takesStride) \
    template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<PrimT<T>>& params, \
              KL_SITE) \
    { \
        if (config.isSetFMatrix) SetFmatrix(params.l1H, params.l1W, params.padList, FmatrixMode(params.fMatrixCtrl)); \
        if (config.isSetPadding) SetLoadDataPaddingValue(params.padValue); \
        kl::cube::LoadWindows(dst, src, params, takesStride, site); \
    }
KL_WINDOWS(LoadData, false)
KL_WINDOWS(LoadDataWithStride, true)
#undef KL_WINDOWS
template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& params, KL_SITE)
{
    kl::cube::LoadWindows(dst, src, kl::cube::Unpacked(params), false, site);
}

// Products

#define KL_PRODUCT(name, kind) \
    template <typename T, typename U, typename S = U> \
    void name(const LocalTensor<T>& c, const LocalTensor<U>& a, const LocalTensor<S>& b, const MmadParams& params, \
              KL_SITE) \
    { \
        kl::UsesCubeUnit(); \
        kl::cube::Multiply(kind, c, a, b, nullptr, params, site); \
    } \
    template <typename T, typename U, typename S, typename V> \
    void name(const LocalTensor<T>& c, const LocalTensor<U>& a, const LocalTensor<S>& b, const LocalTensor<V>& bias, \
              const MmadParams& params, KL_SITE) \
    { \
        kl::UsesCubeUnit(); \
        kl::cube::Multiply(kind, c, a, b, &bias.ub, params, site); \
    }
KL_PRODUCT(Mmad, kl::kProductOf<PrimT<U>>)
KL_PRODUCT(MmadMx, kl::cube::Product::Scaled)
KL_PRODUCT(MmadWithSparse, kl::cube::Product::Sparse)
#undef KL_PRODUCT

inline void SetHF32Mode(bool rounds) { kl::cube::registers().roundsToHf32 = rounds; }
inline void SetHF32Mode(HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }
inline void SetHF32TransMode(bool toZero) { kl::cube::registers().hf32TiesToZero = toZero; }
inline void SetHF32TransMode(HF32TransMode mode) { SetHF32TransMode(mode == HF32TransMode::NEAREST_ZERO); }
// The order in which a product's fractals are finished changes no value, and is not timed.
inline void SetMMColumnMajor() {}
inline void SetMMRowMajor() {}
inline void SetMMLayoutTransform(bool) {}

// Out of L0C

#define KL_FIXPIPE(To, Params, drainOf) \
    template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR> \
    void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const Params& params, KL_SITE) \
    { \
        kl::cube::Store("Fixpipe", dst, src, kl::cube::DrainOf drainOf, site); \
    } \
    template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, typename S = uint64_t> \
    void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const LocalTensor<S>& factors, const Params& params, \
                 KL_SITE) \
    { \
        kl::cube::Drain drain = kl::cube::DrainOf drainOf; \
        drain.factors = &factors.ub; \
        kl::cube::Store("Fixpipe", dst, src, drain, site); \
    }
#define KL_DRAINS(To) \
    KL_FIXPIPE(To, FixpipeParamsV220, (params, config.format, kl::type_of<PrimT<T>>)) \
    KL_FIXPIPE(To, FixpipeParamsArch3510<config.format>, (params, params.params)) \
    template <typename T, typename U> \
    void DataCopy(const To<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& params, KL_SITE) \
    { \
        kl::cube::Store("DataCopy", dst, src, kl::cube::DrainOf(params, kl::type_of<PrimT<T>>), site); \
    }
KL_DRAINS(GlobalTensor)
KL_DRAINS(LocalTensor)
#undef KL_DRAINS
#undef KL_FIXPIPE

inline void SetFixpipeNz2ndFlag(uint16_t count, uint16_t sourceStride, uint32_t destinationStride)
{
    Nz2DnParams& matrices = kl::cube::registers().matrices;
    matrices = {count, sourceStride, destinationStride, matrices.srcNzC0Stride};
}
inline void SetFixpipePreQuantFlag(uint64_t factor) { kl::cube::registers().factor = factor; }
template <typename T, bool setRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& factors, bool clearsUnitFlags = false)
{
    if (!setRelu) kl::cube::registers().factorsAddress = factors.ub.address;
    if (clearsUnitFlags) kl::cube::ClearUnitFlags();
}
template <typename T>
void SetFixPipeConfig(const LocalTensor<T>&, const LocalTensor<T>& factors, bool clearsUnitFlags = false)
{
    SetFixPipeConfig(factors, clearsUnitFlags);
}

}  // namespace AscendC
