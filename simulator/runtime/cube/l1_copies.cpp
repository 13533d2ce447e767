// Copies into L1, and out of it to anywhere but L0A and L0B.
#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "core/copy_limits.h"
#include "core/core_state.h"
#include "core/gm.h"
#include "cube/access.h"
#include "cube/product.h"

namespace kl::cube {
namespace {

// The bytes that `blockLen` and `dstGap` count.
uint32_t UnitOf(Hardware destination)
{
    const uint32_t scale = Architecture() == 3510 ? 1 : 2;
    return destination == Hardware::BIAS ? 32 * scale : destination == Hardware::FIXBUF ? 64 * scale : kBlockBytes;
}

void WriteAsFloats(const Operand& to, int64_t offset, Type type, Bytes from, size_t bytes)
{
    std::vector<float> values(bytes / 2);
    std::vector<uint8_t> undefined(2 * bytes);
    Widen(type, from.data, values.size(), values.data());
    for (size_t i = 0; i < undefined.size(); i++) undefined[i] = from.undefined[i / 2];
    Write(to, offset, reinterpret_cast<uint8_t*>(values.data()), undefined.data(), 2 * bytes);
}

// A vector core fills a TSCM buffer through its cube core.
bool BeginIntoL1(const Operand& to, const Operand& from, Site site)
{
    const bool byEither = from.isInGm && to.local.position == uint8_t(TPosition::TSCM);
    if (!Begin(from.isInGm ? PIPE_MTE2 : PIPE_MTE3, "DataCopy", site, byEither ? OnCubeCore() : from.isInGm))
        return false;
    return RequireIn(to, "dst", {Hardware::L1}) && RequireIn(from, "src", {Hardware::GM, Hardware::UB});
}

void TimeIntoL1(const Operand& from, uint32_t rows, uint32_t rowBytes, uint64_t pitch, int64_t offset, Site site)
{
    if (!from.isInGm) return trace::Cube(trace::CubeOp::StoreToL1, uint64_t{rows} * rowBytes, site);
    trace::Copy(Pipe::Mte2, {reinterpret_cast<uintptr_t>(from.gm) + offset, rowBytes, rows, pitch, from.bypassesL2},
                site);
}

// One matrix as dense rows, each filled up with zeros to a whole number of pieces.
class Rows {
public:
    Rows(const Nd2NzParams& params, uint32_t size, bool smallC0)
        : params_(params),
          smallC0_(smallC0),
          piece_(smallC0 ? 4 * size : kBlockBytes),
          pitch_(Groups(params.dValue * size, piece_) * piece_),
          data_(Groups(pitch_ * params.nValue, kBlockBytes) * kBlockBytes),
          undefined_(data_.size())
    {
    }

    void Set(size_t row, size_t offset, Bytes from, size_t bytes)
    {
        std::memcpy(&data_[row * pitch_ + offset], from.data, bytes);
        std::memcpy(&undefined_[row * pitch_ + offset], from.undefined, bytes);
    }

    // Each piece of a row goes to its own column of blocks.
    void WriteTo(const Operand& to, int64_t start) const
    {
        if (smallC0_) return Write(to, start, data_.data(), undefined_.data(), data_.size());
        const uint32_t together = params_.dstNzNStride == 1 ? params_.nValue : 1;
        for (size_t column = 0; column * piece_ < pitch_; column++) {
            for (size_t first = 0; first < params_.nValue; first += together) {
                const int64_t block = column * params_.dstNzC0Stride + first * params_.dstNzNStride;
                const Bytes out = WriteUb(to.local, start + block * kBlockBytes, together * kBlockBytes);
                for (size_t row = 0; row < together; row++) {
                    const size_t at = (first + row) * pitch_ + column * kBlockBytes;
                    std::memcpy(out.data + row * kBlockBytes, &data_[at], kBlockBytes);
                    std::memcpy(out.undefined + row * kBlockBytes, &undefined_[at], kBlockBytes);
                }
            }
        }
    }

private:
    const Nd2NzParams& params_;
    bool smallC0_;
    uint32_t piece_, pitch_;
    std::vector<uint8_t> data_, undefined_;
};

// A matrix that is larger than L1 is a fault whatever its strides, and is not worth walking through.
bool HasWork(const Operand& to, const Nd2NzParams& params, bool smallC0)
{
    if (smallC0) Require950("enableSmallC0");
    if (smallC0 && !RequireRange("dValue", params.dValue, 0, 4)) return false;
    const uint64_t bytes = uint64_t{params.nValue} * params.dValue * size_of(to.type);
    if (bytes <= hardware::CapacityOf(Hardware::L1, Architecture())) return params.ndNum && bytes;
    Report(Fault::OutOfBounds, "copies a matrix of %llu bytes, which is more than L1 holds",
           static_cast<unsigned long long>(bytes));
    return false;
}

}  // namespace

void CopyBetween(const Operand& to, const Operand& from, uint64_t bytes, uint32_t sub, Site site)
{
    CopyBetween(to, from, DataCopyParams{1, static_cast<uint16_t>(bytes / UnitOf(MemoryOf(to))), 0, 0}, sub, site);
}

void CopyBetween(const Operand& to, const Operand& from, const DataCopyParams& params, uint32_t sub, Site site)
{
    using trace::CubeOp;
    const Hardware memory = MemoryOf(to);
    const bool isIntoL1 = MemoryOf(from) == Hardware::UB, isIntoUb = memory == Hardware::UB;
    if (isIntoL1 && isIntoUb) NotSimulated("a copy within UB that changes its type", site);
    if (isIntoL1 ? !BeginIntoL1(to, from, site)
                 : !Begin(memory == Hardware::FIXBUF ? PIPE_FIX : PIPE_MTE1, "DataCopy", site) ||
                       !RequireIn(from, "src", {Hardware::L1}) ||
                       !RequireIn(to, "dst", {Hardware::BIAS, Hardware::FIXBUF, Hardware::UB}))
        return;
    // The vendor's samples order this copy as if it ran on MTE1.
    if (memory == Hardware::FIXBUF) core().ordering.Assume(Pipe::Mte1, Pipe::Fixpipe);
    std::optional<Partner> partner;
    if (isIntoUb) Require950("a copy from L1 to UB");
    if (isIntoUb && !partner.emplace(sub)) return;
    RequireRange("blockCount", params.blockCount, 0, hardware::kCopyRows);
    const uint32_t unit = UnitOf(memory), bytes = params.blockLen * unit;
    // The 950 widens every 16-bit bias. The 910B does so only when the types differ.
    const bool widens =
        memory == Hardware::BIAS && size_of(from.type) == 2 && (to.type != from.type || Architecture() == 3510);
    const bool startToStart = memory == Hardware::FIXBUF && Architecture() == 3510;
    const int64_t sourcePitch = params.srcGap * kBlockBytes + (startToStart ? 0 : bytes);
    const int64_t pitch = params.dstGap * unit + (startToStart ? 0 : bytes << widens);
    const CubeOp op = isIntoL1                   ? CubeOp::StoreToL1
                      : isIntoUb                 ? CubeOp::LoadA
                      : memory == Hardware::BIAS ? CubeOp::LoadTable
                                                 : CubeOp::LoadFactors;
    trace::Cube(op, uint64_t{params.blockCount} * bytes, site);
    for (int64_t row = 0; row < params.blockCount && bytes; row++) {
        const Bytes source = Read(from, row * sourcePitch, bytes);
        // Both vector cores of a block may store the same bytes.
        if (isIntoL1 && StorageOf(memory).HoldsFromOtherCore(to.local.address + row * pitch, source.data, bytes))
            continue;
        widens ? WriteAsFloats(to, row * pitch, from.type, source, bytes)
               : Write(to, row * pitch, source.data, source.undefined, bytes);
    }
}

void ToFractals(const Operand& to, const Operand& from, const Nd2NzParams& params, bool smallC0, Site site)
{
    if (!BeginIntoL1(to, from, site) || !HasWork(to, params, smallC0)) return;
    if (!smallC0) CheckLimits({false, to.local, from.gm, to.type, site}, params);
    const uint32_t size = size_of(to.type), rowBytes = params.dValue * size;
    Rows rows(params, size, smallC0);
    for (int64_t matrix = 0; matrix < params.ndNum; matrix++) {
        const int64_t start = matrix * params.srcNdMatrixStride * size, pitch = params.srcDValue * size;
        TimeIntoL1(from, params.nValue, rowBytes, pitch, start, site);
        for (int64_t row = 0; row < params.nValue; row++)
            rows.Set(row, 0, Read(from, start + row * pitch, rowBytes), rowBytes);
        rows.WriteTo(to, matrix * params.dstNzMatrixStride * size);
    }
}

void ToFractals(const Operand& to, const Operand& from, const Dn2NzParams& given, bool smallC0, Site site)
{
    const Nd2NzParams params{given.dnNum,     given.nValue,        given.dValue,       given.srcDnMatrixStride,
                             given.srcDValue, given.dstNzC0Stride, given.dstNzNStride, given.dstNzMatrixStride};
    if (!BeginIntoL1(to, from, site) || !HasWork(to, params, smallC0)) return;
    Require950("Dn2NzParams");
    const uint32_t size = size_of(to.type), columnBytes = params.nValue * size;
    Rows rows(params, size, smallC0);
    for (int64_t matrix = 0; matrix < params.ndNum; matrix++) {
        const int64_t start = matrix * params.srcNdMatrixStride * size, pitch = params.srcDValue * size;
        TimeIntoL1(from, params.dValue, columnBytes, pitch, start, site);
        for (int64_t column = 0; column < params.dValue; column++) {
            const Bytes source = Read(from, start + column * pitch, columnBytes);
            for (size_t row = 0; row < params.nValue; row++)
                rows.Set(row, column * size, {source.data + row * size, source.undefined + row * size}, size);
        }
        rows.WriteTo(to, matrix * params.dstNzMatrixStride * size);
    }
}

void Fill(const Operand& to, uint16_t repeats, uint16_t blocks, uint16_t gap, Scalar value, Site site)
{
    const bool isInL1 = MemoryOf(to) == Hardware::L1;
    if (!Begin(isInL1 ? PIPE_MTE2 : PIPE_MTE1, "Fill", site)) return;
    if (!(Architecture() == 3510 ? RequireIn(to, "dst", {Hardware::L1})
                                 : RequireIn(to, "dst", {Hardware::L1, Hardware::L0A, Hardware::L0B})))
        return;
    const size_t unit = isInL1 ? kBlockBytes : kFractalBytes, bytes = blocks * unit, size = size_of(to.type);
    trace::Cube(isInL1 ? trace::CubeOp::FillL1 : trace::CubeOp::LoadA, repeats * bytes, site);
    for (size_t repeat = 0; repeat < repeats && bytes; repeat++) {
        const Bytes out = WriteUb(to.local, repeat * (blocks + gap) * unit, bytes);
        for (size_t at = 0; at < bytes; at += size) std::memcpy(out.data + at, &value.bits, size);
        std::memset(out.undefined, 0, bytes);
    }
    // The vendor's samples copy over what they have just filled.
    if (isInL1) core().ordering.Assume(Pipe::Mte2, Pipe::Mte2);
}

}  // namespace kl::cube
