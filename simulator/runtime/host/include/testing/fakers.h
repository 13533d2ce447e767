// Stands in for the operator libraries' helpers with which a tiling unit test builds a context.
#pragma once
#include <fstream>
#include <map>
#include <memory>

#include "kernlint/contexts.h"
#include "platform/platform_infos_def.h"
#include "register/op_impl_registry.h"

namespace kl::host {

class AnyValue {
public:
    template <class T>
    static AnyValue CreateFrom(const T& value) { return AnyValue(value); }

    gert::RuntimeAttrs value;
    std::string json;

private:
    // For each type that an attribute can have.
    template <class T>
    explicit AnyValue(const T& given);
};

// Hands out a tiling function that also records each call.
struct TestRegistry {
    struct Functions {
        gert::OpImplRegisterV2::InferShapeKernelFunc infer_shape;
        gert::OpImplRegisterV2::TilingKernelFunc tiling;
        gert::OpImplRegisterV2::KernelFunc tiling_parse;
    };

    static TestRegistry& GetInstance();
    TestRegistry* GetSpaceRegistry() { return this; }
    const Functions* GetOpImpl(const std::string& op);
};

}  // namespace kl::host

namespace Ops {
namespace NN {
using kl::host::AnyValue;
}
namespace Math {
using kl::host::AnyValue;
}
namespace Cv {
using kl::host::AnyValue;
}
namespace Transformer {
using kl::host::AnyValue;
}
}  // namespace Ops

namespace ge {
using kl::host::AnyValue;
}

namespace gert {

using OpImplRegistry = kl::host::TestRegistry;
using DefaultOpImplSpaceRegistryV2 = kl::host::TestRegistry;

struct OpImplKernelRegistry : OpImplRegisterV2 {
    using OpImplFunctions = kl::host::TestRegistry::Functions;
};

class KernelRunContextHolder {
public:
    KernelRunContextHolder();
    KernelRunContextHolder(const KernelRunContextHolder& other);
    KernelRunContextHolder& operator=(const KernelRunContextHolder& other);
    ~KernelRunContextHolder();

    // Every kind of context is the same view of a node.
    template <class Context = TilingContext>
    Context* GetContext() const { return static_cast<Context*>(View()); }

protected:
    void* View() const;

    struct State;
    std::shared_ptr<State> state_;
};

class KernelRunContextFaker : KernelRunContextHolder {
public:
    KernelRunContextFaker& SetOpType(const std::string& op);
    KernelRunContextFaker& KernelIONum(size_t, size_t) { return *this; }
    // The JSON comes first, and the platform last.
    KernelRunContextFaker& Inputs(const std::vector<void*>& inputs);
    KernelRunContextFaker& Outputs(const std::vector<void*>& compileInfo);
    KernelRunContextHolder Build() { return *this; }
};
using TilingParseContextFaker = KernelRunContextFaker;

class TilingContextFaker : KernelRunContextHolder {
public:
    // Null stands for an optional input that is left out.
    struct AnyShape {
        AnyShape(std::nullptr_t) {}
        AnyShape(const void* both) : AnyShape(static_cast<const StorageShape*>(both)) {}
        AnyShape(const StorageShape* both);
        AnyShape(const Shape* shape) : origin(shape), storage(shape) {}

        const Shape *origin = nullptr, *storage = nullptr;
    };

    TilingContextFaker& SetOpType(const std::string& op);
    TilingContextFaker& NodeIoNum(size_t inputs, size_t outputs);
    TilingContextFaker& IrInstanceNum(const std::vector<uint32_t>& inputs, const std::vector<uint32_t>& outputs = {});
    TilingContextFaker& InputShapes(std::initializer_list<AnyShape> shapes) { return SetShapes(shapes, true); }
    TilingContextFaker& OutputShapes(std::initializer_list<AnyShape> shapes) { return SetShapes(shapes, false); }
    template <class T>
    TilingContextFaker& InputShapes(const std::vector<T*>& all) { return SetShapes({all.begin(), all.end()}, true); }
    template <class T>
    TilingContextFaker& OutputShapes(const std::vector<T*>& all) { return SetShapes({all.begin(), all.end()}, false); }
    TilingContextFaker& InputTensors(const std::vector<Tensor*>& tensors);
    TilingContextFaker& OutputTensors(const std::vector<Tensor*>& tensors);
    // `port` counts only the ports that have tensors.
    TilingContextFaker& NodeInputTd(int32_t port, ge::DataType type, ge::Format origin, ge::Format storage);
    TilingContextFaker& NodeOutputTd(int32_t index, ge::DataType type, ge::Format origin, ge::Format storage);
    TilingContextFaker& ConstInput(std::vector<std::pair<size_t, std::unique_ptr<uint8_t[]>>>& tensors);
    TilingContextFaker& NodeAttrs(const std::vector<std::pair<std::string, kl::host::AnyValue>>& attributes);
    TilingContextFaker& CompileInfo(const void* info);
    TilingContextFaker& PlatformInfo(const void* chip);
    TilingContextFaker& DeterministicInfo(int32_t setting);
    // Tests pass the setting as the pointer itself.
    TilingContextFaker& DeterministicInfo(int32_t* setting) { return DeterministicInfo(int32_t(intptr_t(setting))); }
    TilingContextFaker& DeterministicLevelInfo(int32_t level);
    TilingContextFaker& TilingData(const void* data);
    TilingContextFaker& Workspace(const ContinuousVector* sizes);
    KernelRunContextHolder Build();

private:
    TilingContextFaker& SetShapes(const std::vector<AnyShape>& shapes, bool ofInputs);
};

}  // namespace gert

// Fills the platform's tables from the `hardware_info` of some JSON.
void GetPlatFormInfos(const char* json, fe::PlatFormInfos::Table& chip, fe::PlatFormInfos::Table& core,
                      fe::PlatFormInfos::Table& intrinsics);
void GetPlatFormInfos(const char* json, fe::PlatFormInfos::Table& chip, fe::PlatFormInfos::Table& core,
                      fe::PlatFormInfos::Table& intrinsics, fe::PlatFormInfos::Table& version);

using ge::AscendString;
