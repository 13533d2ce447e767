// The cube core's part of the pointer-based C API, on which the vendor's tensor library (`AscendC::Te`) is built.
// A pointer into one of the core's memories is only its address there: the parameter says which memory is meant.
#pragma once
#include <utility>

#include "kernlint/cube.h"

namespace kl::cube {

template <typename T>
Operand In(AscendC::TPosition position, T* pointer)
{
    return {type_of<T>, position == AscendC::TPosition::VECCALC ? TensorAt(pointer) : At(position, UbAddress(pointer))};
}
template <typename T>
Operand InL1(T* pointer)
{
    return In(AscendC::TPosition::A1, pointer);
}
template <typename T, typename Mode>
Operand InGm(T* pointer, Mode cacheMode)
{
    return {type_of<T>, pointer, static_cast<int>(cacheMode) >= 4};
}

// What the build turns `__cbuf__ half x[256];` into, as it does with kl::UbArray. Arrays lie one after another.
template <AscendC::TPosition position>
struct ArraysEnd {
    uint32_t address = 0;
};
template <AscendC::TPosition position, typename Array, typename Unique>
[[gnu::noinline]] Array& ArrayIn(Unique, KL_SITE)
{
    struct Place {
        bool isTaken = false;
        uintptr_t address = 0;
    };
    Place& place = PerCore<Place>();
    if (!std::exchange(place.isTaken, true)) {
        constexpr uint32_t alignment = hardware::kAlignments[int(kl::MemoryOf(position))];
        uint32_t& end = PerCore<ArraysEnd<position>>().address;
        place.address = (end + alignment - 1) / alignment * alignment;
        end = place.address + sizeof(Array);
        PlaceTensor(int(position), place.address, sizeof(Array), site);
    }
    return *reinterpret_cast<Array*>(place.address);
}

// The 950 takes the destination's strides from a register, and the source's in bytes.
template <typename Params>
Params FractalCopy(uint32_t size, uint64_t pitch, uint16_t n, uint32_t d, uint64_t matrixPitch)
{
    const auto field = [](int index) { return static_cast<uint16_t>(registers().fractalCopy >> 16 * index); };
    return {field(0), n, d, matrixPitch / size, pitch / size, field(2), field(1), field(3) * kBlockBytes / size};
}

// The upper half of the address of the sums is that of the bias.
template <typename T, typename A, typename B>
void MultiplyAt(Product kind, T* c, A* a, B* b, AscendC::MmadParams params, bool option, Site site)
{
    UsesCubeUnit();
    (Architecture() == 3510 ? params.disableGemv : params.kDirectionAlign) = option;
    const UbRef bias = At(AscendC::TPosition::C2, reinterpret_cast<uintptr_t>(c) >> 32);
    Multiply(kind, In(AscendC::TPosition::CO1, c), In(AscendC::TPosition::A2, a), In(AscendC::TPosition::B2, b),
             params.cmatrixSource ? &bias : nullptr, params, site);
}

template <typename T>
void StoreAt(const Operand& to, T* from, AscendC::FixpipeSizes sizes, uint8_t unitFlag, uint64_t mode, uint8_t relu,
             bool splits, bool toRows, bool toColumns, Site site)
{
    using AscendC::CO2Layout;
    if (relu > 1) NotSimulated("a leaky ReLU in Fixpipe", site);
    Drain drain{sizes, toRows ? CO2Layout::ROW_MAJOR : toColumns ? CO2Layout::COLUMN_MAJOR : CO2Layout::NZ};
    if (toRows || toColumns) drain.matrices = registers().matrices;
    if (!toColumns) drain.matrices.srcNzC0Stride = 1;
    drain.unitFlag = unitFlag;
    drain.quantPre = static_cast<QuantMode_t>(mode);
    drain.deqScalar = registers().factor;
    drain.reluEn = relu;
    drain.isChannelSplit = splits;
    Store("asc_copy_l0c", to, In(AscendC::TPosition::CO1, from), drain, site);
}

}  // namespace kl::cube

enum class QuantMode_post { NoConv };

inline uint64_t asc_get_phy_buf_addr(uint64_t offset) { return offset; }
inline int64_t asc_get_ctrl() { return get_ctrl(); }
inline void asc_set_ctrl(uint64_t bits) { set_ctrl(bits); }

// The compiler's own fill, with the repeats, blocks and gap in 16 bits each.
template <typename T, typename Value>
void create_cbuf_matrix(T* dst, uint64_t fields, Value value, KL_SITE)
{
    kl::cube::Fill(kl::cube::InL1(dst), fields, fields >> 16, fields >> 32, kl::Scalar::of(T(value)), site);
}

// It serves for a factor, and for the address of the columns' factors in units of 128 bytes from bit 8.
inline void asc_set_l0c_copy_prequant(uint64_t word)
{
    kl::cube::registers().factor = word;
    kl::cube::registers().factorsAddress = (word >> 8 & 0xff) << 7;
}
inline void asc_set_l0c2gm_config(uint64_t, uint64_t factors, bool clearsUnitFlags)
{
    kl::cube::registers().factorsAddress = (factors & 0xff) << 7;
    if (clearsUnitFlags) kl::cube::ClearUnitFlags();
}

#if __NPU_ARCH__ == 3510

// Into L1, and out of it

inline void asc_set_gm2l1_nz_para(uint64_t fields) { kl::cube::registers().fractalCopy = fields; }
#define KL_TO_FRACTALS(name, Params) \
    template <typename T, typename Mode> \
    void name(T* dst, T* src, uint64_t pitch, Mode cacheMode, uint16_t n, uint32_t d, uint64_t matrixPitch, \
              bool smallC0, KL_SITE) \
    { \
        const auto params = kl::cube::FractalCopy<AscendC::Params>(sizeof(T), pitch, n, d, matrixPitch); \
        kl::cube::ToFractals(kl::cube::InL1(dst), kl::cube::InGm(src, cacheMode), params, smallC0, site); \
    }
KL_TO_FRACTALS(asc_copy_gm2l1_nd2nz, Nd2NzParams)
KL_TO_FRACTALS(asc_copy_gm2l1_dn2nz, Dn2NzParams)
#undef KL_TO_FRACTALS

template <typename T>
void asc_copy_gm2l1_align(T* dst, T* src, uint32_t rows, uint32_t bytes, uint8_t left, uint8_t right, bool pads,
                          uint8_t cacheMode, uint64_t srcStride, uint32_t dstStride, KL_SITE)
{
    const kl::Padding padding{pads, uint32_t(left * sizeof(T)), uint32_t(right * sizeof(T)), {}};
    kl::CopyRows(false, kl::cube::InL1(dst).local, src, kl::type_of<T>, rows, bytes, srcStride, dstStride, cacheMode,
                 padding, site);
}
// Lengths and strides count blocks.
inline void asc_copy_gm2l1(void* dst, void* src, uint32_t rows, uint32_t blocks, uint8_t padMode, uint64_t srcStride,
                           uint32_t dstStride, KL_SITE)
{
    if (padMode) kl::NotSimulated("a copy that pads or strips channels", site);
    asc_copy_gm2l1_align(static_cast<uint8_t*>(dst), static_cast<uint8_t*>(src), rows, blocks * kl::kBlockBytes, 0, 0,
                         false, 0, srcStride * kl::kBlockBytes, dstStride * kl::kBlockBytes, site);
}

#define KL_BLOCKS(name, to, from) \
    template <typename T> \
    void name(T* dst, T* src, uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap, KL_SITE) \
    { \
        kl::CopyLocal(kl::cube::In(AscendC::TPosition::to, dst).local, \
                      kl::cube::In(AscendC::TPosition::from, src).local, kl::type_of<T>, \
                      AscendC::DataCopyParams{rows, blocks, srcGap, dstGap}, site); \
    }
KL_BLOCKS(asc_copy_ub2l1, A1, VECCALC)
KL_BLOCKS(asc_copy_ub2ub, VECCALC, VECCALC)
KL_BLOCKS(asc_copy_l12fb, C2PIPE2GM, A1)
#undef KL_BLOCKS
template <typename T>
void asc_copy_l12ub(T* dst, T* src, bool sub, uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap, KL_SITE)
{
    kl::cube::CopyBetween(kl::cube::In(AscendC::TPosition::VECCALC, dst), kl::cube::InL1(src),
                          AscendC::DataCopyParams{rows, blocks, srcGap, dstGap}, sub, site);
}
template <typename T>
void asc_copy_l12bt(uint64_t dst, T* src, bool, uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap,
                    KL_SITE)
{
    kl::cube::CopyBetween({kl::Type::F32, kl::cube::At(AscendC::TPosition::C2, dst)}, kl::cube::InL1(src),
                          AscendC::DataCopyParams{rows, blocks, srcGap, dstGap}, 0, site);
}

// Into L0A and L0B

#define KL_FRACTALS(name, position, transposes) \
    template <typename T> \
    void name(T* dst, T* src, uint16_t m, uint16_t k, uint8_t mStep, uint8_t kStep, int16_t srcStride, \
              uint16_t dstStride, KL_SITE) \
    { \
        const AscendC::LoadData2DParamsV2 params{m, k, mStep, kStep, srcStride, dstStride, transposes, 0}; \
        kl::cube::Load(kl::cube::In(AscendC::TPosition::position, dst), kl::cube::InL1(src), params, site); \
    }
#define KL_LOADS(name, position) \
    KL_FRACTALS(name, position, false) \
    KL_FRACTALS(name##_transpose, position, true) \
    inline void name##_mx(uint64_t dst, fp8_e8m0_t* src, uint16_t x, uint16_t y, uint8_t xStep, uint8_t yStep, \
                          uint16_t srcStride, uint16_t dstStride, KL_SITE) \
    { \
        kl::cube::LoadScales(kl::cube::At(AscendC::TPosition::position, 16 * dst), kl::cube::InL1(src).local, \
                             {x, y, xStep, yStep, srcStride, dstStride}, site); \
    }
KL_LOADS(asc_copy_l12l0a, A2)
KL_LOADS(asc_copy_l12l0b, B2)
#undef KL_LOADS
#undef KL_FRACTALS
template <typename T>
void asc_copy_l12l0b_trans(T* dst, T* src, uint16_t first, uint8_t repeats, uint16_t srcStride, uint16_t dstGap,
                           uint16_t dstFractalGap, uint16_t srcFractalGap, KL_SITE)
{
    const AscendC::LoadData2dTransposeParamsV2 params{first, repeats, srcStride, dstGap, dstFractalGap, srcFractalGap};
    kl::cube::Load(kl::cube::In(AscendC::TPosition::B2, dst), kl::cube::InL1(src), params, site);
}

// Out of L0C. The operations that may follow the quantisation are not simulated.

inline void asc_set_l0c2gm_nz2nd(uint64_t count, uint64_t srcStride, uint64_t dstStride)
{
    AscendC::SetFixpipeNz2ndFlag(count, srcStride, dstStride);
}
inline void asc_set_l0c2gm_channel_para(uint64_t fields)
{
    kl::cube::registers().matrices.srcNzC0Stride = fields >> 48;
}

#define KL_SIZES uint16_t n, uint16_t m, uint32_t dstStride, uint16_t srcStride
#define KL_OPTIONS \
    uint8_t clips, uint8_t unitFlag, uint64_t mode, uint8_t relu, bool splits, bool toRows, uint64_t postMode, \
        uint8_t postRelu, bool postClips, uint8_t elementwise, bool, bool
#define KL_STORE(to, toColumns) \
    if (clips || postMode || postRelu || postClips || elementwise) kl::NotSimulated("this option of Fixpipe", site); \
    kl::cube::StoreAt(to, src, sizes, unitFlag, mode, relu, splits, toRows, toColumns, site)
template <typename T, typename U, typename Mode>
void asc_copy_l0c2gm(T* dst, U* src, KL_SIZES, Mode cacheMode, KL_OPTIONS, bool, bool toColumns, KL_SITE)
{
    const AscendC::FixpipeSizes sizes{n, m, srcStride, dstStride};
    KL_STORE(kl::cube::InGm(dst, cacheMode), toColumns);
}
template <typename T, typename U>
void asc_copy_l0c2l1(T* dst, U* src, KL_SIZES, KL_OPTIONS, KL_SITE)
{
    const AscendC::FixpipeSizes sizes{n, m, srcStride, dstStride};
    KL_STORE(kl::cube::InL1(dst), false);
}
template <typename T, typename U>
void asc_copy_l0c2ub(T* dst, U* src, KL_SIZES, uint8_t split, bool sub, KL_OPTIONS, bool, bool toColumns, KL_SITE)
{
    AscendC::FixpipeSizes sizes{n, m, srcStride, dstStride};
    sizes.dualDstCtl = split;
    sizes.subBlockId = sub;
    KL_STORE(kl::cube::In(AscendC::TPosition::VECCALC, dst), toColumns);
}
#undef KL_SIZES
#undef KL_OPTIONS
#undef KL_STORE

#endif

// `option` is `disableGemv` on the 950, and `kDirectionAlign` on the 910B.
#define KL_PRODUCT(name, kind) \
    template <typename T, typename A, typename B> \
    void name(T* c, A* a, B* b, uint16_t m, uint16_t k, uint16_t n, uint8_t unitFlag, bool option, bool fromBias, \
              bool fromZeros, KL_SITE) \
    { \
        kl::cube::MultiplyAt(kl::cube::Product::kind, c, a, b, {m, n, k, unitFlag, fromBias, fromZeros}, option, \
                             site); \
    }
KL_PRODUCT(asc_mmad, Dense)
KL_PRODUCT(asc_mmad_s4, Dense)
KL_PRODUCT(asc_mmad_mx, Scaled)
#undef KL_PRODUCT
