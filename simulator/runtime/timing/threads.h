// What a block of SIMT threads costs.
//
// Four things can limit it: the longest chain of waits in one warp, the issue of instructions, the core's path to
// memory, and the bandwidth that cores share. The first three are blended between barriers as it runs.
#pragma once
#include "cache.h"
#include "machine.h"

namespace kernlint::timing {

// One instruction of a warp, with the arithmetic since its last.
struct WarpStep {
    enum class Kind : uint8_t { Compute, Load, Store, Atomic, Exchange };

    uint32_t warp = 0, simple = 0, slow = 0;
    Kind kind = Kind::Compute;
    bool inUb = false, hasMath = false;
    uint64_t pass = 0;  // differs from one pass of a loop to the next
    uint32_t bytes = 0, lanes = 0;
    uint64_t addresses[32];
};

struct ThreadWork {
    Cycles start = 0;             // with its barriers
    Cycles warm = 0, cold = 0;    // if L2 holds all that is read, and if none of it
    bool unchecked = false;       // it has math functions or atomics on GM, whose costs are rough
    std::vector<uint64_t> lines;  // the address of each line asked of L2, plus 1 if it is written
};

class ThreadMeter {
public:
    ThreadMeter(const Machine& machine, uint32_t warps, uint32_t cacheBytes);
    void Add(const WarpStep& step);
    void Barrier();
    ThreadWork Finish();

private:
    struct Chain {
        Cycles cycles = 0;
        Cycles stored = 0;  // when its last store arrives
        double waits = 0;   // for L2
        uint64_t pass = 0;
        Cycles overlapped = 0;  // the wait for a load that further loads can share
    };

    // Both return the latency.
    Cycles AddUb(const WarpStep& step);
    Cycles AddGm(const WarpStep& step, Chain& chain);
    void EndPhase();

    const ThreadUnit& unit_;
    Cache cache_;
    std::vector<Chain> chains_;
    Cycles issue_ = 0, path_ = 0;
    ThreadWork work_;
};

}  // namespace kernlint::timing

namespace kernlint::trace {

// Null if the launch is not timed.
const timing::Machine* TimedMachine();
void Threads(timing::ThreadWork work, uint32_t arguments, Site site);

}  // namespace kernlint::trace
