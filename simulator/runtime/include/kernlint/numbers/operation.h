// Lane-wise operations and their options, shared by the register and the tensor API.
#pragma once

#include "kernlint/core.h"
#include "type.h"

namespace kl {

// With operands a, b and c.
enum class Op : uint8_t {
    Move,
    Abs,
    Neg,
    Relu,
    Not,
    Sign,
    Exp,
    Ln,
    Log2,
    Log10,
    Sqrt,
    Rsqrt,
    Reciprocal,
    Rint,
    Floor,
    Ceil,
    Round,
    Trunc,
    Frac,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
    Lgamma,
    Digamma,
    LogicalNot,
    IsNan,
    IsInf,
    IsFinite,
    Sigmoid,
    Gelu,
    FastGelu,
    FastGeluV2,
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightRounded,
    MulHigh,    // the upper half of a * b
    LeakyRelu,  // a < 0 ? a * b : a
    Swish,      // a * sigmoid(a * b)
    AbsSub,
    ExpSub,
    AddRelu,
    SubRelu,
    Power,
    Fmod,
    Hypot,
    LogicalAnd,
    LogicalOr,
    LogicalXor,
    MulAdd,
    MulAddRelu,  // a * b + c, rounded once
};

constexpr Op rounding_op(AscendC::RoundMode mode)
{
    switch (mode) {
    case AscendC::RoundMode::CAST_FLOOR: return Op::Floor;
    case AscendC::RoundMode::CAST_CEIL: return Op::Ceil;
    case AscendC::RoundMode::CAST_ROUND: return Op::Round;
    case AscendC::RoundMode::CAST_TRUNC: return Op::Trunc;
    default: return Op::Rint;
    }
}

// The running core's control register, which holds the saturation modes, and its count of squeezed bytes.
int64_t control_bits(int low, int high);
void set_control_bits(int low, int high, int64_t value);
void reset_control_bits(int low, int high);
int64_t& squeezed_bytes();

Scalar convert_scalar(Type to, Type from, Scalar value, AscendC::RoundMode mode);

}  // namespace kl

namespace AscendC {

constexpr uint32_t VECTOR_REG_WIDTH = 256;
constexpr uint32_t VECTOR_REG_WIDTH_2XVL = 512;
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }

// Every algorithm is simulated as the host's correctly rounded, or nearly so, function.
enum class ExpAlgo {
    INTRINSIC,
    DIFF_COMPENSATION,
    FAST_INVERSE,
    PRECISION_0ULP_FTZ_TRUE,
    PRECISION_0ULP_FTZ_FALSE,
    PRECISION_1ULP_FTZ_TRUE,
    PRECISION_1ULP_FTZ_FALSE,
};
struct ExpConfig {
    ExpAlgo algo = ExpAlgo::INTRINSIC;
};
inline constexpr ExpConfig DEFAULT_EXP_CONFIG{};
using LnAlgo = ExpAlgo;
using LogAlgo = ExpAlgo;
using Log2Algo = ExpAlgo;
using Log10Algo = ExpAlgo;
using DivAlgo = ExpAlgo;
using SqrtAlgo = ExpAlgo;
using RsqrtAlgo = ExpAlgo;
using ReciprocalAlgo = ExpAlgo;
using LnConfig = ExpConfig;
using DivConfig = ExpConfig;
using SqrtConfig = ExpConfig;
using RsqrtConfig = ExpConfig;
using ReciprocalConfig = ExpConfig;
using LogConfig = ExpConfig;
using Log2Config = ExpConfig;
using Log10Config = ExpConfig;
inline constexpr ExpConfig DEFAULT_LN_CONFIG{}, DEFAULT_DIV_CONFIG{}, DEFAULT_SQRT_CONFIG{}, DEFAULT_RSQRT_CONFIG{},
    DEFAULT_RECIPROCAL_CONFIG{};

enum class SpecialPurposeReg { AR };

template <SpecialPurposeReg> int64_t GetSpr() { return kl::squeezed_bytes(); }
template <SpecialPurposeReg> void ClearSpr() { kl::squeezed_bytes() = 0; }
template <int8_t low, int8_t high> int64_t GetCtrlSpr() { return kl::control_bits(low, high); }
template <int8_t low, int8_t high> void SetCtrlSpr(int64_t value) { kl::set_control_bits(low, high, value); }
template <int8_t low, int8_t high> void ResetCtrlSpr() { kl::reset_control_bits(low, high); }

// Each mode's value is its bit. Only for integers does a set bit mean saturation.
enum class SaturationMode : uint8_t { FLOAT = 48, FLOAT8 = 50, INT = 53, CAST = 59 };
enum class OverrideStrategy : uint8_t { USE_API, USE_GLOBAL };

template <SaturationMode mode>
void SetSaturationFlag(bool saturates)
{
    SetCtrlSpr<int8_t(mode), int8_t(mode)>(saturates == (mode == SaturationMode::INT));
}
template <SaturationMode mode>
bool GetSaturationFlag()
{
    return GetCtrlSpr<int8_t(mode), int8_t(mode)>() == (mode == SaturationMode::INT);
}
template <OverrideStrategy strategy> void SetSaturationStrategy() { SetCtrlSpr<60, 60>(int64_t(strategy)); }
inline OverrideStrategy GetSaturationStrategy() { return OverrideStrategy(GetCtrlSpr<60, 60>()); }

}  // namespace AscendC

inline int64_t get_ctrl() { return kl::control_bits(0, 63); }
inline void set_ctrl(int64_t value) { kl::set_control_bits(0, 63, value); }
constexpr uint64_t sbitset0(uint64_t value, int64_t bit) { return value & ~(uint64_t{1} << bit); }
constexpr uint64_t sbitset1(uint64_t value, int64_t bit) { return value | uint64_t{1} << bit; }
