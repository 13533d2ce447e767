// Lane-wise arithmetic, fills and casts on tensors. Each takes a count, or a mask with repeats and strides.
#pragma once

#include "operands.h"

namespace AscendC {

struct CopyRepeatParams {
    CopyRepeatParams() {}
    CopyRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint16_t dstRep, uint16_t srcRep)
        : dstStride(dstBlk), srcStride(srcBlk), dstRepeatSize(dstRep), srcRepeatSize(srcRep)
    {
    }

    uint16_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
};

}  // namespace AscendC

namespace kl::tensor {

using AscendC::BinaryRepeatParams, AscendC::UnaryRepeatParams;

// Where the destination enters a multiply-add.
enum class Accumulate : uint8_t { No, AsAddend, AsFactor };

void binary(const char* name, Op op, Accumulate accumulate, const Operand& dst, const Operand& a, const Operand& b,
            const Extent& extent, const BinaryRepeatParams* strides, Site site);
// For a tensor and a scalar in either order; if both are tensors, the one at `scalar_index` gives the scalar.
void with_scalar(const char* name, Op op, const Operand& dst, const Operand& a, const Operand& b, int scalar_index,
                 const Extent& extent, const UnaryRepeatParams* strides, Site site);
void cast(const Operand& dst, const Operand& src, AscendC::RoundMode mode, const Extent& extent,
          const UnaryRepeatParams* strides, Site site);
void multiply_wide(const Operand& low, const Operand& high, const Operand& a, const Operand& b, uint32_t count,
                   Site site);
void set_dequant_scale(float scale, Site site);
void count_up(const char* name, const Operand& dst, const Operand& start, const Operand& step, const Extent& extent,
              Site site);

}  // namespace kl::tensor

namespace AscendC {

#define KL_UNARY(Name, operation) \
    template <class T, const ExpConfig& = DEFAULT_EXP_CONFIG> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count, KL_SITE) \
    { \
        kl::tensor::lanewise(#Name, kl::Op::operation, dst, src, {}, {}, kl::tensor::first(count), site); \
    } \
    template <class T, bool isSetMask = true, const ExpConfig& = DEFAULT_EXP_CONFIG> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, kl::tensor::LaneMask mask, int32_t repeats, \
              const UnaryRepeatParams& strides, KL_SITE) \
    { \
        kl::tensor::with_scalar(#Name, kl::Op::operation, dst, src, {}, 1, \
                                kl::tensor::repeat(mask, repeats, isSetMask), &strides, site); \
    }
KL_UNARY(Abs, Abs)
KL_UNARY(Neg, Neg)
KL_UNARY(Relu, Relu)
KL_UNARY(Not, Not)
KL_UNARY(Exp, Exp)
KL_UNARY(Ln, Ln)
KL_UNARY(Sqrt, Sqrt)
KL_UNARY(Rsqrt, Rsqrt)
KL_UNARY(Reciprocal, Reciprocal)
#undef KL_UNARY

// The last arguments are the leading template parameters.
#define KL_BINARY(Name, operation, accumulate, Source, ...) \
    template <__VA_ARGS__, const DivConfig& = DEFAULT_EXP_CONFIG> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& a, const LocalTensor<Source>& b, int32_t count, \
              KL_SITE) \
    { \
        kl::tensor::binary(#Name, kl::Op::operation, kl::tensor::Accumulate::accumulate, dst, a, b, \
                           kl::tensor::first(count), nullptr, site); \
    } \
    template <__VA_ARGS__, bool isSetMask = true, const DivConfig& = DEFAULT_EXP_CONFIG> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& a, const LocalTensor<Source>& b, \
              kl::tensor::LaneMask mask, int32_t repeats, const BinaryRepeatParams& strides, KL_SITE) \
    { \
        kl::tensor::binary(#Name, kl::Op::operation, kl::tensor::Accumulate::accumulate, dst, a, b, \
                           kl::tensor::repeat(mask, repeats, isSetMask), &strides, site); \
    }
#define KL_SAME_TYPE(Name, operation, accumulate) KL_BINARY(Name, operation, accumulate, T, class T)
#define KL_TWO_TYPES(Name, operation, accumulate) KL_BINARY(Name, operation, accumulate, U, class T, class U)
KL_SAME_TYPE(Add, Add, No)
KL_SAME_TYPE(Sub, Sub, No)
KL_SAME_TYPE(Mul, Mul, No)
KL_SAME_TYPE(Div, Div, No)
KL_SAME_TYPE(Max, Max, No)
KL_SAME_TYPE(Min, Min, No)
KL_SAME_TYPE(And, And, No)
KL_SAME_TYPE(Or, Or, No)
KL_SAME_TYPE(Prelu, LeakyRelu, No)
KL_SAME_TYPE(AddRelu, AddRelu, No)
KL_SAME_TYPE(SubRelu, SubRelu, No)
KL_SAME_TYPE(AbsSub, AbsSub, No)
KL_SAME_TYPE(FusedAbsSub, AbsSub, No)
KL_SAME_TYPE(FusedMulAdd, MulAdd, AsFactor)
KL_SAME_TYPE(MulAddRelu, MulAddRelu, AsFactor)
KL_SAME_TYPE(FusedMulAddRelu, MulAddRelu, AsFactor)
KL_TWO_TYPES(MulAddDst, MulAdd, AsAddend)
KL_TWO_TYPES(ExpSub, ExpSub, No)
KL_TWO_TYPES(FusedExpSub, ExpSub, No)
KL_TWO_TYPES(MulCast, Mul, No)
KL_TWO_TYPES(AddReluCast, AddRelu, No)
KL_TWO_TYPES(SubReluCast, SubRelu, No)
#undef KL_BINARY
#undef KL_SAME_TYPE
#undef KL_TWO_TYPES

#define KL_WITH_SCALAR(Name, operation) \
    template <class = BinaryDefaultType, bool isSetMask = true, const BinaryConfig& config = DEFAULT_BINARY_CONFIG, \
              class T, class A, class B> \
    void Name(const LocalTensor<T>& dst, const A& a, const B& b, int32_t count, KL_SITE) \
    { \
        kl::tensor::with_scalar(#Name, kl::Op::operation, dst, kl::tensor::operand<T>(a), kl::tensor::operand<T>(b), \
                                config.scalarTensorIndex, kl::tensor::first(count, isSetMask), nullptr, site); \
    } \
    template <class = BinaryDefaultType, bool isSetMask = true, const BinaryConfig& config = DEFAULT_BINARY_CONFIG, \
              class T, class A, class B> \
    void Name(const LocalTensor<T>& dst, const A& a, const B& b, kl::tensor::LaneMask mask, int32_t repeats, \
              const UnaryRepeatParams& strides, KL_SITE) \
    { \
        kl::tensor::with_scalar(#Name, kl::Op::operation, dst, kl::tensor::operand<T>(a), kl::tensor::operand<T>(b), \
                                config.scalarTensorIndex, kl::tensor::repeat(mask, repeats, isSetMask), &strides, \
                                site); \
    }
KL_WITH_SCALAR(Adds, Add)
KL_WITH_SCALAR(Subs, Sub)
KL_WITH_SCALAR(Muls, Mul)
KL_WITH_SCALAR(Divs, Div)
KL_WITH_SCALAR(Maxs, Max)
KL_WITH_SCALAR(Mins, Min)
KL_WITH_SCALAR(Ands, And)
KL_WITH_SCALAR(Ors, Or)
KL_WITH_SCALAR(LeakyRelu, LeakyRelu)
#undef KL_WITH_SCALAR

// `places` is a scalar, or a tensor with one for each element.
#define KL_SHIFT(Name, rounding_operation) \
    template <class T, bool isSetMask = true, class Places> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Places& places, int32_t count, KL_SITE) \
    { \
        kl::tensor::lanewise(#Name, kl::Op::Name, dst, src, kl::tensor::operand<T>(places), {}, \
                             kl::tensor::first(count, isSetMask), site); \
    } \
    template <class T, bool isSetMask = true> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, PrimT<T> places, kl::tensor::LaneMask mask, \
              int32_t repeats, const UnaryRepeatParams& strides, bool rounds = false, KL_SITE) \
    { \
        kl::tensor::with_scalar(#Name, rounds && std::is_signed_v<T> ? kl::Op::rounding_operation : kl::Op::Name, dst, \
                                src, kl::tensor::operand<T>(places), 1, kl::tensor::repeat(mask, repeats, isSetMask), \
                                &strides, site); \
    }
KL_SHIFT(ShiftLeft, ShiftLeft)
KL_SHIFT(ShiftRight, ShiftRightRounded)
#undef KL_SHIFT

template <class T, class U>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, PrimT<U> scalar, int32_t count, KL_SITE)
{
    kl::tensor::lanewise("Axpy", kl::Op::MulAdd, dst, src, kl::tensor::operand<U>(scalar), dst,
                         kl::tensor::first(count), site);
}

template <class T, class U, bool isSetMask = true>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, PrimT<U> scalar, kl::tensor::LaneMask mask,
          int32_t repeats, const UnaryRepeatParams& strides, KL_SITE)
{
    kl::tensor::with_scalar("Axpy", kl::Op::MulAdd, dst, src, kl::tensor::operand<U>(scalar), 1,
                            kl::tensor::repeat(mask, repeats, isSetMask), &strides, site);
}

// `value` is a scalar, or a tensor whose first element is used.
template <class T, class Value>
void Duplicate(const LocalTensor<T>& dst, const Value& value, int32_t count, KL_SITE)
{
    kl::tensor::lanewise("Duplicate", kl::Op::Move, dst, kl::tensor::operand<T>(value).first_element(), {}, {},
                         kl::tensor::first(count), site);
}

template <class T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, PrimT<T> value, kl::tensor::LaneMask mask, int32_t repeats,
               uint16_t blockStride, uint8_t repeatStride, KL_SITE)
{
    kl::tensor::lanewise("Duplicate", kl::Op::Move, kl::tensor::Operand(dst).strided(blockStride, repeatStride),
                         kl::tensor::operand<T>(value), {}, {}, kl::tensor::repeat(mask, repeats, isSetMask), site);
}

template <class T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, KL_SITE)
{
    kl::tensor::lanewise("Copy", kl::Op::Move, dst, src, {}, {}, kl::tensor::first(count), site);
}

template <class T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, kl::tensor::LaneMask mask, int32_t repeats,
          const CopyRepeatParams& strides, KL_SITE)
{
    kl::tensor::lanewise(
        "Copy", kl::Op::Move, kl::tensor::Operand(dst).strided(strides.dstStride, strides.dstRepeatSize),
        kl::tensor::Operand(src).strided(strides.srcStride, strides.srcRepeatSize), {}, {},
        kl::tensor::Extent{mask, kl::tensor::repeat(mask, repeats).repeats, false, isSetMask, true}, site);
}

template <class T, class U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, uint32_t count, KL_SITE)
{
    kl::tensor::cast(dst, src, mode, kl::tensor::first(count), nullptr, site);
}

template <class T, class U, bool isSetMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, kl::tensor::LaneMask mask,
          int32_t repeats, const UnaryRepeatParams& strides, KL_SITE)
{
    kl::tensor::cast(dst, src, mode, kl::tensor::repeat(mask, repeats, isSetMask), &strides, site);
}

template <class T, RoundMode mode>
void Truncate(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, KL_SITE)
{
    kl::tensor::lanewise("Truncate", kl::rounding_op(mode), dst, src, {}, {}, kl::tensor::first(count), site);
}

// Scales later casts from int32_t to half.
inline void SetDeqScale(half scale, KL_SITE) { kl::tensor::set_dequant_scale(scale, site); }

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, PrimT<T> start, uint32_t count, KL_SITE)
{
    kl::tensor::count_up("CreateVecIndex", dst, kl::tensor::operand<T>(start), kl::tensor::operand<T>(1),
                         kl::tensor::first(count), site);
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, PrimT<T> start, kl::tensor::LaneMask mask, int32_t repeats,
                    uint16_t blockStride, uint8_t repeatStride, KL_SITE)
{
    kl::tensor::count_up("CreateVecIndex", kl::tensor::Operand(dst).strided(blockStride, repeatStride),
                         kl::tensor::operand<T>(start), kl::tensor::operand<T>(1), kl::tensor::repeat(mask, repeats),
                         site);
}

#define KL_PROGRESSION(Name) \
    template <class T> \
    void Name(const LocalTensor<T>& dst, PrimT<T> start, PrimT<T> step, int32_t count, KL_SITE) \
    { \
        kl::tensor::count_up(#Name, dst, kl::tensor::operand<T>(start), kl::tensor::operand<T>(step), \
                             kl::tensor::first(count), site); \
    }
KL_PROGRESSION(Arange)
KL_PROGRESSION(ArithProgression)
#undef KL_PROGRESSION

template <class T>
void Mull(const LocalTensor<T>& low, const LocalTensor<T>& high, const LocalTensor<T>& a, const LocalTensor<T>& b,
          uint32_t count, KL_SITE)
{
    kl::tensor::multiply_wide(low, high, a, b, count, site);
}

template <class T>
void Abs(const LocalTensor<T>& dst, const LocalTensor<kl::Complex<T>>& src, int32_t count, KL_SITE)
{
    kl::tensor::lanewise("Abs", kl::Op::Abs, dst, src, {}, {}, kl::tensor::first(count), site);
}

}  // namespace AscendC
