// The 910B's copies in the cube core's C API. They take the fields of the tensor API's parameters, one by one.
#pragma once
#include "kernlint/cube/pointers.h"

// Into L1, and out of it

#define KL_BLOCKS uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap
inline void asc_copy_gm2l1(void* dst, void* src, KL_BLOCKS, KL_SITE)
{
    AscendC::LocalTensor<uint8_t> to;
    AscendC::GlobalTensor<uint8_t> from;
    to.ub = kl::cube::InL1(static_cast<uint8_t*>(dst)).local;
    from.address_ = static_cast<uint8_t*>(src);
    AscendC::DataCopy(to, from, AscendC::DataCopyParams{rows, blocks, srcGap, dstGap}, site);
}
inline void asc_copy_gm2l1(void* dst, void* src, uint32_t bytes, KL_SITE)
{
    asc_copy_gm2l1(dst, src, 1, bytes / kl::kBlockBytes, 0, 0, site);
}
template <typename T>
void asc_copy_gm2l1_nd2nz(T* dst, T* src, uint16_t count, uint16_t n, uint16_t d, uint16_t srcMatrixStride,
                          uint16_t srcStride, uint16_t c0Stride, uint16_t nStride, uint16_t dstMatrixStride, KL_SITE)
{
    const AscendC::Nd2NzParams params{count, n, d, srcMatrixStride, srcStride, c0Stride, nStride, dstMatrixStride};
    kl::cube::ToFractals(kl::cube::InL1(dst), kl::cube::InGm(src, 0), params, false, site);
}
template <typename T>
void asc_copy_l12fb(void* dst, T* src, KL_BLOCKS, KL_SITE)
{
    kl::cube::CopyBetween(kl::cube::In(AscendC::TPosition::C2PIPE2GM, static_cast<T*>(dst)), kl::cube::InL1(src),
                          AscendC::DataCopyParams{rows, blocks, srcGap, dstGap}, 0, site);
}
template <typename T>
void asc_copy_l12bt(uint64_t dst, T* src, uint16_t widens, KL_BLOCKS, KL_SITE)
{
    kl::cube::CopyBetween({kl::Type::F32, kl::cube::At(AscendC::TPosition::C2, dst)},
                          {widens ? kl::Type::F16 : kl::Type::F32, kl::cube::InL1(src).local},
                          AscendC::DataCopyParams{rows, blocks, srcGap, dstGap}, 0, site);
}
#undef KL_BLOCKS

// Into L0A and L0B

union asc_l13d_fmatrix_config {
    uint64_t config = 0;
    struct {
        uint16_t l1_height, l1_width;
        uint8_t padding_left_size, padding_right_size, padding_top_size, padding_bottom_size;
    };
};
union asc_load3d_v2_config {
    uint64_t config = 1 << 16;
    struct {
        uint64_t rpt_stride : 16, rpt_time : 8, rpt_mode : 1;
    };
};
inline void asc_set_l13d_fmatrix(const asc_l13d_fmatrix_config& image)
{
    AscendC::SetFmatrix(image.l1_height, image.l1_width, &image.padding_left_size, AscendC::FmatrixMode::FMATRIX_LEFT);
}
inline void asc_set_l13d_fmatrix_b(const asc_l13d_fmatrix_config& image)
{
    AscendC::SetFmatrix(image.l1_height, image.l1_width, &image.padding_left_size, AscendC::FmatrixMode::FMATRIX_RIGHT);
}
inline void asc_set_l13d_rpt(const asc_load3d_v2_config& repeats)
{
    AscendC::SetLoadDataRepeat({uint16_t(repeats.rpt_stride), uint8_t(repeats.rpt_time), uint8_t(repeats.rpt_mode)});
}
inline void asc_set_l13d_size(uint64_t bytes) { AscendC::SetLoadDataBoundary(bytes); }
template <typename T>
void asc_set_l13d_padding(T value)
{
    AscendC::SetLoadDataPaddingValue(value);
}

#define KL_FRACTALS uint16_t first, uint8_t repeats, uint16_t srcStride, uint16_t dstGap
#define KL_LOADS(memory, position) \
    template <typename T> \
    void asc_copy_gm2##memory(T* dst, T* src, KL_FRACTALS, KL_SITE) \
    { \
        kl::cube::Load(kl::cube::In(AscendC::TPosition::position, dst), kl::cube::InGm(src, 0), \
                       AscendC::LoadData2DParams{first, repeats, srcStride, 0, dstGap, false, 0}, site); \
    } \
    template <bool transposes = false, typename T> \
    void asc_copy_l12##memory(T* dst, T* src, KL_FRACTALS, KL_SITE) \
    { \
        kl::cube::Load(kl::cube::In(AscendC::TPosition::position, dst), kl::cube::InL1(src), \
                       AscendC::LoadData2DParams{first, repeats, srcStride, 0, dstGap, transposes, 0}, site); \
    } \
    template <typename T> \
    void asc_copy_l12##memory##_trans(T* dst, T* src, KL_FRACTALS, bool descends, uint16_t fractalGap, KL_SITE) \
    { \
        const AscendC::LoadData2dTransposeParams params{first, repeats, srcStride, dstGap, fractalGap, descends}; \
        kl::cube::Load(kl::cube::In(AscendC::TPosition::position, dst), kl::cube::InL1(src), params, site); \
    } \
    template <typename T> \
    void asc_copy_l12##memory(T* dst, T* src, uint16_t k, uint16_t m, uint16_t kStart, uint16_t mStart, uint8_t stepW, \
                              uint8_t stepH, uint8_t sideW, uint8_t sideH, uint8_t dilationW, uint8_t dilationH, \
                              bool wideW, bool wideH, bool transposes, bool rightMap, uint16_t channels, KL_SITE) \
    { \
        kl::cube::LoadWindows(kl::cube::In(AscendC::TPosition::position, dst), kl::cube::InL1(src), \
                              {{}, \
                               0, \
                               0, \
                               channels, \
                               k, \
                               m, \
                               kStart, \
                               mStart, \
                               stepW, \
                               stepH, \
                               sideW, \
                               sideH, \
                               dilationW, \
                               dilationH, \
                               transposes, \
                               false, \
                               wideW, \
                               wideH, \
                               rightMap}, \
                              false, site); \
    }
KL_LOADS(l0a, A2)
KL_LOADS(l0b, B2)
#undef KL_LOADS
#undef KL_FRACTALS

// Out of L0C

inline void asc_set_l0c_copy_params(uint16_t count, uint16_t srcStride, uint16_t dstStride)
{
    AscendC::SetFixpipeNz2ndFlag(count, srcStride, dstStride);
}
#define KL_DRAIN(name, to) \
    template <typename T, typename U> \
    void name(T* dst, U* src, uint16_t n, uint16_t m, uint32_t dstStride, uint16_t srcStride, uint8_t unitFlag, \
              uint64_t mode, uint8_t relu, bool splits, bool toRows, KL_SITE) \
    { \
        AscendC::DataCopyCO12DstParams params{n, m, dstStride, srcStride, QuantMode_t(mode), relu, splits, toRows}; \
        params.unitFlag = unitFlag; \
        kl::cube::Store(#name, to, kl::cube::In(AscendC::TPosition::CO1, src), \
                        kl::cube::DrainOf(params, kl::type_of<T>), site); \
    }
KL_DRAIN(asc_copy_l0c2gm, kl::cube::InGm(dst, 0))
KL_DRAIN(asc_copy_l0c2l1, kl::cube::InL1(dst))
#undef KL_DRAIN
