// Shapes, tensors, attributes and the tiling buffer.
#include <algorithm>
#include <cstring>

#include "host/api/observer.h"

using kl::host::NoteShapeRead, kl::host::NoteShapeWritten;

namespace gert {
namespace {

// Padded with zeros, because operators read a bool as an int.
std::unique_ptr<uint8_t[]> Bytes(const void* value, size_t count)
{
    auto bytes = std::make_unique<uint8_t[]>(count + sizeof(int64_t));
    std::memcpy(bytes.get(), value, count);
    return bytes;
}

template <class T>
std::unique_ptr<uint8_t[]> List(const std::vector<T>& values)
{
    auto bytes = ContinuousVector::Create<T>(values.size());
    auto* list = reinterpret_cast<TypedContinuousVector<T>*>(bytes.get());
    list->SetSize(values.size());
    std::copy(values.begin(), values.end(), list->MutableData());
    return bytes;
}

}  // namespace

Shape::Shape(const std::initializer_list<int64_t>& dims)
{
    for (int64_t extent : dims) AppendDim(extent);
}

Shape::Shape(const Shape& other) { *this = other; }

Shape& Shape::operator=(const Shape& other)
{
    SetDimNum(other.GetDimNum());
    std::memmove(dims_, other.dims_, std::min(rank_, kMaxDimNum) * sizeof(int64_t));
    return *this;
}

bool Shape::operator==(const Shape& other) const
{
    return GetDimNum() == other.GetDimNum() && std::equal(dims_, dims_ + rank_, other.dims_);
}

bool Shape::operator!=(const Shape& other) const { return !(*this == other); }
const int64_t& Shape::operator[](size_t index) const { return NoteShapeRead(this), dims_[index]; }
int64_t& Shape::operator[](size_t index) { return NoteShapeRead(this), dims_[index]; }
bool Shape::IsScalar() const { return GetDimNum() == 0; }
size_t Shape::GetDimNum() const { return NoteShapeRead(this), rank_; }
int64_t Shape::GetDim(size_t index) const { return index < kMaxDimNum ? (*this)[index] : kInvalidDimValue; }
void Shape::SetScalar() { SetDimNum(0); }
void Shape::SetDimNum(size_t rank) { NoteShapeWritten(this), rank_ = rank; }

int64_t Shape::GetShapeSize() const
{
    int64_t size = 1;
    for (size_t i = 0, rank = GetDimNum(); i < rank; i++) {
        if (ge::MulOverflow(size, dims_[i], size)) return kInvalidDimValue;
    }
    return size;
}

// As in the toolkit, the rank grows to `index`, which leaves this extent outside it.
void Shape::SetDim(size_t index, int64_t extent)
{
    if (index >= kMaxDimNum) return;
    dims_[index] = extent;
    SetDimNum(std::max(rank_, index));
}

Shape& Shape::AppendDim(int64_t extent)
{
    NoteShapeWritten(this);
    if (rank_ < kMaxDimNum) dims_[rank_++] = extent;
    return *this;
}

StorageShape::StorageShape(const std::initializer_list<int64_t>& origin, const std::initializer_list<int64_t>& storage)
    : origin_(origin), storage_(storage)
{
}

bool StorageShape::operator==(const StorageShape& other) const
{
    return origin_ == other.origin_ && storage_ == other.storage_;
}

bool StorageShape::operator!=(const StorageShape& other) const { return !(*this == other); }

Tensor::Tensor(const StorageShape& shape, const StorageFormat& format, ge::DataType type) : TensorShape{shape}
{
    MutableFormat() = format;
    SetDataType(type);
}

Tensor::Tensor(const StorageShape& shape, const StorageFormat& format, TensorPlacement placement, ge::DataType type,
               void* address, std::nullptr_t)
    : Tensor(shape, format, type)
{
    placement_ = placement;
    address_ = address;
}

std::unique_ptr<uint8_t[]> Tensor::CreateFollowing(int64_t count, ge::DataType type, size_t& totalBytes)
{
    return CreateFollowing(type, ge::GetSizeInBytes(count, type), totalBytes);
}

std::unique_ptr<uint8_t[]> Tensor::CreateFollowing(ge::DataType type, size_t bytes, size_t& totalBytes)
{
    totalBytes = sizeof(Tensor) + bytes;
    auto memory = std::make_unique<uint8_t[]>(totalBytes);
    new (memory.get()) Tensor({}, {}, kFollowing, type, memory.get() + sizeof(Tensor));
    return memory;
}

int64_t Tensor::GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
size_t Tensor::GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), GetDataType()); }
void Tensor::SetData(const TensorData& data) { address_ = data.GetAddr(); }

void* Tensor::GetAddr() const
{
    void* values = kl::host::NoteValuesRead(this);
    return values ? values : address_;
}

std::unique_ptr<uint8_t[]> ContinuousVector::Allocate(size_t capacity, size_t elementBytes)
{
    auto memory = std::make_unique<uint8_t[]>(sizeof(ContinuousVector) + (capacity + 1) * elementBytes);
    reinterpret_cast<ContinuousVector*>(memory.get())->capacity_ = capacity;
    return memory;
}

ge::graphStatus ContinuousVector::SetSize(size_t size)
{
    if (size > capacity_) return ge::GRAPH_FAILED;
    size_ = size;
    return ge::GRAPH_SUCCESS;
}

const void* RuntimeAttrs::At(size_t index) const { return index < values_.size() ? values_[index].get() : nullptr; }

#define KL_GETTER(name, Type) \
    const Type* RuntimeAttrs::name(size_t index) const { return GetAttrPointer<Type>(index); }
KL_GETTER(GetBool, bool)
KL_GETTER(GetInt, int64_t)
KL_GETTER(GetFloat, float)
KL_GETTER(GetStr, char)
KL_GETTER(GetListInt, TypedContinuousVector<int64_t>)
KL_GETTER(GetListFloat, TypedContinuousVector<float>)
KL_GETTER(GetListListInt, ContinuousVectorVector)
KL_GETTER(GetListListFloat, ContinuousVectorVector)

void RuntimeAttrs::Append(bool value) { values_.push_back(Bytes(&value, sizeof value)); }
void RuntimeAttrs::Append(int64_t value) { values_.push_back(Bytes(&value, sizeof value)); }
void RuntimeAttrs::Append(float value) { values_.push_back(Bytes(&value, sizeof value)); }
void RuntimeAttrs::Append(const std::string& value) { values_.push_back(Bytes(value.data(), value.size())); }
void RuntimeAttrs::Append(const std::vector<bool>& values) { values_.push_back(List(values)); }
void RuntimeAttrs::Append(const std::vector<int64_t>& values) { values_.push_back(List(values)); }
void RuntimeAttrs::Append(const std::vector<float>& values) { values_.push_back(List(values)); }

void RuntimeAttrs::Append(const std::vector<std::vector<int64_t>>& values)
{
    std::vector<const void*> lists;
    for (const auto& inner : values) lists.push_back(innerLists_.emplace_back(List(inner)).get());
    values_.push_back(List(lists));
}

void RuntimeAttrs::Append(const RuntimeAttrs& others)
{
    values_.insert(values_.end(), others.values_.begin(), others.values_.end());
    innerLists_.insert(innerLists_.end(), others.innerLists_.begin(), others.innerLists_.end());
}

std::unique_ptr<uint8_t[]> TilingData::CreateCap(size_t capacity)
{
    auto memory = std::make_unique<uint8_t[]>(sizeof(TilingData) + capacity);
    reinterpret_cast<TilingData*>(memory.get())->capacity_ = capacity;
    return memory;
}

void* TilingData::Expand(size_t bytes)
{
    if (size_ > capacity_ || bytes > capacity_ - size_) return nullptr;
    size_ += bytes;
    return static_cast<uint8_t*>(GetData()) + size_ - bytes;
}

ge::graphStatus TilingData::AppendBytes(const void* bytes, size_t count)
{
    void* room = Expand(count);
    if (room) std::memcpy(room, bytes, count);
    return room ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

}  // namespace gert
