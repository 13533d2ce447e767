#include "core/watchdog.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "core/core_state.h"
#include "core/settings.h"

namespace kl {
namespace {

constexpr time_t kTickSeconds = 1;

void RecordPlace(const char* kind)
{
    Record(kind).At(author(running->operation).site).Number("core", running->index).Write();
}

void OnCrash(int signal)
{
    if (running) RecordPlace("crash");
    raise(signal);
}

// Ticks count processor time, so a busy machine does not set it off.
void OnTick(int)
{
    static uint64_t operations = 0, idleSeconds = 0;
    idleSeconds = running && operations == launch.operations ? idleSeconds + kTickSeconds : 0;
    operations = launch.operations;
    if (idleSeconds < settings().stuckSeconds) return;
    RecordPlace("stuck");
    _exit(2);
}

void Handle(int signal, void (*handler)(int), int flags)
{
    struct sigaction action{};
    action.sa_handler = handler;
    action.sa_flags = SA_ONSTACK | flags;
    sigaction(signal, &action, nullptr);
}

void TickEvery(time_t seconds)
{
    const itimerval timer{{seconds, 0}, {seconds, 0}};
    setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

}  // namespace

Watchdog::Watchdog()
{
    static char stack[256 * 1024];  // the kernel's own may be what overflowed
    stack_t alternate{};
    alternate.ss_sp = stack;
    alternate.ss_size = sizeof stack;
    sigaltstack(&alternate, nullptr);
    for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT})
        Handle(signal, OnCrash, SA_RESETHAND | SA_NODEFER);
    Handle(SIGVTALRM, OnTick, SA_RESTART);
    TickEvery(kTickSeconds);
}

Watchdog::~Watchdog() { TickEvery(0); }

}  // namespace kl
