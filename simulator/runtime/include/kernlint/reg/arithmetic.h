// Lane-wise arithmetic, casts, comparisons and reductions on registers.
#pragma once

#include "registers.h"

namespace AscendC::Reg {

struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
    RoundMode roundMode = RoundMode::UNKNOWN;
};
inline constexpr CastTrait castTrait{};

struct ExpSpecificMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    ExpAlgo algo = ExpAlgo::INTRINSIC;
};
struct DivSpecificMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    bool precisionMode = false;
    DivAlgo algo = DivAlgo::INTRINSIC;
};
using LnSpecificMode = ExpSpecificMode;
using LogSpecificMode = ExpSpecificMode;
using Log2SpecificMode = ExpSpecificMode;
using Log10SpecificMode = ExpSpecificMode;
using SqrtSpecificMode = DivSpecificMode;

enum class PairReduce { SUM };

}  // namespace AscendC::Reg

namespace kl::reg {

using AscendC::Reg::MaskMergeMode, AscendC::Reg::RegLayout;

// A mode is given as a MaskMergeMode or as a pointer to a struct that holds one.
constexpr bool merges(MaskMergeMode mode) { return mode == MaskMergeMode::MERGING; }
template <class Mode>
constexpr bool merges(const Mode* mode)
{
    return merges(mode->mrgMode);
}
template <auto mode>
inline constexpr bool kMerges = merges(mode);

// A null mask enables every lane.
void lanewise(const char* name, Op op, Ref dst, const Operand& a, const Operand& b, const Operand& c,
              const Register* mask, bool merging, Site site);
void multiply_wide(Ref low, Ref high, Ref a, Ref b, const Register& mask, Site site);
void add_with_carry(const char* name, bool subtract, Register& carry, Ref dst, Ref a, Ref b, const Register* carry_in,
                    const Register& mask, Site site);
// Applies `op` between registers whose lanes differ in width; with Op::Move it is a cast.
void cast(const char* name, Op op, Ref dst, Ref a, const Operand& b, const AscendC::Reg::CastTrait& trait,
          const Register& mask, Site site);
void compare(const char* name, AscendC::CMPMODE mode, Register& dst, Ref a, const Operand& b, const Register& mask,
             Site site);
void select(Ref dst, Ref a, Ref b, const Register& mask, Site site);
// Reduces each group of `group_bytes`, or the whole register if that is 0.
void reduce(const char* name, AscendC::ReduceType kind, unsigned group_bytes, Ref dst, Ref src, const Register& mask,
            Site site);

}  // namespace kl::reg

namespace AscendC::Reg {

#define KL_UNARY(Name, operation) \
    template <class T = DefaultType, auto mode = MaskMergeMode::ZEROING, class U> \
    void Name(U& dst, U& src, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::lanewise(#Name, kl::Op::operation, dst, {src}, {}, {}, &mask, kl::reg::kMerges<mode>, site); \
    }
KL_UNARY(Abs, Abs)
KL_UNARY(Neg, Neg)
KL_UNARY(Relu, Relu)
KL_UNARY(Not, Not)
KL_UNARY(Exp, Exp)
KL_UNARY(Ln, Ln)
KL_UNARY(Log, Ln)
KL_UNARY(Log2, Log2)
KL_UNARY(Log10, Log10)
KL_UNARY(Sqrt, Sqrt)
#undef KL_UNARY

// The last arguments are the operands in the order that the operation takes them.
#define KL_BINARY(Name, operation, ...) \
    template <class T = DefaultType, auto mode = MaskMergeMode::ZEROING, class U> \
    void Name(U& dst, U& a, U& b, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::lanewise(#Name, kl::Op::operation, dst, __VA_ARGS__, &mask, kl::reg::kMerges<mode>, site); \
    }
KL_BINARY(Add, Add, {a}, {b}, {})
KL_BINARY(Sub, Sub, {a}, {b}, {})
KL_BINARY(Mul, Mul, {a}, {b}, {})
KL_BINARY(Div, Div, {a}, {b}, {})
KL_BINARY(Max, Max, {a}, {b}, {})
KL_BINARY(Min, Min, {a}, {b}, {})
KL_BINARY(And, And, {a}, {b}, {})
KL_BINARY(Or, Or, {a}, {b}, {})
KL_BINARY(Xor, Xor, {a}, {b}, {})
KL_BINARY(Prelu, LeakyRelu, {a}, {b}, {})
KL_BINARY(AbsSub, AbsSub, {a}, {b}, {})
KL_BINARY(FusedAbsSub, AbsSub, {a}, {b}, {})
KL_BINARY(MulAddDst, MulAdd, {a}, {b}, {dst})
KL_BINARY(Mula, MulAdd, {a}, {b}, {dst})
KL_BINARY(MulDstAdd, MulAdd, {dst}, {a}, {b})
KL_BINARY(FusedMulDstAdd, MulAdd, {dst}, {a}, {b})
#undef KL_BINARY

#define KL_WITH_SCALAR(Name, operation, ScalarType, third) \
    template <class T = DefaultType, class U, MaskMergeMode mode = MaskMergeMode::ZEROING, class S> \
    void Name(S& dst, S& src, U scalar, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::lanewise(#Name, kl::Op::operation, dst, {src}, kl::reg::scalar<ScalarType>(scalar), third, &mask, \
                          kl::reg::kMerges<mode>, site); \
    }
KL_WITH_SCALAR(Adds, Add, typename S::ActualT, {})
KL_WITH_SCALAR(Muls, Mul, typename S::ActualT, {})
KL_WITH_SCALAR(Maxs, Max, typename S::ActualT, {})
KL_WITH_SCALAR(Mins, Min, typename S::ActualT, {})
KL_WITH_SCALAR(LeakyRelu, LeakyRelu, typename S::ActualT, {})
KL_WITH_SCALAR(Axpy, MulAdd, typename S::ActualT, {dst})
KL_WITH_SCALAR(ShiftLefts, ShiftLeft, int16_t, {})
KL_WITH_SCALAR(ShiftRights, ShiftRight, int16_t, {})
#undef KL_WITH_SCALAR

#define KL_SHIFT(Name) \
    template <class T = DefaultType, class U = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, class S, \
              class V> \
    void Name(S& dst, S& src, V& places, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::lanewise(#Name, kl::Op::Name, dst, {src}, {places}, {}, &mask, kl::reg::kMerges<mode>, site); \
    }
KL_SHIFT(ShiftLeft)
KL_SHIFT(ShiftRight)
#undef KL_SHIFT

#define KL_MOVE(Name) \
    template <class T = DefaultType, MaskMergeMode mode = MaskMergeMode::MERGING, class U> \
    void Name(U& dst, U& src, const MaskReg& mask, KL_SITE) \
    { \
        kl::reg::lanewise(#Name, kl::Op::Move, dst, {src}, {}, {}, &mask, kl::reg::kMerges<mode>, site); \
    } \
    template <class T = DefaultType, class U> \
    void Name(U& dst, U& src, KL_SITE) \
    { \
        kl::reg::lanewise(#Name, kl::Op::Move, dst, {src}, {}, {}, nullptr, false, site); \
    }
KL_MOVE(Move)
KL_MOVE(Copy)
#undef KL_MOVE

template <class T = DefaultType, class U, class S>
void Duplicate(S& dst, U scalar, KL_SITE)
{
    kl::reg::lanewise("Duplicate", kl::Op::Move, dst, kl::reg::scalar<typename S::ActualT>(scalar), {}, {}, nullptr,
                      false, site);
}

template <class T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, class U, class S>
void Duplicate(S& dst, U scalar, MaskReg& mask, KL_SITE)
{
    kl::reg::lanewise("Duplicate", kl::Op::Move, dst, kl::reg::scalar<typename S::ActualT>(scalar), {}, {}, &mask,
                      kl::reg::kMerges<mode>, site);
}

template <class T = DefaultType, RoundMode rounding = RoundMode::CAST_NONE, MaskMergeMode mode = MaskMergeMode::ZEROING,
          class S>
void Truncate(S& dst, S& src, MaskReg& mask, KL_SITE)
{
    kl::reg::lanewise("Truncate", kl::rounding_op(rounding), dst, {src}, {}, {}, &mask, kl::reg::kMerges<mode>, site);
}

template <class T = DefaultType, class U>
void Mull(U& low, U& high, U& a, U& b, MaskReg& mask, KL_SITE)
{
    kl::reg::multiply_wide(low, high, a, b, mask, site);
}

#define KL_CARRY_OUT(Name, subtract) \
    template <class T = DefaultType, class U> \
    void Name(MaskReg& carry, U& dst, U& a, U& b, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::add_with_carry(#Name, subtract, carry, dst, a, b, nullptr, mask, site); \
    }
#define KL_CARRY_THROUGH(Name, subtract) \
    template <class T = DefaultType, class U> \
    void Name(MaskReg& carry, U& dst, U& a, U& b, MaskReg& carryIn, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::add_with_carry(#Name, subtract, carry, dst, a, b, &carryIn, mask, site); \
    }
KL_CARRY_OUT(Add, false)
KL_CARRY_OUT(Sub, true)
KL_CARRY_OUT(AddCarryOut, false)
KL_CARRY_OUT(SubCarryOut, true)
KL_CARRY_THROUGH(AddC, false)
KL_CARRY_THROUGH(SubC, true)
KL_CARRY_THROUGH(AddCarryOuts, false)
KL_CARRY_THROUGH(SubCarryOuts, true)
#undef KL_CARRY_OUT
#undef KL_CARRY_THROUGH

template <class T = DefaultType, class U = DefaultType, const CastTrait& trait = castTrait, class S, class V>
void Cast(S& dst, V& src, MaskReg& mask, KL_SITE)
{
    kl::reg::cast("Cast", kl::Op::Move, dst, src, {}, trait, mask, site);
}

#define KL_FUSED_CASTS(ExpSubName, MulsCastName) \
    template <class T = DefaultType, class U = DefaultType, RegLayout layout = RegLayout::ZERO, \
              MaskMergeMode mode = MaskMergeMode::ZEROING, class S, class V> \
    void ExpSubName(S& dst, V& a, V& b, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::cast(#ExpSubName, kl::Op::ExpSub, dst, a, {b}, {layout, SatMode::UNKNOWN, mode}, mask, site); \
    } \
    template <class T = DefaultType, class U = DefaultType, class Scalar, RegLayout layout = RegLayout::ZERO, class S, \
              class V> \
    void MulsCastName(S& dst, V& src, Scalar scalar, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::cast(#MulsCastName, kl::Op::Mul, dst, src, kl::reg::scalar<typename V::ActualT>(scalar), \
                      {layout, SatMode::UNKNOWN, MaskMergeMode::ZEROING, RoundMode::CAST_ROUND}, mask, site); \
    }
KL_FUSED_CASTS(ExpSub, MulsCast)
KL_FUSED_CASTS(FusedExpSub, FusedMulsCast)
#undef KL_FUSED_CASTS

template <class T = DefaultType, CMPMODE mode = CMPMODE::EQ, class U>
void Compare(MaskReg& dst, U& a, U& b, MaskReg& mask, KL_SITE)
{
    kl::reg::compare("Compare", mode, dst, a, {b}, mask, site);
}

#define KL_COMPARE_SCALAR(Name) \
    template <class T = DefaultType, CMPMODE mode = CMPMODE::EQ, class U, class S> \
    void Name(MaskReg& dst, U& src, S scalar, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::compare(#Name, mode, dst, src, kl::reg::scalar<typename U::ActualT>(scalar), mask, site); \
    }
KL_COMPARE_SCALAR(Compares)
KL_COMPARE_SCALAR(CompareScalar)
#undef KL_COMPARE_SCALAR

template <class T = DefaultType, class U>
void Select(U& dst, U& a, U& b, MaskReg& mask, KL_SITE)
{
    kl::reg::select(dst, a, b, mask, site);
}

// The last arguments are the leading template parameters.
#define KL_REDUCE(Name, reduction, group_bytes, ...) \
    template <__VA_ARGS__, MaskMergeMode mode = MaskMergeMode::ZEROING, class S, class V> \
    void Name(S& dst, const V& src, const MaskReg& mask, KL_SITE) \
    { \
        kl::reg::reduce(#Name, reduction, group_bytes, dst, src, mask, site); \
    }
KL_REDUCE(Reduce, kind, 0, ReduceType kind = ReduceType::SUM, class T = DefaultType, class U = DefaultType)
KL_REDUCE(ReduceSum, ReduceType::SUM, 0, class T = DefaultType, class U = DefaultType)
KL_REDUCE(ReduceMax, ReduceType::MAX, 0, class T = DefaultType)
KL_REDUCE(ReduceMin, ReduceType::MIN, 0, class T = DefaultType)
KL_REDUCE(ReduceDataBlock, kind, kl::kBlockBytes, ReduceType kind = ReduceType::SUM, class T = DefaultType)
KL_REDUCE(ReduceDataBlock, kind, kl::kBlockBytes, ReduceType kind, class T, class U)
KL_REDUCE(ReduceSumWithDataBlock, ReduceType::SUM, kl::kBlockBytes, class T = DefaultType)
KL_REDUCE(ReduceMaxWithDataBlock, ReduceType::MAX, kl::kBlockBytes, class T = DefaultType)
KL_REDUCE(ReduceMinWithDataBlock, ReduceType::MIN, kl::kBlockBytes, class T = DefaultType)
KL_REDUCE(PairReduceElem, ReduceType::SUM, 2 * sizeof(typename V::ActualT), PairReduce = PairReduce::SUM,
          class T = DefaultType)
KL_REDUCE(PairReduceSum, ReduceType::SUM, 2 * sizeof(typename V::ActualT), class T = DefaultType)
#undef KL_REDUCE

}  // namespace AscendC::Reg
