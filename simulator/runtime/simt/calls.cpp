// What a program's own code calls: the start of a block, the build's marks, and the compiler's notice of each access.
#include "simt/block.h"

#include "core/copy_limits.h"
#include "core/core_state.h"
#include "core/settings.h"
#include "kernlint/simt/atomics.h"

namespace kl::simt {
namespace {

constexpr uint32_t kLeastCacheBytes = 32 << 10, kMostCacheBytes = 128 << 10;

uint64_t dynamicUbBytes = 0;

Thread& ThreadAt(Site site)
{
    if (current == nullptr) NotSimulated("SIMT code that is started without a number of threads", site);
    return *current;
}

// The threads' cache of GM is the UB that the kernel leaves.
uint32_t CacheBytes()
{
    const uint64_t whole = settings().wholeUbBytes, used = std::max<uint64_t>(running->ub.peak(), dynamicUbBytes);
    if (used + kLeastCacheBytes <= whole) return std::min<uint64_t>(whole - used, kMostCacheBytes);
    Report(Fault::UbOverflow, "needs 32 KiB of UB as the threads' cache, but the kernel takes %llu of the %llu bytes",
           static_cast<unsigned long long>(used), static_cast<unsigned long long>(whole));
    return kLeastCacheBytes;
}

// Returns false if the memory is the thread's own.
bool Await(Thread& thread, Stop stop, const volatile void* pointer, size_t bytes, const void* instruction)
{
    auto* const address = static_cast<uint8_t*>(const_cast<void*>(pointer));
    if (reinterpret_cast<uintptr_t>(address) - thread.stack->base < kThreadStackBytes || bytes == 0) return false;
    const Space space = SpaceOf(address);
    if (space == Space::Private) return false;
    if (space == Space::Nowhere) {
        const bool isNull = reinterpret_cast<uintptr_t>(address) < kNowhere;
        ReportAt(block->Attribute(thread.site), Fault::OutOfBounds,
                 Format("%s %zu bytes through %s", stop == Stop::Read ? "reads" : "writes", bytes,
                        isNull ? "a null address" : "an address that is in no buffer"));
        StopCore();
    }
    block->memory.Settle(thread, false);
    thread.access = {address, uint32_t(bytes), space == Space::Ub};
    block->Wait(thread, stop, instruction);
    block->memory.BeginWatch(thread);
    return true;
}

void Enter(Scope& scope, bool polls, bool isPass)
{
    Thread& thread = *current;
    const Scope* parent = scope.parent = std::exchange(thread.scope, &scope);
    scope.site = thread.site;
    scope.statement = std::exchange(thread.statement, 0);
    scope.passes = std::exchange(thread.passes, 0);
    scope.depth = parent ? parent->depth + 1 : 1;
    scope.hash = ((parent ? parent->hash : 1) * 0x9e3779b97f4a7c15 ^ scope.statement) * 0xbf58476d1ce4e5b9 + scope.passes;
    scope.polls = polls || (parent && parent->polls);
    scope.isPass = isPass;
}

void EndStatement(Thread& thread)
{
    if (thread.scope && thread.scope->seal != thread.scope) {
        ReportAt(block->Attribute(thread.site), Fault::OutOfBounds, "has written past the end of a local array");
        StopCore();
    }
    block->memory.Settle(thread, thread.written.address && thread.written.depth >= thread.depth());
}

void Charge(Thread& thread, Work work)
{
    thread.work.simple += work.simple;
    thread.work.divisions += work.divisions;
    thread.work.functions += work.functions;
}

}  // namespace

void SetDynamicUb(uint64_t bytes) { dynamicUbBytes = bytes; }

uint64_t DynamicUbBytes() { return dynamicUbBytes; }

void* DynamicUb(Site site) { return PlaceArray(&dynamicUbBytes, std::min<uint64_t>(dynamicUbBytes, kNowhere), site); }

void RunThreads(const Start& start)
{
    if (current) NotSimulated("a SIMT call from inside a thread", start.site);
    BeginOperation(PIPE_V, start.isKernel ? "the launch" : "the SIMT call", start.site);
    if (OnCubeCore()) return;
    Require950("SIMT");
    const auto [x, y, z, site] = start.threads;
    if (x > kMostThreads || y > kMostThreads || z > kMostThreads || uint64_t{x} * y * z - 1 >= kMostThreads) {
        Report(Fault::InvalidArgument, "asks for %u x %u x %u threads; a block has 1 to %u", x, y, z, kMostThreads);
        return;
    }
    // The core owns the block, since it may be stopped in the middle of it.
    auto& owned = PerCore<std::optional<Block>>();
    owned.emplace(start, CacheBytes()).Run();
    owned.reset();
    OrderVectorPipe();
}

Scope::Scope(bool polls)
{
    if (current) Enter(*this, polls, false);
}

Scope::Scope(Work ofLoopHead)
{
    if (current == nullptr) return;
    EndStatement(*current);
    Charge(*current, ofLoopHead);
    Enter(*this, false, true);
}

Scope::~Scope()
{
    if (current == nullptr) return;
    Thread& thread = *current;
    EndStatement(thread);
    thread.scope = parent;
    thread.site = site;
    thread.statement = statement;
    thread.passes = passes + isPass;
}

bool At(uint32_t statement, Work work, Site site)
{
    if (Thread* const thread = current) {
        EndStatement(*thread);
        Charge(*thread, work);
        thread->site = site;
        thread->statement = statement;
        thread->passes = 0;
    }
    return false;
}

void RequireThread(uint32_t mostThreads, Site site)
{
    if (ThreadAt(site).index > 0 || block->size <= mostThreads) return;
    ReportAt(block->Attribute(site), Fault::InvalidArgument,
             Format("is one of %u, but the function's launch bound is %u", block->size, mostThreads));
}

void Barrier(Site site)
{
    Thread& thread = ThreadAt(site);
    block->memory.Settle(thread, false);
    thread.site = site;
    block->Wait(thread, Stop::Barrier, nullptr);
}

void Fence()
{
    if (current == nullptr) return;
    block->memory.Settle(*current, false);
    block->memory.Fence(*current);
}

uint32_t Lane() { return current ? current->index % kLanes : 0; }
uint64_t Clock() { return launch.operations; }

uint64_t Exchange(const Vote& vote, Site site)
{
    static const char kinds[int(WarpOp::Min) + 1] = {};
    Thread& thread = ThreadAt(site);
    block->memory.Settle(thread, false);
    thread.vote = vote;
    block->Wait(thread, Stop::Exchange, &kinds[int(vote.op)]);
    return thread.vote.bits;
}

Atomically::Atomically(const volatile void* address, uint32_t bytes, Type type, bool locks, Site site)
{
    Thread& thread = ThreadAt(site);
    block->memory.Settle(thread, false);
    thread.type = type;
    thread.locks = locks;
    Await(thread, Stop::Atomic, address, bytes, nullptr);
    thread_ = std::exchange(current, nullptr);
}

Atomically::~Atomically()
{
    current = static_cast<Thread*>(thread_);
    if (current->read.address) block->memory.SettleAtomic(*current);
}

// The program is built as for AddressSanitizer, whose checks become calls of these functions.
#define KL_NOTICE(name, stop, bytes, ...)                                                          \
    extern "C" void __asan_##name(const void* address, ##__VA_ARGS__)                              \
    {                                                                                              \
        if (current) Await(*current, Stop::stop, address, bytes, __builtin_return_address(0));     \
    }
#define KL_NOTICES(size, bytes, ...)                          \
    KL_NOTICE(load##size##_noabort, Read, bytes, ##__VA_ARGS__) \
    KL_NOTICE(store##size##_noabort, Write, bytes, ##__VA_ARGS__)
KL_NOTICES(1, 1)
KL_NOTICES(2, 2)
KL_NOTICES(4, 4)
KL_NOTICES(8, 8)
KL_NOTICES(16, 16)
KL_NOTICES(N, bytes, size_t bytes)

extern "C" {
void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char*) {}
void __asan_after_dynamic_init() {}
void __asan_init() {}

// clang turns the copy of a structure into these.
void* __asan_memmove(void* to, const void* from, size_t bytes)
{
    if (current) Await(*current, Stop::Read, from, bytes, __builtin_return_address(0));
    if (current) Await(*current, Stop::Write, to, bytes, __builtin_return_address(0));
    return __builtin_memmove(to, from, bytes);
}
void* __asan_memcpy(void* to, const void* from, size_t bytes) { return __asan_memmove(to, from, bytes); }
void* __asan_memset(void* to, int value, size_t bytes)
{
    if (current) Await(*current, Stop::Write, to, bytes, __builtin_return_address(0));
    return __builtin_memset(to, value, bytes);
}
}

}  // namespace kl::simt
