// Synchronisation between the cores of a launch.
#include <deque>
#include <map>

#include "core/copy_limits.h"
#include "core/core_state.h"
#include "core/gm.h"
#include "core/group_flags.h"
#include "core/settings.h"
#include "kernlint/sync.h"

namespace kl {
namespace {

namespace trace = kernlint::trace;

// What a waiting core learns from a signal.
struct Handover {
    trace::Token token;
    uint64_t stores;
};

enum Channel { kFirstPair = -8, kSyncAll, kSyncKind, kAllCores, kAllCubes, kTurn, kSoftSync, kGroup };
constexpr uint16_t kSyncAllFlag = 14;

struct Meeting {
    std::vector<Handover> arrivals;
    AuthorId unawaited = 0;  // the first to set a flag that no core has waited for yet
};

struct Shared {
    // By channel, flag and how many times each core had used that flag before.
    std::map<std::tuple<int32_t, int64_t, uint32_t>, Meeting> meetings;
    std::map<std::pair<int32_t, int32_t>, std::deque<Handover>> mailboxes;
};
Shared shared;

struct FlagUses {
    uint8_t mode = 0;
    uint32_t sets = 0;
    std::deque<Clock> pending;  // what this core had finished at each set that it has not waited for
};

struct Uses {
    std::map<int32_t, FlagUses> flags;
    std::map<const void*, uint32_t> softSyncs;
    uint32_t syncs[2] = {};  // by whether they are among cores of one kind
};

Handover Hand(Pipe pipe, Site site) { return {trace::Signal(pipe, site), launch.stores}; }

void Take(const Handover& handover, Pipe pipe, Site site)
{
    if (handover.token) trace::Wait(pipe, handover.token, site);
    core().SeeStores(handover.stores);
}

void Attend(const Meeting& meeting, uint32_t expected, Pipe pipe, Site site)
{
    WaitUntil([&] { return meeting.arrivals.size() >= expected; },
              [&] {
                  Report(Fault::Deadlock, "waits for ever: only %zu of %u cores reach it", meeting.arrivals.size(),
                         expected);
              });
    for (const Handover& arrival : meeting.arrivals) Take(arrival, pipe, site);
}

void Receive(std::deque<Handover>& mailbox, Site site)
{
    WaitUntil([&] { return !mailbox.empty(); },
              [] { Report(Fault::Deadlock, "waits for ever: no core sends its signal"); });
    Take(mailbox.front(), Pipe::Scalar, site);
    mailbox.pop_front();
}

uint32_t CoresOfOwnKind() { return core().isCube ? launch.cubeCores : launch.vectorCores; }

// Mode 0 joins all cores of a kind, and mode 1 the vector cores that share a cube core.
int32_t ChannelOf(uint8_t mode)
{
    if (mode == 0) return core().isCube ? kAllCubes : kAllCores;
    return kFirstPair - static_cast<int32_t>(launch.shape.cubes ? core().block : core().index / 2);
}

uint32_t CoresInMode(uint8_t mode)
{
    if (mode == 0) return CoresOfOwnKind();
    return launch.shape.cubes ? launch.shape.vectors : std::min(2u, launch.cores - core().index / 2 * 2);
}

void RequireResident(uint32_t cores)
{
    if (launch.shape.cubes && launch.cores > (settings().cores + 1) / 2) {
        return Report(Fault::Deadlock, "needs %u cube cores running at once, but the chip has %u", launch.cores,
                      (settings().cores + 1) / 2);
    }
    if (launch.shape.cubes || cores <= settings().cores) return;
    Report(Fault::Deadlock, "needs %u cores running at once, but the chip has %u", cores, settings().cores);
}

void MeetAll(Meeting& meeting, uint32_t expected, bool ownKindOnly, Site site)
{
    RequireResident(expected);
    core().ordering.BarrierAll(site);
    trace::SyncAll(site, ownKindOnly);
    meeting.arrivals.push_back({0, launch.stores});
    Attend(meeting, expected, Pipe::Scalar, site);
}

// Returns whether all of it is there to be read.
bool RequireGmSpace(const void* start, uint64_t bytes)
{
    const GmBuffer* buffer = NearestGm(start);
    if (buffer == nullptr) {
        if (start == nullptr) Report(Fault::OutOfBounds, "is given a null GM workspace");
        return false;
    }
    const uint64_t offset = static_cast<const uint8_t*>(start) - buffer->data();
    if (offset <= buffer->size && bytes <= buffer->size - offset) return true;
    Report(Fault::OutOfBounds, "needs %llu bytes of GM workspace from byte %lld of %s, which has %llu",
           static_cast<unsigned long long>(bytes), static_cast<long long>(offset), buffer->label.c_str(),
           static_cast<unsigned long long>(buffer->size));
    return false;
}

// The workspaces hold a block for each participant.
bool RequireSpace(const SyncSpace& space, uint64_t gmBlocks, uint32_t ubBlocks)
{
    const uint32_t room =
        space.ub.buffer == UbRef::kNoBuffer ? 0 : space.ub.limit - std::min(space.ub.limit, space.ub.address);
    if (room < ubBlocks * kBlockBytes) {
        Report(Fault::OutOfBounds, "needs %u bytes of UB workspace, but is given %u", ubBlocks * kBlockBytes, room);
    }
    return RequireGmSpace(space.gm, gmBlocks * kBlockBytes);
}

// The simulator never writes the counts, so a block keeps the value that it started with.
void RequireCleared(const SyncSpace& space, uint64_t block)
{
    const int32_t count = space.gm[block * kBlockBytes / sizeof(int32_t)];
    if (count) Report(Fault::InvalidArgument, "needs a GM workspace of zeros, but finds %d in it", count);
}

void BeginSignal(const char* name, const SyncSpace& space, int32_t sender, int32_t id, Site site)
{
    BeginOperation(PIPE_S, name, site);
    core().ordering.BarrierAll(site);
    if (!RequireRange("blockIdx", sender, 0, CoresOfOwnKind() - 1) || !RequireRange("eventID", id, 0, INT32_MAX)) return;
    const uint64_t block = uint64_t{CoresOfOwnKind()} * id + sender;
    if (RequireSpace(space, block + 1, 1)) RequireCleared(space, block);
}

// The device keeps the low bits of an ID that is too large.
int32_t FlagId(uint16_t id)
{
    RequireRange("flagId", id, 0, hardware::kCrossCoreFlags - 1);
    return id % hardware::kCrossCoreFlags;
}

}  // namespace

void ResetCrossCoreState()
{
    shared = {};
    ResetGroupFlags();
}

void SyncCores(bool vectorCoresOnly, bool namesPipes, Site site)
{
    BeginOperation(PIPE_S, "SyncAll", site);
    Uses& uses = PerCore<Uses>();
    if (namesPipes) Require950("a SyncAllConfig");
    if (!vectorCoresOnly && !launch.shape.cubes && !BorrowsModel()) {
        Report(Fault::Deadlock,
               "waits for ever: with isAIVOnly false it waits for cube cores, and this kernel has none");
    }
    if (const auto flag = uses.flags.find(kSyncAllFlag); flag != uses.flags.end() && !flag->second.pending.empty()) {
        Report(Fault::UnpairedFlag, "uses cross-core flag %u, which the kernel has set and not waited for",
               kSyncAllFlag);
    }
    const bool ownKindOnly = vectorCoresOnly || !launch.shape.cubes;
    const uint32_t round = uses.syncs[ownKindOnly]++;
    if (ownKindOnly) return MeetAll(shared.meetings[{kSyncKind, core().isCube, round}], CoresOfOwnKind(), true, site);
    MeetAll(shared.meetings[{kSyncAll, 0, round}], launch.cubeCores + launch.vectorCores, false, site);
}

void SyncCores(const SyncSpace& space, int32_t cores, Site site)
{
    BeginOperation(PIPE_S, "SyncAll", site);
    if (core().isCube) return;
    const uint32_t expected = cores > 0 ? cores : launch.vectorCores, round = PerCore<Uses>().softSyncs[space.gm]++;
    if (RequireSpace(space, expected, expected) && round == 0 && core().index < expected)
        RequireCleared(space, core().index);
    MeetAll(shared.meetings[{kSoftSync, reinterpret_cast<intptr_t>(space.gm), round}], expected, true, site);
}

void SetCrossCoreFlag(uint8_t mode, pipe_t pipe, uint16_t given, Site site)
{
    BeginOperation(PIPE_S, "CrossCoreSetFlag", site);
    if ((pipe == PIPE_S && mode != kOneVectorCore) || pipe == PIPE_ALL) {
        Report(Fault::InvalidArgument, "cannot be issued on PIPE_S or PIPE_ALL");
        pipe = PIPE_MTE3;
    }
    if (mode > 1) return SetGroupFlag(mode, ToPipe(pipe, site), given, site);
    if (mode == 0) RequireResident(launch.cores);
    const int32_t id = FlagId(given);
    FlagUses& flag = PerCore<Uses>().flags[id];
    if (flag.pending.size() == hardware::kCrossCoreFlagCount) {
        Report(Fault::UnpairedFlag, "sets flag %d a %uth time before any is waited for, but a flag counts only to %u",
               id, hardware::kCrossCoreFlagCount + 1, hardware::kCrossCoreFlagCount);
    } else if (!flag.pending.empty() && flag.mode != mode) {
        Report(Fault::UnpairedFlag, "sets flag %d in mode %u before its use in mode %u is waited for", id, mode,
               flag.mode);
    }
    const Event signal = core().ordering.Signal(ToPipe(pipe, site), site);
    flag.mode = mode;
    flag.pending.push_back(signal.complete);
    Meeting& meeting = shared.meetings[{ChannelOf(mode), id, flag.sets++}];
    if (meeting.arrivals.empty()) meeting.unawaited = core().operation;
    meeting.arrivals.push_back({signal.token, launch.stores});
}

void WaitCrossCoreFlag(uint8_t mode, pipe_t pipe, uint16_t given, Site site)
{
    BeginOperation(PIPE_S, "CrossCoreWaitFlag", site);
    auto& flags = PerCore<Uses>().flags;
    const auto entry = flags.find(given % hardware::kCrossCoreFlags);
    // The 910B holds every pipe.
    const Pipe held = Architecture() == 3510 && pipe != PIPE_ALL ? ToPipe(pipe, site) : Pipe::Scalar;
    // Among cores of a kind, each waiter also sets.
    if (mode == kOneVectorCore || entry == flags.end() || (launch.shape.cubes && entry->second.pending.empty())) {
        return WaitGroupFlag(mode, held, given, site);
    }
    const int32_t id = FlagId(given);
    FlagUses& flag = entry->second;
    Meeting& meeting = shared.meetings[{ChannelOf(flag.mode), id, flag.sets - flag.pending.size()}];
    Attend(meeting, CoresInMode(flag.mode), held, site);
    meeting.unawaited = 0;
    if (flag.pending.empty()) return;
    core().ordering.Wait(held, {flag.pending.front()}, site);
    flag.pending.pop_front();
}

void CheckCrossCoreFlagsAtEnd()
{
    CheckGroupFlagsAtEnd();
    for (const auto& [key, meeting] : shared.meetings) {
        if (meeting.unawaited == 0) continue;
        const std::string message = Format("sets flag %d, and no core waits for it", int(std::get<1>(key)));
        ReportAt(meeting.unawaited, Fault::UnpairedFlag, message, 0, launch.index);
    }
}

void PostToCore(const SyncSpace& space, int32_t sender, int32_t id, Site site)
{
    BeginSignal("IBSet", space, sender, id, site);
    shared.mailboxes[{sender, id}].push_back(Hand(Pipe::Mte3, site));
}

void AwaitCore(const SyncSpace& space, int32_t sender, int32_t id, Site site)
{
    BeginSignal("IBWait", space, sender, id, site);
    Receive(shared.mailboxes[{sender, id}], site);
}

void Group::Begin(const char* name, uint32_t index, uint32_t members, Site site) const
{
    BeginOperation(PIPE_S, name, site);
    RequireRange("place in its group", index, 0, int64_t{members} - 1);
    RequireGmSpace(workspace_, GetWorkspaceLen());
    if (reinterpret_cast<uintptr_t>(workspace_) % kMessageBytes) {
        Report(Fault::Misaligned, "needs its workspace on a %u-byte boundary", kMessageBytes);
    }
}

void Group::Arrive(uint32_t index, Site site)
{
    Begin("Arrive", index, arriving_, site);
    Meeting& meeting = shared.meetings[{kGroup, reinterpret_cast<intptr_t>(workspace_), arrivals_++}];
    meeting.arrivals.push_back(Hand(Pipe::Mte3, site));
}

void Group::Wait(uint32_t index, Site site)
{
    Begin("Wait", index, waiting_, site);
    const Meeting& meeting = shared.meetings[{kGroup, reinterpret_cast<intptr_t>(workspace_), waits_++}];
    Attend(meeting, arriving_, Pipe::Scalar, site);
    if (arrivals_ >= waits_) core().ordering.Assume(Pipe::Mte3, Pipe::Scalar);  // it waits for its own arrival too
}

}  // namespace kl

namespace AscendC {

void InitDetermineComputeWorkspace(GlobalTensor<int32_t>& gm, LocalTensor<int32_t>& ub, kl::Site site)
{
    kl::BeginOperation(PIPE_S, "InitDetermineComputeWorkspace", site);
    kl::RequireResident(kl::launch.cores);
    kl::RequireSpace({gm.address_, ub.ub}, kl::launch.cores, kl::launch.cores + 1);
}

void WaitPreBlock(GlobalTensor<int32_t>&, LocalTensor<int32_t>&, kl::Site site)
{
    kl::BeginOperation(PIPE_S, "WaitPreBlock", site);
    kl::core().ordering.BarrierAll(site);
    if (kl::core().index > 0) kl::Receive(kl::shared.mailboxes[{kl::kTurn, kl::core().index}], site);
}

void NotifyNextBlock(GlobalTensor<int32_t>&, LocalTensor<int32_t>&, kl::Site site)
{
    kl::BeginOperation(PIPE_S, "NotifyNextBlock", site);
    kl::core().ordering.BarrierAll(site);
    kl::shared.mailboxes[{kl::kTurn, kl::core().index + 1}].push_back(kl::Hand(kl::Pipe::Mte3, site));
}

}  // namespace AscendC
