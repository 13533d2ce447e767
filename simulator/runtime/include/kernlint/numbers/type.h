// From C++ types to the tags that the compiled runtime switches on.
#pragma once

#include "storage.h"

namespace AscendC {

enum class RoundMode : uint8_t {
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD,
    CAST_HYBRID,
    UNKNOWN = 0xff,
};
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class ReduceType { SUM, MAX, MIN };

}  // namespace AscendC

namespace kl {

template <class T>
constexpr Type integer_type()
{
    if (!std::is_integral_v<T>) return Type::Opaque;
    constexpr int log2_size = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return Type(int(Type::I8) + 2 * log2_size + std::is_unsigned_v<T>);
}

template <class T> inline constexpr Type type_of = integer_type<T>();
template <class T> inline constexpr Type type_of<const T> = type_of<T>;
template <Type format> inline constexpr Type type_of<Byte<format>> = format;
template <> inline constexpr Type type_of<AscendC::int4b_t> = Type::I4;
template <> inline constexpr Type type_of<bool> = Type::Bool;
template <> inline constexpr Type type_of<half> = Type::F16;
template <> inline constexpr Type type_of<bfloat16_t> = Type::BF16;
template <> inline constexpr Type type_of<float> = Type::F32;
template <> inline constexpr Type type_of<double> = Type::F64;
template <> inline constexpr Type type_of<Complex<half>> = Type::C32;
template <> inline constexpr Type type_of<Complex<float>> = Type::C64;

constexpr bool is_float(Type type) { return type >= Type::F16 && type < Type::C32; }
constexpr bool is_complex(Type type) { return type == Type::C32 || type == Type::C64; }
constexpr bool is_nibble(Type type) { return type == Type::I4 || type == Type::E2M1 || type == Type::E1M2; }

// Bytes in an element, or in a pair of 4-bit elements.
constexpr unsigned size_of(Type type)
{
    switch (type) {
    case Type::I16:
    case Type::U16:
    case Type::F16:
    case Type::BF16: return 2;
    case Type::I32:
    case Type::U32:
    case Type::C32:
    case Type::F32: return 4;
    case Type::I64:
    case Type::U64:
    case Type::C64:
    case Type::F64: return 8;
    default: return 1;
    }
}

// An element's bytes, as a scalar operand.
struct Scalar {
    uint64_t bits = 0;

    template <class T>
    static Scalar of(T value)
    {
        static_assert(sizeof(T) <= sizeof(bits));
        Scalar scalar;
        __builtin_memcpy(&scalar.bits, &value, sizeof(T));
        return scalar;
    }
};

}  // namespace kl
