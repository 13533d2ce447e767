// Softmax and its relatives.
#include <cstring>

#include "kernlint/tensor_ops/softmax.h"
#include "ops/row.h"
#include "ops/tensor_scratch.h"

namespace kl::tensor {
namespace {

class Layout {
public:
    Layout(const SoftmaxRows& given, const Operand& src)
        : rows(given.shape.srcM),
          pitch_(given.shape.srcK),
          length_(given.shape.oriSrcK),
          spreads_(given.config.mode == AscendC::SoftmaxMode::SOFTMAX_NORMAL),
          scratch_(given.scratch)
    {
        if (given.fractal) unsupported("in the NZ format");
        if (rows == 0 || pitch_ == 0) take_shape(given.of_source);
        if (given.config.oriSrcM && given.config.oriSrcK) length_ = given.config.oriSrcK;
        if (length_ == 0) rows = 0;
        Limits::of_tensor_call().require_block_rows(rows, pitch_ * element_size(src));
    }

    // How much scratch it fills depends on its tiling, so only the first block is sure to go.
    void finish(const Operand& dst, const Operand& src) const
    {
        use_scratch(scratch_, rows ? kBlockBytes : 0, {dst, kBlockBytes}, {{src, kBlockBytes}});
    }

    Row read(const Operand& tensor, size_t row) const { return {tensor, row * pitch_, length_}; }
    void write(const Row& values, const Operand& tensor, size_t row) const
    {
        values.store(tensor, row * pitch_, length_);
    }
    Row read_total(const Operand& tensor, size_t row) const { return {tensor, row * width(tensor), 1}; }
    void write_total(const Row& value, const Operand& tensor, size_t row) const
    {
        if (present(tensor)) value.store(tensor, row * width(tensor), width(tensor));
    }

    size_t width(const Operand& totals) const { return spreads_ ? kBlockBytes / element_size(totals) : 1; }

    size_t rows;

private:
    void take_shape(const AscendC::ShapeInfo& info)
    {
        if (info.shapeDim == 0) return Report(Fault::InvalidArgument, "is given no shape, and its source has none");
        rows = 1;
        for (unsigned axis = 0; axis + 1 < info.shapeDim; axis++) rows *= info.shape[axis];
        pitch_ = info.shape[info.shapeDim - 1];
        length_ = info.originalShapeDim ? info.originalShape[info.originalShapeDim - 1] : pitch_;
    }

    size_t pitch_, length_;
    bool spreads_;
    UbRef scratch_;
};

}  // namespace

void softmax(bool logarithm, const Operand& dst, const SoftmaxTotals& found, const Operand& src,
             const SoftmaxRows& rows, Site site)
{
    const Composite steps;
    begin_aligned(logarithm ? "LogSoftMax" : "SoftMax", {&dst, &src}, site);
    const Layout layout(rows, src);
    for (size_t row = 0; row < layout.rows; row++) {
        const Row x = layout.read(src, row), largest = x.reduced(ReduceType::MAX);
        const Row powers = (x - largest).apply(Op::Exp), total = powers.sum(), shares = powers / total;
        layout.write(logarithm ? shares.apply(Op::Log10) : shares, dst, row);  // the vendor's is to base 10
        layout.write_total(total, found.sums, row);
        layout.write_total(largest, found.maxima, row);
    }
    layout.finish(dst, src);
}

void simple_softmax(const Operand& dst, const SoftmaxTotals& given, const Operand& src, const SoftmaxRows& rows,
                    Site site)
{
    const Composite steps;
    begin_aligned("SimpleSoftMax", {&dst, &src, &given.sums, &given.maxima}, site);
    const Layout layout(rows, src);
    for (size_t row = 0; row < layout.rows; row++) {
        const Row powers = (layout.read(src, row) - layout.read_total(given.maxima, row)).apply(Op::Exp);
        layout.write(powers / layout.read_total(given.sums, row), dst, row);
    }
    layout.finish(dst, src);
}

void flash_softmax(const Operand& dst, const SoftmaxTotals& found, const Operand& src, const Operand& rescaling,
                   const SoftmaxTotals& earlier, const SoftmaxRows& rows, Site site)
{
    const Composite steps;
    begin_aligned("SoftmaxFlashV2", {&dst, &src, &found.sums, &found.maxima}, site);
    const Layout layout(rows, src);
    for (size_t row = 0; row < layout.rows; row++) {
        const Row x = layout.read(src, row);
        Row largest = x.reduced(ReduceType::MAX), carried = 0;
        if (present(earlier.maxima)) {
            const Row before = layout.read_total(earlier.maxima, row);
            largest = largest.apply(Op::Max, before);
            const Row factor = (before - largest).apply(Op::Exp);
            carried = factor * layout.read_total(earlier.sums, row);
            layout.write_total(factor, rescaling, row);
        }
        const Row powers = (x - largest).apply(Op::Exp);
        layout.write(powers, dst, row);
        layout.write_total(carried + powers.sum(), found.sums, row);
        layout.write_total(largest, found.maxima, row);
    }
    layout.finish(dst, src);
}

void softmax_gradient(const Operand& dst, const Operand& gradient, const Operand& src, bool only_sums,
                      const SoftmaxRows& rows, Site site)
{
    const Composite steps;
    begin_aligned("SoftmaxGrad", {&dst, &gradient, &src}, site);
    const Layout layout(rows, src);
    for (size_t row = 0; row < layout.rows; row++) {
        const Row x = layout.read(src, row), slope = layout.read(gradient, row), total = (slope * x).sum();
        if (only_sums)
            layout.write_total(total, dst, row);
        else
            layout.write((slope - total) * x, dst, row);
    }
    layout.finish(dst, src);
}

bool replace_rows(const Operand& results, const Operand& maxima, uint32_t from, const Operand& to,
                  const SoftmaxRows& rows, Site site)
{
    const Composite steps;
    begin_aligned("AdjustSoftMaxRes", {&results, &maxima}, site);
    const Layout layout(rows, results);
    const size_t size = element_size(maxima);
    bool found = false;
    for (size_t row = 0; row < layout.rows; row++) {
        if (std::memcmp(ReadUb(maxima.ub, row * layout.width(maxima) * size, size).data, &from, size) != 0) continue;
        layout.write(Row(to, 0, 1), results, row);
        found = true;
    }
    charge(trace::Op::Compare, maxima.type, layout.rows * kBlockBytes);
    EndOnScalarUnit(false);
    return found;
}

}  // namespace kl::tensor
