// Shapes and tensors as host code sees them. Whatever reads a shape is out of line, where the read is recorded.
#pragma once
#include <cstdint>
#include <initializer_list>
#include <memory>

#include "graph/types.h"

namespace gert {

struct Shape {
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = INT64_MIN;

    Shape() = default;
    Shape(const std::initializer_list<int64_t>& dims);
    Shape(const Shape& other);
    Shape& operator=(const Shape& other);

    bool operator==(const Shape& other) const;
    bool operator!=(const Shape& other) const;
    const int64_t& operator[](size_t index) const;
    int64_t& operator[](size_t index);
    int64_t GetShapeSize() const;
    bool IsScalar() const;
    size_t GetDimNum() const;
    int64_t GetDim(size_t index) const;
    void SetScalar();
    void SetDimNum(size_t rank);
    void SetDim(size_t index, int64_t extent);
    Shape& AppendDim(int64_t extent);

private:
    size_t rank_ = 0;
    int64_t dims_[kMaxDimNum] = {};
};

struct Stride : private Shape {
    using Shape::GetDimNum, Shape::SetDimNum, Shape::Shape, Shape::operator[];

    int64_t GetStride(size_t index) const { return GetDim(index); }
    void SetStride(size_t index, int64_t stride) { SetDim(index, stride); }
    Stride& AppendStride(int64_t stride) { return AppendDim(stride), *this; }
};

struct StorageShape {
    StorageShape() = default;
    StorageShape(const std::initializer_list<int64_t>& origin, const std::initializer_list<int64_t>& storage);

    const Shape& GetShape() const { return origin_; }
    const Shape& GetOriginShape() const { return origin_; }
    const Shape& GetStorageShape() const { return storage_; }
    Shape& MutableShape() { return origin_; }
    Shape& MutableOriginShape() { return origin_; }
    Shape& MutableStorageShape() { return storage_; }
    bool operator==(const StorageShape& other) const;
    bool operator!=(const StorageShape& other) const;

private:
    Shape origin_, storage_;
};

struct ExpandDimsType {
    ExpandDimsType() = default;
    ExpandDimsType(const char*) {}
};

struct StorageFormat {
    StorageFormat() = default;
    StorageFormat(ge::Format origin, ge::Format storage, const ExpandDimsType&) : origin_(origin), storage_(storage) {}

    ge::Format GetOriginFormat() const { return origin_; }
    ge::Format GetStorageFormat() const { return storage_; }
    void SetOriginFormat(ge::Format format) { origin_ = format; }
    void SetStorageFormat(ge::Format format) { storage_ = format; }
    bool operator==(const StorageFormat& other) const { return origin_ == other.origin_ && storage_ == other.storage_; }
    bool operator!=(const StorageFormat& other) const { return !(*this == other); }

private:
    ge::Format origin_ = ge::FORMAT_ND, storage_ = ge::FORMAT_ND;
};

class CompileTimeTensorDesc {
public:
    ge::DataType GetDataType() const { return type_; }
    const StorageFormat& GetFormat() const { return format_; }
    ge::Format GetOriginFormat() const { return format_.GetOriginFormat(); }
    ge::Format GetStorageFormat() const { return format_.GetStorageFormat(); }
    bool IsExist() const { return true; }
    StorageFormat& MutableFormat() { return format_; }
    void SetDataType(ge::DataType type) { type_ = type; }
    void SetOriginFormat(ge::Format format) { format_.SetOriginFormat(format); }
    void SetStorageFormat(ge::Format format) { format_.SetStorageFormat(format); }

private:
    ge::DataType type_ = ge::DT_FLOAT;
    StorageFormat format_;
};

enum TensorPlacement { kOnDeviceHbm, kOnHost, kFollowing, kOnDeviceP2p, kTensorPlacementEnd };

struct TensorData {
    explicit TensorData(void* address = nullptr, std::nullptr_t = nullptr, size_t = 0, TensorPlacement = kOnHost)
        : address_(address)
    {
    }
    void* GetAddr() const { return address_; }

private:
    void* address_;
};

// The shape comes first, because tests pass a tensor where its shape is expected.
struct TensorShape {
    StorageShape shape_;
};

class Tensor : private TensorShape, public CompileTimeTensorDesc {
public:
    Tensor() = default;
    Tensor(const StorageShape& shape, const StorageFormat& format, ge::DataType type);
    Tensor(const StorageShape& shape, const StorageFormat& format, TensorPlacement placement, ge::DataType type,
           void* address, std::nullptr_t = nullptr);
    // A tensor with its elements after it, in one allocation.
    static std::unique_ptr<uint8_t[]> CreateFollowing(int64_t count, ge::DataType type, size_t& totalBytes);
    static std::unique_ptr<uint8_t[]> CreateFollowing(ge::DataType type, size_t bytes, size_t& totalBytes);

    const StorageShape& GetShape() const { return shape_; }
    StorageShape& GetShape() { return shape_; }
    const Shape& GetOriginShape() const { return shape_.GetOriginShape(); }
    const Shape& GetStorageShape() const { return shape_.GetStorageShape(); }
    Shape& MutableOriginShape() { return shape_.MutableOriginShape(); }
    Shape& MutableStorageShape() { return shape_.MutableStorageShape(); }
    int64_t GetShapeSize() const;
    size_t GetSize() const;
    TensorPlacement GetPlacement() const { return placement_; }
    void SetPlacement(TensorPlacement placement) { placement_ = placement; }

    // Null unless the values are known on the host.
    void* GetAddr() const;
    template <class T>
    const T* GetData() const { return static_cast<const T*>(GetAddr()); }
    template <class T>
    T* GetData() { return static_cast<T*>(GetAddr()); }
    TensorData GetTensorData() const { return TensorData(GetAddr()); }
    void SetData(const TensorData& data);

private:
    TensorPlacement placement_ = kOnDeviceHbm;
    void* address_ = nullptr;
};

template <class T>
class Range {
public:
    Range() = default;
    Range(T* min, T* max) : min_(min), max_(max) {}
    explicit Range(T* both) : min_(both), max_(both) {}

    T* GetMin() const { return min_; }
    T* GetMax() const { return max_; }
    void SetMin(T* min) { min_ = min; }
    void SetMax(T* max) { max_ = max; }

private:
    T *min_ = nullptr, *max_ = nullptr;
};
using TensorRange = Range<Tensor>;

}  // namespace gert
