// What register instructions have in common: their lanes as plain arrays, masks, and their place in the trace.
#pragma once

#include <cstring>

#include "kernlint/reg.h"
#include "ops/limits.h"

namespace kl::reg {

constexpr unsigned kMaxBytes = 2 * kBytes;

// The lanes of a register, or of a pair of them, in order.
struct Lanes {
    uint8_t data[kMaxBytes];
    uint8_t undefined[kMaxBytes];

    Lanes() {}
    explicit Lanes(Ref source);
    static Lanes zeros();

    Bytes at(size_t byte = 0) { return {data + byte, undefined + byte}; }
    Input as(Type type) const { return {type, data, undefined}; }
    void copy(size_t to, const Lanes& source, size_t from, size_t bytes)
    {
        for (size_t i = 0; i < bytes; i++) {
            data[to + i] = source.data[from + i];
            undefined[to + i] = source.undefined[from + i];
        }
    }
    void flag(size_t byte, size_t bytes, uint8_t flags)
    {
        for (size_t i = 0; flags && i < bytes; i++) undefined[byte + i] |= flags;
    }
    uint64_t unsigned_lane(unsigned lane, unsigned size) const
    {
        uint64_t value = 0;
        std::memcpy(&value, data + lane * size, size);
        return value;
    }
};

// Whether every lane is known to be enabled, when lanes are `stride` mask bits apart.
bool enables_all(const Register& mask, unsigned stride);

// Starts an instruction, and the vector function if this is its first.
void begin(const char* name, Site site);
// The same, for one whose source must have a type that the chip takes.
Limits begin(const char* name, Type type, Site site);
trace::Value issue(trace::Op op, Type type, const trace::Sources& sources);
// For a load or store of the blocks that `mask` enables.
trace::Value issue_strided(trace::Op op, trace::Value data, const Register& mask, uint32_t block_stride);
inline trace::Value producer(Ref ref) { return ref.registers ? ref.registers->producer : 0; }

void write(Ref dst, const Lanes& result, trace::Value producer);
// The same, with the disabled lanes zeroed or kept.
void write_masked(Ref dst, Lanes& result, const Register* mask, bool merging, trace::Value producer);

// Alternates the elements of two arrays across two others; `inverse` separates them again.
void interleave_lanes(bool inverse, unsigned size, unsigned bytes, Lanes (&out)[2], const Lanes (&in)[2]);

// The bytes that the last counted Squeeze kept.
unsigned& last_squeeze();

}  // namespace kl::reg
