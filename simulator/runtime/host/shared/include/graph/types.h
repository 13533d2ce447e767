// Stands in for the graph engine's element types, formats and status codes.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "kernlint/type_names.h"

// Numbered from 0.
#define KL_FORMATS(X) \
    X(NCHW) X(NHWC) X(ND) X(NC1HWC0) X(FRACTAL_Z) X(NC1C0HWPAD) X(NHWC1C0) X(FSR_NCHW) X(FRACTAL_DECONV) X(C1HWNC0) \
    X(FRACTAL_DECONV_TRANSPOSE) X(FRACTAL_DECONV_SP_STRIDE_TRANS) X(NC1HWC0_C04) X(FRACTAL_Z_C04) X(CHWN) \
    X(FRACTAL_DECONV_SP_STRIDE8_TRANS) X(HWCN) X(NC1KHKWHWC0) X(BN_WEIGHT) X(FILTER_HWCK) X(HASHTABLE_LOOKUP_LOOKUPS) \
    X(HASHTABLE_LOOKUP_KEYS) X(HASHTABLE_LOOKUP_VALUE) X(HASHTABLE_LOOKUP_OUTPUT) X(HASHTABLE_LOOKUP_HITS) \
    X(C1HWNCoC0) X(MD) X(NDHWC) X(FRACTAL_ZZ) X(FRACTAL_NZ) X(NCDHW) X(DHWCN) X(NDC1HWC0) X(FRACTAL_Z_3D) X(CN) X(NC) \
    X(DHWNC) X(FRACTAL_Z_3D_TRANSPOSE) X(FRACTAL_ZN_LSTM) X(FRACTAL_Z_G) X(RESERVED) X(ALL) X(NULL) X(ND_RNN_BIAS) \
    X(FRACTAL_ZN_RNN) X(NYUV) X(NYUV_A) X(NCL) X(FRACTAL_Z_WINO) X(C1HWC0) X(FRACTAL_NZ_C0_16) X(FRACTAL_NZ_C0_32) \
    X(FRACTAL_NZ_C0_2) X(FRACTAL_NZ_C0_4) X(FRACTAL_NZ_C0_8) X(END)

#define KL_C_TYPE(name, number, bits) C_DT_##name = number,
#define KL_C_FORMAT(name) C_FORMAT_##name,
#define KL_GE_TYPE(name, number, bits) DT_##name = number,
#define KL_GE_FORMAT(name) FORMAT_##name,

enum C_DataType { KL_DATA_TYPES(KL_C_TYPE) };
enum C_Format { KL_FORMATS(KL_C_FORMAT) C_FORMAT_MAX = 0xff };

namespace ge {

enum DataType { KL_DATA_TYPES(KL_GE_TYPE) };
enum Format { KL_FORMATS(KL_GE_FORMAT) FORMAT_MAX = 0xff };

using char_t = char;
using float32_t = float;
using float64_t = double;
using graphStatus = uint32_t;
using Status = uint32_t;

constexpr graphStatus GRAPH_SUCCESS = 0;
constexpr graphStatus GRAPH_FAILED = 0xffffffff;
constexpr graphStatus GRAPH_NOT_CHANGED = 1343242304;
constexpr graphStatus GRAPH_PARAM_INVALID = 50331649;
constexpr graphStatus GRAPH_NODE_WITHOUT_CONST_INPUT = 50331648;
constexpr graphStatus GRAPH_PARAM_OUT_OF_RANGE = 50331644;
constexpr graphStatus GRAPH_MEM_OPERATE_FAILED = 50331539;
constexpr graphStatus GRAPH_NULL_PTR = 50331538;
constexpr graphStatus GRAPH_MEMCPY_FAILED = 50331537;
constexpr graphStatus GRAPH_MEMSET_FAILED = 50331536;
constexpr graphStatus GRAPH_MATH_CAL_FAILED = 50331429;
constexpr graphStatus GRAPH_ADD_OVERFLOW = 50331428;
constexpr graphStatus GRAPH_MUL_OVERFLOW = 50331427;
constexpr Status SUCCESS = 0;
constexpr Status FAILED = 0xffffffff;

constexpr int64_t UNKNOWN_DIM = -1;
constexpr int64_t UNKNOWN_DIM_NUM = -2;
extern const std::vector<int64_t> UNKNOWN_SHAPE, UNKNOWN_RANK;
constexpr int32_t kDataTypeSizeBitOffset = 1000;
constexpr uint32_t kBitNumOfOneByte = 8;

// In bytes, or kDataTypeSizeBitOffset plus the bits of a type that is smaller than a byte. -1 if there is no size.
int GetSizeByDataType(DataType type);
int64_t GetSizeInBytes(int64_t count, DataType type);

constexpr int32_t GetPrimaryFormat(int32_t format) { return format & 0xff; }
constexpr int32_t GetSubFormat(int32_t format) { return format >> 8 & 0xffff; }
constexpr bool HasSubFormat(int32_t format) { return GetSubFormat(format) > 0; }
constexpr int32_t GetC0Format(int32_t format) { return format >> 24 & 0xf; }
constexpr bool HasC0Format(int32_t format) { return GetC0Format(format) > 0; }
constexpr int64_t GetC0Value(int32_t format) { return HasC0Format(format) ? 1 << (GetC0Format(format) - 1) : -1; }
const char* GetFormatName(Format format);

template <class A, class B, class Result>
bool MulOverflow(A a, B b, Result& result)
{
    return __builtin_mul_overflow(a, b, &result);
}
template <class A, class B, class Result>
bool AddOverflow(A a, B b, Result& result)
{
    return __builtin_add_overflow(a, b, &result);
}

class AscendString {
public:
    AscendString() = default;
    AscendString(const char* text) : text_(text ? text : "") {}
    AscendString(const char* text, size_t length) : text_(text, length) {}

    const char* GetString() const { return text_.c_str(); }
    size_t GetLength() const { return text_.size(); }
    bool operator==(const AscendString& other) const { return text_ == other.text_; }
    bool operator!=(const AscendString& other) const { return text_ != other.text_; }
    bool operator<(const AscendString& other) const { return text_ < other.text_; }

private:
    std::string text_;
};

struct TypeUtils {
    static bool GetDataTypeLength(DataType type, uint32_t& length);
    static std::string DataTypeToSerialString(DataType type);
    static DataType SerialStringToDataType(const std::string& name);
    static std::string FormatToSerialString(Format format);
    static Format SerialStringToFormat(const std::string& name);
    static Format DataFormatToFormat(const std::string& name);
    static AscendString DataTypeToAscendString(DataType type);
    static AscendString FormatToAscendString(Format format);
};

// The shape that the tiling API takes. Contexts hold a gert::Shape.
class Shape {
public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& dims) : dims_(dims) {}

    size_t GetDimNum() const;
    int64_t GetDim(size_t index) const;
    graphStatus SetDim(size_t index, int64_t extent);
    std::vector<int64_t> GetDims() const;
    int64_t GetShapeSize() const;

private:
    std::vector<int64_t> dims_;
};

}  // namespace ge

KL_RESTORE_TYPE_MACROS
