// half and bfloat16_t: they compute as float and round to nearest even when stored.
#pragma once

#include <cstdint>
#include <type_traits>

namespace kl {

constexpr uint32_t bits_of(float value) { return __builtin_bit_cast(uint32_t, value); }
constexpr float float_from(uint32_t bits) { return __builtin_bit_cast(float, bits); }

struct Binary16 {
    static constexpr float widen(uint16_t bits)
    {
        const uint32_t sign = uint32_t(bits & 0x8000) << 16, magnitude = bits & 0x7fff;
        if (magnitude >= 0x7c00) return float_from(sign | 0x7f800000 | magnitude << 13);
        if (magnitude < 0x0400) return float_from(sign | bits_of(float(magnitude) * 0x1p-24f));
        return float_from(sign | ((magnitude << 13) + (112u << 23)));
    }

    static constexpr uint16_t narrow(float value)
    {
        const uint32_t sign = bits_of(value) >> 16 & 0x8000, magnitude = bits_of(value) & 0x7fffffff;
        if (magnitude > 0x7f800000) return uint16_t(sign | 0x7e00);
        if (magnitude >= bits_of(65520.0f)) return uint16_t(sign | 0x7c00);
        // Next to 0.5 a float's last bit is worth one subnormal half, so the addition does the rounding.
        if (magnitude < bits_of(0x1p-14f))
            return uint16_t(sign | (bits_of(float_from(magnitude) + 0.5f) - bits_of(0.5f)));
        return uint16_t(sign | (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13);
    }
};

struct Brain16 {
    static constexpr float widen(uint16_t bits) { return float_from(uint32_t(bits) << 16); }

    static constexpr uint16_t narrow(float value)
    {
        const uint32_t bits = bits_of(value);
        if ((bits & 0x7fffffff) > 0x7f800000) return uint16_t(bits >> 16 | 0x40);
        return uint16_t((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    }
};

template <class Format>
struct Float16 {
    uint16_t val;

    Float16() = default;
    template <class T, std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>, int> = 0>
    constexpr Float16(T value) : val(Format::narrow(static_cast<float>(value)))
    {
    }
    template <class Other>
    constexpr Float16(Float16<Other> value) : val(Format::narrow(value))
    {
    }

    // A built-in type can be volatile, as SIMT code's outputs often are. Templates keep this one trivial.
    template <class T, std::enable_if_t<std::is_same_v<T, Float16>, int> = 0>
    Float16(const volatile T& other) : val(other.val)
    {
    }
    template <class = void> void operator=(Float16 other) volatile { val = other.val; }
    template <class = void> void operator+=(float other) volatile { *this = Float16(*this + other); }
    template <class = void> void operator-=(float other) volatile { *this = Float16(*this - other); }
    template <class = void> void operator*=(float other) volatile { *this = Float16(*this * other); }
    template <class = void> void operator/=(float other) volatile { *this = Float16(*this / other); }
    operator float() const volatile { return Format::widen(val); }

    static constexpr Float16 from_bits(uint16_t bits) { return __builtin_bit_cast(Float16, bits); }
    constexpr operator float() const { return Format::widen(val); }
    constexpr float ToFloat() const { return *this; }

    constexpr Float16 operator-() const { return from_bits(val ^ 0x8000); }
    constexpr Float16& operator+=(float other) { return *this = ToFloat() + other; }
    constexpr Float16& operator-=(float other) { return *this = ToFloat() - other; }
    constexpr Float16& operator*=(float other) { return *this = ToFloat() * other; }
    constexpr Float16& operator/=(float other) { return *this = ToFloat() / other; }
};

// Templates, so that a mixed expression converts to float instead of being ambiguous.
template <class F> constexpr Float16<F> operator+(Float16<F> a, Float16<F> b) { return a += b; }
template <class F> constexpr Float16<F> operator-(Float16<F> a, Float16<F> b) { return a -= b; }
template <class F> constexpr Float16<F> operator*(Float16<F> a, Float16<F> b) { return a *= b; }
template <class F> constexpr Float16<F> operator/(Float16<F> a, Float16<F> b) { return a /= b; }

}  // namespace kl

using half = kl::Float16<kl::Binary16>;
using bfloat16_t = kl::Float16<kl::Brain16>;
using float16_t = half;
using float32_t = float;
#define __bf16 bfloat16_t
