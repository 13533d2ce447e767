// Register types and the options that instructions take.
#pragma once

#include "kernlint/numbers/operation.h"

namespace kl::reg {

constexpr unsigned kBytes = AscendC::VECTOR_REG_WIDTH;

// A vector register, or a mask register with one byte for each of its bits.
// Registers are counted, because a function that is called directly ends when its last one is destroyed.
struct Register {
    uint8_t data[kBytes];
    uint8_t undefined[kBytes];
    uint32_t producer;  // the instruction that wrote it, for the timing model

    Register();
    Register(const Register& other);
    Register& operator=(const Register&) = default;
    ~Register();
};

// A RegTensor without its C++ type. A pair holds the low halves of its lanes, then the high halves.
struct Ref {
    Register* registers;
    Type type;
    uint8_t size;
    uint8_t count;

    unsigned lanes() const { return kBytes * count / size; }
    unsigned mask_stride() const { return size / count; }
};

// A register or a scalar.
struct Operand {
    Ref ref = {};
    Scalar scalar;
};

template <class T, class S>
Operand scalar(S value)
{
    if constexpr (std::is_same_v<T, S>)
        return {{nullptr, type_of<T>, sizeof(T), 1}, Scalar::of(value)};
    else
        return scalar<T>(static_cast<T>(value));
}

// Holds the part of an unaligned store that has not yet reached UB.
struct Unaligned {
    uint8_t data[kBlockBytes];
    uint8_t undefined[kBlockBytes];
    uint8_t* address = nullptr;
    uint32_t bytes = 0;
    uint32_t producer = 0;
};

}  // namespace kl::reg

namespace AscendC {
namespace Reg {

struct DefaultType {};

enum class MaskMergeMode { UNKNOWN, MERGING, ZEROING };
enum class RegLayout { UNKNOWN = -1, ZERO, ONE, TWO, THREE };
enum class SatMode { UNKNOWN = -1, NO_SAT, SAT };
enum class HighLowPart { LOWEST, HIGHEST };
using AscendC::ReduceType;

struct RegTrait {
    int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne{1};
inline constexpr RegTrait RegTraitNumTwo{2};

template <class T, const RegTrait& regTrait = RegTraitNumOne>
struct RegTensor {
    using ActualT = T;
    using RegType = kl::reg::Register;
    static constexpr RegTrait trait = regTrait;
    static constexpr int REG_NUM = regTrait.REG_NUM;

    RegTensor() {}
    operator kl::reg::Ref() const { return {const_cast<RegType*>(reg), kl::type_of<T>, sizeof(T), REG_NUM}; }

    RegType reg[REG_NUM];
};

struct MaskReg : kl::reg::Register {};

struct AddrReg {
    int64_t bytes = 0;
};

struct UnalignReg : kl::reg::Unaligned {};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

template <class T>
struct TypeGet;

template <class T>
AddrReg CreateAddrReg(uint16_t index0, uint32_t stride0, uint16_t index1 = 0, uint32_t stride1 = 0, uint16_t index2 = 0,
                      uint32_t stride2 = 0, uint16_t index3 = 0, uint32_t stride3 = 0)
{
    const uint32_t elements = index0 * stride0 + index1 * stride1 + index2 * stride2 + index3 * stride3;
    return {int32_t(elements) * int64_t{sizeof(T)}};
}

using AscendC::ClearSpr, AscendC::GetSpr;

}  // namespace Reg

namespace MicroAPI = Reg;

}  // namespace AscendC

// The compiler's own names for registers, which kernels use as RegTensors.
#define KL_VECTOR_TYPE(Element, Name) \
    using Name = AscendC::Reg::RegTensor<Element>; \
    template <> \
    struct AscendC::Reg::TypeGet<Element> { \
        using T = Name; \
    };
KL_VECTOR_TYPE(int8_t, vector_s8)
KL_VECTOR_TYPE(uint8_t, vector_u8)
KL_VECTOR_TYPE(int16_t, vector_s16)
KL_VECTOR_TYPE(uint16_t, vector_u16)
KL_VECTOR_TYPE(int32_t, vector_s32)
KL_VECTOR_TYPE(uint32_t, vector_u32)
KL_VECTOR_TYPE(int64_t, vector_s64)
KL_VECTOR_TYPE(uint64_t, vector_u64)
KL_VECTOR_TYPE(half, vector_f16)
KL_VECTOR_TYPE(bfloat16_t, vector_bf16)
KL_VECTOR_TYPE(float, vector_f32)
#undef KL_VECTOR_TYPE
using vector_bool = AscendC::Reg::MaskReg;
