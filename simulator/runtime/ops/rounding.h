// Rounding to any floating type in any mode. Exact, and slower than the common cases in convert.cpp.
#pragma once

#include <cmath>

#include "ops/lanes.h"

namespace kl {

// The bits of `value` as a `type` of at most 32 bits.
uint32_t encode_float(Type type, long double value, Rounding rounding);

inline double round_to_integer(double value, RoundMode mode)
{
    switch (mode) {
    case RoundMode::CAST_FLOOR: return std::floor(value);
    case RoundMode::CAST_CEIL: return std::ceil(value);
    case RoundMode::CAST_ROUND: return std::round(value);
    case RoundMode::CAST_TRUNC: return std::trunc(value);
    default: return std::rint(value);
    }
}

}  // namespace kl
