// IterateBatch and IterateNBatch: where each matrix of a batch lies.
#include "matmul/state.h"

namespace kl::matmul {
namespace {

using AscendC::Hardware;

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
    return state.kind->a.layout != LayoutMode::NORMAL && t.CLayoutInfoG == 1
               ? std::max({t.ALayoutInfoG, t.BLayoutInfoG, 1})
               : 1;
}

int64_t StartOfC(const State& state, int64_t index, bool isLocal)
{
    const TCubeTiling& t = state.tiling;
    const int64_t heads = std::max(t.CLayoutInfoN * t.CLayoutInfoG, 1);
    if (state.kind->c.layout != LayoutMode::BSNGD) return BatchLayoutOfC(state, index, isLocal).start;
    const Layout layout = BatchLayoutOfC(state, index % heads, isLocal);
    return index / heads * t.CLayoutInfoS1 * layout.pitch + layout.start;
}

void SweepBatches(State& state, const Output& output, const Batches& batches, int64_t round, const char* name,
                  Site site)
{
    const TCubeTiling& t = state.tiling;
    const int64_t count = std::max(batches.a, batches.b), folded = Folded(state);
    if (!batches.a || !batches.b || count % batches.a || count % batches.b) {
        return Report(Fault::InvalidArgument, "has %u batches of A and %u of B: one must be a multiple of the other",
                      batches.a, batches.b);
    }
    if (batches.accumulates) NotSimulated("enPartialSum in a batch", site);
    // The smaller side is repeated: each matrix in turn along G or in a plain batch, else all of them together.
    const bool repeatsEach = state.kind->a.layout == LayoutMode::NORMAL || t.ALayoutInfoG != t.BLayoutInfoG;
    state.inBatch = true;
    for (int64_t i = 0; i < count; i++) {
        for (int side = 0; side < 2; side++) {
            const int64_t own = side ? batches.b : batches.a, index = repeatsEach ? i / (count / own) : i % own;
            state.operands[side].start =
                BatchStart(state, side, round * own + index, side ? batches.strideB : batches.strideA);
        }
        const int64_t result = (round * count + i) / folded;
        state[Input::Bias].start = (state.config().isBiasBatch ? result : round * count / folded) * t.singleCoreN;
        state.skipsBias = i % folded;
        const uint8_t atomic = folded > 1 ? uint8_t(AtomicOp::Add) : output.atomic;
        Sweep(state, {output.place, atomic, output.isSequential}, StartOfC(state, result, output.place.isLocal), name,
              site);
    }
    for (Operand& operand : state.operands) operand.start = 0;
    state.inBatch = state.skipsBias = false;
}

}  // namespace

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
    if (!state.config().isNBatch)
        return Report(Fault::InvalidArgument, "does nothing, because its MatmulConfig lacks isNBatch");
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
