// Sorting. The hardware sorts 8-byte records, a score and its index, into descending order.
#pragma once

#include "kernlint/api_tiling.h"
#include "operands.h"

namespace AscendC {

constexpr int32_t MRG_SORT_ELEMENT_LEN = 4;

struct MrgSort4Info {
    MrgSort4Info() {}
    MrgSort4Info(const uint16_t lengths[], bool stopsEarly, uint16_t valid, uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(stopsEarly),
          validBit(valid),
          repeatTimes(uint8_t(repeats))
    {
    }

    uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
};

template <class T>
struct MrgSortSrcList {
    MrgSortSrcList() {}
    MrgSortSrcList(const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<T>& c, const LocalTensor<T>& d)
        : src1(a), src2(b), src3(c), src4(d)
    {
    }

    LocalTensor<T> src1, src2, src3, src4;
};

enum class SortType { RADIX_SORT, MERGE_SORT };

struct SortConfig {
    SortType type = SortType::RADIX_SORT;
    bool isDescend = false;
    bool hasSrcIndex = false, hasDstIndex = false;  // for the host's tiling API
};
inline constexpr SortConfig DEFAULT_SORT_CONFIG{};

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
enum class TopKAlgo { RADIX_SELECT, MERGE_SORT };
enum class TopKOrder { UNSET, LARGEST, SMALLEST };
struct TopKConfig {
    TopKAlgo algo = TopKAlgo::MERGE_SORT;
    TopKOrder order = TopKOrder::UNSET;
    bool sorted = true;
};
inline constexpr TopKConfig defaultTopKConfig{};
struct TopKInfo {
    int32_t outter = 1, inner, n;
};

}  // namespace AscendC

namespace kl::tensor {

// Makes `count` records and sorts each run of `run` of them.
void sort_records(const char* name, const Operand& dst, const Operand& scores, const Operand& indices, uint32_t count,
                  uint32_t run, const UbRef& scratch, Site site);
void merge_records(const Operand& dst, const Operand (&lists)[4], const AscendC::MrgSort4Info& info, Site site);
const uint16_t* merged_counts();
void split_records(const Operand& scores, const Operand& indices, const Operand& src, uint32_t count, Site site);
// A stable sort of plain values. Either index tensor may be absent.
void sort_values(const Operand& dst, const Operand& dst_indices, const Operand& src, const Operand& src_indices,
                 uint32_t count, bool descending, Site site);

struct Ranking {
    Operand values, indices, src;
    Operand src_indices, finished;  // may be absent
    int32_t k;
    AscendC::TopKInfo shape;
    bool largest;
    bool packed;  // each row has its own source indices, and its results are not padded to whole blocks
    UbRef scratch;
};
void top_k(const Ranking& job, Site site);

}  // namespace kl::tensor

namespace AscendC {

template <class T> constexpr uint32_t GetSortLen(uint32_t count) { return count * (8 / sizeof(T)); }
template <class T> constexpr uint32_t GetSortOffset(uint32_t index) { return GetSortLen<T>(index); }

// Scores need no packing on these chips.
template <class T>
void Concat(LocalTensor<T>& packed, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t)
{
    packed = src;
}

template <class T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
            int32_t repeats, KL_SITE)
{
    kl::tensor::sort_records("Sort32", dst, scores, indices, 32 * repeats, 32, {}, site);
}

template <class T, bool isFullSort>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
          const LocalTensor<T>& scratch, int32_t repeats, KL_SITE)
{
    kl::tensor::sort_records("Sort", dst, scores, indices, 32 * repeats, isFullSort ? 32 * repeats : 32, scratch.ub,
                             site);
}

template <class T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const MrgSort4Info& info, KL_SITE)
{
    kl::tensor::merge_records(dst, {lists.src1, lists.src2, lists.src3, lists.src4}, info, site);
}

template <class T, bool stopsEarly = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const uint16_t lengths[4], uint32_t taken[4],
             uint16_t validBit, int32_t repeats, KL_SITE)
{
    MrgSort(dst, lists, MrgSort4Info(lengths, stopsEarly, validBit, repeats), site);
    for (int i = 0; stopsEarly && i < 4; i++) taken[i] = kl::tensor::merged_counts()[i];
}

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth)
{
    const uint16_t* counts = kl::tensor::merged_counts();
    first = counts[0], second = counts[1], third = counts[2], fourth = counts[3];
}

template <class T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& sorted,
             int32_t repeats, KL_SITE)
{
    kl::tensor::split_records(scores, indices, sorted, 32 * repeats, site);
}

// Each form is declared with and without a scratch tensor.
#define KL_SORT_VALUES(...) \
    template <class T, bool isReuseSource = false, const SortConfig& config = DEFAULT_SORT_CONFIG> \
    void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& src, __VA_ARGS__, KL_SITE) \
    { \
        kl::tensor::sort_values(dst, {}, src, {}, count, config.isDescend, site); \
    } \
    template <class T, bool isReuseSource = false, const SortConfig& config = DEFAULT_SORT_CONFIG> \
    void Sort(const LocalTensor<T>& dst, const LocalTensor<uint32_t>& order, const LocalTensor<T>& src, __VA_ARGS__, \
              KL_SITE) \
    { \
        kl::tensor::sort_values(dst, order, src, {}, count, config.isDescend, site); \
    } \
    template <class T, class U, bool isReuseSource = false, const SortConfig& config = DEFAULT_SORT_CONFIG> \
    void Sort(const LocalTensor<T>& dst, const LocalTensor<U>& order, const LocalTensor<T>& src, \
              const LocalTensor<U>& indices, __VA_ARGS__, KL_SITE) \
    { \
        kl::tensor::sort_values(dst, order, src, indices, count, config.isDescend, site); \
    }
KL_SORT_VALUES(uint32_t count)
KL_SORT_VALUES(const LocalTensor<uint8_t>&, uint32_t count)
#undef KL_SORT_VALUES

#define KL_TOP_K(given, ...) \
    template <class T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false, \
              TopKMode mode = TopKMode::TOPK_NORMAL, const TopKConfig& config = defaultTopKConfig> \
    void TopK(const LocalTensor<T>& values, const LocalTensor<int32_t>& indices, const LocalTensor<T>& src, \
              const LocalTensor<int32_t>& srcIndices, const LocalTensor<bool>& finished, __VA_ARGS__ int32_t k, \
              const TopkTiling&, const TopKInfo& shape, bool isLargest = true, KL_SITE) \
    { \
        const kl::tensor::Operand none; \
        const bool largest = config.order == TopKOrder::UNSET ? isLargest : config.order == TopKOrder::LARGEST; \
        kl::tensor::top_k({values, indices, src, isInitIndex ? srcIndices : none, isHasfinish ? finished : none, k, \
                           shape, largest, mode == TopKMode::TOPK_NSMALL, given}, \
                          site); \
    }
KL_TOP_K({}, )
KL_TOP_K(scratch.ub, const LocalTensor<uint8_t>& scratch, )
#undef KL_TOP_K

}  // namespace AscendC
