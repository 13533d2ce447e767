"""One use of something that the vendor's compiler rejects."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value


class Violation(NamedTuple):
    what: str
    """The restriction, in the same words wherever it is broken."""
    span: Span
    detail: str = ""
    help: str = ""
    subject: object = None

    @property
    def finding(self) -> Finding:
        message = f"the vendor's compiler rejects {self.what}" + (f": {self.detail}" if self.detail else "")
        return Finding(self.span, message, help=self.help, subject=self.subject)


def in_device_builds(unit: TracedUnit, violations: Iterable[Violation]) -> Iterator[Violation]:
    """Those in this file's device functions that no `#if` can hide from the device's compiler."""
    for violation in violations:
        if function_around(unit, violation.span) and not is_conditional(unit, violation.span):
            yield violation


def function_around(unit: TracedUnit, span: Span) -> Function | None:
    around = (each for each in unit.functions if each.extent.contains(span))
    return next((each for each in around if "__aicpu__" not in unit.symbols.specifiers(each)), None)


def is_conditional(unit: TracedUnit, span: Span) -> bool:
    """Whether an `#if` other than an include guard lies around a place in the file or in one of its headers."""
    lexed = next(each.file.lexed for each in unit.symbols.outlines if each.file.source.path == span.path)
    for arms in lexed.conditionals:
        is_guard = len(arms) == 1 and arms[0].condition.removeprefix("!defined(")[:-1] in lexed.macros
        if arms[0].start <= span.start < arms[-1].end and not is_guard:
            return True
    return False


def is_quoted(code: bytes, offset: int) -> bool:
    """Whether a word that a search has found may lie in a string."""
    return code.count(b'"', code.rfind(b"\n", 0, offset) + 1, offset) % 2 == 1


def is_known_only_at_run_time(value: Value) -> bool:
    return value.const is None and any(each.op in (Opcode.INPUT, Opcode.LOAD, Opcode.CORE) for each in value.walk())
