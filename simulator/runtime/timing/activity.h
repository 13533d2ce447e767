// When the pipes of one core were busy, reduced to totals, overlaps and a coarse timeline.
#pragma once
#include <array>

#include "machine.h"

namespace kernlint::timing {

class Activity {
public:
    static constexpr size_t kBins = 256;
    using Timeline = std::array<Cycles, kBins>;

    // Intervals of a pipe come in order of their start. Returns the cycles that were not busy already.
    Cycles Add(Pipe pipe, Cycles start, Cycles end);
    // Moves the intervals into the overlaps and timelines.
    void Fold();

    Cycles Busy(size_t pipe) const { return busy_[pipe]; }
    Cycles BusyWithVector(size_t pipe) const { return withVector_[pipe]; }
    const Timeline& BusyByBin(size_t pipe) const { return timelines_[pipe]; }
    Cycles BinWidth() const { return binWidth_; }

private:
    struct Interval {
        Cycles start, end;
    };

    static Cycles Intersection(const std::vector<Interval>& left, const std::vector<Interval>& right);
    void Draw(size_t pipe, Interval interval);

    std::vector<Interval> intervals_[kPipeCount];
    Cycles until_[kPipeCount] = {}, busy_[kPipeCount] = {}, withVector_[kPipeCount] = {};
    Timeline timelines_[kPipeCount] = {};
    Cycles binWidth_ = 1;
};

}  // namespace kernlint::timing
