// Lets kernels take an operation's address, as in `Apply<float, Add>`.
//
// The operations proper end in a parameter for the caller's line, so they match no function type that a kernel writes.
// These overloads match any. A call cannot deduce their return type, so only taking an address chooses them.
#pragma once

#include "arithmetic.h"
#include "math.h"

namespace AscendC {

#define KL_ADDRESSABLE(Name) \
    template <class T, bool isSetMask = true, class Void, class... Rest> \
    Void Name(const LocalTensor<T>& dst, Rest... rest) \
    { \
        if constexpr (isSetMask) \
            Name(dst, rest..., kl::LatestSite()); \
        else \
            Name<T, false>(dst, rest..., kl::LatestSite()); \
    }
KL_ADDRESSABLE(Add)
KL_ADDRESSABLE(Sub)
KL_ADDRESSABLE(Mul)
KL_ADDRESSABLE(Div)
KL_ADDRESSABLE(Max)
KL_ADDRESSABLE(Min)
KL_ADDRESSABLE(Adds)
KL_ADDRESSABLE(Muls)
KL_ADDRESSABLE(Maxs)
KL_ADDRESSABLE(Mins)
KL_ADDRESSABLE(And)
KL_ADDRESSABLE(Or)
KL_ADDRESSABLE(Abs)
KL_ADDRESSABLE(Relu)
KL_ADDRESSABLE(Exp)
KL_ADDRESSABLE(Ln)
KL_ADDRESSABLE(Sqrt)
KL_ADDRESSABLE(Rsqrt)
KL_ADDRESSABLE(Reciprocal)
KL_ADDRESSABLE(Not)
KL_ADDRESSABLE(Power)
KL_ADDRESSABLE(Sigmoid)
KL_ADDRESSABLE(Tanh)
KL_ADDRESSABLE(Sin)
KL_ADDRESSABLE(Cos)
KL_ADDRESSABLE(Tan)
KL_ADDRESSABLE(Asin)
KL_ADDRESSABLE(Acos)
KL_ADDRESSABLE(Atan)
KL_ADDRESSABLE(Sinh)
KL_ADDRESSABLE(Cosh)
KL_ADDRESSABLE(Log)
KL_ADDRESSABLE(Log2)
KL_ADDRESSABLE(Log10)
KL_ADDRESSABLE(Erf)
KL_ADDRESSABLE(Erfc)
KL_ADDRESSABLE(Sign)
#undef KL_ADDRESSABLE

}  // namespace AscendC
