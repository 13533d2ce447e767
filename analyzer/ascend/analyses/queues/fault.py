"""A call on a queue that does not pair up, and what shows it."""

from typing import Literal, NamedTuple

from kernlint.analyzer.ascend.ir.buffers import Queue
from kernlint.analyzer.ascend.ir.events import Arm, Event, Loop
from kernlint.analyzer.source import Span


class QueueFault(NamedTuple):
    kind: Literal["kept", "twice", "every-pass", "foreign", "empty", "drained"]
    queue: Queue
    at: Event
    cause: Event
    """The allocation of a kept buffer, the first of two returns, or the loop that repeats one."""
    path: tuple[Arm, ...] = ()
    """The choices that lead past every `FreeTensor`."""

    @property
    def cause_span(self) -> Span:
        return self.cause.header if isinstance(self.cause, Loop) else self.cause.span

    @property
    def context(self) -> list[Event]:
        """What else it takes to see the fault."""
        return [self.cause, *(self.cause.loops if self.kind == "kept" else ())]
