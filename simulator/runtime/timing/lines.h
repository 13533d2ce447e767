// What each source line cost, summed over the cores.
#pragma once
#include <algorithm>
#include <limits>
#include <unordered_map>

#include "machine.h"

namespace kernlint::timing {

using LineId = uint32_t;

struct Line {
    std::string file;
    uint32_t number = 0;
    std::vector<const VectorLoop*> loops;  // that hold it, outermost first
    uint64_t calls = 0;
    Cycles busy[kPipeCount] = {};
    // When the first copy or vector work of this line began and the last ended, on any core.
    Cycles first = std::numeric_limits<Cycles>::infinity();
    Cycles last = 0;

    void Ran(Cycles start, Cycles end)
    {
        first = std::min(first, start);
        last = std::max(last, end);
    }
};

class Lines {
public:
    explicit Lines(const Machine& machine) : machine_(machine) {}

    // Every register instruction comes through here, hence the small cache.
    LineId Find(Site site)
    {
        Recent& recent = recent_[site.line % kRecentCount];
        if (recent.site.line != site.line || recent.site.file != site.file) recent = {site, Look(site)};
        return recent.id;
    }
    Line& operator[](LineId id) { return lines_[id]; }
    const std::vector<Line>& All() const { return lines_; }

private:
    static constexpr size_t kRecentCount = 1024;
    struct Recent {
        Site site{nullptr, 0};
        LineId id = 0;
    };

    LineId Look(Site site)
    {
        const auto [first, last] = byNumber_.equal_range(site.line);
        for (auto known = first; known != last; ++known) {
            if (lines_[known->second].file == site.file) return known->second;
        }
        Line& line = lines_.emplace_back();
        line.file = site.file;
        line.number = site.line;
        for (const VectorLoop& loop : machine_.loops) {
            const bool inside = loop.first <= site.line && site.line <= loop.last && loop.file == site.file;
            if (inside) line.loops.push_back(&loop);
        }
        return byNumber_.emplace(site.line, static_cast<LineId>(lines_.size() - 1))->second;
    }

    const Machine& machine_;
    std::vector<Line> lines_;
    std::unordered_multimap<uint32_t, LineId> byNumber_;
    Recent recent_[kRecentCount];
};

}  // namespace kernlint::timing
