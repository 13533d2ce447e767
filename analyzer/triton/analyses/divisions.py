"""Recognises division that rounds up, however it is spelled."""

from __future__ import annotations

import ast

from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.triton.api import CEILING_DIVISIONS
from kernlint.analyzer.triton.imports import Resolver
from kernlint.analyzer.triton.ir.affine import Offset, polynomial
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, reachable
from kernlint.analyzer.triton.modules import Module, dotted
from kernlint.analyzer.triton.tracing.statements import signature, trace_result

_LONGEST_HELPER = 3
"""In statements."""


def ceiling_division(value: TritonValue) -> tuple[TritonValue, TritonValue] | None:
    """`a` and `b` in `cdiv(a, b)`, `ceil(a / b)`, `(a + b - 1) // b`, `(a - 1) // b + 1` or `-(-a // b)`."""
    if value.callee == "int" and value.args:
        return ceiling_division(value.args[0])
    if len(value.args) == 2 and value.callee and _calls_ceiling_division(value):
        return value.args[0], value.args[1]
    return _written_out(value)


def division_of(value: TritonValue) -> tuple[TritonValue, ...] | None:
    """The dividend and the divisor, whichever way it rounds."""
    return ceiling_division(value) or (value.args if value.op in (TritonOp.FLOOR_DIV, TritonOp.DIV) else None)


def _calls_ceiling_division(call: TritonValue) -> bool:
    name = dotted(call.node.func) if call.op is TritonOp.EXTERN and isinstance(call.node, ast.Call) else None
    symbol = call.trace.resolver.symbol(call.module, name) if name else None
    if symbol and symbol.module and isinstance(symbol.node, ast.FunctionDef):
        return not call.keywords and _computes_ceiling_division(call.trace.resolver, symbol.module, symbol.node)
    return call.callee.lstrip("_") in CEILING_DIVISIONS


def _computes_ceiling_division(resolver: Resolver, module: Module, function: ast.FunctionDef) -> bool:
    if len(signature(function)) != 2 or len(function.body) > _LONGEST_HELPER:
        return False
    result = trace_result(resolver, module, function)
    division = result.args if result.op is TritonOp.CALL and result.callee == "cdiv" else _written_out(result)
    return division == tuple(result.trace.parameters.values())


def _written_out(value: TritonValue) -> tuple[TritonValue, TritonValue] | None:
    inner = value.args[0] if value.args else value
    if value.callee == "int" and value.args:
        return _written_out(inner)
    if value.callee == "ceil" and inner.op is TritonOp.DIV:
        return inner.args[0], inner.args[1]
    if value.op is TritonOp.NEG and inner.op is TritonOp.FLOOR_DIV:
        size, tile = inner.args
        return (
            (size.args[0], tile)
            if size.op is TritonOp.NEG
            else (size, tile.args[0])
            if tile.op is TritonOp.NEG
            else None
        )
    if value.op is TritonOp.FLOOR_DIV:
        return _dividend(value, polynomial(value.args[1]) - 1)
    if value.op is TritonOp.ADD and (quotient := beside_one(value)) and quotient.op is TritonOp.FLOOR_DIV:
        return _dividend(quotient, Polynomial.number(-1))
    return None


def beside_one(value: TritonValue) -> TritonValue | None:
    """`a` in `a + 1` or `max(1, a)`."""
    others = [part for part in value.args if part.number != 1]
    return others[0] if len(value.args) == 2 and len(others) == 1 else None


def _dividend(quotient: TritonValue, excess: Offset) -> tuple[TritonValue, TritonValue] | None:
    """`a` and `b` in `(a + excess) // b`, however the sum is ordered."""
    total, divisor = quotient.args
    if total.op not in (TritonOp.ADD, TritonOp.SUB):
        return None
    wanted = polynomial(total) - excess
    terms = reachable([total], lambda term: term.args if term.op in (TritonOp.ADD, TritonOp.SUB) else ())
    return next(((term, divisor) for term in terms if polynomial(term) == wanted), None)
