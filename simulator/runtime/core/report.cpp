#include "core/report.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <set>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "core/core_state.h"
#include "core/settings.h"

namespace kl {
namespace {

constexpr const char* kFaultNames[] = {
    "out-of-bounds", "misaligned", "uninitialized", "ub-overflow",      "queue-misuse", "deadlock",
    "unpaired-flag", "race",       "core-overlap",  "invalid-argument", "assertion",    "stale-cache",
    "mode-left-on",
};

using AuthorKey = std::tuple<const char*, const char*, uint32_t>;
struct AuthorHash {
    size_t operator()(const AuthorKey& key) const
    {
        const auto& [name, file, line] = key;
        return reinterpret_cast<uintptr_t>(name) * 31 + reinterpret_cast<uintptr_t>(file) + line * 0x9e3779b9u;
    }
};

// Never destroyed: a program may free its buffers, and so cause a report, from a static destructor.
auto& authors = *new std::vector<Author>{{{}, "the kernel", 0}};
auto& authorIds = *new std::unordered_map<AuthorKey, AuthorId, AuthorHash>;
auto& reported = *new std::set<std::tuple<Fault, std::string, uint32_t>>;

std::string FormatList(const char* format, va_list arguments)
{
    char text[1024];
    std::vsnprintf(text, sizeof text, format, arguments);
    return text;
}

int OpenReport()
{
    if (settings().reportFolder.empty()) return STDERR_FILENO;
    return open((settings().reportFolder + "/records").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

}  // namespace

Record& Record::Text(const char* key, const std::string& value)
{
    text_.append("\"").append(key).append("\":\"");
    for (const unsigned char c : value) {
        if (c < ' ' || c == '"' || c == '\\') {
            text_ += Format("\\u%04x", c);
        } else {
            text_ += static_cast<char>(c);
        }
    }
    text_ += "\",";
    return *this;
}

Record& Record::Number(const char* key, uint64_t value)
{
    text_.append("\"").append(key).append("\":").append(std::to_string(value)).append(",");
    return *this;
}

void Record::Write()
{
    static const int file = OpenReport();
    text_.back() = '}';
    text_ += '\n';
    if (write(file, text_.data(), text_.size()) < 0) std::perror("kernlint: cannot write the report");
}

AuthorId InternAuthor(const char* name, Site site)
{
    const auto [entry, isNew] = authorIds.try_emplace({name, site.file, site.line}, authors.size());
    if (isNew) authors.push_back({site, name, 0});
    return entry->second;
}

Author& author(AuthorId id) { return authors[id]; }

std::string Describe(AuthorId id, AuthorId reader)
{
    const Author& other = authors[id];
    if (std::strcmp(other.site.file, authors[reader].site.file) == 0) {
        return Format("%s at line %u", other.name, other.site.line);
    }
    const char* slash = std::strrchr(other.site.file, '/');
    return Format("%s at %s:%u", other.name, slash ? slash + 1 : other.site.file, other.site.line);
}

std::vector<uint64_t> RunsOfAuthors()
{
    std::vector<uint64_t> runs;
    for (const Author& entry : authors) runs.push_back(entry.runs);
    return runs;
}

void WriteLineCounts()
{
    for (Author& entry : authors) {
        if (entry.runs) Record("line").At(entry.site).Number("runs", entry.runs).Write();
        entry.runs = 0;
    }
}

std::string Format(const char* format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    std::string text = FormatList(format, arguments);
    va_end(arguments);
    return text;
}

void ReportAt(AuthorId id, Fault kind, const std::string& message, uint32_t core, uint32_t kernel)
{
    const Author& culprit = authors[id];
    if (!reported.emplace(kind, culprit.site.file, culprit.site.line).second) return;
    Record("fault")
        .Text("kind", kFaultNames[static_cast<int>(kind)])
        .Text("message", std::string(culprit.name) + " " + message)
        .At(culprit.site)
        .Number("core", core)
        .Number("kernel", kernel)
        .Write();
}

void ReportAt(AuthorId id, Fault kind, const std::string& message)
{
    if (!core().skipping) ReportAt(id, kind, message, core().index, launch.index);
}

void Report(Fault kind, const char* format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ReportAt(core().operation, kind, FormatList(format, arguments));
    va_end(arguments);
}

void NotSimulated(const char* what, Site site)
{
    Record("not-simulated").Text("what", what).At(site).Write();
    std::fflush(nullptr);
    _exit(2);
}

}  // namespace kl
