// The high-level softmax functions. They work row by row in float.
#pragma once

#include "kernlint/api_tiling.h"
#include "math.h"

namespace AscendC {

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };
struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG{};

constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t, uint32_t, uint32_t,
                                                 bool = false, bool = false, bool = false, bool = false)
{
    return {shape.srcM, shape.srcK, shape.srcM * shape.srcK};
}

}  // namespace AscendC

namespace kl::tensor {

// Unlike a tensor it cannot be written `{}`, so that tiling data can.
struct GivenScratch {
    GivenScratch(const Scratch& tensor) : ub(tensor.ub) {}

    UbRef ub;
};

struct SoftmaxRows {
    AscendC::SoftMaxShapeInfo shape;  // if it is empty, the source's own ShapeInfo counts
    const AscendC::ShapeInfo& of_source;
    UbRef scratch;
    bool fractal = false;
    AscendC::SoftmaxConfig config;
};

// Either may be absent. Each has one block for a row, or one element if the configuration says so.
struct SoftmaxTotals {
    Operand sums, maxima;
};

void softmax(bool logarithm, const Operand& dst, const SoftmaxTotals& found, const Operand& src,
             const SoftmaxRows& rows, Site site);
void simple_softmax(const Operand& dst, const SoftmaxTotals& given, const Operand& src, const SoftmaxRows& rows,
                    Site site);
// Leaves out the division. If there are `earlier` totals, they are merged in and `rescaling` gets their factor.
void flash_softmax(const Operand& dst, const SoftmaxTotals& found, const Operand& src, const Operand& rescaling,
                   const SoftmaxTotals& earlier, const SoftmaxRows& rows, Site site);
void softmax_gradient(const Operand& dst, const Operand& gradient, const Operand& src, bool only_sums,
                      const SoftmaxRows& rows, Site site);
// Fills each row whose maximum has the bits `from`. Returns whether there was one.
bool replace_rows(const Operand& results, const Operand& maxima, uint32_t from, const Operand& to,
                  const SoftmaxRows& rows, Site site);

}  // namespace kl::tensor

namespace AscendC {

#define KL_OPTIONS \
    bool isReuseSource = false, bool isBasicBlock = false, bool isDataFormatNZ = false, \
         const SoftmaxConfig &config = SOFTMAX_DEFAULT_CFG
// Declared with and without a scratch tensor, which is the second argument.
#define KL_SOFTMAXES(given, ...) \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false, \
              const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG> \
    void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, __VA_ARGS__ const SoftMaxTiling&, \
                 const SoftMaxShapeInfo& shape = {}, KL_SITE) \
    { \
        kl::tensor::softmax(false, dst, {}, src, {shape, src.shapeInfo_, given, false, config}, site); \
    } \
    template <class T, KL_OPTIONS, class U> \
    void SoftMax(const LocalTensor<T>& dst, const LocalTensor<U>& sums, const LocalTensor<U>& maxima, \
                 const LocalTensor<T>& src, __VA_ARGS__ const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}, \
                 KL_SITE) \
    { \
        kl::tensor::softmax(false, dst, {sums, maxima}, src, {shape, src.shapeInfo_, given, isDataFormatNZ, config}, \
                            site); \
    } \
    template <class T, bool isReuseSource = false, bool isDataFormatNZ = false> \
    void LogSoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& sums, const LocalTensor<T>& maxima, \
                    const LocalTensor<T>& src, __VA_ARGS__ const LogSoftMaxTiling&, \
                    const SoftMaxShapeInfo& shape = {}, KL_SITE) \
    { \
        kl::tensor::softmax(true, dst, {sums, maxima}, src, {shape, src.shapeInfo_, given, isDataFormatNZ}, site); \
    } \
    template <class T, KL_OPTIONS, class U> \
    void SimpleSoftMax(const LocalTensor<T>& dst, const LocalTensor<U>& sums, const LocalTensor<U>& maxima, \
                       const LocalTensor<T>& src, __VA_ARGS__ const SoftMaxTiling&, \
                       const SoftMaxShapeInfo& shape = {}, KL_SITE) \
    { \
        kl::tensor::simple_softmax(dst, {sums, maxima}, src, {shape, src.shapeInfo_, given, isDataFormatNZ, config}, \
                                   site); \
    } \
    template <class T, bool isUpdate = false, KL_OPTIONS, class U> \
    void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<U>& sums, const LocalTensor<U>& maxima, \
                        const LocalTensor<T>& src, const LocalTensor<T>& rescaling, const LocalTensor<U>& earlierSums, \
                        const LocalTensor<U>& earlierMaxima, __VA_ARGS__ const SoftMaxTiling&, \
                        const SoftMaxShapeInfo& shape = {}, KL_SITE) \
    { \
        using Totals = kl::tensor::SoftmaxTotals; \
        kl::tensor::flash_softmax(dst, {sums, maxima}, src, rescaling, \
                                  isUpdate ? Totals{earlierSums, earlierMaxima} : Totals{}, \
                                  {shape, src.shapeInfo_, given, isDataFormatNZ, config}, site); \
    } \
    template <class T, bool isReuseSource = false, bool isDataFormatNZ = false> \
    void SoftmaxGrad(const LocalTensor<T>& dst, const LocalTensor<T>& gradient, const LocalTensor<T>& src, \
                     __VA_ARGS__ const SoftMaxTiling&, bool isFront = false, const SoftMaxShapeInfo& shape = {}, \
                     KL_SITE) \
    { \
        kl::tensor::softmax_gradient(dst, gradient, src, isFront, {shape, src.shapeInfo_, given, isDataFormatNZ}, \
                                     site); \
    } \
    template <class T, bool isBasicBlock = false, bool isDataFormatNZ = false> \
    void SoftmaxGradFront(const LocalTensor<T>& dst, const LocalTensor<T>& gradient, const LocalTensor<T>& src, \
                          __VA_ARGS__ const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}, KL_SITE) \
    { \
        kl::tensor::softmax_gradient(dst, gradient, src, true, {shape, src.shapeInfo_, given, isDataFormatNZ}, site); \
    }
KL_SOFTMAXES({}, )
KL_SOFTMAXES(scratch.ub, kl::tensor::GivenScratch scratch, )
#undef KL_SOFTMAXES
#undef KL_OPTIONS

template <class T, class U, bool isDataFormatNZ = false, uint8_t stepSizeMode = 0>
bool AdjustSoftMaxRes(const LocalTensor<T>& results, const LocalTensor<U>& maxima, uint32_t from, PrimT<T> to,
                      const SoftMaxShapeInfo& shape, KL_SITE)
{
    const SoftmaxConfig config{true, 0, 0,
                               stepSizeMode ? SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC : SoftmaxMode::SOFTMAX_NORMAL};
    return kl::tensor::replace_rows(results, maxima, from, kl::tensor::operand<T>(to),
                                    {shape, results.shapeInfo_, {}, isDataFormatNZ, config}, site);
}

}  // namespace AscendC
