// Moving lanes about within registers.
#include "ops/reg_lanes.h"

namespace kl::reg {

void broadcast_lane(Ref dst, Ref src, bool highest, const Register& mask, bool merging, Site site)
{
    begin("Duplicate", site);
    const Lanes source(src);
    Input lane = source.as(src.type).from(highest ? src.lanes() - 1 : 0);
    lane.repeated = true;
    Lanes result;
    compute(Op::Move, dst.type, result.at(), lane, {}, {}, dst.lanes(), {});
    const trace::Sources sources{{producer(src), mask.producer, merging ? producer(dst) : 0}};
    write_masked(dst, result, &mask, merging, issue(trace::Op::Duplicate, dst.type, sources));
}

void arange(Ref dst, const Operand& first, bool descending, Site site)
{
    begin("Arange", dst.type, site);
    const unsigned lanes = dst.lanes();
    Lanes steps = Lanes::zeros(), result;
    for (unsigned lane = 0; lane < lanes; lane++) steps.data[lane] = uint8_t(descending ? lanes - 1 - lane : lane);
    compute(Op::Add, dst.type, result.at(), Input(dst.type, first.scalar), steps.as(Type::U8), {}, lanes, {});
    write(dst, result, issue(trace::Op::Duplicate, dst.type, {}));
}

void interleave(const char* name, bool inverse, Ref dst0, Ref dst1, Ref src0, Ref src1, Site site)
{
    begin(name, site);
    Lanes result[2];
    interleave_lanes(inverse, src0.size, kBytes * src0.count, result, {Lanes(src0), Lanes(src1)});
    const trace::Value value = issue(trace::Op::Shuffle, src0.type, {{producer(src0), producer(src1)}});
    write(dst0, result[0], value);
    write(dst1, result[1], value);
}

void pack(Ref dst, Ref src, bool upper, Site site)
{
    begin("Pack", src.type, site);
    const Lanes source(src);
    Lanes result = Lanes::zeros();
    const unsigned half = src.size / 2, lanes = src.lanes();
    for (unsigned lane = 0; lane < lanes; lane++)
        result.copy((upper * lanes + lane) * half, source, lane * src.size, half);
    write(dst, result, issue(trace::Op::Shuffle, src.type, {{producer(src)}}));
}

void unpack(Ref dst, Ref src, bool upper, Site site)
{
    begin("UnPack", src.type, site);
    if (is_float(dst.type) || is_float(src.type)) unsupported("on floating-point lanes");
    const Lanes source(src);
    Lanes result;
    convert(dst.type, result.at(), source.as(src.type).from(upper * dst.lanes()), dst.lanes(), {});
    write(dst, result, issue(trace::Op::Shuffle, dst.type, {{producer(src)}}));
}

void squeeze(const char* name, Ref dst, Ref src, const Register& mask, bool counted, Site site)
{
    begin(name, src.type, site);
    const Lanes source(src);
    Lanes result = Lanes::zeros();
    unsigned kept = 0;
    for (unsigned lane = 0, bit = 0; bit < kBytes; lane++, bit += src.mask_stride()) {
        if (!mask.data[bit]) continue;
        result.copy(kept, source, lane * src.size, src.size);
        result.flag(kept, src.size, mask.undefined[bit]);
        kept += src.size;
    }
    if (counted) squeezed_bytes() += last_squeeze() = kept;
    write(dst, result, issue(trace::Op::Shuffle, src.type, {{producer(src), mask.producer}}));
}

void prefix_count(const char* name, Ref dst, const Register& mask, Site site)
{
    begin(name, dst.type, site);
    Lanes result;
    uint64_t count = 0;
    uint8_t unknown = 0;
    for (unsigned at = 0, bit = 0; bit < kBytes; at += dst.size, bit += dst.mask_stride()) {
        std::memcpy(result.data + at, &count, dst.size);
        std::memset(result.undefined + at, unknown, dst.size);
        count += mask.data[bit];
        unknown |= mask.undefined[bit];
    }
    write(dst, result, issue(trace::Op::Shuffle, dst.type, {{mask.producer}}));
}

void permute(Ref dst, Ref src, Ref index, Site site)
{
    begin("Gather", site);
    const Lanes source(src), indices(index);
    Lanes result;
    for (unsigned lane = 0, lanes = dst.lanes(); lane < lanes; lane++) {
        result.copy(lane * dst.size, source, indices.unsigned_lane(lane, index.size) % lanes * dst.size, dst.size);
        result.flag(lane * dst.size, dst.size, indices.as(index.type).flags(lane));
    }
    write(dst, result, issue(trace::Op::Shuffle, dst.type, {{producer(src), producer(index)}}));
}

void histogram(Ref dst, Ref src, unsigned part, bool cumulative, const Register& mask, Site site)
{
    begin("Histograms", src.type, site);
    const Lanes source(src);
    uint16_t counts[256] = {};
    uint8_t unknown = 0;
    for (unsigned lane = 0; lane < kBytes; lane++) {
        counts[source.data[lane]] += mask.data[lane];
        unknown |= mask.data[lane] ? source.undefined[lane] : 0;
    }
    for (unsigned value = 1; cumulative && value < 256; value++) counts[value] += counts[value - 1];
    Lanes result(dst), added;
    std::memcpy(added.data, counts + 128 * part, kBytes);
    std::memset(added.undefined, unknown, kBytes);
    compute(Op::Add, Type::U16, result.at(), result.as(Type::U16), added.as(Type::U16), {}, 128, {});
    write(dst, result, issue(trace::Op::ReduceSum, dst.type, {{producer(dst), producer(src), mask.producer}}));
}

}  // namespace kl::reg
