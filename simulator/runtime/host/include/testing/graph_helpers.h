// Stands in for the test helpers that tiling tests include for their namespaces.
#pragma once
#include "testing/fakers.h"

namespace ut_util {

inline std::vector<int64_t> ToVector(const gert::Shape& shape) { return {&shape[0], &shape[0] + shape.GetDimNum()}; }

}  // namespace ut_util

using namespace std;
using namespace ge;
