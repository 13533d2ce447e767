// Changes to the C library's behaviour, for the whole program.
#include <cstdio>
#include <ctime>

namespace {

// So that what a program printed survives its crash or its time limit.
const int lineBuffered = std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);

}  // namespace

// Programs seed their test data from the time. It still advances, in case one waits for that.
extern "C" time_t time(time_t* result)
{
    static time_t now = 1'700'000'000;
    now++;
    if (result) *result = now;
    return now;
}
