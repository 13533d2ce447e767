// Stands in for the vendor's Ascend C header. Written from documented behaviour.
#pragma once

#include "kernlint/qualifiers.h"

#include "kernlint/builtins.h"
#include "kernlint/constants.h"
#include "kernlint/copy.h"
#include "kernlint/cube.h"
#include "kernlint/data_types.h"
#include "kernlint/launch.h"
#include "kernlint/pipe.h"
#include "kernlint/system.h"
#include "kernlint/tensor_list.h"
#include "kernlint/tiling.h"

#if __has_include("kernlint/tensor_ops.h")
#include "kernlint/tensor_ops.h"
#endif
#if __NPU_ARCH__ == 3510 && __has_include("kernlint/reg.h")
#include "kernlint/reg.h"
#endif
