// Stands in for the operator library's integer helpers.
#pragma once
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace Ops::Base {

template <class T>
std::enable_if_t<std::is_integral_v<T>, T> FloorDiv(T a, T b)
{
    return b ? a / b : a;
}

template <class T>
std::enable_if_t<std::is_integral_v<T>, T> FloorAlign(T a, T unit)
{
    return unit ? a - a % unit : 0;
}

template <class T>
std::enable_if_t<std::is_integral_v<T>, T> CeilDiv(T a, T b)
{
    return b ? a / b + (a % b != 0 && (a < 0) == (b < 0)) : a;
}

// Saturates.
template <class T>
std::enable_if_t<std::is_integral_v<T>, T> CeilAlign(T a, T unit)
{
    T aligned;
    return __builtin_mul_overflow(CeilDiv(a, unit), unit, &aligned) ? std::numeric_limits<T>::max() : aligned;
}

template <class T>
std::enable_if_t<std::is_floating_point_v<T>, bool> IsFloatEqual(T a, T b)
{
    return a == b || std::fabs(a - b) <= std::numeric_limits<T>::epsilon();
}

// The largest power of two that is at most `n`, and 1 for 0.
inline uint64_t LastPow2(uint64_t n) { return uint64_t(1) << (63 - __builtin_clzll(n | 1)); }

struct SplitResult {
    int32_t splitCount = 0;
    int64_t splitFactor = 0;
    int64_t splitTailFactor = 0;
};
bool SplitIntoEqualByParts(int64_t length, int32_t parts, SplitResult& result);
bool SplitIntoEqualByFactor(int64_t length, int32_t factor, SplitResult& result);

}  // namespace Ops::Base
