// Holds the running operation to what the API table says of it on the simulated chip.
#pragma once

#include "ops/lanes.h"
#include "ops/limits_table.h"

namespace kl {

class Limits {
public:
    // Those of a call that the table lacks demand nothing.
    static Limits of_tensor_call(const char* name = current_name()) { return {name, false}; }
    static Limits of_register_call() { return {current_name(), true}; }

    bool demands(Limit limit) const { return call_->limits & uint32_t(limit); }

    // Each reports a fault if the chip lacks what is asked for.
    void require_type(Type type) const;
    // `mode` is UNKNOWN for a call that takes none.
    void require_conversion(Type to, Type from, RoundMode mode = RoundMode::UNKNOWN) const;
    void require_merging() const;
    void require_repeats(int64_t repeats) const;
    void require_block_rows(size_t rows, size_t row_bytes) const;

private:
    Limits(const char* name, bool on_registers);

    const table::Call* call_;
};

const char* name_of(Type type);
// Reports that the chip lacks something. The text starts with a verb, and the chip's name is put after it.
void report_lacking(const char* format, ...) __attribute__((format(printf, 1, 2)));

}  // namespace kl
