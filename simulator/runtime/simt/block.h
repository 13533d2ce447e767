// Runs the threads of one block, a warp at a time, on the running core.
#pragma once
#include "simt/memory.h"

#include <memory>
#include <optional>

#include "timing/threads.h"

namespace kl::simt {

class Block {
public:
    Block(const Start& start, uint32_t cacheBytes);
    Block(const Block&) = delete;
    ~Block();

    void Run();
    // For the running thread: lets the others run until its turn comes.
    void Wait(Thread& thread, Stop stop, const void* instruction);
    [[noreturn]] void RunThread();
    // Makes a line of the threads' code the core's current operation.
    AuthorId Attribute(Site site);

    const uint32_t size;
    Memory memory;

private:
    void Show() const;
    std::unique_ptr<Warp> NewWarp(uint32_t index) const;
    void RunWarp(Warp& warp);
    void Prepare(const Group& group);
    void Time(const Group& group);
    jmp_buf& EnterNext();
    bool Unpark();
    bool PassBarrier();

    const Start start_;
    const uint32_t stamp_;
    std::vector<std::unique_ptr<Warp>> warps_;  // null before it starts and after it ends
    Group group_;
    uint32_t entered_ = 0;  // of that group
    jmp_buf home_;
    std::optional<kernlint::timing::ThreadMeter> meter_;
    uint64_t idlePolls_ = 0, progress_ = 0;
};

// Both are null while no thread's own code is running.
extern Thread* current;
extern Block* block;

}  // namespace kl::simt
