// Zeroed memory that costs nothing until it is touched.
#pragma once
#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <new>

namespace kl {

class Mapping {
public:
    // `alignment` is 0 or a power of two, at least a page. `hint` is where to put it if that place is free.
    explicit Mapping(size_t bytes, size_t alignment = 0, uintptr_t hint = 0) : reserved_(bytes)
    {
        base_ = alignment ? AtAlignedPlace(alignment) : Reserve(hint);
        if (base_ == MAP_FAILED && alignment) {
            reserved_ += alignment;
            base_ = Reserve(0);
        }
        if (base_ == MAP_FAILED) throw std::bad_alloc();
        const auto start = reinterpret_cast<uintptr_t>(base_);
        data_ = reinterpret_cast<uint8_t*>(alignment ? (start + alignment - 1) & ~(alignment - 1) : start);
        if (mprotect(data_, bytes, PROT_READ | PROT_WRITE) != 0) {
            munmap(base_, reserved_);
            throw std::bad_alloc();
        }
#ifdef MADV_NOHUGEPAGE
        madvise(data_, bytes, MADV_NOHUGEPAGE);
#endif
    }
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping() { munmap(base_, reserved_); }

    uint8_t* data() const { return data_; }

private:
    void* Reserve(uintptr_t hint) const
    {
        return mmap(reinterpret_cast<void*>(hint), reserved_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }

    // Reserving the whole alignment to be sure of one such place would break a limit on address space.
    void* AtAlignedPlace(size_t alignment) const
    {
        constexpr uintptr_t kFirst = uintptr_t{1} << 40, kTries = 1024;
        for (uintptr_t place = kFirst; place < kFirst + kTries * alignment; place += alignment) {
            void* got = Reserve(place);
            if (got == MAP_FAILED || got == reinterpret_cast<void*>(place)) return got;
            munmap(got, reserved_);
        }
        return MAP_FAILED;
    }

    size_t reserved_;
    void* base_;
    uint8_t* data_;
};

}  // namespace kl
