// Reads a product's operands in their formats, and multiplies them.
#include <cstring>

#include "cube/product.h"
#include "matmul/state.h"

namespace kl::matmul {
namespace {

namespace trace = kernlint::trace;
using AscendC::Hardware;

constexpr int64_t kScaledElements = 32, kSparseGroup = 4, kIndexStrip = 8, kTimedParts = 4;
constexpr int64_t kProductsAnOperation = 4096;  // about as long to simulate as a short call

void Fetch(State& state, const Operand& operand, Type type, int64_t offset, Data& to)
{
    const int64_t bytes = to.bytes.size();
    if (operand.sent) {
        const int64_t inside = std::clamp<int64_t>(operand.sent->bytes.size() - offset, 0, bytes);
        if (inside < bytes)
            Report(Fault::OutOfBounds, "reads past the %zu bytes of a tensor in UB", operand.sent->bytes.size());
        if (inside == 0) return;
        std::memcpy(to.bytes.data(), operand.sent->bytes.data() + offset, inside);
        std::memcpy(to.undefined.data(), operand.sent->undefined.data() + offset, inside);
    } else if (operand.place.isLocal) {
        const Bytes from = ReadUb(operand.place.local, offset, bytes);
        std::memcpy(to.bytes.data(), from.data, bytes);
        std::memcpy(to.undefined.data(), from.undefined, bytes);
    } else {
        const uint8_t* address = operand.place.gm + offset;
        const bool isInside = ReadGm(address, bytes, type, {to.bytes.data(), to.undefined.data()});
        const GmBuffer* buffer = isInside && state.role == Role::Client ? NearestGm(address) : nullptr;
        const uint64_t start = buffer ? address - buffer->data() : 0;
        if (buffer) state.loads.push_back({buffer, start, start + bytes, launch.stores, core().operation});
    }
}

// One side of the product, as it is stored.
struct Side {
    Side(State& state, int index)
        : state(state),
          index(index),
          operand(state.operands[index]),
          matrix(index ? state.kind->b : state.kind->a),
          load(index ? state.kind->loadB : state.kind->loadA),
          whole(index ? state.tiling.N : state.tiling.M),
          single(index ? state.tiling.singleCoreN : state.tiling.singleCoreM),
          depthIsRows((index == 1) ^ operand.isTransposed ^ (matrix.format == CubeFormat::COLUMN_MAJOR))
    {
    }

    Window Stored(int64_t first, int64_t count, int64_t depth, int64_t depths) const
    {
        return depthIsRows ? Window{depth, depths, first, count} : Window{first, count, depth, depths};
    }
    Layout StoredLayout() const;

    State& state;
    const int index;
    const Operand& operand;
    const Matrix& matrix;
    const Loader load;
    const int64_t whole, single;
    const bool depthIsRows;
};

Layout Side::StoredLayout() const
{
    const TCubeTiling& t = state.tiling;
    const int64_t block = BlockElements(matrix.type);
    // What is in L1, or reaches it straight from UB, holds only this core's share.
    const bool fromUb = IsIn(operand.place, Hardware::UB) && HasDirectPaths();
    const bool inL1 = IsIn(operand.place, Hardware::L1);
    const bool keepsShape =
        inL1 && Architecture() == 3510 && state.config().doMultiDataLoad && !state[Input::ScaleA].isSet;
    const bool isShare = state.inBatch || fromUb || (inL1 && !keepsShape);
    const Window all = isShare ? Stored(0, single, 0, t.singleCoreK) : Stored(0, whole, 0, index ? t.Kb : t.Ka);
    if (matrix.format == CubeFormat::NZ || (inL1 && matrix.format != CubeFormat::VECTOR)) {
        return {operand.start, Up(all.rows, inL1 && depthIsRows ? std::max(block, kFractalRows) : kFractalRows), block};
    }
    const int64_t row =
        index ? t.BLayoutInfoN * t.BLayoutInfoG * t.BLayoutInfoD : t.ALayoutInfoN * t.ALayoutInfoG * t.ALayoutInfoD;
    if (state.inBatch && matrix.layout == LayoutMode::BSNGD) return {operand.start, row};
    if (state.inBatch && matrix.layout == LayoutMode::SBNGD)
        return {operand.start, row * (index ? t.BLayoutInfoB : t.ALayoutInfoB)};
    return {operand.start, fromUb ? Up(all.columns, block) : all.columns};
}

void Paste(const Block& from, const Window& part, int64_t row, int64_t column, Block& to)
{
    for (int64_t i = 0; i < part.rows; i++) {
        const int64_t source = (part.row + i) * from.columns + part.column, target = (row + i) * to.columns + column;
        std::copy_n(&from.words[source], part.columns, &to.words[target]);
        std::copy_n(&from.undefined[source], part.columns, &to.undefined[target]);
    }
}

// The program's own function brings each tile to L1, in fractals.
Block ReadByCallback(const Side& side, const Window& window, const char* name, Site site)
{
    const TCubeTiling& t = side.state.tiling;
    const bool inSteps = side.state.config().doMultiDataLoad;
    const int64_t across = side.index ? t.baseN * (inSteps ? t.stepN : 1) : t.baseM * (inSteps ? t.stepM : 1);
    const int64_t deep = t.baseK * (inSteps ? (side.index ? t.stepKb : t.stepKa) : 1);
    const Window tile = side.Stored(0, across, 0, deep), all = side.Stored(0, side.single, 0, t.singleCoreK);
    const int64_t block = BlockElements(side.matrix.type),
                  bytes = tile.rows * Up(tile.columns, block) * BitsOf(side.matrix.type) / 8;
    Operand l1;
    l1.place = AscendC::LocalTensor<int8_t>(AscendC::TPosition::A1,
                                            hardware::CapacityOf(Hardware::L1, Architecture()) - bytes, bytes, site);
    Block result(window.rows, window.columns);
    for (int64_t row = window.row / tile.rows * tile.rows; row < window.row + window.rows; row += tile.rows) {
        for (int64_t column = window.column / tile.columns * tile.columns; column < window.column + window.columns;
             column += tile.columns) {
            const int rows = std::min(tile.rows, all.rows - row),
                      columns = std::min(tile.columns, all.columns - column);
            const int down = row / tile.rows, along = column / tile.columns;
            const bool flips = side.depthIsRows != (side.index == 1);
            side.load(AscendC::LocalTensor<int8_t>(l1.place.local), side.operand.place.gm, flips ? along : down,
                      flips ? down : along, flips ? columns : rows, flips ? rows : columns, side.state.userInfo,
                      side.state.userData);
            core().ordering.Assume(Pipe::Mte2, Pipe::Mte2);
            BeginOperation(PIPE_MTE2, name, site);
            const int64_t top = std::max(row, window.row), left = std::max(column, window.column);
            const Window part{top - row, std::min(row + rows, window.row + window.rows) - top, left - column,
                              std::min(column + columns, window.column + window.columns) - left};
            const Block loaded = Read(side.state, l1, side.matrix.type, {0, Up(rows, kFractalRows), block}, part);
            Paste(loaded, {0, part.rows, 0, part.columns}, top - window.row, left - window.column, result);
            core().ordering.Assume(Pipe::Mte2, Pipe::Mte2);
        }
    }
    return result;
}

// B is transposed, and keeps two of every four elements. Two bits say where each belongs.
Block ReadSparse(const Side& side, const Window& window)
{
    State& state = side.state;
    const int64_t groups = Parts(window.columns, kSparseGroup), first = window.column / kSparseGroup;
    const Block kept = Read(state, side.operand, side.matrix.type, {0, state.tiling.Kb / 2},
                            {window.row, window.rows, 2 * first, 2 * groups});
    const Block index = Read(state, state[Input::SparseIndex], Type::U8, {0, Up(side.whole, kFractalRows), kIndexStrip},
                             {window.row, window.rows, first / 2, Parts(groups, 2)});
    Block dense(window.rows, window.columns);
    for (int64_t row = 0; row < window.rows; row++) {
        for (int64_t i = 0; i < 2 * groups; i++) {
            const int64_t column =
                i / 2 * kSparseGroup + i % 2 + (index.words[row * index.columns + i / 4] >> i % 4 * 2 & 3);
            if (column >= window.columns) continue;
            dense.words[row * window.columns + column] += kept.words[row * kept.columns + i];
            dense.undefined[row * window.columns + column] |= kept.undefined[row * kept.columns + i];
        }
    }
    return dense;
}

// Each 32 elements along K share a power of two. `panel` has K along its rows.
void Scale(const Side& side, const Operand& scales, int64_t first, int64_t depth, Block& panel)
{
    State& state = side.state;
    const TCubeTiling& t = state.tiling;
    const bool isLocal = scales.place.isLocal;
    const int64_t pairs = Parts(isLocal ? t.singleCoreK : side.index ? t.Kb : t.Ka, 2 * kScaledElements);
    const int64_t used = Parts(depth + panel.columns, 2 * kScaledElements);
    const auto read = [&](Layout layout, Window window) { return Read(state, scales, Type::E8M0, layout, window); };
    Block factors(panel.rows, 2 * used);
    if (side.matrix.scaleFormat == CubeFormat::NZ || IsIn(scales.place, Hardware::L1)) {
        for (int64_t row = 0; row < panel.rows; row += kFractalRows) {
            const int64_t rows = std::min(kFractalRows, panel.rows - row);
            Paste(read({(first + row) * 2 * pairs, kFractalRows, 2}, {0, rows, 0, 2 * used}), {0, rows, 0, 2 * used},
                  row, 0, factors);
        }
    } else if (scales.isTransposed == (side.index == 1)) {
        factors = read({0, isLocal ? Up(2 * pairs, kBlockBytes) : 2 * pairs}, {first, panel.rows, 0, 2 * used});
    } else {
        factors = read({0, isLocal ? Up(side.single, kFractalRows) : side.whole, 2}, {first, panel.rows, 0, 2 * used});
    }
    for (int64_t row = 0, i = 0; row < panel.rows; row++) {
        for (int64_t column = 0; column < panel.columns; column++, i++) {
            const int64_t factor = row * factors.columns + (depth + column) / kScaledElements;
            panel.as<float>()[i] *= factors.as<float>()[factor];
            panel.undefined[i] |= factors.undefined[factor];
        }
    }
}

// A's rows or B's columns from `first` on. Its flags are one for each of those.
Block ReadPanel(const Side& side, int64_t first, int64_t count, int64_t depth, int64_t depths, const char* name,
                Site site)
{
    State& state = side.state;
    const Window window = side.Stored(first, count, depth, depths);
    const Operand& scales = state[side.index ? Input::ScaleB : Input::ScaleA];
    BeginOperation(IsIn(side.operand.place, Hardware::L1) ? PIPE_MTE1 : PIPE_MTE2, name, site);
    Block panel = side.load ? ReadByCallback(side, window, name, site)
                  : side.index && state[Input::SparseIndex].isSet
                      ? ReadSparse(side, window)
                      : Read(state, side.operand, side.matrix.type, side.StoredLayout(), window);
    bool depthIsRows = side.depthIsRows;
    if (scales.isSet) {
        if (std::exchange(depthIsRows, false)) panel = panel.Transposed();
        BeginOperation(IsIn(scales.place, Hardware::L1) ? PIPE_MTE1 : PIPE_MTE2, name, site);
        Scale(side, scales, first, depth, panel);
    }
    if (depthIsRows != (side.index == 1)) panel = panel.Transposed();
    if (state.hf32TiesToZero && side.matrix.type == Type::F32)
        cube::RoundToHf32(panel.as<float>(), panel.words.size(), *state.hf32TiesToZero);
    std::vector<uint8_t> lines(count);
    for (int64_t row = 0, i = 0, any = CombinedFlags(panel.undefined.data(), panel.undefined.size());
         any && row < panel.rows; row++) {
        for (int64_t column = 0; column < panel.columns; column++)
            lines[side.index ? column : row] |= panel.undefined[i++];
    }
    panel.undefined = std::move(lines);
    return panel;
}

// Charges one of the parts in which a panel comes from GM.
void TimeLoad(const Side& side, const Window& window, int64_t part, int64_t parts, Site site)
{
    const Layout layout = side.StoredLayout();
    const int64_t bits = BitsOf(side.matrix.type), strips = layout.strip ? Parts(window.columns, layout.strip) : 0;
    const int64_t rows = strips ? strips : window.rows, first = rows * part / parts, end = rows * (part + 1) / parts;
    const int64_t pitch = (strips ? layout.pitch * layout.strip : layout.pitch) * bits / 8;
    const int64_t start = layout.start + (strips ? window.column * layout.pitch + window.row * layout.strip
                                                 : window.row * layout.pitch + window.column);
    const int64_t rowBytes = Parts((strips ? window.rows * layout.strip : window.columns) * bits, 8);
    const uint64_t address = reinterpret_cast<uintptr_t>(side.operand.place.gm) + start * bits / 8 + first * pitch;
    if (end > first && rowBytes)
        trace::Copy(Pipe::Mte2, {address, uint32_t(rowBytes), uint32_t(end - first), uint64_t(pitch)}, site);
}

void StartFromBias(State& state, const Window& window, const char* name, Site site)
{
    state.sums = Block(window.rows, window.columns);
    if (!state[Input::Bias].isSet || !state.tiling.isBias || !state.config().enableSetBias || state.skipsBias) return;
    const Block bias = ReadRow(state, Input::Bias, state.kind->bias.type, window, name, site);
    for (int64_t row = 0; row < window.rows; row++) Paste(bias, {0, 1, 0, window.columns}, row, 0, state.sums);
}

}  // namespace

Block Block::Transposed() const
{
    Block result(columns, rows);
    for (int64_t top = 0; top < rows; top += kFractalRows) {
        for (int64_t column = 0; column < columns; column++) {
            for (int64_t row = top; row < std::min(top + kFractalRows, rows); row++) {
                result.words[column * rows + row] = words[row * columns + column];
                result.undefined[column * rows + row] = undefined[row * columns + column];
            }
        }
    }
    return result;
}

Block Read(State& state, const Operand& operand, Type type, const Layout& layout, const Window& window)
{
    Block block(window.rows, window.columns), run;
    const auto widen = [&](const uint8_t* from, int64_t count, uint32_t* to) {
        is_float(type) ? cube::Widen(type, from, count, reinterpret_cast<float*>(to))
                       : cube::Widen(type, from, count, reinterpret_cast<int32_t*>(to));
    };
    if (operand.fill) {
        uint32_t word;
        widen(reinterpret_cast<const uint8_t*>(&operand.fill->bits), 1, &word);
        std::fill(block.words.begin(), block.words.end(), word);
        return block;
    }
    const int64_t bits = BitsOf(type);
    Data data;
    layout.ForEachRun(window, [&](int64_t offset, const Window& part) {
        const int64_t skipped = bits < 8 ? offset % 2 : 0, count = skipped + part.rows * part.columns;
        data.bytes.resize(Parts(count * bits, 8));
        data.undefined.resize(data.bytes.size());
        Fetch(state, operand, type, offset * bits / 8, data);
        run.columns = part.columns;
        run.words.resize(count);
        run.undefined.assign(count, 0);
        widen(data.bytes.data(), count, run.words.data());
        for (int64_t i = 0, any = CombinedFlags(data.undefined.data(), data.undefined.size()); any && i < count; i++) {
            run.undefined[i] = CombinedFlags(&data.undefined[i * bits / 8], size_of(type));
        }
        Paste(run, {0, part.rows, skipped, part.columns}, part.row - window.row, part.column - window.column, block);
    });
    return block;
}

// The window's columns of a vector such as the bias.
Block ReadRow(State& state, Input input, Type type, const Window& window, const char* name, Site site)
{
    BeginOperation(IsIn(state[input].place, Hardware::L1) ? PIPE_MTE1 : PIPE_MTE2, name, site);
    return Read(state, state[input], type, {state[input].start}, {0, 1, window.column, window.columns});
}

void Multiply(State& state, const char* name, Site site)
{
    const TCubeTiling& t = state.tiling;
    const Window window = state.WindowOf(state.current);
    const bool isPartial = state.config().isPartialOutput;
    const int64_t depth = isPartial ? state.current.k * t.baseK : 0;
    const int64_t depths = isPartial ? std::min<int64_t>(t.baseK, t.singleCoreK - depth) : t.singleCoreK;
    Ordering& ordering = core().ordering;

    // L1 holds the operands of two steps, and L0C the sums of one or two.
    ordering.Wait(Pipe::Mte2, state.multiplied[1], site);
    if (state.role == Role::Client) ordering.Assume(Pipe::Mte2, Pipe::Mte1);
    if (!state.accumulates || state.sums.rows != window.rows || state.sums.columns != window.columns) {
        StartFromBias(state, window, name, site);
    }
    const Side sides[] = {{state, 0}, {state, 1}};
    const Block* panels[2];
    std::optional<Window> loads[2];
    for (const Side& side : sides) {
        const int64_t first = side.index ? window.column : window.row,
                      count = side.index ? window.columns : window.rows;
        const auto [entry, isNew] = state.panels[side.index].try_emplace({first, depth});
        if (isNew) entry->second = ReadPanel(side, first, count, depth, depths, name, site);
        panels[side.index] = &entry->second;
        const bool fits = int64_t{side.index ? t.depthB1 : t.depthA1} * t.baseK >= depths;
        const bool isResident = std::exchange(state.resident[side.index], entry->first) == entry->first && fits;
        const bool isInGm = !side.operand.place.isLocal && !side.operand.fill && !side.load;
        if (isInGm && !isResident) loads[side.index] = side.Stored(first, count, depth, depths);
    }

    const Type type = state.kind->a.type;
    const int64_t parts = std::clamp<int64_t>(Parts(depths, t.baseK), 1, kTimedParts);
    const int64_t products =
        Parts(window.rows, kFractalRows) * Parts(window.columns, kFractalRows) * Parts(depths, BlockElements(type));
    ordering.Wait(Pipe::Cube, state.drained[t.dbL0C == 2], site);
    for (int64_t part = 0; part < parts; part++) {
        for (const Side& side : sides) {
            if (loads[side.index]) TimeLoad(side, *loads[side.index], part, parts, site);
        }
        ordering.Wait(Pipe::Cube, ordering.Signal(Pipe::Mte2, site), site);
        const bool isSlow = type == Type::F32 && !state.hf32TiesToZero;
        trace::Cube(isSlow ? trace::CubeOp::MultiplyFloat : trace::CubeOp::Multiply, Parts(products, parts), site);
    }
    ordering.Assume(Pipe::Mte1, Pipe::Cube);
    if (state.role == Role::Client) ordering.Assume(Pipe::Mte1, Pipe::Mte2);
    BeginOperation(PIPE_M, name, site);

    const Block &a = *panels[0], &b = *panels[1];
    Block& sums = state.sums;
    if (state.SumsIntegers()) {
        cube::MultiplyAdd(a.as<int32_t>(), b.as<int32_t>(), sums.as<int32_t>(), window.rows, window.columns, depths);
    } else {
        cube::MultiplyAdd(a.as<float>(), b.as<float>(), sums.as<float>(), window.rows, window.columns, depths);
    }
    if (CombinedFlags(a.undefined.data(), window.rows) | CombinedFlags(b.undefined.data(), window.columns)) {
        for (size_t i = 0; i < sums.undefined.size(); i++)
            sums.undefined[i] |= a.undefined[i / sums.columns] | b.undefined[i % sums.columns];
    }
    uint64_t& budget = core().operationsLeft;
    budget -= std::min<uint64_t>(budget, window.rows * window.columns * depths / kProductsAnOperation);
}

}  // namespace kl::matmul
