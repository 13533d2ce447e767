#include "core/ordering.h"

#include <algorithm>

namespace kl {
namespace {

namespace trace = kernlint::trace;

void Merge(Clock& into, const Clock& from)
{
    for (int pipe = 0; pipe < kPipes; pipe++) into[pipe] = std::max(into[pipe], from[pipe]);
}

}  // namespace

Pipe ToPipe(pipe_t pipe, Site site)
{
    for (int index = 0; index < kPipes; index++) {
        if (hardware::kPipeCodes[index] == pipe) return static_cast<Pipe>(index);
    }
    NotSimulated("the cube unit", site);
}

const char* NameOf(Pipe pipe) { return hardware::kPipeNames[int(pipe)]; }

// The scalar unit issues everything, so what it has waited for is complete for all later work. Its own stores are not.
void Ordering::InheritFromScalar(Pipe pipe)
{
    Clock known = clock(Pipe::Scalar);
    known[int(Pipe::Scalar)] = 0;
    Merge(clock(pipe), known);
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
    finished[int(pipe)] = issued_[int(pipe)];
    return finished;
}

void Ordering::Assume(Pipe author, Pipe observer) { Merge(clock(observer), Finished(author)); }

Event Ordering::Signal(Pipe pipe, Site site) { return {Finished(pipe), trace::Signal(pipe, site)}; }

void Ordering::Wait(Pipe pipe, const Event& event, Site site)
{
    Merge(clock(pipe), event.complete);
    if (event.token) trace::Wait(pipe, event.token, site);
}

void Ordering::Barrier(Pipe pipe, Site site)
{
    Assume(pipe, pipe);
    trace::Barrier(pipe, site);
}

void Ordering::BarrierAll(Site site)
{
    clocks_.fill(issued_);
    trace::BarrierAll(site);
}

}  // namespace kl
