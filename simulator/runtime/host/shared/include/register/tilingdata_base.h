// Stands in for the macros that declare tiling data. The bytes are laid out as a `struct alignas(8)` of the fields.
#pragma once
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "securec.h"

namespace optiling {

class TilingDef {
public:
    struct Field {
        const char *type, *name;
        size_t length;     // of an array, else 0
        size_t offset;     // in the data
        ptrdiff_t nested;  // from this object to the member that is itself a TilingDef, else 0
    };

    size_t GetDataSize() const { return bytes_->size(); }
    void SaveToBuffer(void* buffer, size_t capacity) const;
    // From now on the fields are kept there.
    void SetDataPtr(void* buffer);
    const char* GetTilingClassName() const { return name_; }
    const std::vector<Field>& Fields() const { return fields_; }

protected:
    explicit TilingDef(const char* name);
    TilingDef(const TilingDef& other);
    TilingDef& operator=(const TilingDef& other);
    ~TilingDef();

    // These return the field's offset.
    size_t AddField(const char* type, const char* name, size_t elementBytes, size_t length);
    size_t AddStruct(const char* name, const TilingDef& member);
    void* FieldAt(size_t offset) const;

private:
    TilingDef* Nested(const Field& field) const;
    size_t Reserve(size_t bytes, size_t alignment);

    const char* name_;
    std::vector<Field> fields_;
    // Copies share it: library hosts fill a structure through a copy of it.
    std::shared_ptr<std::vector<uint8_t>> bytes_;
    size_t end_ = 0;
    uint8_t* external_ = nullptr;
};

}  // namespace optiling

namespace kl::host {

struct TilingClass {
    const char* key;  // the operator's name, or NAME_KEY; null for the class's declaration
    const optiling::TilingDef* (*make)();
};
std::vector<TilingClass>& TilingClasses();
bool AddTilingClass(const char* key, const optiling::TilingDef* (*make)());

template <class Class>
const optiling::TilingDef* MakeTilingDef()
{
    return new Class;
}

}  // namespace kl::host

#define KL_PASTE_NOW(a, b) a##b
#define KL_PASTE(a, b) KL_PASTE_NOW(a, b)

#define BEGIN_TILING_DATA_DEF(Class) \
    class Class : public ::optiling::TilingDef { \
        static inline const bool klAdded = ::kl::host::AddTilingClass(nullptr, ::kl::host::MakeTilingDef<Class>); \
        KL_TILING_CONSTRUCTORS(Class)

#define KL_TILING_CONSTRUCTORS(Class) \
public: \
    Class() : TilingDef(#Class) {} \
    explicit Class(void* buffer) : Class() { SetDataPtr(buffer); }

#define TILING_DATA_FIELD_DEF(Type, name) \
    size_t name##_klOffset = AddField(#Type, #name, sizeof(Type), 0); \
    void set_##name(Type klValue) { *static_cast<Type*>(FieldAt(name##_klOffset)) = klValue; } \
    Type get_##name() const { return *static_cast<Type*>(FieldAt(name##_klOffset)); }

#define TILING_DATA_FIELD_DEF_ARR(Type, length, name) \
    size_t name##_klOffset = AddField(#Type, #name, sizeof(Type), length); \
    void set_##name(const Type* klValues) { std::memmove(get_##name(), klValues, (length) * sizeof(Type)); } \
    Type* get_##name() const { return static_cast<Type*>(FieldAt(name##_klOffset)); }

#define TILING_DATA_FIELD_DEF_STRUCT(Class, name) \
    Class name; \
    size_t name##_klOffset = AddStruct(#name, name);

#define END_TILING_DATA_DEF };

#define REGISTER_TILING_DATA_CLASS(key, Class) \
    static const bool KL_PASTE(klTilingClass, __COUNTER__) = \
        ::kl::host::AddTilingClass(#key, ::kl::host::MakeTilingDef<Class>);
