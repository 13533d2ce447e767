// Threads' atomic updates of GM and UB. Each returns the value from before.
#pragma once
#include "kernlint/simt/halves.h"
#include "kernlint/simt/threads.h"

namespace kl::simt {

// While one exists, no other thread runs and accesses are not checked. An exchange or a compare-and-swap `locks`.
class Atomically {
public:
    Atomically(const volatile void* address, uint32_t bytes, Type type, bool locks, Site site);
    Atomically(const Atomically&) = delete;
    ~Atomically();

private:
    void* thread_;
};

template <class T>
using Operand = std::remove_cv_t<T>;

template <class T>
bool SameBits(const T& a, const T& b)
{
    return __builtin_memcmp(&a, &b, sizeof a) == 0;
}

}  // namespace kl::simt

#define KL_ATOMIC(name, locks, result, ...)                                                                   \
    template <class T>                                                                                        \
    kl::simt::Operand<T> name(T* address, ##__VA_ARGS__, kl::simt::Operand<T> value, KL_SITE)                 \
    {                                                                                                         \
        using Value = kl::simt::Operand<T>;                                                                   \
        const kl::simt::Atomically atomically(address, sizeof(T), kl::type_of<Value>, locks, site);           \
        const Value old = *const_cast<Value*>(address);                                                       \
        *const_cast<Value*>(address) = result;                                                                \
        return old;                                                                                           \
    }
#define KL_ATOMICS(plain, cased, locks, result, ...) \
    KL_ATOMIC(plain, locks, result, ##__VA_ARGS__)   \
    namespace AscendC::Simt {                        \
    KL_ATOMIC(cased, locks, result, ##__VA_ARGS__)   \
    }

KL_ATOMICS(asc_atomic_add, AtomicAdd, false, old + value)
KL_ATOMICS(asc_atomic_sub, AtomicSub, false, old - value)
KL_ATOMICS(asc_atomic_max, AtomicMax, false, kl::simt::Larger(old, value))
KL_ATOMICS(asc_atomic_min, AtomicMin, false, kl::simt::Smaller(old, value))
KL_ATOMICS(asc_atomic_and, AtomicAnd, false, old& value)
KL_ATOMICS(asc_atomic_or, AtomicOr, false, old | value)
KL_ATOMICS(asc_atomic_xor, AtomicXor, false, old ^ value)
KL_ATOMICS(asc_atomic_inc, AtomicInc, false, old >= value ? 0 : old + 1)
KL_ATOMICS(asc_atomic_dec, AtomicDec, false, old == 0 || old > value ? value : old - 1)
KL_ATOMICS(asc_atomic_exch, AtomicExch, true, value)
KL_ATOMICS(asc_atomic_cas, AtomicCas, true, kl::simt::SameBits(old, expected) ? value : old,
           kl::simt::Operand<T> expected)

#undef KL_ATOMICS
#undef KL_ATOMIC
