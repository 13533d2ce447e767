// Every form of copy between GM and UB comes down to rows.
#include <algorithm>
#include <cstring>

#include "core/copy_limits.h"
#include "core/core_state.h"
#include "core/gm.h"
#include "core/modes.h"
#include "kernlint/cube/instructions.h"

namespace kl {
namespace {

namespace trace = kernlint::trace;
using namespace AscendC;

struct Rows {
    uint32_t count;
    uint32_t bytes;
    int64_t gmPitch;
    int64_t ubPitch;
};

uint8_t* GmAt(const CopyEnds& ends, int64_t offset)
{
    return reinterpret_cast<uint8_t*>(reinterpret_cast<uintptr_t>(ends.gm) + offset);
}

bool AreInUb(const UbRef& a, const UbRef& b) { return MemoryOf(a) == Hardware::UB && MemoryOf(b) == Hardware::UB; }

void Begin(const CopyEnds& ends, const char* name)
{
    BeginOperation(ends.toGm ? PIPE_MTE3 : PIPE_MTE2, name, ends.site);
    // Each kind of core skips the other's copies. A vector core fills a TSCM buffer through its cube core.
    const bool forCubeCore = MemoryOf(ends.ub) != Hardware::UB && ends.ub.position != uint8_t(TPosition::TSCM);
    core().skipping = forCubeCore != core().isCube && (forCubeCore || MemoryOf(ends.ub) == Hardware::UB);
    if (core().skipping) return;
    if (!ends.toGm) PollGm(ends.gm);
    const Modes& modes = PerCore<Modes>();
    if (ends.toGm && modes.atomic != AtomicOp::None) CheckAtomicType(ends.type, modes.atomicType);
    RequireAligned(ends.ub.address, ends.toGm ? "src" : "dst");
}

void Time(const CopyEnds& ends, const Rows& rows, int64_t gmOffset = 0)
{
    if (core().skipping) return;
    const trace::Transfer transfer{reinterpret_cast<uintptr_t>(GmAt(ends, gmOffset)), rows.bytes, rows.count,
                                   static_cast<uint64_t>(std::max<int64_t>(rows.gmPitch, 0)), ends.bypassesL2};
    trace::Copy(core().pipe, transfer, ends.site);
}

void MoveRun(const CopyEnds& ends, int64_t gmOffset, int64_t ubOffset, size_t bytes)
{
    if (core().skipping) return;
    if (!ends.toGm) {
        ReadGm(GmAt(ends, gmOffset), bytes, ends.type, WriteUb(ends.ub, ubOffset, bytes));
        return;
    }
    const Modes& modes = PerCore<Modes>();
    const Bytes source = ReadUb(ends.ub, ubOffset, bytes);
    const Type type = modes.atomic == AtomicOp::None ? ends.type : modes.atomicType;
    WriteGm(GmAt(ends, gmOffset), bytes, type, source.data, source.undefined, modes.atomic);
}

void FillUb(const CopyEnds& ends, int64_t offset, size_t bytes, std::optional<Scalar> value, uint8_t flags)
{
    if (bytes == 0 || core().skipping) return;
    const Bytes filler = WriteUb(ends.ub, offset, bytes);
    std::memset(filler.undefined, flags, bytes);
    if (!value) return Poison(filler.data, bytes);
    for (size_t i = 0; i < bytes; i++)
        filler.data[i] = static_cast<uint8_t>(value->bits >> (offset + i) % size_of(ends.type) * 8);
}

// Calls copy(GM offset, UB offset) once, or for each step of the loops that SetLoopModePara added.
template <typename Copy>
void InOuterLoops(const CopyEnds& ends, Copy copy)
{
    const auto& loops = PerCore<Modes>().loops[int(ends.toGm ? DataCopyMVType::UB_TO_OUT : DataCopyMVType::OUT_TO_UB)];
    if (!loops) return copy(0, 0);
    for (uint32_t outer = 0; outer < loops->loop2Size; outer++) {
        for (uint32_t inner = 0; inner < loops->loop1Size; inner++) {
            const int64_t source = outer * loops->loop2SrcStride + inner * loops->loop1SrcStride;
            const int64_t destination = outer * loops->loop2DstStride + inner * loops->loop1DstStride;
            ends.toGm ? copy(destination, source) : copy(source, destination);
        }
    }
}

bool HasWork(uint32_t rows, uint32_t rowBytes)
{
    RequireRange("blockCount", rows, 0, hardware::kCopyRows);
    return rows && rowBytes;
}

void End(const CopyEnds& ends)
{
    if (ends.toGm && !core().skipping) CountStore();
}

void CopyRows(const CopyEnds& ends, const Rows& rows)
{
    Begin(ends, "DataCopy");
    if (!HasWork(rows.count, rows.bytes)) return;
    if (reinterpret_cast<uintptr_t>(ends.gm) % size_of(ends.type)) {
        Report(Fault::Misaligned, "needs its GM address on a %u-byte boundary", size_of(ends.type));
    }
    InOuterLoops(ends, [&](int64_t gm, int64_t ub) {
        Time(ends, rows, gm);
        for (int64_t row = 0; row < rows.count; row++)
            MoveRun(ends, gm + row * rows.gmPitch, ub + row * rows.ubPitch, rows.bytes);
    });
    End(ends);
}

// The filler that rounds a row up to 32 bytes is the padding value only if the row asks for some padding.
void PadRow(const CopyEnds& ends, const Padding& padding, int64_t rowStart, int64_t dataEnd)
{
    const std::optional<Scalar> value = padding.enabled ? padding.value : PerCore<Modes>().padValue;
    const uint8_t flags = value && (padding.leftBytes || padding.rightBytes) ? 0 : kPadding;
    FillUb(ends, rowStart, padding.leftBytes, value, flags);
    FillUb(ends, dataEnd, AlignToBlock(dataEnd + padding.rightBytes) - dataEnd, value, flags);
}

// The byte offsets that one dimension of a slice selects, and how many bytes each stands for.
std::vector<int64_t> SliceOffsets(const SliceInfo* slices, const ShapeInfo& shape, uint32_t dims, uint32_t elementBytes)
{
    std::vector<int64_t> offsets{0};
    int64_t pitch = elementBytes;
    for (uint32_t d = 0; d < dims; d++) {
        const SliceInfo& slice = slices[d];
        const uint32_t width = d == 0 ? slice.burstLen * kBlockBytes / elementBytes : 1;
        std::vector<int64_t> wider;
        for (uint64_t index = slice.startIndex; index <= slice.endIndex; index += std::max(1u, width + slice.stride)) {
            for (const int64_t offset : offsets) wider.push_back(offset + index * pitch);
        }
        offsets = std::move(wider);
        pitch *= slice.shapeValue ? slice.shapeValue : shape.shape[d];
    }
    return offsets;
}

class DimensionCopy {
public:
    DimensionCopy(const CopyEnds& ends, const Dimensions& dims, const NdDmaConfig& config, Scalar filler)
        : ends_(ends), dims_(dims), config_(config), filler_(filler), size_(size_of(ends.type))
    {
    }

    void Walk(int d, int64_t source, int64_t destination, bool padded) const
    {
        if (d < 0) return padded ? FillUb(ends_, destination * size_, size_, filler_, 0) : Move(source, destination, 1);
        const int64_t left = config_.loopLpSize == NdDmaConfig::unsetPad ? dims_.leftPads[d] : config_.loopLpSize;
        const int64_t right = config_.loopRpSize == NdDmaConfig::unsetPad ? dims_.rightPads[d] : config_.loopRpSize;
        const int64_t count = dims_.sizes[d];
        if (count == 0) return;
        if (d == 0 && !padded && left + right == 0 && dims_.sourceStrides[0] == 1 && dims_.destinationStrides[0] == 1) {
            return Move(source, destination, count);
        }
        for (int64_t i = 0; i < left + count + right; i++) {
            const int64_t nearest = std::clamp<int64_t>(i - left, 0, count - 1);
            Walk(d - 1, source + nearest * dims_.sourceStrides[d], destination + i * dims_.destinationStrides[d],
                 padded || (nearest != i - left && !config_.isNearestValueMode));
        }
    }

private:
    void Move(int64_t source, int64_t destination, int64_t count) const
    {
        MoveRun(ends_, source * size_, destination * size_, count * size_);
    }

    const CopyEnds& ends_;
    const Dimensions& dims_;
    const NdDmaConfig& config_;
    Scalar filler_;
    int64_t size_;
};

}  // namespace

void CopyCount(const CopyEnds& ends, uint64_t bits)
{
    const auto bytes = static_cast<uint32_t>(std::min<uint64_t>(bits / 8, UINT32_MAX) / kBlockBytes * kBlockBytes);
    launch.shortenedCopy |= uint64_t{bytes} * 8 != bits;
    CopyRows(ends, {1, bytes, bytes, bytes});
}

void CopyBlocks(const CopyEnds& ends, const DataCopyParams& params)
{
    const uint32_t bytes = params.blockLen * kBlockBytes;
    const int64_t source = bytes + params.srcGap * kBlockBytes, destination = bytes + params.dstGap * kBlockBytes;
    CopyRows(ends, {params.blockCount, bytes, ends.toGm ? destination : source, ends.toGm ? source : destination});
}

void CopyPadded(const CopyEnds& ends, const DataCopyExtParams& params, PaddingMode mode, const Padding& requested)
{
    Begin(ends, "DataCopyPad");
    if (!HasWork(params.blockCount, params.blockLen)) return;
    const auto gap = [](int64_t value) {
        return Architecture() == 3510 ? value : int64_t{static_cast<uint32_t>(value)};
    };
    const DataCopyExtParams seen{params.blockCount, params.blockLen, gap(params.srcStride), gap(params.dstStride), 0};
    const int64_t gmGap = ends.toGm ? seen.dstStride : seen.srcStride;
    const int64_t ubGap = ends.toGm ? seen.srcStride : seen.dstStride;
    const bool compact = mode == PaddingMode::Compact;
    const Padding padding = compact ? Padding{} : requested;
    if (!CheckLimits(ends, seen, compact, padding)) return;
    const int64_t paddedBytes = AlignToBlock(padding.leftBytes + params.blockLen + padding.rightBytes);
    const Rows rows{params.blockCount, params.blockLen, params.blockLen + gmGap,
                    compact ? params.blockLen : paddedBytes + ubGap * kBlockBytes};
    InOuterLoops(ends, [&](int64_t gm, int64_t ub) {
        Time(ends, rows, gm);
        for (int64_t row = 0; row < rows.count; row++) {
            const int64_t start = ub + row * rows.ubPitch, data = start + padding.leftBytes;
            MoveRun(ends, gm + row * rows.gmPitch, data, rows.bytes);
            if (!ends.toGm && (!compact || row + 1 == rows.count)) PadRow(ends, padding, start, data + rows.bytes);
        }
    });
    End(ends);
}

void CopyPadded(const CopyEnds& ends, const DataCopyParams& params, PaddingMode mode, const Padding& padding)
{
    CopyPadded(ends, DataCopyExtParams{params.blockCount, params.blockLen, params.srcGap, params.dstGap, 0}, mode,
               padding);
}

void CopySlices(const CopyEnds& ends, const SliceInfo* to, const SliceInfo* from, uint32_t dims,
                const ShapeInfo& toShape, const ShapeInfo& fromShape)
{
    Begin(ends, "DataCopy");
    if (dims == 0 || dims > K_MAX_SHAPE_DIM)
        return Report(Fault::InvalidArgument, "has %u dimensions; it must be 1 to 8", dims);
    for (const SliceInfo* slices : {to, from}) CheckLimits(ends, slices, dims);
    const auto targets = SliceOffsets(to, toShape, dims, size_of(ends.type));
    const auto sources = SliceOffsets(from, fromShape, dims, size_of(ends.type));
    if (targets.size() != sources.size() || to->burstLen != from->burstLen) {
        return Report(Fault::InvalidArgument, "selects slices of different sizes in its source and its destination");
    }
    const uint32_t bytes = from->burstLen * kBlockBytes;
    Time(ends, {static_cast<uint32_t>(sources.size()), bytes, 0, 0});
    for (size_t i = 0; i < sources.size(); i++) {
        ends.toGm ? MoveRun(ends, targets[i], sources[i], bytes) : MoveRun(ends, sources[i], targets[i], bytes);
    }
    End(ends);
}

// Each 32-byte piece of a row goes to its own column of blocks.
void CopyToFractal(const CopyEnds& ends, const Nd2NzParams& params)
{
    if (MemoryOf(ends.ub) != Hardware::UB) {
        return cube::ToFractals({ends.type, ends.ub}, {ends.type, ends.gm, ends.bypassesL2}, params, false, ends.site);
    }
    Begin(ends, "DataCopy");
    CheckLimits(ends, params);
    const int64_t size = size_of(ends.type), rowBytes = params.dValue * size;
    Time(ends, {uint32_t{params.ndNum} * params.nValue, static_cast<uint32_t>(rowBytes),
                int64_t(params.srcDValue) * size, 0});
    for (int64_t matrix = 0; matrix < params.ndNum; matrix++) {
        for (int64_t row = 0; row < params.nValue; row++) {
            const int64_t gm = (matrix * params.srcNdMatrixStride + row * params.srcDValue) * size;
            int64_t ub = matrix * params.dstNzMatrixStride * size + row * params.dstNzNStride * kBlockBytes;
            for (int64_t done = 0; done < rowBytes; done += kBlockBytes, ub += params.dstNzC0Stride * kBlockBytes) {
                const int64_t bytes = std::min<int64_t>(kBlockBytes, rowBytes - done);
                MoveRun(ends, gm + done, ub, bytes);
                FillUb(ends, ub + bytes, kBlockBytes - bytes, Scalar{}, 0);
            }
        }
    }
}

// The source is in columns 16 elements wide.
void CopyFromFractal(const CopyEnds& ends, const Nz2NdParamsFull& params)
{
    Begin(ends, "DataCopy");
    CheckLimits(ends, params);
    constexpr int64_t width = 16;
    const int64_t size = size_of(ends.type);
    Time(ends, {uint32_t{params.ndNum} * params.nValue, static_cast<uint32_t>(params.dValue * size),
                params.dstDStride * size, 0});
    for (int64_t matrix = 0; matrix < params.ndNum; matrix++) {
        for (int64_t row = 0; row < params.nValue; row++) {
            for (int64_t column = 0; column < params.dValue / width; column++) {
                const int64_t gm = matrix * params.dstNdMatrixStride + row * params.dstDStride + column * width;
                const int64_t ub =
                    (matrix * params.srcNdMatrixStride * width + column * params.srcNStride + row) * width;
                MoveRun(ends, gm * size, ub * size, width * size);
            }
        }
    }
    End(ends);
}

void CopyDimensions(const CopyEnds& ends, const Dimensions& dims, const NdDmaConfig& config, Scalar filler)
{
    BeginOperation(PIPE_MTE2, "DataCopy", ends.site);
    if (core().isCube) return;
    CheckLimits(dims);
    uint32_t rows = 1;
    for (int d = 1; d < dims.count; d++) rows *= dims.sizes[d];
    Time(ends, {rows, dims.sizes[0] * size_of(ends.type), 0, 0});
    DimensionCopy(ends, dims, config, filler).Walk(dims.count - 1, 0, 0, false);
}

void CopyLocal(const UbRef& to, const UbRef& from, Type type, uint64_t bytes, Site site)
{
    if (!AreInUb(to, from)) return cube::CopyBetween({type, to}, {type, from}, bytes, 0, site);
    CopyLocal(to, from, type, DataCopyParams{1, static_cast<uint16_t>(bytes / kBlockBytes), 0, 0}, site);
}

void CopyLocal(const UbRef& to, const UbRef& from, Type type, const DataCopyParams& params, Site site)
{
    if (!AreInUb(to, from)) return cube::CopyBetween({type, to}, {type, from}, params, 0, site);
    BeginOperation(PIPE_V, "DataCopy", site);
    RequireAligned(to.address, "dst");
    RequireAligned(from.address, "src");
    const size_t bytes = params.blockLen * kBlockBytes;
    if (!HasWork(params.blockCount, bytes)) return;
    trace::Tensor(trace::Op::Move, {}, params.blockCount * ((params.blockLen + 7) / 8), 1, site);
    for (size_t row = 0; row < params.blockCount; row++) {
        const Bytes source = ReadUb(from, row * (bytes + params.srcGap * kBlockBytes), bytes);
        const Bytes destination = WriteUb(to, row * (bytes + params.dstGap * kBlockBytes), bytes);
        std::memmove(destination.data, source.data, bytes);
        std::memmove(destination.undefined, source.undefined, bytes);
    }
}

// The vendor's version fills spare UB and stores it, with its own synchronisation.
void FillGm(void* address, uint64_t count, Type type, Scalar value, Site site)
{
    if (core().isCube) return;
    core().ordering.BarrierAll(site);
    BeginOperation(PIPE_MTE3, "InitGlobalMemory", site);
    constexpr uint64_t kPieceBytes = 16 * 1024;
    const uint64_t size = size_of(type), bytes = count * size;
    std::vector<uint8_t> piece(kPieceBytes), defined(kPieceBytes);
    for (uint64_t offset = 0; offset < kPieceBytes; offset += size) std::memcpy(&piece[offset], &value.bits, size);
    for (uint64_t done = 0; done < bytes; done += kPieceBytes) {
        const auto length = static_cast<uint32_t>(std::min(kPieceBytes, bytes - done));
        uint8_t* to = static_cast<uint8_t*>(address) + done;
        trace::Copy(Pipe::Mte3, {reinterpret_cast<uintptr_t>(to), length}, site);
        WriteGm(to, length, type, piece.data(), defined.data(), AtomicOp::None);
    }
    core().ordering.BarrierAll(site);
}

}  // namespace kl
