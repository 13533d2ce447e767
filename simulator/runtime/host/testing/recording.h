// The calls that a test makes of a tiling function.
#pragma once
#include "host/api/json_writer.h"
#include "host/api/node.h"

namespace kl::host {

struct FakedNode : Node {
    struct View : gert::TilingContext {
        using TilingContext::TilingContext;
        FakedNode& node() const { return static_cast<FakedNode&>(*node_); }
    } view{this};
    std::vector<Raw> attributesAsJson;
};

// Those that succeeded, in this process.
std::vector<Object>& AcceptedCalls();

}  // namespace kl::host
