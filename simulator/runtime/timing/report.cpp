#include "launch.h"

namespace kernlint::timing {
namespace {

class JsonWriter {
public:
    explicit JsonWriter(std::FILE* file) : file_(file) {}

    void Value(double number)
    {
        Separate();
        std::fprintf(file_, "%.15g", number);
    }

    void Value(const std::string& text)
    {
        Separate();
        std::fputc('"', file_);
        for (const unsigned char byte : text) {
            const bool escaped = byte < ' ' || byte == '"' || byte == '\\';
            std::fprintf(file_, escaped ? "\\u%04x" : "%c", byte);
        }
        std::fputc('"', file_);
    }

    template <typename T>
    void Field(const char* name, const T& value)
    {
        Key(name);
        Value(value);
    }

    template <typename Range>
    void Numbers(const char* name, const Range& numbers)
    {
        Open(name, '[');
        for (const auto number : numbers) Value(number);
        Close(']');
    }

    void Open(const char* name, char bracket)
    {
        if (name != nullptr) Key(name);
        Separate();
        std::fputc(bracket, file_);
        first_ = true;
    }

    void Close(char bracket)
    {
        std::fputc(bracket, file_);
        first_ = false;
    }

private:
    void Key(const char* name)
    {
        Separate();
        std::fprintf(file_, "\"%s\":", name);
        first_ = true;
    }

    void Separate()
    {
        if (!first_) std::fputc(',', file_);
        first_ = false;
    }

    std::FILE* file_;
    bool first_ = true;
};

void WriteCore(JsonWriter& json, const Core& core, const CoreCounts& counts, bool isCube)
{
    json.Open(nullptr, '{');
    json.Field("is_cube", isCube);
    json.Field("start", core.start);
    json.Field("cycles", core.Finish());
    json.Field("synchronising", core.synchronising);
    json.Field("in_threads", core.inThreads);
    json.Field("in_unchecked_threads", core.inUncheckedThreads);
    json.Field("ub_bytes", counts.ubBytes);
    json.Field("scalar_loads", counts.scalarLoads);
    json.Field("scalar_stores", counts.scalarStores);
    json.Field("cache_misses", counts.cacheMisses);
    json.Field("function_calls", counts.functionCalls);
    json.Numbers("instructions", counts.vector);
    json.Open("pipes", '[');
    for (size_t pipe = 0; pipe < kPipeCount; pipe++) {
        const CopyTotals& copies = core.pipes[pipe].copies;
        json.Open(nullptr, '{');
        json.Field("busy", core.activity.Busy(pipe));
        json.Field("with_vector", core.activity.BusyWithVector(pipe));
        json.Field("copies", copies.count);
        json.Field("bytes", copies.bytes);
        json.Field("copy_floor", copies.floor);
        json.Close('}');
    }
    json.Close(']');
    json.Field("spans_dropped", core.spansDropped);
    json.Open("spans", '[');
    for (const Span& span : core.spans) {
        const double fields[] = {static_cast<double>(Index(span.pipe)), static_cast<double>(span.line), span.start,
                                 span.end, static_cast<double>(span.bytes)};
        json.Numbers(nullptr, fields);
    }
    json.Close(']');
    json.Close('}');
}

void WriteLine(JsonWriter& json, const Line& line)
{
    json.Open(nullptr, '{');
    json.Field("file", line.file);
    json.Field("line", line.number);
    json.Field("calls", line.calls);
    json.Numbers("busy", line.busy);
    if (line.first <= line.last) json.Numbers("active", std::array{line.first, line.last});
    json.Close('}');
}

void WriteFunction(JsonWriter& json, LineId call, const FunctionTotals& function)
{
    json.Open(nullptr, '{');
    json.Field("call", call);
    json.Field("calls", function.calls);
    json.Field("cycles", function.cycles);
    json.Field("shortest", function.shortest);
    json.Field("longest", function.longest);
    json.Field("floor", function.floor);
    json.Field("stall", function.stall);
    json.Field("issue", function.issue);
    json.Numbers("instructions", function.counts);
    json.Numbers("body", function.body);
    json.Close('}');
}

void WriteTimeline(JsonWriter& json, const std::vector<Core>& cores)
{
    const auto slowest = std::max_element(cores.begin(), cores.end(),
                                          [](const Core& a, const Core& b) { return a.Finish() < b.Finish(); });
    json.Open("timeline", '{');
    json.Field("core", slowest - cores.begin());
    json.Field("bin_width", slowest->activity.BinWidth());
    json.Open("busy", '[');
    for (size_t pipe = 0; pipe < kPipeCount; pipe++) json.Numbers(nullptr, slowest->activity.BusyByBin(pipe));
    json.Close(']');
    json.Close('}');
}

}  // namespace

void WriteReport(const Launch& launch, std::FILE* file)
{
    const std::vector<Core>& cores = launch.chip.Cores();
    JsonWriter json(file);
    json.Open(nullptr, '{');
    json.Field("kernel", launch.kernel);
    json.Field("cycles", launch.coldStart + launch.chip.Elapsed());
    json.Field("cold_start", launch.coldStart);
    json.Field("coarse", launch.isCoarse);
    json.Field("gm_bytes", launch.chip.GmBytes());
    json.Field("shared_evenly", launch.chip.SharedEvenly());
    json.Open("cores", '[');
    for (size_t core = 0; core < cores.size(); core++) {
        WriteCore(json, cores[core], launch.counts[core], launch.grouping.IsCube(core));
    }
    json.Close(']');
    json.Open("lines", '[');
    for (const Line& line : launch.lines.All()) WriteLine(json, line);
    json.Close(']');
    json.Open("functions", '[');
    for (const auto& [key, function] : launch.vector.Functions()) WriteFunction(json, key.first, function);
    json.Close(']');
    WriteTimeline(json, cores);
    json.Close('}');
    std::fputc('\n', file);
}

}  // namespace kernlint::timing
