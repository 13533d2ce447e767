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

Pipe ToPipe(pipe_t pipe, Site site);
const char* NameOf(Pipe pipe);

// Clocks span a group, whose cores share memories and signal each other's pipes. A lane is one pipe of one core.
constexpr int kGroupMembers = 3;
using Lane = uint8_t;
constexpr Lane LaneOf(int member, Pipe pipe) { return static_cast<Lane>(member * kPipes + int(pipe)); }
constexpr Pipe PipeOf(Lane lane) { return static_cast<Pipe>(lane % kPipes); }
using Clock = std::array<uint32_t, kGroupMembers * kPipes>;

struct Event {
    Clock complete{};
    kernlint::trace::Token token = 0;
};

class Ordering {
public:
    explicit Ordering(int member) : member_(member) {}
    Lane lane(Pipe pipe) const { return LaneOf(member_, pipe); }

    // Returns the new operation's stamp, which counts from 1 on each pipe.
    uint32_t Issue(Pipe pipe);
    bool IsComplete(Lane author, uint32_t stamp, Pipe observer) const { return stamp <= clock(observer)[author]; }
    bool IsComplete(Pipe author, uint32_t stamp, Pipe observer) const
    {
        return IsComplete(lane(author), stamp, observer);
    }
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

    void Learn(Pipe pipe, const Clock& known);

    int member_;
    uint8_t behindScalar_ = 0;  // a bit for each pipe that has not inherited the scalar unit's latest waits
    std::array<uint32_t, kPipes> issued_{};
    std::array<Clock, kPipes> clocks_{};
};

}  // namespace kl
