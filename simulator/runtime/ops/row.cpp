#include "ops/row.h"

#include <cstring>

namespace kl::tensor {
namespace {

constexpr size_t kSize = sizeof(float);

size_t bytes_in(const Operand& tensor, size_t elements) { return (elements * tensor.bits + 7) / 8; }

}  // namespace

Row::Row(float value) : Row(1, {}) { std::memcpy(values_.data.data(), &value, kSize); }

Row::Row(const Operand& tensor, size_t first, size_t length)
    : Row(tensor.kind == Operand::Kind::Scalar ? 1 : length, {})
{
    if (tensor.kind == Operand::Kind::Scalar) {
        convert(Type::F32, values_.at(), {tensor.type, tensor.scalar}, 1, {});
    } else {
        const Buffer source(tensor, bytes_in(tensor, first), bytes_in(tensor, length));
        convert(Type::F32, values_.at(), source.as(tensor.type), length, {});
    }
}

Row Row::steps(float head, size_t head_length, float tail, size_t length)
{
    Row row(length, {});
    for (size_t i = 0; i < length; i++)
        std::memcpy(row.values_.at(i * kSize).data, i < head_length ? &head : &tail, kSize);
    return row;
}

void Row::store(const Operand& tensor, size_t first, size_t length, Rounding rounding) const
{
    if (!present(tensor) || length == 0) return;
    convert(tensor.type, WriteUb(tensor.ub, bytes_in(tensor, first), bytes_in(tensor, length)), input(), length,
            rounding);
}

Row Row::apply(Op op, const Row& other) const
{
    Row result(length_ == 1 ? other.length_ : length_, {});
    compute(op, Type::F32, result.values_.at(), input(), other.input(), {}, result.length_, {});
    if (result.length_ > 1) result.charge_pass(cost_class(op, other.length_ == 1));
    return result;
}

Row Row::reduced(ReduceType kind) const
{
    const Reduction total = reduce(kind, Type::F32, input(), nullptr, length_);
    charge_pass(cost_class(kind));
    Row result = float_from(uint32_t(total.value.bits));
    result.values_.undefined.assign(kSize, total.undefined);
    return result;
}

Row Row::scanned(Op op) const
{
    Row result = *this;
    const Input all = result.input();
    for (size_t i = 1; i < length_; i++)
        compute(op, Type::F32, result.values_.at(i * kSize), all.from(i - 1), all.from(i), {}, 1, {});
    // The chip scans columns, so a row is transposed there and back.
    for (trace::Op step : {trace::Op::Shuffle, cost_class(op, false), trace::Op::Shuffle}) charge_pass(step);
    return result;
}

Row Row::last() const
{
    Row result(1, {});
    copy_bytes(result.values_.at(), input().from(length_ - 1), kSize);
    return result;
}

Row Row::rounded_to(Type type) const
{
    if (type == Type::F32) return *this;
    Buffer narrow(length_ * size_of(type));
    Row result(length_, {});
    convert(type, narrow.at(), input(), length_, {});
    convert(Type::F32, result.values_.at(), narrow.as(type), length_, {});
    return result;
}

Row Row::stretched(size_t times, size_t length) const
{
    if (times == 1 || length_ == 1) return *this;
    Row result(length, {});
    for (size_t i = 0; i < length; i++) copy_bytes(result.values_.at(i * kSize), input().from(i / times), kSize);
    return result;
}

Row Row::kept(const Buffer& mask, bool bitwise) const
{
    Row result(length_, {});
    for (size_t i = 0; i < length_; i++) {
        const size_t byte = bitwise ? i / 8 : i;
        if (bitwise ? mask.data[byte] >> i % 8 & 1 : mask.data[byte])
            copy_bytes(result.values_.at(i * kSize), input().from(i), kSize);
        result.values_.undefined[i * kSize] |= mask.undefined[byte];
    }
    charge_pass(trace::Op::Select);
    return result;
}

Input Row::input() const
{
    Input in = values_.as(Type::F32);
    in.repeated = length_ == 1;
    return in;
}

}  // namespace kl::tensor
