// Stacks on which threads run, and the switch between them. They are kept for the next thread.
#pragma once
// The checked longjmp refuses to change stacks, so this header comes first.
#undef _FORTIFY_SOURCE
#include <setjmp.h>

#include <cstdint>

namespace kl::simt {

constexpr uintptr_t kThreadStackBytes = 128 << 10;

struct Stack {
    uintptr_t base;
    jmp_buf fresh;  // jumping here runs EnterThread
    jmp_buf paused;
};

Stack* TakeStack();
void ReturnStack(Stack* stack);
[[noreturn]] void EnterThread();

// Unlike swapcontext, this makes no system call.
inline void Switch(jmp_buf from, jmp_buf to)
{
    if (_setjmp(from) == 0) _longjmp(to, 1);
}

}  // namespace kl::simt
