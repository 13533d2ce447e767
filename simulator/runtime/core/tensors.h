// Limits that queues and tensors placed by address share.
#pragma once
#include <algorithm>

#include "core/settings.h"
#include "kernlint/tensor.h"

namespace kl {

// UB continues this far past what is safe to allocate; the vendor's libraries use it as scratch.
constexpr uint32_t kReservedUbBytes = 8 * 1024;

// Tiling code fills what the host's query answers, which on the 910B is more than the safe size.
inline uint32_t AllocatableUbBytes() { return std::max(settings().ubBytes, settings().hostUbBytes); }

void RequireVectorPosition(AscendC::TPosition position, Site site);

}  // namespace kl
