// SIMT on the 950. It is not in the precompiled header: the build adds it to programs that use it.
#pragma once

#include "kernlint/simt/atomics.h"
#include "kernlint/simt/bits.h"
#include "kernlint/simt/conversions.h"
#include "kernlint/simt/halves.h"
#include "kernlint/simt/math.h"
#include "kernlint/simt/starting.h"
#include "kernlint/simt/threads.h"
#include "kernlint/simt/warps.h"
