// What a copy costs: L2, and the bandwidth that copies share.
#pragma once
#include <unordered_map>

#include "threads.h"

namespace kernlint::timing {

// A link that serves requests in the order they come.
class Link {
public:
    // Returns when the request is through.
    Cycles Carry(Cycles start, Cycles length);
    // The share of the time shortly before `now` in which it was busy.
    double Load(Cycles now) const;

private:
    Cycles free_ = 0;
    double load_ = 0;  // at `free_`
};

struct Links {
    Link l2, gm;
};

struct CopyTimes {
    Cycles sent;  // the engine can begin the next copy
    Cycles done;
    Cycles floor;  // the least that the engine needs, whatever else goes on
};

class MemorySystem {
public:
    MemorySystem(const Machine& machine, Cache& l2, Grouping grouping);

    // Copies must be presented in the order of their start.
    CopyTimes Copy(uint32_t core, Pipe pipe, const trace::Transfer& transfer, Cycles start);
    // The same for a block of SIMT threads.
    CopyTimes Threads(uint32_t core, const ThreadWork& work, Cycles start);
    // From now on each core has an equal share to itself, and only its own copies need come in order.
    void DivideEvenly() { links_.assign(cores_, links_[0]); }
    double GmBytes() const { return gmBytes_; }

private:
    struct Traffic {
        double moved = 0;             // between the core and the rest of the chip
        double read = 0, written = 0;  // in GM
    };
    struct LineUse {
        Cycles free;
        uint32_t core;
    };

    Traffic Route(const trace::Transfer& transfer, bool isLoad);
    Links& LinksOf(uint32_t core) { return links_[core % links_.size()]; }
    // Returns when the traffic is through the links to L2 and to GM, which the cores share.
    Cycles Share(uint32_t core, const Traffic& traffic, Cycles start);
    Cycles TakeTurn(uint32_t core, uint64_t address, Cycles start);

    const Machine& machine_;
    Cache& l2_;
    Grouping grouping_;
    uint32_t cores_;
    double activeCores_;
    std::vector<Links> links_{1};
    std::vector<Link> ports_;  // a core's loads and stores share one
    std::unordered_map<uint64_t, LineUse> lineUses_;
    size_t mostLineUses_ = 0;
    double gmBytes_ = 0;
};

}  // namespace kernlint::timing
