// How a tensor operation says which elements it works on, and the mask register behind that.
#pragma once

#include "kernlint/numbers/operation.h"
#include "kernlint/tensor.h"

template <>
inline constexpr uint32_t kl::kElementBits<AscendC::int4b_t> = 4;
template <>
inline constexpr uint32_t kl::kElementBits<fp4x2_e2m1_t> = 4;
template <>
inline constexpr uint32_t kl::kElementBits<fp4x2_e1m2_t> = 4;

namespace AscendC {

constexpr int32_t DEFAULT_BLK_NUM = 8;
constexpr int32_t DEFAULT_BLK_STRIDE = 1;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8;
constexpr uint8_t HALF_DEFAULT_REPEAT_STRIDE = 4;
constexpr uint8_t ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2;
constexpr uint64_t FULL_MASK = ~uint64_t{0};
constexpr uint64_t MASK_PLACEHOLDER = 0;
inline constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {};

struct UnaryRepeatParams {
    UnaryRepeatParams() {}
    UnaryRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint8_t dstRep, uint8_t srcRep, bool half = false)
        : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep), halfBlock(half)
    {
    }

    uint32_t blockNumber = DEFAULT_BLK_NUM;
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
    bool repeatStrideMode = false, strideSizeMode = false, halfBlock = false;
};

struct BinaryRepeatParams {
    BinaryRepeatParams() {}
    BinaryRepeatParams(uint8_t dstBlk, uint8_t src0Blk, uint8_t src1Blk, uint8_t dstRep, uint8_t src0Rep,
                       uint8_t src1Rep)
        : dstBlkStride(dstBlk),
          src0BlkStride(src0Blk),
          src1BlkStride(src1Blk),
          dstRepStride(dstRep),
          src0RepStride(src0Rep),
          src1RepStride(src1Rep)
    {
    }

    uint32_t blockNumber = DEFAULT_BLK_NUM;
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
    uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
    bool repeatStrideMode = false, strideSizeMode = false;
};

// Says which operand is the scalar when both are given as tensors.
struct BinaryConfig {
    int8_t scalarTensorIndex = 1;
};
inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG{};
struct BinaryDefaultType {};

enum class MaskMode : uint8_t { NORMAL, COUNTER };

}  // namespace AscendC

namespace kl::tensor {

using AscendC::LocalTensor, AscendC::PrimT;

struct Operand {
    enum class Kind : uint8_t { Absent, Tensor, Scalar, FirstElement };

    Kind kind = Kind::Absent;
    Type type = Type::Opaque;
    uint8_t bits = 0;
    UbRef ub;
    Scalar scalar;
    uint32_t block_stride = 1;   // in blocks
    int64_t repeat_stride = -1;  // in blocks; negative if one repeat follows straight on from the last

    Operand() = default;
    Operand(const UbRef& ub, Type type, uint32_t bits);
    Operand(Scalar value, Type type);
    template <class T>
    Operand(const LocalTensor<T>& tensor) : Operand(tensor.ub, type_of<PrimT<T>>, LocalTensor<T>::kBits)
    {
    }

    Operand strided(uint32_t blocks, int64_t repeats) const;
    Operand first_element() const;
    Operand as(Type other) const { return {ub, other, 8 * size_of(other)}; }
};

template <class T>
inline constexpr bool kIsTensor = std::is_base_of_v<AscendC::LocalTensorBase, T>;

// A tensor as it is, or a scalar as a T.
template <class T, class Value>
Operand operand(const Value& value)
{
    if constexpr (kIsTensor<Value>)
        return value;
    else
        return {Scalar::of(static_cast<PrimT<T>>(value)), type_of<PrimT<T>>};
}

// The `mask` argument: a number of leading lanes, or two words of bits.
struct LaneMask {
    uint64_t words[2];
    bool bitwise;

    template <class T, std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>, int> = 0>
    LaneMask(T lanes) : words{uint64_t(lanes), 0}, bitwise(false)
    {
    }
    template <class T>
    LaneMask(const T* bits) : words{uint64_t(bits[0]), uint64_t(bits[1])}, bitwise(true)
    {
    }
};

// The elements to work on: the first `count`, or the masked lanes of each repeat.
// The device takes most repeats as a byte. Ours are wider, so that one that would wrap can be reported.
// Without `sets_mask`, the mask register decides instead of the argument.
struct Extent {
    LaneMask mask;
    int64_t repeats;
    bool counted;
    bool sets_mask;
    bool counts_each_repeat = false;  // in counter mode, as `Copy` does
};
Extent first(int64_t count, bool sets_mask = true);
Extent repeat(LaneMask mask, int64_t repeats, bool sets_mask = true);

void set_mask_mode(bool counts, Site site);
void set_mask(LaneMask mask, Site site);

// How many elements the last GatherMask kept.
uint64_t& kept_count();

void lanewise(const char* name, Op op, const Operand& dst, const Operand& a, const Operand& b, const Operand& c,
              const Extent& extent, Site site);

}  // namespace kl::tensor

namespace AscendC {

inline void SetMaskCount(KL_SITE) { kl::tensor::set_mask_mode(true, site); }
inline void SetMaskNorm(KL_SITE) { kl::tensor::set_mask_mode(false, site); }

template <class T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low, KL_SITE)
{
    const uint64_t words[] = {low, high};
    kl::tensor::set_mask(words, site);
}

template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t lanes, KL_SITE)
{
    if constexpr (mode == MaskMode::COUNTER)
        SetVectorMask<T>(0, lanes, site);
    else
        kl::tensor::set_mask(lanes, site);
}

inline void ResetMask(KL_SITE) { SetVectorMask<half>(FULL_MASK, FULL_MASK, site); }

// Internal to the vendor's library, but operators call it.
struct AscendCUtils {
    template <class T>
    static void SetMask(int32_t lanes, KL_SITE)
    {
        SetVectorMask<T>(lanes, site);
    }
    template <class T>
    static void SetMask(uint64_t high, uint64_t low, KL_SITE)
    {
        SetVectorMask<T>(high, low, site);
    }
    static void ResetMask(KL_SITE) { AscendC::ResetMask(site); }
    static int64_t GetRsvdCnt() { return kl::tensor::kept_count(); }
    static void SetOverflow(uint64_t keepInfinities) { SetCtrlSpr<48, 48>(keepInfinities); }
    static constexpr int32_t GetC0Count(int32_t elementBytes) { return kl::kBlockBytes / elementBytes; }
    static constexpr int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
};

}  // namespace AscendC
