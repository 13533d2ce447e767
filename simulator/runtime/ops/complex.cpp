// Lane-wise arithmetic on complex numbers, in float.
#include <complex>
#include <vector>

#include "ops/lanes.h"

namespace kl {
namespace {

using Number = std::complex<float>;

Type part_of(Type type) { return type == Type::C32 ? Type::F16 : Type::F32; }

std::vector<Number> numbers_in(const Input& in, size_t count)
{
    std::vector<Number> numbers(count);
    for (size_t i = 0; in && i < count; i++) {
        const Input element = in.from(i);
        const bool whole = is_complex(in.type);
        widen(reinterpret_cast<float*>(&numbers[i]),
              {whole ? part_of(in.type) : in.type, element.data, element.undefined}, whole ? 2 : 1);
    }
    return numbers;
}

Number apply(Op op, Number a, Number b)
{
    switch (op) {
    case Op::Move: return a;
    case Op::Abs: return std::abs(a);
    case Op::Neg: return -a;
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    default: unsupported("on complex elements");
    }
}

}  // namespace

void compute_complex(Op op, Type type, uint8_t* out, const Input& a, const Input& b, size_t count, Rounding rounding)
{
    const std::vector<Number> x = numbers_in(a, count), y = numbers_in(b, count);
    const bool whole = is_complex(type);
    for (size_t i = 0; i < count; i++) {
        const Number result = apply(op, x[i], y[i]);
        narrow(whole ? part_of(type) : type, out + i * size_of(type), reinterpret_cast<const float*>(&result),
               whole ? 2 : 1, rounding);
    }
}

}  // namespace kl
