// Threads' math on float, in both spellings. Every function is the host's, correctly rounded or nearly so.
#pragma once
#include <math.h>
#include <stdlib.h>

#include "kernlint/simt/vectors.h"

namespace kl::simt {

constexpr double kPi = 3.14159265358979323846;

double SinPi(double x);
double CosPi(double x);
double ErfcInverse(double x);
double ScaledErfc(double x);
double BesselI(int order, double x);

}  // namespace kl::simt

// What C libraries lack, or only some have. As templates, these rank below the library's and the program's own.
#define KL_C(name, parameters, result) template <class... None> float name parameters { return result; }
KL_C(rsqrtf, (float x), 1 / sqrt(double(x)))
KL_C(rcbrtf, (float x), 1 / cbrt(double(x)))
KL_C(exp10f, (float x), pow(10.0, double(x)))
KL_C(sinpif, (float x), kl::simt::SinPi(x))
KL_C(cospif, (float x), kl::simt::CosPi(x))
KL_C(tanpif, (float x), kl::simt::SinPi(x) / kl::simt::CosPi(x))
KL_C(erfinvf, (float x), fabs(x) < 1e-4f ? x * sqrt(kl::simt::kPi) / 2 : kl::simt::ErfcInverse(1.0 - x))
KL_C(erfcinvf, (float x), kl::simt::ErfcInverse(x))
KL_C(erfcxf, (float x), kl::simt::ScaledErfc(x))
KL_C(normcdff, (float x), erfc(-x / sqrt(2.0)) / 2)
KL_C(normcdfinvf, (float x), -sqrt(2.0) * kl::simt::ErfcInverse(2.0 * x))
KL_C(cyl_bessel_i0f, (float x), kl::simt::BesselI(0, x))
KL_C(cyl_bessel_i1f, (float x), kl::simt::BesselI(1, x))
KL_C(rhypotf, (float a, float b), 1 / hypot(double(a), double(b)))
KL_C(norm3df, (float a, float b, float c), hypot(hypot(double(a), double(b)), double(c)))
KL_C(rnorm3df, (float a, float b, float c), 1 / norm3df(a, b, c))
KL_C(norm4df, (float a, float b, float c, float d), hypot(hypot(double(a), double(b)), hypot(double(c), double(d))))
KL_C(rnorm4df, (float a, float b, float c, float d), 1 / norm4df(a, b, c, d))
KL_C(fdividef, (float a, float b), a / b)
KL_C(__fdividef, (float a, float b), a / b)
KL_C(__saturatef, (float x), x > 0 ? fminf(x, 1) : 0)
#undef KL_C
// The library's own would store where the runtime does not see it.
inline void kl_sincosf(float x, float* sine, float* cosine) { *sine = sinf(x), *cosine = cosf(x); }
#define sincosf kl_sincosf
template <class... None> void sincospif(float x, float* sine, float* cosine) { *sine = sinpif(x), *cosine = cospif(x); }

// The compiler's own. glibc declares functions of these names, and does not export them.
#define __expf(x) expf(x)
#define __logf(x) logf(x)
#define __sqrtf(x) sqrtf(x)
#define __powf(x, y) powf(x, y)
#define __fabsf(x) fabsf(x)

#define ASCRT_INF_F __builtin_inff()
#define ASCRT_NAN_F kl::float_from(0x7fffffff)
#define ASCRT_MAX_NORMAL_F __FLT_MAX__
#define ASCRT_NORM_HUGE_F __FLT_MAX__
#define ASCRT_MIN_DENORM_F __FLT_DENORM_MIN__
#define ASCRT_NEG_ZERO_F (-0.0f)
#define ASCRT_ZERO_F 0.0f
#define ASCRT_ONE_F 1.0f
#define ASCRT_THIRD_F (1.0f / 3)
#define ASCRT_PI_F float(M_PI)
#define ASCRT_PIO2_F float(M_PI_2)
#define ASCRT_PIO4_F float(M_PI_4)
#define ASCRT_3PIO4_F float(3 * M_PI_4)
#define ASCRT_2_OVER_PI_F float(M_2_PI)
#define ASCRT_SQRT_TWO_F float(M_SQRT2)
#define ASCRT_SQRT_HALF_F float(M_SQRT1_2)
#define ASCRT_SQRT_2_OVER_PI_F float(M_2_SQRTPI * M_SQRT1_2)
#define ASCRT_L2E_F float(M_LOG2E)
#define ASCRT_L2T_F float(M_LN10 / M_LN2)
#define ASCRT_LG2_F float(M_LN2 / M_LN10)
#define ASCRT_LGE_F float(M_LOG10E)
#define ASCRT_LN2_F float(M_LN2)
#define ASCRT_LNT_F float(M_LN10)

namespace AscendC::Simt {

#define KL_1(name, plain) template <class T> T name(T x) { return plain(float(x)); }
#define KL_2(name, plain) template <class T> T name(T x, T y) { return plain(float(x), float(y)); }
KL_1(Sin, sinf) KL_1(Cos, cosf) KL_1(Tan, tanf) KL_1(Sinh, sinhf) KL_1(Cosh, coshf) KL_1(Tanh, tanhf)
KL_1(Asin, asinf) KL_1(Acos, acosf) KL_1(Atan, atanf) KL_1(Asinh, asinhf) KL_1(Acosh, acoshf) KL_1(Atanh, atanhf)
KL_1(Sinpi, sinpif) KL_1(Cospi, cospif) KL_1(Tanpi, tanpif)
KL_1(Exp, expf) KL_1(Exp2, exp2f) KL_1(Exp10, exp10f) KL_1(Expm1, expm1f)
KL_1(Log, logf) KL_1(Log2, log2f) KL_1(Log10, log10f) KL_1(Log1p, log1pf) KL_1(Logb, logbf)
KL_1(Sqrt, sqrtf) KL_1(Rsqrt, rsqrtf) KL_1(Cbrt, cbrtf) KL_1(Rcbrt, rcbrtf)
KL_1(Erf, erff) KL_1(Erfc, erfcf) KL_1(Erfinv, erfinvf) KL_1(Erfcinv, erfcinvf) KL_1(Erfcx, erfcxf)
KL_1(Tgamma, tgammaf) KL_1(Lgamma, lgammaf) KL_1(Normcdf, normcdff)
KL_1(CylBesselI0, cyl_bessel_i0f) KL_1(CylBesselI1, cyl_bessel_i1f) KL_1(J0, ::j0) KL_1(J1, ::j1) KL_1(Y0, ::y0) KL_1(Y1, ::y1)
KL_1(Round, roundf) KL_1(Rint, rintf) KL_1(NearbyInt, rintf) KL_1(Floor, floorf) KL_1(Ceil, ceilf) KL_1(Trunc, truncf)
KL_2(Pow, powf) KL_2(Atan2, atan2f) KL_2(Hypot, hypotf) KL_2(Rhypot, rhypotf) KL_2(Fdim, fdimf)
KL_2(Mod, fmodf) KL_2(Remainder, remainderf) KL_2(CopySign, copysignf) KL_2(NextAfter, nextafterf)
#undef KL_1
#undef KL_2

template <class T> T Abs(T x) { return x < T(0) ? T(-x) : x == T(0) ? T(0) : x; }
template <class T> T Max(T a, T b) { return kl::simt::Larger(a, b); }
template <class T> T Min(T a, T b) { return kl::simt::Smaller(a, b); }
template <class T> T Fma(T a, T b, T c) { return fmaf(a, b, c); }
template <class T> bool IsNan(T x) { return std::isnan(float(x)); }
template <class T> bool IsInf(T x) { return std::isinf(float(x)); }
template <class T> bool IsFinite(T x) { return std::isfinite(float(x)); }
template <class T> int Ilogb(T x) { return ilogbf(x); }
template <class T> void Sincos(T x, T& sine, T& cosine) { sine = Sin(x), cosine = Cos(x); }
template <class T> void Sincospi(T x, T& sine, T& cosine) { sine = Sinpi(x), cosine = Cospi(x); }
template <class T, class U> T Ldexp(T x, U exponent) { return ldexpf(x, exponent); }
template <class T, class U> T ScaLbn(T x, U exponent) { return scalblnf(x, exponent); }
template <class T, class U> T Frexp(T x, U& exponent) { return frexpf(x, &exponent); }
template <class T, class U> T RemQuo(T x, T y, U* quotient) { return remquof(x, y, quotient); }
template <class T> T Norm3d(T a, T b, T c) { return norm3df(a, b, c); }
template <class T> T Rnorm3d(T a, T b, T c) { return rnorm3df(a, b, c); }
template <class T> T Norm4d(T a, T b, T c, T d) { return norm4df(a, b, c, d); }
template <class T> T Rnorm4d(T a, T b, T c, T d) { return rnorm4df(a, b, c, d); }

using ::printf;
using AscendC::PRINTF;

}  // namespace AscendC::Simt
