#include "testing/executor.h"

namespace gert {

using Para = TilingContextPara;

Para::TensorDescription::TensorDescription(const StorageShape& shape, ge::DataType type, ge::Format format, bool isConst,
                                           void* values, ge::Format originFormat)
    : shape_(shape), dtype_(type), format_(format),
      originFormat_(originFormat == ge::FORMAT_RESERVED ? format : originFormat), isConst_(isConst), constValue_(values)
{
}

Para::TilingContextPara(KL_TENSORS, const Attributes& attributes, const Counts& inputCounts, const Counts& outputCounts,
                        void* info, uint64_t cores, uint64_t ubBytes, uint64_t dataBytes)
    : opName_(op), inputTensorDesc_(inputs), outputTensorDesc_(outputs), attrs_(attributes),
      inputInstanceNum_(inputCounts), outputInstanceNum_(outputCounts), compileInfo_(info), coreNum_(cores),
      ubSize_(ubBytes), tilingDataSize_(dataBytes)
{
}

Para::TilingContextPara(KL_TENSORS, const Counts& inputCounts, const Counts& outputCounts, void* info, uint64_t cores,
                        uint64_t ubBytes, uint64_t dataBytes)
    : Para(op, inputs, outputs, Attributes(), inputCounts, outputCounts, info, cores, ubBytes, dataBytes)
{
}

Para::TilingContextPara(KL_TENSORS, const Attributes& attributes, void* info, uint64_t cores, uint64_t ubBytes,
                        uint64_t dataBytes)
    : Para(op, inputs, outputs, attributes, Counts(), Counts(), info, cores, ubBytes, dataBytes)
{
}

Para::TilingContextPara(KL_TENSORS, void* info, uint64_t cores, uint64_t ubBytes, uint64_t dataBytes)
    : Para(op, inputs, outputs, Attributes(), info, cores, ubBytes, dataBytes)
{
}

}  // namespace gert

namespace {

constexpr size_t kWorkspaces = 4096;

// This chip, with the test's own core count and UB, and no separate vector cores.
fe::PlatFormInfos PlatformFor(const gert::TilingContextPara& call)
{
    fe::PlatFormInfos chip = kl::host::ThisChip();
    fe::PlatFormInfos::Table core;
    chip.GetPlatformRes("AICoreSpec", core);
    core["ub_size"] = to_string(call.ubSize_);
    chip.SetPlatformRes("AICoreSpec", core);
    chip.SetPlatformRes("SoCInfo", {{"ai_core_cnt", to_string(call.coreNum_)}, {"l2_size", to_string(32 << 20)}});
    chip.SetCoreNum(call.coreNum_);
    return chip;
}

vector<gert::Tensor*> Tensors(const gert::TilingContextPara::Tensors& descriptions, vector<unique_ptr<gert::Tensor>>& kept)
{
    vector<gert::Tensor*> tensors;
    for (const auto& each : descriptions) {
        kept.emplace_back(new gert::Tensor(each.shape_, {each.originFormat_, each.format_, {}}, gert::kOnHost, each.dtype_,
                                           each.isConst_ ? each.constValue_ : nullptr));
        tensors.push_back(kept.back().get());
    }
    return tensors;
}

ge::graphStatus Execute(const gert::TilingContextPara& call, TilingInfo& result)
{
    const auto* functions = gert::OpImplRegistry::GetInstance().GetOpImpl(call.opName_);
    if (!functions || !functions->tiling) throw invalid_argument("no tiling function for " + call.opName_);
    fe::PlatFormInfos chip = PlatformFor(call);
    const auto data = gert::TilingData::CreateCap(call.tilingDataSize_);
    const auto workspaces = gert::ContinuousVector::Create<size_t>(kWorkspaces);
    vector<unique_ptr<gert::Tensor>> kept;

    gert::TilingContextFaker faker;
    faker.SetOpType(call.opName_).NodeIoNum(call.inputTensorDesc_.size(), call.outputTensorDesc_.size());
    faker.IrInstanceNum(call.inputInstanceNum_, call.outputInstanceNum_);
    faker.InputTensors(Tensors(call.inputTensorDesc_, kept)).OutputTensors(Tensors(call.outputTensorDesc_, kept));
    for (const auto& attribute : call.attrs_) faker.NodeAttrs({{attribute.attrName_, attribute.attr_}});
    faker.CompileInfo(call.compileInfo_).PlatformInfo(&chip).TilingData(data.get());
    const auto holder = faker.Workspace(reinterpret_cast<gert::ContinuousVector*>(workspaces.get())).Build();

    gert::TilingContext* context = holder.GetContext();
    const ge::graphStatus status = functions->tiling(context);
    const size_t* sizes = context->GetWorkspaceSizes(context->GetWorkspaceNum());
    result.tilingKey = context->GetTilingKey();
    result.blockNum = context->GetBlockDim();
    result.workspaceSizes.assign(sizes, sizes + context->GetWorkspaceNum());
    result.tilingDataSize = min(context->GetRawTilingData()->GetDataSize(), size_t(call.tilingDataSize_));
    result.tilingData = make_unique<uint8_t[]>(result.tilingDataSize);
    memcpy(result.tilingData.get(), context->GetRawTilingData()->GetData(), result.tilingDataSize);
    return status;
}

}  // namespace

bool ExecuteTiling(const gert::TilingContextPara& call, TilingInfo& result)
{
    return Execute(call, result) == ge::GRAPH_SUCCESS;
}

void ExecuteTestCase(const gert::TilingContextPara& call, ge::graphStatus status, uint64_t key, const string& data,
                     const vector<size_t>& workspaces)
{
    TilingInfo result;
    EXPECT_EQ(Execute(call, result), status);
    if (status == ge::GRAPH_FAILED) return;
    const vector<size_t> sizes(result.workspaceSizes.begin(), result.workspaceSizes.end());
    EXPECT_TRUE(sizes.empty() || sizes == workspaces);
    EXPECT_EQ(uint64_t(result.tilingKey), key) << result.tilingKey;
    if (data == EMPTY_EXPECT_TILING_DATA) return;
    string tilingData;
    for (size_t i = 0; i < result.tilingDataSize / sizeof(int64_t); i++) {
        tilingData += to_string(reinterpret_cast<const int64_t*>(result.tilingData.get())[i]) + " ";
    }
    EXPECT_EQ(tilingData, data) << tilingData << "is not " << data;
}

void ExecuteTestCase(const gert::TilingContextPara& call, ge::graphStatus status, uint64_t key,
                     const vector<size_t>& workspaces)
{
    ExecuteTestCase(call, status, key, EMPTY_EXPECT_TILING_DATA, workspaces);
}

void ExecuteTestCaseForEle(const gert::TilingContextPara& call, ge::graphStatus status, bool checksKey, uint64_t key,
                           bool checksData, const string& data, const vector<size_t>& workspaces)
{
    constexpr size_t kWords = 10;
    TilingInfo result;
    EXPECT_EQ(Execute(call, result), status);
    if (status == ge::GRAPH_FAILED) return;
    const vector<size_t> sizes(result.workspaceSizes.begin(), result.workspaceSizes.end());
    EXPECT_TRUE(sizes.empty() || sizes == workspaces);
    if (checksKey) EXPECT_EQ(uint64_t(result.tilingKey), key) << result.tilingKey;
    if (!checksData) return;
    int64_t words[kWords] = {};
    memcpy(words, result.tilingData.get(), min(sizeof words, result.tilingDataSize));
    string tilingData = to_string(words[0]) + " " + to_string(int32_t(words[1])) + " " + to_string(words[1] >> 32) + " ";
    for (size_t i = 2; i < kWords; i++) tilingData += to_string(words[i]) + " ";
    EXPECT_EQ(tilingData, data) << tilingData << "is not " << data;
}
