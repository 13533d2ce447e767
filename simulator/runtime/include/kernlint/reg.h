// The register API: AscendC::Reg, also spelled AscendC::MicroAPI.
#pragma once

#include "reg/arithmetic.h"
#include "reg/intrinsics.h"
#include "reg/library.h"
#include "reg/load_store.h"
#include "reg/masks.h"
#include "reg/rearrange.h"
#include "reg/vector_function.h"
