// Operations that move elements without computing: broadcasts, gathers and transposes.
#pragma once

#include "kernlint/api_tiling.h"
#include "operands.h"

namespace AscendC {

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

struct BrcbRepeatParams {
    BrcbRepeatParams() {}
    BrcbRepeatParams(uint16_t dstBlk, uint16_t dstRep) : dstBlkStride(dstBlk), dstRepStride(dstRep) {}

    uint16_t dstBlkStride = 1, dstRepStride = 8;
};
using GatherRepeatParams = BrcbRepeatParams;

struct GatherMaskParams {
    GatherMaskParams() {}
    GatherMaskParams(uint8_t blockStride, uint16_t repeats, uint16_t repeatStride, uint8_t patternStride)
        : src0BlockStride(blockStride),
          repeatTimes(repeats),
          src0RepeatStride(repeatStride),
          src1RepeatStride(patternStride)
    {
    }

    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;
};

struct TransDataTo5HDParams {
    constexpr TransDataTo5HDParams() = default;
    constexpr TransDataTo5HDParams(bool dstHigh, bool srcHigh, uint8_t repeats, uint16_t dstRep, uint16_t srcRep)
        : dstHighHalf(dstHigh), srcHighHalf(srcHigh), repeatTimes(repeats), dstRepStride(dstRep), srcRepStride(srcRep)
    {
    }

    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;
};

enum class TransposeType : uint8_t { TRANSPOSE_ND2ND_B16, TRANSPOSE_NCHW2NHWC, TRANSPOSE_NHWC2NCHW };

struct TransposeParamsExt {
    constexpr TransposeParamsExt() = default;
    constexpr TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType type)
        : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type)
    {
    }

    uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

struct PadParams {
    uint16_t leftPad = 0, rightPad = 0;
    int32_t padValue = 0;
};
struct UnPadParams {
    uint16_t leftPad = 0, rightPad = 0;
};

struct BroadcastTiling {
    uint32_t rank = 0;
    bool padded = false;
};

}  // namespace AscendC

namespace kl::tensor {

void fill_blocks(const Operand& dst, const Operand& src, int32_t repeats, Site site);
void broadcast(const Operand& dst, const Operand& src, const uint32_t* dst_shape, const uint32_t* src_shape,
               AscendC::BroadcastTiling layout, const UbRef& scratch, Site site);
// `offsets` are in bytes from `base` in `table`.
void gather(const Operand& dst, const Operand& table, const Operand& offsets, uint32_t base, const Extent& extent,
            Site site);
void scatter(const Operand& table, const Operand& src, const Operand& offsets, uint32_t base, const Extent& extent,
             Site site);
void gather_blocks(const Operand& dst, const Operand& table, const Operand& offsets, int32_t repeats, Site site);
// `pattern` is a tensor of bits, or the number of a built-in pattern. Returns how many elements were kept.
uint64_t gather_mask(const Operand& dst, const Operand& src, const Operand& pattern, bool counted, uint32_t count,
                     const AscendC::GatherMaskParams& params, Site site);
// The same, counted as the mask register says.
void gather_under_mask(const Operand& dst, const Operand& src, const Operand& pattern,
                       const AscendC::GatherMaskParams& params, Site site);
void interleave(const char* name, bool inverse, const Operand& dst0, const Operand& dst1, const Operand& src0,
                const Operand& src1, uint32_t count, Site site);
void transpose(const Operand& dst, const Operand& src, const AscendC::TransposeParamsExt& params, Site site);
void transpose_blocks(const uint64_t* dst, const uint64_t* src, unsigned size,
                      const AscendC::TransDataTo5HDParams& params, Site site);
void pad_rows(const Operand& dst, const Operand& src, const Operand& filler, const AscendC::PadParams& params,
              const PadTiling& shape, Site site);
void unpad_rows(const Operand& dst, const Operand& src, uint32_t dropped, const UnPadTiling& shape, Site site);

}  // namespace kl::tensor

namespace AscendC {

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats, const BrcbRepeatParams& strides,
          KL_SITE)
{
    kl::tensor::fill_blocks(kl::tensor::Operand(dst).strided(strides.dstBlkStride, strides.dstRepStride), src, repeats,
                            site);
}

#define KL_BROADCAST(Name) \
    template <class T, int32_t rank, int32_t axis, bool isReuseSource = false> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[], \
              const uint32_t srcShape[], const LocalTensor<uint8_t>& scratch = {}, KL_SITE) \
    { \
        kl::tensor::broadcast(dst, src, dstShape, srcShape, {rank}, scratch.ub, site); \
    }
KL_BROADCAST(Broadcast)
KL_BROADCAST(BroadCast)
#undef KL_BROADCAST

template <class T, int constRank = -1, uint32_t* constDstShape = nullptr, uint32_t* constSrcShape = nullptr>
void GetBroadcastTilingInfo(uint32_t rank, const uint32_t*, const uint32_t*, bool padded, BroadcastTiling& tiling)
{
    tiling = {rank, padded};
}

template <class T, int constRank = -1, uint32_t* constDstShape = nullptr, uint32_t* constSrcShape = nullptr,
          bool constSrcInnerPad = false>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dstShape, const uint32_t* srcShape,
               BroadcastTiling* tiling, KL_SITE)
{
    kl::tensor::broadcast(dst, src, dstShape, srcShape, *tiling, {}, site);
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
            uint32_t count, KL_SITE)
{
    kl::tensor::gather(dst, src, offsets, base, kl::tensor::first(count), site);
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
            kl::tensor::LaneMask mask, int32_t repeats, uint16_t repeatStride, KL_SITE)
{
    kl::tensor::gather(kl::tensor::Operand(dst).strided(1, repeatStride), src, offsets, base,
                       kl::tensor::repeat(mask, repeats), site);
}

template <class T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
             uint32_t count, KL_SITE)
{
    kl::tensor::scatter(dst, src, offsets, base, kl::tensor::first(count), site);
}

template <class T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
             kl::tensor::LaneMask mask, int32_t repeats, uint8_t repeatStride, KL_SITE)
{
    kl::tensor::scatter(dst, kl::tensor::Operand(src).strided(1, repeatStride), offsets, base,
                        kl::tensor::repeat(mask, repeats), site);
}

template <class T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,
             int32_t repeats, const GatherRepeatParams& strides, KL_SITE)
{
    kl::tensor::gather_blocks(kl::tensor::Operand(dst).strided(strides.dstBlkStride, strides.dstRepStride), src,
                              offsets, repeats, site);
}

template <class T, class = void, class Pattern>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Pattern& pattern, bool counted,
                uint32_t count, const GatherMaskParams& params, uint64_t& kept, KL_SITE)
{
    kept = kl::tensor::gather_mask(dst, src, kl::tensor::operand<uint8_t>(pattern), counted, count, params, site);
}

template <class T>
void Interleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src0,
                const LocalTensor<T>& src1, int32_t count, KL_SITE)
{
    kl::tensor::interleave("Interleave", false, dst0, dst1, src0, src1, count, site);
}

template <class T>
void DeInterleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src0,
                  const LocalTensor<T>& src1, int32_t count, KL_SITE)
{
    kl::tensor::interleave("DeInterleave", true, dst0, dst1, src0, src1, count, site);
}

template <class T>
void DeInterleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src, int32_t srcCount,
                  KL_SITE)
{
    kl::tensor::interleave("DeInterleave", true, dst0, dst1, src, {}, srcCount / 2, site);
}

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, KL_SITE)
{
    kl::tensor::transpose(dst, src, {}, site);
}

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
               const TransposeParamsExt& params, KL_SITE)
{
    kl::tensor::transpose(dst, src, params, site);
}

// Declared with and without a scratch tensor, which is the argument.
#define KL_PADDING(...) \
    template <class T> \
    void Pad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const PadParams& params, \
             __VA_ARGS__ const PadTiling& tiling, KL_SITE) \
    { \
        kl::tensor::pad_rows(dst, src, kl::tensor::operand<T>(params.padValue), params, tiling, site); \
    } \
    template <class T> \
    void UnPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const UnPadParams& params, \
               __VA_ARGS__ const UnPadTiling& tiling, KL_SITE) \
    { \
        kl::tensor::unpad_rows(dst, src, params.rightPad, tiling, site); \
    }
KL_PADDING()
KL_PADDING(const LocalTensor<uint8_t>&, )
#undef KL_PADDING

template <class T>
void TransDataTo5HD(const uint64_t dst[], const uint64_t src[], const TransDataTo5HDParams& params, KL_SITE)
{
    kl::tensor::transpose_blocks(dst, src, sizeof(T), params, site);
}

template <class T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16],
                    const TransDataTo5HDParams& params, KL_SITE)
{
    uint64_t to[16], from[16];
    for (int i = 0; i < 16; i++) {
        to[i] = dst[i].GetPhyAddr();
        from[i] = src[i].GetPhyAddr();
    }
    TransDataTo5HD<T>(to, from, params, site);
}

// Internal to the vendor's library, but operators call it.
template <class T>
void TransDataTo5HDImpl(T* const (&dst)[16], T* const (&src)[16], const TransDataTo5HDParams& params, KL_SITE)
{
    TransDataTo5HD<T>(reinterpret_cast<const uint64_t*>(dst), reinterpret_cast<const uint64_t*>(src), params, site);
}

template <class T>
void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src,
                    const TransDataTo5HDParams& params, KL_SITE)
{
    TransDataTo5HD<T>(reinterpret_cast<uint64_t*>(dst.GetPhyAddr()), reinterpret_cast<uint64_t*>(src.GetPhyAddr()),
                      params, site);
}

}  // namespace AscendC
