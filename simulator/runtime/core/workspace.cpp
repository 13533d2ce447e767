// A launch's workspace: the system's part, then the user's.
#include "core/core_state.h"
#include "core/gm.h"
#include "kernlint/declared.h"
#include "kernlint/system.h"
#include "platform/platform_ascendc.h"

namespace kl {
namespace {

uint8_t* systemWorkspace = nullptr;

uint32_t SystemBytes() { return platform_ascendc::PlatformAscendCManager::GetInstance()->GetLibApiWorkSpaceSize(); }

uint8_t* UserPart(GmBuffer& buffer, uint8_t* start)
{
    buffer.label = Format("the workspace (the system takes its first %u MiB)", SystemBytes() >> 20);
    return start + SystemBytes();
}

}  // namespace

void* OperatorWorkspace(uint64_t bytes)
{
    systemWorkspace = static_cast<uint8_t*>(InternalBuffer(bytes, nullptr));
    GmBuffer& buffer = *NearestGm(systemWorkspace);
    buffer.hasSystemPart = true;
    return UserPart(buffer, systemWorkspace);
}

}  // namespace kl

// The framework has set it already for an operator, and then the device ignores the call.
void AscendC::SetSysWorkspace(uint8_t* workspace)
{
    const kl::GmBuffer* buffer = kl::NearestGm(workspace);
    if (buffer == nullptr || !buffer->hasSystemPart) kl::systemWorkspace = workspace;
}

// A declared launch passes only the user's part. So does a unit test, as the vendor's CPU build reserves nothing.
uint8_t* AscendC::GetUserWorkspace(uint8_t* workspace)
{
    kl::GmBuffer* buffer = kl::NearestGm(workspace);
    if (buffer == nullptr || (buffer->hostSeesDirectly && !buffer->hasSystemPart)) return workspace;
    return kl::UserPart(*buffer, kl::NearestGm(kl::systemWorkspace) == buffer ? kl::systemWorkspace : buffer->data());
}

uint8_t* GetSysWorkSpacePtr()
{
    if (kl::NearestGm(kl::systemWorkspace) == nullptr) {
        kl::systemWorkspace = static_cast<uint8_t*>(kl::InternalBuffer(kl::SystemBytes(), nullptr));
    }
    return kl::systemWorkspace;
}
