// SIMT code builds, so that an operator's other variants can run, and stops the run if it is reached.
// The build replaces the body of each SIMT function with KL_SIMT_BODY.
#pragma once

#include "kernlint/core.h"

#define KL_SIMT_BODY ::kl::NotSimulated("SIMT code", ::kl::Site::Here());

// The threads of a SIMT call.
struct dim3 {
    dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1, KL_SITE) : x(x), y(y), z(z), site(site) {}

    uint32_t x, y, z;
    kl::Site site;
};

namespace cce {
using ::dim3;
}

namespace AscendC::Simt {

using Dim3 = ::dim3;

template <auto function, class... Arguments>
void VF_CALL(Dim3 threads, Arguments&&...)
{
    kl::NotSimulated("SIMT code", threads.site);
}

}  // namespace AscendC::Simt
