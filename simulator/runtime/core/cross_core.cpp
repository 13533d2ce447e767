// Synchronisation between the cores of a launch.
#include <deque>
#include <map>

#include "core/core_state.h"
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

enum Channel { kSyncAll = -1, kAllCores = -2, kTurn = -3, kFirstPair = -4 };

struct Meeting {
    std::vector<Handover> arrivals;
};

struct Shared {
    // By channel, flag and how many times each core had used that flag before.
    std::map<std::tuple<int32_t, int32_t, uint32_t>, Meeting> meetings;
    std::map<std::pair<int32_t, int32_t>, std::deque<Handover>> mailboxes;
};
Shared shared;

struct Uses {
    std::map<int32_t, uint32_t> sets;
    std::map<int32_t, uint32_t> waits;
    std::map<int32_t, uint8_t> modes;
    uint32_t syncs = 0;
};

Handover Hand(Pipe pipe, Site site) { return {trace::Signal(pipe, site), launch.stores}; }

void Take(const Handover& handover, Pipe pipe, Site site)
{
    if (handover.token) trace::Wait(pipe, handover.token, site);
    core().visibleStores = std::max(core().visibleStores, handover.stores);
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

// Mode 0 joins all vector cores, and mode 1 the two that share a cube core.
int32_t ChannelOf(uint8_t mode) { return mode == 0 ? kAllCores : kFirstPair - static_cast<int32_t>(core().index / 2); }

}  // namespace

void ResetCrossCoreState() { shared = {}; }

void SyncCores(int32_t cores, Site site)
{
    BeginOperation(PIPE_S, "SyncAll", site);
    const uint32_t expected = cores > 0 ? cores : launch.cores;
    if (expected > settings().cores) {
        Report(Fault::Deadlock, "needs %u cores running at once, but the chip has %u", expected, settings().cores);
    }
    core().ordering.BarrierAll(site);
    trace::SyncAll(site);
    Meeting& meeting = shared.meetings[{kSyncAll, 0, PerCore<Uses>().syncs++}];
    meeting.arrivals.push_back({0, launch.stores});
    Attend(meeting, expected, Pipe::Scalar, site);
}

void SetCrossCoreFlag(uint8_t mode, pipe_t pipe, uint16_t id, Site site)
{
    if (mode > 1) NotSimulated("the cube unit", site);
    BeginOperation(PIPE_S, "CrossCoreSetFlag", site);
    Uses& uses = PerCore<Uses>();
    uses.modes[id] = mode;
    shared.meetings[{ChannelOf(mode), id, uses.sets[id]++}].arrivals.push_back(Hand(ToPipe(pipe, site), site));
    core().ordering.Assume(ToPipe(pipe, site),
                           Pipe::Scalar);  // this core's own flag is among those that it will wait for
}

void WaitCrossCoreFlag(pipe_t pipe, uint16_t id, Site site)
{
    BeginOperation(PIPE_S, "CrossCoreWaitFlag", site);
    Uses& uses = PerCore<Uses>();
    if (uses.modes.count(id) == 0) NotSimulated("the cube unit", site);  // between vector cores, each waiter also sets
    const uint8_t mode = uses.modes[id];
    const uint32_t expected = mode == 0 ? launch.cores : std::min(2u, launch.cores - core().index / 2 * 2);
    Attend(shared.meetings[{ChannelOf(mode), id, uses.waits[id]++}], expected, ToPipe(pipe, site), site);
}

void PostToCore(int32_t sender, int32_t id, Site site)
{
    BeginOperation(PIPE_S, "IBSet", site);
    core().ordering.BarrierAll(site);
    shared.mailboxes[{sender, id}].push_back(Hand(Pipe::Mte3, site));
}

void AwaitCore(int32_t sender, int32_t id, Site site)
{
    BeginOperation(PIPE_S, "IBWait", site);
    core().ordering.BarrierAll(site);
    Receive(shared.mailboxes[{sender, id}], site);
}

}  // namespace kl

namespace AscendC {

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
