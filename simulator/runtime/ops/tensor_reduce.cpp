// Reductions on tensors, which add in the order that each chip does.
#include <cstring>

#include "kernlint/tensor_ops/reduce.h"
#include "ops/row.h"
#include "ops/tensor_scratch.h"

namespace kl::tensor {
namespace {

const Operand kNone;

// The lanes of one repeat, side by side.
struct Repeat {
    uint8_t data[kVectorBytes] = {}, undefined[kVectorBytes] = {}, active[kVectorBytes] = {};
    Type type;

    Repeat(const Walk& walk, const Operand& src, size_t repeat) : type(src.type)
    {
        const unsigned size = element_size(src);
        for (const Run& run : walk.runs_of(repeat)) {
            copy_bytes(advanced({data, undefined}, run.lane * size), walk.read(src, run), run.count * size);
            std::memset(active + run.lane, 1, run.count);
        }
    }

    Input lanes() const { return {type, data, undefined}; }
    Reduction reduce(ReduceType kind, Type result, unsigned first, unsigned count) const
    {
        return kl::reduce(kind, result, lanes().from(first), active + first, count);
    }
};

void put(Bytes out, const void* value, unsigned size, uint8_t flags)
{
    std::memcpy(out.data, value, size);
    std::memset(out.undefined, flags, size);
}

void put_result(const Operand& dst, size_t offset, const Reduction& result, ReduceOrder order)
{
    const unsigned size = element_size(dst);
    const uint64_t index = result.index;
    if (order == ReduceOrder::ORDER_ONLY_INDEX) return put(WriteUb(dst.ub, offset, 4), &index, 4, result.undefined);
    if (order == ReduceOrder::ORDER_ONLY_VALUE)
        return put(WriteUb(dst.ub, offset, size), &result.value, size, result.undefined);
    const Bytes out = WriteUb(dst.ub, offset, 2 * size);
    const bool index_first = order == ReduceOrder::ORDER_INDEX_VALUE;
    put(advanced(out, index_first * size), &result.value, size, result.undefined);
    put(advanced(out, !index_first * size), &index, size, result.undefined);
}

// The results of single repeats, and their reduction in turn.
class Partials {
public:
    Partials(ReduceType kind, Type type, size_t count) : kind_(kind), type_(type), values_(count * size_of(type)) {}

    void add(const Reduction& result, unsigned lanes)
    {
        put(values_.at(indices_.size() * size_of(type_)), &result.value, size_of(type_), result.undefined);
        indices_.push_back(uint32_t(indices_.size() * lanes + result.index));
    }

    Reduction finish(bool in_sequence)
    {
        for (size_t i = 1; in_sequence && i < indices_.size(); i++) {
            compute(Op::Add, type_, values_.at(), values_.as(type_), values_.as(type_).from(i), {}, 1,
                    arithmetic_rounding(type_));
        }
        Reduction total = reduce(kind_, type_, values_.as(type_), nullptr, in_sequence ? 1 : indices_.size());
        total.index = indices_[total.index];
        return total;
    }

private:
    ReduceType kind_;
    Type type_;
    Buffer values_;
    std::vector<uint32_t> indices_;
};

Reduction sum_lanewise_first(const Walk& walk, const Operand& src)
{
    Repeat total(walk, src, 0);
    for (size_t repeat = 1; repeat < walk.repeats(); repeat++) {
        compute(Op::Add, src.type, {total.data, total.undefined}, total.lanes(), Repeat(walk, src, repeat).lanes(), {},
                walk.lanes(), {});
    }
    return total.reduce(ReduceType::SUM, src.type, 0, walk.lanes());
}

// How much of its work tensor a reduction fills with the results of single repeats.
size_t work_bytes(const Walk& walk, ReduceType kind, const Operand& src, const Extent& extent)
{
    const size_t size = element_size(src), repeats = walk.repeats();
    if (!walk.limits().demands(Limit::WritesScratch) || size == sizeof(uint64_t)) return 0;
    if (kind != ReduceType::SUM)
        return 2 * size * (extent.counted ? std::max<size_t>(1, extent.mask.words[0] / walk.lanes()) : repeats);
    if (Architecture() == 2201) return extent.counted ? 0 : size * repeats;
    return repeats > (extent.counted ? 4 : 1) ? size * repeats : 0;
}

}  // namespace

void reduce_all(const char* name, ReduceType kind, const Operand& dst, const Operand& src, const UbRef& work,
                const Extent& extent, bool with_index, Site site)
{
    const Composite steps;
    const Walk walk(name, extent, {&kNone, &src}, site);
    if (walk.repeats() == 0) return;
    const bool counted_sum = kind == ReduceType::SUM && extent.counted, old_chip = Architecture() == 2201;
    Reduction& result = PerCore<Reduction>();
    if (counted_sum && !old_chip && walk.repeats() > 1 && walk.repeats() <= 4) {
        result = sum_lanewise_first(walk, src);
        walk.charge(trace::Op::Add);
    } else {
        Partials partials(kind, src.type, walk.repeats());
        for (size_t repeat = 0; repeat < walk.repeats(); repeat++) {
            partials.add(Repeat(walk, src, repeat).reduce(kind, src.type, 0, walk.lanes()), walk.lanes());
        }
        result = partials.finish(counted_sum && old_chip);
        walk.charge(cost_class(kind));
    }
    if (walk.repeats() > 1) charge(cost_class(kind), src.type, walk.repeats() * element_size(src));
    const unsigned result_bytes = element_size(dst) * (1 + with_index);
    RequireAligned(dst.ub.address, "dst", element_size(dst));
    if (const size_t bytes = work_bytes(walk, kind, src, extent)) {
        RequireAligned(work.address, "sharedTmpBuffer");
        spoil_scratch(work, bytes, {dst, result_bytes});
    }
    put_result(dst, 0, result, with_index ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE);
    // On the 910B, only a sum of more repeats than there are lanes ends with a vector instruction.
    const bool ends_on_scalar = old_chip ? kind != ReduceType::SUM || counted_sum || walk.repeats() <= walk.lanes()
                                         : counted_sum && is_float(src.type);
    if (!ends_on_scalar) return;
    trace::Wait(trace::Pipe::Scalar, trace::Signal(trace::Pipe::Vector, site), site);
    EndOnScalarUnit(old_chip);
}

void reduce_groups(const char* name, ReduceType kind, Group group, const Operand& dst, uint32_t dst_stride,
                   const Operand& src, const Extent& extent, ReduceOrder order, Site site)
{
    const Walk walk(name, extent, {&kNone, &src}, site);
    if (kind == ReduceType::SUM || group != Group::Repeat) order = ReduceOrder::ORDER_ONLY_VALUE;
    const unsigned width = group == Group::Repeat ? walk.lanes() : group == Group::Block ? walk.lanes() / 8 : 2;
    const unsigned groups = walk.lanes() / width;
    const unsigned size = order == ReduceOrder::ORDER_ONLY_INDEX
                              ? 4
                              : element_size(dst) * (order == ReduceOrder::ORDER_ONLY_VALUE ? 1 : 2);
    RequireAligned(dst.ub.address, "dst", std::min(groups * size, kBlockBytes));

    Partials partials(kind, dst.type, walk.repeats());
    for (size_t repeat = 0; repeat < walk.repeats(); repeat++) {
        const Repeat lanes(walk, src, repeat);
        for (unsigned i = 0; i < groups; i++) {
            // The 910B writes nothing for a block or a repeat without an enabled lane.
            const bool skipped =
                Architecture() == 2201 && group != Group::Pair && !any_set(lanes.active + i * width, width);
            const Reduction result = lanes.reduce(kind, dst.type, i * width, width);
            if (!skipped) put_result(dst, (repeat * dst_stride * groups + i) * size, result, order);
            if (group == Group::Repeat) partials.add(result, walk.lanes());
        }
    }
    if (group == Group::Repeat && walk.repeats() > 0) PerCore<Reduction>() = partials.finish(kind == ReduceType::SUM);
    walk.charge(group == Group::Repeat ? cost_class(kind) : trace::Op::BlockReduce);
}

void reduce_matrix(const char* name, ReduceType kind, bool mean, bool each_row, const Operand& dst, const Operand& src,
                   Matrix shape, Site site)
{
    const Composite steps;
    begin_aligned(name, {&kNone, &src}, site).require_block_rows(shape.rows, size_t{shape.pitch} * element_size(src));
    if (shape.rows == 0 || shape.columns == 0) return;
    const size_t size = element_size(src), bytes = ((shape.rows - 1) * size_t{shape.pitch} + shape.columns) * size;
    const Input matrix(src.type, ReadUb(src.ub, 0, bytes));
    const size_t results = each_row ? shape.rows : shape.columns, length = each_row ? shape.columns : shape.rows;
    Buffer line(length * size), out(results * size);
    for (size_t i = 0; i < results; i++) {
        for (size_t j = 0; !each_row && j < length; j++)
            copy_bytes(line.at(j * size), matrix.from(j * shape.pitch + i), size);
        const Reduction result =
            reduce(kind, src.type, each_row ? matrix.from(i * shape.pitch) : line.as(src.type), nullptr, length);
        put(out.at(i * size), &result.value, unsigned(size), result.undefined);
    }
    if (mean)
        compute(Op::Div, dst.type, out.at(), out.as(dst.type), {Type::F32, Scalar::of(float(length))}, {}, results, {});
    out.store(dst);
    // The 910B folds rows that are longer than a repeat in its scratch space.
    if (Architecture() == 2201 && each_row && length * size > kVectorBytes)
        use_scratch(shape.scratch, kBlockBytes, {dst, results * size}, {});
    charge(kind == ReduceType::SUM ? trace::Op::Add : trace::Op::Max, src.type, bytes);
    if (each_row) charge(cost_class(kind), src.type, shape.rows * size_t{kVectorBytes});
}

void multiply_matrix(bool each_row, const Operand& dst, const Operand& src, Matrix shape, Site site)
{
    const Composite steps;
    begin_aligned("ReduceProd", {&kNone, &src}, site);
    if (shape.rows == 0 || shape.columns == 0) return;
    Row products = 1;
    for (size_t row = 0; row < shape.rows; row++) {
        const Row x(src, row * shape.pitch, shape.columns);
        if (each_row)
            x.scanned(Op::Mul).last().store(dst, row, 1);
        else
            products = products * x;
    }
    if (!each_row) products.store(dst, 0, shape.columns);
}

void running_sums(bool each_row, const Operand& dst, const Operand& last_row, const Operand& src, Matrix shape,
                  Site site)
{
    const Composite steps;
    const size_t row_bytes = size_t{shape.columns} * element_size(src), bytes = shape.rows * row_bytes;
    // Even a single row is moved in whole blocks.
    begin_aligned("CumSum", {&dst, &last_row, &src}, site).require_block_rows(shape.rows + 1, row_bytes);
    Row sums = 0;
    for (size_t row = 0; row < shape.rows; row++) {
        const Row x(src, row * shape.pitch, shape.columns);
        sums = each_row ? x.scanned(Op::Add) : sums + x;
        sums.store(dst, row * shape.pitch, shape.columns);
    }
    sums.store(last_row, 0, shape.columns);
    if (!each_row) return;
    // It transposes 16 rows there and back, however few it is given, and widens halves in between.
    require_scratch(shape.scratch, 16 * row_bytes * (element_size(src) < sizeof(float) ? 3 : 2));
    use_scratch(shape.scratch, row_bytes, {dst, bytes}, {{src, bytes}});
}

void last_reduction(void* value, void* index, size_t size, Site site)
{
    const Reduction& last = PerCore<Reduction>();
    const uint64_t position = last.index;
    std::memcpy(value, &last.value, size);
    if (index) std::memcpy(index, &position, size);
    trace::Scalar(trace::ScalarOp::Arithmetic, site);
}

}  // namespace kl::tensor
