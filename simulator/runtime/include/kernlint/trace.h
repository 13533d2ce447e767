// How the simulated API reports its work to the timing model.
//
// Calls are made in program order, by one thread at a time. They only record: time is worked out when the launch
// ends, so the order in which the host happens to run the cores has no effect. Outside a launch they do nothing.
#ifndef KERNLINT_TRACE_H
#define KERNLINT_TRACE_H

#include <stdint.h>

#include "kernlint/hardware.h"

namespace kernlint {

// A line of the user's source. As a default argument, `Site site = Site::Here()` is the caller's line.
struct Site {
    const char* file = "";
    uint32_t line = 0;

    static constexpr Site Here(const char* file = __builtin_FILE(), uint32_t line = __builtin_LINE())
    {
        return {file, line};
    }
};

namespace trace {

// Launches and cores

// `arguments` is a hash of the kernel's arguments. A launch that repeats an earlier one finds the caches warm.
void BeginLaunch(const char* kernel, uint32_t cores, uint64_t arguments);
// For a launch that is not of one vector core a block. Forgets what was recorded. Vector cores are numbered first.
void Regroup(uint32_t blocks, uint32_t cubesEach, uint32_t vectorsEach);
// Later calls belong to this core. Call it whenever another core starts or resumes.
void SwitchCore(uint32_t core);
// The running core has allocated this much UB so far. The largest figure is reported.
void UbAllocated(uint32_t bytes);
// Times the launch and writes its profile. Call it after a fault too: what was recorded is timed.
void EndLaunch();

// The scalar unit. Copies, vector work and events charge their own issue cost.

enum class ScalarOp : uint8_t {
    Arithmetic,  // a cheap API call: setting a mask, a mode or an address
    UbLoad,      // LocalTensor::GetValue
    UbStore,     // LocalTensor::SetValue
    GmLoad,      // GlobalTensor::GetValue
    GmStore,     // GlobalTensor::SetValue
    QueueCall,   // AllocTensor, EnQue, DeQue, FreeTensor: the bookkeeping, not the events
    InitBuffer,  // once per call
    InitPipe,    // constructing or resetting a TPipe
};

// `address` is that of a GM access, for the data cache.
void Scalar(ScalarOp op, Site site, uint64_t address = 0);

// Copies

struct Transfer {
    uint64_t gmAddress = 0;  // of the first row; allocations must be 512-byte aligned, as on the device
    uint32_t rowBytes = 0;
    uint32_t rows = 1;
    uint64_t gmPitch = 0;  // bytes from the start of one row to the next in GM; 0 means contiguous
    bool bypassesL2 = false;
};

// Mte2 loads from GM, and Mte3 and Fixpipe store to it. A copy within UB is `Tensor(Op::Move, ...)`.
void Copy(Pipe pipe, const Transfer& transfer, Site site);

// Cube work that does not reach GM. It is measured in bytes, or in products of one fractal with another.

enum class CubeOp : uint8_t {
    Multiply,
    MultiplyFloat,
    LoadA,          // from L1 into L0A, or into UB
    LoadB,
    LoadTable,      // biases and the scales of MX formats
    LoadFactors,    // Fixpipe's own
    Drain,          // from L0C into L1 or UB
    FillL1,
    StoreToL1,      // from UB
    Count,
};

void Cube(CubeOp op, uint64_t amount, Site site);
// Some of the launch's work is only sketched, and its report says so.
void Coarse();

// Events. The caller pairs sets with waits: flags, queue slots and cross-core flags are all tokens here.

using Token = uint32_t;  // 0 is an event that has already happened

// Fires when everything issued so far to `pipe` has finished.
Token Signal(Pipe pipe, Site site);
// Holds back everything issued later to `pipe`. The token may come from another core of this launch.
void Wait(Pipe pipe, Token token, Site site);
void Barrier(Pipe pipe, Site site);
void BarrierAll(Site site);
// The n-th call on each core meets the n-th call on the others: on all, or on those of its own kind.
void SyncAll(Site site, bool ownKindOnly = false);

// Vector work

// Instructions by cost. An operation that is not named takes the nearest class.
enum class Op : uint8_t {
    Load,            // any aligned or broadcast load, mask loads included
    LoadUnaligned,   // also its `Pre`
    Gather,          // from UB
    Store,
    StoreUnaligned,  // also its `Post`
    Scatter,
    Mask,            // CreateMask, UpdateMask, logic on masks
    Move,
    Duplicate,       // also Arange
    Select,
    Compare,
    Logic,           // And, Or, Xor, Not, shifts, Abs, Neg, Relu
    Max,             // also Min, Maxs, Mins
    Add,             // also Sub
    AddScalar,
    Mul,
    MulScalar,       // also LeakyRelu
    MulAdd,          // Axpy, MulAddDst, FusedMulAdd
    Div,
    Sqrt,            // also Rsqrt, Reciprocal
    Exp,             // also Ln
    Cast,            // to a floating type
    CastToInt,       // also Truncate
    Shuffle,         // Interleave, Pack, Squeeze, a gather within a register
    ReduceMax,       // across lanes; also min
    ReduceSum,
    BlockReduce,     // within each 32-byte block, or pairwise
    Sort,            // 32 elements sorted, or 32 merged
    Count,
};

struct Element {
    uint8_t bytes = 4;  // of the widest operand
    bool integer = false;
};

// Where a call's operands lie in UB, which decides whether they collide in its banks.
struct Layout {
    struct Operand {
        uint32_t address = 0;
        uint32_t blockStride = 1;
    };
    Operand destination, sources[2];
    uint32_t blocks = 8;  // of 32 bytes, that a repeat touches
    bool known = false;
};

// A memory-based call such as `Add(dst, a, b, n)`. A compound API reports one of these for each step.
// `repeats` counts 256-byte vectors of the widest operand; `sources` counts the tensors read.
void Tensor(Op op, Element element, uint32_t repeats, uint32_t sources, Site site, const Layout& layout = {});

struct Step {
    Op op;
    uint8_t sources;
    uint8_t times;
};

// A library function that takes every element through these steps, each of which needs the one before.
void Steps(const Step* steps, uint32_t count, Element element, uint32_t repeats, uint32_t sources, Site site);

// A register holds the Value of the instruction that last wrote it, and a copy of the register copies that.
using Value = uint32_t;  // 0 is ready from the start

struct Sources {
    Value values[4] = {};  // registers and masks read
};

// `arguments` counts the scalars and pointers passed (0 for a __VEC_SCOPE__). Nested pairs count as one function.
// Register instructions outside any pair form a function that ends at the next call of another kind.
void BeginVectorFunction(uint32_t arguments, Site site);
void EndVectorFunction();

// One register instruction. Give the returned Value to every register and mask that it writes.
Value Instruction(Op op, Element element, const Sources& sources, Site site);
// A load or store of blocks that lie `blockStride` apart.
Value Strided(Op op, const Sources& sources, uint32_t blocks, uint32_t blockStride, Site site);
// The select that MERGING adds after an operation: store what this returns in the destination.
inline Value Merge(Value result, Value previous, Value mask, Site site)
{
    return Instruction(Op::Select, {}, {{result, previous, mask}}, site);
}
// LocalMemBar: later loads and stores wait for the earlier ones.
void MemoryBarrier(Site site);

}  // namespace trace
}  // namespace kernlint

#endif
