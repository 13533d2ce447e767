// The registers that change what a core's copies do. They outlast the kernel, as does the mask register.
#pragma once
#include <optional>

#include "core/report.h"
#include "kernlint/copy.h"

namespace kl {

struct Modes {
    AtomicOp atomic = AtomicOp::None;
    Type atomicType = Type::F32;
    AuthorId atomicAuthor = 0;
    std::optional<Scalar> padValue;
    struct Loops : AscendC::LoopModeParams {
        AuthorId author;
    };
    std::optional<Loops> loops[2];  // by DataCopyMVType
};

}  // namespace kl
