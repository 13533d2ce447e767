// The untyped part of a Matmul object. Its state is in the runtime, kept for each core by the object's address.
#pragma once
#include "kernlint/matmul/config.h"
#include "kernlint/tensor.h"

namespace kl::matmul {

enum class Policy : uint8_t { Plain, Upper, Lower, SplitM, SplitN, Own };

struct Matrix {
    AscendC::TPosition position;
    CubeFormat format;
    Type type;
    LayoutMode layout;
    bool isShared;
    bool comesFromUb;
    CubeFormat scaleFormat;
};

using Loader = void (*)(const AscendC::LocalTensor<int8_t>& l1, const void* gm, int row, int column, int rows,
                        int columns, uint64_t userInfo, uint64_t userData);
using Storer = void (*)(const void* gm, const AscendC::LocalTensor<int8_t>& l0c, const void* parameters,
                        uint64_t userInfo, uint64_t userData);

// What the template's arguments say.
struct Kind {
    Matrix a, b, c, bias;
    MatmulApiStaticTiling fixed;
    Policy policy;
    Loader loadA, loadB;
    Storer store;
    int architecture;
};

struct Place {
    Place() = default;
    explicit Place(const void* address) : gm(static_cast<uint8_t*>(const_cast<void*>(address))) {}
    template <typename T>
    Place(const AscendC::GlobalTensor<T>& tensor) : Place(tensor.GetPhyAddr())
    {
    }
    Place(const AscendC::LocalTensorBase& tensor) : local(tensor.ub), isLocal(true) {}

    uint8_t* gm = nullptr;
    UbRef local;
    bool isLocal = false;
};

enum class Input : uint8_t { A, B, Bias, ScaleA, ScaleB, SparseIndex, Quant, Count };

struct Output {
    Place place;
    uint8_t atomic = 0;
    bool isSequential = false;
};

// When the vector core waits for the result.
enum class Waits : uint8_t { Now, Later, Never };
constexpr Waits WaitsOf(bool now, bool later) { return now ? Waits::Now : later ? Waits::Later : Waits::Never; }

struct Batches {
    uint32_t a, b;
    uint32_t strideA = 0, strideB = 0;
    bool accumulates = false;
};

class Engine {
public:
    explicit Engine(const Kind& kind);

    // Returns whether this core goes on with the kernel. `number` counts the objects of one registration.
    bool Enlist(bool isCubeOnly, int number, Site site);
    void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
    void SetOrgShape(int m, int n, int ka, int kb, int kc = 0);
    void SetSingleShape(int m, int n, int k) { SetTail(m, n, k); }
    void SetTail(int m = -1, int n = -1, int k = -1);
    void SetBatchNum(int32_t a, int32_t b);
    void DisableBias();
    void ClearBias() { DisableBias(); }
    void SetQuantScalar(uint64_t word);
    void SetHF32(bool isOn = false, int32_t tiesToZero = 0);
    void SetSubBlockIdx(uint8_t sub);
    uint8_t GetSubBlockIdx();
    void SetUserDefInfo(uint64_t info);
    void WaitIterateAll(KL_SITE) { AwaitAll("WaitIterateAll", site); }
    void WaitIterateBatch(KL_SITE) { AwaitAll("WaitIterateBatch", site); }
    void WaitGetTensorC(KL_SITE);
    void End();

protected:
    void Start(const TCubeTiling* tiling, Site site);
    void Set(Input input, const Place& place, bool isTransposed, Site site);
    void Fill(Input input, Scalar value);
    void SetUserData(uint64_t data);
    void UseWorkspace(const void* address);

    // `sums` is the program's own L0C, if it manages that.
    bool Next(bool isSync, bool accumulates, const UbRef* sums, Site site);
    void Fetch(const Output& output, bool isSync, Site site);
    void FetchTwice(const Output& output, const UbRef& copy, Site site);
    // The next result in the workspace.
    void* FetchAddress(Site site);
    void FetchQuietly(const UbRef& tensor, Site site);
    void All(const Output& output, Waits waits, bool isFake, Site site);

    // A cube core's own form has other parameters in the same places.
    void Batch(const Place& place, Waits waits, uint32_t second, uint32_t third, bool isSequential, Batches rest,
               uint8_t atomic, Site site);
    void RepeatBatches(uint32_t times, const Batches& batches, uint8_t atomic, Waits waits, Site site);
    void* FetchBatches(const UbRef* tensor, Site site);

private:
    void AwaitAll(const char* name, Site site);

    const Kind* kind_;
    friend struct State& StateOf(const Engine& engine);
};

}  // namespace kl::matmul
