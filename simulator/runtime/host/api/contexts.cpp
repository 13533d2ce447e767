// The contexts, and the registry of the callbacks that take them.
#include "host/api/node.h"

namespace kl::host {

void Side::SetCounts(const std::vector<uint32_t>& tensorsPerPort)
{
    ports.clear();
    uint32_t start = 0;
    for (uint32_t count : tensorsPerPort) {
        ports.emplace_back(start, count);
        start += count;
    }
}

gert::Tensor* Side::At(size_t index) { return index < tensors.size() ? &tensors[index] : nullptr; }

gert::Tensor* Side::At(size_t port, size_t position)
{
    const bool present = port < ports.size() && position < ports[port].GetInstanceNum();
    return present ? At(ports[port].GetInstanceStart() + position) : nullptr;
}

int Side::IndexOf(const void* part) const
{
    const uintptr_t offset = reinterpret_cast<uintptr_t>(part) - reinterpret_cast<uintptr_t>(tensors.data());
    return offset / sizeof(gert::Tensor) < tensors.size() ? int(offset / sizeof(gert::Tensor)) : -1;
}

std::map<std::string, Callbacks>& AllCallbacks()
{
    static std::map<std::string, Callbacks> all;
    return all;
}

}  // namespace kl::host

namespace gert {
namespace {

const StorageShape* Shapes(Tensor* tensor) { return tensor ? &tensor->GetShape() : nullptr; }
Shape* OriginShape(Tensor* tensor) { return tensor ? &tensor->MutableOriginShape() : nullptr; }
ge::DataType TypeOf(Tensor* tensor) { return tensor ? tensor->GetDataType() : ge::DT_UNDEFINED; }

const AnchorInstanceInfo* Port(const kl::host::Side& side, size_t port)
{
    return port < side.ports.size() ? &side.ports[port] : nullptr;
}

template <class T>
ge::graphStatus Set(T& setting, T value)
{
    setting = value;
    return ge::GRAPH_SUCCESS;
}

}  // namespace

using Desc = CompileTimeTensorDesc;

const char* ComputeNodeInfo::GetNodeType() const { return node_->type.c_str(); }
const char* ComputeNodeInfo::GetNodeName() const { return node_->type.c_str(); }
size_t ComputeNodeInfo::GetIrInputsNum() const { return node_->inputs.ports.size(); }
size_t ComputeNodeInfo::GetIrOutputsNum() const { return node_->outputs.ports.size(); }
size_t ComputeNodeInfo::GetInputsNum() const { return node_->inputs.tensors.size(); }
size_t ComputeNodeInfo::GetOutputsNum() const { return node_->outputs.tensors.size(); }
const AnchorInstanceInfo* ComputeNodeInfo::GetInputInstanceInfo(size_t port) const { return Port(node_->inputs, port); }
const AnchorInstanceInfo* ComputeNodeInfo::GetOutputInstanceInfo(size_t port) const { return Port(node_->outputs, port); }
const Desc* ComputeNodeInfo::GetInputTdInfo(size_t index) const { return node_->inputs.At(index); }
const Desc* ComputeNodeInfo::GetOutputTdInfo(size_t index) const { return node_->outputs.At(index); }
const RuntimeAttrs* ComputeNodeInfo::GetAttrs() const { return &node_->attributes; }

const Desc* ExtendedKernelContext::GetInputDesc(size_t index) const { return node_->inputs.At(index); }
const Desc* ExtendedKernelContext::GetOutputDesc(size_t index) const { return node_->outputs.At(index); }
const Tensor* ExtendedKernelContext::GetInputTensor(size_t index) const { return node_->inputs.At(index); }

const Desc* ExtendedKernelContext::GetDynamicInputDesc(size_t port, size_t position) const
{
    return node_->inputs.At(port, position);
}

const Tensor* ExtendedKernelContext::GetDynamicInputTensor(size_t port, size_t position) const
{
    return node_->inputs.At(port, position);
}

const Shape* InferShapeContext::GetInputShape(size_t index) const { return OriginShape(node_->inputs.At(index)); }
Shape* InferShapeContext::GetOutputShape(size_t index) { return OriginShape(node_->outputs.At(index)); }

const Shape* InferShapeContext::GetDynamicInputShape(size_t port, size_t position) const
{
    return OriginShape(node_->inputs.At(port, position));
}

ge::DataType InferDataTypeContext::GetInputDataType(size_t index) const { return TypeOf(node_->inputs.At(index)); }
ge::DataType InferDataTypeContext::GetOutputDataType(size_t index) const { return TypeOf(node_->outputs.At(index)); }

ge::DataType InferDataTypeContext::GetDynamicInputDataType(size_t port, size_t position) const
{
    return TypeOf(node_->inputs.At(port, position));
}

ge::graphStatus InferDataTypeContext::SetOutputDataType(size_t index, ge::DataType type)
{
    Tensor* output = node_->outputs.At(index);
    if (output) output->SetDataType(type);
    return output ? ge::GRAPH_SUCCESS : ge::GRAPH_PARAM_INVALID;
}

fe::PlatFormInfos* TilingParseContext::GetPlatformInfo() const { return node_->chip; }
const char* TilingParseContext::GetCompiledJson() const { return node_->compiledJson; }
void* TilingParseContext::CompileInfo() const { return node_->compileInfo; }

const StorageShape* TilingContext::GetInputShape(size_t index) const { return Shapes(node_->inputs.At(index)); }
const StorageShape* TilingContext::GetOutputShape(size_t index) const { return Shapes(node_->outputs.At(index)); }

const StorageShape* TilingContext::GetDynamicInputShape(size_t port, size_t position) const
{
    return Shapes(node_->inputs.At(port, position));
}

fe::PlatFormInfos* TilingContext::GetPlatformInfo() const { return node_->chip; }
const void* TilingContext::GetCompileInfo() const { return node_->compileInfo; }
int32_t TilingContext::GetDeterministic() const { return node_->deterministic; }
int32_t TilingContext::GetDeterministicLevel() const { return node_->deterministicLevel; }
TilingData* TilingContext::GetRawTilingData() { return node_->data; }
size_t TilingContext::GetWorkspaceNum() const { return node_->workspaces ? node_->workspaces->GetSize() : 0; }
ge::graphStatus TilingContext::SetTilingKey(uint64_t key) { return Set(node_->key, key); }
uint64_t TilingContext::GetTilingKey() const { return node_->key; }
ge::graphStatus TilingContext::SetBlockDim(uint32_t cores) { return Set(node_->cores, cores); }
uint32_t TilingContext::GetBlockDim() const { return node_->cores; }
ge::graphStatus TilingContext::SetNeedAtomic(bool clearsOutputs) { return Set(node_->clearsOutputs, clearsOutputs); }
bool TilingContext::NeedAtomic() const { return node_->clearsOutputs; }
ge::graphStatus TilingContext::SetScheduleMode(uint32_t mode) { return Set(node_->scheduleMode, mode); }
uint32_t TilingContext::GetScheduleMode() const { return node_->scheduleMode; }
ge::graphStatus TilingContext::SetTilingCond(int32_t condition) { return Set(node_->condition, condition); }
int32_t TilingContext::GetTilingCond() const { return node_->condition; }
ge::graphStatus TilingContext::SetLocalMemorySize(uint32_t bytes) { return Set(node_->localMemoryBytes, bytes); }
uint32_t TilingContext::GetLocalMemorySize() const { return node_->localMemoryBytes; }

size_t* TilingContext::GetWorkspaceSizes(size_t count)
{
    if (!node_->workspaces || node_->workspaces->SetSize(count) != ge::GRAPH_SUCCESS) return nullptr;
    return static_cast<size_t*>(node_->workspaces->MutableData());
}

void* TilingContext::ClaimTilingData(size_t bytes)
{
    if (!node_->data || bytes > node_->data->GetCapacity()) return nullptr;
    node_->data->SetDataSize(bytes);
    return node_->data->GetData();
}

OpImplRegisterV2::OpImplRegisterV2(const char* op) : callbacks_(&kl::host::AllCallbacks()[op]) {}

OpImplRegisterV2& OpImplRegisterV2::InferShape(InferShapeKernelFunc function)
{
    return callbacks_->infer_shape = function, *this;
}

OpImplRegisterV2& OpImplRegisterV2::Tiling(TilingKernelFunc function, size_t)
{
    return callbacks_->tiling = function, *this;
}

OpImplRegisterV2& OpImplRegisterV2::SetParser(KernelFunc function, void* (*makeInfo)())
{
    callbacks_->tiling_parse = function;
    callbacks_->compile_info_creator = makeInfo;
    return *this;
}

OpImplRegisterV2& OpImplRegisterV2::InputsDataDependency(Indices inputs)
{
    return callbacks_->valueInputs.insert(inputs), *this;
}

OpImplRegisterV2& OpImplRegisterV2::TilingInputsDataDependency(Indices inputs, std::initializer_list<TilingPlacement>)
{
    return InputsDataDependency(inputs);
}

OpImplRegisterV2& OpImplRegisterV2::OutputShapeDependOnCompute(Indices outputs)
{
    return callbacks_->computedOutputs.insert(outputs), *this;
}

// Shape inference and tiling may each register the same one.
#define KL_PRIVATE_ATTRIBUTE(Type, Kept) \
    OpImplRegisterV2& OpImplRegisterV2::PrivateAttr(const char* name, Type value) \
    { \
        if (callbacks_->privateNames.insert(name).second) callbacks_->privateAttributes.Append(Kept(value)); \
        return *this; \
    }
KL_PRIVATE_ATTRIBUTE(bool, bool)
KL_PRIVATE_ATTRIBUTE(int64_t, int64_t)
KL_PRIVATE_ATTRIBUTE(float, float)
KL_PRIVATE_ATTRIBUTE(const char*, std::string)
KL_PRIVATE_ATTRIBUTE(const std::vector<int64_t>&, std::vector)
KL_PRIVATE_ATTRIBUTE(const std::vector<float>&, std::vector)

}  // namespace gert
