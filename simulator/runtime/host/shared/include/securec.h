// Stands in for the bounds-checked C library.
#pragma once
#include <cstdarg>
#include <cstddef>

typedef int errno_t;
#define EOK 0
#define SECUREC_MEM_MAX_LEN 0x7fffffffUL

namespace kl::host {

errno_t memset_s(void* to, size_t room, int value, size_t count);
errno_t memcpy_s(void* to, size_t room, const void* from, size_t count);
errno_t memmove_s(void* to, size_t room, const void* from, size_t count);
errno_t strcpy_s(char* to, size_t room, const char* from);
errno_t strncpy_s(char* to, size_t room, const char* from, size_t count);
errno_t strcat_s(char* to, size_t room, const char* from);
int sprintf_s(char* to, size_t room, const char* format, ...);
int snprintf_s(char* to, size_t room, size_t count, const char* format, ...);
int vsnprintf_s(char* to, size_t room, size_t count, const char* format, va_list arguments);

}  // namespace kl::host

#ifndef __APPLE__  // which has it already
using kl::host::memset_s;
#endif
using kl::host::memcpy_s, kl::host::memmove_s, kl::host::strcpy_s, kl::host::strncpy_s, kl::host::strcat_s;
using kl::host::sprintf_s, kl::host::snprintf_s, kl::host::vsnprintf_s;
