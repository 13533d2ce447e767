#include "ops/tensor_overlap.h"

namespace kl::tensor {
namespace {

Span span_of(const Walk& walk, const Operand& operand, const Run& run)
{
    Span span(operand, (run.count * operand.bits + 7) / 8);
    const size_t offset = walk.offset(operand, run);
    span.start += offset, span.end += offset;
    return span;
}

// At least what the walk touches.
Span hull_of(const Walk& walk, const Operand& operand)
{
    const size_t last_lane = walk.offset(operand, {walk.repeats() - 1, walk.lanes() - 1, 1});
    return {operand, last_lane + kBlockBytes};
}

// Goes through the repeats in order, and notes which bytes each writes.
bool overtakes(const Walk& walk, const Operand& dst, const Operand& src, const Span& shared)
{
    std::vector<uint8_t> written(shared.end - shared.start);
    const auto clipped = [&](const Span& span) {
        const auto at = [&](uint64_t address) {
            return written.begin() + (std::clamp(address, shared.start, shared.end) - shared.start);
        };
        return std::pair(at(span.start), at(span.end));
    };
    for (size_t repeat = 0; repeat < walk.repeats(); repeat++) {
        const std::vector<Run> runs = walk.runs_of(repeat);
        for (const Run& run : runs) {
            const Span from = span_of(walk, src, run), to = span_of(walk, dst, run);
            const auto [first, last] = clipped(from);
            if (std::find(first, last, 1) != last) return true;
            if (dst.bits == src.bits && to.start > from.start && to.overlaps(from)) return true;
        }
        for (const Run& run : runs) {
            const auto [first, last] = clipped(span_of(walk, dst, run));
            std::fill(first, last, 1);
        }
    }
    return false;
}

void report_in_place() { report_lacking("needs a destination that overlaps no source"); }

}  // namespace

void require_lawful_overlap(const Walk& walk, const Operand& dst, const Operand& src)
{
    if (src.kind != Operand::Kind::Tensor || dst.kind != Operand::Kind::Tensor || walk.repeats() == 0) return;
    Span shared = hull_of(walk, dst);
    const Span read = hull_of(walk, src);
    if (!shared.overlaps(read) || dst.ub.buffer == UbRef::kNoBuffer) return;
    const Limits limits = walk.limits();
    if (limits.demands(Limit::NotInPlace) || (limits.demands(Limit::FloatsNotInPlace) && src.type == Type::F32)) {
        const Run all = walk.runs().front();
        if (span_of(walk, dst, all).overlaps(span_of(walk, src, all))) return report_in_place();
    }
    // A stride of 0 is how a sum is built up, and how a row is repeated from where it lies.
    if (!limits.demands(Limit::InStep) || dst.repeat_stride == 0 || src.repeat_stride == 0) return;
    if (walk.is_seamless() && dst.ub.address <= src.ub.address && dst.bits <= src.bits) return;
    // What lies past either buffer is a fault of its own.
    shared.start = std::max(shared.start, read.start);
    shared.end = std::min<uint64_t>({shared.end, read.end, dst.ub.limit, src.ub.limit});
    if (shared.start < shared.end && overtakes(walk, dst, src, shared)) report_overtaking();
}

void require_apart(const Span& dst, const Span& src)
{
    if (dst.overlaps(src) && Limits::of_tensor_call().demands(Limit::NotInPlace)) report_in_place();
}

void report_overtaking()
{
    Report(Fault::InvalidArgument,
           "overwrites elements of a source that it has yet to read: a destination that "
           "overlaps a source must not run ahead of it");
}

}  // namespace kl::tensor
