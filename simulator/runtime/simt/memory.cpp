#include "simt/memory.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/core_state.h"
#include "core/gm.h"
#include "core/tensors.h"

namespace kl::simt {
namespace {

bool IsInUb(const void* address, uintptr_t slack)
{
    const auto high = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer) >> 32; };
    return high(address) + slack - high(running->ub.data()) <= 2 * slack;
}

bool IsOthers(const GmBuffer& buffer, uint64_t start, uint64_t end)
{
    bool found = false;
    buffer.stores.ForEach(start, end, [&](uint64_t, uint64_t, const Store& store) { found |= store.core != running->index; });
    return found;
}

}  // namespace

// Arguments, constants and a unit test's arrays are ordinary memory of the host.
Space SpaceOf(const void* address)
{
    static uintptr_t mapped[256];
    if (IsOnOwnStack(address)) return Space::Private;
    if (IsInUb(address, 0)) return Space::Ub;
    const uintptr_t page = reinterpret_cast<uintptr_t>(address) / 4096 + 1;
    uintptr_t& known = mapped[page % std::size(mapped)];
    if (known == page) return Space::Private;
    if (NearestGm(address)) return Space::Gm;
    if (IsInUb(address, 1)) return Space::Ub;
    static const uintptr_t pageBytes = sysconf(_SC_PAGESIZE);
    if (msync(reinterpret_cast<void*>((page - 1) * 4096 / pageBytes * pageBytes), 1, MS_ASYNC) != 0) return Space::Nowhere;
    known = page;
    return Space::Private;
}

Memory::Memory(const Start& start) : isWholeKernel_(start.isKernel)
{
    for (const Pointee* each = start.pointees; each < start.pointees + start.arguments; each++) {
        if (const GmBuffer* buffer = NearestGm(const_cast<const void*>(each->address))) types_.push_back({buffer, each->type});
    }
}

Type Memory::TypeIn(const GmBuffer& buffer, const Thread& thread) const
{
    if (thread.stop == Stop::Atomic) return thread.type;
    for (const auto& [held, type] : types_) {
        const uint32_t bytes = size_of(type);
        if (held == &buffer && (bytes == thread.access.bytes || (bytes > 1 && bytes < thread.access.bytes))) return type;
    }
    return Type::Opaque;
}

void Memory::Admit(const Group& group)
{
    // Neighbouring accesses are checked as one.
    for (uint32_t lane = 0; lane < group.size;) {
        const Thread& first = *group.threads[lane];
        const uint8_t *start = first.access.address, *end = start + first.access.bytes;
        for (lane++; lane < group.size; lane++) {
            const Access& next = group.threads[lane]->access;
            if (next.address < start || next.address > end) break;
            end = std::max<const uint8_t*>(end, next.address + next.bytes);
        }
        first.access.inUb ? AdmitUb(first, end - start) : AdmitGm(first, end - start);
    }
    const Thread& first = group.first();
    const bool polls = first.stop == Stop::Read && first.MayPoll();
    if (polls || first.stop == Stop::Atomic) races.Acquire(first);
    if (first.stop == Stop::Atomic && (first.locks || fenced_)) running->SeeStores(launch.stores);
    if (first.stop == Stop::Atomic && first.locks) return races.Release(first);
    for (const Thread* thread : group) {
        if (first.stop == Stop::Atomic) races.Update(*thread);
        if (first.stop == Stop::Read && !polls) races.Read(*thread);
    }
}

void Memory::AdmitUb(const Thread& thread, uint32_t bytes)
{
    uint8_t* const address = thread.access.address;
    if (!IsInUb(address, 0) || uint64_t{UbAddress(address)} + bytes > kNowhere) {
        thread.stop == Stop::Read ? ReadUb(address, bytes) : WriteUb(address, bytes);
        Report(Fault::OutOfBounds, "uses an address far outside UB");
        StopCore();
    }
    // A vector core's call may use plain addresses, in UB that an operator's host has declared.
    if (isWholeKernel_ && running->ub.allocated() == 0 && DynamicUbBytes() == 0)
        Report(Fault::OutOfBounds, "uses UB, but the kernel has no array there and its launch asks for 0 bytes");
    const Bytes place = thread.stop == Stop::Read ? ReadUb(address, bytes) : WriteUb(address, bytes);
    toUbFlags_ = place.undefined - place.data;
    if (thread.stop != Stop::Write && CombinedFlags(place.undefined, bytes)) running->heldUndefinedScalar = true;
}

void Memory::AdmitGm(const Thread& thread, uint32_t bytes)
{
    Core& self = *running;
    GmBuffer& buffer = *NearestGm(thread.access.address);
    const int64_t start = thread.access.address - buffer.data(), end = start + bytes;
    if (start < 0 || uint64_t(end) > buffer.size) {
        Report(Fault::OutOfBounds, "%s bytes %lld to %lld of %s, which has %llu",
               thread.stop == Stop::Read ? "reads" : "writes", static_cast<long long>(start),
               static_cast<long long>(end), buffer.label.c_str(), static_cast<unsigned long long>(buffer.size));
        if (start < 0 || uint64_t(end) > buffer.readable()) StopCore();
    }
    const Type type = TypeIn(buffer, thread);
    if (thread.stop != Stop::Read) {
        return buffer.Prepare(std::min<uint64_t>(start, buffer.size), std::min<uint64_t>(end, buffer.size), type, false);
    }
    data_.resize(bytes);
    undefined_.resize(bytes);
    ReadGm(thread.access.address, bytes, type, {data_.data(), undefined_.data()});
    const uint8_t flags = CombinedFlags(undefined_.data(), bytes);
    if (flags) self.heldUndefinedScalar = true;
    if (flags & kStale && self.stale.author == self.operation) ReportAt(self.operation, Fault::StaleCache, self.stale.message);
    if (!(flags & kInFlight) || self.inFlight.author != self.operation) return;
    if (thread.MayPoll() && IsOthers(buffer, start, end)) {
        self.SeeStores(launch.stores);  // a hand-made flag
        self.inFlight = {};
    } else {
        ReportAt(self.operation, Fault::Race, self.inFlight.message);
    }
}

void Memory::BeginWatch(Thread& thread)
{
    if (thread.stop == Stop::Write && thread.written.address) SettleWrite(thread, thread.written);
    Watch& watch = thread.stop == Stop::Write ? thread.written : thread.read;
    static_cast<Access&>(watch) = thread.access;
    watch.author = thread.author;
    watch.depth = thread.depth();
    watch.before.assign(reinterpret_cast<const char*>(watch.address), watch.bytes);
}

// The compiler announces only the read of `*p += 1`.
void Memory::SettleRead(Thread& thread)
{
    Watch& read = thread.read;
    const Watch& store = thread.written;
    const bool isThatStore = store.address && store.address < read.address + read.bytes && read.address < store.address + store.bytes;
    if (read.Changed() && !isThatStore) {
        if (read.inUb) WriteUb(read.address, read.bytes);
        SettleWrite(thread, read);
    }
    read.address = nullptr;
}

void Memory::SettleWrite(Thread& thread, Watch& store)
{
    races.Wrote(thread, store);
    if (store.inUb) {
        std::memset(store.address + toUbFlags_, FlagsOfScalar(store.address, store.bytes), store.bytes);
    } else {
        Queue(store, false);
    }
    changes++;
    thread.polls = 0;
    store.address = nullptr;
}

void Memory::SettleAtomic(Thread& thread)
{
    const bool changed = thread.read.Changed();
    if (changed) changes++, thread.polls = 0;
    if (!thread.read.inUb && (changed || !thread.locks)) Queue(thread.read, true);
    thread.read.address = nullptr;
}

void Memory::Queue(const Watch& store, bool atomic)
{
    const uint8_t undefined = FlagsOfScalar(store.address, store.bytes);
    Stored* last = stored_.empty() ? nullptr : &stored_.back();
    const bool isAlike = last && last->author == store.author && last->atomic == atomic && last->undefined == undefined;
    if (isAlike && last->address == store.address && last->bytes == store.bytes) return;
    before_ += store.before;
    if (isAlike && last->address + last->bytes == store.address) {
        last->bytes += store.bytes;
    } else {
        stored_.push_back({store.address, store.bytes, store.author, atomic, undefined});
    }
}

// Each store is undone and made again, since the checks compare what it writes with what was there.
void Memory::Commit()
{
    const char* before = before_.data();
    for (const Stored& store : stored_) {
        data_.assign(store.address, store.address + store.bytes);
        undefined_.assign(store.bytes, store.undefined);
        if (!store.atomic) std::memcpy(store.address, before, store.bytes);
        before += store.bytes;
        running->operation = store.author;
        // An atomic update stays made, and the maximum of its result and itself changes nothing.
        WriteGm(store.address, store.bytes, Type::U8, data_.data(), undefined_.data(),
                store.atomic ? AtomicOp::Max : AtomicOp::None);
    }
    stored_.clear();
    before_.clear();
}

void Memory::Fence(const Thread& thread)
{
    fenced_ = true;
    races.Release(thread);
}

}  // namespace kl::simt
