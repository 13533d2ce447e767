// Keeps what a definition says, as it says it. Merging and multiplying out the ports is left to the reader.
#include "host/api/definition.h"

#include "host/api/json_writer.h"
#include "host/api/node.h"
#include "register/op_def_registry.h"

using kl::host::Json;

namespace ops {
namespace {

template <class Item>
Item& Named(std::list<Item>& items, const char* name)
{
    for (Item& item : items) {
        if (item.klName == name) return item;
    }
    return items.emplace_back(Item{name, {}});
}

template <class Item, class T>
Item& Set(Item* item, const char* setting, const T& value)
{
    item->klSettings[setting] = Json(value);
    return *item;
}

std::vector<std::string> Names(const std::vector<ge::Format>& formats)
{
    std::vector<std::string> names;
    for (ge::Format format : formats) names.push_back(ge::GetFormatName(format));
    return names;
}

// A list's choices combine freely with those of the other ports.
template <class T>
OpParamDef& SetChoices(OpParamDef* port, const char* setting, const std::vector<T>& choices, bool isList)
{
    return Set(port, setting, kl::host::Object{{"choices", Json(choices)}, {"free", Json(isList)}});
}

}  // namespace

OpParamDef& OpParamDef::ParamType(Option presence) { return Set(this, "presence", presence); }
OpParamDef& OpParamDef::DataType(std::initializer_list<ge::DataType> types) { return DataType(std::vector(types)); }
OpParamDef& OpParamDef::DataType(const std::vector<ge::DataType>& all) { return SetChoices(this, "types", all, false); }
OpParamDef& OpParamDef::DataTypeList(const std::vector<ge::DataType>& all) { return SetChoices(this, "types", all, true); }
OpParamDef& OpParamDef::Format(std::initializer_list<ge::Format> formats) { return Format(std::vector(formats)); }
OpParamDef& OpParamDef::ValueDepend(Option need, DependScope) { return Set(this, "values", need != IGNORE); }
OpParamDef& OpParamDef::Scalar() { return Set(this, "scalar", true); }
OpParamDef& OpParamDef::ScalarList() { return Set(this, "scalarList", true); }
OpParamDef& OpParamDef::To(ge::DataType type) { return DataTypeList({type}); }
OpParamDef& OpParamDef::To(const char* port) { return Follow(port, FollowType::DTYPE); }
OpParamDef& OpParamDef::InitValue(uint64_t value) { return Set(this, "initial", value); }
OpParamDef& OpParamDef::InitValue(const ScalarVar& value) { return Set(this, "initial", value.value); }
OpParamDef& OpParamDef::InitValue(const std::vector<ScalarVar>& all) { return all.empty() ? *this : InitValue(all[0]); }
OpParamDef& OpParamDef::OutputShapeDependOnCompute() { return Set(this, "computed", true); }

OpParamDef& OpParamDef::Format(const std::vector<ge::Format>& formats)
{
    return SetChoices(this, "formats", Names(formats), false);
}

OpParamDef& OpParamDef::FormatList(const std::vector<ge::Format>& formats)
{
    return SetChoices(this, "formats", Names(formats), true);
}

OpParamDef& OpParamDef::Follow(const char* port, FollowType what)
{
    const kl::host::Object follows{{"follows", Json(port)}};
    if (what == FollowType::ALL || what == FollowType::DTYPE) Set(this, "types", follows);
    if (what == FollowType::ALL || what == FollowType::FORMAT) Set(this, "formats", follows);
    if (what == FollowType::ALL || what == FollowType::SHAPE) Set(this, "shapeOf", port);
    return *this;
}

OpAttrDef& OpAttrDef::AttrType(Option presence) { return Set(this, "presence", presence); }

#define KL_ATTRIBUTE(Kind, Type, spelling) \
    OpAttrDef& OpAttrDef::Kind() { return Set(this, "kind", spelling); } \
    OpAttrDef& OpAttrDef::Kind(Type value) { return Set(&Kind(), "default", value); }
KL_ATTRIBUTE(Bool, bool, "bool")
KL_ATTRIBUTE(Int, int64_t, "int")
KL_ATTRIBUTE(Float, float, "float")
KL_ATTRIBUTE(String, const char*, "string")
KL_ATTRIBUTE(ListBool, const std::vector<bool>&, "bool[]")
KL_ATTRIBUTE(ListInt, const std::vector<int64_t>&, "int[]")
KL_ATTRIBUTE(ListFloat, const std::vector<float>&, "float[]")
KL_ATTRIBUTE(ListListInt, const std::vector<std::vector<int64_t>>&, "int[][]")

OpAICoreConfig::OpAICoreConfig(const char*) {}
OpAICoreConfig::OpAICoreConfig(const OpAICoreConfig& other) = default;
OpAICoreConfig& OpAICoreConfig::operator=(const OpAICoreConfig& other) = default;
OpAICoreConfig::~OpAICoreConfig() = default;
OpParamDef& OpAICoreConfig::Input(const char* name) { return Named(klInputs, name); }
OpParamDef& OpAICoreConfig::Output(const char* name) { return Named(klOutputs, name); }
OpAICoreConfig& OpAICoreConfig::ExtendCfgInfo(const char* key, const char* value) { return Set(this, key, value); }

OpAICoreDef& OpAICoreDef::AddConfig(const char* chip) { return AddConfig(chip, {}); }

OpAICoreDef& OpAICoreDef::AddConfig(const char* chip, const OpAICoreConfig& config)
{
    klChips.emplace_back(chip, config);
    return *this;
}

OpDef::OpDef(const char*) {}
OpDef::~OpDef() = default;
OpParamDef& OpDef::Input(const char* name) { return klEveryChip.Input(name); }
OpParamDef& OpDef::Output(const char* name) { return klEveryChip.Output(name); }
OpAttrDef& OpDef::Attr(const char* name) { return Named(klAttributes, name); }

}  // namespace ops

namespace kl::host {
namespace {

struct Registered {
    std::string name;
    ops::OpDef* (*make)(const char*) = nullptr;
    std::vector<std::pair<const char*, ops::OpAICoreConfig (*)()>> laterChips;
};

std::list<Registered>& definitions()
{
    static std::list<Registered> all;
    return all;
}

Registered& Entry(const char* name)
{
    for (Registered& entry : definitions()) {
        if (entry.name == name) return entry;
    }
    return definitions().emplace_back(Registered{name});
}

template <class Item>
std::string ByName(const std::list<Item>& items)
{
    std::vector<Object> described;
    for (const Item& item : items) described.emplace_back(item.klSettings)["name"] = Json(item.klName);
    return Json(described);
}

Object Describe(const ops::OpAICoreConfig& config)
{
    return {{"inputs", ByName(config.klInputs)}, {"outputs", ByName(config.klOutputs)}, {"info", Json(config.klSettings)}};
}

Object Describe(const Registered& entry)
{
    ops::OpDef& definition = *entry.make(entry.name.c_str());
    for (auto [chip, make] : entry.laterChips) definition.klCore.AddConfig(chip, make());
    Callbacks& callbacks = AllCallbacks()[entry.name];
    if (definition.klCore.klTiling) callbacks.tiling = definition.klCore.klTiling;
    if (definition.klInfer) callbacks.infer_shape = definition.klInfer;

    std::vector<Object> chips;
    for (const auto& [chip, config] : definition.klCore.klChips) chips.emplace_back(Describe(config))["name"] = Json(chip);
    Object described = Describe(definition.klEveryChip);
    described.insert({{"name", Json(entry.name)},
                      {"attributes", ByName(definition.klAttributes)},
                      {"chips", Json(chips)},
                      {"hasTiling", Json(callbacks.tiling != nullptr)},
                      {"infers", Json(callbacks.infer_shape != nullptr)},
                      {"runsWhenEmpty", Json(definition.klCore.klRunsWhenEmpty)},
                      {"valueInputs", Json(callbacks.valueInputs)},
                      {"computedOutputs", Json(callbacks.computedOutputs)}});
    return described;
}

Object Describe(const optiling::TilingDef& tiling)
{
    std::vector<Object> fields;
    for (const auto& field : tiling.Fields()) {
        fields.push_back({{"type", Json(field.type)}, {"name", Json(field.name)}, {"length", Json(field.length)}});
    }
    return {{"name", Json(tiling.GetTilingClassName())}, {"fields", Json(fields)}};
}

}  // namespace

bool AddDefinition(const char* name, ops::OpDef* (*make)(const char*)) { return Entry(name).make = make; }

bool AddChipConfig(const char* name, const char* chip, ops::OpAICoreConfig (*make)())
{
    Entry(name).laterChips.emplace_back(chip, make);
    return true;
}

std::string DescribeOperators()
{
    std::vector<Object> operators, structs;
    Object registered;
    for (const Registered& entry : definitions()) {
        if (entry.make) operators.push_back(Describe(entry));
    }
    for (const auto& [key, make] : TilingClasses()) {
        const optiling::TilingDef& tiling = *make();
        if (key) registered[key] = Json(tiling.GetTilingClassName());
        if (!key) structs.push_back(Describe(tiling));
    }
    return Json(Object{{"operators", Json(operators)}, {"structs", Json(structs)}, {"registered", Json(registered)}});
}

}  // namespace kl::host
