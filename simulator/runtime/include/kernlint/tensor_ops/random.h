// Random numbers, and dropping elements by a mask of them.
#pragma once

#include "math.h"

namespace AscendC {

constexpr uint16_t PHILOX_KEY_SIZE = 2, PHILOX_COUNTER_SIZE = 4;
using PhiloxKey = uint32_t[PHILOX_KEY_SIZE];
using PhiloxCounter = uint32_t[PHILOX_COUNTER_SIZE];

// Row i holds `column` numbers from position i * `stride` of the sequence.
struct PhiloxRandomParams {
    uint32_t stride, row, column;
};

struct DropOutShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};

}  // namespace AscendC

namespace kl::tensor {

void philox(const Operand& dst, unsigned rounds, const AscendC::PhiloxKey& key, const AscendC::PhiloxCounter& counter,
            AscendC::PhiloxRandomParams shape, Site site);
// `mode` is 1 or 2 for a mask of bytes, 3 or 4 for one of bits, and 0 to tell from the shape.
void drop_out(const Operand& dst, const Operand& src, const Operand& mask, float kept_share, unsigned mode,
              AscendC::DropOutShapeInfo shape, Site site);

}  // namespace kl::tensor

namespace AscendC {

template <uint16_t rounds = 7, class T>
void PhiloxRandom(const LocalTensor<T>& dst, const PhiloxKey& key, const PhiloxCounter& counter, uint16_t count,
                  KL_SITE)
{
    kl::tensor::philox(dst, rounds, key, counter, {count, 1, count}, site);
}

template <uint16_t rounds = 7, class T>
void PhiloxRandom(const LocalTensor<T>& dst, const PhiloxKey& key, const PhiloxCounter& counter,
                  const PhiloxRandomParams& shape, KL_SITE)
{
    kl::tensor::philox(dst, rounds, key, counter, shape, site);
}

#define KL_DROP_OUT(...) \
    template <class T, bool isInitBitMode = false, uint32_t mode = 0> \
    void DropOut(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& mask, \
                 __VA_ARGS__ float keepProb, const DropOutShapeInfo& shape, KL_SITE) \
    { \
        kl::tensor::drop_out(dst, src, mask, keepProb, mode, shape, site); \
    }
KL_DROP_OUT()
KL_DROP_OUT(const kl::tensor::Scratch&, )
#undef KL_DROP_OUT

}  // namespace AscendC
