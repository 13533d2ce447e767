// Normalisation.
#include "kernlint/tensor_ops/normalize.h"
#include "ops/row.h"
#include "ops/tensor_scratch.h"

namespace kl::tensor {

void normalize(const char* name, const Normalization& job, const UbRef& scratch, Site site)
{
    const Composite steps;
    begin_aligned(name, {&job.dst, &job.src, &job.gamma, &job.beta}, site);
    const size_t length = job.shape.rLength;
    for (size_t row = 0; row < job.shape.aLength; row++) {
        const size_t first = row * job.shape.rLengthWithPadding;
        Row x(job.src, first, length);
        if (present(job.addend)) x = x * job.weight + Row(job.addend, first, length);
        const Row mean = present(job.given.mean) ? Row(job.given.mean, row, 1)
                         : job.centres           ? x.sum() / float(length)
                                                 : 0;
        const Row centred = job.centres ? x - mean : x;
        const Row variance =
            present(job.given.mean) ? Row(job.given.variance, row, 1) : (centred * centred).sum() / float(length);
        const Row rstd = (variance + job.epsilon).apply(Op::Rsqrt);
        Row result = centred * rstd;
        if (present(job.gamma)) result = result * Row(job.gamma, 0, length);
        if (present(job.beta)) result = result + Row(job.beta, 0, length);
        result.store(job.dst, first, length);
        mean.store(job.found.mean, row, 1);
        variance.store(job.found.variance, row, 1);
        rstd.store(job.rstd, row, 1);
    }
    use_scratch(scratch, kBlockBytes, {job.dst, length * element_size(job.dst)}, {});
}

void normalize_groups(const Normalization& job, const GroupNormTiling& shape, const UbRef& scratch, Site site)
{
    const Composite steps;
    begin_aligned("GroupNorm", {&job.dst, &job.src, &job.gamma, &job.beta}, site);
    const float count = float(shape.d) * float(shape.hw);
    for (size_t group = 0; group < size_t{shape.n} * shape.g; group++) {
        const auto start = [&](size_t channel) { return (group * shape.d + channel) * shape.hwAlignSize; };
        std::vector<Row> channels;
        Row total = 0, squares = 0;
        for (size_t i = 0; i < shape.d; i++) total = total + channels.emplace_back(job.src, start(i), shape.hw).sum();
        const Row mean = total / count;
        for (Row& channel : channels) {
            channel = channel - mean;
            squares = squares + (channel * channel).sum();
        }
        const Row variance = squares / count, rstd = (variance + job.epsilon).apply(Op::Rsqrt);
        for (size_t i = 0; i < shape.d; i++) {
            const size_t weight = group % shape.g * shape.d + i;
            (channels[i] * (rstd * Row(job.gamma, weight, 1)) + Row(job.beta, weight, 1))
                .store(job.dst, start(i), shape.hw);
        }
        mean.store(job.found.mean, group, 1);
        variance.store(job.found.variance, group, 1);
    }
    use_scratch(scratch, kBlockBytes, {job.dst, size_t{shape.hw} * element_size(job.dst)}, {});
}

void weight_gradients(const Operand& of_gamma, const Operand& of_beta, const Operand& normalized,
                      const Operand& gradient, AscendC::NormalizePara shape, Site site)
{
    const Composite steps;
    begin_aligned("LayerNormGradBeta", {&of_gamma, &of_beta, &normalized, &gradient}, site);
    Row products = 0, sums = 0;
    for (size_t row = 0; row < shape.aLength; row++) {
        const Row slope(gradient, row * shape.rLengthWithPadding, shape.rLength);
        products = products + slope * Row(normalized, row * shape.rLengthWithPadding, shape.rLength);
        sums = sums + slope;
    }
    products.store(of_gamma, 0, shape.rLength);
    sums.store(of_beta, 0, shape.rLength);
}

void welford_update(const Moments& out, const Moments& in, const Operand& src, AscendC::WelfordUpdateParam shape,
                    bool copies_rest, Site site)
{
    const Composite steps;
    begin_aligned("WelfordUpdate", {&out.mean, &out.variance, &in.mean, &in.variance, &src}, site);
    const size_t length = shape.abComputeLength,
                 rest = copies_rest && shape.abLength > length ? shape.abLength - length : 0;
    const Row x(src, 0, length), mean(in.mean, 0, length), change = x - mean, updated = mean + change * shape.nRec;
    (Row(in.variance, 0, length) + change * (x - updated)).store(out.variance, 0, length);
    updated.store(out.mean, 0, length);
    Row(in.mean, length, rest).store(out.mean, length, rest);
    Row(in.variance, length, rest).store(out.variance, length, rest);
}

void welford_finalize(const Moments& out, const Moments& in, const Operand& counts, AscendC::WelfordFinalizePara shape,
                      bool corrected, Site site)
{
    const Composite steps;
    begin_aligned("WelfordFinalize", {&out.mean, &out.variance, &in.mean, &in.variance}, site);
    const size_t length = shape.abLength;
    const bool even = !present(counts) && (shape.tailCountLength == 0 || shape.tailCount == 0);
    const Row weights = present(counts) ? Row(counts, 0, length)
                        : even
                            ? Row(float(shape.rnLength))
                            : Row::steps(float(shape.headCount), shape.headCountLength, float(shape.tailCount), length);
    const Row means(in.mean, 0, length);
    const Row mean = even ? means.sum() * shape.abRec : (means * weights).sum() * shape.rRec;
    const Row apart = means - mean;
    const Row squares = (Row(in.variance, 0, length) + apart * apart * weights).sum();
    mean.store(out.mean, 0, 1);
    (squares * (corrected ? shape.rRecWithCorrection : shape.rRec)).store(out.variance, 0, 1);
}

}  // namespace kl::tensor
