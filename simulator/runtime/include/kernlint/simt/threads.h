// What a SIMT thread knows of its place, and the marks with which the build lets the runtime follow it.
#pragma once
#include "kernlint/core.h"

struct dim3 {
    constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1, KL_SITE) : x(x), y(y), z(z), site(site) {}

    uint32_t x, y, z;
    kl::Site site;  // for the call that it is given to, which is variadic and so cannot end in KL_SITE
};

namespace cce {
using ::dim3;
}

namespace kl::simt {

// In a namespace, so that a program's own globals of these names do not collide with them when it is linked.
namespace variables {
extern dim3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int32_t warpSize = 32;
}  // namespace variables

// What the text of a statement says that it computes.
struct Work {
    uint32_t simple = 0, divisions = 0, functions = 0;
};

// A call of a function, or one pass of a loop. The chain of these says which of two threads is ahead.
struct Scope {
    // A function that `polls` has volatile accesses or a compare-and-swap, so it reads what others write on purpose.
    explicit Scope(bool polls);
    explicit Scope(Work ofLoopHead);
    Scope(const Scope&) = delete;
    ~Scope();

    const Scope* seal = this;  // first, so that a write past a local array just below it shows
    Scope* parent;
    Site site;  // this and the next two are the thread's place in the parent
    uint32_t statement, passes;
    uint32_t depth;
    uint64_t hash;
    bool polls, isPass;
};

// Statements are numbered in the order of the text. Outside a thread this and Scope do nothing.
bool At(uint32_t statement, Work work, KL_SITE);
// For code that makes sense only in a thread, of a block with at most so many.
void RequireThread(uint32_t mostThreads, KL_SITE);
constexpr uint32_t kMostThreads = 2048;

void Barrier(Site site);
void Fence();
uint32_t Lane();
uint64_t Clock();

// The build turns `extern __ubuf__ T name[];` into a pointer to this.
void* DynamicUb(KL_SITE);

}  // namespace kl::simt

using namespace kl::simt::variables;

#define KL_SIMT_FUNCTION(polls) ::kl::simt::Scope kl_function{polls};
#define KL_SIMT_THREAD(most) ::kl::simt::RequireThread(most);
#define KL_SIMT_AT(statement, ...) ::kl::simt::At(statement, {__VA_ARGS__});
// These two go before a statement that has no braces around it.
#define KL_SIMT_ARM(statement, ...) if (::kl::simt::At(statement, {__VA_ARGS__})); else
#define KL_SIMT_PASS(...) if (::kl::simt::Scope kl_pass{::kl::simt::Work{__VA_ARGS__}}; false); else

#define __align__(bytes) __attribute__((aligned(bytes)))
#define __callee__
#define __maxnreg__(...)

inline void asc_syncthreads(KL_SITE) { kl::simt::Barrier(site); }
inline void __syncthreads(KL_SITE) { kl::simt::Barrier(site); }
inline void __sync_workitems(KL_SITE) { kl::simt::Barrier(site); }
inline void asc_threadfence() { kl::simt::Fence(); }
inline void asc_threadfence_block() { kl::simt::Fence(); }
inline void __threadfence() { kl::simt::Fence(); }
inline void __threadfence_block() { kl::simt::Fence(); }
inline uint64_t __cce_simt_get_CLOCK64() { return kl::simt::Clock(); }
inline void asc_nop() {}

// The threads' cache is never out of date here, so the hints and its flushes change no value.
template <class T> T asc_ldca(const T* address) { return *address; }
template <class T> T asc_ldcg(const T* address) { return *address; }
template <class T, class U> void asc_stcg(T* address, U value) { *address = value; }
template <class T, class U> void asc_stwt(T* address, U value) { *address = value; }
inline void asc_dcci_single(const void*) {}
inline void asc_dcci_entire(const void*) {}

namespace AscendC::Simt {

using Dim3 = ::dim3;

template <int32_t dim = 0>
uint32_t GetThreadIdx(KL_SITE)
{
    static_assert(dim >= 0 && dim <= 2, "threads have three dimensions");
    kl::simt::RequireThread(kl::simt::kMostThreads, site);
    return dim == 0 ? threadIdx.x : dim == 1 ? threadIdx.y : threadIdx.z;
}
template <int32_t dim = 0>
uint32_t GetThreadNum()
{
    return dim == 0 ? blockDim.x : dim == 1 ? blockDim.y : dim == 2 ? blockDim.z : 0;
}
// Templates, to rank below their namesakes in AscendC where both namespaces are open.
template <class... None> uint32_t GetBlockIdx() { return blockIdx.x; }
template <class... None> uint32_t GetBlockNum() { return gridDim.x; }
inline int32_t GetWarpSize() { return warpSize; }
inline void ThreadBarrier(KL_SITE) { kl::simt::Barrier(site); }
inline void ThreadFence() { kl::simt::Fence(); }

}  // namespace AscendC::Simt
