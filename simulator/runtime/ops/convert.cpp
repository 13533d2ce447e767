// Moves elements between their own type and the two that arithmetic is done in, float and int64_t.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "ops/rounding.h"

namespace kl {
namespace {

constexpr uint8_t kDefined[sizeof(Scalar)] = {};

template <class T>
T element(const uint8_t* data, size_t index)
{
    T value;
    std::memcpy(&value, data + index * sizeof(T), sizeof(T));
    return value;
}

template <class T>
void put(uint8_t* data, size_t index, T value)
{
    std::memcpy(data + index * sizeof(T), &value, sizeof(T));
}

uint8_t nibble(const uint8_t* data, size_t index) { return data[index / 2] >> (index % 2 * 4) & 15; }

void put_bits(Type type, uint8_t* data, size_t index, uint64_t bits)
{
    if (is_nibble(type)) {
        data[index / 2] = uint8_t(index % 2 ? (data[index / 2] & 15) | bits << 4 : bits & 15);
        return;
    }
    switch (size_of(type)) {
    case 1: return put(data, index, uint8_t(bits));
    case 2: return put(data, index, uint16_t(bits));
    case 4: return put(data, index, uint32_t(bits));
    default: return put(data, index, bits);
    }
}

template <class From, class To>
void widen_all(To* out, const uint8_t* data, size_t count)
{
    for (size_t i = 0; i < count; i++) out[i] = To(element<From>(data, i));
}

template <class To>
void widen_integers(To* out, const Input& in, size_t count)
{
    switch (in.type) {
    case Type::Bool:
    case Type::U8: return widen_all<uint8_t>(out, in.data, count);
    case Type::I8: return widen_all<int8_t>(out, in.data, count);
    case Type::I16: return widen_all<int16_t>(out, in.data, count);
    case Type::U16: return widen_all<uint16_t>(out, in.data, count);
    case Type::I32: return widen_all<int32_t>(out, in.data, count);
    case Type::U32: return widen_all<uint32_t>(out, in.data, count);
    case Type::I64: return widen_all<int64_t>(out, in.data, count);
    case Type::U64: return widen_all<uint64_t>(out, in.data, count);
    case Type::I4:
        for (size_t i = 0; i < count; i++) out[i] = To(widen_byte(Type::I4, nibble(in.data, i)));
        return;
    default: unsupported("on this element type");
    }
}

struct Range {
    int64_t lowest, highest;
};

Range range_of(Type type)
{
    if (type == Type::I4) return {-8, 7};
    if (type == Type::Bool) return {0, 1};
    const unsigned unused = 64 - 8 * size_of(type);
    const bool is_signed = type == Type::I8 || type == Type::I16 || type == Type::I32 || type == Type::I64;
    if (is_signed) return {INT64_MIN >> unused, INT64_MAX >> unused};
    return {0, unused ? int64_t(UINT64_MAX >> unused) : INT64_MAX};
}

template <class Real>
void narrow_to_integers(Type type, uint8_t* out, const Real* in, size_t count, Rounding rounding)
{
    const Range range = range_of(type);
    for (size_t i = 0; i < count; i++) {
        const double whole = round_to_integer(in[i], rounding.mode);
        int64_t value;
        if (whole > double(range.lowest) && whole < double(range.highest))
            value = int64_t(whole);
        else if (std::isnan(whole))
            value = 0;
        else if (rounding.saturate || std::isinf(whole))
            value = whole > 0 ? range.highest : range.lowest;
        else
            value = int64_t(uint64_t(__int128(std::fmod(whole, 0x1p64))));
        put_bits(type, out, i, uint64_t(value));
    }
}

bool rounds_to_nearest_even(RoundMode mode)
{
    return mode == RoundMode::CAST_RINT || mode == RoundMode::CAST_NONE || mode == RoundMode::UNKNOWN;
}

// For sources that a float cannot hold exactly.
void convert_wide(Type type, uint8_t* out, const Input& in, size_t count, Rounding rounding)
{
    for (size_t i = 0; i < count; i++) {
        long double value;
        if (in.type == Type::F64) {
            value = element<double>(in.data, i);
        } else {
            int64_t whole;
            widen(&whole, in.from(i), 1);
            value = in.type == Type::U64 ? static_cast<long double>(uint64_t(whole)) : whole;
        }
        const double real = double(value);
        if (type == Type::F64)
            put(out, i, real);
        else if (is_float(type))
            put_bits(type, out, i, encode_float(type, value, rounding));
        else
            narrow_to_integers(type, out + i * size_of(type), &real, 1, rounding);
    }
}

template <class Wide>
void convert_through(Type type, uint8_t* out, const Input& in, size_t count, Rounding rounding)
{
    static std::vector<Wide> wide;  // all of it at once, because a cast may widen in place
    if (wide.size() < count) wide.resize(count);
    widen(wide.data(), in, count);
    narrow(type, out, wide.data(), count, rounding);
}

}  // namespace

Input::Input(Type type, const Scalar& scalar)
    : type(type), data(reinterpret_cast<const uint8_t*>(&scalar.bits)), undefined(kDefined), repeated(true)
{
}

Input Input::from(size_t element) const
{
    if (repeated || !data) return *this;
    return {type, data + element * size_of(type), undefined + element * size_of(type)};
}

uint8_t Input::flags(size_t element) const
{
    if (!data) return 0;
    const uint8_t* first = from(element).undefined;
    uint8_t all = 0;
    for (unsigned i = 0; i < size_of(type); i++) all |= first[i];
    return all;
}

bool any_set(const uint8_t* bytes, size_t count)
{
    return count && (bytes[0] || std::memcmp(bytes, bytes + 1, count - 1) != 0);
}

void spread_flags(uint8_t* out, unsigned size, const Input& a, const Input& b, const Input& c, size_t count)
{
    const auto flagged = [count](const Input& in) {
        return in && any_set(in.undefined, (in.repeated ? 1 : count) * size_of(in.type));
    };
    if (!flagged(a) && !flagged(b) && !flagged(c)) {
        std::memset(out, 0, count * size);
        return;
    }
    static std::vector<uint8_t> flags;  // `out` may overlap an input of another width
    flags.resize(count);
    for (size_t i = 0; i < count; i++) flags[i] = a.flags(i) | b.flags(i) | c.flags(i);
    for (size_t i = 0; i < count; i++) {
        for (unsigned byte = 0; byte < size; byte++) out[i * size + byte] = flags[i];
    }
}

void widen(float* out, const Input& in, size_t count)
{
    const size_t distinct = in.repeated ? 1 : count;
    switch (in.type) {
    case Type::F32: std::memcpy(out, in.data, distinct * sizeof(float)); break;
    case Type::F16: widen_all<half>(out, in.data, distinct); break;
    case Type::BF16: widen_all<bfloat16_t>(out, in.data, distinct); break;
    case Type::E4M3:
    case Type::E5M2:
    case Type::E8M0:
    case Type::HiF8:
        for (size_t i = 0; i < distinct; i++) out[i] = widen_byte(in.type, in.data[i]);
        break;
    case Type::E2M1:
    case Type::E1M2:
        for (size_t i = 0; i < distinct; i++) out[i] = widen_byte(in.type, nibble(in.data, i));
        break;
    default: widen_integers(out, in, distinct);
    }
    if (in.repeated) std::fill(out + 1, out + count, out[0]);
}

void widen(int64_t* out, const Input& in, size_t count)
{
    widen_integers(out, in, in.repeated ? 1 : count);
    if (in.repeated) std::fill(out + 1, out + count, out[0]);
}

void narrow(Type type, uint8_t* out, const float* in, size_t count, Rounding rounding)
{
    const bool plain = rounds_to_nearest_even(rounding.mode) && !rounding.saturate;
    if (type == Type::F32) {
        std::memcpy(out, in, count * sizeof(float));
    } else if (type == Type::F16 && plain) {
        for (size_t i = 0; i < count; i++) put(out, i, Binary16::narrow(in[i]));
    } else if (type == Type::BF16 && plain) {
        for (size_t i = 0; i < count; i++) put(out, i, Brain16::narrow(in[i]));
    } else if (type == Type::F64) {
        for (size_t i = 0; i < count; i++) put(out, i, double(in[i]));
    } else if (type == Type::Opaque) {
        unsupported("on this element type");
    } else if (is_float(type)) {
        for (size_t i = 0; i < count; i++) put_bits(type, out, i, encode_float(type, in[i], rounding));
    } else {
        narrow_to_integers(type, out, in, count, rounding);
    }
}

void narrow(Type type, uint8_t* out, const int64_t* in, size_t count, Rounding rounding)
{
    const Range range = range_of(type);
    const bool clamp = rounding.saturate && size_of(type) < 8;
    for (size_t i = 0; i < count; i++) {
        put_bits(type, out, i, uint64_t(clamp ? std::clamp(in[i], range.lowest, range.highest) : in[i]));
    }
}

void convert(Type type, Bytes out, const Input& in, size_t count, Rounding rounding)
{
    if (is_nibble(type) || is_nibble(in.type)) {
        // Flags belong to bytes, so they follow pairs of elements.
        const auto pair = [](Type of) { return is_nibble(of) ? Type::U8 : size_of(of) == 2 ? Type::U32 : Type::U64; };
        const Input pairs(pair(in.type), in.data, in.undefined);
        spread_flags(out.undefined, size_of(pair(type)), pairs, {}, {}, count / 2);
        if (count % 2) std::memset(out.undefined + count / 2 * size_of(pair(type)), 0, size_of(type));
    } else {
        spread_flags(out.undefined, size_of(type), in, {}, {}, count);
    }
    if (is_complex(type) || is_complex(in.type))
        return compute_complex(Op::Move, type, out.data, in, {}, count, rounding);
    const bool fits_float = size_of(in.type) < 4 || in.type == Type::F32;
    const bool rounds_once = rounds_to_nearest_even(rounding.mode) && (type == Type::F32 || type == Type::F16);
    if (!is_float(type) && !is_float(in.type)) {
        convert_through<int64_t>(type, out.data, in, count, rounding);
    } else if (fits_float || (rounds_once && in.type != Type::F64)) {
        convert_through<float>(type, out.data, in, count, rounding);
    } else {
        convert_wide(type, out.data, in, count, rounding);
    }
}

Scalar convert_scalar(Type to, Type from, Scalar value, RoundMode mode)
{
    Scalar result;
    uint8_t flags[sizeof result];
    convert(to, {reinterpret_cast<uint8_t*>(&result.bits), flags}, Input(from, value), 1, {mode, !is_float(to)});
    return result;
}

}  // namespace kl
