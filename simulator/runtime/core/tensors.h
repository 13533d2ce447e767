// Limits that queues and tensors placed by address share.
#pragma once
#include "core/settings.h"
#include "kernlint/tensor.h"

namespace kl {

void RequireVectorPosition(AscendC::TPosition position, Site site);

}  // namespace kl
