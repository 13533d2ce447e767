// The running launch and its cores. Cores are fibers: one runs until it ends or has to wait for another.
#pragma once
#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "core/ordering.h"
#include "core/ub.h"
#include "kernlint/core_kinds.h"

namespace kl {

// Why the latest bytes to get one of the Undefined flags got it. Reported only if such bytes reach an output.
struct Suspicion {
    AuthorId author = 0;
    std::string message;
};

// An operation that has left meaningless values in UB.
struct Spoiler {
    AuthorId author;
    Fault kind;
    const char* why;
};

struct UbRequest {
    Site site;
    uint32_t count;
    uint64_t bytes;
};

constexpr size_t kStackBytes = 8 << 20;

struct CoreGroup;

struct Core {
    Core(CoreGroup& group, bool isCube, uint32_t block, uint32_t sub);

    CoreGroup& group;
    const bool isCube;
    const uint32_t block;
    const uint32_t sub;    // among the group's vector cores
    const uint32_t index;  // in the launch, where the vector cores come first
    Core* partner = nullptr;  // the vector core whose UB a cube core is working on
    const void* stack = nullptr;
    Ordering ordering;
    Ub ub;

    // The current operation.
    AuthorId operation = 0;
    Pipe pipe = Pipe::Scalar;
    uint32_t stamp = 0;
    Registers registers{};
    bool skipping = false;  // it is work for the other kind of core

    Suspicion beyondBuffer;
    Suspicion inFlight;
    std::vector<Spoiler> spoilers;
    uint16_t lastSpoiler = 0;  // the one whose values were read last, counting from 1
    Suspicion stale;
    bool heldUndefinedScalar = false;

    uint64_t visibleStores = 0;  // other cores' GM stores are ordered before this core's work up to this number
    uint64_t syncedStores = 0;   // the same without the group's own flags, which its clocks follow pipe by pipe
    uint64_t stores = 0;
    uint64_t operationsLeft = 0;
    bool hasLoaded = false;
    std::vector<UbRequest> ubRequests;

    struct Extra {
        void* (*create)();
        std::unique_ptr<void, void (*)(void*)> state;
    };
    std::vector<Extra> extras;

    void SeeStores(uint64_t number)
    {
        visibleStores = std::max(visibleStores, number);
        syncedStores = std::max(syncedStores, number);
    }
    bool Has(Pipe pipe) const { return (isCube ? hardware::kOnCubeCore : hardware::kOnVectorCore)[int(pipe)]; }
};

// The cores of one block. They outlive their kernels, since each may write into another's memory.
struct CoreGroup {
    std::unique_ptr<Core> cube, vectors[kGroupMembers - 1];
    std::unique_ptr<Ub> memories[hardware::kMemoryCount];  // the cube core's, once they are used
};

// While it lives, the running vector core acts as its group's cube core, if there is one.
class AsCubeCore {
public:
    AsCubeCore();
    ~AsCubeCore();

private:
    Core& caller_;
};

struct LaunchState {
    uint32_t index = 0;
    uint32_t cores = 0;  // as the launch counts them: its blocks
    GroupShape shape;
    uint32_t cubeCores = 0;
    uint32_t vectorCores = 0;
    uint64_t stores = 0;  // numbers every GM store of the program
    uint64_t operations = 0;  // only so that the watchdog can see progress
    AuthorId author = 0;
    bool shortenedCopy = false;  // a DataCopy dropped the elements after its last whole block
};

extern Core* running;
extern LaunchState launch;

[[noreturn]] void OutsideKernel();
inline Core& core()
{
    if (running == nullptr) OutsideKernel();
    return *running;
}

// The place in the running core's group of the core with this index; -1 if it is in another.
int MemberOf(uint32_t index);
// "core 3" or "cube core 1".
std::string NameOfCore(uint32_t index);
Ub& StorageOf(AscendC::Hardware memory);

// By-value kernel arguments and local arrays live there.
inline bool IsOnOwnStack(const void* address)
{
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(running->stack) < kStackBytes;
}

// Runs other cores until `ready`. If every core is waiting, calls `onDeadlock` and stops this one.
void WaitUntil(const std::function<bool()>& ready, const std::function<void()>& onDeadlock);
// Lets the other cores run, for a core that polls GM.
void Yield();
// Abandons the running core's kernel; the other cores go on.
[[noreturn]] void StopCore();

// Hooks of the other parts.
void ResetCrossCoreState();
void CheckCrossCoreFlagsAtEnd();
void CheckModesAtExit();
// Abandons the launch before its first core has done anything, and starts it again with these cores.
[[noreturn]] void Restart(GroupShape shape);
void CheckFlagsAtExit();
void CheckQueuesAtExit();

}  // namespace kl
