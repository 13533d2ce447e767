#include "core/data_cache.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <unordered_map>
#include <utility>

#include "core/core_state.h"
#include "core/gm.h"
#include "kernlint/system.h"

namespace kl {
namespace {

constexpr uint64_t kLineBytes = hardware::kCacheLineBytes;
constexpr size_t kLines = hardware::kDataCacheBytes / kLineBytes;
constexpr uint64_t kNever = UINT64_MAX;
static_assert(kLineBytes == 64, "a line's bytes are the bits of a uint64_t");

using ull = unsigned long long;

// The last core to store into a line. Times are numbers of stores.
struct Writer {
    uint32_t core;
    AuthorId author;
    uint64_t bytes;
    uint64_t stored;
    uint64_t writtenBack;
};
std::map<uintptr_t, Writer>& writers = *new std::map<uintptr_t, Writer>;

struct Line {
    GmBuffer* buffer;
    uint64_t start;
    uint64_t fetched;
    uint64_t visible;  // the other cores' stores that are sure to be in it
    uint64_t dirty = 0;
    AuthorId author = 0;
    std::optional<Writer> rival;  // a core that may have held the line at the same time
    uint8_t contents[kLineBytes];

    uint8_t* memory() const { return buffer->data() + start; }
    uintptr_t address() const { return reinterpret_cast<uintptr_t>(memory()); }
};

struct Cache {
    std::list<Line> lines;  // the least recently used first
    std::unordered_map<uintptr_t, std::list<Line>::iterator> byAddress;
    struct {
        uint8_t* address = nullptr;
        size_t bytes;
        AuthorId author;
        uint8_t before[sizeof(Scalar)];
    } lent;
};

uint64_t LineStart(uint64_t offset) { return offset / kLineBytes * kLineBytes; }

// The bytes of the line at `line` that lie in [start, end).
uint64_t BytesOf(uint64_t line, uint64_t start, uint64_t end)
{
    const uint64_t from = std::max(start, line) - line, to = std::min(end, line + kLineBytes) - line;
    return ~uint64_t{0} >> (kLineBytes - (to - from)) << from;
}

// Calls visit(offset of the line, its writer) for the lines of a range that some core has stored into.
template <typename Visit>
void ForEachWriter(const GmBuffer& buffer, uint64_t start, uint64_t end, Visit visit)
{
    const auto base = reinterpret_cast<uintptr_t>(buffer.data());
    for (auto entry = writers.lower_bound(base + LineStart(start)); entry != writers.end(); ++entry) {
        if (entry->first >= base + end) break;
        visit(entry->first - base, entry->second);
    }
}

bool MayStillHold(const Writer& writer)
{
    return writer.core == core().index ? writer.writtenBack == kNever : writer.writtenBack > core().visibleStores;
}

std::string NameOfLine(const GmBuffer& buffer, uint64_t start)
{
    return Format("the 64-byte cache line at byte %llu of %s", ull(start), buffer.label.c_str());
}

std::string Describe(uint32_t writerCore, AuthorId id, AuthorId reader)
{
    const std::string call = kl::Describe(id, reader);
    return writerCore == core().index ? call : Format("core %u's %s", writerCore, call.c_str());
}

void WriteBack(const Line& line, uint64_t time)
{
    if (line.dirty == 0) return;
    if (Writer& writer = writers.at(line.address()); writer.core == core().index) writer.writtenBack = time;
    // Cores that store the same bytes lose nothing else, and their values are compared like those of any overlap.
    if (!line.rival || line.rival->bytes == line.dirty) return;
    ReportAt(line.author, Fault::StaleCache,
             Format("on core %u shares %s with %s: each core writes back the whole line, and undoes the other's store",
                    core().index, NameOfLine(*line.buffer, line.start).c_str(),
                    Describe(line.rival->core, line.rival->author, line.author).c_str()));
}

void Evict(Cache& cache, std::list<Line>::iterator line)
{
    if (line->dirty) WriteBack(*line, ++launch.stores);
    cache.byAddress.erase(line->address());
    cache.lines.erase(line);
}

Line& Fetch(GmBuffer& buffer, uint64_t start)
{
    Cache& cache = PerCore<Cache>();
    const auto address = reinterpret_cast<uintptr_t>(buffer.data() + start);
    if (!cache.lines.empty() && cache.lines.back().address() == address) return cache.lines.back();
    if (const auto held = cache.byAddress.find(address); held != cache.byAddress.end()) {
        cache.lines.splice(cache.lines.end(), cache.lines, held->second);
        return cache.lines.back();
    }
    if (cache.lines.size() == kLines) Evict(cache, cache.lines.begin());
    Line& line = cache.lines.emplace_back(Line{&buffer, start, launch.stores, core().visibleStores});
    std::memcpy(line.contents, line.memory(), kLineBytes);
    cache.byAddress[address] = std::prev(cache.lines.end());
    return line;
}

bool IsOutOfDate(const Line& line, uint64_t start, uint64_t end, const Store& store)
{
    return store.number > line.fetched && !(store.cached && store.core == core().index) &&
           std::memcmp(line.contents + (start - line.start), line.buffer->data() + start, end - start) != 0;
}

// A line that is about to become dirty must hold every copy that has been made to it.
void CheckCopiesInto(const Line& line, AuthorId id)
{
    line.buffer->stores.ForEach(
        line.start, line.start + kLineBytes, [&](uint64_t from, uint64_t to, const Store& store) {
            const bool unordered = store.core != core().index && store.number > line.visible;
            if (store.cached || !(unordered || IsOutOfDate(line, from, to, store))) return;
            ReportAt(
                id, Fault::StaleCache,
                Format("writes back all of %s, and may undo what %s stores there",
                       NameOfLine(*line.buffer, line.start).c_str(), Describe(store.core, store.author, id).c_str()));
        });
}

void MarkDirty(GmBuffer& buffer, uint64_t start, uint64_t end, const uint8_t* data, AuthorId id)
{
    for (uint64_t offset = LineStart(start); offset < end; offset += kLineBytes) {
        Line& line = Fetch(buffer, offset);
        if (line.dirty == 0) CheckCopiesInto(line, id);
        const uint64_t from = std::max(start, offset), to = std::min(end, offset + kLineBytes);
        std::memcpy(line.contents + (from - offset), data + (from - start), to - from);
        line.dirty |= BytesOf(offset, start, end);
        line.author = id;
        const Writer self{core().index, id, line.dirty, launch.stores + 1, kNever};
        Writer& writer = writers.try_emplace(line.address(), self).first->second;
        if (writer.core != self.core && writer.writtenBack > line.visible) line.rival = writer;
        writer = self;
    }
}

}  // namespace

void LoadThroughCache(GmBuffer& buffer, uint64_t start, uint64_t end)
{
    for (uint64_t offset = LineStart(start); offset < end; offset += kLineBytes) {
        const Line& line = Fetch(buffer, offset);
        const uint64_t first = std::max(start, offset), last = std::min(end, offset + kLineBytes);
        if (line.fetched == launch.stores) continue;
        buffer.stores.ForEach(first, last, [&](uint64_t from, uint64_t to, const Store& store) {
            if (!IsOutOfDate(line, from, to, store)) return;
            Report(Fault::StaleCache,
                   "reads byte %llu of %s from a cache line that it fetched before %s wrote there: no "
                   "DataCacheCleanAndInvalid comes between them",
                   ull(from), buffer.label.c_str(), Describe(store.core, store.author, core().operation).c_str());
        });
    }
}

void StoreThroughCache(GmBuffer& buffer, uint64_t start, uint64_t end, const uint8_t* data)
{
    MarkDirty(buffer, start, end, data, core().operation);
}

void CheckUnflushed(const GmBuffer& buffer, uint64_t start, uint64_t end, uint8_t* undefined, bool throughCache)
{
    Core& self = core();
    ForEachWriter(buffer, start, end, [&](uint64_t line, const Writer& writer) {
        const uint64_t bytes = writer.bytes & BytesOf(line, start, end);
        const bool own = writer.core == self.index;
        if (bytes == 0 || !MayStillHold(writer) || (own && throughCache)) return;
        if (!own && writer.stored > self.visibleStores) {
            // Not ordered at all: a race, or a hand-made flag, which can be seen only once it is written back.
            if (self.pipe == Pipe::Scalar && writer.writtenBack != kNever) self.SeeStores(writer.writtenBack);
            return;
        }
        self.stale = {self.operation,
                      Format("reads bytes of %s that %s has left in the data cache: no DataCacheCleanAndInvalid "
                             "comes between them",
                             buffer.label.c_str(), Describe(writer.core, writer.author, self.operation).c_str())};
        if (self.pipe == Pipe::Scalar) return ReportAt(self.operation, Fault::StaleCache, self.stale.message);
        for (uint64_t byte = 0; byte < kLineBytes; byte++) {
            if (bytes >> byte & 1) undefined[line + byte - start] |= kStale;
        }
    });
}

void StorePastCaches(const GmBuffer& buffer, uint64_t start, uint64_t end, const uint8_t* data, bool atomic)
{
    ForEachWriter(buffer, start, end, [&](uint64_t line, const Writer& writer) {
        if (!MayStillHold(writer)) return;
        const uint64_t from = std::max(start, line), to = std::min(end, line + kLineBytes);
        const uint8_t* stored = data + (from - start);
        if (atomic ? CombinedFlags(stored, to - from) == 0 : std::memcmp(buffer.data() + from, stored, to - from) == 0)
            return;
        Report(Fault::StaleCache, "writes into %s, which %s has left to be written back over it",
               NameOfLine(buffer, line).c_str(), Describe(writer.core, writer.author, core().operation).c_str());
    });
}

void LendElement(void* address, size_t bytes)
{
    auto& lent = PerCore<Cache>().lent;
    lent = {static_cast<uint8_t*>(address), std::min(bytes, sizeof lent.before), core().operation, {}};
    std::memcpy(lent.before, address, lent.bytes);
}

void SettleLentElement()
{
    auto& lent = PerCore<Cache>().lent;
    uint8_t* const address = std::exchange(lent.address, nullptr);
    if (address == nullptr || std::memcmp(address, lent.before, lent.bytes) == 0) return;
    GmBuffer* buffer = NearestGm(address);
    if (buffer == nullptr) return;
    const uint64_t start = address - buffer->data();
    MarkDirty(*buffer, start, start + lent.bytes, address, lent.author);
}

void FlushCacheLine(const void* address)
{
    SettleLentElement();
    Cache& cache = PerCore<Cache>();
    const auto held = cache.byAddress.find(LineStart(reinterpret_cast<uintptr_t>(address)));
    if (held != cache.byAddress.end()) Evict(cache, held->second);
}

void FlushCache()
{
    SettleLentElement();
    Cache& cache = PerCore<Cache>();
    // A polling loop flushes again and again, which must not look like progress.
    launch.stores += std::any_of(cache.lines.begin(), cache.lines.end(), [](const Line& line) { return line.dirty; });
    for (const Line& line : cache.lines) WriteBack(line, launch.stores);
    cache.lines.clear();
    cache.byAddress.clear();
}

void ResetCaches() { writers.clear(); }

}  // namespace kl
