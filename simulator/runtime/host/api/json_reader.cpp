#include <cstring>

#include "nlohmann/json.hpp"

namespace nlohmann {
namespace {

bool Takes(const char*& next, char wanted)
{
    next += std::strspn(next, " \t\r\n");
    return *next == wanted && next++;
}

void Require(bool holds)
{
    if (!holds) throw json::parse_error("the text is not JSON");
}

// After its opening quote.
std::string ReadString(const char*& next)
{
    std::string text;
    for (; *next != '"'; next++) {
        const bool escaped = *next == '\\' && next++;
        Require(*next);
        text += escaped && *next == 'n' ? '\n' : escaped && *next == 't' ? '\t' : *next;
    }
    next++;
    return text;
}

}  // namespace

json json::parse(const std::string& text)
{
    const char* next = text.c_str();
    return Read(next);
}

json json::Read(const char*& next)
{
    json read;
    if (Takes(next, '"')) {
        read.type_ = value_t::string;
        read.text_ = ReadString(next);
        return read;
    }
    const char* start = next;
    if (const bool isObject = Takes(next, '{'); isObject || Takes(next, '[')) {
        read.type_ = isObject ? value_t::object : value_t::array;
        while (!Takes(next, isObject ? '}' : ']')) {
            Require(read.items_.empty() || Takes(next, ','));
            Require(!isObject || Takes(next, '"'));
            const std::string key = isObject ? ReadString(next) : "";
            Require(!isObject || Takes(next, ':'));
            read.items_.emplace_back(Read(next)).key_ = key;
        }
    } else {
        next += std::strcspn(next, ",]} \t\r\n");
        Require(next > start);
        const bool isWhole = start + std::strspn(start, "-0123456789") == next;
        read.type_ = *start == 'n' ? value_t::null
                     : *start == 't' || *start == 'f' ? value_t::boolean
                     : isWhole ? value_t::number_integer : value_t::number_float;
    }
    read.text_.assign(start, next);
    return read;
}

json::iterator json::find(const std::string& key) const
{
    iterator item = is_object() ? begin() : end();
    while (item != end() && item.key() != key) ++item;
    return item;
}

const json& json::at(const std::string& key) const
{
    if (!contains(key)) throw exception("the JSON has no key `" + key + "`");
    return *find(key);
}

const json& json::operator[](const std::string& key) const
{
    static const json none;
    return contains(key) ? *find(key) : none;
}

const json& json::Expect(value_t type) const
{
    if (type_ != type) throw exception("the JSON value `" + text_ + "` has another type");
    return *this;
}

long double json::Number() const
{
    return is_number() ? std::stold(text_) : Expect(value_t::boolean).text_ == "true";
}

}  // namespace nlohmann
