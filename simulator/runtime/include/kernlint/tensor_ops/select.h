// Comparisons, which give one bit for each element, and selection by those bits.
#pragma once

#include "arithmetic.h"

namespace AscendC {

enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

struct SelectWithBytesMaskShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};

}  // namespace AscendC

namespace kl::tensor {

// An absent `bits`, `a` or `b` is taken from the compare-mask register.
void compare(const char* name, AscendC::CMPMODE mode, const Operand& bits, const Operand& a, const Operand& b,
             const Extent& extent, const BinaryRepeatParams& strides, Site site);
void select(AscendC::SELMODE mode, const Operand& dst, const Operand& bits, const Operand& a, const Operand& b,
            const Extent& extent, const BinaryRepeatParams* strides, Site site);
// Takes `a` where an element of `choices` is 0, and `b` elsewhere.
void select_by_element(const char* name, const Operand& dst, const Operand& a, const Operand& b, const Operand& choices,
                       AscendC::SelectWithBytesMaskShapeInfo shape, Site site);
void get_compare_mask(const Operand& dst, Site site);
void set_compare_mask(const Operand& src, Site site);

template <class A, class B>
using ElementOf = typename std::conditional_t<kIsTensor<A>, A, B>::PrimType;

}  // namespace kl::tensor

namespace AscendC {

template <class T, class U>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode, uint32_t count,
             KL_SITE)
{
    kl::tensor::compare("Compare", mode, dst, a, b, kl::tensor::first(count), {}, site);
}

template <class T, class U, bool isSetMask = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode,
             kl::tensor::LaneMask mask, int32_t repeats, const BinaryRepeatParams& strides, KL_SITE)
{
    kl::tensor::compare("Compare", mode, dst, a, b, kl::tensor::repeat(mask, repeats, isSetMask), strides, site);
}

template <class T, bool isSetMask = true>
void Compare(const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode, kl::tensor::LaneMask mask,
             const BinaryRepeatParams& strides, KL_SITE)
{
    kl::tensor::compare("Compare", mode, {}, a, b, kl::tensor::repeat(mask, 1, isSetMask), strides, site);
}

#define KL_COMPARE_SCALAR(Name) \
    template <class = BinaryDefaultType, class = BinaryDefaultType, bool isSetMask = true, class U, class A, class B> \
    void Name(const LocalTensor<U>& dst, const A& a, const B& b, CMPMODE mode, uint32_t count, KL_SITE) \
    { \
        using T = kl::tensor::ElementOf<A, B>; \
        const kl::tensor::Operand second = kl::tensor::operand<T>(b); \
        kl::tensor::compare(#Name, mode, dst, kl::tensor::operand<T>(a), \
                            kl::tensor::kIsTensor<A> ? second.first_element() : second, kl::tensor::first(count), {}, \
                            site); \
    } \
    template <class T, class U, bool isSetMask = true> \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, PrimT<T> scalar, CMPMODE mode, \
              kl::tensor::LaneMask mask, int32_t repeats, const UnaryRepeatParams& strides, KL_SITE) \
    { \
        kl::tensor::compare(#Name, mode, dst, src, kl::tensor::operand<T>(scalar), \
                            kl::tensor::repeat(mask, repeats, isSetMask), \
                            BinaryRepeatParams(1, strides.srcBlkStride, 1, 8, strides.srcRepStride, 8), site); \
    }
KL_COMPARE_SCALAR(Compares)
KL_COMPARE_SCALAR(CompareScalar)
#undef KL_COMPARE_SCALAR

template <class = BinaryDefaultType, class = BinaryDefaultType, const BinaryConfig& config = DEFAULT_BINARY_CONFIG,
          class T, class U, class A, class B>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const A& a, const B& b, SELMODE mode, uint32_t count,
            KL_SITE)
{
    const kl::tensor::Operand first = kl::tensor::operand<T>(a);
    kl::tensor::select(mode, dst, bits, config.scalarTensorIndex == 0 ? first.first_element() : first,
                       kl::tensor::operand<T>(b), kl::tensor::first(count), nullptr, site);
}

template <class = BinaryDefaultType, class = BinaryDefaultType, bool isSetMask = true, class T, class U, class A,
          class B>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const A& a, const B& b, SELMODE mode,
            kl::tensor::LaneMask mask, int32_t repeats, const BinaryRepeatParams& strides, KL_SITE)
{
    kl::tensor::select(mode, dst, bits, kl::tensor::operand<T>(a), kl::tensor::operand<T>(b),
                       kl::tensor::repeat(mask, repeats), &strides, site);
}

template <class T, SELMODE mode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, int32_t repeats,
            const BinaryRepeatParams& strides, KL_SITE)
{
    kl::tensor::select(mode, dst, {}, a, b, kl::tensor::repeat(0, repeats, false), &strides, site);
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a, int32_t repeats,
            const BinaryRepeatParams& strides, KL_SITE)
{
    kl::tensor::select(SELMODE::VSEL_TENSOR_SCALAR_MODE, dst, bits, a, {}, kl::tensor::repeat(0, repeats, false),
                       &strides, site);
}

#define KL_SELECT_BY_ELEMENT(Name) \
    template <class T, class U, bool isReuseMask = true, class A, class B> \
    void Name(const LocalTensor<T>& dst, const A& a, const B& b, const LocalTensor<U>& choices, \
              const LocalTensor<uint8_t>&, const SelectWithBytesMaskShapeInfo& shape, KL_SITE) \
    { \
        kl::tensor::select_by_element("Select", dst, kl::tensor::operand<T>(a), kl::tensor::operand<T>(b), choices, \
                                      shape, site); \
    }
KL_SELECT_BY_ELEMENT(Select)
KL_SELECT_BY_ELEMENT(SelectWithBytesMask)
#undef KL_SELECT_BY_ELEMENT

template <class T, class A, class B, class U>
void Where(const LocalTensor<T>& dst, const A& ifTrue, const B& ifFalse, const LocalTensor<U>& condition,
           uint32_t count, KL_SITE)
{
    kl::tensor::select_by_element("Where", dst, kl::tensor::operand<T>(ifFalse), kl::tensor::operand<T>(ifTrue),
                                  condition, {1, count, count}, site);
}

template <class T>
void GetCmpMask(const LocalTensor<T>& dst, KL_SITE)
{
    kl::tensor::get_compare_mask(dst, site);
}

template <class T>
void SetCmpMask(const LocalTensor<T>& src, KL_SITE)
{
    kl::tensor::set_compare_mask(src, site);
}

}  // namespace AscendC
