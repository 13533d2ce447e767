// The template arguments that a tiling key stands for. Each takes some of the key's bits, from the lowest up.
#pragma once

#include <initializer_list>

#include "kernlint/data_types.h"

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

#define C_DT_FLOAT DT_FLOAT
#define C_DT_FLOAT16 DT_FLOAT16
#define C_DT_BF16 DT_BF16
#define C_DT_DOUBLE DT_DOUBLE
#define C_DT_INT8 DT_INT8
#define C_DT_INT16 DT_INT16
#define C_DT_INT32 DT_INT32
#define C_DT_INT64 DT_INT64
#define C_DT_UINT8 DT_UINT8
#define C_DT_UINT16 DT_UINT16
#define C_DT_UINT32 DT_UINT32
#define C_DT_UINT64 DT_UINT64
#define C_DT_BOOL DT_BOOL
#define C_DT_COMPLEX64 DT_COMPLEX64
#define C_DT_INT4 DT_INT4
#define C_DT_HIFLOAT8 DT_HIFLOAT8
#define C_DT_FLOAT8_E5M2 DT_FLOAT8_E5M2
#define C_DT_FLOAT8_E4M3FN DT_FLOAT8_E4M3FN

#ifndef KL_DECODES_TILING_KEY  // The launch names its own instantiation.
#define ASCENDC_TPL_ARGS_DECL(...)
#else

namespace kl {

struct KeyFields {
    uint64_t values[64] = {};
    const char* names[64] = {};
    unsigned count = 0;
    uint64_t rest = TILING_KEY_VAR;

    constexpr uint64_t Take(unsigned bits)
    {
        const uint64_t taken = bits < 64 ? rest & ((uint64_t{1} << bits) - 1) : rest;
        rest = bits < 64 ? rest >> bits : 0;
        return taken;
    }
    constexpr KeyFields& Named(const char* name) { return names[count] = name, *this; }
    constexpr int Plain(unsigned bits) { return values[count++] = Take(bits), 0; }

    // The key holds a position among the allowed values: first those of each range, then the listed ones.
    template <typename... Numbers>
    constexpr int Listed(unsigned bits, int form, Numbers... numbers)
    {
        const uint64_t all[] = {static_cast<uint64_t>(numbers)...};
        const unsigned ranges = form == ASCENDC_TPL_UI_LIST ? 0 : all[0];
        uint64_t position = Take(bits);
        for (unsigned range = 0; range < ranges; range++) {
            const uint64_t low = all[1 + 2 * range], length = all[2 + 2 * range] - low + 1;
            if (position < length) return values[count++] = low + position, 0;
            position -= length;
        }
        position += form == ASCENDC_TPL_UI_LIST ? 0 : 1 + 2 * ranges;
        if (position >= sizeof...(numbers)) throw "the tiling key selects no declared template argument";
        return values[count++] = all[position], 0;
    }
};

// The declaration may stand in any namespace, so it hands its fields over by defining this friend.
struct KeyTag {
    friend constexpr auto DecodeKey(KeyTag);
};
template <typename Declaration>
struct KeyDeclared {
    friend constexpr auto DecodeKey(KeyTag) { return Declaration::Decode(); }
};

}  // namespace kl

#define ASCENDC_TPL_UINT_DECL(name, bits, ...) kl_fields.Named(#name).Listed(bits, __VA_ARGS__)
#define ASCENDC_TPL_BOOL_DECL(name, ...) kl_fields.Named(#name).Plain(1)
#define ASCENDC_TPL_DTYPE_DECL(name, ...) kl_fields.Named(#name).Plain(8)
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) kl_fields.Named(#name).Plain(8)
#define ASCENDC_TPL_FORMAT_DECL(name, ...) kl_fields.Named(#name).Plain(8)
#define ASCENDC_TPL_KERNEL_TYPE_DECL(name, ...) kl_fields.Named(#name).Plain(8)
// Such headers often have no include guard, since the vendor's kernel build expands this to nothing.
#define ASCENDC_TPL_ARGS_DECL(op, ...)                  \
    _Pragma("once") struct KlKeyDeclaration {           \
        static constexpr ::kl::KeyFields Decode()       \
        {                                               \
            ::kl::KeyFields kl_fields;                  \
            const int kl_in_order[] = {__VA_ARGS__};    \
            return kl_fields;                           \
        }                                               \
    };                                                  \
    static_assert(sizeof(::kl::KeyDeclared<KlKeyDeclaration>));
#define KL_KEY_FIELD(index) DecodeKey(::kl::KeyTag{}).values[index]

#endif

#if defined(KL_DECODES_TILING_KEY) && defined(KL_MAY_MULTIPLY)
#include "key_selections.h"
#else
#define ASCENDC_TPL_SEL(...)
#endif
