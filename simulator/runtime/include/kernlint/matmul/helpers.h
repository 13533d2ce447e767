// Helpers that the Matmul API does not document, and that kernels which include it use all the same.
#pragma once
#include "kernel_operator.h"

namespace AscendC {

template <typename T, typename U>
constexpr bool IsSameTypeV = std::is_same_v<T, U>;
template <typename T, typename... Others>
constexpr bool IsTypeOneOfV = (std::is_same_v<T, Others> || ...);

template <typename T>
struct GetMmDstType {
    using Type = std::conditional_t<kl::is_float(kl::type_of<T>), float, int32_t>;
};

// These two are this narrow on a device too.
constexpr uint16_t CeilDiv(uint16_t value, uint16_t unit) { return (value + unit - 1) / unit; }
constexpr uint16_t CeilAlign(uint16_t value, uint16_t unit) { return CeilDiv(value, unit) * unit; }
template <typename T>
constexpr T CeilT(T value, T unit)
{
    return (value + unit - 1) / unit;
}
template <typename T>
constexpr T CeilAlignT(T value, T unit)
{
    return CeilT(value, unit) * unit;
}
template <typename T>
constexpr T CeilAlign(T value, T unit)
{
    return CeilAlignT(value, unit);
}

// Flags between a cube core and its vector cores, and those that SyncAll uses.
template <pipe_t pipe>
void NotifyEvent(uint16_t id, KL_SITE)
{
    CrossCoreSetFlag<2, pipe>(id, site);
}
template <pipe_t pipe = PIPE_S>
void WaitEvent(uint16_t id, KL_SITE)
{
    CrossCoreWaitFlag<0, pipe>(id, site);
}
constexpr uint16_t SYNC_AIC_FLAG = 11, SYNC_AIV_FLAG = 12, SYNC_AIC_AIV_FLAG = 13, SYNC_AIV_ONLY_ALL = 14;

namespace Impl {
constexpr int32_t QUEUE_DEPTH = 1;
}

}  // namespace AscendC

// The compiler's own names for unit flags, and for loads that count upwards.
enum ufmode_t : uint8_t { UFMode0, UFMode1, UFMode2, UFMode3 };
enum addr_cal_mode_t : uint8_t { inc };
