// Bounds checks for tensors and pointers into UB, and scalar access to them.
#include <algorithm>
#include <cstring>
#include <map>

#include "core/copy_limits.h"
#include "core/core_state.h"
#include "core/data_cache.h"
#include "core/gm.h"
#include "core/settings.h"
#include "core/tensors.h"
#include "kernlint/system.h"

namespace kl {
namespace {

namespace trace = kernlint::trace;

constexpr uint64_t kOperationsAStrayAccess = 8;

void ReportUnbacked(Core& self, AuthorId get)
{
    if (get == 0) return Report(Fault::Uninitialized, "uses a tensor that was never given memory");
    ReportAt(get, Fault::Uninitialized,
             "takes a tensor from a TBuf that no InitBuffer call has given memory, and " +
                 Describe(self.operation, get) + " uses it");
}

Ub& StorageFor(const UbRef& tensor)
{
    Core& self = core();
    const AscendC::Hardware memory = MemoryOf(tensor);
    if (memory == AscendC::Hardware::UB && !self.isCube) return self.ub;
    if (memory != AscendC::Hardware::UB && self.pipe == Pipe::Vector) {
        Report(Fault::InvalidArgument, "is given a tensor in %s; the vector unit reaches only UB",
               hardware::kMemoryNames[int(memory)]);
    }
    return StorageOf(memory);
}

// Returns whether there is memory behind the range, even if it is another buffer's.
bool CheckTensor(const UbRef& tensor, size_t offset, size_t bytes, const char* verb)
{
    Core& self = core();
    const uint64_t start = uint64_t{tensor.address} + offset, end = start + bytes;
    if (tensor.buffer == UbRef::kNoBuffer) {
        if (bytes) ReportUnbacked(self, tensor.address >= kNowhere ? tensor.limit : 0);
        return false;
    }
    if (end > tensor.limit && bytes) {
        Report(Fault::OutOfBounds, "%s %s bytes %llu to %llu, but the tensor's buffer ends at %u", verb,
               hardware::kMemoryNames[int(MemoryOf(tensor))], static_cast<unsigned long long>(start),
               static_cast<unsigned long long>(end), tensor.limit);
        // One call with a wild count can walk for minutes, so a limit on operations must bound it too.
        const uint64_t cost = kOperationsAStrayAccess + bytes / kBlockBytes;
        if (self.operationsLeft < cost) StopCore();
        self.operationsLeft -= cost;
    }
    return start <= kNowhere && end <= kNowhere;
}

// A pointer may come from a tensor, from a plain UB address, or from an array on the kernel's stack.
bool IsInUb(const Core& self, const void* pointer)
{
    const uintptr_t high = reinterpret_cast<uintptr_t>(pointer) >> 32;
    const uintptr_t own = reinterpret_cast<uintptr_t>(self.ub.data()) >> 32;
    return high == 0 || (high + 1 - own <= 2 && !IsOnOwnStack(pointer));
}

// A TPipe may hand out less than this, but a tensor can be placed anywhere in it.
uint32_t PhysicalUb() { return std::max(settings().wholeUbBytes, settings().ubBytes + hardware::kReservedUbBytes); }

// Buffers that overflowed UB have been reported already.
uint32_t EndOfUb(const Core& self) { return std::max(self.ub.peak(), PhysicalUb()); }

bool CheckPointer(const void* pointer, size_t bytes, const char* verb)
{
    Core& self = core();
    if (!IsInUb(self, pointer))
        NotSimulated("vector access to memory that is not from a tensor", author(self.operation).site);
    const uint32_t start = UbAddress(pointer);
    const uint64_t end = uint64_t{start} + bytes;
    if (start >= kNowhere && start < 2 * kNowhere && self.ub.unbackedGet) {
        ReportUnbacked(self, self.ub.unbackedGet);
    } else if (end > EndOfUb(self)) {
        Report(Fault::OutOfBounds, "%s %zu bytes at UB address %d, outside UB", verb, bytes,
               static_cast<int32_t>(start));
    } else if (const uint32_t limit = self.ub.LimitAt(start); limit && end > limit) {
        Report(Fault::OutOfBounds, "%s UB bytes %u to %u, but the buffer ends at %u", verb, start, uint32_t(end),
               limit);
    } else if (limit == 0 && self.ub.allocated()) {
        Report(Fault::OutOfBounds, "%s UB bytes %u to %u, which are in no buffer", verb, start, uint32_t(end));
    }
    return end <= kNowhere;
}

}  // namespace

// Taint is not followed through C++ variables, but poison survives both copying and floating-point arithmetic.
uint8_t FlagsOfScalar(const void* value, size_t bytes)
{
    if (!core().heldUndefinedScalar || bytes < sizeof kPoison) return 0;
    uint16_t top;
    std::memcpy(&top, static_cast<const uint8_t*>(value) + bytes - sizeof top, sizeof top);
    uint16_t bottom;
    std::memcpy(&bottom, value, sizeof bottom);
    return (top & 0x7fff) == kPoison && (bytes == sizeof top || bottom == kPoison) ? kNeverWritten : 0;
}

Bytes ReadUb(const UbRef& tensor, size_t offset, size_t bytes)
{
    Ub& ub = StorageFor(tensor);
    return CheckTensor(tensor, offset, bytes, "reads") ? ub.Read(tensor.address + offset, bytes, false)
                                                       : ub.Scratch(bytes);
}

Bytes WriteUb(const UbRef& tensor, size_t offset, size_t bytes)
{
    Ub& ub = StorageFor(tensor);
    return CheckTensor(tensor, offset, bytes, "writes") ? ub.Write(tensor.address + offset, bytes, false)
                                                        : ub.Scratch(bytes);
}

Bytes ReadUb(const void* pointer, size_t bytes)
{
    Ub& ub = core().ub;
    return bytes && CheckPointer(pointer, bytes, "reads") ? ub.Read(UbAddress(pointer), bytes, true)
                                                          : ub.Scratch(bytes);
}

Bytes WriteUb(const void* pointer, size_t bytes)
{
    Ub& ub = core().ub;
    return bytes && CheckPointer(pointer, bytes, "writes") ? ub.Write(UbAddress(pointer), bytes, true)
                                                           : ub.Scratch(bytes);
}

void LoadUb(const void* pointer, size_t bytes, uint8_t* data, uint8_t* undefined)
{
    Core& self = core();
    const uint32_t start = UbAddress(pointer);
    if (!IsInUb(self, pointer) || start >= EndOfUb(self)) {
        const Bytes source = ReadUb(pointer, bytes);
        std::memcpy(data, source.data, bytes);
        std::memcpy(undefined, source.undefined, bytes);
        return;
    }
    // Only the first byte is sure to be wanted: a mask may discard the rest.
    const uint32_t limit = self.ub.allocated() ? self.ub.LimitAt(start) : EndOfUb(self);
    if (limit) self.ub.Read(start, 1, true);
    self.ub.Peek(start, bytes, data, undefined);
    const size_t inside = limit > start ? limit - start : 0;
    if (inside >= bytes) return;
    std::memset(undefined + inside, kBeyondBuffer, bytes - inside);
    if (self.beyondBuffer.author != self.operation) {
        self.beyondBuffer = {self.operation, Format("reads %zu bytes past the end of its UB buffer", bytes - inside)};
    }
}

uint8_t* UbPointer(uint32_t address) { return core().ub.data() + address; }

uint8_t* PointerTo(const UbRef& tensor)
{
    const AscendC::Hardware memory = MemoryOf(tensor);
    return memory == AscendC::Hardware::UB ? UbPointer(tensor.address) : StorageOf(memory).data() + tensor.address;
}

void RequireAligned(uint32_t address, const char* operand, uint32_t alignment)
{
    if (address % alignment == 0) return;
    Report(Fault::Misaligned, "needs `%s` on a %u-byte boundary, but its UB address is %u", operand, alignment,
           address);
}

void OrderVectorPipe() { core().ordering.Assume(Pipe::Vector, Pipe::Vector); }

void EndOnScalarUnit(bool stores)
{
    Ordering& ordering = core().ordering;
    for (const Pipe pipe : {Pipe::Mte2, Pipe::Mte3}) ordering.Assume(Pipe::Vector, pipe);
    // With auto-sync the scalar unit is ordered, and its wait timed, where it next touches the bytes.
    if (settings().autoSync) return;
    ordering.Assume(Pipe::Vector, Pipe::Scalar);
    if (!stores) return;
    for (const Pipe pipe : {Pipe::Vector, Pipe::Mte3}) ordering.Assume(Pipe::Scalar, pipe);
}

uint32_t UbCapacity() { return settings().ubBytes; }

UbRef SpareUb()
{
    const uint32_t start = core().ub.allocated(), end = std::max(start, UbCapacity());
    return {start, end, end - start, UbRef::kUnmanaged, static_cast<uint8_t>(AscendC::TPosition::VECCALC)};
}

uint32_t UnclaimedUbBytes()
{
    return settings().wholeUbBytes - std::min(settings().wholeUbBytes, core().ub.allocated());
}
bool IsClaimed(uint32_t address) { return core().ub.LimitAt(address) != 0; }

void SpoilUb(const UbRef& tensor, size_t offset, size_t bytes, Fault kind, const char* why)
{
    Core& self = core();
    if (!CheckTensor(tensor, offset, bytes, "writes")) return;
    const auto isThis = [&](const Spoiler& each) { return each.author == self.operation && each.why == why; };
    const size_t index = std::find_if(self.spoilers.begin(), self.spoilers.end(), isThis) - self.spoilers.begin();
    if (index == self.spoilers.size()) self.spoilers.push_back({self.operation, kind, why});
    self.ub.Write(tensor.address + offset, bytes, false);
    self.ub.Spoil(tensor.address + offset, bytes, uint16_t(index + 1));
}

bool WasWrittenAsOne(const UbRef& tensor, size_t bytes)
{
    return tensor.address + bytes <= tensor.limit && core().ub.WasWrittenAsOne(tensor.address, bytes);
}

AscendC::Hardware RequireLocal(AscendC::TPosition position, Site site)
{
    using AscendC::Hardware;
    const Hardware memory = MemoryOf(position);
    if (memory == Hardware::GM || memory == Hardware::MAX) NotSimulated("a buffer in this position", site);
    if (memory != Hardware::UB && BorrowsModel()) NotSimulated("this chip's cube unit", site);
    return memory;
}

UbRef PlaceTensor(int position, uint32_t address, uint64_t bytes, Site site)
{
    const AscendC::Hardware memory = RequireLocal(static_cast<AscendC::TPosition>(position), site);
    BeginOperation(PIPE_S, "LocalTensor", site);
    if (memory != AscendC::Hardware::UB) {
        // Cube code gives such tensors any length, and works out its own addresses within them.
        const uint32_t capacity = hardware::CapacityOf(memory, Architecture());
        return {address, capacity, uint32_t(bytes), UbRef::kUnmanaged, static_cast<uint8_t>(position)};
    }
    // The vendor's samples give TOTAL_UB_SIZE as the length of a view of all of UB, whatever its element type.
    if (address == 0 && bytes && bytes % settings().wholeUbBytes == 0) bytes = settings().wholeUbBytes;
    const uint64_t end = AlignToBlock(address + bytes);
    if (end > PhysicalUb()) {
        Report(Fault::UbOverflow, "ends at byte %llu, but UB has %u", static_cast<unsigned long long>(end),
               PhysicalUb());
    }
    if (end > kNowhere) StopCore();
    core().ub.Claim(address, end);
    return {address, uint32_t(end), uint32_t(bytes), UbRef::kUnmanaged, static_cast<uint8_t>(position)};
}

UbRef TensorAt(const void* pointer)
{
    const Core& self = core();
    const uint32_t address = UbAddress(pointer), claimed = self.ub.LimitAt(address);
    const uint32_t limit = claimed ? claimed : EndOfUb(self);
    return {address, limit, limit - std::min(address, limit), UbRef::kUnmanaged};
}

void* PlaceArray(const void* declaration, uint32_t bytes, Site site)
{
    auto& placed = PerCore<std::map<const void*, uint32_t>>();
    Ub& ub = core().ub;
    const auto [entry, isNew] = placed.try_emplace(declaration, std::max(ub.allocated(), ub.arraysEnd));
    if (isNew) ub.arraysEnd = PlaceTensor(int(AscendC::TPosition::VECCALC), entry->second, bytes, site).limit;
    return UbPointer(entry->second);
}

UbRef Advance(const UbRef& tensor, uint64_t elements, uint32_t elementBits)
{
    const uint64_t bits = elements * elementBits + tensor.nibble * 4;
    UbRef rest = tensor;
    rest.address += static_cast<uint32_t>(bits / 8);  // wraps as on the device, so a negative index steps back
    rest.bytes -= static_cast<uint32_t>(std::min<uint64_t>(bits / 8, rest.bytes));
    rest.nibble = bits % 8 != 0;
    return rest;
}

int32_t& UserTag(const UbRef& tensor) { return PerCore<std::map<int16_t, int32_t>>()[tensor.buffer]; }

void GetUbValue(const UbRef& tensor, size_t offset, void* value, size_t bytes, Site site)
{
    BeginOperation(PIPE_S, "GetValue", site);
    const Bytes source = ReadUb(tensor, offset, bytes);
    trace::Scalar(trace::ScalarOp::UbLoad, site);
    std::memcpy(value, source.data, bytes);
    const uint8_t flags = CombinedFlags(source.undefined, bytes);
    if (flags) core().heldUndefinedScalar = true;
    if (flags & kStale && core().stale.author) ReportAt(core().stale.author, Fault::StaleCache, core().stale.message);
    // Looking at what another core is writing is how hand-made barriers poll.
    if (flags & kInFlight) core().SeeStores(launch.stores);
}

void SetUbValue(const UbRef& tensor, size_t offset, const void* value, size_t bytes, Site site)
{
    BeginOperation(PIPE_S, "SetValue", site);
    const Bytes destination = WriteUb(tensor, offset, bytes);
    trace::Scalar(trace::ScalarOp::UbStore, site);
    std::memcpy(destination.data, value, bytes);
    std::memset(destination.undefined, FlagsOfScalar(value, bytes), bytes);
}

// The reference may be read or written. Each check assumes whichever of the two is harmless.
void* UbElement(const UbRef& tensor, size_t offset, size_t bytes, Site site)
{
    BeginOperation(PIPE_S, "operator()", site);
    const Bytes element = ReadUb(tensor, offset, bytes);
    trace::Scalar(trace::ScalarOp::UbLoad, site);
    std::memset(element.undefined, 0, bytes);
    return element.data;
}

void GetGmValue(const void* address, void* value, Type type, size_t bytes, Site site, GmPath path)
{
    BeginOperation(PIPE_S, "GetValue", site);
    trace::Scalar(trace::ScalarOp::GmLoad, site, reinterpret_cast<uintptr_t>(address));
    std::vector<uint8_t> undefined(bytes);
    PollGm(address);
    ReadGm(address, bytes, type, {static_cast<uint8_t*>(value), undefined.data()}, path);
    if (CombinedFlags(undefined.data(), bytes)) core().heldUndefinedScalar = true;
}

void SetGmValue(void* address, const void* value, Type type, size_t bytes, Site site, GmPath path)
{
    BeginOperation(PIPE_S, "SetValue", site);
    trace::Scalar(trace::ScalarOp::GmStore, site, reinterpret_cast<uintptr_t>(address));
    const std::vector<uint8_t> undefined(bytes, FlagsOfScalar(value, bytes));
    WriteGm(address, bytes, type, static_cast<const uint8_t*>(value), undefined.data(), AtomicOp::None, path);
}

void* GmElement(void* address, Type type, size_t bytes, Site site)
{
    BeginOperation(PIPE_S, "operator()", site);
    trace::Scalar(trace::ScalarOp::GmLoad, site, reinterpret_cast<uintptr_t>(address));
    PollGm(address);
    const Bytes scratch = core().ub.Scratch(bytes);
    if (!ReadGm(address, bytes, type, scratch, GmPath::Cached)) return scratch.data;
    LendElement(address, bytes);
    return address;
}

void ScalarAtomic(AtomicOp op, Type type, void* address, void* value, Site site)
{
    BeginOperation(PIPE_S, "the atomic operation", site);
    Require950();
    if (op != AtomicOp::None) RequireType(type, {Type::I32, Type::U32, Type::F32, Type::I64, Type::U64});
    if (op == AtomicOp::None) RequireType(type, {Type::U32, Type::U64});
    trace::Scalar(trace::ScalarOp::GmLoad, site, reinterpret_cast<uintptr_t>(address));
    uint8_t old[sizeof(Scalar)], undefined[sizeof(Scalar)], defined[sizeof(Scalar)] = {};
    PollGm(address);
    core().SeeStores(launch.stores);
    ReadGm(address, size_of(type), type, {old, undefined});
    WriteGm(address, size_of(type), type, static_cast<uint8_t*>(value), defined, op);
    std::memcpy(value, old, size_of(type));
}

}  // namespace kl

namespace AscendC {

ShapeInfo::ShapeInfo(uint8_t dims, const uint32_t sizes[], DataFormat format)
    : ShapeInfo(dims, sizes, dims, sizes, format)
{
}

ShapeInfo::ShapeInfo(uint8_t dims, const uint32_t sizes[], uint8_t originalDims, const uint32_t originalSizes[],
                     DataFormat format)
    : shapeDim(std::min<int>(dims, K_MAX_SHAPE_DIM)),
      originalShapeDim(std::min<int>(originalDims, K_MAX_SHAPE_DIM)),
      dataFormat(format)
{
    std::copy_n(sizes, shapeDim, shape);
    std::copy_n(originalSizes, originalShapeDim, originalShape);
}

uint64_t GetShapeSize(const ShapeInfo& info)
{
    uint64_t size = 1;
    for (int dimension = 0; dimension < info.shapeDim; dimension++) size *= info.shape[dimension];
    return size;
}

// Code that places tensors this way often leaves the length out.
void LocalTensorBase::SetAddr(const TBuffAddr& address, kl::Site site)
{
    const uint32_t rest = kl::UbCapacity() - std::min(address.bufferAddr, kl::UbCapacity());
    ub = kl::PlaceTensor(address.logicPos, address.bufferAddr, address.dataLen ? address.dataLen : rest, site);
}

}  // namespace AscendC
