// Loads from UB into registers.
#include <algorithm>

#include "core/registers.h"
#include "ops/reg_lanes.h"

namespace kl::reg {
namespace {

// Reads `bytes` and puts each piece of `size` bytes, `copies` times, at the start of a slot of `pitch` bytes.
struct Spread {
    unsigned bytes, size, copies, pitch;
};

Spread spread_of(LoadDist dist)
{
    switch (dist) {
    case LoadDist::DIST_BRC_B8: return {1, 1, 256, 256};
    case LoadDist::DIST_BRC_B16: return {2, 2, 128, 256};
    case LoadDist::DIST_BRC_B32: return {4, 4, 64, 256};
    case LoadDist::DIST_BLK: return {32, 32, 8, 256};
    case LoadDist::DIST_US_B8: return {128, 1, 2, 2};
    case LoadDist::DIST_US_B16: return {128, 2, 2, 4};
    case LoadDist::DIST_UNPACK_B8: return {128, 1, 1, 2};
    case LoadDist::DIST_UNPACK_B16: return {128, 2, 1, 4};
    case LoadDist::DIST_UNPACK_B32: return {128, 4, 1, 8};
    case LoadDist::DIST_UNPACK4_B8: return {64, 1, 1, 4};
    case LoadDist::DIST_E2B_B16: return {16, 2, 16, 32};
    case LoadDist::DIST_E2B_B32: return {32, 4, 8, 32};
    default: unsupported("of one register with a distribution that fills two");
    }
}

Lanes read_aligned(const void* src, unsigned bytes)
{
    RequireAligned(UbAddress(src), "src", std::min(bytes, kBlockBytes));
    Lanes lanes;
    LoadUb(src, bytes, lanes.data, lanes.undefined);
    return lanes;
}

void load_deinterleaved(Lanes (&out)[2], const void* src, unsigned size)
{
    const Lanes both = read_aligned(src, kMaxBytes);
    for (unsigned element = 0; element < kMaxBytes / size; element++) {
        out[element % 2].copy(element / 2 * size, both, element * size, size);
    }
}

template <class Offset>
void load_enabled_blocks(Ref dst, const void* base, const Register& mask, trace::Value value, Offset offset_of)
{
    Lanes result = Lanes::zeros();
    for (unsigned at = 0; at < kBytes; at += kBlockBytes) {
        if (!any_set(mask.data + at, kBlockBytes)) continue;
        const void* block = offset(base, offset_of(at / kBlockBytes));
        RequireAligned(UbAddress(block), "src");
        LoadUb(block, kBlockBytes, result.data + at, result.undefined + at);
    }
    write(dst, result, value);
}

}  // namespace

void load(const char* name, LoadDist dist, Ref dst, const void* src, Site site)
{
    begin(name, site);
    UseRegisters(dst.registers);
    const trace::Value value = issue(trace::Op::Load, dst.type, {});
    if (dist == LoadDist::DIST_NORM) return write(dst, read_aligned(src, kBytes * dst.count), value);
    if (dist == LoadDist::DIST_DS_B8 || dist == LoadDist::DIST_DS_B16) {
        Lanes halves[2];
        load_deinterleaved(halves, src, dist == LoadDist::DIST_DS_B8 ? 1 : 2);
        return write(dst, halves[0], value);
    }
    const Spread spread = spread_of(dist);
    const Lanes source = read_aligned(src, spread.bytes);
    Lanes result = Lanes::zeros();
    for (unsigned from = 0, slot = 0; from < spread.bytes; from += spread.size, slot += spread.pitch) {
        for (unsigned copy = 0; copy < spread.copies; copy++)
            result.copy(slot + copy * spread.size, source, from, spread.size);
    }
    write(dst, result, value);
}

void load_pair(const char* name, LoadDist dist, Ref even, Ref odd, const void* src, Site site)
{
    begin(name, site);
    UseRegisters(even.registers, odd.registers);
    if (dist < LoadDist::DIST_DINTLV_B8) unsupported("of two registers with a distribution that fills one");
    Lanes halves[2];
    load_deinterleaved(halves, src,
                       std::max<unsigned>(1u << (int(dist) - int(LoadDist::DIST_DINTLV_B8)), even.size == 8 ? 8 : 1));
    write(even, halves[0], issue(trace::Op::Load, even.type, {}));
    write(odd, halves[1], issue(trace::Op::Load, odd.type, {}));
}

void load_blocks(const char* name, Ref dst, const void* src, uint32_t block_stride, const Register& mask, Site site)
{
    begin(name, site);
    UseRegisters(dst.registers);
    load_enabled_blocks(dst, src, mask, issue_strided(trace::Op::Load, 0, mask, block_stride),
                        [=](unsigned block) { return int64_t{block} * block_stride * kBlockBytes; });
}

void gather_blocks(const char* name, Ref dst, const void* base, Ref offsets, const Register& mask, Site site)
{
    begin(name, site);
    UseRegisters(dst.registers);
    const Lanes bytes(offsets);
    load_enabled_blocks(dst, base, mask, issue(trace::Op::Gather, dst.type, {{producer(offsets), mask.producer}}),
                        [&](unsigned block) { return int64_t(bytes.unsigned_lane(block, offsets.size)); });
}

void load_mask(const char* name, MaskDist dist, Register& dst, const void* src, Site site)
{
    begin(name, site);
    const unsigned bits = dist == MaskDist::DIST_US ? kBytes / 2 : dist == MaskDist::DIST_DS ? 2 * kBytes : kBytes;
    const Lanes source = read_aligned(src, bits / 8);
    for (unsigned bit = 0; bit < kBytes; bit++) {
        const unsigned from = bit * bits / kBytes;
        dst.data[bit] = source.data[from / 8] >> from % 8 & 1;
        dst.undefined[bit] = source.undefined[from / 8];
    }
    dst.producer = issue(trace::Op::Load, Type::U8, {});
}

void prime_unaligned(const char* name, Unaligned& carry, Site site)
{
    begin(name, site);
    carry.producer = issue(trace::Op::LoadUnaligned, Type::F32, {});
}

void load_unaligned(const char* name, Ref dst, Unaligned& carry, const void* src, Site site)
{
    begin(name, site);
    UseRegisters(dst.registers);
    Lanes result;
    LoadUb(src, kBytes * dst.count, result.data, result.undefined);
    write(dst, result, issue(trace::Op::LoadUnaligned, dst.type, {{carry.producer}}));
}

void gather(const char* name, Ref dst, const void* base, unsigned size, Ref index, const Register& mask, Site site)
{
    begin(name, site);
    UseRegisters(dst.registers);
    RequireAligned(UbAddress(base), "base", size);
    const Lanes indices(index);
    Lanes result = Lanes::zeros();
    const unsigned lanes = std::min(dst.lanes(), index.lanes()), pitch = kBytes * dst.count / lanes;
    for (unsigned lane = 0; lane < lanes; lane++) {
        const unsigned at = lane * pitch, bit = at / dst.count;
        uint8_t unknown = mask.undefined[bit];
        if (mask.data[bit]) unknown |= indices.as(index.type).flags(lane);
        if (mask.data[bit] && !unknown) {
            LoadUb(offset(base, uint32_t(indices.unsigned_lane(lane, index.size) * size)), size, result.data + at,
                   result.undefined + at);
        }
        result.flag(at, size, unknown);
    }
    write(dst, result, issue(trace::Op::Gather, dst.type, {{producer(index), mask.producer}}));
}

}  // namespace kl::reg
