// The ways to enter a vector function, and the barrier inside one.
#pragma once

#include "registers.h"

namespace kl::reg {

class Scope {
public:
    explicit Scope(unsigned arguments);
    Scope(const Scope&) = delete;
    ~Scope();
};

void memory_barrier(Site site);

}  // namespace kl::reg

#define __VEC_SCOPE__ if (::kl::reg::Scope vector_scope_{0}; true)

template <auto function, class... Arguments>
void asc_vf_call(Arguments&&... arguments)
{
    const kl::reg::Scope scope(sizeof...(Arguments));
    function(arguments...);
}

namespace AscendC {

using ::asc_vf_call;

template <auto function, class... Arguments>
void VF_CALL(Arguments&&... arguments)
{
    asc_vf_call<function>(arguments...);
}

namespace Reg {

enum class MemType { VEC_STORE, VEC_LOAD, SCALAR_STORE, SCALAR_LOAD, VEC_ALL, SCALAR_ALL };

template <MemType earlier, MemType later>
void LocalMemBar(KL_SITE)
{
    kl::reg::memory_barrier(site);
}

}  // namespace Reg
}  // namespace AscendC
