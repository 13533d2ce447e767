"""Copies the small functions that a loop calls, since a thread may only call those that are marked for threads."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Global
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.fixers.ascend.threads.parameters import Parameters
from kernlint.fixers.ascend.threads.site import Site, spelled
from kernlint.fixers.ascend.writing import Names, copied
from kernlint.fixers.registry import Refusal

_HARMLESS = (
    syntax.Block, syntax.Declaration, syntax.ExprStmt, syntax.If, syntax.JumpStmt, syntax.Variable, syntax.Number,
    syntax.Binary, syntax.Assign, syntax.Conditional, syntax.Cast,
)  # fmt: skip


class Helpers:
    def __init__(self, site: Site) -> None:
        self._site, self._names = site, Names(site.unit)
        self._twins: dict[Function, str] = {}
        self.lines: list[str] = []

    def twin_of(self, functions: Sequence[Function], callee: syntax.Name, parameters: Parameters) -> str:
        """How a thread calls a function that only computes with its arguments."""
        function = functions[0]
        if len(functions) > 1 or not function.is_definition or function.has_error or not self._is_plain(function):
            raise Refusal(f"threads cannot call `{callee.name}`, which does more than compute with its arguments")
        if function not in self._twins:
            name = self._twins[function] = self._names.like(
                function.name + ("_simt" if function.name.islower() else "Simt")
            )
            assert function.return_type is not None
            template = ", ".join(f"typename {each.name}" for each in function.template)
            listed = ", ".join(f"{each.type.name} {each.name}" for each in function.parameters)
            block = function.body.block
            self.lines += [f"template <{template}>"] * bool(template)
            self.lines += [f"__simt_callee__ inline {function.return_type.name} {name}({listed})"]
            self.lines += [*copied(block.file, block.start, block.end), ""]
        given = [parameters.type(spelled(each)) for each in callee.template_args or ()]
        return self._twins[function] + f"<{', '.join(given)}>" * bool(given)

    def _is_plain(self, function: Function) -> bool:
        own = (*function.parameters, *function.body.locals)
        if function.return_type is None or function.owner_args or any(each.type for each in function.template):
            return False
        if any(each.static or each.dimensions for each in own) or any(each.value for each in function.parameters):
            return False
        extent = function.extent
        if function.file.directives_in(extent.start, extent.end):
            return False
        types = {"auto", *ARITHMETIC.keys() - {"double"}, *(each.name for each in function.template)}
        for node in (function.return_type, *(each.type for each in function.parameters), *function.body.block.walk()):
            if isinstance(node, syntax.TypeName):
                is_a_copy = not node.reference or (node.const and node is not function.return_type)
                is_plain = node.name in types and not node.pointer and is_a_copy
            elif isinstance(node, syntax.Name):
                is_plain = any(each.name == node.name for each in own) or self._is_constant(node, function)
            else:
                is_plain = isinstance(node, _HARMLESS) or (isinstance(node, syntax.Unary) and node.op not in "&*")
            if not is_plain:
                return False
        return True

    def _is_constant(self, name: syntax.Name, function: Function) -> bool:
        """One that the loop's namespace knows under the same name."""
        found, home = self._site.unit.symbols.named(name.name), self._site.function.namespace
        declared = found[0] if len(found) == 1 else None
        if (
            not isinstance(declared, Global)
            or not declared.variable.type.const
            or self._site.unit.symbols.owner(declared)
        ):
            return False
        return home[: len(declared.namespace)] == declared.namespace
