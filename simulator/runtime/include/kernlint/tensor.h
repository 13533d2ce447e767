// LocalTensor and GlobalTensor: typed views of UB and GM.
#pragma once
#include <type_traits>

#include "kernlint/core.h"
#include "kernlint/numbers.h"

namespace kl {

enum class GmPath : uint8_t { Direct, Cached };  // past the core's data cache, or through it

// Scalar access, with the checks and the timing of a load or store on the scalar pipe.
void GetUbValue(const UbRef& tensor, size_t offset, void* value, size_t bytes, Site site);
void SetUbValue(const UbRef& tensor, size_t offset, const void* value, size_t bytes, Site site);
void* UbElement(const UbRef& tensor, size_t offset, size_t bytes, Site site);
void GetGmValue(const void* address, void* value, Type type, size_t bytes, Site site, GmPath path = GmPath::Cached);
void SetGmValue(void* address, const void* value, Type type, size_t bytes, Site site, GmPath path = GmPath::Cached);
void* GmElement(void* address, Type type, size_t bytes, Site site);

UbRef PlaceTensor(int position, uint32_t address, uint64_t bytes, Site site);
// From a `__ubuf__` pointer to the end of the buffer that it points into.
UbRef TensorAt(const void* pointer);
void* PlaceArray(const void* declaration, uint32_t bytes, Site site);
UbRef Advance(const UbRef& tensor, uint64_t elements, uint32_t elementBits);
int32_t& UserTag(const UbRef& tensor);

// The build turns `__ubuf__ float x[8];` into `auto& x = kl::UbArray<float[8]>([] {});`.
// Each lambda has a type of its own, so each declaration gets its memory once, however often it is reached.
template <typename Array, typename Unique>
Array& UbArray(Unique, KL_SITE)
{
    static char declaration;
    return *static_cast<Array*>(PlaceArray(&declaration, sizeof(Array), site));
}

// Specialised for types narrower than their C++ object, such as int4b_t.
template <typename T>
inline constexpr uint32_t kElementBits = sizeof(T) * 8;

namespace operators {
struct Operand {};  // as a base class, it lets argument-dependent lookup find the operators
struct Expression {};
}  // namespace operators

}  // namespace kl

namespace AscendC {

using QuePosition = TPosition;

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };
enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT = 4 };
enum class CacheRwMode : uint8_t { READ = 1, WRITE, RW };

using TTagType = int32_t;

template <typename T>
struct TensorTrait {
    using LiteType = T;
};

template <typename T>
struct PrimitiveOf {
    using Type = T;
};
template <typename T>
struct PrimitiveOf<TensorTrait<T>> {
    using Type = T;
};
template <typename T>
using PrimT = typename PrimitiveOf<T>::Type;

constexpr int K_MAX_SHAPE_DIM = 8;
constexpr int K_MAX_DIM = K_MAX_SHAPE_DIM;

struct ShapeInfo {
    ShapeInfo() = default;
    ShapeInfo(uint8_t dims, const uint32_t sizes[], DataFormat format = DataFormat::ND);
    ShapeInfo(uint8_t dims, const uint32_t sizes[], uint8_t originalDims, const uint32_t originalSizes[],
              DataFormat format);

    uint8_t shapeDim = 0;
    uint8_t originalShapeDim = 0;
    uint32_t shape[K_MAX_SHAPE_DIM] = {};
    uint32_t originalShape[K_MAX_SHAPE_DIM] = {};
    DataFormat dataFormat = DataFormat::ND;
};
uint64_t GetShapeSize(const ShapeInfo& info);

struct TBuffAddr {
    uint32_t dataLen = 0;
    uint32_t bufferAddr = 0;
    uint8_t* bufferHandle = nullptr;
    uint8_t logicPos = static_cast<uint8_t>(TPosition::VECCALC);
};

// Methods that do not depend on the element type, so that they are compiled once.
class LocalTensorBase : public kl::operators::Operand {
public:
    int32_t GetPosition() const { return ub.position; }
    uint32_t GetLength() const { return ub.bytes; }
    void SetBufferLen(uint32_t bytes) { ub.bytes = bytes; }
    void SetUserTag(TTagType tag) { kl::UserTag(ub) = tag; }
    TTagType GetUserTag() const { return kl::UserTag(ub); }
    void SetShapeInfo(const ShapeInfo& info) { shapeInfo_ = info; }
    ShapeInfo GetShapeInfo() const { return shapeInfo_; }
    void SetAddr(const TBuffAddr& address, KL_SITE);

    kl::UbRef ub;
    ShapeInfo shapeInfo_;
};

template <typename T>
class LocalTensor : public LocalTensorBase {
public:
    using PrimType = PrimT<T>;
    static constexpr uint32_t kBits = kl::kElementBits<PrimType>;

    LocalTensor() {}
    explicit LocalTensor(const kl::UbRef& reference) { ub = reference; }
    LocalTensor(TPosition position, uint32_t address, uint32_t count, KL_SITE)
    {
        ub = kl::PlaceTensor(static_cast<int>(position), address, uint64_t{count} * kBits / 8, site);
    }

    template <typename E, std::enable_if_t<std::is_base_of_v<kl::operators::Expression, E>, int> = 0>
    void operator=(const E& expression)
    {
        expression.AssignTo(*this);
    }

    uint64_t GetPhyAddr(uint32_t offset = 0) const
    {
        return reinterpret_cast<uint64_t>(kl::PointerTo(kl::Advance(ub, offset, kBits)));
    }
    uint32_t GetSize() const { return static_cast<uint32_t>(uint64_t{ub.bytes} * 8 / kBits); }
    void SetSize(uint32_t count) { ub.bytes = static_cast<uint32_t>(uint64_t{count} * kBits / 8); }

    LocalTensor operator[](uint32_t offset) const { return LocalTensor(kl::Advance(ub, offset, kBits)); }
    template <typename U>
    LocalTensor<U> ReinterpretCast() const
    {
        return LocalTensor<U>(ub);
    }
    template <typename U>
    void SetAddrWithOffset(const LocalTensor<U>& source, uint32_t offset)
    {
        ub = source[offset].ub;
    }

    PrimType GetValue(uint32_t index, KL_SITE) const
    {
        PrimType value;
        kl::GetUbValue(ub, size_t{index} * sizeof value, &value, sizeof value, site);
        return value;
    }
    template <typename S>
    void SetValue(uint32_t index, const S value, KL_SITE) const
    {
        const PrimType converted = static_cast<PrimType>(value);
        kl::SetUbValue(ub, size_t{index} * sizeof converted, &converted, sizeof converted, site);
    }
    PrimType& operator()(uint32_t index, KL_SITE) const
    {
        return *static_cast<PrimType*>(kl::UbElement(ub, size_t{index} * sizeof(PrimType), sizeof(PrimType), site));
    }
};

template <typename T>
class GlobalTensor {
public:
    using PrimType = PrimT<T>;
    static constexpr uint32_t kBits = kl::kElementBits<PrimType>;

    // The size is advisory, as on the device: accesses are checked against the allocation.
    void SetGlobalBuffer(PrimType* buffer, uint64_t count = 0)
    {
        address_ = buffer;
        bufferSize_ = count;
    }
    const PrimType* GetPhyAddr() const { return address_; }
    PrimType* GetPhyAddr(uint64_t offset) const
    {
        const uint64_t bytes = kBits < 8 ? offset / 2 : offset * sizeof(PrimType);
        return reinterpret_cast<PrimType*>(reinterpret_cast<uintptr_t>(address_) + bytes);
    }
    uint64_t GetSize() const { return bufferSize_; }

    GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor rest;
        rest.uncached_ = uncached_;
        rest.SetGlobalBuffer(GetPhyAddr(offset), bufferSize_ > offset ? bufferSize_ - offset : 0);
        return rest;
    }
    template <typename U>
    GlobalTensor<U> ReinterpretCast() const
    {
        GlobalTensor<U> cast;
        cast.uncached_ = uncached_;
        cast.SetGlobalBuffer(reinterpret_cast<PrimT<U>*>(address_), bufferSize_ * kBits / GlobalTensor<U>::kBits);
        return cast;
    }

    PrimType GetValue(uint64_t index, KL_SITE) const
    {
        std::remove_const_t<PrimType> value;
        kl::GetGmValue(GetPhyAddr(index), &value, kl::type_of<PrimType>, sizeof value, site);
        return value;
    }
    void SetValue(uint64_t index, PrimType value, KL_SITE) const
    {
        kl::SetGmValue(GetPhyAddr(index), &value, kl::type_of<PrimType>, sizeof value, site);
    }
    PrimType& operator()(uint64_t index, KL_SITE) const
    {
        return *static_cast<PrimType*>(kl::GmElement(GetPhyAddr(index), kl::type_of<PrimType>, sizeof(PrimType), site));
    }

    void SetShapeInfo(const ShapeInfo& info) { shapeInfo_ = info; }
    ShapeInfo GetShapeInfo() const { return shapeInfo_; }
    template <CacheRwMode accesses = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode)
    {
        uncached_ = mode == CacheMode::CACHE_MODE_DISABLE ? uint8_t(accesses) : 0;
    }
    bool BypassesL2(CacheRwMode access) const { return uncached_ & uint8_t(access); }

    PrimType* address_ = nullptr;
    uint64_t bufferSize_ = 0;
    ShapeInfo shapeInfo_;
    uint8_t uncached_ = 0;  // bits of CacheRwMode
};

}  // namespace AscendC
