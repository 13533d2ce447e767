#include "securec.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

namespace kl::host {

errno_t memset_s(void* to, size_t room, int value, size_t count)
{
    if (!to) return EINVAL;
    if (room == 0 || room > SECUREC_MEM_MAX_LEN) return ERANGE;
    std::memset(to, value, std::min(room, count));
    return count > room ? ERANGE : EOK;
}

errno_t memmove_s(void* to, size_t room, const void* from, size_t count)
{
    if (!to || !from) return EINVAL;
    if (room == 0 || room > SECUREC_MEM_MAX_LEN || count > room) return ERANGE;
    std::memmove(to, from, count);
    return EOK;
}

errno_t memcpy_s(void* to, size_t room, const void* from, size_t count) { return memmove_s(to, room, from, count); }
errno_t strcpy_s(char* to, size_t room, const char* from) { return strncpy_s(to, room, from, room); }

errno_t strncpy_s(char* to, size_t room, const char* from, size_t count)
{
    if (!to || !from) return EINVAL;
    const size_t length = strnlen(from, count);
    if (length >= room) return ERANGE;
    std::memcpy(to, from, length);
    to[length] = '\0';
    return EOK;
}

errno_t strcat_s(char* to, size_t room, const char* from)
{
    if (!to) return EINVAL;
    const size_t used = strnlen(to, room);
    return strcpy_s(to + used, room - used, from);
}

int vsnprintf_s(char* to, size_t room, size_t count, const char* format, va_list arguments)
{
    const size_t limit = std::min(room, count + 1);
    const int length = std::vsnprintf(to, limit, format, arguments);
    return size_t(length) < limit ? length : -1;
}

int snprintf_s(char* to, size_t room, size_t count, const char* format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf_s(to, room, count, format, arguments);
    va_end(arguments);
    return length;
}

int sprintf_s(char* to, size_t room, const char* format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf_s(to, room, room, format, arguments);
    va_end(arguments);
    return length;
}

}  // namespace kl::host
