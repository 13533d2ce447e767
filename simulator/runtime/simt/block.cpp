#include "simt/block.h"

#include <algorithm>

#include "core/core_state.h"

namespace kl::simt {

Thread* current = nullptr;
Block* block = nullptr;

namespace variables {
dim3 threadIdx, blockIdx, blockDim, gridDim;
}

namespace {

namespace timing = kernlint::timing;
using namespace variables;

constexpr uint32_t kPollsBeforeParking = 256;
constexpr uint64_t kPollsBeforeDeadlock = 4'000'000;
constexpr uint64_t kOperationsAGroup = 4;  // so that a limit on operations bounds the time as it does for other code

bool IsPolling(Thread& thread)
{
    if (thread.stop == Stop::Write || !(thread.MayPoll() || thread.stop == Stop::Atomic)) return false;
    const void* address = thread.access.address;
    if (address == thread.polled[0] || address == thread.polled[1]) return ++thread.polls % kPollsBeforeParking == 0;
    thread.polled[1] = std::exchange(thread.polled[0], address);
    thread.polls = 0;
    return false;
}

}  // namespace

Block::Block(const Start& start, uint32_t cacheBytes)
    : size(start.threads.x * start.threads.y * start.threads.z), memory(start), start_(start), stamp_(running->stamp),
      warps_((size + kLanes - 1) / kLanes)
{
    if (const timing::Machine* machine = kernlint::trace::TimedMachine()) meter_.emplace(*machine, warps_.size(), cacheBytes);
}

Block::~Block() { current = nullptr; }

void Block::Show() const
{
    const uint32_t index = running->index;
    block = const_cast<Block*>(this);
    gridDim = start_.grid;
    blockDim = start_.threads;
    blockIdx = {index % gridDim.x, index / gridDim.x % gridDim.y, index / gridDim.x / gridDim.y};
}

void Block::Run()
{
    Show();
    for (uint32_t index = 0; index < warps_.size(); index++) {
        warps_[index] = NewWarp(index);
        RunWarp(*warps_[index]);
        const Warp& warp = *warps_[index];
        const auto ended = [](const Thread& thread) { return thread.stop == Stop::Ended; };
        if (std::all_of(warp.threads, warp.threads + warp.size, ended)) warps_[index].reset();
    }
    while (Unpark() || PassBarrier()) {
        for (const auto& warp : warps_) {
            if (warp) RunWarp(*warp);
        }
    }
    if (meter_) kernlint::trace::Threads(meter_->Finish(), start_.arguments, start_.site);
}

std::unique_ptr<Warp> Block::NewWarp(uint32_t index) const
{
    std::unique_ptr<Warp> warp(new Warp);
    warp->size = std::min(kLanes, size - index * kLanes);
    for (uint32_t lane = 0; lane < warp->size; lane++) {
        Thread& thread = warp->threads[lane];
        thread.index = index * kLanes + lane;
        thread.x = thread.index % blockDim.x;
        thread.y = thread.index / blockDim.x % blockDim.y;
        thread.z = thread.index / blockDim.x / blockDim.y;
        thread.site = start_.site;
    }
    return warp;
}

void Block::RunWarp(Warp& warp)
{
    while ((group_ = warp.Next()).size) {
        if (group_.first().stop != Stop::Ready) Prepare(group_);
        entered_ = 0;
        Switch(home_, EnterNext());
        memory.Commit();
    }
    // What threads computed after their last access.
    group_.size = 0;
    for (Thread* thread = warp.threads; thread < warp.threads + warp.size; thread++) {
        if (thread->stop >= Stop::Barrier) group_.threads[group_.size++] = thread;
    }
    if (meter_ && group_.size) Time(group_);
}

AuthorId Block::Attribute(Site site)
{
    Core& self = *running;
    self.pipe = Pipe::Vector;
    self.stamp = stamp_;
    return self.operation = InternAuthor("a SIMT thread", site);
}

void Block::Prepare(const Group& group)
{
    if (running->operationsLeft < kOperationsAGroup) StopCore();
    running->operationsLeft -= kOperationsAGroup;
    launch.operations++;
    const AuthorId id = Attribute(group.first().site);
    author(id).runs += group.size;
    for (Thread* thread : group) thread->author = id;
    if (group.first().stop == Stop::Exchange) {
        CountVotes(group);
        memory.races.Meet(group.first());
    } else {
        memory.Admit(group);
    }
    // How long a thread polls depends on the order in which the simulator runs them.
    if (meter_ && group.first().polls < kPollsBeforeParking) Time(group);
}

void Block::Time(const Group& group)
{
    using Kind = timing::WarpStep::Kind;
    const Thread& first = group.first();
    timing::WarpStep step;
    step.warp = first.index / kLanes;
    step.kind = first.stop == Stop::Read       ? Kind::Load
                : first.stop == Stop::Write    ? Kind::Store
                : first.stop == Stop::Atomic   ? Kind::Atomic
                : first.stop == Stop::Exchange ? Kind::Exchange
                                               : Kind::Compute;
    step.inUb = first.access.inUb;
    step.bytes = first.access.bytes;
    const Scope* pass = first.scope;
    while (pass && !pass->isPass) pass = pass->parent;
    step.pass = pass ? pass->hash : 0;
    for (Thread* thread : group) {
        step.simple = std::max(step.simple, thread->work.simple);
        step.slow = std::max(step.slow, thread->work.divisions + thread->work.functions);
        step.hasMath |= thread->work.functions > 0;
        step.addresses[step.lanes++] = reinterpret_cast<uintptr_t>(thread->access.address);
        thread->work = {};
    }
    meter_->Add(step);
}

// Each thread of a group hands over to the next, and the last to the block.
jmp_buf& Block::EnterNext()
{
    if (entered_ == group_.size) {
        current = nullptr;
        return home_;
    }
    Thread& thread = *(current = group_.threads[entered_++]);
    threadIdx.x = thread.x;
    threadIdx.y = thread.y;
    threadIdx.z = thread.z;
    return thread.stack ? thread.stack->paused : (thread.stack = TakeStack())->fresh;
}

void Block::Wait(Thread& thread, Stop stop, const void* instruction)
{
    thread.stop = stop;
    thread.instruction = instruction;
    thread.parked = stop < Stop::Exchange && IsPolling(thread);
    Switch(thread.stack->paused, EnterNext());
}

void EnterThread() { block->RunThread(); }

void Block::RunThread()
{
    start_.body(start_.context);
    Thread& thread = *current;
    memory.Settle(thread, true);
    thread.stop = Stop::Ended;
    ReturnStack(std::exchange(thread.stack, nullptr));
    _longjmp(EnterNext(), 1);
}

bool Block::Unpark()
{
    const Thread* poller = nullptr;
    for (const auto& warp : warps_) {
        for (uint32_t lane = 0; warp && lane < warp->size; lane++) {
            if (!std::exchange(warp->threads[lane].parked, false)) continue;
            poller = &warp->threads[lane];
            idlePolls_ += kPollsBeforeParking;
        }
    }
    if (poller == nullptr) return false;
    if (std::exchange(progress_, memory.changes + launch.stores) != memory.changes + launch.stores) {
        idlePolls_ = 0;
        return true;
    }
    if (idlePolls_ >= kPollsBeforeDeadlock) {
        // On the device the scalar unit goes on while threads run, and here it does not.
        if (!start_.isKernel && poller->access.inUb) NotSimulated("a thread that waits for the scalar unit", poller->site);
        ReportAt(Attribute(poller->site), Fault::Deadlock, "keeps reading the same place while nothing stores anything");
        StopCore();
    }
    Yield();
    Show();
    return true;
}

bool Block::PassBarrier()
{
    const Thread *first = nullptr, *elsewhere = nullptr;
    uint32_t waiting = 0;
    for (const auto& warp : warps_) {
        for (uint32_t lane = 0; warp && lane < warp->size; lane++) {
            Thread& thread = warp->threads[lane];
            if (thread.stop != Stop::Barrier) continue;
            if (waiting++ == 0) first = &thread;
            if (thread.site.line != first->site.line) elsewhere = &thread;
            thread.stop = Stop::Ready;
        }
    }
    if (waiting == 0) return false;
    const AuthorId id = Attribute(first->site);
    author(id).runs += waiting;
    if (running->operationsLeft-- == 0) StopCore();
    launch.operations++;
    if (elsewhere) {
        Report(Fault::Deadlock, "(number %u) waits at a barrier, but thread %u waits at the one at line %u", first->index,
               elsewhere->index, elsewhere->site.line);
    } else if (waiting < size) {
        Report(Fault::Deadlock, "(number %u) waits at a barrier that %u of the block's %u threads end without reaching",
               first->index, size - waiting, size);
    }
    memory.races.PassBarrier();
    if (meter_) meter_->Barrier();
    return true;
}

}  // namespace kl::simt
