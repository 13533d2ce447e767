// Comparison and selection on tensors.
#include <cstring>

#include "kernlint/tensor_ops/select.h"
#include "ops/tensor_scratch.h"

namespace kl::tensor {
namespace {

using AscendC::SELMODE;

// Holds the bits of one repeat, or a scalar, or the address of a tensor of bits.
struct CompareMask : Buffer {
    static constexpr size_t kBytes = 16;
    CompareMask() : Buffer(kBytes) {}
};

// Flags belong to bytes, so a byte of bits is flagged only if none of them means anything.
Buffer pack_bits(const Buffer& verdicts)
{
    Buffer packed(verdicts.data.size() / 8);
    for (size_t byte = 0; byte < packed.data.size(); byte++) {
        uint8_t flags = 0xff;
        for (size_t bit = 0; bit < 8; bit++) {
            packed.data[byte] |= uint8_t(verdicts.data[8 * byte + bit] << bit);
            flags = std::min(flags, verdicts.undefined[8 * byte + bit]);
        }
        packed.undefined[byte] = flags;
    }
    return packed;
}

Input selection_bits(SELMODE mode, const Operand& bits, size_t bytes)
{
    if (bits.kind != Operand::Kind::Absent) return {Type::U8, ReadUb(bits.ub, 0, bytes)};
    const CompareMask& held = PerCore<CompareMask>();
    if (mode == SELMODE::VSEL_CMPMASK_SPR) return held.as(Type::U8);
    uint32_t address;
    std::memcpy(&address, held.data.data(), sizeof address);
    return {Type::U8, ReadUb(UbPointer(address), bytes)};
}

}  // namespace

void compare(const char* name, CMPMODE mode, const Operand& bits, const Operand& a, const Operand& b,
             const Extent& extent, const BinaryRepeatParams& strides, Site site)
{
    // The 910B compares whole repeats only, and ignores the mask.
    Extent whole = extent;
    const unsigned lanes = 8 * kVectorBytes / a.bits;
    if (Architecture() == 2201 && bits.kind != Operand::Kind::Absent) {
        whole = first(extent.counted ? int64_t(extent.mask.words[0] / lanes * lanes) : extent.repeats * lanes);
    }
    const VectorMask saved = PerCore<VectorMask>();
    const Operand out = bits.kind == Operand::Kind::Absent ? bits : bits.as(Type::U8);
    const Operand x = a.strided(strides.src0BlkStride, strides.src0RepStride),
                  y = b.strided(strides.src1BlkStride, strides.src1RepStride);
    const Walk walk(name, whole, {&out, &x, &y}, site);
    if (whole.counted) PerCore<VectorMask>() = saved;
    const Limits limits = walk.limits();
    if (whole.counted && !extent.counted) limits.require_repeats(extent.repeats);
    if (const uint64_t tail = extent.mask.words[0] % lanes;
        tail && extent.counted && limits.demands(Limit::WholeRepeats))
        report_lacking("skips the last %u elements: its count must come to a multiple of 256 bytes", unsigned(tail));
    if (mode != CMPMODE::EQ && !is_float(a.type) && limits.demands(Limit::IntegersOnlyEqual))
        report_lacking("compares %s only for equality", name_of(a.type));

    Buffer verdicts(walk.repeats() * lanes);
    for (const Run& run : walk.runs())
        kl::compare(mode, verdicts.at(walk.element(run)), walk.read(x, run), walk.read(y, run), run.count);
    const Buffer packed = pack_bits(verdicts);
    if (bits.kind != Operand::Kind::Absent)
        packed.store(bits);
    else
        copy_bytes(PerCore<CompareMask>().at(), packed.as(Type::U8), std::min(packed.data.size(), CompareMask::kBytes));
    walk.charge(trace::Op::Compare);
}

void select(SELMODE mode, const Operand& dst, const Operand& bits, const Operand& a, const Operand& b,
            const Extent& extent, const BinaryRepeatParams* strides, Site site)
{
    const Operand out = strides ? dst.strided(strides->dstBlkStride, strides->dstRepStride) : dst;
    const Operand x = strides ? a.strided(strides->src0BlkStride, strides->src0RepStride) : a;
    Operand y = strides ? b.strided(strides->src1BlkStride, strides->src1RepStride) : b;
    if (mode == SELMODE::VSEL_TENSOR_SCALAR_MODE && x.kind == y.kind) y = y.first_element();
    const Walk walk("Select", extent, {&out, &x, &y}, site);
    const std::vector<Run> runs = walk.runs();
    walk.charge(trace::Op::Select);
    if (runs.empty()) return;
    // The scalar, or the address of the bits, is written 32 times on its way to the compare-mask register.
    if (mode != SELMODE::VSEL_CMPMASK_SPR && bits.kind != Operand::Kind::Absent && b.kind != Operand::Kind::Absent)
        use_top_of_ub(32 * (mode == SELMODE::VSEL_TENSOR_SCALAR_MODE ? element_size(dst) : sizeof(uint32_t)));

    const size_t end = walk.element(runs.back()) + runs.back().count;
    const size_t period = mode == SELMODE::VSEL_CMPMASK_SPR ? std::min<size_t>(end, walk.lanes()) : end;
    const Input chosen = selection_bits(mode, bits, (period + 7) / 8);
    Input held = PerCore<CompareMask>().as(dst.type);
    held.repeated = true;
    const unsigned size = element_size(dst);
    for (const Run& run : runs) {
        const Input sources[] = {y.kind == Operand::Kind::Absent ? held : walk.read(y, run), walk.read(x, run)};
        Buffer result(run.count * size);
        for (size_t i = 0, bit = walk.element(run) % period; i < run.count; i++, bit = bit + 1 < period ? bit + 1 : 0) {
            const Input& source = sources[chosen.data[bit / 8] >> bit % 8 & 1];
            for (size_t byte = 0, from = source.repeated ? 0 : i * size; byte < size; byte++) {
                result.data[i * size + byte] = source.data[from + byte];
                result.undefined[i * size + byte] = source.undefined[from + byte] | chosen.undefined[bit / 8];
            }
        }
        result.store(out, walk.offset(out, run));
    }
}

void select_by_element(const char* name, const Operand& dst, const Operand& a, const Operand& b, const Operand& choices,
                       AscendC::SelectWithBytesMaskShapeInfo shape, Site site)
{
    const Composite steps;
    const Walk walk(name, first(int64_t{shape.firstAxis} * shape.srcLastAxis), {&dst, &a, &b}, site);
    const unsigned size = element_size(dst), choice_size = element_size(choices);
    for (const Run& run : walk.runs()) {
        const Input sources[] = {walk.read(a, run), walk.read(b, run)};
        const Buffer all(choices, 0, size_t{shape.firstAxis} * shape.maskLastAxis * choice_size);
        Buffer result(run.count * size);
        for (size_t i = 0; i < run.count; i++) {
            const size_t column = std::min<size_t>(i % shape.srcLastAxis, shape.maskLastAxis - 1);
            const Input choice = all.as(choices.type).from(i / shape.srcLastAxis * shape.maskLastAxis + column);
            copy_bytes(result.at(i * size), sources[any_set(choice.data, choice_size)].from(i), size);
            result.undefined[i * size] |= choice.flags(0);
        }
        result.store(dst);
    }
    walk.charge(trace::Op::Compare);
    walk.charge(trace::Op::Select);
}

void get_compare_mask(const Operand& dst, Site site)
{
    begin_aligned("GetCmpMask", {&dst}, site);
    PerCore<CompareMask>().store(dst);
    charge(trace::Op::Move, Type::U8, CompareMask::kBytes);
}

void set_compare_mask(const Operand& src, Site site)
{
    const Operand none;
    begin_aligned("SetCmpMask", {&none, &src}, site);
    copy_bytes(PerCore<CompareMask>().at(), {Type::U8, ReadUb(src.ub, 0, CompareMask::kBytes)}, CompareMask::kBytes);
    charge(trace::Op::Move, Type::U8, CompareMask::kBytes);
}

}  // namespace kl::tensor
