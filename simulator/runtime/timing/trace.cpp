// Turns the calls of kernlint/trace.h into events on each core's record.
#include <cstdlib>
#include <ctime>
#include <memory>
#include <set>
#include <tuple>
#include <utility>

#include "banks.h"
#include "launch.h"

namespace kernlint::trace {
namespace {

using timing::Cycles;
using timing::Event;
using timing::Launch;
using timing::LineId;
using timing::Machine;
using Kind = Event::Kind;

constexpr uint64_t kCallsPerClockCheck = 1 << 12;

// Never destroyed: a program may exit from inside a launch, and the launch is ended on the way out.
Launch* launch = nullptr;
uint32_t launchNumber = 0;

std::string InDirectory(const char* name) { return std::string(std::getenv("KERNLINT_TIMING")) + "/" + name; }

const Machine* LoadMachine()
{
    if (std::getenv("KERNLINT_TIMING") == nullptr) return nullptr;
    auto machine = std::make_unique<Machine>();
    const std::string problem = machine->Read(InDirectory("machine"));
    if (problem.empty()) return machine.release();
    std::fprintf(stderr, "kernlint: not timed: machine description: %s\n", problem.c_str());
    return nullptr;
}

// What one launch leaves for the next.
struct History {
    timing::Cache l2;
    std::set<std::tuple<std::string, uint32_t, uint64_t>> launches;
};

void NoteProgress()
{
    static uint64_t calls = 0;
    static std::time_t written = 0;
    if (++calls % kCallsPerClockCheck != 0 || std::time(nullptr) == written) return;
    written = std::time(nullptr);
    if (std::FILE* file = std::fopen(InDirectory("progress").c_str(), "w")) {
        std::fprintf(file, "%u %u %zu %llu\n", launchNumber, launch->core, launch->counts.size(),
                     static_cast<unsigned long long>(calls));
        std::fclose(file);
    }
}

Event NewEvent(Kind kind, Pipe pipe, LineId line, Cycles issue)
{
    NoteProgress();
    launch->lines[line].busy[timing::Index(Pipe::Scalar)] += issue;
    Event event;
    event.kind = kind;
    event.pipe = pipe;
    event.line = line;
    event.issue = issue;
    return event;
}

bool HasVectorUnit() { return launch != nullptr && !launch->grouping.IsCube(launch->core); }

void RecordVector(const timing::VectorUnit::Call& call)
{
    std::vector<uint64_t>& counts = launch->counts[launch->core].vector;
    for (size_t kind = 0; kind < counts.size(); kind++) counts[kind] += (*call.counts)[kind];
    Event event = NewEvent(Kind::Work, Pipe::Vector, call.line, call.issue);
    event.cycles = call.cycles;
    event.tail = static_cast<float>(call.tail);
    launch->counts[launch->core].mayBeBusy = true;
    launch->chip.Record(launch->core, event);
}

void CloseFunction()
{
    if (!launch->vector.InFunction()) return;
    launch->counts[launch->core].functionCalls++;
    RecordVector(launch->vector.End());
}

// Starts an event that is not vector work, which ends any that was being gathered.
Event Interrupt(Kind kind, Pipe pipe, Site site, Cycles issue)
{
    CloseFunction();
    launch->vector.Interrupt();
    return NewEvent(kind, pipe, launch->lines.Find(site), issue);
}

LineId InsideFunction(Site site)
{
    const LineId line = launch->lines.Find(site);
    if (!launch->vector.InFunction()) launch->vector.Begin(line, 0);
    return line;
}

void RecordBarrier(Kind kind, Pipe pipe, Site site)
{
    const Event event = Interrupt(kind, pipe, site, launch->machine.scalar.event);
    launch->lines[event.line].calls++;
    launch->chip.Record(launch->core, event);
}

// The compiler cannot tell which bytes a scalar access touches, so the waits that it adds are for all earlier work.
void AwaitPipes(Site site)
{
    if (launch->machine.scalar.waitsForPipes == 0 || launch->machine.autoSync == 0) return;
    if (!std::exchange(launch->counts[launch->core].mayBeBusy, false)) return;
    launch->chip.Record(launch->core, Interrupt(Kind::BarrierAll, Pipe::Scalar, site, launch->machine.scalar.event));
}

}  // namespace

void BeginLaunch(const char* kernel, uint32_t cores, uint64_t arguments)
{
    static const Machine* const machine = LoadMachine();
    EndLaunch();
    launchNumber++;
    if (machine == nullptr) return;
    static History& history = *new History{{machine->memory.l2Bytes, machine->memory.l2LineBytes}, {}};
    const bool cold = history.launches.emplace(kernel, cores, arguments).second;
    if (cold) history.l2.Clear();
    launch = new Launch(*machine, kernel, history.l2, {std::max(cores, 1u), 0, 1}, cold);
}

void Regroup(uint32_t blocks, uint32_t cubesEach, uint32_t vectorsEach)
{
    if (launch == nullptr) return;
    const std::unique_ptr<Launch> old(launch);
    launch = new Launch(old->machine, old->kernel.c_str(), old->l2, {blocks, cubesEach, vectorsEach}, old->coldStart > 0);
}

void Coarse()
{
    if (launch) launch->isCoarse = true;
}

void SwitchCore(uint32_t core)
{
    if (launch == nullptr || core >= launch->counts.size()) return;
    CloseFunction();
    launch->vector.Interrupt();
    launch->functionDepth = 0;
    launch->core = core;
}

void UbAllocated(uint32_t bytes)
{
    if (launch == nullptr) return;
    uint32_t& most = launch->counts[launch->core].ubBytes;
    most = std::max(most, bytes);
}

void EndLaunch()
{
    if (launch == nullptr) return;
    CloseFunction();
    launch->chip.Finish();
    if (std::FILE* file = std::fopen(InDirectory("launches").c_str(), "a")) {
        WriteReport(*launch, file);
        std::fclose(file);
    }
    delete launch;
    launch = nullptr;
}

void Scalar(ScalarOp op, Site site, uint64_t address)
{
    if (launch == nullptr) return;
    // A vector function reads and writes single values by itself, without the main scalar unit.
    if (launch->functionDepth > 0 && (op == ScalarOp::UbLoad || op == ScalarOp::UbStore)) {
        Instruction(op == ScalarOp::UbLoad ? Op::Load : Op::Store, {}, {}, site);
        return;
    }
    if (op == ScalarOp::UbLoad || op == ScalarOp::UbStore) AwaitPipes(site);
    const timing::ScalarUnit& unit = launch->machine.scalar;
    timing::CoreCounts& counts = launch->counts[launch->core];
    Cycles cycles = unit.operation[static_cast<size_t>(op)];
    counts.scalarLoads += op == ScalarOp::UbLoad || op == ScalarOp::GmLoad;
    counts.scalarStores += op == ScalarOp::UbStore || op == ScalarOp::GmStore;
    if ((op == ScalarOp::GmLoad || op == ScalarOp::GmStore) && counts.dataCache.Touch(address, 1).filled > 0) {
        counts.cacheMisses++;
        cycles += unit.cacheMiss;
    }
    // Arithmetic neither keeps the compiler from fusing the calls around it, nor ends a function that it is inside.
    const Event event = op == ScalarOp::Arithmetic
                            ? NewEvent(Kind::Scalar, Pipe::Scalar, launch->lines.Find(site), cycles)
                            : Interrupt(Kind::Scalar, Pipe::Scalar, site, cycles);
    launch->lines[event.line].calls++;
    launch->chip.Record(launch->core, event);
}

void Copy(Pipe pipe, const Transfer& transfer, Site site)
{
    if (launch == nullptr) return;
    const Event event = Interrupt(Kind::Copy, pipe, site, launch->machine.scalar.copy);
    launch->lines[event.line].calls++;
    launch->counts[launch->core].mayBeBusy = true;
    launch->chip.RecordCopy(launch->core, event, transfer);
}

const Machine* TimedMachine() { return launch ? &launch->machine : nullptr; }

void Threads(timing::ThreadWork work, uint32_t arguments, Site site)
{
    const timing::ScalarUnit& unit = launch->machine.scalar;
    const Event event = Interrupt(Kind::Copy, Pipe::Vector, site, unit.functionCall + arguments * unit.argument);
    launch->lines[event.line].calls++;
    launch->counts[launch->core].mayBeBusy = true;
    launch->chip.RecordThreads(launch->core, event, std::move(work));
}

void Cube(CubeOp op, uint64_t amount, Site site)
{
    if (launch == nullptr) return;
    constexpr Pipe pipes[] = {Pipe::Cube,    Pipe::Cube,    Pipe::Mte1, Pipe::Mte1, Pipe::Mte1,
                              Pipe::Fixpipe, Pipe::Fixpipe, Pipe::Mte2, Pipe::Mte3};
    static_assert(std::size(pipes) == static_cast<size_t>(CubeOp::Count));
    const timing::CubeUnit& unit = launch->machine.cube;
    const auto index = static_cast<size_t>(op);
    const bool multiplies = pipes[index] == Pipe::Cube;
    Event event = Interrupt(Kind::Work, pipes[index], site, unit.issue);
    event.cycles = std::max(amount / unit.perCycle[index], multiplies ? 0 : unit.moveInterval);
    event.tail = static_cast<float>(multiplies ? unit.multiplyLatency : unit.moveLatency);
    launch->lines[event.line].calls++;
    launch->counts[launch->core].mayBeBusy = true;
    launch->chip.Record(launch->core, event);
}

Token Signal(Pipe pipe, Site site)
{
    if (launch == nullptr) return 0;
    Event event = Interrupt(Kind::Signal, pipe, site, launch->machine.scalar.event);
    event.token = launch->chip.NewToken(launch->core);
    launch->chip.Record(launch->core, event);
    return event.token;
}

void Wait(Pipe pipe, Token token, Site site)
{
    if (launch == nullptr || !launch->chip.NoteWaiter(launch->core, token)) return;
    Event event = Interrupt(Kind::Wait, pipe, site, launch->machine.scalar.event);
    event.token = token;
    launch->chip.Record(launch->core, event);
}

void Barrier(Pipe pipe, Site site)
{
    if (launch == nullptr) return;
    // A chip that runs memory-based calls as vector functions keeps them in order by itself.
    if (pipe == Pipe::Vector && launch->machine.HasVectorFunctions()) return;
    RecordBarrier(Kind::Barrier, pipe, site);
}

void BarrierAll(Site site)
{
    if (launch != nullptr) RecordBarrier(Kind::BarrierAll, Pipe::Scalar, site);
}

void SyncAll(Site site, bool ownKindOnly)
{
    if (launch != nullptr) RecordBarrier(ownKindOnly ? Kind::SyncKind : Kind::SyncAll, Pipe::Scalar, site);
}

void Tensor(Op op, Element element, uint32_t repeats, uint32_t sources, Site site, const Layout& layout)
{
    if (!HasVectorUnit()) return;
    CloseFunction();
    RecordVector(launch->vector.Tensor(op, element, repeats, sources, layout, launch->lines.Find(site)));
}

void Steps(const Step* steps, uint32_t count, Element element, uint32_t repeats, uint32_t sources, Site site)
{
    if (!HasVectorUnit()) return;
    CloseFunction();
    RecordVector(launch->vector.Steps({steps, steps + count}, element, repeats, sources, launch->lines.Find(site)));
}

void BeginVectorFunction(uint32_t arguments, Site site)
{
    if (!HasVectorUnit() || launch->functionDepth++ > 0) return;
    CloseFunction();
    launch->vector.Begin(launch->lines.Find(site), arguments);
}

void EndVectorFunction()
{
    if (launch == nullptr) return;
    if (launch->functionDepth > 0) launch->functionDepth--;
    if (launch->functionDepth == 0) CloseFunction();
}

Value Instruction(Op op, Element element, const Sources& sources, Site site)
{
    if (!HasVectorUnit()) return 0;
    NoteProgress();
    return launch->vector.Instruction(op, element, sources, InsideFunction(site));
}

Value Strided(Op op, const Sources& sources, uint32_t blocks, uint32_t blockStride, Site site)
{
    if (launch == nullptr) return 0;
    const timing::Banks& banks = launch->machine.banks;
    const uint32_t cycles = timing::BankCycles(blocks, blockStride, op == Op::Load ? banks.read : banks.write);
    for (uint32_t cycle = 1; cycle < cycles; cycle++) Instruction(op, {}, sources, site);
    return Instruction(op, {}, sources, site);
}

void MemoryBarrier(Site site)
{
    if (HasVectorUnit()) launch->vector.MemoryBarrier(InsideFunction(site));
}

}  // namespace kernlint::trace
