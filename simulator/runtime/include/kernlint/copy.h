// Copies between GM and UB, and the atomic modes that change what a store does.
#pragma once
#include "kernlint/copy_params.h"
#include "kernlint/tensor.h"

namespace kl {

// The two ends of a copy, without their C++ types.
struct CopyEnds {
    bool toGm;
    const UbRef& ub;
    void* gm;
    Type type;
    Site site;
    bool bypassesL2 = false;
};

template <typename T>
CopyEnds Ends(const AscendC::LocalTensor<T>& to, const AscendC::GlobalTensor<T>& from, Site site)
{
    return {false, to.ub, from.address_, type_of<AscendC::PrimT<T>>, site, from.BypassesL2(AscendC::CacheRwMode::READ)};
}
template <typename T>
CopyEnds Ends(const AscendC::GlobalTensor<T>& to, const AscendC::LocalTensor<T>& from, Site site)
{
    return {true, from.ub, to.address_, type_of<AscendC::PrimT<T>>, site, to.BypassesL2(AscendC::CacheRwMode::WRITE)};
}

struct Padding {
    bool enabled = false;
    uint32_t leftBytes = 0;
    uint32_t rightBytes = 0;
    Scalar value;
};

template <typename T, typename Value>
Padding PaddingOf(const AscendC::DataCopyPadExtParams<Value>& pad)
{
    constexpr uint32_t size = sizeof(AscendC::PrimT<T>);
    return {pad.isPad, pad.leftPadding * size, pad.rightPadding * size, Scalar::of(pad.paddingValue)};
}

struct Dimensions {
    uint8_t count;
    const uint64_t* sourceStrides;
    const uint32_t* destinationStrides;
    const uint32_t* sizes;
    const uint8_t* leftPads;
    const uint8_t* rightPads;
};

enum class AtomicOp : uint8_t { None, Add, Max, Min };

void CopyCount(const CopyEnds& ends, uint64_t bits);
void CopyBlocks(const CopyEnds& ends, const AscendC::DataCopyParams& params);
void CopyPadded(const CopyEnds& ends, const AscendC::DataCopyExtParams& params, AscendC::PaddingMode mode,
                const Padding& padding = {});
void CopyPadded(const CopyEnds& ends, const AscendC::DataCopyParams& params, AscendC::PaddingMode mode,
                const Padding& padding = {});
void CopySlices(const CopyEnds& ends, const AscendC::SliceInfo* to, const AscendC::SliceInfo* from, uint32_t dims,
                const AscendC::ShapeInfo& toShape, const AscendC::ShapeInfo& fromShape);
void CopyToFractal(const CopyEnds& ends, const AscendC::Nd2NzParams& params);
void CopyFromFractal(const CopyEnds& ends, const AscendC::Nz2NdParamsFull& params);
void CopyDimensions(const CopyEnds& ends, const Dimensions& dims, const AscendC::NdDmaConfig& config, Scalar filler);
void CopyLocal(const UbRef& to, const UbRef& from, Type type, const AscendC::DataCopyParams& params, Site site);
void CopyLocal(const UbRef& to, const UbRef& from, Type type, uint64_t bytes, Site site);
void FillGm(void* address, uint64_t count, Type type, Scalar value, Site site);
void SetPadValue(Scalar value);
// With AtomicOp::None it sets only the type.
void SetAtomicMode(const char* name, AtomicOp op, Type type, Site site);

}  // namespace kl

namespace AscendC {

// Most forms are the same in both directions.
#define KL_COPIES(To, From) \
    template <typename T> \
    void DataCopy(const To<T>& dst, const From<T>& src, uint32_t count, KL_SITE) \
    { \
        kl::CopyCount(kl::Ends(dst, src, site), uint64_t{count} * To<T>::kBits); \
    } \
    template <typename T> \
    void DataCopy(const To<T>& dst, const From<T>& src, const DataCopyParams& params, KL_SITE) \
    { \
        kl::CopyBlocks(kl::Ends(dst, src, site), params); \
    } \
    template <typename T> \
    void DataCopy(const To<T>& dst, const From<T>& src, const DataCopyParams& params, const DataCopyEnhancedParams&, \
                  KL_SITE) \
    { \
        kl::CopyBlocks(kl::Ends(dst, src, site), params); \
    } \
    template <typename T> \
    void DataCopy(const To<T>& dst, const From<T>& src, const SliceInfo dstSlices[], const SliceInfo srcSlices[], \
                  uint32_t dims = 1, KL_SITE) \
    { \
        kl::CopySlices(kl::Ends(dst, src, site), dstSlices, srcSlices, dims, dst.shapeInfo_, src.shapeInfo_); \
    }
KL_COPIES(LocalTensor, GlobalTensor)
KL_COPIES(GlobalTensor, LocalTensor)
#undef KL_COPIES

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params, KL_SITE)
{
    kl::CopyLocal(dst.ub, src.ub, kl::type_of<PrimT<T>>, params, site);
}
template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, KL_SITE)
{
    kl::CopyLocal(dst.ub, src.ub, kl::type_of<PrimT<T>>, uint64_t{count} * LocalTensor<T>::kBits / 8, site);
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params, KL_SITE)
{
    kl::CopyToFractal(kl::Ends(dst, src, site), params);
}
template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Nz2NdParamsFull& params, KL_SITE)
{
    kl::CopyFromFractal(kl::Ends(dst, src, site), params);
}

template <typename T, uint8_t dims, const NdDmaConfig& config = kDefaultNdDmaConfig>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const MultiCopyParams<T, dims>& params, KL_SITE)
{
    const MultiCopyLoopInfo<dims>& loops = params.loopInfo;
    kl::CopyDimensions(
        kl::Ends(dst, src, site),
        {dims, loops.loopSrcStride, loops.loopDstStride, loops.loopSize, loops.loopLpSize, loops.loopRpSize}, config,
        kl::Scalar::of(params.constantValue));
}
inline void NdDmaDci() {}  // its cache is not modelled

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& params,
                 const DataCopyPadExtParams<PrimT<T>>& pad, KL_SITE)
{
    kl::CopyPadded(kl::Ends(dst, src, site), params, mode, kl::PaddingOf<T>(pad));
}
template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
                 const DataCopyPadParams& pad, KL_SITE)
{
    kl::CopyPadded(kl::Ends(dst, src, site), params, mode, kl::PaddingOf<T>(pad));
}
template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& params, KL_SITE)
{
    kl::CopyPadded(kl::Ends(dst, src, site), params, mode);
}
template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params, KL_SITE)
{
    kl::CopyPadded(kl::Ends(dst, src, site), params, mode);
}

template <typename T, TPosition = TPosition::MAX>
void SetPadValue(T value)
{
    kl::SetPadValue(kl::Scalar::of(value));
}
void SetLoopModePara(const LoopModeParams& loops, DataCopyMVType direction, KL_SITE);
void ResetLoopModePara(DataCopyMVType direction);

template <typename T>
void InitOutput(GlobalTensor<T> tensor, uint32_t count, PrimT<T> value = 0, KL_SITE)
{
    kl::FillGm(tensor.address_, count, kl::type_of<T>, kl::Scalar::of(value), site);
}
template <typename T>
void InitGlobalMemory(const GlobalTensor<T>& tensor, uint64_t count, PrimT<T> value, KL_SITE)
{
    kl::FillGm(tensor.address_, count, kl::type_of<T>, kl::Scalar::of(value), site);
}
template <typename T>
void Fill(const GlobalTensor<T>& tensor, uint64_t count, PrimT<T> value, KL_SITE)
{
    InitGlobalMemory(tensor, count, value, site);
}

#define KL_ATOMIC(name, op) \
    template <typename T> \
    void name(KL_SITE) \
    { \
        kl::SetAtomicMode(#name, kl::AtomicOp::op, kl::type_of<T>, site); \
    }
KL_ATOMIC(SetAtomicType, None)
KL_ATOMIC(SetAtomicAdd, Add)
KL_ATOMIC(SetAtomicMax, Max)
KL_ATOMIC(SetAtomicMin, Min)
#undef KL_ATOMIC
void SetAtomicNone();
inline void DisableDmaAtomic() { SetAtomicNone(); }

}  // namespace AscendC
