// Stands in for the operator library's small helpers for tiling functions.
#pragma once
#include "kernlint/contexts.h"
#include "log/log.h"

namespace Ops::Base {

bool IsRegbaseSocVersion(const gert::TilingContext* context);
bool IsRegbaseSocVersion(const gert::TilingParseContext* context);
const gert::Shape& EnsureNotScalar(const gert::Shape& shape);

}  // namespace Ops::Base
