"""Picks among functions of one name, by how many arguments there are and of what sort."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.ascend.api import CUBE_SPACES, OBJECT_KINDS
from kernlint.analyzer.ascend.ir.objects import Held, Object, Ref
from kernlint.analyzer.cpp.declarations import Declared, Function
from kernlint.analyzer.cpp.syntax import TypeName
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.symbolic.values import Value

_TENSOR_SPACES = {"LocalTensor": ("ubuf", "local", *CUBE_SPACES), "GlobalTensor": ("gm",)}
_MISMATCH = -1000


def best_overloads(found: Sequence[Declared], args: Sequence[Held], *, with_prototypes: bool = False) -> list[Function]:
    """The definitions that fit best, a primary template before its specialisations."""
    functions = [item for item in found if isinstance(item, Function)]
    exact = [
        each for each in functions if len(each.parameters) == len(args) and (each.is_definition or with_prototypes)
    ]
    if len(exact) == 1 and all(len(each.parameters) <= len(args) for each in functions):
        return exact if _score(exact[0], args) >= 0 else []
    # Defaults may stand on a declaration only.
    lengths = {len(each.parameters) for each in functions if _takes(each, len(args))}
    scores = {
        each: _score(each, args)
        for each in functions
        if (each.is_definition or with_prototypes) and len(each.parameters) in lengths
    }
    best = max(scores.values(), default=0)
    return sorted((each for each, score in scores.items() if score == best >= 0), key=lambda each: each.specialised)


def _score(function: Function, args: Sequence[Held]) -> int:
    return sum([_fit(parameter.type, arg) for parameter, arg in zip(function.parameters, args, strict=False)])


def _takes(function: Function, count: int) -> bool:
    parameters = function.parameters
    return count == len(parameters) or (count < len(parameters) and parameters[count].value is not None)


def _fit(written: TypeName, arg: Held) -> int:
    name = written.name
    if isinstance(arg, Value):
        wants_scalar = name in ARITHMETIC and not written.pointer
        if arg.type is not None and (name in _TENSOR_SPACES or name in OBJECT_KINDS):
            return _MISMATCH
        return 1 + (ARITHMETIC[name].scalar is arg.type) if wants_scalar else 0
    if isinstance(arg, Object):
        if name in OBJECT_KINDS and arg.kind != "array":
            return 1 + (name == arg.type.name) if OBJECT_KINDS[name] == arg.kind else _MISMATCH
        return (
            _MISMATCH
            if arg.is_register and (name in _TENSOR_SPACES or name in ARITHMETIC)
            else int(name == arg.type.name)
        )
    return _fit_reference(written, arg)


def _fit_reference(written: TypeName, arg: Ref) -> int:
    name = written.name
    if name in _TENSOR_SPACES:
        if arg.is_pointer or arg.memory.space not in _TENSOR_SPACES[name]:
            return _MISMATCH
        name = getattr(written.template_args[0], "name", "") if written.template_args else ""
    elif name in OBJECT_KINDS or (name in ARITHMETIC and not written.pointer and not arg.is_pointer):
        return _MISMATCH
    elif not written.pointer:
        return 0
    if name in ARITHMETIC and arg.element.is_arithmetic:
        return 3 if ARITHMETIC[name] == arg.element else 1
    return 2
