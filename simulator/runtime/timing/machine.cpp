#include "machine.h"

#include <cstring>
#include <iterator>

namespace kernlint::timing {
namespace {

// In the order of trace::Op.
constexpr const char* kOpNames[] = {
    "load",   "load_unaligned", "gather",     "store",      "store_unaligned", "scatter", "mask",
    "move",   "duplicate",      "select",     "compare",    "logic",           "max",     "add",
    "add_scalar", "mul",        "mul_scalar", "mul_add",    "div",             "sqrt",    "exp",
    "cast",   "cast_to_int",    "shuffle",    "reduce_max", "reduce_sum",      "block_reduce", "sort",
};
static_assert(std::size(kOpNames) == kOpCount);

}  // namespace

std::string Machine::Read(const std::string& path)
{
    std::FILE* file = std::fopen(path.c_str(), "r");
    if (file == nullptr) return "cannot open " + path;
    std::string problem = vector.Read(file) ? ReadParameters(file) : "malformed units";
    uint32_t first = 0, last = 0, software = 0;
    char name[4096];
    while (std::fscanf(file, "%u %u %u %4095[^\n]", &first, &last, &software, name) == 4) {
        loops.push_back({name, first, last, software != 0});
    }
    std::fclose(file);
    return problem.empty() ? FindKinds() : problem;
}

std::string Machine::ReadParameters(std::FILE* file)
{
    using trace::ScalarOp;
    const auto cost = [this](ScalarOp op) { return &scalar.operation[static_cast<size_t>(op)]; };
    using trace::CubeOp;
    const auto rate = [this](CubeOp op) { return &cube.perCycle[static_cast<size_t>(op)]; };
    const struct {
        const char* name;
        double* value;
    } parameters[] = {
        {"chip.cores", &cores},
        {"chip.launch", &launch},
        {"chip.cold_start", &coldStart},
        {"chip.sync_all", &syncAll},
        {"chip.event_latency", &eventLatency},
        {"chip.queue_depth", &queueDepth},
        {"scalar.arithmetic", cost(ScalarOp::Arithmetic)},
        {"scalar.ub_load", cost(ScalarOp::UbLoad)},
        {"scalar.ub_store", cost(ScalarOp::UbStore)},
        {"scalar.gm_load", cost(ScalarOp::GmLoad)},
        {"scalar.gm_store", cost(ScalarOp::GmStore)},
        {"scalar.queue_call", cost(ScalarOp::QueueCall)},
        {"scalar.init_buffer", cost(ScalarOp::InitBuffer)},
        {"scalar.init_pipe", cost(ScalarOp::InitPipe)},
        {"scalar.copy", &scalar.copy},
        {"scalar.event", &scalar.event},
        {"scalar.tensor_call", &scalar.tensorCall},
        {"scalar.function_call", &scalar.functionCall},
        {"scalar.argument", &scalar.argument},
        {"scalar.cache_miss", &scalar.cacheMiss},
        {"scalar.cache_bytes", &scalar.cacheBytes},
        {"scalar.cache_line_bytes", &scalar.cacheLineBytes},
        {"scalar.cycles_per_instruction", &scalar.cyclesPerInstruction},
        {"scalar.waits_for_pipes", &scalar.waitsForPipes},
        {"load.latency", &load.latency},
        {"load.latency_per_core", &load.latencyPerCore},
        {"load.interval", &load.interval},
        {"store.latency", &store.latency},
        {"store.latency_per_core", &store.latencyPerCore},
        {"store.interval", &store.interval},
        {"memory.gm_bytes_per_cycle", &memory.gmBytesPerCycle},
        {"memory.l2_bytes_per_cycle", &memory.l2BytesPerCycle},
        {"memory.l2_bytes", &memory.l2Bytes},
        {"memory.l2_line_bytes", &memory.l2LineBytes},
        {"memory.sector_bytes", &memory.sectorBytes},
        {"memory.miss_latency", &memory.missLatency},
        {"memory.core_bytes_per_cycle", &memory.coreBytesPerCycle},
        {"memory.miss_bytes_per_cycle", &memory.missBytesPerCycle},
        {"memory.misaligned_bytes", &memory.misalignedBytes},
        {"memory.write_cost", &memory.writeCost},
        {"memory.loaded_latency", &memory.loadedLatency},
        {"memory.same_line", &memory.sameLine},
        {"cube.products", rate(CubeOp::Multiply)},
        {"cube.float_products", rate(CubeOp::MultiplyFloat)},
        {"cube.l0a_bytes", rate(CubeOp::LoadA)},
        {"cube.l0b_bytes", rate(CubeOp::LoadB)},
        {"cube.table_bytes", rate(CubeOp::LoadTable)},
        {"cube.table_bytes", rate(CubeOp::LoadFactors)},
        {"cube.drain_bytes", rate(CubeOp::Drain)},
        {"cube.l1_bytes", rate(CubeOp::FillL1)},
        {"cube.l1_bytes", rate(CubeOp::StoreToL1)},
        {"cube.gm_bytes", &cube.gmBytesPerCycle},
        {"cube.issue", &cube.issue},
        {"cube.multiply_latency", &cube.multiplyLatency},
        {"cube.move_interval", &cube.moveInterval},
        {"cube.move_latency", &cube.moveLatency},
        {"banks.read", &banks.read},
        {"banks.write", &banks.write},
        {"banks.sources_always_collide", &banks.sourcesAlwaysCollide},
        {"simt.start", &threads.start},
        {"simt.start_per_warp", &threads.startPerWarp},
        {"simt.barrier", &threads.barrier},
        {"simt.issue", &threads.issue},
        {"simt.dependent", &threads.dependent},
        {"simt.exchange", &threads.exchange},
        {"simt.ub_access", &threads.ubAccess},
        {"simt.ub_conflict", &threads.ubConflict},
        {"simt.ub_atomic", &threads.ubAtomic},
        {"simt.ub_latency", &threads.ubLatency},
        {"simt.line_hit", &threads.lineHit},
        {"simt.line_load", &threads.lineLoad},
        {"simt.line_store", &threads.lineStore},
        {"simt.gm_atomic", &threads.gmAtomic},
        {"simt.hit_latency", &threads.hitLatency},
        {"simt.l2_latency", &threads.l2Latency},
        {"simt.miss_latency", &threads.missLatency},
        {"simt.store_latency", &threads.storeLatency},
        {"simt.slow_instructions", &threads.slowInstructions},
        {"simt.line_bytes", &threads.lineBytes},
        {"simt.overlap", &threads.overlap},
        {"simt.shared_overlap", &threads.sharedOverlap},
        {"call.overhead", &callOverhead},
        {"call.wake_up", &wakeUp},
        {"call.minimum", &tensorMinimum},
        {"run.fuses_calls", &fusesCalls},
        {"run.auto_sync", &autoSync},
        {"run.span_limit", &spanLimit},
        {"run.event_limit", &eventLimit},
    };
    std::vector<std::pair<std::string, double>> given;
    char name[64];
    double value = 0;
    while (std::fscanf(file, "%63s", name) == 1 && std::strcmp(name, "end") != 0) {
        if (std::fscanf(file, "%lf", &value) != 1) return std::string("no number for ") + name;
        given.emplace_back(name, value);
    }
    for (const auto& parameter : parameters) {
        auto entry = given.begin();
        while (entry != given.end() && entry->first != parameter.name) entry++;
        if (entry == given.end() && std::strncmp(parameter.name, "simt.", 5) == 0) continue;
        if (entry == given.end()) return std::string("no parameter ") + parameter.name;
        *parameter.value = entry->second;
    }
    return "";
}

std::string Machine::FindKinds()
{
    std::string problem;
    const auto require = [&](const std::string& name) {
        const int kind = vector.FindKind(name);
        if (kind < 0) problem = "no instruction " + name;
        return static_cast<uint32_t>(kind);
    };
    for (size_t op = 0; op < kOpCount; op++) {
        const std::string name = kOpNames[op];
        const int integer = vector.FindKind(name + "_integer"), narrow = vector.FindKind(name + "_narrow");
        kinds_[op][kPlain] = require(name);
        kinds_[op][kInteger] = integer < 0 ? kinds_[op][kPlain] : integer;
        kinds_[op][kNarrow] = narrow < 0 ? kinds_[op][kPlain] : narrow;
    }
    memoryBarrierKind = require("memory_barrier");
    branchKind = require("branch");
    loopEntryKind = require("loop_entry");
    return problem;
}

}  // namespace kernlint::timing
