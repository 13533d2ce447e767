// Stands in for the host's half of the high-level functions: how much scratch space each needs, and its tiling.
//
// Sizes are the toolkit's, because host code fits its tiles around them. A program may hold this and its kernels too.
#pragma once
#include "kernlint/tiling_api/elementwise.h"
#include "kernlint/tiling_api/matmul.h"
#include "kernlint/tiling_api/normalize.h"
#include "kernlint/tiling_api/quantize.h"
#include "kernlint/tiling_api/rearrange.h"
#include "kernlint/tiling_api/reduce.h"
#include "kernlint/tiling_api/softmax.h"
