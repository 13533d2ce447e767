#include "memory.h"

#include <algorithm>

namespace kernlint::timing {

Cache::Cache(double bytes, double lineBytes) : lineBytes_(lineBytes), capacity_(bytes / lineBytes) {}

uint64_t Cache::Touch(uint64_t address, uint64_t bytes)
{
    uint64_t absent = 0;
    for (uint64_t line = address / lineBytes_; line * lineBytes_ < address + bytes; line++) {
        uint64_t& bits = present_[line / 64];
        const uint64_t bit = uint64_t{1} << line % 64;
        absent += (bits & bit) == 0;
        bits |= bit;
    }
    held_ += absent;
    if (held_ > capacity_) {
        present_.clear();
        held_ = 0;
    }
    return absent;
}

Cycles Link::Carry(Cycles start, double bytes, double bytesPerCycle)
{
    if (bytes == 0) return start;
    return free_ = std::max(free_, start) + bytes / bytesPerCycle;
}

MemorySystem::MemorySystem(const Machine& machine, uint32_t cores)
    : machine_(machine), cores_(cores), l2_(machine.memory.l2Bytes, machine.memory.l2LineBytes)
{}

CopyTimes MemorySystem::Copy(uint32_t core, Pipe pipe, const trace::Transfer& transfer, Cycles start)
{
    const Memory& memory = machine_.memory;
    const bool isLoad = pipe == Pipe::Mte2;
    const CopyEngine& engine = isLoad ? machine_.load : machine_.store;

    // Whole sectors move, so short or misaligned rows waste bandwidth.
    const bool contiguous = transfer.gmPitch == 0 || transfer.gmPitch == transfer.rowBytes;
    const uint64_t runs = contiguous ? 1 : transfer.rows;
    const uint64_t runBytes = uint64_t{transfer.rowBytes} * (contiguous ? transfer.rows : 1);
    const auto sector = static_cast<uint64_t>(memory.sectorBytes);
    double moved = 0, missed = 0;
    for (uint64_t run = 0; run < runs && runBytes > 0; run++) {
        const uint64_t address = transfer.gmAddress + run * transfer.gmPitch;
        moved += (address % sector + runBytes + sector - 1) / sector * sector;
        missed += l2_.Touch(address, runBytes) * memory.l2LineBytes;
    }

    // L2 absorbs stores until it is full.
    if (!isLoad) written_ += missed;
    const double fromGm = isLoad || written_ > memory.l2Bytes ? missed : 0;
    gmBytes_ += fromGm;

    const double activeCores = std::min<double>(cores_, machine_.cores);
    // All blocks are played at once, though only so many can be running: the links are widened to match.
    const double share = cores_ / activeCores / links_.size();
    Links& links = links_[core % links_.size()];
    const Cycles streaming = moved / engine.bytesPerCycle;
    const Cycles delivered = std::max({start + streaming, links.l2.Carry(start, moved, memory.l2BytesPerCycle * share),
                                       links.gm.Carry(start, fromGm, memory.gmBytesPerCycle * share)});
    Cycles latency = engine.latency + engine.latencyPerCore * (activeCores - 1);
    if (isLoad && missed > 0) latency += memory.missLatency;
    return {std::max(delivered, start + engine.interval), delivered + latency, std::max(streaming, engine.interval)};
}

}  // namespace kernlint::timing
