// How the Python side asked for this run, read once from the environment.
#pragma once
#include <cstdint>
#include <optional>
#include <string>

namespace kl {

struct Settings {
    std::string reportFolder;  // empty when the program is run by hand: faults then go to stderr
    int architecture;
    bool borrowsModel;
    uint32_t cores;
    uint32_t ubBytes;       // what is safe to allocate
    uint32_t wholeUbBytes;  // what can be allocated
    uint64_t stuckSeconds;  // how long a kernel may compute without calling the API
    bool autoSync;
    bool fillUnset;   // give seeded values to buffers that hold only zeros
    bool varyInputs;  // replace floating-point inputs with seeded values
    uint64_t seed;
    double low;
    double high;
    double step;       // seeded values are multiples of it, unless it is 0
    uint32_t special;  // the kinds of special value among them, as bits: see `Special` in values.py
    double specialShare;
    std::optional<uint64_t> spared;  // the element of each buffer that is never special
    std::string overrides;           // of the kernels' arguments and core counts
    uint64_t room;                   // each GM buffer is this many times as large as asked
    bool orderlessSums;              // see ops/orderless.h
    std::optional<uint64_t> maxOperations;  // of a launch, shared evenly among its cores
    std::optional<uint64_t> captureBytes;
    std::optional<uint64_t> maxStoresPerCore;
    std::optional<uint64_t> maxKernels;
};

const Settings& settings();

}  // namespace kl
