// Flags, barriers and mutexes between the pipes of one core.
#include "core/flags.h"

#include <bitset>
#include <deque>
#include <map>
#include <utility>

#include "core/copy_limits.h"
#include "core/core_state.h"
#include "kernlint/pipe.h"

namespace kl {
namespace {

constexpr int kEventIds = hardware::kEventIds;
constexpr int kMutexIds = hardware::kMutexIds;

struct Flag {
    struct Set {
        Event event;
        AuthorId author;
    };
    // A wait holds only its own pipe, so it may come before its set in program order.
    struct EarlyWait {
        uint32_t stamp;
        AuthorId author;
    };
    std::deque<Set> sets;
    std::deque<EarlyWait> waits;
    bool preset = false;    // by the TPipe, which also waits for it at the end
    bool presetTaken = false;
    AuthorId queueSet = 0;  // the queue call that has set it
};

struct Flags {
    std::map<std::pair<uint8_t, int32_t>, Flag> flags;
    std::map<uint8_t, std::bitset<kEventIds>> reservedIds;
    std::map<uint8_t, Event> unlocks;
    std::map<std::pair<uint8_t, Pipe>, AuthorId> locks;
    std::bitset<kMutexIds> reservedMutexes;
};

Pipe From(uint8_t event, Site site) { return ToPipe(static_cast<pipe_t>(event >> 4), site); }
Pipe To(uint8_t event, Site site) { return ToPipe(static_cast<pipe_t>(event & 15), site); }

std::string NameOfFlag(uint8_t event, int32_t id)
{
    return Format("%s_%s flag %d", NameOf(From(event, {})), NameOf(To(event, {})), id);
}

Flag& FlagOf(uint8_t event, int32_t id)
{
    if (id < 0 || id >= kEventIds)
        Report(Fault::InvalidArgument, "uses event ID %d; IDs are 0 to %d", id, kEventIds - 1);
    return PerCore<Flags>().flags[{event, id}];
}

template <size_t size>
size_t FirstClear(const std::bitset<size>& bits)
{
    size_t index = 0;
    while (index < size && bits[index]) index++;
    return index;
}

void BeginMutexCall(const char* name, uint8_t id, Site site)
{
    BeginOperation(PIPE_S, name, site);
    Require950();
    RequireRange("mutex ID", id, 0, kMutexIds - 1);
}

// Returns kMutexIds if there is none.
size_t TakeMutexId()
{
    auto& reserved = PerCore<Flags>().reservedMutexes;
    const size_t id = FirstClear(reserved);
    if (id < kMutexIds) reserved.set(id);
    return id;
}

}  // namespace

void SetFlag(uint8_t event, int32_t id, Site site)
{
    BeginOperation(PIPE_S, "SetFlag", site);
    Core& self = core();
    const Pipe from = From(event, site), to = To(event, site);
    if (!self.Has(from) || !self.Has(to)) return;
    Flag& flag = FlagOf(event, id);
    const Event signal = self.ordering.Signal(from, site);
    if (flag.queueSet) {
        Report(Fault::UnpairedFlag, "sets %s while a queue has it set, since %s: take the ID from FetchEventID",
               NameOfFlag(event, id).c_str(), Describe(flag.queueSet, self.operation).c_str());
    }
    if (!flag.waits.empty()) {
        const Flag::EarlyWait wait = flag.waits.front();
        flag.waits.pop_front();
        if (to != Pipe::Scalar && signal.complete[int(to)] < wait.stamp) return self.ordering.Wait(to, signal, site);
        ReportAt(wait.author, Fault::Deadlock,
                 "waits for ever: " + NameOfFlag(event, id) + " is set only by " +
                     Describe(self.operation, wait.author) + ", which cannot run until this wait ends");
    } else if (!flag.sets.empty()) {
        Report(Fault::UnpairedFlag, "sets %s again before any WaitFlag has taken the one from %s",
               NameOfFlag(event, id).c_str(), Describe(flag.sets.back().author, self.operation).c_str());
        flag.sets.clear();
    }
    flag.sets.push_back({signal, self.operation});
}

void WaitFlag(uint8_t event, int32_t id, Site site)
{
    BeginOperation(PIPE_S, "WaitFlag", site);
    Core& self = core();
    const Pipe from = From(event, site), to = To(event, site);
    if (!self.Has(from) || !self.Has(to)) return;
    Flag& flag = FlagOf(event, id);
    if (flag.sets.empty() && flag.preset && !std::exchange(flag.presetTaken, true)) return;
    if (flag.sets.empty()) {
        flag.waits.push_back({self.ordering.Issue(to), self.operation});
        self.ordering.Assume(from, to);  // one missing flag is one fault, not a race as well
        return;
    }
    self.ordering.Wait(to, flag.sets.front().event, site);
    flag.sets.pop_front();
}

void CheckFlagsAtExit()
{
    for (const auto& [key, flag] : PerCore<Flags>().flags) {
        const std::string name = NameOfFlag(key.first, key.second);
        for (const Flag::EarlyWait& wait : flag.waits) {
            ReportAt(wait.author, Fault::Deadlock, "waits for ever: no SetFlag is paired with this wait for " + name);
        }
        for (const Flag::Set& set : flag.sets) {
            if (flag.presetTaken) break;
            ReportAt(set.author, Fault::UnpairedFlag, "sets " + name + ", and the kernel ends with no WaitFlag for it");
        }
    }
    for (const auto& [key, lock] : PerCore<Flags>().locks) {
        ReportAt(lock, Fault::UnpairedFlag,
                 Format("locks mutex %u, and the kernel ends with no Unlock for it", key.first));
    }
}

void Barrier(pipe_t pipe, Site site)
{
    BeginOperation(PIPE_S, "PipeBarrier", site);
    if (pipe == PIPE_S) Report(Fault::InvalidArgument, "does not take PIPE_S");
    if (pipe == PIPE_ALL) return core().ordering.BarrierAll(site);
    core().ordering.Barrier(ToPipe(pipe, site), site);
}

void ScalarBarrier(Site site)
{
    BeginOperation(PIPE_S, "DataSyncBarrier", site);
    core().ordering.Barrier(Pipe::Scalar, site);
}

int8_t FreeEventId(uint8_t event, bool reserve, Site site)
{
    auto& reserved = PerCore<Flags>().reservedIds[event];
    const size_t id = FirstClear(reserved);
    if (id == kEventIds) {
        BeginOperation(PIPE_S, reserve ? "AllocEventID" : "FetchEventID", site);
        Report(Fault::Deadlock, "finds all %d IDs of this event taken, by queues or by AllocEventID", kEventIds);
        return kEventIds - 1;
    }
    reserved[id] = reserve;
    return static_cast<int8_t>(id);
}

void ReleaseEventId(uint8_t event, int8_t id)
{
    if (id >= 0 && id < kEventIds) PerCore<Flags>().reservedIds[event].reset(id);
}

void QueueFlag::Hold(pipe_t from, pipe_t to)
{
    if (reserved_) return;
    Release();
    event_ = EventCode(from, to);
    auto& reserved = PerCore<Flags>().reservedIds[event_];
    const size_t id = FirstClear(reserved);
    if (id == kEventIds) {
        return Report(Fault::Deadlock,
                      "needs a ninth %s_%s event ID: the queues of one position may hold only %d buffers",
                      NameOf(From(event_, {})), NameOf(To(event_, {})), kEventIds);
    }
    reserved.set(id);
    id_ = static_cast<int8_t>(id);
}

void QueueFlag::Reserve(pipe_t from, pipe_t to)
{
    Hold(from, to);
    reserved_ = true;
}

void QueueFlag::Set(pipe_t from, pipe_t to)
{
    Hold(from, to);
    if (id_ < 0) return;
    Flag& flag = FlagOf(event_, id_);
    flag.queueSet = core().operation;
    if (flag.sets.empty()) return;
    Report(Fault::UnpairedFlag, "sets %s for its queue while %s has it set: reserve that ID with AllocEventID",
           NameOfFlag(event_, id_).c_str(), Describe(flag.sets.back().author, core().operation).c_str());
}

void QueueFlag::Wait()
{
    if (id_ < 0) return;
    FlagOf(event_, id_).queueSet = 0;
    if (!reserved_) ReleaseEventId(event_, std::exchange(id_, -1));
}

void QueueFlag::Release()
{
    reserved_ = false;
    Wait();
}

void PresetCubeFlags()
{
    if (Architecture() != 2201 || !OnCubeCore()) return;
    constexpr uint8_t event = EventCode(PIPE_M, PIPE_MTE1);
    for (int id = 0; id < 3; id++) {
        PerCore<Flags>().reservedIds[event].set(id);
        FlagOf(event, id).preset = true;
    }
}

void TakeMutexIds(uint32_t count)
{
    while (count--) {
        if (TakeMutexId() < kMutexIds) continue;
        return Report(Fault::QueueMisuse,
                      "runs out of mutex IDs: there are %d, and each buffer of a queue or a pool takes one", kMutexIds);
    }
}

void ReleaseAllIds()
{
    PerCore<Flags>().reservedIds.clear();
    PerCore<Flags>().reservedMutexes.reset();
}

void LockMutex(pipe_t pipe, uint8_t id, Site site)
{
    BeginMutexCall("Mutex::Lock", id, site);
    if (!core().Has(ToPipe(pipe, site))) return;
    Flags& flags = PerCore<Flags>();
    const auto [lock, isNew] = flags.locks.try_emplace({id, ToPipe(pipe, site)}, core().operation);
    if (!isNew) {
        Report(Fault::UnpairedFlag, "locks mutex %u again before any Unlock has answered %s", id,
               Describe(lock->second, core().operation).c_str());
    }
    core().ordering.Wait(ToPipe(pipe, site), flags.unlocks[id], site);
}

void UnlockMutex(pipe_t pipe, uint8_t id, Site site)
{
    BeginMutexCall("Mutex::Unlock", id, site);
    if (!core().Has(ToPipe(pipe, site))) return;
    Flags& flags = PerCore<Flags>();
    if (flags.locks.erase({id, ToPipe(pipe, site)}) == 0) {
        Report(Fault::UnpairedFlag, "unlocks mutex %u, which PIPE_%s has not locked", id, NameOf(ToPipe(pipe, site)));
    }
    flags.unlocks[id] = core().ordering.Signal(ToPipe(pipe, site), site);
}

}  // namespace kl

AscendC::MutexID AscendC::AllocMutexID(kl::Site site)
{
    kl::BeginMutexCall("AllocMutexID", 0, site);
    const size_t id = kl::TakeMutexId();
    if (id == kl::kMutexIds) kl::Report(kl::Fault::InvalidArgument, "finds all %d mutex IDs taken", kl::kMutexIds);
    return static_cast<MutexID>(id);
}

void AscendC::ReleaseMutexID(MutexID id)
{
    if (id < kl::kMutexIds) kl::PerCore<kl::Flags>().reservedMutexes.reset(id);
}
