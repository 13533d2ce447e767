#include "ops/reg_lanes.h"

namespace kl::reg {
namespace {

// Cores switch only outside vector functions, so they can share this.
struct {
    int live_registers = 0;
    int scopes = 0;
    unsigned arguments = 0;
    bool started = false;
} function;

void end_function()
{
    if (!function.started) return;
    function.started = false;
    trace::EndVectorFunction();
    OrderVectorPipe();
}

}  // namespace

Register::Register() : data{}, producer(0)
{
    std::memset(undefined, kNeverWritten, sizeof undefined);
    function.live_registers++;
}

Register::Register(const Register& other)
{
    *this = other;
    function.live_registers++;
}

Register::~Register()
{
    if (--function.live_registers == 0 && function.scopes == 0) end_function();
}

Scope::Scope(unsigned arguments)
{
    if (function.scopes++ > 0) return;
    end_function();
    function.arguments = arguments;
}

Scope::~Scope()
{
    if (--function.scopes > 0) return;
    end_function();
    function.arguments = 0;
}

void begin(const char* name, Site site)
{
    if (!function.started) {
        if (Architecture() == 2201)
            NotSimulated("the register API on ascend910b, which has no vector registers,", site);
        function.started = true;
        OrderVectorPipe();
        trace::BeginVectorFunction(function.arguments, site);
    }
    begin_vector_operation(name, site);
}

Limits begin(const char* name, Type type, Site site)
{
    begin(name, site);
    const Limits limits = Limits::of_register_call();
    limits.require_type(type);
    return limits;
}

trace::Value issue(trace::Op op, Type type, const trace::Sources& sources)
{
    return trace::Instruction(op, cost_element(type), sources, current_site());
}

trace::Value issue_strided(trace::Op op, trace::Value data, const Register& mask, uint32_t block_stride)
{
    uint32_t blocks = 0;
    for (unsigned at = 0; at < kBytes; at += kBlockBytes) blocks += any_set(mask.data + at, kBlockBytes);
    return trace::Strided(op, {{data, mask.producer}}, blocks, block_stride, current_site());
}

void memory_barrier(Site site)
{
    begin("LocalMemBar", site);
    OrderVectorPipe();
    trace::MemoryBarrier(site);
}

Lanes::Lanes(Ref source)
{
    if (source.count == 1) {
        std::memcpy(data, source.registers->data, kBytes);
        std::memcpy(undefined, source.registers->undefined, kBytes);
    }
    const unsigned half = source.size / 2;
    for (unsigned i = 0; source.count == 2 && i < kMaxBytes; i++) {
        const Register& part = source.registers[i / half % 2];
        data[i] = part.data[i / source.size * half + i % half];
        undefined[i] = part.undefined[i / source.size * half + i % half];
    }
}

Lanes Lanes::zeros()
{
    Lanes lanes;
    std::memset(lanes.data, 0, kMaxBytes);
    std::memset(lanes.undefined, 0, kMaxBytes);
    return lanes;
}

bool enables_all(const Register& mask, unsigned stride)
{
    uint64_t wanted = 0, enabled = ~uint64_t{0}, unknown = 0;
    for (unsigned byte = 0; byte < sizeof wanted; byte += stride) wanted |= uint64_t{1} << 8 * byte;
    for (unsigned at = 0; at < kBytes; at += sizeof wanted) {
        uint64_t bits, flags;
        std::memcpy(&bits, mask.data + at, sizeof bits);
        std::memcpy(&flags, mask.undefined + at, sizeof flags);
        enabled &= bits;
        unknown |= flags;
    }
    return (enabled & wanted) == wanted && !unknown;
}

void write(Ref dst, const Lanes& result, trace::Value producer)
{
    for (unsigned i = 0; i < dst.count; i++) dst.registers[i].producer = producer;
    if (dst.count == 1) {
        std::memcpy(dst.registers->data, result.data, kBytes);
        std::memcpy(dst.registers->undefined, result.undefined, kBytes);
    }
    const unsigned half = dst.size / 2;
    for (unsigned i = 0; dst.count == 2 && i < kMaxBytes; i++) {
        Register& part = dst.registers[i / half % 2];
        part.data[i / dst.size * half + i % half] = result.data[i];
        part.undefined[i / dst.size * half + i % half] = result.undefined[i];
    }
}

void write_masked(Ref dst, Lanes& result, const Register* mask, bool merging, trace::Value producer)
{
    const unsigned stride = dst.mask_stride();
    if (mask && !enables_all(*mask, stride)) {
        const Lanes otherwise = merging ? Lanes(dst) : Lanes::zeros();
        for (unsigned lane = 0, lanes = dst.lanes(); lane < lanes; lane++) {
            if (!mask->data[lane * stride]) result.copy(lane * dst.size, otherwise, lane * dst.size, dst.size);
            result.flag(lane * dst.size, dst.size, mask->undefined[lane * stride]);
        }
    }
    write(dst, result, producer);
}

void interleave_lanes(bool inverse, unsigned size, unsigned bytes, Lanes (&out)[2], const Lanes (&in)[2])
{
    for (unsigned element = 0; element < 2 * bytes / size; element++) {
        const unsigned mixed = element * size, apart = element / 2 * size;
        if (inverse)
            out[element % 2].copy(apart, in[mixed / bytes], mixed % bytes, size);
        else
            out[mixed / bytes].copy(mixed % bytes, in[element % 2], apart, size);
    }
}

unsigned& last_squeeze()
{
    static unsigned bytes;
    return bytes;
}

}  // namespace kl::reg
