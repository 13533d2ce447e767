// Tiling data of the vendor's high-level functions. The simulated functions need none of it, but it takes up room.
#pragma once

#include "kernel_operator.h"
