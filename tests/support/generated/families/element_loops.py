"""Scalar loops over the elements of UB or GM: random expressions, conditions, fills, sums and extrema."""

from dataclasses import replace

from support.generated.families import element_shapes, element_strides
from support.generated.kernel import Kernel, block, taken, wait
from support.generated.loops import count_of, loop

ROOM = 704
FORMS = ("up", "up", "up", "while", "from one", "unequal", "range")
TWISTS = ("shifted", "same tensor", "read again", "offset", "fixed element", "last value", "scalar store", "from 1")


def generate(random):
    kernel = Kernel(random, ("float", "float", "float", "half", "int32_t"))
    if kernel.chance(0.3):
        return kernel.pick(element_shapes.unrolled, element_shapes.copied, element_shapes.swapped)(random)
    if kernel.chance(0.45):
        return kernel.pick(*element_strides.KINDS)(random)
    host, in_gm = kernel.host, kernel.chance(0.35)
    twist = kernel.twist(0.35, *TWISTS)
    host.setting("count", (300, 64, 1, 37, 257, 640), (0, -3, *((4096, 4097, 9000) if in_gm else ())))
    host.setting("shift", (0, 8, 16, 3), (1, 32))
    host.setting("mode", (0, 1))
    host.tensors(f"Larger(count, {ROOM}) + 64", host.sharing() if in_gm else "")
    # Zeros and quotients by them give -0, infinities and NaN.
    body = _Body(kernel, twist, *(("xGm", "yGm") if in_gm else ("a", "b")))
    forms = [each for each in FORMS if each != "while" or "continue;" not in body.lines]
    lines = loop(kernel, count_of(kernel, "count"), body.lines, forms)
    if twist == "from 1":
        lines = [line.replace(" i = 0; i < ", " i = 1; i < ") for line in lines]
    lines = [*body.before, *lines, *body.after]
    kernel.body = lines if in_gm else _in_ub(kernel, lines, twist)
    program = kernel.program(floats={"float": "<f4", "half": "<f2"}.get(kernel.element, ""))
    return replace(
        program, text=program.text.replace("ascend950", kernel.pick("ascend910b", "ascend910b", "ascend950"))
    )


def _in_ub(kernel, lines, twist):
    kernel.members += ("TQue<TPosition::VECIN, 1> in;", "TBuf<TPosition::VECCALC> out;")
    kernel.set_up += (
        f"pipe.InitBuffer({each} {ROOM + kernel.pick(0, 16)} * sizeof(T));" for each in ("in, 1,", "out,")
    )
    again = ["PipeBarrier<PIPE_ALL>();", f"DataCopy(xGm, a, {ROOM});", "PipeBarrier<PIPE_ALL>();"]
    return [
        *(taken("a", "in"), taken("b", "out", "Get"), f"DataCopy(b, yGm, {ROOM});", f"DataCopy(a, xGm, {ROOM});"),
        *("in.EnQue(a);", "a = in.template DeQue<T>();", *lines),
        *kernel.pick(["PipeBarrier<PIPE_ALL>();"], wait("V_MTE3"), wait("S_MTE3")),
        *(f"DataCopy(yGm, b, {ROOM});", *again * (twist == "read again")),
        "in.FreeTensor(a);",
    ]


class _Body:
    def __init__(self, kernel, twist, source, target):
        self.kernel, self.before, self.after = kernel, [], []
        self.kind = "int32_t" if kernel.element == "int32_t" else "float"
        shift = kernel.host.field("shift", "uint32_t")
        if twist == "same tensor":
            self.before.append(f"auto alias = {source}[{kernel.pick('0', shift)}];")
            target = "alias"
            self.after += [f"{'yGm' if source == 'xGm' else 'b'}.SetValue(640, {source}.GetValue(40));"]
        index = f"{shift} + i" if twist == "offset" else "i"
        other = {"shifted": f"{shift} + i", "fixed element": "5"}.get(twist, index)
        self.lines = [f"{self.kind} v = {self._read(source, index)};"]
        self.leaves = ["v", "v", self._read(target, other), self._number(), self._number(), self._setting()]
        shape = kernel.pick("store", "store", "store", "branches", "skipping", "update", "two", "sum", "extremum")
        getattr(self, f"_{shape}")(source, target, index)
        if twist == "last value":
            self.before.append(f"{self.kind} last = 0;")
            self.lines.append("last = v;")
            self.after.append(self._write(target, "650", "last"))
        if twist == "scalar store":
            self.before.append(self._write(source, "2", self._number()))
            self.after.append(self._write(target, "1", self._read(target, "0")))

    def _read(self, tensor, index):
        text = self.kernel.pick(f"{tensor}.GetValue({index})", f"{tensor}.GetValue({index})", f"{tensor}({index})")
        return f"static_cast<float>({text})" if self.kernel.element == "half" else text

    def _write(self, tensor, index, value):
        value = f"static_cast<T>({value})"
        return f"{tensor}({index}) = {value};" if self.kernel.chance(0.2) else f"{tensor}.SetValue({index}, {value});"

    def _number(self):
        number = self.kernel.pick(0, 0, 1, 2, -3, 6, 50)
        return f"({number})" if self.kind != "float" else f"({number}{self.kernel.pick('.0f', '.0f', '.25f')})"

    def _setting(self):
        return self.kernel.host.field("gain", self.kind, "middle / 50")

    def _test(self, depth=1):
        pick = self.kernel.pick
        if depth and self.kernel.chance(0.25):
            return pick("!({})", "{} && {}", "{} || {}").format(f"({self._test(0)})", f"({self._test(0)})")
        if self.kernel.chance(0.12):
            return f"{self.kernel.host.field('mode', 'uint32_t')} == 1"
        left = pick("v", "v", f"v {pick('*', '/' if self.kind == 'float' else '-')} {pick(*self.leaves)}")
        return f"{left} {pick('<', '>', '<=', '>=', '==', '!=')} {pick(*self.leaves[2:])}"

    def _value(self, depth=3):
        pick = self.kernel.pick
        if not depth or self.kernel.chance(0.15):
            return pick(*self.leaves)
        left, right, limit = self._value(depth - 1), self._value(depth - 1), pick(*self.leaves[2:])
        forms = [f"{left} {op} {right}" for op in "+-*"] + [f"-{left}", f"{self._test()} ? {left} : {right}"]
        forms += (f"{left} {pick('<', '>', '>=')} {limit} ? {pick(f'{left} : {limit}', f'{limit} : {left}')}",)
        forms += (
            f"{left} {pick('<', '>', '<=')} 0 ? {pick(f'{left} : {left} * {limit}', f'{left} * {limit} : {left}')}",
        )
        if self.kind == "float":
            forms += (
                f"{left} / {right}",
                f"Std::{pick('abs', 'sqrt')}({left})",
                f"Std::{pick('max', 'min')}({left}, {right})",
            )
        return f"({pick(*forms)})"

    def _store(self, source, target, index):
        self.lines.append(self._write(target, index, self._value()))

    def _branches(self, source, target, index):
        self.lines += block(f"if ({self._test()})", [self._write(target, index, self._value(2))])
        if self.kernel.chance(0.7):
            self.lines += block("else", [self._write(target, index, self._value(1))])

    def _skipping(self, source, target, index):
        self.lines += block(f"if ({self._test()})", [self._write(target, index, self._value(1)), "continue;"])
        self.lines.append(self._write(target, index, self._value(1)))

    def _update(self, source, target, index):
        self.lines += (f"v *= {self._value(1)};", f"if ({self._test()}) v = {self._value(1)};")
        self.lines.append(self._write(self.kernel.pick(source, target), index, "v"))

    def _two(self, source, target, index):
        self.lines += (self._write(each, index, self._value(self.kernel.pick(0, 2))) for each in (source, target))

    def _sum(self, source, target, index):
        """Of whole numbers, so that the order changes nothing."""
        self.before.append(f"{self.kind} total = 0;")
        term = self.kernel.pick("v", "v + v", self.leaves[2])
        self.lines.append(
            self.kernel.pick("", f"if ({self._test()}) ") + f"total {self.kernel.pick('+', '-')}= {term};"
        )
        self.after.append(self._write(target, "660", "total"))
        if self.kernel.chance(0.4):
            self.lines.append(self._write(self.kernel.pick(source, target), index, self.kernel.pick(term, "v + v")))

    def _extremum(self, source, target, index):
        self.before.append(f"{self.kind} best = {self._number()};")
        test = self.kernel.pick("w {} best", "best {} w").format(self.kernel.pick("<", ">", "<=", ">="))
        update = self.kernel.pick(f"if ({test}) best = w;", f"best = {test} ? best : w;")
        self.lines += (f"{self.kind} w = v * {self._value(1)};", update)
        self.after.append(self._write(target, "660", "best"))
