// Lane-wise arithmetic, comparisons and reductions.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/settings.h"
#include "ops/lanes.h"
#include "ops/orderless.h"

namespace kl {
namespace {

// Loops of a fixed length are the ones that the compiler vectorises.
constexpr size_t kChunk = 64;

template <class T>
struct Chunk {
    T a[kChunk], b[kChunk], c[kChunk];

    void load(const Input& first, const Input& second, const Input& third, size_t start, size_t count)
    {
        if (count < kChunk) *this = {};
        widen(a, first.from(start), count);
        if (second) widen(b, second.from(start), count);
        if (third) widen(c, third.from(start), count);
    }
};

// NaN wins, and +0 is above -0.
float maximum(float a, float b)
{
    if (a == b) return float_from(bits_of(a) & bits_of(b));
    return a > b || a != a ? a : b;
}
float minimum(float a, float b) { return -maximum(-a, -b); }
float relu(float a) { return a <= 0 ? 0.0f : a; }
float times_sigmoid(float a, float of) { return a / (1 + std::exp(-of)); }

// The vendor's quadratic approximation.
float fast_gelu_v2(float a)
{
    const float below_limit = std::min(std::fabs(0.7071f * a), 1.769f) - 1.769f;
    return a * (std::copysign(0.5f - 0.1444f * below_limit * below_limit, a) + 0.5f);
}

// Reflects to the right half-plane, climbs to where the asymptotic series is accurate, and sums that.
double digamma(double a)
{
    if (a == 0) return -1 / a;
    if (a < 0) return a == std::floor(a) ? NAN : digamma(1 - a) - M_PI / std::tan(M_PI * (a - std::floor(a)));
    double climbed = 0;
    for (; a < 10; a++) climbed += 1 / a;
    const double small = 1 / (a * a);
    return std::log(a) - 0.5 / a - small * (1.0 / 12 - small * (1.0 / 120 - small / 252)) - climbed;
}

#define EACH_LANE(result) \
    for (size_t i = 0; i < kChunk; i++) { \
        [[maybe_unused]] const auto a = lanes.a[i], b = lanes.b[i], c = lanes.c[i]; \
        lanes.a[i] = result; \
    } \
    return

template <class T>
void apply_logic(Op op, Chunk<T>& lanes, const char* elements)
{
    switch (op) {
    case Op::LogicalNot: EACH_LANE(!a);
    case Op::LogicalAnd: EACH_LANE(a && b);
    case Op::LogicalOr: EACH_LANE(a || b);
    case Op::LogicalXor: EACH_LANE(!a != !b);
    default:
        if (!is_refused()) unsupported(elements);
        EACH_LANE(a);
    }
}

void apply_orderless(Op op, Type type, Chunk<float>& lanes)
{
    using orderless::add, orderless::multiply_add;
    switch (op) {
    case Op::Add: EACH_LANE(add(type, a, b));
    case Op::Sub: EACH_LANE(add(type, a, -b));
    case Op::AbsSub: EACH_LANE(std::fabs(add(type, a, -b)));
    case Op::ExpSub: EACH_LANE(std::exp(add(type, a, -b)));
    case Op::AddRelu: EACH_LANE(relu(add(type, a, b)));
    case Op::SubRelu: EACH_LANE(relu(add(type, a, -b)));
    case Op::MulAdd: EACH_LANE(multiply_add(type, a, b, c));
    default: EACH_LANE(relu(multiply_add(type, a, b, c)));
    }
}

bool adds(Op op)
{
    return op == Op::Add || op == Op::Sub || op == Op::AbsSub || op == Op::ExpSub || op == Op::AddRelu ||
           op == Op::SubRelu || op == Op::MulAdd || op == Op::MulAddRelu;
}

void apply(Op op, Type type, Chunk<float>& lanes)
{
    if (adds(op) && settings().orderlessSums) return apply_orderless(op, type, lanes);
    switch (op) {
    case Op::Move: return;
    case Op::Abs: EACH_LANE(std::fabs(a));
    case Op::Neg: EACH_LANE(-a);
    case Op::Relu: EACH_LANE(relu(a));
    case Op::Sign: EACH_LANE(float((a > 0) - (a < 0)));
    case Op::Exp: EACH_LANE(std::exp(a));
    case Op::Ln: EACH_LANE(std::log(a));
    case Op::Log2: EACH_LANE(std::log2(a));
    case Op::Log10: EACH_LANE(std::log10(a));
    case Op::Sqrt: EACH_LANE(std::sqrt(a));
    case Op::Rsqrt: EACH_LANE(1 / std::sqrt(a));
    case Op::Reciprocal: EACH_LANE(1 / a);
    case Op::Rint: EACH_LANE(std::rint(a));
    case Op::Floor: EACH_LANE(std::floor(a));
    case Op::Ceil: EACH_LANE(std::ceil(a));
    case Op::Round: EACH_LANE(std::round(a));
    case Op::Trunc: EACH_LANE(std::trunc(a));
    case Op::Frac: EACH_LANE(a - std::trunc(a));
    case Op::Sin: EACH_LANE(std::sin(a));
    case Op::Cos: EACH_LANE(std::cos(a));
    case Op::Tan: EACH_LANE(std::tan(a));
    case Op::Asin: EACH_LANE(std::asin(a));
    case Op::Acos: EACH_LANE(std::acos(a));
    case Op::Atan: EACH_LANE(std::atan(a));
    case Op::Sinh: EACH_LANE(std::sinh(a));
    case Op::Cosh: EACH_LANE(std::cosh(a));
    case Op::Tanh: EACH_LANE(std::tanh(a));
    case Op::Asinh: EACH_LANE(std::asinh(a));
    case Op::Acosh: EACH_LANE(std::acosh(a));
    case Op::Atanh: EACH_LANE(std::atanh(a));
    case Op::Erf: EACH_LANE(std::erf(a));
    case Op::Erfc: EACH_LANE(std::erfc(a));
    case Op::Lgamma: EACH_LANE(std::lgamma(a));
    case Op::Digamma: EACH_LANE(float(digamma(a)));
    case Op::IsNan: EACH_LANE(std::isnan(a));
    case Op::IsInf: EACH_LANE(std::isinf(a));
    case Op::IsFinite: EACH_LANE(std::isfinite(a));
    case Op::Sigmoid: EACH_LANE(times_sigmoid(1, a));
    case Op::Gelu: EACH_LANE(times_sigmoid(a, 1.5957691f * (a + 0.044715f * a * a * a)));
    case Op::FastGelu: EACH_LANE(times_sigmoid(a, 1.702f * a));
    case Op::FastGeluV2: EACH_LANE(fast_gelu_v2(a));
    case Op::Swish: EACH_LANE(times_sigmoid(a, a * b));
    case Op::Add: EACH_LANE(a + b);
    case Op::Sub: EACH_LANE(a - b);
    case Op::Mul: EACH_LANE(a * b);
    case Op::Div: EACH_LANE(a / b);
    case Op::Max: EACH_LANE(maximum(a, b));
    case Op::Min: EACH_LANE(minimum(a, b));
    case Op::LeakyRelu: EACH_LANE(a < 0 ? a * b : a);
    case Op::AbsSub: EACH_LANE(std::fabs(a - b));
    case Op::ExpSub: EACH_LANE(std::exp(a - b));
    case Op::AddRelu: EACH_LANE(relu(a + b));
    case Op::SubRelu: EACH_LANE(relu(a - b));
    case Op::Power: EACH_LANE(std::pow(a, b));
    case Op::Fmod: EACH_LANE(std::fmod(a, b));
    case Op::Hypot: EACH_LANE(std::hypot(a, b));
    case Op::MulAdd: EACH_LANE(std::fma(a, b, c));
    case Op::MulAddRelu: EACH_LANE(relu(std::fma(a, b, c)));
    default: apply_logic(op, lanes, "on floating-point elements");
    }
}

int64_t power(uint64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != ~uint64_t{0}) return 0;
    uint64_t result = 1;
    for (uint64_t left = uint64_t(exponent); left; left >>= 1, base *= base) {
        if (left & 1) result *= base;
    }
    return int64_t(result);
}

void apply(Op op, Type type, Chunk<int64_t>& lanes)
{
    const uint64_t bits = 8 * size_of(type);
    const auto wrap = [](int64_t value) { return uint64_t(value); };
    const auto exact = [type](int64_t value) {
        return type == Type::U64 ? __int128(uint64_t(value)) : __int128(value);
    };
    switch (op) {
    case Op::Move: return;
    case Op::Abs: EACH_LANE(exact(a) < 0 ? -wrap(a) : wrap(a));
    case Op::Neg: EACH_LANE(-wrap(a));
    case Op::Relu: EACH_LANE(exact(a) < 0 ? 0 : a);
    case Op::Sign: EACH_LANE((exact(a) > 0) - (exact(a) < 0));
    case Op::Add: EACH_LANE(wrap(a) + wrap(b));
    case Op::Sub: EACH_LANE(wrap(a) - wrap(b));
    case Op::Mul: EACH_LANE(wrap(a) * wrap(b));
    case Op::MulHigh: EACH_LANE(int64_t(static_cast<unsigned __int128>(exact(a)) * exact(b) >> bits));
    case Op::Div: EACH_LANE(b ? int64_t(exact(a) / exact(b)) : -1);
    case Op::Max: EACH_LANE(exact(a) > exact(b) ? a : b);
    case Op::Min: EACH_LANE(exact(a) < exact(b) ? a : b);
    case Op::ShiftLeft: EACH_LANE(wrap(b) >= bits ? 0 : wrap(a) << b);
    case Op::ShiftRight: EACH_LANE(int64_t(exact(a) >> std::min(wrap(b), bits)));
    case Op::ShiftRightRounded: EACH_LANE(int64_t(((exact(a) * 2 >> std::min(wrap(b), bits)) + 1) >> 1));
    case Op::AbsSub: EACH_LANE(exact(a) < exact(b) ? wrap(b) - wrap(a) : wrap(a) - wrap(b));
    case Op::AddRelu: EACH_LANE(std::max<int64_t>(wrap(a) + wrap(b), 0));
    case Op::SubRelu: EACH_LANE(std::max<int64_t>(wrap(a) - wrap(b), 0));
    case Op::Power: EACH_LANE(power(a, b));
    case Op::MulAdd: EACH_LANE(wrap(a) * wrap(b) + wrap(c));
    default: apply_logic(op, lanes, "on integer elements");
    }
}

template <class T>
void compute_as(Op op, Type type, uint8_t* out, const Input& a, const Input& b, const Input& c, size_t count,
                Rounding rounding)
{
    static Chunk<T> lanes;
    for (size_t start = 0; start < count; start += kChunk) {
        const size_t length = std::min(kChunk, count - start);
        lanes.load(a, b, c, start, length);
        apply(op, a.type, lanes);
        narrow(type, out + start * size_of(type), lanes.a, length, rounding);
    }
}

// A carry only moves up, so the low bytes of a sum are defined if those of its terms are. Kernels add masks of bits so.
void carry_flags(uint8_t* out, unsigned size, const Input& a, const Input& b, size_t count)
{
    const auto flagged = [&](const Input& in) { return any_set(in.undefined, (in.repeated ? 1 : count) * size); };
    if (!flagged(a) && !flagged(b)) return void(std::memset(out, 0, count * size));
    for (size_t i = 0; i < count; i++) {
        const uint8_t *x = a.from(i).undefined, *y = b.from(i).undefined;
        for (unsigned byte = 0, flags = 0; byte < size; byte++) out[i * size + byte] = flags |= x[byte] | y[byte];
    }
}

// Works on bytes, so that masking an undefined byte with a constant defines it.
void compute_bitwise(Op op, unsigned size, Bytes out, const Input& a, const Input& b, size_t count)
{
    for (size_t i = 0; i < count * size; i++) {
        const size_t at_a = a.repeated ? i % size : i, at_b = b.repeated ? i % size : i;
        const uint8_t x = a.data[at_a], x_flags = a.undefined[at_a];
        const uint8_t y = b ? b.data[at_b] : 0xff, y_flags = b ? b.undefined[at_b] : 0;
        const uint8_t dominant = op == Op::And ? 0 : 0xff;
        const bool decided = op == Op::And || op == Op::Or ? (x == dominant && !x_flags) || (y == dominant && !y_flags)
                                                           : a.data == b.data;
        out.data[i] = op == Op::And ? x & y : op == Op::Or ? x | y : x ^ y;
        out.undefined[i] = decided ? 0 : x_flags | y_flags;
    }
}

void fill(uint8_t* out, const uint8_t* element, unsigned size, size_t count)
{
    std::memmove(out, element, size);
    for (size_t done = size, total = size * count; done < total; done *= 2) {
        std::memcpy(out + done, out, std::min(done, total - done));
    }
}

template <class T>
bool holds(CMPMODE mode, T a, T b)
{
    switch (mode) {
    case CMPMODE::LT: return a < b;
    case CMPMODE::GT: return a > b;
    case CMPMODE::EQ: return a == b;
    case CMPMODE::LE: return a <= b;
    case CMPMODE::GE: return a >= b;
    default: return a != b;
    }
}

template <class T, class Ordered>
void compare_as(CMPMODE mode, uint8_t* out, const Input& a, const Input& b, size_t count)
{
    static Chunk<T> lanes;
    for (size_t start = 0; start < count; start += kChunk) {
        const size_t length = std::min(kChunk, count - start);
        lanes.load(a, b, {}, start, length);
        for (size_t i = 0; i < length; i++) out[start + i] = holds<Ordered>(mode, lanes.a[i], lanes.b[i]);
    }
}

float add(Type type, float a, float b)
{
    static const bool is_orderless = settings().orderlessSums;
    if (is_orderless) return orderless::add(type, a, b);
    if (type == Type::F32) return a + b;
    const float exact = a + b;
    uint16_t bits;
    narrow(type, reinterpret_cast<uint8_t*>(&bits), &exact, 1, arithmetic_rounding(type));
    return type == Type::F16 ? Binary16::widen(bits) : Brain16::widen(bits);
}
int64_t add(Type, int64_t a, int64_t b) { return int64_t(uint64_t(a) + uint64_t(b)); }

bool beats(bool largest, Type, float value, float best)
{
    return best == best && bits_of(largest ? maximum(value, best) : minimum(value, best)) != bits_of(best);
}
bool beats(bool largest, Type type, int64_t value, int64_t best)
{
    const CMPMODE mode = largest ? CMPMODE::GT : CMPMODE::LT;
    return type == Type::U64 ? holds<uint64_t>(mode, value, best) : holds(mode, value, best);
}

template <class T>
Reduction reduce_as(ReduceType kind, Type type, const Input& in, const uint8_t* active, size_t count)
{
    static std::vector<T> values;
    values.resize(count + 1);
    widen(values.data(), in, count);
    Reduction result;
    uint8_t* out = reinterpret_cast<uint8_t*>(&result.value.bits);
    if (kind == ReduceType::SUM) {
        for (size_t i = 0; active && i < count; i++) values[i] = active[i] ? values[i] : 0;
        for (; count > 1; count = (count + 1) / 2) {
            values[count] = 0;
            for (size_t i = 0; 2 * i < count; i++) values[i] = add(type, values[2 * i], values[2 * i + 1]);
        }
        narrow(type, out, values.data(), 1, {});
        return result;
    }
    const bool largest = kind == ReduceType::MAX;
    size_t best = count;
    for (size_t i = 0; i < count; i++) {
        if ((!active || active[i]) && (best == count || beats(largest, type, values[i], values[best]))) best = i;
    }
    if (best == count) {
        const float identity = largest ? -INFINITY : INFINITY;
        narrow(type, out, &identity, 1, {});
    } else {
        narrow(type, out, &values[best], 1, {});
        result.index = uint32_t(best);
    }
    return result;
}

}  // namespace

void compute(Op op, Type type, Bytes out, const Input& a, const Input& b, const Input& c, size_t count,
             Rounding rounding)
{
    const unsigned size = size_of(type);
    if (type == Type::Opaque) unsupported("on this element type");
    if (count == 0) return;
    if (op == Op::Move && a.type == type && a.repeated) {
        fill(out.data, a.data, size, count);
        fill(out.undefined, a.undefined, size, count);
    } else if (op == Op::Move && a.type == type) {
        std::memmove(out.data, a.data, count * size);
        std::memmove(out.undefined, a.undefined, count * size);
    } else if (op == Op::And || op == Op::Or || op == Op::Xor || op == Op::Not) {
        compute_bitwise(op, size, out, a, b, count);
    } else {
        const bool wraps = !is_float(type) && !is_complex(type) && !rounding.saturate;
        if (wraps && (op == Op::Add || op == Op::Sub) && a.type == type && b.type == type)
            carry_flags(out.undefined, size, a, b, count);
        else
            spread_flags(out.undefined, size, a, b, c, count);
        if (is_complex(a.type) || is_complex(type))
            compute_complex(op, type, out.data, a, b, count, rounding);
        else if (is_float(a.type) || is_float(type))
            compute_as<float>(op, type, out.data, a, b, c, count, rounding);
        else
            compute_as<int64_t>(op, type, out.data, a, b, c, count, rounding);
    }
}

void compare(CMPMODE mode, Bytes out, const Input& a, const Input& b, size_t count)
{
    spread_flags(out.undefined, 1, a, b, {}, count);
    if (is_float(a.type))
        compare_as<float, float>(mode, out.data, a, b, count);
    else if (a.type == Type::U64)
        compare_as<int64_t, uint64_t>(mode, out.data, a, b, count);
    else
        compare_as<int64_t, int64_t>(mode, out.data, a, b, count);
}

Reduction reduce(ReduceType kind, Type type, const Input& in, const uint8_t* active, size_t count)
{
    Reduction result = is_float(type) ? reduce_as<float>(kind, type, in, active, count)
                                      : reduce_as<int64_t>(kind, type, in, active, count);
    if (any_set(in.undefined, count * size_of(in.type))) {
        for (size_t i = 0; i < count; i++) result.undefined |= !active || active[i] ? in.flags(i) : 0;
    }
    return result;
}

}  // namespace kl
