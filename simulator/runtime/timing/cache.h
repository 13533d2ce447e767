// Which lines a cache holds, and which of them were written.
#pragma once
#include <cstdint>
#include <deque>
#include <unordered_map>

namespace kernlint::timing {

// The oldest line leaves first. There are no sets, so no result depends on where the host placed a buffer.
class Cache {
public:
    struct Traffic {
        uint64_t filled = 0;       // bytes of the lines that were absent
        uint64_t writtenBack = 0;  // bytes of the written lines that made room for them
    };

    Cache(double bytes, double lineBytes) : lineBytes_(lineBytes), capacity_(bytes / lineBytes) {}
    Traffic Touch(uint64_t address, uint64_t bytes, bool writes = false);
    void Clear();

private:
    struct Bits {  // one for each of 64 lines
        uint64_t present = 0, dirty = 0;
    };
    struct Run {
        uint64_t first, end;
    };

    // Returns whether it was dirty.
    bool EvictOldest();

    uint64_t lineBytes_, capacity_, held_ = 0;
    std::unordered_map<uint64_t, Bits> lines_;
    std::deque<Run> arrivals_;
};

}  // namespace kernlint::timing
