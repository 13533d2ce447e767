// Loads and stores between UB and registers. Each family is declared under its current name and its old one.
#pragma once

#include "registers.h"

namespace AscendC::Reg {

enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };
enum class MaskDist { DIST_NORM, DIST_US, DIST_DS, DIST_PACK };

enum class LoadDist {
    DIST_NORM,
    DIST_BRC_B8,
    DIST_BRC_B16,
    DIST_BRC_B32,
    DIST_US_B8,
    DIST_US_B16,
    DIST_DS_B8,
    DIST_DS_B16,
    DIST_UNPACK_B8,
    DIST_UNPACK_B16,
    DIST_UNPACK_B32,
    DIST_UNPACK4_B8,
    DIST_BLK,
    DIST_E2B_B16,
    DIST_E2B_B32,
    DIST_DINTLV_B8,
    DIST_DINTLV_B16,
    DIST_DINTLV_B32,
};

enum class StoreDist {
    DIST_NORM,
    DIST_NORM_B8,
    DIST_NORM_B16,
    DIST_NORM_B32,
    DIST_FIRST_ELEMENT_B8,
    DIST_FIRST_ELEMENT_B16,
    DIST_FIRST_ELEMENT_B32,
    DIST_PACK_B16,
    DIST_PACK_B32,
    DIST_PACK_B64,
    DIST_PACK4_B32,
    DIST_INTLV_B8,
    DIST_INTLV_B16,
    DIST_INTLV_B32,
};

}  // namespace AscendC::Reg

namespace kl::reg {

using AscendC::Reg::LoadDist, AscendC::Reg::MaskDist, AscendC::Reg::PostLiteral, AscendC::Reg::StoreDist;

void load(const char* name, LoadDist dist, Ref dst, const void* src, Site site);
void load_pair(const char* name, LoadDist dist, Ref even, Ref odd, const void* src, Site site);
void load_blocks(const char* name, Ref dst, const void* src, uint32_t block_stride, const Register& mask, Site site);
void load_mask(const char* name, MaskDist dist, Register& dst, const void* src, Site site);
void prime_unaligned(const char* name, Unaligned& carry, Site site);
void load_unaligned(const char* name, Ref dst, Unaligned& carry, const void* src, Site site);
void gather(const char* name, Ref dst, const void* base, unsigned size, Ref index, const Register& mask, Site site);
void gather_blocks(const char* name, Ref dst, const void* base, Ref offsets, const Register& mask, Site site);

void store(const char* name, StoreDist dist, void* dst, Ref src, const Register& mask, Site site);
void store_pair(const char* name, StoreDist dist, void* dst, Ref even, Ref odd, Site site);
void store_blocks(const char* name, void* dst, Ref src, uint32_t block_stride, const Register& mask, Site site);
void store_mask(const char* name, MaskDist dist, void* dst, const Register& src, Site site);
void store_unaligned(const char* name, void* dst, Ref src, Unaligned& carry, size_t bytes, Site site);
void store_squeezed(const char* name, void* dst, Ref src, Unaligned& carry, bool advance, Site site);
void store_mask_unaligned(const char* name, void* dst, const Register& src, unsigned stride, Unaligned& carry,
                          Site site);
void flush_unaligned(const char* name, Unaligned& carry, Site site);
void scatter(const char* name, void* base, Ref src, Ref index, const Register& mask, Site site);

inline void* offset(const void* pointer, int64_t bytes)
{
    return const_cast<char*>(static_cast<const char*>(pointer)) + bytes;
}

// The address to access: the pointer, which then moves on, or else the pointer plus the step.
template <class T>
void* step(PostLiteral mode, T*& pointer, int64_t bytes)
{
    if (mode == PostLiteral::POST_MODE_NORMAL) return offset(pointer, bytes);
    pointer = static_cast<T*>(offset(pointer, bytes));
    return offset(pointer, -bytes);
}

template <class T>
inline constexpr int64_t kSize = sizeof(T);

}  // namespace kl::reg

namespace AscendC::Reg {

#define KL_ALIGNED_LOADS(Name) \
    template <class T = DefaultType, LoadDist dist = LoadDist::DIST_NORM, class U> \
    void Name(U& dst, T* src, KL_SITE) \
    { \
        kl::reg::load(#Name, dist, dst, src, site); \
    } \
    template <class T = DefaultType, PostLiteral post, LoadDist dist = LoadDist::DIST_NORM, class U> \
    void Name(U& dst, T*& src, int32_t stride, KL_SITE) \
    { \
        kl::reg::load(#Name, dist, dst, kl::reg::step(post, src, stride * kl::reg::kSize<T>), site); \
    } \
    template <class T = DefaultType, LoadDist dist = LoadDist::DIST_NORM, class U> \
    void Name(U& dst, T* src, AddrReg at, KL_SITE) \
    { \
        kl::reg::load(#Name, dist, dst, kl::reg::offset(src, at.bytes), site); \
    } \
\
    template <class T = DefaultType, LoadDist dist, class U> \
    void Name(U& even, U& odd, T* src, KL_SITE) \
    { \
        kl::reg::load_pair(#Name, dist, even, odd, src, site); \
    } \
    template <class T = DefaultType, PostLiteral post, LoadDist dist, class U> \
    void Name(U& even, U& odd, T*& src, int32_t stride, KL_SITE) \
    { \
        kl::reg::load_pair(#Name, dist, even, odd, kl::reg::step(post, src, stride * kl::reg::kSize<T>), site); \
    } \
    template <class T = DefaultType, LoadDist dist, class U> \
    void Name(U& even, U& odd, T* src, AddrReg at, KL_SITE) \
    { \
        kl::reg::load_pair(#Name, dist, even, odd, kl::reg::offset(src, at.bytes), site); \
    } \
\
    template <class T = DefaultType, DataCopyMode, class U> \
    void Name(U& dst, T* src, uint32_t blockStride, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::load_blocks(#Name, dst, src, blockStride, mask, site); \
    } \
    template <class T = DefaultType, DataCopyMode, PostLiteral post, class U> \
    void Name(U& dst, T*& src, uint32_t blockStride, int32_t blocks, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::load_blocks(#Name, dst, kl::reg::step(post, src, blocks * int64_t{32}), blockStride, mask, site); \
    } \
\
    template <class T, MaskDist dist = MaskDist::DIST_NORM> \
    void Name(MaskReg& dst, T* src, KL_SITE) \
    { \
        kl::reg::load_mask(#Name, dist, dst, src, site); \
    } \
    template <class T, PostLiteral post, MaskDist dist = MaskDist::DIST_NORM> \
    void Name(MaskReg& dst, T*& src, int32_t bytes, KL_SITE) \
    { \
        kl::reg::load_mask(#Name, dist, dst, kl::reg::step(post, src, bytes), site); \
    } \
    template <class T, MaskDist dist = MaskDist::DIST_NORM> \
    void Name(MaskReg& dst, T* src, AddrReg at, KL_SITE) \
    { \
        kl::reg::load_mask(#Name, dist, dst, kl::reg::offset(src, at.bytes), site); \
    }

#define KL_ALIGNED_STORES(Name) \
    template <class T = DefaultType, StoreDist dist = StoreDist::DIST_NORM, class U> \
    void Name(T* dst, U& src, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::store(#Name, dist, dst, src, mask, site); \
    } \
    template <class T = DefaultType, PostLiteral post, StoreDist dist = StoreDist::DIST_NORM, class U> \
    void Name(T*& dst, U& src, int32_t stride, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::store(#Name, dist, kl::reg::step(post, dst, stride * kl::reg::kSize<T>), src, mask, site); \
    } \
    template <class T = DefaultType, StoreDist dist = StoreDist::DIST_NORM, class U> \
    void Name(T* dst, U& src, AddrReg at, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::store(#Name, dist, kl::reg::offset(dst, at.bytes), src, mask, site); \
    } \
\
    template <class T = DefaultType, StoreDist dist, class U> \
    void Name(T* dst, U& even, U& odd, MaskReg&, KL_SITE) \
    { \
        kl::reg::store_pair(#Name, dist, dst, even, odd, site); \
    } \
    template <class T = DefaultType, StoreDist dist, class U> \
    void Name(T* dst, U& even, U& odd, AddrReg at, MaskReg&, KL_SITE) \
    { \
        kl::reg::store_pair(#Name, dist, kl::reg::offset(dst, at.bytes), even, odd, site); \
    } \
\
    template <class T = DefaultType, DataCopyMode, class U> \
    void Name(T* dst, U& src, uint32_t blockStride, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::store_blocks(#Name, dst, src, blockStride, mask, site); \
    } \
    template <class T = DefaultType, DataCopyMode, PostLiteral post, class U> \
    void Name(T*& dst, U& src, uint32_t blockStride, int32_t blocks, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::store_blocks(#Name, kl::reg::step(post, dst, blocks * int64_t{32}), src, blockStride, mask, site); \
    } \
\
    template <class T, MaskDist dist = MaskDist::DIST_NORM> \
    void Name(T* dst, MaskReg& src, KL_SITE) \
    { \
        kl::reg::store_mask(#Name, dist, dst, src, site); \
    } \
    template <class T, PostLiteral post, MaskDist dist = MaskDist::DIST_NORM> \
    void Name(T*& dst, MaskReg& src, int32_t bytes, KL_SITE) \
    { \
        kl::reg::store_mask(#Name, dist, kl::reg::step(post, dst, bytes), src, site); \
    } \
    template <class T, MaskDist dist = MaskDist::DIST_NORM> \
    void Name(T* dst, MaskReg& src, AddrReg at, KL_SITE) \
    { \
        kl::reg::store_mask(#Name, dist, kl::reg::offset(dst, at.bytes), src, site); \
    }

#define KL_UNALIGNED_LOADS(Name, Pre) \
    template <class T> \
    void Pre(UnalignReg& carry, T*, AddrReg = {}, KL_SITE) \
    { \
        kl::reg::prime_unaligned(#Pre, carry, site); \
    } \
    template <class T = DefaultType, class U> \
    void Name(U& dst, UnalignReg& carry, T* src, KL_SITE) \
    { \
        kl::reg::load_unaligned(#Name, dst, carry, src, site); \
    } \
    template <class T = DefaultType, PostLiteral post = PostLiteral::POST_MODE_UPDATE, class U> \
    void Name(U& dst, UnalignReg& carry, T*& src, uint32_t stride, KL_SITE) \
    { \
        kl::reg::load_unaligned(#Name, dst, carry, kl::reg::step(post, src, stride * kl::reg::kSize<T>), site); \
    } \
    template <class T = DefaultType, class U> \
    void Name(U& dst, UnalignReg& carry, T* src, AddrReg& at, uint32_t, KL_SITE) \
    { \
        kl::reg::load_unaligned(#Name, dst, carry, kl::reg::offset(src, at.bytes), site); \
    }

#define KL_UNALIGNED_STORES(Name, Post) \
    template <class T = DefaultType, PostLiteral post = PostLiteral::POST_MODE_UPDATE, class U> \
    void Name(T*& dst, U& src, UnalignReg& carry, uint32_t count, KL_SITE) \
    { \
        kl::reg::store_unaligned(#Name, dst, src, carry, count * sizeof(T), site); \
        kl::reg::step(post, dst, count * kl::reg::kSize<T>); \
    } \
    template <class T = DefaultType, PostLiteral post = PostLiteral::POST_MODE_UPDATE, class U> \
    void Name(T* dst, U& src, UnalignReg& carry, KL_SITE) \
    { \
        kl::reg::store_squeezed(#Name, dst, src, carry, post == PostLiteral::POST_MODE_UPDATE, site); \
    } \
    template <class T> \
    void Name(T*& dst, MaskReg& src, UnalignReg& carry, KL_SITE) \
    { \
        void* at = kl::reg::step(PostLiteral::POST_MODE_UPDATE, dst, kl::kBlockBytes / sizeof(T)); \
        kl::reg::store_mask_unaligned(#Name, at, src, sizeof(T), carry, site); \
    } \
    template <class T, PostLiteral post = PostLiteral::POST_MODE_UPDATE> \
    void Post(T*& dst, UnalignReg& carry, int32_t stride, KL_SITE) \
    { \
        kl::reg::flush_unaligned(#Post, carry, site); \
        kl::reg::step(post, dst, stride * kl::reg::kSize<T>); \
    } \
    template <class T> \
    void Post(T*, UnalignReg& carry, KL_SITE) \
    { \
        kl::reg::flush_unaligned(#Post, carry, site); \
    }

#define KL_INDEXED(GatherName, GatherBlocksName, ScatterName) \
    template <class Result = DefaultType, class T, class Index = DefaultType, class S, class V> \
    void GatherName(S& dst, T* base, V& index, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::gather(#GatherName, dst, base, sizeof(T), index, mask, site); \
    } \
    template <class T = DefaultType, class S, class V> \
    void GatherBlocksName(S& dst, T* base, V& offsets, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::gather_blocks(#GatherBlocksName, dst, base, offsets, mask, site); \
    } \
    template <class T = DefaultType, class Index = DefaultType, class S, class V> \
    void ScatterName(T* base, S& src, V& index, MaskReg& mask, KL_SITE) \
    { \
        kl::reg::scatter(#ScatterName, base, src, index, mask, site); \
    }

KL_ALIGNED_LOADS(LoadAlign)
KL_ALIGNED_LOADS(DataCopy)
KL_ALIGNED_STORES(StoreAlign)
KL_ALIGNED_STORES(DataCopy)
KL_UNALIGNED_LOADS(LoadUnAlign, LoadUnAlignPre)
KL_UNALIGNED_LOADS(DataCopyUnAlign, DataCopyUnAlignPre)
KL_UNALIGNED_STORES(StoreUnAlign, StoreUnAlignPost)
KL_UNALIGNED_STORES(DataCopyUnAlign, DataCopyUnAlignPost)
KL_INDEXED(Gather, GatherB, Scatter)
KL_INDEXED(DataCopyGather, DataCopyGatherB, DataCopyScatter)

#undef KL_ALIGNED_LOADS
#undef KL_ALIGNED_STORES
#undef KL_UNALIGNED_LOADS
#undef KL_UNALIGNED_STORES
#undef KL_INDEXED

template <class T = DefaultType, class U>
void Load(U& dst, T* src, KL_SITE)
{
    UnalignReg carry;
    kl::reg::prime_unaligned("Load", carry, site);
    kl::reg::load_unaligned("Load", dst, carry, src, site);
}

template <class T = DefaultType, class U>
void Store(T* dst, U& src, uint32_t count = U::REG_NUM * VECTOR_REG_WIDTH / sizeof(T), KL_SITE)
{
    UnalignReg carry;
    kl::reg::store_unaligned("Store", dst, src, carry, count * sizeof(T), site);
    kl::reg::flush_unaligned("Store", carry, site);
}

}  // namespace AscendC::Reg
