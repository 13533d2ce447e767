"""The tensors, scalars and register contents that a chain's steps take and give."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from kernlint.analyzer.ascend.api import ApiCall, Trait
from kernlint.analyzer.ascend.api.register_forms import COMPARISONS
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.chains.paths import Step
from kernlint.fixers.ascend.chains.scopes import Alias


@dataclass(eq=False)
class Operand:
    """A tensor, where one step reads or writes it."""

    op: Op
    ref: Ref
    text: str
    kind: str
    """Its element type. This and `text` are spelled for the place of the call."""
    stem: str
    count: Value | None
    """None if only its first element is touched."""
    holds_bits: bool = False
    traced: Ref | None = None
    """`ref` as the trace has it, where the arms of an `if constexpr` are merged."""
    variable: Hashable = None
    """For a tensor that each such arm gives another buffer, what identifies it in all of them."""
    name: str = ""
    """Of the variable that it is, in the outermost function that has one."""
    aliases: Sequence[Alias] = ()
    """What the helpers on the way to the step call it, outermost first."""

    def starts_with(self, other: Operand) -> bool:
        mine, theirs = self.ref, other.ref
        placed = all(each.is_placed for ref in (mine, theirs) for each in ref.memory.candidates)
        return (placed or mine.memory is theirs.memory) and equal(mine.offset, theirs.offset)


@dataclass(frozen=True)
class Scalar:
    text: str
    kind: str
    """The type that it is converted to."""
    stem: str = field(default="", compare=False)
    has_that_type: bool = field(default=False, compare=False)


@dataclass(eq=False)
class Result:
    """What a register holds. Without a `call`, it is loaded from `tensor`."""

    call: ApiCall | None
    args: Sequence[Result | Scalar]
    kind: str
    stem: str
    position: tuple[int, ...]
    is_uniform: bool
    """Whether all lanes hold the same, so that it is computed outside the loops."""
    tensor: Operand | None = None
    """Where the original has it."""
    mode: str = ""
    source_kind: str = ""
    """The type that the instruction takes its sources for."""
    step: Step | None = None
    """The step whose comments it carries."""

    @property
    def is_mask(self) -> bool:
        return self.call is not None and self.call.name in COMPARISONS

    def has(self, trait: Trait) -> bool:
        return self.call is not None and trait in self.call.traits

    def walk(self) -> Iterator[Result]:
        pending, seen = [self], {self}
        while pending:
            yield (result := pending.pop())
            fresh = [each for each in dict.fromkeys(result.args) if isinstance(each, Result) and each not in seen]
            seen.update(fresh)
            pending += fresh


@dataclass(eq=False)
class Write:
    step: Step
    tensor: Operand
    result: Result


@dataclass(eq=False)
class Read:
    tensor: Operand
    producer: Write | None
    passed: list[Write]
    """The writes since the producer, or since the start of the chain, all of which must lie elsewhere."""
