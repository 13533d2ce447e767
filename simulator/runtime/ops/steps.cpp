// The counts are those of the vendor's library, for its default algorithms. Constants that it can set up once a call
// are left out.
#include "ops/steps.h"

#include <array>

namespace kl {
namespace {

struct Counts {
    Op op;
    bool in_float;
    // With one tensor and perhaps a scalar; with two tensors; Div; Exp, Ln or Sqrt; rounding; Compare or Select.
    uint8_t unary, binary, div, exp, round, select;
};

constexpr Counts kFunctions[] = {
    {Op::Sign, false, 3, 1, 0, 0, 0, 4},       {Op::Log2, true, 1, 0, 0, 1, 0, 0},
    {Op::Log10, false, 1, 0, 0, 1, 0, 0},      {Op::Frac, true, 0, 1, 0, 0, 1, 0},
    {Op::Sin, true, 14, 11, 0, 0, 2, 0},       {Op::Cos, true, 20, 12, 0, 0, 2, 0},
    {Op::Tan, true, 15, 16, 1, 0, 1, 0},       {Op::Asin, true, 19, 12, 1, 2, 2, 0},
    {Op::Acos, true, 21, 12, 1, 2, 2, 0},      {Op::Atan, true, 33, 20, 4, 0, 0, 0},
    {Op::Sinh, true, 3, 1, 0, 2, 0, 0},        {Op::Cosh, true, 2, 1, 1, 1, 0, 0},
    {Op::Tanh, true, 5, 0, 1, 1, 0, 0},        {Op::Asinh, true, 5, 3, 1, 2, 0, 0},
    {Op::Acosh, true, 1, 3, 1, 2, 0, 0},       {Op::Atanh, true, 4, 0, 1, 1, 0, 0},
    {Op::Erf, true, 13, 10, 1, 0, 0, 0},       {Op::Erfc, true, 22, 15, 2, 1, 0, 0},
    {Op::Lgamma, true, 74, 61, 2, 4, 1, 27},   {Op::Digamma, true, 29, 31, 9, 2, 3, 0},
    {Op::Sigmoid, false, 3, 0, 1, 1, 0, 0},    {Op::Swish, false, 2, 0, 1, 1, 0, 0},
    {Op::Gelu, false, 6, 4, 1, 2, 0, 0},       {Op::FastGelu, false, 2, 0, 1, 1, 0, 0},
    {Op::FastGeluV2, false, 9, 3, 1, 0, 0, 0}, {Op::Power, true, 10, 11, 0, 2, 4, 8},
    {Op::Fmod, true, 0, 2, 1, 0, 1, 0},        {Op::Hypot, true, 4, 9, 0, 1, 0, 3},
};

// Where the 950's library differs by more than a few steps.
constexpr Counts kFunctions950[] = {
    {Op::Asin, true, 31, 22, 1, 2, 2, 0},    {Op::Acos, true, 33, 22, 1, 2, 2, 0},
    {Op::Atan, true, 53, 36, 4, 0, 0, 0},    {Op::Lgamma, true, 63, 95, 16, 6, 2, 50},
    {Op::Digamma, true, 31, 72, 23, 2, 6, 17}, {Op::Power, true, 3, 11, 0, 2, 5, 18},
};

// 64-bit integers, as pairs of 32-bit halves. Every other operation takes one instruction for each half.
constexpr Counts kWideIntegers[] = {
    {Op::Mul, false, 0, 3, 0, 0, 0, 0},       {Op::Div, false, 15, 72, 1, 0, 11, 35},
    {Op::Max, false, 0, 0, 0, 0, 0, 5},       {Op::Min, false, 0, 0, 0, 0, 0, 5},
    {Op::ShiftLeft, false, 5, 3, 0, 0, 0, 0}, {Op::ShiftRight, false, 5, 3, 0, 0, 0, 0},
};

using Table = std::array<Recipe, size_t(Op::MulAddRelu) + 1>;

template <size_t N>
void fill(Table& table, const Counts (&rows)[N])
{
    for (const Counts& row : rows) {
        table[size_t(row.op)] = {{{trace::Op::AddScalar, 1, row.unary},
                                  {trace::Op::Mul, 2, row.binary},
                                  {trace::Op::Div, 2, row.div},
                                  {trace::Op::Exp, 1, row.exp},
                                  {trace::Op::CastToInt, 1, row.round},
                                  {trace::Op::Select, 2, row.select}},
                                 row.in_float};
    }
}

Table functions()
{
    Table table;
    fill(table, kFunctions);
    if (Architecture() == 3510) fill(table, kFunctions950);
    return table;
}

Table wide_integers()
{
    Table table;
    for (size_t op = 0; op < table.size(); op++) {
        if (Op(op) != Op::Move) table[op].steps = {{cost_class(Op(op), false), 2, 2}};
    }
    fill(table, kWideIntegers);
    return table;
}

}  // namespace

const Recipe* recipe_of(Op op, trace::Element element)
{
    // Never destroyed, since a launch may outlive the program's static destructors.
    static const Table &narrow = *new Table(functions()), &wide = *new Table(wide_integers());
    const Table& table = element.integer && element.bytes == 8 ? wide : narrow;
    return size_t(op) < table.size() && !table[size_t(op)].steps.empty() ? &table[size_t(op)] : nullptr;
}

}  // namespace kl
