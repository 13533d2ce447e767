// The few compiler built-ins that kernels mix with the register API.
#pragma once

#include "masks.h"
#include "vector_function.h"

enum PostUpdate { POST_UPDATE };
enum MemoryBarrierKind { VV_ALL, VST_VLD, VLD_VST, VST_VST };
inline constexpr auto PAT_ALL = AscendC::Reg::MaskPattern::ALL, PAT_VL1 = AscendC::Reg::MaskPattern::VL1;

#define KL_MASK_BUILTINS(bits) \
    inline vector_bool pset_b##bits(AscendC::Reg::MaskPattern pattern, KL_SITE) \
    { \
        return kl::reg::create_mask(pattern, bits / 8, site); \
    } \
    inline vector_bool plt_b##bits(uint32_t& remaining, PostUpdate, KL_SITE) \
    { \
        return kl::reg::update_mask(remaining, bits / 8, site); \
    }
KL_MASK_BUILTINS(8)
KL_MASK_BUILTINS(16)
KL_MASK_BUILTINS(32)
#undef KL_MASK_BUILTINS

inline void mem_bar(MemoryBarrierKind, KL_SITE) { kl::reg::memory_barrier(site); }
