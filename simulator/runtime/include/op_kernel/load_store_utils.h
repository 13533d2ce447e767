// Stands in for the operator library's header of the same name: loads and stores that convert to and from float.
#pragma once

#include "kernel_operator.h"

namespace ops {

using namespace AscendC;

#define KL_TRAIT(layout, saturation, rounding) \
    {Reg::RegLayout::layout, Reg::SatMode::saturation, Reg::MaskMergeMode::ZEROING, RoundMode::rounding}
constexpr Reg::CastTrait castTraitB162B32 = KL_TRAIT(ZERO, UNKNOWN, UNKNOWN);
constexpr Reg::CastTrait castTraitB322B16 = KL_TRAIT(ZERO, NO_SAT, CAST_RINT);
constexpr Reg::CastTrait castTraitB322Int32 = KL_TRAIT(UNKNOWN, NO_SAT, CAST_TRUNC);
constexpr Reg::CastTrait castTraitB322Int16 = KL_TRAIT(ZERO, NO_SAT, CAST_TRUNC);
constexpr Reg::CastTrait castTraitB162Int8 = castTraitB322Int16;
#undef KL_TRAIT

template <class T>
void LoadOneTensorForDtypeT(T* from, Reg::RegTensor<float>& to, Reg::MaskReg& mask, uint32_t offset, KL_SITE)
{
    if constexpr (sizeof(T) == 2) {
        Reg::RegTensor<T> narrow;
        Reg::LoadAlign<T, Reg::LoadDist::DIST_UNPACK_B16>(narrow, from + offset, site);
        Reg::Cast<float, T, castTraitB162B32>(to, narrow, mask, site);
    } else {
        Reg::LoadAlign(to, reinterpret_cast<float*>(from) + offset, site);
    }
}

template <class T>
void LoadTwoTensorForDtypeT(T* from0, T* from1, Reg::RegTensor<float>& to0, Reg::RegTensor<float>& to1,
                            Reg::MaskReg& mask0, Reg::MaskReg& mask1, uint32_t offset0, uint32_t offset1, KL_SITE)
{
    LoadOneTensorForDtypeT(from0, to0, mask0, offset0, site);
    LoadOneTensorForDtypeT(from1, to1, mask1, offset1, site);
}

template <class T>
void StoreOneTensorForDtypeT(T* to, Reg::RegTensor<float>& from, Reg::MaskReg& mask, uint32_t offset, KL_SITE)
{
    using Reg::StoreDist;
    if constexpr (sizeof(T) <= 2 || std::is_same_v<T, int32_t>) {
        Reg::RegTensor<T> narrow;
        if constexpr (std::is_integral_v<T>)
            Reg::Cast<T, float, castTraitB322Int16>(narrow, from, mask, site);
        else
            Reg::Cast<T, float, castTraitB322B16>(narrow, from, mask, site);
        constexpr StoreDist packing = sizeof(T) == 1   ? StoreDist::DIST_PACK4_B32
                                      : sizeof(T) == 2 ? StoreDist::DIST_PACK_B32
                                                       : StoreDist::DIST_NORM;
        Reg::StoreAlign<T, packing>(to + offset, narrow, mask, site);
    } else {
        Reg::StoreAlign(reinterpret_cast<float*>(to) + offset, from, mask, site);
    }
}

template <class T>
void LoadUnAlignOneTensor(T*& from, Reg::RegTensor<float>& to, Reg::UnalignReg& carry, Reg::MaskReg& mask,
                          uint32_t stride, KL_SITE)
{
    if constexpr (sizeof(T) == 2) {
        Reg::RegTensor<uint16_t> packed;
        Reg::RegTensor<uint32_t> spread;
        Reg::LoadUnAlign(packed, carry, from, stride, site);
        Reg::UnPack(spread, packed, site);
        Reg::Cast<float, T, castTraitB162B32>(to, reinterpret_cast<Reg::RegTensor<T>&>(spread), mask, site);
    } else {
        Reg::LoadUnAlign(to, carry, from, stride, site);
    }
}

template <class T>
void StoreUnAlignOneTensor(T*& to, Reg::RegTensor<float>& from, Reg::UnalignReg& carry, Reg::MaskReg& mask,
                           uint32_t stride, KL_SITE)
{
    if constexpr (sizeof(T) == 2) {
        Reg::RegTensor<uint32_t> spread;
        Reg::RegTensor<uint16_t> packed;
        Reg::Cast<T, float, castTraitB322B16>(reinterpret_cast<Reg::RegTensor<T>&>(spread), from, mask, site);
        Reg::Pack(packed, spread, site);
        Reg::StoreUnAlign(to, packed, carry, stride, site);
    } else {
        Reg::StoreUnAlign(to, from, carry, stride, site);
    }
}

}  // namespace ops
