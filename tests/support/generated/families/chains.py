"""Kernels with a chain of tensor calls that hand their results on through UB."""

from support.generated.kernel import Kernel, block, taken, wait

_TWISTS = (
    "read later", "read later", "carried", "other count", "shifted", "slices", "one tensor twice", "changing scalar",
    "longer reader", "scratch queue", "scratch queue", "fetched again", "helper with a branch",
)  # fmt: skip
_SCRATCH = ("p", "q")


def generate(random):
    kernel = Kernel(random, ("float", "float", "float", "half", "int32_t"))
    host, twist = kernel.host, kernel.twist(0.5, *_TWISTS)
    host.setting("n", (1000, 64, 131, 7, 512), (0, 1, 65))
    host.let("room", "RoundUp(n, 128) + 256")
    host.tensors("room")
    host.field("length", kernel.pick("uint32_t", "int32_t", "int64_t"), "n")
    lines = _declarations(kernel, twist)
    steps = _Steps(kernel, twist)
    chain = steps.chain()
    if twist == "one tensor twice":
        tensors = ", ".join(f"LocalTensor<T> {name}" for name in ("a", "b", *_SCRATCH))
        kernel.function(f"__aicore__ inline void Steps({tensors}, uint32_t n)", chain, kernel.chance(0.5))
        chain = [f"Steps({kernel.pick('a, a, p, q', 'a, b, p, p', 'b, b, p, q', 'a, b, a, q')}, n);"]
        chain += ("Muls(a[n / 64 * 64 + 64], b, (T)2, 8);", *block("if (n > 1)", ["Steps(a, b, p, q, n);"]))
    elif twist == "helper with a branch":
        last = random.randrange(2, len(steps.parts))
        parameters = [*(f"LocalTensor<T> {name}" for name in ("a", "b", *_SCRATCH)), "uint32_t n"]
        parameters += ("LocalTensor<uint8_t> bits", "LocalTensor<float> wide")
        branch = block("if (n > 100)", [f"Muls({kernel.pick('a', *_SCRATCH)}, a, (T)2, n);"])
        chain = [
            *kernel.stage("First", parameters, [*_joined(steps.parts[:last]), *branch]),
            *_joined(steps.parts[last:]),
        ]
    elif not twist and kernel.has_methods and kernel.chance(0.6):
        first, last = sorted(random.sample(range(len(steps.parts) + 1), 2))
        parameters = [*(f"LocalTensor<T> {name}" for name in ("a", "b", *_SCRATCH)), "uint32_t n"]
        parameters += ("LocalTensor<uint8_t> bits", "LocalTensor<float> wide")
        middle = kernel.stage("Middle", parameters, _joined(steps.parts[first:last]))
        chain = [*_joined(steps.parts[:first]), *middle, *_joined(steps.parts[last:])]
    if twist == "carried" or kernel.chance(0.3):
        chain = block("for (int pass = 0; pass < 3; pass++)", chain)
    if twist in ("read later", "longer reader"):
        again = [f"Duplicate({kernel.pick(*_SCRATCH)}, (T)1, n / 2);"] * (twist == "longer reader")
        chain += block("if (n > 2)", [*again, f"Add(b, b, {kernel.pick('a', *_SCRATCH)}, n);"])
    if twist == "fetched again":
        chain += block("if (n > 2)", [taken("again", kernel.pick("first", "second"), "Get"), "Add(b, b, again, n);"])
    if twist == "scratch queue":
        chain.append("spare.FreeTensor(q);")
    kernel.work_in_ub("room", [*lines, *chain])
    return kernel.program()


def _joined(parts):
    return [line for part in parts for line in part]


def _declarations(kernel, twist):
    names = ("first", "second", "flags", "floats")
    kernel.members.append(f"TBuf<TPosition::VECCALC> {', '.join(names)};")
    kernel.set_up += (f"pipe.InitBuffer({name}, 2 * $room * sizeof(float));" for name in names)
    lines = ["const uint32_t n = $length;", taken("p", "first", "Get"), taken("q", "second", "Get")]
    lines += ("LocalTensor<uint8_t> bits = flags.Get<uint8_t>();", "LocalTensor<float> wide = floats.Get<float>();")
    if twist in ("slices", "shifted"):
        kernel.host.setting("blocks", (70, 0, 1, 4))
        kernel.host.field("gap", "uint32_t", "Smaller(blocks * 16, 128) + (blocks > 8) * RoundUp(n, 128)")
    if twist == "slices":
        lines[2] = f"LocalTensor<T> q = p[{kernel.pick('$gap', '$room', '(n + 15) / 16 * 16')}];"
    if twist == "scratch queue":
        kernel.members.append(f"TQue<TPosition::{kernel.pick('VECCALC', 'VECIN', 'VECOUT')}, 1> spare;")
        kernel.set_up.append("pipe.InitBuffer(spare, 1, $room * sizeof(T));")
        lines[2] = taken("q", "spare")
    if twist == "other count":
        kernel.host.setting("fewer", (0, -8, 1, 8))
        given = kernel.host.field("other", "uint32_t", "Larger(n - fewer, 0)")
        lines.append(f"const uint32_t m = {kernel.pick(given, '(n + 63) / 64 * 64', 'n / 8 * 8')};")
    if twist == "changing scalar":
        lines.append("float factor = 2;")
    if twist and twist != "scratch queue":
        lines += block("if (n > 0)", [f"Duplicate({name}, (T)4, n + 128);" for name in _SCRATCH])
    return lines


class _Steps:
    """Each part takes the last one's result, which `_at` holds."""

    def __init__(self, kernel, twist):
        self._kernel, self._twist, self._at = kernel, twist, "a"
        self._defined = ["a", "b", *(_SCRATCH if twist == "carried" else ())]
        self.parts = []

    def chain(self):
        kernel, is_alone = self._kernel, self._twist == "one tensor twice"
        kinds = [self._arithmetic] * 4 + [self._fill] + [self._selection, self._conversion] * (not is_alone)
        makers = [kernel.pick(*kinds) for _ in range(kernel.random.randint(3, 6))]
        if kernel.element == "float" and not is_alone and kernel.chance(0.4):
            makers.insert(0, self._reduction)
        if self._twist in ("other count", "shifted", "changing scalar"):
            makers.insert(kernel.random.randrange(1, len(makers)), self._hazard)
        for make in makers:
            between = kernel.pick([], [], [], ["PipeBarrier<PIPE_V>();"], ["// a step"], ["PipeBarrier<PIPE_ALL>();"])
            self.parts.append([*between, *make()])
        self.parts.append([f"{kernel.pick('Add', 'Sub', 'Max')}(b, {self._at}, {self._other()}, n);"])
        return _joined(self.parts)

    def _other(self):
        return self._kernel.pick(*self._defined)

    def _next(self):
        """The last result, and where the next one goes."""
        source, self._at = self._at, self._kernel.pick(*_SCRATCH, *_SCRATCH, "a", "b")
        self._defined.append(self._at)
        return source, self._at

    def _arithmetic(self):
        kernel, other = self._kernel, self._other()
        is_float, was_defined = kernel.element != "int32_t", list(self._defined)
        source, target = self._next()
        scalar = kernel.pick("(T)3", "(T)-2", "static_cast<T>(5)", "(T)(float)(int32_t)(n % 5)")
        forms = [
            f"{kernel.pick('Add', 'Sub', 'Mul', 'Max', 'Min')}({target}, {source}, {other}, n);",
            f"{kernel.pick('Adds', 'Muls', 'Maxs', 'Mins', 'Subs')}({target}, {source}, {scalar}, n);",
            f"{kernel.pick('Abs', 'Relu', 'Neg')}({target}, {source}, n);",
        ]
        if is_float:
            forms += (f"Div({target}, {other}, {source}, n);", f"LeakyRelu({target}, {source}, (T)0.25f, n);")
            forms.append(f"{kernel.pick('Reciprocal', 'Floor', 'Round')}({target}, {source}, n);")
        if is_float and target in was_defined:
            forms += (f"Axpy({target}, {source}, {scalar}, n);", f"MulAddDst({target}, {source}, {other}, n);")
        if not is_float:
            forms += (f"ShiftRight({target}, {source}, 1, n);", f"And({target}, {source}, {other}, n);")
        return [kernel.pick(*forms)]

    def _fill(self):
        filled = next(each for each in _SCRATCH if each != self._at)
        self._defined.append(filled)
        source, target = self._next()
        return [f"Duplicate({filled}, (T)7, n);", f"Sub({target}, {filled}, {source}, n);"]

    def _selection(self):
        kernel, other = self._kernel, self._other()
        source, target = self._next()
        mode = f"CMPMODE::{kernel.pick('LT', 'GE', 'EQ', 'NE')}"
        second, way = kernel.pick((other, "TENSOR"), ("(T)9", "SCALAR"))
        return [
            kernel.pick(f"Compare(bits, {source}, {other}, {mode}, n);", f"Compares(bits, {source}, (T)1, {mode}, n);"),
            f"Select({target}, bits, {source}, {second}, SELMODE::VSEL_TENSOR_{way}_MODE, n);",
        ]

    def _conversion(self):
        kernel = self._kernel
        source, target = self._next()
        mode = f"RoundMode::CAST_{kernel.pick('RINT', 'FLOOR', 'TRUNC')}"
        if kernel.element != "float":
            return [
                f"Cast(wide, {source}, RoundMode::CAST_NONE, n);",
                "Muls(wide, wide, 0.3f, n);",
                f"Cast({target}, wide, {mode}, n);",
            ]
        narrow = f"wide.ReinterpretCast<{kernel.pick('half', 'bfloat16_t', 'int16_t')}>()"
        return [f"Cast({narrow}, {source}, {mode}, n);", f"Cast({target}, {narrow}, RoundMode::CAST_NONE, n);"]

    def _reduction(self):
        """Of the input, whose sum has the same bits in any order."""
        kernel = self._kernel
        lines = ["Adds(q, a, 1.0f, n);", f"Reduce{kernel.pick('Sum', 'Max', 'Min')}(wide, q, p, n);"]
        self._defined = ["a", "b", "q"]
        lines += ["Muls(wide, wide, 0.5f, 1);"] * kernel.chance(0.3)
        if kernel.chance(0.5):
            lines += ("Duplicate(p, wide, n);", "Sub(p, q, p, n);")
        else:
            scalar = kernel.pick("whole", "-whole", "2.0f / whole", "whole * 0.25f + 1")
            lines += (*wait("V_S"), "float whole = wide.GetValue(0);", *wait("S_V"), f"Muls(p, q, {scalar}, n);")
        self._at = "p"
        return lines

    def _hazard(self):
        other = self._other()
        source, target = self._next()
        if self._twist == "other count":
            return [f"Adds({target}, {source}, (T)1, m);"]
        if self._twist == "shifted":
            return [f"Add({target}, {source}, {other}[$gap % 256], n);"]
        return [f"Muls({source}, {source}, (T)factor, n);", "factor += 1;", f"Adds({target}, {source}, (T)factor, n);"]
