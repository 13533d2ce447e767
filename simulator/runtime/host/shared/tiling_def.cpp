#include "register/tilingdata_base.h"

namespace optiling {
namespace {

constexpr size_t kStructAlignment = 8;

size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

TilingDef::TilingDef(const char* name) : name_(name), bytes_(std::make_shared<std::vector<uint8_t>>()) {}
TilingDef::TilingDef(const TilingDef& other) = default;
TilingDef& TilingDef::operator=(const TilingDef& other) = default;
TilingDef::~TilingDef() = default;

size_t TilingDef::Reserve(size_t bytes, size_t alignment)
{
    end_ = RoundUp(end_, alignment) + bytes;
    bytes_->resize(RoundUp(end_, kStructAlignment));
    return end_ - bytes;
}

size_t TilingDef::AddField(const char* type, const char* name, size_t elementBytes, size_t length)
{
    fields_.push_back({type, name, length, Reserve(elementBytes * (length ? length : 1), elementBytes), 0});
    return fields_.back().offset;
}

size_t TilingDef::AddStruct(const char* name, const TilingDef& member)
{
    const ptrdiff_t nested = reinterpret_cast<const char*>(&member) - reinterpret_cast<const char*>(this);
    fields_.push_back({member.name_, name, 0, Reserve(member.GetDataSize(), kStructAlignment), nested});
    return fields_.back().offset;
}

TilingDef* TilingDef::Nested(const Field& field) const
{
    return field.nested ? reinterpret_cast<TilingDef*>(reinterpret_cast<uintptr_t>(this) + field.nested) : nullptr;
}

void* TilingDef::FieldAt(size_t offset) const
{
    return (external_ ? external_ : bytes_->data()) + offset;
}

void TilingDef::SaveToBuffer(void* buffer, size_t capacity) const
{
    if (bytes_->empty() || capacity < bytes_->size()) return;
    std::memmove(buffer, FieldAt(0), bytes_->size());
    for (const Field& field : fields_) {
        if (field.nested) Nested(field)->SaveToBuffer(static_cast<uint8_t*>(buffer) + field.offset, capacity - field.offset);
    }
}

void TilingDef::SetDataPtr(void* buffer)
{
    if (!buffer) return;
    external_ = static_cast<uint8_t*>(buffer);
    for (const Field& field : fields_) {
        if (field.nested) Nested(field)->SetDataPtr(external_ + field.offset);
    }
}

}  // namespace optiling

namespace kl::host {

std::vector<TilingClass>& TilingClasses()
{
    static std::vector<TilingClass> all;
    return all;
}

bool AddTilingClass(const char* key, const optiling::TilingDef* (*make)())
{
    TilingClasses().push_back({key, make});
    return true;
}

}  // namespace kl::host
