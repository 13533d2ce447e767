// Mask registers.
#include <algorithm>

#include "ops/reg_lanes.h"
#include "ops/vector_mask.h"

namespace kl::reg {
namespace {

using AscendC::Reg::MaskPattern;

Ref bits(const Register& mask) { return {const_cast<Register*>(&mask), Type::U8, 1, 1}; }

trace::Value issue_mask(const trace::Sources& sources = {}) { return issue(trace::Op::Mask, Type::F32, sources); }

// Enables every `step`th bit below `end`.
MaskReg make_mask(unsigned end, unsigned step)
{
    MaskReg mask;
    std::memset(mask.undefined, 0, kBytes);
    for (unsigned bit = 0; bit < std::min(end, kBytes); bit += step) mask.data[bit] = 1;
    mask.producer = issue_mask();
    return mask;
}

}  // namespace

MaskReg create_mask(MaskPattern pattern, unsigned stride, Site site)
{
    begin("CreateMask", site);
    constexpr unsigned kLeadingLanes[] = {kBytes, 1, 2, 3, 4, 8, 16, 32, 64, 128};
    switch (pattern) {
    case MaskPattern::M3: return make_mask(kBytes, 3 * stride);
    case MaskPattern::M4: return make_mask(kBytes, 4 * stride);
    case MaskPattern::H: return make_mask(kBytes / 2, stride);
    case MaskPattern::Q: return make_mask(kBytes / 4, stride);
    case MaskPattern::ALLF: return make_mask(0, stride);
    default: return make_mask(kLeadingLanes[int(pattern)] * stride, stride);
    }
}

MaskReg update_mask(uint32_t& remaining, unsigned stride, Site site)
{
    begin("UpdateMask", site);
    const unsigned enabled = std::min(remaining, kBytes / stride);
    remaining -= enabled;
    return make_mask(enabled * stride, stride);
}

MaskReg mask_from_vector_mask(unsigned stride, Site site)
{
    begin("MoveMask", site);
    MaskReg mask = make_mask(0, 1);
    const VectorMask& source = PerCore<VectorMask>();
    for (unsigned bit = 0; bit < kBytes; bit++) mask.data[bit] = source.enables(bit / stride);
    return mask;
}

void mask_from_register(Register& dst, Ref src, unsigned part, Site site)
{
    begin("MaskGenWithRegTensor", site);
    const Lanes source(src);
    Lanes result;
    for (unsigned bit = 0; bit < kBytes; bit++) {
        const unsigned from = part * src.lanes() + bit / src.size;
        result.data[bit] = source.data[from / 8] >> from % 8 & 1;
        result.undefined[bit] = source.undefined[from / 8];
    }
    write(bits(dst), result, issue_mask({{producer(src)}}));
}

void mask_logic(const char* name, Op op, Register& dst, const Register& a, const Register& b, const Register* mask,
                Site site)
{
    begin(name, site);
    Lanes result;
    for (unsigned bit = 0; bit < kBytes; bit++) {
        const uint8_t x = a.data[bit], y = b.data[bit];
        const uint8_t dominant = op == Op::Or;
        const bool decided = (op == Op::And || op == Op::Or) &&
                             ((x == dominant && !a.undefined[bit]) || (y == dominant && !b.undefined[bit]));
        result.data[bit] = op == Op::And   ? x & y
                           : op == Op::Or  ? x | y
                           : op == Op::Xor ? x ^ y
                           : op == Op::Not ? !x
                                           : x;
        result.undefined[bit] = decided ? 0 : a.undefined[bit] | b.undefined[bit];
    }
    write_masked(bits(dst), result, mask, false, issue_mask({{a.producer, b.producer, mask ? mask->producer : 0}}));
}

void select_masks(const char* name, Register& dst, const Register& a, const Register& b, const Register& mask,
                  Site site)
{
    begin(name, site);
    Lanes chosen(bits(a));
    Register result = b;
    write_masked(bits(result), chosen, &mask, true, issue_mask({{a.producer, b.producer, mask.producer}}));
    dst = result;
}

void interleave_masks(const char* name, bool inverse, unsigned stride, Register& dst0, Register& dst1,
                      const Register& src0, const Register& src1, Site site)
{
    begin(name, site);
    Lanes result[2];
    interleave_lanes(inverse, stride, kBytes, result, {Lanes(bits(src0)), Lanes(bits(src1))});
    const trace::Value value = issue_mask({{src0.producer, src1.producer}});
    write(bits(dst0), result[0], value);
    write(bits(dst1), result[1], value);
}

void pack_mask(const char* name, bool inverse, bool upper, Register& dst, const Register& src, Site site)
{
    begin(name, site);
    const Lanes source(bits(src));
    Lanes result = Lanes::zeros();
    for (unsigned i = 0; i < kBytes / 2; i++) {
        const unsigned packed = upper * kBytes / 2 + i;
        result.copy(inverse ? 2 * i : packed, source, inverse ? packed : 2 * i, 1);
    }
    write(bits(dst), result, issue_mask({{src.producer}}));
}

}  // namespace kl::reg
