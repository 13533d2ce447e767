// Flags, barriers and mutexes between the pipes of one core.
#include <bitset>
#include <deque>
#include <map>

#include "core/core_state.h"
#include "kernlint/pipe.h"

namespace kl {
namespace {

constexpr int kEventIds = 8;
constexpr int kMutexIds = 28;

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
};

struct Flags {
    std::map<std::pair<uint8_t, int32_t>, Flag> flags;
    std::map<uint8_t, std::bitset<kEventIds>> reservedIds;
    std::map<uint8_t, Event> unlocks;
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

}  // namespace

void SetFlag(uint8_t event, int32_t id, Site site)
{
    BeginOperation(PIPE_S, "SetFlag", site);
    Core& self = core();
    const Pipe from = From(event, site), to = To(event, site);
    Flag& flag = FlagOf(event, id);
    const Event signal = self.ordering.Signal(from, site);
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
    Flag& flag = FlagOf(event, id);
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
            ReportAt(set.author, Fault::UnpairedFlag, "sets " + name + ", and the kernel ends with no WaitFlag for it");
        }
    }
}

void Barrier(pipe_t pipe, Site site)
{
    BeginOperation(PIPE_S, "PipeBarrier", site);
    if (pipe == PIPE_ALL) return core().ordering.BarrierAll(site);
    core().ordering.Barrier(ToPipe(pipe, site), site);
}

int8_t FreeEventId(uint8_t event, bool reserve, Site site)
{
    auto& reserved = PerCore<Flags>().reservedIds[event];
    const size_t id = FirstClear(reserved);
    if (id == kEventIds) {
        BeginOperation(PIPE_S, reserve ? "AllocEventID" : "FetchEventID", site);
        Report(Fault::Deadlock, "finds all %d IDs of this event taken: ReleaseEventID is missing", kEventIds);
        return kEventIds - 1;
    }
    reserved[id] = reserve;
    return static_cast<int8_t>(id);
}

void ReleaseEventId(uint8_t event, int8_t id)
{
    if (id >= 0 && id < kEventIds) PerCore<Flags>().reservedIds[event].reset(id);
}

void ReleaseAllEventIds() { PerCore<Flags>().reservedIds.clear(); }

void LockMutex(pipe_t pipe, uint8_t id, Site site)
{
    BeginOperation(PIPE_S, "Mutex::Lock", site);
    core().ordering.Wait(ToPipe(pipe, site), PerCore<Flags>().unlocks[id], site);
}

void UnlockMutex(pipe_t pipe, uint8_t id, Site site)
{
    BeginOperation(PIPE_S, "Mutex::Unlock", site);
    PerCore<Flags>().unlocks[id] = core().ordering.Signal(ToPipe(pipe, site), site);
}

}  // namespace kl

AscendC::MutexID AscendC::AllocMutexID(kl::Site site)
{
    kl::BeginOperation(PIPE_S, "AllocMutexID", site);
    auto& reserved = kl::PerCore<kl::Flags>().reservedMutexes;
    const size_t id = kl::FirstClear(reserved);
    if (id < kl::kMutexIds) {
        reserved.set(id);
    } else {
        kl::Report(kl::Fault::InvalidArgument, "finds all %d mutex IDs taken", kl::kMutexIds);
    }
    return static_cast<MutexID>(id);
}

void AscendC::ReleaseMutexID(MutexID id)
{
    if (id < kl::kMutexIds) kl::PerCore<kl::Flags>().reservedMutexes.reset(id);
}
