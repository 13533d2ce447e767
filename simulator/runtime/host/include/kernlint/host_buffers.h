// Attributes, the lists that they hold, and the buffer that a tiling function fills.
#pragma once
#include <memory>
#include <string>
#include <vector>

#include "graph/types.h"

namespace gert {

// Its elements follow it in memory.
class ContinuousVector {
public:
    template <class T>
    static std::unique_ptr<uint8_t[]> Create(size_t capacity) { return Allocate(capacity, sizeof(T)); }

    size_t GetSize() const { return size_; }
    size_t GetCapacity() const { return capacity_; }
    ge::graphStatus SetSize(size_t size);
    const void* GetData() const { return this + 1; }
    void* MutableData() { return this + 1; }

private:
    static std::unique_ptr<uint8_t[]> Allocate(size_t capacity, size_t elementBytes);

    size_t capacity_, size_;
};

template <class T>
class TypedContinuousVector : public ContinuousVector {
public:
    const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
    T* MutableData() { return static_cast<T*>(ContinuousVector::MutableData()); }
};

class ContinuousVectorVector : private TypedContinuousVector<const ContinuousVector*> {
public:
    using ContinuousVector::GetSize;
    const ContinuousVector* Get(size_t index) const { return index < GetSize() ? GetData()[index] : nullptr; }
};

class RuntimeAttrs {
public:
    size_t GetAttrNum() const { return values_.size(); }
    template <class T>
    const T* GetAttrPointer(size_t index) const { return static_cast<const T*>(At(index)); }
    const bool* GetBool(size_t index) const;
    const int64_t* GetInt(size_t index) const;
    const float* GetFloat(size_t index) const;
    const char* GetStr(size_t index) const;
    const TypedContinuousVector<int64_t>* GetListInt(size_t index) const;
    const TypedContinuousVector<float>* GetListFloat(size_t index) const;
    const ContinuousVectorVector* GetListListInt(size_t index) const;
    const ContinuousVectorVector* GetListListFloat(size_t index) const;

    // For whoever builds a context.
    void Append(bool value);
    void Append(int64_t value);
    void Append(float value);
    void Append(const std::string& value);
    void Append(const std::vector<bool>& values);
    void Append(const std::vector<int64_t>& values);
    void Append(const std::vector<float>& values);
    void Append(const std::vector<std::vector<int64_t>>& values);
    void Append(const RuntimeAttrs& others);

private:
    const void* At(size_t index) const;

    std::vector<std::shared_ptr<uint8_t[]>> values_, innerLists_;
};

// Its bytes follow it in memory.
class TilingData {
public:
    static std::unique_ptr<uint8_t[]> CreateCap(size_t capacity);

    size_t GetCapacity() const { return capacity_; }
    size_t GetDataSize() const { return size_; }
    void SetDataSize(size_t size) { size_ = size; }
    void* GetData() { return this + 1; }
    const void* GetData() const { return this + 1; }
    void* Expand(size_t bytes);
    template <class T>
    ge::graphStatus Append(const T& value) { return AppendBytes(&value, sizeof value); }
    template <class T>
    ge::graphStatus Append(const T* values, size_t count) { return AppendBytes(values, count * sizeof(T)); }

private:
    ge::graphStatus AppendBytes(const void* bytes, size_t count);

    size_t capacity_, size_;
};

template <class T>
TilingData& operator<<(TilingData& data, const T& value)
{
    data.Append(value);
    return data;
}

}  // namespace gert
