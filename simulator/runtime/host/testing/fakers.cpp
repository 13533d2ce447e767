#include "testing/fakers.h"

#include <algorithm>

#include "host/api/json_writer.h"
#include "host/testing/recording.h"
#include "nlohmann/json.hpp"

namespace kl::host {

template <class T>
AnyValue::AnyValue(const T& given) : json(Json(given))
{
    value.Append(given);
}

template AnyValue::AnyValue(const bool&);
template AnyValue::AnyValue(const int64_t&);
template AnyValue::AnyValue(const float&);
template AnyValue::AnyValue(const std::string&);
template AnyValue::AnyValue(const std::vector<bool>&);
template AnyValue::AnyValue(const std::vector<int64_t>&);
template AnyValue::AnyValue(const std::vector<float>&);
template AnyValue::AnyValue(const std::vector<std::vector<int64_t>>&);

}  // namespace kl::host

namespace gert {
namespace {

Tensor& Grown(kl::host::Side& side, size_t index)
{
    if (index >= side.tensors.size()) side.tensors.resize(index + 1);
    return side.tensors[index];
}

void Describe(Tensor& tensor, ge::DataType type, ge::Format origin, ge::Format storage)
{
    tensor.SetDataType(type);
    tensor.MutableFormat() = {origin, storage, {}};
}

}  // namespace

struct KernelRunContextHolder::State : kl::host::FakedNode {
    std::vector<uint32_t> inputCounts, outputCounts;
    std::vector<size_t> nullInputs;
};

KernelRunContextHolder::KernelRunContextHolder() : state_(std::make_shared<State>()) { state_->type = "fakeOp"; }
KernelRunContextHolder::KernelRunContextHolder(const KernelRunContextHolder& other) = default;
KernelRunContextHolder& KernelRunContextHolder::operator=(const KernelRunContextHolder& other) = default;
KernelRunContextHolder::~KernelRunContextHolder() = default;
void* KernelRunContextHolder::View() const { return &state_->view; }

KernelRunContextFaker& KernelRunContextFaker::SetOpType(const std::string& op) { return state_->type = op, *this; }

KernelRunContextFaker& KernelRunContextFaker::Inputs(const std::vector<void*>& inputs)
{
    state_->compiledJson = static_cast<const char*>(inputs.front());
    state_->chip = static_cast<fe::PlatFormInfos*>(inputs.back());
    return *this;
}

KernelRunContextFaker& KernelRunContextFaker::Outputs(const std::vector<void*>& compileInfo)
{
    return state_->compileInfo = compileInfo.front(), *this;
}

using Faker = TilingContextFaker;

Faker::AnyShape::AnyShape(const StorageShape* both)
{
    if (both) origin = &both->GetOriginShape(), storage = &both->GetStorageShape();
}

Faker& Faker::SetOpType(const std::string& op) { return state_->type = op, *this; }
Faker& Faker::CompileInfo(const void* info) { return state_->compileInfo = const_cast<void*>(info), *this; }
Faker& Faker::PlatformInfo(const void* chip) { return state_->chip = (fe::PlatFormInfos*)chip, *this; }
Faker& Faker::DeterministicInfo(int32_t setting) { return state_->deterministic = setting, *this; }
Faker& Faker::DeterministicLevelInfo(int32_t level) { return state_->deterministicLevel = level, *this; }
Faker& Faker::TilingData(const void* data) { return state_->data = (gert::TilingData*)data, *this; }
Faker& Faker::Workspace(const ContinuousVector* sizes) { return state_->workspaces = (ContinuousVector*)sizes, *this; }

Faker& Faker::NodeIoNum(size_t inputs, size_t outputs)
{
    state_->inputCounts.resize(inputs, 1);
    state_->outputCounts.resize(outputs, 1);
    return *this;
}

// Given alone, a list that is too short has no effect.
Faker& Faker::IrInstanceNum(const std::vector<uint32_t>& inputs, const std::vector<uint32_t>& outputs)
{
    if (!outputs.empty() || inputs.size() >= state_->inputCounts.size()) state_->inputCounts = inputs;
    if (!outputs.empty()) state_->outputCounts = outputs;
    return *this;
}

Faker& Faker::SetShapes(const std::vector<AnyShape>& shapes, bool ofInputs)
{
    for (size_t i = 0; i < shapes.size(); i++) {
        Tensor& tensor = Grown(ofInputs ? state_->inputs : state_->outputs, i);
        if (shapes[i].origin) {
            tensor.MutableOriginShape() = *shapes[i].origin;
            tensor.MutableStorageShape() = *shapes[i].storage;
        } else if (ofInputs) {
            state_->nullInputs.push_back(i);
        }
    }
    return *this;
}

Faker& Faker::InputTensors(const std::vector<Tensor*>& tensors)
{
    for (size_t i = 0; i < tensors.size(); i++) Grown(state_->inputs, i) = *tensors[i];
    return *this;
}

Faker& Faker::OutputTensors(const std::vector<Tensor*>& tensors)
{
    for (size_t i = 0; i < tensors.size(); i++) Grown(state_->outputs, i) = *tensors[i];
    return *this;
}

Faker& Faker::NodeInputTd(int32_t port, ge::DataType type, ge::Format origin, ge::Format storage)
{
    size_t start = 0;
    for (uint32_t count : state_->inputCounts) {
        if (count > 0 && port-- == 0) {
            for (size_t i = start; i < start + count; i++) Describe(Grown(state_->inputs, i), type, origin, storage);
        }
        start += count;
    }
    return *this;
}

Faker& Faker::NodeOutputTd(int32_t index, ge::DataType type, ge::Format origin, ge::Format storage)
{
    Describe(Grown(state_->outputs, index), type, origin, storage);
    return *this;
}

Faker& Faker::ConstInput(std::vector<std::pair<size_t, std::unique_ptr<uint8_t[]>>>& tensors)
{
    for (auto& [index, holder] : tensors) {
        Grown(state_->inputs, index).SetData(reinterpret_cast<Tensor*>(holder.get())->GetTensorData());
    }
    return *this;
}

Faker& Faker::NodeAttrs(const std::vector<std::pair<std::string, kl::host::AnyValue>>& attributes)
{
    for (const auto& [name, attribute] : attributes) {
        state_->attributes.Append(attribute.value);
        state_->attributesAsJson.push_back({attribute.json});
    }
    return *this;
}

// A test leaves an input out either by a count of 0, or by a null shape that keeps its place.
KernelRunContextHolder Faker::Build()
{
    auto& counts = state_->inputCounts;
    auto& tensors = state_->inputs.tensors;
    const bool isPacked = std::count(counts.begin(), counts.end(), 0) > 0;
    for (auto index = state_->nullInputs.rbegin(); index != state_->nullInputs.rend(); index++) {
        if (*index < counts.size()) counts[*index] = 0;
        if (!isPacked) tensors.erase(tensors.begin() + *index);
    }
    state_->nullInputs.clear();
    state_->inputs.SetCounts(counts);
    state_->outputs.SetCounts(state_->outputCounts);
    return *this;
}

}  // namespace gert

using Table = fe::PlatFormInfos::Table;

void GetPlatFormInfos(const char* json, Table& chip, Table& core, Table& intrinsics)
{
    static const Table kChipKeys = {{"CORE_NUM", "ai_core_cnt"}, {"L2_SIZE", "l2_size"}, {"cube_core_cnt", "cube_core_cnt"},
                                    {"vector_core_cnt", "vector_core_cnt"}, {"core_type_list", "core_type_list"}};
    static const Table kCoreKeys = {{"UB_SIZE", "ub_size"}, {"L0A_SIZE", "l0_a_size"}, {"L0B_SIZE", "l0_b_size"},
                                    {"L0C_SIZE", "l0_c_size"}, {"L1_SIZE", "l1_size"}, {"BT_SIZE", "bt_size"}};
    chip["core_type_list"] = "AICore";
    const nlohmann::json hardware = nlohmann::json::parse(json)["hardware_info"];
    for (auto item = hardware.begin(); item != hardware.end(); ++item) {
        if (kChipKeys.count(item.key())) chip[kChipKeys.at(item.key())] = item->dump();
        if (kCoreKeys.count(item.key())) core[kCoreKeys.at(item.key())] = item->dump();
        if (item.key().rfind("Intrinsic_", 0) == 0 && item->dump() == "true") intrinsics[item.key()] = "float16";
    }
}

void GetPlatFormInfos(const char* json, Table& chip, Table& core, Table& intrinsics, Table& version)
{
    GetPlatFormInfos(json, chip, core, intrinsics);
    const nlohmann::json hardware = nlohmann::json::parse(json)["hardware_info"];
    if (hardware.contains("socVersion")) version["Short_SoC_version"] = hardware["socVersion"].dump();
    std::string name = version["Short_SoC_version"];
    std::transform(name.begin(), name.end(), name.begin(), ::tolower);
    version["NpuArch"] = "2001";  // an architecture that no operator singles out
    kl::host::DescribeChip(name, 1, 0).GetPlatformRes("version", "NpuArch", version["NpuArch"]);
}
