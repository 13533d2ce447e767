#include "graph/types.h"

namespace ge {
namespace {

struct TypeFacts {
    DataType type;
    const char* name;
    int bits;
};

#define KL_FACTS(name, number, bits) {DataType(number), number == DT_BF16 ? "DT_BFLOAT16" : "DT_" #name, bits},
#define KL_NAME_OF(name) #name,
constexpr TypeFacts kTypes[] = {KL_DATA_TYPES(KL_FACTS)};
constexpr const char* kFormats[] = {KL_FORMATS(KL_NAME_OF)};

TypeFacts FactsOf(DataType type)
{
    for (const TypeFacts& facts : kTypes) {
        if (facts.type == type) return facts;
    }
    return FactsOf(DT_UNDEFINED);
}

}  // namespace

const std::vector<int64_t> UNKNOWN_SHAPE = {UNKNOWN_DIM}, UNKNOWN_RANK = {UNKNOWN_DIM_NUM};

int GetSizeByDataType(DataType type)
{
    const int bits = FactsOf(type).bits;
    return bits == 0 ? -1 : bits < 8 ? kDataTypeSizeBitOffset + bits : bits / 8;
}

int64_t GetSizeInBytes(int64_t count, DataType type)
{
    int64_t bits;
    if (count < 0 || GetSizeByDataType(type) < 0 || MulOverflow(count, FactsOf(type).bits, bits)) return -1;
    return bits / 8 + (bits % 8 != 0);
}

const char* GetFormatName(Format format)
{
    return GetPrimaryFormat(format) < FORMAT_END ? kFormats[GetPrimaryFormat(format)] : "RESERVED";
}

bool TypeUtils::GetDataTypeLength(DataType type, uint32_t& length)
{
    if (GetSizeByDataType(type) < 0) return false;
    length = GetSizeByDataType(type);
    return true;
}

std::string TypeUtils::DataTypeToSerialString(DataType type) { return FactsOf(type).name; }
std::string TypeUtils::FormatToSerialString(Format format) { return GetFormatName(format); }
AscendString TypeUtils::DataTypeToAscendString(DataType type) { return FactsOf(type).name; }
AscendString TypeUtils::FormatToAscendString(Format format) { return GetFormatName(format); }
Format TypeUtils::DataFormatToFormat(const std::string& name) { return SerialStringToFormat(name); }

DataType TypeUtils::SerialStringToDataType(const std::string& name)
{
    for (const TypeFacts& facts : kTypes) {
        if (facts.name == name) return facts.type;
    }
    return DT_UNDEFINED;
}

Format TypeUtils::SerialStringToFormat(const std::string& name)
{
    for (int format = 0; format < FORMAT_END; format++) {
        if (kFormats[format] == name) return Format(format);
    }
    return FORMAT_RESERVED;
}

size_t Shape::GetDimNum() const { return dims_.size(); }
int64_t Shape::GetDim(size_t index) const { return index < dims_.size() ? dims_[index] : 0; }
std::vector<int64_t> Shape::GetDims() const { return dims_; }

graphStatus Shape::SetDim(size_t index, int64_t extent)
{
    if (index >= dims_.size()) return GRAPH_FAILED;
    dims_[index] = extent;
    return GRAPH_SUCCESS;
}

int64_t Shape::GetShapeSize() const
{
    int64_t size = dims_.empty() ? 0 : 1;
    for (int64_t extent : dims_) {
        if (extent < 0) return UNKNOWN_DIM;
        size *= extent;
    }
    return size;
}

}  // namespace ge
