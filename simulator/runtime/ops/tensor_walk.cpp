#include "ops/tensor_walk.h"

#include <cstring>

#include "ops/steps.h"
#include "ops/tensor_overlap.h"

namespace kl::tensor {
namespace {

constexpr unsigned kBlockBits = 8 * kBlockBytes;
// No tensor in UB has this many elements; the accesses that are left still report where it ends.
constexpr size_t kMostElements = size_t{1} << 20;

uint64_t low_bits(int64_t count) { return count <= 0 ? 0 : count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

void load_mask(VectorMask& target, LaneMask mask)
{
    const bool as_is = mask.bitwise || target.counts;
    target.bits[0] = as_is ? mask.words[0] : low_bits(int64_t(mask.words[0]));
    target.bits[1] = as_is ? mask.words[1] : low_bits(int64_t(mask.words[0]) - 64);
}

VectorMask effective_mask(const Extent& extent)
{
    VectorMask& current = PerCore<VectorMask>();
    if (!extent.counted) {
        if (extent.sets_mask) load_mask(current, extent.mask);
        return current;
    }
    // The 910B counts with the mask register and leaves it reset. The 950 does not touch it.
    if (Architecture() == 2201) {
        if (!extent.sets_mask) return current;
        current = {};
    }
    if (int64_t(extent.mask.words[0]) >= 0) return {{extent.mask.words[0], 0}, true};
    Report(Fault::InvalidArgument, "is given a count of %lld", static_cast<long long>(extent.mask.words[0]));
    return {{0, 0}, true};
}

// Up to the last block of a repeat whose first lane is enabled.
uint32_t enabled_blocks(const VectorMask& mask, unsigned lanes_a_block)
{
    uint32_t blocks = kVectorBytes / kBlockBytes;
    while (blocks > 1 && !mask.enables((blocks - 1) * lanes_a_block)) blocks--;
    return blocks;
}

void require_aligned(std::initializer_list<const Operand*> operands)
{
    for (const Operand* const& operand : operands) {
        if (operand->kind == Operand::Kind::Tensor)
            RequireAligned(operand->ub.address, &operand == operands.begin() ? "dst" : "src");
    }
}

// The first source that is a tensor, or else the destination.
const Operand& typical(std::initializer_list<const Operand*> operands)
{
    const auto is_tensor = [](const Operand* operand) { return operand->kind == Operand::Kind::Tensor; };
    const auto source = std::find_if(operands.begin() + 1, operands.end(), is_tensor);
    return **(source == operands.end() ? operands.begin() : source);
}

Limits begin_typed(const char* name, std::initializer_list<const Operand*> operands, Site site)
{
    begin_vector_operation(name, site);
    const Limits limits = Limits::of_tensor_call();
    limits.require_type(typical(operands).type);
    return limits;
}

}  // namespace

Operand::Operand(const UbRef& ub, Type type, uint32_t bits)
    : kind(Kind::Tensor), type(type), bits(uint8_t(bits)), ub(ub)
{
}
Operand::Operand(Scalar value, Type type)
    : kind(Kind::Scalar), type(type), bits(uint8_t(8 * size_of(type))), scalar(value)
{
}

Operand Operand::strided(uint32_t blocks, int64_t repeats) const
{
    Operand operand = *this;
    operand.block_stride = blocks;
    operand.repeat_stride = repeats;
    return operand;
}

Operand Operand::first_element() const
{
    Operand operand = *this;
    if (kind == Kind::Tensor) operand.kind = Kind::FirstElement;
    return operand;
}

Extent first(int64_t count, bool sets_mask) { return {count, 1, true, sets_mask}; }
Extent repeat(LaneMask mask, int64_t repeats, bool sets_mask)
{
    // The device's parameter is a byte, so a count that was kept in a signed one comes out right.
    return {mask, repeats < 0 && repeats >= INT8_MIN ? uint8_t(repeats) : repeats, false, sets_mask};
}

void set_mask_mode(bool counts, Site site)
{
    PerCore<VectorMask>().counts = counts;
    PerCore<VectorMask>().mode_site = site;
    trace::Scalar(trace::ScalarOp::Arithmetic, site);
}

void set_mask(LaneMask mask, Site site)
{
    load_mask(PerCore<VectorMask>(), mask);
    trace::Scalar(trace::ScalarOp::Arithmetic, site);
}

Limits begin_aligned(const char* name, std::initializer_list<const Operand*> operands, Site site)
{
    const Limits limits = begin_typed(name, operands, site);
    require_aligned(operands);
    return limits;
}

Walk::Walk(const char* name, const Extent& extent, std::initializer_list<const Operand*> operands, Site site)
    : limits_(begin_typed(name, operands, site))
{
    mask_ = effective_mask(extent);
    unsigned widest = 8;
    element_.integer = true;
    for (const Operand* const& operand : operands) {
        if (operand->kind != Operand::Kind::Tensor) continue;
        widest = std::max<unsigned>(widest, operand->bits);
        element_.integer &= !is_float(operand->type);
        const trace::Layout::Operand place{operand->ub.address, operand->block_stride};
        if (&operand == operands.begin())
            layout_.destination = place;
        else if (sources_++ < std::size(layout_.sources))
            layout_.sources[sources_ - 1] = place;
    }
    element_.bytes = uint8_t(widest / 8);
    segment_ = lanes_ = 8 * kVectorBytes / widest;
    if (mask_.counts && extent.counts_each_repeat && mask_.bits[0] > 0) {
        const unsigned count = unsigned(std::min<uint64_t>(mask_.bits[0], kMostElements));
        vectors_a_repeat_ = (count + lanes_ - 1) / lanes_;
        segment_ = lanes_ = count;
        mask_.bits[0] = count * extent.repeats;
    }
    for (const Operand* operand : operands) {
        if (operand->kind != Operand::Kind::Tensor) continue;
        if (operand->block_stride != 1) segment_ = std::min(segment_, kBlockBits / operand->bits);
        seamless_ &= operand->repeat_stride < 0 || operand->repeat_stride * kBlockBits == lanes_ * operand->bits;
    }
    seamless_ &= segment_ == lanes_;
    repeats_ = mask_.counts ? (mask_.bits[0] + lanes_ - 1) / lanes_ : size_t(std::max<int64_t>(extent.repeats, 0));

    if (mask_.counts && seamless_) mask_.bits[0] = std::min<uint64_t>(mask_.bits[0], kMostElements);
    repeats_ = std::min(repeats_, kMostElements / lanes_);
    layout_.known = true;
    layout_.blocks = enabled_blocks(mask_, kBlockBits / widest);
    if (repeats_ > 0) require_aligned(operands);
    require_form(extent, operands);
    for (auto source = operands.begin() + 1; source != operands.end(); source++)
        require_lawful_overlap(*this, **operands.begin(), **source);
}

void Walk::require_form(const Extent& extent, std::initializer_list<const Operand*> operands) const
{
    if (limits_.demands(Limit::ScalarLast)) {
        const auto is_given = [](const Operand* operand) { return operand->kind != Operand::Kind::Absent; };
        if ((*std::find_if(std::rbegin(operands), std::rend(operands), is_given))->kind != Operand::Kind::Scalar)
            report_lacking("takes its scalar last, and not from a tensor,");
    }
    if (extent.counted) {
        if (limits_.demands(Limit::NoCountForm)) report_lacking("has no form that takes a count");
        return;
    }
    const Operand& source = typical(operands);
    const bool is_usual = (source.bits == 16 || source.bits == 32) && !is_complex(source.type);
    if ((limits_.demands(Limit::MasksB16B32) && !is_usual) ||
        (limits_.demands(Limit::HalfWordLanes) && source.bits != 16))
        report_lacking("takes %s only in the form with a count", name_of(source.type));
    if (!mask_.counts || extent.counts_each_repeat) limits_.require_repeats(extent.repeats);
    if (!mask_.counts && extent.sets_mask && !extent.mask.bitwise && extent.mask.words[0] > lanes_ && repeats_ > 0) {
        Report(Fault::InvalidArgument, "is given a mask of %lld lanes, but a repeat has %u",
               static_cast<long long>(extent.mask.words[0]), lanes_);
    }
}

void Walk::append_runs(std::vector<Run>& runs, size_t repeat) const
{
    const auto enabled = [&](unsigned lane) {
        return mask_.counts ? repeat * lanes_ + lane < mask_.bits[0] : mask_.enables(lane);
    };
    for (unsigned lane = 0; lane < lanes_;) {
        unsigned end = lane;
        const unsigned limit = (lane / segment_ + 1) * segment_;
        while (end < limit && enabled(end)) end++;
        if (end > lane) runs.push_back({repeat, lane, end - lane});
        lane = std::max(end, lane + 1);
    }
}

std::vector<Run> Walk::runs_of(size_t repeat) const
{
    std::vector<Run> runs;
    append_runs(runs, repeat);
    return runs;
}

std::vector<Run> Walk::runs() const
{
    if (repeats_ == 0) return {};
    if (seamless_ && mask_.counts) return {{0, 0, mask_.bits[0]}};
    std::vector<Run> runs = runs_of(0);
    const size_t each = runs.size();
    if (seamless_ && each == 1 && runs[0].count == lanes_) return {{0, 0, repeats_ * lanes_}};
    for (size_t repeat = 1; repeat + 1 < repeats_; repeat++) {
        for (size_t i = 0; i < each; i++) runs.push_back({repeat, runs[i].lane, runs[i].count});
    }
    if (repeats_ > 1) append_runs(runs, repeats_ - 1);
    return runs;
}

size_t Walk::offset(const Operand& operand, const Run& run) const
{
    const size_t within = run.lane * operand.bits / 8;
    const size_t pitch =
        operand.repeat_stride < 0 ? lanes_ * operand.bits / 8 : size_t(operand.repeat_stride) * kBlockBytes;
    return run.repeat * pitch + within / kBlockBytes * operand.block_stride * kBlockBytes + within % kBlockBytes;
}

Input Walk::read(const Operand& operand, const Run& run) const
{
    if (operand.kind == Operand::Kind::Absent) return {};
    if (operand.kind == Operand::Kind::Scalar) return {operand.type, operand.scalar};
    if (operand.kind == Operand::Kind::Tensor) {
        return {operand.type, ReadUb(operand.ub, offset(operand, run), (run.count * operand.bits + 7) / 8)};
    }
    Input first(operand.type, ReadUb(operand.ub, 0, element_size(operand)));
    first.repeated = true;
    return first;
}

Bytes Walk::write(const Operand& operand, const Run& run) const
{
    return WriteUb(operand.ub, offset(operand, run), (run.count * operand.bits + 7) / 8);
}

void Walk::charge(trace::Op op) const
{
    trace::Tensor(op, element_, uint32_t(repeats_ * vectors_a_repeat_), sources_, current_site(), layout_);
}

void Walk::charge(Op op, bool scalar_operand) const
{
    const Recipe* recipe = recipe_of(op, element_);
    if (recipe == nullptr) return charge(cost_class(op, scalar_operand));
    std::vector<trace::Step> steps = recipe->steps;
    trace::Element element = element_;
    size_t repeats = repeats_ * vectors_a_repeat_;
    if (element.bytes == 8) {
        repeats = (repeats + 1) / 2;  // a step takes one half of twice as many elements
    } else if (recipe->in_float && element.bytes < sizeof(float)) {
        steps.push_back({trace::Op::Cast, 1, uint8_t(sources_ + 1)});
        repeats = repeats * sizeof(float) / element.bytes;
        element.bytes = sizeof(float);
    }
    trace::Steps(steps.data(), uint32_t(steps.size()), element, uint32_t(repeats), sources_, current_site());
}

void charge(trace::Op op, Type type, size_t bytes, unsigned sources)
{
    trace::Tensor(op, cost_element(type), uint32_t((bytes + kVectorBytes - 1) / kVectorBytes), sources, current_site());
}

void copy_bytes(Bytes to, const Input& from, size_t bytes)
{
    std::memmove(to.data, from.data, bytes);
    std::memmove(to.undefined, from.undefined, bytes);
}

Buffer::Buffer(const Operand& tensor, size_t offset, size_t bytes) : Buffer(bytes)
{
    if (bytes > 0) copy_bytes(at(), {Type::U8, ReadUb(tensor.ub, offset, bytes)}, bytes);
}

void Buffer::store(const Operand& tensor, size_t offset) const
{
    if (!data.empty()) copy_bytes(WriteUb(tensor.ub, offset, data.size()), as(Type::U8), data.size());
}

}  // namespace kl::tensor
