// Constants that are internal to the vendor's library for the 950, but that operators use.
#pragma once

#include "arithmetic.h"

namespace {
constexpr uint32_t TWO = 2, THREE = 3, FOUR = 4, FIVE = 5, SIX = 6, SEVEN = 7, EIGHT = 8, SIXTEEN = 16;
}

namespace AscendC {

#define KL_TRAIT(name, saturation, rounding) \
    inline constexpr Reg::CastTrait name{Reg::RegLayout::ZERO, Reg::SatMode::saturation, Reg::MaskMergeMode::ZEROING, \
                                         RoundMode::rounding};
KL_TRAIT(layoutZMrgZ, UNKNOWN, UNKNOWN)
KL_TRAIT(layoutZMrgZRndR, UNKNOWN, CAST_RINT)
KL_TRAIT(layoutZMrgZRndA, UNKNOWN, CAST_ROUND)
KL_TRAIT(layoutZMrgZRndC, UNKNOWN, CAST_CEIL)
KL_TRAIT(layoutZMrgZRndF, UNKNOWN, CAST_FLOOR)
KL_TRAIT(layoutZMrgZRndZ, UNKNOWN, CAST_TRUNC)
KL_TRAIT(layoutZSatSMrgZ, SAT, UNKNOWN)
KL_TRAIT(layoutZSatSMrgZRndR, SAT, CAST_RINT)
KL_TRAIT(layoutZSatSMrgZRndA, SAT, CAST_ROUND)
KL_TRAIT(LayoutZMrgZRndRSatS, SAT, CAST_RINT)
KL_TRAIT(LayoutZMrgZRndASatS, SAT, CAST_ROUND)
KL_TRAIT(LayoutZMrgZRndRSatNS, NO_SAT, CAST_RINT)
KL_TRAIT(LayoutZMrgZRndASatNS, NO_SAT, CAST_ROUND)
#undef KL_TRAIT

}  // namespace AscendC
