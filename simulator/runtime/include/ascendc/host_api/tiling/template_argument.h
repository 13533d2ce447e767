// Lists of template arguments, from which the vendor's build instantiates a kernel. A launch names its own.
#pragma once

#include "kernlint/data_types.h"

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8

template <int id>
struct TypeFromId {
    using type = void;
};
#define KL_TYPE_ID(id, Type) \
    template <> \
    struct TypeFromId<id> { \
        using type = Type; \
    };
KL_TYPE_ID(DT_FLOAT, float) KL_TYPE_ID(DT_FLOAT16, half) KL_TYPE_ID(DT_BF16, bfloat16_t) KL_TYPE_ID(DT_DOUBLE, double)
KL_TYPE_ID(DT_INT8, int8_t) KL_TYPE_ID(DT_INT16, int16_t) KL_TYPE_ID(DT_INT32, int32_t) KL_TYPE_ID(DT_INT64, int64_t)
KL_TYPE_ID(DT_UINT8, uint8_t) KL_TYPE_ID(DT_UINT16, uint16_t) KL_TYPE_ID(DT_UINT32, uint32_t) KL_TYPE_ID(DT_UINT64, uint64_t)
KL_TYPE_ID(DT_BOOL, bool)
#undef KL_TYPE_ID
