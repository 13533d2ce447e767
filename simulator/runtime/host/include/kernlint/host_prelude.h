// Precompiled, and included before every host file: what nearly all of the toolkit's headers bring with them.
#ifndef KERNLINT_HOST_PRELUDE_H
#define KERNLINT_HOST_PRELUDE_H

#include <algorithm>
#include <array>
#include <cassert>
#include <cinttypes>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/operator.h"
#include "kernlint/contexts.h"
#include "kernlint/error_log.h"
#include "platform/platform_ascendc.h"
#include "platform/platform_infos_def.h"
#include "register/op_impl_registry.h"
#include "register/tilingdata_base.h"
#include "securec.h"

#define OPBASE_API

// As the toolkit's headers do.
namespace AscendC {}
using std::map, std::string, std::vector;

#endif
