// Limits that queues and tensors placed by address share.
#pragma once
#include "core/settings.h"
#include "kernlint/tensor.h"

namespace kl {

// UB continues this far past what is safe to allocate; the vendor's libraries use it as scratch.
constexpr uint32_t kReservedUbBytes = 8 * 1024;

void RequireVectorPosition(AscendC::TPosition position, Site site);

}  // namespace kl
