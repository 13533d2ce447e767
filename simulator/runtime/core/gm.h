// Device memory: allocation, and the checks on a kernel's reads and writes.
#pragma once
#include "core/gm_buffer.h"
#include "kernlint/copy.h"

namespace kl {

// Throws std::bad_alloc.
GmBuffer& AllocateGm(uint64_t bytes);
// One that the host reads and writes without a copy.
GmBuffer& SharedBuffer(uint64_t bytes);
// Of the size that an operator's host asked for. Returns the user's part, which is what the kernel is given.
void* OperatorWorkspace(uint64_t bytes);
bool FreeGm(const void* address);
// The buffer that holds `address`, or that it lies just outside.
GmBuffer* NearestGm(const void* address);

// With no host program, the only memory outside the buffers that a kernel can name is its own `__gm__` constants.
void AllowConstantsInGm();

void BeginGmLaunch();
// It is `complete` if no core was stopped.
void EndGmLaunch(bool complete);
// Undefined bytes are a fault only in an output, and the host shows what is an output by copying it back.
void NoteCopyToHost(const GmBuffer& buffer, uint64_t start, uint64_t end);
// If the host never copied anything back, every buffer counts as an output.
void ReportUnreadOutputs();

// Both act for the current operation, and skip what is out of bounds. ReadGm returns whether nothing was.
bool ReadGm(const void* address, size_t bytes, Type type, Bytes to, GmPath path = GmPath::Direct);
void WriteGm(void* address, size_t bytes, Type type, const uint8_t* data, const uint8_t* undefined, AtomicOp atomic,
             GmPath path = GmPath::Direct);
// Call before each read: a core that keeps reading the same places may be waiting for another.
void PollGm(const void* address);
// Call after each copy to GM: stops the core if it has made as many as it may.
void CountStore();

}  // namespace kl
