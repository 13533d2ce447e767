// A list of tensors passed as one kernel argument.
//
// The argument is an array of 64-bit words: the byte offset of the data pointers; then for each tensor a word with its
// rank (low half) and index (high half), followed by its extents; then the data pointers.
#pragma once
#include "kernlint/tensor.h"

namespace AscendC {

template <typename T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* shape) { shape_ = shape; }
    uint64_t GetDim() const { return rank_; }
    uint64_t GetIndex() const { return index_; }
    uint64_t GetShape(uint32_t dimension) const { return shape_[dimension]; }
    T* GetDataPtr() const { return data_; }
    GlobalTensor<T> GetDataObj() const
    {
        uint64_t count = 1;
        for (uint32_t dimension = 0; dimension < rank_; dimension++) count *= shape_[dimension];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data_, count);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint32_t rank_ = 0;
    uint32_t index_ = 0;
    uint64_t* shape_ = nullptr;
    T* data_ = nullptr;
};

class ListTensorDesc {
public:
    ListTensorDesc() {}
    ListTensorDesc(void* list, uint32_t = 0, uint32_t = 0) { Init(list); }
    void Init(void* list, uint32_t = 0, uint32_t = 0) { words_ = static_cast<const uint64_t*>(list); }

    uint32_t GetSize() const { return static_cast<uint32_t>((words_[0] / sizeof(uint64_t) - 1) / WordsPerTensor()); }
    template <typename T>
    T* GetDataPtr(uint32_t index) const
    {
        return reinterpret_cast<T*>(words_[words_[0] / sizeof(uint64_t) + index]);
    }
    template <typename T>
    void GetDesc(TensorDesc<T>& description, uint32_t index) const
    {
        const uint64_t* entry = words_ + 1 + index * WordsPerTensor();
        description.rank_ = static_cast<uint32_t>(entry[0]);
        description.index_ = static_cast<uint32_t>(entry[0] >> 32);
        for (uint32_t d = 0; description.shape_ && d < description.rank_; d++) description.shape_[d] = entry[1 + d];
        description.data_ = GetDataPtr<T>(index);
    }

private:
    // A tensor of rank 0 still has one word for an extent.
    uint64_t WordsPerTensor() const
    {
        return static_cast<uint32_t>(words_[1]) ? 1 + static_cast<uint32_t>(words_[1]) : 2;
    }

    const uint64_t* words_ = nullptr;
};

}  // namespace AscendC
