// `dst = a + b` and `bits = a < b` on whole tensors.
#pragma once

#include "select.h"

namespace kl::operators {

// An operator takes no default argument, so converting its right side is what notes the line.
struct Right {
    template <class T>
    Right(const AscendC::LocalTensor<T>& tensor, KL_SITE) : operand(tensor), count(tensor.GetSize()), site(site)
    {
    }

    tensor::Operand operand;
    uint32_t count;
    Site site;
};

struct Arithmetic : Expression {
    template <class T>
    void AssignTo(const AscendC::LocalTensor<T>& dst) const
    {
        tensor::lanewise(name, op, dst, a, b.operand, {}, tensor::first(dst.GetSize()), b.site);
    }

    const char* name;
    Op op;
    tensor::Operand a;
    Right b;
};

struct Comparison : Expression {
    void AssignTo(const tensor::Operand& dst) const
    {
        tensor::compare("Compare", mode, dst, a.operand, b.operand, tensor::first(a.count), {}, b.site);
    }

    AscendC::CMPMODE mode;
    Right a, b;
};

#define KL_OPERATOR(symbol, Result, ...) \
    template <class T> \
    Result operator symbol(const AscendC::LocalTensor<T>& a, Right b) \
    { \
        return {{}, __VA_ARGS__, a, b}; \
    }
KL_OPERATOR(+, Arithmetic, "Add", Op::Add)
KL_OPERATOR(-, Arithmetic, "Sub", Op::Sub)
KL_OPERATOR(*, Arithmetic, "Mul", Op::Mul)
KL_OPERATOR(/, Arithmetic, "Div", Op::Div)
KL_OPERATOR(&, Arithmetic, "And", Op::And)
KL_OPERATOR(|, Arithmetic, "Or", Op::Or)
KL_OPERATOR(<, Comparison, AscendC::CMPMODE::LT)
KL_OPERATOR(>, Comparison, AscendC::CMPMODE::GT)
KL_OPERATOR(<=, Comparison, AscendC::CMPMODE::LE)
KL_OPERATOR(>=, Comparison, AscendC::CMPMODE::GE)
KL_OPERATOR(==, Comparison, AscendC::CMPMODE::EQ)
KL_OPERATOR(!=, Comparison, AscendC::CMPMODE::NE)
#undef KL_OPERATOR

}  // namespace kl::operators
