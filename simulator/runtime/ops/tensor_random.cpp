// Philox 4x32 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"), and drop-out.
#include <array>
#include <cstring>

#include "kernlint/tensor_ops/random.h"
#include "ops/row.h"

namespace kl::tensor {
namespace {

using Words = std::array<uint32_t, AscendC::PHILOX_COUNTER_SIZE>;

Words scramble(unsigned __int128 counter, const AscendC::PhiloxKey& key, unsigned rounds)
{
    Words x;
    std::memcpy(x.data(), &counter, sizeof x);
    for (unsigned round = 0; round < rounds; round++) {
        const uint64_t first = uint64_t{0xd2511f53} * x[0], second = uint64_t{0xcd9e8d57} * x[2];
        x = {uint32_t(second >> 32) ^ x[1] ^ (key[0] + round * 0x9e3779b9), uint32_t(second),
             uint32_t(first >> 32) ^ x[3] ^ (key[1] + round * 0xbb67ae85), uint32_t(first)};
    }
    return x;
}

// The low bits become the fraction of a float in [1, 2).
uint32_t to_unit_interval(uint32_t word) { return bits_of(float_from(bits_of(1.0f) | (word & 0x7fffff)) - 1); }

}  // namespace

void philox(const Operand& dst, unsigned rounds, const AscendC::PhiloxKey& key, const AscendC::PhiloxCounter& counter,
            AscendC::PhiloxRandomParams shape, Site site)
{
    const Composite steps;
    begin_aligned("PhiloxRandom", {&dst}, site);
    unsigned __int128 start;
    std::memcpy(&start, counter, sizeof start);
    const size_t count = size_t{shape.row} * shape.column;
    const Bytes out = WriteUb(dst.ub, 0, count * sizeof(uint32_t));
    Words words;
    for (size_t i = 0; i < count; i++) {
        const size_t column = i % shape.column, place = column % words.size();
        if (place == 0)
            words = scramble(start + (i / shape.column * shape.stride + column) / words.size(), key, rounds);
        const uint32_t value = is_float(dst.type) ? to_unit_interval(words[place]) : words[place];
        std::memcpy(out.data + i * sizeof value, &value, sizeof value);
    }
    std::memset(out.undefined, 0, count * sizeof(uint32_t));
    // For four vectors of results, a round takes two wide products and four exclusive ors.
    charge(trace::Op::Mul, Type::U32, rounds * count * sizeof(uint32_t) / 2, 0);
    charge(trace::Op::Logic, Type::U32, rounds * count * sizeof(uint32_t), 0);
}

void drop_out(const Operand& dst, const Operand& src, const Operand& mask, float kept_share, unsigned mode,
              AscendC::DropOutShapeInfo shape, Site site)
{
    const Composite steps;
    begin_aligned("DropOut", {&dst, &src, &mask}, site);
    const size_t length = shape.srcLastAxis;
    const bool bitwise = mode ? mode > 2 : shape.maskLastAxis < length;
    for (size_t row = 0; row < shape.firstAxis; row++) {
        const Buffer choices(mask, row * shape.maskLastAxis, bitwise ? (length + 7) / 8 : length);
        const Row scaled = Row(src, row * length, length) * Row(1 / kept_share).rounded_to(src.type);
        scaled.kept(choices, bitwise).store(dst, row * length, length);
    }
}

}  // namespace kl::tensor
