// Short vectors, such as float4 and half2.
#pragma once
#include "kernlint/numbers.h"

namespace kl::simt {

template <class T> struct alignas(2 * sizeof(T)) Two { T x, y; };
template <class T> struct Three { T x, y, z; };
template <class T> struct alignas(4 * sizeof(T)) Four { T x, y, z, w; };

#define KL_OPERATOR(op)                                                                                             \
    template <class T> Two<T> operator op(Two<T> a, Two<T> b) { return {T(a.x op b.x), T(a.y op b.y)}; }            \
    template <class T> Two<T>& operator op##=(Two<T>& a, Two<T> b) { return a = a op b; }                           \
    template <class T>                                                                                              \
    Four<T> operator op(Four<T> a, Four<T> b) { return {T(a.x op b.x), T(a.y op b.y), T(a.z op b.z), T(a.w op b.w)}; } \
    template <class T> Four<T>& operator op##=(Four<T>& a, Four<T> b) { return a = a op b; }
KL_OPERATOR(+)
KL_OPERATOR(-)
KL_OPERATOR(*)
KL_OPERATOR(/)
#undef KL_OPERATOR
template <class T> Two<T> operator-(Two<T> a) { return {T(-a.x), T(-a.y)}; }

// Of a number and a NaN, both give the number.
template <class T> T Larger(T a, T b) { return a < b || a != a ? b : a; }
template <class T> T Smaller(T a, T b) { return b < a || a != a ? b : a; }
template <class T> Two<T> Larger(Two<T> a, Two<T> b) { return {Larger(a.x, b.x), Larger(a.y, b.y)}; }
template <class T> Two<T> Smaller(Two<T> a, Two<T> b) { return {Smaller(a.x, b.x), Smaller(a.y, b.y)}; }

}  // namespace kl::simt

// The makers are templates only so that a program which does not call them does not pay for them.
#define KL_VECTORS(name, Element)                                                                              \
    using name##2 = kl::simt::Two<Element>;                                                                    \
    using name##3 = kl::simt::Three<Element>;                                                                  \
    using name##4 = kl::simt::Four<Element>;                                                                   \
    template <class T = Element> kl::simt::Two<T> make_##name##2(Element x, Element y) { return {x, y}; }      \
    template <class T = Element>                                                                               \
    kl::simt::Three<T> make_##name##3(Element x, Element y, Element z) { return {x, y, z}; }                   \
    template <class T = Element>                                                                               \
    kl::simt::Four<T> make_##name##4(Element x, Element y, Element z, Element w) { return {x, y, z, w}; }
KL_VECTORS(char, signed char)
KL_VECTORS(uchar, unsigned char)
KL_VECTORS(short, short)
KL_VECTORS(ushort, unsigned short)
KL_VECTORS(int, int)
KL_VECTORS(uint, unsigned)
KL_VECTORS(long, long)
KL_VECTORS(ulong, unsigned long)
KL_VECTORS(longlong, long long)
KL_VECTORS(ulonglong, unsigned long long)
KL_VECTORS(float, float)
#undef KL_VECTORS

using half2 = kl::simt::Two<half>;
using bfloat16x2_t = kl::simt::Two<bfloat16_t>;
inline half2 make_half2(half x, half y) { return {x, y}; }
inline bfloat16x2_t make_bfloat162(bfloat16_t x, bfloat16_t y) { return {x, y}; }
