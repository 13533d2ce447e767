#include "core/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>

#include "core/settings.h"
#include "kernlint/system.h"
#include "ops/orderless.h"

namespace kl {
namespace {

// Calls `visit` with a value of the C++ type behind `type`.
template <typename Visit>
auto WithType(Type type, Visit visit)
{
    switch (type) {
    case Type::I8: return visit(int8_t{});
    case Type::I16: return visit(int16_t{});
    case Type::U16: return visit(uint16_t{});
    case Type::I32: return visit(int32_t{});
    case Type::U32: return visit(uint32_t{});
    case Type::I64: return visit(int64_t{});
    case Type::U64: return visit(uint64_t{});
    case Type::F16: return visit(half{});
    case Type::BF16: return visit(bfloat16_t{});
    case Type::F32: return visit(float{});
    case Type::F64: return visit(double{});
    case Type::E4M3: return visit(fp8_e4m3fn_t{});
    case Type::E5M2: return visit(fp8_e5m2_t{});
    case Type::E8M0: return visit(fp8_e8m0_t{});
    case Type::HiF8: return visit(hifloat8_t{});
    default: return visit(uint8_t{});
    }
}

template <typename T>
T Load(const uint8_t* element)
{
    T value;
    std::memcpy(&value, element, sizeof value);
    return value;
}

template <typename T>
T Combine(AtomicOp op, T held, T stored)
{
    if (op != AtomicOp::Add) return (op == AtomicOp::Max ? held < stored : stored < held) ? stored : held;
    if constexpr (std::is_integral_v<T>) {
        return static_cast<T>(static_cast<uint64_t>(held) + static_cast<uint64_t>(stored));
    } else if (settings().orderlessSums) {
        return T(orderless::add(type_of<T>, float(held), float(stored)));
    } else {
        return T(held + stored);
    }
}

}  // namespace

const char* NameOf(Type type)
{
    constexpr const char* names[] = {
        "bool",     "int8",     "uint8",    "int16",    "uint16",    "int32",     "uint32",   "int64",
        "uint64",   "int4",     "half",     "bfloat16", "float",     "double",    "fp8_e4m3", "fp8_e5m2",
        "fp8_e8m0", "hifloat8", "fp4_e2m1", "fp4_e1m2", "complex32", "complex64", "",
    };
    static_assert(std::size(names) == static_cast<size_t>(Type::Opaque) + 1);
    return names[static_cast<int>(type)];
}

long double LoadElement(Type type, const uint8_t* element)
{
    return WithType(type, [&](auto zero) -> long double { return Load<decltype(zero)>(element); });
}

void StoreElement(Type type, uint8_t* element, long double value)
{
    WithType(type, [&](auto converted) {
        using T = decltype(converted);
        if constexpr (std::is_integral_v<T>) {
            converted = value < 0 ? static_cast<T>(static_cast<int64_t>(std::floor(value)))
                                  : static_cast<T>(static_cast<uint64_t>(value));
        } else {
            converted = T(value);
        }
        std::memcpy(element, &converted, sizeof converted);
    });
}

void ApplyAtomic(AtomicOp op, Type type, uint8_t* to, const uint8_t* from, size_t bytes)
{
    WithType(type, [&](auto result) {
        using T = decltype(result);
        for (size_t offset = 0; offset + sizeof(T) <= bytes; offset += sizeof(T)) {
            result = Combine(op, Load<T>(to + offset), Load<T>(from + offset));
            std::memcpy(to + offset, &result, sizeof(T));
        }
    });
}

void Dump(const void* data, Type type, uint32_t label, uint32_t count)
{
    std::printf("DumpTensor: desc=%u, data_type=%s\n[", label, NameOf(type));
    for (uint32_t i = 0; i < count; i++) {
        std::printf("%s%.9Lg", i ? ", " : "", LoadElement(type, static_cast<const uint8_t*>(data) + i * size_of(type)));
    }
    std::puts("]");
}

}  // namespace kl
