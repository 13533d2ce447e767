// Types that kernels store, move and cast, but do not compute with as scalars.
#pragma once

#include "float16.h"

namespace kl {

enum class Type : uint8_t {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    I4,  // The 4-bit types are packed in pairs, low half first.
    F16,
    BF16,
    F32,
    F64,
    E4M3,
    E5M2,
    E8M0,
    HiF8,
    E2M1,
    E1M2,
    C32,  // A complex number is its real part, then its imaginary one.
    C64,
    Opaque,
};

float widen_byte(Type type, uint8_t bits);
uint8_t narrow_to_byte(Type type, float value);

template <Type format>
struct Byte {
    uint8_t val;

    Byte() = default;
    template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
    constexpr Byte(T value) : val(value == 0 ? 0 : narrow_to_byte(format, static_cast<float>(value)))
    {
    }
    operator float() const { return widen_byte(format, val); }
    float ToFloat() const { return *this; }
};

template <class Part>
struct Complex {
    using EleType = Part;
    Part real, imag;

    Complex() = default;
    constexpr Complex(Part re, Part im = 0) : real(re), imag(im) {}
    constexpr bool operator==(const Complex& other) const { return real == other.real && imag == other.imag; }
};

}  // namespace kl

using fp8_e4m3fn_t = kl::Byte<kl::Type::E4M3>;
using fp8_e5m2_t = kl::Byte<kl::Type::E5M2>;
using fp8_e8m0_t = kl::Byte<kl::Type::E8M0>;
using hifloat8_t = kl::Byte<kl::Type::HiF8>;
using fp4x2_e2m1_t = kl::Byte<kl::Type::E2M1>;
using fp4x2_e1m2_t = kl::Byte<kl::Type::E1M2>;
using int4x2_t = kl::Byte<kl::Type::I4>;
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e5m2_t = fp8_e5m2_t;
using float8_e8m0_t = fp8_e8m0_t;
using float4_e2m1x2_t = fp4x2_e2m1_t;
using float4_e1m2x2_t = fp4x2_e1m2_t;
#if __NPU_ARCH__ == 3510  // for other chips, kernels choose types of their own for these names
using complex32 = kl::Complex<half>;
using complex64 = kl::Complex<float>;
#endif

namespace AscendC {

// Tensors of int4b_t count in 4-bit elements.
struct int4b_t : kl::Byte<kl::Type::I4> {
    using Byte::Byte;
};

using ::bfloat16_t, ::half, ::hifloat8_t, ::int4x2_t;
using ::fp4x2_e1m2_t, ::fp4x2_e2m1_t, ::fp8_e4m3fn_t, ::fp8_e5m2_t, ::fp8_e8m0_t;
#if __NPU_ARCH__ == 3510
using ::complex32, ::complex64, kl::Complex;
#endif

}  // namespace AscendC

using AscendC::int4b_t;
