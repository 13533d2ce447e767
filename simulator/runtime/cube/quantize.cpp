#include "cube/quantize.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/copy_limits.h"
#include "core/elements.h"
#include "ops/lanes.h"

namespace kl::cube {
namespace {

struct Conversion {
    QuantMode_t withOneFactor, withColumnFactors;
    Type from, to;
    bool isOn910b;
};
constexpr Conversion kConversions[] = {
    {F322F16, F322F16, Type::F32, Type::F16, true},
    {F322BF16, F322BF16, Type::F32, Type::BF16, true},
    {DEQF16, VDEQF16, Type::I32, Type::F16, true},
    {REQ8, VREQ8, Type::I32, Type::I8, true},
    {QF322B8_PRE, VQF322B8_PRE, Type::F32, Type::I8, true},
    {QF322FP8_PRE, VQF322FP8_PRE, Type::F32, Type::E4M3, false},
    {QF322HIF8_PRE, VQF322HIF8_PRE, Type::F32, Type::HiF8, false},
    {QF322HIF8_PRE_HYBRID, VQF322HIF8_PRE_HYBRID, Type::F32, Type::HiF8, false},
    {QS322BF16_PRE, VQS322BF16_PRE, Type::I32, Type::BF16, false},
    {QF322F16_PRE, VQF322F16_PRE, Type::F32, Type::F16, false},
    {QF322BF16_PRE, VQF322BF16_PRE, Type::F32, Type::BF16, false},
    {QF322F32_PRE, VQF322F32_PRE, Type::F32, Type::F32, false},
};

const Conversion* Find(QuantMode_t mode)
{
    for (const Conversion& each : kConversions) {
        if (each.withOneFactor == mode || each.withColumnFactors == mode) return &each;
    }
    return nullptr;
}

// A factor's word holds, from the lowest bit: a float of which 19 bits count, a shift, whether to shift, an offset
// and whether the result is signed.
struct Factor {
    uint64_t word;

    float scale() const { return float_from(static_cast<uint32_t>(word) >> 13 << 13); }
    int shift() const { return word >> 36 & 1 && Architecture() != 3510 ? (word >> 32 & 15) + 1 : 0; }
    int offset() const { return static_cast<int>((word >> 37 & 511) ^ 256) - 256; }
    bool isSigned() const { return word >> 46 & 1; }
};

float SumAt(Type type, const uint8_t* sums, size_t index, Factor factor)
{
    int32_t bits;
    std::memcpy(&bits, sums + index * sizeof bits, sizeof bits);
    if (type == Type::F32) return float_from(bits);
    return factor.shift() ? std::clamp(bits >> factor.shift(), INT16_MIN, INT16_MAX) : bits;
}

uint8_t ToByte(float value, Factor factor)
{
    const int whole = static_cast<int>(std::nearbyint(std::isnan(value) ? 0 : std::clamp(value, -256.0f, 255.0f)));
    return factor.isSigned() ? std::clamp(whole + factor.offset(), -128, 127)
                             : std::clamp(whole + factor.offset(), 0, 255);
}

}  // namespace

QuantMode_t ModeFor(Type from, Type to, bool isScaled)
{
    for (const Conversion& each : kConversions) {
        const bool fits = each.from == from && each.to == (to == Type::U8 ? Type::I8 : to);
        if (fits && isScaled == (each.withOneFactor != each.withColumnFactors)) return each.withColumnFactors;
    }
    return NoQuant;
}

bool TakesColumnFactors(QuantMode_t mode)
{
    const Conversion* conversion = Find(mode);
    return conversion && conversion->withOneFactor != mode;
}

bool RequireConversion(QuantMode_t mode, Type from, Type to)
{
    const Conversion* conversion = Find(mode);
    if (mode != NoQuant && conversion == nullptr) NotSimulated("this quantisation mode", LatestSite());
    if (conversion && !conversion->isOn910b) Require950("this quantisation mode");
    const Type result = to == Type::U8 ? Type::I8 : to;
    if (conversion ? conversion->from == from && conversion->to == result : size_of(from) == 4 && size_of(to) == 4)
        return true;
    Report(Fault::InvalidArgument, "stores %s as %s, but its quantPre %s", NameOf(from), NameOf(to),
           conversion ? "is for other types" : "is NoQuant");
    return false;
}

void Quantize(QuantMode_t mode, bool relu, const uint64_t* factors, Type from, Bytes sums, size_t count, Type to,
              Bytes out)
{
    if (mode == NoQuant) {
        std::memcpy(out.data, sums.data, count * sizeof(float));
        std::memcpy(out.undefined, sums.undefined, count * sizeof(float));
        // Both kinds of sum have their sign in the top bit.
        for (size_t i = 0; relu && i < count; i++)
            reinterpret_cast<int32_t*>(out.data)[i] &= ~(reinterpret_cast<int32_t*>(out.data)[i] >> 31);
        return;
    }
    const bool scales = mode != F322F16 && mode != F322BF16, byColumn = TakesColumnFactors(mode);
    static std::vector<float> values;
    values.resize(count);
    for (size_t i = 0; i < count; i++) {
        const Factor factor{scales ? factors[byColumn ? i : 0] : bits_of(1)};
        const float sum = SumAt(from, sums.data, i, factor);
        values[i] = relu && sum < 0 ? 0 : sum * factor.scale();
        if (is_float(to)) continue;
        out.data[i] = ToByte(values[i], factor);
        out.undefined[i] = sums.undefined[i * sizeof(float)];
    }
    if (!is_float(to)) return;
    const bool isHybrid = mode == QF322HIF8_PRE_HYBRID || mode == VQF322HIF8_PRE_HYBRID;
    const RoundMode rounding = isHybrid           ? RoundMode::CAST_HYBRID
                               : to == Type::HiF8 ? RoundMode::CAST_ROUND
                                                  : RoundMode::CAST_RINT;
    const Input input{Type::F32, reinterpret_cast<const uint8_t*>(values.data()), sums.undefined};
    convert(to, out, input, count, {rounding, to != Type::F32 && cast_saturates(to)});
}

}  // namespace kl::cube
