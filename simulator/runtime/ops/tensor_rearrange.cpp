// Broadcasts, gathers and transposes on tensors.
#include <cstring>

#include "kernlint/tensor_ops/rearrange.h"
#include "ops/tensor_scratch.h"

namespace kl::tensor {
namespace {

constexpr unsigned kBlocks = kVectorBytes / kBlockBytes;

struct KeptCount {
    uint64_t elements = 0;
};

size_t block_offset(const Operand& tensor, size_t block)
{
    return (block / kBlocks * size_t(tensor.repeat_stride) + block % kBlocks * tensor.block_stride) * kBlockBytes;
}

uint32_t word(const Input& words, size_t index)
{
    uint32_t value;
    std::memcpy(&value, words.from(index).data, sizeof value);
    return value;
}

// Element `index` of a run of `size`-byte elements of any type.
Input nth(const Input& elements, size_t index, size_t size)
{
    return Input(Type::U8, elements.data, elements.undefined).from(index * size);
}

void require_aligned_offset(uint32_t offset, unsigned alignment)
{
    if (offset % alignment == 0) return;
    Report(Fault::Misaligned, "is given an offset of %u, but its offsets count bytes and must be multiples of %u",
           offset, alignment);
}

bool built_in_pattern(uint64_t pattern, size_t lane)
{
    if (pattern <= 2) return lane % 2 == pattern - 1;
    return pattern == 7 || lane % 4 == pattern - 3;
}

}  // namespace

void fill_blocks(const Operand& dst, const Operand& src, int32_t given_repeats, Site site)
{
    begin_aligned("Brcb", {&dst, &src}, site).require_repeats(given_repeats);
    const uint32_t repeats = uint8_t(given_repeats);
    const unsigned size = element_size(src);
    const Buffer values(src, 0, repeats * kBlocks * size);
    for (size_t block = 0; block < repeats * kBlocks; block++) {
        Input value = values.as(src.type).from(block);
        value.repeated = true;
        compute(Op::Move, src.type, WriteUb(dst.ub, block_offset(dst, block), kBlockBytes), value, {}, {},
                kBlockBytes / size, {});
    }
    charge(trace::Op::Move, src.type, repeats * kVectorBytes);
}

void broadcast(const Operand& dst, const Operand& src, const uint32_t* dst_shape, const uint32_t* src_shape,
               AscendC::BroadcastTiling layout, const UbRef& scratch, Site site)
{
    const Composite steps;
    const Limits limits = begin_aligned("Broadcast", {&dst, &src}, site);
    const size_t size = element_size(src), last = layout.rank - 1;
    const auto pitch = [&](size_t length) {
        return layout.padded && length > 1 ? (length * size + kBlockBytes - 1) / kBlockBytes * kBlockBytes
                                           : length * size;
    };
    size_t rows = 1, src_rows = 1;
    for (size_t axis = 0; axis < last; axis++) rows *= dst_shape[axis], src_rows *= src_shape[axis];
    const size_t dst_pitch = pitch(dst_shape[last]), src_pitch = pitch(src_shape[last]);
    if (rows * dst_pitch == 0 || src_rows * src_pitch == 0) return;
    if (src_rows < rows && src_shape[last] > 1) limits.require_block_rows(rows, dst_pitch);

    const Buffer source(src, 0, src_rows * src_pitch);
    const Bytes out = WriteUb(dst.ub, 0, rows * dst_pitch);
    for (size_t row = 0; row < rows; row++) {
        size_t from = 0;
        for (size_t axis = last, rest = row, stride = src_pitch; axis-- > 0;
             rest /= dst_shape[axis], stride *= src_shape[axis]) {
            from += rest % dst_shape[axis] % src_shape[axis] * stride;
        }
        for (size_t at = 0; at < dst_pitch; at += src_pitch) {
            copy_bytes(advanced(out, row * dst_pitch + at), source.as(Type::U8).from(from),
                       std::min(src_pitch, dst_pitch - at));
        }
    }
    if (src_rows * src_pitch > size && src_rows * src_pitch < rows * dst_pitch)
        use_scratch(scratch, kBlockBytes, {dst, rows * dst_pitch}, {});
    charge(trace::Op::Move, src.type, rows * dst_pitch);
}

void gather(const Operand& dst, const Operand& table, const Operand& offsets, uint32_t base, const Extent& extent,
            Site site)
{
    const Walk walk("Gather", extent, {&dst}, site);
    const unsigned size = element_size(dst);
    if (walk.repeats() > 0) RequireAligned(offsets.ub.address, "srcOffset");
    const bool checks_order = walk.is_seamless() && walk.limits().demands(Limit::InStep);
    for (const Run& run : walk.runs()) {
        const Input where(Type::U32, ReadUb(offsets.ub, 4 * walk.element(run), 4 * run.count));
        Buffer result(run.count * size);
        for (size_t i = 0; i < run.count; i++) {
            const Bytes out = result.at(i * size);
            if (const uint8_t unknown = where.flags(i)) {
                std::memset(out.undefined, unknown, size);
                continue;
            }
            const uint32_t offset = base + word(where, i), into_dst = table.ub.address + offset - dst.ub.address;
            require_aligned_offset(offset, size);
            // An earlier repeat has put another element there.
            if (checks_order && walk.element(run) == 0 && into_dst < i * size &&
                into_dst / size < i / walk.lanes() * walk.lanes() && base + word(where, into_dst / size) != offset)
                report_overtaking();
            copy_bytes(out, {Type::U8, ReadUb(table.ub, offset, size)}, size);
        }
        result.store(dst, walk.offset(dst, run));
    }
    walk.charge(trace::Op::Gather);
}

void scatter(const Operand& table, const Operand& src, const Operand& offsets, uint32_t base, const Extent& extent,
             Site site)
{
    const Walk walk("Scatter", extent, {&table, &src}, site);
    const unsigned size = element_size(src);
    for (const Run& run : walk.runs()) {
        const Input where(Type::U32, ReadUb(offsets.ub, 4 * walk.element(run), 4 * run.count)),
            values = walk.read(src, run);
        for (size_t i = 0; i < run.count; i++) {
            const uint32_t offset = base + word(where, i);
            if (!where.flags(i)) require_aligned_offset(offset, size);
            copy_bytes(WriteUb(table.ub, offset, size), nth(values, i, size), size);
        }
    }
    walk.charge(trace::Op::Scatter);
}

void gather_blocks(const Operand& dst, const Operand& table, const Operand& offsets, int32_t given_repeats, Site site)
{
    begin_aligned("Gatherb", {&dst, &table, &offsets}, site).require_repeats(given_repeats);
    const uint32_t repeats = uint8_t(given_repeats);
    const Buffer where(offsets, 0, 4 * repeats * kBlocks);
    for (size_t block = 0; block < repeats * kBlocks; block++) {
        const uint32_t offset = word(where.as(Type::U32), block);
        if (!where.as(Type::U32).flags(block)) require_aligned_offset(offset, kBlockBytes);
        Buffer(table, offset, kBlockBytes).store(dst, block_offset(dst, block));
    }
    charge(trace::Op::Gather, dst.type, repeats * kVectorBytes);
}

uint64_t gather_mask(const Operand& dst, const Operand& src, const Operand& pattern, bool counted, uint32_t count,
                     const AscendC::GatherMaskParams& params, Site site)
{
    begin_aligned("GatherMask", {&dst, &src, &pattern}, site);
    PerCore<VectorMask>().counts = false;
    const size_t size = element_size(src), per_block = kBlockBytes / size,
                 lanes = counted ? count : kVectorBytes / size;
    const bool built_in = pattern.kind == Operand::Kind::Scalar;
    Buffer kept;
    for (size_t repeat = 0; repeat < params.repeatTimes; repeat++) {
        const Buffer bits(pattern, repeat * params.src1RepeatStride * kBlockBytes, built_in ? 0 : (lanes + 7) / 8);
        for (size_t first = 0; first < lanes; first += per_block) {
            const size_t block = repeat * params.src0RepeatStride + first / per_block * params.src0BlockStride;
            Bytes source = {};
            for (size_t lane = first; lane < std::min(lanes, first + per_block); lane++) {
                if (!(built_in ? built_in_pattern(pattern.scalar.bits, lane) : bits.data[lane / 8] >> lane % 8 & 1))
                    continue;
                if (!source.data) source = ReadUb(src.ub, block * kBlockBytes, kBlockBytes);
                const Bytes value = advanced(source, (lane - first) * size);
                kept.data.insert(kept.data.end(), value.data, value.data + size);
                kept.undefined.insert(kept.undefined.end(), value.undefined, value.undefined + size);
            }
        }
    }
    kept.store(dst);
    charge(trace::Op::Shuffle, src.type, params.repeatTimes * lanes * size);
    return kept_count() = kept.data.size() / size;
}

void gather_under_mask(const Operand& dst, const Operand& src, const Operand& pattern,
                       const AscendC::GatherMaskParams& params, Site site)
{
    const VectorMask mask = PerCore<VectorMask>();
    gather_mask(dst, src, pattern, mask.counts, uint32_t(mask.bits[0]), params, site);
    PerCore<VectorMask>() = mask;
}

uint64_t& kept_count() { return PerCore<KeptCount>().elements; }

void interleave(const char* name, bool inverse, const Operand& dst0, const Operand& dst1, const Operand& src0,
                const Operand& src1, uint32_t count, Site site)
{
    begin_aligned(name, {&dst0, &src0, &src1}, site);
    const size_t size = element_size(src0), bytes = count * size;
    const Buffer in[] = {Buffer(src0, 0, bytes),
                         src1.kind == Operand::Kind::Absent ? Buffer(src0, bytes, bytes) : Buffer(src1, 0, bytes)};
    Buffer out[] = {Buffer(bytes), Buffer(bytes)};
    for (size_t i = 0; i < 2 * size_t{count}; i++) {
        if (inverse)
            copy_bytes(out[i % 2].at(i / 2 * size), nth(in[i / count].as(Type::U8), i % count, size), size);
        else
            copy_bytes(out[i / count].at(i % count * size), nth(in[i % 2].as(Type::U8), i / 2, size), size);
    }
    out[0].store(dst0);
    out[1].store(dst1);
    charge(trace::Op::Shuffle, src0.type, 2 * bytes);
}

void transpose(const Operand& dst, const Operand& src, const AscendC::TransposeParamsExt& params, Site site)
{
    using AscendC::TransposeType;
    const Limits limits = begin_aligned("Transpose", {&dst, &src}, site);
    const bool square = params.transposeType == TransposeType::TRANSPOSE_ND2ND_B16;
    size_t rows = square ? 16 : params.cSize, columns = square ? 16 : size_t{params.hSize} * params.wSize;
    if (params.transposeType == TransposeType::TRANSPOSE_NHWC2NCHW) std::swap(rows, columns);
    const size_t size = element_size(src), area = rows * columns, count = (square ? 1 : params.nSize) * area;
    if (!square) {
        limits.require_block_rows(params.cSize, size_t{params.hSize} * params.wSize * size);
        require_apart({dst, count * size}, {src, count * size});
    } else if (size != 2) {
        report_lacking("takes a square of 16-bit elements, and not of %s,", name_of(src.type));
    }
    const Buffer source(src, 0, count * size);
    Buffer result(count * size);
    for (size_t i = 0; i < count; i++) {
        copy_bytes(result.at((i / area * area + i % columns * rows + i % area / columns) * size),
                   nth(source.as(Type::U8), i, size), size);
    }
    result.store(dst);
    charge(trace::Op::Shuffle, src.type, count * size);
}

void pad_rows(const Operand& dst, const Operand& src, const Operand& filler, const AscendC::PadParams& params,
              const PadTiling& shape, Site site)
{
    const Composite steps;
    begin_aligned("Pad", {&dst, &src}, site);
    // Rows that are whole blocks already keep their length, and have the end of their last block replaced.
    const size_t size = element_size(src), given = shape.srcWidth * size;
    const bool is_aligned = given % kBlockBytes == 0;
    const size_t left = is_aligned ? 0 : params.leftPad * size, kept = is_aligned ? shape.srcOriWidth * size : given;
    const size_t filled = left + kept + params.rightPad * size,
                 pitch = (given + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
    if (filled > pitch)
        return Report(Fault::InvalidArgument, "pads rows to %zu bytes, past the end of their last 32-byte block",
                      filled);
    const Buffer source(src, 0, shape.srcHeight * given);
    for (size_t row = 0; row < shape.srcHeight; row++) {
        const Bytes out = WriteUb(dst.ub, row * pitch, std::max(filled, given));
        const Input values = source.as(Type::U8).from(row * given);
        copy_bytes(out, values, given);
        compute(Op::Move, src.type, out, {filler.type, filler.scalar}, {}, {}, filled / size, {});
        copy_bytes(advanced(out, left), values, kept);
    }
    charge(trace::Op::Shuffle, src.type, shape.srcHeight * pitch);
}

void unpad_rows(const Operand& dst, const Operand& src, uint32_t dropped, const UnPadTiling& shape, Site site)
{
    const Composite steps;
    begin_aligned("UnPad", {&dst, &src}, site);
    const size_t size = element_size(src), given = shape.srcWidth * size, kept = given - dropped * size;
    if (given % kBlockBytes || dropped * size >= std::min<size_t>(given, kBlockBytes))
        return Report(Fault::InvalidArgument, "needs rows of whole 32-byte blocks, and drops less than one block");
    const Buffer source(src, 0, shape.srcHeight * given);
    for (size_t row = 0; row < shape.srcHeight; row++)
        copy_bytes(WriteUb(dst.ub, row * kept, kept), source.as(Type::U8).from(row * given), kept);
    charge(trace::Op::Shuffle, src.type, shape.srcHeight * given);
}

void transpose_blocks(const uint64_t* dst, const uint64_t* src, unsigned size,
                      const AscendC::TransDataTo5HDParams& params, Site site)
{
    constexpr unsigned kRows = 16;
    begin_vector_operation("TransDataTo5HD", site);
    // Bytes move half a block at a time.
    const unsigned bytes = size == 1 ? kBlockBytes / 2 : kBlockBytes, columns = bytes / size;
    const unsigned src_half = size == 1 && params.srcHighHalf ? bytes : 0,
                   dst_half = size == 1 && params.dstHighHalf ? bytes : 0;
    Buffer result(kRows * bytes);
    for (unsigned repeat = 0; repeat < params.repeatTimes; repeat++) {
        const unsigned step = (params.repeatTimes == 1 ? 1 : repeat) * kBlockBytes;
        for (unsigned row = 0; row < kRows; row++) {
            // Lists are often padded with rows that lie past the data, whose results are never used.
            uint8_t data[kBlockBytes], undefined[kBlockBytes];
            RequireAligned(uint32_t(src[row]), "src");
            LoadUb(UbPointer(uint32_t(src[row]) + step * params.srcRepStride + src_half), bytes, data, undefined);
            for (unsigned column = 0; column < columns; column++) {
                copy_bytes(result.at((column * kRows + row) * size), nth({Type::U8, data, undefined}, column, size),
                           size);
            }
        }
        for (unsigned row = 0; row < kRows; row++) {
            RequireAligned(uint32_t(dst[row]), "dst");
            const Bytes out = WriteUb(UbPointer(uint32_t(dst[row]) + step * params.dstRepStride + dst_half), bytes);
            copy_bytes(out, result.as(Type::U8).from(row * bytes), bytes);
        }
    }
    charge(trace::Op::Shuffle, Type::F16, params.repeatTimes * kRows * kBlockBytes);
}

}  // namespace kl::tensor
