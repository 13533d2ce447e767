// What the cube core's instructions share: starting one, and checked access to an operand wherever it lies.
#pragma once
#include <initializer_list>

#include "kernlint/cube/instructions.h"

namespace kl::cube {

using namespace AscendC;
namespace trace = kernlint::trace;

constexpr uint32_t kFractalRows = 16;
constexpr uint32_t kFractalBytes = kFractalRows * kBlockBytes;

constexpr uint32_t BitsOf(Type type) { return is_nibble(type) ? 4 : 8 * size_of(type); }
// The elements in one row of a fractal, which the vendor calls C0.
constexpr uint32_t RowLength(Type type) { return 8 * kBlockBytes / BitsOf(type); }
constexpr uint32_t Groups(uint32_t count, uint32_t each) { return (count + each - 1) / each; }

inline Hardware MemoryOf(const Operand& operand) { return operand.isInGm ? Hardware::GM : kl::MemoryOf(operand.local); }

// Returns false if the running core skips the operation.
bool Begin(pipe_t pipe, const char* name, Site site, bool isForCubeCore = true);
// Also checks the operand's alignment. Returns whether it is in one of these memories.
bool RequireIn(const Operand& operand, const char* role, std::initializer_list<Hardware> memories);

// What Read returns is good until the next read of GM.
Bytes Read(const Operand& from, int64_t offset, size_t bytes);
void Write(const Operand& to, int64_t offset, const uint8_t* data, const uint8_t* undefined, size_t bytes);
void WriteLocal(const UbRef& to, int64_t offset, const uint8_t* data, const uint8_t* undefined, size_t bytes);

// The scales or the sparse indices that go with a matrix in L0A or L0B, at 1/`ratio` of its address in a buffer of
// their own. They are kept past the end of its memory, so that they are checked alike.
UbRef CompanionOf(const UbRef& matrix, uint32_t ratio);
constexpr uint32_t kScaleRatio = 16, kIndexRatio = 4;

// While it lives, a cube core's UB operands are those of one of its vector cores. False if there is no such core.
class Partner {
public:
    explicit Partner(uint32_t sub);
    ~Partner();
    explicit operator bool() const;
};

}  // namespace kl::cube
