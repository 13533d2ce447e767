// Where the logging macros put an error. The first one is the reason for a rejection.
#pragma once
#include <string>

namespace kl::host {

// While it lives, nothing that the operator's code does is recorded, so building a message leaves no trace.
class ErrorLog {
public:
    ErrorLog();
    ~ErrorLog();

    void Print(const char* format, ...);
    void Expected(const char* what, const std::string& name, const std::string& given, const std::string& expected);
    void Because(const char* what, const std::string& name, const std::string& given, const std::string& reason);
};

}  // namespace kl::host

#define KL_LOG_ERROR(call) \
    do { \
        ::kl::host::ErrorLog klErrorLog; \
        klErrorLog.call; \
    } while (0)
