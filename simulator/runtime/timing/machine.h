// The parameters of one chip. They are documented where they are set, in simulator/machines/.
#pragma once
#include <string>
#include <vector>

#include "kernlint/trace.h"
#include "scheduler.h"

namespace kernlint::timing {

using Cycles = double;
using trace::Pipe;

constexpr size_t kPipeCount = hardware::kPipeCount;
constexpr size_t kOpCount = static_cast<size_t>(trace::Op::Count);
constexpr size_t kScalarOpCount = static_cast<size_t>(trace::ScalarOp::InitPipe) + 1;

constexpr size_t Index(Pipe pipe) { return static_cast<size_t>(pipe); }

struct ScalarUnit {
    Cycles operation[kScalarOpCount];
    Cycles copy, event, tensorCall, functionCall, argument;
    Cycles cacheMiss;
    double cacheBytes, cacheLineBytes;
    double cyclesPerInstruction;
    double waitsForPipes;
};

struct CopyEngine {
    Cycles latency, latencyPerCore, interval;
};

struct Memory {
    double gmBytesPerCycle, l2BytesPerCycle, coreBytesPerCycle, missBytesPerCycle;
    double l2Bytes, l2LineBytes, sectorBytes, misalignedBytes;
    double writeCost;
    Cycles missLatency, loadedLatency, sameLine;
};

struct CubeUnit {
    double perCycle[static_cast<size_t>(trace::CubeOp::Count)];  // fractal products, or bytes
    Cycles issue, multiplyLatency, moveInterval, moveLatency;
    double gmBytesPerCycle;  // of each of its copy engines
};

// The cores of a launch. Vector cores are numbered first.
struct Grouping {
    uint32_t blocks, cubesEach, vectorsEach;

    uint32_t Cores() const { return blocks * (cubesEach + vectorsEach); }
    bool IsCube(uint32_t core) const { return core >= blocks * vectorsEach; }
    uint32_t BlockOf(uint32_t core) const { return IsCube(core) ? core - blocks * vectorsEach : core / vectorsEach; }
    // How many run at once on a chip with so many vector cores.
    uint32_t Resident(double vectorCores) const
    {
        const auto most = static_cast<uint32_t>(cubesEach ? (vectorCores + 1) / 2 : vectorCores);
        return blocks < most ? blocks : most;
    }
};

struct Banks {
    double read, write;
    double sourcesAlwaysCollide;
};

// All 0 on a chip without SIMT.
struct ThreadUnit {
    Cycles start, startPerWarp, barrier, issue, dependent, exchange;
    Cycles ubAccess, ubConflict, ubAtomic, ubLatency;
    Cycles lineHit, lineLoad, lineStore, gmAtomic, hitLatency, l2Latency, missLatency, storeLatency;
    double slowInstructions, lineBytes, overlap, sharedOverlap;
};

// The lines of a loop in a vector function.
struct VectorLoop {
    std::string file;
    uint32_t first, last;
    bool software;  // it cannot become a hardware loop
};

struct Machine {
    double cores, queueDepth;
    Cycles launch, coldStart, eventLatency, syncAll;
    Cycles callOverhead, wakeUp, tensorMinimum;
    ScalarUnit scalar;
    CopyEngine load, store;
    Memory memory;
    Banks banks;
    ThreadUnit threads;
    CubeUnit cube;
    schedule::Description vector;
    uint32_t memoryBarrierKind, branchKind, loopEntryKind;

    // Settings of this run, which travel in the same file.
    std::vector<VectorLoop> loops;  // outermost first
    double spanLimit, eventLimit;
    double fusesCalls;  // 0 if the build keeps the compiler from fusing memory-based calls
    double autoSync;    // 0 if it keeps the compiler from adding waits

    // Returns what is wrong with the file, or an empty string.
    std::string Read(const std::string& path);
    bool HasVectorFunctions() const { return callOverhead > 0; }
    uint32_t KindOf(trace::Op op, trace::Element element) const
    {
        return kinds_[static_cast<size_t>(op)][element.integer ? kInteger : element.bytes < 4 ? kNarrow : kPlain];
    }

private:
    enum Variant { kPlain, kInteger, kNarrow, kVariantCount };

    std::string ReadParameters(std::FILE* file);
    std::string FindKinds();

    uint32_t kinds_[kOpCount][kVariantCount];
};

}  // namespace kernlint::timing
