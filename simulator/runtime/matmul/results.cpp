// Converts a block of sums to C's type, and writes it in C's format.
#include <cstring>

#include "core/elements.h"
#include "cube/quantize.h"
#include "matmul/state.h"

namespace kl::matmul {
namespace {

namespace trace = kernlint::trace;
using AscendC::Hardware;

struct Target {
    Layout layout;
    Window window;  // which may be larger than the sums, by padding
};

Block Rows(const Block& block, int64_t first, int64_t count)
{
    Block part(count, block.columns);
    std::copy_n(block.words.begin() + first * block.columns, part.words.size(), part.words.begin());
    std::copy_n(block.undefined.begin() + first * block.columns, part.words.size(), part.undefined.begin());
    return part;
}

// Each column's word of scale and offset; empty if the kernel has set none.
std::vector<uint64_t> QuantWords(State& state, const Window& window, const char* name, Site site)
{
    if (state.quantWord) return std::vector<uint64_t>(window.columns, *state.quantWord);
    if (!state[Input::Quant].isSet) return {};
    const Block halves =
        ReadRow(state, Input::Quant, Type::I32, {0, 1, 2 * window.column, 2 * window.columns}, name, site);
    return {halves.as<uint64_t>(), halves.as<uint64_t>() + window.columns};
}

void Convert(const State& state, const std::vector<uint64_t>& words, Block& block)
{
    const Type from = state.SumsIntegers() ? Type::I32 : Type::F32, to = state.kind->c.type;
    // Sums of 16- and 32-bit floats are scaled only on their way to 8 bits.
    const bool isScaled =
        !words.empty() && (from == Type::I32 ? to != from : BitsOf(to) <= 8 || BitsOf(state.kind->a.type) <= 8);
    if (from == to && !isScaled && !state.config().enableRelu) return;
    const QuantMode_t mode = cube::ModeFor(from, to, isScaled);
    if (mode == NoQuant && from != to) {
        return Report(Fault::InvalidArgument, "cannot turn its %s sums into %s%s", NameOf(from), NameOf(to),
                      isScaled ? "" : " without SetQuantScalar or SetQuantVector");
    }
    const int64_t size = size_of(to);
    std::vector<uint8_t> defined(block.columns * sizeof(float)), row(defined.size()), unused(defined.size());
    for (int64_t first = 0; first < block.rows * block.columns; first += block.columns) {
        const Bytes sums{reinterpret_cast<uint8_t*>(&block.words[first]), defined.data()};
        cube::Quantize(mode, state.config().enableRelu, words.data(), from, sums, block.columns, to,
                       {row.data(), unused.data()});
        for (int64_t i = 0; i < block.columns; i++)
            block.words[first + i] = *reinterpret_cast<uint32_t*>(&row[i * size]);
    }
}

Target TargetOf(const State& state, const Output& output, Window window)
{
    const Matrix& c = state.kind->c;
    const TCubeTiling& t = state.tiling;
    const bool splitsChannels = state.config().isEnableChannelSplit;
    if (output.isSequential) window.row = window.column = 0;
    if (c.format == CubeFormat::COLUMN_MAJOR) {
        return {{0, output.isSequential ? window.rows : t.M}, {window.column, window.columns, window.row, window.rows}};
    }
    if (c.format == CubeFormat::NZ) {
        const int64_t strip = splitsChannels ? BlockElements(c.type) : std::max(BlockElements(c.type), kFractalRows);
        const int64_t rows = output.isSequential ? window.rows : state.inBatch ? t.singleCoreM : t.M;
        window.columns = Up(window.columns, strip);
        if (splitsChannels) window.rows = Up(window.rows, kFractalRows);
        return {{0, output.isSequential || splitsChannels ? Up(rows, kFractalRows) : rows, strip}, window};
    }
    const int64_t unit = c.format == CubeFormat::ND_ALIGN ? BlockElements(c.type) : 1;
    window.columns = Up(window.columns, unit);
    if (output.isSequential) return {{0, window.columns}, window};
    const bool interleaves = c.layout == LayoutMode::BSNGD || c.layout == LayoutMode::SBNGD;
    if (interleaves) return {{0, BatchLayoutOfC(state, 0, output.place.isLocal).pitch}, window};
    return {{0, Up(state.outputWidth ? state.outputWidth : t.N, unit)}, window};
}

// The part's elements, which are zero where it passes the block.
Data Pack(const Block& block, const Window& origin, const Window& part, Type type)
{
    const int64_t size = size_of(type), left = part.column - origin.column;
    Data data{std::vector<uint8_t>(part.rows * part.columns * size),
              std::vector<uint8_t>(part.rows * part.columns * size)};
    const int64_t columns = std::min(part.columns, block.columns - left);
    for (int64_t row = 0; row < part.rows && part.row - origin.row + row < block.rows; row++) {
        const int64_t from = (part.row - origin.row + row) * block.columns + left, to = row * part.columns * size;
        if (size == sizeof(uint32_t) && columns > 0) std::memcpy(&data.bytes[to], &block.words[from], columns * size);
        for (int64_t i = 0; i < columns; i++) {
            if (size == sizeof(uint16_t)) reinterpret_cast<uint16_t*>(&data.bytes[to])[i] = block.words[from + i];
            if (size == sizeof(uint8_t)) data.bytes[to + i] = block.words[from + i];
            if (block.undefined[from + i]) std::memset(&data.undefined[to + i * size], block.undefined[from + i], size);
        }
    }
    return data;
}

bool IsOutsideTriangle(const State& state)
{
    const Step& step = state.current;
    return (state.kind->policy == Policy::Upper && step.m > step.n) ||
           (state.kind->policy == Policy::Lower && step.m < step.n);
}

}  // namespace

Layout BatchLayoutOfC(const State& state, int64_t batch, bool isLocal)
{
    const Matrix& c = state.kind->c;
    const TCubeTiling& t = state.tiling;
    const bool interleaves = c.layout == LayoutMode::BSNGD || c.layout == LayoutMode::SBNGD;
    const bool isPadded = interleaves ? c.format == CubeFormat::ND_ALIGN : isLocal && HasDirectPaths();
    const int64_t unit = c.format == CubeFormat::NZ                     ? kFractalRows
                         : isPadded || c.format == CubeFormat::ND_ALIGN ? BlockElements(c.type)
                                                                        : 1;
    const int64_t width = Up(t.singleCoreN, unit);
    if (!interleaves) return {batch * t.singleCoreM * width, width};
    const int64_t heads =
        int64_t{t.CLayoutInfoN} * t.CLayoutInfoG * (c.layout == LayoutMode::SBNGD ? t.CLayoutInfoB : 1);
    return {batch * width, heads * Up(t.CLayoutInfoS2, unit)};
}

void Drain(State& state, const Output& output, int64_t start, const char* name, Site site)
{
    if (IsOutsideTriangle(state)) return;
    const Type type = state.kind->c.type;
    Window window = state.WindowOf(state.current);
    const bool toUb = IsIn(output.place, Hardware::UB);
    Core& self = core();
    const std::vector<uint64_t> words = QuantWords(state, window, name, site);
    if (!words.empty()) self.ordering.Assume(Pipe::Mte2, Pipe::Fixpipe);
    self.ordering.Wait(Pipe::Fixpipe, state.multiplied[0], site);
    self.ordering.Assume(Pipe::Fixpipe, Pipe::Fixpipe);  // through the turns that they take in L0C
    BeginOperation(PIPE_FIX, name, site);
    if (output.atomic > uint8_t(AtomicOp::Min))
        Report(Fault::InvalidArgument, "has enAtomic %u, which is not 0 to 3", output.atomic);

    // A cube core that drives itself names the vector core whose UB it means.
    const Core* partner = self.partner;
    std::optional<cube::Partner> named;
    if (toUb && !partner && (Architecture() != 3510 || !named.emplace(state.sub % 2))) {
        return Report(Fault::InvalidArgument, "writes C to UB, which this cube core cannot reach");
    }
    Block block = state.sums;
    if (toUb && state.kind->a.isShared && state.kind->b.isShared) {
        if (!partner || state.kind->policy == Policy::SplitN)
            NotSimulated("this way of splitting C between two UBs", site);
        const int64_t first = Parts(window.rows, 2);
        window = {window.row / 2, partner->sub ? window.rows - first : first, window.column, window.columns};
        block = Rows(block, partner->sub * first, window.rows);
    }
    Convert(state, words, block);
    if (state.kind->c.format == CubeFormat::COLUMN_MAJOR) block = block.Transposed();

    Target target = TargetOf(state, output, window);
    target.layout.start = start;
    const int64_t size = size_of(type);
    const bool isRelayed = toUb && partner && !HasDirectPaths();
    trace::Transfer transfer{0, 0, 0};
    target.layout.ForEachRun(target.window, [&](int64_t offset, const Window& part) {
        Data data = Pack(block, target.window, part, type);
        const uint64_t address = reinterpret_cast<uintptr_t>(output.place.gm) + offset * size;
        if (transfer.rows++ == 0) transfer = {address, uint32_t(data.bytes.size())};
        if (transfer.rows == 2) transfer.gmPitch = address - transfer.gmAddress;
        if (isRelayed) return state.deliveries.push_back({offset * size, std::move(data)});
        if (output.place.isLocal) return WriteLocal(output.place.local, offset * size, data);
        WriteGm(output.place.gm + offset * size, data.bytes.size(), type, data.bytes.data(), data.undefined.data(),
                AtomicOp(output.atomic % 4));
    });
    if (output.place.isLocal) {
        trace::Cube(trace::CubeOp::Drain, uint64_t{transfer.rows} * transfer.rowBytes, site);
    } else if (transfer.rowBytes) {
        trace::Copy(Pipe::Fixpipe, transfer, site);
    }
    state.drained[1] = std::exchange(state.drained[0], self.ordering.Signal(Pipe::Fixpipe, site));
    if (!output.place.isLocal) CountStore();
}

void KeepSums(State& state, const UbRef& tensor, int64_t start)
{
    const Window all{0, Up(state.sums.rows, kFractalRows), 0, Up(state.sums.columns, kFractalRows)};
    Layout{start, all.rows, kFractalRows}.ForEachRun(all, [&](int64_t offset, const Window& part) {
        WriteLocal(tensor, offset * sizeof(float), Pack(state.sums, all, part, Type::F32));
    });
}

}  // namespace kl::matmul
