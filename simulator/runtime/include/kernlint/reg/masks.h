// Making masks and computing with them. A mask has one bit for each byte of a register; a lane uses its lowest.
#pragma once

#include "registers.h"

namespace AscendC::Reg {
enum class MaskPattern { ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q, ALLF = 15 };
}

namespace kl::reg {

using AscendC::Reg::MaskReg;

// `stride` is the number of mask bits in a lane.
MaskReg create_mask(AscendC::Reg::MaskPattern pattern, unsigned stride, Site site);
MaskReg update_mask(uint32_t& remaining, unsigned stride, Site site);
MaskReg mask_from_vector_mask(unsigned stride, Site site);
void mask_from_register(Register& dst, Ref src, unsigned part, Site site);
void mask_logic(const char* name, Op op, Register& dst, const Register& a, const Register& b, const Register* mask,
                Site site);
void select_masks(const char* name, Register& dst, const Register& a, const Register& b, const Register& mask,
                  Site site);
void interleave_masks(const char* name, bool inverse, unsigned stride, Register& dst0, Register& dst1,
                      const Register& src0, const Register& src1, Site site);
void pack_mask(const char* name, bool inverse, bool upper, Register& dst, const Register& src, Site site);

}  // namespace kl::reg

namespace AscendC::Reg {

template <class T, MaskPattern pattern = MaskPattern::ALL, const RegTrait& trait = RegTraitNumOne>
MaskReg CreateMask(KL_SITE)
{
    return kl::reg::create_mask(pattern, sizeof(T) / trait.REG_NUM, site);
}

template <class T, const RegTrait& trait = RegTraitNumOne>
MaskReg UpdateMask(uint32_t& remaining, KL_SITE)
{
    return kl::reg::update_mask(remaining, sizeof(T) / trait.REG_NUM, site);
}

template <class T>
MaskReg MoveMask(KL_SITE)
{
    return kl::reg::mask_from_vector_mask(sizeof(T), site);
}

template <class T = DefaultType, int16_t part, class U>
void MaskGenWithRegTensor(MaskReg& dst, U& src, KL_SITE)
{
    kl::reg::mask_from_register(dst, src, part, site);
}

#define KL_MASK_BINARY(Name, operation) \
    inline void Name(MaskReg& dst, MaskReg& a, MaskReg& b, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::mask_logic(#Name, kl::Op::operation, dst, a, b, &mask, site); \
    }
#define KL_MASK_UNARY(Name, operation) \
    inline void Name(MaskReg& dst, MaskReg& src, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::mask_logic(#Name, kl::Op::operation, dst, src, src, &mask, site); \
    }
#define KL_MASK_COPY(Name) \
    KL_MASK_UNARY(Name, Move) \
    inline void Name(MaskReg& dst, MaskReg& src, KL_SITE) \
    { \
        kl::reg::mask_logic(#Name, kl::Op::Move, dst, src, src, nullptr, site); \
    }
#define KL_MASK_SELECT(Name) \
    inline void Name(MaskReg& dst, MaskReg& a, MaskReg& b, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::select_masks(#Name, dst, a, b, mask, site); \
    }
#define KL_MASK_INTERLEAVE(Name, inverse) \
    template <class T> \
    void Name(MaskReg& dst0, MaskReg& dst1, MaskReg& src0, MaskReg& src1, KL_SITE) \
    { \
        kl::reg::interleave_masks(#Name, inverse, sizeof(T), dst0, dst1, src0, src1, site); \
    }
#define KL_MASK_PACK(Name, inverse) \
    template <HighLowPart part = HighLowPart::LOWEST> \
    void Name(MaskReg& dst, MaskReg& src, KL_SITE) \
    { \
        kl::reg::pack_mask(#Name, inverse, part == HighLowPart::HIGHEST, dst, src, site); \
    }

KL_MASK_BINARY(And, And)
KL_MASK_BINARY(MaskAnd, And)
KL_MASK_BINARY(Or, Or)
KL_MASK_BINARY(MaskOr, Or)
KL_MASK_BINARY(Xor, Xor)
KL_MASK_BINARY(MaskXor, Xor)
KL_MASK_UNARY(Not, Not)
KL_MASK_UNARY(MaskNot, Not)
KL_MASK_COPY(Move)
KL_MASK_COPY(MaskMov)
KL_MASK_SELECT(Select)
KL_MASK_SELECT(MaskSel)
KL_MASK_INTERLEAVE(Interleave, false)
KL_MASK_INTERLEAVE(MaskInterleave, false)
KL_MASK_INTERLEAVE(DeInterleave, true)
KL_MASK_INTERLEAVE(MaskDeInterleave, true)
KL_MASK_PACK(Pack, false)
KL_MASK_PACK(MaskPack, false)
KL_MASK_PACK(UnPack, true)
KL_MASK_PACK(MaskUnPack, true)

#undef KL_MASK_BINARY
#undef KL_MASK_UNARY
#undef KL_MASK_COPY
#undef KL_MASK_SELECT
#undef KL_MASK_INTERLEAVE
#undef KL_MASK_PACK

}  // namespace AscendC::Reg
