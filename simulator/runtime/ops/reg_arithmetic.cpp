// Arithmetic, casts, comparisons and reductions on registers.
#include <algorithm>

#include "ops/reg_lanes.h"
#include "ops/steps.h"

namespace kl::reg {
namespace {

// `joined` holds the lanes of a register pair, which are not contiguous.
Input input(const Operand& operand, Lanes& joined)
{
    const Ref ref = operand.ref;
    if (ref.count == 0) return {};
    if (!ref.registers) return {ref.type, operand.scalar};
    if (ref.count == 1) return {ref.type, ref.registers->data, ref.registers->undefined};
    joined = Lanes(ref);
    return joined.as(ref.type);
}

bool is_scalar(const Operand& operand) { return operand.ref.count && !operand.ref.registers; }

trace::Value issue_steps(const Recipe& recipe, Type type, trace::Sources sources)
{
    for (const trace::Step& step : recipe.steps) {
        for (unsigned time = 0; time < step.times; time++) sources = {{issue(step.op, type, sources)}};
    }
    return sources.values[0];
}

Rounding cast_rounding(Type to, Type from, const AscendC::Reg::CastTrait& trait)
{
    using AscendC::Reg::SatMode;
    const bool widens_integer = !is_float(to) && !is_float(from) && size_of(to) > size_of(from);
    const bool chosen = trait.satMode != SatMode::UNKNOWN && !casts_follow_control_register();
    return {trait.roundMode, widens_integer || (chosen ? trait.satMode == SatMode::SAT : cast_saturates(to))};
}

// Where the lanes of one side of a cast lie: `width` bytes every `pitch`, from `first`.
struct Slots {
    unsigned first, pitch, width;

    Slots(Ref ref, bool in_pairs, unsigned slots, RegLayout layout)
        : pitch(kBytes * ref.count / slots), width(ref.size * (in_pairs && !is_nibble(ref.type) ? 2 : 1))
    {
        first = unsigned(std::max(int(layout), 0)) * width % pitch;
    }

    Lanes compact(Ref ref, unsigned slots) const
    {
        Lanes lanes(ref);
        for (unsigned i = 0; pitch != width && i < slots; i++) lanes.copy(i * width, lanes, first + i * pitch, width);
        return lanes;
    }
};

}  // namespace

void lanewise(const char* name, Op op, Ref dst, const Operand& a, const Operand& b, const Operand& c,
              const Register* mask, bool merging, Site site)
{
    const Limits limits = begin(name, a.ref.type, site);
    if (merging) limits.require_merging();
    Lanes joined[3], result;
    compute(op, dst.type, result.at(), input(a, joined[0]), input(b, joined[1]), input(c, joined[2]), dst.lanes(),
            arithmetic_rounding(dst.type));

    const trace::Value enabled = mask ? mask->producer : 0;
    const bool merges_itself = merging && op == Op::Move;
    const trace::Value third = merges_itself ? producer(dst) : producer(c.ref);
    const trace::Op cost = cost_class(op, op != Op::MulAdd && (is_scalar(a) || is_scalar(b)));
    const trace::Sources sources{{producer(a.ref), producer(b.ref), third, enabled}};
    const Recipe* recipe = recipe_of(op, cost_element(dst.type));
    trace::Value value = recipe ? issue_steps(*recipe, dst.type, sources) : issue(cost, dst.type, sources);
    if (merging && !merges_itself) value = trace::Merge(value, producer(dst), enabled, site);
    write_masked(dst, result, mask, merging, value);
}

void multiply_wide(Ref low, Ref high, Ref a, Ref b, const Register& mask, Site site)
{
    begin("Mull", a.type, site);
    const Lanes x(a), y(b);
    const trace::Value value = issue(trace::Op::Mul, a.type, {{producer(a), producer(b), mask.producer}});
    for (const auto& [op, dst] : {std::pair(Op::Mul, low), std::pair(Op::MulHigh, high)}) {
        Lanes result;
        compute(op, a.type, result.at(), x.as(a.type), y.as(b.type), {}, a.lanes(), {});
        write_masked(dst, result, &mask, false, value);
    }
}

void add_with_carry(const char* name, bool subtract, Register& carry, Ref dst, Ref a, Ref b, const Register* carry_in,
                    const Register& mask, Site site)
{
    begin(name, site);
    if (dst.size != 4) unsupported("with a carry on lanes that are not 32 bits wide");
    const Lanes x(a), y(b);
    Lanes result, carries = Lanes::zeros();
    spread_flags(result.undefined, 4, x.as(a.type), y.as(b.type), {}, dst.lanes());
    for (unsigned lane = 0; lane < dst.lanes(); lane++) {
        const uint32_t addend = uint32_t(y.unsigned_lane(lane, 4));
        const uint64_t sum =
            x.unsigned_lane(lane, 4) + (subtract ? ~addend : addend) + (carry_in ? carry_in->data[4 * lane] : subtract);
        std::memcpy(result.data + 4 * lane, &sum, 4);
        if (!mask.data[4 * lane]) continue;
        carries.data[4 * lane] = uint8_t(sum >> 32);
        carries.undefined[4 * lane] = result.undefined[4 * lane];
    }
    const trace::Value value =
        issue(trace::Op::Add, dst.type, {{producer(a), producer(b), mask.producer, carry_in ? carry_in->producer : 0}});
    write_masked(dst, result, &mask, false, value);
    write({&carry, Type::U8, 1, 1}, carries, value);
}

void cast(const char* name, Op op, Ref dst, Ref a, const Operand& b, const AscendC::Reg::CastTrait& trait,
          const Register& mask, Site site)
{
    begin(name, a.type, site)
        .require_conversion(dst.type, a.type, op == Op::Move ? trait.roundMode : RoundMode::UNKNOWN);
    const bool in_pairs = is_nibble(dst.type) || is_nibble(a.type), merging = merges(trait.mrgMode);
    const unsigned elements = std::min(dst.lanes(), a.lanes()), slots = in_pairs ? elements / 2 : elements;
    const Slots from(a, in_pairs, slots, trait.layoutMode), to(dst, in_pairs, slots, trait.layoutMode);
    const Rounding rounding = cast_rounding(dst.type, a.type, trait);

    const Lanes x = from.compact(a, slots);
    Lanes dense;
    if (op == Op::Move) {
        convert(dst.type, dense.at(), x.as(a.type), elements, rounding);
    } else {
        const Lanes y = is_scalar(b) ? Lanes() : from.compact(b.ref, slots);
        compute(op, dst.type, dense.at(), x.as(a.type), is_scalar(b) ? Input(a.type, b.scalar) : y.as(a.type), {},
                elements, rounding);
    }

    const trace::Op cost = op == Op::ExpSub     ? trace::Op::Exp
                           : is_float(dst.type) ? trace::Op::Cast
                                                : trace::Op::CastToInt;
    trace::Value value = trace::Instruction(cost, {std::max(dst.size, a.size), false},
                                            {{producer(a), producer(b.ref), mask.producer}}, site);
    if (merging) value = trace::Merge(value, producer(dst), mask.producer, site);

    // The mask selects lanes of the source.
    Lanes result = merging ? Lanes(dst) : Lanes::zeros();
    const unsigned stride = from.pitch / a.count;
    for (unsigned i = 0; i < slots; i++) {
        const unsigned bit = from.first + i * stride, at = to.first + i * to.pitch;
        if (mask.data[bit]) result.copy(at, dense, i * to.width, to.width);
        result.flag(at, to.width, mask.undefined[bit]);
    }
    write(dst, result, value);
}

void compare(const char* name, CMPMODE mode, Register& dst, Ref a, const Operand& b, const Register& mask, Site site)
{
    begin(name, a.type, site);
    Lanes joined[2], verdicts, result = Lanes::zeros();
    kl::compare(mode, verdicts.at(), input({a}, joined[0]), input(b, joined[1]), a.lanes());
    for (unsigned lane = 0, stride = a.mask_stride(); lane * stride < kBytes; lane++) {
        if (mask.data[lane * stride]) result.copy(lane * stride, verdicts, lane, 1);
        result.flag(lane * stride, 1, mask.undefined[lane * stride]);
    }
    write({&dst, Type::U8, 1, 1}, result,
          issue(trace::Op::Compare, a.type, {{producer(a), producer(b.ref), mask.producer}}));
}

void select(Ref dst, Ref a, Ref b, const Register& mask, Site site)
{
    begin("Select", site);
    const trace::Value value = issue(trace::Op::Select, dst.type, {{producer(a), producer(b), mask.producer}});
    Lanes chosen(a);
    write(dst, Lanes(b), value);
    write_masked(dst, chosen, &mask, true, value);
}

void reduce(const char* name, ReduceType kind, unsigned group_bytes, Ref dst, Ref src, const Register& mask, Site site)
{
    begin(name, src.type, site);
    const Lanes values(src);
    const unsigned lanes = src.lanes(), group = group_bytes ? group_bytes / src.size : lanes;
    uint8_t active[kBytes];
    Lanes result = Lanes::zeros();
    for (unsigned first = 0, at = 0; first < lanes; first += group, at += dst.size) {
        uint8_t unknown = 0;
        for (unsigned i = 0, stride = src.mask_stride(); i < group; i++) {
            active[i] = mask.data[(first + i) * stride];
            unknown |= mask.undefined[(first + i) * stride];
        }
        const Reduction reduced = kl::reduce(kind, dst.type, values.as(src.type).from(first), active, group);
        const bool with_index = !group_bytes && kind != ReduceType::SUM;
        std::memcpy(result.data + at, &reduced.value, dst.size);
        if (with_index)
            std::memcpy(result.data + dst.size, &reduced.index, std::min<size_t>(dst.size, sizeof reduced.index));
        result.flag(at, dst.size * (1 + with_index), reduced.undefined | unknown);
    }
    write(dst, result,
          issue(group_bytes ? trace::Op::BlockReduce : cost_class(kind), src.type, {{producer(src), mask.producer}}));
}

}  // namespace kl::reg
