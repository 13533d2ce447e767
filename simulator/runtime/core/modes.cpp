#include "core/modes.h"

#include "core/copy_limits.h"
#include "core/core_state.h"
#include "core/elements.h"
#include "kernlint/system.h"
#include "ops/vector_mask.h"

namespace kl {

void SetPadValue(Scalar value) { PerCore<Modes>().padValue = value; }

void SetAtomicMode(const char* name, AtomicOp op, Type type, Site site)
{
    BeginOperation(PIPE_S, name, site);
    RequireType(type, {Type::I8, Type::I16, Type::F16, Type::BF16, Type::I32, Type::F32});
    Modes& modes = PerCore<Modes>();
    modes.atomicType = type;
    if (op == AtomicOp::None) return;
    modes.atomic = op;
    modes.atomicAuthor = core().operation;
}

void CheckModesAtExit()
{
    const auto report = [](AuthorId id, const char* remedy) {
        ReportAt(id, Fault::ModeLeftOn,
                 Format("is still in force when the kernel ends, and the core's next kernel inherits it: %s is missing",
                        remedy));
    };
    const Modes& modes = PerCore<Modes>();
    if (modes.atomic != AtomicOp::None) report(modes.atomicAuthor, "SetAtomicNone");
    for (const auto& loops : modes.loops) {
        if (loops && (loops->loop1Size != 1 || loops->loop2Size != 1)) report(loops->author, "ResetLoopModePara");
    }
    const VectorMask& mask = PerCore<VectorMask>();
    if (mask.counts) report(InternAuthor("SetMaskCount", mask.mode_site), "SetMaskNorm");
}

}  // namespace kl

namespace AscendC {

void SetAtomicNone() { kl::PerCore<kl::Modes>().atomic = kl::AtomicOp::None; }

void SetLoopModePara(const LoopModeParams& loops, DataCopyMVType direction, kl::Site site)
{
    kl::BeginOperation(PIPE_S, "SetLoopModePara", site);
    kl::CheckLimits(loops, direction);
    kl::PerCore<kl::Modes>().loops[int(direction)] = {loops, kl::core().operation};
}

void ResetLoopModePara(DataCopyMVType direction) { kl::PerCore<kl::Modes>().loops[int(direction)].reset(); }

void InitSocState()
{
    SetAtomicNone();
    kl::PerCore<kl::VectorMask>() = {};
}

}  // namespace AscendC
