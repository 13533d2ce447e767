// The caches, and the bandwidth that all cores share.
#pragma once
#include <unordered_map>

#include "machine.h"

namespace kernlint::timing {

// Which lines a cache holds. It forgets everything when full, so that no result depends on where the host happened
// to place a buffer.
class Cache {
public:
    Cache(double bytes, double lineBytes);
    // Returns how many of these bytes' lines were absent. Afterwards all are present.
    uint64_t Touch(uint64_t address, uint64_t bytes);

private:
    uint64_t lineBytes_, capacity_, held_ = 0;
    std::unordered_map<uint64_t, uint64_t> present_;  // a bit per line
};

// A link that serves requests in the order they come.
class Link {
public:
    Cycles Carry(Cycles start, double bytes, double bytesPerCycle);

private:
    Cycles free_ = 0;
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
    MemorySystem(const Machine& machine, uint32_t cores);

    // Copies must be presented in the order of their start.
    CopyTimes Copy(uint32_t core, Pipe pipe, const trace::Transfer& transfer, Cycles start);
    // From now on each core has an equal share to itself, and only its own copies need come in order.
    void DivideEvenly() { links_.assign(cores_, links_[0]); }
    double GmBytes() const { return gmBytes_; }

private:
    const Machine& machine_;
    uint32_t cores_;
    std::vector<Links> links_{1};
    Cache l2_;
    double gmBytes_ = 0, written_ = 0;
};

}  // namespace kernlint::timing
