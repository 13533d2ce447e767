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

enum class Pipe : uint8_t { Scalar, Vector, Cube, Mte1, Mte2, Mte3, Fixpipe };

}  // namespace kernlint::trace

namespace kernlint::hardware {

constexpr int kPipeCount = 7;
constexpr pipe_t kPipeCodes[kPipeCount] = {PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX};
constexpr const char* kPipeNames[kPipeCount] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"};
// Those that the scalar pipe hands work to.
constexpr trace::Pipe kQueuedPipes[] = {
    trace::Pipe::Vector,
    trace::Pipe::Cube,
    trace::Pipe::Mte1,
    trace::Pipe::Mte2,
    trace::Pipe::Mte3,
    trace::Pipe::Fixpipe,
};

constexpr bool kOnCubeCore[kPipeCount] = {true, false, true, true, true, true, true};
constexpr bool kOnVectorCore[kPipeCount] = {true, true, false, false, true, true, false};

// By `TPosition`.
constexpr AscendC::Hardware kMemoryOf[] = {
    AscendC::Hardware::GM,
    AscendC::Hardware::L1,
    AscendC::Hardware::L0A,
    AscendC::Hardware::L1,
    AscendC::Hardware::L0B,
    AscendC::Hardware::L1,
    AscendC::Hardware::BIAS,
    AscendC::Hardware::L0C,
    AscendC::Hardware::GM,
    AscendC::Hardware::UB,
    AscendC::Hardware::UB,
    AscendC::Hardware::UB,
    AscendC::Hardware::GM,
    AscendC::Hardware::L1,
    AscendC::Hardware::FIXBUF,
    AscendC::Hardware::MAX,
    AscendC::Hardware::MAX,
};
// By `Hardware`.
constexpr int kMemoryCount = 8;
constexpr const char* kMemoryNames[] = {"GM", "UB", "L1", "L0A", "L0B", "L0C", "BIAS", "FIXBUF"};
constexpr uint32_t kAlignments[] = {1, 32, 32, 512, 512, 64, 64, 64};
constexpr uint32_t CapacityOf(AscendC::Hardware memory, int architecture)
{
    constexpr uint32_t bytes[][kMemoryCount] = {{0, 196608, 524288, 65536, 65536, 131072, 1024, 4096},
                                                {0, 253952, 524288, 65536, 65536, 262144, 4096, 4096}};
    return bytes[architecture == 3510][int(memory)];
}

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
