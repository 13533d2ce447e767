// The tiling structures of the high-level functions, as they lie in an operator's tiling data.
// The simulator reads only the shapes in them.
#pragma once
#include <cstdint>

#include "kernlint/tiling_api/fields.h"

#define KL_MEMBER(Type, name) Type name;
#define KL_UNSIGNED_MEMBER(name) uint32_t name;
#define KL_SIGNED_MEMBER(name) int32_t name;
#define KL_PLAIN_TILING(Name) \
    struct alignas(8) Name { \
        KL_FIELDS_##Name(KL_UNSIGNED_MEMBER, KL_SIGNED_MEMBER, KL_MEMBER) \
    };

namespace AscendC::tiling {
KL_API_TILINGS(KL_PLAIN_TILING)
}
