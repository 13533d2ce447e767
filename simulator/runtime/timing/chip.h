// Plays the recorded work of all cores against each other, in order of modelled time.
//
// A core's scalar unit runs through its program and hands work to the other pipes, each of which works through its
// own queue in order. Only copies compete between cores, so every core runs ahead until it needs one, and the
// earliest copy on the chip goes next.
#pragma once
#include <deque>
#include <list>
#include <queue>

#include "activity.h"
#include "lines.h"
#include "memory.h"

namespace kernlint::timing {

struct Event {
    enum class Kind : uint8_t { Scalar, Work, Copy, Signal, Wait, Barrier, BarrierAll, SyncAll, SyncKind };

    Kind kind = Kind::Scalar;
    Pipe pipe = Pipe::Scalar;
    LineId line = 0;
    trace::Token token = 0;
    float tail = 0;     // Work
    Cycles issue = 0;   // on the scalar unit, before it reaches its pipe
    Cycles cycles = 0;  // Work
};

struct Span {
    Pipe pipe;
    LineId line;
    Cycles start, end;
    uint64_t bytes;
};

struct CopyTotals {
    uint64_t count = 0, bytes = 0;
    Cycles floor = 0;
};

struct Core {
    struct Queued {
        Event event;
        Cycles issued;
    };
    struct PipeState {
        std::deque<Queued> queue;
        std::deque<trace::Transfer> transfers;  // one for each copy that is still to run
        std::deque<Cycles> departures;          // when the latest entries left the queue
        Cycles free = 0;                        // the next entry can start
        Cycles done = 0;                        // all that has started is finished
        bool awaitsMemory = false;
        CopyTotals copies;
    };

    std::deque<Event> program;
    std::list<ThreadWork> threads;  // for each SIMT call that is still to run, as a copy on the vector pipe
    PipeState pipes[kPipeCount];
    Cycles now = 0;  // on the scalar unit
    Cycles start = 0;
    Cycles synchronising = 0;
    Cycles inThreads = 0, inUncheckedThreads = 0;  // of the vector pipe's time
    bool atSyncAll = false;
    Activity activity;
    std::vector<Span> spans;
    bool spansDropped = false;

    Cycles Finish() const;
};

class Chip {
public:
    Chip(const Machine& machine, Lines& lines, Cache& l2, Grouping grouping);

    void Record(uint32_t core, const Event& event);
    void RecordCopy(uint32_t core, const Event& event, const trace::Transfer& transfer);
    void RecordThreads(uint32_t core, const Event& event, ThreadWork work);
    trace::Token NewToken(uint32_t core);
    // False if the token is too old to matter.
    bool NoteWaiter(uint32_t core, trace::Token token);
    void Finish();

    const std::vector<Core>& Cores() const { return cores_; }
    Cycles Elapsed() const { return elapsed_; }
    double GmBytes() const { return memory_.GmBytes(); }
    bool SharedEvenly() const { return playedEarly_; }

private:
    struct TokenState {
        Cycles fired;
        uint32_t core;
        bool wakesOthers;
    };
    struct PendingCopy {
        Cycles start;
        uint32_t core;
        Pipe pipe;
        bool operator<(const PendingCopy& other) const;
    };

    TokenState& Token(trace::Token token) { return tokens_[token % tokenCapacity_]; }
    void Play(bool complete);
    void Advance(uint32_t index);
    bool StepScalar(Core& core);
    bool StepPipe(uint32_t index, Pipe pipe);
    void Issue(Core& core, Event& event);
    void Depart(Core::PipeState& state, Cycles when);
    void Fire(trace::Token token, Cycles when);
    void RunCopy(const PendingCopy& copy);
    void RunThreads(const PendingCopy& call);
    bool ReleaseSyncAll(bool complete);
    bool Release(Event::Kind kind, size_t first, size_t end, bool complete);
    Cycles Occupy(Core& core, const Span& span);

    const Machine& machine_;
    Lines& lines_;
    Grouping grouping_;
    MemorySystem memory_;
    std::vector<Core> cores_;
    std::priority_queue<PendingCopy> pending_;
    std::vector<TokenState> tokens_;  // a ring
    size_t tokenCapacity_;
    trace::Token lastToken_ = 0;
    size_t unplayed_ = 0;
    bool wakeAll_ = false, playedEarly_ = false;
    Cycles elapsed_ = 0;
};

}  // namespace kernlint::timing
