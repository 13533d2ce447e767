// Runs the tests that gtest/gtest.h registers.
#include <cstdio>
#include <cstring>

#include "gtest/gtest.h"

void testing::Test::Run()
{
    SetUp();
    TestBody();
    TearDown();
}

namespace kl::unit_test {
namespace {

constexpr int kFailuresShown = 10;

int failures = 0;

}  // namespace

std::vector<Case>& cases()
{
    static std::vector<Case> all;
    return all;
}

std::map<const char*, bool>& checks()
{
    static std::map<const char*, bool> all;
    return all;
}

std::string& first_failure()
{
    static std::string text;
    return text;
}

bool check(const char* what, bool holds)
{
    checks().try_emplace(what, true).first->second &= holds;
    return holds;
}

bool add(const char* name, void (*run)())
{
    cases().push_back({name, run});
    return true;
}

void Report::operator=(const Note& note) const
{
    if (what && !failures) first_failure() = std::string(file) + ":" + std::to_string(line) + ": " + note.text;
    if (!what) {
        std::printf("%s:%u: skipped %s\n", file, line, note.text.c_str());
    } else if (failures++ < kFailuresShown) {
        std::fprintf(stderr, "%s:%u: failed: %s %s\n", file, line, what, note.text.c_str());
    }
}

int run(int argc, char** argv)
{
    int ran = 0;
    for (const Case& test : cases()) {
        const auto names_it = [&](const char* name) { return std::strcmp(name, test.name) == 0; };
        if (argc > 1 && std::none_of(argv + 1, argv + argc, names_it)) continue;
        test.run();
        ran++;
    }
    if (ran == 0) std::fprintf(stderr, "no such test is built for this chip\n");
    return ran == 0 || failures > 0;
}

}  // namespace kl::unit_test
