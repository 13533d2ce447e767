// Tiling keys and tiling data, for which the vendor's build generates code.
#pragma once
#include <cstdint>

namespace kl {

extern uint64_t tilingKey;

template <typename Tiling>
Tiling ReadTiling(const void* address)
{
    Tiling tiling;
    __builtin_memcpy(static_cast<void*>(&tiling), address, sizeof tiling);
    return tiling;
}

}  // namespace kl

#define TILING_KEY_VAR ::kl::tilingKey
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))

#define REGISTER_TILING_DEFAULT(...) using KlTilingData [[maybe_unused]] = __VA_ARGS__
#define REGISTER_TILING_FOR_TILINGKEY(...)
#define REGISTER_NONE_TILING

// KlTilingData comes from REGISTER_TILING_DEFAULT or from the launch.
#define GET_TILING_DATA(name, address) KlTilingData name = ::kl::ReadTiling<KlTilingData>(address)
#define GET_TILING_DATA_WITH_STRUCT(Tiling, name, address) Tiling name = ::kl::ReadTiling<Tiling>(address)
#define GET_TILING_DATA_MEMBER(Tiling, member, name, address) auto name = ::kl::ReadTiling<Tiling>(address).member
#define GET_TILING_DATA_PTR_WITH_STRUCT(Tiling, name, address) const Tiling* name = reinterpret_cast<const Tiling*>(address)

#define __tiling_data_ptr__ const
#define COPY_TILING_WITH_STRUCT(Tiling, source, name)                 \
    const Tiling kl_##name##_copy = ::kl::ReadTiling<Tiling>(source); \
    const Tiling* name = &kl_##name##_copy
#define COPY_TILING_WITH_ARRAY(Element, count, source, name)             \
    Element kl_##name##_copy[count];                                     \
    __builtin_memcpy(kl_##name##_copy, source, sizeof kl_##name##_copy); \
    const Element(*name)[count] = &kl_##name##_copy
