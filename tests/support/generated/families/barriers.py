"""Streams whose steps are kept apart by full barriers, or by events of which one is missing."""

from dataclasses import replace

from support.generated.kernel import Kernel, block, taken
from support.generated.loops import count_of, loop

_BARRIERS = ("PipeBarrier<PIPE_ALL>();", "PipeBarrier<PIPE_ALL>();", "pipe_barrier(PIPE_ALL);")
_TWISTS = (
    *("side load", "side store", "sum after", "scalar", "ring", "reads back", "stores twice", "used after free"),
    *("wrong queue", "a pass ahead", "second caller", "flag across", "early return", "rare barrier"),
)
_MISSING = "/* missing */ "


def with_barriers(random):
    kernel = Kernel(random)
    twist = kernel.twist(0.75, *_TWISTS)
    buffers = 2 if twist == "a pass ahead" else kernel.pick(1, 2, 2, 3)
    _set_up(kernel, {"in": "VECIN", "out": "VECOUT"}, ("side", "total"), buffers)

    def barrier(chance=0.6):
        return [kernel.pick(*_BARRIERS)] * kernel.chance(chance)

    load = [taken("loaded", "in"), "DataCopy(loaded, xGm[from], 256);", *barrier(0.2), "in.EnQue(loaded);"]
    compute = [taken("a", "in", "DeQue"), taken("b", "out"), "Muls(b, a, (T)3, 256);", *barrier(0.3)]
    done = ["out.EnQue(b);", "in.FreeTensor(a);"]
    store = [taken("result", "out", "DeQue"), "DataCopy(yGm[to], result, 256);", "out.FreeTensor(result);"]
    side, total, first, last = "side.template Get<T>()", "total.template Get<T>()", [], []
    source, target = "start + i * 256", "start + i * 256"
    if twist == "side load":
        load += (f"DataCopy({side}, xGm[from + 16], 256);", *barrier(1))
        compute.append(f"Add(b, b, {side}, 256);")
    elif twist == "side store":
        compute.append(f"Adds({side}, a, (T)1, 256);")
        store += (*barrier(1), f"DataCopy(yGm[to + $span], {side}, 256);")
    elif twist in ("sum after", "second caller"):
        first.append(f"Duplicate({total}, (T)0, 256);")
        compute.append(f"Max({total}, {total}, b, 256);")
        last += (*["Settle();"] * (twist == "second caller"), f"DataCopy(yGm[start + $span], {total}, 256);")
        last = block("if (passes > 0)", last)
    elif twist == "scalar":
        compute += (*barrier(1), "Adds(b, a, b.GetValue(3), 256);")
    elif twist == "ring":
        kernel.host.setting("slots", (64, 1, 2, 3))
        target = f"start + i % {kernel.host.field('slots', 'uint32_t')} * 256"
    elif twist == "reads back":
        kernel.set_up[0], target = "xGm.SetGlobalBuffer((__gm__ T*)y);", f"start + (i + {kernel.pick(1, 2)}) * 256"
    elif twist == "stores twice":
        store[2:2] = (*barrier(1), "DataCopy(yGm[to + 64], result, 128);")
    elif twist == "used after free":
        compute, done = [*compute[:2], "in.FreeTensor(a);", *compute[2:]], done[:1]
    elif twist == "wrong queue":
        done[1:1] = (*barrier(1), "DataCopy(yGm[to + $span], a, 256);")
    elif twist == "flag across":
        load.append("SetFlag<HardEvent::MTE2_MTE3>(EVENT_ID0);")
        store.insert(0, "WaitFlag<HardEvent::MTE2_MTE3>(EVENT_ID0);")
    elif twist == "rare barrier":
        load += block("if (i % 3 == 0)", [f"DataCopy({side}, xGm[from], 256);", *barrier(1)])
        compute.append(f"Add(b, b, {side}, 256);")
    ending = barrier(1)
    if twist in ("second caller", "early return"):
        kernel.function("__aicore__ inline void Settle(bool skips = false)", ["if (skips) return;", *ending])
        ending = ["Settle();"]
    if twist == "early return":
        compute.append(f"Adds({side}, a, (T)1, 256);")
        store += ("Settle(false);", f"DataCopy(yGm[to + $span], {side}, 256);", "Settle(i % 2 == 1);")
    places = ("int64_t i", "int64_t from", "int64_t to")
    load, compute, store = (
        kernel.stage(name, places, lines)
        for name, lines in (("CopyIn", load), ("Compute", compute + done), ("CopyOut", store))
    )
    work = [*compute, *barrier(), *store]
    if twist == "a pass ahead":
        work, last = (
            block("if (passes > 1)", work),
            block("if (passes > 0)", ["in.FreeTensor(in.template DeQue<T>());"]),
        )
    head = [f"const int64_t from = {source};", f"const int64_t to = {target};", "passes++;"]
    body = [*head, *load, *barrier(), *work, *ending]
    kernel.body += ("int64_t passes = 0;", *first, *loop(kernel, count_of(kernel, "tiles"), body), *last)
    return kernel.program(edits_scalars=True)  # A barrier that is removed leaves no line to reach.


def with_a_race(random):
    kernel = Kernel(random)
    twist = kernel.twist(0.6, "open flag", "reserved flag", "queued input", "shared helper", "inner loop", "case")
    _set_up(kernel, {"in": "VECIN"} if twist == "queued input" else {}, ("source", "result"), 2)
    lost = kernel.pick("MTE2_V", "V_MTE3", "V_MTE2", "MTE3_V")

    def wait(event):
        calls = [f"{name}<HardEvent::{event}>(EVENT_ID5);" for name in ("SetFlag", "WaitFlag")]
        return [_MISSING * (event == lost) + call for call in calls]

    a, b = "source.template Get<T>()", "result.template Get<T>()"
    load, compute, store = (
        [f"DataCopy({a}, xGm[at], 256);"],
        [f"Muls({b}, {a}, (T)3, 256);"],
        f"DataCopy(yGm[at], {b}, 256);",
    )
    first, last = [], []
    if twist.endswith("flag"):
        number = f"GetTPipePtr()->AllocEventID<HardEvent::{lost}>()" if twist == "reserved flag" else "EVENT_ID0"
        first = [f"const auto held = {number};", f"SetFlag<HardEvent::{lost}>(held);"]
        last = [f"WaitFlag<HardEvent::{lost}>(held);"]
    elif twist == "queued input":
        first = [taken("bias", "in"), "DataCopy(bias, xGm, 256);", "in.EnQue(bias);"]
        last = ["bias = in.template DeQue<T>();", "in.FreeTensor(bias);"]
    elif twist == "shared helper":
        signature = "__aicore__ inline void Move(const LocalTensor<T>& to, const GlobalTensor<T>& from)"
        kernel.function(signature, ["DataCopy(to, from, 256);"])
        load, first = [f"Move({a}, xGm[at]);"], [f"Move({a}, xGm);", "PipeBarrier<PIPE_ALL>();"]
    elif twist == "inner loop":
        compute = block("for (int j = 0; j < 4; j++)", [f"Muls({b}[j * 64], {a}[j * 64], (T)3, 64);"])
    steps = [*wait("V_MTE2"), *load, *wait("MTE2_V"), *wait("MTE3_V"), *compute, *wait("V_MTE3"), store]
    if twist == "case":
        steps = block("switch ($span)", ["default:", *steps, "break;", "case 0:", "break;"])
    body = ["const int64_t at = start + i * 256;", *kernel.stage("Step", ["int64_t at"], steps)]
    kernel.body += (*first, *loop(kernel, count_of(kernel, "tiles"), body), *last)
    program = kernel.program()
    racy = "".join(line for line in program.text.splitlines(keepends=True) if _MISSING not in line)
    return replace(program, text=racy, intended=program.text)


def _set_up(kernel, queues, plain, buffers):
    host = kernel.host
    host.setting("tiles", (12, 3, 5, 9), (0, 1, 2, -2))
    host.setting("cores", (1, 2))
    host.cores = "cores"
    span = host.field("span", "uint32_t", "(Larger(tiles, 1) + 3) * 256")
    host.tensors("cores * 2 * (Larger(tiles, 1) + 3) * 256", host.sharing() if queues else "", unit="256")
    kernel.members += (f"TQue<TPosition::{position}, {buffers}> {name};" for name, position in queues.items())
    kernel.members += (f"TBuf<TPosition::VECCALC> {name};" for name in plain)
    kernel.set_up += (f"pipe.InitBuffer({name}, {buffers}, 256 * sizeof(T));" for name in queues)
    kernel.set_up += (f"pipe.InitBuffer({name}, 256 * sizeof(T));" for name in plain)
    kernel.body.append(f"const int64_t start = GetBlockIdx() * 2 * {span};")
