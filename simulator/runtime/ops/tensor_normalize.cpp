// Softmax and normalisation, each written as the vector steps that its formula takes and charged for those.
#include <cstring>

#include "kernlint/tensor_ops/normalize.h"
#include "ops/tensor_walk.h"

namespace kl::tensor {
namespace {

bool present(const Operand& operand) { return operand.kind != Operand::Kind::Absent; }

// Floats with their flags. One of length 1 stands for any length.
class Row {
public:
    Row(float value) : Row(1, {}) { std::memcpy(values_.data.data(), &value, sizeof value); }
    Row(const Operand& tensor, size_t first, size_t length) : Row(length, {})
    {
        const size_t size = element_size(tensor);
        convert(Type::F32, values_.at(), Buffer(tensor, first * size, length * size).as(tensor.type), length, {});
    }

    void store(const Operand& tensor, size_t first, size_t length) const
    {
        if (!present(tensor) || length == 0) return;
        const size_t size = element_size(tensor);
        compute(Op::Move, tensor.type, WriteUb(tensor.ub, first * size, length * size), input(), {}, {}, length, {});
    }

    Row apply(Op op, const Row& other = 0) const
    {
        Row result(length_ == 1 ? other.length_ : length_, {});
        compute(op, Type::F32, result.values_.at(), input(), other.input(), {}, result.length_, {});
        if (result.length_ > 1) charge(cost_class(op, other.length_ == 1), Type::F32, result.values_.data.size());
        return result;
    }

    Row reduced(ReduceType kind) const
    {
        const Reduction total = reduce(kind, Type::F32, input(), nullptr, length_);
        charge(cost_class(kind), Type::F32, values_.data.size());
        Row result = float_from(uint32_t(total.value.bits));
        result.values_.undefined.assign(sizeof(float), total.undefined);
        return result;
    }

    Row sum() const { return reduced(ReduceType::SUM); }
    Row operator+(const Row& other) const { return apply(Op::Add, other); }
    Row operator-(const Row& other) const { return apply(Op::Sub, other); }
    Row operator*(const Row& other) const { return apply(Op::Mul, other); }
    Row operator/(const Row& other) const { return apply(Op::Div, other); }

    // `head` for the first `head_length` elements, then `tail`.
    static Row steps(float head, size_t head_length, float tail, size_t length)
    {
        Row row(length, {});
        for (size_t i = 0; i < length; i++)
            std::memcpy(row.values_.at(i * sizeof head).data, i < head_length ? &head : &tail, sizeof head);
        return row;
    }

private:
    struct Zeros {};
    Row(size_t length, Zeros) : values_(length * sizeof(float)), length_(length) {}

    Input input() const
    {
        Input in = values_.as(Type::F32);
        in.repeated = length_ == 1;
        return in;
    }

    Buffer values_;
    size_t length_;
};

}  // namespace

void softmax(const Operand& dst, const Operand& sums, const Operand& maxima, const Operand& src,
             AscendC::SoftMaxShapeInfo shape, Site site)
{
    const Composite steps;
    begin_aligned("SoftMax", {&dst, &src}, site);
    const size_t length = shape.oriSrcK, block = present(sums) ? kBlockBytes / element_size(sums) : 0;
    for (size_t row = 0; row < shape.srcM; row++) {
        const Row x(src, row * shape.srcK, length), largest = x.reduced(ReduceType::MAX);
        const Row powers = (x - largest).apply(Op::Exp), total = powers.sum();
        (powers / total).store(dst, row * shape.srcK, length);
        total.store(sums, row * block, block);
        largest.store(maxima, row * block, block);
    }
}

void normalize(const char* name, const Normalization& job, Site site)
{
    const Composite steps;
    begin_aligned(name, {&job.dst, &job.src, &job.gamma, &job.beta}, site);
    const size_t length = job.shape.rLength;
    for (size_t row = 0; row < job.shape.aLength; row++) {
        const size_t first = row * job.shape.rLengthWithPadding;
        const Row x(job.src, first, length);
        const Row mean = present(job.given.mean) ? Row(job.given.mean, row, 1) : x.sum() / float(length);
        const Row centred = x - mean;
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
