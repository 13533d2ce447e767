#include "chip.h"

#include <tuple>

namespace kernlint::timing {
namespace {

using Kind = Event::Kind;

constexpr Cycles kNotYet = -1;

bool Drained(const Core& core)
{
    return std::all_of(std::begin(core.pipes), std::end(core.pipes), [](auto& pipe) { return pipe.queue.empty(); });
}

}  // namespace

Cycles Core::Finish() const
{
    Cycles finish = now;
    for (const PipeState& pipe : pipes) finish = std::max({finish, pipe.free, pipe.done});
    return finish;
}

bool Chip::PendingCopy::operator<(const PendingCopy& other) const
{
    return std::tie(start, core, pipe) > std::tie(other.start, other.core, other.pipe);
}

Chip::Chip(const Machine& machine, Lines& lines, Cache& l2, Grouping grouping)
    : machine_(machine), lines_(lines), grouping_(grouping), memory_(machine, l2, grouping), cores_(grouping.Cores()),
      tokens_(1), tokenCapacity_(2 * static_cast<size_t>(machine.eventLimit))
{}

void Chip::Record(uint32_t core, const Event& event)
{
    std::deque<Event>& program = cores_[core].program;
    if (!program.empty() && program.back().kind == Kind::Scalar) {
        const Cycles earlier = program.back().issue;
        program.back() = event;
        program.back().issue += earlier;
        return;
    }
    program.push_back(event);
    if (++unplayed_ < machine_.eventLimit) return;
    // To stay within memory, play what there is. Cores that have not run yet cannot compete for bandwidth.
    if (!playedEarly_) memory_.DivideEvenly();
    playedEarly_ = true;
    Play(false);
}

void Chip::RecordCopy(uint32_t core, const Event& event, const trace::Transfer& transfer)
{
    cores_[core].pipes[Index(event.pipe)].transfers.push_back(transfer);
    Record(core, event);
}

void Chip::RecordThreads(uint32_t core, const Event& event, ThreadWork work)
{
    unplayed_ += work.lines.size() * sizeof work.lines[0] / sizeof event;
    cores_[core].threads.push_back(std::move(work));
    Record(core, event);
}

trace::Token Chip::NewToken(uint32_t core)
{
    if (tokens_.size() < tokenCapacity_) tokens_.emplace_back();
    Token(++lastToken_) = {kNotYet, core, false};
    return lastToken_;
}

bool Chip::NoteWaiter(uint32_t core, trace::Token token)
{
    if (token == 0 || lastToken_ - token >= std::min(tokens_.size(), tokenCapacity_ / 2)) return false;
    Token(token).wakesOthers |= Token(token).core != core;
    return true;
}

void Chip::Finish()
{
    Play(true);
    // Blocks beyond the chip's cores wait their turn.
    std::vector<Cycles> lengths(grouping_.blocks), starts, physical(grouping_.Resident(machine_.cores));
    for (uint32_t core = 0; core < cores_.size(); core++) {
        Cycles& length = lengths[grouping_.BlockOf(core)];
        length = std::max(length, cores_[core].Finish());
    }
    for (const Cycles length : lengths) {
        Cycles& earliest = *std::min_element(physical.begin(), physical.end());
        starts.push_back(earliest);
        earliest += length;
    }
    for (uint32_t core = 0; core < cores_.size(); core++) cores_[core].start = starts[grouping_.BlockOf(core)];
    elapsed_ = machine_.launch + *std::max_element(physical.begin(), physical.end());
}

void Chip::Play(bool complete)
{
    wakeAll_ = true;
    while (true) {
        if (wakeAll_) {
            wakeAll_ = false;
            for (uint32_t core = 0; core < cores_.size(); core++) Advance(core);
        } else if (!pending_.empty()) {
            const PendingCopy copy = pending_.top();
            pending_.pop();
            copy.pipe == Pipe::Vector ? RunThreads(copy) : RunCopy(copy);
            Advance(copy.core);
        } else if (ReleaseSyncAll(complete)) {
            wakeAll_ = true;
        } else {
            break;
        }
    }
    for (Core& core : cores_) core.activity.Fold();
    unplayed_ = 0;
}

void Chip::Advance(uint32_t index)
{
    for (bool moved = true; moved;) {
        moved = false;
        while (StepScalar(cores_[index])) moved = true;
        for (const Pipe pipe : hardware::kQueuedPipes) {
            while (StepPipe(index, pipe)) moved = true;
        }
    }
}

// Spends the event's scalar cycles, once, however often it then turns out to be blocked.
void Chip::Issue(Core& core, Event& event)
{
    if (event.issue == 0) return;
    Occupy(core, {Pipe::Scalar, event.line, core.now, core.now + event.issue, 0});
    core.now += event.issue;
    event.issue = 0;
}

bool Chip::StepScalar(Core& core)
{
    if (core.program.empty()) return false;
    Event& event = core.program.front();
    Issue(core, event);
    if (event.pipe != Pipe::Scalar) {
        Core::PipeState& state = core.pipes[Index(event.pipe)];
        const auto depth = static_cast<size_t>(machine_.queueDepth);
        if (state.queue.size() >= depth) return false;
        if (state.queue.size() + state.departures.size() >= depth) {
            core.now = std::max(core.now, state.departures.front());
            state.departures.pop_front();
        }
        state.queue.push_back({event, core.now});
    } else if (event.kind == Kind::Signal) {
        Fire(event.token, core.now);
    } else if (event.kind == Kind::Wait) {
        if (Token(event.token).fired == kNotYet) return false;
        core.now = std::max(core.now, Token(event.token).fired);
    } else if (event.kind >= Kind::BarrierAll) {
        if (!Drained(core)) return false;
        core.now = core.Finish();
        core.atSyncAll = event.kind != Kind::BarrierAll;
        if (core.atSyncAll) return false;
    }
    core.program.pop_front();
    return true;
}

bool Chip::StepPipe(uint32_t index, Pipe pipe)
{
    Core& core = cores_[index];
    Core::PipeState& state = core.pipes[Index(pipe)];
    if (state.queue.empty() || state.awaitsMemory) return false;
    const auto& [event, issued] = state.queue.front();
    Cycles start = std::max(issued, state.free);
    Cycles occupancy = 0;
    switch (event.kind) {
    case Kind::Copy:
        pending_.push({start, index, pipe});
        state.awaitsMemory = true;
        return false;
    case Kind::Work:
        occupancy = event.cycles;
        state.done = std::max(state.done, start + event.cycles + event.tail);
        if (const Cycles busy = Occupy(core, {pipe, event.line, start, state.done, 0}); pipe != Pipe::Vector) {
            lines_[event.line].busy[Index(pipe)] += busy;  // the vector unit shares out its own
        }
        break;
    case Kind::Signal:
        Fire(event.token, std::max(start, state.done));
        break;
    case Kind::Wait:
        if (Token(event.token).fired == kNotYet) return false;
        start = std::max(start, Token(event.token).fired);
        break;
    default:
        start = std::max(start, state.done);
    }
    state.free = start + occupancy;
    Depart(state, start);
    return true;
}

void Chip::Depart(Core::PipeState& state, Cycles when)
{
    state.departures.push_back(when);
    state.queue.pop_front();
}

void Chip::Fire(trace::Token token, Cycles when)
{
    Token(token).fired = when + machine_.eventLatency;
    wakeAll_ |= Token(token).wakesOthers;
}

void Chip::RunCopy(const PendingCopy& copy)
{
    Core& core = cores_[copy.core];
    Core::PipeState& state = core.pipes[Index(copy.pipe)];
    const trace::Transfer transfer = state.transfers.front();
    state.transfers.pop_front();
    const CopyTimes times = memory_.Copy(copy.core, copy.pipe, transfer, copy.start);
    const uint64_t bytes = uint64_t{transfer.rowBytes} * transfer.rows;
    const LineId line = state.queue.front().event.line;
    state.free = times.sent;
    state.done = std::max(state.done, times.done);
    state.awaitsMemory = false;
    state.copies.count++;
    state.copies.bytes += bytes;
    state.copies.floor += times.floor;
    lines_[line].busy[Index(copy.pipe)] += Occupy(core, {copy.pipe, line, copy.start, state.done, bytes});
    Depart(state, copy.start);
}

void Chip::RunThreads(const PendingCopy& call)
{
    Core& core = cores_[call.core];
    Core::PipeState& state = core.pipes[Index(call.pipe)];
    const Cycles start = std::max(call.start, state.done);
    const LineId line = state.queue.front().event.line;
    state.free = state.done = memory_.Threads(call.core, core.threads.front(), start).done;
    state.awaitsMemory = false;
    core.inThreads += state.done - start;
    if (core.threads.front().unchecked) core.inUncheckedThreads += state.done - start;
    core.threads.pop_front();
    lines_[line].busy[Index(call.pipe)] += Occupy(core, {call.pipe, line, start, state.done, 0});
    Depart(state, start);
}

bool Chip::ReleaseSyncAll(bool complete)
{
    const size_t vectors = grouping_.blocks * grouping_.vectorsEach, all = cores_.size();
    // Cores that have ended, or that wait for something else, are left behind only if nothing else can move.
    for (const bool lenient : {false, complete}) {
        if (Release(Kind::SyncKind, 0, vectors, lenient) || Release(Kind::SyncKind, vectors, all, lenient) ||
            Release(Kind::SyncAll, 0, all, lenient))
            return true;
    }
    return false;
}

// Until the record is complete, a core that has not arrived may still do so.
bool Chip::Release(Kind kind, size_t first, size_t end, bool complete)
{
    const auto hasArrived = [&](const Core& core) { return core.atSyncAll && core.program.front().kind == kind; };
    Cycles last = kNotYet;
    for (size_t index = first; index < end; index++) {
        if (!hasArrived(cores_[index]) && !complete) return false;
        if (hasArrived(cores_[index])) last = std::max(last, cores_[index].now);
    }
    for (size_t index = first; index < end; index++) {
        Core& core = cores_[index];
        if (!hasArrived(core)) continue;
        core.synchronising += last + machine_.syncAll - core.now;
        core.now = last + machine_.syncAll;
        core.atSyncAll = false;
        core.program.pop_front();
    }
    return last != kNotYet;
}

Cycles Chip::Occupy(Core& core, const Span& span)
{
    if (span.pipe != Pipe::Scalar) lines_[span.line].Ran(span.start, span.end);
    if (core.spans.size() * cores_.size() < machine_.spanLimit) {
        core.spans.push_back(span);
    } else {
        core.spansDropped = true;
    }
    return core.activity.Add(span.pipe, span.start, span.end);
}

}  // namespace kernlint::timing
