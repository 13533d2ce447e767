// The device compiler's keywords and predefined macros, for a host compiler.
#pragma once

#define __global__
#define __aicore__
#define __host__
#define __host_aicore__
#define __vector__
#define __gm__
#define __ubuf__
#define __local_mem__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __ssbuf__
#define __simd_vf__
#define __simd_callee__
#define __no_simd_vf_fusion__
#define __forceinline__ inline
#define __sync_alias__
#define __sync_noalias__
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)
#define __launch_bounds__(...)
#define __schedmode__(...)
#define __BLOCK_LOCAL__
#define LAUNCH_BOUND(...)
#define GM_ADDR uint8_t*

#define __cube__
#define __mix__(cubeCores, vectorCores)
#define __fbuf__
#define __kfc_workspace__
#define __biasbuf__
#define __simt_vf__
#define __simt_callee__

#define ASCEND_IS_AIV constexpr(g_coreType == AscendC::AIV)
#define ASCEND_IS_AIC constexpr(g_coreType == AscendC::AIC)
#define ASCEND_IS_NOT_AIV constexpr(g_coreType != AscendC::AIV)
#define ASCEND_IS_NOT_AIC constexpr(g_coreType != AscendC::AIC)

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
