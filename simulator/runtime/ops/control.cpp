// State that operations share: the control register, the current call, and what each operation costs.
#include <cstdio>

#include "ops/lanes.h"

namespace kl {
namespace {

enum ControlBit { kKeepInfinities = 48, kSaturateIntegers = 53, kWrapCasts = 59, kCastsFollowControl = 60 };

constexpr uint64_t kDefaultControl = uint64_t{1} << kKeepInfinities | uint64_t{1} << kCastsFollowControl;

struct SpecialRegisters {
    uint64_t control = kDefaultControl;
    int64_t squeezed_bytes = 0;
};

struct {
    const char* name;
    Site site;
    bool refused = false;
} current;

uint64_t field(int low, int high) { return ~uint64_t{0} >> (63 - high + low) << low; }
bool is_set(ControlBit bit) { return PerCore<SpecialRegisters>().control >> bit & 1; }

}  // namespace

int64_t control_bits(int low, int high)
{
    return int64_t((PerCore<SpecialRegisters>().control & field(low, high)) >> low);
}

void set_control_bits(int low, int high, int64_t value)
{
    uint64_t& control = PerCore<SpecialRegisters>().control;
    control = (control & ~field(low, high)) | (uint64_t(value) << low & field(low, high));
}

void reset_control_bits(int low, int high) { set_control_bits(low, high, int64_t(kDefaultControl >> low)); }
int64_t& squeezed_bytes() { return PerCore<SpecialRegisters>().squeezed_bytes; }

Rounding arithmetic_rounding(Type type)
{
    if (is_float(type)) return {RoundMode::CAST_RINT, type == Type::F16 && !is_set(kKeepInfinities)};
    return {RoundMode::CAST_RINT, is_set(kSaturateIntegers)};
}

bool cast_saturates(Type to) { return !is_set(is_float(to) ? kKeepInfinities : kWrapCasts); }
bool casts_follow_control_register() { return is_set(kCastsFollowControl); }

void begin_vector_operation(const char* name, Site site)
{
    current = {name, site};
    BeginOperation(PIPE_V, name, site);
}

const char* current_name() { return current.name; }
bool& is_refused() { return current.refused; }
Site current_site() { return current.site; }

void unsupported(const char* what)
{
    static char message[160];
    std::snprintf(message, sizeof message, "%s %s", current.name, what);
    NotSimulated(message, current.site);
}

trace::Op cost_class(Op op, bool scalar_operand)
{
    switch (op) {
    case Op::Move: return scalar_operand ? trace::Op::Duplicate : trace::Op::Move;
    case Op::Abs:
    case Op::Neg:
    case Op::Relu:
    case Op::Not:
    case Op::Sign:
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::ShiftLeft:
    case Op::ShiftRight:
    case Op::ShiftRightRounded: return trace::Op::Logic;
    case Op::LogicalNot:
    case Op::LogicalAnd:
    case Op::LogicalOr:
    case Op::LogicalXor:
    case Op::IsNan:
    case Op::IsInf:
    case Op::IsFinite: return trace::Op::Compare;
    case Op::Max:
    case Op::Min: return trace::Op::Max;
    case Op::Add:
    case Op::Sub:
    case Op::AbsSub:
    case Op::AddRelu:
    case Op::SubRelu: return scalar_operand ? trace::Op::AddScalar : trace::Op::Add;
    case Op::Mul:
    case Op::MulHigh:
    case Op::LeakyRelu: return scalar_operand ? trace::Op::MulScalar : trace::Op::Mul;
    case Op::MulAdd:
    case Op::MulAddRelu: return trace::Op::MulAdd;
    case Op::Div:
    case Op::Fmod: return trace::Op::Div;
    case Op::Sqrt:
    case Op::Rsqrt:
    case Op::Reciprocal: return trace::Op::Sqrt;
    case Op::Rint:
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::Trunc:
    case Op::Frac: return trace::Op::CastToInt;
    default: return trace::Op::Exp;
    }
}

}  // namespace kl
