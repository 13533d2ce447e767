// TPipe, queues, buffers and pools: who owns which part of UB.
#pragma once
#include "kernlint/sync.h"

namespace AscendC {

struct TQueConfig {
    bool nd2nz = false;
    bool nz2nd = false;
    bool scmBlockGroup = false;
    uint32_t bufferLen = 0;
    uint32_t bufferNumber = 0;
    uint32_t consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false;
    bool enableLoopQueue = false;
};

}  // namespace AscendC

namespace kl {

// The pipe that fills a queue's buffers, and the one that empties them.
struct Route {
    pipe_t producer;
    pipe_t consumer;
};

constexpr Route RouteOf(AscendC::TPosition from, AscendC::TPosition to)
{
    using AscendC::TPosition;
    for (const hardware::QueueRoute& route : hardware::kRoutes) {
        if (route.from == from && route.to == to) return {route.producer, route.consumer};
    }
    using AscendC::Hardware;
    const Hardware source = MemoryOf(from), memory = MemoryOf(to);
    if (source == Hardware::L0C || memory == Hardware::L0C) return {PIPE_M, PIPE_FIX};
    if (memory == Hardware::L1) return {source == Hardware::UB ? PIPE_MTE3 : PIPE_MTE2, PIPE_MTE1};
    if (memory == Hardware::FIXBUF) return {PIPE_FIX, PIPE_FIX};
    if (memory > Hardware::L1) return {from == TPosition::GM ? PIPE_MTE2 : PIPE_MTE1, PIPE_M};
    // Any other pair is taken for a load, a store, or both.
    if (from == TPosition::GM) return RouteOf(from, TPosition::VECIN);
    if (to == TPosition::GM) return RouteOf(TPosition::VECOUT, to);
    return RouteOf(TPosition::VECIN, TPosition::VECOUT);
}

constexpr AscendC::TPosition PositionIn(AscendC::Hardware memory)
{
    int position = 0;
    while (hardware::kMemoryOf[position] != memory) position++;
    return memory == AscendC::Hardware::UB ? AscendC::TPosition::VECCALC : AscendC::TPosition(position);
}

constexpr uint64_t AlignIn(AscendC::Hardware memory, uint64_t bytes)
{
    const uint32_t unit = hardware::kAlignments[int(memory)];
    return (bytes + unit - 1) / unit * unit;
}

// For the positions that one EnQue call names.
Route UserRoute(AscendC::TPosition from, AscendC::TPosition to);

// The untyped part of TQue and TQueBind. Its state lives with the core.
class Queue {
public:
    int32_t GetTensorCountInQue() const;
    bool HasIdleBuffer() const;
    void FreeAllEvent(Site site);

protected:
    Queue(AscendC::TPosition from, AscendC::TPosition to, int32_t depth);

    UbRef Allocate(Site site);
    bool Push(const UbRef& tensor, Route route, Site site);
    UbRef Pop(Site site);
    void PopInPlace(UbRef& tensor, Site site);
    void Release(const UbRef& tensor, Site site);

    Route route_;

private:
    friend class Arena;
    bool UsesFlags() const;

    AscendC::TPosition position_;
    int32_t depth_;
    int32_t index_ = -1;
};

// The untyped part of TBuf.
class Buffer {
protected:
    explicit Buffer(AscendC::TPosition position) { whole_.position = static_cast<uint8_t>(position); }
    UbRef Whole(Site site) const;
    UbRef Part(uint32_t offset, uint64_t bytes, Site site) const;

private:
    friend class Arena;
    UbRef whole_;
};

// A range of UB handed out from the bottom up: all of it for a TPipe, or a TBufPool's part.
class Arena {
public:
    bool InitBuffer(Queue& queue, uint8_t count, uint32_t bytes, KL_SITE);
    bool InitBuffer(Buffer& buffer, uint32_t bytes, KL_SITE);
    bool InitBufPool(Arena& pool, uint32_t bytes, KL_SITE);
    bool InitBufPool(Arena& pool, uint32_t bytes, Arena& shared, KL_SITE);
    void Reset(KL_SITE);

protected:
    Arena(bool isPool, uint32_t mostBuffers, AscendC::TPosition position = AscendC::TPosition::VECCALC)
        : isPool_(isPool), mostBuffers_(mostBuffers), position_(position)
    {}
    void CountBuffers(uint32_t count);
    uint32_t Take(AscendC::TPosition position, uint32_t count, uint64_t bytes, const char* operation, Site site);
    void Empty();

    bool isPool_;
    uint32_t mostBuffers_;
    AscendC::TPosition position_;
    uint32_t nextInCube_[hardware::kMemoryCount] = {};  // a TPipe has the cube core's memories too
    uint32_t start_ = 0;
    uint32_t next_ = 0;
    uint32_t end_ = 0;
    uint32_t buffers_ = 0;
};

int8_t FreeEventId(uint8_t event, bool reserve, Site site);
void ReleaseEventId(uint8_t event, int8_t id);

}  // namespace kl

namespace AscendC {

// The vendor's headers reject these at compile time too.
#define KL_NEEDS_DEPTH(what) static_assert(depth != 0, what " needs a queue whose depth is not 0")
#define KL_IN_PLACE(what) static_assert(depth == 0, what " needs a queue of depth 0")

template <TPosition from, TPosition to, int32_t depth, auto config = 0>
class TQueBind : public kl::Queue {
public:
    TQueBind() : Queue(from, to, depth) {}

    template <typename T>
    LocalTensor<T> AllocTensor(KL_SITE)
    {
        KL_NEEDS_DEPTH("an AllocTensor that returns its tensor");
        return LocalTensor<T>(Allocate(site));
    }
    template <typename T>
    void AllocTensor(LocalTensor<T>& tensor, KL_SITE)
    {
        KL_IN_PLACE("AllocTensor(tensor)");
        tensor.ub = Allocate(site);
    }
    template <typename T>
    bool EnQue(const LocalTensor<T>& tensor, KL_SITE)
    {
        return Push(tensor.ub, route_, site);
    }
    template <TPosition userFrom, TPosition userTo, typename T>
    bool EnQue(const LocalTensor<T>& tensor, KL_SITE)
    {
        KL_NEEDS_DEPTH("an EnQue that names positions");
        return Push(tensor.ub, kl::UserRoute(userFrom, userTo), site);
    }
    template <typename T>
    LocalTensor<T> DeQue(KL_SITE)
    {
        KL_NEEDS_DEPTH("a DeQue that returns its tensor");
        return LocalTensor<T>(Pop(site));
    }
    void DeQue(KL_SITE) { Pop(site); }  // only waits
    template <TPosition userFrom, TPosition userTo, typename T>
    LocalTensor<T> DeQue(KL_SITE)
    {
        KL_NEEDS_DEPTH("a DeQue that returns its tensor");
        return LocalTensor<T>(Pop(site));
    }
    template <typename T>
    void DeQue(LocalTensor<T>& tensor, KL_SITE)
    {
        KL_IN_PLACE("DeQue(tensor)");
        PopInPlace(tensor.ub, site);
    }
    template <typename T>
    void FreeTensor(const LocalTensor<T>& tensor, KL_SITE)
    {
        Release(tensor.ub, site);
    }

    int32_t GetTensorCountInQue() const
    {
        KL_NEEDS_DEPTH("counting the tensors in a queue");
        return Queue::GetTensorCountInQue();
    }
    bool VacantInQue() const { return GetTensorCountInQue() < depth; }
    bool HasTensorInQue() const { return GetTensorCountInQue() > 0; }
    bool HasIdleBuffer() const
    {
        KL_NEEDS_DEPTH("HasIdleBuffer");
        return Queue::HasIdleBuffer();
    }
    void FreeAllEvent(KL_SITE)
    {
        KL_NEEDS_DEPTH("FreeAllEvent");
        Queue::FreeAllEvent(site);
    }
};
#undef KL_NEEDS_DEPTH
#undef KL_IN_PLACE

template <TPosition position, int32_t depth, auto config = 0>
class TQue : public TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                             position == TPosition::VECOUT ? TPosition::GM : position, depth, config> {};

template <TPosition from, int32_t depth = 1, auto config = 0>
using TSCM = TQueBind<from, TPosition::TSCM, depth, config>;

template <TPosition position = TPosition::LCM>
class TBuf : public kl::Buffer {
public:
    TBuf() : Buffer(position) {}

    template <typename T>
    LocalTensor<T> Get(KL_SITE) const
    {
        return LocalTensor<T>(Whole(site));
    }
    template <typename T>
    LocalTensor<T> Get(uint32_t count, KL_SITE) const
    {
        return GetWithOffset<T>(count, 0, site);
    }
    template <typename T>
    LocalTensor<T> GetWithOffset(uint32_t count, uint32_t offsetBytes, KL_SITE) const
    {
        return LocalTensor<T>(Part(offsetBytes, uint64_t{count} * LocalTensor<T>::kBits / 8, site));
    }

    // A TBuf takes the queue calls too, and synchronises nothing.
    template <typename T>
    LocalTensor<T> AllocTensor(KL_SITE) const
    {
        return Get<T>(site);
    }
    template <typename T>
    LocalTensor<T> DeQue(KL_SITE) const
    {
        return Get<T>(site);
    }
    template <typename T>
    void EnQue(const LocalTensor<T>&) const
    {
    }
    template <typename T>
    void FreeTensor(const LocalTensor<T>&) const
    {
    }
};

template <TPosition position, uint32_t bufferIds = kl::hardware::kDefaultPoolBuffers>
class TBufPool : public kl::Arena {
public:
    TBufPool() : Arena(true, bufferIds, position) {}
};

class TPipe : public kl::Arena {
public:
    TPipe(KL_SITE);
    ~TPipe();
    void Init(KL_SITE);
    void Destroy(KL_SITE);
    void DestroyWithoutPipeAll() { Empty(); }

    TEventID FetchEventID(HardEvent event, KL_SITE)
    {
        return kl::FreeEventId(static_cast<uint8_t>(event), false, site);
    }
    template <HardEvent event>
    TEventID FetchEventID(KL_SITE)
    {
        return FetchEventID(event, site);
    }
    template <HardEvent event>
    TEventID AllocEventID(KL_SITE)
    {
        return kl::FreeEventId(static_cast<uint8_t>(event), true, site);
    }
    template <HardEvent event>
    void ReleaseEventID(TEventID id)
    {
        kl::ReleaseEventId(static_cast<uint8_t>(event), id);
    }
    template <TPosition position, typename T>
    LocalTensor<T> GetAbsAddr(int32_t offset, int32_t count, KL_SITE) const
    {
        return LocalTensor<T>(position, offset, count, site);
    }

private:
    kl::Site site_;
};

template <Hardware memory = Hardware::UB>
class LocalMemAllocator {
public:
    uint32_t GetCurAddr() const { return next_; }

    template <TPosition position, typename T>
    LocalTensor<T> Alloc(uint32_t count, KL_SITE)
    {
        const LocalTensor<T> tensor(position, next_, count, site);
        next_ = kl::AlignIn(memory, tensor.ub.address + tensor.ub.bytes);
        return tensor;
    }
    template <TPosition position, typename T, uint32_t count>
    LocalTensor<T> Alloc(KL_SITE)
    {
        return Alloc<position, T>(count, site);
    }
    template <typename T>
    LocalTensor<T> Alloc(uint32_t count, KL_SITE)
    {
        return Alloc<kl::PositionIn(memory), T>(count, site);
    }
    template <typename T, uint32_t count>
    LocalTensor<T> Alloc(KL_SITE)
    {
        return Alloc<kl::PositionIn(memory), T>(count, site);
    }

private:
    uint32_t next_ = 0;
};

template <typename T, TPosition position>
bool PopStackBuffer(LocalTensor<T>& tensor)
{
    tensor.ub = kl::SpareUb();
    return true;
}

}  // namespace AscendC

AscendC::TPipe* GetTPipePtr();
