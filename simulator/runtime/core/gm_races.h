// Accesses to the same GM that nothing orders, on one core or on two. The ranges lie inside `buffer`.
#pragma once
#include "core/gm_buffer.h"

namespace kl {

// Gives each byte the flags of the store that it comes from, and kInFlight if that store may not have landed.
void OrderLoad(const GmBuffer& buffer, uint64_t start, uint64_t end, uint8_t* undefined);
// Call before the store changes the buffer.
void OrderStore(GmBuffer& buffer, uint64_t start, uint64_t end, const uint8_t* data, bool atomic);

}  // namespace kl
