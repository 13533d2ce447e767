// Stands in for the registry of an operator's callbacks.
#pragma once
#include <initializer_list>

#include "kernlint/contexts.h"
#include "register/tilingdata_base.h"

namespace kl::host {
struct Callbacks;
}

namespace gert {

enum TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };

class OpImplRegisterV2 {
public:
    using Indices = std::initializer_list<int32_t>;
    using InferShapeKernelFunc = UINT32 (*)(InferShapeContext*);
    using InferShapeRangeKernelFunc = UINT32 (*)(InferShapeRangeContext*);
    using InferDataTypeKernelFunc = UINT32 (*)(InferDataTypeContext*);
    using TilingKernelFunc = UINT32 (*)(TilingContext*);
    using TilingParseFunc = UINT32 (*)(TilingParseContext*);
    using KernelFunc = UINT32 (*)(KernelContext*);

    explicit OpImplRegisterV2(const char* op);

    OpImplRegisterV2& InferShape(InferShapeKernelFunc function);
    OpImplRegisterV2& Tiling(TilingKernelFunc function, size_t maxDataBytes = 0);
    template <class Info>
    OpImplRegisterV2& TilingParse(TilingParseFunc function)
    {
        return SetParser(reinterpret_cast<KernelFunc>(function), Make<Info>);
    }
    template <class Info>
    OpImplRegisterV2& TilingParse(KernelFunc function) { return SetParser(function, Make<Info>); }
    OpImplRegisterV2& InputsDataDependency(Indices inputs);
    OpImplRegisterV2& TilingInputsDataDependency(Indices inputs, std::initializer_list<TilingPlacement> = {});
    OpImplRegisterV2& OutputShapeDependOnCompute(Indices outputs);

    // Attributes after the definition's own. No case sets them.
    OpImplRegisterV2& PrivateAttr(const char*) { return *this; }
    OpImplRegisterV2& PrivateAttr(const char* name, bool value);
    OpImplRegisterV2& PrivateAttr(const char* name, int64_t value);
    OpImplRegisterV2& PrivateAttr(const char* name, float value);
    OpImplRegisterV2& PrivateAttr(const char* name, const char* value);
    OpImplRegisterV2& PrivateAttr(const char* name, const std::vector<int64_t>& values);
    OpImplRegisterV2& PrivateAttr(const char* name, const std::vector<float>& values);

    // These serve a graph compiler, and have no bearing on a launch.
    OpImplRegisterV2& InferShapeRange(InferShapeRangeKernelFunc) { return *this; }
    OpImplRegisterV2& InferDataType(InferDataTypeKernelFunc) { return *this; }
    OpImplRegisterV2& InferOutDataTypeSameWithFirstInput() { return *this; }
    OpImplRegisterV2& InferFormat(UINT32 (*)(InferFormatContext*)) { return *this; }
    OpImplRegisterV2& GenSimplifiedKey(UINT32 (*)(TilingContext*, char*)) { return *this; }
    OpImplRegisterV2& OpExecuteFunc(UINT32 (*)(OpExecuteContext*)) { return *this; }
    OpImplRegisterV2& CheckSupport(UINT32 (*)(const OpCheckContext*, ge::AscendString&)) { return *this; }
    OpImplRegisterV2& OpSelectFormat(UINT32 (*)(const OpCheckContext*, ge::AscendString&)) { return *this; }
    OpImplRegisterV2& HostInputs(Indices) { return *this; }
    OpImplRegisterV2& NullableOutputs(Indices) { return *this; }

private:
    template <class Info>
    static void* Make() { return new Info(); }
    OpImplRegisterV2& SetParser(KernelFunc function, void* (*makeInfo)());

    kl::host::Callbacks* callbacks_;
};

using OpImplRegister = OpImplRegisterV2;

}  // namespace gert

#define VAR_UNUSED __attribute__((unused))
#define IMPL_OP(op) static ::gert::OpImplRegisterV2 KL_PASTE(klCallbacks, __COUNTER__) = ::gert::OpImplRegisterV2(#op)
#define IMPL_OP_INFERSHAPE(op) IMPL_OP(op)
#define IMPL_OP_OPTILING(op) IMPL_OP(op)
