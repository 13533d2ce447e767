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

// Calling such a function stops the build, with a message that the Python side recognises.
#define KL_NOT_SIMULATED(what) __attribute__((error("not simulated: " what)))
#define __cube__ KL_NOT_SIMULATED("the cube unit")
#define __simt_vf__
#define __simt_callee__
#define __mix__(cube, vector) KL_MIX_##cube
#define KL_MIX_0
#define KL_MIX_1 __cube__

#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)
#define ASCEND_IS_NOT_AIV constexpr(false)
#define ASCEND_IS_NOT_AIC constexpr(true)

#define KL_JOIN(a, b) a##b
#define KL_TASK_TYPE(number, name) static const bool KL_JOIN(kl_task_type, number) = ::kl::NoteTaskType(name);
#define KERNEL_TASK_TYPE_DEFAULT(type) KL_TASK_TYPE(__COUNTER__, #type)
#define KERNEL_TASK_TYPE(key, type) KERNEL_TASK_TYPE_DEFAULT(type)

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
