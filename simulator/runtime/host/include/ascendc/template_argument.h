// Stands in for template tiling keys. A key packs the kernel's template arguments, the first in the lowest bits.
#pragma once
#include <cstdint>
#include <initializer_list>
#include <vector>

namespace kl::host {

class TemplateParameter {
public:
    // The key holds the argument itself.
    TemplateParameter(const char* name, int bits);
    // The key holds the argument's position among the declared values. `declared` starts with an ASCENDC_TPL_UI_*.
    TemplateParameter(const char* name, int bits, std::initializer_list<uint64_t> declared);
    ~TemplateParameter();

    const char* name;
    int bits;
    std::vector<uint64_t> values;
};

uint64_t EncodeTilingKey(const TemplateParameter* parameters, size_t count, std::initializer_list<uint64_t> arguments);

}  // namespace kl::host

constexpr uint64_t INVALID_TILING_KEY = UINT64_MAX;

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2
#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_MIX_AIC_1_0 5
#define ASCENDC_TPL_MIX_AIC_1_1 6
#define ASCENDC_TPL_MIX_AIC_1_2 7
#define ASCENDC_TPL_AICORE 8
#define ASCENDC_TPL_VECTORCORE 9
#define ASCENDC_TPL_MIX_AICORE 10
#define ASCENDC_TPL_MIX_VECTOR_CORE 11

#define ASCENDC_TPL_UINT_DECL(name, bits, ...) ::kl::host::TemplateParameter(#name, bits, {__VA_ARGS__})
#define ASCENDC_TPL_BOOL_DECL(name, ...) ::kl::host::TemplateParameter(#name, 1)
#define ASCENDC_TPL_DTYPE_DECL(name, ...) ::kl::host::TemplateParameter(#name, 8)
#define ASCENDC_TPL_DATATYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_FORMAT_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_KERNEL_TYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_ARGS_DECL(op, ...) static const ::kl::host::TemplateParameter klTemplateParameters[] = {__VA_ARGS__}
#define ASCENDC_TPL_SEL(...)

#define GET_TPL_TILING_KEY(...) \
    ::kl::host::EncodeTilingKey(klTemplateParameters, std::size(klTemplateParameters), {__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
