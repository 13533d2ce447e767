// Which operands may share memory.
#pragma once

#include "ops/tensor_walk.h"

namespace kl::tensor {

// The bytes of a tensor that an operation touches. It is empty for a scalar or an absent operand.
struct Span {
    uint64_t start = 0, end = 0;

    Span(const UbRef& tensor, size_t bytes) : start(tensor.address), end(start + bytes) {}
    Span(const Operand& operand, size_t bytes) : Span(operand.ub, operand.kind == Operand::Kind::Tensor ? bytes : 0) {}

    bool overlaps(const Span& other) const { return std::max(start, other.start) < std::min(end, other.end); }
};

// Reports a source that shares memory with the destination in a way that the running operation forbids.
void require_lawful_overlap(const Walk& walk, const Operand& dst, const Operand& src);
// The same, for an operation that has no Walk.
void require_apart(const Span& dst, const Span& src);
void report_overtaking();

}  // namespace kl::tensor
