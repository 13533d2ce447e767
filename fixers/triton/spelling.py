"""Writes a value of the model as source, with the names that hold it at the place where it is wanted."""

from __future__ import annotations

import ast

from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.triton.analyses.bounds import Bound, conjuncts
from kernlint.analyzer.triton.every_launch import StrictHost
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.affine import Offset
from kernlint.analyzer.triton.ir.constants import ARITHMETIC
from kernlint.analyzer.triton.ir.lanes import rank
from kernlint.analyzer.triton.ir.values import CallSite, TritonOp, TritonValue, bare
from kernlint.analyzer.triton.model import JitFunction
from kernlint.analyzer.triton.modules import Located, Module, blocks_of
from kernlint.analyzer.triton.tracing.statements import signature
from kernlint.fixers.registry import Refusal
from kernlint.fixers.triton.proving.exactness import is_exact


def language_alias(kernel: JitFunction) -> str:
    """What the kernel's file calls `triton.language`."""
    if kernel.is_gluon:
        raise Refusal("the bodies of Gluon kernels are not rewritten, since their tiles need layouts")
    names = [*kernel.module.imports, *kernel.module.assignments]
    for candidate in [*names, *(f"{name}.language" for name in names)]:
        is_language = kernel.file.resolver.symbol(kernel.module, candidate, follow=False).name == "triton.language"
        if is_language and candidate.partition(".")[0] not in kernel.parameters:
            return candidate
    raise Refusal("the file has no name for `triton.language`")


def require_one_context(kernel: JitFunction, value: TritonValue) -> None:
    """Refuses an edit inside a helper that has several calls, since only one of them has been analysed."""
    if kernel.contains(value):
        return
    host, helper = StrictHost(kernel.file.resolver, kernel.module), _function_around(value.module, value.node)
    for _ in kernel.trace.helpers:
        mentions = dict(host.mentions(helper.name))
        if value.module is not kernel.module or set(mentions) != {kernel.module}:
            raise Refusal("the code is in a helper that another file uses")
        if len(mentions[kernel.module]) > 1:
            break
        if (helper := _function_around(kernel.module, mentions[kernel.module][0])) is kernel.node:
            return
    raise Refusal("the code is in a helper with several callers")


def names_at(site: CallSite) -> dict[str, TritonValue]:
    """The names that have a value on every path to a call. Triton lets none out of the loop that first assigns it."""
    function = _function_around(site.call.module, site.call.node)
    bound = {argument.arg for argument, _ in signature(function)} | _assigned(function.body, site.call.node.lineno)
    return {name: value for name, value in site.scope.items() if name in bound and is_exact(value)}


def _function_around(module: Module, node: Located) -> ast.FunctionDef:
    around = [each for each in module.functions if each.lineno <= node.lineno <= (each.end_lineno or 0)]
    if not around:
        raise Refusal("the code is a constant of the module, which other kernels may share")
    return around[-1]


def _assigned(block: list[ast.stmt], line: int) -> set[str]:
    """What a block has surely assigned by the time that it reaches a line, or its end."""
    names: set[str] = set()
    for node in block:
        if node.lineno <= line <= (node.end_lineno or 0):
            inner = next(
                (each for each in blocks_of(node) if each and each[0].lineno <= line <= (each[-1].end_lineno or 0)), []
            )
            return names | _assigned(inner, line) | (_stored(node.target) if isinstance(node, ast.For) else set())
        if isinstance(node, ast.If):
            names |= _assigned(node.body, line) & _assigned(node.orelse, line)
        elif not blocks_of(node):
            names |= _stored(node)
    return names


def _stored(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}


class Speller:
    def __init__(self, kernel: JitFunction, site: CallSite) -> None:
        self.tl = language_alias(kernel)
        self._scope = names_at(site)
        self._names = {value.key: name for name, value in reversed(self._scope.items())}

    def condition(self, bound: Bound, axis: int, axes: int) -> str:
        """The mask for a bound, shaped for one axis of a tile of rank `axes`."""
        flat = None
        for name, value in self._scope.items():
            parts = conjuncts(value)
            if len(parts) == 1 and (other := parts[0][1]) and other.same_as(bound):
                if parts[0][2] == axis and rank(value) == axes:
                    return name
                flat = flat or (name if rank(value) == 1 else None)
        if flat:
            return flat + _subscript(axis, axes)
        return f"{self._index(bound, axis, axes)} < {self.total(bound, bound.limit)}"

    def _index(self, bound: Bound, axis: int, axes: int) -> str:
        for at, wanted, suffix in ((axis, axes, ""), (0, 1, _subscript(axis, axes))):
            index = bound.start + Polynomial.of((bound.lanes.key, at))
            for name, value in self._scope.items():
                if affine.polynomial(value) == index and rank(value) == wanted:
                    return name + suffix
        lanes = self.value(bound.lanes) + _subscript(axis, axes)
        return f"{self.total(bound, bound.start)} + {lanes}" if bound.start != 0 else lanes

    def total(self, bound: Bound, total: Offset) -> str:
        """A scalar polynomial."""
        for name, value in self._scope.items():
            if affine.polynomial(value) == total and rank(value) == 0 and not total.constant:
                return name
        terms = []
        for term, factor in total.terms.items():
            atoms = bound.values_in(Polynomial({term: 1}))
            parts = [self._operand(atom) for atom in sorted(atoms, key=lambda atom: not atom.origin)]
            terms.append(" * ".join(parts if factor == 1 and parts else [*parts, str(factor)]))
        return " + ".join(terms) or "0"

    def _operand(self, value: TritonValue) -> str:
        text = self.value(value)
        return f"({text})" if isinstance(ast.parse(text, mode="eval").body, ast.BinOp | ast.Compare) else text

    def value(self, value: TritonValue) -> str:
        if value.key in self._names and value.op is not TritonOp.CONST:
            return self._names[value.key]
        for name, held in self._scope.items():
            if (
                value.op is not TritonOp.CONST
                and rank(held) == 0
                and affine.polynomial(bare(held)) == affine.polynomial(value)
            ):
                return name
        if value.op is TritonOp.CONST:
            return repr(value.data)
        if value.op is TritonOp.PROGRAM:
            return f"{self.tl}.program_id({value.data})"
        if value.op in ARITHMETIC:
            return f" {value.op} ".join(map(self._operand, value.args))
        if value.op is TritonOp.LANES or value.callee in ("minimum", "maximum", "cdiv"):
            return f"{self.tl}.{value.operation}({', '.join(map(self.value, value.args))})"
        raise Refusal(f"`{value.label}` has no name at this point of the kernel")


def _subscript(axis: int, axes: int) -> str:
    places = [":" if place == axis else "None" for place in reversed(range(axes))]
    return f"[{', '.join(places)}]" if axes > 1 else ""


def joined(conditions: list[str], existing: str | None = None) -> str:
    """`Speller.condition`s, joined with each other and after an existing operand of `&`."""
    if len(conditions) == 1 and existing is None:
        return conditions[0]
    operands = [f"({text})" if " < " in text else text for text in conditions]
    return " & ".join([existing, *operands] if existing else operands)


def number(value: float, quote: str) -> str:
    return f"float({quote}{value}{quote})" if abs(value) == float("inf") else repr(value)
