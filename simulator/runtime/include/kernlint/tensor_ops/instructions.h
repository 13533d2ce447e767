// The 910B compiler's built-ins: one instruction each, on raw pointers, under the mask register.
#pragma once

#include "internals.h"
#include "rearrange.h"
#include "reduce.h"
#include "select.h"

enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };

namespace kl::tensor {

inline Extent masked(uint8_t repeats) { return repeat(0, repeats, false); }

template <class T>
CopyEnds ends(bool to_gm, const UbRef& ub, const T* gm, Site site)
{
    if constexpr (std::is_void_v<T>)
        return {to_gm, ub, const_cast<T*>(gm), Type::U8, site};
    else
        return {to_gm, ub, const_cast<T*>(gm), type_of<T>, site};
}

}  // namespace kl::tensor

inline void set_mask_norm(KL_SITE) { AscendC::SetMaskNorm(site); }
inline void set_mask_count(KL_SITE) { AscendC::SetMaskCount(site); }
inline void set_vector_mask(uint64_t high, uint64_t low, KL_SITE) { AscendC::SetVectorMask<half>(high, low, site); }
inline void set_atomic_none() { AscendC::SetAtomicNone(); }
inline void set_mov_pad_val(uint64_t bits) { kl::SetPadValue({bits}); }
inline void set_cmpmask(const void* bits, KL_SITE)
{
    AscendC::SetCmpMask(kl::tensor::at(static_cast<const uint8_t*>(bits)), site);
}
inline int64_t get_rsvd_cnt() { return kl::tensor::kept_count(); }

#define KL_UNARY_PARAMETERS uint8_t repeats, uint16_t dstBlk, uint16_t srcBlk, uint16_t dstRep, uint16_t srcRep
#define KL_BINARY_PARAMETERS \
    uint8_t repeats, uint8_t dstBlk, uint8_t aBlk, uint8_t bBlk, uint8_t dstRep, uint8_t aRep, uint8_t bRep
#define KL_BINARY_STRIDES AscendC::BinaryRepeatParams(dstBlk, aBlk, bBlk, dstRep, aRep, bRep)
#define KL_STRIDED(name) kl::tensor::Operand(kl::tensor::at(name)).strided(name##Blk, name##Rep)

#define KL_INSTRUCTION(name, operation, Parameters, ...) \
    template <class T> \
    void name(T* dst, KL_UNPACK Parameters, KL_SITE) \
    { \
        kl::tensor::lanewise(#name, kl::Op::operation, KL_STRIDED(dst), __VA_ARGS__, kl::tensor::masked(repeats), \
                             site); \
    }
#define KL_UNPACK(...) __VA_ARGS__
#define KL_UNARY(name, operation) \
    KL_INSTRUCTION(name, operation, (T * src, KL_UNARY_PARAMETERS), KL_STRIDED(src), {}, {})
#define KL_WITH_SCALAR(name, operation, third) \
    KL_INSTRUCTION(name, operation, (T * src, AscendC::PrimT<T> scalar, KL_UNARY_PARAMETERS), KL_STRIDED(src), \
                   kl::tensor::operand<T>(scalar), third)
#define KL_BINARY(name, operation, third) \
    KL_INSTRUCTION(name, operation, (T * a, T * b, KL_BINARY_PARAMETERS), KL_STRIDED(a), KL_STRIDED(b), third)
KL_UNARY(vabs, Abs)
KL_UNARY(vexp, Exp)
KL_UNARY(vln, Ln)
KL_UNARY(vsqrt, Sqrt)
KL_UNARY(vrsqrt, Rsqrt)
KL_UNARY(vrec, Reciprocal)
KL_UNARY(vrelu, Relu)
KL_UNARY(vnot, Not)
KL_UNARY(vcopy, Move)
KL_WITH_SCALAR(vadds, Add, {})
KL_WITH_SCALAR(vmuls, Mul, {})
KL_WITH_SCALAR(vmaxs, Max, {})
KL_WITH_SCALAR(vmins, Min, {})
KL_WITH_SCALAR(vlrelu, LeakyRelu, {})
KL_WITH_SCALAR(vaxpy, MulAdd, KL_STRIDED(dst))
KL_BINARY(vadd, Add, {})
KL_BINARY(vsub, Sub, {})
KL_BINARY(vmul, Mul, {})
KL_BINARY(vdiv, Div, {})
KL_BINARY(vmax, Max, {})
KL_BINARY(vmin, Min, {})
KL_BINARY(vand, And, {})
KL_BINARY(vor, Or, {})
KL_BINARY(vmla, MulAdd, KL_STRIDED(dst))
KL_INSTRUCTION(vector_dup, Move, (AscendC::PrimT<T> scalar, KL_UNARY_PARAMETERS), kl::tensor::operand<T>(scalar), {},
               {})

// The name says the types, which the pointers repeat, and ends in a letter for the rounding.
#define KL_CONVERSION(name, mode) \
    template <class To, class From> \
    void name(To* dst, From* src, KL_UNARY_PARAMETERS, KL_SITE) \
    { \
        kl::tensor::cast(KL_STRIDED(dst), KL_STRIDED(src), AscendC::RoundMode::mode, kl::tensor::masked(repeats), \
                         nullptr, site); \
    }
#define KL_EXACT(types) KL_CONVERSION(vconv_##types, CAST_NONE)
#define KL_ROUNDED(types) \
    KL_EXACT(types) \
    KL_CONVERSION(vconv_##types##r, CAST_RINT) \
    KL_CONVERSION(vconv_##types##a, CAST_ROUND) \
    KL_CONVERSION(vconv_##types##f, CAST_FLOOR) \
    KL_CONVERSION(vconv_##types##c, CAST_CEIL) \
    KL_CONVERSION(vconv_##types##z, CAST_TRUNC)
KL_EXACT(f162f32)
KL_EXACT(bf162f32)
KL_EXACT(s162f32)
KL_EXACT(s82f16)
KL_EXACT(u82f16)
KL_EXACT(s322s16)
KL_EXACT(s322s64)
KL_EXACT(s642s32)
KL_ROUNDED(f322f16)
KL_ROUNDED(f322bf16)
KL_ROUNDED(f322f32)
KL_ROUNDED(f322s16)
KL_ROUNDED(f322s32)
KL_ROUNDED(f322s64)
KL_ROUNDED(f162s8)
KL_ROUNDED(f162u8)
KL_ROUNDED(f162s16)
KL_ROUNDED(f162s32)
KL_ROUNDED(bf162s32)
KL_ROUNDED(s162f16)
KL_ROUNDED(s322f32)
KL_ROUNDED(s642f32)

#define KL_COMPARISONS(suffix, mode) \
    template <class T> \
    void vcmp_##suffix(T* a, T* b, KL_BINARY_PARAMETERS, KL_SITE) \
    { \
        kl::tensor::compare("vcmp", AscendC::CMPMODE::mode, {}, kl::tensor::at(a), kl::tensor::at(b), \
                            kl::tensor::masked(repeats), KL_BINARY_STRIDES, site); \
    } \
    template <class T> \
    void vcmpv_##suffix(uint8_t* dst, T* a, T* b, KL_BINARY_PARAMETERS, KL_SITE) \
    { \
        kl::tensor::compare("vcmpv", AscendC::CMPMODE::mode, kl::tensor::at(dst), kl::tensor::at(a), \
                            kl::tensor::at(b), kl::tensor::masked(repeats), KL_BINARY_STRIDES, site); \
    } \
    template <class T> \
    void vcmpvs_##suffix(uint8_t* dst, T* src, AscendC::PrimT<T> scalar, KL_UNARY_PARAMETERS, KL_SITE) \
    { \
        kl::tensor::compare("vcmpvs", AscendC::CMPMODE::mode, kl::tensor::at(dst), kl::tensor::at(src), \
                            kl::tensor::operand<T>(scalar), kl::tensor::masked(repeats), \
                            AscendC::BinaryRepeatParams(1, srcBlk, 1, 8, srcRep, 8), site); \
    }
KL_COMPARISONS(lt, LT)
KL_COMPARISONS(gt, GT)
KL_COMPARISONS(le, LE)
KL_COMPARISONS(ge, GE)
KL_COMPARISONS(eq, EQ)
KL_COMPARISONS(ne, NE)

// In the scalar mode `b` holds the bits, and the compare-mask register the scalar.
template <class T, class U>
void vsel(T* dst, T* a, U* b, KL_BINARY_PARAMETERS, uint8_t mode = 0, KL_SITE)
{
    using kl::tensor::at;
    const kl::tensor::Operand none, second = at(b);
    const auto strides = KL_BINARY_STRIDES;
    const bool scalar = AscendC::SELMODE(mode) == AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE;
    kl::tensor::select(AscendC::SELMODE(mode), at(dst), scalar ? second : none, at(a), scalar ? none : second,
                       kl::tensor::masked(repeats), &strides, site);
}

#define KL_REDUCTION(name, kind, group) \
    template <class T> \
    void name(T* dst, T* src, uint8_t repeats, uint16_t dstRep, uint16_t srcBlk, uint16_t srcRep, \
              int order = VALUE_INDEX, KL_SITE) \
    { \
        if (AscendC::ReduceType::kind == AscendC::ReduceType::SUM && order) \
            kl::NotSimulated("a sum into the accumulator", site); \
        kl::tensor::reduce_groups(#name, AscendC::ReduceType::kind, kl::tensor::Group::group, kl::tensor::at(dst), \
                                  dstRep, KL_STRIDED(src), kl::tensor::masked(repeats), AscendC::ReduceOrder(order), \
                                  site); \
    }
KL_REDUCTION(vcadd, SUM, Repeat)
KL_REDUCTION(vcmax, MAX, Repeat)
KL_REDUCTION(vcmin, MIN, Repeat)
KL_REDUCTION(vcgadd, SUM, Block)
KL_REDUCTION(vcgmax, MAX, Block)
KL_REDUCTION(vcgmin, MIN, Block)
KL_REDUCTION(vcpadd, SUM, Pair)

template <class T>
void vbrcb(T* dst, T* src, uint16_t dstBlk, uint16_t dstRep, uint8_t repeats, KL_SITE)
{
    kl::tensor::fill_blocks(KL_STRIDED(dst), kl::tensor::at(src), repeats, site);
}

template <class T>
void vgather(T* dst, uint32_t* offsets, uint32_t table, uint16_t dstRep, uint8_t repeats, KL_SITE)
{
    using kl::tensor::at;
    kl::tensor::gather(kl::tensor::Operand(at(dst)).strided(1, dstRep), at(kl::UbPointer(table)), at(offsets), 0,
                       kl::tensor::masked(repeats), site);
}

// Pattern 0 takes its bits from `bits`.
template <class T>
void vreducev2(T* dst, T* src, T* bits, uint16_t repeats, uint8_t srcBlk, uint8_t pattern, uint16_t srcRep,
               uint8_t bitsRep, KL_SITE)
{
    using kl::tensor::at;
    kl::tensor::gather_under_mask(at(dst), at(src), pattern ? kl::tensor::operand<uint8_t>(pattern) : at(bits),
                                  {srcBlk, repeats, srcRep, bitsRep}, site);
}

#define KL_BURSTS uint8_t, uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap, KL_SITE
template <class T>
void copy_gm_to_ubuf(void* dst, const T* src, KL_BURSTS)
{
    kl::CopyBlocks(kl::tensor::ends(false, kl::TensorAt(dst), src, site), {rows, blocks, srcGap, dstGap});
}
template <class T>
void copy_ubuf_to_gm(T* dst, const void* src, KL_BURSTS)
{
    kl::CopyBlocks(kl::tensor::ends(true, kl::TensorAt(src), dst, site), {rows, blocks, srcGap, dstGap});
}
inline void copy_ubuf_to_ubuf(void* dst, const void* src, KL_BURSTS)
{
    const AscendC::DataCopyParams params{rows, blocks, srcGap, dstGap};
    kl::CopyLocal(kl::TensorAt(dst), kl::TensorAt(src), kl::Type::U8, params, site);
}

#define KL_PADDED_BURSTS \
    uint8_t, uint16_t rows, uint32_t bytes, uint8_t left, uint8_t right, uint32_t srcGap, uint32_t dstGap, KL_SITE
#define KL_PADDED_COPIES(bits) \
    inline void copy_gm_to_ubuf_align_b##bits(void* dst, const void* src, KL_PADDED_BURSTS) \
    { \
        kl::CopyPadded(kl::tensor::ends(false, kl::TensorAt(dst), static_cast<const uint##bits##_t*>(src), site), \
                       {rows, bytes, srcGap, dstGap, 0}, AscendC::PaddingMode::Normal, \
                       {false, left * bits / 8u, right * bits / 8u}); \
    } \
    inline void copy_ubuf_to_gm_align_b##bits(void* dst, const void* src, KL_PADDED_BURSTS) \
    { \
        kl::CopyPadded(kl::tensor::ends(true, kl::TensorAt(src), static_cast<const uint##bits##_t*>(dst), site), \
                       {rows, bytes, srcGap, dstGap, 0}, AscendC::PaddingMode::Normal); \
    }
KL_PADDED_COPIES(8)
KL_PADDED_COPIES(16)
KL_PADDED_COPIES(32)

namespace AscendC {

// Internal to the vendor's library, but operators call them.
template <class T>
void DataCopyGM2UBImpl(T* dst, T* src, const DataCopyParams& params, KL_SITE)
{
    copy_gm_to_ubuf(dst, src, 0, params.blockCount, params.blockLen, params.srcGap, params.dstGap, site);
}
template <class T>
void DataCopyUB2GMImpl(T* dst, T* src, const DataCopyParams& params, KL_SITE)
{
    copy_ubuf_to_gm(dst, src, 0, params.blockCount, params.blockLen, params.srcGap, params.dstGap, site);
}

}  // namespace AscendC

#undef KL_UNARY_PARAMETERS
#undef KL_BINARY_PARAMETERS
#undef KL_BINARY_STRIDES
#undef KL_STRIDED
#undef KL_INSTRUCTION
#undef KL_UNPACK
#undef KL_UNARY
#undef KL_WITH_SCALAR
#undef KL_BINARY
#undef KL_CONVERSION
#undef KL_EXACT
#undef KL_ROUNDED
#undef KL_COMPARISONS
#undef KL_REDUCTION
#undef KL_BURSTS
#undef KL_PADDED_BURSTS
#undef KL_PADDED_COPIES
