#include "memory.h"

#include <algorithm>
#include <cmath>

namespace kernlint::timing {
namespace {

constexpr Cycles kLoadMemory = 4000;  // a link's load is averaged over a few round trips to GM

}  // namespace

Cycles Link::Carry(Cycles start, Cycles length)
{
    if (length == 0) return start;
    load_ = 1 - (1 - Load(start)) * std::exp(-length / kLoadMemory);
    return free_ = std::max(free_, start) + length;
}

double Link::Load(Cycles now) const { return now <= free_ ? load_ : load_ * std::exp((free_ - now) / kLoadMemory); }

MemorySystem::MemorySystem(const Machine& machine, Cache& l2, Grouping grouping)
    : machine_(machine), l2_(l2), grouping_(grouping), cores_(grouping.Cores()),
      activeCores_(cores_ / grouping.blocks * grouping.Resident(machine.cores)), ports_(cores_)
{}

MemorySystem::Traffic MemorySystem::Route(const trace::Transfer& transfer, bool isLoad)
{
    const Memory& memory = machine_.memory;
    const bool contiguous = transfer.gmPitch == 0 || transfer.gmPitch == transfer.rowBytes;
    const uint64_t runs = contiguous ? 1 : transfer.rows;
    const uint64_t runBytes = uint64_t{transfer.rowBytes} * (contiguous ? transfer.rows : 1);
    const auto sector = static_cast<uint64_t>(memory.sectorBytes);
    Traffic traffic;
    for (uint64_t run = 0; run < runs && runBytes > 0; run++) {
        // Whole sectors move, so short rows waste bandwidth. So does a row that starts in one and ends in another.
        const uint64_t address = transfer.gmAddress + run * transfer.gmPitch;
        const uint64_t whole = (address % sector + runBytes + sector - 1) / sector * sector;
        const double wasted = address % sector != 0 && whole > sector ? memory.misalignedBytes : 0;
        traffic.moved += whole + wasted;
        if (transfer.bypassesL2) {
            (isLoad ? traffic.read : traffic.written) += whole + wasted;
            continue;
        }
        const Cache::Traffic lines = l2_.Touch(address, runBytes, !isLoad);
        if (isLoad && lines.filled > 0) traffic.read += lines.filled + wasted;
        traffic.written += lines.writtenBack;
    }
    return traffic;
}

// Cores that ask for the same line are served one after another. Only a copy's first line is looked at.
Cycles MemorySystem::TakeTurn(uint32_t core, uint64_t address, Cycles start)
{
    if (cores_ == 1 || links_.size() > 1) return start;
    if (lineUses_.size() > mostLineUses_) {
        for (auto use = lineUses_.begin(); use != lineUses_.end();) {
            use = use->second.free <= start ? lineUses_.erase(use) : std::next(use);
        }
        mostLineUses_ = 2 * lineUses_.size() + 256;
    }
    const uint64_t line = address / static_cast<uint64_t>(machine_.memory.l2LineBytes);
    LineUse& use = lineUses_.try_emplace(line, LineUse{start, core}).first->second;
    const Cycles turn = use.core == core ? start : std::max(start, use.free);
    use = {std::max(use.free, turn + machine_.memory.sameLine * activeCores_ / cores_), core};
    return turn;
}

Cycles MemorySystem::Share(uint32_t core, const Traffic& traffic, Cycles start)
{
    const Memory& memory = machine_.memory;
    gmBytes_ += traffic.read + traffic.written;
    // All blocks are played at once, though only so many can be running: the links are widened to match.
    const double share = cores_ / activeCores_ / links_.size();
    const Cycles inL2 = traffic.moved / memory.l2BytesPerCycle;
    const Cycles inGm = (traffic.read + traffic.written * memory.writeCost) / memory.gmBytesPerCycle;
    return std::max(LinksOf(core).l2.Carry(start, inL2 / share), LinksOf(core).gm.Carry(start, inGm / share));
}

CopyTimes MemorySystem::Copy(uint32_t core, Pipe pipe, const trace::Transfer& transfer, Cycles start)
{
    const Memory& memory = machine_.memory;
    const bool isLoad = pipe == Pipe::Mte2;
    const CopyEngine& engine = isLoad ? machine_.load : machine_.store;
    const Traffic traffic = Route(transfer, isLoad);
    const double load = LinksOf(core).gm.Load(start);
    const bool isCube = grouping_.IsCube(core);
    const Cycles streaming = traffic.moved / (isCube ? machine_.cube.gmBytesPerCycle : memory.coreBytesPerCycle);
    const Cycles turn = TakeTurn(core, transfer.gmAddress, start);
    const Cycles delivered = std::max({turn + std::max(streaming, traffic.read / memory.missBytesPerCycle),
                                       ports_[core].Carry(start, isCube ? 0 : streaming),
                                       Share(core, traffic, start)});
    Cycles latency = engine.latency + engine.latencyPerCore * (activeCores_ - 1);
    // Queues form well before GM is saturated, which is why a few large copies beat many small ones.
    if (traffic.read > 0) latency += memory.missLatency + memory.loadedLatency * load * load;
    return {std::max(delivered, start + engine.interval), delivered + latency, std::max(streaming, engine.interval)};
}

}  // namespace kernlint::timing
