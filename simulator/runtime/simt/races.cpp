#include "simt/races.h"

#include <algorithm>
#include <cstring>

#include "core/gm.h"

namespace kl::simt {
namespace {

// What has happened to a word, or a smaller element, since the last barrier.
struct Cell {
    uint64_t key;
    uint32_t phase;
    uint32_t value;  // that `write` stored
    Races::Use write, update, reads[2];
    bool changed;  // by that write
    bool agreed;   // several threads have stored the same value
};

// A cell forgets one address when it is needed for another, so memory is bounded and a race can go unseen.
constexpr uint64_t kCells = 1 << 18;
constexpr uint32_t kWordBytes = 4;

Cell* Cells()
{
    static Cell* const cells = reinterpret_cast<Cell*>((new Mapping(kCells * sizeof(Cell)))->data());
    return cells;
}

template <class Visit>
void ForEachCell(const Access& access, uint32_t phase, Visit visit)
{
    Cell* const cells = Cells();
    const uint32_t shift = std::min(__builtin_ctz(access.bytes), __builtin_ctz(kWordBytes));
    const uint64_t start = access.inUb ? UbAddress(access.address) : reinterpret_cast<uintptr_t>(access.address);
    const uint64_t spread = (start >> 36) * 0x9e3779b97f4a7c15 >> 40;  // GM buffers start at round addresses
    for (uint32_t offset = 0; offset < access.bytes; offset += 1 << shift) {
        Cell& cell = cells[(((start + offset) >> shift) + spread) % kCells];
        const uint64_t key = (start + offset) << 2 | shift;
        if (cell.key != key || cell.phase != phase) cell = {key, phase};
        visit(cell, Access{access.address + offset, 1u << shift, access.inUb});
    }
}

std::string NameOfPlace(const Access& access)
{
    if (access.inUb) return Format("UB address %u", UbAddress(access.address));
    const GmBuffer& buffer = *NearestGm(access.address);
    return Format("byte %lld of %s", static_cast<long long>(access.address - buffer.data()), buffer.label.c_str());
}

}  // namespace

void Races::PassBarrier()
{
    static uint32_t phases = 0;
    phase_ = ++phases;
}

inline bool Races::IsUnordered(const Use& earlier, const Thread& thread)
{
    if (earlier.time == 0 || earlier.thread == thread.index) return false;
    const Times &theirs = warpOf(earlier.thread), &own = warpOf(thread.index);
    if (&theirs == &own && std::max(own.met, own.released) > earlier.time) return false;
    return theirs.released <= earlier.time || own.acquired <= earlier.time;
}

inline void Races::Check(const Use& earlier, const char* earlierVerb, const Thread& thread, AuthorId id,
                         const char* verb, const Access& access)
{
    static AuthorId reported = 0;
    if (!IsUnordered(earlier, thread) || id == reported) return;
    reported = id;
    const std::string other = Describe(earlier.author, id);
    ReportAt(id, Fault::Race,
             Format("(number %u) %s %s, which thread %u %s%s: no barrier comes between them", thread.index, verb,
                    NameOfPlace(access).c_str(), earlier.thread, earlierVerb, other.substr(other.find(" at ")).c_str()));
}

void Races::Read(const Thread& thread)
{
    ForEachCell(thread.access, phase_, [&](Cell& cell, const Access& part) {
        if (cell.changed && !cell.agreed) Check(cell.write, "writes", thread, thread.author, "reads", part);
        Check(cell.update, "updates atomically", thread, thread.author, "reads", part);
        // Two readers are enough, since a writer can be only one of them.
        cell.reads[cell.reads[0].time && cell.reads[0].thread != thread.index] = UseBy(thread, thread.author);
    });
}

void Races::Wrote(const Thread& thread, const Watch& store)
{
    ForEachCell(store, phase_, [&](Cell& cell, const Access& part) {
        uint32_t value = 0, before = 0;
        for (uint32_t byte = 0; byte < part.bytes; byte++) {
            value = value << 8 | part.address[byte];
            before = before << 8 | uint8_t(store.before[part.address - store.address + byte]);
        }
        const bool repeats = cell.write.time && value == cell.value;
        if (!repeats) Check(cell.write, "writes with another value", thread, store.author, "writes", part);
        Check(cell.update, "updates atomically", thread, store.author, "writes", part);
        for (const Use& read : cell.reads) {
            if (value != before && !repeats) Check(read, "reads", thread, store.author, "writes", part);
        }
        cell.agreed = repeats && (cell.agreed || cell.write.thread != thread.index);
        cell.changed |= value != before;
        cell.value = value;
        cell.write = UseBy(thread, store.author);
    });
}

void Races::Update(const Thread& thread)
{
    ForEachCell(thread.access, phase_, [&](Cell& cell, const Access& part) {
        const char* verb = "atomically updates";
        Check(cell.write, "writes", thread, thread.author, verb, part);
        for (const Use& read : cell.reads) Check(read, "reads", thread, thread.author, verb, part);
        cell.update = UseBy(thread, thread.author);
    });
}

}  // namespace kl::simt
