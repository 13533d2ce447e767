// Limits that queues and tensors placed by address share.
#pragma once
#include "core/settings.h"
#include "kernlint/tensor.h"

namespace kl {

void RequireVectorPosition(AscendC::TPosition position, Site site);
// The flags that a value gets when C++ code stores it.
uint8_t FlagsOfScalar(const void* value, size_t bytes);

}  // namespace kl
