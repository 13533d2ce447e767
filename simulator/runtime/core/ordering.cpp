#include "core/ordering.h"

#include <algorithm>

namespace kl {
namespace {

namespace trace = kernlint::trace;

void Merge(Clock& into, const Clock& from)
{
    for (size_t lane = 0; lane < into.size(); lane++) into[lane] = std::max(into[lane], from[lane]);
}

}  // namespace

Pipe ToPipe(pipe_t pipe, Site site)
{
    for (int index = 0; index < kPipes; index++) {
        if (hardware::kPipeCodes[index] == pipe) return static_cast<Pipe>(index);
    }
    NotSimulated("this pipe", site);
}

const char* NameOf(Pipe pipe) { return hardware::kPipeNames[int(pipe)]; }

// The scalar unit issues everything, so what it has waited for is complete for all later work. Its own stores are not.
void Ordering::InheritFromScalar(Pipe pipe)
{
    if (!(behindScalar_ >> int(pipe) & 1)) return;
    behindScalar_ &= ~(1 << int(pipe));
    Clock known = clock(Pipe::Scalar);
    known[lane(Pipe::Scalar)] = 0;
    Merge(clock(pipe), known);
}

void Ordering::Learn(Pipe pipe, const Clock& known)
{
    Merge(clock(pipe), known);
    if (pipe == Pipe::Scalar) behindScalar_ = 0xff;
}

uint32_t Ordering::Issue(Pipe pipe)
{
    InheritFromScalar(pipe);
    return ++issued_[int(pipe)];
}

Clock Ordering::Finished(Pipe pipe)
{
    InheritFromScalar(pipe);
    Clock finished = clock(pipe);
    finished[lane(pipe)] = issued_[int(pipe)];
    return finished;
}

void Ordering::Assume(Pipe author, Pipe observer) { Learn(observer, Finished(author)); }

Event Ordering::Signal(Pipe pipe, Site site) { return {Finished(pipe), trace::Signal(pipe, site)}; }

void Ordering::Wait(Pipe pipe, const Event& event, Site site)
{
    Learn(pipe, event.complete);
    if (event.token) trace::Wait(pipe, event.token, site);
}

void Ordering::Barrier(Pipe pipe, Site site)
{
    Assume(pipe, pipe);
    trace::Barrier(pipe, site);
}

void Ordering::BarrierAll(Site site)
{
    Clock all{};
    for (const Clock& each : clocks_) Merge(all, each);
    std::copy(issued_.begin(), issued_.end(), all.begin() + lane(Pipe::Scalar));
    clocks_.fill(all);
    trace::BarrierAll(site);
}

}  // namespace kl
