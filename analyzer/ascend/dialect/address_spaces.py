"""Pointers into GM that lose their `__gm__`. This goes by declared types, as the compiler does."""

from collections.abc import Iterator

from kernlint.analyzer.ascend import api
from kernlint.analyzer.ascend.dialect.violation import Violation, in_device_builds
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import WORD, Function
from kernlint.analyzer.cpp.types import ARITHMETIC

_BINDING = api.spellings_where(lambda call: call.kind is api.OpKind.BIND)
_PLAIN = ""
"""The address space of a pointer that is written with none."""


def lost_address_spaces(unit: TracedUnit) -> Iterator[Violation]:
    return in_device_builds(unit, (each for function in unit.functions for each in _in_function(unit, function)))


def _in_function(unit: TracedUnit, function: Function) -> Iterator[Violation]:
    body = function.body
    pointers = [each for each in body.locals if each.type.pointer == 1 and each.value and not each.dimensions]
    bound = [args[0] for name, args in body.calls if name in _BINDING and args] if _BINDING & body.called else []
    if not (pointers or bound) or not api.SIMT_SPECIFIERS.isdisjoint(unit.symbols.specifiers(function)):
        return
    spaces = _Spaces(unit, function)
    for argument in bound:
        if spaces.of(argument) == _PLAIN:
            yield _violation(argument, "a `GlobalTensor` takes a `__gm__` pointer", spaces.plain_types(argument))
    for variable in pointers:
        assert variable.value is not None
        own, given = spaces.declared(variable), spaces.of(variable.value)
        if {own, given} == {"gm", _PLAIN}:
            detail = f"only one of `{variable.name}` and its value has it"
            yield _violation(variable, detail, spaces.plain_types(variable.value) if own else ())


def _violation(node: syntax.Node, detail: str, plain_types: tuple[syntax.TypeName, ...]) -> Violation:
    remedy = "write `__gm__` in the pointer's type, and in each cast of it"
    return Violation("a pointer that loses `__gm__`", node.span, detail, remedy, plain_types or None)


class _Spaces:
    """The address space that an expression's type has. None wherever a typedef or macro may hide it."""

    def __init__(self, unit: TracedUnit, function: Function) -> None:
        self._symbols = unit.symbols
        self._function = function

    def of(self, node: syntax.Expr) -> str | None:
        if isinstance(node, syntax.Cast):
            return self._written(node.type, node.file.with_qualifiers(node.type.start, node.type.end))
        if isinstance(node, syntax.Binary) and node.op == "+":
            return self.of(node.left)
        if type(node) is not syntax.Name or node.scope:
            return None
        function = self._function
        named = [each for each in (*function.parameters, *function.body.locals) if each.name == node.name]
        space = self.declared(named[0]) if len(named) == 1 else None
        # The pointers that an entry point is given lie in GM, however they are written.
        is_given = space == _PLAIN and named[0] in function.parameters
        return None if is_given and "__global__" in self._symbols.specifiers(function) else space

    def declared(self, variable: syntax.Variable) -> str | None:
        return None if variable.dimensions or b"," in variable.head else self._written(variable.type, variable.head)

    def plain_types(self, node: syntax.Expr) -> tuple[syntax.TypeName, ...]:
        """The types of the casts that turn a `__gm__` pointer into this plain one."""
        if isinstance(node, syntax.Binary):
            return self.plain_types(node.left)
        if not isinstance(node, syntax.Cast) or self.of(node) != _PLAIN:
            return ()
        inner = self.plain_types(node.operand)
        return (node.type, *inner) if inner or self.of(node.operand) == "gm" else ()

    def _written(self, kind: syntax.TypeName, text: bytes) -> str | None:
        if kind.name == "GM_ADDR" and not kind.pointer:
            return "gm"
        if kind.pointer != 1:
            return None
        words = {word.decode() for word in WORD.findall(text)} - {"const", "volatile", "__restrict", "__restrict__"}
        if "__gm__" in words:
            return "gm"
        return _PLAIN if words == {kind.name} and self._is_plain(kind.name) else None

    def _is_plain(self, name: str) -> bool:
        """A template's parameter counts, as do the element types that an operator's build defines."""
        if name in self._function.owner_args or (name.startswith("DTYPE_") and name not in self._symbols.macros):
            return True
        owner = self._symbols.owner(self._function)
        parameters = (*self._function.template, *(owner.template if owner else ()))
        return name in ARITHMETIC or name == "void" or any(each.name == name for each in parameters)
