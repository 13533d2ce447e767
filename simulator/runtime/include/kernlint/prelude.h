// Precompiled, and included before every program: the stand-ins, and the standard headers that programs use most.
#ifndef KERNLINT_PRELUDE_H
#define KERNLINT_PRELUDE_H

#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <limits>
#include <memory>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "kernel_operator.h"
#include "kernlint/repeatable.h"

// On the device it may take a message.
#undef assert
#define assert ascendc_assert

#endif
