#include "core/excerpt.h"

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <vector>

#include "core/core_state.h"
#include "core/report.h"
#include "kernlint/declared.h"

namespace kl {
namespace {

constexpr uint64_t kFirstPasses = 2, kLastPasses = 2, kLeastSkipped = 4;
constexpr uint64_t kUnevenWork = 2;  // how many times its share of the work one core may do

struct Excerpt {
    bool isSet = false;
    double place = 0;
    uint64_t leastBytes = 0;
    uint64_t leastWork = 0;
    uint64_t mostWork = 0;
    unsigned skippingDepth = 0;

    uint64_t bytes = 0;
    uint64_t copying = 0;
    bool reached = false;
    uint32_t ended = 0;
    bool abandoned = false;
    uint64_t skipped = 0;
    bool missedAnEnd = false;

    Excerpt()
    {
        const char* text = std::getenv("KERNLINT_EXCERPT");
        isSet = text && std::istringstream(text) >> place >> leastBytes >> leastWork >> mostWork >> skippingDepth;
    }
    bool RunsEveryCore() const { return place < 0; }
    uint32_t Chosen() const { return RunsEveryCore() ? 0 : static_cast<uint32_t>(place * launch.cores); }
    bool Runs(const Core& self) const { return RunsEveryCore() ? !abandoned : self.index == Chosen(); }
    uint32_t Cores() const { return RunsEveryCore() ? launch.cubeCores + launch.vectorCores : 1; }
    // So that a launch which will not fit is given up on its first cores.
    uint64_t Allowed() const { return std::min(mostWork, kUnevenWork * mostWork / Cores() * (ended + 1)); }
    uint64_t Work() const { return launch.operations + copying; }
};

Excerpt& excerpt()
{
    static Excerpt state;
    return state;
}

// Of the loops that a core is in, those that skip passes. For each, how often every call had run at some passes.
struct SkippingLoops {
    struct Marks {
        std::vector<uint64_t> beforeLastOfFirst, afterFirst;
    };
    std::vector<Marks> open;
};

// A loop whose work ends among the skipped passes makes fewer calls in its last ones, and its real end is not seen.
bool LastPassesDidTheWork(const SkippingLoops::Marks& marks)
{
    const std::vector<uint64_t> now = RunsOfAuthors();
    bool any = false;
    for (size_t id = 0; id < marks.afterFirst.size(); id++) {
        const uint64_t before = id < marks.beforeLastOfFirst.size() ? marks.beforeLastOfFirst[id] : 0;
        if (marks.afterFirst[id] == before) continue;
        if (now[id] == marks.afterFirst[id]) return false;
        any = true;
    }
    return any;
}

}  // namespace

bool IsExcerpt() { return excerpt().isSet; }

void NoteExcerptAccess(uint64_t cost)
{
    Excerpt& self = excerpt();
    if (!self.isSet) return;
    self.abandoned |= !self.reached && self.Work() > self.Allowed();
    if (self.abandoned || !self.Runs(core())) StopCore();
    self.copying += cost;
}

void NoteExcerptOutput(uint64_t bytes)
{
    Excerpt& self = excerpt();
    if (!self.isSet) return;
    self.bytes += bytes;
    self.reached = self.bytes >= self.leastBytes && self.Work() >= self.leastWork;
    if (self.reached) core().operationsLeft = 0;
}

void NoteExcerptCoreEnded() { excerpt().ended += excerpt().Runs(core()); }

void ReportExcerpt()
{
    const Excerpt& self = excerpt();
    const bool ended = self.ended >= self.Cores();
    if (!self.isSet || !(self.reached || ended)) return;
    Record("excerpt")
        .Number("core", self.Chosen())
        .Number("bytes", self.bytes)
        .Number("work", self.Work())
        .Number("ended", ended)
        .Number("skipped", self.skipped)
        .Number("missed_an_end", self.missedAnEnd)
        .Write();
}

Passes::Passes(uint64_t count) : count_(count)
{
    auto& open = PerCore<SkippingLoops>().open;
    if (count < kFirstPasses + kLeastSkipped + kLastPasses || open.size() >= excerpt().skippingDepth) return;
    // An even number, since many loops take turns between two buffers.
    skipped_ = (count - kFirstPasses - kLastPasses) / 2 * 2;
    open.emplace_back();
}

bool Passes::SkipsFirst()
{
    if (!skipped_) return false;
    SkippingLoops::Marks& marks = PerCore<SkippingLoops>().open.back();
    if (made_ == kFirstPasses) marks.beforeLastOfFirst = RunsOfAuthors();
    if (made_ <= kFirstPasses) return false;
    marks.afterFirst = RunsOfAuthors();
    resumesAfter_ = kFirstPasses + skipped_;
    return true;
}

Passes::~Passes()
{
    if (!skipped_) return;
    auto& open = PerCore<SkippingLoops>().open;
    if (resumesAfter_) {
        excerpt().skipped += skipped_;
        excerpt().missedAnEnd |= made_ != count_ || !LastPassesDidTheWork(open.back());
    }
    open.pop_back();
}

}  // namespace kl
