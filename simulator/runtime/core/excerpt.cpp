#include "core/excerpt.h"

#include <cstdlib>
#include <sstream>

#include "core/core_state.h"
#include "core/report.h"

namespace kl {
namespace {

struct Excerpt {
    bool isSet = false;
    double place = 0;
    uint64_t leastBytes = 0;
    uint64_t leastWork = 0;
    uint64_t mostWork = 0;

    uint64_t bytes = 0;
    uint64_t copying = 0;
    bool reached = false;
    bool ended = false;

    Excerpt()
    {
        const char* text = std::getenv("KERNLINT_EXCERPT");
        isSet = text && std::istringstream(text) >> place >> leastBytes >> leastWork >> mostWork;
    }
    uint32_t Chosen() const { return static_cast<uint32_t>(place * launch.cores); }
    uint64_t Work() const { return launch.operations + copying; }
};

Excerpt& excerpt()
{
    static Excerpt state;
    return state;
}

}  // namespace

bool IsExcerpt() { return excerpt().isSet; }

void NoteExcerptAccess(uint64_t cost)
{
    Excerpt& self = excerpt();
    if (!self.isSet) return;
    if (core().index != self.Chosen() || (!self.reached && self.Work() > self.mostWork)) StopCore();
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

void NoteExcerptCoreEnded() { excerpt().ended |= core().index == excerpt().Chosen(); }

void ReportExcerpt()
{
    const Excerpt& self = excerpt();
    if (!self.isSet || !(self.reached || self.ended)) return;
    Record("excerpt")
        .Number("core", self.Chosen())
        .Number("bytes", self.bytes)
        .Number("work", self.Work())
        .Number("ended", self.ended)
        .Write();
}

}  // namespace kl
