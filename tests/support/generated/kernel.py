"""Spells one kernel as a function, a class or a class template, and joins it to its host.

Families write `T` for the element type, `$name` for a tiling field, and no indentation.
"""

import re

from support.generated.host import Host, Program

SIZES = {"float": 4, "int32_t": 4, "half": 2, "int16_t": 2, "int8_t": 1, "uint8_t": 1}
HEAD = """// kernlint: target=ascend950
#include "kernel_operator.h"
#include "host.h"
using namespace AscendC;
"""


class Kernel:
    def __init__(self, random, elements=("float", "float", "half", "int32_t")):
        self.random = random
        self.host = Host(random)
        self.element = random.choice(elements)
        self.form = random.choice(("function", "class", "template"))
        self.takes_structure = random.random() < 0.5
        self.has_methods = self.form != "function" and random.random() < 0.6
        self.functions = []
        """What stands before the kernel."""
        self.members = ["TPipe pipe;", "GlobalTensor<T> xGm, yGm;"]
        self.set_up = ["xGm.SetGlobalBuffer((__gm__ T*)x);", "yGm.SetGlobalBuffer((__gm__ T*)y);"]
        self.body = []
        self._methods = []
        self._twist = ""

    @property
    def size(self):
        return SIZES[self.element]

    def chance(self, share):
        return self.random.random() < share

    def pick(self, *choices):
        return self.random.choice(choices)

    def twist(self, share, *choices):
        """One of the things that make a rewrite hazardous, or mostly none."""
        self._twist = self.pick(*choices) if self.chance(share) else ""
        return self._twist

    def stage(self, name, parameters, lines):
        """The lines themselves, or a call of a method that holds them."""
        if not self.has_methods:
            return lines
        used = [each for each in parameters if re.search(rf"\b{each.split()[-1]}\b", "\n".join(lines))]
        self._methods += _function(f"__aicore__ inline void {name}({', '.join(used)})", lines)
        return [f"{name}({', '.join(each.split()[-1] for each in used)});"]

    def copy(self, to, source, count, padded):
        if not padded:
            return f"DataCopy({to}, {source}, {count});"
        padding = ", DataCopyPadExtParams<T>{false, 0, 0, 0}" * ("Gm" not in to)
        extent = f"DataCopyExtParams{{1, static_cast<uint32_t>({count} * sizeof(T)), 0, 0, 0}}"
        return f"DataCopyPad({to}, {source}, {extent}{padding});"

    def work_in_ub(self, size, lines):
        """Makes the body load all of `x` into `a` and `y` into `b`, run `lines`, and store `b`."""
        room = self.host.field("room", "uint32_t", size)
        self.members += ("TQue<TPosition::VECIN, 1> in;", "TBuf<TPosition::VECCALC> out;")
        self.set_up += (f"pipe.InitBuffer(in, 1, {room} * sizeof(T));", f"pipe.InitBuffer(out, {room} * sizeof(T));")
        self.body = [
            *(taken("a", "in"), taken("b", "out", "Get"), f"DataCopy(b, yGm, {room});", "PipeBarrier<PIPE_ALL>();"),
            *(f"DataCopy(a, xGm, {room});", "in.EnQue(a);", "a = in.template DeQue<T>();"),
            *("auto* src = (__ubuf__ T*)a.GetPhyAddr();", "auto* dst = (__ubuf__ T*)b.GetPhyAddr();"),
            *lines,
            *("PipeBarrier<PIPE_ALL>();", f"DataCopy(yGm, b, {room});", "in.FreeTensor(a);"),
        ]

    def program(self, **traits):
        fields = self.host.fields
        structure = ["struct Plan {", *(f"{kind} {name};" for name, (kind, _) in fields.items()), "};"]
        arguments = ["plan"] if self.takes_structure else [f"plan.{name}" for name in fields]
        parts = (
            _indented(structure),
            "\n".join(self.functions),
            _indented(self._device_code()),
            self._typed(_indented(self.host.main(arguments))),
        )
        return Program("\n".join([HEAD, *filter(None, parts)]), self.host.launches(), self._twist, **traits)

    def function(self, head, lines, is_template=False):
        text = _indented(_function(head, lines))
        self.functions.append(f"template <typename T>\n{text}" if is_template else self._typed(text))

    def _typed(self, text):
        return re.sub(r"\bT\b", self.element, text).replace(".template ", ".")

    def _device_code(self):
        fields = self.host.fields
        scalars = ["Plan plan"] if self.takes_structure else [f"{kind} {name}" for name, (kind, _) in fields.items()]
        parameters = [*(f"GM_ADDR {name}" for name in self.host.addresses), *scalars]
        entry = f"__global__ __aicore__ __vector__ void Kernel({', '.join(parameters)})"
        given = r"plan.\1" if self.takes_structure else r"\1"
        if self.form == "function":
            lines = _function(entry, [*self.members, *self.set_up, *self.body])
            return [self._typed(re.sub(r"\$(\w+)", given, line)) for line in lines]
        kept = [re.sub(r"\$(\w+)", given, f"{name}_ = ${name};") for name in fields]
        lines = [
            *("class Op {", "public:"),
            *_function(f"__aicore__ inline void Init({', '.join(parameters)})", [*kept, *self.set_up]),
            *_function("__aicore__ inline void Process()", self.body),
            *("private:", *self._methods, *self.members),
            *(f"{kind} {name}_;" for name, (kind, _) in fields.items()),
            *("};", ""),
        ]
        lines = [re.sub(r"\$(\w+)", r"\1_", line) for line in lines]
        is_template = self.form == "template"
        start = f"op.Init({', '.join(each.split()[-1] for each in parameters)});"
        run = _function(entry, [f"Op<{self.element}> op;" if is_template else "Op op;", start, "op.Process();"])
        return ["template <typename T>", *lines, *run] if is_template else [*map(self._typed, lines), *run]


def taken(name, buffer, method="AllocTensor"):
    return f"LocalTensor<T> {name} = {buffer}.template {method}<T>();"


def wait(event):
    return [f"SetFlag<HardEvent::{event}>(EVENT_ID7);", f"WaitFlag<HardEvent::{event}>(EVENT_ID7);"]


def block(head, lines):
    return [f"{head} {{", *lines, "}"]


def _function(head, lines):
    return [head, "{", *lines, "}"]


def _indented(lines):
    depth, text = 0, ""
    for line in lines:
        depth -= line.startswith("}")
        text += ("    " * (depth - line.endswith(":")) + line).rstrip() + "\n"
        depth += line.endswith("{")
    return text
