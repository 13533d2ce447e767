// Stands in for the operator libraries' helpers with which a tiling unit test runs a whole case.
#pragma once
#include "gtest/gtest.h"
#include "testing/fakers.h"

namespace gert {

class TilingContextPara {
public:
    struct TensorDescription {
        TensorDescription(const StorageShape& shape, ge::DataType type, ge::Format format, bool isConst = false,
                          void* values = nullptr, ge::Format originFormat = ge::FORMAT_RESERVED);

        StorageShape shape_;
        ge::DataType dtype_;
        ge::Format format_, originFormat_;
        bool isConst_;
        void* constValue_;
    };

    struct OpAttr {
        OpAttr(const std::string& name, const kl::host::AnyValue& value) : attrName_(name), attr_(value) {}

        std::string attrName_;
        kl::host::AnyValue attr_;
    };

    using Tensors = std::vector<TensorDescription>;
    using Attributes = std::vector<OpAttr>;
    using Counts = std::vector<uint32_t>;

#define KL_TENSORS const std::string &op, const Tensors &inputs, const Tensors &outputs
#define KL_PLATFORM void *compileInfo = nullptr, uint64_t cores = 64, uint64_t ubBytes = 256 << 10, uint64_t dataBytes = 4096
    TilingContextPara(KL_TENSORS, KL_PLATFORM);
    TilingContextPara(KL_TENSORS, const Attributes& attributes, KL_PLATFORM);
    TilingContextPara(KL_TENSORS, const Counts& inputCounts, const Counts& outputCounts, KL_PLATFORM);
    TilingContextPara(KL_TENSORS, const Attributes& attributes, const Counts& inputCounts, const Counts& outputCounts,
                      KL_PLATFORM);

    std::string opName_;
    Tensors inputTensorDesc_, outputTensorDesc_;
    Attributes attrs_;
    Counts inputInstanceNum_, outputInstanceNum_;
    void* compileInfo_;
    uint64_t coreNum_, ubSize_, tilingDataSize_;
};

}  // namespace gert

struct TilingInfo {
    int64_t tilingKey = -1;
    std::vector<int64_t> workspaceSizes;
    std::unique_ptr<uint8_t[]> tilingData;
    size_t tilingDataSize = 0;
    size_t blockNum = 0;
};

const std::string EMPTY_EXPECT_TILING_DATA = "unchecked";

bool ExecuteTiling(const gert::TilingContextPara& call, TilingInfo& result);
// `data` is the tiling data as 64-bit integers, each followed by a space.
void ExecuteTestCase(const gert::TilingContextPara& call, ge::graphStatus status = ge::GRAPH_FAILED, uint64_t key = 0,
                     const std::string& data = "", const std::vector<size_t>& workspaces = {});
void ExecuteTestCase(const gert::TilingContextPara& call, ge::graphStatus status, uint64_t key,
                     const std::vector<size_t>& workspaces);
// For the elementwise tiling data of atvoss, whose second word is two 32-bit integers.
void ExecuteTestCaseForEle(const gert::TilingContextPara& call, ge::graphStatus status, bool checksKey, uint64_t key,
                           bool checksData, const std::string& data, const std::vector<size_t>& workspaces);

using namespace std;
