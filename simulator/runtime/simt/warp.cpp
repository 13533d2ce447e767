// Which threads of a warp go on next, and what its operations give them.
#include "simt/thread.h"

#include <tuple>

#include "kernlint/simt/vectors.h"

namespace kl::simt {
namespace {

bool IsAtSamePlace(const Thread& a, const Thread& b)
{
    return a.stop == b.stop && a.instruction == b.instruction && a.statement == b.statement && a.passes == b.passes &&
           (a.scope ? a.scope->hash : 0) == (b.scope ? b.scope->hash : 0);
}

struct Place {
    const Scope* scope;
    uint32_t statement, passes;

    void Leave() { *this = {scope->parent, scope->statement, scope->passes}; }
};

// The outermost difference decides. A thread inside a call or a pass is behind one that is in the statement around it.
bool IsBehind(const Thread& a, const Thread& b)
{
    Place first{a.scope, a.statement, a.passes}, second{b.scope, b.statement, b.passes};
    bool behind = std::tuple(b.depth(), a.stop, a.instruction) < std::tuple(a.depth(), b.stop, b.instruction);
    for (uint32_t depth = a.depth(); depth > b.depth(); depth--) first.Leave();
    for (uint32_t depth = b.depth(); depth > a.depth(); depth--) second.Leave();
    for (;; first.Leave(), second.Leave()) {
        const auto one = std::pair(first.statement, first.passes), other = std::pair(second.statement, second.passes);
        if (one != other) behind = one < other;
        if (first.scope == nullptr) return behind;
    }
}

template <class T>
uint64_t Combine(WarpOp op, uint64_t first, uint64_t second)
{
    T a, b;
    __builtin_memcpy(&a, &first, sizeof a);
    __builtin_memcpy(&b, &second, sizeof b);
    return Scalar::of<T>(op == WarpOp::Sum ? T(a + b) : op == WarpOp::Max ? Larger(a, b) : Smaller(a, b)).bits;
}

uint64_t Reduce(const Group& group, uint32_t from, uint32_t to)
{
    const Vote& vote = group.threads[from]->vote;
    if (to - from == 1) return vote.bits;
    const uint64_t a = Reduce(group, from, (from + to) / 2), b = Reduce(group, (from + to) / 2, to);
    switch (vote.type) {
    case Type::F32: return Combine<float>(vote.op, a, b);
    case Type::F16: return Combine<half>(vote.op, a, b);
    case Type::I32: return Combine<int32_t>(vote.op, a, b);
    case Type::U32: return Combine<uint32_t>(vote.op, a, b);
    default: NotSimulated("a warp's reduction of this type", group.first().site);
    }
}

// A lane that would read from outside its section of `width` lanes keeps its own value.
uint32_t SourceOf(uint32_t lane, const Vote& vote)
{
    const int64_t width = vote.width, start = lane / width * width;
    if (vote.op == WarpOp::Shuffle) return start + (vote.operand & (width - 1));
    if (vote.op == WarpOp::Xor) return (lane ^ vote.operand % kLanes) < start + width ? lane ^ vote.operand % kLanes : lane;
    const int64_t source = vote.op == WarpOp::Up ? lane - vote.operand : lane + vote.operand;
    return source >= start && source < start + width ? source : lane;
}

void Shuffle(const Group& group)
{
    uint64_t values[kLanes];
    uint32_t active = 0;
    for (const Thread* thread : group) {
        values[thread->index % kLanes] = thread->vote.bits;
        active |= 1u << thread->index % kLanes;
    }
    for (Thread* thread : group) {
        const int32_t width = thread->vote.width;
        if (width < 1 || width > int32_t{kLanes} || width & (width - 1)) {
            Report(Fault::InvalidArgument, "shuffles with a width of %d; it must be a power of two up to 32", width);
        } else if (const uint32_t source = SourceOf(thread->index % kLanes, thread->vote) % kLanes; active >> source & 1) {
            thread->vote.bits = values[source];
        }
    }
}

}  // namespace

Warp::~Warp()
{
    for (Thread& thread : threads) {
        if (thread.stack) ReturnStack(thread.stack);
    }
}

Group Warp::Next()
{
    Group group;
    bool awaitsPoller = false;
    for (Thread* thread = threads; thread < threads + size; thread++) {
        awaitsPoller |= thread->parked;
        if (thread->stop >= Stop::Barrier || thread->parked) continue;
        if (group.size && !IsAtSamePlace(*thread, group.first())) {
            if (group.first().stop == Stop::Ready) continue;
            if (thread->stop != Stop::Ready && !IsBehind(*thread, group.first())) continue;
            group.size = 0;
        }
        group.threads[group.size++] = thread;
    }
    if (awaitsPoller && group.size && group.first().stop == Stop::Exchange) group.size = 0;
    return group;
}

void CountVotes(const Group& group)
{
    const WarpOp op = group.first().vote.op;
    uint64_t result = 0;
    if (op >= WarpOp::Sum) {
        result = Reduce(group, 0, group.size);
    } else if (op >= WarpOp::Shuffle) {
        return Shuffle(group);
    } else {
        for (const Thread* thread : group) result |= uint64_t{thread->vote.bits != 0} << thread->index % kLanes;
        if (op == WarpOp::All) result = __builtin_popcountll(result) == group.size;
    }
    for (Thread* thread : group) thread->vote.bits = result;
}

}  // namespace kl::simt
