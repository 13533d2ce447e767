// Writes JSON. Python reads it, so infinities and NaN have its spellings.
#pragma once
#include <cmath>
#include <cstdio>
#include <map>
#include <string>

namespace kl::host {

// Text that is JSON already.
struct Raw {
    std::string text;
};
using Object = std::map<std::string, std::string>;

inline std::string Quoted(const std::string& value)
{
    std::string text = "\"";
    for (unsigned char c : value) {
        char escape[8];
        std::snprintf(escape, sizeof escape, c < ' ' || c == '"' || c == '\\' ? "\\u%04x" : "%c", c);
        text += escape;
    }
    return text + '"';
}

inline std::string Hex(const void* bytes, size_t count)
{
    std::string text;
    for (size_t i = 0; i < count; i++) {
        const uint8_t byte = static_cast<const uint8_t*>(bytes)[i];
        text += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    }
    return text;
}

// The shortest text that reads back as the same number.
template <class T>
std::string Decimal(T value)
{
    if (!std::isfinite(value)) return value != value ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
    char text[32];
    for (int digits = 1; std::snprintf(text, sizeof text, "%.*e", digits, double(value)); digits++) {
        if (T(std::strtod(text, nullptr)) == value) break;
    }
    return text;
}

// An Object's values are JSON already. Any other container is a list.
template <class T>
std::string Json(const T& value)
{
    if constexpr (std::is_same_v<T, Raw>) {
        return value.text;
    } else if constexpr (std::is_convertible_v<T, std::string>) {
        return Quoted(value);
    } else if constexpr (std::is_same_v<T, bool>) {
        return value ? "true" : "false";
    } else if constexpr (std::is_floating_point_v<T>) {
        return Decimal(value);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
        return std::to_string(value);
    } else if constexpr (std::is_same_v<T, Object>) {
        std::string text;
        for (const auto& [key, item] : value) text += (text.empty() ? "" : ",") + Quoted(key) + ":" + item;
        return "{" + text + "}";
    } else {
        std::string text;
        for (const typename T::value_type& item : value) text += (text.empty() ? "" : ",") + Json(item);
        return "[" + text + "]";
    }
}

}  // namespace kl::host
