"""What the rules on faulty indices hand to their fixers."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from kernlint.analyzer.triton.ir.accesses import PointerAccess
from kernlint.analyzer.triton.ir.affine import Offset
from kernlint.analyzer.triton.ir.values import TritonValue
from kernlint.analyzer.triton.model import JitFunction


@dataclass(frozen=True)
class GuardedLoad:
    """A load whose result `where` discards in the lanes that are out of bounds."""

    kernel: JitFunction
    access: PointerAccess
    where: TritonValue
    is_kept_if: bool


@dataclass(frozen=True)
class GridLoop:
    """A `range` that starts at a program id, and does not step by the number of programs."""

    kernel: JitFunction
    trip: TritonValue
    axis: int


@dataclass(frozen=True)
class TurnedIndex:
    """An index such as `col[:, None]` that lies along the same axis of an address as another."""

    kernel: JitFunction
    access: PointerAccess
    node: ast.Subscript


@dataclass(frozen=True)
class UnscaledStart:
    """A tile's start, which its address lacks a stride for."""

    kernel: JitFunction
    access: PointerAccess
    start: Offset
    stride: TritonValue


@dataclass(frozen=True)
class StridedView:
    """A launcher's view of its argument, which the kernel takes for contiguous."""

    kernel: JitFunction
    access: PointerAccess
    view: TritonValue
    parameter: str
