// Stands in for the operator library's header of the same name.
#pragma once

#include "kernel_operator.h"

namespace Ops::Base {

template <class T> constexpr T FloorDiv(T a, T b) { return b == 0 ? a : a / b; }
template <class T> constexpr T CeilDiv(T a, T b) { return b == 0 ? a : (a + b - 1) / b; }
template <class T> constexpr T FloorAlign(T a, T b) { return FloorDiv(a, b) * b; }
template <class T> constexpr T CeilAlign(T a, T b) { return CeilDiv(a, b) * b; }

}  // namespace Ops::Base
