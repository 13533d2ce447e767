// Stands in for an operator's definition: its ports, attributes and chips.
#pragma once
#include <list>
#include <map>
#include <string>
#include <vector>

#include "graph/operator.h"
#include "register/op_impl_registry.h"

namespace optiling {
using OP_CHECK_FUNC = ge::graphStatus (*)(const ge::Operator&, ge::AscendString&);
using PARAM_GENERALIZE_FUNC = ge::graphStatus (*)(const ge::Operator&, const ge::AscendString&, ge::AscendString&);

struct OpCheckFuncHelper {
    OpCheckFuncHelper(const ge::AscendString&, const ge::AscendString&, OP_CHECK_FUNC) {}
};
}  // namespace optiling

#define FUNC_CHECK_SUPPORTED "check_supported"
#define FUNC_OP_SELECT_FORMAT "op_select_format"

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class DependScope { ALL, TILING };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class FormatCheckOption { DEFAULT, STRICT };
enum class CommentSection { CATEGORY, BRIEF, CONSTRAINTS, RESTRICTIONS, SEE, THIRDPARTYFWKCOMPAT };
enum class ScalarType { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };

struct ScalarVar {
    template <class T>
    ScalarVar(ScalarType, T number) : value(number) {}
    double value;
};

// Each setting is kept as JSON under its name. A later one replaces an earlier one.
using Settings = std::map<std::string, std::string>;

// Lists come as initializer lists too, which spares each definition the compiling of std::vector.
class OpParamDef {
public:
    OpParamDef& ParamType(Option presence);
    OpParamDef& DataType(std::initializer_list<ge::DataType> types);
    OpParamDef& DataType(const std::vector<ge::DataType>& types);
    OpParamDef& DataTypeList(const std::vector<ge::DataType>& types);
    OpParamDef& Format(std::initializer_list<ge::Format> formats);
    OpParamDef& Format(const std::vector<ge::Format>& formats);
    OpParamDef& FormatList(const std::vector<ge::Format>& formats);
    OpParamDef& Follow(const char* port, FollowType what = FollowType::ALL);
    OpParamDef& ValueDepend(Option need, DependScope scope = DependScope::ALL);
    OpParamDef& Scalar();
    OpParamDef& ScalarList();
    OpParamDef& To(ge::DataType type);
    OpParamDef& To(const char* port);
    OpParamDef& InitValue(uint64_t value);
    OpParamDef& InitValue(const ScalarVar& value);
    OpParamDef& InitValue(const std::vector<ScalarVar>& values);
    OpParamDef& OutputShapeDependOnCompute();

    // These have no bearing on a launch with known shapes and contiguous tensors.
    OpParamDef& UnknownShapeFormat(std::initializer_list<ge::Format>) { return *this; }
    OpParamDef& UnknownShapeFormat(const std::vector<ge::Format>&) { return *this; }
    OpParamDef& DataTypeForBinQuery(const std::vector<ge::DataType>&) { return *this; }
    OpParamDef& FormatForBinQuery(const std::vector<ge::Format>&) { return *this; }
    OpParamDef& AutoContiguous() { return *this; }
    OpParamDef& IgnoreContiguous() { return *this; }
    OpParamDef& Version(uint32_t) { return *this; }
    OpParamDef& Comment(const char*) { return *this; }

    std::string klName;
    Settings klSettings;
};

class OpAttrDef {
public:
    OpAttrDef& AttrType(Option presence);
    OpAttrDef& Bool();
    OpAttrDef& Bool(bool value);
    OpAttrDef& Int();
    OpAttrDef& Int(int64_t value);
    OpAttrDef& Float();
    OpAttrDef& Float(float value);
    OpAttrDef& String();
    OpAttrDef& String(const char* value);
    OpAttrDef& ListBool();
    OpAttrDef& ListBool(const std::vector<bool>& values);
    OpAttrDef& ListInt();
    OpAttrDef& ListInt(const std::vector<int64_t>& values);
    OpAttrDef& ListFloat();
    OpAttrDef& ListFloat(const std::vector<float>& values);
    OpAttrDef& ListListInt();
    OpAttrDef& ListListInt(const std::vector<std::vector<int64_t>>& values);
    OpAttrDef& Version(uint32_t) { return *this; }
    OpAttrDef& Comment(const char*) { return *this; }

    std::string klName;
    Settings klSettings;
};

// What holds for one chip, in place of what the definition says for all.
class OpAICoreConfig {
public:
    OpAICoreConfig(const char* chip = nullptr);
    OpAICoreConfig(const OpAICoreConfig& other);
    OpAICoreConfig& operator=(const OpAICoreConfig& other);
    ~OpAICoreConfig();

    OpParamDef& Input(const char* name);
    OpParamDef& Output(const char* name);
    OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value);
    OpAICoreConfig& DynamicCompileStaticFlag(bool) { return *this; }
    OpAICoreConfig& DynamicFormatFlag(bool) { return *this; }
    OpAICoreConfig& DynamicRankSupportFlag(bool) { return *this; }
    OpAICoreConfig& DynamicShapeSupportFlag(bool) { return *this; }
    OpAICoreConfig& NeedCheckSupportFlag(bool) { return *this; }
    OpAICoreConfig& PrecisionReduceFlag(bool) { return *this; }

    std::list<OpParamDef> klInputs, klOutputs;
    Settings klSettings;
};

class OpAICoreDef {
public:
    OpAICoreDef& SetTiling(gert::OpImplRegisterV2::TilingKernelFunc function) { return klTiling = function, *this; }
    OpAICoreDef& AddConfig(const char* chip);
    OpAICoreDef& AddConfig(const char* chip, const OpAICoreConfig& config);
    OpAICoreDef& SetCheckSupport(optiling::OP_CHECK_FUNC) { return *this; }
    OpAICoreDef& SetOpSelectFormat(optiling::OP_CHECK_FUNC) { return *this; }
    OpAICoreDef& SetOpSupportInfo(optiling::OP_CHECK_FUNC) { return *this; }
    OpAICoreDef& SetOpSpecInfo(optiling::OP_CHECK_FUNC) { return *this; }
    OpAICoreDef& SetParamGeneralize(optiling::PARAM_GENERALIZE_FUNC) { return *this; }
    OpAICoreDef& LaunchWithZeroEleOutputTensors(bool flag) { return klRunsWhenEmpty = flag, *this; }
    optiling::OP_CHECK_FUNC GetCheckSupport() const { return nullptr; }
    optiling::OP_CHECK_FUNC GetOpSelectFormat() const { return nullptr; }

    gert::OpImplRegisterV2::TilingKernelFunc klTiling = nullptr;
    bool klRunsWhenEmpty = false;
    std::vector<std::pair<std::string, OpAICoreConfig>> klChips;
};

class OpDef {
public:
    explicit OpDef(const char* name);
    ~OpDef();

    OpParamDef& Input(const char* name);
    OpParamDef& Output(const char* name);
    OpAttrDef& Attr(const char* name);
    OpAICoreDef& AICore() { return klCore; }
    OpDef& SetInferShape(gert::OpImplRegisterV2::InferShapeKernelFunc function) { return klInfer = function, *this; }
    OpDef& SetInferShapeRange(gert::OpImplRegisterV2::InferShapeRangeKernelFunc) { return *this; }
    OpDef& SetInferDataType(gert::OpImplRegisterV2::InferDataTypeKernelFunc) { return *this; }
    OpDef& FormatMatchMode(FormatCheckOption) { return *this; }
    OpDef& EnableFallBack() { return *this; }
    OpDef& Comment(CommentSection, const char*) { return *this; }

    OpAICoreConfig klEveryChip;
    std::list<OpAttrDef> klAttributes;
    OpAICoreDef klCore;
    gert::OpImplRegisterV2::InferShapeKernelFunc klInfer = nullptr;
};

}  // namespace ops

namespace kl::host {

bool AddDefinition(const char* name, ops::OpDef* (*make)(const char*));
bool AddChipConfig(const char* name, const char* chip, ops::OpAICoreConfig (*make)());

template <class Definition>
ops::OpDef* MakeDefinition(const char* name)
{
    return new Definition(name);
}

}  // namespace kl::host

#define OP_ADD(Definition, ...) \
    static const bool klAdded##Definition = \
        ::kl::host::AddDefinition(#Definition, ::kl::host::MakeDefinition<Definition>)
#define REGISTER_OP_AICORE_CONFIG(op, chip, ...) \
    static const bool klAdded##op##chip = ::kl::host::AddChipConfig(#op, #chip, __VA_ARGS__)
