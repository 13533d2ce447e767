// Reports what a kernel is launched with, and changes it as the verifier asks.
#pragma once
#include "kernlint/launch.h"

namespace kl {

// Returns the core count to use. `arguments` must outlive the launch.
uint32_t BeginArguments(const char* kernel, uint32_t cores, Passed* arguments, size_t count);
void EndArguments();

}  // namespace kl
