#include "threads.h"

#include <algorithm>
#include <cmath>

#include "memory.h"

namespace kernlint::timing {
namespace {

using Does = WarpStep::Kind;

constexpr uint64_t kSubbankBytes = 8, kSubbanks = 32;
constexpr uint32_t kWidestBytes = 8;  // a wider element takes several instructions, each of which visits every line

// The distinct units of `unitBytes` that a step touches.
std::vector<uint64_t>& UnitsOf(const WarpStep& step, uint64_t unitBytes)
{
    static std::vector<uint64_t> units;
    const int shift = __builtin_ctzll(unitBytes);
    units.clear();
    for (uint32_t lane = 0; lane < step.lanes; lane++) {
        const uint64_t last = (step.addresses[lane] + step.bytes - 1) >> shift;
        for (uint64_t unit = step.addresses[lane] >> shift; unit <= last; unit++) {
            if (units.empty() || units.back() != unit) units.push_back(unit);
        }
    }
    std::sort(units.begin(), units.end());
    units.erase(std::unique(units.begin(), units.end()), units.end());
    return units;
}

// The most lanes that name one address.
uint32_t Contention(const WarpStep& step)
{
    uint64_t sorted[std::size(step.addresses)];
    std::sort(sorted, std::copy_n(step.addresses, step.lanes, sorted));
    uint32_t most = 1;
    for (uint32_t lane = 1, run = 1; lane < step.lanes; lane++) {
        run = sorted[lane] == sorted[lane - 1] ? run + 1 : 1;
        most = std::max(most, run);
    }
    return most;
}

// Which load needs which cannot be seen. Addresses without a stride are taken to come from the load before.
bool IsIndexed(const WarpStep& step)
{
    uint32_t breaks = 0;
    for (uint32_t lane = 2; lane < step.lanes; lane++) {
        breaks += step.addresses[lane] - step.addresses[lane - 1] != step.addresses[lane - 1] - step.addresses[lane - 2];
    }
    return 2 * breaks > step.lanes;
}

// Queues form before any one limit is reached.
Cycles Blend(std::initializer_list<Cycles> limits, double norm)
{
    double sum = 0;
    for (const Cycles limit : limits) sum += std::pow(limit, norm);
    return std::pow(sum, 1 / norm);
}

}  // namespace

ThreadMeter::ThreadMeter(const Machine& machine, uint32_t warps, uint32_t cacheBytes)
    : unit_(machine.threads), cache_(cacheBytes, unit_.lineBytes), chains_(warps)
{
    work_.start = unit_.start + unit_.startPerWarp * warps;
}

void ThreadMeter::Add(const WarpStep& step)
{
    Chain& chain = chains_[step.warp];
    const double instructions = step.simple + step.slow * unit_.slowInstructions + (step.kind != Does::Compute);
    issue_ += instructions * unit_.issue;
    chain.cycles += instructions * unit_.dependent;
    work_.unchecked |= step.hasMath || (step.kind == Does::Atomic && !step.inUb);
    if (step.kind == Does::Compute) return;
    if (step.kind == Does::Exchange) {
        issue_ += unit_.exchange;
        chain.cycles += unit_.ubLatency;
        chain.overlapped = 0;
        return;
    }
    // Loads that do not need each other are waited for together.
    if (step.pass != chain.pass || step.kind != Does::Load || IsIndexed(step)) chain.overlapped = 0;
    chain.pass = step.pass;
    const Cycles latency = step.inUb ? AddUb(step) : AddGm(step, chain);
    chain.cycles += std::max(0.0, latency - chain.overlapped);
    chain.overlapped = std::max(chain.overlapped, latency);
}

Cycles ThreadMeter::AddUb(const WarpStep& step)
{
    uint32_t uses[kSubbanks] = {}, ways = 0;
    for (const uint64_t word : UnitsOf(step, kSubbankBytes)) ways = std::max(ways, ++uses[word % kSubbanks]);
    Cycles cycles = unit_.ubAccess + (ways - 1) * unit_.ubConflict;
    if (step.kind == Does::Atomic) cycles += step.lanes * unit_.ubAtomic;
    path_ += cycles;
    return cycles + (step.kind == Does::Load ? unit_.ubLatency : 0);
}

Cycles ThreadMeter::AddGm(const WarpStep& step, Chain& chain)
{
    const auto lineBytes = static_cast<uint64_t>(unit_.lineBytes);
    const bool loads = step.kind == Does::Load;
    Cycles cycles = 0;
    bool misses = false;
    for (const uint64_t line : UnitsOf(step, lineBytes)) {
        const bool hits = loads && cache_.Touch(line * lineBytes, 1).filled == 0;
        cycles += hits ? unit_.lineHit : loads ? unit_.lineLoad : unit_.lineStore;
        misses |= !hits;
        if (!hits) work_.lines.push_back(line * lineBytes + !loads);
    }
    cycles *= (step.bytes + kWidestBytes - 1) / kWidestBytes;
    if (step.kind == Does::Atomic) cycles += (Contention(step) - 1) * unit_.gmAtomic;
    path_ += cycles;
    if (!loads) chain.stored = chain.cycles + cycles + unit_.storeLatency;
    if (!loads) return cycles;
    chain.waits += misses && chain.overlapped < unit_.l2Latency;
    return cycles + (misses ? unit_.l2Latency : unit_.hitLatency);
}

void ThreadMeter::EndPhase()
{
    Cycles warm = 0, cold = 0;
    for (const Chain& chain : chains_) {
        const Cycles length = std::max(chain.cycles, chain.stored);
        warm = std::max(warm, length);
        cold = std::max(cold, length + chain.waits * unit_.missLatency);
    }
    work_.warm += Blend({warm, issue_, path_}, unit_.overlap);
    work_.cold += Blend({cold, issue_, path_}, unit_.overlap);
    issue_ = path_ = 0;
    std::fill(chains_.begin(), chains_.end(), Chain{});
}

void ThreadMeter::Barrier()
{
    EndPhase();
    work_.start += unit_.barrier;
}

ThreadWork ThreadMeter::Finish()
{
    EndPhase();
    return std::move(work_);
}

CopyTimes MemorySystem::Threads(uint32_t core, const ThreadWork& work, Cycles start)
{
    const ThreadUnit& unit = machine_.threads;
    double asked = 0, read = 0, written = 0;
    for (const uint64_t line : work.lines) {
        const bool writes = line % 2;
        const Cache::Traffic traffic = l2_.Touch(line, 1, writes);
        if (!writes) asked += unit.lineBytes, read += traffic.filled;
        written += traffic.writtenBack;
    }
    const Cycles shared = Share(core, {double(work.lines.size()) * unit.lineBytes, read, written}, start) - start;
    const Cycles alone = work.warm + (read > 0 ? std::min(1.0, read / asked) : 0) * (work.cold - work.warm);
    const Cycles done = start + work.start + Blend({alone, shared}, unit.sharedOverlap);
    return {done, done, 0};
}

}  // namespace kernlint::timing
