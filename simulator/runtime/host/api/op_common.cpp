// The operator library's helpers, and template tiling keys.
#include <algorithm>

#include "ascendc/template_argument.h"
#include "host/api/observer.h"
#include "op_common/half_floats.h"
#include "op_common/math_util.h"
#include "op_common/shape_util.h"
#include "op_common/tiling_base_class.h"
#include "op_common/tiling_base_util.h"

namespace Ops::Base {
namespace {

bool IsRegbase(fe::PlatFormInfos* chip)
{
    const NpuArch architecture = platform_ascendc::PlatformAscendC(chip).GetCurNpuArch();
    return architecture == NpuArch::DAV_3510 || architecture == NpuArch::DAV_5102;
}

int64_t ExtentFromEnd(const gert::Shape& shape, size_t distance)
{
    return distance <= shape.GetDimNum() ? shape[shape.GetDimNum() - distance] : 1;
}

SplitResult Split(int64_t length, int64_t factor)
{
    const int64_t count = CeilDiv(length, factor);
    return {int32_t(count), factor, length - (count - 1) * factor};
}

}  // namespace

std::string ToString(ge::DataType type) { return ge::TypeUtils::DataTypeToSerialString(type); }
std::string ToString(ge::Format format) { return ge::TypeUtils::FormatToSerialString(format); }

std::string ToString(const gert::Shape& shape)
{
    std::string text;
    for (size_t i = 0; i < shape.GetDimNum(); i++) text += (i ? ", " : "") + std::to_string(shape[i]);
    return "[" + text + "]";
}

std::string ToString(const std::vector<const gert::Shape*>& shapes)
{
    std::string text;
    for (const gert::Shape* shape : shapes) text += (text.empty() ? "" : ", ") + ToString(*shape);
    return "[" + text + "]";
}

bool SplitIntoEqualByParts(int64_t length, int32_t parts, SplitResult& result)
{
    if (length <= 0 || parts <= 0) return false;
    result = Split(length, CeilDiv<int64_t>(length, parts));
    return true;
}

bool SplitIntoEqualByFactor(int64_t length, int32_t factor, SplitResult& result)
{
    if (length <= 0 || factor <= 0) return false;
    result = Split(length, factor);
    if (result.splitCount == 1) result.splitFactor = 0;
    return true;
}

void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
bool IsUnknownRank(const gert::Shape& shape) { return shape == gert::Shape{ge::UNKNOWN_DIM_NUM}; }

void SetUnknownShape(int64_t rank, gert::Shape& shape)
{
    shape.SetScalar();
    for (int64_t i = 0; i < rank; i++) shape.AppendDim(ge::UNKNOWN_DIM);
}

bool IsUnknownShape(const gert::Shape& shape)
{
    return std::count(&shape[0], &shape[0] + shape.GetDimNum(), ge::UNKNOWN_DIM) > 0;
}

bool BroadcastShape(const gert::Shape* a, const gert::Shape* b, gert::Shape* result)
{
    if (IsUnknownRank(*a) || IsUnknownRank(*b)) return SetUnknownRank(*result), true;
    gert::Shape shape;
    for (size_t distance = std::max(a->GetDimNum(), b->GetDimNum()); distance > 0; distance--) {
        const int64_t left = ExtentFromEnd(*a, distance), right = ExtentFromEnd(*b, distance);
        const bool takesRight = left == 1 || (left == ge::UNKNOWN_DIM && right != 1);
        OP_CHECK_IF(!takesRight && left != right && right != 1 && right != ge::UNKNOWN_DIM,
                    OP_LOGE("", "%s and %s do not broadcast", ToString(*a).c_str(), ToString(*b).c_str()), return false);
        shape.AppendDim(takesRight ? right : left);
    }
    *result = shape;
    return true;
}

bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result)
{
    gert::Shape all;
    for (const gert::Shape* shape : shapes) {
        if (!shape || !BroadcastShape(&all, shape, &all)) return false;
    }
    *result = all;
    return !shapes.empty();
}

ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs)
{
    std::vector<const gert::Shape*> shapes;
    for (size_t i = 0; i < inputs; i++) shapes.push_back(context->GetInputShape(i));
    OP_CHECK_NULL_WITH_CONTEXT(context, context->GetOutputShape(0));
    return BroadcastShape(shapes, context->GetOutputShape(0)) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context) { return InferShape4Broadcast(context, 2); }
ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) { return InferShape4Broadcast(context, 1); }

ge::graphStatus InferShape4Reduce(gert::InferShapeContext* context)
{
    const gert::Tensor* axesTensor = context->GetInputTensor(1);
    const bool* keepDims = context->GetAttrs()->GetBool(0);
    OP_CHECK_NULL_WITH_CONTEXT(context, axesTensor);
    OP_CHECK_NULL_WITH_CONTEXT(context, keepDims);
    std::vector<int64_t> axes;
    if (axesTensor->GetShapeSize() != 0 && !kl::host::ReadIntegers(axesTensor, axes)) return ge::GRAPH_FAILED;
    return kl::host::ReduceShape(*context->GetInputShape(0), axes, *keepDims, *context->GetOutputShape(0));
}

bool IsRegbaseSocVersion(const gert::TilingContext* context) { return IsRegbase(context->GetPlatformInfo()); }
bool IsRegbaseSocVersion(const gert::TilingParseContext* context) { return IsRegbase(context->GetPlatformInfo()); }

const gert::Shape& EnsureNotScalar(const gert::Shape& shape)
{
    static const gert::Shape one = {1};
    return shape.IsScalar() ? one : shape;
}

TilingBaseClass::~TilingBaseClass() = default;

ge::graphStatus TilingBaseClass::DoTiling()
{
    ge::graphStatus status = ge::GRAPH_SUCCESS;
    const auto passes = [&](ge::graphStatus step) { return (status = step) == ge::GRAPH_SUCCESS; };
    if (passes(GetShapeAttrsInfo()) && passes(GetPlatformInfo()) &&
        passes(IsCapable() ? ge::GRAPH_SUCCESS : ge::GRAPH_PARAM_INVALID) && passes(DoOpTiling()) &&
        passes(DoLibApiTiling()) && passes(GetWorkspaceSize()) && passes(PostTiling())) {
        context_->SetTilingKey(GetTilingKey());
        DumpTilingInfo();
    }
    return status;
}

uint32_t TilingBaseClass::CalcTschBlockDim(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores)
{
    return CeilDiv(slices, cubeCores ? vectorCores / cubeCores : 0);
}

std::string TilingBaseClass::GetTensorDebugStr(const gert::StorageShape* shape,
                                               const gert::CompileTimeTensorDesc* tensor) const
{
    return shape && tensor ? ToString(tensor->GetDataType()) + ToString(shape->GetStorageShape()) : "none";
}

std::string TilingBaseClass::GetTilingContextDebugStr() const
{
    std::string text;
    for (size_t i = 0; i < context_->GetComputeNodeInputNum(); i++) {
        text += GetTensorDebugStr(context_->GetInputShape(i), context_->GetInputDesc(i)) + " ";
    }
    return text;
}

}  // namespace Ops::Base

namespace kl::host {

ge::graphStatus ReduceShape(const gert::Shape& shape, const std::vector<int64_t>& axes, bool keep, gert::Shape& result)
{
    const int64_t rank = shape.GetDimNum();
    std::vector<bool> reduced(rank + 1);
    for (int64_t axis : axes) {
        OP_CHECK_IF(!Ops::Base::CheckAxisBounds(std::max<int64_t>(rank, 1), axis),
                    OP_LOGE("", "axis %ld is outside a rank of %ld", long(axis), long(rank)), return ge::GRAPH_FAILED);
        reduced[axis < 0 ? std::max<int64_t>(axis + rank, 0) : axis] = true;
    }
    gert::Shape rest;
    for (int64_t i = 0; i < rank; i++) {
        if (keep || !reduced[i]) rest.AppendDim(reduced[i] ? 1 : shape[i]);
    }
    result = rest;
    return ge::GRAPH_SUCCESS;
}

bool ReadIntegers(const gert::Tensor* tensor, std::vector<int64_t>& values)
{
    OP_CHECK_IF(!tensor || !tensor->GetAddr(), OP_LOGE("", "it needs the values of an input"), return false);
    const auto read = [&](auto* first) { return values.assign(first, first + tensor->GetShapeSize()), true; };
    switch (tensor->GetDataType()) {
        case ge::DT_INT32: return read(tensor->GetData<int32_t>());
        case ge::DT_UINT32: return read(tensor->GetData<uint32_t>());
        case ge::DT_INT64: case ge::DT_UINT64: return read(tensor->GetData<int64_t>());
        default: OP_LOGE("", "a constant input must hold 32-bit or 64-bit integers"); return false;
    }
}

uint16_t ToHalfFloat(double value, int exponentBits)
{
    const int fractionBits = 15 - exponentBits, lowest = 2 - (1 << (exponentBits - 1));
    const int sign = std::signbit(value) << 15, infinity = ((1 << exponentBits) - 1) << fractionBits;
    if (!std::isfinite(value)) return sign | infinity | std::isnan(value) << (fractionBits - 1);
    const int exponent = value == 0 ? lowest : std::max(std::ilogb(value), lowest);
    // The leading bit of the significand adds one to the exponent's field.
    const int significand = std::nearbyint(std::ldexp(std::fabs(value), fractionBits - exponent));
    return sign | std::min(((exponent - lowest) << fractionBits) + significand, infinity);
}

float FromHalfFloat(uint16_t bits, int exponentBits)
{
    const int fractionBits = 15 - exponentBits, bias = (1 << (exponentBits - 1)) - 1;
    const int field = (bits & 0x7fff) >> fractionBits, fraction = bits & ((1 << fractionBits) - 1);
    const float finite = std::ldexp(fraction + ((field > 0) << fractionBits), std::max(field, 1) - bias - fractionBits);
    return (field <= 2 * bias ? finite : fraction ? NAN : INFINITY) * (bits >> 15 ? -1 : 1);
}

TemplateParameter::TemplateParameter(const char* name, int bits) : name(name), bits(bits) {}
TemplateParameter::~TemplateParameter() = default;

TemplateParameter::TemplateParameter(const char* name, int bits, std::initializer_list<uint64_t> declared)
    : name(name), bits(bits)
{
    const uint64_t* next = declared.begin();
    const uint64_t form = *next++;
    for (uint64_t ranges = form == ASCENDC_TPL_UI_LIST ? 0 : *next++; ranges > 0; ranges--, next += 2) {
        for (uint64_t value = next[0]; value <= next[1]; value++) values.push_back(value);
    }
    if (form != ASCENDC_TPL_UI_RANGE) values.insert(values.end(), next, declared.end());
}

uint64_t EncodeTilingKey(const TemplateParameter* parameters, size_t count, std::initializer_list<uint64_t> arguments)
{
    uint64_t key = 0;
    int shift = 0;
    for (size_t i = 0; i < std::min(count, arguments.size()); i++) {
        const auto& [name, bits, values] = parameters[i];
        const uint64_t argument = arguments.begin()[i];
        const auto place = std::find(values.begin(), values.end(), argument);
        OP_CHECK_IF(!values.empty() && place == values.end(),
                    OP_LOGE("", "the template argument %s is %ld, which is not declared", name, long(argument)),
                    return INVALID_TILING_KEY);
        OP_CHECK_IF(shift + bits > 64, OP_LOGE("", "the tiling key needs more than 64 bits"), return INVALID_TILING_KEY);
        key |= (values.empty() ? argument : place - values.begin()) << shift;
        shift += bits;
    }
    observed().keyArguments[key] = arguments;
    return key;
}

}  // namespace kl::host
