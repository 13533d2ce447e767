#include "host/testing/recording.h"

#include "testing/fakers.h"

namespace kl::host {
namespace {

constexpr int64_t kMaxValueBytes = 64 << 10;

Object Describe(const Side& side)
{
    std::vector<size_t> counts;
    for (const auto& port : side.ports) counts.push_back(port.GetInstanceNum());
    std::vector<Object> tensors;
    for (const gert::Tensor& tensor : side.tensors) {
        const gert::Shape& shape = tensor.GetStorageShape();
        const bool hasValues = tensor.GetAddr() && tensor.GetSize() <= kMaxValueBytes;
        tensors.push_back({{"type", Json(tensor.GetDataType())},
                           {"format", Json(ge::GetFormatName(tensor.GetStorageFormat()))},
                           {"shape", Json(std::vector(&shape[0], &shape[0] + shape.GetDimNum()))},
                           {"values", Json(Hex(tensor.GetAddr(), hasValues ? tensor.GetSize() : 0))}});
    }
    return {{"counts", Json(counts)}, {"tensors", Json(tensors)}};
}

// A plain function cannot carry its operator, so there is one for each of the first few that a test asks for.
std::vector<std::string> operators;

template <int slot>
UINT32 Recorded(gert::TilingContext* context)
{
    const UINT32 status = AllCallbacks()[operators[slot]].tiling(context);
    if (status != ge::GRAPH_SUCCESS || !context) return status;
    const FakedNode& node = static_cast<FakedNode::View*>(context)->node();
    AcceptedCalls().push_back({{"operator", Json(operators[slot])},
                               {"inputs", Json(Describe(node.inputs))},
                               {"outputs", Json(Describe(node.outputs))},
                               {"attributes", Json(node.attributesAsJson)}});
    return status;
}

constexpr gert::OpImplRegisterV2::TilingKernelFunc kRecorders[] = {Recorded<0>, Recorded<1>, Recorded<2>, Recorded<3>};

}  // namespace

std::vector<Object>& AcceptedCalls()
{
    static std::vector<Object> calls;
    return calls;
}

TestRegistry& TestRegistry::GetInstance()
{
    static TestRegistry registry;
    return registry;
}

const TestRegistry::Functions* TestRegistry::GetOpImpl(const std::string& op)
{
    static std::map<std::string, Functions> known;
    if (!AllCallbacks().count(op)) return nullptr;
    const Callbacks& callbacks = AllCallbacks()[op];
    const auto [entry, isNew] = known.insert({op, {callbacks.infer_shape, callbacks.tiling, callbacks.tiling_parse}});
    if (isNew && callbacks.tiling && operators.size() < std::size(kRecorders)) {
        entry->second.tiling = kRecorders[operators.size()];
        operators.push_back(op);
    }
    return &entry->second;
}

}  // namespace kl::host
