// The high-level normalisation functions. They work row by row in float.
#pragma once

#include "kernlint/api_tiling.h"
#include "math.h"
#include "reduce.h"

namespace AscendC {

enum class ReducePattern { AR, RA };

struct NormalizePara {
    uint32_t aLength, rLength, rLengthWithPadding;
};
using LayerNormPara = NormalizePara;
struct WelfordUpdateParam {
    uint32_t rnLength, abLength, abComputeLength;
    float nRec;
};
struct WelfordFinalizePara {
    uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
    float abRec, rRec, rRecWithCorrection;
};

struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};
struct LayerNormConfig {
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true;
};
struct WelfordUpdateConfig {
    bool isInplace = false;
};
struct WelfordFinalizeConfig {
    bool isCorrection = false;
};
inline constexpr NormalizeConfig NLCFG_NORM{}, NLCFG_NOBETA{{}, -1, true, false}, NLCFG_NOGAMMA{{}, -1, false, true},
    NLCFG_NOOPT{{}, -1, true, true};
inline constexpr LayerNormConfig LNCFG_NORM{};
inline constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG{};
inline constexpr WelfordFinalizeConfig WFFINALIZE_DEFAULT_CFG{};

}  // namespace AscendC

namespace kl::tensor {

struct Moments {
    Operand mean, variance;
};

// An absent tensor is left out of the formula, or is not written.
struct Normalization {
    Operand dst, src, gamma, beta;
    Moments given;  // if absent, they are computed from `src`
    Moments found;
    Operand rstd;
    float epsilon;
    AscendC::NormalizePara shape;
    bool centres = true;
    Operand addend;  // if present, the input is src * weight + addend
    float weight = 1;
};

inline Operand unless(bool absent, const Operand& operand) { return absent ? Operand() : operand; }

void normalize(const char* name, const Normalization& job, const UbRef& scratch, Site site);
void normalize_groups(const Normalization& job, const GroupNormTiling& shape, const UbRef& scratch, Site site);
void weight_gradients(const Operand& of_gamma, const Operand& of_beta, const Operand& normalized,
                      const Operand& gradient, AscendC::NormalizePara shape, Site site);
void welford_update(const Moments& out, const Moments& in, const Operand& src, AscendC::WelfordUpdateParam shape,
                    bool copies_rest, Site site);
void welford_finalize(const Moments& out, const Moments& in, const Operand& counts, AscendC::WelfordFinalizePara shape,
                      bool corrected, Site site);

}  // namespace kl::tensor

namespace AscendC {

// Declared with and without a scratch tensor, which is the second argument.
#define KL_NORMALIZATIONS(given, ...) \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false> \
    void DeepNorm(const LocalTensor<T>& dst, const LocalTensor<T>& mean, const LocalTensor<T>& variance, \
                  const LocalTensor<T>& src, const LocalTensor<T>& sublayer, const LocalTensor<T>& beta, \
                  const LocalTensor<T>& gamma, __VA_ARGS__ PrimT<T> alpha, PrimT<T> epsilon, \
                  const DeepNormTiling& tiling, KL_SITE) \
    { \
        const NormalizePara shape{tiling.bLength * tiling.sLength, tiling.originalHLength, tiling.hLength}; \
        kl::tensor::normalize( \
            "DeepNorm", {dst, src, gamma, beta, {}, {mean, variance}, {}, epsilon, shape, true, sublayer, alpha}, \
            given, site); \
    } \
    template <class T, bool isReuseSource = false> \
    void LayerNormGradBeta(const LocalTensor<T>& ofGamma, const LocalTensor<T>& ofBeta, \
                           const LocalTensor<T>& normalized, const LocalTensor<T>& gradient, \
                           __VA_ARGS__ const LayerNormGradBetaTiling& tiling, KL_SITE) \
    { \
        const NormalizePara shape{tiling.bLength * tiling.sLength, tiling.originalHLength, tiling.hLength}; \
        kl::tensor::weight_gradients(ofGamma, ofBeta, normalized, gradient, shape, site); \
    } \
    template <class T, bool isBasicBlock = false> \
    void RmsNorm(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gamma, \
                 __VA_ARGS__ PrimT<T> epsilon, const RmsNormTiling& tiling, KL_SITE) \
    { \
        const NormalizePara shape{tiling.bLength * tiling.sLength, tiling.originalHLength, tiling.hLength}; \
        kl::tensor::normalize("RmsNorm", {dst, src, gamma, {}, {}, {}, {}, epsilon, shape, false}, given, site); \
    } \
    template <class T, bool isReuseSource = false, class Tiling, class = decltype(Tiling::hLength)> \
    void LayerNorm(const LocalTensor<T>& dst, const LocalTensor<T>& mean, const LocalTensor<T>& variance, \
                   const LocalTensor<T>& src, const LocalTensor<T>& gamma, const LocalTensor<T>& beta, \
                   __VA_ARGS__ PrimT<T> epsilon, const Tiling& tiling, KL_SITE) \
    { \
        const NormalizePara shape{tiling.bLength * tiling.sLength, tiling.originalHLength, tiling.hLength}; \
        kl::tensor::normalize("LayerNorm", {dst, src, gamma, beta, {}, {mean, variance}, {}, epsilon, shape}, given, \
                              site); \
    } \
    template <class T, bool isReuseSource = false> \
    void GroupNorm(const LocalTensor<T>& dst, const LocalTensor<T>& mean, const LocalTensor<T>& variance, \
                   const LocalTensor<T>& src, const LocalTensor<T>& gamma, const LocalTensor<T>& beta, \
                   __VA_ARGS__ PrimT<T> epsilon, const GroupNormTiling& tiling, KL_SITE) \
    { \
        kl::tensor::normalize_groups({dst, src, gamma, beta, {}, {mean, variance}, {}, epsilon}, tiling, given, site); \
    } \
    template <class U, class T, bool isReuseSource = false, const NormalizeConfig& config = NLCFG_NORM> \
    void Normalize(const LocalTensor<T>& dst, const LocalTensor<float>& rstd, const LocalTensor<float>& mean, \
                   const LocalTensor<float>& variance, const LocalTensor<T>& src, const LocalTensor<U>& gamma, \
                   const LocalTensor<U>& beta, __VA_ARGS__ float epsilon, const NormalizePara& shape, KL_SITE) \
    { \
        using kl::tensor::unless; \
        kl::tensor::normalize("Normalize", \
                              {dst, \
                               src, \
                               unless(config.isNoGamma, gamma), \
                               unless(config.isNoBeta, beta), \
                               {mean, variance}, \
                               {}, \
                               unless(config.isOnlyOutput, rstd), \
                               epsilon, \
                               shape}, \
                              given, site); \
    } \
    template <class U, class T, bool isReuseSource = false, const LayerNormConfig& config = LNCFG_NORM> \
    void LayerNorm(const LocalTensor<T>& dst, const LocalTensor<float>& mean, const LocalTensor<float>& spread, \
                   const LocalTensor<T>& src, const LocalTensor<U>& gamma, const LocalTensor<U>& beta, float epsilon, \
                   __VA_ARGS__ const LayerNormPara& shape, const LayerNormSeparateTiling&, KL_SITE) \
    { \
        using kl::tensor::unless; \
        const kl::tensor::Moments found{unless(config.isOnlyOutput, mean), \
                                        unless(config.isOnlyOutput || config.isOutputRstd, spread)}; \
        kl::tensor::normalize("LayerNorm", \
                              {dst, \
                               src, \
                               unless(config.isNoGamma, gamma), \
                               unless(config.isNoBeta, beta), \
                               {}, \
                               found, \
                               unless(config.isOnlyOutput || !config.isOutputRstd, spread), \
                               epsilon, \
                               shape}, \
                              given, site); \
    } \
    template <class T, class U, bool isReuseSource = false, const WelfordUpdateConfig& config = WFUPDATE_DEFAULT_CFG> \
    void WelfordUpdate(const LocalTensor<U>& newMean, const LocalTensor<U>& newSquares, const LocalTensor<U>& mean, \
                       const LocalTensor<U>& squares, const LocalTensor<T>& src, \
                       __VA_ARGS__ const WelfordUpdateParam& shape, KL_SITE) \
    { \
        kl::tensor::welford_update({newMean, newSquares}, {mean, squares}, src, shape, config.isInplace, site); \
    } \
    template <bool isReuseSource = false, const WelfordFinalizeConfig& config = WFFINALIZE_DEFAULT_CFG> \
    void WelfordFinalize(const LocalTensor<float>& mean, const LocalTensor<float>& variance, \
                         const LocalTensor<float>& means, const LocalTensor<float>& squares, \
                         __VA_ARGS__ const WelfordFinalizePara& shape, KL_SITE) \
    { \
        kl::tensor::welford_finalize({mean, variance}, {means, squares}, {}, shape, config.isCorrection, site); \
    } \
    template <bool isReuseSource = false, const WelfordFinalizeConfig& config = WFFINALIZE_DEFAULT_CFG> \
    void WelfordFinalize(const LocalTensor<float>& mean, const LocalTensor<float>& variance, \
                         const LocalTensor<float>& means, const LocalTensor<float>& squares, \
                         const LocalTensor<int32_t>& counts, __VA_ARGS__ const WelfordFinalizePara& shape, KL_SITE) \
    { \
        kl::tensor::welford_finalize({mean, variance}, {means, squares}, counts, shape, config.isCorrection, site); \
    }
KL_NORMALIZATIONS({}, )
KL_NORMALIZATIONS(scratch.ub, const kl::tensor::Scratch& scratch, )
#undef KL_NORMALIZATIONS

}  // namespace AscendC
