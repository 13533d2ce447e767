"""Scalar loops that depend on the code around them: unrolled sums, needless copies, and swapped tensors."""

from support.generated.kernel import Kernel, block, taken, wait

ROOM = 704


def _kernel(random):
    kernel = Kernel(random, ("float",))
    kernel.host.setting("count", (300, 64, 1, 37, 258, 640), (0, 2, 3))
    kernel.host.tensors(str(ROOM))
    return kernel, kernel.host.field("count", kernel.pick("uint32_t", "int32_t"))


def unrolled(random):
    """Of whole numbers, so that the order changes nothing."""
    kernel, count = _kernel(random)
    twist = kernel.twist(0.5, "other term", "gap", "overrun", "side effect", "storing rest", "counter read later")
    step, index = kernel.pick(2, 4, 8), kernel.pick("uint32_t", "int32_t", "int64_t")
    term = kernel.pick("xGm.GetValue({0})", "xGm.GetValue({0}) * 2.0f", "(xGm.GetValue({0}) - yGm.GetValue({0}))")
    terms = [term.format(f"i + {each + (twist == 'gap' and each > 0)}") for each in range(step)]
    terms[-1] += " * 3.0f" * (twist == "other term")
    body = kernel.pick([f"sum += {each};" for each in terms], [f"sum += {' + '.join(terms)};"])
    body += ["last = xGm.GetValue(i);"] * (twist == "side effect")
    tests = (f"i + {step - 1} < {count}", f"i + {step} <= {count}", f"i < {count} / {step} * {step}")
    test = f"i < {count}" if twist == "overrun" else kernel.pick(*tests)
    rest = [f"sum += {term.format('i')};", *["yGm.SetValue(i, 1.0f);"] * (twist == "storing rest")]
    kernel.body = [
        *("float sum = 0, last = 0;", f"{index} i = 0;", *block(f"for (; {test}; i += {step})", body)),
        *block(f"for (; i < {count}; i++)", rest),
        f"yGm.SetValue(700, sum + last{' + (float)i' * (twist == 'counter read later')});",
    ]
    return kernel.program(floats="<f4")


def copied(random):
    kernel, count = _kernel(random)
    twist = kernel.twist(0.6, "longer reader", "source read later", "other name", "first pass only", "freed early")
    kernel.members += ("TQue<TPosition::VECIN, 1> in;", "TBuf<TPosition::VECCALC> out, spare;")
    kernel.set_up += (f"pipe.InitBuffer({each} {ROOM} * sizeof(T));" for each in ("in, 1,", "out,", "spare,"))
    copy = block(f"for (int32_t i = 0; i < {count}; i++)", ["w.SetValue(i, a.GetValue(i));"])
    name = "spare.template Get<T>()" if twist == "other name" else "w"
    length = ROOM if twist == "longer reader" else count
    uses = [*[f"Muls(w, w, 2.0f, {count});"] * kernel.chance(0.5), f"Add(b, b, {name}, {length});"]
    uses += [f"Sub(b, b, a, {count});"] * (twist == "source read later")
    uses, free = block(f"if ({count} > 0)", [*wait("S_V"), *uses]), ["in.FreeTensor(a);"]
    each_pass = [
        *(taken("a", "in"), f"DataCopy(a, xGm[8 * pass], {ROOM - 16});", "in.EnQue(a);"),
        *("a = in.template DeQue<T>();", *wait("MTE2_S"), *wait("V_S"), taken("w", "spare", "Get")),
        *(block("if (pass == 0)", copy) if twist == "first pass only" else copy),
        *(free + uses if twist == "freed early" else uses + free),
    ]
    kernel.body = [
        *(
            taken("b", "out", "Get"),
            f"Duplicate(b, 0.0f, {ROOM});",
            f"Duplicate(spare.template Get<T>(), 5.0f, {ROOM});",
        ),
        *block("for (uint32_t pass = 0; pass < 3; pass++)", each_pass),
        *(*wait("V_MTE3"), f"DataCopy(yGm, b, {ROOM});"),
    ]
    return kernel.program(floats="<f4")


def swapped(random):
    kernel, count = _kernel(random)
    shift = kernel.pick(3, 4) if kernel.twist(0.4, "off a block") else kernel.pick(0, 8, 16)
    each_pass = [
        *block(f"for (int32_t i = 0; i < {count}; i++)", ["sum += now.GetValue(i);"]),
        *("LocalTensor<T> held = now;", "now = next;", "next = held;"),
    ]
    lines = [*wait("MTE2_S"), "float sum = 0;", "LocalTensor<T> now = a;", f"LocalTensor<T> next = b[{shift}];"]
    lines += (*block("for (uint32_t pass = 0; pass < 3; pass++)", each_pass), "b.SetValue(700, sum);")
    kernel.work_in_ub(str(ROOM), lines)
    return kernel.program(floats="<f4")
