// The documented ranges of the copies' parameters. Each check reports at the current operation.
#pragma once
#include <initializer_list>

#include "kernlint/copy.h"

namespace kl {

// Both return whether the requirement is met.
bool RequireRange(const char* field, int64_t value, int64_t least, int64_t most);
bool RequireType(Type type, std::initializer_list<Type> types);
// For what only the 950 has. `what` is a noun phrase; without one it is the call itself.
void Require950(const char* what = nullptr);

// Returns false if the copy cannot be made at all. The gaps are those that the chip would see.
bool CheckLimits(const CopyEnds& ends, const AscendC::DataCopyExtParams& params, bool compact, const Padding& padding);
void CheckLimits(const CopyEnds& ends, const AscendC::SliceInfo* slices, uint32_t dims);
void CheckLimits(const CopyEnds& ends, const AscendC::Nd2NzParams& params);
void CheckLimits(const CopyEnds& ends, const AscendC::Nz2NdParamsFull& params);
void CheckLimits(const Dimensions& dims);
void CheckLimits(const AscendC::LoopModeParams& loops, AscendC::DataCopyMVType direction);
void CheckAtomicType(Type copied, Type atomic);

}  // namespace kl
