#include "activity.h"

#include <algorithm>

namespace kernlint::timing {

Cycles Activity::Add(Pipe pipe, Cycles start, Cycles end)
{
    const size_t index = Index(pipe);
    start = std::max(start, until_[index]);
    if (end <= start) return 0;
    std::vector<Interval>& intervals = intervals_[index];
    if (!intervals.empty() && intervals.back().end == start) {
        intervals.back().end = end;
    } else {
        intervals.push_back({start, end});
    }
    until_[index] = end;
    busy_[index] += end - start;
    return end - start;
}

void Activity::Fold()
{
    for (size_t pipe = 0; pipe < kPipeCount; pipe++) {
        withVector_[pipe] += Intersection(intervals_[pipe], intervals_[Index(Pipe::Vector)]);
        for (const Interval& interval : intervals_[pipe]) Draw(pipe, interval);
    }
    for (std::vector<Interval>& intervals : intervals_) std::vector<Interval>().swap(intervals);
}

Cycles Activity::Intersection(const std::vector<Interval>& left, const std::vector<Interval>& right)
{
    Cycles shared = 0;
    for (auto a = left.begin(), b = right.begin(); a != left.end() && b != right.end();) {
        shared += std::max(0.0, std::min(a->end, b->end) - std::max(a->start, b->start));
        ++(a->end < b->end ? a : b);
    }
    return shared;
}

void Activity::Draw(size_t pipe, Interval interval)
{
    while (interval.end > binWidth_ * kBins) {
        for (Timeline& timeline : timelines_) {
            for (size_t bin = 0; bin < kBins; bin++) {
                timeline[bin] = bin < kBins / 2 ? timeline[2 * bin] + timeline[2 * bin + 1] : 0;
            }
        }
        binWidth_ *= 2;
    }
    for (auto bin = static_cast<size_t>(interval.start / binWidth_); bin * binWidth_ < interval.end; bin++) {
        const Cycles left = bin * binWidth_;
        timelines_[pipe][bin] += std::min(interval.end, left + binWidth_) - std::max(interval.start, left);
    }
}

}  // namespace kernlint::timing
