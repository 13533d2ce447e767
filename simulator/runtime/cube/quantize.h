// What Fixpipe does to sums on their way out of L0C.
#pragma once
#include "kernlint/cube/instructions.h"

namespace kl::cube {

// The mode that turns `from` into `to`, with a factor for each column or with none. NoQuant if there is no such mode.
QuantMode_t ModeFor(Type from, Type to, bool isScaled);
bool TakesColumnFactors(QuantMode_t mode);
// Reports at the current operation, and returns false, unless the mode turns `from` into `to` on this chip.
bool RequireConversion(QuantMode_t mode, Type from, Type to);

// `count` sums into as many elements. `factors` has one word for each, or one for all, as the mode says.
void Quantize(QuantMode_t mode, bool relu, const uint64_t* factors, Type from, Bytes sums, size_t count, Type to,
              Bytes out);

}  // namespace kl::cube
