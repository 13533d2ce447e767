// Which cores a kernel starts: for each block of a launch, a group of a cube core, vector cores, or both.
#pragma once
#include "kernlint/core.h"

namespace kl {

struct GroupShape {
    uint8_t cubes = 0;
    uint8_t vectors = 0;

    constexpr explicit operator bool() const { return cubes + vectors > 0; }
};

// In the order of KernelMetaType. The older chips' types all run on what stands in for their cores.
constexpr GroupShape ShapeOf(int type)
{
    constexpr GroupShape shapes[] = {{0, 1}, {1, 0}, {0, 1}, {1, 0}, {1, 1}, {1, 2}};
    return type < 6 ? shapes[type] : GroupShape{0, 1};
}

constexpr uint64_t kEveryKey = ~uint64_t{0};

// A kernel may name its type anywhere in its body, so these are all noted before the program starts.
bool NoteTaskType(const void* kernel, uint64_t key, GroupShape shape);
template <typename Kernel>
inline constexpr char kKernelTag = 0;
template <typename Kernel, uint64_t key, int type>
inline const bool kTaskTypeNote = NoteTaskType(&kKernelTag<Kernel>, key, ShapeOf(type));

// `marked` comes from the kernel's qualifiers. The launch starts again if it has the wrong cores.
void EnterKernel(const void* kernel, const void* anyKernel, uint64_t key, GroupShape marked);

// Call it from inline code. A program that ends up holding it gives cube cores to kernels that name no type.
void UsesCubeUnit();

}  // namespace kl

enum KernelMetaType : uint8_t {
    KERNEL_TYPE_AIV_ONLY,
    KERNEL_TYPE_AIC_ONLY,
    KERNEL_TYPE_MIX_AIV_1_0,
    KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1,
    KERNEL_TYPE_MIX_AIC_1_2,
    KERNEL_TYPE_AICORE,
    KERNEL_TYPE_VECTORCORE,
    KERNEL_TYPE_MIX_AICORE,
    KERNEL_TYPE_MIX_VECTOR_CORE,
    KERNEL_TYPE_MAX,
};

// Each kernel hides this with its own. A type that is named outside them all serves those that name none.
struct KlKernel;

// The build starts the body of each kernel with it.
#define KL_KERNEL(cubes, vectors) \
    struct KlKernel; \
    ::kl::EnterKernel(&::kl::kKernelTag<KlKernel>, &::kl::kKernelTag<::KlKernel>, TILING_KEY_VAR, {cubes, vectors});

#define KL_JOIN(a, b) a##b
#define KL_TASK_TYPE(number, key, type) \
    static const bool* const KL_JOIN(kl_task_type, number) = &::kl::kTaskTypeNote<KlKernel, (key), (type)>;
#define KERNEL_TASK_TYPE(key, type) KL_TASK_TYPE(__COUNTER__, key, type)
#define KERNEL_TASK_TYPE_DEFAULT(type) KERNEL_TASK_TYPE(::kl::kEveryKey, type)

// The build for cube cores renames the first to the second. Stand-ins serve both builds, and ask kl::OnCubeCore().
namespace AscendC {
constexpr int32_t g_coreType = AIV, kl_cubeCoreType = AIC;
}
using AscendC::g_coreType, AscendC::kl_cubeCoreType;
