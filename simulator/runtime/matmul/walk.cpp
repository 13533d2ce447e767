// The order in which the blocks of a result are computed, and the steps that every kind of Iterate shares.
#include "matmul/state.h"

namespace kl::matmul {
namespace {

using AscendC::Hardware;

// Blocks go along the inner axis within a group of stepM by stepN, and groups go along the other axis first.
std::vector<Step> Walk(const State& state)
{
    const TCubeTiling& t = state.tiling;
    const IterateOrder fixed = state.config().iterateOrder;
    const bool mFirst = (fixed == IterateOrder::UNDEF ? t.iterateOrder : int(fixed)) == 0;
    int64_t counts[] = {Parts(t.singleCoreM, t.baseM), Parts(t.singleCoreN, t.baseN)};
    int64_t groups[] = {std::max(t.stepM, 1), std::max(t.stepN, 1)};
    if (!mFirst) std::swap(counts[0], counts[1]), std::swap(groups[0], groups[1]);
    const int64_t depths = state.config().isPartialOutput ? Parts(t.singleCoreK, t.baseK) : 1;
    std::vector<Step> steps;
    for (int64_t group = 0; group < counts[1]; group += groups[1]) {
        for (int64_t first = 0; first < counts[0]; first++) {
            for (int64_t second = group; second < std::min(group + groups[1], counts[1]); second++) {
                for (int64_t k = 0; k < depths; k++)
                    steps.push_back({mFirst ? first : second, mFirst ? second : first, k});
            }
        }
    }
    return steps;
}

void RequireRoom(const char* what, int64_t rows, int64_t columns, int64_t bits, Hardware memory)
{
    const int64_t bytes = rows * columns * bits / 8, capacity = hardware::CapacityOf(memory, Architecture());
    if (bytes <= capacity) return;
    Report(Fault::InvalidArgument, "has a tiling whose %s block takes %lld bytes, and %s has %lld", what,
           static_cast<long long>(bytes), hardware::kMemoryNames[int(memory)], static_cast<long long>(capacity));
}

bool IsReady(State& state, const char* name, Site site)
{
    const TCubeTiling& t = state.tiling;
    BeginOperation(PIPE_S, name, site);
    if (state.kind->architecture != Architecture()) NotSimulated("Matmul on this chip", site);
    if (state.kind->policy == Policy::Own) NotSimulated("a MatmulPolicy of the program's own", site);
    if (state.kind->store) NotSimulated("Matmul's DataCopyOut callback", site);
    if (state.config().intraBlockPartSum) NotSimulated("Matmul's intraBlockPartSum", site);
    if (is_float(state.kind->a.type) != is_float(state.kind->b.type))
        NotSimulated("a Matmul of floats with integers", site);
    if (state.role == Role::Client && !launch.shape.cubes) NotSimulated("Matmul in a kernel without cube cores", site);
    const char* problem = !state.isStarted ? "comes before Init has given the object a tiling"
                          : !state[Input::A].isSet || !state[Input::B].isSet ? "comes before SetTensorA and SetTensorB"
                          : std::min({t.baseM, t.baseN, t.baseK}) <= 0
                              ? "has a tiling whose baseM, baseN or baseK is not positive"
                              : nullptr;
    if (problem) return Report(Fault::InvalidArgument, "%s", problem), false;
    if (std::min({t.singleCoreM, t.singleCoreN, t.singleCoreK}) < 0) {
        Report(Fault::InvalidArgument, "has a negative shape: M %d, N %d, K %d", t.singleCoreM, t.singleCoreN,
               t.singleCoreK);
        return false;
    }
    const int64_t m = std::min(t.baseM, t.singleCoreM), n = std::min(t.baseN, t.singleCoreN),
                  k = std::min(t.baseK, t.singleCoreK);
    RequireRoom("A", m, k, BitsOf(state.kind->a.type), Hardware::L0A);
    RequireRoom("B", k, n, BitsOf(state.kind->b.type), Hardware::L0B);
    RequireRoom("C", m, n, BitsOf(Type::F32), Hardware::L0C);
    return true;
}

}  // namespace

Window State::WindowOf(const Step& step) const
{
    const int64_t row = step.m * tiling.baseM, column = step.n * tiling.baseN;
    return {row, std::min<int64_t>(tiling.baseM, tiling.singleCoreM - row), column,
            std::min<int64_t>(tiling.baseN, tiling.singleCoreN - column)};
}

void ForgetOperands(State& state)
{
    for (int side = 0; side < 2; side++) state.panels[side].clear(), state.resident[side] = {-1, -1};
}

void Plan(State& state, const char* name, Site site)
{
    ForgetOperands(state);
    state.steps = IsReady(state, name, site) ? Walk(state) : std::vector<Step>();
    state.issued = state.fetched = 0;
    state.isAsync = false;
    state.results.clear();
    // With direct paths each product takes its operands from UB afresh.
    for (Operand& operand : state.operands) {
        if (HasDirectPaths()) operand.sent.reset();
    }
}

void Compute(State& state, const char* name, Site site, const UbRef* sums, int64_t start)
{
    if (sums && state.accumulates) {
        const Window window = state.WindowOf(state.current);
        core().ordering.Assume(Pipe::Cube, Pipe::Cube);
        BeginOperation(PIPE_M, name, site);
        Operand held;
        held.place = AscendC::LocalTensor<float>(*sums);
        state.sums = Read(state, held, Type::F32, {start, Up(window.rows, kFractalRows), kFractalRows},
                          {0, window.rows, 0, window.columns});
    }
    Multiply(state, name, site);
    if (sums) KeepSums(state, *sums, start);
    state.multiplied[1] = std::exchange(state.multiplied[0], core().ordering.Signal(Pipe::Cube, site));
}

void Sweep(State& state, const Output& output, int64_t start, const char* name, Site site)
{
    for (const Step& step : *state.steps) {
        state.current = step;
        const bool keepsSums = IsIn(output.place, Hardware::L0C);
        Compute(state, name, site, keepsSums ? &output.place.local : nullptr, start);
        if (!keepsSums) Drain(state, output, start, name, site);
        if (keepsSums) start += Up(state.sums.rows, kFractalRows) * Up(state.sums.columns, kFractalRows);
        if (!keepsSums && output.isSequential && !state.inBatch) start += BlockArea(state);
    }
    ForgetOperands(state);
}

void Conclude(State& state, const Place& place, Waits waits, const char* name, Site site)
{
    Reply reply = ReplySoFar(state);
    state.issued = state.steps->size();
    if (waits == Waits::Now) return Await(state, reply, LocalOf(place), name, site);
    if (IsIn(place, Hardware::UB) && state.role == Role::Client && !HasDirectPaths()) {
        NotSimulated("an asynchronous Matmul into UB on this chip", site);
    }
    reply.local = place.isLocal ? std::optional(place.local) : std::nullopt;
    if (waits == Waits::Later) state.awaited.push_back(std::move(reply));
}

bool HasWorkspace(const State& state, const char* name, Site site)
{
    BeginOperation(PIPE_S, name, site);
    if (!state.workspace)
        Report(Fault::InvalidArgument, "keeps its results in a workspace, but has had no SetWorkspace");
    return state.workspace;
}

std::optional<Reply> NextResult(State& state, const char* name, Site site)
{
    if (state.results.empty()) {
        BeginOperation(PIPE_S, name, site);
        Report(Fault::InvalidArgument, "asks for a result, but no asynchronous call has left one in the workspace");
        return std::nullopt;
    }
    Reply reply = std::move(state.results.front());
    state.results.pop_front();
    Await(state, reply, nullptr, name, site);
    return reply;
}

}  // namespace kl::matmul
