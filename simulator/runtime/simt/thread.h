// A thread and its warp.
//
// A thread runs until it is about to touch GM or UB, or needs other threads. The threads of a warp that have stopped
// at the same place then go on together, as one instruction does on the device; those that are behind go first.
#pragma once
#include "simt/stacks.h"

#include <string>
#include <utility>

#include "core/report.h"
#include "kernlint/simt/warps.h"

namespace kl::simt {

constexpr uint32_t kLanes = variables::warpSize;

// At the same place, the earlier of these goes first.
enum class Stop : uint8_t { Ready, Read, Write, Atomic, Exchange, Barrier, Ended };

struct Access {
    uint8_t* address = nullptr;
    uint32_t bytes = 0;
    bool inUb = false;
};

// An access whose effect shows only afterwards.
struct Watch : Access {
    AuthorId author;
    uint32_t depth;
    std::string before;

    bool Changed() const { return __builtin_memcmp(address, before.data(), bytes) != 0; }
};

struct Thread {
    uint32_t index;
    uint32_t x, y, z;
    Stack* stack = nullptr;

    // Where it is.
    Scope* scope = nullptr;
    uint32_t statement = 0, passes = 0;
    Site site;
    Work work;  // since it last stopped

    // What it waits to do.
    Stop stop = Stop::Ready;
    const void* instruction = nullptr;
    Access access;
    AuthorId author = 0;
    Type type = Type::Opaque;  // of an atomic update
    bool locks = false;
    Vote vote;

    Watch written, read;
    const void* polled[2] = {};
    uint32_t polls = 0;
    bool parked = false;  // it polls, and lets others run

    uint32_t depth() const { return scope ? scope->depth : 0; }
    bool MayPoll() const { return scope && scope->polls; }
};

// Threads of one warp, in the order of their lanes.
struct Group {
    Thread* threads[kLanes];
    uint32_t size = 0;

    Thread* const* begin() const { return threads; }
    Thread* const* end() const { return threads + size; }
    Thread& first() const { return *threads[0]; }
};

struct Warp {
    Thread threads[kLanes];
    uint32_t size;

    ~Warp();
    // Empty if none can go on by itself.
    Group Next();
};

// Replaces each thread's vote with its result.
void CountVotes(const Group& group);

}  // namespace kl::simt
