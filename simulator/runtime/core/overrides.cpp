#include "core/overrides.h"

#include <cstring>
#include <sstream>
#include <vector>

#include "core/elements.h"
#include "core/gm.h"
#include "core/settings.h"

namespace kl {
namespace {

constexpr uint64_t kLargestStructure = 4096;

// One line of KERNLINT_OVERRIDES, as execution.py writes it.
struct Override {
    std::string kind;
    size_t place;   // an argument's position, or the core count to replace
    size_t number;  // an offset, the position of the address to share, or the new core count
    std::string from, to;
    std::string kernel;
};

// An argument as the kernel gets it.
struct Seen {
    Type type = Type::Opaque;
    const void* address = nullptr;
    const GmBuffer* buffer = nullptr;
    std::string contents;
};

std::string kernelName;
std::vector<Seen> seen;

std::string ToHex(const void* data, size_t bytes)
{
    std::string hex;
    for (size_t at = 0; at < bytes; at++) hex += Format("%02x", static_cast<const uint8_t*>(data)[at]);
    return hex;
}

std::string FromHex(const std::string& word)  // after a leading `x`
{
    std::string bytes;
    for (size_t at = 1; at < word.size(); at += 2) bytes += char(std::stoi(word.substr(at, 2), nullptr, 16));
    return bytes;
}

const std::vector<Override>& Overrides()
{
    static const auto& all = *[] {
        auto* read = new std::vector<Override>;
        std::istringstream words(settings().overrides);
        for (Override each; words >> each.kind >> each.place >> each.number >> each.from >> each.to >> each.kernel;) {
            for (std::string* word : {&each.from, &each.to, &each.kernel}) *word = FromHex(*word);
            read->push_back(each);
        }
        return read;
    }();
    return all;
}

bool Applies(const Override& each, const char* kind) { return each.kind == kind && each.kernel == kernelName; }

// A program may launch one kernel with several values, so a patch says which one it replaces.
void Patch(size_t position, void* contents, size_t bytes)
{
    for (const Override& each : Overrides()) {
        if (!Applies(each, "patch") || each.place != position || each.number + each.from.size() > bytes) continue;
        uint8_t* at = static_cast<uint8_t*>(contents) + each.number;
        if (std::memcmp(at, each.from.data(), each.from.size()) == 0) std::memcpy(at, each.to.data(), each.from.size());
    }
    const bool isNew = settings().captureBytes && seen[position].contents.empty();
    if (isNew && bytes <= kLargestStructure) seen[position].contents = ToHex(contents, bytes);
}

}  // namespace

uint32_t BeginArguments(const char* kernel, uint32_t cores, Passed* arguments, size_t count)
{
    kernelName = kernel;
    seen.assign(count, {});
    for (const Override& each : Overrides()) {
        if (Applies(each, "cores") && each.place == cores) cores = each.number;
        if (!Applies(each, "alias") || each.place >= count || each.number >= count) continue;
        const Passed &to = arguments[each.place], &from = arguments[each.number];
        if (to.isAddress && from.isAddress) std::memcpy(to.value, from.value, sizeof(void*));
    }
    for (size_t position = 0; position < count; position++) {
        const Passed& argument = arguments[position];
        seen[position].type = argument.type;
        if (!argument.isAddress) {
            Patch(position, argument.value, argument.bytes);
            continue;
        }
        uint8_t* address;
        std::memcpy(&address, argument.value, sizeof address);
        seen[position].address = address;
        const GmBuffer* buffer = NearestGm(address);
        if (buffer == nullptr || uint64_t(address - buffer->data()) >= buffer->size) continue;
        seen[position].buffer = buffer;
        Patch(position, address, buffer->data() + buffer->size - address);
    }
    return cores;
}

void AmendCopy(const void* original, void* copy, size_t bytes)
{
    for (size_t position = 0; position < seen.size(); position++) {
        if (seen[position].address == original && !seen[position].buffer) Patch(position, copy, bytes);
    }
}

void EndArguments()
{
    for (const Seen& argument : seen) {
        if (!settings().captureBytes) break;
        Record record("argument");
        record.Text("type", NameOf(argument.type)).Text("contents", argument.contents);
        if (argument.buffer) record.Number("buffer", argument.buffer->index);
        record.Write();
    }
    seen.clear();
}

}  // namespace kl
