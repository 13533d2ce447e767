// A program's two builds, for vector cores and for cube cores, and the cores that each of its kernels asks for.
#pragma once
#include <cstdint>

namespace kl {

using Entry = void (*)(void*);
// Loads the build for cube cores when it is first needed.
Entry EntryOf(uint32_t number, bool forCubeCore);

// The next kernel to be entered decides which cores the launch has.
void BeginShaping();

}  // namespace kl
