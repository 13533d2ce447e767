// A row of floats, in which the high-level functions are written as the vector steps that their formulas take.
#pragma once

#include "ops/tensor_walk.h"

namespace kl::tensor {

inline bool present(const Operand& operand) { return operand.kind != Operand::Kind::Absent; }

// Carries the undefined flags along, and charges for each step. One of length 1 stands for any length.
class Row {
public:
    Row(float value);
    // A scalar operand gives a row of length 1.
    Row(const Operand& tensor, size_t first, size_t length);
    // `head` for the first `head_length` elements, then `tail`.
    static Row steps(float head, size_t head_length, float tail, size_t length);

    // Does nothing if the tensor is absent.
    void store(const Operand& tensor, size_t first, size_t length, Rounding rounding = {}) const;

    Row apply(Op op, const Row& other = 0) const;
    Row reduced(ReduceType kind) const;
    // Element i combines elements 0 to i.
    Row scanned(Op op) const;
    Row last() const;
    Row rounded_to(Type type) const;
    // Each element `times` over, up to `length`.
    Row stretched(size_t times, size_t length) const;
    // Zero where the bit, or else the byte, of `mask` is zero.
    Row kept(const Buffer& mask, bool bitwise) const;

    Row sum() const { return reduced(ReduceType::SUM); }
    Row operator+(const Row& other) const { return apply(Op::Add, other); }
    Row operator-(const Row& other) const { return apply(Op::Sub, other); }
    Row operator*(const Row& other) const { return apply(Op::Mul, other); }
    Row operator/(const Row& other) const { return apply(Op::Div, other); }

private:
    struct Zeros {};
    Row(size_t length, Zeros) : values_(length * sizeof(float)), length_(length) {}

    Input input() const;
    void charge_pass(trace::Op op) const { charge(op, Type::F32, values_.data.size()); }

    Buffer values_;
    size_t length_;
};

}  // namespace kl::tensor
