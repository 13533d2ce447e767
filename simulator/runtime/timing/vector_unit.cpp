#include "vector_unit.h"

#include <utility>

#include "banks.h"

namespace kernlint::timing {
namespace {

using trace::Op;

// Limits on memory. A longer function is placed in pieces, which costs one drain of the window for each.
constexpr uint32_t kLongestGraph = 1 << 18;
constexpr size_t kMostRemembered = 1 << 14;

bool TouchesUb(Op op) { return op <= Op::Scatter; }

// What to charge each instruction that issues in a cycle. They share that cycle, and the idle ones before it.
std::vector<Cycles> ChargeByIssueCycle(const schedule::Schedule& schedule)
{
    if (schedule.issue.empty()) return {};
    std::vector<Cycles> charges(*std::max_element(schedule.issue.begin(), schedule.issue.end()) + 1);
    for (const uint32_t cycle : schedule.issue) charges[cycle]++;
    Cycles charged = 0;
    for (size_t cycle = 0; cycle < charges.size(); cycle++) {
        if (charges[cycle] == 0) continue;
        const Cycles until = cycle + 1 == charges.size() ? schedule.cycles : cycle + 1;
        charges[cycle] = (until - charged) / charges[cycle];
        charged = until;
    }
    return charges;
}

void Mix(uint64_t& hash, uint64_t high, uint64_t low)
{
    hash = (hash ^ (high << 32 | low)) * 0x9E3779B97F4A7C15 + 1;
    hash ^= hash >> 29;
}

}  // namespace

VectorUnit::VectorUnit(const Machine& machine, Lines& lines) : machine_(machine), lines_(lines) {}

void VectorUnit::Interrupt()
{
    fused_.clear();
    awake_ = false;
}

Cycles VectorUnit::Overhead() { return machine_.callOverhead + (std::exchange(awake_, true) ? 0 : machine_.wakeUp); }

void VectorUnit::Begin(LineId line, uint32_t arguments)
{
    fused_.clear();
    open_ = true;
    callLine_ = line;
    arguments_ = arguments;
    cycles_ = 0;
    totals_ = nullptr;
    counts_.assign(machine_.vector.kinds.size(), 0);
}

uint32_t VectorUnit::Add(uint32_t kind, LineId line)
{
    const uint32_t operation = graph_.Add(kind);
    graphLines_.push_back(line);
    Mix(fingerprint_, kind, line);
    if (lastBranch_ >= 0) After(lastBranch_, Duration(lastBranch_));
    return operation;
}

void VectorUnit::After(uint32_t earlier, uint32_t lag)
{
    graph_.After(earlier, lag);
    Mix(fingerprint_, ~lag, earlier);
}

// The trace does not mark loops, but the lines of its instructions show them: one that falls begins another trip.
void VectorUnit::FollowLoops(LineId line)
{
    const Line& to = lines_[line];
    if (to.loops.empty()) return;
    const int64_t previous = std::exchange(lastLoopLine_, line);
    if (previous < 0) return;
    const Line& from = lines_[previous];
    const auto entered = std::mismatch(to.loops.begin(), to.loops.end(), from.loops.begin(), from.loops.end()).first;
    if (to.number < from.number && entered != to.loops.begin() && (*(entered - 1))->software) {
        // Only a hardware loop overlaps its trips.
        const uint32_t branch = Add(machine_.branchKind, previous);
        for (uint32_t earlier = lastBranch_ + 1; earlier < branch; earlier++) After(earlier, Duration(earlier));
        lastBranch_ = branch;
    }
    if (entered != to.loops.end()) Add(machine_.loopEntryKind, line);
}

trace::Value VectorUnit::Instruction(Op op, trace::Element element, const trace::Sources& sources, LineId line)
{
    if (graph_.Size() >= kLongestGraph) Flush();
    FollowLoops(line);
    const uint32_t operation = Add(machine_.KindOf(op, element), line);
    for (const trace::Value source : sources.values) {
        const uint32_t producer = source - firstValue_;
        if (source != 0 && producer < operation) {
            After(producer, machine_.vector.kinds[graph_.KindOf(producer)].latency);
        }
    }
    if (TouchesUb(op)) {
        if (lastBarrier_ >= 0) After(lastBarrier_, Duration(lastBarrier_));
        accessesSinceBarrier_.push_back(operation);
    }
    return firstValue_ + operation;
}

void VectorUnit::MemoryBarrier(LineId line)
{
    if (graph_.Size() >= kLongestGraph) Flush();
    const uint32_t barrier = Add(machine_.memoryBarrierKind, line);
    if (lastBarrier_ >= 0) After(lastBarrier_, 0);
    for (const uint32_t access : accessesSinceBarrier_) After(access, Duration(access));
    accessesSinceBarrier_.clear();
    lastBarrier_ = barrier;
}

VectorUnit::Placed VectorUnit::Place() const
{
    const schedule::Description& unit = machine_.vector;
    const schedule::Schedule schedule = schedule::Place(unit, graph_);
    Placed placed;
    placed.cycles = schedule.cycles;
    placed.counts.resize(unit.kinds.size());

    const std::vector<Cycles> charges = ChargeByIssueCycle(schedule);
    std::map<LineId, LineShare> shares;
    std::map<std::pair<LineId, uint32_t>, uint32_t> statements;
    for (uint32_t operation = 0; operation < graph_.Size(); operation++) {
        const LineId line = graphLines_[operation];
        const uint32_t kind = graph_.KindOf(operation);
        LineShare& share = shares.try_emplace(line, LineShare{line, 0, 0}).first->second;
        share.cycles += charges[schedule.issue[operation]];
        share.calls = std::max(share.calls, ++statements[{line, kind}]);
        placed.counts[kind]++;
    }
    for (const auto& [line, share] : shares) placed.lines.push_back(share);

    schedule::Pressure pressure(unit);
    for (uint32_t kind = 0; kind < placed.counts.size(); kind++) pressure.Add(kind, placed.counts[kind]);
    placed.floor = pressure.Floor();
    Cycles onePass = 0;
    for (const auto& [statement, count] : statements) onePass += unit.kinds[statement.second].latency;
    placed.stall = std::max(0.0, placed.cycles - placed.floor - onePass);
    return placed;
}

void VectorUnit::Flush()
{
    if (totals_ == nullptr) totals_ = &functions_[{callLine_, graphLines_.empty() ? callLine_ : graphLines_[0]}];
    if (placed_.size() >= kMostRemembered) placed_.clear();
    const auto [entry, isNew] = placed_.try_emplace(fingerprint_);
    if (isNew) entry->second = Place();
    const Placed& placed = entry->second;

    cycles_ += placed.cycles;
    totals_->floor += placed.floor;
    totals_->stall += placed.stall;
    totals_->counts.resize(counts_.size());
    for (size_t kind = 0; kind < counts_.size(); kind++) {
        counts_[kind] += placed.counts[kind];
        totals_->counts[kind] += placed.counts[kind];
    }
    for (const LineShare& share : placed.lines) {
        lines_[share.line].calls += share.calls;
        lines_[share.line].busy[Index(Pipe::Vector)] += share.cycles;
        const auto place = std::lower_bound(totals_->body.begin(), totals_->body.end(), share.line);
        if (place == totals_->body.end() || *place != share.line) totals_->body.insert(place, share.line);
    }

    firstValue_ += graph_.Size();
    graph_.Clear();
    graphLines_.clear();
    accessesSinceBarrier_.clear();
    lastBarrier_ = lastBranch_ = lastLoopLine_ = -1;
    fingerprint_ = 0;
}

VectorUnit::Call VectorUnit::End()
{
    Flush();
    open_ = false;
    const Cycles overhead = Overhead();
    const Cycles cycles = cycles_ + overhead;
    const Cycles issue = machine_.scalar.functionCall + arguments_ * machine_.scalar.argument;
    Line& line = lines_[callLine_];
    line.busy[Index(Pipe::Vector)] += overhead;
    if (!std::binary_search(totals_->body.begin(), totals_->body.end(), callLine_)) line.calls++;
    totals_->calls++;
    totals_->cycles += cycles;
    totals_->issue += issue;
    totals_->shortest = std::min(totals_->shortest, cycles);
    totals_->longest = std::max(totals_->longest, cycles);
    return {callLine_, cycles, 0, issue, &counts_};
}

// Adds instructions to those of the call, and returns the least that one of them holds the pipe.
Cycles VectorUnit::Count(Op op, trace::Element element, uint64_t times)
{
    const uint32_t kind = machine_.KindOf(op, element);
    counts_[kind] += times;
    Cycles longest = 0;
    for (const schedule::Use& use : machine_.vector.kinds[kind].uses) {
        longest = std::max(longest, static_cast<Cycles>(use.cycles) / machine_.vector.units[use.unit].slots);
    }
    return longest;
}

Cycles VectorUnit::Floor() const
{
    schedule::Pressure pressure(machine_.vector);
    for (uint32_t kind = 0; kind < counts_.size(); kind++) pressure.Add(kind, counts_[kind]);
    return pressure.Floor();
}

// The repeats of a memory-based call are independent, so only its busiest unit and UB's banks hold it back.
VectorUnit::Call VectorUnit::Tensor(Op op, trace::Element element, uint32_t repeats, uint32_t sources,
                                    const trace::Layout& layout, LineId line)
{
    counts_.assign(machine_.vector.kinds.size(), 0);
    Count(Op::Load, element, uint64_t{repeats} * sources);
    Count(op, element, repeats);
    Count(Op::Store, element, repeats);
    const Cycles inUb = BankCycles(machine_.banks, layout, sources);
    // What follows a reduction needs all of it, so their loops can be neither merged nor overlapped.
    const bool isReduction = op == Op::ReduceMax || op == Op::ReduceSum;
    return Fused(machine_.KindOf(op, element), std::max(Floor(), inUb * repeats), isReduction, line);
}

VectorUnit::Call VectorUnit::Steps(const std::vector<trace::Step>& steps, trace::Element element, uint32_t repeats,
                                   uint32_t sources, LineId line)
{
    const schedule::Description& unit = machine_.vector;
    counts_.assign(unit.kinds.size(), 0);
    Count(Op::Load, element, uint64_t{repeats} * sources);
    Count(Op::Store, element, repeats);
    Cycles passes = 0, chain = 0;
    double length = 0;
    for (const trace::Step& step : steps) {
        const schedule::Kind& kind = unit.kinds[machine_.KindOf(step.op, element)];
        const Cycles each = std::max<Cycles>(Count(step.op, element, uint64_t{repeats} * step.times),
                                             BankCycles(machine_.banks, {}, step.sources));
        passes += step.times * (each * repeats + kind.duration);
        chain += step.times * kind.latency;
        length += step.times;
    }
    // Without vector functions each step is a call of its own, with a barrier after it.
    if (!machine_.HasVectorFunctions()) return Charged(passes, 0, length * machine_.scalar.tensorCall, line);
    // In one function, as many repeats overlap as fit the window.
    const Cycles waiting = chain * std::max(1.0, repeats * length / (length + unit.window));
    return Fused(machine_.KindOf(steps.front().op, element), std::max(Floor(), waiting), false, line);
}

// Where there are vector functions, the compiler fuses consecutive calls into one.
VectorUnit::Call VectorUnit::Fused(uint32_t kind, Cycles work, bool endsFunction, LineId line)
{
    const schedule::Description& unit = machine_.vector;
    // Coming back to an earlier step is the next trip of a loop, which is a new function.
    const std::pair step(line, kind);
    const bool startsFunction = fused_.empty() || std::find(fused_.begin(), fused_.end(), step) != fused_.end();
    if (startsFunction) fused_.clear();
    fused_.push_back(step);
    Cycles cycles = std::max(work, machine_.tensorMinimum);
    Cycles issue = machine_.scalar.tensorCall;
    if (startsFunction) {
        awake_ = true;
        cycles += machine_.callOverhead;
        for (const Op access : {Op::Load, Op::Store}) cycles += unit.kinds[machine_.KindOf(access, {})].duration;
        issue += machine_.scalar.functionCall;
    }
    Cycles tail = unit.kinds[kind].duration;
    // Where there are none, it puts barriers between the calls, unless it is told not to.
    if (endsFunction || (machine_.HasVectorFunctions() ? machine_.fusesCalls == 0 : machine_.autoSync != 0)) {
        cycles += std::exchange(tail, 0);
        fused_.clear();
    }
    return Charged(cycles, tail, issue, line);
}

VectorUnit::Call VectorUnit::Charged(Cycles cycles, Cycles tail, Cycles issue, LineId line)
{
    lines_[line].calls++;
    lines_[line].busy[Index(Pipe::Vector)] += cycles;
    return {line, cycles, tail, issue, &counts_};
}

}  // namespace kernlint::timing
