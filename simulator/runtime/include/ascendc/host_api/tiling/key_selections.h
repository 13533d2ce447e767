// The lists of allowed template arguments. The one that holds the launch's tiling key may name the kernel's type.
#pragma once
#include <algorithm>
#include <string_view>
#include <vector>

namespace kl {

void PreferShape(GroupShape shape);

struct Selection {
    bool holdsKey = true;
    int type = -1;
};

inline uint64_t FieldNamed(const KeyFields& fields, std::string_view name)
{
    return fields.values[std::find(fields.names, fields.names + fields.count, name) - fields.names];
}

template <typename... Numbers>
Selection Among(uint64_t value, int form, Numbers... numbers)
{
    const std::vector<uint64_t> all{static_cast<uint64_t>(numbers)...};
    const size_t listed = form == ASCENDC_TPL_UI_LIST ? 0 : 1 + 2 * all.at(0);
    for (size_t low = 1; low < listed; low += 2) {
        if (all.at(low) <= value && value <= all.at(low + 1)) return {};
    }
    return {std::count(all.begin() + listed, all.end(), value) > 0};
}

inline Selection AllOf(std::initializer_list<Selection> parts)
{
    Selection all;
    for (const Selection& part : parts) all = {all.holdsKey && part.holdsKey, std::max(all.type, part.type)};
    return all;
}

inline bool PreferSelected(std::initializer_list<Selection> lists)
{
    for (const Selection& list : lists) {
        if (!list.holdsKey || list.type < 0) continue;
        PreferShape(ShapeOf(list.type < ASCENDC_TPL_MIX_AIV_1_0 ? list.type : list.type - 2));
    }
    return true;
}

}  // namespace kl

#define KL_NAMED_FIELD(name) ::kl::FieldNamed(KlKeyDeclaration::Decode(), name)
#define ASCENDC_TPL_UINT_SEL(name, ...) ::kl::Among(KL_NAMED_FIELD(#name), __VA_ARGS__)
#define ASCENDC_TPL_BOOL_SEL(name, ...) ::kl::Among(KL_NAMED_FIELD(#name), ASCENDC_TPL_UI_LIST, __VA_ARGS__)
#define ASCENDC_TPL_FORMAT_SEL ASCENDC_TPL_BOOL_SEL
#define ASCENDC_TPL_DTYPE_SEL ASCENDC_TPL_BOOL_SEL
#define ASCENDC_TPL_DATATYPE_SEL(...) ::kl::Selection{}
#define ASCENDC_TPL_TILING_STRUCT_SEL(...) ::kl::Selection{}
#define ASCENDC_TPL_DETERMINISTIC_SEL(...) ::kl::Selection{}
#define ASCENDC_TPL_KERNEL_TYPE_SEL(type) ::kl::Selection{true, type}
#define ASCENDC_TPL_SHARED_KERNEL_TYPE_SEL(name, ...) ::kl::Selection{true, int(KL_NAMED_FIELD(#name))}
#define ASCENDC_TPL_ARGS_SEL(...) ::kl::AllOf({__VA_ARGS__})
#define ASCENDC_TPL_SEL(...) static const bool kl_selected = ::kl::PreferSelected({__VA_ARGS__});
