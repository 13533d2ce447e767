// Flags and barriers within a core, and synchronisation between cores.
#pragma once
#include "kernlint/tensor.h"

enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

namespace kl {

constexpr uint8_t EventCode(pipe_t from, pipe_t to) { return static_cast<uint8_t>(from << 4 | to); }

void SetFlag(uint8_t event, int32_t id, Site site);
void WaitFlag(uint8_t event, int32_t id, Site site);
void Barrier(pipe_t pipe, Site site);
void ScalarBarrier(Site site);
void LockMutex(pipe_t pipe, uint8_t id, Site site);
void UnlockMutex(pipe_t pipe, uint8_t id, Site site);

// What the software forms of synchronisation poll.
struct SyncSpace {
    const int32_t* gm;
    const UbRef& ub;
};

void SyncCores(bool vectorCoresOnly, bool namesPipes, Site site);
// `cores` is how many must arrive; 0 means all.
void SyncCores(const SyncSpace& space, int32_t cores, Site site);
void SetCrossCoreFlag(uint8_t mode, pipe_t pipe, uint16_t id, Site site);
void WaitCrossCoreFlag(uint8_t mode, pipe_t pipe, uint16_t id, Site site);
void PostToCore(const SyncSpace& space, int32_t core, int32_t id, Site site);
void AwaitCore(const SyncSpace& space, int32_t core, int32_t id, Site site);

// The untyped part of GroupBarrier.
class Group {
public:
    Group(uint8_t* workspace, uint32_t arriving, uint32_t waiting)
        : workspace_(workspace), arriving_(arriving), waiting_(waiting)
    {}
    void Arrive(uint32_t index, KL_SITE);
    void Wait(uint32_t index, KL_SITE);
    uint64_t GetWorkspaceLen() const { return uint64_t{arriving_ > waiting_ ? arriving_ : waiting_} * kMessageBytes; }

private:
    static constexpr uint32_t kMessageBytes = 512;
    void Begin(const char* name, uint32_t index, uint32_t members, Site site) const;

    uint8_t* workspace_;
    uint32_t arriving_;
    uint32_t waiting_;
    uint32_t arrivals_ = 0;
    uint32_t waits_ = 0;
};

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
    kl::ScalarBarrier(site);
}
inline void Barrier() {}  // for the compiler only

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

template <bool vectorCoresOnly = true, const SyncAllConfig& config = DEFAULT_SYNC_ALL_CONFIG>
void SyncAll(KL_SITE)
{
    kl::SyncCores(vectorCoresOnly, config.triggerPipe != PIPE_ALL || config.waitPipe != PIPE_ALL, site);
}
template <bool vectorCoresOnly = true>
void SyncAll(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, int32_t usedCores = 0, KL_SITE)
{
    kl::SyncCores({gm.address_, ub.ub}, usedCores, site);
}

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id, KL_SITE)
{
    kl::SetCrossCoreFlag(mode, pipe, id, site);
}
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, KL_SITE)
{
    kl::WaitCrossCoreFlag(mode, pipe, id, site);
}

template <bool vectorCoresOnly = true>
void IBSet(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, int32_t core, int32_t id, KL_SITE)
{
    kl::PostToCore({gm.address_, ub.ub}, core, id, site);
}
template <bool vectorCoresOnly = true>
void IBWait(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, int32_t core, int32_t id, KL_SITE)
{
    kl::AwaitCore({gm.address_, ub.ub}, core, id, site);
}

enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE, MAX };
template <PipeMode mode>
class GroupBarrier : public kl::Group {
    static_assert(mode == PipeMode::MTE3_MODE, "a GroupBarrier supports only MTE3_MODE");

public:
    using Group::Group;
};

// Cores take turns in index order. The simulator keeps the count itself, and only checks the workspaces' sizes.
void InitDetermineComputeWorkspace(GlobalTensor<int32_t>&, LocalTensor<int32_t>&, KL_SITE);
void WaitPreBlock(GlobalTensor<int32_t>&, LocalTensor<int32_t>&, KL_SITE);
void NotifyNextBlock(GlobalTensor<int32_t>&, LocalTensor<int32_t>&, KL_SITE);

}  // namespace AscendC
