"""Scalar loops that step over elements, are unrolled, work on small integers, or only copy between GM and UB."""

from dataclasses import replace

from support.generated.kernel import Kernel, block, taken, wait
from support.generated.loops import count_of, loop

ROOM = 2048
FORMS = ("up", "up", "up", "while", "from one", "range")


def _program(kernel):
    program = kernel.program(floats={"float": "<f4", "half": "<f2"}.get(kernel.element, ""))
    return replace(
        program, text=program.text.replace("ascend950", kernel.pick("ascend910b", "ascend910b", "ascend950"))
    )


def _sum_of(kernel, left, right):
    wide = "int32_t" if kernel.element == "int32_t" else "float"
    return f"static_cast<T>(static_cast<{wide}>({left}) {kernel.pick('+', '-')} static_cast<{wide}>({right}))"


def columns(random):
    kernel = Kernel(random, ("float", "float", "half", "int32_t"))
    host, pick = kernel.host, kernel.pick
    twist = kernel.twist(0.4, "in place", "offset read later", "two steps", "rounds")
    host.setting("count", (100, 64, 1, 37, 257), (0, -3, 1024, 1025, 2100))
    host.setting("step", (3, 1, 8, 17), (0, 2, 9))
    host.tensors("Larger(count, 600) * 36 + 2048", host.sharing())
    step = host.field("step", pick("uint32_t", "int32_t", "int64_t"))
    before, after, steps = [], [], []

    def index(name):
        stride, base = pick(step, step, "2", "5", "12", "1", f"2 * {step}"), pick("0", "3", step)
        if kernel.chance(0.6):
            return pick(f"{base} + i * {stride}", f"{stride} * (i + 1) + {base}", f"{base} + (uint64_t)i * {stride}")
        before.append(f"{pick('uint32_t', 'int64_t', 'uint64_t')} {name} = {base};")
        steps.extend([pick(f"{name} += {stride};", f"{name} = {stride} + {name};")] * (1 + (twist == "two steps")))
        after.extend([f"yGm.SetValue(1, static_cast<T>((float)({name} % 100)));"] * (twist == "offset read later"))
        return name

    source = index("from")
    read = f"xGm.GetValue({source})"
    if kernel.element == "float" and kernel.chance(0.4):
        before.append("float total = 0;")
        body = [pick(f"total += {read};", f"total = {read} > total ? {read} : total;")]
        after.append("yGm.SetValue(0, total);")
    else:
        target = f"xGm.SetValue({source}" if twist == "in place" else f"yGm.SetValue({pick('i', index('to'))}"
        body = [f"{target}, {pick(read, 'static_cast<T>(7)', _sum_of(kernel, read, pick('3', 'xGm.GetValue(i)')))});"]
    lines = loop(kernel, count_of(kernel, "count"), [*body, *steps], FORMS)
    if len(before) == len(steps) == 1 and not after and lines[0].count(" i = 0;") and lines[0].startswith("for"):
        name, _, start = before.pop().rstrip(";").split(maxsplit=3)[1:]
        lines[0] = lines[0].replace(" i = 0;", f" i = 0, {name} = {start};")
    lines = block("for (int round = 0; round < 2; round++)", lines) if twist == "rounds" else lines
    kernel.body = [*before, *lines, *after]
    return _program(kernel)


def gathers(random):
    kernel = Kernel(random, ("float", "float", "half", "int32_t"))
    host, pick = kernel.host, kernel.pick
    twist = kernel.twist(0.3, "in place", "same under another name", "from 1")
    host.setting("count", (300, 64, 1, 37, 257), (0, -3, 400))
    host.setting("step", (3, 1, 0, 2), (-1, -2))
    host.tensors(str(ROOM))
    step = host.field("step", "int32_t")
    indices = ("i + 1", "i + 3", "2 * i", "3 * i + 1", "900 - i", "(i << 1) + 1", f"801 + (int64_t)i * {step}", "i")
    first, second = (f"a.GetValue({pick(*indices)})" for _ in range(2))
    target = "a" if twist == "in place" else "c"
    body = [f"{target}.SetValue(i, {pick(first, _sum_of(kernel, first, second), _sum_of(kernel, first, 'b(i)'))});"]
    lines = loop(kernel, count_of(kernel, "count"), body, FORMS)
    lines = [line.replace(" i = 0; i < ", " i = 1; i < ") for line in lines] if twist == "from 1" else lines
    other = f"a[{pick(0, 1024)}]" if twist == "same under another name" else "b"
    lines = [*wait("MTE2_S"), f"LocalTensor<T> c = {other};", *lines]
    lines += ("PipeBarrier<PIPE_ALL>();", f"DataCopy(xGm, a, {ROOM});") * bool(twist)
    kernel.work_in_ub(str(ROOM), lines)
    return _program(kernel)


def parts(random):
    """A sum that is kept in parts, of whole numbers."""
    kernel = Kernel(random, ("float",))
    host, pick = kernel.host, kernel.pick
    twist = kernel.twist(0.5, "part left out", "part read later", "part starts from 5", "short step", "weighted")
    host.setting("count", (100, 64, 1, 37, 258), (0, 2, 3, 1100))
    host.setting("step", (3, 1, 17), (0,))
    host.tensors("Larger(count, 8) * 17 + 64")
    count, step = host.field("count", "uint32_t"), pick(host.field("step", "uint32_t"), "1")
    names, walks = [f"a{each}" for each in range(pick(2, 4))], kernel.chance(0.5)
    at = f"at + {step} * {{}}" if walks else f"(i + {{}}) * {step}"
    body = [f"{name} += xGm.GetValue({at.format(each)});" for each, name in enumerate(names)]
    body += [f"at += {step} * {len(names) - (twist == 'short step')};"] * walks
    starts = [f"{name} = {5 * (twist == 'part starts from 5' and name == 'a1')}.0f" for name in names]
    total = " + ".join(names[twist == "part left out" :]) + " * 2.0f" * (twist == "weighted")
    rest = [f"sum += xGm.GetValue({'at' if walks else f'i * {step}'});", *[f"at += {step};"] * walks]
    kernel.body = [
        *("uint64_t at = 2;", f"float {', '.join(starts)};", "uint32_t i = 0;"),
        f"const uint32_t whole = {count} / {len(names)} * {len(names)};",
        *block(f"for (; i < whole; i += {len(names)})", body),
        *(f"float sum = {total};", *block(f"for (; i < {count}; i++)", rest)),
        f"yGm.SetValue(0, sum + (float)at{' + a0' * (twist == 'part read later')});",
    ]
    return _program(kernel)


def unrolled_stores(random):
    kernel = Kernel(random, ("float", "half", "int32_t"))
    host, pick = kernel.host, kernel.pick
    twist = kernel.twist(0.5, "other value", "gap", "stored twice", "reads ahead", "in place")
    host.setting("count", (300, 64, 1, 37, 258), (0, 2, 3, 4100))
    host.tensors("Larger(count, 8) + 64", host.sharing())
    count, lanes = host.field("count", "uint32_t"), range(pick(2, 4))
    value = pick(_sum_of(kernel, "{0}", "3"), "static_cast<T>((float){0} > 0 ? (float){0} : 1.0f)", "{0}")
    target, ahead = "xGm" if twist in ("reads ahead", "in place") else "yGm", " + 9" * (twist == "reads ahead")
    places = [{"gap": 2 * each, "stored twice": each // 2}.get(twist, each) for each in lanes]
    names = ["v0" if twist == "other value" else f"v{each}" for each in lanes]
    body = [f"const T v{each} = xGm.GetValue(i + {each}{ahead});" for each in lanes]
    body += (f"{target}.SetValue(i + {at}, {value.format(name)});" for at, name in zip(places, names, strict=True))
    rest = [f"const T v = xGm.GetValue(i{ahead});", f"{target}.SetValue(i, {value.format('v')});"]
    kernel.body = [
        *("uint32_t i = 0;", *block(f"for (; i + {len(lanes)} <= {count}; i += {len(lanes)})", body)),
        *block(f"for (; i < {count}; i++)", rest),
    ]
    return _program(kernel)


def small_integers(random):
    kernel = Kernel(random, ("int16_t", "int8_t", "uint8_t"))
    pick = kernel.pick
    kernel.host.setting("count", (300, 64, 1, 37), (0, 4100))
    kernel.host.tensors("Larger(count, 8) + 64")
    setting = kernel.host.field("gain", "int32_t", "middle * 3 + 5")

    def value(depth):
        leaf = pick("v", "v", "w", "w", "0", "100", "-3", "300", setting)
        if not depth:
            return leaf
        choice = (
            f"({pick('v', 'w')} {pick('<', '>=', '==')} {pick('w', '0', '20', '-5')} ? {value(depth - 1)} : {leaf})"
        )
        return pick(choice, f"({value(depth - 1)} {pick(*'+-*')} {leaf})") if kernel.element == "int16_t" else choice

    body = ["T v = xGm.GetValue(i), w = yGm.GetValue(i);", f"yGm.SetValue(i, static_cast<T>({value(pick(1, 2, 3))}));"]
    kernel.body = loop(kernel, count_of(kernel, "count"), body, FORMS)
    return _program(kernel)


def copies(random):
    """The kernel's own flags only serve its scalar loops."""
    kernel = Kernel(random, ("float", "half"))
    host, pick = kernel.host, kernel.pick
    host.setting("count", (320, 64, 48, 640), (16,))
    host.tensors(str(ROOM), host.sharing())
    count, shift = host.field("count", "uint32_t"), pick("0", "640 * round", "8 * round")
    is_queued = kernel.chance(0.5)
    if is_queued:
        kernel.members += ("TQue<TPosition::VECIN, 1> in;", "TQue<TPosition::VECOUT, 1> out;")
    else:
        kernel.members.append("TBuf<TPosition::VECCALC> in, out;")
    depth = f"{pick(1, 2)}, " * is_queued
    kernel.set_up += (f"pipe.InitBuffer({each}, {depth}640 * sizeof(T));" for each in ("in", "out"))
    method = "AllocTensor" if is_queued else "Get"
    load = block("for (uint32_t i = 0; i < 640; i++)", [f"a.SetValue(i, xGm.GetValue({shift} + i));"])
    store = block(f"for (uint32_t i = 0; i < {count}; i++)", [f"yGm.SetValue({shift} + i, b.GetValue(i));"])
    is_load = kernel.chance(0.5)
    load = load if is_load else [*wait("V_MTE2"), f"DataCopy(a, xGm[{shift}], 640);", *wait("MTE2_V")]
    store = [*wait("V_MTE3"), f"DataCopy(yGm[{shift}], b, {count});", "PipeBarrier<PIPE_ALL>();"] if is_load else store
    handed = [
        [f"{q}.EnQue({t});", f"{t} = {q}.template DeQue<T>();"] * is_queued for q, t in (("in", "a"), ("out", "b"))
    ]
    each_round = [
        *(taken("a", "in", method), taken("b", "out", method), *load, *handed[0] * kernel.chance(0.7)),
        *(f"Adds(b, a, static_cast<T>(round), {count});", *handed[1] * kernel.chance(0.7), *store),
        *["in.FreeTensor(a);", "out.FreeTensor(b);"] * is_queued,
    ]
    kernel.body = block("for (int32_t round = 0; round < 3; round++)", each_round)
    program = kernel.program(floats="<f4" if kernel.element == "float" else "<f2")
    return replace(program, text=program.text.replace("ascend950", "ascend910b"))


KINDS = (columns, columns, gathers, gathers, parts, unrolled_stores, small_integers, copies)
