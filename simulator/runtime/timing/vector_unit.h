// The cost of vector work: register instructions go through the scheduler, memory-based calls cost their floor.
#pragma once
#include <map>
#include <unordered_map>

#include "lines.h"

namespace kernlint::timing {

// Every call of one vector function from one line.
struct FunctionTotals {
    uint64_t calls = 0;
    Cycles cycles = 0, shortest = std::numeric_limits<Cycles>::infinity(), longest = 0;
    Cycles floor = 0;
    Cycles stall = 0;  // beyond the floor and one pass through the body: spent waiting for earlier results
    Cycles issue = 0;  // on the scalar unit
    std::vector<uint64_t> counts;  // by instruction kind
    std::vector<LineId> body;
};

class VectorUnit {
public:
    struct Call {
        LineId line;
        Cycles cycles;  // for which it holds the pipe
        Cycles tail;    // after that, until its results can be used
        Cycles issue;
        std::vector<uint64_t> const* counts;
    };

    VectorUnit(const Machine& machine, Lines& lines);

    bool InFunction() const { return open_; }
    void Begin(LineId line, uint32_t arguments);
    trace::Value Instruction(trace::Op op, trace::Element element, const trace::Sources& sources, LineId line);
    void MemoryBarrier(LineId line);
    Call End();

    Call Tensor(trace::Op op, trace::Element element, uint32_t repeats, uint32_t sources, const trace::Layout& layout,
                LineId line);
    Call Steps(const std::vector<trace::Step>& steps, trace::Element element, uint32_t repeats, uint32_t sources,
               LineId line);
    // Other work comes before the next call, so that is neither fused with the last nor fetched while it runs.
    void Interrupt();

    // Keyed by the line of the call and the first line of the body.
    const std::map<std::pair<LineId, LineId>, FunctionTotals>& Functions() const { return functions_; }

private:
    struct LineShare {
        LineId line;
        uint32_t calls;
        Cycles cycles;
    };
    struct Placed {
        Cycles cycles = 0, floor = 0, stall = 0;
        std::vector<uint64_t> counts;
        std::vector<LineShare> lines;
    };

    uint32_t Add(uint32_t kind, LineId line);
    void After(uint32_t earlier, uint32_t lag);
    uint32_t Duration(uint32_t operation) const { return machine_.vector.kinds[graph_.KindOf(operation)].duration; }
    void FollowLoops(LineId line);
    Cycles Overhead();
    Cycles Count(trace::Op op, trace::Element element, uint64_t times);
    Cycles Floor() const;
    Call Fused(uint32_t kind, Cycles work, bool endsFunction, LineId line);
    Call Charged(Cycles cycles, Cycles tail, Cycles issue, LineId line);
    void Flush();
    Placed Place() const;

    const Machine& machine_;
    Lines& lines_;
    std::map<std::pair<LineId, LineId>, FunctionTotals> functions_;
    std::vector<std::pair<LineId, uint32_t>> fused_;  // the line and kind of each step
    bool awake_ = false;
    std::vector<uint64_t> counts_;

    // The call being recorded.
    bool open_ = false;
    LineId callLine_ = 0;
    uint32_t arguments_ = 0;
    Cycles cycles_ = 0;
    FunctionTotals* totals_ = nullptr;

    // Its instructions since the last flush. A kernel makes the same call many times, so each is placed once.
    schedule::Graph graph_;
    std::vector<LineId> graphLines_;
    std::vector<uint32_t> accessesSinceBarrier_;
    int64_t lastBarrier_ = -1, lastBranch_ = -1, lastLoopLine_ = -1;
    trace::Value firstValue_ = 1;
    uint64_t fingerprint_ = 0;
    std::unordered_map<uint64_t, Placed> placed_;
};

}  // namespace kernlint::timing
