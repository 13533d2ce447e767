// Reads a case, and runs an operator's shape inference and tiling on it. operators/host_cases.py writes the cases.
#include "host/answering/answer.h"

#include <fstream>
#include <numeric>
#include <sstream>

#include "ascendc/template_argument.h"
#include "host/api/observer.h"
#include "host/api/isolate.h"
#include "platform/platform_infos_def.h"

namespace kl::host {
namespace {

constexpr size_t kTilingBytes = 256 << 10, kWorkspaces = 16, kComparisons = 24, kExploredComparisons = 128;

using Dims = std::vector<int64_t>;

// Words, separated by spaces. A list is its length and then its items. Text is `x` and then its bytes in hexadecimal,
// and a float is text.
struct Reader {
    std::istringstream words;

    template <class T>
    T Next()
    {
        T value{};
        Read(value);
        return value;
    }

    template <class T>
    void Read(T& value) { words >> value; }
    void Read(float& value) { value = std::strtod(Next<std::string>().c_str(), nullptr); }

    void Read(std::string& bytes)
    {
        std::string digits;
        words >> digits;
        for (size_t i = 1; i < digits.size(); i += 2) bytes += char(std::stoi(digits.substr(i, 2), nullptr, 16));
    }

    template <class T>
    void Read(std::vector<T>& values)
    {
        for (size_t count = Next<size_t>(); count > 0; count--) values.push_back(Next<T>());
    }
};

gert::Shape ToShape(const Dims& dims)
{
    gert::Shape shape;
    for (int64_t extent : dims) shape.AppendDim(extent);
    return shape;
}

void SetShape(gert::Tensor& tensor, const Dims& dims)
{
    tensor.MutableOriginShape() = ToShape(dims);
    tensor.MutableStorageShape() = ToShape(dims);
}

Dims DimsOf(const gert::Shape& shape)
{
    return Dims(&shape[0], &shape[0] + std::min(shape.GetDimNum(), gert::Shape::kMaxDimNum));
}

// An extent that inference leaves open is the case's own.
Dims Settled(Dims inferred, const Dims& given)
{
    for (size_t i = 0; i < inferred.size(); i++) {
        if (inferred[i] >= 0) continue;
        if (inferred.size() != given.size()) return given;
        inferred[i] = given[i];
    }
    return inferred;
}

class Call {
public:
    Call(const std::string& op, gert::TilingData* data) : callbacks_(AllCallbacks()[op])
    {
        node_.type = op;
        node_.chip = &ThisChip();
        node_.data = data;
        node_.workspaces = reinterpret_cast<gert::ContinuousVector*>(workspaces_.get());
    }

    void Run(const std::string& line, bool infer)
    {
        Reader reader{std::istringstream(line)};
        ReadTensors(reader, node_.inputs);
        ReadTensors(reader, node_.outputs);
        ReadAttributes(reader);
        observed().node = &node_;
        observed().valuesOf = [this](int index) { return ValuesOf(index); };
        accepted_ = (!infer || !callbacks_.infer_shape || Infer()) && Parse() && Tile();
    }

    void Finish(Object answer, bool explore)
    {
        const Observations& seen = observed();
        answer.insert({{"inputShapesRead", Json(seen.inputShapesRead)},
                       {"outputShapesRead", Json(seen.outputShapesRead)},
                       {"valuesRead", Json(seen.valuesRead)},
                       {"inferred", Json(inferred_)},
                       {"inferring", Json(seen.inferring)},
                       {"progress", Json(seen.blocks)}});
        answer.merge(accepted_ ? Tiling() : Rejection());
        if (explore && accepted_) {
            answer["blocks"] = Json(Hex(seen.blockBits.data(), seen.blockBits.size()));
            answer["comparisons"] = Comparisons(kExploredComparisons);
        }
        Emit(answer);
    }

private:
    struct Given {
        Dims dims;
        std::string values;
    };

    void ReadTensors(Reader& reader, Side& side)
    {
        const auto counts = reader.Next<std::vector<uint32_t>>();
        side.SetCounts(counts);
        side.tensors.resize(std::accumulate(counts.begin(), counts.end(), 0));
        for (gert::Tensor& tensor : side.tensors) {
            tensor.SetDataType(ge::DataType(reader.Next<int>()));
            const ge::Format format = ge::TypeUtils::SerialStringToFormat(reader.Next<std::string>());
            tensor.MutableFormat() = {format, format, {}};
            const Given& given = given_.emplace_back(Given{reader.Next<Dims>(), reader.Next<std::string>()});
            SetShape(tensor, given.dims);
            if (!given.values.empty()) tensor.SetPlacement(gert::kOnHost);
        }
    }

    void ReadAttributes(Reader& reader)
    {
        gert::RuntimeAttrs& attributes = node_.attributes;
        for (std::string kind; reader.words >> kind;) {
            if (kind == "bool") attributes.Append(reader.Next<bool>());
            if (kind == "int") attributes.Append(reader.Next<int64_t>());
            if (kind == "float") attributes.Append(reader.Next<float>());
            if (kind == "string") attributes.Append(reader.Next<std::string>());
            if (kind == "bool[]") attributes.Append(reader.Next<std::vector<bool>>());
            if (kind == "int[]") attributes.Append(reader.Next<Dims>());
            if (kind == "float[]") attributes.Append(reader.Next<std::vector<float>>());
            if (kind == "int[][]") attributes.Append(reader.Next<std::vector<Dims>>());
        }
        attributes.Append(callbacks_.privateAttributes);
    }

    void* ValuesOf(int index)
    {
        auto& [dims, values] = given_[index];
        const int64_t bytes = ge::GetSizeInBytes(ToShape(dims).GetShapeSize(), node_.inputs.tensors[index].GetDataType());
        while (!values.empty() && int64_t(values.size()) < bytes) values += values;
        return values.empty() ? nullptr : values.data();
    }

    bool Infer()
    {
        Observations& seen = observed();
        for (gert::Tensor& output : node_.outputs.tensors) SetShape(output, {});
        seen.outputShapesWritten.clear();
        seen.inferring = true;
        gert::InferShapeContext context(&node_);
        if (callbacks_.infer_shape(&context) != ge::GRAPH_SUCCESS) return false;
        for (size_t i = 0; i < node_.outputs.tensors.size(); i++) {
            gert::Tensor& output = node_.outputs.tensors[i];
            const Dims inferred = DimsOf(output.GetOriginShape()), &given = given_[node_.inputs.tensors.size() + i].dims;
            const bool written = seen.outputShapesWritten.count(i);
            if (written) inferred_[std::to_string(i)] = Json(inferred);
            SetShape(output, written ? Settled(inferred, given) : given);
        }
        seen.inferring = false;
        return true;
    }

    bool Parse()
    {
        if (!callbacks_.tiling_parse) return true;
        node_.compileInfo = callbacks_.compile_info_creator();
        gert::TilingParseContext context(&node_);
        return callbacks_.tiling_parse(&context) == ge::GRAPH_SUCCESS;
    }

    bool Tile()
    {
        StartStage();
        gert::TilingContext context(&node_);
        return callbacks_.tiling(&context) == ge::GRAPH_SUCCESS && node_.key != INVALID_TILING_KEY;
    }

    Object Tiling() const
    {
        const size_t* sizes = static_cast<const size_t*>(node_.workspaces->GetData());
        return {{"key", Json(node_.key)},
                {"keyArguments", Json(observed().keyArguments[node_.key])},
                {"cores", Json(node_.cores)},
                {"data", Json(Hex(node_.data->GetData(), std::min(node_.data->GetDataSize(), kTilingBytes)))},
                {"workspace", Json(std::accumulate(sizes, sizes + node_.workspaces->GetSize(), size_t(0)))},
                {"clearsOutputs", Json(node_.clearsOutputs)}};
    }

    static std::string Comparisons(size_t count)
    {
        std::vector<Dims> comparisons;
        for (auto [left, right] : LatestComparisons(count)) comparisons.push_back({left, right});
        return Json(comparisons);
    }

    Object Rejection() const
    {
        const std::string& logged = observed().firstError;
        return {{"error", Json(logged.empty() ? LastPrinted() : logged)}, {"comparisons", Comparisons(kComparisons)}};
    }

    const Callbacks& callbacks_;
    Node node_;
    std::unique_ptr<uint8_t[]> workspaces_ = gert::ContinuousVector::Create<size_t>(kWorkspaces);
    std::vector<Given> given_;  // the inputs, then the outputs
    Object inferred_;
    bool accepted_ = false;
};

}  // namespace

void AnswerCases(const std::string& op, const char* file, bool infer, bool explore)
{
    // Each child starts from its own copy of these.
    const auto data = gert::TilingData::CreateCap(kTilingBytes);
    Call call(op, reinterpret_cast<gert::TilingData*>(data.get()));

    std::stringstream lines;
    lines << std::ifstream(file).rdbuf();
    for (std::string line; std::getline(lines, line);) {
        Isolated([&] { call.Run(line, infer); }, [&](Object ending) { call.Finish(ending, explore); });
    }
}

}  // namespace kl::host
