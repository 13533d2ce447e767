#ifdef __APPLE__
#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#endif
#include "simt/stacks.h"

#include <ucontext.h>

#include <vector>

#include "core/mapping.h"

namespace kl::simt {
namespace {

constexpr size_t kGuardBytes = 16 << 10;

std::vector<Stack*>& idle = *new std::vector<Stack*>;
Stack* newest = nullptr;
ucontext_t creator;

void Prepare()
{
    if (_setjmp(newest->fresh) == 0) setcontext(&creator);
    EnterThread();
}

Stack* NewStack()
{
    static size_t count = 0;
    uint8_t* const memory = (new Mapping(kThreadStackBytes))->data();
    mprotect(memory, kGuardBytes, PROT_NONE);
    newest = new Stack{reinterpret_cast<uintptr_t>(memory)};
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = memory;
    // Stacks that all end at a page's end would compete for the same sets of the host's cache.
    context.uc_stack.ss_size = kThreadStackBytes - count++ * 448 % 4096;
    context.uc_link = nullptr;
    makecontext(&context, Prepare, 0);
    swapcontext(&creator, &context);
    return newest;
}

}  // namespace

Stack* TakeStack()
{
    if (idle.empty()) return NewStack();
    Stack* const stack = idle.back();
    idle.pop_back();
    return stack;
}

void ReturnStack(Stack* stack) { idle.push_back(stack); }

}  // namespace kl::simt
