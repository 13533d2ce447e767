// The mask register that SetVectorMask writes.
#pragma once

#include <cstdint>

#include "kernlint/core.h"

namespace kl {

struct VectorMask {
    uint64_t bits[2] = {~uint64_t{0}, ~uint64_t{0}};
    bool counts = false;  // bits[0] is a number of elements
    Site mode_site{};     // where `counts` was last set

    bool enables(unsigned lane) const
    {
        if (counts) return lane < bits[0];
        return bits[lane / 64 % 2] >> lane % 64 & 1;
    }
};

}  // namespace kl
