// Scalar helpers and type traits.
#pragma once

#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "arithmetic.h"

namespace AscendC {

namespace Std {

using std::add_const, std::add_cv, std::add_pointer, std::bool_constant, std::conditional, std::conditional_t,
    std::decay, std::decay_t, std::declval, std::enable_if, std::enable_if_t, std::false_type, std::forward,
    std::integer_sequence, std::integral_constant, std::is_array, std::is_base_of,
    std::is_base_of_v, std::is_class, std::is_const, std::is_convertible, std::is_convertible_v,
    std::is_pointer, std::is_pointer_v, std::is_reference, std::is_same, std::is_same_v,
    std::is_void, std::move, std::remove_const, std::remove_const_t, std::remove_cv,
    std::remove_cv_t, std::remove_pointer, std::remove_pointer_t, std::remove_reference, std::remove_reference_t,
    std::true_type;
using std::add_const_t, std::add_cv_t, std::add_lvalue_reference, std::add_lvalue_reference_t, std::add_pointer_t,
    std::add_rvalue_reference, std::add_rvalue_reference_t, std::add_volatile, std::add_volatile_t, std::is_array_v,
    std::is_class_v, std::is_const_v, std::is_function, std::is_function_v, std::is_lvalue_reference,
    std::is_lvalue_reference_v, std::is_reference_v, std::is_rvalue_reference, std::is_rvalue_reference_v,
    std::is_union, std::is_union_v, std::is_void_v, std::remove_extent, std::remove_extent_t, std::remove_volatile,
    std::remove_volatile_t;
using std::forward_as_tuple, std::get, std::make_tuple, std::tie, std::tuple, std::tuple_element, std::tuple_size,
    std::tuple_size_v;
using std::abs, std::sqrt;

template <class T, class U> using IsSame = bool_constant<is_same_v<T, U>>;
template <class T> using remove_cvref_t = std::remove_cv_t<std::remove_reference_t<T>>;
template <class T> inline constexpr bool is_floating_point_v = kl::is_float(kl::type_of<T>);
template <class T> using is_floating_point = bool_constant<is_floating_point_v<T>>;
template <class T, class... Options> inline constexpr bool is_one_of_v = (is_same_v<T, Options> || ...);
template <class T, class... Options> using is_one_of = bool_constant<is_one_of_v<T, Options...>>;

template <class T> inline constexpr bool is_tuple_v = false;
template <class... T> inline constexpr bool is_tuple_v<tuple<T...>> = true;
template <class T> using is_tuple = bool_constant<is_tuple_v<T>>;

// A size that is known at compile time, and stays so in arithmetic with another.
template <size_t value>
struct Int : integral_constant<size_t, value> {};
#define KL_ON_INTS(op) template <size_t a, size_t b> constexpr Int<(a op b)> operator op(Int<a>, Int<b>) { return {}; }
KL_ON_INTS(+) KL_ON_INTS(-) KL_ON_INTS(*) KL_ON_INTS(/) KL_ON_INTS(%)
#undef KL_ON_INTS
template <class T> inline constexpr bool is_integral_v = std::is_integral_v<T>;
template <class T, T value> inline constexpr bool is_integral_v<integral_constant<T, value>> = true;
template <size_t value> inline constexpr bool is_integral_v<Int<value>> = true;
template <class T> using is_integral = bool_constant<is_integral_v<T>>;
template <auto n, class T>
using is_constant = bool_constant<is_base_of_v<integral_constant<size_t, n>, remove_cvref_t<T>> ||
                                  is_same_v<integral_constant<decltype(n), n>, remove_cvref_t<T>>>;
template <class T, T... values>
struct IntegerSequence : integer_sequence<T, values...> {
    using type = IntegerSequence;
};
template <size_t... values> using index_sequence = IntegerSequence<size_t, values...>;
template <size_t... values> index_sequence<values...> OwnSequence(std::index_sequence<values...>);
template <size_t count> using make_index_sequence = decltype(OwnSequence(std::make_index_sequence<count>{}));
template <class T, T value, T... options> using is_one_of_value = bool_constant<((value == options) || ...)>;
struct ignore_t {};

template <class T, class U> constexpr T min(T a, U b) { return b < a ? T(b) : a; }
template <class T, class U> constexpr T max(T a, U b) { return a < b ? T(b) : a; }
template <class T, class U> constexpr auto divide(T a, U b) { return a / b; }
template <class T, class U> constexpr auto ceil_division(T a, U b) { return b ? (a + b - 1) / b : 0; }
template <class T, class U> constexpr auto ceil_div(T a, U b) { return ceil_division(a, b); }
template <class T, class U> constexpr auto ceil_align(T a, U b) { return ceil_division(a, b) * b; }

}  // namespace Std

#define KL_TUPLE(Name) \
    template <class... T> using Name = Std::tuple<T...>; \
    template <class... T> constexpr Name<T...> Make##Name(const T&... values) { return {values...}; }
KL_TUPLE(Shape) KL_TUPLE(Stride) KL_TUPLE(Coord)
#undef KL_TUPLE

template <class T, class U>
struct IsSameType : std::is_same<T, U> {};
template <bool condition, class T, class U>
struct Conditional : std::conditional<condition, T, U> {};
template <class T, class... Options>
constexpr bool SupportType()
{
    return Std::is_one_of_v<T, Options...>;
}
template <class T, int... sizes>
constexpr bool SupportBytes()
{
    return ((sizeof(T) == sizes) || ...);
}

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr uint32_t ConstCeil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }

template <class From, class To, RoundMode mode>
To ScalarCast(From value)
{
    const kl::Scalar result = kl::convert_scalar(kl::type_of<To>, kl::type_of<From>, kl::Scalar::of(value), mode);
    To converted;
    __builtin_memcpy(&converted, &result, sizeof converted);
    return converted;
}
template <class From, class To, RoundMode mode>
To Cast(From value)
{
    return ScalarCast<From, To, mode>(value);
}
template <class T>
constexpr float ToFloat(const T& value)
{
    return value;
}
constexpr bfloat16_t ToBfloat16(float value) { return value; }
constexpr bfloat16_t Cast(float value) { return value; }
template <class T, class U = float, std::enable_if_t<std::is_class_v<T>, int> = 0>
constexpr U Cast(const T& value)
{
    return U(ToFloat(value));
}

template <class T> uint64_t GetScalarBitcodeValue(T value) { return kl::Scalar::of(value).bits; }
template <int bit> int64_t GetBitCount(uint64_t value) { return __builtin_popcountll(bit ? value : ~value); }
template <int bit> int64_t GetSFFValue(uint64_t value) { return __builtin_ffsll(int64_t(bit ? value : ~value)) - 1; }
template <int bit> int64_t ScalarGetCountOfValue(uint64_t value) { return GetBitCount<bit>(value); }
template <int bit> int64_t ScalarGetSFFValue(uint64_t value) { return GetSFFValue<bit>(value); }
inline int64_t CountLeadingZero(uint64_t value) { return value ? __builtin_clzll(value) : 64; }
inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }
inline int64_t CountBitsCntSameAsSignBit(int64_t value)
{
    return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}

// Such that n / divisor == (high_half(n * magic) + n) >> shift.
template <class T>
void GetUintDivMagicAndShift(T& magic, T& shift, T divisor)
{
    shift = T(64 - CountLeadingZero(divisor - 1));
    const unsigned __int128 excess = (static_cast<unsigned __int128>(1) << shift) - divisor;
    magic = divisor ? T((excess << 8 * sizeof(T)) / divisor + 1) : 0;
}

// Each limit is a value, or fills a tensor with it.
#define KL_LIMIT(Name, value) \
    static constexpr T Name() { return value; } \
    static void Name(const LocalTensor<T>& dst, uint32_t count, KL_SITE) { Duplicate(dst, Name(), count, site); }
template <class T>
struct NumericLimits {
    KL_LIMIT(Max, std::numeric_limits<T>::max())
    KL_LIMIT(Lowest, std::numeric_limits<T>::lowest())
    KL_LIMIT(Min, std::numeric_limits<T>::min())
    KL_LIMIT(Infinity, std::numeric_limits<T>::infinity())
    KL_LIMIT(NegativeInfinity, -std::numeric_limits<T>::infinity())
    KL_LIMIT(QuietNaN, std::numeric_limits<T>::quiet_NaN())
    KL_LIMIT(DeNormMin, std::numeric_limits<T>::denorm_min())
};
#undef KL_LIMIT

}  // namespace AscendC

// The compiler's built-ins behind the bit counts.
inline int64_t clz(uint64_t value) { return AscendC::CountLeadingZero(value); }
inline int64_t bcnt0(uint64_t value) { return AscendC::GetBitCount<0>(value); }
inline int64_t bcnt1(uint64_t value) { return AscendC::GetBitCount<1>(value); }
inline int64_t sff0(uint64_t value) { return AscendC::GetSFFValue<0>(value); }
inline int64_t sff1(uint64_t value) { return AscendC::GetSFFValue<1>(value); }
inline int64_t sflbits(int64_t value) { return AscendC::CountBitsCntSameAsSignBit(value); }

template <class Format>
struct std::numeric_limits<kl::Float16<Format>> {
    using Number = kl::Float16<Format>;
    static constexpr bool is_specialized = true, is_signed = true, is_integer = false, has_infinity = true;

    static constexpr Number infinity() { return INFINITY; }
    static constexpr Number quiet_NaN() { return NAN; }
    static constexpr Number max() { return Number::from_bits(infinity().val - 1); }
    static constexpr Number lowest() { return -max(); }
    static constexpr Number min() { return Number::from_bits(infinity().val & -infinity().val); }
    static constexpr Number denorm_min() { return Number::from_bits(1); }
};
