// What the run tells the Python side: one JSON object a line, written at once so that a crash loses nothing.
#pragma once
#include <string>
#include <vector>

#include "kernlint/core.h"

namespace kl {

class Record {
public:
    explicit Record(const char* kind) : text_("{") { Text("record", kind); }
    Record& Text(const char* key, const std::string& value);
    Record& Number(const char* key, uint64_t value);
    Record& At(Site site) { return Text("file", site.file).Number("line", site.line); }
    void Write();

private:
    std::string text_;
};

// An API function at one source line. Memory records name their author by its index.
struct Author {
    Site site;
    const char* name;
    uint64_t runs;  // in this launch
};
using AuthorId = uint32_t;

AuthorId InternAuthor(const char* name, Site site);
Author& author(AuthorId id);
// "Add at line 12", with the file's name too unless it is that of `reader`.
std::string Describe(AuthorId id, AuthorId reader);
// By their ids.
std::vector<uint64_t> RunsOfAuthors();
void WriteLineCounts();

std::string Format(const char* format, ...) __attribute__((format(printf, 1, 2)));
void ReportAt(AuthorId id, Fault kind, const std::string& message);
void ReportAt(AuthorId id, Fault kind, const std::string& message, uint32_t core, uint32_t kernel);

}  // namespace kl
