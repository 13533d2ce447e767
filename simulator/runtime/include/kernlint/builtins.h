// Functions and namespaces that the device's compiler provides with no `AscendC::` before them.
#pragma once
#include <type_traits>

// The empty pack ranks these below `std::min` and any `min` of the program's own.
template <typename A, typename B, typename... None, typename = std::enable_if_t<sizeof...(None) == 0>>
constexpr std::common_type_t<A, B> min(A a, B b, None...)
{
    return b < a ? b : a;
}
template <typename A, typename B, typename... None, typename = std::enable_if_t<sizeof...(None) == 0>>
constexpr std::common_type_t<A, B> max(A a, B b, None...)
{
    return a < b ? b : a;
}

// Vector kernels often open these and use nothing in them. A name that they do use is reported as not simulated.
namespace AscendC::Simt {}
namespace matmul {
using namespace AscendC;
}
