// The arguments of a generated main(), read from the file that building/calls.py writes.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <vector>

#include "core/core_state.h"
#include "core/elements.h"
#include "core/gm.h"
#include "core/settings.h"
#include "kernlint/declared.h"

namespace kl {
namespace {

// A finite, unlikely value in every type.
constexpr uint8_t kBlankByte = 0xa5;

struct Named {
    GmBuffer* buffer;
    std::string name;
    unsigned elementBytes;
    bool blank;
};

std::vector<void*> addresses;
std::vector<Named> named;

template <typename T>
T Next(std::istream& words)
{
    T value{};
    words >> value;
    return value;
}

// Unlike a stream, this reads `inf` and `nan`.
long double NextNumber(std::istream& words) { return std::strtold(Next<std::string>(words).c_str(), nullptr); }

Type TypeNamed(const std::string& name)
{
    int type = 0;
    while (Type(type) != Type::Opaque && name != NameOf(Type(type))) type++;
    return Type(type);
}

void FillWithValues(GmBuffer& buffer, Type type, std::istream& words)
{
    std::vector<long double> values(Next<size_t>(words));
    for (long double& value : values) value = NextNumber(words);
    if (values.size() == 1 && values[0] == 0) return;
    const uint64_t bytes = buffer.sparse() ? buffer.size / settings().room : buffer.size;
    for (uint64_t i = 0; i < bytes / size_of(type); i++) {
        StoreElement(type, buffer.data() + i * size_of(type), values[i % values.size()]);
    }
}

void FillFromFile(GmBuffer& buffer, const std::string& path)
{
    const uint64_t bytes = buffer.size / settings().room;
    if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(buffer.data()), bytes)) {
        std::fprintf(stderr, "cannot read %llu bytes from a data file\n", static_cast<unsigned long long>(bytes));
        std::exit(1);
    }
}

void* ReadTensor(std::istream& words)
{
    const auto name = Next<std::string>(words);
    const Type type = TypeNamed(Next<std::string>(words));
    GmBuffer& buffer = SharedBuffer(Next<uint64_t>(words));
    const auto fill = Next<std::string>(words);
    if (fill == "seeded") {
        buffer.Randomize(type, DefaultRange(type));
    } else if (fill == "range") {
        buffer.Randomize(type, Range{double(NextNumber(words)), double(NextNumber(words))});
    } else if (fill == "values") {
        FillWithValues(buffer, type, words);
    } else if (fill == "file") {
        FillFromFile(buffer, Next<std::string>(words));
    } else if (!buffer.sparse()) {
        std::memset(buffer.data(), kBlankByte, buffer.size);
    }
    if (name != "-") {
        buffer.keepsValues = true;  // the operator's host may have read them
        buffer.label = "`" + name + "`";
        named.push_back({&buffer, name, size_of(type), fill == "blank"});
    }
    return buffer.data();
}

// In the layout that kernlint/tensor_list.h describes.
void* ReadList(std::istream& words)
{
    std::vector<uint64_t> list{0}, pointers;
    for (uint64_t index = 0, count = Next<uint64_t>(words); index < count; index++) {
        const auto rank = Next<uint64_t>(words);
        list.push_back(index << 32 | rank);
        for (uint64_t dimension = 0; dimension < rank; dimension++) list.push_back(Next<uint64_t>(words));
        if (rank == 0) list.push_back(1);
        pointers.push_back(reinterpret_cast<uint64_t>(ReadTensor(words)));
    }
    list[0] = list.size() * sizeof(uint64_t);
    list.insert(list.end(), pointers.begin(), pointers.end());
    return InternalBuffer(list.size() * sizeof(uint64_t), list.data());
}

void* ReadInternal(std::istream& words)
{
    auto* data = static_cast<uint8_t*>(InternalBuffer(Next<uint64_t>(words), nullptr));
    const std::string hex = Next<std::string>(words).substr(1);
    for (size_t at = 0; at < hex.size(); at += 2) data[at / 2] = std::stoi(hex.substr(at, 2), nullptr, 16);
    return data;
}

// Stores through a raw pointer are not remembered, so an element counts as unwritten only if it is still blank too.
void AddUnwritten(Record& record, const Named& output)
{
    const GmBuffer& buffer = *output.buffer;
    uint64_t first = 0, count = 0, checked = 0;
    AuthorId nearest = 0;
    const auto scanUpTo = [&](uint64_t end) {
        for (; checked + output.elementBytes <= end; checked += output.elementBytes) {
            const uint8_t* element = buffer.data() + checked;
            if (std::count(element, element + output.elementBytes, kBlankByte) != output.elementBytes) continue;
            if (count++ == 0) first = checked / output.elementBytes;
        }
    };
    buffer.stores.ForEach(0, buffer.size, [&](uint64_t start, uint64_t end, const Store& store) {
        scanUpTo(start);
        if (count == 0 || nearest == 0) nearest = store.author;
        checked = (end + output.elementBytes - 1) / output.elementBytes * output.elementBytes;
    });
    scanUpTo(buffer.size);
    record.Number("unwritten", count).Number("first_unwritten", first);
    if (nearest) record.At(author(nearest).site);
}

}  // namespace

uint32_t LoadArguments(const char* path)
{
    AllowConstantsInGm();
    std::ifstream words(path);
    const auto cores = Next<uint32_t>(words);
    for (std::string kind; words >> kind;) {
        addresses.push_back(kind == "tensor"     ? ReadTensor(words)
                            : kind == "list"     ? ReadList(words)
                            : kind == "internal" ? ReadInternal(words)
                            : kind == "system"   ? OperatorWorkspace(Next<uint64_t>(words))
                            : kind == "same"     ? addresses.at(Next<size_t>(words))
                                                 : nullptr);
    }
    return cores;
}

void* Argument(size_t index) { return addresses.at(index); }

void ReportArguments()
{
    for (const Named& tensor : named) {
        Record record("tensor");
        record.Text("name", tensor.name).Number("index", tensor.buffer->index).Number("reach", tensor.buffer->reach);
        if (tensor.blank && !tensor.buffer->sparse()) AddUnwritten(record, tensor);
        record.Write();
    }
}

}  // namespace kl
