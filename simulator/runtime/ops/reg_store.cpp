// Stores from registers to UB.
#include <algorithm>

#include "core/registers.h"
#include "ops/reg_lanes.h"

namespace kl::reg {
namespace {

void put(void* dst, const uint8_t* data, const uint8_t* undefined, size_t bytes)
{
    if (bytes == 0) return;
    const Bytes target = WriteUb(dst, bytes);
    std::memcpy(target.data, data, bytes);
    std::memcpy(target.undefined, undefined, bytes);
}

void put(void* dst, const Lanes& source, size_t from, size_t bytes)
{
    put(dst, source.data + from, source.undefined + from, bytes);
}

// Writes the enabled ones among lanes [first, last), each `size` bytes; `dst` is where lane `first` goes.
void put_enabled(void* dst, Lanes& source, unsigned size, unsigned first, unsigned last, const Register& mask,
                 unsigned stride)
{
    if (enables_all(mask, stride)) return put(dst, source, first * size, (last - first) * size);
    for (unsigned start = first, end; start < last; start = end + 1) {
        for (end = start; end < last && mask.data[end * stride]; end++)
            source.flag(end * size, size, mask.undefined[end * stride]);
        put(offset(dst, (start - first) * size), source, start * size, (end - start) * size);
    }
}

// The width of a lane in the register, and how much of it is stored.
struct Narrowing {
    unsigned lane, kept;
};

Narrowing narrowing_of(StoreDist dist, Ref src)
{
    switch (dist) {
    case StoreDist::DIST_NORM: return {src.size, src.size};
    case StoreDist::DIST_NORM_B8:
    case StoreDist::DIST_FIRST_ELEMENT_B8: return {1, 1};
    case StoreDist::DIST_NORM_B16:
    case StoreDist::DIST_FIRST_ELEMENT_B16: return {2, 2};
    case StoreDist::DIST_NORM_B32: return src.size == 8 ? Narrowing{8, 8} : Narrowing{4, 4};
    case StoreDist::DIST_FIRST_ELEMENT_B32: return {4, 4};
    case StoreDist::DIST_PACK_B16: return {2, 1};
    case StoreDist::DIST_PACK_B32: return {4, 2};
    case StoreDist::DIST_PACK_B64: return {8, 4};
    case StoreDist::DIST_PACK4_B32: return {4, 1};
    default: unsupported("of one register with a distribution that takes two");
    }
}

// Every `stride`th bit of a mask, packed.
Lanes pack_bits(const Register& mask, unsigned stride)
{
    Lanes packed = Lanes::zeros();
    for (unsigned bit = 0; bit * stride < kBytes; bit++) {
        packed.data[bit / 8] |= uint8_t(mask.data[bit * stride] << bit % 8);
        packed.undefined[bit / 8] |= mask.undefined[bit * stride];
    }
    // A byte that is partly meaningful cannot be flagged as a whole.
    for (unsigned bit = 0; bit * stride < kBytes; bit++) {
        if (!mask.undefined[bit * stride]) packed.undefined[bit / 8] = 0;
    }
    return packed;
}

// Writes up to the last block boundary and holds the rest back. What is held is lost unless the next store continues
// it.
void put_unaligned(void* dst, const Lanes& source, size_t bytes, Unaligned& carry, trace::Value source_producer)
{
    carry.producer = issue(trace::Op::StoreUnaligned, Type::F32, {{source_producer}});
    uint8_t* start = static_cast<uint8_t*>(dst);
    if (carry.address + carry.bytes != start) carry.bytes = 0;
    const size_t written = bytes - std::min<size_t>(bytes, UbAddress(start + bytes) % kBlockBytes);
    if (written > 0) {
        put(carry.address, carry.data, carry.undefined, carry.bytes);
        put(start, source, 0, written);
        carry.bytes = 0;
    }
    if (carry.bytes == 0) carry.address = start + written;
    std::memcpy(carry.data + carry.bytes, source.data + written, bytes - written);
    std::memcpy(carry.undefined + carry.bytes, source.undefined + written, bytes - written);
    carry.bytes += uint32_t(bytes - written);
}

}  // namespace

void store(const char* name, StoreDist dist, void* dst, Ref src, const Register& mask, Site site)
{
    begin(name, site);
    UseRegisters(src.registers);
    issue(trace::Op::Store, src.type, {{producer(src), mask.producer}});
    const auto [lane, kept] = narrowing_of(dist, src);
    Lanes source(src);
    if (dist >= StoreDist::DIST_FIRST_ELEMENT_B8 && dist <= StoreDist::DIST_FIRST_ELEMENT_B32) {
        RequireAligned(UbAddress(dst), "dst", kept);
        return put(dst, source, 0, kept);
    }
    RequireAligned(UbAddress(dst), "dst");
    const unsigned lanes = kBytes * src.count / lane;
    for (unsigned i = 1; kept < lane && i < lanes; i++) source.copy(i * kept, source, i * lane, kept);
    put_enabled(dst, source, kept, 0, lanes, mask, kBytes / lanes);
}

void store_pair(const char* name, StoreDist dist, void* dst, Ref even, Ref odd, Site site)
{
    begin(name, site);
    UseRegisters(even.registers, odd.registers);
    if (dist < StoreDist::DIST_INTLV_B8) unsupported("of two registers with a distribution that takes one");
    for (Ref src : {even, odd}) issue(trace::Op::Store, src.type, {{producer(even), producer(odd)}});
    RequireAligned(UbAddress(dst), "dst");
    Lanes mixed[2];
    const unsigned size = even.size == 8 ? 8 : 1u << (int(dist) - int(StoreDist::DIST_INTLV_B8));
    interleave_lanes(false, size, kBytes, mixed, {Lanes(even), Lanes(odd)});
    mixed[0].copy(kBytes, mixed[1], 0, kBytes);
    put(dst, mixed[0], 0, kMaxBytes);
}

void store_blocks(const char* name, void* dst, Ref src, uint32_t block_stride, const Register& mask, Site site)
{
    begin(name, site);
    UseRegisters(src.registers);
    issue_strided(trace::Op::Store, producer(src), mask, block_stride);
    RequireAligned(UbAddress(dst), "dst");
    Lanes source(src);
    const unsigned lanes = kBlockBytes / src.size;
    for (unsigned block = 0; block < kBytes / kBlockBytes; block++) {
        void* target = offset(dst, int64_t{block} * block_stride * kBlockBytes);
        put_enabled(target, source, src.size, block * lanes, (block + 1) * lanes, mask, src.size);
    }
}

void store_mask(const char* name, MaskDist dist, void* dst, const Register& src, Site site)
{
    begin(name, site);
    issue(trace::Op::Store, Type::U8, {{src.producer}});
    const unsigned stride = dist == MaskDist::DIST_PACK ? 2 : 1;
    RequireAligned(UbAddress(dst), "dst", kBlockBytes / stride);
    put(dst, pack_bits(src, stride), 0, kBlockBytes / stride);
}

void store_unaligned(const char* name, void* dst, Ref src, Unaligned& carry, size_t bytes, Site site)
{
    begin(name, site);
    UseRegisters(src.registers);
    const size_t available = kBytes * src.count;
    if (bytes > available) Report(Fault::InvalidArgument, "stores %zu bytes from a register of %zu", bytes, available);
    put_unaligned(dst, Lanes(src), std::min(bytes, available), carry, producer(src));
}

void store_squeezed(const char* name, void* dst, Ref src, Unaligned& carry, bool advance, Site site)
{
    store_unaligned(name, offset(dst, squeezed_bytes() - last_squeeze()), src, carry, last_squeeze(), site);
    if (!advance) squeezed_bytes() -= last_squeeze();
}

void store_mask_unaligned(const char* name, void* dst, const Register& src, unsigned stride, Unaligned& carry,
                          Site site)
{
    begin(name, site);
    put_unaligned(dst, pack_bits(src, stride), kBlockBytes / stride, carry, src.producer);
}

void flush_unaligned(const char* name, Unaligned& carry, Site site)
{
    begin(name, site);
    issue(trace::Op::StoreUnaligned, Type::F32, {{carry.producer}});
    put(carry.address, carry.data, carry.undefined, carry.bytes);
    carry.bytes = 0;
}

void scatter(const char* name, void* base, Ref src, Ref index, const Register& mask, Site site)
{
    begin(name, site);
    UseRegisters(src.registers);
    issue(trace::Op::Scatter, src.type, {{producer(src), producer(index), mask.producer}});
    RequireAligned(UbAddress(base), "base", src.size);
    const Lanes indices(index);
    Lanes source(src);
    const unsigned lanes = std::min(src.lanes(), index.lanes()), pitch = kBytes * src.count / lanes;
    for (unsigned lane = 0; lane < lanes; lane++) {
        const unsigned at = lane * pitch, bit = at / src.count;
        if (!mask.data[bit]) continue;
        source.flag(at, src.size, mask.undefined[bit] | indices.as(index.type).flags(lane));
        put(offset(base, uint32_t(indices.unsigned_lane(lane, index.size) * src.size)), source, at, src.size);
    }
}

}  // namespace kl::reg
