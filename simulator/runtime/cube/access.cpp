#include "cube/access.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "core/core_state.h"
#include "core/gm.h"
#include "core/modes.h"

namespace kl::cube {

Registers& registers() { return PerCore<Registers>(); }

UbRef At(TPosition position, uint64_t address)
{
    const uint32_t capacity = hardware::CapacityOf(kl::MemoryOf(position), Architecture());
    return {static_cast<uint32_t>(address), capacity, 0, UbRef::kUnmanaged, static_cast<uint8_t>(position)};
}

uint8_t* SsbufAt(uint64_t address, Site site)
{
    struct alignas(uint64_t) Ssbuf : std::array<uint8_t, 3 << 10> {};
    static std::map<uint32_t, Ssbuf> byBlock;
    uint8_t* base = byBlock[core().block].data();
    if (address - reinterpret_cast<uintptr_t>(base) < sizeof(Ssbuf)) return reinterpret_cast<uint8_t*>(address);
    if (address >= sizeof(Ssbuf)) NotSimulated("an address past the end of SSBUF", site);
    return base + address;
}

bool Begin(pipe_t pipe, const char* name, Site site, bool isForCubeCore)
{
    if (BorrowsModel()) NotSimulated("this chip's cube unit", site);
    BeginOperation(pipe, name, site);
    core().skipping = isForCubeCore != core().isCube;
    return !core().skipping;
}

bool RequireIn(const Operand& operand, const char* role, std::initializer_list<Hardware> memories)
{
    const Hardware memory = MemoryOf(operand);
    if (!operand.isInGm && operand.local.buffer == UbRef::kNoBuffer) {
        ReadUb(operand.local, 0, 1);  // reports it
        return false;
    }
    if (std::find(memories.begin(), memories.end(), memory) == memories.end()) {
        std::string names;
        for (const Hardware each : memories)
            names.append(names.empty() ? "" : " or ").append(hardware::kMemoryNames[int(each)]);
        Report(Fault::InvalidArgument, "needs `%s` in %s, but it is in %s", role, names.c_str(),
               hardware::kMemoryNames[int(memory)]);
        return false;
    }
    const uint32_t alignment = hardware::kAlignments[int(memory)];
    if (!operand.isInGm && operand.local.address % alignment) {
        Report(Fault::Misaligned, "needs `%s` on a %u-byte boundary, but its %s address is %u", role, alignment,
               hardware::kMemoryNames[int(memory)], operand.local.address);
    }
    return true;
}

Bytes Read(const Operand& from, int64_t offset, size_t bytes)
{
    if (!from.isInGm) return ReadUb(from.local, offset, bytes);
    static std::vector<uint8_t> copy;
    copy.resize(std::max(copy.size(), 2 * bytes));
    const Bytes read{copy.data(), copy.data() + bytes};
    ReadGm(from.gm + offset, bytes, from.type, read);
    return read;
}

void Write(const Operand& to, int64_t offset, const uint8_t* data, const uint8_t* undefined, size_t bytes)
{
    if (to.isInGm) {
        const Modes& modes = PerCore<Modes>();
        const Type type = modes.atomic == AtomicOp::None ? to.type : modes.atomicType;
        return WriteGm(to.gm + offset, bytes, type, data, undefined, modes.atomic);
    }
    WriteLocal(to.local, offset, data, undefined, bytes);
}

void WriteLocal(const UbRef& to, int64_t offset, const uint8_t* data, const uint8_t* undefined, size_t bytes)
{
    const Bytes written = WriteUb(to, offset, bytes);
    std::memmove(written.data, data, bytes);
    std::memmove(written.undefined, undefined, bytes);
}

UbRef CompanionOf(const UbRef& matrix, uint32_t ratio)
{
    const uint32_t capacity = hardware::CapacityOf(kl::MemoryOf(matrix), Architecture());
    return {capacity + matrix.address / ratio, capacity + capacity / ratio, 0, UbRef::kUnmanaged, matrix.position};
}

Partner::Partner(uint32_t sub)
{
    core().partner = core().group.vectors[sub].get();
    if (*this) return;
    Report(Fault::InvalidArgument, "writes to the UB of vector core %u of its block, which this kernel does not start",
           sub);
}

Partner::~Partner() { core().partner = nullptr; }
Partner::operator bool() const { return core().partner != nullptr; }

}  // namespace kl::cube
