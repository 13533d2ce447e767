// Quantisation and its inverses.
#include "kernlint/tensor_ops/quantize.h"
#include "ops/row.h"

namespace kl::tensor {
namespace {

using AscendC::QuantizePolicy;

// Each patch of `patch_rows` by `patch_columns` elements has one scale and one offset.
struct Patches {
    size_t rows, columns, patch_rows, patch_columns;
    size_t src_pitch = columns, dst_pitch = columns;

    Row factors(const Operand& operand, size_t row) const
    {
        const size_t across = (columns + patch_columns - 1) / patch_columns;
        return Row(operand, row / patch_rows * across, across).stretched(patch_columns, columns);
    }
};

Patches patches_of(QuantizePolicy policy, int32_t grouped_axis, AscendC::QuantizeParams shape)
{
    const auto [m, n, group] = shape;
    switch (policy) {
    case QuantizePolicy::PER_TENSOR: return {m, n, m, n};
    case QuantizePolicy::PER_CHANNEL: return {m, n, m, 1};
    case QuantizePolicy::PER_TOKEN: return {m, n, 1, n};
    default: return grouped_axis == 0 ? Patches{m, n, group, 1} : Patches{m, n, 1, group};
    }
}

struct Formula {
    bool offset_first;
    Type precision = Type::F32;  // of every step
    RoundMode mode = RoundMode::CAST_RINT;
};

void rescale(const char* name, const Rescaling& job, const Patches& patches, Formula formula, Site site)
{
    const Composite steps;
    begin_aligned(name, {&job.dst, &job.src, &job.scale, &job.offset}, site);
    if (patches.rows == 0 || patches.columns == 0) return;
    if (patches.patch_rows == 0 || patches.patch_columns == 0)
        return Report(Fault::InvalidArgument, "is given groups of no elements");
    const auto rounded = [&](const Row& row) { return row.rounded_to(formula.precision); };
    for (size_t row = 0; row < patches.rows; row++) {
        Row x = rounded(Row(job.src, row * patches.src_pitch, patches.columns));
        if (formula.offset_first && present(job.offset)) x = rounded(x + rounded(patches.factors(job.offset, row)));
        x = rounded(x * rounded(patches.factors(job.scale, row)));
        if (!formula.offset_first && present(job.offset)) x = rounded(x + rounded(patches.factors(job.offset, row)));
        x.store(job.dst, row * patches.dst_pitch, patches.columns, {formula.mode, job.dst.bits <= 8});
    }
    for (const Operand* end : {&job.src, &job.dst}) {
        if (end->type != formula.precision)
            charge(trace::Op::Cast, Type::F32, patches.rows * patches.columns * sizeof(float));
    }
}

// HiFloat8 cannot round to even.
RoundMode supported(RoundMode mode, Type to)
{
    return to == Type::HiF8 && mode != RoundMode::CAST_HYBRID ? RoundMode::CAST_ROUND : mode;
}

}  // namespace

void quantize(const Rescaling& job, const AscendC::QuantizeConfig& config, AscendC::QuantizeParams shape, Site site)
{
    const bool shifts = config.hasOffset && !is_nibble(job.dst.type);
    rescale("Quantize", {job.dst, job.src, job.scale, shifts ? job.offset : Operand()},
            patches_of(config.policy, config.kDim, shape),
            {false, Type::F32, supported(config.roundMode, job.dst.type)}, site);
}

void quantize_channels(const Rescaling& job, uint32_t channels, uint32_t count, Site site)
{
    const bool in_half = job.dst.type == Type::I8 || job.dst.type == Type::HiF8;
    const size_t rows = channels ? count / channels : 0;
    rescale("AscendQuant", job, {rows, channels, rows, 1},
            {false, in_half ? Type::F16 : Type::F32, supported(RoundMode::CAST_RINT, job.dst.type)}, site);
}

void dequantize(const char* name, const Rescaling& job, const AscendC::DequantizeConfig& config,
                AscendC::QuantizeParams shape, Site site)
{
    rescale(name, {job.dst, job.src, job.scale, config.hasOffset ? job.offset : Operand()},
            patches_of(config.policy, config.kDim, shape), {true}, site);
}

void dequantize_rows(const Rescaling& job, AscendC::DequantParams shape, AscendC::DeQuantMode mode, Site site)
{
    if (job.scale.type == Type::U64) NotSimulated("AscendDequant with a packed 64-bit scale", site);
    const uint32_t block = kBlockBytes / element_size(job.dst), used = std::min(shape.calCount, shape.n);
    const bool folds = mode == AscendC::DeQuantMode::DEQUANT_WITH_SINGLE_ROW && shape.m == 1 && used > 0 &&
                       used % block == 0 && shape.n % used == 0;
    const size_t rows = folds ? shape.n / used : shape.m, pitch = folds ? used : shape.n;
    rescale("AscendDequant", job, {rows, used, rows, 1, pitch, (pitch + block - 1) / block * block}, {true}, site);
}

void dequantize_weights(const Rescaling& job, bool transposed, uint32_t k, AscendC::AntiQuantShapeInfo shape,
                        const AscendC::ShapeInfo& of_scale, Site site)
{
    const size_t count = size_t{job.src.ub.bytes} * 8 / job.src.bits;
    const Formula formula{true, job.dst.type == Type::F16 ? Type::F16 : Type::F32};
    if (job.scale.kind == Operand::Kind::Scalar)
        return rescale("AscendAntiQuant", job, {1, count, 1, 1}, formula, site);
    const uint32_t given = transposed ? shape.scaleWidth : shape.scaleHeight;
    // Without a shape, there is one scale for each channel.
    const size_t groups = given ? given : of_scale.shapeDim > 1 ? of_scale.shape[transposed] : 1, n = k ? count / k : 0;
    const size_t group = groups ? (k + groups - 1) / groups : 0;
    rescale("AscendAntiQuant", job, transposed ? Patches{n, k, 1, group} : Patches{k, n, group, 1}, formula, site);
}

}  // namespace kl::tensor
