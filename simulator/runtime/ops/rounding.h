// Rounding to any floating type in any mode. Exact, and slower than the common cases in convert.cpp.
#pragma once

#include "ops/lanes.h"

namespace kl {

// The bits of `value` as a `type` of at most 32 bits.
uint32_t encode_float(Type type, long double value, Rounding rounding);

}  // namespace kl
