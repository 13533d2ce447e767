// Checks what a block's threads do to GM and UB.
//
// The compiler announces an access before it is made, and the program then makes it itself. So bounds and ordering
// are checked beforehand, and what a store wrote is found out by watching the place.
#pragma once
#include "simt/races.h"

#include <vector>

#include "core/gm_buffer.h"
#include "kernlint/simt/starting.h"

namespace kl::simt {

enum class Space { Ub, Gm, Private, Nowhere };
Space SpaceOf(const void* address);

class Memory {
public:
    explicit Memory(const Start& start);

    // Stops the core if making the group's accesses would crash.
    void Admit(const Group& group);
    // Call as the thread goes on to make its access.
    void BeginWatch(Thread& thread);
    // Call before another thread runs. `over` says that the statement which announced a store has ended.
    void Settle(Thread& thread, bool over)
    {
        if (thread.read.address) SettleRead(thread);
        if (thread.written.address && (over || thread.written.Changed())) SettleWrite(thread, thread.written);
    }
    void SettleAtomic(Thread& thread);
    // Hands the stores that have been made to the checks between cores and pipes.
    void Commit();
    void Fence(const Thread& thread);

    Races races;
    uint64_t changes = 0;

private:
    struct Stored {
        uint8_t* address;
        uint32_t bytes;
        AuthorId author;
        bool atomic;
        uint8_t undefined;
    };

    void AdmitUb(const Thread& thread, uint32_t bytes);
    void AdmitGm(const Thread& thread, uint32_t bytes);
    Type TypeIn(const GmBuffer& buffer, const Thread& thread) const;
    void SettleRead(Thread& thread);
    void SettleWrite(Thread& thread, Watch& store);
    void Queue(const Watch& store, bool atomic);

    std::vector<std::pair<const GmBuffer*, Type>> types_;
    std::vector<Stored> stored_;
    std::string before_;  // of all those stores
    std::vector<uint8_t> data_, undefined_;
    ptrdiff_t toUbFlags_ = 0;
    bool fenced_ = false;
    bool isWholeKernel_;
};

}  // namespace kl::simt
