"""Drafts a `[[launch]]` table from a kernel's signature, for a kernel with no host code that can be run."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Call
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.ascend.tracing.roots import trace_alone
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.expansion import with_macros_expanded
from kernlint.analyzer.cpp.includes import tokenized
from kernlint.analyzer.cpp.skimming import integer_value
from kernlint.analyzer.cpp.syntax import Variable
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.symbolic.values import Value
from kernlint.launches.draft_tiling import TilingDraft, placeholder
from kernlint.launches.dtypes import dtype_named
from kernlint.launches.operators import Operator

_ELEMENTS = 65536
_WORKSPACE_BYTES = 1 << 25
_OTHERS_NAMED = 4
_TYPE_MACRO = re.compile(r"(?:ORIG_)?DTYPE_[A-Z0-9_]+")


def draft_launch(path: Path, project: Project, options: Options) -> str | None:
    """Valid as it stands, with a comment wherever a value is a placeholder. None if the file has no kernel."""
    try:
        if (plain := analyze(project.source(path), project, options)) is None:
            return None
        operator = Operator.around(path)
        generated = operator.tiling_structs(project, plain.symbols.paths) if operator else ""
        text = with_macros_expanded(plain.source.data, plain.symbols.macros, "__global__")
        project = project.with_changes({path: text + b"\n" + generated.encode()})
        defines = _type_defines(plain, operator)
        unit = TracedUnit(project.source(path), project, replace(options, defines={**options.defines, **defines}))
        functions = (function for outline in unit.symbols.outlines for function in outline.functions)
        entries = [each for each in functions if not each.has_error and "__global__" in unit.symbols.specifiers(each)]
        if not entries:
            return None
        return "".join(f"{line}\n" for line in _Draft(unit, entries, generated).lines(defines))
    except (SourceError, RecursionError):
        return None


def _type_defines(unit: TracedUnit, operator: Operator | None) -> dict[str, str]:
    """The macros by which the vendor's build would give the kernel its types."""
    symbols = unit.symbols
    declared = operator.default_types(unit.project, symbols.paths) if operator else {}
    used, own = set(), set(symbols.macros)
    for tokens in (tokenized(unit.project, path) for path in symbols.paths):
        for index in tokens.find(*filter(_TYPE_MACRO.fullmatch, tokens.distinct)):
            used.add(tokens[index])
            if tokens[index - 1] in ("typename", "class", *ARITHMETIC) and tokens[index + 1] in (",", "=", ">"):
                own.add(tokens[index])
    defines = {}
    for name in sorted(used - own):
        kind = declared.get(name.removeprefix("ORIG_"), "float")
        if not symbols.named(name) and (dtype := dtype_named(kind)):
            defines[name] = str(dtype.number) if name.startswith("ORIG_") else kind
    return defines


class _Draft:
    def __init__(self, unit: TracedUnit, entries: list[Function], generated: str) -> None:
        self.unit, self.entry = unit, entries[0]
        self.others = list(dict.fromkeys(each.name for each in entries if each.name != self.entry.name))
        unit.tracer.enters_other_files = True
        self.kernel = Kernel(unit, *trace_alone(unit.tracer, self.entry))
        self.bindings = next(event for event in self.kernel.events if isinstance(event, Call)).bindings
        self.code = Tokens(b"\n".join(outline.file.code for outline in unit.symbols.outlines))
        self.template = self._template_arguments()
        self.tiling = TilingDraft(unit, self.code, generated)

    def lines(self, defines: dict[str, str]) -> Iterator[str]:
        options, name = self.unit.options, "::".join((*self.entry.namespace, self.entry.name))
        yield "[[launch]]"
        yield f"file = {_string(os.path.relpath(self.unit.source.path, options.config_dir or self.unit.project.root))}"
        remarks = [f"choose {', '.join(self.template)}"] if self.template else []
        remarks += [f"or {', '.join(self.others[:_OTHERS_NAMED])}"] if self.others else []
        name += f"<{', '.join(self.template.values())}>" if self.entry.template else ""
        yield f"entry = {_string(name)}" + (f"  # {'; '.join(remarks)}" if remarks else "")
        yield "cores = 1  # fill in"
        if keys := self._tiling_keys():
            yield f"tiling-key = {keys[0]}" + (f"  # or {', '.join(keys[1 : _OTHERS_NAMED + 1])}" if keys[1:] else "")
        if defines:
            yield f"defines = {{ {', '.join(f'{key} = {_string(value)}' for key, value in defines.items())} }}"
        yield "args = ["
        for parameter in self.entry.parameters:
            value, remark = self._argument(parameter)
            yield f"    {value},  # {parameter.name or 'unnamed'}{remark}"
        yield "]"

    def _template_arguments(self) -> dict[str, str]:
        """As the file's own first launch gives them, where that is plain."""
        given = next(self._launched_templates(), [])
        arguments = {}
        for index, parameter in enumerate(self.entry.template):
            word = given[index] if index < len(given) else ""
            if word in (*ARITHMETIC, "true", "false") or word.isdecimal() or "::" in word:
                arguments[parameter.name] = word
            elif parameter.default is not None:
                arguments[parameter.name] = " ".join(parameter.default.text.split())
            elif parameter.type is None:
                arguments[parameter.name] = "float"
            else:
                is_number = parameter.type.name in ARITHMETIC
                number = "true" if parameter.type.name == "bool" else "1"
                arguments[parameter.name] = number if is_number else f"static_cast<{parameter.type.text}>(0)"
        return arguments

    def _launched_templates(self) -> Iterator[list[str]]:
        code = self.code
        for name in code.find(self.entry.name):
            closer = code.template_partner(name + 1)
            if closer and closer > name and code[closer + 1] == "<<<":
                inner = range(name + 2, closer)
                if all(text in (",", "::") or text.replace("_", "").isalnum() for text in code.within(inner)):
                    yield [word.strip() for word in code.spelling(inner).split(",")]

    def _tiling_keys(self) -> list[str]:
        keys: list[int | None] = []
        for name in self.code.first_arguments("TILING_KEY_IS"):
            macros = self.unit.symbols.macros.get(name)
            texts = [text for text in Tokens(macros[0].body if macros else name) if text not in ("(", ")")]
            keys += map(integer_value, texts if len(texts) == 1 else ())
        return list(dict.fromkeys(str(key) for key in keys if key is not None))

    def _argument(self, parameter: Variable) -> tuple[str, str]:
        """Its value, and what follows its name in the comment."""
        held = self.bindings.get(parameter.name)
        if table := self.tiling.table(parameter, held.type.record if isinstance(held, Object) else None):
            return table, ": fill in the fields"
        if isinstance(held, Value) and not parameter.type.pointer:
            kind = held.type.name if held.type else self.template.get(parameter.type.name, parameter.type.name)
            return placeholder(kind), f" ({kind}): fill in"
        if "workspace" in parameter.name.lower():
            return f"{{ workspace = {_WORKSPACE_BYTES} }}", ""
        return self._buffer(held if isinstance(held, Ref) else None)

    def _buffer(self, pointer: Ref | None) -> tuple[str, str]:
        ops = self.kernel.ops()
        bound = [op.result for op in ops if op.kind is OpKind.BIND and isinstance(op.result, Ref)]
        reads, writes = [ref for op in ops for ref in op.reads], [ref for op in ops for ref in op.writes]
        memory = pointer.memory if pointer else None
        names = [ref.element.name for ref in (*bound, *reads, *writes) if memory in ref.memory.candidates]
        # `GM_ADDR` is a pointer to bytes, whatever it holds.
        names += [pointer.element.name] if pointer and pointer.element.name != "uint8_t" else []
        dtype = next(filter(None, (dtype_named(self.template.get(name, name)) for name in names)), None)
        is_read, is_written = (any(memory in ref.memory.candidates for ref in refs) for refs in (reads, writes))
        table = f'type = "{dtype.name if dtype else "float32"}", count = {_ELEMENTS}'
        what = "the count" if dtype else "the type and the count"
        if is_written and not is_read:
            return f"{{ {table}, fill = 0 }}", f", an output: fill in {what}"
        return f"{{ {table} }}", f": fill in {what}" + (
            "; indices need a `range`" if dtype and dtype.is_integer else ""
        )


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
