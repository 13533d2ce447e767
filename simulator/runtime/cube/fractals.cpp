// The forms of LoadData that move whole fractals.
#include "cube/fractals.h"

#include <cstring>

#include "core/copy_limits.h"
#include "core/ub.h"

namespace kl::cube {
namespace {

using Plane = uint8_t (Fractal::*)[kFractalBytes];

template <typename Element>
void TransposePlane(const Fractal* from, Fractal* to, Plane plane)
{
    constexpr size_t width = kBlockBytes / sizeof(Element), side = width > kFractalRows ? width : kFractalRows;
    const auto at = [&](const Fractal* square, size_t row, size_t column) {
        const Fractal& fractal = square[row / kFractalRows + column / width];
        return (Element*)(fractal.*plane) + row % kFractalRows * width + column % width;
    };
    for (size_t row = 0; row < side; row++) {
        for (size_t column = 0; column < side; column++) *at(to, column, row) = *at(from, row, column);
    }
}

void TransposeNibbles(const Fractal* from, Fractal* to)
{
    constexpr size_t side = 2 * kBlockBytes;
    std::memset(to, 0, kLargestSquare * sizeof(Fractal));
    for (size_t row = 0; row < side; row++) {
        for (size_t column = 0; column < side; column++) {
            const Fractal& in = from[row / kFractalRows];
            Fractal& out = to[column / kFractalRows];
            const size_t source = row % kFractalRows * kBlockBytes + column / 2;
            const size_t target = column % kFractalRows * kBlockBytes + row / 2;
            out.data[target] |= (in.data[source] >> column % 2 * 4 & 15) << row % 2 * 4;
            out.undefined[target] |= in.undefined[source];
        }
    }
}

void Move(const Operand& to, int64_t target, const Operand& from, int64_t source, uint32_t fractals = 1)
{
    const Bytes read = Read(from, source * kFractalBytes, fractals * kFractalBytes);
    Write(to, target * kFractalBytes, read.data, read.undefined, fractals * kFractalBytes);
}

// The parts of the square lie `targetStep` and `sourceStep` fractals apart.
void MoveSquare(const Operand& to, int64_t target, int64_t targetStep, const Operand& from, int64_t source,
                int64_t sourceStep)
{
    Fractal square[kLargestSquare], turned[kLargestSquare];
    const uint32_t parts = FractalsInSquare(from.type);
    for (uint32_t part = 0; part < parts; part++) {
        const Bytes read = Read(from, (source + part * sourceStep) * kFractalBytes, kFractalBytes);
        std::memcpy(square[part].data, read.data, kFractalBytes);
        std::memcpy(square[part].undefined, read.undefined, kFractalBytes);
    }
    TransposeSquare(from.type, square, turned);
    for (uint32_t part = 0; part < parts; part++) WriteFractal(to, target + part * targetStep, turned[part]);
}

// Steps are in fractals.
struct Squares {
    int64_t start, stride, partStride;
    uint32_t count, gap, partGap;
};

void LoadSquares(const Operand& to, const Operand& from, const Squares& squares, Site site)
{
    if (!BeginLoad("LoadDataWithTranspose", to, from, squares.count * FractalsInSquare(from.type), site)) return;
    if (Architecture() == 3510 && !RequireIn(to, "dst", {Hardware::L0B})) return;
    for (int64_t i = 0; i < squares.count; i++) {
        MoveSquare(to, i * (squares.gap + 1), squares.partGap + 1, from, squares.start + i * squares.stride,
                   squares.partStride);
    }
}

bool RequireWholeSquares(const char* field, uint32_t steps, uint32_t parts)
{
    if (steps % parts)
        Report(Fault::InvalidArgument, "transposes with a %s of %u, which is no multiple of %u", field, steps, parts);
    return steps % parts == 0;
}

}  // namespace

void TransposeSquare(Type type, const Fractal* from, Fractal* to)
{
    if (is_nibble(type)) return TransposeNibbles(from, to);
    const auto transpose = size_of(type) == 1   ? TransposePlane<uint8_t>
                           : size_of(type) == 2 ? TransposePlane<uint16_t>
                                                : TransposePlane<uint32_t>;
    transpose(from, to, &Fractal::data);
    uint8_t flags = 0;
    for (uint32_t part = 0; part < FractalsInSquare(type); part++) {
        flags |= CombinedFlags(from[part].undefined, kFractalBytes);
        std::memset(to[part].undefined, 0, kFractalBytes);
    }
    if (flags) transpose(from, to, &Fractal::undefined);
}

bool BeginLoad(const char* name, const Operand& to, const Operand& from, uint32_t fractals, Site site)
{
    if (!Begin(from.isInGm ? PIPE_MTE2 : PIPE_MTE1, name, site)) return false;
    if (size_of(from.type) > 4) NotSimulated("a load of 64-bit elements into L0A or L0B", site);
    if (!from.isInGm) {
        if (!RequireIn(from, "src", {Hardware::L1}) || !RequireIn(to, "dst", {Hardware::L0A, Hardware::L0B}))
            return false;
        trace::Cube(MemoryOf(to) == Hardware::L0A ? trace::CubeOp::LoadA : trace::CubeOp::LoadB,
                    fractals * kFractalBytes, site);
    } else if (Architecture() == 3510 ? RequireIn(to, "dst", {Hardware::L1})
                                      : RequireIn(to, "dst", {Hardware::L1, Hardware::L0A, Hardware::L0B})) {
        trace::Copy(Pipe::Mte2, {reinterpret_cast<uintptr_t>(from.gm), kFractalBytes, fractals, 0, from.bypassesL2},
                    site);
    } else {
        return false;
    }
    return fractals > 0;
}

void Load(const Operand& to, const Operand& from, const LoadData2DParams& params, Site site)
{
    if (!BeginLoad("LoadData", to, from, params.repeatTimes, site)) return;
    const bool transposes = params.ifTranspose && !from.isInGm;
    if (transposes && size_of(from.type) != 2) {
        return Report(Fault::InvalidArgument, "transposes only 16-bit types; LoadDataWithTranspose takes the others");
    }
    const int64_t stride = params.addrMode && from.isInGm ? -params.srcStride : params.srcStride;
    // The 950 runs this as its own form of the load, in which the start counts columns of fractals.
    const int64_t start = params.startIndex * (Architecture() == 3510 ? params.srcStride : 1);
    for (int64_t i = 0; i < params.repeatTimes; i++) {
        const int64_t target = i * (params.dstGap + 1), source = start + i * stride;
        transposes ? MoveSquare(to, target, 0, from, source, 0) : Move(to, target, from, source);
    }
}

void Load(const Operand& to, const Operand& from, const LoadData2DParamsV2& params, Site site)
{
    if (!BeginLoad("LoadData", to, from, params.mStep * params.kStep, site)) return;
    Require950("LoadData2DParamsV2");
    if (!RequireRange("mStep", params.mStep, 0, 255) || !RequireRange("kStep", params.kStep, 0, 255)) return;
    const int64_t stride = params.srcStride, start = params.kStartPosition * std::abs(stride) + params.mStartPosition;
    if (!params.ifTranspose || from.isInGm) {
        for (int64_t k = 0; k < params.kStep; k++)
            Move(to, k * params.dstStride, from, start + k * stride, params.mStep);
        return;
    }
    const bool isWide = size_of(from.type) == 4;
    const uint32_t down = isWide ? 1 : FractalsInSquare(from.type), across = isWide ? 2 : 1;
    if (!RequireWholeSquares("mStep", params.mStep, down) || !RequireWholeSquares("kStep", params.kStep, across))
        return;
    for (int64_t m = 0; m < params.mStep / down; m++) {
        for (int64_t k = 0; k < params.kStep / across; k++) {
            MoveSquare(to, m * across * params.dstStride + k * down, isWide ? params.dstStride : 1, from,
                       start + k * across * stride + m * down, isWide ? stride : 1);
        }
    }
}

void Load(const Operand& to, const Operand& from, const LoadData2dTransposeParams& params, Site site)
{
    const int64_t parts = FractalsInSquare(from.type), stride = params.addrMode ? -params.srcStride : params.srcStride;
    LoadSquares(to, from,
                {params.startIndex * parts, stride * parts, 1, params.repeatTimes, params.dstGap, params.dstFracGap},
                site);
}

void Load(const Operand& to, const Operand& from, const LoadData2dTransposeParamsV2& params, Site site)
{
    const int64_t stride = params.addrMode ? -params.srcStride : params.srcStride;
    LoadSquares(
        to, from,
        {params.startIndex, stride, params.srcFracGap + 1, params.repeatTimes, params.dstGap, params.dstFracGap}, site);
}

// A fractal of scales is one block: two for each of 16 rows.
void LoadScales(const UbRef& to, const UbRef& from, const LoadData2DMxParams& params, Site site)
{
    if (!Begin(PIPE_MTE1, "LoadData", site) || !RequireIn({Type::E8M0, from}, "srcMx", {Hardware::L1})) return;
    const Operand scales{Type::E8M0, CompanionOf(to, kScaleRatio)};
    const size_t bytes = params.yStep * kBlockBytes;
    trace::Cube(trace::CubeOp::LoadTable, params.xStep * bytes, site);
    for (int64_t x = 0; x < params.xStep && bytes; x++) {
        const Bytes read =
            ReadUb(from, ((params.xStartPosition + x) * params.srcStride + params.yStartPosition) * kBlockBytes, bytes);
        Write(scales, x * params.dstStride * kBlockBytes, read.data, read.undefined, bytes);
    }
}

void LoadSparse(const Operand& to, const Operand& from, const UbRef& indices, const LoadData2DParams& params, Site site)
{
    if (!BeginLoad("LoadDataWithSparse", to, from, params.repeatTimes, site)) return;
    if (!RequireIn(to, "dst", {Hardware::L0B}) || !RequireIn({Type::U8, indices}, "idx", {Hardware::L1})) return;
    Move(to, 0, from, params.startIndex, params.repeatTimes);
    constexpr size_t each = kFractalBytes / kIndexRatio;
    const Bytes read = ReadUb(indices, params.startIndex * each, params.repeatTimes * each);
    Write({Type::U8, CompanionOf(to.local, kIndexRatio)}, 0, read.data, read.undefined, params.repeatTimes * each);
}

}  // namespace kl::cube
