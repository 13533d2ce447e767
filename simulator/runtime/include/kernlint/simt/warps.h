// Operations among the threads of a warp. Those that reach one together take part.
#pragma once
#include "kernlint/numbers.h"
#include "kernlint/simt/threads.h"

namespace kl::simt {

enum class WarpOp : uint8_t { Ballot, All, Shuffle, Up, Down, Xor, Sum, Max, Min };

struct Vote {
    WarpOp op;
    Type type;
    uint64_t bits;
    int64_t operand;
    int32_t width;
};
uint64_t Exchange(const Vote& vote, Site site);

template <class T>
T Exchange(WarpOp op, T value, int64_t operand, int32_t width, Site site)
{
    const uint64_t bits = Exchange({op, type_of<T>, Scalar::of(value).bits, operand, width}, site);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

}  // namespace kl::simt

inline uint32_t asc_ballot(int32_t predicate, KL_SITE)
{
    return kl::simt::Exchange<uint32_t>(kl::simt::WarpOp::Ballot, predicate, 0, warpSize, site);
}
inline int32_t asc_all(int32_t predicate, KL_SITE)
{
    return kl::simt::Exchange(kl::simt::WarpOp::All, predicate, 0, warpSize, site);
}
inline int32_t asc_any(int32_t predicate, KL_SITE) { return asc_ballot(predicate, site) != 0; }
inline uint32_t asc_activemask(KL_SITE) { return asc_ballot(1, site); }

inline int32_t laneid() { return kl::simt::Lane(); }
inline int32_t lanemask_eq() { return 1u << laneid(); }
inline int32_t lanemask_lt() { return uint32_t(lanemask_eq()) - 1; }
inline int32_t lanemask_le() { return lanemask_lt() | lanemask_eq(); }
inline int32_t lanemask_gt() { return ~lanemask_le(); }
inline int32_t lanemask_ge() { return ~lanemask_lt(); }

#define KL_SHUFFLE(op, name)                                                          \
    template <class T>                                                                \
    T name(T value, int64_t operand, int32_t width = warpSize, KL_SITE)               \
    {                                                                                 \
        return kl::simt::Exchange(kl::simt::WarpOp::op, value, operand, width, site); \
    }
#define KL_REDUCE(op, name)                                                        \
    template <class T>                                                             \
    T name(T value, KL_SITE)                                                       \
    {                                                                              \
        return kl::simt::Exchange(kl::simt::WarpOp::op, value, 0, warpSize, site); \
    }

KL_SHUFFLE(Shuffle, asc_shfl)
KL_SHUFFLE(Up, asc_shfl_up)
KL_SHUFFLE(Down, asc_shfl_down)
KL_SHUFFLE(Xor, asc_shfl_xor)
KL_REDUCE(Sum, asc_reduce_add)
KL_REDUCE(Max, asc_reduce_max)
KL_REDUCE(Min, asc_reduce_min)

namespace AscendC::Simt {

KL_SHUFFLE(Shuffle, WarpShflSync)
KL_SHUFFLE(Up, WarpShflUpSync)
KL_SHUFFLE(Down, WarpShflDownSync)
KL_SHUFFLE(Xor, WarpShflXorSync)
KL_REDUCE(Sum, WarpReduceAddSync)
KL_REDUCE(Max, WarpReduceMaxSync)
KL_REDUCE(Min, WarpReduceMinSync)

inline uint32_t WarpBallotSync(int32_t predicate, KL_SITE) { return asc_ballot(predicate, site); }
inline int32_t WarpAllSync(int32_t predicate, KL_SITE) { return asc_all(predicate, site); }
inline int32_t WarpAnySync(int32_t predicate, KL_SITE) { return asc_any(predicate, site); }
inline uint32_t WarpActiveMask(KL_SITE) { return asc_activemask(site); }
inline int32_t Uni(int32_t predicate, KL_SITE)
{
    const uint32_t votes = asc_ballot(predicate, site), active = asc_activemask(site);
    return votes == 0 || votes == active;
}

}  // namespace AscendC::Simt

#undef KL_SHUFFLE
#undef KL_REDUCE
