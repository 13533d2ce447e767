"""Scalar loops that go through an index for each element, and those that compare each element with the one before."""

from support.generated.kernel import Kernel, block, taken, wait
from support.generated.loops import count_of, loop

ROOM = 1280
FORMS = ("up", "up", "up", "while", "from one", "unequal", "range")
GATHER_TWISTS = (
    "same tensor",
    "scatter",
    "last value",
    "scalar store",
    "stored before",
    "one place",
    "full UB",
    "index",
)
SCAN_TWISTS = ("in place", "run length", "stale", "skips", "falling", "read back")


def gather(random):
    kernel, in_gm = _kernel(random, ("float", "float", "half", "int32_t", "int32_t"))
    pick, twist = kernel.pick, kernel.twist(0.35, *GATHER_TWISTS)
    table, index, out = (pick(*each) for each in (("xGm", "a"), ("atGm", "at"), ("yGm", "b") if in_gm else ("b",)))
    before, after = [], []
    body = [f"{pick('int32_t', 'auto', 'const int64_t', 'uint32_t')} k = {_read(kernel, index, 'i')};"]
    if kernel.chance(0.15):
        before, body = ["int32_t k;"], [f"k = {_read(kernel, index, 'i')};"]
    shift = kernel.host.field("shift", "uint32_t")
    if twist == "same tensor":
        before.append(f"auto alias = {out}[{pick('0', shift)}];")
        table = "alias"
    key = pick("k", "k", "k / 2", f"k + {shift}", "Smaller(k, 90)", "k > 50 ? k - 50 : k")
    if "Smaller(" in key:
        key = key.replace("Smaller", "Least")
        kernel.function("__aicore__ inline int64_t Least(int64_t a, int64_t b)", ["return a < b ? a : b;"])
    shape = "scatter" if twist == "scatter" else pick("take", "take", "take", "count", "mark", "invert", "rows")
    place = {"one place": "i / 2"}.get(twist, pick("i", "i", f"{shift} + i"))
    if shape == "take" or (shape == "rows" and kernel.size != 4):
        value = _read(kernel, pick(table, table, f"{table}[{shift}]"), key)
        value = pick(value, value, f"static_cast<T>(static_cast<float>({value}) * 2 + {shift})")
        store = _write(kernel, out, place, value)
        skipping = [*block("if (k % 5 == 3)", [_write(kernel, out, place, "static_cast<T>(0)"), "continue;"]), store]
        body += pick([store], [store], block("if (k % 3 != 0)", [store]), skipping)
    elif shape == "count":
        body += _counted(kernel, out, key)
    elif shape == "rows":
        out, rows = "b", ["DataCopy(b[i % 128 * 8], xGm[k % 100 * 8], 8);", "DataCopy(b[i * 8], xGm[k % 100 * 8], 8);"]
        body += [*pick([], wait("S_MTE2")), rows[twist != "one place"]]
    else:
        value = {"mark": "static_cast<T>(7)", "invert": "i", "scatter": _read(kernel, table, "i")}[shape]
        body.append(_write(kernel, out, key, "static_cast<T>(i % 9)" if (value, kernel.size) == ("i", 2) else value))
    if twist == "last value":
        before.append("int32_t last = 0;")
        body.append("last = k;")
        after.append(_write(kernel, out, "1250", "static_cast<T>(last % 9)"))
    elif twist == "scalar store":
        before.append(_write(kernel, table, "2", "static_cast<T>(5)"))
        after.append(_write(kernel, out, "1", _read(kernel, out, "0")))
    elif twist == "stored before":
        before += ["DataCopy(xGm, b, 64);", "PipeBarrier<PIPE_ALL>();"]
    elif twist == "index":
        body.append(f"{index}.SetValue({pick('i', 'i + 1')}, k / 2);")
    return _program(kernel, before, body, after, out, twist)


def scan(random):
    kernel, in_gm = _kernel(random, ("int32_t", "int32_t", "float"))
    pick, twist = kernel.pick, kernel.twist(0.35, *SCAN_TWISTS)
    ids, out = pick("atGm", "at"), pick("yGm", "b") if in_gm else "b"
    kind = pick("int32_t", "int32_t", "int32_t", "int64_t")
    before = [f"{kind} previous = {pick('-1', '0', _read(kernel, ids, '0'))};"]
    shift, after = kernel.host.field("shift", "uint32_t"), []
    body = [f"{pick(kind, 'auto')} id = {_read(kernel, ids, pick('i', 'i', f'{shift} + i'))};"]
    differs = pick("id != previous", "previous != id", "!(id == previous)")
    position = f"{ROOM} - i" if twist == "falling" else pick("i", "i + 1")
    acts = [[_write(kernel, out, "i", pick("1", "id - previous"))], [_write(kernel, out, "id", position)]]
    act = pick(*acts, _counted(kernel, out, "id % 16")) if twist != "falling" else acts[1]
    if twist == "run length":
        before.append("int32_t first = 0;")
        act = [_write(kernel, out, "i", "i - first"), "first = i;"]
    elif twist == "in place":
        act = [f"{ids}.SetValue({pick('i', 'i + 1')}, previous + 2);", *acts[0]]
    elif twist == "read back":
        act = [_write(kernel, out, "i + 1", f"{_read(kernel, out, 'i')} + 1")]
    keep = "if (id % 4 != 1) previous = id;" if twist == "stale" else "previous = id;"
    body += block("if (id % 7 == 2)", ["continue;"]) * (twist == "skips")
    body += pick(
        [*block(f"if ({differs})", act), keep],
        block(f"if ({differs})", [*act, keep]),
        [*block("if (id == previous)", ["continue;"]), *act, keep],
        [_write(kernel, out, "i", f"{pick(differs, 'id > previous')} ? 1 : 0"), keep],
    )
    if kernel.chance(0.35):
        after.append(_write(kernel, "b", "1250", "previous"))
    return _program(kernel, before, body, after, out, twist)


def _kernel(random, elements):
    kernel = Kernel(random, elements)
    host, in_gm = kernel.host, kernel.chance(0.4)
    host.setting("count", (150, 1100, 1, 37, 512, 513), (0, -3))
    host.setting("shift", (0, 8, 16, 3), (1, 32))
    host.setting("order", (2, 0, 1))
    host.tensors(str(ROOM), host.sharing() if in_gm else "")
    host.address("indices", "device.Indices(1280, order)")
    kernel.members.append("GlobalTensor<int32_t> atGm;")
    kernel.set_up.append("atGm.SetGlobalBuffer((__gm__ int32_t*)indices);")
    return kernel, in_gm


def _read(kernel, tensor, index):
    return kernel.pick(f"{tensor}.GetValue({index})", f"{tensor}.GetValue({index})", f"{tensor}({index})")


def _write(kernel, tensor, index, value):
    return f"{tensor}({index}) = {value};" if kernel.chance(0.2) else f"{tensor}.SetValue({index}, {value});"


def _counted(kernel, out, key):
    """Halves are added through floats, which threads cannot do in one step."""
    old, term = _read(kernel, out, key), kernel.pick("1", "1", "2", "i % 3")
    if kernel.element == "half":
        return [_write(kernel, out, key, f"static_cast<T>(static_cast<float>({old}) + 1)")]
    return kernel.pick(
        [_write(kernel, out, key, f"{old} {kernel.pick('+', '-')} {term}")],
        [_write(kernel, out, key, f"{term} + {old}")],
        [f"T seen = {old};", _write(kernel, out, key, f"seen + {term}")],
        [f"auto seen = {old};", f"seen += {term};", _write(kernel, out, key, "seen")],
        [f"{out}({key}) += {term};"],
    )


def _program(kernel, before, body, after, out, twist):
    forms = [each for each in FORMS if each != "while" or "continue;" not in body]
    lines = loop(kernel, count_of(kernel, "count"), body, forms)
    if kernel.chance(0.15):
        lines = block("for (int32_t round = 0; round < 2; round++)", lines)
    spare = kernel.pick("1024", "1024", "1024", "150 * 1024")
    if twist == "full UB":
        kernel.host.setting("spare", (1024, 150 * 1024, 220 * 1024))
        spare = kernel.pick(kernel.host.field("spare", "uint32_t"), "220 * 1024")
    kernel.members += ("TQue<TPosition::VECIN, 1> in;", "TBuf<TPosition::VECCALC> out, ids, other;")
    sizes = (f"in, 1, {ROOM} * sizeof(T)", f"out, {ROOM} * sizeof(T)", f"ids, {ROOM} * 4", f"other, {spare}")
    kernel.set_up += (f"pipe.InitBuffer({each});" for each in sizes)
    kernel.body = [
        *(taken("a", "in"), taken("b", "out", "Get"), "LocalTensor<int32_t> at = ids.template Get<int32_t>();"),
        *(f"DataCopy(b, yGm, {ROOM});", f"DataCopy(at, atGm, {ROOM});", f"DataCopy(a, xGm, {ROOM});"),
        *("in.EnQue(a);", "a = in.template DeQue<T>();", *kernel.pick(["PipeBarrier<PIPE_ALL>();"], wait("MTE2_S"))),
        *(*before, *lines, *after),
        *["PipeBarrier<PIPE_ALL>();", f"DataCopy({'yGm' if out == 'b' else 'xGm'}, b, {ROOM});"],
        "in.FreeTensor(a);",
    ]
    return kernel.program()
