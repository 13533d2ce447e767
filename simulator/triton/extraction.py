"""Lifts a kernel out of its module, with the jit functions and constants that it uses and nothing else."""

from __future__ import annotations

import ast
import copy
from dataclasses import dataclass

from kernlint.analyzer.triton.imports import Resolver
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, dtype_name
from kernlint.analyzer.triton.model import JitFunction
from kernlint.analyzer.triton.modules import Module, dotted
from kernlint.analyzer.triton.tracing.statements import is_constexpr, signature, trace_expression
from kernlint.simulator.triton.protocol import TILE_NAME

# Projects reach these through a vendor's `libdevice`, which the interpreter cannot call.
_IN_LANGUAGE = frozenset({"exp", "exp2", "log", "log2", "sqrt", "rsqrt", "sin", "cos", "erf", "floor", "ceil", "abs"})
_STAND_INS = {
    "tanh": "(x): return 2 / (1 + tl.exp(-2 * x)) - 1",
    "pow": "(x, y): return tl.exp(y * tl.log(tl.abs(x)))",
    "isnan": "(x): return x != x",
    "log1p": "(x): return tl.log(1 + x)",
}
_HEADER = "import math\nimport triton\nimport triton.language as tl\n"


@dataclass(frozen=True)
class Extracted:
    text: str
    """One statement a line, so a rewrite of expressions leaves every line number as it was."""
    name: str
    lines: dict[tuple[int, int], int]
    """From the first and last line of a statement in the kernel's own file to its line in `text`."""

    def line_of(self, value: TritonValue) -> int:
        line = value.node.lineno
        return self.lines[max(span for span in self.lines if span[0] <= line <= span[1])]


def extract(kernel: JitFunction, literal_tile: int | None = None) -> Extracted:
    """`literal_tile` is a number to replace by a constant that each launch can set."""
    extractor = _Extractor(kernel.file.resolver, literal_tile)
    name = extractor.name_for(kernel.module, kernel.node)
    text = _HEADER + (f"{TILE_NAME} = tl.constexpr({literal_tile})\n" if literal_tile else "")
    lines = {}
    for module, function in extractor.queue:
        rewritten = extractor.rewrite(module, function, is_kernel=function is kernel.node)
        source = ast.unparse(rewritten)
        for old, new in zip(_statements(rewritten), _statements(ast.parse(source).body[0]), strict=True):
            if module.source.path == kernel.module.source.path:
                lines[old.lineno, old.end_lineno or old.lineno] = new.lineno + text.count("\n")
        text += source + "\n"
    for stand_in in sorted(extractor.stand_ins):
        head, _, body = _STAND_INS[stand_in].partition(": ")
        text += f"@triton.jit\ndef kernlint_{stand_in}{head}:\n    {body}\n"
    return Extracted(text, name, lines)


def _statements(function: ast.AST) -> list[ast.stmt]:
    return [node for node in ast.walk(function) if isinstance(node, ast.stmt)]


def _expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


class _Extractor(ast.NodeTransformer):
    def __init__(self, resolver: Resolver, literal_tile: int | None) -> None:
        self.queue: list[tuple[Module, ast.FunctionDef]] = []
        self.stand_ins: set[str] = set()
        self._resolver = resolver
        self._literal_tile = literal_tile
        self._module: Module
        self._locals: set[str] = set()

    def name_for(self, module: Module, function: ast.FunctionDef) -> str:
        known = [(other.source.path, node.lineno) for other, node in self.queue]
        if (module.source.path, function.lineno) not in known:
            self.queue.append((module, function))
            known.append((module.source.path, function.lineno))
        return f"{function.name}_jit{known.index((module.source.path, function.lineno))}"

    def rewrite(self, module: Module, function: ast.FunctionDef, *, is_kernel: bool) -> ast.FunctionDef:
        result = copy.deepcopy(function)
        self._module, self._locals = module, set()
        # Whatever Python would evaluate on import is reduced to constants.
        for argument, _ in signature(result):
            argument.annotation = self._annotation(argument.annotation)
        result.args.defaults = [self._constant(node) or ast.Constant(None) for node in result.args.defaults]
        result.args.kw_defaults = [node and self._constant(node) for node in result.args.kw_defaults]
        for extra in filter(None, (result.args.vararg, result.args.kwarg)):
            extra.annotation = None
        result.name, result.returns = self.name_for(module, function), None
        result.decorator_list = [self._decorator(function) if is_kernel else _expression("triton.jit")]
        self._locals = {argument.arg for argument, _ in signature(result)}
        self._locals |= {n.id for n in ast.walk(result) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        result.body = [self.visit(statement) for statement in result.body]
        return result

    def _decorator(self, function: ast.FunctionDef) -> ast.expr:
        jit = self._resolver.jit_decorator(self._module, function)
        keywords = jit.keywords if isinstance(jit, ast.Call) else []
        options = [
            f"{keyword.arg}={ast.unparse(value)}"
            for keyword in keywords
            if (keyword.arg or "").startswith("do_not_specialize") and (value := self._constant(keyword.value))
        ]
        return _expression(f"triton.jit({', '.join(options)})")

    def _annotation(self, node: ast.expr | None) -> ast.expr | None:
        if is_constexpr(self._resolver, self._module, node):
            return _expression("tl.constexpr")
        dtype = dtype_name(trace_expression(self._resolver, self._module, node)) if node else None
        return _expression(f"tl.{dtype}") if dtype and dtype.startswith(("int", "uint")) else None

    def _constant(self, node: ast.expr, module: Module | None = None) -> ast.expr | None:
        return _literal(trace_expression(self._resolver, module or self._module, node))

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        is_tile = type(node.value) is int and node.value == self._literal_tile
        return ast.Name(TILE_NAME) if is_tile else node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._global(node) or node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return self._global(node) or self.generic_visit(node)

    def _global(self, node: ast.expr) -> ast.expr | None:
        name = dotted(node)
        if name is None or name.partition(".")[0] in self._locals:
            return None
        symbol = self._resolver.symbol(self._module, name)
        module, definition = symbol.module, symbol.node
        last = name.rpartition(".")[2] if isinstance(definition, ast.expr) else symbol.name.rpartition(".")[2]
        is_builtin = (
            "." not in symbol.name and name not in self._module.imports and name not in self._module.assignments
        )
        if last in _STAND_INS and not is_builtin and not isinstance(definition, ast.FunctionDef):
            self.stand_ins.add(last)
            return ast.Name(f"kernlint_{last}")
        if module and isinstance(definition, ast.FunctionDef):
            is_jit = self._resolver.jit_decorator(module, definition)
            return ast.Name(self.name_for(module, definition)) if is_jit else None
        if isinstance(definition, ast.expr) and (constant := self._constant(definition, module)):
            return self.visit_Constant(constant) if isinstance(constant, ast.Constant) else constant
        if last in _IN_LANGUAGE and not is_builtin and not symbol.name.startswith("math."):
            return _expression(f"tl.{last}")
        if symbol.name.startswith(("triton.", "math.")):
            return _expression(symbol.name.replace("triton.language.", "tl."))
        return None


def _literal(value: TritonValue) -> ast.expr | None:
    if value.op == TritonOp.CONST:
        return ast.Constant(value.data)
    if value.op == TritonOp.TUPLE:
        items = [item for item in map(_literal, value.args) if item]
        return ast.List(items) if len(items) == len(value.args) else None
    dtype = dtype_name(value)
    return _expression(f"tl.{dtype}") if dtype and ("int" in dtype or "float" in dtype) else None
