// Everything that is known about the launch in progress.
#pragma once
#include "chip.h"
#include "vector_unit.h"

namespace kernlint::timing {

// What a core did, as opposed to when.
struct CoreCounts {
    explicit CoreCounts(const Machine& machine)
        : dataCache(machine.scalar.cacheBytes, machine.scalar.cacheLineBytes), vector(machine.vector.kinds.size())
    {}

    Cache dataCache;
    std::vector<uint64_t> vector;  // by instruction kind
    uint64_t scalarLoads = 0, scalarStores = 0, cacheMisses = 0, functionCalls = 0;
    uint32_t ubBytes = 0;
    bool mayBeBusy = false;  // it has given its pipes work since it last waited for them all
};

struct Launch {
    Launch(const Machine& machine, const char* kernel, Cache& l2, Grouping grouping, bool cold)
        : machine(machine), kernel(kernel), l2(l2), grouping(grouping), coldStart(cold ? machine.coldStart : 0),
          lines(machine), vector(machine, lines), chip(machine, lines, l2, grouping),
          counts(grouping.Cores(), CoreCounts(machine))
    {}

    const Machine& machine;
    std::string kernel;
    Cache& l2;
    Grouping grouping;
    Cycles coldStart;
    Lines lines;
    VectorUnit vector;
    Chip chip;
    std::vector<CoreCounts> counts;
    uint32_t core = 0;           // the one that is running
    bool isCoarse = false;
    uint32_t functionDepth = 0;  // of BeginVectorFunction
};

// One line of JSON, which timing/launch.py reads.
void WriteReport(const Launch& launch, std::FILE* file);

}  // namespace kernlint::timing
