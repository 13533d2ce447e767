#include "core/copy_limits.h"

#include <algorithm>

#include "core/elements.h"
#include "core/report.h"

namespace kl {
namespace {

using namespace AscendC;

constexpr int64_t Below(int bits) { return (int64_t{1} << bits) - 1; }

void RequireMultiple(const char* field, uint64_t value, uint32_t unit, const char* unitName)
{
    if (value % unit == 0) return;
    Report(Fault::InvalidArgument, "has a %s of %llu, which is no multiple of %u (%s)", field,
           static_cast<unsigned long long>(value), unit, unitName);
}

// The 910B builds these copies from others, for some sizes of element only.
void RequireElementBytes(const CopyEnds& ends, uint32_t least, uint32_t most)
{
    const uint32_t bytes = size_of(ends.type);
    if (ends.type == Type::Opaque || (bytes >= least && bytes <= most)) return;
    Require950(Format("this form for %s", NameOf(ends.type)).c_str());
}

}  // namespace

bool RequireRange(const char* field, int64_t value, int64_t least, int64_t most)
{
    if (value >= least && value <= most) return true;
    Report(Fault::InvalidArgument, "has a %s of %lld; it must be %lld to %lld", field, static_cast<long long>(value),
           static_cast<long long>(least), static_cast<long long>(most));
    return false;
}

bool RequireType(Type type, std::initializer_list<Type> types)
{
    if (std::find(types.begin(), types.end(), type) != types.end()) return true;
    std::string names;
    for (const Type each : types) names.append(names.empty() ? "" : ", ").append(NameOf(each));
    Report(Fault::InvalidArgument, "does not take %s; it takes %s", NameOf(type), names.c_str());
    return false;
}

void Require950(const char* what)
{
    if (Architecture() == 3510) return;
    if (what == nullptr) return Report(Fault::InvalidArgument, "exists only on the 950");
    Report(Fault::InvalidArgument, "uses %s, which only the 950 has", what);
}

bool CheckLimits(const CopyEnds& ends, const DataCopyExtParams& params, bool compact, const Padding& padding)
{
    if (compact) Require950("PaddingMode::Compact");
    if (!RequireRange("blockLen", params.blockLen, 0, hardware::kCopyRowBytes)) return false;
    RequireMultiple("blockLen", params.blockLen, size_of(ends.type), "the bytes of an element");
    if (params.blockCount > 1) {
        const int64_t gmGap = ends.toGm ? params.dstStride : params.srcStride;
        const int64_t ubGap = ends.toGm ? params.srcStride : params.dstStride;
        RequireRange("GM gap", gmGap, ends.toGm ? 0 : -int64_t{params.blockLen}, Below(40));
        if (!compact && !RequireRange("UB gap, in blocks,", ubGap, 0, hardware::kCopyUbGap)) return false;
    }
    const uint32_t widest = std::max(padding.leftBytes, padding.rightBytes);
    if (widest > hardware::kCopyPaddingBytes) {
        Report(Fault::InvalidArgument, "pads a side with %u bytes; the most is %u", widest,
               hardware::kCopyPaddingBytes);
    }
    // The engine repeats 32 bits, which is right for 0 and -1.
    const uint64_t value = padding.value.bits;
    if (padding.enabled && widest && size_of(ends.type) == 8 && value >> 32 != uint32_t(value)) {
        Report(Fault::InvalidArgument, "pads 64-bit elements with a value other than 0");
    }
    return true;
}

void CheckLimits(const CopyEnds& ends, const SliceInfo* slices, uint32_t dims)
{
    RequireElementBytes(ends, 1, 4);
    for (uint32_t d = 0; d < dims; d++) {
        const SliceInfo& slice = slices[d];
        RequireRange("burstLen", slice.burstLen, 1, d == 0 ? Below(16) : 1);
        RequireRange("slice's endIndex", slice.endIndex, slice.startIndex,
                     slice.shapeValue ? slice.shapeValue : Below(32));
    }
}

// A stride that leads to no second row or matrix is never read.
void CheckLimits(const CopyEnds& ends, const Nd2NzParams& params)
{
    RequireElementBytes(ends, 1, 4);
    RequireRange("ndNum", params.ndNum, 0, hardware::kCopyRows);
    RequireRange("nValue", params.nValue, 0, 16384);
    RequireRange("dValue", params.dValue, 0, Below(16));
    if (params.dValue * size_of(ends.type) > kBlockBytes) RequireRange("dstNzC0Stride", params.dstNzC0Stride, 1, 16384);
    if (params.nValue > 1) RequireRange("dstNzNStride", params.dstNzNStride, 1, 16384);
    if (Architecture() == 3510) return;  // its fields are wider
    if (params.nValue > 1) RequireRange("srcDValue", params.srcDValue, 1, Below(16));
    if (params.ndNum <= 1) return;
    RequireRange("srcNdMatrixStride", params.srcNdMatrixStride, 0, Below(16));
    RequireRange("dstNzMatrixStride", params.dstNzMatrixStride, 1, Below(16));
}

void CheckLimits(const CopyEnds& ends, const Nz2NdParamsFull& params)
{
    RequireElementBytes(ends, 2, 4);
    RequireRange("ndNum", params.ndNum, 0, hardware::kCopyRows);
    if (params.ndNum == 0) return;
    RequireRange("nValue", params.nValue, 1, 8192);
    RequireRange("dValue", params.dValue, 1, 8192);
    RequireMultiple("dValue", params.dValue, 16, "the width of a fractal");
    RequireRange("srcNStride", params.srcNStride, 0, 4096);
    if (params.nValue > 1) RequireRange("dstDStride", params.dstDStride, 1, Below(16));
    if (params.ndNum == 1) return;
    RequireRange("srcNdMatrixStride", params.srcNdMatrixStride, 1, 512);
    RequireRange("dstNdMatrixStride", params.dstNdMatrixStride, 1, Below(16));
}

void CheckLimits(const Dimensions& dims)
{
    Require950("a multi-dimensional copy");
    RequireRange("number of dimensions", dims.count, 1, 5);
    for (int d = 0; d < dims.count; d++) {
        RequireRange("loopSize", dims.sizes[d], 0, Below(20));
        if (dims.sizes[d] <= 1) continue;
        RequireRange("loopSrcStride", dims.sourceStrides[d], 0, Below(40));
        RequireRange("loopDstStride", dims.destinationStrides[d], 0, Below(20));
    }
}

void CheckLimits(const LoopModeParams& loops, DataCopyMVType direction)
{
    Require950();
    const auto check = [&](uint32_t size, uint64_t source, uint64_t destination) {
        RequireRange("loop size", size, 0, Below(21));
        if (size <= 1) return;
        const bool toGm = direction == DataCopyMVType::UB_TO_OUT;
        RequireRange("GM stride", toGm ? destination : source, 0, Below(40));
        RequireRange("UB stride", toGm ? source : destination, 0, Below(21));
        RequireMultiple("UB stride", toGm ? source : destination, kBlockBytes, "the bytes of a block");
    };
    check(loops.loop1Size, loops.loop1SrcStride, loops.loop1DstStride);
    check(loops.loop2Size, loops.loop2SrcStride, loops.loop2DstStride);
}

// Unsigned and 64-bit tensors may just carry the bits.
void CheckAtomicType(Type copied, Type atomic)
{
    if (copied == atomic || !(is_float(copied) || (copied == Type::I32 && is_float(atomic)))) return;
    Report(Fault::InvalidArgument, "stores %s while the atomic mode combines %s", NameOf(copied), NameOf(atomic));
}

}  // namespace kl
