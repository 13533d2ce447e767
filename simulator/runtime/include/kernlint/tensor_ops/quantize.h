// Quantisation and its inverses: a scale and an offset for the tensor, or for each row, column or group.
#pragma once

#include "math.h"

namespace AscendC {

enum class QuantizePolicy : int32_t { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP };
using DequantizePolicy = QuantizePolicy;
using AntiQuantizePolicy = QuantizePolicy;

struct QuantizeConfig {
    QuantizePolicy policy;
    bool hasOffset;
    RoundMode roundMode = RoundMode::CAST_RINT;
    int32_t kDim = 1;
};
struct DequantizeConfig {
    QuantizePolicy policy;
    bool hasOffset = false;
    int32_t kDim = 1;
};
using AntiQuantizeConfig = DequantizeConfig;

struct QuantizeParams {
    uint32_t m, n, groupSize = 0;
};
using DequantizeParams = QuantizeParams;
using AntiQuantizeParams = QuantizeParams;

// Counts that are known when compiling. They repeat the call's arguments.
struct AscendQuantConfig {
    uint32_t calcCount = 0, offsetCount = 0, scaleCount = 0, workLocalSize = 0;
};
inline constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG{};

enum class DeQuantMode : uint8_t { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };
struct DequantParams {
    uint32_t m, n, calCount;
};
struct AntiQuantShapeInfo {
    uint32_t offsetHeight = 0, offsetWidth = 0, scaleHeight = 0, scaleWidth = 0;
};

}  // namespace AscendC

namespace kl::tensor {

// `scale` and `offset` are tensors or scalars. `offset` may be absent.
struct Rescaling {
    Operand dst, src, scale, offset;
};

// A scalar keeps its own type.
template <class Value>
Operand factor(const Value& value)
{
    return operand<Value>(value);
}

// dst = src * scale + offset
void quantize(const Rescaling& job, const AscendC::QuantizeConfig& config, AscendC::QuantizeParams shape, Site site);
void quantize_channels(const Rescaling& job, uint32_t channels, uint32_t count, Site site);
// dst = (src + offset) * scale
void dequantize(const char* name, const Rescaling& job, const AscendC::DequantizeConfig& config,
                AscendC::QuantizeParams shape, Site site);
void dequantize_rows(const Rescaling& job, AscendC::DequantParams shape, AscendC::DeQuantMode mode, Site site);
// `k` is the length of the axis along which elements share a scale: the last if `transposed`.
void dequantize_weights(const Rescaling& job, bool transposed, uint32_t k, AscendC::AntiQuantShapeInfo shape,
                        const AscendC::ShapeInfo& of_scale, Site site);

}  // namespace kl::tensor

namespace AscendC {

#define KL_TENSORS const LocalTensor<To>&dst, const LocalTensor<From>&src
// The first argument is the scratch tensor, if there is one; the rest are the template's parameters.
#define KL_ASCEND_QUANT(scratch, ...) \
    template <__VA_ARGS__> \
    void AscendQuant(KL_TENSORS, scratch() float scale, float offset, uint32_t count = ~0u, KL_SITE) \
    { \
        count = count == ~0u ? src.GetSize() : count; \
        kl::tensor::quantize_channels({dst, src, kl::tensor::factor(scale), kl::tensor::factor(offset)}, count, count, \
                                      site); \
    } \
    template <__VA_ARGS__> \
    void AscendQuant(KL_TENSORS, scratch() const LocalTensor<From>& scale, PrimT<From> offset, uint32_t channels, \
                     uint32_t count, KL_SITE) \
    { \
        kl::tensor::quantize_channels({dst, src, scale, kl::tensor::factor(offset)}, channels, count, site); \
    } \
    template <__VA_ARGS__> \
    void AscendQuant(KL_TENSORS, scratch() const LocalTensor<From>& scale, const LocalTensor<From>& offset, \
                     uint32_t channels, uint32_t, uint32_t count, KL_SITE) \
    { \
        kl::tensor::quantize_channels({dst, src, scale, offset}, channels, count, site); \
    } \
    template <__VA_ARGS__, class Offset> \
    void AscendQuant(KL_TENSORS, scratch() const LocalTensor<From>& scale, const Offset& offset, KL_SITE) \
    { \
        kl::tensor::quantize_channels({dst, src, scale, kl::tensor::operand<From>(offset)}, scale.GetSize(), \
                                      src.GetSize(), site); \
    }

#define KL_QUANTIZATIONS(scratch) \
    KL_ASCEND_QUANT(scratch, class From, bool isReuseSource = false, \
                    const AscendQuantConfig& = ASCEND_QUANT_DEFAULT_CFG, class To) \
    KL_ASCEND_QUANT(scratch, class Result, class Source, bool isReuseSource = false, class To, class From) \
    template <const QuantizeConfig& config, class To, class From, class Scale, class Offset> \
    void Quantize(KL_TENSORS, scratch() const Scale& scale, const Offset& offset, const QuantizeParams& shape, \
                  KL_SITE) \
    { \
        kl::tensor::quantize({dst, src, kl::tensor::factor(scale), kl::tensor::factor(offset)}, config, shape, site); \
    } \
    template <const DequantizeConfig& config, class To, class From, class Scale, class Offset> \
    void Dequantize(KL_TENSORS, const Scale& scale, const Offset&, scratch() const QuantizeParams& shape, KL_SITE) \
    { \
        kl::tensor::dequantize("Dequantize", {dst, src, kl::tensor::factor(scale)}, config, shape, site); \
    } \
    template <const DequantizeConfig& config, class To, class From, class Scale, class Offset> \
    void AntiQuantize(KL_TENSORS, const Scale& scale, const Offset& offset, scratch() const QuantizeParams& shape, \
                      KL_SITE) \
    { \
        kl::tensor::dequantize("AntiQuantize", {dst, src, kl::tensor::factor(scale), kl::tensor::factor(offset)}, \
                               config, shape, site); \
    } \
    template <class To, class = void, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW, class From, \
              class Scale> \
    void AscendDequant(KL_TENSORS, const Scale& scale, scratch() DequantParams shape, KL_SITE) \
    { \
        kl::tensor::dequantize_rows({dst, src, kl::tensor::factor(scale)}, shape, mode, site); \
    } \
    template <class To, class Scale, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW, class From> \
    void AscendDequant(KL_TENSORS, const LocalTensor<Scale>& scale, scratch() uint32_t count = ~0u, KL_SITE) \
    { \
        kl::tensor::dequantize_rows({dst, src, scale}, {1, count == ~0u ? src.GetSize() : count, scale.GetSize()}, \
                                    mode, site); \
    } \
    template <class From, class To, bool isTranspose> \
    void AscendAntiQuant(KL_TENSORS, const LocalTensor<To>& offset, const LocalTensor<To>& scale, \
                         scratch() uint32_t k, const AntiQuantShapeInfo& shape = {}, KL_SITE) \
    { \
        kl::tensor::dequantize_weights({dst, src, scale, offset}, isTranspose, k, shape, scale.shapeInfo_, site); \
    } \
    template <class From, class To, bool isTranspose> \
    void AscendAntiQuant(KL_TENSORS, PrimT<To> offset, PrimT<To> scale, scratch() uint32_t k, \
                         const AntiQuantShapeInfo& shape = {}, KL_SITE) \
    { \
        kl::tensor::dequantize_weights({dst, src, kl::tensor::factor(scale), kl::tensor::factor(offset)}, isTranspose, \
                                       k, shape, {}, site); \
    }
#define KL_NO_SCRATCH()
#define KL_SCRATCH() const kl::tensor::Scratch&,
KL_QUANTIZATIONS(KL_NO_SCRATCH)
KL_QUANTIZATIONS(KL_SCRATCH)
#undef KL_SCRATCH
#undef KL_NO_SCRATCH
#undef KL_QUANTIZATIONS
#undef KL_ASCEND_QUANT
#undef KL_TENSORS

template <class From, class To, bool isTranspose>
void AscendAntiQuant(const LocalTensor<To>& dst, const LocalTensor<From>& src, const LocalTensor<To>& scale,
                     const kl::tensor::Scratch&, uint32_t k, const AntiQuantShapeInfo& shape = {}, KL_SITE)
{
    kl::tensor::dequantize_weights({dst, src, scale}, isTranspose, k, shape, scale.shapeInfo_, site);
}

template <class From, class To, bool isTranspose>
void AscendAntiQuant(const LocalTensor<To>& dst, const LocalTensor<From>& src, PrimT<To> scale,
                     const kl::tensor::Scratch&, uint32_t k, const AntiQuantShapeInfo& shape = {}, KL_SITE)
{
    kl::tensor::dequantize_weights({dst, src, kl::tensor::factor(scale)}, isTranspose, k, shape, {}, site);
}

}  // namespace AscendC
