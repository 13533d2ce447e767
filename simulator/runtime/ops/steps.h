// The instructions behind an operation that the chip has no instruction for.
#pragma once

#include <vector>

#include "ops/lanes.h"

namespace kl {

struct Recipe {
    std::vector<trace::Step> steps;
    bool in_float = false;  // narrower floats are cast up before the steps, and back after them
};

// Null for an operation that is one instruction.
const Recipe* recipe_of(Op op, trace::Element element);

}  // namespace kl
