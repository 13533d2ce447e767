// What the framework hands to an operator's callbacks. Every context is a view of one node.
//
// An `index` counts the tensors that are present. A `port` counts the inputs or outputs of the definition.
#pragma once
#include "kernlint/host_buffers.h"
#include "kernlint/host_tensor.h"

using UINT32 = uint32_t;

namespace fe {
class PlatFormInfos;
}
namespace kl::host {
struct Node;
}

namespace gert {

class AnchorInstanceInfo {
public:
    AnchorInstanceInfo(uint32_t start, uint32_t count) : start_(start), count_(count) {}
    size_t GetInstanceStart() const { return start_; }
    size_t GetInstanceNum() const { return count_; }

private:
    uint32_t start_, count_;
};

class ComputeNodeInfo {
public:
    explicit ComputeNodeInfo(kl::host::Node* node) : node_(node) {}

    const char* GetNodeType() const;
    const char* GetNodeName() const;
    size_t GetIrInputsNum() const;
    size_t GetIrOutputsNum() const;
    size_t GetInputsNum() const;
    size_t GetOutputsNum() const;
    const AnchorInstanceInfo* GetInputInstanceInfo(size_t port) const;
    const AnchorInstanceInfo* GetOutputInstanceInfo(size_t port) const;
    const CompileTimeTensorDesc* GetInputTdInfo(size_t index) const;
    const CompileTimeTensorDesc* GetOutputTdInfo(size_t index) const;
    const RuntimeAttrs* GetAttrs() const;

protected:
    kl::host::Node* node_;
};

class KernelContext : protected ComputeNodeInfo {
public:
    using ComputeNodeInfo::ComputeNodeInfo;

    // The graph runtime's own view of the inputs, which is not simulated.
    template <class T>
    const T* GetInputPointer(size_t index) const;
    template <class T>
    T GetInputValue(size_t index) const;
};

class ExtendedKernelContext : public KernelContext {
public:
    using KernelContext::KernelContext;
    using ComputeNodeInfo::GetAttrs, ComputeNodeInfo::GetNodeName, ComputeNodeInfo::GetNodeType;

    const ComputeNodeInfo* GetComputeNodeInfo() const { return this; }
    size_t GetComputeNodeInputNum() const { return GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return GetOutputsNum(); }
    const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t port) const { return GetInputInstanceInfo(port); }
    const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t port) const { return GetOutputInstanceInfo(port); }

    const CompileTimeTensorDesc* GetInputDesc(size_t index) const;
    const CompileTimeTensorDesc* GetOutputDesc(size_t index) const;
    const CompileTimeTensorDesc* GetDynamicInputDesc(size_t port, size_t position) const;
    const CompileTimeTensorDesc* GetOptionalInputDesc(size_t port) const { return GetDynamicInputDesc(port, 0); }
    const CompileTimeTensorDesc* GetRequiredInputDesc(size_t port) const { return GetDynamicInputDesc(port, 0); }

    const Tensor* GetInputTensor(size_t index) const;
    const Tensor* GetDynamicInputTensor(size_t port, size_t position) const;
    const Tensor* GetOptionalInputTensor(size_t port) const { return GetDynamicInputTensor(port, 0); }
    const Tensor* GetRequiredInputTensor(size_t port) const { return GetDynamicInputTensor(port, 0); }
};

class InferShapeContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;

    const Shape* GetInputShape(size_t index) const;
    const Shape* GetDynamicInputShape(size_t port, size_t position) const;
    const Shape* GetOptionalInputShape(size_t port) const { return GetDynamicInputShape(port, 0); }
    const Shape* GetRequiredInputShape(size_t port) const { return GetDynamicInputShape(port, 0); }
    Shape* GetOutputShape(size_t index);
};

// A case states its outputs' types, so this inference is compiled and never run.
class InferDataTypeContext : public ExtendedKernelContext {
public:
    ge::DataType GetInputDataType(size_t index) const;
    ge::DataType GetDynamicInputDataType(size_t port, size_t position) const;
    ge::DataType GetOptionalInputDataType(size_t port) const { return GetDynamicInputDataType(port, 0); }
    ge::DataType GetRequiredInputDataType(size_t port) const { return GetDynamicInputDataType(port, 0); }
    ge::DataType GetOutputDataType(size_t index) const;
    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type);
};

// A case has no ranges, so this is only declared.
class InferShapeRangeContext : public ExtendedKernelContext {
public:
    const Range<Shape>* GetInputShapeRange(size_t index) const;
    const Range<Shape>* GetDynamicInputShapeRange(size_t port, size_t position) const;
    const Range<Shape>* GetOptionalInputShapeRange(size_t port) const;
    const Range<Shape>* GetRequiredInputShapeRange(size_t port) const;
    const TensorRange* GetInputTensorRange(size_t index) const;
    const TensorRange* GetDynamicInputTensorRange(size_t port, size_t position) const;
    const TensorRange* GetOptionalInputTensorRange(size_t port) const;
    const TensorRange* GetRequiredInputTensorRange(size_t port) const;
    Range<Shape>* GetOutputShapeRange(size_t index);
};

class TilingParseContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;

    fe::PlatFormInfos* GetPlatformInfo() const;
    const char* GetCompiledJson() const;
    template <class T>
    T* GetCompiledInfo() { return static_cast<T*>(CompileInfo()); }

private:
    void* CompileInfo() const;
};

struct Dim3 {
    uint32_t x, y, z;
    Dim3(uint32_t x, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

class TilingContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;

    const StorageShape* GetInputShape(size_t index) const;
    const StorageShape* GetDynamicInputShape(size_t port, size_t position) const;
    const StorageShape* GetOptionalInputShape(size_t port) const { return GetDynamicInputShape(port, 0); }
    const StorageShape* GetRequiredInputShape(size_t port) const { return GetDynamicInputShape(port, 0); }
    const StorageShape* GetOutputShape(size_t index) const;

    // Every tensor of a case is contiguous.
    bool InputIsView(size_t) const { return false; }
    bool OutputIsView(size_t) const { return false; }
    bool OptionalInputIsView(size_t) const { return false; }
    bool RequiredInputIsView(size_t) const { return false; }
    bool DynamicInputIsView(size_t, size_t) const { return false; }
    const Stride* GetInputStride(size_t) const { return nullptr; }
    const Stride* GetOutputStride(size_t) const { return nullptr; }
    const Stride* GetOptionalInputStride(size_t) const { return nullptr; }
    const Stride* GetRequiredInputStride(size_t) const { return nullptr; }
    const Stride* GetDynamicInputStride(size_t, size_t) const { return nullptr; }
    int64_t GetInputOffset(size_t) const { return -1; }
    int64_t GetOutputOffset(size_t) const { return -1; }

    fe::PlatFormInfos* GetPlatformInfo() const;
    const void* GetCompileInfo() const;
    template <class T>
    const T* GetCompileInfo() const { return static_cast<const T*>(GetCompileInfo()); }
    int32_t GetDeterministic() const;
    int32_t GetDeterministicLevel() const;

    TilingData* GetRawTilingData();
    template <class T>
    T* GetTilingData() { return static_cast<T*>(ClaimTilingData(sizeof(T))); }
    size_t* GetWorkspaceSizes(size_t count);
    size_t GetWorkspaceNum() const;
    ge::graphStatus SetTilingKey(uint64_t key);
    uint64_t GetTilingKey() const;
    ge::graphStatus SetBlockDim(uint32_t cores);
    uint32_t GetBlockDim() const;
    ge::graphStatus SetSimdNumBlocks(uint32_t cores) { return SetBlockDim(cores); }
    uint32_t GetSimdNumBlocks() const { return GetBlockDim(); }
    ge::graphStatus SetNeedAtomic(bool clearsOutputs);
    bool NeedAtomic() const;
    ge::graphStatus SetScheduleMode(uint32_t mode);
    uint32_t GetScheduleMode() const;
    ge::graphStatus SetTilingCond(int32_t condition);
    int32_t GetTilingCond() const;
    ge::graphStatus SetLocalMemorySize(uint32_t bytes);
    uint32_t GetLocalMemorySize() const;
    ge::graphStatus SetDynUBufSize(uint32_t bytes) { return SetLocalMemorySize(bytes); }
    uint32_t GetDynUBufSize() const { return GetLocalMemorySize(); }

    // Declared, and not simulated.
    ge::graphStatus SetAicpuBlockDim(uint32_t cores);
    ge::graphStatus SetAicpuNumBlocks(uint32_t cores);
    ge::graphStatus SetSimtGridDim(const Dim3& grid);
    ge::graphStatus SetSimtBlockDim(const Dim3& block);

private:
    void* ClaimTilingData(size_t bytes);
};

class InferFormatContext;
class OpCheckContext;
class OpExecuteContext;

}  // namespace gert
