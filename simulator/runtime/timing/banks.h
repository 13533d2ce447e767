// UB is interleaved over banks in blocks of 32 bytes, and a bank gives or takes one block a cycle.
#pragma once
#include <algorithm>
#include <numeric>

#include "machine.h"

namespace kernlint::timing {

// The cycles that one operand needs for the blocks of a repeat.
inline uint32_t BankCycles(uint32_t blocks, uint32_t blockStride, double banks)
{
    if (blockStride == 0) return 1;
    const auto all = static_cast<uint32_t>(banks);
    const uint32_t reached = all / std::gcd(blockStride, all);
    return std::max((blocks + reached - 1) / reached, 1u);
}

// The cycles that a repeat needs for all its operands.
inline uint32_t BankCycles(const Banks& banks, const trace::Layout& layout, uint32_t sources)
{
    constexpr uint32_t kBlockBytes = 32;
    const auto& [first, second] = layout.sources;
    const uint32_t one = BankCycles(layout.blocks, first.blockStride, banks.read);
    const uint32_t other = BankCycles(layout.blocks, second.blockStride, banks.read);
    const auto bank = [&](uint32_t address) { return address / kBlockBytes % static_cast<uint32_t>(banks.read); };
    // Unknown places count as in step: the library's scratch tensors are mostly a multiple of all banks apart.
    const bool inStep = bank(first.address) == bank(second.address);
    const bool readOnce = layout.known && first.address == second.address;
    const bool collide = sources > 1 && !readOnce && (inStep || banks.sourcesAlwaysCollide != 0);
    return std::max(collide ? one + other : std::max(one, other),
                    BankCycles(layout.blocks, layout.destination.blockStride, banks.write));
}

}  // namespace kernlint::timing
