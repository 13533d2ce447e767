// Races between the threads of one block. Those between blocks are races between cores, which core/ finds.
#pragma once
#include "simt/thread.h"

namespace kl::simt {

class Races {
public:
    Races() { PassBarrier(); }

    void Read(const Thread& thread);
    void Wrote(const Thread& thread, const Watch& store);
    void Update(const Thread& thread);

    void PassBarrier();
    // An operation of the warp orders its own threads. A fence orders what came before it for any warp that then polls.
    void Meet(const Thread& thread) { warpOf(thread.index).met = ++now_; }
    void Release(const Thread& thread) { warpOf(thread.index).released = ++now_; }
    void Acquire(const Thread& thread) { warpOf(thread.index).acquired = ++now_; }

    struct Use {
        uint32_t time;  // 0 if there was none
        uint32_t thread : 11;
        uint32_t author : 21;
    };

private:
    struct Times {
        uint32_t met = 0, released = 0, acquired = 0;
    };

    Times& warpOf(uint32_t thread) { return warps_[thread / kLanes]; }
    Use UseBy(const Thread& thread, AuthorId id) const { return {now_, thread.index, id}; }
    bool IsUnordered(const Use& earlier, const Thread& thread);
    void Check(const Use& earlier, const char* earlierVerb, const Thread& thread, AuthorId id, const char* verb,
               const Access& access);

    Times warps_[kMostThreads / kLanes];
    uint32_t now_ = 1;
    uint32_t phase_ = 0;
};

}  // namespace kl::simt
