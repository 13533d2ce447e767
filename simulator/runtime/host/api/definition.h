#pragma once
#include <string>

namespace kl::host {

// Runs each definition's constructor, which also registers the callbacks that it names. Returns JSON.
std::string DescribeOperators();

}  // namespace kl::host
