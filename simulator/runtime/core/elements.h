// Single elements whose type is known only at run time.
#pragma once
#include "kernlint/copy.h"

namespace kl {

const char* NameOf(Type type);
long double LoadElement(Type type, const uint8_t* element);
void StoreElement(Type type, uint8_t* element, long double value);
// Combines `bytes` of `from` into `to`.
void ApplyAtomic(AtomicOp op, Type type, uint8_t* to, const uint8_t* from, size_t bytes);

}  // namespace kl
