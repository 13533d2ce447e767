// Reductions of a whole tensor, of each repeat, block or pair, and along one axis of a matrix.
#pragma once

#include "operands.h"

namespace AscendC {

enum class ReduceOrder : uint8_t { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

struct SumParams {
    uint32_t outter = 1, inner, n;
};
using MeanParams = SumParams;

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
    CumSumAlgorithm algorithm = {};
};
inline constexpr CumSumConfig defaultCumSumConfig{true, false, true};
struct CumSumInfo {
    uint32_t outter = 0, inner = 0;
};

namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

}  // namespace AscendC

namespace kl::tensor {

using AscendC::ReduceOrder, AscendC::ReduceType;

enum class Group : uint8_t { Repeat, Block, Pair };

struct Matrix {
    uint32_t rows, columns, pitch;
    UbRef scratch;  // without memory if none is given
};

void reduce_all(const char* name, ReduceType kind, const Operand& dst, const Operand& src, const UbRef& work,
                const Extent& extent, bool with_index, Site site);
void reduce_groups(const char* name, ReduceType kind, Group group, const Operand& dst, uint32_t dst_stride,
                   const Operand& src, const Extent& extent, ReduceOrder order, Site site);
void reduce_matrix(const char* name, ReduceType kind, bool mean, bool each_row, const Operand& dst, const Operand& src,
                   Matrix shape, Site site);
void multiply_matrix(bool each_row, const Operand& dst, const Operand& src, Matrix shape, Site site);
// `last_row` may be absent.
void running_sums(bool each_row, const Operand& dst, const Operand& last_row, const Operand& src, Matrix shape,
                  Site site);
// The total, or the extreme and its index, of the last reduction.
void last_reduction(void* value, void* index, size_t size, Site site);

}  // namespace kl::tensor

namespace AscendC {

#define KL_REDUCE_ALL(Name, kind) \
    template <class T, bool isSetMask = true> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, int32_t count, \
              bool withIndex = false, KL_SITE) \
    { \
        kl::tensor::reduce_all(#Name, ReduceType::kind, dst, src, work.ub, kl::tensor::first(count, isSetMask), \
                               withIndex, site); \
    } \
    template <class T> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, \
              kl::tensor::LaneMask mask, int32_t repeats, int32_t repeatStride, bool withIndex = false, KL_SITE) \
    { \
        kl::tensor::reduce_all(#Name, ReduceType::kind, dst, kl::tensor::Operand(src).strided(1, repeatStride), \
                               work.ub, kl::tensor::repeat(mask, repeats), withIndex, site); \
    }
KL_REDUCE_ALL(ReduceSum, SUM)
KL_REDUCE_ALL(ReduceMax, MAX)
KL_REDUCE_ALL(ReduceMin, MIN)
#undef KL_REDUCE_ALL

// The last arguments are the leading template parameters.
#define KL_REDUCE_GROUPS(Name, reduction, group, Source, ...) \
    template <__VA_ARGS__, bool isSetMask = true> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src, kl::tensor::LaneMask mask, int32_t repeats, \
              int32_t dstStride, int32_t blockStride, int32_t repeatStride, \
              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, KL_SITE) \
    { \
        kl::tensor::reduce_groups(#Name, reduction, kl::tensor::Group::group, dst, dstStride, \
                                  kl::tensor::Operand(src).strided(blockStride, repeatStride), \
                                  kl::tensor::repeat(mask, repeats, isSetMask), order, site); \
    }
KL_REDUCE_GROUPS(ReduceRepeat, kind, Repeat, U, ReduceType kind, class T, class U)
KL_REDUCE_GROUPS(ReduceDataBlock, kind, Block, U, ReduceType kind, class T, class U)
KL_REDUCE_GROUPS(ReducePairElem, kind, Pair, U, ReduceType kind, class T, class U)
KL_REDUCE_GROUPS(WholeReduceSum, ReduceType::SUM, Repeat, T, class T)
KL_REDUCE_GROUPS(WholeReduceMax, ReduceType::MAX, Repeat, T, class T)
KL_REDUCE_GROUPS(WholeReduceMin, ReduceType::MIN, Repeat, T, class T)
#undef KL_REDUCE_GROUPS

// The older spellings take the repeats before the mask.
#define KL_OLD_REDUCE(Name, kind, group) \
    template <class T, bool isSetMask = true> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats, kl::tensor::LaneMask mask, \
              int32_t dstStride, int32_t blockStride, int32_t repeatStride, KL_SITE) \
    { \
        kl::tensor::reduce_groups(#Name, ReduceType::kind, kl::tensor::Group::group, dst, dstStride, \
                                  kl::tensor::Operand(src).strided(blockStride, repeatStride), \
                                  kl::tensor::repeat(mask, repeats, isSetMask), ReduceOrder::ORDER_ONLY_VALUE, site); \
    }
KL_OLD_REDUCE(BlockReduceSum, SUM, Block)
KL_OLD_REDUCE(BlockReduceMax, MAX, Block)
KL_OLD_REDUCE(BlockReduceMin, MIN, Block)
KL_OLD_REDUCE(PairReduceSum, SUM, Pair)
#undef KL_OLD_REDUCE

template <class T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats, int32_t mask,
                     int32_t /* unused */, int32_t blockStride, int32_t dstStride, int32_t repeatStride, KL_SITE)
{
    WholeReduceSum<T, isSetMask>(dst, src, mask, repeats, dstStride, blockStride, repeatStride,
                                 ReduceOrder::ORDER_ONLY_VALUE, site);
}

#define KL_LAST_REDUCTION(SumName, ExtremeName) \
    template <class T> \
    void ExtremeName(T& value, T& index, KL_SITE) \
    { \
        kl::tensor::last_reduction(&value, &index, sizeof(T), site); \
    } \
    template <class T> \
    void ExtremeName(T& value, KL_SITE) \
    { \
        kl::tensor::last_reduction(&value, nullptr, sizeof(T), site); \
    } \
    template <class T = float> \
    T SumName(KL_SITE) \
    { \
        T value; \
        ExtremeName(value, site); \
        return value; \
    }
KL_LAST_REDUCTION(GetReduceRepeatSumSpr, GetReduceRepeatMaxMinSpr)
KL_LAST_REDUCTION(GetAccVal, GetReduceMaxMinCount)
#undef KL_LAST_REDUCTION

// The last arguments are the function's first. The 910B takes rows to be padded, whatever it is told.
#define KL_REDUCE_AXIS(Name, function, ...) \
    template <class T, class Axes, bool isReuseSource = false> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch, \
              const uint32_t shape[], bool padded, KL_SITE) \
    { \
        constexpr uint32_t block = kl::kBlockBytes / sizeof(T); \
        const uint32_t pitch = \
            padded || kl::Architecture() == 2201 ? (shape[1] + block - 1) / block * block : shape[1]; \
        kl::tensor::function(__VA_ARGS__ std::is_same_v<Axes, Pattern::Reduce::AR>, dst, src, \
                             {shape[0], shape[1], pitch, isReuseSource ? src.ub : scratch.ub}, site); \
    } \
    template <class T, class Axes, bool isReuseSource = false> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t shape[], bool padded, KL_SITE) \
    { \
        Name<T, Axes, isReuseSource>(dst, src, LocalTensor<uint8_t>(), shape, padded, site); \
    }
KL_REDUCE_AXIS(ReduceSum, reduce_matrix, "ReduceSum", ReduceType::SUM, false, )
KL_REDUCE_AXIS(ReduceMean, reduce_matrix, "ReduceMean", ReduceType::SUM, true, )
KL_REDUCE_AXIS(ReduceMax, reduce_matrix, "ReduceMax", ReduceType::MAX, false, )
KL_REDUCE_AXIS(ReduceMin, reduce_matrix, "ReduceMin", ReduceType::MIN, false, )
KL_REDUCE_AXIS(ReduceAny, reduce_matrix, "ReduceAny", ReduceType::MAX, false, )
KL_REDUCE_AXIS(ReduceAll, reduce_matrix, "ReduceAll", ReduceType::MIN, false, )
KL_REDUCE_AXIS(ReduceProd, multiply_matrix, )
#undef KL_REDUCE_AXIS

#define KL_REDUCE_ROWS(Name, mean, ...) \
    template <class T, __VA_ARGS__> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch, \
              const SumParams& shape, KL_SITE) \
    { \
        kl::tensor::reduce_matrix(#Name, ReduceType::SUM, mean, true, dst, src, \
                                  {shape.outter, shape.n, shape.inner, scratch.ub}, site); \
    } \
    template <class T, __VA_ARGS__> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& shape, KL_SITE) \
    { \
        Name(dst, src, LocalTensor<uint8_t>(), shape, site); \
    }
KL_REDUCE_ROWS(Sum, false, auto...)
KL_REDUCE_ROWS(Mean, true, class Accumulator = T, auto...)
#undef KL_REDUCE_ROWS

#define KL_CUM_SUM(given, ...) \
    template <class T, const CumSumConfig& config = defaultCumSumConfig> \
    void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src, \
                __VA_ARGS__ const CumSumInfo& shape, KL_SITE) \
    { \
        kl::tensor::running_sums(config.isLastAxis, dst, config.outputLastRow ? lastRow : kl::tensor::Operand(), src, \
                                 {shape.outter, shape.inner, shape.inner, given}, site); \
    }
KL_CUM_SUM({}, )
KL_CUM_SUM(scratch.ub, const LocalTensor<uint8_t>& scratch, )
#undef KL_CUM_SUM

}  // namespace AscendC
