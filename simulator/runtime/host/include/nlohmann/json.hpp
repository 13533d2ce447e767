// Stands in for the reading half of the JSON library that the toolkit ships, for an operator's compile information.
#pragma once
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace nlohmann {

class json {
public:
    enum class value_t { null, object, array, string, boolean, number_integer, number_float };
    using exception = std::runtime_error;
    using parse_error = exception;

    struct iterator {
        const json* item;

        const json& operator*() const { return *item; }
        const json* operator->() const { return item; }
        const json& value() const { return *item; }
        const std::string& key() const { return item->key_; }
        iterator& operator++() { return ++item, *this; }
        bool operator==(const iterator& other) const { return item == other.item; }
        bool operator!=(const iterator& other) const { return item != other.item; }
    };

    static json parse(const std::string& text);

    value_t type() const { return type_; }
    bool is_null() const { return type_ == value_t::null; }
    bool is_object() const { return type_ == value_t::object; }
    bool is_array() const { return type_ == value_t::array; }
    bool is_string() const { return type_ == value_t::string; }
    bool is_boolean() const { return type_ == value_t::boolean; }
    bool is_number_integer() const { return type_ == value_t::number_integer; }
    bool is_number() const { return type_ >= value_t::number_integer; }

    size_t size() const { return type_ <= value_t::array ? items_.size() : 1; }
    bool empty() const { return size() == 0; }
    iterator begin() const { return {items_.data()}; }
    iterator end() const { return {items_.data() + items_.size()}; }
    iterator find(const std::string& key) const;
    bool contains(const std::string& key) const { return find(key) != end(); }
    size_t count(const std::string& key) const { return contains(key); }
    const json& at(const std::string& key) const;
    const json& at(size_t index) const { return items_.at(index); }
    // Null if there is no such key.
    const json& operator[](const std::string& key) const;
    template <class Char>
    const json& operator[](const Char* key) const { return (*this)[std::string(key)]; }
    const json& operator[](size_t index) const { return at(index); }
    // Of a string, its characters. Of anything else, its JSON.
    const std::string& dump(int = -1) const { return text_; }

    template <class T>
    T get() const
    {
        if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
            return T(Number());
        } else if constexpr (std::is_same_v<T, std::string>) {
            return Expect(value_t::string).text_;
        } else {
            T values;
            for (const json& item : Expect(value_t::array)) values.push_back(item.get<typename T::value_type>());
            return values;
        }
    }
    template <class T>
    T& get_to(T& value) const { return value = get<T>(); }
    template <class T>
    T value(const std::string& key, const T& otherwise) const { return contains(key) ? at(key).get<T>() : otherwise; }
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> && !std::is_same_v<T, char>>>
    operator T() const { return get<T>(); }
    operator std::string() const { return get<std::string>(); }
    bool operator==(const char* text) const { return is_string() && text_ == text; }
    bool operator!=(const char* text) const { return !(*this == text); }

private:
    static json Read(const char*& next);
    const json& Expect(value_t type) const;
    long double Number() const;

    value_t type_ = value_t::null;
    std::string key_, text_;
    std::vector<json> items_;
};

}  // namespace nlohmann
