// One call of an operator: what the contexts show of it, and what the tiling function sets.
#pragma once
#include <map>
#include <set>

#include "kernlint/contexts.h"
#include "register/op_impl_registry.h"

namespace kl::host {

// The inputs, or the outputs.
struct Side {
    std::vector<gert::Tensor> tensors;
    std::vector<gert::AnchorInstanceInfo> ports;

    void SetCounts(const std::vector<uint32_t>& tensorsPerPort);
    gert::Tensor* At(size_t index);
    gert::Tensor* At(size_t port, size_t position);
    // Of the tensor that holds `part`, or -1.
    int IndexOf(const void* part) const;
};

struct Node {
    std::string type;
    Side inputs, outputs;
    gert::RuntimeAttrs attributes;
    fe::PlatFormInfos* chip = nullptr;
    void* compileInfo = nullptr;
    const char* compiledJson = "{}";
    int32_t deterministic = 0, deterministicLevel = 0;

    gert::TilingData* data = nullptr;
    gert::ContinuousVector* workspaces = nullptr;
    uint64_t key = 0;
    uint32_t cores = 0, scheduleMode = 0, localMemoryBytes = 0;
    int32_t condition = 0;
    bool clearsOutputs = false;
};

// What has been registered for an operator.
struct Callbacks {
    gert::OpImplRegisterV2::InferShapeKernelFunc infer_shape = nullptr;
    gert::OpImplRegisterV2::TilingKernelFunc tiling = nullptr;
    gert::OpImplRegisterV2::KernelFunc tiling_parse = nullptr;
    void* (*compile_info_creator)() = nullptr;
    std::set<int32_t> valueInputs, computedOutputs;
    std::set<std::string> privateNames;
    gert::RuntimeAttrs privateAttributes;
};

std::map<std::string, Callbacks>& AllCallbacks();

}  // namespace kl::host
