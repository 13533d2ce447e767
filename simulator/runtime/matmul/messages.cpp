// How a vector core asks its cube core for work and hears back. Only what the device orders is ordered here.
//
// Through GM, a request is a copy, so it follows the core's earlier stores, and the scalar unit waits for the reply.
// With direct paths the scalar unit writes the request, and only the pipe that takes the result waits.
#include <cstring>

#include "matmul/state.h"

namespace kl::matmul {
namespace {

namespace trace = kernlint::trace;
using AscendC::Hardware;

// Stands for the system workspace, through which results reach UB.
constexpr uint64_t kRelayAddress = uint64_t{1} << 36, kRelayBytes = 1 << 20;

// The requests of cores that share one product.
struct Meeting {
    std::vector<Event> requests[kGroupMembers - 1];
    std::vector<Event> replies;
};

Meeting& MeetingOf(const State& state)
{
    AsCubeCore cube;
    return PerCore<std::map<int, Meeting>>()[state.number];
}

void WaitForPartner(const std::function<bool()>& isReady, const char* name, Site site)
{
    WaitUntil(isReady, [&] {
        BeginOperation(PIPE_S, name, site);
        Report(Fault::Deadlock, "waits for a core that shares this Matmul object, and never makes the same call");
    });
}

// Operands in UB travel on MTE3. Other sources for L1 are the program's own business.
bool SendRest(State& state, const char* name, Site site)
{
    bool follows =
        !HasDirectPaths() || state.kind->a.comesFromUb || state.kind->b.comesFromUb || state.kind->bias.comesFromUb;
    for (int input = 0; input < int(Input::Count); input++) {
        const Operand& operand = state.operands[input];
        follows |= operand.isSet && operand.place.isLocal;
        if (!operand.sent) SendFromUb(state, Input(input), name, site);
    }
    return follows;
}

void CheckLoads(const Reply& reply, const char* name)
{
    for (const Load& load : reply.loads) {
        load.buffer->stores.ForEach(load.start, load.end, [&](uint64_t from, uint64_t, const Store& store) {
            if (store.number <= load.stores || store.core != core().index) return;
            ReportAt(store.author, Fault::Race,
                     Format("overwrites byte %llu of %s while the cube core may still be reading it for %s: %s comes "
                            "only afterwards",
                            static_cast<unsigned long long>(from), load.buffer->label.c_str(),
                            Describe(load.author, store.author).c_str(), name));
        });
    }
}

void Deliver(State& state, const UbRef& tensor, const char* name, Site site)
{
    Core &self = core(), &cube = *self.group.cube;
    BeginOperation(PIPE_MTE2, name, site);
    uint32_t bytes = 0;
    uint8_t flags = 0;
    for (const auto& [offset, data] : std::exchange(state.deliveries, {})) {
        WriteLocal(tensor, offset, data);
        flags |= CombinedFlags(data.undefined.data(), data.bytes.size());
        bytes += data.bytes.size();
    }
    if (flags & kInFlight) self.inFlight = cube.inFlight;
    if (flags & kBeyondBuffer) self.beyondBuffer = cube.beyondBuffer;
    if (flags & kStale) self.stale = cube.stale;
    if (bytes) trace::Copy(Pipe::Mte2, {kRelayAddress + self.index * kRelayBytes, bytes}, site);
    OrderCopyBeforeVector(site);
}

}  // namespace

bool HasDirectPaths() { return Architecture() == 3510 && launch.shape.vectors != 1; }

void SendFromUb(State& state, Input input, const char* name, Site site)
{
    Operand& operand = state[input];
    if (!IsIn(operand.place, Hardware::UB)) return;
    Ordering& ordering = core().ordering;
    if (!HasDirectPaths()) ordering.Wait(Pipe::Mte3, ordering.Signal(Pipe::Vector, site), site);
    BeginOperation(PIPE_MTE3, name, site);
    // A tensor that is cut from a larger one runs on to the end of that, and the rest is no part of the operand.
    const TCubeTiling& t = state.tiling;
    const auto bytesOf = [](int64_t rows, int64_t columns, Type type) {
        return Up(rows, BlockElements(type) > kFractalRows ? BlockElements(type) : kFractalRows) *
               Up(columns, std::max(BlockElements(type), kFractalRows)) * BitsOf(type) / 8;
    };
    const int64_t batches = state.kind->a.layout == LayoutMode::NONE ? 1 : INT16_MAX;
    const int64_t wanted = input == Input::A      ? bytesOf(t.M, t.Ka, state.kind->a.type)
                           : input == Input::B    ? bytesOf(t.Kb, t.N, state.kind->b.type)
                           : input == Input::Bias ? int64_t{t.N} * size_of(state.kind->bias.type)
                                                  : INT32_MAX;
    const UbRef& tensor = operand.place.local;
    const uint32_t bytes = std::min<int64_t>({tensor.bytes, int64_t{tensor.limit} - tensor.address, wanted * batches});
    const Bytes from = ReadUb(tensor, 0, bytes);
    operand.sent = Data{{from.data, from.data + bytes}, {from.undefined, from.undefined + bytes}};
    if (bytes) trace::Copy(Pipe::Mte3, {kRelayAddress + core().index * kRelayBytes, bytes}, site);
}

Reply ReplySoFar(State& state) { return {state.drained[0], state.sharedNumber, std::exchange(state.loads, {})}; }

void Ask(State& state, bool toUb, const char* name, Site site, const std::function<void()>& work)
{
    Core& self = core();
    BeginOperation(PIPE_S, name, site);
    trace::Coarse();
    std::vector<Event> requests;
    std::optional<Event> ubIsFree;
    if (state.role == Role::Client) {
        requests = {self.ordering.Signal(SendRest(state, name, site) ? Pipe::Mte3 : Pipe::Scalar, site)};
        // A copy into L1 is itself a request, which the cube core takes first.
        const auto isInL1 = [](const Operand& each) { return IsIn(each.place, Hardware::L1); };
        if (std::any_of(std::begin(state.operands), std::end(state.operands), isInL1)) {
            requests.push_back(self.ordering.Signal(Pipe::Mte2, site));
        }
        if (toUb && HasDirectPaths()) ubIsFree = self.ordering.Signal(Pipe::Vector, site);
    }
    Meeting* meeting = state.sharesWork ? &MeetingOf(state) : nullptr;
    const bool leads = meeting && (state.config().enableMixDualMaster ? self.isCube : self.sub == 0);
    const size_t number = state.meetings++;
    state.sharedNumber.reset();
    if (meeting) {
        if (!self.isCube) meeting->requests[self.sub].push_back(requests[0]);
        // Each core works out its own part of a result that goes to UB.
        if (!leads && !toUb) return void(state.sharedNumber = number);
        for (int sub = 0; sub < launch.shape.vectors; sub++) {
            WaitForPartner([&] { return meeting->requests[sub].size() > number; }, name, site);
            requests.push_back(meeting->requests[sub][number]);
        }
    }
    AsCubeCore cube;
    for (const Event& request : requests) core().ordering.Wait(Pipe::Scalar, request, site);
    if (ubIsFree) core().ordering.Wait(Pipe::Fixpipe, *ubIsFree, site);
    // A run that is cut short counts the work against the core that asked for it.
    core().operationsLeft = self.operationsLeft;
    core().stores = self.stores;
    work();
    self.operationsLeft = core().operationsLeft;
    self.stores = core().stores;
    if (leads) meeting->replies.push_back(state.drained[0]);
}

void Await(State& state, const Reply& reply, const UbRef* destination, const char* name, Site site)
{
    if (state.role != Role::Client) return;
    Event done = reply.done;
    if (reply.sharedNumber) {
        const Meeting& meeting = MeetingOf(state);
        WaitForPartner([&] { return meeting.replies.size() > *reply.sharedNumber; }, name, site);
        done = meeting.replies[*reply.sharedNumber];
    }
    CheckLoads(reply, name);
    const bool toUb = destination && MemoryOf(*destination) == Hardware::UB;
    core().ordering.Wait(!HasDirectPaths() ? Pipe::Scalar : toUb ? Pipe::Vector : Pipe::Mte2, done, site);
    if (toUb && !HasDirectPaths()) Deliver(state, *destination, name, site);
}

void CopyToUb(const UbRef& tensor, int64_t offset, const uint8_t* gm, int64_t bytes, Type type)
{
    ReadGm(gm, bytes, type, WriteUb(tensor, offset, bytes));
    trace::Copy(Pipe::Mte2, {reinterpret_cast<uintptr_t>(gm), uint32_t(bytes)}, LatestSite());
}

void OrderCopyBeforeVector(Site site)
{
    Ordering& ordering = core().ordering;
    ordering.Wait(Pipe::Vector, ordering.Signal(Pipe::Mte2, site), site);
}

}  // namespace kl::matmul
