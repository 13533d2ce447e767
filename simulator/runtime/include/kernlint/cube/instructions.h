// The cube core's work without its C++ types. Both the tensor API and the pointer API come down to these.
#pragma once
#include "kernlint/copy.h"
#include "kernlint/cube/load_params.h"
#include "kernlint/cube/product_params.h"

namespace kl::cube {

// An operand in one of a core's memories, or in GM.
struct Operand {
    Type type = Type::Opaque;
    UbRef local;
    uint8_t* gm = nullptr;
    bool isInGm = false;
    bool bypassesL2 = false;

    Operand(Type type, const UbRef& local) : type(type), local(local) {}
    Operand(Type type, const void* gm, bool bypassesL2)
        : type(type), gm(static_cast<uint8_t*>(const_cast<void*>(gm))), isInGm(true), bypassesL2(bypassesL2)
    {
    }
    template <typename T>
    Operand(const AscendC::LocalTensor<T>& tensor) : Operand(type_of<AscendC::PrimT<T>>, tensor.ub)
    {
    }
    template <typename T>
    Operand(const AscendC::GlobalTensor<T>& tensor)
        : Operand(type_of<AscendC::PrimT<T>>, tensor.address_, tensor.uncached_)
    {
    }
};

// From an address in a memory to the end of it.
UbRef At(AscendC::TPosition position, uint64_t address);

// SSBUF is shared by the scalar units of a block. Accesses to it are not checked.
uint8_t* SsbufAt(uint64_t address, Site site);
// What the build turns `reinterpret_cast<__ssbuf__ T*>(address)` into.
template <typename Pointer, typename Address>
Pointer InSsbuf(Address address, KL_SITE)
{
    if constexpr (std::is_pointer_v<Address>) {
        return reinterpret_cast<Pointer>(address);
    } else {
        return reinterpret_cast<Pointer>(SsbufAt(uint64_t(address), site));
    }
}

// Copies into L1 and out of it, other than into L0A and L0B.
void CopyBetween(const Operand& to, const Operand& from, const AscendC::DataCopyParams& params, uint32_t sub,
                 Site site);
void CopyBetween(const Operand& to, const Operand& from, uint64_t bytes, uint32_t sub, Site site);
void ToFractals(const Operand& to, const Operand& from, const AscendC::Nd2NzParams& params, bool smallC0, Site site);
void ToFractals(const Operand& to, const Operand& from, const AscendC::Dn2NzParams& params, bool smallC0, Site site);
void Fill(const Operand& to, uint16_t repeats, uint16_t blocks, uint16_t gap, Scalar value, Site site);

// Loads of whole fractals.
void Load(const Operand& to, const Operand& from, const AscendC::LoadData2DParams& params, Site site);
void Load(const Operand& to, const Operand& from, const AscendC::LoadData2DParamsV2& params, Site site);
void Load(const Operand& to, const Operand& from, const AscendC::LoadData2dTransposeParams& params, Site site);
void Load(const Operand& to, const Operand& from, const AscendC::LoadData2dTransposeParamsV2& params, Site site);
// `to` is the matrix in L0A or L0B that they belong to.
void LoadScales(const UbRef& to, const UbRef& from, const AscendC::LoadData2DMxParams& params, Site site);
void LoadSparse(const Operand& to, const Operand& from, const UbRef& indices, const AscendC::LoadData2DParams& params,
                Site site);

// Unrolls the windows of an image into rows.
void LoadWindows(const Operand& to, const Operand& from, const AscendC::LoadData3DShape& shape, bool takesStride,
                 Site site);
AscendC::LoadData3DShape Unpacked(const AscendC::LoadData3DParamsV2Pro& params);

enum class Product : uint8_t { Dense, Scaled, Sparse };
// `bias` is null, in the bias table, or in L0C.
void Multiply(Product kind, const Operand& c, const Operand& a, const Operand& b, const UbRef* bias,
              const AscendC::MmadParams& params, Site site);

// A copy out of L0C. Strides count elements in the destination, and rows of 16 sums in the source.
struct Drain : AscendC::FixpipeSizes {
    AscendC::CO2Layout layout = AscendC::CO2Layout::NZ;
    AscendC::Nz2DnParams matrices{1, 0, 0, 1};
    const UbRef* factors = nullptr;  // in L1; otherwise the registers name them
};
Drain DrainOf(const AscendC::FixpipeParamsV220& params, AscendC::CO2Layout layout, Type to);
Drain DrainOf(const AscendC::DataCopyCO12DstParams& params, Type to);
Drain DrainOf(const AscendC::FixpipeSizes& sizes, uint8_t);
Drain DrainOf(const AscendC::FixpipeSizes& sizes, const AscendC::Nz2NdParams& matrices);
Drain DrainOf(const AscendC::FixpipeSizes& sizes, const AscendC::Nz2DnParams& matrices);
void Store(const char* name, const Operand& to, const Operand& from, const Drain& drain, Site site);
void ClearUnitFlags();

// What a kernel sets ahead of the calls that read it.
struct Registers {
    struct Image {
        uint16_t height = 0, width = 0;
        uint8_t pads[4] = {};
    };
    Image images[2];  // by FmatrixMode
    Scalar padding;
    AscendC::LoadDataRepeatParam repeats;
    uint32_t boundary = 0;
    uint64_t fractalCopy = 0;  // the count and strides of the pointer API's ND to NZ copy

    bool roundsToHf32 = false;
    bool hf32TiesToZero = false;

    AscendC::Nz2DnParams matrices{1, 0, 0, 1};
    uint64_t factor = 0;
    uint32_t factorsAddress = 0;
};
Registers& registers();

}  // namespace kl::cube
