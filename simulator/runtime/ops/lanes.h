// Arithmetic on runs of elements whose types are known only at run time. Every API ends up here.
#pragma once

#include "kernlint/numbers/operation.h"
#include "kernlint/trace.h"

namespace kl {

using AscendC::CMPMODE, AscendC::ReduceType, AscendC::RoundMode;
namespace trace = kernlint::trace;

constexpr unsigned kVectorBytes = AscendC::VECTOR_REG_WIDTH;

// Consecutive elements with their undefined flags, or one element that stands for all.
struct Input {
    Type type = Type::Opaque;
    const uint8_t* data = nullptr;
    const uint8_t* undefined = nullptr;
    bool repeated = false;

    Input() = default;
    Input(Type type, const uint8_t* data, const uint8_t* undefined) : type(type), data(data), undefined(undefined) {}
    Input(Type type, Bytes bytes) : Input(type, bytes.data, bytes.undefined) {}
    Input(Type type, const Scalar& scalar);

    explicit operator bool() const { return data != nullptr; }
    Input from(size_t element) const;
    uint8_t flags(size_t element) const;
};

struct Rounding {
    RoundMode mode = RoundMode::CAST_RINT;
    bool saturate = false;
};

// What the control register says: for arithmetic, and for a cast that does not choose for itself.
Rounding arithmetic_rounding(Type type);
bool cast_saturates(Type to);
bool casts_follow_control_register();

// `out` may be one of the inputs. Inputs that the operation does not take are left empty.
void compute(Op op, Type type, Bytes out, const Input& a, const Input& b, const Input& c, size_t count,
             Rounding rounding);
// Either side may be real. Leaves the flags to the caller.
void compute_complex(Op op, Type type, uint8_t* out, const Input& a, const Input& b, size_t count, Rounding rounding);
void convert(Type type, Bytes out, const Input& in, size_t count, Rounding rounding);
// One byte, 0 or 1, for each element.
void compare(CMPMODE mode, Bytes out, const Input& a, const Input& b, size_t count);

struct Reduction {
    Scalar value;
    uint32_t index = 0;  // of the first largest or smallest element
    uint8_t undefined = 0;
};

// Sums add neighbours pairwise, as a tree. `active` has a byte for each element, or is null for all.
Reduction reduce(ReduceType kind, Type type, const Input& in, const uint8_t* active, size_t count);

void widen(float* out, const Input& in, size_t count);
void widen(int64_t* out, const Input& in, size_t count);
void narrow(Type type, uint8_t* out, const float* in, size_t count, Rounding rounding);
void narrow(Type type, uint8_t* out, const int64_t* in, size_t count, Rounding rounding);

bool any_set(const uint8_t* bytes, size_t count);
// Gives each of `count` results, `size` bytes wide, the flags of the elements it comes from.
void spread_flags(uint8_t* out, unsigned size, const Input& a, const Input& b, const Input& c, size_t count);

trace::Op cost_class(Op op, bool scalar_operand);
inline trace::Op cost_class(ReduceType kind)
{
    return kind == ReduceType::SUM ? trace::Op::ReduceSum : trace::Op::ReduceMax;
}
inline trace::Element cost_element(Type type) { return {uint8_t(size_of(type)), !is_float(type)}; }

// Starts an operation of the vector pipe.
void begin_vector_operation(const char* name, Site site);
const char* current_name();
Site current_site();
// Whether it has been reported as something that the chip lacks. Its results then do not matter.
bool& is_refused();
[[noreturn]] void unsupported(const char* what);

}  // namespace kl
