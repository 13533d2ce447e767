#pragma once
#include <string>

namespace kl::host {

// Emits the operator's answer to the case on each line of the file. With `explore`, an accepted case also says
// which code it ran and what that compared.
void AnswerCases(const std::string& op, const char* file, bool infer, bool explore);

}  // namespace kl::host
