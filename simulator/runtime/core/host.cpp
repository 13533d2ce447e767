// The host's side of the device: memory calls and the platform query.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "acl/acl.h"
#include "core/elements.h"
#include "core/gm.h"
#include "core/settings.h"
#include "kernlint/declared.h"
#include "platform/platform_ascendc.h"
#include "platform/platform_infos_def.h"

namespace kl {
namespace {

// The host's access to a range, which may be in host or device memory.
struct HostAccess {
    GmBuffer* buffer;
    uint64_t start;
    uint64_t end;

    HostAccess(const void* address, size_t bytes)
        : buffer(NearestGm(address)),
          start(buffer ? static_cast<const uint8_t*>(address) - buffer->data() : 0),
          end(start + bytes)
    {
    }
    bool valid() const { return buffer == nullptr || (start <= end && end <= buffer->readable()); }
};

}  // namespace

GmBuffer& SharedBuffer(uint64_t bytes)
{
    GmBuffer& buffer = AllocateGm(bytes);
    buffer.hostSeesDirectly = true;
    return buffer;
}

void* InternalBuffer(uint64_t bytes, const void* contents)
{
    GmBuffer& buffer = SharedBuffer(bytes);
    buffer.internal = true;
    if (contents) std::memcpy(buffer.data(), contents, bytes);
    return buffer.data();
}

void MarkInternal(const void* address)
{
    if (GmBuffer* buffer = NearestGm(address)) buffer->internal = true;
}

}  // namespace kl

namespace AscendC {

void* GmAlloc(size_t bytes) { return kl::SharedBuffer(bytes).data(); }
void GmFree(void* address) { kl::FreeGm(address); }

}  // namespace AscendC

aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy)
{
    if (bytes == 0) return ACL_ERROR_INVALID_PARAM;
    try {
        return kl::Answer(address, kl::AllocateGm(bytes).data());
    } catch (const std::bad_alloc&) {
        return ACL_ERROR_BAD_ALLOC;
    }
}

aclError aclrtFree(void* address) { return kl::FreeGm(address) ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM; }

aclError aclrtMallocHost(void** address, size_t bytes)
{
    void* memory = std::calloc(bytes, 1);
    return memory ? kl::Answer(address, memory) : ACL_ERROR_BAD_ALLOC;
}

aclError aclrtFreeHost(void* address)
{
    std::free(address);
    return ACL_SUCCESS;
}

aclError aclrtMemcpy(void* to, size_t capacity, const void* from, size_t bytes, aclrtMemcpyKind)
{
    if (bytes == 0) return ACL_SUCCESS;
    const kl::HostAccess destination(to, bytes), source(from, bytes);
    if (!to || !from || bytes > capacity || !destination.valid() || !source.valid()) return ACL_ERROR_INVALID_PARAM;
    if (destination.buffer) {
        destination.buffer->NoteHostWrite(destination.start, destination.end);
    } else if (source.buffer) {
        kl::NoteCopyToHost(*source.buffer, source.start, source.end);
    }
    std::memmove(to, from, bytes);
    return ACL_SUCCESS;
}

aclError aclrtMemset(void* to, size_t capacity, int32_t value, size_t bytes)
{
    const kl::HostAccess destination(to, bytes);
    if (!to || bytes > capacity || !destination.valid()) return ACL_ERROR_INVALID_PARAM;
    if (destination.buffer) destination.buffer->NoteHostWrite(destination.start, destination.end);
    std::memset(to, value, bytes);
    return ACL_SUCCESS;
}

aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t* value)
{
    const auto& platform = *platform_ascendc::PlatformAscendCManager::GetInstance();
    return kl::Answer(value,
                      attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM ? platform.GetCoreNumAiv() : platform.GetCoreNumAic());
}

const char* aclrtGetSocName()
{
    static std::string name;
    if (name.empty()) kl::host::ThisChip().GetPlatformRes("version", "SoC_version", name);
    return name.c_str();
}

float aclFloat16ToFloat(aclFloat16 value) { return half::from_bits(value); }
aclFloat16 aclFloatToFloat16(float value) { return half(value).val; }
