// Stands in for the operator library's header of the same name.
#pragma once

#include "kernel_operator.h"

namespace Ops::Base {

constexpr uint32_t GetUbBlockSize() { return kl::kBlockBytes; }
constexpr uint32_t GetVRegSize() { return AscendC::VECTOR_REG_WIDTH; }

}  // namespace Ops::Base
