#pragma once
#include <string>

namespace kl::host {

// Emits the operator's answer to the case on each line of the file.
void AnswerCases(const std::string& op, const char* file, bool infer);

}  // namespace kl::host
