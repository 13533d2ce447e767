"""One version of a region as a C++ function that takes all its inputs from the harness."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from kernlint.analyzer.ascend.analyses.instances import Arguments, InstanceTracer, region_of
from kernlint.analyzer.ascend.ir.events import Region
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Cell, Held, Object, Ref
from kernlint.analyzer.ascend.tracing.roots import trace_alone
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import WORD, Function, Record, TemplateParameter
from kernlint.analyzer.symbolic.values import Value
from kernlint.verifier.region.errors import HarnessError
from kernlint.verifier.region.excerpt import Excerpt, Replacement, in_namespace, located, template_header

_RUNTIME = "::kl::region::"


@dataclass(frozen=True)
class Traced:
    """A region under one set of template arguments, and what each of its inputs holds as it begins."""

    kernel: Kernel
    region: Region
    inputs: Sequence[Held]


class RegionVersion:
    """`block` is a `__VEC_SCOPE__` block or the function's body. `probes` are inserted into its text."""

    def __init__(
        self, unit: TracedUnit, function: Function, block: syntax.Block, probes: Sequence[Replacement] = ()
    ) -> None:
        self.unit = unit
        self.function = function
        self.block = block
        self._readers: list[Callable[[InstanceTracer], Held]] = []
        self._locals: dict[int, str] = {}
        self._settings: list[str] = []
        self._handed_back: list[str] = []
        self._owner = unit.symbols.owner(function)
        self._excerpt: Excerpt | None = None
        self._trace({}, self._discover)
        if self._excerpt is None:
            raise HarnessError("no path through the function reaches the vector code")
        self.excerpt: Excerpt = self._excerpt
        self.excerpt.replacements.setdefault(function.file, []).extend(probes)

    def _trace(self, arguments: Arguments, on_entry: Callable[[InstanceTracer], None]) -> Kernel:
        tracer = InstanceTracer(self.unit, arguments)
        tracer.watched, tracer.on_entry = self.block, lambda: on_entry(tracer)
        return Kernel(self.unit, *trace_alone(tracer, self.function))

    def traced(self, arguments: Arguments) -> Traced:
        inputs: list[Held] = []

        def read(tracer: InstanceTracer) -> None:
            inputs[:] = (reader(tracer) for reader in self._readers)

        kernel = self._trace(arguments, read)
        region = region_of(kernel, self.block)
        if region is None:
            raise HarnessError("the vector code is not reached under the same template arguments")
        return Traced(kernel, region, inputs)

    def _discover(self, tracer: InstanceTracer) -> None:
        if self._excerpt is not None:
            return
        function, this = self.function, tracer.frame.this
        classes: list[Record] = [each.record for each in this.classes] if this else []
        self._excerpt = excerpt = Excerpt(
            self.unit, classes, lambda method: self._cut_fields(tracer, method.body.block)
        )
        self._cut_fields(tracer, self.block)
        if function.template and (header := template_header(function.node)):
            excerpt.need(function.file, *header, function.namespace)
        self._need(tracer, self.block)
        for member in excerpt.data_members:
            if this is not None and _is_supported(tracer.member(this, member.name).value):
                slot = self._slot(lambda each, name=member.name: each.member(each.frame.this, name).value)  # type: ignore[misc]
                self._settings.append(f"{_RUNTIME}Set(this->{member.name}, {slot});")

    def _slot(self, reader: Callable[[InstanceTracer], Held]) -> int:
        self._readers.append(reader)
        return len(self._readers) - 1

    def _cut_fields(self, tracer: InstanceTracer, block: syntax.Block) -> None:
        """Makes each field such as `tiling->rows` an input, so that the harness needs no tiling structure."""
        assert self._excerpt is not None
        declared = {node.name for node in block.walk() if isinstance(node, syntax.Variable)}
        for node in _field_accesses(block):
            root: syntax.Node = node
            while isinstance(root, syntax.Member | syntax.Index):
                root = root.base
            if not isinstance(root, syntax.Name) or root.name in declared or node.base.text == "this":
                continue
            held = tracer.evaluate(node)
            if isinstance(held, Value | Ref):
                slot = self._slot(lambda each, node=node: each.evaluate(node))  # type: ignore[misc]
                replacement = (node.start, node.end, f"{_RUNTIME}Get<{_type_of(held)}>({slot})")
                self._excerpt.replacements.setdefault(node.file, []).append(replacement)

    def _need(self, tracer: InstanceTracer, node: syntax.Node) -> None:
        """Declare the function's variables that a piece of it uses, and keep what it names from outside."""
        assert self._excerpt is not None
        function, file = self.function, node.file
        local = {variable.name for variable in (*function.parameters, *function.body.locals)}
        self._excerpt.need(file, node.start, node.end, function.namespace, local)
        cut = self._excerpt.replacements.get(file, ())
        for match in WORD.finditer(file.code, node.start, node.end):
            name = match.group().decode()
            if name not in tracer.frame.names or any(first <= match.start() < last for first, last, _ in cut):
                continue
            meaning = tracer.frame.names[name]
            variable = meaning.declaration if isinstance(meaning, Cell) else None
            if variable is None or b"constexpr" in variable.head or variable.static:
                self._copy_definition(tracer, name)
            elif isinstance(meaning, Cell) and variable.start not in self._locals and _is_supported(meaning.value):
                self._declare_input(tracer, name, variable, meaning.value)

    def _copy_definition(self, tracer: InstanceTracer, name: str) -> None:
        """A local constant or alias."""
        for node in self.function.body.block.walk():
            names = [each.name for each in node.variables] if isinstance(node, syntax.Declaration) else []
            defines = name in names or (isinstance(node, syntax.Alias) and node.name == name)
            if defines and node.end <= self.block.start and node.start not in self._locals and self._is_in_scope(node):
                self._locals[node.start] = located(node.file, node.start, node.end)
                self._need(tracer, node)

    def _is_in_scope(self, statement: syntax.Node) -> bool:
        blocks = (node for node in self.function.body.block.walk() if isinstance(node, syntax.Block))
        return any(statement in block.statements and block.span.contains(self.block.span) for block in blocks)

    def _declare_input(self, tracer: InstanceTracer, name: str, variable: syntax.Variable, held: Held) -> None:
        written = variable.type
        kind = _type_of(held) if written.name == "auto" else written.text + "*" * written.pointer
        slot = self._slot(lambda each: each.variable(syntax.Name(variable.file, 0, 0, name)).value)
        self._locals[variable.start] = f"{kind} {name}; {_RUNTIME}Set({name}, {slot});\n"
        self._need(tracer, written)
        if isinstance(held, Ref) and written.name == "auto" and variable.value is not None:
            for cast in (node for node in variable.value.walk() if isinstance(node, syntax.Cast)):
                self._need(tracer, cast.type)
        if variable in self.function.parameters and written.reference and not written.const:
            self._handed_back.append(f"{_RUNTIME}HandBack({name});")

    def text(self, namespace: str, instances: dict[int, Arguments]) -> str:
        """Defines `namespace::Instance<number>` for each set of template arguments."""
        function, owner, block = self.function, self._owner, self.block
        header = template_header(function.node) if function.template else None
        renamed = zip(function.owner_args, owner.template if owner else (), strict=False)
        aliases = [
            f"using {new} = {old.name};" if old.type is None else f"constexpr auto {new} = {old.name};"
            for new, old in renamed
            if new != old.name
        ]
        body = located(block.file, block.start, block.end, self.excerpt.replacements.get(block.file, ()))
        run = "\n".join(
            [
                located(function.file, *header) if header else "",
                "void KlRun(int kl_case) {",
                *aliases,
                *(self._locals[start] for start in sorted(self._locals)),
                *self._settings,
                f"{{ {_RUNTIME}Timed kl_timed(kl_case); __VEC_SCOPE__{body}}}",
                *self._handed_back,
                "}\n",
            ]
        )
        scope = owner.namespace if owner else function.namespace
        calls = [] if owner else [run]
        for number, arguments in instances.items():
            receiver = f"{owner.name}{_listed(owner.template, arguments)}()." if owner else ""
            call = f"{receiver}KlRun{_listed(function.template, arguments)}(kl_case);"
            calls.append(f'\n#line 1 "/{namespace}-{number}"\nvoid KlInstance{number}(int kl_case) {{ {call} }}\n')
        return in_namespace([namespace], self.excerpt.text(run) + in_namespace(scope, "".join(calls)))

    def entry(self, namespace: str, number: int) -> str:
        scope = self._owner.namespace if self._owner else self.function.namespace
        return "::".join([namespace, *scope, f"KlInstance{number}"])


def _field_accesses(block: syntax.Block) -> Iterator[syntax.Member]:
    """The member accesses such as `a.b->c` that are not method calls, each at its full length."""
    methods = {node.callee for node in block.walk() if isinstance(node, syntax.CallExpr)}
    done = 0
    for node in block.walk():
        if isinstance(node, syntax.Member) and node not in methods and node.start >= done:
            done = node.end
            yield node


def _is_supported(held: Held) -> bool:
    if isinstance(held, Object):
        return held.kind in ("register", "mask", "unalign")
    return isinstance(held, Value) or held.memory.space != "gm"


def _type_of(held: Held) -> str:
    if isinstance(held, Ref):
        return f"{held.element}*" if held.is_pointer else f"::AscendC::LocalTensor<{held.element}>"
    return str(held.type or "int64_t") if isinstance(held, Value) else f"::AscendC::Reg::{held.type}"


def _listed(parameters: Sequence[TemplateParameter], arguments: Arguments) -> str:
    """A template's argument list. A parameter that the region does not depend on gets an arbitrary value."""
    texts = []
    for parameter in parameters:
        chosen, kind = arguments.get(parameter.name), parameter.type
        if kind is None:
            texts.append(str(chosen or "float"))
        elif kind.reference:
            texts.append(parameter.default.text if parameter.default else "::AscendC::Reg::RegTraitNumOne")
        else:
            typed = kind.name != "auto" and all(kind.name != other.name for other in parameters)
            texts.append(f"static_cast<{kind.text}>({chosen or 0})" if typed else str(chosen or 0))
    return f"<{', '.join(texts)}>" if texts else ""
