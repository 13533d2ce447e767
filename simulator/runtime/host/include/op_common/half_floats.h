// Stands in for the operator library's 16-bit floats. Arithmetic goes through float.
#pragma once
#include <cstdint>

namespace kl::host {

uint16_t ToHalfFloat(double value, int exponentBits);
float FromHalfFloat(uint16_t bits, int exponentBits);

}  // namespace kl::host

namespace Ops::Base {

struct tagFp16 {
    uint16_t val = 0;

    tagFp16() = default;
    // As in the toolkit, this one takes the bits.
    tagFp16(uint16_t bits) : val(bits) {}
    template <class T>
    tagFp16(const T& value) : val(kl::host::ToHalfFloat(static_cast<double>(value), 5)) {}
    template <class T>
    tagFp16& operator=(const T& value) { return *this = tagFp16(static_cast<double>(value)); }

    operator float() const { return toFloat(); }
    float toFloat() const { return kl::host::FromHalfFloat(val, 5); }
    double toDouble() const { return toFloat(); }
    int32_t toInt32() const { return __builtin_rintf(toFloat()); }
};
using fp16_t = tagFp16;

struct bfloat16 {
    struct from_bits_t {};
    uint16_t value = 0;

    bfloat16() = default;
    constexpr bfloat16(uint16_t bits, from_bits_t) : value(bits) {}
    template <class T>
    bfloat16(const T& number) : value(kl::host::ToHalfFloat(static_cast<float>(number), 8)) {}
    static constexpr from_bits_t from_bits() { return {}; }

    operator float() const { return kl::host::FromHalfFloat(value, 8); }
};

}  // namespace Ops::Base
