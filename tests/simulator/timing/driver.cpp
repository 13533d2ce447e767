// Feeds the timing model from standard input, so that one build serves every test.
#include <cstring>

// One translation unit builds much faster than ten.
#include "timing/activity.cpp"
#include "timing/cache.cpp"
#include "timing/chip.cpp"
#include "timing/machine.cpp"
#include "timing/memory.cpp"
#include "timing/report.cpp"
#include "timing/scheduler.cpp"
#include "timing/threads.cpp"
#include "timing/trace.cpp"
#include "timing/vector_unit.cpp"

namespace {

using namespace kernlint;

uint64_t Number()
{
    unsigned long long number = 0;
    if (std::scanf("%llu", &number) != 1) std::abort();
    return number;
}

std::vector<uint32_t> List()
{
    std::vector<uint32_t> list(Number());
    for (uint32_t& item : list) item = Number();
    return list;
}

// Input: a description, then operations on numbered registers. Output: the floor, the length and every issue cycle.
int ScheduleProgram()
{
    schedule::Description machine;
    if (!machine.Read(stdin)) return 1;
    schedule::RegisterProgram program(machine);
    schedule::Pressure pressure(machine);
    for (char name[64]; std::scanf("%63s", name) == 1;) {
        const std::vector<uint32_t> reads = List(), writes = List();
        program.Add(machine.FindKind(name), reads, writes);
        pressure.Add(machine.FindKind(name), 1);
    }
    const schedule::Schedule placed = schedule::Place(machine, program.Dependences());
    std::printf("%llu %u", static_cast<unsigned long long>(pressure.Floor()), placed.cycles);
    for (const uint32_t cycle : placed.issue) std::printf(" %u", cycle);
    return 0;
}

// Input: a call and its line, then its numbers. Tokens and values are named by the order they were made in, from 1.
int ReplayCalls(const char* file)
{
    using namespace trace;
    std::vector<Token> tokens{0};
    std::vector<Value> values{0};
    for (char word[64]; std::scanf("%63s", word) == 1;) {
        const std::string call = word;
        const Site site{file, static_cast<uint32_t>(Number())};
        const std::vector<uint32_t> n = List();
        if (call == "launch") BeginLaunch("Kernel", n[0], 0);
        else if (call == "core") SwitchCore(n[0]);
        else if (call == "scalar") Scalar(static_cast<ScalarOp>(n[0]), site, n[1]);
        else if (call == "copy") Copy(static_cast<Pipe>(n[0]), {n[1], n[2], n[3], n[4]}, site);
        else if (call == "signal") tokens.push_back(Signal(static_cast<Pipe>(n[0]), site));
        else if (call == "wait") Wait(static_cast<Pipe>(n[0]), tokens[n[1]], site);
        else if (call == "barrier") Barrier(static_cast<Pipe>(n[0]), site);
        else if (call == "barrier_all") BarrierAll(site);
        else if (call == "sync_all") SyncAll(site);
        else if (call == "tensor") Tensor(static_cast<Op>(n[0]), {}, n[1], n[2], site);
        else if (call == "begin") BeginVectorFunction(n[0], site);
        else if (call == "end") EndVectorFunction();
        else if (call == "memory_barrier") MemoryBarrier(site);
        else if (call == "instruction") {
            const Sources sources{{values[n[1]], values[n[2]], values[n[3]]}};
            values.push_back(Instruction(static_cast<Op>(n[0]), {}, sources, site));
        } else return 1;
    }
    EndLaunch();
    return 0;
}

}  // namespace

int main(int, char** argv) { return std::strcmp(argv[1], "schedule") == 0 ? ScheduleProgram() : ReplayCalls(argv[2]); }
