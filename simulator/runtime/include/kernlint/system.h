// What a kernel can ask about its core and its launch; scalar atomics; debugging aids.
#pragma once
#include <cstdio>

#include "kernlint/copy.h"
#include "kernlint/core_kinds.h"

namespace kl {

uint32_t UbCapacity();
// Applies `op` at `address`, or stores `*value` if `op` is None, and leaves the old contents in `value`.
void ScalarAtomic(AtomicOp op, Type type, void* address, void* value, Site site);
// Both write back what is dirty, and forget it.
void FlushCache();
void FlushCacheLine(const void* address);
void Dump(const void* data, Type type, uint32_t label, uint32_t count);
void FailAssertion(const char* condition, Site site);

}  // namespace kl

#define KERNEL_LOG(...)
#define ENABLE_PRINTF()
#define ASCENDC_ASSERT(condition, ...)  // the device build drops these four
#define ASCENDC_DEBUG_ASSERT(...)
#define ASSERT(...)
#define ASSERT_MSG(...)
#define ascendc_assert(condition, ...) ((condition) ? void() : ::kl::FailAssertion(#condition, ::kl::Site::Here()))

namespace AscendC {

int64_t GetBlockIdx();
int64_t GetBlockNum();
int64_t GetSubBlockIdx();
int64_t GetSubBlockNum();
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
inline int64_t GetTaskRation() { return GetSubBlockNum(); }
constexpr int16_t GetDataBlockSizeInBytes() { return kl::kBlockBytes; }
inline uint32_t GetRuntimeUBSize() { return kl::UbCapacity(); }
// Counts the core's operations: time is modelled only after the launch.
int64_t GetSystemCycle();
void InitSocState();

// Launches never overlap, so there is nothing to wait for or to let go.
template <pipe_t = PIPE_MTE3, pipe_t = PIPE_FIX, bool force = false>
void SetNextTaskStart()
{}
template <bool force = false>
void WaitPreTaskEnd()
{}

uint8_t* GetUserWorkspace(uint8_t* workspace);
void SetSysWorkspace(uint8_t* workspace);
inline void SetSysWorkspaceForce(uint8_t* workspace) { SetSysWorkspace(workspace); }

enum class CacheLine : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint8_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
template <typename T, CacheLine extent, DcciDst memory = DcciDst::CACHELINE_ALL, typename Tensor>
void DataCacheCleanAndInvalid(const Tensor& tensor)
{
    if (memory == DcciDst::CACHELINE_UB) return;
    if (extent == CacheLine::ENTIRE_DATA_CACHE) return kl::FlushCache();
    kl::FlushCacheLine(reinterpret_cast<const void*>(tensor.GetPhyAddr()));
}
template <typename T>
void DataCachePreload(const GlobalTensor<uint64_t>&, T)
{}
template <typename T>
T ReadGmByPassDCache(T* address, KL_SITE)
{
    T value;
    kl::GetGmValue(address, &value, kl::type_of<T>, sizeof value, site, kl::GmPath::Direct);
    return value;
}
template <typename T>
void WriteGmByPassDCache(T* address, PrimT<T> value, KL_SITE)
{
    kl::SetGmValue(address, &value, kl::type_of<T>, sizeof value, site, kl::GmPath::Direct);
}
inline void ICachePreLoad(int64_t) {}
template <int count = 1>
void Nop()
{}

#define KL_SCALAR_ATOMIC(name, op)                                                    \
    template <typename T>                                                             \
    T name(T* address, PrimT<T> value, KL_SITE)                                       \
    {                                                                                 \
        kl::ScalarAtomic(kl::AtomicOp::op, kl::type_of<T>, address, &value, site);    \
        return value;                                                                 \
    }
KL_SCALAR_ATOMIC(AtomicAdd, Add)
KL_SCALAR_ATOMIC(AtomicMax, Max)
KL_SCALAR_ATOMIC(AtomicMin, Min)
KL_SCALAR_ATOMIC(AtomicExch, None)
#undef KL_SCALAR_ATOMIC
template <typename T>
T AtomicCas(T* address, PrimT<T> expected, PrimT<T> value, KL_SITE)
{
    const T old = AtomicAdd(address, T{}, site);
    return old == expected ? AtomicExch(address, value, site) : old;
}

using ::printf;
template <typename... Values>
void PRINTF(const char* format, Values... values)
{
    ::printf(format, values...);
}
template <typename Tensor>
void DumpTensor(const Tensor& tensor, uint32_t label, uint32_t count, const ShapeInfo& = {})
{
    kl::Dump(reinterpret_cast<const void*>(tensor.GetPhyAddr()), kl::type_of<typename Tensor::PrimType>, label, count);
}
inline void Trap(KL_SITE) { kl::FailAssertion("Trap()", site); }

}  // namespace AscendC

uint8_t* GetSysWorkSpacePtr();
inline int64_t get_block_idx() { return AscendC::GetBlockIdx() / AscendC::GetSubBlockNum(); }
inline int64_t get_subblockid() { return AscendC::GetSubBlockIdx(); }
inline int64_t get_subblockdim() { return AscendC::GetSubBlockNum(); }
inline int64_t get_block_num() { return AscendC::GetBlockNum(); }

inline void PRELOAD(int) {}
inline void asc_dcci_entire_out() { kl::FlushCache(); }
inline void dcci(const void* address, uint64_t entire, uint64_t = 0)
{
    entire ? kl::FlushCache() : kl::FlushCacheLine(address);
}
inline void __builtin_cce_dcci(const void* address, uint64_t entire, uint64_t = 0) { dcci(address, entire); }

// The compiler's own variables.
template <int64_t (*read)()>
struct KlBuiltinVariable {
    operator int64_t() const { return read(); }
};
inline constexpr KlBuiltinVariable<get_block_idx> block_idx;
inline constexpr KlBuiltinVariable<AscendC::GetBlockNum> block_num;
