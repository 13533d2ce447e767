#include "scheduler.h"

#include <algorithm>
#include <deque>
#include <numeric>

namespace kernlint::schedule {
namespace {

// Which slots are taken in each cycle.
class Reservations {
public:
    explicit Reservations(const Description& machine) : machine_(machine), firstFit_(machine.kinds.size()) {}

    // Takes the first cycle from `ready` in which the kind fits. `horizon` never falls: nothing issues before it.
    uint32_t Take(uint32_t kindIndex, uint32_t horizon, uint32_t ready)
    {
        const Kind& kind = machine_.kinds[kindIndex];
        uint32_t& firstFit = firstFit_[kindIndex];
        firstFit = FirstFit(kind, std::max(firstFit, horizon));
        const uint32_t cycle = ready <= firstFit ? firstFit : FirstFit(kind, ready);
        // Older operations, placed first, may have slots in the cycles that follow. Hardware would have made them wait
        // instead; stepping around them takes the same time and leaves no gaps that nothing fits.
        for (const Use& use : kind.uses) {
            for (uint32_t next = cycle, held = 0; held < use.cycles; next++) {
                if (!Free(use.unit, next)) continue;
                Taken(use.unit, next)++;
                held++;
            }
        }
        return cycle;
    }

private:
    uint16_t& Taken(uint32_t unit, uint32_t cycle)
    {
        const size_t index = size_t{cycle} * machine_.units.size() + unit;
        if (index >= taken_.size()) taken_.resize(2 * index + 1024);
        return taken_[index];
    }

    bool Free(uint32_t unit, uint32_t cycle) { return Taken(unit, cycle) < machine_.units[unit].slots; }

    bool Fits(const Kind& kind, uint32_t cycle)
    {
        return std::all_of(kind.uses.begin(), kind.uses.end(), [&](const Use& use) { return Free(use.unit, cycle); });
    }

    uint32_t FirstFit(const Kind& kind, uint32_t cycle)
    {
        while (!Fits(kind, cycle)) cycle++;
        return cycle;
    }

    const Description& machine_;
    std::vector<uint16_t> taken_;
    std::vector<uint32_t> firstFit_;
};

// Admits operations in program order, as fast as the dispatch width and the free entries allow.
class Window {
public:
    explicit Window(const Description& machine) : machine_(machine) {}

    uint32_t Admit(const Kind& kind)
    {
        if (machine_.window == 0) return 0;
        if (admitted_ == machine_.dispatchWidth && admitted_ > 0) AdvanceTo(cycle_ + 1);
        if (kind.windowed && releases_.size() == machine_.window) {
            AdvanceTo(releases_.front());
            releases_.pop_front();
        }
        admitted_++;
        const uint32_t admitted = cycle_;
        AdvanceTo(cycle_ + kind.bubble);
        return admitted;
    }

    void Issued(const Kind& kind, uint32_t cycle)
    {
        if (machine_.window > 0 && kind.windowed) releases_.push_back(cycle + kind.duration);
    }

private:
    void AdvanceTo(uint32_t cycle)
    {
        if (cycle <= cycle_) return;
        cycle_ = cycle;
        admitted_ = 0;
    }

    const Description& machine_;
    std::deque<uint32_t> releases_;  // when each operation in the window finishes, oldest first
    uint32_t cycle_ = 0;
    uint32_t admitted_ = 0;
};

// The longest path from each operation to a sink.
std::vector<uint32_t> Heights(const Description& machine, const Graph& graph)
{
    std::vector<uint32_t> height(graph.Size());
    for (uint32_t operation = graph.Size(); operation-- > 0;) {
        height[operation] = std::max(height[operation], machine.kinds[graph.KindOf(operation)].duration);
        for (auto* edge = graph.EdgesBegin(operation); edge != graph.EdgesEnd(operation); edge++) {
            height[edge->from] = std::max(height[edge->from], height[operation] + edge->lag);
        }
    }
    return height;
}

// Gives each operation in turn the first cycle that it can have.
Schedule PlaceInOrder(const Description& machine, const Graph& graph, const std::vector<uint32_t>& order)
{
    Schedule schedule;
    schedule.issue.resize(graph.Size());
    Reservations reservations(machine);
    Window window(machine);
    for (const uint32_t operation : order) {
        const Kind& kind = machine.kinds[graph.KindOf(operation)];
        const uint32_t admitted = window.Admit(kind);
        uint32_t ready = admitted;
        for (auto* edge = graph.EdgesBegin(operation); edge != graph.EdgesEnd(operation); edge++) {
            ready = std::max(ready, schedule.issue[edge->from] + edge->lag);
        }
        const uint32_t cycle = reservations.Take(graph.KindOf(operation), admitted, ready);
        window.Issued(kind, cycle);
        schedule.issue[operation] = cycle;
        schedule.cycles = std::max(schedule.cycles, cycle + kind.duration);
    }
    return schedule;
}

}  // namespace

Schedule Place(const Description& machine, const Graph& graph)
{
    std::vector<uint32_t> order(graph.Size());
    std::iota(order.begin(), order.end(), 0);
    Schedule best = PlaceInOrder(machine, graph, order);
    if (machine.window > 0 || order.empty()) return best;

    // By height alone, equal chains run in step and all want the same unit at once. A head start for earlier
    // operations staggers them. Neither term can put an operation before one that it must follow.
    const std::vector<uint32_t> height = Heights(machine, graph);
    const double slope = static_cast<double>(*std::max_element(height.begin(), height.end())) / graph.Size();
    for (const double headStart : {0.0, 1.0 / 32, 1.0 / 8, 1.0 / 2}) {
        const auto rank = [&](uint32_t operation) {
            return std::pair(headStart * slope * operation - height[operation], operation);
        };
        std::sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) { return rank(a) < rank(b); });
        Schedule schedule = PlaceInOrder(machine, graph, order);
        if (schedule.cycles < best.cycles) best = std::move(schedule);
    }
    return best;
}

bool Description::Read(std::FILE* file)
{
    char name[64];
    uint32_t unitCount = 0, kindCount = 0;
    if (std::fscanf(file, "%u %u %u %u", &window, &dispatchWidth, &unitCount, &kindCount) != 4) return false;
    units.resize(unitCount);
    for (Unit& unit : units) {
        if (std::fscanf(file, "%63s %u", name, &unit.slots) != 2 || unit.slots == 0) return false;
        unit.name = name;
    }
    kinds.resize(kindCount);
    for (Kind& kind : kinds) {
        uint32_t windowed = 0, useCount = 0;
        if (std::fscanf(file, "%63s %u %u", name, &kind.latency, &kind.duration) != 3) return false;
        if (std::fscanf(file, "%u %u %u", &windowed, &kind.bubble, &useCount) != 3) return false;
        kind.name = name;
        kind.windowed = windowed != 0;
        kind.uses.resize(useCount);
        for (Use& use : kind.uses) {
            if (std::fscanf(file, "%u %u", &use.unit, &use.cycles) != 2 || use.unit >= unitCount) return false;
        }
    }
    return true;
}

int Description::FindKind(const std::string& name) const
{
    for (size_t index = 0; index < kinds.size(); index++) {
        if (kinds[index].name == name) return static_cast<int>(index);
    }
    return -1;
}

uint32_t Graph::Add(uint32_t kind)
{
    kinds_.push_back(kind);
    offsets_.push_back(offsets_.back());
    return Size() - 1;
}

void Graph::After(uint32_t earlier, uint32_t lag)
{
    edges_.push_back({earlier, lag});
    offsets_.back()++;
}

void Graph::Clear()
{
    kinds_.clear();
    offsets_.resize(1);
    edges_.clear();
}

RegisterProgram::Register& RegisterProgram::At(uint32_t number)
{
    if (number >= registers_.size()) registers_.resize(number + 1);
    return registers_[number];
}

void RegisterProgram::Add(uint32_t kind, const std::vector<uint32_t>& reads, const std::vector<uint32_t>& writes)
{
    const uint32_t operation = graph_.Add(kind);
    const auto afterWriter = [&](const Register& used) {
        if (used.writer < 0) return;
        const auto writer = static_cast<uint32_t>(used.writer);
        graph_.After(writer, machine_.kinds[graph_.KindOf(writer)].latency);
    };
    for (const uint32_t number : reads) afterWriter(At(number));
    for (const uint32_t number : writes) {
        afterWriter(At(number));
        // Reads come before writes within a cycle, so the two may share one.
        for (const uint32_t reader : At(number).readers) graph_.After(reader, 0);
    }
    for (const uint32_t number : reads) At(number).readers.push_back(operation);
    for (const uint32_t number : writes) At(number) = {operation, {}};
}

void Pressure::Add(uint32_t kind, uint64_t count)
{
    for (const Use& use : machine_->kinds[kind].uses) demand_[use.unit] += count * use.cycles;
}

uint64_t Pressure::Floor(uint32_t unit) const
{
    const uint32_t slots = machine_->units[unit].slots;
    return (demand_[unit] + slots - 1) / slots;
}

uint64_t Pressure::Floor() const
{
    uint64_t floor = 0;
    for (uint32_t unit = 0; unit < demand_.size(); unit++) floor = std::max(floor, Floor(unit));
    return floor;
}

}  // namespace kernlint::schedule
