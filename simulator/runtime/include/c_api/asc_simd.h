// The part of the pointer-based C API that goes with SIMT and cube code: copies, synchronisation and basic registers.
#pragma once
#include "kernel_operator.h"

#define ASC_IS_AIV ASCEND_IS_AIV
#define ASC_IS_AIC ASCEND_IS_AIC
#define ASC_IS_NOT_AIV ASCEND_IS_NOT_AIV
#define ASC_IS_NOT_AIC ASCEND_IS_NOT_AIC

enum class mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };

inline void asc_init() { AscendC::InitSocState(); }
inline void asc_sync(KL_SITE) { kl::Barrier(PIPE_ALL, site); }
inline void asc_sync_pipe(pipe_t pipe, KL_SITE) { kl::Barrier(pipe, site); }
inline void asc_sync_notify(pipe_t from, pipe_t to, int32_t id, KL_SITE) { set_flag(from, to, id, site); }
inline void asc_sync_wait(pipe_t from, pipe_t to, int32_t id, KL_SITE) { wait_flag(from, to, id, site); }
inline void asc_sync_data_barrier(mem_dsb_t, KL_SITE) { kl::ScalarBarrier(site); }

#define KL_CROSS_CORE(name, mode) \
    inline void name##_arrive(pipe_t pipe, uint16_t id, KL_SITE) { kl::SetCrossCoreFlag(mode, pipe, id, site); } \
    inline void name##_wait(pipe_t pipe, uint16_t id, KL_SITE) { kl::WaitCrossCoreFlag(mode, pipe, id, site); }
KL_CROSS_CORE(asc_sync_inter, 0)
KL_CROSS_CORE(asc_sync_subblock, 1)
KL_CROSS_CORE(asc_sync_block, 2)
KL_CROSS_CORE(asc_sync_intra, 4)
#undef KL_CROSS_CORE

#if __NPU_ARCH__ == 3510

inline void asc_lock(pipe_t pipe, uint8_t id, KL_SITE) { kl::LockMutex(pipe, id, site); }
inline void asc_unlock(pipe_t pipe, uint8_t id, KL_SITE) { kl::UnlockMutex(pipe, id, site); }

namespace kl {

// Strides run from the start of one row to the next, in bytes.
inline void CopyRows(bool toGm, const UbRef& tensor, const void* gm, Type type, uint16_t rows, uint32_t bytes,
                     int64_t gmStride, int64_t ubStride, uint8_t cacheMode, const Padding& padding, Site site)
{
    constexpr uint8_t kUncached = 4;
    const int64_t padded = (padding.leftBytes + bytes + padding.rightBytes + kBlockBytes - 1) / kBlockBytes;
    const bool compact = rows > 1 && ubStride == bytes && bytes % kBlockBytes;
    const int64_t gmGap = rows > 1 ? gmStride - bytes : 0;
    const int64_t ubGap = rows > 1 && !compact ? ubStride / kBlockBytes - padded : 0;
    CopyPadded({toGm, tensor, const_cast<void*>(gm), type, site, cacheMode == kUncached},
               AscendC::DataCopyExtParams{rows, bytes, toGm ? ubGap : gmGap, toGm ? gmGap : ubGap, 0},
               compact ? AscendC::PaddingMode::Compact : AscendC::PaddingMode::Normal, padding);
    if (rows > 1 && !compact && ubStride % kBlockBytes) {
        Report(Fault::Misaligned, "has rows %lld bytes apart in UB, which is neither their length nor a multiple of 32",
               static_cast<long long>(ubStride));
    }
}

}  // namespace kl

template <class T>
void asc_copy_gm2ub_align(T* dst, const T* src, uint16_t rows, uint32_t bytes, uint8_t left, uint8_t right, bool pads,
                          uint8_t cacheMode, uint64_t srcStride, uint32_t dstStride, KL_SITE)
{
    const kl::Padding padding{pads, uint32_t(left * sizeof(T)), uint32_t(right * sizeof(T)), {}};
    kl::CopyRows(false, kl::TensorAt(dst), src, kl::type_of<T>, rows, bytes, srcStride, dstStride, cacheMode, padding, site);
}
template <class T>
void asc_copy_ub2gm_align(T* dst, const T* src, uint16_t rows, uint32_t bytes, uint8_t cacheMode, uint64_t dstStride,
                          uint32_t srcStride, KL_SITE)
{
    kl::CopyRows(true, kl::TensorAt(src), dst, kl::type_of<T>, rows, bytes, dstStride, srcStride, cacheMode, {}, site);
}
template <class T>
void asc_copy_gm2ub_align(T* dst, const T* src, uint32_t bytes, KL_SITE)
{
    asc_copy_gm2ub_align(dst, src, 1, bytes, 0, 0, false, 0, 0, 0, site);
}
template <class T>
void asc_copy_ub2gm_align(T* dst, const T* src, uint32_t bytes, KL_SITE)
{
    asc_copy_ub2gm_align(dst, src, 1, bytes, 0, 0, 0, site);
}

using vector_float = vector_f32;
using vector_half = vector_f16;
using vector_int32_t = vector_s32;
using vector_uint32_t = vector_u32;
using vector_int16_t = vector_s16;
using vector_uint16_t = vector_u16;
using vector_uint8_t = AscendC::Reg::RegTensor<uint8_t>;
using vector_int8_t = AscendC::Reg::RegTensor<int8_t>;
using vector_uint64_t = AscendC::Reg::RegTensor<uint64_t>;
using vector_int64_t = AscendC::Reg::RegTensor<int64_t>;
using vector_bfloat16_t = AscendC::Reg::RegTensor<bfloat16_t>;
using vector_hifloat8_t = AscendC::Reg::RegTensor<hifloat8_t>;
using vector_fp8_e4m3fn_t = AscendC::Reg::RegTensor<fp8_e4m3fn_t>;
using vector_fp8_e5m2_t = AscendC::Reg::RegTensor<fp8_e5m2_t>;
using vector_fp8_e8m0_t = AscendC::Reg::RegTensor<fp8_e8m0_t>;
using vector_int4x2_t = AscendC::Reg::RegTensor<int4x2_t>;
using vector_fp4x2_e2m1_t = AscendC::Reg::RegTensor<fp4x2_e2m1_t>;
using vector_fp4x2_e1m2_t = AscendC::Reg::RegTensor<fp4x2_e1m2_t>;

constexpr int64_t asc_get_vf_len() { return AscendC::GetVecLen(); }
inline vector_bool asc_update_mask_b16(uint32_t& remaining, KL_SITE) { return plt_b16(remaining, POST_UPDATE, site); }
inline vector_bool asc_update_mask_b32(uint32_t& remaining, KL_SITE) { return plt_b32(remaining, POST_UPDATE, site); }

#define KL_REGISTER template <class R, class T = typename R::ActualT> void
KL_REGISTER asc_loadalign(R& dst, typename R::ActualT* src, KL_SITE) { AscendC::Reg::LoadAlign(dst, src, site); }
KL_REGISTER asc_storealign(typename R::ActualT* dst, R& src, vector_bool& mask, KL_SITE)
{
    AscendC::Reg::StoreAlign(dst, src, mask, site);
}
KL_REGISTER asc_duplicate_scalar(R& dst, typename R::ActualT value, KL_SITE) { AscendC::Reg::Duplicate(dst, value, site); }
KL_REGISTER asc_select(R& dst, R& a, R& b, vector_bool& mask, KL_SITE) { AscendC::Reg::Select(dst, a, b, mask, site); }

#define KL_BINARY(name, Name)                                  \
    template <class R>                                         \
    void name(R& dst, R& a, R& b, vector_bool& mask, KL_SITE)  \
    {                                                          \
        AscendC::Reg::Name(dst, a, b, mask, site);             \
    }
#define KL_WITH_SCALAR(name, Name)                                                     \
    KL_BINARY(name, Name)                                                              \
    KL_REGISTER name##_scalar(R& dst, R& a, typename R::ActualT b, vector_bool& mask, KL_SITE) \
    {                                                                                  \
        AscendC::Reg::Name##s(dst, a, b, mask, site);                                  \
    }
#define KL_COMPARISON(name, mode)                                                                  \
    KL_REGISTER name(vector_bool& dst, R& a, R& b, vector_bool& mask, KL_SITE)                     \
    {                                                                                              \
        AscendC::Reg::Compare<T, AscendC::CMPMODE::mode>(dst, a, b, mask, site);                   \
    }                                                                                              \
    KL_REGISTER name##_scalar(vector_bool& dst, R& a, typename R::ActualT b, vector_bool& mask, KL_SITE) \
    {                                                                                              \
        AscendC::Reg::Compares<T, AscendC::CMPMODE::mode>(dst, a, b, mask, site);                  \
    }
KL_WITH_SCALAR(asc_add, Add)
KL_WITH_SCALAR(asc_mul, Mul)
KL_WITH_SCALAR(asc_max, Max)
KL_WITH_SCALAR(asc_min, Min)
KL_BINARY(asc_sub, Sub)
KL_BINARY(asc_div, Div)
KL_BINARY(asc_and, And)
KL_BINARY(asc_or, Or)
KL_BINARY(asc_xor, Xor)
KL_COMPARISON(asc_eq, EQ)
KL_COMPARISON(asc_ne, NE)
KL_COMPARISON(asc_lt, LT)
KL_COMPARISON(asc_le, LE)
KL_COMPARISON(asc_gt, GT)
KL_COMPARISON(asc_ge, GE)
#undef KL_COMPARISON
#undef KL_WITH_SCALAR
#undef KL_BINARY
#undef KL_REGISTER

#endif

#include "kernlint/cube/pointers.h"
#if __NPU_ARCH__ == 2201
#include "kernlint/cube/pointers_910b.h"
#endif
