// Instructions that move lanes about within registers.
#pragma once

#include "arithmetic.h"

namespace kl::reg {

void broadcast_lane(Ref dst, Ref src, bool highest, const Register& mask, bool merging, Site site);
void arange(Ref dst, const Operand& first, bool descending, Site site);
void interleave(const char* name, bool inverse, Ref dst0, Ref dst1, Ref src0, Ref src1, Site site);
void pack(Ref dst, Ref src, bool upper, Site site);
void unpack(Ref dst, Ref src, bool upper, Site site);
void squeeze(const char* name, Ref dst, Ref src, const Register& mask, bool counted, Site site);
void prefix_count(const char* name, Ref dst, const Register& mask, Site site);
void permute(Ref dst, Ref src, Ref index, Site site);
void histogram(Ref dst, Ref src, unsigned part, bool cumulative, const Register& mask, Site site);

}  // namespace kl::reg

namespace AscendC::Reg {

enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };
enum class GatherMaskMode { NO_STORE_REG, STORE_REG };
enum class HistogramsBinType { BIN0, BIN1 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };

template <class T = DefaultType, HighLowPart lane = HighLowPart::LOWEST, MaskMergeMode mode = MaskMergeMode::ZEROING,
          class S>
void Duplicate(S& dst, S& src, MaskReg& mask, KL_SITE)
{
    kl::reg::broadcast_lane(dst, src, lane == HighLowPart::HIGHEST, mask, kl::reg::kMerges<mode>, site);
}

template <class T = DefaultType, IndexOrder order = IndexOrder::INCREASE_ORDER, class U, class S>
void Arange(S& dst, U first, KL_SITE)
{
    kl::reg::arange(dst, kl::reg::scalar<typename S::ActualT>(first), order == IndexOrder::DECREASE_ORDER, site);
}

template <class T = DefaultType, class U>
void Interleave(U& dst0, U& dst1, U& src0, U& src1, KL_SITE)
{
    kl::reg::interleave("Interleave", false, dst0, dst1, src0, src1, site);
}

template <class T = DefaultType, class U>
void DeInterleave(U& dst0, U& dst1, U& src0, U& src1, KL_SITE)
{
    kl::reg::interleave("DeInterleave", true, dst0, dst1, src0, src1, site);
}

template <class T = DefaultType, class U = DefaultType, HighLowPart part = HighLowPart::LOWEST, class S, class V>
void Pack(S& dst, V& src, KL_SITE)
{
    kl::reg::pack(dst, src, part == HighLowPart::HIGHEST, site);
}

template <class T = DefaultType, class U = DefaultType, HighLowPart part = HighLowPart::LOWEST, class S, class V>
void UnPack(S& dst, V& src, KL_SITE)
{
    kl::reg::unpack(dst, src, part == HighLowPart::HIGHEST, site);
}

#define KL_SQUEEZE(SqueezeName, UnsqueezeName) \
    template <class T = DefaultType, GatherMaskMode mode = GatherMaskMode::NO_STORE_REG, class U> \
    void SqueezeName(U& dst, U& src, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::squeeze(#SqueezeName, dst, src, mask, mode == GatherMaskMode::STORE_REG, site); \
    } \
    template <class T = DefaultType, class U> \
    void UnsqueezeName(U& dst, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::prefix_count(#UnsqueezeName, dst, mask, site); \
    }
KL_SQUEEZE(Squeeze, Unsqueeze)
KL_SQUEEZE(GatherMask, PrefixSum)
#undef KL_SQUEEZE

template <class T = DefaultType, class U = DefaultType, class S, class V>
void Gather(S& dst, S& src, V& index, KL_SITE)
{
    kl::reg::permute(dst, src, index, site);
}

template <class T = DefaultType, class U = DefaultType, HistogramsBinType part, HistogramsType kind, class S, class V>
void Histograms(V& dst, S& src, MaskReg& mask, KL_SITE)
{
    kl::reg::histogram(dst, src, unsigned(part), kind == HistogramsType::ACCUMULATE, mask, site);
}

}  // namespace AscendC::Reg
