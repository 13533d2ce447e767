// The calls of a Matmul object: its settings, and its walk over the blocks of the result.
#include "matmul/state.h"

namespace kl::matmul {
namespace {

using AscendC::Hardware;
using States = std::map<const Engine*, State>;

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
                for (int64_t k = 0; k < depths; k++) steps.push_back({mFirst ? first : second, mFirst ? second : first, k});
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
    if (is_float(state.kind->a.type) != is_float(state.kind->b.type)) NotSimulated("a Matmul of floats with integers", site);
    if (state.role == Role::Client && !launch.shape.cubes) NotSimulated("Matmul in a kernel without cube cores", site);
    const char* problem = !state.isStarted                                  ? "comes before Init has given the object a tiling"
                          : !state[Input::A].isSet || !state[Input::B].isSet ? "comes before SetTensorA and SetTensorB"
                          : std::min({t.baseM, t.baseN, t.baseK}) <= 0       ? "has a tiling whose baseM, baseN or baseK is not positive"
                                                                             : nullptr;
    if (problem) return Report(Fault::InvalidArgument, "%s", problem), false;
    if (std::min({t.singleCoreM, t.singleCoreN, t.singleCoreK}) < 0) {
        Report(Fault::InvalidArgument, "has a negative shape: M %d, N %d, K %d", t.singleCoreM, t.singleCoreN, t.singleCoreK);
        return false;
    }
    const int64_t m = std::min(t.baseM, t.singleCoreM), n = std::min(t.baseN, t.singleCoreN), k = std::min(t.baseK, t.singleCoreK);
    RequireRoom("A", m, k, BitsOf(state.kind->a.type), Hardware::L0A);
    RequireRoom("B", k, n, BitsOf(state.kind->b.type), Hardware::L0B);
    RequireRoom("C", m, n, BitsOf(Type::F32), Hardware::L0C);
    return true;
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

// `sums` is the program's own L0C.
void Compute(State& state, const char* name, Site site, const UbRef* sums = nullptr, int64_t start = 0)
{
    if (sums && state.accumulates) {
        const Window window = state.WindowOf(state.current);
        core().ordering.Assume(Pipe::Cube, Pipe::Cube);
        BeginOperation(PIPE_M, name, site);
        Operand held;
        held.place = AscendC::LocalTensor<float>(*sums);
        state.sums = Read(state, held, Type::F32, {start, Up(window.rows, kFractalRows), kFractalRows}, {0, window.rows, 0, window.columns});
    }
    Multiply(state, name, site);
    if (sums) KeepSums(state, *sums, start);
    state.multiplied[1] = std::exchange(state.multiplied[0], core().ordering.Signal(Pipe::Cube, site));
}

const UbRef* LocalOf(const Place& place) { return place.isLocal ? &place.local : nullptr; }
int64_t BlockArea(const State& state) { return int64_t{state.tiling.baseM} * state.tiling.baseN; }

// Every block, on the cube core.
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
    if (!state.workspace) Report(Fault::InvalidArgument, "keeps its results in a workspace, but has had no SetWorkspace");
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

void CopyNextResult(State& state, const UbRef& tensor, const char* name, Site site)
{
    const std::optional<Reply> reply = NextResult(state, name, site);
    BeginOperation(PIPE_MTE2, name, site);
    if (reply) CopyToUb(tensor, 0, reply->address, std::min<int64_t>(reply->bytes, tensor.bytes), state.kind->c.type);
}

struct Axes {
    int64_t b, s, n, g, d;
};

// Where the `index`th matrix of A or B starts, counted through the whole tensor.
int64_t BatchStart(const State& state, int side, int64_t index, int64_t statedStride)
{
    const TCubeTiling& t = state.tiling;
    const Matrix& matrix = side ? state.kind->b : state.kind->a;
    const Axes axes = side ? Axes{t.BLayoutInfoB, t.BLayoutInfoS, t.BLayoutInfoN, t.BLayoutInfoG, t.BLayoutInfoD}
                           : Axes{t.ALayoutInfoB, t.ALayoutInfoS, t.ALayoutInfoN, t.ALayoutInfoG, t.ALayoutInfoD};
    if (statedStride) return index * statedStride;
    const int64_t heads = std::max<int64_t>(axes.n * axes.g, 1);
    if (matrix.layout == LayoutMode::BSNGD) return (index / heads * axes.s * heads + index % heads) * axes.d;
    if (matrix.layout == LayoutMode::SBNGD) return index * axes.d;
    int64_t rows = side ? t.singleCoreK : t.singleCoreM, columns = side ? t.singleCoreN : t.singleCoreK;
    if (state.operands[side].isTransposed) std::swap(rows, columns);
    const bool inFractals = matrix.format == CubeFormat::NZ || IsIn(state.operands[side].place, Hardware::L1);
    return index * (inFractals ? Up(rows, kFractalRows) * Up(columns, BlockElements(matrix.type)) : rows * columns);
}

// How many products are added into each matrix of C.
int64_t Folded(const State& state)
{
    const TCubeTiling& t = state.tiling;
    return state.kind->a.layout != LayoutMode::NORMAL && t.CLayoutInfoG == 1 ? std::max({t.ALayoutInfoG, t.BLayoutInfoG, 1}) : 1;
}

int64_t StartOfC(const State& state, int64_t index, bool isLocal)
{
    const TCubeTiling& t = state.tiling;
    const int64_t heads = std::max(t.CLayoutInfoN * t.CLayoutInfoG, 1);
    if (state.kind->c.layout != LayoutMode::BSNGD) return BatchLayoutOfC(state, index, isLocal).start;
    const Layout layout = BatchLayoutOfC(state, index % heads, isLocal);
    return index / heads * t.CLayoutInfoS1 * layout.pitch + layout.start;
}

void SweepBatches(State& state, const Output& output, const Batches& batches, int64_t round, const char* name, Site site)
{
    const TCubeTiling& t = state.tiling;
    const int64_t count = std::max(batches.a, batches.b), folded = Folded(state);
    if (!batches.a || !batches.b || count % batches.a || count % batches.b) {
        return Report(Fault::InvalidArgument, "has %u batches of A and %u of B: one must be a multiple of the other", batches.a, batches.b);
    }
    if (batches.accumulates) NotSimulated("enPartialSum in a batch", site);
    // The smaller side is repeated: each matrix in turn along G or in a plain batch, else all of them together.
    const bool repeatsEach = state.kind->a.layout == LayoutMode::NORMAL || t.ALayoutInfoG != t.BLayoutInfoG;
    state.inBatch = true;
    for (int64_t i = 0; i < count; i++) {
        for (int side = 0; side < 2; side++) {
            const int64_t own = side ? batches.b : batches.a, index = repeatsEach ? i / (count / own) : i % own;
            state.operands[side].start = BatchStart(state, side, round * own + index, side ? batches.strideB : batches.strideA);
        }
        const int64_t result = (round * count + i) / folded;
        state[Input::Bias].start = (state.config().isBiasBatch ? result : round * count / folded) * t.singleCoreN;
        state.skipsBias = i % folded;
        const uint8_t atomic = folded > 1 ? uint8_t(AtomicOp::Add) : output.atomic;
        Sweep(state, {output.place, atomic, output.isSequential}, StartOfC(state, result, output.place.isLocal), name, site);
    }
    for (Operand& operand : state.operands) operand.start = 0;
    state.inBatch = state.skipsBias = false;
}

}  // namespace

Window State::WindowOf(const Step& step) const
{
    const int64_t row = step.m * tiling.baseM, column = step.n * tiling.baseN;
    return {row, std::min<int64_t>(tiling.baseM, tiling.singleCoreM - row), column,
            std::min<int64_t>(tiling.baseN, tiling.singleCoreN - column)};
}

State& StateOf(const Engine& engine)
{
    State& state = PerCore<States>()[&engine];
    if (!state.kind) state.role = core().isCube ? Role::Direct : Role::Idle;
    state.kind = engine.kind_;
    return state;
}

Engine::Engine(const Kind& kind) : kind_(&kind)
{
    if (running) PerCore<States>().erase(this);
}

bool Engine::Enlist(bool isCubeOnly, int number, Site site)
{
    State& state = StateOf(*this);
    const bool isCube = core().isCube, isDual = state.config().enableMixDualMaster;
    if (!state.isStarted && kind_->fixed.baseM > 0) Start(nullptr, site);
    if (isCubeOnly || !launch.shape.vectors) return isCube;
    state.role = !isCube ? Role::Client : isDual ? Role::Direct : Role::Idle;
    state.number = number;
    state.sub = core().sub;
    state.sharesWork = launch.shape.cubes && (isDual || (kind_->a.isShared && kind_->b.isShared));
    // On a device the cube core stays here, and serves its vector cores until they end.
    return !isCube || isDual;
}

void Engine::Start(const TCubeTiling* given, Site site)
{
    State& state = StateOf(*this);
    BeginOperation(PIPE_S, "Init", site);
    const MatmulConfig& config = state.config();
    TCubeTiling& t = state.tiling = given ? *given : TCubeTiling{};
    if (!given) {
        std::tie(t.baseM, t.baseN, t.baseK) = std::tie(config.basicM, config.basicN, config.basicK);
        t.M = t.singleCoreM = config.singleCoreM;
        t.N = t.singleCoreN = config.singleCoreN;
        t.Ka = t.Kb = t.singleCoreK = config.singleCoreK;
        t.isBias = config.enableSetBias;
    }
#define KL_FIX_FIELD(name) \
    if (kind_->fixed.name != -1) t.name = kind_->fixed.name;
    KL_FIELDS_TCubeTiling(KL_FIX_FIELD, KL_FIX_FIELD, )
    state.batchA = state.batchB = std::max(t.BatchNum, 1);
    if (kind_->a.layout == LayoutMode::NORMAL) std::tie(state.batchA, state.batchB) = std::tie(t.ALayoutInfoB, t.BLayoutInfoB);
    state.outputWidth = 0;
    state.isStarted = true;
    state.steps.reset();
}

void Engine::SetOrgShape(int m, int n, int ka, int kb, int kc)
{
    State& state = StateOf(*this);
    std::tie(state.tiling.M, state.tiling.N, state.tiling.Ka, state.tiling.Kb, state.outputWidth) = std::tie(m, n, ka, kb, kc);
}

void Engine::SetTail(int m, int n, int k)
{
    State& state = StateOf(*this);
    if (m != -1) state.tiling.singleCoreM = m;
    if (n != -1) state.tiling.singleCoreN = n;
    if (k != -1) state.tiling.singleCoreK = k;
    state.steps.reset();
}

void Engine::SetBatchNum(int32_t a, int32_t b) { std::tie(StateOf(*this).batchA, StateOf(*this).batchB) = std::tie(a, b); }
void Engine::DisableBias() { StateOf(*this)[Input::Bias] = {}; }
void Engine::SetQuantScalar(uint64_t word) { StateOf(*this).quantWord = word; }
void Engine::SetHF32(bool isOn, int32_t roundsAway) { StateOf(*this).hf32RoundsAway = isOn ? std::optional<bool>(roundsAway) : std::nullopt; }
void Engine::SetSubBlockIdx(uint8_t sub) { StateOf(*this).sub = sub; }
uint8_t Engine::GetSubBlockIdx() { return StateOf(*this).sub; }
void Engine::SetUserDefInfo(uint64_t info) { StateOf(*this).userInfo = info; }
void Engine::SetUserData(uint64_t data) { StateOf(*this).userData = data; }
void Engine::UseWorkspace(const void* address) { StateOf(*this).workspace = Place(address).gm; }
void Engine::End() { ForgetOperands(StateOf(*this)); }

void Engine::Set(Input input, const Place& place, bool isTransposed, Site site)
{
    static constexpr const char* kNames[] = {"SetTensorA", "SetTensorB", "SetBias", "SetTensorScaleA",
                                             "SetTensorScaleB", "SetSparseIndex", "SetQuantVector"};
    State& state = StateOf(*this);
    state[input] = {place, true, isTransposed};
    input == Input::Quant ? state.quantWord.reset() : state.steps.reset();
    if (state.role == Role::Client && !HasDirectPaths()) SendFromUb(state, input, kNames[int(input)], site);
}

void Engine::Fill(Input input, Scalar value)
{
    StateOf(*this)[input] = {{}, true, false, value};
    StateOf(*this).steps.reset();
}

bool Engine::Next(bool isSync, bool accumulates, const UbRef* sums, Site site)
{
    constexpr const char* name = "Iterate";
    State& state = StateOf(*this);
    if (state.role == Role::Idle) return false;
    if (state.config().scheduleType == ScheduleType::OUTER_PRODUCT) NotSimulated("Iterate with OUTER_PRODUCT", site);
    if (!state.steps) Plan(state, name, site);
    if (state.issued == state.steps->size()) return ForgetOperands(state), false;
    state.accumulates = accumulates;
    if (isSync || state.role == Role::Direct) {
        state.current = (*state.steps)[state.issued++];
        const bool toUb = MemoryOf(kind_->c.position) == Hardware::UB && state.sharesWork;
        Ask(state, toUb, name, site, [&] { Compute(state, name, site, sums); });
        return true;
    }
    // The first call starts all the work. With direct paths and no workspace, a block waits in L0C for its GetTensorC.
    state.isAsync = true;
    if (state.issued++ || (HasDirectPaths() && !state.workspace) || !HasWorkspace(state, name, site)) return true;
    for (size_t i = 0; i < state.steps->size(); i++) {
        state.current = (*state.steps)[i];
        Ask(state, false, name, site, [&] {
            Compute(state, name, site);
            Drain(state, {Place(state.workspace), 0, true}, i * BlockArea(state), name, site);
        });
        Reply& reply = state.results.emplace_back(ReplySoFar(state));
        reply.bytes = BlockArea(state) * size_of(kind_->c.type);
        reply.address = state.workspace + i * reply.bytes;
    }
    ForgetOperands(state);
    return true;
}

void Engine::Fetch(const Output& output, bool isSync, Site site)
{
    constexpr const char* name = "GetTensorC";
    State& state = StateOf(*this);
    if (state.role == Role::Idle || IsIn(output.place, Hardware::L0C)) return;
    const bool isInWorkspace = state.isAsync && (state.workspace || !HasDirectPaths());
    if (isInWorkspace && !output.place.isLocal) NotSimulated("GetTensorC into GM after Iterate<false> with a workspace", site);
    if (isInWorkspace) return CopyNextResult(state, output.place.local, name, site), OrderCopyBeforeVector(site);
    if (state.isAsync ? state.fetched == state.steps->size() : !state.issued) {
        BeginOperation(PIPE_S, name, site);
        return Report(Fault::InvalidArgument, "asks for a block that no Iterate has computed");
    }
    if (state.isAsync) state.current = (*state.steps)[state.fetched++];
    Ask(state, IsIn(output.place, Hardware::UB), name, site, [&] {
        if (state.isAsync) Compute(state, name, site);
        Drain(state, output, 0, name, site);
    });
    const Reply reply = ReplySoFar(state);
    if (isSync || state.isAsync || output.place.isLocal) Await(state, reply, LocalOf(output.place), name, site);
}

void Engine::FetchTwice(const Output& output, const UbRef& copy, Site site)
{
    if (StateOf(*this).role == Role::Direct) NotSimulated("GetTensorC into both GM and UB on a cube core", site);
    Fetch(output, true, site);
    if (StateOf(*this).role == Role::Idle) return;
    BeginOperation(PIPE_MTE2, "GetTensorC", site);
    CopyToUb(copy, 0, output.place.gm, copy.bytes, kind_->c.type);
    OrderCopyBeforeVector(site);
}

void* Engine::FetchAddress(Site site)
{
    State& state = StateOf(*this);
    const std::optional<Reply> reply = state.role == Role::Idle ? std::nullopt : NextResult(state, "GetTensorC", site);
    return reply ? reply->address : state.workspace;
}

void Engine::FetchQuietly(const UbRef& tensor, Site site)
{
    if (StateOf(*this).role != Role::Idle) CopyNextResult(StateOf(*this), tensor, "AsyncGetTensorC", site);
}

void Engine::WaitGetTensorC(Site site)
{
    BeginOperation(PIPE_S, "WaitGetTensorC", site);
    if (StateOf(*this).role == Role::Client) OrderCopyBeforeVector(site);
}

void Engine::All(const Output& given, Waits waits, bool isFake, Site site)
{
    constexpr const char* name = "IterateAll";
    State& state = StateOf(*this);
    if (state.role == Role::Idle) return;
    if (isFake) {
        state.steps.emplace();
    } else {
        Plan(state, name, site);
    }
    state.accumulates = false;
    const Output output{given.place, given.atomic, given.isSequential && state.role == Role::Client};
    Ask(state, IsIn(output.place, Hardware::UB), name, site, [&] { Sweep(state, output, 0, name, site); });
    Conclude(state, output.place, waits, name, site);
}

void Engine::AwaitAll(const char* name, Site site)
{
    State& state = StateOf(*this);
    if (state.role != Role::Client) return;
    BeginOperation(PIPE_S, name, site);
    if (state.awaited.empty()) return Report(Fault::Deadlock, "waits for ever: no asynchronous call has asked to be waited for");
    const Reply reply = std::move(state.awaited.front());
    state.awaited.pop_front();
    Await(state, reply, reply.local ? &*reply.local : nullptr, name, site);
}

void Engine::Batch(const Place& place, Waits waits, uint32_t second, uint32_t third, bool isSequential, Batches batches,
                   uint8_t atomic, Site site)
{
    constexpr const char* name = "IterateBatch";
    State& state = StateOf(*this);
    if (state.role == Role::Idle) return;
    const bool isDirect = state.role == Role::Direct;
    batches.a = isDirect ? state.batchA : second;
    batches.b = isDirect ? state.batchB : third;
    batches.accumulates |= isDirect && second;
    const Output output{place, isDirect ? uint8_t(third) : atomic, isSequential};
    Plan(state, name, site);
    state.accumulates = false;
    Ask(state, IsIn(place, Hardware::UB), name, site, [&] { SweepBatches(state, output, batches, 0, name, site); });
    Conclude(state, place, waits, name, site);
}

void Engine::RepeatBatches(uint32_t times, const Batches& batches, uint8_t atomic, Waits waits, Site site)
{
    constexpr const char* name = "IterateNBatch";
    State& state = StateOf(*this);
    if (state.role == Role::Idle || !HasWorkspace(state, name, site)) return;
    if (!state.config().isNBatch) return Report(Fault::InvalidArgument, "does nothing, because its MatmulConfig lacks isNBatch");
    Plan(state, name, site);
    state.accumulates = false;
    const Place place(state.workspace);
    const int64_t size = size_of(kind_->c.type), count = std::max(batches.a, batches.b) / Folded(state);
    for (uint32_t round = 0; round < times; round++) {
        Ask(state, false, name, site, [&] { SweepBatches(state, {place, atomic}, batches, round, name, site); });
        if (waits != Waits::Never) continue;
        Reply& reply = state.results.emplace_back(ReplySoFar(state));
        reply.address = state.workspace + StartOfC(state, round * count, false) * size;
        reply.bytes = BatchLayoutOfC(state, count, false).start * size;
    }
    Conclude(state, place, waits, name, site);
}

void* Engine::FetchBatches(const UbRef* tensor, Site site)
{
    constexpr const char* name = "GetBatchTensorC";
    State& state = StateOf(*this);
    const std::optional<Reply> reply = state.role == Role::Idle ? std::nullopt : NextResult(state, name, site);
    if (!reply || !tensor) return reply ? reply->address : state.workspace;
    const bool interleaves = kind_->c.layout == LayoutMode::BSNGD || kind_->c.layout == LayoutMode::SBNGD;
    const int64_t pitch = BatchLayoutOfC(state, 0, false).pitch * size_of(kind_->c.type);
    BeginOperation(PIPE_MTE2, name, site);
    for (int64_t row = 0; row < (interleaves ? state.tiling.singleCoreM : 1); row++) {
        CopyToUb(*tensor, row * pitch, reply->address + row * pitch, reply->bytes, kind_->c.type);
    }
    OrderCopyBeforeVector(site);
    return nullptr;
}

}  // namespace kl::matmul
