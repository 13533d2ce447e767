// A core's place in its group, and the memories that it can reach.
#include "core/core_state.h"
#include "kernlint/system.h"

namespace kl {
namespace {

using AscendC::Hardware;

constexpr int kCubeMember = 0;

int VectorMember(uint32_t sub) { return launch.shape.cubes + sub; }

}  // namespace

Core::Core(CoreGroup& group, bool isCube, uint32_t block, uint32_t sub)
    : group(group),
      isCube(isCube),
      block(block),
      sub(sub),
      index(isCube ? launch.vectorCores + block : block * launch.shape.vectors + sub),
      ordering(isCube ? kCubeMember : VectorMember(sub)),
      ub(Hardware::UB, isCube ? kCubeMember : VectorMember(sub))
{
}

bool OnCubeCore() { return running && running->isCube; }

int MemberOf(uint32_t index)
{
    if (index >= launch.vectorCores) return index - launch.vectorCores == core().block ? kCubeMember : -1;
    return index / launch.shape.vectors == core().block ? VectorMember(index % launch.shape.vectors) : -1;
}

std::string NameOfCore(uint32_t index)
{
    return index < launch.vectorCores ? Format("core %u", index) : Format("cube core %u", index - launch.vectorCores);
}

// A cube core has no UB. Code that it shares with the vector cores works on a dummy, and counts as skipped.
Ub& StorageOf(Hardware memory)
{
    Core& self = core();
    if (memory == Hardware::UB) {
        self.skipping |= self.isCube && !self.partner;
        return (self.partner ? *self.partner : self).ub;
    }
    auto& storage = self.group.memories[int(memory)];
    if (!storage) storage = std::make_unique<Ub>(memory, kCubeMember);
    return *storage;
}

AsCubeCore::AsCubeCore() : caller_(core())
{
    if (caller_.isCube || !caller_.group.cube) return;
    running = caller_.group.cube.get();
    running->partner = &caller_;
    running->SeeStores(caller_.syncedStores);
    kernlint::trace::SwitchCore(running->index);
}

AsCubeCore::~AsCubeCore()
{
    if (running == &caller_) return;
    running->partner = nullptr;
    running = &caller_;
    kernlint::trace::SwitchCore(running->index);
}

}  // namespace kl

int64_t AscendC::GetBlockIdx() { return kl::core().isCube ? kl::core().block : kl::core().index; }
int64_t AscendC::GetSubBlockIdx() { return kl::core().sub; }
int64_t AscendC::GetSubBlockNum() { return kl::core().isCube ? 1 : kl::launch.shape.vectors; }
