// The event IDs and mutex IDs that queues take for themselves, from the same stock as the kernel's own calls.
#pragma once
#include "core/ordering.h"

namespace kl {

// The 910B's queues order their pipes with flags.
class QueueFlag {
public:
    // Each acts for the current operation, and takes an ID unless one is reserved.
    void Reserve(pipe_t from, pipe_t to);
    void Hold(pipe_t from, pipe_t to);
    // Also reports a clash with a flag that the kernel sets itself.
    void Set(pipe_t from, pipe_t to);
    // Gives the ID back, unless it is reserved.
    void Wait();
    void Release();

private:
    uint8_t event_ = 0;
    int8_t id_ = -1;
    bool reserved_ = false;
};

// On the 910B a cube core's TPipe starts with three M_MTE1 flags reserved and set.
void PresetCubeFlags();

// The 950's use a mutex for each buffer, until their TPipe is reset.
void TakeMutexIds(uint32_t count);
void ReleaseAllIds();

}  // namespace kl
