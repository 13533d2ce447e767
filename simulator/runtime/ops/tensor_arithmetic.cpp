// Lane-wise arithmetic, casts and the high-level math functions on tensors.
#include <numeric>

#include "kernlint/tensor_ops/arithmetic.h"
#include "kernlint/tensor_ops/math.h"
#include "ops/tensor_scratch.h"

namespace kl::tensor {
namespace {

struct DequantScale {
    float value = 1;
};

bool is_scalar(const Operand& operand)
{
    return operand.kind == Operand::Kind::Scalar || operand.kind == Operand::Kind::FirstElement;
}

void compute_runs(const Walk& walk, Op op, const Operand& dst, const Operand& a, const Operand& b, const Operand& c)
{
    const bool casts = dst.type != a.type && !is_float(dst.type);
    const Rounding rounding = casts ? Rounding{RoundMode::CAST_RINT, true} : arithmetic_rounding(dst.type);
    for (const Run& run : walk.runs()) {
        const Input x = walk.read(a, run), y = walk.read(b, run), z = walk.read(c, run);
        compute(op, dst.type, walk.write(dst, run), x, y, z, run.count, rounding);
    }
}

// A kernel that knows doubles its count. One whose tensors were written with this very count does not know.
void on_half_words(const char* name, Op op, const Operand& dst, const Operand& a, const Operand& b,
                   const Extent& extent, Site site)
{
    const size_t half = 2 * extent.mask.words[0];
    const bool counts_elements =
        int64_t(half) > 0 && 2 * half <= dst.ub.bytes &&
        (WasWrittenAsOne(dst.ub, 2 * half) || WasWrittenAsOne(a.ub, 2 * half) || WasWrittenAsOne(b.ub, 2 * half));
    lanewise(name, op, dst.as(Type::U16), a.as(Type::U16), b.as(Type::U16), {}, extent, site);
    Limits::of_tensor_call().require_type(dst.type);
    if (counts_elements && half >= kBlockBytes) {
        SpoilUb(dst.ub, half, half, Fault::InvalidArgument,
                "counts 16-bit lanes on ascend910b, so it skips the second half of these 32-bit elements");
    }
}

}  // namespace

void lanewise(const char* name, Op op, const Operand& dst, const Operand& a, const Operand& b, const Operand& c,
              const Extent& extent, Site site)
{
    const Walk walk(name, extent, {&dst, &a, &b, &c}, site);
    walk.limits().require_conversion(dst.type, a.type);
    compute_runs(walk, op, dst, a, b, c);
    walk.charge(op, is_scalar(a) || is_scalar(b));
}

void binary(const char* name, Op op, Accumulate accumulate, const Operand& dst, const Operand& a, const Operand& b,
            const Extent& extent, const BinaryRepeatParams* strides, Site site)
{
    if (extent.counted && dst.bits == 32 && Limits::of_tensor_call(name).demands(Limit::HalfWordLanes))
        return on_half_words(name, op, dst, a, b, extent, site);
    const Operand out = strides ? dst.strided(strides->dstBlkStride, strides->dstRepStride) : dst;
    const Operand x = strides ? a.strided(strides->src0BlkStride, strides->src0RepStride) : a;
    const Operand y = strides ? b.strided(strides->src1BlkStride, strides->src1RepStride) : b;
    if (accumulate == Accumulate::AsFactor)
        lanewise(name, op, out, out, x, y, extent, site);
    else
        lanewise(name, op, out, x, y, accumulate == Accumulate::AsAddend ? out : Operand(), extent, site);
}

void with_scalar(const char* name, Op op, const Operand& dst, const Operand& a, const Operand& b, int scalar_index,
                 const Extent& extent, const UnaryRepeatParams* strides, Site site)
{
    const Operand out = strides ? dst.strided(strides->dstBlkStride, strides->dstRepStride) : dst;
    Operand sources[] = {a, b};
    if (a.kind == b.kind) sources[scalar_index] = sources[scalar_index].first_element();
    for (Operand& source : sources)
        source = strides ? source.strided(strides->srcBlkStride, strides->srcRepStride) : source;
    lanewise(name, op, out, sources[0], sources[1], op == Op::MulAdd ? out : Operand(), extent, site);
}

void cast(const Operand& dst, const Operand& src, RoundMode mode, const Extent& extent,
          const UnaryRepeatParams* strides, Site site)
{
    const Operand out = strides ? dst.strided(strides->dstBlkStride, strides->dstRepStride) : dst;
    const Operand in = strides ? src.strided(strides->srcBlkStride, strides->srcRepStride) : src;
    const Walk walk("Cast", extent, {&out, &in}, site);
    // A cast of a tensor onto itself, as generic code has, needs no instruction.
    if (dst.type != src.type || dst.ub.address != src.ub.address || mode != RoundMode::CAST_NONE)
        walk.limits().require_conversion(dst.type, src.type, mode);
    if ((dst.bits == 4 || src.bits == 4) && !extent.mask.bitwise && extent.sets_mask && extent.mask.words[0] % 2)
        Report(Fault::InvalidArgument, "converts 4-bit elements in pairs, but is given an odd number");
    const Rounding rounding{mode, cast_saturates(dst.type)};
    const bool dequantizes = src.type == Type::I32 && dst.type == Type::F16;
    const Scalar scale = Scalar::of(dequantizes ? PerCore<DequantScale>().value : 1.0f);
    for (const Run& run : walk.runs()) {
        const Input all = walk.read(in, run);
        const Bytes results = walk.write(out, run);
        // A repeat at a time, so that a cast in place overwrites its source as it does on the device.
        for (size_t done = 0; done < run.count; done += walk.lanes()) {
            const size_t count = std::min<size_t>(walk.lanes(), run.count - done), at = done * src.bits / 8;
            const Input from(src.type, all.data + at, all.undefined + at);
            const Bytes to = advanced(results, done * dst.bits / 8);
            if (dequantizes)
                compute(Op::Mul, dst.type, to, from, {Type::F32, scale}, {}, count,
                        {RoundMode::CAST_RINT, rounding.saturate});
            else if (dst.type == src.type && mode != RoundMode::CAST_NONE && is_float(dst.type))
                compute(rounding_op(mode), dst.type, to, from, {}, {}, count, {});
            else
                convert(dst.type, to, from, count, rounding);
        }
    }
    walk.charge(is_float(dst.type) ? trace::Op::Cast : trace::Op::CastToInt);
}

void multiply_wide(const Operand& low, const Operand& high, const Operand& a, const Operand& b, uint32_t count,
                   Site site)
{
    const Walk walk("Mull", first(count), {&low, &a, &b}, site);
    for (const Run& run : walk.runs()) {
        const Input x = walk.read(a, run), y = walk.read(b, run);
        Buffer upper(run.count * element_size(high));
        compute(Op::MulHigh, high.type, upper.at(), x, y, {}, run.count, {});
        compute(Op::Mul, low.type, walk.write(low, run), x, y, {}, run.count, {});
        upper.store(high, walk.offset(high, run));
    }
    walk.charge(trace::Op::Mul);
}

void set_dequant_scale(float scale, Site site)
{
    PerCore<DequantScale>().value = scale;
    trace::Scalar(trace::ScalarOp::Arithmetic, site);
}

void count_up(const char* name, const Operand& dst, const Operand& start, const Operand& step, const Extent& extent,
              Site site)
{
    const Composite steps;
    const Walk walk(name, extent, {&dst}, site);
    for (const Run& run : walk.runs()) {
        std::vector<int32_t> positions(run.count), defined(run.count);
        std::iota(positions.begin(), positions.end(), int32_t(walk.element(run)));
        const Input position(Type::I32, reinterpret_cast<uint8_t*>(positions.data()),
                             reinterpret_cast<uint8_t*>(defined.data()));
        compute(Op::MulAdd, dst.type, walk.write(dst, run), walk.read(step, run), position, walk.read(start, run),
                run.count, {});
    }
    walk.charge(trace::Op::AddScalar);
}

void composite(const char* name, Op op, const Operand& dst, const Operand& a, const Operand& b, uint32_t count,
               const UbRef& scratch, Site site)
{
    const Composite steps;
    const Walk walk(name, first(count), {&dst, &a, &b}, site);
    compute_runs(walk, op, dst, a, b, op == Op::MulAdd ? dst : Operand());
    const size_t bytes = size_t{count} * element_size(dst);
    use_scratch(scratch, bytes, {dst, bytes}, {{a, bytes}, {b, bytes}});
    walk.charge(op, is_scalar(b));
}

void gated(const char* name, Op activation, const Operand& dst, const Operand& a, const Operand& b, float beta,
           uint32_t count, Site site)
{
    const Composite steps;
    const Walk walk(name, first(count), {&dst, &a, &b}, site);
    for (const Run& run : walk.runs()) {
        Buffer gate(run.count * sizeof(float));
        compute(activation, Type::F32, gate.at(), walk.read(b, run), {Type::F32, Scalar::of(beta)}, {}, run.count, {});
        const Input value = walk.read(a, run);
        compute(Op::Mul, dst.type, walk.write(dst, run), value, gate.as(Type::F32), {}, run.count, {});
    }
    walk.charge(activation, false);
    walk.charge(trace::Op::Mul);
}

}  // namespace kl::tensor
