#include "core/group_flags.h"

#include <deque>
#include <map>

#include "core/copy_limits.h"
#include "core/core_state.h"

namespace kl {
namespace {

constexpr uint32_t kIds = hardware::kCrossCoreFlags;

struct Signal {
    Event event;
    uint64_t stores;
    uint64_t syncedStores;
    AuthorId author;
};
using Counter = std::deque<Signal>;

// By sender, receiver, whether it is mode 4's, and ID.
std::map<std::tuple<uint32_t, uint32_t, bool, uint32_t>, Counter> counters;

// A cube core numbers the mode 4 flags of its second vector core from 16.
std::vector<const Core*> Peers(uint8_t mode, uint16_t id)
{
    const Core& self = core();
    const bool namesPeer = mode == kOneVectorCore && self.isCube;
    if (mode == kOneVectorCore) Require950("mode 4");
    RequireRange("flagId", id, 0, (namesPeer ? 2 * kIds : kIds) - 1);
    std::vector<const Core*> peers;
    if (!self.isCube && self.group.cube) peers.push_back(self.group.cube.get());
    for (uint32_t sub = 0; self.isCube && sub < launch.shape.vectors; sub++) {
        if (!namesPeer || id / kIds % 2 == sub) peers.push_back(self.group.vectors[sub].get());
    }
    return peers;
}

}  // namespace

void SetGroupFlag(uint8_t mode, Pipe pipe, uint16_t id, Site site)
{
    Core& self = core();
    if (mode != 2 && mode != kOneVectorCore) return Report(Fault::InvalidArgument, "has no mode %u", mode);
    const Signal signal{self.ordering.Signal(pipe, site), launch.stores, self.syncedStores, self.operation};
    for (const Core* peer : Peers(mode, id)) {
        Counter& counter = counters[{self.index, peer->index, mode == kOneVectorCore, id % kIds}];
        // Cores take turns here, so a full counter may only mean that the other has not had its turn.
        WaitUntil([&] { return counter.size() < hardware::kCrossCoreFlagCount; },
                  [&] {
                      Report(Fault::UnpairedFlag,
                             "sets flag %u a %uth time before %s waits for it, but a flag counts only to %u", id,
                             hardware::kCrossCoreFlagCount + 1, NameOfCore(peer->index).c_str(),
                             hardware::kCrossCoreFlagCount);
                  });
        counter.push_back(signal);
    }
}

void WaitGroupFlag(uint8_t mode, Pipe held, uint16_t id, Site site)
{
    Core& self = core();
    if (Architecture() != 3510) mode = 2;  // the 910B ignores a wait's mode
    const std::vector<const Core*> peers = Peers(mode, id);
    if (peers.empty()) {
        Report(Fault::Deadlock,
               "waits for ever: this core has not set flag %u, and the kernel starts no %s core to set it", id,
               self.isCube ? "vector" : "cube");
        StopCore();
    }
    for (const Core* peer : peers) {
        Counter& counter = counters[{peer->index, self.index, mode == kOneVectorCore, id % kIds}];
        WaitUntil([&] { return !counter.empty(); },
                  [&] {
                      Report(Fault::Deadlock, "waits for ever: %s does not set flag %u",
                             NameOfCore(peer->index).c_str(), id % kIds);
                  });
        const Signal& signal = counter.front();
        self.ordering.Wait(held, signal.event, site);
        self.SeeStores(signal.syncedStores);
        self.visibleStores = std::max(self.visibleStores, signal.stores);
        counter.pop_front();
    }
}

void ResetGroupFlags() { counters.clear(); }

void CheckGroupFlagsAtEnd()
{
    for (const auto& [key, counter] : counters) {
        if (counter.empty()) continue;
        const auto& [sender, receiver, isMode4, id] = key;
        // A cube core cannot help signalling both its vector cores, of which one may have nothing to do.
        const auto sibling = counters.find({sender, receiver ^ 1, false, id});
        if (!isMode4 && launch.shape.vectors == 2 && sender >= launch.vectorCores && sibling != counters.end() &&
            sibling->second.empty())
            continue;
        const std::string message =
            Format("sets flag %u, and %s ends with no wait for it", id, NameOfCore(receiver).c_str());
        ReportAt(counter.front().author, Fault::UnpairedFlag, message, sender, launch.index);
    }
}

}  // namespace kl
