#include "host/api/isolate.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

namespace kl::host {
namespace {

// Exit codes of a child that has given its result.
constexpr int kFinished = 86, kFinishedLate = 87;
constexpr rlim_t kMemoryBytes = rlim_t(2) << 30;
constexpr int kWaitSeconds = 60;

// A host that has hung once will do so again, so later cases get less.
timeval cpuLimit = {2, 0};
constexpr timeval kCpuLimitAfterHang = {0, 200'000};

const std::function<void(Object)>* finishing = nullptr;
char signalStack[256 << 10];

int OpenFresh(const char* name) { return open(name, O_RDWR | O_CREAT | O_TRUNC | O_APPEND, 0600); }

int results()
{
    static const int file = OpenFresh("results");
    return file;
}

int printed()
{
    static const int file = OpenFresh("printed");
    return file;
}

[[noreturn]] void Finish(const Object& ending, int code = kFinished)
{
    const itimerval none = {};
    setitimer(ITIMER_PROF, &none, nullptr);
    (*finishing)(ending);
    _exit(code);
}

std::string Crash(int signal)
{
    std::string name = strsignal(signal);
    name[0] = std::tolower(name[0]);
    return "crashed: " + name;
}

void OnSignal(int signal)
{
    if (signal == SIGPROF || signal == SIGALRM) Finish({{"failure", Json("does not return")}}, kFinishedLate);
    Finish({{"failure", Json(Crash(signal))}});
}

void Guard()
{
    const stack_t stack = {.ss_sp = signalStack, .ss_size = sizeof signalStack};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_handler = OnSignal;
    action.sa_flags = SA_ONSTACK | SA_RESETHAND;
    for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPROF, SIGALRM}) {
        sigaction(signal, &action, nullptr);
    }
    const rlimit memory = {kMemoryBytes, kMemoryBytes};
    setrlimit(RLIMIT_AS, &memory);
    const itimerval cpu = {{}, cpuLimit};
    setitimer(ITIMER_PROF, &cpu, nullptr);
    alarm(kWaitSeconds);
}

}  // namespace

void Emit(const Object& result)
{
    const std::string line = Json(result) + "\n";
    if (write(results(), line.data(), line.size()) < 0) _exit(1);
}

void Isolated(const std::function<void()>& work, const std::function<void(Object)>& finish)
{
    results();
    std::fflush(nullptr);
    if (lseek(printed(), 0, SEEK_END) > 0 && ftruncate(printed(), 0) < 0) _exit(1);
    const pid_t child = fork();
    if (child == 0) {
        finishing = &finish;
        dup2(printed(), STDOUT_FILENO);
        dup2(printed(), STDERR_FILENO);
        Guard();
        try {
            work();
        } catch (const std::exception& error) {
            Finish({{"failure", Json(std::string("crashed: uncaught exception: ") + error.what())}});
        }
        Finish({});
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) std::perror("fork"), _exit(1);
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    if (code == kFinishedLate) cpuLimit = kCpuLimitAfterHang;
    if (code == kFinished || code == kFinishedLate) return;
    Emit({{"failure", Json(code < 0 ? Crash(WTERMSIG(status)) : "exited with status " + std::to_string(code))}});
}

std::string LastPrinted()
{
    std::fflush(nullptr);
    char tail[400];
    const off_t size = lseek(printed(), 0, SEEK_END);
    const ssize_t count = pread(printed(), tail, sizeof tail, std::max<off_t>(size - off_t(sizeof tail), 0));
    std::string text(tail, std::max<ssize_t>(count, 0));
    text.erase(text.find_last_not_of(" \r\n") + 1);
    return text.substr(text.rfind('\n') + 1);
}

void Unresolved(const char* name)
{
    if (finishing) Finish({{"unresolved", Json(name)}});
    std::fprintf(stderr, "it calls `%s`, which is not simulated\n", name);
    _exit(1);
}

}  // namespace kl::host
