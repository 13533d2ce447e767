// Stands in for the vendor's CPU debugging library, through which kernel unit tests launch.
#pragma once
#include <unistd.h>

#include "kernel_operator.h"

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE, MIX_AIC_1_1 };

namespace kl {

// For kernels that use the cube unit and name no type.
void PreferShape(GroupShape shape);

// An operator's last two arguments are its workspace and its tiling data: neither is an input or an output.
void MarkInternal(const void* address);
template <typename T>
void MarkInternal(const T&, std::enable_if_t<!std::is_pointer_v<T>, int> = 0)
{}

template <typename Launcher, typename... Arguments>
void RunOperator(Launcher launcher, Arguments... arguments)
{
    size_t left = sizeof...(arguments);
    constexpr bool hasWorkspace = sizeof...(arguments) >= 4 && (std::is_pointer_v<Arguments> && ...);
    ((hasWorkspace && left-- <= 2 ? MarkInternal(arguments) : void()), ...);
    launcher(arguments...);
}

}  // namespace kl

namespace AscendC {

void* GmAlloc(size_t bytes);
void GmFree(void* address);
inline void SetKernelMode(KernelMode mode)
{
    constexpr kl::GroupShape shapes[] = {{1, 2}, {1, 0}, {0, 1}, {1, 1}};
    kl::PreferShape(shapes[int(mode)]);
}

}  // namespace AscendC

#define ICPU_SET_TILING_KEY(key) (::kl::tilingKey = (key))
#define ICPU_RUN_KF(kernel, cores, ...) ::kl::RunOperator(KL_LAUNCH(kernel, cores), ##__VA_ARGS__)
