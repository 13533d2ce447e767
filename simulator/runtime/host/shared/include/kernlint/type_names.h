// The host's element types. A kernel has macros of the same names, which a host header sets aside while it declares
// its enumerators: it includes this file before them, and says KL_RESTORE_TYPE_MACROS after them.

// Name, number and bits. A type of no fixed size has 0 bits.
#define KL_DATA_TYPES(X) \
    X(FLOAT, 0, 32) X(FLOAT16, 1, 16) X(INT8, 2, 8) X(INT32, 3, 32) X(UINT8, 4, 8) X(INT16, 6, 16) X(UINT16, 7, 16) \
    X(UINT32, 8, 32) X(INT64, 9, 64) X(UINT64, 10, 64) X(DOUBLE, 11, 64) X(BOOL, 12, 8) X(STRING, 13, 0) \
    X(DUAL_SUB_INT8, 14, 8) X(DUAL_SUB_UINT8, 15, 8) X(COMPLEX64, 16, 64) X(COMPLEX128, 17, 128) X(QINT8, 18, 8) \
    X(QINT16, 19, 16) X(QINT32, 20, 32) X(QUINT8, 21, 8) X(QUINT16, 22, 16) X(RESOURCE, 23, 64) X(STRING_REF, 24, 0) \
    X(DUAL, 25, 40) X(VARIANT, 26, 64) X(BF16, 27, 16) X(UNDEFINED, 28, 0) X(INT4, 29, 4) X(UINT1, 30, 1) \
    X(INT2, 31, 2) X(UINT2, 32, 2) X(COMPLEX32, 33, 32) X(HIFLOAT8, 34, 8) X(FLOAT8_E5M2, 35, 8) \
    X(FLOAT8_E4M3FN, 36, 8) X(FLOAT8_E8M0, 37, 8) X(FLOAT6_E3M2, 38, 6) X(FLOAT6_E2M3, 39, 6) X(FLOAT4_E2M1, 40, 4) \
    X(FLOAT4_E1M2, 41, 4) X(HIFLOAT4, 42, 4) X(MAX, 43, 0)

#define KL_PRAGMA(text) _Pragma(#text)
#define KL_PRAGMA_NAMING(pragma, name) KL_PRAGMA(pragma(name))
#define KL_PUSH_NAMED(name) KL_PRAGMA_NAMING(push_macro, #name)
#define KL_POP_NAMED(name) KL_PRAGMA_NAMING(pop_macro, #name)
#define KL_PUSH_TYPE_MACRO(name, number, bits) KL_PUSH_NAMED(DT_##name)
#define KL_POP_TYPE_MACRO(name, number, bits) KL_POP_NAMED(DT_##name)
#define KL_RESTORE_TYPE_MACROS KL_DATA_TYPES(KL_POP_TYPE_MACRO)

KL_DATA_TYPES(KL_PUSH_TYPE_MACRO)
#undef DT_FLOAT
#undef DT_FLOAT16
#undef DT_INT8
#undef DT_INT32
#undef DT_UINT8
#undef DT_INT16
#undef DT_UINT16
#undef DT_UINT32
#undef DT_INT64
#undef DT_UINT64
#undef DT_DOUBLE
#undef DT_BOOL
#undef DT_STRING
#undef DT_DUAL_SUB_INT8
#undef DT_DUAL_SUB_UINT8
#undef DT_COMPLEX64
#undef DT_COMPLEX128
#undef DT_QINT8
#undef DT_QINT16
#undef DT_QINT32
#undef DT_QUINT8
#undef DT_QUINT16
#undef DT_RESOURCE
#undef DT_STRING_REF
#undef DT_DUAL
#undef DT_VARIANT
#undef DT_BF16
#undef DT_UNDEFINED
#undef DT_INT4
#undef DT_UINT1
#undef DT_INT2
#undef DT_UINT2
#undef DT_COMPLEX32
#undef DT_HIFLOAT8
#undef DT_FLOAT8_E5M2
#undef DT_FLOAT8_E4M3FN
#undef DT_FLOAT8_E8M0
#undef DT_FLOAT6_E3M2
#undef DT_FLOAT6_E2M3
#undef DT_FLOAT4_E2M1
#undef DT_FLOAT4_E1M2
#undef DT_HIFLOAT4
#undef DT_MAX
