// The high-level math and activation functions. They are computed in one step.
#pragma once

#include "operands.h"

namespace kl::tensor {

using Scratch = LocalTensor<uint8_t>;

// A lane-wise operation that the library builds from several instructions, with barriers between them.
// A multiply-add adds to `dst`. A `scratch` without memory stands for none.
void composite(const char* name, Op op, const Operand& dst, const Operand& a, const Operand& b, uint32_t count,
               const UbRef& scratch, Site site);
// dst = a * activation(b, beta)
void gated(const char* name, Op activation, const Operand& dst, const Operand& a, const Operand& b, float beta,
           uint32_t count, Site site);

}  // namespace kl::tensor

namespace AscendC {

// Declares Name with and without a scratch tensor, and with and without a count.
#define KL_FORMS(Name, Templates, Parameters, body) \
    template <KL_UNPACK Templates> \
    void Name(KL_UNPACK Parameters, uint32_t count, KL_SITE) \
    { \
        [[maybe_unused]] const kl::tensor::Scratch scratch; \
        body; \
    } \
    template <KL_UNPACK Templates> \
    void Name(KL_UNPACK Parameters, const kl::tensor::Scratch& scratch, uint32_t count, KL_SITE) \
    { \
        body; \
    } \
    template <KL_UNPACK Templates> \
    void Name(KL_UNPACK Parameters, const kl::tensor::Scratch& scratch = {}, KL_SITE) \
    { \
        const uint32_t count = src.GetSize(); \
        body; \
    }
#define KL_UNPACK(...) __VA_ARGS__

enum class TanhAlgo { INTRINSIC, SUBSECTION_COMPENSATION };
enum class ErfAlgo { PADE_APPROXIMATION, SUBSECTION_POLYNOMIAL_APPROXIMATION };
enum class SinAlgo { POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION };
enum class PowerAlgo { INTRINSIC, DOUBLE_FLOAT_TECH };
using CosAlgo = SinAlgo;
struct TanhConfig {
    TanhAlgo algo = {};
};
struct ErfConfig {
    ErfAlgo algo = {};
};
struct SinConfig {
    SinAlgo algo = {};
};
struct PowerConfig {
    PowerAlgo algo = {};
};
using CosConfig = SinConfig;
enum class AtanAlgo { TAYLOR_EXPANSION, POLYNOMIAL_APPROXIMATION };
enum class FmodAlgo { NORMAL, ITERATION_COMPENSATION };
constexpr uint32_t FMOD_ITERATION_NUM_MAX = 11;
struct AtanConfig {
    AtanAlgo algo = {};
};
struct FmodConfig {
    FmodAlgo algo = {};
    uint32_t iterationNum = FMOD_ITERATION_NUM_MAX;
};

#define KL_OPTIONS class T, bool isReuseSource = false, const auto &config = DEFAULT_EXP_CONFIG
#define KL_FUNCTION_WITH(Name, operation, ...) \
    KL_FORMS(Name, (__VA_ARGS__), (const LocalTensor<T>& dst, const LocalTensor<T>& src), \
             kl::tensor::composite(#Name, kl::Op::operation, dst, src, {}, count, scratch.ub, site))
#define KL_FUNCTION(Name) KL_FUNCTION_WITH(Name, Name, KL_OPTIONS)
KL_FUNCTION(Sign)
KL_FUNCTION(Log2)
KL_FUNCTION(Log10)
KL_FUNCTION(Lgamma)
KL_FUNCTION(Digamma)
KL_FUNCTION(Erf)
KL_FUNCTION(Erfc)
KL_FUNCTION(Rint)
KL_FUNCTION_WITH(Rint, Rint, const auto& config, class T)
KL_FUNCTION(Floor)
KL_FUNCTION(Ceil)
KL_FUNCTION(Trunc)
KL_FUNCTION(Frac)
KL_FUNCTION(Sin)
KL_FUNCTION(Cos)
KL_FUNCTION(Tan)
KL_FUNCTION(Asin)
KL_FUNCTION(Acos)
KL_FUNCTION(Atan)
KL_FUNCTION(Sinh)
KL_FUNCTION(Cosh)
KL_FUNCTION(Tanh)
KL_FUNCTION(Asinh)
KL_FUNCTION(Acosh)
KL_FUNCTION(Atanh)
KL_FUNCTION(Sigmoid)
KL_FUNCTION_WITH(Log, Ln, KL_OPTIONS)
KL_FUNCTION_WITH(Round, Rint, KL_OPTIONS)
KL_FUNCTION_WITH(Gelu, Gelu, class T, bool highPrecision = false, bool highPerformance = false)
KL_FUNCTION_WITH(FasterGelu, FastGelu, class T, bool highPrecision = false, bool highPerformance = false)
KL_FUNCTION_WITH(FasterGeluV2, FastGeluV2, class T, bool highPrecision = false, bool highPerformance = false)
KL_FUNCTION_WITH(Exp, Exp, class T, uint8_t taylorExpandLevel, bool isReuseSource = false)

#define KL_TWO_OPERANDS(Name) \
    KL_FORMS(Name, (KL_OPTIONS), (const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& other), \
             kl::tensor::composite(#Name, kl::Op::Name, dst, src, other, count, scratch.ub, site))
KL_TWO_OPERANDS(Xor)
KL_TWO_OPERANDS(Fmod)
KL_TWO_OPERANDS(Hypot)
KL_TWO_OPERANDS(Power)
KL_FORMS(Power, (KL_OPTIONS), (const LocalTensor<T>& dst, const LocalTensor<T>& src, PrimT<T> exponent),
         kl::tensor::composite("Power", kl::Op::Power, dst, src, kl::tensor::operand<T>(exponent), count, scratch.ub,
                               site))
KL_FORMS(Power, (KL_OPTIONS), (const LocalTensor<T>& dst, PrimT<T> base, const LocalTensor<T>& src),
         kl::tensor::composite("Power", kl::Op::Power, dst, kl::tensor::operand<T>(base), src, count, scratch.ub, site))
KL_FORMS(SwiGLU, (KL_OPTIONS),
         (const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gate, float beta),
         kl::tensor::gated("SwiGLU", kl::Op::Swish, dst, src, gate, beta, count, site))
KL_FORMS(GeGLU, (KL_OPTIONS), (const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gate),
         kl::tensor::gated("GeGLU", kl::Op::Gelu, dst, src, gate, 1, count, site))
KL_FORMS(ReGlu, (KL_OPTIONS), (const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gate),
         kl::tensor::gated("ReGlu", kl::Op::Relu, dst, src, gate, 1, count, site))

#define KL_CLAMP(Name, operation) \
    template <class T, bool isReuseSource = false> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, PrimT<T> bound, uint32_t count, KL_SITE) \
    { \
        kl::tensor::composite(#Name, kl::Op::operation, dst, src, kl::tensor::operand<T>(bound), count, {}, site); \
    } \
    template <class T, bool isReuseSource = false> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const kl::tensor::Scratch&, PrimT<T> bound, \
              uint32_t count, KL_SITE) \
    { \
        Name(dst, src, bound, count, site); \
    }
KL_CLAMP(ClampMax, Min)
KL_CLAMP(ClampMin, Max)

template <class T, bool isReuseSource = false>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, PrimT<T> beta, KL_SITE)
{
    kl::tensor::composite("Swish", kl::Op::Swish, dst, src, kl::tensor::operand<T>(beta), count, {}, site);
}

template <class T, bool isReuseSource = false>
void Silu(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, KL_SITE)
{
    kl::tensor::composite("Silu", kl::Op::Swish, dst, src, kl::tensor::operand<T>(1), count, {}, site);
}

template <class T, class U, bool isReuseSource = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, PrimT<U> scalar, const kl::tensor::Scratch&,
          uint32_t count, KL_SITE)
{
    kl::tensor::composite("Axpy", kl::Op::MulAdd, dst, src, kl::tensor::operand<U>(scalar), count, {}, site);
}

template <class T, class U>
void IsFinite(const LocalTensor<U>& dst, const LocalTensor<T>& src, uint32_t count, KL_SITE)
{
    kl::tensor::composite("IsFinite", kl::Op::IsFinite, dst, src, {}, count, {}, site);
}

#undef KL_CLAMP
#undef KL_TWO_OPERANDS
#undef KL_FUNCTION
#undef KL_FUNCTION_WITH
#undef KL_OPTIONS
#undef KL_UNPACK
#undef KL_FORMS

}  // namespace AscendC
