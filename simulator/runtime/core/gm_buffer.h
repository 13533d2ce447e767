// One allocation of device memory, and what is known about its bytes.
#pragma once
#include <map>
#include <optional>
#include <unordered_set>

#include "core/mapping.h"
#include "core/ordering.h"
#include "kernlint/numbers.h"

namespace kl {

// Larger buffers are never scanned, so they cost only the pages that a kernel touches.
constexpr uint64_t kSparseBytes = uint64_t{1} << 30;
constexpr uint64_t kBoundedSparseBytes = 64 << 20;  // in a run whose operations are limited
constexpr uint64_t kExcerptSparseBytes = 1 << 20;

// What to report if some stored bytes turn out to be an output.
struct Taint {
    Fault kind;
    AuthorId author;
    std::string message;
};

// The last store to a range.
struct Store {
    uint64_t end;
    uint64_t number;
    AuthorId author;
    uint32_t stamp;
    uint32_t kernel;
    uint16_t core;
    Pipe pipe;
    bool atomic;
    bool cached;  // made through the data cache
    uint8_t undefined;
    const Taint* taint;
};

// By the offsets of their ranges, which do not overlap.
class StoreMap {
public:
    template <typename Visit>
    void ForEach(uint64_t start, uint64_t end, Visit visit) const
    {
        auto entry = stores_.upper_bound(start);
        if (entry != stores_.begin() && std::prev(entry)->second.end > start) --entry;
        for (; entry != stores_.end() && entry->first < end; ++entry) {
            visit(std::max(entry->first, start), std::min(entry->second.end, end), entry->second);
        }
    }
    void Remember(uint64_t start, const Store& store);
    void Forget(uint64_t start, uint64_t end);
    bool empty() const { return stores_.empty(); }

private:
    std::map<uint64_t, Store> stores_;
};

struct Range {
    double low;
    double high;
};

Range DefaultRange(Type type);

class GmBuffer {
public:
    GmBuffer(uint32_t index, uint64_t size, uintptr_t hint);

    uint8_t* data() const { return memory_.data(); }
    bool sparse() const;
    // The runtime rounds every allocation up to 32 bytes and adds 32 more.
    uint64_t readable() const { return (size + kBlockBytes - 1) / kBlockBytes * kBlockBytes + kBlockBytes; }

    void Randomize(Type type, Range range);
    // Gives the range its seeded values, if it is due any. Call it before a kernel touches the bytes.
    void Prepare(uint64_t start, uint64_t end, Type type, bool reading);

    void NoteHostWrite(uint64_t start, uint64_t end);
    void ReportReadOfNothing() const;
    void ReportTaint(uint64_t start, uint64_t end) const;

    void BeginLaunch();
    void EndLaunch() const;

    const uint32_t index;
    const uint64_t size;
    std::string label;              // what faults call it
    uint64_t reach = 0;             // the end of the furthest access
    bool keepsValues = false;       // even in a run that varies its inputs
    bool hostSeesDirectly = false;  // without a copy, so every byte is an output
    bool internal = false;          // a workspace or tiling data
    bool hasSystemPart = false;     // an operator's workspace
    StoreMap stores;
    StoreMap beneathAtomics;  // the plain stores that atomic ones have built on

private:
    void DecideOnSeeding(Type type);
    void Seed(uint64_t start, uint64_t end);
    void SaveStoredBytes() const;
    std::string Snapshot(const char* moment) const;

    Mapping memory_;
    std::optional<Range> seeded_;
    std::unordered_set<uint64_t> seededChunks_;  // of a sparse buffer
    std::optional<Type> type_;
    bool touched_ = false;
    bool writtenByHost_ = false;
    bool read_ = false;  // in this launch
    AuthorId firstReader_ = 0;
    uint32_t firstReadingCore_ = 0;
    std::string digestBefore_;
};

}  // namespace kl
