#include "ops/tensor_scratch.h"

namespace kl::tensor {

// No function of the vendor's works in less.
constexpr uint32_t kLeastSpareBytes = 256;

void use_scratch(const UbRef& scratch, size_t bytes, const Span& dst, std::initializer_list<Span> sources)
{
    const Limits limits = Limits::of_tensor_call();
    if (bytes == 0 || !limits.demands(Limit::WritesScratch)) return;
    if (scratch.buffer == UbRef::kNoBuffer) {
        if (const uint32_t spare = UnclaimedUbBytes(); spare < kLeastSpareBytes) {
            Report(Fault::UbOverflow,
                   "is given no scratch tensor, so it works in the UB that no buffer has claimed, "
                   "but only %u bytes are left",
                   spare);
        }
        return;
    }
    const Span used(scratch, std::min<size_t>(bytes, scratch.bytes));
    if (limits.demands(Limit::ScratchApart)) {
        if (scratch.bytes < kBlockBytes) return report_lacking("cannot work in %u bytes of scratch", scratch.bytes);
        const auto clashes = [&](const Span& operand) { return used.overlaps(operand); };
        if (clashes(dst) || std::any_of(sources.begin(), sources.end(), clashes))
            return report_lacking("overwrites its scratch tensor, which may not overlap an operand,");
    }
    spoil_scratch(scratch, used.end - used.start, dst);
}

void require_scratch(const UbRef& scratch, size_t bytes)
{
    if (!Limits::of_tensor_call().demands(Limit::WritesScratch)) return;
    const bool is_given = scratch.buffer != UbRef::kNoBuffer;
    if (const uint32_t room = is_given ? scratch.bytes : UnclaimedUbBytes(); room < bytes) {
        Report(is_given ? Fault::InvalidArgument : Fault::UbOverflow, "needs %zu bytes to work in, but %s has %u", bytes,
               is_given ? "its scratch tensor" : "the UB that no buffer has claimed", room);
    }
}

void spoil_scratch(const UbRef& scratch, size_t bytes, const Span& dst)
{
    if (bytes == 0 || Span(scratch, bytes).overlaps(dst)) return;
    SpoilUb(scratch, 0, bytes, Fault::Uninitialized, "leaves meaningless values in the tensor that it works in");
}

void use_top_of_ub(size_t bytes)
{
    const uint32_t top = hardware::UbOf(Architecture()).safe;
    if (!Limits::of_tensor_call().demands(Limit::WritesTopOfUb) || !IsClaimed(top)) return;
    const UbRef buffer = TensorAt(UbPointer(top));
    SpoilUb(buffer, 0, std::min<size_t>(bytes, buffer.bytes), Fault::UbOverflow,
            "passes a value through the top 8 KiB of UB, and overwrites elements of a buffer that reaches there");
}

}  // namespace kl::tensor
