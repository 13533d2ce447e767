#include "core/gm.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/core_state.h"
#include "core/data_cache.h"
#include "core/elements.h"
#include "core/excerpt.h"
#include "core/gm_races.h"
#include "core/settings.h"

namespace kl {
namespace {

// Buffers lie far apart, so that a stray address is still nearest to the buffer that it came from, even
// after a 32-bit index has wrapped around.
constexpr uint64_t kGapBytes = uint64_t{1} << 36;
constexpr uintptr_t kFirstAddress = uintptr_t{0x10} << 40;
constexpr uintptr_t kLastAddress = uintptr_t{0x50} << 40;

constexpr uint64_t kSparseStoresPerCore = 256;
constexpr uint64_t kBytesAnOperation = 128;  // so that a limit on operations also bounds a run of long copies
constexpr uint32_t kReadsBeforeYield = 256;
constexpr uint32_t kReadsBeforeDeadlock = 1'000'000;

struct Device {
    std::map<uintptr_t, GmBuffer> buffers;
    std::map<std::pair<AuthorId, std::string>, Taint> taints;
    uintptr_t nextAddress = kFirstAddress;
    uint32_t allocations = 0;
    bool copiedToHost = false;
    bool allowsConstants = false;
    std::optional<uint64_t> maxStores;
};
Device& device = *new Device;

using ull = unsigned long long;

// The part of an access that lies inside a buffer, as offsets into it.
struct Place {
    GmBuffer* buffer = nullptr;
    uint64_t start = 0;
    uint64_t end = 0;
};

Place Locate(const void* address, size_t bytes, bool reading)
{
    const char* verb = reading ? "reads" : "writes";
    NoteExcerptAccess(bytes / kBytesAnOperation);
    uint64_t& budget = core().operationsLeft;
    budget -= std::min(budget, bytes / kBytesAnOperation);
    GmBuffer* buffer = NearestGm(address);
    if (buffer == nullptr) {
        Report(Fault::OutOfBounds, "%s %zu bytes through %s", verb, bytes,
               reinterpret_cast<uintptr_t>(address) < (1 << 22) ? "a null GM address"
                                                                : "an address that is in no GM buffer");
        return {};
    }
    const int64_t start = static_cast<const uint8_t*>(address) - buffer->data(),
                  end = start + static_cast<int64_t>(bytes);
    if (start < 0 || static_cast<uint64_t>(end) > (reading ? buffer->readable() : buffer->size)) {
        Report(Fault::OutOfBounds, "%s bytes %lld to %lld of %s, which has %llu", verb, static_cast<long long>(start),
               static_cast<long long>(end), buffer->label.c_str(), ull(buffer->size));
    }
    if (start < 0) return {};
    return {buffer, std::min<uint64_t>(start, buffer->size), std::min<uint64_t>(end, buffer->size)};
}

// Unit tests hand kernels ordinary host memory, and kernels wrap their own by-value arguments.
bool IsUnchecked(const void* address, bool reading)
{
    if (IsOnOwnStack(address)) return true;
    if (!(settings().fillUnset || (reading && device.allowsConstants)) || NearestGm(address)) return false;
    void* page = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) & ~uintptr_t{0x3fff});
    return msync(page, 1, MS_ASYNC) == 0;
}

const Taint* TaintOf(const Core& self, uint8_t undefined)
{
    if (undefined == 0) return nullptr;
    Taint taint{Fault::Uninitialized, self.operation,
                Format("stores values that come from uninitialised %s to ", self.isCube ? "cube memory" : "UB")};
    const auto blame = [&](Fault kind, const Suspicion& suspicion) {
        taint = {kind, suspicion.author,
                 suspicion.message + "; through " + Describe(self.operation, suspicion.author) + " they reach "};
    };
    if (undefined & kStale && self.stale.author) {
        blame(Fault::StaleCache, self.stale);
    } else if (undefined & kInFlight && self.inFlight.author) {
        blame(Fault::Race, self.inFlight);
    } else if (undefined & kBeyondBuffer && self.beyondBuffer.author) {
        blame(Fault::OutOfBounds, self.beyondBuffer);
    } else if (undefined & kSpoiled && self.lastSpoiler) {
        const Spoiler& spoiler = self.spoilers[self.lastSpoiler - 1];
        blame(spoiler.kind, {spoiler.author, spoiler.why});
    } else if (undefined == kPadding) {
        taint.message = "stores values that come from the undefined padding of a DataCopyPad row to ";
    }
    return &device.taints.try_emplace({taint.author, taint.message}, taint).first->second;
}

}  // namespace

GmBuffer& AllocateGm(uint64_t bytes)
{
    if (bytes > (kLastAddress - kFirstAddress) / settings().room) throw std::bad_alloc();
    bytes *= settings().room;
    if (device.allocations == 0) std::atexit(ReportUnreadOutputs);
    if (device.nextAddress > kLastAddress) device.nextAddress = kFirstAddress;
    const uintptr_t hint = device.nextAddress;
    device.nextAddress += (bytes / kGapBytes + 2) * kGapBytes;
    // The key is the address, which is known only once the buffer exists.
    std::map<uintptr_t, GmBuffer> one;
    one.try_emplace(0, device.allocations++, bytes, hint);
    auto node = one.extract(0);
    node.key() = reinterpret_cast<uintptr_t>(node.mapped().data());
    return device.buffers.insert(std::move(node)).position->second;
}

bool FreeGm(const void* address)
{
    const auto entry = device.buffers.find(reinterpret_cast<uintptr_t>(address));
    if (entry == device.buffers.end()) return false;
    if (!device.copiedToHost && !entry->second.internal) entry->second.ReportTaint(0, entry->second.size);
    device.buffers.erase(entry);
    return true;
}

GmBuffer* NearestGm(const void* pointer)
{
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    const auto next = device.buffers.upper_bound(address);
    if (next != device.buffers.begin()) {
        auto& [start, buffer] = *std::prev(next);
        if (address - start < buffer.size + kGapBytes / 2) return &buffer;
    }
    return next != device.buffers.end() && next->first - address < kGapBytes / 2 ? &next->second : nullptr;
}

void AllowConstantsInGm() { device.allowsConstants = true; }

void BeginGmLaunch()
{
    device.maxStores = settings().maxStoresPerCore;
    for (auto& [address, buffer] : device.buffers) {
        if (buffer.sparse() && buffer.hostSeesDirectly && !buffer.internal && !device.maxStores && !IsExcerpt()) {
            device.maxStores = kSparseStoresPerCore;
        }
        buffer.BeginLaunch();
    }
}

void EndGmLaunch(bool complete)
{
    ReportExcerpt();
    for (const auto& [address, buffer] : device.buffers) {
        if (complete) buffer.ReportReadOfNothing();
        buffer.EndLaunch();
    }
}

void NoteCopyToHost(const GmBuffer& buffer, uint64_t start, uint64_t end)
{
    device.copiedToHost = true;
    buffer.ReportTaint(start, end);
}

void ReportUnreadOutputs()
{
    if (device.copiedToHost) return;
    for (const auto& [address, buffer] : device.buffers) {
        if (!buffer.internal) buffer.ReportTaint(0, buffer.size);
    }
}

bool ReadGm(const void* address, size_t bytes, Type type, Bytes to, GmPath path)
{
    SettleLentElement();
    std::memset(to.undefined, 0, bytes);
    if (IsUnchecked(address, true)) {
        std::memcpy(to.data, address, bytes);
        return true;
    }
    Core& self = core();
    self.hasLoaded |= self.pipe == Pipe::Mte2;
    const auto [buffer, start, end] = Locate(address, bytes, true);
    const size_t inside = end - start;
    std::memset(to.data + inside, 0, bytes - inside);
    if (buffer == nullptr) return false;
    buffer->Prepare(start, end, type, true);
    std::memcpy(to.data, buffer->data() + start, inside);
    if (inside) {
        CheckUnflushed(*buffer, start, end, to.undefined, path == GmPath::Cached);
        OrderLoad(*buffer, start, end, to.undefined);
        if (path == GmPath::Cached) LoadThroughCache(*buffer, start, end);
    }
    if (inside == bytes) return true;
    // Within the allocation's slack this is harmless unless the bytes are used. Beyond it, it has been reported.
    std::memset(to.undefined + inside, kBeyondBuffer, bytes - inside);
    self.beyondBuffer = {self.operation,
                         Format("reads %zu bytes past the end of %s", bytes - inside, buffer->label.c_str())};
    if (self.pipe == Pipe::Scalar) ReportAt(self.operation, Fault::OutOfBounds, self.beyondBuffer.message);
    return false;
}

void WriteGm(void* address, size_t bytes, Type type, const uint8_t* data, const uint8_t* undefined, AtomicOp atomic,
             GmPath path)
{
    SettleLentElement();
    Core& self = core();
    const bool unchecked = IsUnchecked(address, false);
    const Place place = unchecked ? Place{nullptr, 0, bytes} : Locate(address, bytes, false);
    const size_t inside = place.end - place.start;
    if (inside == 0) return;
    if (!unchecked) {
        place.buffer->Prepare(place.start, place.end, type, false);
        OrderStore(*place.buffer, place.start, place.end, data, atomic != AtomicOp::None);
        if (path == GmPath::Cached) {
            StoreThroughCache(*place.buffer, place.start, place.end, data);
        } else {
            StorePastCaches(*place.buffer, place.start, place.end, data, atomic != AtomicOp::None);
        }
    }
    if (atomic == AtomicOp::None) {
        std::memcpy(address, data, inside);
    } else {
        ApplyAtomic(atomic, type, static_cast<uint8_t*>(address), data, inside);
    }
    if (unchecked) return;
    if (!place.buffer->internal) NoteExcerptOutput(inside);

    Store store{0,
                ++launch.stores,
                self.operation,
                self.stamp,
                launch.index,
                static_cast<uint16_t>(self.index),
                self.pipe,
                atomic != AtomicOp::None,
                path == GmPath::Cached,
                0,
                nullptr};
    const bool allDefined = CombinedFlags(undefined, inside) == 0;
    for (size_t start = 0, end = 0; start < inside; start = end) {
        store.undefined = undefined[start];
        end = allDefined ? inside : std::find_if(undefined + start, undefined + inside, [&](uint8_t flags) {
                                        return flags != store.undefined;
                                    }) - undefined;
        store.end = place.start + end;
        store.taint = TaintOf(self, store.undefined);
        place.buffer->stores.Remember(place.start + start, store);
    }
}

void PollGm(const void* address)
{
    struct Polling {
        const void* recent[4] = {};
        uint64_t repeats = 0;
        uint64_t stores = 0;
    };
    Polling& polling = PerCore<Polling>();
    const auto first = std::begin(polling.recent), last = std::end(polling.recent);
    if (std::find(first, last, address) == last) {
        std::rotate(first, last - 1, last);
        *first = address;
        polling.repeats = 0;
    }
    if (std::exchange(polling.stores, launch.stores) != launch.stores) polling.repeats %= kReadsBeforeYield;
    if (++polling.repeats == kReadsBeforeDeadlock) {
        Report(Fault::Deadlock, "reads the same GM a million times while no core stores anything");
        StopCore();
    }
    if (polling.repeats % kReadsBeforeYield == 0) Yield();
}

void CountStore()
{
    if (++core().stores == device.maxStores) StopCore();
}

}  // namespace kl
