"""A guard for idle cores lets one core too many through.

## Why it matters
Core indices start at 0, so with `n` working cores, core `n` is the first idle one. `index > n` lets it work past the
end of the tensors. This is harmless only while the host launches exactly `n` cores.

## Example
```cpp
__global__ __aicore__ void clear(__gm__ float* flags, uint32_t usedCoreNum)
{
    if (GetBlockIdx() > usedCoreNum) {
        return;
    }
    flags[GetBlockIdx()] = 0.0f;
}
```
Use instead:
```cpp
__global__ __aicore__ void clear(__gm__ float* flags, uint32_t usedCoreNum)
{
    if (GetBlockIdx() >= usedCoreNum) {
        return;
    }
    flags[GetBlockIdx()] = 0.0f;
}
```

## Not reported
`>` against a last index, such as `n - 1` or `lastCore`; against `GetBlockNum()`, which no core's index reaches; and
against a value that is not known to be a count. Nor is a guard reported if core `n` has a job of its own, or if the
operator's host, or every `<<<...>>>` in the file, launches exactly `n` cores. A stub that only passes on its caller's
number of cores does not count against the host.

It is an error if the limit is a quotient that rounds up, in the kernel or in the host's tiling, or is used like a count
(`index == n - 1`). It is a warning if the limit only looks like a count: a tiling field that is named like one, or an
argument not named like an index.

## Fix
Turns `>` into `>=`, for an error but not for a warning. It is verified only by a launch with more cores than the
kernel uses, and is refused in a file whose cores wait for each other. Where the host says what the limit means, it is
also refused if another operator includes the file. It is refused too if the first idle core may have a remainder left.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from kernlint.analyzer.ascend import heuristics
from kernlint.analyzer.ascend.analyses.last_core import singles_out
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Call, Jump
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.syntax import TOGGLED_STRICTNESS
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import as_bytes, as_text
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.values import Value
from kernlint.checks.registry import Group, rule

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.host.launched import LaunchedKernel, StoredField


class _LooseGuard(NamedTuple):
    node: syntax.Binary
    """The comparison that lets core number `limit` through."""
    spelling: str
    limit: Value
    gap: Polynomial[Atom]
    """The core's index less the limit."""


@rule("core-guard-off-by-one", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding[tuple[syntax.Binary, bool] | None]]:
    """The subject is the comparison, and whether only the host shows that its limit is a count."""
    host = _HostLimits(unit)
    for kernel in unit.kernels:
        for node, spelling, limit, gap in _loose_guards(kernel):
            if singles_out(kernel, gap) or _launches_exactly(kernel, limit):
                continue
            if (usual := host.stored_for(node, for_a_fix=False)) and all(each.is_core_count for each in usual):
                continue
            stored = host.stored_for(node, for_a_fix=True)
            is_count = _rounds_up(limit) or singles_out(kernel, gap + 1)
            by_host = not is_count and bool(stored) and all(each.rounds_up for each in stored)
            stores = [span for each in stored for span in each.stores] if by_host else []
            finding = Finding(
                node.span,
                f"core number `{spelling}` passes this guard, though indices start at 0",
                related=[(span, "the host stores the number of working cores here") for span in stores[:1]],
                help=f"compare with `{TOGGLED_STRICTNESS[node.op]}`",
                subject=(node, by_host),
            )
            guess = heuristics.is_core_count(limit, spelling, is_launch_argument=kernel.is_launch_argument(limit.bare))
            if is_count or by_host:
                yield finding
            elif assume(guess):
                yield finding.assuming(guess)


def _launches_exactly(kernel: Kernel, limit: Value) -> bool:
    """Whether the file launches the kernel itself, each time with the number of cores that it passes as the limit."""
    entry, code = kernel.subject, kernel.unit.file.code
    if not isinstance(entry, Function) or b"<<<" not in code:
        return False
    launch = rb"\b%b\s*(?:<[^<>;]*>\s*)?<<<([^,;]+?)(?:,[^;]*?)?>>>\s*(?=\()" % re.escape(as_bytes(entry.name))
    tokens, source, answers = kernel.unit.file.tokens, limit.bare, []
    for match in re.finditer(launch, code):
        cores = _uncast(as_text(match[1]))
        arguments = [_uncast(tokens.spelling(each)) for each in tokens.items(tokens.index_at(match.end()))]
        passed = [given for given, each in zip(arguments, entry.parameters, strict=False) if each is source.node]
        if not passed and source.name:  # A constant, or a field of a structure.
            stores = re.findall(rb"[.>]%b\s*=([^=;]+);" % re.escape(as_bytes(source.name)), code)
            passed = [source.name, *(_uncast(as_text(each)) for each in stores if len(stores) == 1)]
            cores = source.name if cores.endswith((f".{source.name}", f"->{source.name}")) else cores
        answers.append(cores in (*passed, str(limit.const), limit.name if limit.const else None))
    return bool(answers) and all(answers)


def _only_has_stubs(unit: TranslationUnit) -> bool:
    """Whether each `<<<...>>>` passes on the core count of a function that its file never calls, as templates do."""
    code = unit.file.code

    def is_a_stub(launch: re.Match[bytes]) -> bool:
        around = (
            each for each in unit.symbols.outline.functions if each.extent.start <= launch.start() < each.extent.end
        )
        return any(
            as_text(launch[1]).strip() in {parameter.name for parameter in each.parameters}
            and len(re.findall(rb"\b%b\b" % re.escape(as_bytes(each.name)), code)) == 1
            for each in around
        )

    launches = list(re.finditer(rb"<<<([^,>]*)", code))
    return bool(launches) and all(map(is_a_stub, launches))


def _uncast(text: str) -> str:
    return re.sub(r"static_cast<\w+>|\(u?int\w*\)|[\s()]", "", text)


class _HostLimits:
    """Nothing is read, or even imported, until there is a guard to ask about."""

    def __init__(self, unit: TracedUnit) -> None:
        self._unit = unit

    def stored_for(self, node: syntax.Binary, *, for_a_fix: bool) -> list[StoredField]:
        """What each tiling stores in the field that a guard compares with. Empty unless all are known."""
        found = []
        for launched in self._launched if for_a_fix else self._without_stubs:
            for guard in _loose_guards(launched.kernel):
                if guard.node.span.contains(node.span) and node.span.contains(guard.node.span):
                    stored = launched.stored(guard.limit.bare)
                    if not stored or singles_out(launched.kernel, guard.gap):
                        return []
                    found += stored
        return found

    @cached_property
    def _without_stubs(self) -> list[LaunchedKernel]:
        return [replace(each, ignores_direct_launches=_only_has_stubs(each.kernel.unit)) for each in self._launched]

    @cached_property
    def _launched(self) -> list[LaunchedKernel]:
        if host_folder(self._unit.source.path) is None:
            return []
        from kernlint.analyzer.ascend.host.launched import launches_of

        found = launches_of(self._unit)
        return found if all(each.kernel.complete for each in found) else []


def _loose_guards(kernel: Kernel) -> Iterator[_LooseGuard]:
    for branch in kernel.branches:
        if branch.condition.is_per_core and not branch.loops:
            for arm in branch.events:
                if isinstance(arm, Arm) and _is_idle(arm, branch):
                    yield from _inclusive_tests(arm.condition, arm.taken)


def _is_idle(arm: Arm, branch: Branch) -> bool:
    """Whether a core that takes this arm does no more in its function."""
    if arm.events:
        last = arm.events[-1]
        if not isinstance(last, Jump) or last.node.kind != "return":
            return False
        return last.node.value is None or last.node.value.text == "false"
    function = branch.parent
    return isinstance(function, Call) and function.events[-1] is branch and bool(branch.ops())


def _inclusive_tests(condition: Value, holds: bool) -> Iterator[_LooseGuard]:
    test = condition.bare
    if test.op is Opcode.NOT:
        yield from _inclusive_tests(test.args[0], not holds)
    elif test.op is (Opcode.OR if holds else Opcode.AND):
        yield from (found for part in test.args for found in _inclusive_tests(part, holds))
    elif test.op in ((Opcode.GT, Opcode.LT) if holds else (Opcode.LE, Opcode.GE)) and isinstance(
        node := test.node, syntax.Binary
    ):
        core, count = test.args if test.op in (Opcode.GT, Opcode.LE) else test.args[::-1]
        if core.bare.op is Opcode.CORE and not count.is_per_core:
            written = node.right if count is test.args[1] else node.left
            yield _LooseGuard(node, written.text, count, polynomial_of(core) - polynomial_of(count))


def _rounds_up(value: Value) -> bool:
    """Whether it is a number of tiles, or the smaller of such a number and another."""
    value, atom = value.bare, polynomial_of(value).atom
    if atom is not None and atom.op is Opcode.CEIL_DIV:
        return True
    return value.op in (Opcode.SELECT, Opcode.MIN) and any(map(_rounds_up, value.args[-2:]))
