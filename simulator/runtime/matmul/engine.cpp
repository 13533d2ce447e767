// The calls of a Matmul object: its settings, Iterate and IterateAll.
#include "matmul/state.h"

namespace kl::matmul {
namespace {

using AscendC::Hardware;
using States = std::map<const Engine*, State>;

void CopyNextResult(State& state, const UbRef& tensor, const char* name, Site site)
{
    const std::optional<Reply> reply = NextResult(state, name, site);
    BeginOperation(PIPE_MTE2, name, site);
    if (reply) CopyToUb(tensor, 0, reply->address, std::min<int64_t>(reply->bytes, tensor.bytes), state.kind->c.type);
}

}  // namespace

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
    KL_FIELDS_TCubeTiling(KL_FIX_FIELD, KL_FIX_FIELD, );
    state.batchA = state.batchB = std::max(t.BatchNum, 1);
    if (kind_->a.layout == LayoutMode::NORMAL)
        std::tie(state.batchA, state.batchB) = std::tie(t.ALayoutInfoB, t.BLayoutInfoB);
    state.outputWidth = 0;
    state.isStarted = true;
    state.steps.reset();
}

void Engine::SetOrgShape(int m, int n, int ka, int kb, int kc)
{
    State& state = StateOf(*this);
    std::tie(state.tiling.M, state.tiling.N, state.tiling.Ka, state.tiling.Kb, state.outputWidth) =
        std::tie(m, n, ka, kb, kc);
}

void Engine::SetTail(int m, int n, int k)
{
    State& state = StateOf(*this);
    if (m != -1) state.tiling.singleCoreM = m;
    if (n != -1) state.tiling.singleCoreN = n;
    if (k != -1) state.tiling.singleCoreK = k;
    state.steps.reset();
}

void Engine::SetBatchNum(int32_t a, int32_t b)
{
    std::tie(StateOf(*this).batchA, StateOf(*this).batchB) = std::tie(a, b);
}
void Engine::DisableBias() { StateOf(*this)[Input::Bias] = {}; }
void Engine::SetQuantScalar(uint64_t word) { StateOf(*this).quantWord = word; }
void Engine::SetHF32(bool isOn, int32_t tiesToZero)
{
    StateOf(*this).hf32TiesToZero = isOn ? std::optional<bool>(tiesToZero == 1) : std::nullopt;
}
void Engine::SetSubBlockIdx(uint8_t sub) { StateOf(*this).sub = sub; }
uint8_t Engine::GetSubBlockIdx() { return StateOf(*this).sub; }
void Engine::SetUserDefInfo(uint64_t info) { StateOf(*this).userInfo = info; }
void Engine::SetUserData(uint64_t data) { StateOf(*this).userData = data; }
void Engine::UseWorkspace(const void* address) { StateOf(*this).workspace = Place(address).gm; }
void Engine::End() { ForgetOperands(StateOf(*this)); }

void Engine::Set(Input input, const Place& place, bool isTransposed, Site site)
{
    static constexpr const char* kNames[] = {"SetTensorA",      "SetTensorB",     "SetBias",       "SetTensorScaleA",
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
    if (isInWorkspace && !output.place.isLocal)
        NotSimulated("GetTensorC into GM after Iterate<false> with a workspace", site);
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
    if (state.awaited.empty())
        return Report(Fault::Deadlock, "waits for ever: no asynchronous call has asked to be waited for");
    const Reply reply = std::move(state.awaited.front());
    state.awaited.pop_front();
    Await(state, reply, reply.local ? &*reply.local : nullptr, name, site);
}

}  // namespace kl::matmul
