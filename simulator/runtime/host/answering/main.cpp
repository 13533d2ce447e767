// The program that an operator's host code is linked into. It writes lines of JSON to the file `results`.
//
//   host describe
//   host answer OPERATOR FUNCTIONS CASES INFER EXPLORE
#include <cstdlib>

#include "host/api/definition.h"
#include "host/api/observer.h"
#include "host/answering/answer.h"
#include "host/api/isolate.h"

int main(int, char** argv)
{
    using namespace kl::host;
    const std::string command = argv[1], description = DescribeOperators();
    if (command == "describe") Emit({{"description", description}});
    if (command == "answer") {
        WatchFunctions(argv[3], reinterpret_cast<const void*>(main));
        AnswerCases(argv[2], argv[4], std::atoi(argv[5]), std::atoi(argv[6]));
    }
    std::_Exit(0);
}
