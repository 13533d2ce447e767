// Flags and barriers within a core, and synchronisation between cores.
#pragma once
#include "kernlint/tensor.h"

enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

namespace kl {

constexpr uint8_t EventCode(pipe_t from, pipe_t to) { return static_cast<uint8_t>(from << 4 | to); }

void SetFlag(uint8_t event, int32_t id, Site site);
void WaitFlag(uint8_t event, int32_t id, Site site);
void Barrier(pipe_t pipe, Site site);
void LockMutex(pipe_t pipe, uint8_t id, Site site);
void UnlockMutex(pipe_t pipe, uint8_t id, Site site);

// `cores` is how many must arrive; 0 means all.
void SyncCores(int32_t cores, Site site);
void SetCrossCoreFlag(uint8_t mode, pipe_t pipe, uint16_t id, Site site);
void WaitCrossCoreFlag(pipe_t pipe, uint16_t id, Site site);
void PostToCore(int32_t core, int32_t id, Site site);
void AwaitCore(int32_t core, int32_t id, Site site);

}  // namespace kl

inline void set_flag(pipe_t from, pipe_t to, int32_t id, KL_SITE) { kl::SetFlag(kl::EventCode(from, to), id, site); }
inline void wait_flag(pipe_t from, pipe_t to, int32_t id, KL_SITE) { kl::WaitFlag(kl::EventCode(from, to), id, site); }
inline void pipe_barrier(pipe_t pipe, KL_SITE) { kl::Barrier(pipe, site); }

namespace AscendC {

#define KL_EVENT(from, to) from##_##to = kl::EventCode(PIPE_##from, PIPE_##to)
#define KL_EVENTS(a, b) KL_EVENT(a, b), KL_EVENT(b, a)
enum class HardEvent : uint8_t {
    KL_EVENTS(MTE2, V), KL_EVENTS(MTE3, V), KL_EVENTS(MTE2, MTE3), KL_EVENT(V, V),
    KL_EVENTS(S, V), KL_EVENTS(S, MTE2), KL_EVENTS(S, MTE3),
    KL_EVENTS(MTE1, MTE2), KL_EVENTS(MTE1, MTE3), KL_EVENTS(MTE1, M), KL_EVENTS(MTE1, V), KL_EVENTS(MTE1, FIX),
    KL_EVENTS(M, V), KL_EVENTS(M, MTE2), KL_EVENTS(M, FIX), KL_EVENT(M, S),
    KL_EVENTS(FIX, MTE2), KL_EVENTS(FIX, V), KL_EVENT(FIX, S), KL_EVENT(FIX, MTE3), KL_EVENT(FIX, FIX),
    MAX = 0xff,
};
#undef KL_EVENTS
#undef KL_EVENT

enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };
using TEventID = int8_t;
using MutexID = uint8_t;

template <HardEvent event>
void SetFlag(int32_t id, KL_SITE)
{
    kl::SetFlag(static_cast<uint8_t>(event), id, site);
}
template <HardEvent event>
void WaitFlag(int32_t id, KL_SITE)
{
    kl::WaitFlag(static_cast<uint8_t>(event), id, site);
}
template <pipe_t pipe>
void PipeBarrier(KL_SITE)
{
    kl::Barrier(pipe, site);
}
template <MemDsbT>
void DataSyncBarrier(KL_SITE)
{
    kl::Barrier(PIPE_S, site);
}

template <pipe_t from, pipe_t to>
struct TQueSync {
    void SetFlag(TEventID id, KL_SITE) { set_flag(from, to, id, site); }
    void WaitFlag(TEventID id, KL_SITE) { wait_flag(from, to, id, site); }
};

struct Mutex {
    template <pipe_t pipe>
    static void Lock(MutexID id, KL_SITE)
    {
        kl::LockMutex(pipe, id, site);
    }
    template <pipe_t pipe>
    static void Unlock(MutexID id, KL_SITE)
    {
        kl::UnlockMutex(pipe, id, site);
    }
};
MutexID AllocMutexID(KL_SITE);
void ReleaseMutexID(MutexID id);

struct SyncAllConfig {
    pipe_t triggerPipe = PIPE_ALL;
    pipe_t waitPipe = PIPE_ALL;
};
inline constexpr SyncAllConfig DEFAULT_SYNC_ALL_CONFIG;

template <bool vectorCoresOnly = true, const SyncAllConfig& = DEFAULT_SYNC_ALL_CONFIG>
void SyncAll(KL_SITE)
{
    kl::SyncCores(0, site);
}
template <bool vectorCoresOnly = true>
void SyncAll(const GlobalTensor<int32_t>&, const LocalTensor<int32_t>&, int32_t usedCores = 0, KL_SITE)
{
    kl::SyncCores(usedCores, site);
}

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id, KL_SITE)
{
    kl::SetCrossCoreFlag(mode, pipe, id, site);
}
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, KL_SITE)
{
    kl::WaitCrossCoreFlag(pipe, id, site);
}

template <bool vectorCoresOnly = true>
void IBSet(const GlobalTensor<int32_t>&, const LocalTensor<int32_t>&, int32_t core, int32_t id, KL_SITE)
{
    kl::PostToCore(core, id, site);
}
template <bool vectorCoresOnly = true>
void IBWait(const GlobalTensor<int32_t>&, const LocalTensor<int32_t>&, int32_t core, int32_t id, KL_SITE)
{
    kl::AwaitCore(core, id, site);
}

// Cores take turns in index order. The simulator keeps the count itself, so the workspaces go unused.
inline void InitDetermineComputeWorkspace(GlobalTensor<int32_t>&, LocalTensor<int32_t>&) {}
void WaitPreBlock(GlobalTensor<int32_t>&, LocalTensor<int32_t>&, KL_SITE);
void NotifyNextBlock(GlobalTensor<int32_t>&, LocalTensor<int32_t>&, KL_SITE);

}  // namespace AscendC
