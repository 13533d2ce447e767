// The program that an operator's tiling unit tests are linked into. It writes a line of JSON for each to `results`.
#include <cstdlib>

#include "gtest/gtest.h"
#include "host/api/definition.h"
#include "host/api/isolate.h"
#include "host/api/observer.h"
#include "host/testing/recording.h"

int main()
{
    using namespace kl::host;
    DescribeOperators();
    for (const auto& test : kl::unit_test::cases()) {
        Isolated(test.run, [&](Object result) {
            std::vector<std::string> held, failed;
            for (const auto& [text, holds] : kl::unit_test::checks()) (holds ? held : failed).push_back(text);
            result.insert({{"test", Json(test.name)},
                           {"calls", Json(AcceptedCalls())},
                           {"held", Json(held)},
                           {"failed", Json(failed)},
                           {"said", Json(kl::unit_test::first_failure() + " " + observed().firstError)}});
            Emit(result);
        });
    }
    std::_Exit(0);
}
