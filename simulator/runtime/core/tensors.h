#pragma once
#include "kernlint/tensor.h"

namespace kl {

// The memory that a position stands for. Not simulated unless it is one of a core's own.
AscendC::Hardware RequireLocal(AscendC::TPosition position, Site site);
// The flags that a value gets when C++ code stores it.
uint8_t FlagsOfScalar(const void* value, size_t bytes);

}  // namespace kl
