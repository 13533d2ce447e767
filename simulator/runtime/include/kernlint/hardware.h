// Generated from analyzer/hardware.json by `make generated`. Do not edit.
#pragma once
#include <cstdint>

enum pipe_t {
    PIPE_S = 0,
    PIPE_V = 1,
    PIPE_M = 2,
    PIPE_MTE1 = 3,
    PIPE_MTE2 = 4,
    PIPE_MTE3 = 5,
    PIPE_FIX = 10,
    PIPE_ALL = 6,
};

namespace AscendC {

enum class TPosition : int32_t {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    LCM = VECCALC,
    SPM,
    SHM = SPM,
    TSCM,
    C2PIPE2GM,
    C2PIPE2LOCAL,
    MAX,
};

enum class Hardware : uint8_t {
    GM,
    UB,
    L1,
    L0A,
    L0B,
    L0C,
    BIAS,
    FIXBUF,
    MAX,
};

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;

}  // namespace AscendC

namespace kernlint::trace {

// The pipes that are simulated.
enum class Pipe : uint8_t { Scalar, Vector, Mte2, Mte3 };

}  // namespace kernlint::trace

namespace kernlint::hardware {

constexpr int kPipeCount = 4;
constexpr pipe_t kPipeCodes[kPipeCount] = {PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3};
constexpr const char* kPipeNames[kPipeCount] = {"S", "V", "MTE2", "MTE3"};
// Those that the scalar pipe hands work to.
constexpr trace::Pipe kQueuedPipes[] = {
    trace::Pipe::Vector,
    trace::Pipe::Mte2,
    trace::Pipe::Mte3,
};

constexpr AscendC::TPosition kSimulatedPositions[] = {
    AscendC::TPosition::VECIN,
    AscendC::TPosition::VECOUT,
    AscendC::TPosition::VECCALC,
};

struct QueueRoute {
    AscendC::TPosition from, to;
    pipe_t producer, consumer;
};
constexpr QueueRoute kRoutes[] = {
    {AscendC::TPosition::GM, AscendC::TPosition::VECIN, PIPE_MTE2, PIPE_V},
    {AscendC::TPosition::VECOUT, AscendC::TPosition::GM, PIPE_V, PIPE_MTE3},
    {AscendC::TPosition::VECIN, AscendC::TPosition::VECOUT, PIPE_MTE2, PIPE_MTE3},
};

// `Limits` in hardware.py explains these.
constexpr uint32_t kEventIds = 8;
constexpr uint32_t kPipeBuffers = 64;
constexpr uint32_t kDefaultPoolBuffers = 4;
constexpr uint32_t kCrossCoreFlags = 16;
constexpr uint32_t kCrossCoreFlagCount = 15;
constexpr uint32_t kCopyRows = 4095;
constexpr uint32_t kCopyRowBytes = 2097151;
constexpr uint32_t kCopyUbGap = 65535;
constexpr uint32_t kCopyPaddingBytes = 32;
constexpr uint32_t kCacheLineBytes = 64;
constexpr uint32_t kDataCacheBytes = 32768;
constexpr uint32_t kReservedUbBytes = 8192;
constexpr uint32_t kMutexIds = 28;

// The UB of the chip that stands in for an architecture: all of it, and what is safe to allocate.
struct UbSize {
    uint32_t whole, safe;
};
constexpr UbSize UbOf(int architecture)
{
    switch (architecture) {
    case 3510: return {253952, 253952};
    case 2201: return {196608, 188416};
    case 3002: return {196608, 188416};
    case 2002: return {196608, 188416};
    default: return {0, 0};
    }
}

}  // namespace kernlint::hardware
