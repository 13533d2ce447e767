#include "core/ub.h"

#include <algorithm>
#include <cstring>

#include "core/core_state.h"
#include "core/registers.h"
#include "core/settings.h"

namespace kl {
namespace {

// Calls visit(block index, mask of the bytes touched) over a range.
template <typename Visit>
void ForEachBlock(uint32_t address, uint32_t bytes, Visit visit)
{
    if (bytes == 0) return;
    const uint32_t first = address / kBlockBytes, last = (address + bytes - 1) / kBlockBytes;
    uint32_t mask = ~0u << address % kBlockBytes;
    for (uint32_t index = first; index < last; index++, mask = ~0u) visit(index, mask);
    visit(last, mask & ~0u >> (kBlockBytes - 1 - (address + bytes - 1) % kBlockBytes));
}

// Whether the hardware or the vendor's compiler orders an operation that no event orders.
bool OrderedImplicitly(Core& self, Lane lane)
{
    const Pipe earlier = PipeOf(lane);
    if (lane != self.ordering.lane(earlier)) return false;
    // The vendor's samples load over their own earlier loads. Mmad checks its one exception itself.
    if (earlier == self.pipe && (earlier == Pipe::Mte1 || earlier == Pipe::Cube)) return true;
    if (earlier == Pipe::Scalar && self.pipe == Pipe::Scalar) return true;
    if (earlier == Pipe::Vector && self.pipe == Pipe::Vector) return Architecture() == 3510 || settings().autoSync;
    if (!settings().autoSync || (earlier != Pipe::Scalar && self.pipe != Pipe::Scalar)) return false;
    const Site site = author(self.operation).site;
    self.ordering.Wait(self.pipe, self.ordering.Signal(earlier, site), site);
    return true;
}

int ReaderSlot(Pipe pipe) { return pipe == Pipe::Mte3 ? 1 : pipe == Pipe::Fixpipe ? 2 : 0; }

bool MayShareRegister(const Registers& a, const Registers& b)
{
    if (a[0] == 0 || b[0] == 0) return true;
    return a[0] == b[0] || a[0] == b[1] || a[1] == b[0] || (a[1] && a[1] == b[1]);
}

}  // namespace

void UseRegisters(const void* first, const void* second) { core().registers = {UbAddress(first), UbAddress(second)}; }

void Poison(uint8_t* data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) data[i] = kPoison >> (reinterpret_cast<uintptr_t>(data + i) % 2 * 8) & 0xff;
}

uint8_t CombinedFlags(const uint8_t* undefined, size_t bytes)
{
    uint64_t all = 0;
    size_t i = 0;
    for (uint64_t word; i + sizeof word <= bytes; i += sizeof word) {
        std::memcpy(&word, undefined + i, sizeof word);
        all |= word;
    }
    for (; i < bytes; i++) all |= undefined[i];
    for (const int shift : {32, 16, 8}) all |= all >> shift;
    return static_cast<uint8_t>(all);
}

void Ub::Reach(uint32_t end)
{
    const size_t reached = blocks_.size() * kBlockBytes;
    if (end <= reached) return;
    const size_t bytes = AlignToBlock(end) - reached;
    blocks_.resize((reached + bytes) / kBlockBytes);
    std::fill_n(reinterpret_cast<uint16_t*>(data() + reached), bytes / 2, kPoison);
    std::memset(undefined_ + reached, kNeverWritten, bytes);
}

// A store through a raw pointer is not seen as it happens, but it leaves a trace: the poison is gone.
void Ub::NoticeRawStores(uint32_t index)
{
    const auto* halves = reinterpret_cast<const uint16_t*>(data() + index * kBlockBytes);
    for (uint32_t half = 0; half < kBlockBytes / 2; half++) {
        const uint32_t both = 3u << 2 * half;
        if ((blocks_[index].poisoned & both) != both || halves[half] == kPoison) continue;
        blocks_[index].poisoned &= ~both;
        std::memset(undefined_ + index * kBlockBytes + 2 * half, 0, 2);
    }
}

inline bool Ub::RacesWithWrite(const Block& block, uint32_t bytes, bool byRegister, bool writing)
{
    Core& self = *running;
    if (!(block.write.bytes & bytes) || self.ordering.IsComplete(block.writer, block.write.stamp, self.pipe))
        return false;
    if (block.writer == self.ordering.lane(self.pipe) && block.write.stamp == self.stamp) return false;
    // A chain of register dependences, which is not followed here, may order a store after other accesses.
    if (byRegister && block.writtenByRegister) return !writing && !MayShareRegister(block.storedFrom, self.registers);
    return !OrderedImplicitly(self, block.writer);
}

std::string Ub::DescribeRace(const char* verb, uint32_t index, const Access& other, Lane lane,
                             const char* otherVerb) const
{
    const Core& self = *running;
    const Pipe pipe = PipeOf(lane);
    std::string missing = Format("%s_%s event", NameOf(pipe), NameOf(self.pipe));
    if (lane != self.ordering.lane(pipe)) {
        missing = Format("cross-core flag from the other core's PIPE_%s to PIPE_%s", NameOf(pipe), NameOf(self.pipe));
    } else if (pipe == self.pipe) {
        const bool inFunction = pipe == Pipe::Vector && Architecture() == 3510;
        missing = inFunction ? "LocalMemBar" : Format("PipeBarrier<PIPE_%s>", NameOf(pipe));
    }
    return Format("%s %s address %u while %s may still be %s it: no %s comes between them", verb, name(),
                  index * kBlockBytes, Describe(other.author, self.operation).c_str(), otherVerb, missing.c_str());
}

Bytes Ub::Read(uint32_t address, uint32_t bytes, bool byRegister)
{
    Core& self = *running;
    Reach(address + bytes);
    bool raced = false;
    // The scalar unit has its value before it issues anything else, so its reads never race.
    const bool remembered = self.pipe != Pipe::Scalar;
    const int slot = ReaderSlot(self.pipe);
    if (remembered) readers_[slot] = self.pipe;
    ForEachBlock(address, bytes, [&](uint32_t index, uint32_t mask) {
        Block& block = blocks_[index];
        if (block.poisoned & mask) {
            NoticeRawStores(index);
            if (block.spoiler && block.poisoned & mask) self.lastSpoiler = block.spoiler;
        }
        if (!raced && (raced = RacesWithWrite(block, mask, byRegister, false))) {
            ReportAt(self.operation, Fault::Race, DescribeRace("reads", index, block.write, block.writer, "writing"));
        }
        if (remembered) block.reads[slot] = {self.stamp, mask, self.operation};
    });
    return {data() + address, undefined_ + address};
}

Bytes Ub::Write(uint32_t address, uint32_t bytes, bool byRegister)
{
    Core& self = *running;
    Reach(address + bytes);
    bool raced = false;
    const Lane own = self.ordering.lane(self.pipe);
    ForEachBlock(address, bytes, [&](uint32_t index, uint32_t mask) {
        Block& block = blocks_[index];
        for (int slot = 0; slot < kReaders; slot++) {
            const Access& read = block.reads[slot];
            const Lane reader = LaneOf(owner_, readers_[slot]);
            if (raced || !(read.bytes & mask) || self.ordering.IsComplete(reader, read.stamp, self.pipe)) continue;
            if (reader == own && (read.stamp == self.stamp || Architecture() == 3510)) continue;
            if ((raced = !OrderedImplicitly(self, reader))) {
                ReportAt(self.operation, Fault::Race, DescribeRace("overwrites", index, read, reader, "reading"));
            }
        }
        if (!raced && (raced = RacesWithWrite(block, mask, byRegister, true))) {
            ReportAt(self.operation, Fault::Race, DescribeRace("writes", index, block.write, block.writer, "writing"));
        }
        const bool sameOperation = block.writer == own && block.write.stamp == self.stamp;
        block.write = {self.stamp, sameOperation ? mask | block.write.bytes : mask, self.operation};
        block.writer = own;
        block.writtenByRegister = byRegister;
        block.storedFrom = self.registers;
        block.poisoned &= ~mask;
    });
    return {data() + address, undefined_ + address};
}

void Ub::Peek(uint32_t address, uint32_t bytes, uint8_t* to, uint8_t* undefined)
{
    Core& self = *running;
    Reach(address + bytes);
    std::memcpy(to, data() + address, bytes);
    bool suspect = false;
    ForEachBlock(address, bytes, [&](uint32_t index, uint32_t mask) {
        if (blocks_[index].poisoned & mask) NoticeRawStores(index);
        suspect |= RacesWithWrite(blocks_[index], mask, true, false);
    });
    std::memcpy(undefined, undefined_ + address, bytes);
    if (!suspect) return;
    ForEachBlock(address, bytes, [&](uint32_t index, uint32_t mask) {
        const Block& block = blocks_[index];
        if (!RacesWithWrite(block, mask, true, false)) return;
        for (uint32_t byte = 0; byte < kBlockBytes; byte++) {
            if ((mask & block.write.bytes) >> byte & 1) undefined[index * kBlockBytes + byte - address] |= kInFlight;
        }
        if (self.inFlight.author == self.operation) return;
        self.inFlight = {self.operation, DescribeRace("reads", index, block.write, block.writer, "writing")};
    });
}

void Ub::Spoil(uint32_t address, uint32_t bytes, uint16_t spoiler)
{
    Poison(data() + address, bytes);
    std::memset(undefined_ + address, kSpoiled, bytes);
    ForEachBlock(address, bytes, [&](uint32_t index, uint32_t mask) {
        blocks_[index].poisoned |= mask;
        blocks_[index].spoiler = spoiler;
    });
}

bool Ub::WasWrittenAsOne(uint32_t address, uint32_t bytes) const
{
    const size_t first = address / kBlockBytes, last = (size_t{address} + bytes - 1) / kBlockBytes;
    if (bytes == 0 || last >= blocks_.size() || blocks_[first].write.bytes == 0) return false;
    const auto isLikeFirst = [&](size_t index) {
        return index < blocks_.size() && blocks_[index].writer == blocks_[first].writer &&
               blocks_[index].write.stamp == blocks_[first].write.stamp;
    };
    return isLikeFirst(last) && !isLikeFirst(last + 1);
}

bool Ub::HoldsFromOtherCore(uint32_t address, const uint8_t* wanted, uint32_t bytes) const
{
    if (size_t{address} + bytes > blocks_.size() * kBlockBytes) return false;
    bool isOthers = true;
    ForEachBlock(address, bytes, [&](uint32_t index, uint32_t) {
        const Block& block = blocks_[index];
        isOthers &= block.write.bytes && PipeOf(block.writer) == running->pipe &&
                    block.writer != running->ordering.lane(running->pipe);
    });
    return isOthers && std::memcmp(data() + address, wanted, bytes) == 0;
}

Bytes Ub::Scratch(size_t bytes)
{
    if (bytes > kNowhere) StopCore();
    std::memset(undefined_ + kNowhere, 0, bytes);
    return {data() + kNowhere, undefined_ + kNowhere};
}

// Pools may share memory, so a block keeps the furthest end of any buffer that has covered it.
void Ub::Claim(uint32_t start, uint32_t end)
{
    Reach(end);
    for (uint32_t index = start / kBlockBytes; index * kBlockBytes < end; index++) {
        blocks_[index].limit = std::max(blocks_[index].limit, end);
    }
    NoteAllocated(end);
}

void Ub::NoteAllocated(uint32_t end)
{
    allocated_ = std::max(allocated_, end);
    if (end <= peak_) return;
    peak_ = end;
    if (kind_ == AscendC::Hardware::UB) kernlint::trace::UbAllocated(end);
}

void Ub::ReleaseAll()
{
    for (Block& block : blocks_) block.limit = 0;
    allocated_ = 0;
}

uint32_t Ub::LimitAt(uint32_t address) const
{
    return address / kBlockBytes < blocks_.size() ? blocks_[address / kBlockBytes].limit : 0;
}

}  // namespace kl
