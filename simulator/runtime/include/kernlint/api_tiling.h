// The tiling structures of the high-level functions are shared with host code.
#pragma once
#include "kernel_tiling/kernel_tiling.h"
