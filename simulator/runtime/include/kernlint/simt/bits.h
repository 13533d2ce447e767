// Threads' integer functions, fast division among them.
#pragma once
#include <cstdint>
#include <type_traits>

namespace AscendC::Simt {

template <class T>
T MulHi(T a, T b)
{
    using Wide = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
    return T(Wide(a) * b >> 8 * sizeof(T));
}

// The sum wraps as on the device, so a dividend with its top bit set can give a wrong quotient.
template <class T>
T UintDiv(T dividend, T magic, T shift)
{
    static_assert(std::is_unsigned_v<T> && sizeof(T) >= 4, "UintDiv takes uint32_t or uint64_t");
    return T(MulHi(dividend, magic) + dividend) >> shift;
}

template <class T> int32_t Popc(T x) { return __builtin_popcountll(std::make_unsigned_t<T>(x)); }
template <class T> int32_t Ffs(T x) { return __builtin_ffsll(std::make_unsigned_t<T>(x)); }
template <class T>
int32_t Clz(T x)
{
    return 8 * sizeof(T) - (x ? 64 - __builtin_clzll(std::make_unsigned_t<T>(x)) : 0);
}

template <class T>
T Brev(T x)
{
    T reversed = 0;
    for (unsigned bit = 0; bit < 8 * sizeof(T); bit++) reversed = reversed << 1 | (x >> bit & 1);
    return reversed;
}

template <class T>
T BytePerm(T low, T high, T selector)
{
    const uint64_t bytes = uint64_t(high) << 32 | uint32_t(low);
    T result = 0;
    for (int byte = 0; byte < 4; byte++) result |= T(bytes >> 8 * (selector >> 4 * byte & 7) & 0xff) << 8 * byte;
    return result;
}

}  // namespace AscendC::Simt

inline int32_t __mulhi(int32_t a, int32_t b) { return int64_t{a} * b >> 32; }
inline uint32_t __umulhi(uint32_t a, uint32_t b) { return uint64_t{a} * b >> 32; }
inline int64_t __mul64hi(int64_t a, int64_t b) { return AscendC::Simt::MulHi(a, b); }
inline uint64_t __umul64hi(uint64_t a, uint64_t b) { return AscendC::Simt::MulHi(a, b); }
template <class A, class B>
auto __mul_i32toi64(A a, B b)
{
    using Narrow = decltype(a * b);
    return std::conditional_t<std::is_signed_v<Narrow>, int64_t, uint64_t>(Narrow(a)) * Narrow(b);
}
inline int32_t __mul24(int32_t a, int32_t b) { return (a << 8 >> 8) * (b << 8 >> 8); }
inline uint32_t __umul24(uint32_t a, uint32_t b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int32_t __hadd(int32_t a, int32_t b) { return (int64_t{a} + b) >> 1; }
inline int32_t __rhadd(int32_t a, int32_t b) { return (int64_t{a} + b + 1) >> 1; }
inline uint32_t __uhadd(uint32_t a, uint32_t b) { return (uint64_t{a} + b) >> 1; }
inline uint32_t __urhadd(uint32_t a, uint32_t b) { return (uint64_t{a} + b + 1) >> 1; }
inline uint32_t __sad(int32_t a, int32_t b, uint32_t c) { return (a < b ? b - a : a - b) + c; }
inline uint32_t __usad(uint32_t a, uint32_t b, uint32_t c) { return (a < b ? b - a : a - b) + c; }
inline uint32_t __byte_perm(uint32_t a, uint32_t b, uint32_t s) { return AscendC::Simt::BytePerm(a, b, s); }
template <class T> int32_t __popc(T x) { return AscendC::Simt::Popc(x); }
template <class T> int32_t __ffs(T x) { return AscendC::Simt::Ffs(x); }
template <class T> int32_t __clz(T x) { return AscendC::Simt::Clz(x); }
template <class T> T __brev(T x) { return AscendC::Simt::Brev(x); }

#define KL_EXTREMES(prefix, T)                                                 \
    template <class... None> T prefix##max(T a, T b) { return a < b ? b : a; } \
    template <class... None> T prefix##min(T a, T b) { return b < a ? b : a; }
KL_EXTREMES(u, unsigned)
KL_EXTREMES(ll, long long)
KL_EXTREMES(ull, unsigned long long)
#undef KL_EXTREMES
