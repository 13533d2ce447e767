#include "cube/product.h"

#include <cstring>
#include <vector>

#include "kernlint/core.h"
#include "kernlint/numbers/float16.h"

namespace kl::cube {
namespace {

constexpr size_t kRows = 4;

// Keeps `rows` by two vectors of sums in registers while it runs through k.
template <typename T, size_t bytes, size_t rows>
__attribute__((always_inline)) inline void Tile(const T* a, const T* b, T* c, size_t n, size_t k)
{
    typedef T Vector __attribute__((vector_size(bytes), aligned(sizeof(T))));
    Vector sums[rows][2];
#pragma GCC unroll 4
    for (size_t row = 0; row < rows; row++) {
        sums[row][0] = reinterpret_cast<Vector*>(c + row * n)[0];
        sums[row][1] = reinterpret_cast<Vector*>(c + row * n)[1];
    }
    for (size_t step = 0; step < k; step++) {
        const Vector* right = reinterpret_cast<const Vector*>(b + step * n);
#pragma GCC unroll 4
        for (size_t row = 0; row < rows; row++) {
            sums[row][0] += a[row * k + step] * right[0];
            sums[row][1] += a[row * k + step] * right[1];
        }
    }
#pragma GCC unroll 4
    for (size_t row = 0; row < rows; row++) {
        reinterpret_cast<Vector*>(c + row * n)[0] = sums[row][0];
        reinterpret_cast<Vector*>(c + row * n)[1] = sums[row][1];
    }
}

template <size_t bytes, typename T>
__attribute__((always_inline)) inline void Tiled(const T* a, const T* b, T* c, size_t m, size_t n, size_t k)
{
    constexpr size_t width = 2 * bytes / sizeof(T);
    size_t column = 0;
    for (; column + width <= n; column += width) {
        size_t row = 0;
        for (; row + kRows <= m; row += kRows)
            Tile<T, bytes, kRows>(a + row * k, b + column, c + row * n + column, n, k);
        for (; row < m; row++) Tile<T, bytes, 1>(a + row * k, b + column, c + row * n + column, n, k);
    }
    for (; column < n; column++) {
        for (size_t row = 0; row < m; row++) {
            for (size_t step = 0; step < k; step++) c[row * n + column] += a[row * k + step] * b[step * n + column];
        }
    }
}

#ifdef __x86_64__
template <typename T>
__attribute__((target("avx2"))) void TiledWide(const T* a, const T* b, T* c, size_t m, size_t n, size_t k)
{
    Tiled<32>(a, b, c, m, n, k);
}
#endif

template <typename T>
void Fastest(const T* a, const T* b, T* c, size_t m, size_t n, size_t k)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) return TiledWide(a, b, c, m, n, k);
#endif
    Tiled<16>(a, b, c, m, n, k);
}

uint8_t Nibble(const uint8_t* from, size_t index) { return from[index / 2] >> index % 2 * 4 & 15; }

// The value of every bit pattern of a type narrower than float.
const float* ValuesOf(Type type)
{
    static std::vector<float> tables[size_t(Type::Opaque)];
    std::vector<float>& table = tables[size_t(type)];
    const uint32_t count = is_nibble(type) ? 16 : 1 << 8 * size_of(type);
    for (uint32_t bits = table.size(); bits < count; bits++) {
        table.push_back(type == Type::F16    ? Binary16::widen(bits)
                        : type == Type::BF16 ? Brain16::widen(bits)
                                             : widen_byte(type, bits));
    }
    return table.data();
}

}  // namespace

void MultiplyAdd(const float* a, const float* b, float* c, size_t m, size_t n, size_t k) { Fastest(a, b, c, m, n, k); }

void MultiplyAdd(const int32_t* a, const int32_t* b, int32_t* c, size_t m, size_t n, size_t k)
{
    Fastest(a, b, c, m, n, k);
}

void Widen(Type type, const uint8_t* from, size_t count, float* to)
{
    if (size_of(type) == sizeof(float)) return void(std::memcpy(to, from, count * sizeof(float)));
    const float* values = ValuesOf(type);
    if (size_of(type) == 2) {
        for (size_t i = 0; i < count; i++) to[i] = values[from[2 * i] | from[2 * i + 1] << 8];
    } else if (is_nibble(type)) {
        for (size_t i = 0; i < count; i++) to[i] = values[Nibble(from, i)];
    } else {
        for (size_t i = 0; i < count; i++) to[i] = values[from[i]];
    }
}

void Widen(Type type, const uint8_t* from, size_t count, int32_t* to)
{
    if (size_of(type) == sizeof(int32_t)) return void(std::memcpy(to, from, count * sizeof(int32_t)));
    for (size_t i = 0; i < count; i++) {
        to[i] = type == Type::I4 ? (Nibble(from, i) ^ 8) - 8 : type == Type::I8 ? int8_t(from[i]) : from[i];
    }
}

void RoundToHf32(float* values, size_t count, bool tiesToZero)
{
    const uint32_t dropped = Architecture() == 3510 ? 13 : 12, half = 1u << (dropped - 1);
    for (float* value = values; value < values + count; value++) {
        const uint32_t bits = bits_of(*value);
        if (*value == *value)
            *value = float_from((bits + half - 1 + (!tiesToZero && bits >> dropped & 1)) >> dropped << dropped);
    }
}

}  // namespace kl::cube
