// The host's side of every generated program.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include "acl/acl.h"

// A launch is one argument, such as ",rows=3,cols=40". It is no number, so the verifier does not vary it.
inline int64_t Setting(const char* launch, const char* name, int64_t fallback)
{
    char key[64];
    const int length = std::snprintf(key, sizeof key, ",%s=", name);
    const char* found = std::strstr(launch, key);
    return found ? std::atoll(found + length) : fallback;
}

inline int64_t Larger(int64_t a, int64_t b) { return a > b ? a : b; }
inline int64_t Smaller(int64_t a, int64_t b) { return a < b ? a : b; }
inline int64_t RoundUp(int64_t value, int64_t unit) { return (value + unit - 1) / unit * unit; }

// Whole numbers within 100 of `middle`, so that a sum has the same bits in any order.
inline int32_t Number(int64_t index, uint32_t seed, int64_t middle)
{
    uint32_t mixed = (index + 1) * 2654435761u + seed * 40503u;
    mixed = (mixed ^ mixed >> 15) * 2246822519u;
    return static_cast<int32_t>((mixed >> 8) % 201) - 100 + middle;
}

struct Device {
    void* buffers[4];
    int used = 0;

    ~Device()
    {
        while (used) aclrtFree(buffers[--used]);
    }
    uint8_t* Blank(size_t bytes)
    {
        void* buffer = nullptr;
        aclrtMalloc(&buffer, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
        buffers[used++] = buffer;
        return static_cast<uint8_t*>(buffer);
    }
    uint8_t* Upload(void* values, size_t bytes)
    {
        uint8_t* buffer = Blank(bytes);
        aclrtMemcpy(buffer, bytes, values, bytes, ACL_MEMCPY_HOST_TO_DEVICE);
        std::free(values);
        return buffer;
    }
    template <typename Element>
    uint8_t* Numbers(int64_t count, uint32_t seed, int64_t middle)
    {
        auto* values = static_cast<Element*>(std::malloc(count * sizeof(Element)));
        for (int64_t i = 0; i < count; i++) values[i] = static_cast<Element>(float(Number(i, seed, middle)));
        return Upload(values, count * sizeof(Element));
    }
    // Order 0 is a shuffle, 1 mostly names the row before, and 2 names each row three times.
    uint8_t* Indices(int64_t count, int64_t order)
    {
        auto* values = static_cast<int32_t*>(std::malloc(count * sizeof(int32_t)));
        for (int64_t i = 0; i < count; i++) {
            values[i] = order == 0 ? (i * 7919 + 3) % count : order == 1 ? i - (i % 4 != 0) : i / 3;
        }
        return Upload(values, count * sizeof(int32_t));
    }
};

template <typename Element>
bool Holds(uint8_t* buffer, int64_t index, double expected)
{
    Element value{};
    const size_t bytes = sizeof value;
    const aclError error = aclrtMemcpy(&value, bytes, buffer + index * bytes, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
    return error == ACL_SUCCESS && static_cast<float>(value) == expected;
}
