// Prints elements through a pointer.
#pragma once
#include "kernel_operator.h"

#define KL_DUMP(name) \
    template <typename T> \
    void name(T* data, uint32_t label, uint32_t count) \
    { \
        kl::Dump(data, kl::type_of<T>, label, count); \
    }
KL_DUMP(asc_dump)
KL_DUMP(asc_dump_gm)
KL_DUMP(asc_dump_ubuf)
KL_DUMP(asc_dump_l1buf)
KL_DUMP(asc_dump_cbuf)
#undef KL_DUMP
