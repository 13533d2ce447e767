// A list scheduler that knows nothing of any one machine: units, slots and latencies all come from a description.
#pragma once
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace kernlint::schedule {

struct Unit {
    std::string name;
    uint32_t slots = 1;  // operations that it takes per cycle
};

struct Use {
    uint32_t unit = 0;
    uint32_t cycles = 1;  // for which it needs one slot, the first being that of its issue
};

struct Kind {
    std::string name;
    uint32_t latency = 1;   // from issue until a reader may issue
    uint32_t duration = 1;  // from issue until it is finished
    bool windowed = true;   // takes an entry of the window
    uint32_t bubble = 0;    // cycles for which nothing more enters the window
    std::vector<Use> uses;
};

struct Description {
    std::vector<Unit> units;
    std::vector<Kind> kinds;
    // Hardware has `window` entries, each held until its operation and all older ones have finished, and takes the
    // oldest first. With no window the order is chosen ahead of time, as by a compiler: longest path to a sink first.
    uint32_t window = 0;
    uint32_t dispatchWidth = 0;  // operations that enter the window per cycle; 0 is no limit

    // Reads what `describe_units` in timing/machine.py writes.
    bool Read(std::FILE* file);
    int FindKind(const std::string& name) const;
};

// Operations in program order, each with the earlier ones that it must follow.
class Graph {
public:
    struct Edge {
        uint32_t from;
        uint32_t lag;  // least cycles between the two issues
    };

    uint32_t Add(uint32_t kind);
    // Orders the newest operation after an earlier one.
    void After(uint32_t earlier, uint32_t lag);
    void Clear();

    uint32_t Size() const { return static_cast<uint32_t>(kinds_.size()); }
    uint32_t KindOf(uint32_t operation) const { return kinds_[operation]; }
    const Edge* EdgesBegin(uint32_t operation) const { return edges_.data() + offsets_[operation]; }
    const Edge* EdgesEnd(uint32_t operation) const { return edges_.data() + offsets_[operation + 1]; }

private:
    std::vector<uint32_t> kinds_;
    std::vector<uint32_t> offsets_{0};
    std::vector<Edge> edges_;
};

// Builds a graph for a machine that does not rename registers, so that reusing one is a (false) dependence.
class RegisterProgram {
public:
    explicit RegisterProgram(const Description& machine) : machine_(machine) {}
    void Add(uint32_t kind, const std::vector<uint32_t>& reads, const std::vector<uint32_t>& writes);
    const Graph& Dependences() const { return graph_; }

private:
    struct Register {
        int64_t writer = -1;
        std::vector<uint32_t> readers;
    };
    Register& At(uint32_t number);

    const Description& machine_;
    Graph graph_;
    std::vector<Register> registers_;
};

// The slot-cycles asked of each unit. No schedule is shorter than the floor.
class Pressure {
public:
    explicit Pressure(const Description& machine) : machine_(&machine), demand_(machine.units.size()) {}
    void Add(uint32_t kind, uint64_t count);
    uint64_t Demand(uint32_t unit) const { return demand_[unit]; }
    uint64_t Floor(uint32_t unit) const;
    uint64_t Floor() const;

private:
    const Description* machine_;
    std::vector<uint64_t> demand_;
};

struct Schedule {
    std::vector<uint32_t> issue;  // the cycle of each operation
    uint32_t cycles = 0;          // until the last has finished
};

Schedule Place(const Description& machine, const Graph& graph);

}  // namespace kernlint::schedule
