// The memory that an operation uses besides its operands.
#pragma once

#include "ops/tensor_overlap.h"

namespace kl::tensor {

// Ends an operation of the vendor's library that overwrites at least `bytes` of its scratch tensor, if that has them.
// Without one it needs UB that no buffer has claimed.
void use_scratch(const UbRef& scratch, size_t bytes, const Span& dst, std::initializer_list<Span> sources);
// For an operation that cannot make do with less than `bytes`.
void require_scratch(const UbRef& scratch, size_t bytes);
// Overwrites a tensor that the operation was given to work in, unless the result lies there.
void spoil_scratch(const UbRef& scratch, size_t bytes, const Span& dst);
void use_top_of_ub(size_t bytes);

}  // namespace kl::tensor
