// Handing out UB, and the events behind AllocTensor, EnQue, DeQue and FreeTensor.
#include <algorithm>
#include <deque>
#include <utility>

#include "core/core_state.h"
#include "core/flags.h"
#include "core/settings.h"
#include "core/tensors.h"
#include "kernlint/pipe.h"
#include "kernlint/system.h"

namespace kl {
namespace {

namespace trace = kernlint::trace;
using AscendC::Hardware;
using AscendC::TPosition;

constexpr size_t kMaxUbRequests = 4096;

// One buffer of a queue.
struct Slot {
    UbRef memory;
    bool free = true;
    AuthorId taken = 0;   // by AllocTensor
    AuthorId pushed = 0;  // by an EnQue that no DeQue has answered
    Event filled;
    Pipe consumer = Pipe::Vector;
    std::optional<Event> released;
    Route releaseRoute{};
    QueueFlag filledFlag;
    QueueFlag releasedFlag;

    void Abandon()
    {
        released.reset();
        filledFlag.Release();
        releasedFlag.Release();
    }
};

struct QueueState {
    uint32_t first;
    uint32_t count;
    uint32_t cursor = 0;
    std::deque<int16_t> enqueued;
    int16_t lastPopped = UbRef::kNoBuffer;
};

struct Queues {
    std::vector<Slot> slots;
    std::vector<QueueState> queues;
    AscendC::TPipe* pipe = nullptr;
    const Arena* owner = nullptr;  // the TPipe that holds buffers
    AuthorId ownerAuthor = 0;
    bool makingSparePipe = false;
};

Queues& state() { return PerCore<Queues>(); }

void BeginQueueCall(const char* name, Site site)
{
    BeginOperation(PIPE_S, name, site);
    trace::Scalar(trace::ScalarOp::QueueCall, site);
}

QueueState* Find(int32_t index)
{
    auto& queues = state().queues;
    return index >= 0 && static_cast<size_t>(index) < queues.size() ? &queues[index] : nullptr;
}

QueueState& Require(int32_t index)
{
    if (QueueState* queue = Find(index)) return *queue;
    Report(Fault::Uninitialized, "uses a queue that no InitBuffer call has given memory");
    StopCore();
}

Slot* SlotOf(const UbRef& tensor)
{
    auto& slots = state().slots;
    if (tensor.buffer >= 0 && static_cast<size_t>(tensor.buffer) < slots.size()) return &slots[tensor.buffer];
    Report(Fault::QueueMisuse, "is given a tensor that did not come from a queue");
    return nullptr;
}

void AwaitFilled(Slot& slot, Site site)
{
    core().ordering.Wait(slot.consumer, slot.filled, site);
    slot.pushed = 0;
    slot.filledFlag.Wait();
}

void CheckOwner(int32_t index, const UbRef& tensor)
{
    const QueueState* queue = Find(index);
    if (queue && static_cast<uint32_t>(tensor.buffer) - queue->first < queue->count) return;
    Report(Fault::QueueMisuse, "is given a tensor of another queue, from %s",
           Describe(state().slots[tensor.buffer].taken, core().operation).c_str());
}

}  // namespace

// The 910B takes any two positions in UB for a load and a store. The 950 gives each position its own pipe.
Route UserRoute(TPosition from, TPosition to)
{
    if (Architecture() != 3510 || from == TPosition::GM || to == TPosition::GM) return RouteOf(from, to);
    const auto pipeOf = [](TPosition position) {
        return position == TPosition::VECIN ? PIPE_MTE2 : position == TPosition::VECOUT ? PIPE_MTE3 : PIPE_V;
    };
    return {pipeOf(from), pipeOf(to)};
}

Queue::Queue(TPosition from, TPosition to, int32_t depth)
    : route_(RouteOf(from, to)), position_(from == TPosition::GM ? to : from), depth_(depth)
{
    const bool endsInCube = MemoryOf(to) > Hardware::UB;
    if (endsInCube || (position_ == TPosition::VECOUT && to == TPosition::VECCALC)) position_ = to;
}

// Kernels that pass on a device hold any number of buffers in VECCALC queues.
bool Queue::UsesFlags() const
{
    const bool isOwn = OnCubeCore() == (MemoryOf(position_) != Hardware::UB);
    return Architecture() == 2201 && position_ != TPosition::VECCALC && isOwn;
}

int32_t Queue::GetTensorCountInQue() const
{
    const QueueState* queue = Find(index_);
    return queue ? static_cast<int32_t>(queue->enqueued.size()) : 0;
}

bool Queue::HasIdleBuffer() const
{
    const QueueState* queue = Find(index_);
    if (queue == nullptr) return false;
    const auto first = state().slots.begin() + queue->first;
    return std::any_of(first, first + queue->count, [](const Slot& slot) { return slot.free; });
}

void Queue::FreeAllEvent(Site site)
{
    BeginQueueCall("FreeAllEvent", site);
    const QueueState* queue = Find(index_);
    for (uint32_t i = 0; queue && i < queue->count; i++) {
        Slot& slot = state().slots[queue->first + i];
        if (slot.released) core().ordering.Wait(ToPipe(route_.producer, site), *slot.released, site);
        slot.released.reset();
        slot.releasedFlag.Wait();
    }
}

UbRef Queue::Allocate(Site site)
{
    BeginQueueCall("AllocTensor", site);
    QueueState& queue = Require(index_);
    for (uint32_t tried = 0; tried < queue.count; tried++) {
        Slot& slot = state().slots[queue.first + queue.cursor];
        queue.cursor = (queue.cursor + 1) % queue.count;
        if (!slot.free) continue;
        slot.free = false;
        slot.taken = core().operation;
        if (slot.released) core().ordering.Wait(ToPipe(slot.releaseRoute.producer, site), *slot.released, site);
        slot.released.reset();
        slot.releasedFlag.Wait();
        return slot.memory;
    }
    if (queue.count == 0) {
        Report(Fault::Deadlock, "waits for ever: the queue has no buffers");
    } else {
        Report(Fault::Deadlock, "waits for ever: the queue's %s taken, by %s, and not freed",
               queue.count == 1 ? "only buffer was" : Format("%u buffers were all", queue.count).c_str(),
               Describe(state().slots[queue.first + queue.cursor].taken, core().operation).c_str());
    }
    StopCore();
}

bool Queue::Push(const UbRef& tensor, Route route, Site site)
{
    BeginQueueCall("EnQue", site);
    QueueState& queue = Require(index_);
    Slot* slot = SlotOf(tensor);
    if (slot == nullptr) return true;
    CheckOwner(index_, tensor);
    const bool again = slot->pushed != 0;
    if (again) {
        Report(Fault::QueueMisuse, "enqueues a buffer that is still in the queue, since %s",
               Describe(slot->pushed, core().operation).c_str());
    } else if (slot->free) {
        Report(Fault::QueueMisuse, "enqueues a tensor that has been freed");
    } else if (depth_ > 0 && GetTensorCountInQue() >= depth_) {
        Report(Fault::QueueMisuse, "puts %d tensors in a queue of depth %d, which loses one", GetTensorCountInQue() + 1,
               depth_);
    }
    slot->pushed = core().operation;
    slot->filled = core().ordering.Signal(ToPipe(route.producer, site), site);
    slot->consumer = ToPipe(route.consumer, site);
    if (UsesFlags()) slot->filledFlag.Set(route.producer, route.consumer);
    if (!again && depth_ > 0) queue.enqueued.push_back(tensor.buffer);
    return true;
}

UbRef Queue::Pop(Site site)
{
    BeginQueueCall("DeQue", site);
    QueueState& queue = Require(index_);
    if (queue.enqueued.empty()) {
        Report(Fault::QueueMisuse, "finds the queue empty: no EnQue is paired with it");
        if (queue.lastPopped == UbRef::kNoBuffer) StopCore();
        return state().slots[queue.lastPopped].memory;
    }
    queue.lastPopped = queue.enqueued.front();
    queue.enqueued.pop_front();
    Slot& slot = state().slots[queue.lastPopped];
    AwaitFilled(slot, site);
    return slot.memory;
}

void Queue::PopInPlace(UbRef& tensor, Site site)
{
    BeginQueueCall("DeQue", site);
    Slot* slot = SlotOf(tensor);
    if (slot == nullptr) return;
    if (slot->pushed == 0) Report(Fault::QueueMisuse, "is given a tensor that is not in the queue");
    AwaitFilled(*slot, site);
}

void Queue::Release(const UbRef& tensor, Site site)
{
    BeginQueueCall("FreeTensor", site);
    Slot* slot = SlotOf(tensor);
    if (slot == nullptr) return;
    CheckOwner(index_, tensor);
    if (slot->free) Report(Fault::QueueMisuse, "frees a tensor that is already free");
    slot->free = true;
    slot->released = core().ordering.Signal(ToPipe(route_.consumer, site), site);
    slot->releaseRoute = route_;
    // The vendor's own operators set the same flag by its number while a freed buffer holds it.
    if (UsesFlags()) slot->releasedFlag.Hold(route_.consumer, route_.producer);
}

void CheckQueuesAtExit()
{
    for (const Slot& slot : state().slots) {
        if (slot.pushed) ReportAt(slot.pushed, Fault::QueueMisuse, "enqueues a tensor that is never dequeued");
    }
}

// Taking a tensor from a TBuf without memory is harmless until the tensor is used, so it only remembers its origin.
UbRef Buffer::Whole(Site site) const
{
    if (whole_.buffer != UbRef::kNoBuffer) return whole_;
    BeginOperation(PIPE_S, "Get", site);
    core().ub.unbackedGet = core().operation;
    return {kNowhere, core().operation, 0, UbRef::kNoBuffer, whole_.position};
}

UbRef Buffer::Part(uint32_t offset, uint64_t bytes, Site site) const
{
    UbRef part = Whole(site);
    part.address += offset;
    part.bytes = static_cast<uint32_t>(bytes);
    return part;
}

// Returns where the first of `count` buffers starts. `bytes` is already rounded.
uint32_t Arena::Take(TPosition position, uint32_t count, uint64_t bytes, const char* operation, Site site)
{
    BeginOperation(PIPE_S, operation, site);
    trace::Scalar(trace::ScalarOp::InitBuffer, site);
    Core& self = core();
    const Hardware memory = RequireLocal(position, site);
    if (!isPool_) {
        if (state().owner && state().owner != this) {
            Report(Fault::QueueMisuse, "allocates from a second TPipe while another holds UB, since %s",
                   Describe(state().ownerAuthor, self.operation).c_str());
        }
        if (state().owner != this) state().ownerAuthor = self.operation;
        state().owner = this;
        next_ = std::max(next_, self.ub.arraysEnd);
        end_ = settings().wholeUbBytes;
    }
    const bool inCube = !isPool_ && memory != Hardware::UB;
    uint32_t& next = inCube ? nextInCube_[int(memory)] : next_;
    const uint32_t most = inCube ? hardware::CapacityOf(memory, Architecture()) : end_;
    // The vector cores of a block share L1, so each TSCM buffer is there once for each of them.
    const bool isPerCore = inCube && position == TPosition::TSCM && !self.isCube;
    const uint64_t end = next + count * bytes * (isPerCore ? launch.shape.vectors : 1);
    if (end > most && next <= most) {
        Report(Fault::UbOverflow, "brings the total to %llu bytes, but %s has %u",
               static_cast<unsigned long long>(end - start_),
               isPool_ ? "the pool" : hardware::kMemoryNames[int(memory)], most - start_);
    }
    if (end > kNowhere) StopCore();
    if (memory == Hardware::UB) {
        if (self.ubRequests.size() < kMaxUbRequests) self.ubRequests.push_back({site, count, bytes});
        self.ub.NoteAllocated(end);
    }
    return std::exchange(next, static_cast<uint32_t>(end)) + (isPerCore ? self.sub * count * bytes : 0);
}

void Arena::CountBuffers(uint32_t count)
{
    if (buffers_ <= mostBuffers_ && buffers_ + count > mostBuffers_) {
        Report(Fault::QueueMisuse, "brings the %s to %u buffers; it can hold %u%s", isPool_ ? "TBufPool" : "TPipe",
               buffers_ + count, mostBuffers_, isPool_ ? ", as its second template argument says" : "");
    }
    buffers_ += count;
}

bool Arena::InitBuffer(Queue& queue, uint8_t count, uint32_t bytes, Site site)
{
    const Hardware memory = RequireLocal(queue.position_, site);
    const uint64_t size = AlignIn(memory, bytes);
    uint32_t address = Take(queue.position_, count, size, "InitBuffer", site);
    CountBuffers(count);
    if (Architecture() == 3510 && !isPool_ && OnCubeCore() == (memory != Hardware::UB)) TakeMutexIds(count);
    auto& slots = state().slots;
    // A pool that is reset in a loop gives the same queue its buffers again and again.
    QueueState* existing = Find(queue.index_);
    const bool reuse = isPool_ && existing && existing->count == count;
    const auto first = reuse ? existing->first : static_cast<uint32_t>(slots.size());
    if (!reuse) {
        if (first + count > INT16_MAX) NotSimulated("a kernel that creates over 32767 queue buffers", site);
        queue.index_ = static_cast<int32_t>(state().queues.size());
        state().queues.emplace_back();
        slots.resize(first + count);
    }
    state().queues[queue.index_] = {first, count};
    for (uint32_t i = first; i < first + count; i++, address += size) {
        slots[i].Abandon();
        slots[i] = {
            {address, uint32_t(address + size), uint32_t(size), int16_t(i), static_cast<uint8_t>(queue.position_)}};
        if (memory == Hardware::UB) core().ub.Claim(address, address + size);
        if (queue.depth_ > 0 || !queue.UsesFlags()) continue;
        slots[i].filledFlag.Reserve(queue.route_.producer, queue.route_.consumer);
        slots[i].releasedFlag.Reserve(queue.route_.consumer, queue.route_.producer);
    }
    return true;
}

bool Arena::InitBuffer(Buffer& buffer, uint32_t bytes, Site site)
{
    const auto position = static_cast<TPosition>(buffer.whole_.position);
    const Hardware memory = RequireLocal(position, site);
    const uint64_t size = AlignIn(memory, bytes);
    const uint32_t address = Take(position, 1, size, "InitBuffer", site), end = address + size;
    CountBuffers(1);
    buffer.whole_ = {address, end, uint32_t(size), UbRef::kUnmanaged, buffer.whole_.position};
    if (memory == Hardware::UB) core().ub.Claim(address, end);
    return true;
}

bool Arena::InitBufPool(Arena& pool, uint32_t bytes, Site site)
{
    pool.start_ = pool.next_ = Take(pool.position_, 1, AlignToBlock(bytes), "InitBufPool", site);
    pool.end_ = pool.start_ + AlignToBlock(bytes);
    if (Architecture() == 3510) isPool_ ? CountBuffers(pool.mostBuffers_) : TakeMutexIds(pool.mostBuffers_);
    return true;
}

bool Arena::InitBufPool(Arena& pool, uint32_t bytes, Arena& shared, Site site)
{
    BeginOperation(PIPE_S, "InitBufPool", site);
    if (AlignToBlock(bytes) > shared.end_ - shared.start_) {
        Report(Fault::UbOverflow, "asks for %u bytes of a pool that has %u", bytes, shared.end_ - shared.start_);
    }
    pool.start_ = pool.next_ = shared.start_;
    pool.end_ = std::max(shared.end_, static_cast<uint32_t>(shared.start_ + AlignToBlock(bytes)));
    return true;
}

void Arena::Reset(Site site)
{
    BeginOperation(PIPE_S, "Reset", site);
    trace::Scalar(isPool_ ? trace::ScalarOp::QueueCall : trace::ScalarOp::InitPipe, site);
    core().ordering.BarrierAll(site);
    for (Slot& slot : state().slots) {
        if (MemoryOf(slot.memory) != MemoryOf(position_)) continue;
        if (slot.memory.address >= start_ && slot.memory.address < next_) slot.Abandon();
    }
    if (!isPool_) AscendC::InitSocState();
    Empty();
}

void Arena::Empty()
{
    next_ = start_;
    std::fill_n(nextInCube_, hardware::kMemoryCount, 0);
    buffers_ = 0;
    if (isPool_ || running == nullptr || state().owner != this) return;
    state().owner = nullptr;
    for (Slot& slot : state().slots) slot.Abandon();
    core().ub.ReleaseAll();
    ReleaseAllIds();
}

}  // namespace kl

namespace AscendC {

TPipe::TPipe(kl::Site site) : Arena(false, kl::hardware::kPipeBuffers)
{
    if (kl::running && !kl::state().makingSparePipe) InitSocState();
    Init(site);
}

void TPipe::Init(kl::Site site)
{
    Empty();
    if (kl::running == nullptr) return;
    site_ = site;
    kl::BeginOperation(PIPE_S, "TPipe", site);
    kernlint::trace::Scalar(kernlint::trace::ScalarOp::InitPipe, site);
    kl::state().pipe = this;
    kl::PresetCubeFlags();
}

TPipe::~TPipe()
{
    if (kl::running && kl::state().owner == this) kl::core().ordering.BarrierAll(site_);
    Empty();
}

void TPipe::Destroy(kl::Site site)
{
    kl::BeginOperation(PIPE_S, "Destroy", site);
    kl::core().ordering.BarrierAll(site);
    Empty();
}

}  // namespace AscendC

// Kernels without a TPipe of their own still ask it for event IDs.
AscendC::TPipe* GetTPipePtr()
{
    kl::Queues& queues = kl::state();
    if (queues.pipe) return queues.pipe;
    queues.makingSparePipe = true;
    AscendC::TPipe& spare = kl::PerCore<AscendC::TPipe>();
    queues.makingSparePipe = false;
    return &spare;
}
