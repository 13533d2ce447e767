// Runs a piece of the operator's code in a process of its own, so that a crash or a hang ends only that piece.
#pragma once
#include <functional>

#include "host/api/json_writer.h"

namespace kl::host {

// Appends a line of JSON to the results.
void Emit(const Object& result);

// `finish` is called in the child when `work` ends, in whatever way. Its argument is empty, or else has "failure" or
// "unresolved". If not even that can be done, the parent emits a failure.
void Isolated(const std::function<void()>& work, const std::function<void(Object)>& finish);

// The last line that the child printed.
std::string LastPrinted();

// What the linker is given for a function that nothing defines.
[[noreturn]] void Unresolved(const char* name);

}  // namespace kl::host
