// Which work on one pipe is known to finish before work on another.
//
// Operations run in program order, which hides races, so each pipe keeps a vector clock: for every pipe, the last of
// its operations that flags, queues and barriers guarantee to be complete.
#pragma once
#include <array>
#include <optional>

#include "core/report.h"

namespace kl {

using kernlint::trace::Pipe;
constexpr int kPipes = hardware::kPipeCount;

// Not simulated if the pipe belongs to the cube unit.
Pipe ToPipe(pipe_t pipe, Site site);
const char* NameOf(Pipe pipe);

using Clock = std::array<uint32_t, kPipes>;

struct Event {
    Clock complete{};
    kernlint::trace::Token token = 0;
};

class Ordering {
public:
    // Returns the new operation's stamp, which counts from 1 on each pipe.
    uint32_t Issue(Pipe pipe);
    bool IsComplete(Pipe author, uint32_t stamp, Pipe observer) const { return stamp <= clock(observer)[int(author)]; }
    // Makes `observer` see what `author` has done so far, at no cost in time.
    void Assume(Pipe author, Pipe observer);

    Event Signal(Pipe pipe, Site site);
    void Wait(Pipe pipe, const Event& event, Site site);
    void Barrier(Pipe pipe, Site site);
    void BarrierAll(Site site);

private:
    const Clock& clock(Pipe pipe) const { return clocks_[int(pipe)]; }
    Clock& clock(Pipe pipe) { return clocks_[int(pipe)]; }
    Clock Finished(Pipe pipe);
    void InheritFromScalar(Pipe pipe);

    Clock issued_{};
    std::array<Clock, kPipes> clocks_{};
};

}  // namespace kl
