// The newer high-level functions, whose first template argument is a configuration.
#pragma once

#include "math.h"
#include "select.h"

namespace kl::tensor {

struct FunctionConfig {
    bool isReuseSource = false;
    int8_t scalarTensorIndex = 1;
};
inline constexpr FunctionConfig kDefaultConfig{};

}  // namespace kl::tensor

namespace AscendC {

#define KL_CONFIG const kl::tensor::FunctionConfig& config = kl::tensor::kDefaultConfig

#define KL_UNARY(Name, operation) \
    using Name##Config = kl::tensor::FunctionConfig; \
    template <KL_CONFIG, class T, class U> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count, KL_SITE) \
    { \
        kl::tensor::composite(#Name, kl::Op::operation, dst, src, {}, count, {}, site); \
    } \
    template <KL_CONFIG, class T, class U> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, const kl::tensor::Scratch&, uint32_t count, \
              KL_SITE) \
    { \
        Name(dst, src, count, site); \
    }
KL_UNARY(IsNan, IsNan)
KL_UNARY(IsInf, IsInf)
KL_UNARY(LogicalNot, LogicalNot)
KL_UNARY(BitwiseNot, Not)
#undef KL_UNARY

#define KL_BINARY(Name, operation) \
    using Name##Config = kl::tensor::FunctionConfig; \
    template <KL_CONFIG, class T, class U> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b, uint32_t count, KL_SITE) \
    { \
        kl::tensor::composite(#Name, kl::Op::operation, dst, a, b, count, {}, site); \
    }
KL_BINARY(LogicalAnd, LogicalAnd)
KL_BINARY(LogicalOr, LogicalOr)
KL_BINARY(LogicalXor, LogicalXor)
KL_BINARY(BitwiseAnd, And)
KL_BINARY(BitwiseOr, Or)
KL_BINARY(BitwiseXor, Xor)
#undef KL_BINARY

#define KL_WITH_SCALAR(Name, operation) \
    using Name##Config = kl::tensor::FunctionConfig; \
    template <KL_CONFIG, class T, class A, class B> \
    void Name(const LocalTensor<T>& dst, const A& a, const B& b, uint32_t count, KL_SITE) \
    { \
        using U = kl::tensor::ElementOf<A, B>; \
        kl::tensor::with_scalar(#Name, kl::Op::operation, dst, kl::tensor::operand<U>(a), kl::tensor::operand<U>(b), \
                                config.scalarTensorIndex, kl::tensor::first(count), nullptr, site); \
    }
KL_WITH_SCALAR(LogicalAnds, LogicalAnd)
KL_WITH_SCALAR(LogicalOrs, LogicalOr)
#undef KL_WITH_SCALAR

using ClampConfig = kl::tensor::FunctionConfig;
using FmaConfig = kl::tensor::FunctionConfig;
using RintConfig = kl::tensor::FunctionConfig;
using SinCosConfig = kl::tensor::FunctionConfig;

// Each bound is a scalar or a tensor.
template <KL_CONFIG, class T, class Low, class High>
void Clamp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Low& low, const High& high, uint32_t count,
           KL_SITE)
{
    kl::tensor::composite("Clamp", kl::Op::Max, dst, src, kl::tensor::operand<T>(low), count, {}, site);
    kl::tensor::composite("Clamp", kl::Op::Min, dst, dst, kl::tensor::operand<T>(high), count, {}, site);
}

// Declared with and without a scratch tensor, which is the argument.
#define KL_FUNCTIONS(...) \
    template <KL_CONFIG, class T> \
    void Fma(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<T>& c, \
             __VA_ARGS__ uint32_t count, KL_SITE) \
    { \
        kl::tensor::lanewise("Fma", kl::Op::MulAdd, dst, a, b, c, kl::tensor::first(count), site); \
    } \
    template <KL_CONFIG, class T> \
    void SinCos(const LocalTensor<T>& sines, const LocalTensor<T>& cosines, const LocalTensor<T>& src, \
                __VA_ARGS__ uint32_t count, KL_SITE) \
    { \
        kl::tensor::composite("SinCos", kl::Op::Sin, sines, src, {}, count, {}, site); \
        kl::tensor::composite("SinCos", kl::Op::Cos, cosines, src, {}, count, {}, site); \
    }
KL_FUNCTIONS()
KL_FUNCTIONS(const kl::tensor::Scratch&, )
#undef KL_FUNCTIONS
#undef KL_CONFIG

}  // namespace AscendC
