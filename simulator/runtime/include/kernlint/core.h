// What every simulated operation needs: its source line, checked access to UB and GM, and faults.
#pragma once
#include <cstddef>
#include <cstdint>

#include "kernlint/hardware.h"
#include "kernlint/trace.h"

// The last parameter of every API function: captures the caller's line as `site`.
#define KL_SITE ::kl::Site site = ::kl::Site::Here()

namespace kl {

using kernlint::Site;
namespace hardware = kernlint::hardware;

constexpr uint32_t kBlockBytes = 32;

// Every byte of UB has a flag byte that says why its value means nothing; 0 is a defined value.
// An operation gives each result byte the OR of the flags of the bytes it was computed from.
// Nothing is reported until a flagged byte reaches GM.
enum Undefined : uint8_t {
    kNeverWritten = 1,
    kPadding = 2,       // the filler with which a copy rounds a row up to 32 bytes
    kBeyondBuffer = 4,  // the part of a register load that lies past its buffer
    kInFlight = 8,      // the part of a register load that another pipe may still be writing
    kStale = 16,        // loaded from GM while a newer value was in a data cache
    kSpoiled = 128,     // what an operation leaves in memory that it works in; see SpoilUb
};

enum class Fault : uint8_t {
    OutOfBounds,
    Misaligned,
    Uninitialized,
    UbOverflow,
    QueueMisuse,
    Deadlock,
    UnpairedFlag,
    Race,
    CoreOverlap,
    InvalidArgument,
    Assertion,
    StaleCache,
    ModeLeftOn,
};

// The untyped part of a LocalTensor. Addresses are byte offsets into the memory that its position stands for.
struct UbRef {
    uint32_t address = 0;
    uint32_t limit = 0;  // the end of the buffer that the tensor was cut from
    uint32_t bytes = 0;  // what GetSize() describes
    int16_t buffer = kNoBuffer;
    uint8_t position = 0;
    uint8_t nibble = 0;  // 1 if a 4-bit tensor starts in the upper half of its first byte

    static constexpr int16_t kNoBuffer = -1;   // never given memory
    static constexpr int16_t kUnmanaged = -2;  // placed by address, not by a TPipe
};

constexpr AscendC::Hardware MemoryOf(AscendC::TPosition position) { return hardware::kMemoryOf[int(position)]; }
// A tensor that was made from a pointer, or was given no memory, has no position and counts as UB.
constexpr AscendC::Hardware MemoryOf(const UbRef& tensor)
{
    return tensor.position ? hardware::kMemoryOf[tensor.position] : AscendC::Hardware::UB;
}

// A run of bytes and their flags. Both pointers are always safe to use for the length asked for, even after a fault.
struct Bytes {
    uint8_t* data;
    uint8_t* undefined;
};

// Starts an operation: counts a run of its line, and makes it the author of the accesses and faults that follow.
// `name` must be a literal. Timing is separate: see trace.h.
// A core skips work for a pipe that it lacks: that costs no time, causes no fault and must not reach GM.
void BeginOperation(pipe_t pipe, const char* name, Site site);
// The line of the last operation, for a call through a pointer, which has none of its own.
Site LatestSite();

// Each checks bounds and ordering against the other pipes for [offset, offset + bytes) of the tensor.
// Ask only for bytes that the operation really touches (active lanes), in runs as long as possible.
// After a write, fill both `data` and `undefined`.
Bytes ReadUb(const UbRef& tensor, size_t offset, size_t bytes);
Bytes WriteUb(const UbRef& tensor, size_t offset, size_t bytes);

// The same through a `__ubuf__` pointer; the bounds are those of the buffer that it points into.
Bytes ReadUb(const void* pointer, size_t bytes);
Bytes WriteUb(const void* pointer, size_t bytes);

// An unmasked register load. What lies past the buffer is no fault: it is copied and flagged.
void LoadUb(const void* pointer, size_t bytes, uint8_t* data, uint8_t* undefined);

// A pointer's low 32 bits are its UB address, so code that truncates addresses works as on the device.
inline uint32_t UbAddress(const void* pointer) { return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(pointer)); }
uint8_t* UbPointer(uint32_t address);
uint8_t* PointerTo(const UbRef& tensor);

// Reports a Misaligned fault unless `address` is a multiple of `alignment`. `operand` is "dst", "src0", ...
void RequireAligned(uint32_t address, const char* operand, uint32_t alignment = kBlockBytes);

// Orders earlier vector work before later vector work: between the steps of a composite operation,
// at LocalMemBar, and when a vector function ends.
void OrderVectorPipe();
// For an operation whose result the scalar unit waits for, and perhaps stores, with events of the vendor's own.
void EndOnScalarUnit(bool stores);

// The UB that no buffer has claimed, which high-level operations use as scratch.
UbRef SpareUb();
// The same up to the very end of UB.
uint32_t UnclaimedUbBytes();
bool IsClaimed(uint32_t address);

// Writes meaningless values. If they reach an output, that is a fault of this operation, with the literal `why`.
void SpoilUb(const UbRef& tensor, size_t offset, size_t bytes, Fault kind, const char* why);
// Whether one operation was the last to write the tensor's first `bytes`, and stopped there.
bool WasWrittenAsOne(const UbRef& tensor, size_t bytes);

// Records a fault at the current operation, once per kind and line; the run goes on.
// The message is prefixed with the operation's name, so start with a verb: "reads 64 bytes ...".
void Report(Fault kind, const char* format, ...) __attribute__((format(printf, 2, 3)));

// Ends the run with the status "not simulated". `what` is a noun phrase: "a launch from inside a kernel".
[[noreturn]] void NotSimulated(const char* what, Site site);

bool OnCubeCore();

// The running core's own T, such as its mask register. Each core of each launch starts with a new one.
void* PerCore(void* (*create)(), void (*destroy)(void*));
template <typename T>
T& PerCore()
{
    return *static_cast<T*>(
        PerCore([]() -> void* { return new T(); }, [](void* state) { delete static_cast<T*>(state); }));
}

// The chip being simulated, as __NPU_ARCH__: 3510 or 2201. The runtime is built once for both.
int Architecture();
// Whether that chip only stands in for the one that the program is built for.
bool BorrowsModel();

}  // namespace kl
