// Stands in for the Matmul API. It is not precompiled: its global names exist only for programs that include it.
#pragma once
#include "kernlint/matmul/engine.h"
#include "kernlint/matmul/helpers.h"

namespace AscendC {

template <TPosition position, CubeFormat form, typename Element, bool transposes = false,
          LayoutMode batchLayout = LayoutMode::NONE, bool isShared = false, TPosition source = TPosition::GM>
struct MatmulType {
    using T = Element;
    static constexpr TPosition pos = position, srcPos = source;
    static constexpr CubeFormat format = form, scaleFormat = form;
    static constexpr bool isTrans = transposes, ibShare = isShared;
    static constexpr LayoutMode layout = batchLayout;
};

template <TPosition position, TPosition indexAt, CubeFormat form, typename Element, bool transposes = false,
          LayoutMode batchLayout = LayoutMode::NONE, bool isShared = false>
struct SparseMatmulType : MatmulType<position, form, Element, transposes, batchLayout, isShared> {
    static constexpr TPosition indexPosition = indexAt;
};

template <TPosition position, TPosition scaleAt, CubeFormat form, typename Element, bool transposes = false,
          TPosition source = TPosition::GM, CubeFormat scaleForm = form, bool transposesScale = transposes,
          TPosition scaleSource = source>
struct MatmulTypeWithScale : MatmulType<position, form, Element, transposes, LayoutMode::NONE, false, source> {
    static constexpr TPosition scalePosition = scaleAt, srcScalePos = scaleSource;
    static constexpr CubeFormat scaleFormat = scaleForm;
    static constexpr bool isScaleTrans = transposesScale;
};

template <kl::matmul::Storer store = nullptr, kl::matmul::Loader loadA = nullptr, kl::matmul::Loader loadB = nullptr>
struct MatmulCallBackFunc {
    static constexpr kl::matmul::Storer DataCopyOutPtr = store;
    static constexpr kl::matmul::Loader CopyA1Ptr = loadA, CopyB1Ptr = loadB;
};

namespace Impl::Detail {

#define KL_POLICY(Name, policy) \
    template <const auto& config, typename...> \
    struct Name { \
        using KlSelf = Name; \
        static constexpr auto kPolicy = kl::matmul::Policy::policy; \
    };
KL_POLICY(MatmulPolicy, Plain)
KL_POLICY(MatmulWithScalePolicy, Plain)
KL_POLICY(NBuffer33MatmulPolicy, Plain)
KL_POLICY(TrianUpperMatmulPolicy, Upper)
KL_POLICY(TrianLowerMatmulPolicy, Lower)
KL_POLICY(SplitMMatmulPolicy, SplitM)
KL_POLICY(SplitNMatmulPolicy, SplitN)
#undef KL_POLICY

}  // namespace Impl::Detail
}  // namespace AscendC

#define MATMUL_POLICY_TEMPLATE_OF(NAME) template <const auto&, typename...> class NAME
#define MATMUL_POLICY_DEFAULT_OF(DEFAULT) MATMUL_POLICY_TEMPLATE_OF(MATMUL_POLICY) = AscendC::Impl::Detail::DEFAULT

namespace kl::matmul {

template <class M>
constexpr Matrix kMatrix = {M::pos,        M::format,  type_of<AscendC::PrimT<typename M::T>>,
                            M::layout,     M::ibShare, MemoryOf(M::srcPos) == AscendC::Hardware::UB,
                            M::scaleFormat};

constexpr MatmulApiStaticTiling Fixed(const MatmulApiStaticTiling& tiling) { return tiling; }
constexpr MatmulApiStaticTiling Fixed(const MatmulConfig& config)
{
    MatmulApiStaticTiling tiling;
    tiling.cfg = config;
    return tiling;
}

}  // namespace kl::matmul

namespace AscendC {

template <class A, class B, class C, class Bias = C, const auto& config = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>, MATMUL_POLICY_DEFAULT_OF(MatmulPolicy)>
class MatmulImpl : public kl::matmul::Engine {
    using Input = kl::matmul::Input;
    using Place = kl::matmul::Place;
    using Result = typename C::T;
    using Policy = MATMUL_POLICY<config, MatmulImpl, A, B, C, Bias>;

    static const kl::matmul::Kind& Describe()
    {
        using namespace kl::matmul;
        constexpr auto policy =
            std::is_same_v<Policy, typename Policy::KlSelf> ? Policy::kPolicy : kl::matmul::Policy::Own;
        static const Kind kind{kMatrix<A>,           kMatrix<B>,           kMatrix<C>,
                               kMatrix<Bias>,        Fixed(config),        policy,
                               Callbacks::CopyA1Ptr, Callbacks::CopyB1Ptr, Callbacks::DataCopyOutPtr,
                               __NPU_ARCH__};
        return kind;
    }
    static GlobalTensor<Result> At(void* address)
    {
        GlobalTensor<Result> tensor;
        tensor.SetGlobalBuffer(static_cast<Result*>(address));
        return tensor;
    }

public:
    using AType = A;
    using BType = B;
    using CType = C;
    using BiasType = Bias;
    using CallBack = Callbacks;

    MatmulImpl() : Engine(Describe()) {}
    void Init(const TCubeTiling* tiling, TPipe* = nullptr, KL_SITE) { kl::UsesCubeUnit(), Start(tiling, site); }

#define KL_INPUT(Name, input, Element, transposed) \
    void Name(const GlobalTensor<Element>& tensor, bool isTransposed = transposed, KL_SITE) \
    { \
        Set(Input::input, tensor, isTransposed, site); \
    } \
    void Name(const LocalTensor<Element>& tensor, bool isTransposed = transposed, KL_SITE) \
    { \
        Set(Input::input, tensor, isTransposed, site); \
    }
    KL_INPUT(SetTensorA, A, typename A::T, false)
    KL_INPUT(SetTensorB, B, typename B::T, false)
    KL_INPUT(SetBias, Bias, typename Bias::T, false)
    KL_INPUT(SetTensorScaleA, ScaleA, fp8_e8m0_t, false)
    KL_INPUT(SetTensorScaleB, ScaleB, fp8_e8m0_t, true)
    KL_INPUT(SetSparseIndex, SparseIndex, uint8_t, false)
    KL_INPUT(SetQuantVector, Quant, uint64_t, false)
#undef KL_INPUT
    void SetTensorA(typename A::T value) { Fill(Input::A, kl::Scalar::of(value)); }
    void SetTensorB(typename B::T value) { Fill(Input::B, kl::Scalar::of(value)); }
    template <typename T>
    void SetSelfDefineData(const T& data, KL_SITE)
    {
        if constexpr (std::is_convertible_v<T, uint64_t>) return SetUserData(data);
        kl::NotSimulated("a structure in SetSelfDefineData", site);
    }
    template <typename T>
    void SetWorkspace(const GlobalTensor<T>& tensor)
    {
        UseWorkspace(tensor.GetPhyAddr());
    }
    void SetWorkspace(const void* address, int) { UseWorkspace(address); }
    // Scratch space for converting formats, which only older chips and rare layouts use.
    void SetLocalWorkspace(const LocalTensor<uint8_t>&) {}

    template <bool sync = true>
    bool Iterate(bool accumulates = false, KL_SITE)
    {
        return Next(sync, accumulates, nullptr, site);
    }
    template <bool sync = true, typename T>
    bool Iterate(bool accumulates, const LocalTensor<T>& sums, KL_SITE)
    {
        return Next(sync, accumulates, &sums.ub, site);
    }
    template <bool sync = true>
    void IterateAll(const Place& to, uint8_t atomic = 0, bool isSequential = false, bool waitsLater = false,
                    bool isFake = false, KL_SITE)
    {
        All({to, atomic, isSequential}, kl::matmul::WaitsOf(sync, waitsLater), isFake, site);
    }

    template <bool sync = true>
    void GetTensorC(const Place& to, uint8_t atomic = 0, bool isSequential = false, KL_SITE)
    {
        Fetch({to, atomic, isSequential}, sync, site);
    }
    template <bool sync = true>
    void GetTensorC(const GlobalTensor<Result>& to, const LocalTensor<Result>& copy, uint8_t atomic = 0,
                    bool isSequential = false, KL_SITE)
    {
        FetchTwice({to, atomic, isSequential}, copy.ub, site);
    }
    template <bool sync = true>
    GlobalTensor<Result> GetTensorC(uint8_t = 0, bool = false, KL_SITE)
    {
        return At(FetchAddress(site));
    }
    void AsyncGetTensorC(const LocalTensor<Result>& to, KL_SITE) { FetchQuietly(to.ub, site); }

    template <bool sync = true, bool waitsLater = false>
    void IterateBatch(const Place& to, uint32_t second, uint32_t third, bool isSequential, uint32_t strideA = 0,
                      uint32_t strideB = 0, uint32_t = 0, bool accumulates = false, uint8_t atomic = 0, KL_SITE)
    {
        Batch(to, kl::matmul::WaitsOf(sync, waitsLater), second, third, isSequential,
              {0, 0, strideA, strideB, accumulates}, atomic, site);
    }
    template <bool sync = true, bool waitsLater = false>
    void IterateNBatch(uint32_t times, uint32_t batchA, uint32_t batchB, bool, uint32_t strideA = 0,
                       uint32_t strideB = 0, uint32_t = 0, bool accumulates = false, uint8_t atomic = 0, KL_SITE)
    {
        RepeatBatches(times, {batchA, batchB, strideA, strideB, accumulates}, atomic,
                      kl::matmul::WaitsOf(sync, waitsLater), site);
    }
#define KL_BATCH_RESULT(Name) \
    template <bool sync = true> \
    GlobalTensor<Result> Name(uint32_t, uint32_t, bool = false, KL_SITE) \
    { \
        return At(FetchBatches(nullptr, site)); \
    } \
    template <bool sync = true> \
    void Name(const LocalTensor<Result>& to, uint32_t, uint32_t, bool = false, KL_SITE) \
    { \
        FetchBatches(&to.ub, site); \
    }
    KL_BATCH_RESULT(GetBatchTensorC)
    KL_BATCH_RESULT(GetBatchC)
#undef KL_BATCH_RESULT
};

// On a device this one sends its work to the cube core. Here either does, once it is registered on a vector core.
template <class A, class B, class C, class Bias = C, const auto& config = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>, MATMUL_POLICY_DEFAULT_OF(MatmulPolicy)>
using Matmul = MatmulImpl<A, B, C, Bias, config, Callbacks, MATMUL_POLICY>;

}  // namespace AscendC

namespace kl::matmul {

template <class Object>
bool Register(bool isCubeOnly, int number, Site site, Object& object)
{
    UsesCubeUnit();
    return object.Enlist(isCubeOnly, number, site);
}
template <class Object, class... Rest>
bool Register(bool isCubeOnly, int number, Site site, Object& object, const void* tiling, Rest&&... rest)
{
    object.Init(static_cast<const TCubeTiling*>(tiling), nullptr, site);
    if constexpr (sizeof...(rest) > 0) Register(isCubeOnly, number + 1, site, rest...);
    return Register(isCubeOnly, number, site, object);
}

}  // namespace kl::matmul

// A program may define ASCENDC_CUBE_ONLY after another file has included this one, so it is looked for where it is
// used.
#define KL_SPELL(...) #__VA_ARGS__
#define KL_SPELL_EXPANDED(...) KL_SPELL(__VA_ARGS__)
#define REGIST_MATMUL_OBJ(pipe, workspace, ...) \
    do { \
        constexpr bool klIsCubeOnly = sizeof KL_SPELL_EXPANDED(ASCENDC_CUBE_ONLY) != sizeof "ASCENDC_CUBE_ONLY"; \
        if (!::kl::matmul::Register(klIsCubeOnly, 0, ::kl::Site::Here(), __VA_ARGS__)) return; \
    } while (0)
#define REGIST_MATMUL_OBJ_STATIC REGIST_MATMUL_OBJ
#define REGIST_CUBE_OBJ REGIST_MATMUL_OBJ
