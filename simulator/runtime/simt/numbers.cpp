// The math that the C library lacks, and conversions.
#include <cmath>
#include <cstring>

#include "kernlint/numbers/operation.h"
#include "kernlint/simt/conversions.h"
#include "ops/rounding.h"

namespace kl::simt {
namespace {

using AscendC::RoundMode;

constexpr double kPi = 3.14159265358979323846;

float AsFloat(Type type, Scalar value)
{
    if (type == Type::F32) return float_from(value.bits);
    return type == Type::F16 ? Binary16::widen(value.bits) : Brain16::widen(value.bits);
}

Scalar FromFloat(Type type, float value)
{
    return {type == Type::F32 ? bits_of(value) : type == Type::F16 ? Binary16::narrow(value) : Brain16::narrow(value)};
}

}  // namespace

Scalar Convert(Type to, Type from, Scalar value, RoundMode mode, bool saturates)
{
    if (to == from) return is_float(to) ? FromFloat(to, float(round_to_integer(AsFloat(from, value), mode))) : value;
    const Scalar result = convert_scalar(to, from, value, mode);
    if (!saturates || (to != Type::F16 && to != Type::BF16)) return result;
    // The largest finite value lies just below infinity.
    return std::isnan(AsFloat(to, result)) ? Scalar{} : Scalar{result.bits - std::isinf(AsFloat(to, result))};
}

double SinPi(double x)
{
    const double reduced = std::remainder(x, 2.0);
    return std::fabs(reduced) == 1 ? std::copysign(0.0, x) : std::sin(kPi * reduced);
}

double CosPi(double x) { return SinPi(0.5 - std::fabs(std::remainder(x, 2.0))); }

double ErfcInverse(double x)
{
    if (!(x > 0 && x < 2)) return x == 0 ? INFINITY : x == 2 ? -INFINITY : NAN;
    if (x >= 1) return x == 1 ? 0 : -ErfcInverse(2 - x);
    // Newton's method on the logarithm, which is concave, from a start above the root.
    double root = std::sqrt(-std::log(x));
    for (int step = 0; step < 8; step++) {
        const double value = std::erfc(root);
        root += std::log(value / x) * value * std::exp(root * root) * std::sqrt(kPi) / 2;
    }
    return root;
}

double ScaledErfc(double x)
{
    return x > 25 ? (1 - 0.5 / (x * x) + 0.75 / (x * x * x * x)) / (x * std::sqrt(kPi)) : std::exp(x * x) * std::erfc(x);
}

double BesselI(int order, double x)
{
    double term = order ? x / 2 : 1, sum = term;
    for (int k = 1; std::fabs(term) > 1e-12 * std::fabs(sum); k++) sum += term *= x * x / (4.0 * k * (k + order));
    return sum;
}

}  // namespace kl::simt
