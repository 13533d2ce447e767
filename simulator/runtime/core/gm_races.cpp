#include "core/gm_races.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "core/core_state.h"
#include "core/settings.h"

namespace kl {
namespace {

// Cores often back up over a neighbour's last block to keep a copy aligned, storing the same values again.
constexpr uint64_t kHarmlessOverlapBytes = 2 * kBlockBytes;
constexpr size_t kRememberedLoads = 32;

using ull = unsigned long long;

struct Load {
    const GmBuffer* buffer;
    uint64_t start;
    uint64_t end;
    uint32_t stamp;
    AuthorId author;
};
using Loads = std::deque<Load>;

bool FromOtherCore(const Core& self, const Store& store)
{
    if (store.core == self.index || store.number <= self.syncedStores) return false;
    const int member = store.pipe == Pipe::Scalar ? -1 : MemberOf(store.core);
    if (member < 0) return store.number > self.visibleStores;
    return !self.ordering.IsComplete(LaneOf(member, store.pipe), store.stamp, self.pipe);
}

bool MayOvertake(const Core& self, Pipe pipe, uint32_t stamp)
{
    return !(self.pipe == Pipe::Scalar && settings().autoSync) && !self.ordering.IsComplete(pipe, stamp, self.pipe);
}

// SIMT threads store on the vector pipe, which keeps its own work in order.
bool IsQueued(const Core& self, const Store& store)
{
    return store.pipe != Pipe::Scalar && (store.pipe != Pipe::Vector || self.pipe != Pipe::Vector);
}

bool StillInFlight(const Core& self, const Store& store)
{
    return store.kernel == launch.index && store.core == self.index && IsQueued(self, store) &&
           MayOvertake(self, store.pipe, store.stamp);
}

std::string MissingSync(const Core& self, const Store& store)
{
    if (MemberOf(store.core) < 0 || !launch.shape.cubes) return "SyncAll";
    return Format("cross-core flag from its PIPE_%s to PIPE_%s", NameOf(store.pipe), NameOf(self.pipe));
}

void SuspectRace(Core& self, const GmBuffer& buffer, const Store& store)
{
    if (self.inFlight.author == self.operation) return;
    const std::string writer = Describe(store.author, self.operation);
    self.inFlight.author = self.operation;
    self.inFlight.message =
        store.core == self.index
            ? Format("reads %s while %s may still be writing it: no %s_%s event comes between them",
                     buffer.label.c_str(), writer.c_str(), NameOf(store.pipe), NameOf(self.pipe))
            : Format("reads bytes of %s that %s writes (%s), with no %s between them", buffer.label.c_str(),
                     NameOfCore(store.core).c_str(), writer.c_str(), MissingSync(self, store).c_str());
}

void RememberLoad(const Core& self, const GmBuffer& buffer, uint64_t start, uint64_t end)
{
    Loads& loads = PerCore<Loads>();
    if (!loads.empty() && loads.back().stamp == self.stamp && loads.back().end == start) {
        loads.back().end = end;
        return;
    }
    if (loads.size() == kRememberedLoads) loads.pop_front();
    loads.push_back({&buffer, start, end, self.stamp, self.operation});
}

void CheckEarlierLoads(const Core& self, const GmBuffer& buffer, uint64_t start, uint64_t end, const uint8_t* data)
{
    for (const Load& load : PerCore<Loads>()) {
        if (load.buffer != &buffer || !MayOvertake(self, Pipe::Mte2, load.stamp)) continue;
        // A load that was rounded up to a block is sure to want only the first byte of its last one.
        const uint64_t wanted = load.end - std::min<uint64_t>(load.end - load.start - 1, kBlockBytes - 1);
        const uint64_t from = std::max(start, load.start), to = std::min(end, wanted);
        if (from >= to || std::memcmp(buffer.data() + from, data + (from - start), to - from) == 0) continue;
        Report(Fault::Race,
               "overwrites byte %llu of %s while %s may still be reading it: no MTE2_%s event comes between them",
               ull(from), buffer.label.c_str(), Describe(load.author, self.operation).c_str(), NameOf(self.pipe));
    }
}

void ReportOverlap(const Core& self, const GmBuffer& buffer, uint64_t start, uint64_t end, const Store& earlier,
                   bool atomic)
{
    const std::string other = Describe(earlier.author, self.operation);
    if (earlier.core != self.index) {
        return Report(Fault::CoreOverlap, "on %s writes bytes %llu to %llu of %s, which %s also writes (%s)%s",
                      NameOfCore(self.index).c_str(), ull(start), ull(end), buffer.label.c_str(),
                      NameOfCore(earlier.core).c_str(), other.c_str(),
                      atomic != earlier.atomic ? "; only one of the two is atomic" : "");
    }
    const std::string missing = self.pipe == earlier.pipe
                                    ? Format("PipeBarrier<PIPE_%s>", NameOf(self.pipe))
                                    : Format("%s_%s event", NameOf(earlier.pipe), NameOf(self.pipe));
    Report(Fault::Race, "writes bytes %llu to %llu of %s while %s may still be writing them: no %s comes between them",
           ull(start), ull(end), buffer.label.c_str(), other.c_str(), missing.c_str());
}

bool IsUnordered(const Core& self, const Store& earlier)
{
    const bool sameCopy = self.pipe == earlier.pipe && earlier.stamp == self.stamp;
    return FromOtherCore(self, earlier) || (StillInFlight(self, earlier) && !sameCopy);
}

// Atomic stores need no order among themselves, but each needs the plain store that set the first value.
void OrderAtomicStore(const Core& self, GmBuffer& buffer, uint64_t start, uint64_t end)
{
    buffer.stores.ForEach(start, end, [&](uint64_t from, uint64_t to, Store earlier) {
        earlier.end = to;
        if (!earlier.atomic) buffer.beneathAtomics.Remember(from, earlier);
    });
    buffer.beneathAtomics.ForEach(start, end, [&](uint64_t from, uint64_t to, const Store& plain) {
        if (IsUnordered(self, plain)) ReportOverlap(self, buffer, from, to, plain, true);
    });
}

}  // namespace

void OrderLoad(const GmBuffer& buffer, uint64_t start, uint64_t end, uint8_t* undefined)
{
    Core& self = core();
    if (self.pipe == Pipe::Mte2 && start < end) RememberLoad(self, buffer, start, end);
    buffer.stores.ForEach(start, end, [&](uint64_t from, uint64_t to, const Store& store) {
        uint8_t flags = store.undefined;
        if (FromOtherCore(self, store) && self.pipe == Pipe::Scalar) {
            self.SeeStores(store.number);  // a hand-made flag
        } else if (FromOtherCore(self, store) || StillInFlight(self, store)) {
            flags |= kInFlight;
            SuspectRace(self, buffer, store);
            if (self.pipe == Pipe::Scalar) ReportAt(self.operation, Fault::Race, self.inFlight.message);
        }
        for (uint64_t byte = from; flags && byte < to; byte++) undefined[byte - start] |= flags;
    });
}

void OrderStore(GmBuffer& buffer, uint64_t start, uint64_t end, const uint8_t* data, bool atomic)
{
    const Core& self = core();
    CheckEarlierLoads(self, buffer, start, end, data);
    if (atomic) return OrderAtomicStore(self, buffer, start, end);
    buffer.stores.ForEach(start, end, [&](uint64_t from, uint64_t to, const Store& earlier) {
        if (!IsUnordered(self, earlier)) return;
        const uint8_t* stored = data + (from - start);
        const bool same = std::memcmp(buffer.data() + from, stored, to - from) == 0;
        // Every core may clear the same workspace before it starts work.
        const bool clearing = !self.hasLoaded && CombinedFlags(stored, to - from) == 0;
        if (same && (earlier.core == self.index || to - from <= kHarmlessOverlapBytes || clearing)) return;
        ReportOverlap(self, buffer, from, to, earlier, false);
    });
}

}  // namespace kl
