#include "cube/unit_flags.h"

#include "core/core_state.h"
#include "cube/access.h"

namespace kl::cube {
namespace {

constexpr uint8_t kKeeps = 2, kHandsOver = 3;
constexpr uint32_t kUnitBytes = kFractalRows * kFractalRows * sizeof(float);

struct Handover {
    Event ended;
    trace::Token started;
    AuthorId author;
};

struct Unit {
    bool isFull = false;
    std::shared_ptr<const Handover> last;
};

struct Units {
    std::vector<Unit> all{hardware::CapacityOf(Hardware::L0C, Architecture()) / kUnitBytes};

    template <typename Visit>
    void ForEach(const UnitHandover::Area& area, Visit visit)
    {
        for (uint64_t strip = 0, start = area.address; strip < area.strips; strip++, start += area.pitch) {
            for (size_t unit = start / kUnitBytes; unit * kUnitBytes < start + area.bytes && unit < all.size(); unit++)
                visit(all[unit]);
        }
    }
};

}  // namespace

// In time, each follows the other fractal by fractal: it starts when the other has started, and cannot end before it.
UnitHandover::UnitHandover(uint8_t unitFlag, const Area& area, Site site)
    : unitFlag_(unitFlag), area_(area), site_(site)
{
    if (unitFlag < kKeeps) return;
    Core& self = core();
    const bool fills = self.pipe == Pipe::Cube;
    const Handover* seen = nullptr;
    PerCore<Units>().ForEach(area, [&](const Unit& unit) {
        if (unit.isFull && fills) {
            Report(
                Fault::Deadlock,
                "waits for ever: %s has marked this part of L0C as full, and no Fixpipe with unitFlag 3 has emptied it",
                Describe(unit.last->author, self.operation).c_str());
        } else if (!unit.isFull && !fills) {
            Report(Fault::Deadlock, "waits for ever: no Mmad with unitFlag 3 has marked this part of L0C as full");
            self.ordering.Assume(Pipe::Cube, Pipe::Fixpipe);  // one mistake is one fault
        }
        if (unit.last.get() == seen || !unit.last) return;
        seen = unit.last.get();
        self.ordering.Wait(self.pipe, {seen->ended.complete, seen->started}, site);
        otherEnded_ = std::max(otherEnded_, seen->ended.token);
    });
    if (unitFlag == kHandsOver) started_ = trace::Signal(self.pipe, site);
}

UnitHandover::~UnitHandover()
{
    if (unitFlag_ < kKeeps) return;
    Core& self = core();
    if (otherEnded_) trace::Wait(self.pipe, otherEnded_, site_);
    std::shared_ptr<const Handover> handover;
    if (unitFlag_ == kHandsOver)
        handover.reset(new Handover{self.ordering.Signal(self.pipe, site_), started_, self.operation});
    PerCore<Units>().ForEach(area_, [&](Unit& unit) {
        if (handover || self.pipe == Pipe::Cube) unit = {handover && self.pipe == Pipe::Cube, handover};
    });
}

void ClearUnitFlags()
{
    for (Unit& unit : PerCore<Units>().all) unit.isFull = false;
}

}  // namespace kl::cube
