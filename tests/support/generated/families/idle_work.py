"""Loops that load the same data in each pass, and vector functions with results that nothing reads."""

from support.generated.kernel import Kernel, block, taken, wait
from support.generated.loops import count_of, loop

_ON_COPIES = (
    "updated in place",
    "stored over",
    "tail call",
    "outer loop",
    "rider",
    "counted",
    "moved source",
    "scratch",
)


def invariant_load(random):
    return _register_load(random) if random.random() < 0.3 else _copy(random)


def _copy(random):
    kernel = Kernel(random)
    host, twist, is_queued = kernel.host, kernel.twist(0.55, *_ON_COPIES), kernel.chance(0.7)
    host.setting("tiles", (12, 3, 5), (0, 1, -2))
    host.tensors("(Larger(tiles, 1) + 6) * 256", host.sharing(), unit="256")
    # With no tiles there are no weights either.
    place = host.field("place", "int64_t", "tiles > 0 ? (tiles + 2) * 256 : 1 << 28")
    kernel.members += ("TQue<TPosition::VECIN, 1> in;", "TQue<TPosition::VECOUT, 1> out;", "TBuf<> doubled, side;")
    kernel.members.append("TQue<TPosition::VECIN, 1> weights;" if is_queued else "TBuf<> weights;")
    counts = {"in": "2, ", "out": "2, ", "weights": "1, " * is_queued, "doubled": "", "side": ""}
    kernel.set_up += (f"pipe.InitBuffer({name}, {count}256 * sizeof(T));" for name, count in counts.items())
    source = "yGm[0]" if twist == "stored over" else kernel.pick("xGm[at]", "xGm[at + 16]")
    fetch = [
        taken("w", "weights", "AllocTensor" if is_queued else "Get"),
        kernel.copy("w", source, "256", kernel.chance(0.5)),
    ]
    if twist == "counted":
        kernel.members.append("uint32_t loads = 0;")
        fetch.append("loads++;")
    fetch += ["weights.EnQue(w);"] if is_queued else wait("MTE2_V")
    load = [taken("loaded", "in"), "DataCopy(loaded, xGm[i * 256], 256);", "in.EnQue(loaded);"]
    use = [taken("g", "weights", "DeQue" if is_queued else "Get")]
    work = kernel.pick(
        ["Add(b, a, g, 256);"],
        ["Adds(b, a, g.GetValue(2), 256);"],
        [taken("scaled", "doubled", "Get"), "Muls(scaled, g, (T)2, 256);", "Add(b, a, scaled, 256);"],
    )
    if twist == "updated in place":
        work.insert(0, "Adds(g, g, (T)1, 256);")
    elif twist == "scratch":
        work += (taken("spare", "doubled", "Get"), "Adds(spare, a, (T)1, 256);", "Add(b, b, spare, 256);")
    elif twist == "rider":
        load.append("DataCopy(side.template Get<T>(), xGm[i * 256 + 32], 256);")
        work.append("Add(b, b, side.template Get<T>(), 256);")
    elif twist == "counted":
        work.append("Adds(b, b, (T)(int32_t)loads, 256);")
    compute = [taken("a", "in", "DeQue"), *use, taken("b", "out"), *work, "out.EnQue(b);", "in.FreeTensor(a);"]
    compute += ["weights.FreeTensor(g);"] if is_queued else wait("V_MTE2")
    store = [taken("result", "out", "DeQue"), "DataCopy(yGm[i * 256], result, 256);", "out.FreeTensor(result);"]
    store += ["PipeBarrier<PIPE_ALL>();"] * (twist == "stored over")
    loads = [("CopyIn", load + fetch)]
    if kernel.chance(0.5):
        loads = [("Fetch", fetch), ("CopyIn", load)][:: kernel.pick(1, -1)]
    stages = (*loads, ("Compute", compute), ("CopyOut", store))
    body = [line for name, lines in stages for line in kernel.stage(name, ("int64_t i", "int64_t at"), lines)]
    passes = loop(kernel, count_of(kernel, "tiles"), [f"at = {place};"] * (twist == "moved source") + body)
    if twist == "outer loop":
        passes = block("for (int sweep = 0; sweep < 2; sweep++)", ["at += 256;", *passes, *wait("MTE3_MTE2")])
    elif twist == "tail call":
        passes += block("if ($place < 1 << 28)", ["const int64_t i = 0;", "PipeBarrier<PIPE_ALL>();", *body])
    kernel.body += (f"int64_t at = {'0' if twist == 'moved source' else place};", *passes)
    return kernel.program()


def _register_load(random):
    kernel = Kernel(random)
    twist = kernel.twist(0.55, "read first", "read after", "stored over", "far away", "nested")
    lanes = 256 // kernel.size
    source = {"stored over": "dst", "far away": f"src + (n - 1) * {lanes}"}.get(twist, "src")
    fetch = [f"Reg::LoadAlign(scale, {source});"]
    work = [f"Reg::LoadAlign(v, src + c * {lanes});", "Reg::Add(v, v, scale, all);"]
    steps = [*work, *fetch] if twist == "read first" else [work[0], *fetch, work[1]]
    passes = block("for (uint16_t c = 0; c < n; c++)", [*steps, f"Reg::StoreAlign(dst + c * {lanes}, v, all);"])
    if twist == "nested":
        passes = block("for (uint16_t r = 0; r < 2; r++)", passes)
    after = [f"Reg::StoreAlign(dst + {7 * lanes}, scale, all);"] * (twist == "read after")
    return _vector_program(kernel, ["Reg::RegTensor<T> v, scale;", "Reg::Duplicate(scale, (T)1);", *passes, *after])


def dead_result(random):
    kernel = Kernel(random)
    twist = kernel.twist(0.6, "steps a pointer", "next pass", "merged", "read after", "chain", "macro", "one arm")
    lanes = 256 // kernel.size
    dead, rest, after = ["Reg::Mul(spare, v, v, all);"], [], []
    if twist == "steps a pointer":
        dead = [f"Reg::LoadAlign(spare, src += {lanes});"]
    elif twist == "next pass":
        dead = ["Reg::Add(v, v, other, all);", "Reg::Adds(other, v, (T)1, all);", *dead]
    elif twist == "merged":
        dead.insert(0, "Reg::Adds(other, v, (T)1, all);")
        rest = ["Reg::Add<T, Reg::MaskMergeMode::MERGING>(other, v, v, few);", "Reg::Add(v, v, other, all);"]
    elif twist == "read after":
        dead.append("Reg::Adds(other, v, (T)1, all);")
        after = [f"Reg::StoreAlign(dst + {7 * lanes}, other, all);"]
    elif twist == "chain":
        dead = ["Reg::Adds(other, v, (T)1, all);", "Reg::Mul(spare, other, v, all);"]
    elif twist == "macro":
        kernel.functions.append("#define ADD_TO(sum, term) Reg::Add(sum, sum, term, all);\n")
        dead, rest = ["Reg::Adds(other, v, (T)1, all);", *dead], ["ADD_TO(v, other)"]
    elif twist == "one arm":
        dead.append("Reg::Adds(other, v, (T)1, all);")
        rest = block("if constexpr (sizeof(T) == 2)", ["Reg::Add(v, v, other, all);"])
    steps = [f"Reg::LoadAlign(v, src + c * {lanes});", *dead, *rest, f"Reg::StoreAlign(dst + c * {lanes}, v, all);"]
    first = ["Reg::RegTensor<T> v, spare, other;", "Reg::MaskReg few = Reg::CreateMask<T, Reg::MaskPattern::VL8>();"]
    passes = block("for (uint16_t c = 0; c < n; c++)", steps)
    return _vector_program(kernel, [*first, "Reg::Duplicate(other, (T)1);", *passes, *after], edits_scalars=True)


def _vector_program(kernel, lines, **traits):
    host, is_template = kernel.host, kernel.chance(0.4)
    host.setting("count", (6, 1, 3, 7), (0,))
    host.let("room", 16 * 256 // kernel.size)
    host.tensors("room")
    signature = "__simd_vf__ inline void Step(__ubuf__ T* dst, __ubuf__ T* src, uint16_t n)"
    kernel.function(signature, ["Reg::MaskReg all = Reg::CreateMask<T>();", *lines], is_template)
    call = f"asc_vf_call<Step{'<T>' * is_template}>(dst, src, {host.field('count', 'uint16_t')});"
    kernel.work_in_ub("room", [call])
    return kernel.program(**traits)
