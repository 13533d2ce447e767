"""Traces a program from its `main()`, which shows the arguments and the core count of its launch."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence

from kernlint.analyzer.ascend.ir.events import Call, Region
from kernlint.analyzer.ascend.ir.kernel import Kernel, Stages
from kernlint.analyzer.ascend.ir.objects import Cell, Held, Object
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.ascend.tracing.expressions import scalar
from kernlint.analyzer.ascend.tracing.roots import trace_alone
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.skimming import integer_value
from kernlint.analyzer.cpp.types import ARITHMETIC, Type
from kernlint.analyzer.symbolic.values import Value

_CORES = re.compile(rb"<<<\s*(\w+)\s*[,>]")


class _ProgramTracer(Tracer):
    def __init__(self, unit: TranslationUnit) -> None:
        super().__init__(unit.symbols)
        self.enters_other_files, self.most_objects = True, sys.maxsize
        self.cores: dict[syntax.Node, Value] = {}

    def call(self, node: syntax.CallExpr) -> Held:
        # The parser never sees what stands between `<<<` and `>>>`.
        end = node.args[0].start if node.args else node.end
        if written := _CORES.search(node.file.code, node.callee.start, end):
            place, word = (node.file, *written.span(1)), written[1].decode()
            number = integer_value(word)
            count = syntax.Name(*place, word) if number is None else syntax.Number(*place, number, "int32_t")
            self.cores[node] = scalar(self.evaluate(count))
        return super().call(node)

    def build(
        self,
        kind: Type,
        args: syntax.Braces | None,
        variable: syntax.Variable | None = None,
        parent: Object | None = None,
    ) -> Held:
        """A plain structure that a function declares is in no outline, so its members are read here."""
        members = _local_members(args.file.code, kind.name) if args and kind.record is None else []
        if not args or not members or len(members) != len(args.items) or args.designators:
            return super().build(kind, args, variable, parent)
        made = Object("record", kind.name, kind, self.clock, constructed=True)
        for (member_type, name), item in zip(members, args.items, strict=True):
            made.fields[name] = Cell(
                name, member_type, self.coerce(self.evaluate(item), member_type, name, item), self.clock
            )
        return made


def _local_members(code: bytes, name: str) -> list[tuple[Type, str]]:
    """Empty unless the file has one structure of that name, and all its members are numbers."""
    bodies = re.findall(rb"\bstruct\s+%b\s*\{([^{}]*);\s*\}" % re.escape(name.encode()), code)
    members = [each.decode().split() for each in bodies[0].split(b";")] if len(bodies) == 1 else []
    is_plain = all(len(each) == 2 and each[0] in ARITHMETIC for each in members)
    return [(ARITHMETIC[each[0]], each[1]) for each in members] if is_plain else []


def only_launch(unit: TranslationUnit) -> tuple[Kernel, Value, Sequence[Call]] | None:
    """The kernel, its core count and the host's calls that lead to it, if the file's `main()` launches just one."""
    mains = [each for each in unit.symbols.outline.functions if each.name == "main" and each.is_definition]
    if len(mains) != 1 or mains[0].has_error or unit.file.code.count(b"<<<") != 1:
        return None
    tracer = _ProgramTracer(unit)
    unit.releases.append(tracer.release)
    _, root, _, is_complete, _ = trace_alone(tracer, mains[0])
    launches = [each for each in root.walk() if isinstance(each, Call) and each.node in tracer.cores]
    if len(launches) != 1 or not is_complete or (entry := launches[0].function) is None:
        return None
    callers = [each for each in launches[0].ancestors() if isinstance(each, Call)]
    # The loops and branches of the host are none of the kernel's.
    launches[0].parent = None
    for region in (each for each in (launches[0], *launches[0].walk()) if isinstance(each, Region)):
        region.inside = None
    kernel = Kernel(unit, entry, launches[0], None, True, Stages())
    unit.releases.append(kernel.release)
    return kernel, tracer.cores[launches[0].node], callers
