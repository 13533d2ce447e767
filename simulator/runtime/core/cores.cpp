// Runs a launch: one fiber for each core, in a fixed order.
#ifdef __APPLE__
#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#endif
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "core/builds.h"
#include "core/core_state.h"
#include "core/data_cache.h"
#include "core/excerpt.h"
#include "core/gm.h"
#include "core/mapping.h"
#include "core/overrides.h"
#include "core/settings.h"
#include "core/watchdog.h"
#include "kernlint/launch.h"
#include "kernlint/system.h"

namespace kl {

Core* running = nullptr;
LaunchState launch;

namespace {

namespace trace = kernlint::trace;

constexpr size_t kStackGuardBytes = 64 << 10;
constexpr uint32_t kMaxCores = 65535;

struct Fiber {
    Fiber(std::shared_ptr<CoreGroup> group, Core& core) : group(std::move(group)), core(core) {}

    std::shared_ptr<CoreGroup> group;
    Core& core;
    Core* acting = &core;
    Mapping stack{kStackBytes};
    ucontext_t context;
    const std::function<bool()>* ready = nullptr;
    bool deadlocked = false;
    bool ended = false;
};

class Scheduler {
public:
    Scheduler(uint32_t entry, void* context) : entry_(entry), bodyContext_(context) {}

    void Run()
    {
        for (uint32_t block = 0; block < launch.cores;) {
            StartGroup(block);
            block = std::exchange(restarted, false) ? 0 : block + 1;
        }
        while (!waiting_.empty()) {
            if (!ResumeReady()) BreakDeadlock();
        }
    }

    // Returns false if nothing can ever make `ready` true.
    bool Suspend(const std::function<bool()>& ready)
    {
        SettleLentElement();
        Fiber& fiber = *current_;
        fiber.ready = &ready;
        fiber.acting = running;
        swapcontext(&fiber.context, &home_);
        return !fiber.deadlocked;
    }

    [[noreturn]] void End(bool finished)
    {
        complete &= finished;
        current_->ended = true;
        setcontext(&home_);
        std::abort();
    }

    bool complete = true;
    bool restarted = false;
    uint32_t ubBytes = 0;
    std::vector<UbRequest> ubRequests;

private:
    static void Enter();

    void StartGroup(uint32_t block)
    {
        const auto group = std::make_shared<CoreGroup>();
        if (launch.shape.cubes) group->cube = std::make_unique<Core>(*group, true, block, 0);
        for (uint32_t sub = 0; sub < launch.shape.vectors; sub++) {
            group->vectors[sub] = std::make_unique<Core>(*group, false, block, sub);
        }
        for (Core* member : {group->cube.get(), group->vectors[0].get(), group->vectors[1].get()}) {
            if (member) Start(std::make_unique<Fiber>(group, *member));
        }
    }

    void Start(std::unique_ptr<Fiber> fiber)
    {
        fiber->core.operationsLeft = settings().maxOperations.value_or(UINT64_MAX) / launch.cores;
        fiber->core.stack = fiber->stack.data();
        fiber->core.operation = launch.author;
        fiber->core.SeeStores(storesAtStart_);
        mprotect(fiber->stack.data(), kStackGuardBytes, PROT_NONE);
        getcontext(&fiber->context);
        fiber->context.uc_stack.ss_sp = fiber->stack.data();
        fiber->context.uc_stack.ss_size = kStackBytes;
        makecontext(&fiber->context, Enter, 0);
        Resume(std::move(fiber));
    }

    void Resume(std::unique_ptr<Fiber> fiber)
    {
        current_ = fiber.get();
        running = fiber->acting;
        launch.operations++;
        trace::SwitchCore(running->index);
        swapcontext(&home_, &fiber->context);
        running = nullptr;
        if (!fiber->ended) {
            waiting_.push_back(std::move(fiber));
        } else if (fiber->core.ub.peak() > ubBytes) {
            ubBytes = fiber->core.ub.peak();
            ubRequests = std::move(fiber->core.ubRequests);
        }
    }

    bool ResumeReady()
    {
        bool resumed = false;
        for (auto& fiber : std::exchange(waiting_, {})) {
            if ((*fiber->ready)()) {
                resumed = true;
                Resume(std::move(fiber));
            } else {
                waiting_.push_back(std::move(fiber));
            }
        }
        return resumed;
    }

    void BreakDeadlock()
    {
        for (auto& fiber : std::exchange(waiting_, {})) {
            fiber->deadlocked = true;
            Resume(std::move(fiber));
        }
    }

    uint32_t entry_;
    void* bodyContext_;
    uint64_t storesAtStart_ = launch.stores;
    ucontext_t home_;
    Fiber* current_ = nullptr;
    std::vector<std::unique_ptr<Fiber>> waiting_;
};

Scheduler* scheduler = nullptr;

void Scheduler::Enter()
{
    EntryOf(scheduler->entry_, running->isCube)(scheduler->bodyContext_);
    running->skipping = false;
    CheckFlagsAtExit();
    CheckQueuesAtExit();
    CheckModesAtExit();
    FlushCache();  // the vendor's compiler ends every kernel so
    NoteExcerptCoreEnded();
    scheduler->End(true);
}

void Shape(GroupShape shape)
{
    launch.shape = shape;
    launch.cubeCores = launch.cores * shape.cubes;
    launch.vectorCores = launch.cores * shape.vectors;
}

void WriteSummary(const char* name, const Scheduler& finished)
{
    WriteLineCounts();
    for (const UbRequest& request : finished.ubRequests) {
        Record("ub").At(request.site).Number("count", request.count).Number("size", request.bytes).Write();
    }
    Record("kernel")
        .Text("name", name)
        .Number("cores", launch.cores)
        .Number("complete", finished.complete)
        .Number("shortened", launch.shortenedCopy)
        .Number("ub_bytes", finished.ubBytes)
        .Write();
}

}  // namespace

static uint64_t HashOf(const Passed* arguments, size_t count)
{
    std::string bytes;
    for (size_t i = 0; i < count; i++) bytes.append(static_cast<const char*>(arguments[i].value), arguments[i].bytes);
    return std::hash<std::string>()(bytes);
}

void RunKernel(const char* name, uint32_t cores, Passed* arguments, size_t count, uint32_t entry, void* context,
               Site site)
{
    if (running) NotSimulated("a launch from inside a kernel", site);
    const Watchdog watchdog;
    launch.author = InternAuthor("the launch", site);
    launch.cores = cores = BeginArguments(name, cores, arguments, count);
    launch.shortenedCopy = false;
    if (cores == 0 || cores > kMaxCores) {
        const std::string message = Format("asks for %u cores; it must be 1 to %u", cores, kMaxCores);
        return ReportAt(launch.author, Fault::InvalidArgument, message, 0, launch.index);
    }
    Shape({0, 1});
    BeginShaping();
    ResetCrossCoreState();
    ResetCaches();
    BeginGmLaunch();
    trace::BeginLaunch(name, launch.cores, HashOf(arguments, count));
    Scheduler fibers(entry, context);
    scheduler = &fibers;
    fibers.Run();
    scheduler = nullptr;
    if (fibers.complete) CheckCrossCoreFlagsAtEnd();
    trace::EndLaunch();
    EndGmLaunch(fibers.complete);
    EndArguments();
    WriteSummary(name, fibers);
    if (++launch.index == settings().maxKernels) {
        ReportUnreadOutputs();
        std::fflush(nullptr);
        _exit(0);
    }
}

void Restart(GroupShape shape)
{
    Shape(shape);
    trace::Regroup(launch.cores, shape.cubes, shape.vectors);
    scheduler->restarted = true;
    scheduler->End(true);
}

void OutsideKernel()
{
    std::fputs("kernlint: a device API was called outside a kernel launch\n", stderr);
    std::abort();
}

void WaitUntil(const std::function<bool()>& ready, const std::function<void()>& onDeadlock)
{
    if (ready() || scheduler->Suspend(ready)) return;
    // A core that was stopped never arrives; that is not a second fault.
    if (scheduler->complete) onDeadlock();
    StopCore();
}

void Yield()
{
    scheduler->Suspend([] { return true; });
}

void StopCore() { scheduler->End(false); }

void BeginOperation(pipe_t pipe, const char* name, Site site)
{
    Core& self = core();
    if (self.operationsLeft-- == 0) StopCore();
    self.operation = InternAuthor(name, site);
    launch.operations++;
    self.pipe = ToPipe(pipe, site);
    self.skipping = !self.Has(self.pipe);
    author(self.operation).runs += !self.skipping;
    self.stamp = self.ordering.Issue(self.pipe);
    self.registers = {};
}

Site LatestSite() { return author(core().operation).site; }

void* PerCore(void* (*create)(), void (*destroy)(void*))
{
    auto& extras = core().extras;
    for (const Core::Extra& extra : extras) {
        if (extra.create == create) return extra.state.get();
    }
    void* state = create();
    extras.push_back({create, {state, destroy}});
    return state;
}

void FailAssertion(const char* condition, Site site)
{
    if (running == nullptr) {
        std::fprintf(stderr, "%s:%u: Assertion `%s' failed.\n", site.file, site.line, condition);
        std::abort();
    }
    BeginOperation(PIPE_S, "the kernel", site);
    Report(Fault::Assertion, "stops at `%s`", condition);
    StopCore();
}

}  // namespace kl

int64_t AscendC::GetBlockNum() { return kl::launch.cores; }
int64_t AscendC::GetSystemCycle() { return kl::core().ordering.Issue(kl::Pipe::Scalar); }
