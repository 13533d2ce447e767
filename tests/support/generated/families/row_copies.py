"""Kernels that load or store one short row in each pass."""

from support.generated.kernel import Kernel, block, taken, wait
from support.generated.loops import EVERY_FORM, count_of, loop

_PLACES = ("int64_t i", "int64_t from", "int64_t to", "uint32_t n")
_BOUND = "TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> in;"
_INPUT = "TQue<TPosition::VECIN, 1> in;"
# For each way to hold a row: its members, and the two halves of a pass. `a` is loaded, and `b` is stored.
_HOLDERS = {
    "bound queue": (
        [_BOUND],
        [taken("a", "in"), "LOAD", "in.EnQue(a);"],
        [taken("b", "in", "DeQue"), "STORE", "in.FreeTensor(b);"],
    ),
    "two queues": (
        [_INPUT, "TQue<TPosition::VECOUT, 1> out;"],
        [
            *(taken("a", "in"), "LOAD", "in.EnQue(a);", "a = in.template DeQue<T>();", taken("c", "out")),
            *("COMPUTE", "out.EnQue(c);", "in.FreeTensor(a);"),
        ],
        [taken("b", "out", "DeQue"), "STORE", "out.FreeTensor(b);"],
    ),
    "in place in a bound queue": (
        [_BOUND],
        [taken("a", "in"), "LOAD", "in.template EnQue<TPosition::GM, TPosition::VECIN>(a);"],
        [
            "LocalTensor<T> b = in.template DeQue<TPosition::GM, TPosition::VECIN, T>();",
            *("Adds(b, b, (T)1, n);", "in.template EnQue<TPosition::VECOUT, TPosition::GM>(b);"),
            *("b = in.template DeQue<TPosition::VECOUT, TPosition::GM, T>();", "STORE", "in.FreeTensor(b);"),
        ],
    ),
    "input queue and flags": (
        [_INPUT],
        [taken("a", "in"), "LOAD", "in.EnQue(a);"],
        [taken("b", "in", "DeQue"), *wait("MTE2_MTE3"), "STORE", *wait("MTE3_MTE2"), "in.FreeTensor(b);"],
    ),
    "TBuf and flags": (
        ["TBuf<> in;"],
        [taken("a", "in", "Get"), "LOAD", *wait("MTE2_V"), "Adds(a, a, (T)1, n);"],
        [taken("b", "in", "Get"), *wait("V_MTE3"), "STORE", *wait("MTE3_MTE2")],
    ),
    "tensor kept in a member": (
        ["TBuf<> in;", "LocalTensor<T> held;"],
        ["LOAD", "PipeBarrier<PIPE_ALL>();"],
        ["STORE", "PipeBarrier<PIPE_ALL>();"],
    ),
}
_TWISTS = ("rare copy", "short copy", "running sum", "reads back", "narrow row", "peeks", "last row again", "own pitch")


def generate(random, batched):
    """`batched` is the copy whose rows lie one after another in GM: `load` or `store`."""
    kernel = Kernel(random)
    if kernel.chance(0.35):
        _rows_side_by_side(kernel, batched)
        return kernel.program()
    if batched == "load" and kernel.chance(0.4):
        _two_inputs(kernel)
        return kernel.program()
    _row_at_a_time(kernel, batched)
    other_rule = "per-row-load" if batched == "store" else "per-row-store"
    return kernel.program(prepared_by=other_rule if kernel.chance(0.2) else "")


def _row_at_a_time(kernel, batched):
    host, twist = kernel.host, kernel.twist(0.4, *_TWISTS, "own pitch")
    holder = "two queues" if twist == "running sum" else kernel.pick(*_HOLDERS)
    indexed = twist != "own pitch" and kernel.chance(0.5 if batched == "store" else 0.2)
    in_pieces = indexed and batched == "store" and not twist and kernel.chance(0.4)
    host.setting("rows", (100, 9, 33, 64, 65, 131), (0, 1, 2, -3, 300))
    host.setting("cores", (1, 2, 3) if kernel.chance(0.3) else (1,))
    host.cores = "cores"
    cols, padded = _row_length(kernel, indexed, in_pieces)
    count = count_of(kernel, "rows")
    host.let("allRows", "cores * Larger(rows, 1)")
    host.tensors("(2 * allRows + 4) * cols + 64", host.sharing(), unit="cols")
    piece = f"({cols} < 512 ? {cols} : 512)" if in_pieces else cols
    is_shared = "member" not in holder and twist != "last row again" and kernel.chance(0.4)
    _allocate(kernel, holder, f"64 * {piece}" if cols.isdigit() and kernel.chance(0.4) else piece)

    kernel.body.append(f"const int64_t start = GetBlockIdx() * {host.field('share', 'int64_t', 'Larger(rows, 0)')};")
    head, source, target = _places(kernel, batched, cols, indexed, twist)
    first, second = _halves(kernel, holder, batched, padded, twist)
    body = [*kernel.stage("Begin", _PLACES, first), *kernel.stage("End", _PLACES, second)]
    if in_pieces:
        length = f"const uint32_t n = {cols} - at < {piece} ? {cols} - at : {piece};"
        places = f"const int64_t from = {source} + at, to = {target} + at;"
        body = block(f"for (uint32_t at = 0; at < {cols}; at += {piece})", [length, places, *body])
    else:
        body = [f"const uint32_t n = {cols};", f"const int64_t from = {source}, to = {target};", *body]
    rows = loop(kernel, count, [*head, *body], [each for each in EVERY_FORM if each != "down"])
    if is_shared and not in_pieces:
        # Each core has a spare row behind all the others.
        spare = f"({host.field('spares', 'int64_t', 'allRows + 1')} + GetBlockIdx()) * {cols}"
        rows = [
            *_other_use(kernel, holder, batched, spare, cols),
            *rows,
            *_other_use(kernel, holder, batched, spare, cols),
        ]
    kernel.body += rows
    if twist == "last row again":
        fetch = "held" if "member" in holder else f"in.template {'Get' if 'TBuf' in holder else 'AllocTensor'}<T>()"
        again = [
            f"LocalTensor<T> last = {fetch};",
            kernel.copy(f"yGm[(start + {count.text}) * {cols}]", "last", cols, True),
        ]
        kernel.body += block(f"if ({count.text} > 2)", ["PipeBarrier<PIPE_ALL>();", *again])
    elif kernel.chance(0.15):
        kernel.body = block("for (uint32_t sweep = 0; sweep < 2; sweep++)", [*kernel.body, "PipeBarrier<PIPE_ALL>();"])


def _two_inputs(kernel):
    """Padded rows of two inputs, beside a buffer whose size is worked out after theirs."""
    host, twist = kernel.host, kernel.twist(0.35, "moving filler", "large side", "rides along", "reads back")
    host.setting("rows", (100, 9, 33, 64, 17), (0, 1, 2, -3))
    host.setting("cols", (24, 5, 8, 21, 200), (1, 513))
    host.also(cols=16_400, rows=3)
    count, cols = count_of(kernel, "rows"), host.field("cols", kernel.pick("uint32_t", "int32_t", "int64_t"))
    lanes, fills = 32 // kernel.size, kernel.chance(0.7)
    host.tensors("(2 * Larger(rows, 1) + 4) * (cols + 16)", host.sharing(), unit="cols")
    whole, buffers = f"(({cols} + {lanes - 1}) / {lanes} * {lanes})", kernel.pick(1, 1, 2)
    kernel.members += (_INPUT, _INPUT.replace(" in;", " more;"), "TQue<TPosition::VECOUT, 1> out;", "TBuf<> side;")
    kernel.set_up += (f"pipe.InitBuffer({name}, {buffers}, {whole} * sizeof(T));" for name in ("in", "more"))
    side = kernel.pick(32, whole + " * 4", *[240_000] * 2 * (twist == "large side"))
    kernel.set_up += (f"pipe.InitBuffer(out, 1, {whole} * sizeof(T));", f"const uint32_t sideBytes = {side};")
    kernel.set_up.append(f"pipe.InitBuffer(side, {kernel.pick('sideBytes', side)});")
    second = "yGm[i > 0 ? from - n : from]" if twist == "reads back" else "xGm[from + 3 * n]"
    filler = "(T)(int32_t)(i % 5)" if twist == "moving filler" else "(T)2"
    loads = ["DataCopyPad(a, xGm[from], row, pad);", f"DataCopyPad(b, {second}, row, pad);"]
    if twist == "rides along":
        loads.insert(0, "DataCopy(side.template Get<T>(), xGm[from], 32 / sizeof(T));")
    first = [
        *(taken("a", "in"), taken("b", "more")),
        f"DataCopyExtParams row{{1, static_cast<{kernel.pick('uint32_t', 'uint16_t')}>(n * sizeof(T)), 0, 0, 0}};",
        f"DataCopyPadExtParams<T> pad{{true, 0, static_cast<uint8_t>({f'{whole} - n' if fills else 0}), {filler}}};",
        *kernel.pick([*loads, "in.EnQue(a);"], [*loads[:-1], "in.EnQue(a);", loads[-1]]),
        "more.EnQue(b);",
    ]
    width = whole if fills else "n"
    work = [taken("c", "out"), f"Sub(c, a, b, {width});", "PipeBarrier<PIPE_V>();", f"Add(c, c, a, {width});"]
    work += ["PipeBarrier<PIPE_V>();", "Add(c, c, side.template Get<T>(), 1);"] * (twist == "rides along")
    work += kernel.random.sample(["out.EnQue(c);", "in.FreeTensor(a);", "more.FreeTensor(b);"], 3)
    work += ("c = out.template DeQue<T>();", kernel.copy("yGm[to]", "c", width, True), "out.FreeTensor(c);")
    if not kernel.has_methods or kernel.chance(0.5):
        body = kernel.stage(
            "Row", _PLACES, [*first, "a = in.template DeQue<T>();", "b = more.template DeQue<T>();", *work]
        )
    else:
        rest = [taken("a", "in", "DeQue"), taken("b", "more", "DeQue"), *work]
        body = [*kernel.stage("Begin", _PLACES, first), *kernel.stage("End", _PLACES, rest)]
    places = f"const int64_t from = static_cast<int64_t>(i) * n, to = static_cast<int64_t>(i) * {width};"
    body = [f"const uint32_t n = {cols};", places, *body]
    kernel.body += loop(kernel, count, body, [each for each in EVERY_FORM if each != "down"])


def _other_use(kernel, holder, batched, place, cols):
    """Code beside the loop that takes the same buffer. Some of it stores what the buffer held before."""
    name, is_queue = "out" if holder == "two queues" and batched == "store" else "in", "TBuf" not in holder
    fill = kernel.pick(cols, cols, cols, f"{cols} / 2", "")
    if not fill:
        return []
    lines = [
        *("PipeBarrier<PIPE_ALL>();", taken("extra", name, "AllocTensor" if is_queue else "Get")),
        *(f"Duplicate(extra, (T)7, {fill});", "PipeBarrier<PIPE_ALL>();"),
        *(kernel.copy(f"yGm[{place}]", "extra", cols, True), "PipeBarrier<PIPE_ALL>();"),
    ]
    return ["{", *lines, *[f"{name}.FreeTensor(extra);"] * is_queue, "}"]


def _row_length(kernel, indexed, in_pieces):
    """Returns it, and whether it needs `DataCopyPad`."""
    host = kernel.host
    if not in_pieces and kernel.chance(0.4):
        cols = kernel.pick(13, 16, 20, 64, 128)
        host.let("cols", cols)
        return str(cols), cols % 16 != 0 or kernel.chance(0.3)
    padded = in_pieces or kernel.chance(0.7)
    host.setting("cols", (24, 5, 8, 21, 64) if padded else (32, 16, 64), (1, 0, 513) if padded else (0, 512))
    host.also(cols=1712, rows=9)
    if not in_pieces:
        host.also(cols=kernel.pick(16_400, 30_000), rows=3, cores=1)
    # A field that is copied in whole blocks may as well be a tile's length.
    kernel.takes_structure &= indexed or padded
    return host.field("cols", kernel.pick("uint32_t", "uint32_t", "int32_t", "int64_t")), padded


def _allocate(kernel, holder, length):
    members = _HOLDERS[holder][0]
    count = "" if "TBuf" in members[0] else f"{kernel.pick(1, 1, 2)}, "
    names = ("in", "out") if holder == "two queues" else ("in",)
    calls = [f"pipe.InitBuffer({name}, {count}{length} * sizeof(T));" for name in names]
    kernel.members += members
    if spare := kernel.pick("", "100", "220 * 1024", "$spare"):
        if spare == "$spare":
            kernel.host.setting("spare", (64, 1000), (240_000, 251_000))
            kernel.host.field("spare", "uint32_t")
        kernel.members.append("TBuf<> side;")
        calls.insert(kernel.random.randrange(len(calls) + 1), f"pipe.InitBuffer(side, {spare});")
    kernel.set_up += calls
    if "member" in holder:
        kernel.set_up.append("held = in.template Get<T>();")


def _places(kernel, batched, cols, indexed, twist):
    """The lines that start a pass, and where it loads and stores."""
    host, head = kernel.host, []
    in_order = other = f"(start + i) * {cols}"
    if twist == "narrow row":
        head.append("const uint8_t row = i;")
        in_order = f"(start + row) * {cols}"
    elif kernel.chance(0.2):
        kernel.body.append(f"int64_t cursor = start * {cols};")
        head += ("const int64_t here = cursor;", f"cursor += {cols};")
        in_order = "here"
    if indexed:
        host.setting("order", (0, 1, 2))
        host.address("indices", "device.Indices(allRows, order)")
        kernel.members.append("GlobalTensor<int32_t> indexGm;")
        kernel.set_up.append("indexGm.SetGlobalBuffer((__gm__ int32_t*)indices);")
        head.append("const int64_t index = indexGm.GetValue(start + i);")
        other = f"index * {cols}"
    elif twist == "own pitch":
        host.setting("halves", (2, 4), (0, 1, -1, -2))
        host.let("pitch", "cols * halves / 2")
        first = host.field("first", "int64_t", "pitch < 0 ? -pitch * allRows : 0")
        other = f"{first} + (start + static_cast<int64_t>(i)) * {host.field('pitch', 'int32_t')}"
    source, target = (other, in_order) if batched == "store" else (in_order, other)
    if twist == "reads back":
        host.setting("lag", (0, 1, 2, 3))
        kernel.set_up[0] = "xGm.SetGlobalBuffer((__gm__ T*)y);"
        kernel.set_up[1] = f"yGm.SetGlobalBuffer((__gm__ T*)y + {host.field('lag', 'uint32_t', 'lag * cols')});"
    return head, source, target


def _halves(kernel, holder, batched, padded, twist):
    host = kernel.host
    loaded, stored = ("held", "held") if "member" in holder else ("a", "b")
    lengths = {"load": "n", "store": "n"}
    other = "load" if batched == "store" else "store"
    if twist == "short copy":
        host.setting("fresh", (100_000, 16, 8))
        lengths[other] = f"(i < 2 || n < {host.field('fresh', 'uint32_t')} ? n : $fresh)"
    parts = {
        "LOAD": [kernel.copy(loaded, "xGm[from]", lengths["load"], padded)],
        "STORE": [kernel.copy("yGm[to]", stored, lengths["store"], padded)],
        "COMPUTE": [kernel.pick("Adds(c, a, (T)1, n);", "Mul(c, a, a, n);")],
    }
    if twist == "rare copy":
        host.setting("every", (1, 2, 3))
        test = f"if (i < 2 || i % {host.field('every', 'uint32_t')} == 0)"
        parts[other.upper()] = block(test, parts[other.upper()])
    elif twist == "running sum":
        parts["COMPUTE"] = [*block("if (i < 2)", ["Duplicate(c, (T)0, n);"]), "Add(c, c, a, n);"]
    elif twist == "peeks":
        # The scalar unit reads what the pass before stored, or writes what the next one loads.
        peek = "xGm.SetValue(from + n, yGm.GetValue(i > 0 ? to - n : to));"
        parts["LOAD"] = ["PipeBarrier<PIPE_ALL>();", peek, *parts["LOAD"]]
    return [[line for step in half for line in parts.get(step, [step])] for half in _HOLDERS[holder][1:]]


def _rows_side_by_side(kernel, batched):
    """All rows lie in UB at once, so that one strided copy could move them."""
    host = kernel.host
    cols = kernel.pick(32 // kernel.size, 16, 20, 48)
    whole = -(-cols // 16) * 16 if cols * kernel.size % 32 else cols
    # A copy moves at most 4,095 rows.
    host.setting("rows", (100, 9, 33, 64), (0, 1, -3, *((4100,) if cols * kernel.size == 32 else ())))
    host.let("cols", cols)
    if kernel.chance(0.4):
        host.setting("pitch", (whole, whole + 16), (0, -whole, whole - 32 // kernel.size, whole + 1))
        first = host.field("first", "int32_t", "pitch < 0 ? -pitch * Larger(rows, 0) : 0")
        place = f"{first} + i * {host.field('pitch', kernel.pick('int32_t', 'int64_t', 'uint32_t'))}"
    else:
        host.let("pitch", pitch := kernel.pick(whole, whole, whole + 16))
        place = f"i * {pitch}"
    step = cols
    if kernel.chance(0.5):
        host.setting("step", (cols + 3, 2 * whole, cols), (0, cols - 1, -cols))
        step = host.field("step", kernel.pick("int32_t", "int64_t", "uint32_t"))
        step += f" + {host.field('top', 'int32_t', 'step < 0 ? -step * Larger(rows, 0) : 0')}"
    host.let("room", f"RoundUp((Larger(rows, 0) + 1) * Larger(pitch, {whole}), 16)")
    host.tensors(f"room + (Larger(rows, 0) + 1) * {2 * whole}", host.sharing(), unit="cols")
    room = host.field("room", "uint32_t")
    kernel.members.append("TBuf<> rowsUb;")
    kernel.set_up.append(f"pipe.InitBuffer(rowsUb, {room} * sizeof(T));")
    offset = f"{'static_cast<uint8_t>(i)' if kernel.chance(0.05) else 'i'} * {step}"
    naming = kernel.pick("", "", "const int64_t at", "at")
    body, offset = ([f"{naming} = {offset};"], "at") if naming else ([], offset)
    ends = (f"all[{place}]", f"xGm[{offset}]") if batched == "load" else (f"yGm[{offset}]", f"all[{place}]")
    if kernel.chance(0.4):
        body.append(f"DataCopyExtParams one{{1, static_cast<uint32_t>({cols} * sizeof(T)), 0, 0, 0}};")
        body.append(f"DataCopyPad({', '.join(ends)}, one{', fill' * (batched == 'load')});")
    else:
        body.append(kernel.copy(*ends, cols, cols != whole or step != cols or kernel.chance(0.3)))
    if kernel.chance(0.3):
        body.append(f"PipeBarrier<{kernel.pick('PIPE_ALL', 'PIPE_MTE2' if batched == 'load' else 'PIPE_MTE3')}>();")
    fill = f"DataCopy(all, {'yGm' if batched == 'load' else 'xGm'}, {room});"
    kernel.body = [taken("all", "rowsUb", "Get"), fill, "PipeBarrier<PIPE_ALL>();"]
    padding = kernel.pick(0, whole - cols, 32 // kernel.size)
    kernel.body += (
        f"DataCopyPadExtParams<T> fill{{true, 0, {padding}, (T)0}};",
        *["int64_t at = 0;"] * (naming == "at"),
    )
    kernel.body += loop(kernel, count_of(kernel, "rows"), body)
    if naming == "at" and kernel.chance(0.2):
        kernel.body += (
            "PipeBarrier<PIPE_ALL>();",
            "all.SetValue(0, (T)(int32_t)(at % 100));",
            "PipeBarrier<PIPE_ALL>();",
        )
    if batched == "load":
        # What a padded load leaves after each row is undefined, so only the rows go out.
        rows = block(
            "for (int64_t r = 0; r < $stored; r++)",
            [kernel.copy(f"yGm[r * {cols}]", f"all[{place.replace('i *', 'r *')}]", cols, True)],
        )
        host.field("stored", "int64_t", "rows")
        kernel.body += ("PipeBarrier<PIPE_ALL>();", *(rows if cols != whole else [f"DataCopy(yGm, all, {room});"]))
