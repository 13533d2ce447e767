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
#define DT_STRING 13
#define DT_COMPLEX64 16
#define DT_COMPLEX128 17
#define DT_QINT8 18
#define DT_QINT16 19
#define DT_QINT32 20
#define DT_QUINT8 21
#define DT_QUINT16 22
#define DT_BF16 27
#define DT_UNDEFINED 28
#define DT_INT4 29
#define DT_UINT1 30
#define DT_INT2 31
#define DT_UINT2 32
#define DT_COMPLEX32 33
#define DT_HIFLOAT8 34
#define DT_FLOAT8_E5M2 35
#define DT_FLOAT8_E4M3FN 36
#define DT_FLOAT8_E8M0 37
#define DT_FLOAT6_E3M2 38
#define DT_FLOAT6_E2M3 39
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
KL_TYPE_ID(DT_INT4, int4b_t)
KL_TYPE_ID(DT_COMPLEX32, kl::Complex<half>)
KL_TYPE_ID(DT_COMPLEX64, kl::Complex<float>)
KL_TYPE_ID(DT_HIFLOAT8, hifloat8_t)
KL_TYPE_ID(DT_FLOAT8_E5M2, fp8_e5m2_t)
KL_TYPE_ID(DT_FLOAT8_E4M3FN, fp8_e4m3fn_t)
KL_TYPE_ID(DT_FLOAT8_E8M0, fp8_e8m0_t)
KL_TYPE_ID(DT_FLOAT4_E2M1, fp4x2_e2m1_t)
KL_TYPE_ID(DT_FLOAT4_E1M2, fp4x2_e1m2_t)
#undef KL_TYPE_ID
