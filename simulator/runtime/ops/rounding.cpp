#include "ops/rounding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace kl {
namespace {

float decode_minifloat(unsigned magnitude, int mantissa_bits, int bias)
{
    const int exponent = int(magnitude >> mantissa_bits), hidden = 1 << mantissa_bits;
    const int mantissa = int(magnitude) & (hidden - 1);
    return std::ldexp(float(exponent ? hidden + mantissa : mantissa), std::max(exponent, 1) - bias - mantissa_bits);
}

// A prefix code gives the exponent's width; the exponent is sign and magnitude, with its leading 1 hidden.
float decode_hifloat(unsigned magnitude)
{
    if (magnitude == 0x6f) return INFINITY;
    if (magnitude < 8) return magnitude ? std::ldexp(1.0f, int(magnitude) - 23) : 0.0f;
    const int width = magnitude >= 32 ? int(magnitude >> 5) + 1 : magnitude >= 16;
    const int mantissa_bits = std::min(3, 5 - width);
    int exponent = 0;
    if (width) {
        const int field = int(magnitude >> mantissa_bits), leading = 1 << (width - 1);
        exponent = (leading | (field & (leading - 1))) * (field & leading ? -1 : 1);
    }
    const unsigned hidden = 1u << mantissa_bits;
    return std::ldexp(float(hidden | (magnitude & (hidden - 1))), exponent - mantissa_bits);
}

float decode_byte(Type type, unsigned bits)
{
    const unsigned sign_bit = is_nibble(type) ? 8 : 128, magnitude = bits & (sign_bit - 1);
    const float sign = bits & sign_bit ? -1.0f : 1.0f;
    switch (type) {
    case Type::E4M3: return magnitude == 0x7f ? NAN : sign * decode_minifloat(magnitude, 3, 7);
    case Type::E5M2: return Binary16::widen(uint16_t(bits << 8));
    case Type::E8M0: return bits == 0xff ? NAN : std::ldexp(1.0f, int(bits) - 127);
    case Type::HiF8: return bits == 0x80 ? NAN : sign * decode_hifloat(magnitude);
    case Type::E2M1: return sign * decode_minifloat(magnitude, 1, 1);
    default: return sign * decode_minifloat(magnitude, 2, 1);
    }
}

struct Code {
    float value;
    uint32_t bits;
};

struct ByteFormat {
    std::array<float, 256> values;
    std::vector<Code> ladder;  // the finite magnitudes, ascending

    explicit ByteFormat(Type type)
    {
        for (unsigned bits = 0; bits < 256; bits++) values[bits] = decode_byte(type, bits);
        for (unsigned bits = 0; bits < (is_nibble(type) ? 8u : 128u); bits++) {
            if (std::isfinite(values[bits])) ladder.push_back({values[bits], bits});
        }
        std::sort(ladder.begin(), ladder.end(), [](Code a, Code b) { return a.value < b.value; });
    }
};

const ByteFormat& byte_format(Type type)
{
    static const ByteFormat formats[] = {ByteFormat(Type::E4M3), ByteFormat(Type::E5M2), ByteFormat(Type::E8M0),
                                         ByteFormat(Type::HiF8), ByteFormat(Type::E2M1), ByteFormat(Type::E1M2)};
    return formats[int(type) - int(Type::E4M3)];
}

struct Specials {
    uint32_t sign, largest, overflow, nan;
    long double past_largest;  // the value that the next code would have
};

Specials specials(Type type)
{
    switch (type) {
    case Type::F32: return {0x80000000, 0x7f7fffff, 0x7f800000, 0x7fc00000, 0x1p128L};
    case Type::BF16: return {0x8000, 0x7f7f, 0x7f80, 0x7fc0, 0x1p128L};
    case Type::F16: return {0x8000, 0x7bff, 0x7c00, 0x7e00, 65536};
    case Type::E4M3: return {0x80, 0x7e, 0x7f, 0x7f, 480};
    case Type::E5M2: return {0x80, 0x7b, 0x7c, 0x7f, 65536};
    case Type::HiF8: return {0x80, 0x6e, 0x6f, 0x80, 49152};
    case Type::E2M1: return {8, 7, 7, 0, 8};
    default: return {8, 7, 7, 0, 2};
    }
}

// The last code not above `magnitude`, and the one after it.
std::array<Code, 2> neighbours(Type type, long double magnitude, const Specials& special)
{
    if (size_of(type) == 1) {
        const std::vector<Code>& ladder = byte_format(type).ladder;
        const auto above = std::upper_bound(ladder.begin(), ladder.end(), magnitude,
                                            [](long double value, Code code) { return value < code.value; });
        return {above[-1], above == ladder.end() ? Code{INFINITY, special.overflow} : *above};
    }
    const auto code = [type](uint32_t bits) {
        if (type == Type::F32) return Code{float_from(bits), bits};
        return Code{type == Type::F16 ? Binary16::widen(uint16_t(bits)) : Brain16::widen(uint16_t(bits)), bits};
    };
    const float near = float(magnitude);
    uint32_t bits = type == Type::F32   ? bits_of(near)
                    : type == Type::F16 ? Binary16::narrow(near)
                                        : Brain16::narrow(near);
    if (code(bits).value > magnitude) bits--;
    return {code(bits), code(bits + 1)};
}

bool rounds_away(RoundMode mode, bool negative, long double down, long double up, bool lower_is_odd)
{
    if (down == 0) return false;
    switch (mode) {
    case RoundMode::CAST_FLOOR: return negative;
    case RoundMode::CAST_CEIL: return !negative;
    case RoundMode::CAST_TRUNC: return false;
    case RoundMode::CAST_ODD: return !lower_is_odd;
    case RoundMode::CAST_ROUND: return up <= down;
    case RoundMode::CAST_HYBRID: unsupported("with stochastic rounding (CAST_HYBRID)");
    default: return up < down || (up == down && lower_is_odd);
    }
}

}  // namespace

uint32_t encode_float(Type type, long double value, Rounding rounding)
{
    if (type == Type::E8M0) return std::isnan(value) ? 0xff : std::min(bits_of(float(value)) >> 23 & 0xff, 0xfeu);
    const Specials special = specials(type);
    const bool saturate = rounding.saturate && type != Type::F32, negative = std::signbit(value);
    if (std::isnan(value)) return saturate ? 0 : special.nan;
    const long double magnitude = std::fabs(value);
    uint32_t bits = special.overflow;
    if (std::isfinite(magnitude)) {
        const auto [lower, upper] = neighbours(type, magnitude, special);
        const long double up = (std::isinf(upper.value) ? special.past_largest : upper.value) - magnitude;
        bits =
            rounds_away(rounding.mode, negative, magnitude - lower.value, up, lower.bits & 1) ? upper.bits : lower.bits;
    }
    if (saturate && bits == special.overflow) bits = special.largest;
    const bool unsigned_zero = type == Type::HiF8 && bits == 0;
    return negative && !unsigned_zero ? bits | special.sign : bits;
}

float widen_byte(Type type, uint8_t bits)
{
    return type == Type::I4 ? float(int8_t(bits << 4) >> 4) : byte_format(type).values[bits];
}

uint8_t narrow_to_byte(Type type, float value)
{
    if (type == Type::I4) return uint8_t(int(value) & 15);
    return uint8_t(encode_float(type, value, {type == Type::HiF8 ? RoundMode::CAST_ROUND : RoundMode::CAST_RINT}));
}

}  // namespace kl
