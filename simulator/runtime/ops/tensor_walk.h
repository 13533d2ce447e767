// Turns masks, repeats and strides into runs of consecutive elements.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "kernlint/tensor_ops/operands.h"
#include "ops/limits.h"
#include "ops/vector_mask.h"

namespace kl::tensor {

// Enabled lanes that lie side by side in every operand. A run goes past the end of its repeat only if they all do.
struct Run {
    size_t repeat;
    unsigned lane;
    size_t count;
};

class Walk {
public:
    // Starts the operation, applies the extent to the mask register, and holds the operands to the chip's limits.
    // The first operand is the destination.
    Walk(const char* name, const Extent& extent, std::initializer_list<const Operand*> operands, Site site);

    Limits limits() const { return limits_; }
    bool is_seamless() const { return seamless_; }
    unsigned lanes() const { return lanes_; }
    size_t repeats() const { return repeats_; }
    size_t element(const Run& run) const { return run.repeat * lanes_ + run.lane; }
    std::vector<Run> runs() const;
    std::vector<Run> runs_of(size_t repeat) const;

    Input read(const Operand& operand, const Run& run) const;
    Bytes write(const Operand& operand, const Run& run) const;
    size_t offset(const Operand& operand, const Run& run) const;

    // Charges one pass over the elements.
    void charge(trace::Op op) const;
    // Charges an operation, which may take several passes.
    void charge(Op op, bool scalar_operand) const;

private:
    void append_runs(std::vector<Run>& runs, size_t repeat) const;
    void require_form(const Extent& extent, std::initializer_list<const Operand*> operands) const;

    Limits limits_;
    VectorMask mask_;
    unsigned lanes_ = 0;
    unsigned segment_ = 0;  // lanes that are contiguous in every operand
    bool seamless_ = true;  // each repeat starts where the last one ended
    size_t repeats_ = 0;
    size_t vectors_a_repeat_ = 1;
    unsigned sources_ = 0;
    trace::Element element_;
    trace::Layout layout_;
};

// Copies of tensors' bytes with their flags, for operations whose result may overwrite their source.
struct Buffer {
    std::vector<uint8_t> data, undefined;

    explicit Buffer(size_t bytes = 0) : data(bytes), undefined(bytes) {}
    Buffer(const Operand& tensor, size_t offset, size_t bytes);

    Input as(Type type) const { return {type, data.data(), undefined.data()}; }
    Bytes at(size_t byte = 0) { return {data.data() + byte, undefined.data() + byte}; }
    void store(const Operand& tensor, size_t offset = 0) const;
};

void copy_bytes(Bytes to, const Input& from, size_t bytes);
inline Bytes advanced(Bytes bytes, size_t by) { return {bytes.data + by, bytes.undefined + by}; }
inline unsigned element_size(const Operand& operand) { return (operand.bits + 7u) / 8; }

// Charges a pass over `bytes` for an operation that has no Walk.
void charge(trace::Op op, Type type, size_t bytes, unsigned sources = 1);
// Starts an operation whose tensors must all be aligned. The first is the destination, and the next gives the type.
Limits begin_aligned(const char* name, std::initializer_list<const Operand*> operands, Site site);

// The vendor's library builds some operations from several instructions, and puts barriers between them.
struct Composite {
    Composite() { OrderVectorPipe(); }
    ~Composite() { OrderVectorPipe(); }
};

}  // namespace kl::tensor
