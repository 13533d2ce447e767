// The fixed part of a region harness: seeds UB, runs two versions of a region on each case, and compares them.
// The arguments are cases; each gives one line of output.
#include "kernel_operator.h"

// The vendor's compiler finds `StoreAlign<T>(...)` by its arguments alone. C++17 wants some template of that name in sight.
#define KL_IN_SIGHT(Name) template <class T> void Name(typename T::KlNever);
KL_IN_SIGHT(LoadAlign) KL_IN_SIGHT(StoreAlign) KL_IN_SIGHT(LoadUnAlign) KL_IN_SIGHT(StoreUnAlign)
KL_IN_SIGHT(StoreUnAlignPost) KL_IN_SIGHT(DataCopyUnAlign) KL_IN_SIGHT(DataCopyGather) KL_IN_SIGHT(Reduce)
KL_IN_SIGHT(ReduceDataBlock) KL_IN_SIGHT(Move) KL_IN_SIGHT(Pack) KL_IN_SIGHT(UnPack) KL_IN_SIGHT(Squeeze)
#undef KL_IN_SIGHT

namespace kl::region {

using AscendC::Reg::MaskReg, AscendC::Reg::RegTensor;

constexpr uint32_t kArenaBytes = 224 * 1024;
constexpr uint32_t kLanes = reg::kBytes;

// A `VariedInputs` of launches/values.py.
struct Values {
    double seed, low, high, step;
    bool mixed() const { return low < 0 && high > 0; }
};

struct Buffer {
    uint32_t start, bytes;
    int64_t low, high;  // for integers that scalar code reads; otherwise high is negative
    Type type;
    bool filled;
};

struct Input {
    double value;  // a scalar, or a UB address
    int buffer;
};

// A register at the end of the rewritten loop, or a variable that the region hands back.
struct Result {
    uint8_t data[2 * kLanes], undefined[2 * kLanes];
    double magnitude[2 * kLanes];
    uint32_t passes;
};

struct Case {
    Values values;
    uint32_t bytes;
    std::vector<Buffer> buffers;
    std::vector<Input> inputs[2];
    std::vector<Result> results;
    std::vector<uint8_t> data, undefined;  // UB after the original
    size_t compared = 0;
    uint32_t passes = 0;
    bool informative = false, small = true;
    std::string difference;
};

inline Case* current;
inline int side;
inline bool reorders;
inline Result running;
inline double previous[2 * kLanes];

inline double Decode(const uint8_t* at, Type type)
{
#define KL_AS(T) { T value; std::memcpy(&value, at, sizeof value); return static_cast<double>(+value); }
#define KL_AS_NARROW(T) { T value; std::memcpy(&value, at, sizeof value); return static_cast<float>(value); }
    switch (type) {
    case Type::F32: KL_AS(float)
    case Type::F16: KL_AS_NARROW(half)
    case Type::BF16: KL_AS_NARROW(bfloat16_t)
    case Type::I8: KL_AS(int8_t)
    case Type::I16: KL_AS(int16_t)
    case Type::U16: KL_AS(uint16_t)
    case Type::I32: KL_AS(int32_t)
    case Type::U32: KL_AS(uint32_t)
    case Type::I64: case Type::U64: KL_AS(int64_t)
    default: KL_AS(uint8_t)
    }
#undef KL_AS
#undef KL_AS_NARROW
}

inline double Roundoff(Type type)
{
    return type == Type::F32 ? 0x1p-24 : type == Type::F16 ? 0x1p-11 : type == Type::BF16 ? 0x1p-8 : 0;
}

inline void Generate(uint8_t* to, uint32_t bytes, Type type, uint32_t seed, int64_t low, int64_t high)
{
    const unsigned size = size_of(type);
    const Values& values = current->values;
    const bool is_unsigned = type == Type::U8 || type == Type::U16 || type == Type::U32 || type == Type::U64;
    uint64_t state = 0x9E3779B97F4A7C15 * (seed * 8 + uint64_t(values.seed));
    for (uint32_t offset = 0; offset + size <= bytes; offset += size) {
        state = state * 6364136223846793005 + 1442695040888963407;
        const uint32_t bits = state >> 40;
        const double drawn = values.low + bits * 0x1p-24 * (values.high - values.low);
        const float real = values.step > 0 ? std::round(drawn / values.step) * values.step + 0.0 : drawn;
        const bool negative = !is_unsigned && drawn < 0;
        // Some integers are zero, for code that counts them.
        int64_t whole = values.mixed() && bits % 5 == 0 ? 0 : (negative ? -1 : 1) * int64_t(1 + bits % 119);
        whole = high < 0 ? whole : low + bits % (high - low + 1);
        Scalar scalar = Scalar::of(whole);
        if (type == Type::F32) scalar = Scalar::of(real);
        if (type == Type::F16) scalar = Scalar::of(half(real));
        if (type == Type::BF16) scalar = Scalar::of(bfloat16_t(real));
        std::memcpy(to + offset, &scalar.bits, size);
    }
}

inline Bytes Arena(uint32_t start, uint32_t bytes)
{
    AscendC::PipeBarrier<PIPE_ALL>();
    BeginOperation(PIPE_V, "the harness", Site::Here());
    return WriteUb(UbPointer(start), bytes);
}

// A buffer is filled with whatever type the region first points at it with.
inline uint32_t Address(int slot, Type type)
{
    const Input& input = current->inputs[side][slot];
    Buffer& buffer = current->buffers[input.buffer];
    if (!buffer.filled) {
        buffer.filled = true;
        buffer.type = side == 0 || buffer.type == Type::Opaque ? type : buffer.type;
        Generate(Arena(buffer.start, buffer.bytes).data, buffer.bytes, buffer.type, input.buffer, buffer.low, buffer.high);
    }
    return static_cast<uint32_t>(static_cast<int64_t>(input.value));
}

template <class T>
void Set(T& variable, int slot)
{
    const double value = current->inputs[side][slot].value;
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) variable = static_cast<T>(static_cast<int64_t>(value));
    else variable = static_cast<T>(static_cast<float>(value));
}

template <class T>
void Set(T*& pointer, int slot)
{
    pointer = reinterpret_cast<T*>(UbPointer(0) + static_cast<int32_t>(Address(slot, type_of<T>)));
}

template <class T>
void Set(AscendC::LocalTensor<T>& tensor, int slot)
{
    const uint32_t address = Address(slot, type_of<T>);
    tensor = AscendC::LocalTensor<T>(AscendC::TPosition::VECCALC, address, (kArenaBytes - address) / sizeof(T));
}

template <class T, const AscendC::Reg::RegTrait& trait>
void Set(RegTensor<T, trait>& tensor, int slot)
{
    for (reg::Register& part : tensor.reg) {
        Generate(part.data, kLanes, type_of<T>, 100 + current->inputs[side][slot].value, 0, -1);
        std::memset(part.undefined, 0, kLanes);
    }
}

inline void Set(MaskReg& mask, int)
{
    for (uint32_t bit = 0; bit < kLanes; bit++) mask.data[bit] = current->values.mixed() || bit < 152;
    std::memset(mask.undefined, 0, kLanes);
}

inline void Set(AscendC::Reg::UnalignReg&, int) {}

template <class T>
T Get(int slot)
{
    T value;
    Set(value, slot);
    return value;
}

// Gives each case a vector function of its own in the timing report.
struct Timed {
    explicit Timed(int number)
    {
        AscendC::PipeBarrier<PIPE_ALL>();
        kernlint::trace::BeginVectorFunction(0, Site{"/case", static_cast<decltype(Site::line)>(number + 1)});
    }
    ~Timed() { kernlint::trace::EndVectorFunction(); }
};

inline void Differs(const char* what, size_t index, double before, double after, bool undefined)
{
    if (!current->difference.empty()) return;
    char text[160];
    if (undefined) std::snprintf(text, sizeof text, "%s %zu %.9g undefined", what, index, before);
    else std::snprintf(text, sizeof text, "%s %zu %.9g %.9g", what, index, before, after);
    current->difference = text;
}

// At the top of each pass of the original loop. The sizes of the steps add up to the sum of the terms' magnitudes.
inline void Pass(reg::Ref accumulator)
{
    for (uint32_t lane = 0; reorders && lane < kLanes / accumulator.size; lane++) {
        const double value = Decode(accumulator.registers->data + lane * accumulator.size, accumulator.type);
        running.magnitude[lane] += std::fabs(value - (running.passes ? previous[lane] : 0));
        previous[lane] = value;
    }
    running.passes++;
}

inline void Compare(reg::Register& after, const Result& before, uint32_t part, Type type)
{
    const unsigned size = size_of(type);
    for (uint32_t at = 0; at < kLanes; at += size) {
        const uint8_t* expected = before.data + part * kLanes + at;
        if (before.undefined[part * kLanes + at]) continue;
        if (!after.undefined[at] && std::memcmp(expected, after.data + at, size) == 0) continue;
        const double old = Decode(expected, type), now = Decode(after.data + at, type);
        const double bound = reorders ? 8 * before.passes * Roundoff(type) * before.magnitude[at / size] : 0;
        const bool close = reorders && (std::fabs(old - now) <= bound || (std::isnan(old) && std::isnan(now)));
        if (after.undefined[at] || !close) {
            current->small = false;
            Differs("lane", at / size, old, now, after.undefined[at]);
        }
    }
    // From here on the versions must agree bit for bit, whatever the code makes of a rounding error.
    std::memcpy(after.data, before.data + part * kLanes, kLanes);
    std::memcpy(after.undefined, before.undefined + part * kLanes, kLanes);
}

// After the loop, in both versions.
inline void Finish(reg::Ref accumulator)
{
    if (side == 1) {
        if (current->compared >= current->results.size()) return Differs("results", 0, 0, 0, false);
        const Result& before = current->results[current->compared++];
        for (uint32_t i = 0; i < accumulator.count; i++) Compare(accumulator.registers[i], before, i, accumulator.type);
        return;
    }
    const uint32_t passes = running.passes;
    Pass(accumulator);
    for (uint32_t i = 0; i < accumulator.count; i++) {
        std::memcpy(running.data + i * kLanes, accumulator.registers[i].data, kLanes);
        std::memcpy(running.undefined + i * kLanes, accumulator.registers[i].undefined, kLanes);
    }
    for (uint32_t at = 0; at < kLanes; at += accumulator.size) {
        const double value = Decode(running.data + at, accumulator.type);
        current->informative |= passes && !running.undefined[at] && std::isfinite(value) && value != 0;
    }
    current->passes = std::max(current->passes, passes);
    current->results.push_back(running);
    running = {};
}

// A variable that the region's caller sees afterwards.
template <class T>
void HandBack(T& variable)
{
    const uint32_t passes = current->passes;
    if constexpr (std::is_convertible_v<T&, reg::Ref>) {
        Finish(variable);
    } else {
        RegTensor<int64_t> holder;
        int64_t value = 0;
        if constexpr (std::is_pointer_v<T>) value = UbAddress(variable);
        else if constexpr (std::is_arithmetic_v<T>) value = static_cast<int64_t>(variable);
        else if constexpr (std::is_same_v<T, MaskReg>) std::memcpy(holder.reg->data, variable.data, kLanes);
        if constexpr (!std::is_same_v<T, MaskReg>) std::memcpy(holder.reg->data, &value, sizeof value);
        std::memset(holder.reg->undefined, 0, kLanes);
        Finish(holder);
    }
    current->passes = passes;
}

inline void CompareMemory(Case& each, Bytes ub)
{
    if (each.compared != each.results.size()) Differs("results", 0, 0, 0, false);
    for (size_t index = 0; index < each.buffers.size(); index++) {
        const Buffer& buffer = each.buffers[index];
        const uint32_t size = size_of(buffer.type), start = buffer.start;
        const bool same = std::memcmp(&each.data[start], ub.data + start, buffer.bytes) == 0;
        if (same && std::memcmp(&each.undefined[start], ub.undefined + start, buffer.bytes) == 0) continue;
        for (uint32_t at = start; at < start + buffer.bytes; at += size) {
            if (each.undefined[at] || (!ub.undefined[at] && std::memcmp(&each.data[at], ub.data + at, size) == 0)) continue;
            const double old = Decode(&each.data[at], buffer.type), now = Decode(ub.data + at, buffer.type);
            const double slack = std::min(0x1p-5, 4096 * Roundoff(buffer.type)) * (std::fabs(old) + 1);
            const bool small = !ub.undefined[at] && std::fabs(old - now) <= slack;
            if (each.small && !small) each.difference.clear();
            each.small &= small;
            Differs(("buffer" + std::to_string(index)).c_str(), at - start, old, now, ub.undefined[at]);
        }
    }
}

// Whether the original wrote finite values.
inline bool Wrote(const Case& each, Bytes ub)
{
    std::vector<uint8_t> seeded;
    for (size_t index = 0; index < each.buffers.size(); index++) {
        const Buffer& buffer = each.buffers[index];
        seeded.assign(buffer.bytes, 0);
        if (buffer.filled) Generate(seeded.data(), buffer.bytes, buffer.type, index, buffer.low, buffer.high);
        const uint32_t size = size_of(buffer.type);
        for (uint32_t at = 0; at < buffer.bytes; at += size) {
            const uint8_t* now = ub.data + buffer.start + at;
            if (std::memcmp(now, &seeded[at], size) == 0 || ub.undefined[buffer.start + at]) continue;
            if (std::isfinite(Decode(now, buffer.type))) return true;
        }
    }
    return false;
}

using Version = void (*)(int);
inline std::vector<Case> cases;

inline void RunAll(Version version, bool probed)
{
    AscendC::TPipe pipe;
    AscendC::TBuf<AscendC::TPosition::VECCALC> arena;
    pipe.InitBuffer(arena, kArenaBytes);
    for (size_t number = 0; number < cases.size(); number++) {
        Case& each = *(current = &cases[number]);
        const Bytes cleared = Arena(0, each.bytes);
        std::memset(cleared.data, 0, each.bytes);
        std::memset(cleared.undefined, 0, each.bytes);
        for (Buffer& buffer : each.buffers) buffer.filled = false;
        running = {};
        version(number);
        AscendC::PipeBarrier<PIPE_ALL>();
        BeginOperation(PIPE_V, "the harness", Site::Here());
        const Bytes ub = ReadUb(UbPointer(0), each.bytes);
        if (side == 1) {
            CompareMemory(each, ub);
        } else {
            each.informative |= !probed && Wrote(each, ub);
            each.data.assign(ub.data, ub.data + each.bytes);
            each.undefined.assign(ub.undefined, ub.undefined + each.bytes);
        }
    }
}

// "seed low high step bytes buffers (start bytes low high)... then for each side: inputs (value buffer)..."
inline Case Parse(char* text)
{
    auto next = [&] { return std::strtod(text, &text); };
    Case parsed;
    parsed.values = {next(), next(), next(), next()};
    parsed.bytes = next();
    parsed.buffers.resize(next());
    for (Buffer& buffer : parsed.buffers) {
        buffer = {uint32_t(next()), uint32_t(next()), int64_t(next()), int64_t(next()), Type::Opaque, false};
    }
    for (std::vector<Input>& inputs : parsed.inputs) {
        inputs.resize(next());
        for (Input& input : inputs) input = {next(), int(next())};
    }
    return parsed;
}

// The arguments: which two of `versions` to run, whether they are probed, whether sums may be reordered, the cases.
inline int Main(const Version* versions, int argc, char** argv)
{
    reorders = std::atoi(argv[4]);
    for (int index = 5; index < argc; index++) cases.push_back(Parse(argv[index]));
    for (side = 0; side < 2; side++) KL_LAUNCH(RunAll, 1)(versions[std::atoi(argv[1 + side])], std::atoi(argv[3]) != 0);
    for (const Case& each : cases) {
        std::printf("case %u %d %d %s\n", each.passes, each.informative, each.small, each.difference.c_str());
    }
    return 0;
}

}  // namespace kl::region
