// A core's unified buffer, or one of a cube core's memories: its bytes, which of them are defined, and who last touched each block.
#pragma once
#include <vector>

#include "core/mapping.h"
#include "core/ordering.h"

namespace kl {

// Memory that was never written holds this: a NaN as float, half and bfloat16.
constexpr uint16_t kPoison = 0x7fe5;
void Poison(uint8_t* data, size_t bytes);

// Tensors without memory point here, well past any real UB.
constexpr uint32_t kNowhere = 4 << 20;

constexpr uint64_t AlignToBlock(uint64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes; }
uint8_t CombinedFlags(const uint8_t* undefined, size_t bytes);

// Known by the low halves of their addresses; 0 is none.
using Registers = std::array<uint32_t, 2>;

class Ub {
public:
    explicit Ub(AscendC::Hardware kind = AscendC::Hardware::UB, int owner = 0) : kind_(kind), owner_(owner) {}

    const char* name() const { return hardware::kMemoryNames[int(kind_)]; }
    uint8_t* data() const { return memory_.data(); }

    // The ranges must lie below kNowhere.
    Bytes Read(uint32_t address, uint32_t bytes, bool byRegister);
    Bytes Write(uint32_t address, uint32_t bytes, bool byRegister);
    // Reads bytes that the program may not mean to use: a race flags them and is not reported.
    void Peek(uint32_t address, uint32_t bytes, uint8_t* data, uint8_t* undefined);
    // Marks bytes that have just been written. `spoiler` counts from 1 in the core's `spoilers`.
    void Spoil(uint32_t address, uint32_t bytes, uint16_t spoiler);
    bool WasWrittenAsOne(uint32_t address, uint32_t bytes) const;
    // Whether another core's latest store left just these bytes there.
    bool HoldsFromOtherCore(uint32_t address, const uint8_t* wanted, uint32_t bytes) const;
    // Somewhere harmless for an access that has no memory behind it.
    Bytes Scratch(size_t bytes);

    void Claim(uint32_t start, uint32_t end);
    void ReleaseAll();
    void NoteAllocated(uint32_t end);
    // The end of the buffer that holds `address`; 0 if there is none.
    uint32_t LimitAt(uint32_t address) const;
    uint32_t allocated() const { return allocated_; }
    uint32_t peak() const { return peak_; }

    uint32_t arraysEnd = 0;    // a TPipe's buffers come after the kernel's `__ubuf__` arrays
    AuthorId unbackedGet = 0;  // the latest Get on a TBuf that has no memory

private:
    // Only its own core reads a memory, with at most this many pipes.
    static constexpr int kReaders = 3;

    struct Access {
        uint32_t stamp = 0;
        uint32_t bytes = 0;  // one bit for each byte of the block
        AuthorId author = 0;
    };
    struct Block {
        Access write;
        Access reads[kReaders];
        Lane writer = 0;
        bool writtenByRegister = false;
        uint16_t spoiler = 0;
        uint32_t poisoned = ~0u;  // bytes that no operation has written
        uint32_t limit = 0;
        Registers storedFrom{};
    };

    void Reach(uint32_t end);
    void NoticeRawStores(uint32_t index);
    bool RacesWithWrite(const Block& block, uint32_t bytes, bool byRegister, bool writing);
    std::string DescribeRace(const char* verb, uint32_t index, const Access& other, Lane lane,
                             const char* otherVerb) const;

    AscendC::Hardware kind_;
    int owner_;  // its core's place in the group
    Pipe readers_[kReaders] = {};
    // Aligned so that a pointer's low 32 bits are its UB address. Flags and scratch space follow the data.
    Mapping memory_{4 * size_t{kNowhere}, size_t{1} << 32};
    uint8_t* undefined_ = memory_.data() + 2 * kNowhere;
    std::vector<Block> blocks_;
    uint32_t allocated_ = 0;
    uint32_t peak_ = 0;
};

}  // namespace kl
