// Stands in for the part of GoogleTest that unit tests use, so that they build quickly and need no library.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <iomanip>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace testing {

class Test {
public:
    virtual ~Test() = default;
    static void SetUpTestCase() {}
    static void TearDownTestCase() {}
    static void SetUpTestSuite() {}
    static void TearDownTestSuite() {}

    void Run();

protected:
    virtual void SetUp() {}
    virtual void TearDown() {}
    virtual void TestBody() = 0;
};

template <class T>
class TestWithParam : public Test {
public:
    using ParamType = T;
    static const T& GetParam() { return *current; }

    static inline const T* current = nullptr;
};

template <class T>
struct TestParamInfo {
    T param;
    size_t index;
};

template <class Container>
const Container& ValuesIn(const Container& values)
{
    return values;
}
template <class T, class... Rest>
std::vector<T> Values(T first, Rest... rest)
{
    return {first, T(rest)...};
}

}  // namespace testing

namespace kl::unit_test {

struct Case {
    const char* name;
    void (*run)();
};
std::vector<Case>& cases();
// The text of each check that has been made, and whether it always held.
std::map<const char*, bool>& checks();
// What was printed of the first that failed.
std::string& first_failure();

bool add(const char* name, void (*run)());
bool check(const char* what, bool holds);
// Runs the tests that the arguments name, or all of them, and returns the exit code.
int run(int argc, char** argv);

// Collects what is streamed into a failed check. Assigning it to a Report prints it, as an expression of type void.
struct Note {
    std::string text;

    template <class T>
    Note& operator<<(const T& value)
    {
        if constexpr (std::is_convertible_v<T, std::string>)
            text += value;
        else if constexpr (std::is_convertible_v<T, double>)
            text += std::to_string(value + 0);
        return *this;
    }
    Note& operator<<(std::ostream& (*)(std::ostream&)) { return *this; }
};

struct Report {
    const char* what;  // null for a skipped test
    const char* file = __builtin_FILE();
    unsigned line = __builtin_LINE();

    void operator=(const Note& note) const;
};

template <class Suite>
std::vector<typename Suite::ParamType>& parameters()
{
    static std::vector<typename Suite::ParamType> values;
    return values;
}

template <class Suite, class Values>
bool add_parameters(const Values& values)
{
    for (const auto& value : values) parameters<Suite>().push_back(value);
    return true;
}

}  // namespace kl::unit_test

namespace testing {
using Message = kl::unit_test::Note;
}

#define KL_TEST(Base, suite, name, run_body) \
    struct suite##_##name##_Test : Base { \
        void TestBody() override; \
        static void RunAll() \
        { \
            using Case = suite##_##name##_Test; \
            SetUpTestCase(), SetUpTestSuite(); \
            run_body; \
            TearDownTestCase(), TearDownTestSuite(); \
        } \
    }; \
    static const bool suite##_##name##_added = ::kl::unit_test::add(#suite "." #name, suite##_##name##_Test::RunAll); \
    void suite##_##name##_Test::TestBody()

#define TEST(suite, name) KL_TEST(::testing::Test, suite, name, Case().Run())
#define TEST_F(suite, name) KL_TEST(suite, suite, name, Case().Run())
#define TEST_P(suite, name) \
    KL_TEST(suite, suite, name, \
            for (const auto& value : ::kl::unit_test::parameters<suite>())(current = &value, Case().Run()))
#define INSTANTIATE_TEST_SUITE_P(prefix, suite, values, ...) \
    static const bool prefix##_##suite##_added = ::kl::unit_test::add_parameters<suite>(values)
#define INSTANTIATE_TEST_CASE_P INSTANTIATE_TEST_SUITE_P

#define KL_CHECK(on_failure, ...) \
    if (::kl::unit_test::check(#__VA_ARGS__, bool(__VA_ARGS__))) { \
    } else \
        on_failure::kl::unit_test::Report{#__VA_ARGS__} = ::kl::unit_test::Note()
#define GTEST_SKIP() return ::kl::unit_test::Report{nullptr} = ::kl::unit_test::Note()
#define FAIL() KL_CHECK(return, false)
#define ADD_FAILURE() KL_CHECK(, false)
#define SCOPED_TRACE(...) ((void)0)
#define SUCCEED() KL_CHECK(, true)

#define EXPECT_TRUE(...) KL_CHECK(, __VA_ARGS__)
#define EXPECT_FALSE(...) KL_CHECK(, !(__VA_ARGS__))
#define EXPECT_EQ(a, b) KL_CHECK(, (a) == (b))
#define EXPECT_NE(a, b) KL_CHECK(, (a) != (b))
#define EXPECT_LT(a, b) KL_CHECK(, (a) < (b))
#define EXPECT_LE(a, b) KL_CHECK(, (a) <= (b))
#define EXPECT_GT(a, b) KL_CHECK(, (a) > (b))
#define EXPECT_GE(a, b) KL_CHECK(, (a) >= (b))
#define EXPECT_STREQ(a, b) KL_CHECK(, std::strcmp(a, b) == 0)
#define EXPECT_NEAR(a, b, tolerance) KL_CHECK(, (a) == (b) || std::fabs(double(a) - double(b)) <= (tolerance))
#define EXPECT_FLOAT_EQ(a, b) EXPECT_NEAR(a, b, 0x1p-21 * std::fabs(double(b)))
#define EXPECT_DOUBLE_EQ(a, b) EXPECT_NEAR(a, b, 0x1p-50 * std::fabs(double(b)))

#define ASSERT_TRUE(...) KL_CHECK(return, __VA_ARGS__)
#define ASSERT_FALSE(...) KL_CHECK(return, !(__VA_ARGS__))
#define ASSERT_EQ(a, b) KL_CHECK(return, (a) == (b))
#define ASSERT_NE(a, b) KL_CHECK(return, (a) != (b))
#define ASSERT_LT(a, b) KL_CHECK(return, (a) < (b))
#define ASSERT_LE(a, b) KL_CHECK(return, (a) <= (b))
#define ASSERT_GT(a, b) KL_CHECK(return, (a) > (b))
#define ASSERT_GE(a, b) KL_CHECK(return, (a) >= (b))
#define ASSERT_STREQ(a, b) KL_CHECK(return, std::strcmp(a, b) == 0)
#define ASSERT_NEAR(a, b, tolerance) KL_CHECK(return, (a) == (b) || std::fabs(double(a) - double(b)) <= (tolerance))
#define ASSERT_FLOAT_EQ(a, b) ASSERT_NEAR(a, b, 0x1p-21 * std::fabs(double(b)))
