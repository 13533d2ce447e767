// A kernel names the tiling structures of the high-level functions without a namespace.
#pragma once
#include "kernlint/tiling_api/structs.h"

#define KL_GLOBAL_TILING(Name) using AscendC::tiling::Name;
KL_API_TILINGS(KL_GLOBAL_TILING)
