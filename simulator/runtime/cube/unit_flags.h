// With `unitFlag`, Mmad and Fixpipe hand each fractal of L0C to each other, and need no event.
#pragma once
#include "core/ordering.h"

namespace kl::cube {

// Lives for as long as the current operation, which is one of the two. It must be timed in between.
class UnitHandover {
public:
    // The operation covers `strips` runs of `bytes` that lie `pitch` apart in L0C.
    struct Area {
        uint32_t address, bytes, pitch, strips;
    };

    UnitHandover(uint8_t unitFlag, const Area& area, Site site);
    ~UnitHandover();

private:
    uint8_t unitFlag_;
    Area area_;
    Site site_;
    kernlint::trace::Token started_ = 0, otherEnded_ = 0;
};

}  // namespace kl::cube
