// Copies out of L0C. A matrix is converted into plain rows, and then written in the layout that was asked for.
#include <algorithm>
#include <cstring>

#include "core/copy_limits.h"
#include "core/core_state.h"
#include "core/gm.h"
#include "core/modes.h"
#include "cube/access.h"
#include "cube/quantize.h"
#include "cube/unit_flags.h"

namespace kl::cube {
namespace {

constexpr uint32_t kSumRowBytes = kFractalRows * sizeof(float);
constexpr uint8_t kSplitsRows = 1, kSplitsColumns = 2;

struct Tile {
    uint32_t size;
    size_t pitch;
    std::vector<uint8_t> data, undefined;
};

struct Part {
    uint32_t top, rows, left, columns;
};

std::vector<uint64_t> FactorsOf(const Drain& drain, uint8_t& undefined)
{
    if (!TakesColumnFactors(drain.quantPre)) return {drain.deqScalar};
    std::vector<uint64_t> factors(Groups(drain.nSize, kFractalRows) * kFractalRows);
    const size_t bytes = drain.nSize * sizeof(uint64_t);
    const Bytes read =
        ReadUb(drain.factors ? *drain.factors : At(TPosition::C2PIPE2GM, registers().factorsAddress), 0, bytes);
    std::memcpy(factors.data(), read.data, bytes);
    undefined = CombinedFlags(read.undefined, bytes);
    return factors;
}

Tile Convert(const Operand& from, size_t start, const Drain& drain, Type to)
{
    const uint32_t strips = Groups(drain.nSize, kFractalRows), size = size_of(to), step = drain.matrices.srcNzC0Stride;
    const size_t pitch = strips * kFractalRows * size;
    Tile tile{size, pitch, std::vector<uint8_t>(pitch * drain.mSize), std::vector<uint8_t>(pitch * drain.mSize)};
    uint8_t undefined = 0;
    const std::vector<uint64_t> factors = FactorsOf(drain, undefined);
    std::vector<Bytes> sources;
    for (size_t strip = 0; strip < strips; strip++) {
        sources.push_back(ReadUb(from.local, (start + strip * drain.srcStride) * kSumRowBytes,
                                 ((drain.mSize - 1) * step + 1) * kSumRowBytes));
    }
    std::vector<uint8_t> sums(strips * kSumRowBytes), flags(sums.size());
    for (size_t row = 0; row < drain.mSize; row++) {
        for (size_t strip = 0; strip < strips; strip++) {
            std::memcpy(&sums[strip * kSumRowBytes], sources[strip].data + row * step * kSumRowBytes, kSumRowBytes);
            std::memcpy(&flags[strip * kSumRowBytes], sources[strip].undefined + row * step * kSumRowBytes,
                        kSumRowBytes);
        }
        Quantize(drain.quantPre, drain.reluEn, factors.data(), from.type, {sums.data(), flags.data()},
                 strips * kFractalRows, to, {&tile.data[row * pitch], &tile.undefined[row * pitch]});
    }
    if (undefined) std::fill(tile.undefined.begin(), tile.undefined.end(), undefined);
    return tile;
}

// Writes `count` pieces of `bytes`, which lie `step` apart in the tile, as one run.
void WriteGathered(const Operand& to, int64_t offset, const Tile& tile, size_t first, size_t step, size_t count,
                   size_t bytes)
{
    if (count == 1 || step == bytes) return Write(to, offset, &tile.data[first], &tile.undefined[first], count * bytes);
    std::vector<uint8_t> data(count * bytes), undefined(count * bytes);
    for (size_t i = 0; i < count; i++) {
        std::memcpy(&data[i * bytes], &tile.data[first + i * step], bytes);
        std::memcpy(&undefined[i * bytes], &tile.undefined[first + i * step], bytes);
    }
    Write(to, offset, data.data(), undefined.data(), data.size());
}

// Returns what was written, as runs.
trace::Transfer WritePart(const Operand& to, int64_t start, const Tile& tile, const Part& part, const Drain& drain)
{
    const size_t size = tile.size, first = part.top * tile.pitch + part.left * size;
    const uint64_t pitch = uint64_t{drain.dstStride} * size, address = reinterpret_cast<uintptr_t>(to.gm) + start;
    if (drain.layout == CO2Layout::ROW_MAJOR) {
        for (size_t row = 0; row < part.rows; row++)
            WriteGathered(to, start + row * pitch, tile, first + row * tile.pitch, 0, 1, part.columns * size);
        return {address, uint32_t(part.columns * size), part.rows, pitch, to.bypassesL2};
    }
    // Bytes fill a fractal with two strips, unless the last is alone.
    const bool isFractal = drain.layout == CO2Layout::NZ, splits = drain.isChannelSplit && size == 4;
    const uint32_t width = !isFractal ? 1 : splits ? kFractalRows / 2 : size == 1 ? 2 * kFractalRows : kFractalRows;
    for (uint32_t column = 0; column < part.columns; column += width) {
        const uint32_t used = width > kFractalRows && part.columns - column <= kFractalRows ? kFractalRows : width;
        WriteGathered(to, start + column / width * pitch, tile, first + column * size, tile.pitch, part.rows,
                      used * size);
    }
    return {address, uint32_t(part.rows * width * size), Groups(part.columns, width), pitch, to.bypassesL2};
}

void WriteToVectorCores(const Operand& to, int64_t start, const Tile& tile, const Drain& drain)
{
    for (uint32_t sub = 0; sub < 2; sub++) {
        Part part{0, drain.mSize, 0, drain.nSize};
        if (drain.dualDstCtl == kSplitsRows) part = {sub * part.rows / 2, part.rows / 2, 0, part.columns};
        if (drain.dualDstCtl == kSplitsColumns) part = {0, part.rows, sub * part.columns / 2, part.columns / 2};
        if (!drain.dualDstCtl && sub != drain.subBlockId) continue;
        if (const Partner partner{sub}) WritePart(to, start, tile, part, drain);
    }
}

bool RequireLimits(const Operand& to, const Operand& from, const Drain& drain)
{
    if (!RequireIn(from, "src", {Hardware::L0C}) || !RequireIn(to, "dst", {Hardware::GM, Hardware::L1, Hardware::UB}))
        return false;
    if (MemoryOf(to) == Hardware::UB) Require950("a copy from L0C to UB");
    if (drain.layout == CO2Layout::COLUMN_MAJOR) Require950("CO2Layout::COLUMN_MAJOR");
    if (const Modes& modes = PerCore<Modes>(); to.isInGm && modes.atomic != AtomicOp::None)
        CheckAtomicType(to.type, modes.atomicType);
    const uint32_t split = drain.dualDstCtl == kSplitsRows ? drain.mSize % 2
                           : drain.dualDstCtl              ? drain.nSize % (drain.layout == CO2Layout::NZ ? 32 : 2)
                                                           : 0;
    if (MemoryOf(to) == Hardware::UB && split) {
        Report(Fault::InvalidArgument, "cannot halve %u by %u sums in this way for two vector cores", drain.mSize,
               drain.nSize);
        return false;
    }
    return RequireRange("nSize", drain.nSize, 0, 4095) && RequireRange("mSize", drain.mSize, 0, 8192) &&
           RequireConversion(drain.quantPre, from.type, to.type);
}

// Older parameters count a destination of fractals in blocks, and the 910B counts a source of matrices in fractals.
Drain InOlderUnits(Drain drain, Type to)
{
    if (drain.layout == CO2Layout::NZ) {
        drain.dstStride = drain.dstStride * kBlockBytes / size_of(to);
        drain.matrices.dnNum = 1;
    }
    if (Architecture() != 3510) drain.matrices.srcNzMatrixStride *= kFractalRows;
    drain.matrices.srcNzC0Stride = 1;
    return drain;
}

}  // namespace

Drain DrainOf(const FixpipeSizes& sizes, uint8_t) { return {sizes}; }

Drain DrainOf(const FixpipeSizes& sizes, const Nz2NdParams& matrices)
{
    return {sizes, CO2Layout::ROW_MAJOR, {matrices.ndNum, matrices.srcNdStride, matrices.dstNdStride, 1}};
}

Drain DrainOf(const FixpipeSizes& sizes, const Nz2DnParams& matrices)
{
    return {sizes, CO2Layout::COLUMN_MAJOR, matrices};
}

Drain DrainOf(const FixpipeParamsV220& params, CO2Layout layout, Type to)
{
    Drain drain{{params.nSize, params.mSize, params.srcStride, params.dstStride},
                layout,
                {params.ndNum, params.srcNdStride, params.dstNdStride, 1}};
    drain.quantPre = params.quantPre;
    drain.deqScalar = params.deqScalar;
    drain.reluEn = params.reluEn;
    drain.unitFlag = params.unitFlag;
    drain.isChannelSplit = params.isChannelSplit;
    return InOlderUnits(drain, to);
}

Drain DrainOf(const DataCopyCO12DstParams& params, Type to)
{
    Drain drain{{params.nSize, params.mSize, params.srcStride, params.dstStride},
                params.nz2ndEn ? CO2Layout::ROW_MAJOR : CO2Layout::NZ,
                registers().matrices};
    drain.quantPre = params.quantPre;
    drain.deqScalar = registers().factor;
    drain.reluEn = params.reluPre;
    drain.unitFlag = params.unitFlag;
    drain.isChannelSplit = params.channelSplit;
    return InOlderUnits(drain, to);
}

void Store(const char* name, const Operand& to, const Operand& from, const Drain& drain, Site site)
{
    if (!Begin(PIPE_FIX, name, site) || !RequireLimits(to, from, drain) || !drain.mSize || !drain.nSize) return;
    for (size_t matrix = 0; matrix < drain.matrices.dnNum; matrix++) {
        const size_t source = matrix * drain.matrices.srcNzMatrixStride;
        const int64_t start = matrix * drain.matrices.dstDnMatrixStride * size_of(to.type);
        const UnitHandover handover(drain.unitFlag,
                                    {uint32_t(from.local.address + source * kSumRowBytes), drain.mSize * kSumRowBytes,
                                     drain.srcStride * kSumRowBytes, Groups(drain.nSize, kFractalRows)},
                                    site);
        const Tile tile = Convert(from, source, drain, to.type);
        const bool isToUb = MemoryOf(to) == Hardware::UB;
        if (isToUb) WriteToVectorCores(to, start, tile, drain);
        const trace::Transfer written =
            isToUb ? trace::Transfer{} : WritePart(to, start, tile, {0, drain.mSize, 0, drain.nSize}, drain);
        if (to.isInGm) {
            trace::Copy(Pipe::Fixpipe, written, site);
        } else {
            // Bytes leave no faster than 16-bit elements. Two vector cores take their halves at once.
            trace::Cube(trace::CubeOp::Drain,
                        drain.mSize * drain.nSize * std::max(2u, tile.size) >> (isToUb && drain.dualDstCtl), site);
        }
    }
    if (to.isInGm) CountStore();
}

}  // namespace kl::cube
