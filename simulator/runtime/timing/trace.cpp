#include "kernlint/trace.h"

namespace kernlint::trace {
void BeginLaunch(const char*, uint32_t) {}
void SwitchCore(uint32_t) {}
void UbAllocated(uint32_t) {}
void EndLaunch() {}
void Scalar(ScalarOp, Site, uint64_t) {}
void Copy(Pipe, const Transfer&, Site) {}
Token Signal(Pipe, Site) { return 0; }
void Wait(Pipe, Token, Site) {}
void Barrier(Pipe, Site) {}
void BarrierAll(Site) {}
void SyncAll(Site) {}
void Tensor(Op, Element, uint32_t, uint32_t, Site) {}
void BeginVectorFunction(uint32_t, Site) {}
void EndVectorFunction() {}
Value Instruction(Op, Element, const Sources&, Site) { return 0; }
void MemoryBarrier(Site) {}
}  // namespace kernlint::trace
