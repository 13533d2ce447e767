// Says where a kernel was when it crashed, and ends one that is stuck in a loop.
#pragma once

namespace kl {

// Watches while it lives.
class Watchdog {
public:
    Watchdog();
    ~Watchdog();
};

}  // namespace kl
