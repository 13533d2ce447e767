"""What each parameter of a launcher seems to take: from its annotation, its default, its uses, and last its name.

These are hints. They order the values that are tried, and the launcher decides which it accepts.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from kernlint.analyzer.triton.modules import Module, dotted
from kernlint.launches.triton.cases import Parameter, Role

_DEPTH = 3
_VARIADIC = 3
_ANNOTATIONS = (
    (r"(?i:list|tuple|sequence|iterable)\[(\w+\.)?Tensor", Role.TENSORS),
    (r"Tensor", Role.TENSOR),
    (r"\b(?i:list|tuple|sequence|size)\b", Role.INTEGERS),
    (r"\bbool\b", Role.FLAG),
    (r"\bint\b", Role.INTEGER),
    (r"\bfloat\b|Number|Scalar", Role.FLOAT),
    (r"\bstr\b|Literal", Role.WORD),
    (r"\bdtype\b", Role.DTYPE),
    (r"\bdevice\b|Generator|layout|memory_format", Role.NOTHING),
)
_NAMES = (
    (r"device|generator|gen|layout|memory_format|pin_memory|process_group", Role.NOTHING),
    (r"(.*_)?dtype", Role.DTYPE),
    (r"(is|has|use|return|with|align|keep|include|need|requires)_.*|keepdim|train(ing)?|in_?place|upper|.*_(mode|first)|"
     r"descending|largest|sorted|sparse|causal|unbiased|transpose.*", Role.FLAG),
    (r"(.*_)?(eps(ilon)?|alpha|beta\d?|momentum|temperature|lr|p|lambd|scale|value|val|slope|threshold|delta|smoothing|"
     r"softcap|decay|maxnorm|multiplier)(_.*)?", Role.FLOAT),
    (r"(.*_)?(shape|sizes?|dims|padding|pad|strides?|dilation|section|repeats|shifts)", Role.INTEGERS),
    (r"(.*_)?(dim\d?|dimension|axis|index|idx|groups?|offset|diagonal|count|len|length|step|start|end|min|max|high|low|"
     r"reduction|bins|size|features|channels|width)|(n|num|block)_.*|[nk]|N|M|K|HxW", Role.INTEGER),
    (r"tensors|params|.*_list", Role.TENSORS),
)  # fmt: skip
_BY_TYPE = {bool: Role.FLAG, int: Role.INTEGER, float: Role.FLOAT, str: Role.WORD}
_NOT_OF_TENSORS = {"lower": Role.WORD, "upper": Role.WORD, "bit_length": Role.INTEGER}
_CALLS = {"int": Role.INTEGER, "range": Role.INTEGER, "float": Role.FLOAT, "bool": Role.FLAG}
_CALLS |= dict.fromkeys(("len", "tuple", "list", "zip", "enumerate", "sorted"), Role.INTEGERS)


def parameters_of(function: ast.FunctionDef, module: Module, *, skip: bool) -> tuple[Parameter, ...]:
    """`skip` leaves out the first. `*args` becomes `args0`, `args1` and so on."""
    given = function.args
    ordered = [*given.posonlyargs, *given.args]
    defaults = [None] * (len(ordered) - len(given.defaults)) + list(given.defaults)
    pairs = [*zip(ordered, defaults, strict=True), *zip(given.kwonlyargs, given.kw_defaults, strict=True)][skip:]
    positional = ordered if given.vararg else given.posonlyargs
    found = []
    for argument, default in pairs:
        uses = list(_uses(argument.arg, function, module, _DEPTH))
        constants = [each for each in uses if not isinstance(each, Role)]
        constants += _constants(argument.annotation, module) if "Literal" in _text(argument.annotation) else ()
        is_tensor = [Role.TENSOR] * (Role.TENSOR in uses)
        uses += [Role.FLOAT] * any(isinstance(each, float) for each in constants)
        named = [role for pattern, role in _NAMES if re.fullmatch(pattern, argument.arg)]
        worded = [Role.WORD] * any(isinstance(each, str) for each in constants)
        used = [each for each in uses if isinstance(each, Role)]
        roles = [*_declared(argument.annotation, default), *is_tensor, *worded]
        roles += [Role.TENSORS] * (Role.TENSORS in used) + [each for each in named if each in used] + named + used
        found.append(
            Parameter(
                argument.arg,
                tuple(dict.fromkeys(roles)),
                default is not None,
                argument in positional,
                tuple(dict.fromkeys(constants)),
            )
        )
    if given.vararg:
        found += [Parameter(f"{given.vararg.arg}{at}", (), at > 0, True) for at in range(_VARIADIC)]
    return tuple(found)


def _text(node: ast.expr | None) -> str:
    return ast.unparse(node) if node else ""


def _declared(annotation: ast.expr | None, default: ast.expr | None) -> Iterator[Role]:
    yield from (role for pattern, role in _ANNOTATIONS if re.search(pattern, _text(annotation)))
    default = default.operand if isinstance(default, ast.UnaryOp) else default
    if isinstance(default, ast.Constant) and type(default.value) in _BY_TYPE:
        yield _BY_TYPE[type(default.value)]
    elif isinstance(default, ast.Tuple | ast.List):
        yield Role.INTEGERS


def _constants(node: ast.expr | None, module: Module) -> list[int | float | str]:
    if isinstance(node, ast.Subscript | ast.Attribute) and "Literal" not in _text(node):
        return [float("inf")] * _text(node).endswith(".inf")
    if isinstance(node, ast.Name):
        node = module.assignments.get(node.id, [None])[0]
    nodes = [each for key in node.keys for each in ast.walk(key or node)] if isinstance(node, ast.Dict) else None
    nodes = nodes or (list(ast.walk(node)) if node else [])
    values = [each.value for each in nodes if isinstance(each, ast.Constant)]
    found = [each for each in values if isinstance(each, int | float | str) and not isinstance(each, bool)]
    found = [float(each) if each in ("inf", "-inf") else each for each in found]
    is_negative = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)
    return [-each if is_negative and not isinstance(each, str) else each for each in found]


def _uses(name: str, function: ast.FunctionDef, module: Module, depth: int) -> Iterator[Role | int | float | str]:
    """Roles, and the constants that it is compared with."""

    def is_it(node: ast.AST | None) -> bool:
        return isinstance(node, ast.Name) and node.id == name

    is_kernel = any("jit" in ast.unparse(each) for each in function.decorator_list)
    for node in ast.walk(function):
        if isinstance(node, ast.Attribute) and is_it(node.value):
            # In a kernel, numbers have methods too.
            yield from () if is_kernel else [_NOT_OF_TENSORS.get(node.attr, Role.TENSOR)]
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Subscript) and is_it(node.value.value):
            yield Role.TENSORS
        elif isinstance(node, ast.Subscript) and is_it(node.value):
            yield Role.INTEGERS
        elif isinstance(node, ast.Subscript) and is_it(node.slice):
            yield from (Role.INTEGER, *_constants(node.value, module))
        elif isinstance(node, ast.For | ast.comprehension) and is_it(node.iter):
            attributes = (each for each in ast.walk(function) if isinstance(each, ast.Attribute))
            has_tensors = any(_text(each.value) == _text(node.target) for each in attributes)
            yield Role.TENSORS if has_tensors else Role.INTEGERS
        elif isinstance(node, ast.Assign) and is_it(node.value) and isinstance(node.targets[0], ast.Tuple):
            yield Role.INTEGERS
        elif isinstance(node, ast.If | ast.IfExp) and is_it(getattr(node.test, "operand", node.test)):
            yield Role.FLAG
        elif isinstance(node, ast.Compare) and any(map(is_it, (node.left, *node.comparators))):
            for value in (each for side in (node.left, *node.comparators) for each in _constants(side, module)):
                yield from (_BY_TYPE[type(value)], value)
        elif isinstance(node, ast.Call):
            yield from _passed(name, node, module, depth)


def _passed(name: str, call: ast.Call, module: Module, depth: int) -> Iterator[Role | int | float | str]:
    callee = dotted(call.func.value if isinstance(call.func, ast.Subscript) else call.func) or ""
    if callee.endswith((".load", ".store")) or ".atomic_" in callee:
        pointer = call.args[0] if call.args else None
        while isinstance(pointer, ast.BinOp):
            pointer = pointer.left
        if _text(pointer) == name:
            yield Role.TENSOR
    places: list[int | str] = [at for at, each in enumerate(call.args) if _text(each) == name]
    places += [each.arg for each in call.keywords if each.arg and _text(each.value) == name]
    if not places:
        return
    if callee in _CALLS:
        yield _CALLS[callee]
    elif callee == "isinstance":
        yield from _declared(call.args[-1], None)
        yield Role.FLOAT
    elif callee.endswith("_like") and places[0] == 0:
        yield Role.TENSOR
    elif depth and (function := module.definitions.get(callee)):
        parameters = [*function.args.args, *function.args.kwonlyargs]
        for at, parameter in enumerate(parameters):
            if at in places or parameter.arg in places:
                yield from _declared(parameter.annotation, None)
                yield from [Role.TENSOR] * parameter.arg.lower().endswith(("ptr", "pointer"))
                yield from _uses(parameter.arg, function, module, depth - 1)
