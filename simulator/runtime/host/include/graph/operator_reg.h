// An operator's prototype for the graph engine repeats its definition, so it is passed over.
#pragma once

namespace kl::host {
struct Prototype {
    constexpr Prototype Next() const { return {}; }
};
}  // namespace kl::host

#define REG_OP(op) constexpr auto klPrototype##op = ::kl::host::Prototype()
#define INPUT(...) Next()
#define OPTIONAL_INPUT(...) Next()
#define DYNAMIC_INPUT(...) Next()
#define OUTPUT(...) Next()
#define DYNAMIC_OUTPUT(...) Next()
#define ATTR(...) Next()
#define REQUIRED_ATTR(...) Next()
#define DATATYPE(...) Next()
#define OP_END_FACTORY_REG(op) Next();
