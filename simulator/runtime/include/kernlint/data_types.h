// The numbers by which the build tells a kernel its types, as in `#if ORIG_DTYPE_X == DT_FLOAT16`.
#pragma once

#include "kernlint/numbers.h"

#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_DOUBLE 11
#define DT_BOOL 12
#define DT_COMPLEX64 16
#define DT_BF16 27
#define DT_UNDEFINED 28
#define DT_INT4 29
#define DT_COMPLEX32 33
#define DT_HIFLOAT8 34
#define DT_FLOAT8_E5M2 35
#define DT_FLOAT8_E4M3FN 36
#define DT_FLOAT8_E8M0 37
#define DT_FLOAT4_E2M1 40
#define DT_FLOAT4_E1M2 41

template <int id>
struct TypeFromId {
    using type = void;
};
#define KL_TYPE_ID(id, Type) \
    template <> \
    struct TypeFromId<id> { \
        using type = Type; \
    };
KL_TYPE_ID(DT_FLOAT, float)
KL_TYPE_ID(DT_FLOAT16, half)
KL_TYPE_ID(DT_BF16, bfloat16_t)
KL_TYPE_ID(DT_DOUBLE, double)
KL_TYPE_ID(DT_INT8, int8_t)
KL_TYPE_ID(DT_INT16, int16_t)
KL_TYPE_ID(DT_INT32, int32_t)
KL_TYPE_ID(DT_INT64, int64_t)
KL_TYPE_ID(DT_UINT8, uint8_t)
KL_TYPE_ID(DT_UINT16, uint16_t)
KL_TYPE_ID(DT_UINT32, uint32_t)
KL_TYPE_ID(DT_UINT64, uint64_t)
KL_TYPE_ID(DT_BOOL, bool)
#undef KL_TYPE_ID
