// What the race check needs to know about a register load or store.
#pragma once

namespace kl {

// Names the registers that the current operation moves; call it before touching UB. The hardware keeps a load behind a
// store of the same register, so that pair needs no LocalMemBar.
void UseRegisters(const void* first, const void* second = nullptr);

}  // namespace kl
