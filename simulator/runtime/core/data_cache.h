// Each core's data cache, through which GetValue and SetValue reach GM. Nothing keeps it in step with copies or with
// other cores, and it writes back whole lines: when it is flushed, when it is full, and when the kernel ends.
//
// Values still go straight to GM. These calls only find the accesses that would go wrong on a device.
#pragma once
#include "core/gm_buffer.h"

namespace kl {

// The ranges lie inside `buffer`. Stores are announced before they change it.
void LoadThroughCache(GmBuffer& buffer, uint64_t start, uint64_t end);
void StoreThroughCache(GmBuffer& buffer, uint64_t start, uint64_t end, const uint8_t* data);
// Flags the bytes that are still in some cache. The scalar unit uses what it loads, so for it they are a fault.
void CheckUnflushed(const GmBuffer& buffer, uint64_t start, uint64_t end, uint8_t* undefined, bool throughCache);
void StorePastCaches(const GmBuffer& buffer, uint64_t start, uint64_t end, const uint8_t* data, bool atomic);

// The kernel has a reference to the element. Whether it stored through it shows once it has moved on.
void LendElement(void* address, size_t bytes);
void SettleLentElement();

void ResetCaches();

}  // namespace kl
