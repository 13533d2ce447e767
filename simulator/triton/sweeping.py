"""Runs a case with its strided and retuned twins, or with a whole sweep, and weighs the faults that they show."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from kernlint.launches.model import Origin
from kernlint.launches.triton import sweep
from kernlint.launches.triton.cases import Argument, LauncherCase, LauncherKind
from kernlint.launches.triton.sweep import Layout, VariationKind
from kernlint.simulator.results import Fault, FaultKind
from kernlint.simulator.triton.checking import (
    checked,
    confirmed,
    difference,
    fault_at_writer,
    is_comparable,
    tuning_faults,
    with_reference,
)
from kernlint.simulator.triton.outcomes import Ending, Outcome, PassedTensor, RunOptions, Stage
from kernlint.simulator.triton.runner import TritonRunner

CHOSEN_STATEMENTS = 2000
"""For a launch in a case that kernlint chose: a few tenths of a second."""
STARTING_STATEMENTS = 16_000
"""For one in the case that the others start from: enough for a short program on each of a GPU's multiprocessors."""
_CHOSEN_LAUNCHES = 64
_BATCH = 48
_SWEPT_CONFIGS = 4
_CHECKS_OF_A_SUSPICION = 2
_SEPARATE_EXTENTS = (8, 2, 4)
"""Multiples of an extent that was tried, from the innermost axis outwards."""
_PROBE = RunOptions(compiles=Stage.NONE, stops_at_fault=True, most_statements=400, seconds=2)
_FROM_INVALID_CALLS = (
    FaultKind.OUT_OF_BOUNDS,
    FaultKind.RACE,
    FaultKind.UNWRITTEN_OUTPUT,
    FaultKind.UNINITIALIZED,
    FaultKind.PADDING,
    FaultKind.TUNING_DEPENDENT,
)


@dataclass
class Trial:
    kind: VariationKind
    case: LauncherCase
    outcome: Outcome
    doubt: str = ""
    """Why its faults may only mean that nobody calls the launcher so."""


@dataclass
class Examination:
    runner: TritonRunner
    options: RunOptions
    on_progress: Callable[[str], None] = lambda _: None
    trials: list[Trial] = field(default_factory=list)

    def single(self, case: LauncherCase) -> Trial:
        """Raises `UnusableReference`."""
        if case.origin is Origin.TRIED:
            self._limit()
        base = self._with_tuning(VariationKind.BASE, case, 2)
        if case.origin is Origin.TRIED and base.outcome.is_clean and not base.outcome.is_complete:
            whole = checked(self.runner, case, replace(self.options, most_statements=STARTING_STATEMENTS))
            if whole.ending is Ending.RAN and whole.is_complete:
                base.outcome = whole
        if base.outcome.faults and case.tried:
            base.doubt = _doubt_in_tried(case, base.outcome)
        if base.outcome.is_clean and case.launcher.kind is not LauncherKind.KERNEL:
            for name in (name for name in case.tensors if name in base.outcome.strides_read):
                for layout in (Layout.STEPPED, Layout.PITCHED, Layout.WIDE):
                    self._strided(base, sweep.strided(case, name, layout), name)
        if dense := _dense(case) if base.outcome.is_clean else None:
            twin = self.runner.run(dense, replace(self.options, compiles=Stage.NONE))
            base.outcome.faults += _layout_faults(base.outcome, twin, "strided inputs")
        return base

    def swept(self, case: LauncherCase) -> Trial:
        """Raises `UnusableReference`."""
        base = self.single(_separated(self.runner, case) if case.origin is Origin.TRIED else case)
        self._limit()
        variations = sorted(self.runner.variations(base.case, base.outcome), key=lambda each: each.case.count)
        is_tuned = any(launch.configs > 1 for launch in base.outcome.launches)
        checks: Counter[object] = Counter()
        for (kind, other), outcome in zip(variations, self._screened([each.case for each in variations]), strict=True):
            if kind is VariationKind.STRIDED:
                name = next(name for name, each in other.tensors.items() if each != base.case.tensors[name])
                self._strided(base, other, name, outcome)
                continue
            # A harmless suspicion comes up in nearly every case.
            suspected = [(each.fault.identity, kind is VariationKind.VALUES) for each in outcome.suspicions]
            checks.update(suspected)
            if is_tuned and kind is VariationKind.RAGGED and outcome.is_clean:
                trial, is_tuned = self._with_tuning(kind, other, _SWEPT_CONFIGS), False
            else:
                if any(checks[each] <= _CHECKS_OF_A_SUSPICION for each in suspected):
                    outcome = checked(self.runner, other, self.options)
                else:
                    outcome = confirmed(self.runner, other, self.options, replace(outcome, suspicions=[]))
                self.trials.append(trial := Trial(kind, other, outcome))
            trial.doubt = _doubt(trial, base)
            if kind is VariationKind.LONG and trial.outcome.is_clean:
                for name in (name for name in other.tensors if name in trial.outcome.strides_read):
                    self._strided(trial, sweep.strided(other, name, Layout.WIDE), name)
        return base

    def _limit(self) -> None:
        self.options = replace(self.options, most_statements=CHOSEN_STATEMENTS, most_launches=_CHOSEN_LAUNCHES)

    def _screened(self, cases: list[LauncherCase]) -> Iterator[Outcome]:
        """Many in one process, which then compiles each variant of a kernel once."""
        for first in range(0, len(cases), _BATCH):
            batch = cases[first : first + _BATCH]
            self.on_progress(f"{batch[0].launcher.name}: case {first + 2} of {len(cases) + 1}")
            options = with_reference(batch[0], self.options)
            outcomes = self.runner.run_all(batch, options)
            is_lost = all(each.ending is Ending.NOT_RUN and not each.files for each in outcomes)
            yield from (self.runner.run(each, options) for each in batch) if is_lost else outcomes

    def _with_tuning(self, kind: VariationKind, case: LauncherCase, configs: int) -> Trial:
        outcome = checked(self.runner, case, self.options)
        if outcome.is_clean and configs:
            outcome.faults += tuning_faults(self.runner, case, self.options, outcome, configs)
        self.trials.append(Trial(kind, case, outcome))
        return self.trials[-1]

    def _strided(self, dense: Trial, case: LauncherCase | None, name: str, outcome: Outcome | None = None) -> None:
        """`outcome` is that of a run which shared its process with others."""
        if case is None or not dense.outcome.is_clean or any(each.case.key == case.key for each in self.trials):
            return
        is_wide = max(case.tensors[name].strides) * case.tensors[name].shape[0] >= 1 << 31
        most = 0 if is_wide else self.options.most_programs
        if outcome is None or (_is_told(outcome, dense) and any(_layout_faults(outcome, dense.outcome, ""))):
            outcome = self.runner.run(case, replace(self.options, most_programs=most, compiles=Stage.NONE))
        if is_wide:
            # Such a tensor holds zeros, so only its addresses mean anything.
            outcome.faults = [each for each in outcome.faults if each.kind is FaultKind.OFFSET_OVERFLOW]
        elif not outcome.faults:
            outcome.faults += _layout_faults(outcome, dense.outcome, f"a strided `{name}`")
        trial = Trial(VariationKind.STRIDED, case, outcome)
        if case.launcher.is_inner and case.origin is Origin.TRIED:
            trial.doubt = _INNER
        elif not is_wide and _stands_in(name, dense.outcome):
            trial.doubt = f"the launcher passes `{name}` twice, so it may stand in for a tensor that was left out"
        elif not _is_told(outcome, dense):
            trial.doubt = f"the launcher passes no stride of `{name}`, so it may be meant for contiguous tensors"
        self.trials.append(trial)


_INNER = "other host code calls this function, and may never pass such arguments"


def _stands_in(name: str, outcome: Outcome) -> bool:
    """Whether a launch gets an input that it only reads for several parameters."""
    counts = (
        sum(isinstance(each, PassedTensor) and each.source == name for each in launch.arguments.values())
        for launch in outcome.launches
    )
    return name not in outcome.writers and any(count > 1 for count in counts)


def _dense(case: LauncherCase) -> LauncherCase | None:
    is_strided = any(
        each.strides not in ((), each.dense_strides) and all(each.strides) for each in case.tensors.values()
    )
    if not is_strided or case.placements:
        return None
    return case.mapped(lambda _, tensor: replace(tensor, strides=()) if all(tensor.strides) else tensor)


def _layout_faults(strided: Outcome, dense: Outcome, what: str) -> Iterator[Fault]:
    # A tensor that is too large to fill holds other values.
    is_alike = is_comparable(strided) and is_comparable(dense) and strided.tensors.keys() == dense.tensors.keys()
    if is_alike and strided.launches and not dense.is_random and (change := difference(strided, dense, exact=False)):
        message = f"with {what}, {change.text}"
        yield fault_at_writer(FaultKind.LAYOUT_DEPENDENT, message, change.tensor, strided, dense)


def _scalars(outcome: Outcome) -> list[object]:
    """All that the kernels are told of the sizes and strides."""
    return [
        (launch.kernel, launch.grid, [each for each in launch.arguments.values() if not isinstance(each, PassedTensor)])
        for launch in outcome.launches
    ]


def _is_told(outcome: Outcome, other: Trial) -> bool:
    return _scalars(outcome) != _scalars(other.outcome)


def _doubt_in_tried(case: LauncherCase, outcome: Outcome) -> str:
    if case.launcher.is_inner and case.origin is Origin.TRIED:
        return _INNER
    kinds = {fault.kind for fault in outcome.faults}
    # Integers are only tried after floats have failed, and many kernels take none.
    is_plain = len(case.arguments) == 1 and all(each.dtype.is_float for each in case.tensors.values())
    if kinds <= {FaultKind.INVALID_ARGUMENT, FaultKind.TUNING_DEPENDENT, FaultKind.PADDING} or is_plain:
        return ""
    return f"nothing was given for {', '.join(f'`{name}`' for name in sorted(case.tried))}"


def _doubt(trial: Trial, base: Trial) -> str:
    case, outcome = trial.case, trial.outcome
    if not outcome.faults or base.doubt:
        return base.doubt
    if case.launcher.is_inner and case.origin is Origin.TRIED:
        return _INNER
    if trial.kind is VariationKind.EMPTY:
        return "a kernel may rightly need at least one element"
    if doubt := _doubt_in_indices(case, outcome):
        return doubt
    if trial.kind is VariationKind.VALUES and outcome.faults[0].kind is FaultKind.OUT_OF_BOUNDS:
        return "the kernel takes addresses from these values, and may expect another range"
    if trial.kind in (VariationKind.TYPE, VariationKind.VALUES) or outcome.faults[0].kind not in _FROM_INVALID_CALLS:
        return ""
    if not _is_told(outcome, base):
        return "the kernels are not told of the size that changed, so it may be fixed"
    if any(tensor.dtype.is_integer and tensor.values for tensor in case.tensors.values()):
        return "its indices or lengths were chosen for other sizes"
    if any(
        each.dtype.is_integer and each.range != base.case.tensors.get(name, each).range
        for name, each in case.tensors.items()
    ):
        return "its indices were set to 0 to fit this size, and may count from 1"
    sizes = (name for name, value in case.arguments.items() if name in case.tried and _may_be_a_size(value))
    return next((f"`{name}` was chosen for other sizes" for name in sizes), "")


def _may_be_a_size(value: Argument) -> bool:
    return any(map(_may_be_a_size, value)) if type(value) is tuple else type(value) is int and value > 2


def _doubt_in_indices(case: LauncherCase, outcome: Outcome) -> str:
    is_open = (each.dtype.is_integer and not each.values for each in case.tensors.values())
    if outcome.faults[0].kind in (FaultKind.RACE, FaultKind.UNWRITTEN_OUTPUT) and case.tried and any(is_open):
        return "its random indices repeat, and the kernel may need distinct ones"
    return ""


def _separated(runner: TritonRunner, case: LauncherCase) -> LauncherCase:
    """In a case that was tried, all extents are alike. Axes get their own if they can both grow and shrink cleanly."""
    name, main = max(case.tensors.items(), key=lambda pair: pair[1].count, default=("", None))
    for at, factor in zip(range(len(main.shape))[:0:-1] if main else (), _SEPARATE_EXTENTS, strict=False):
        shape = case.tensors[name].shape
        if shape.count(size := shape[at]) < 2 or size < 4:
            continue
        new = size * factor if size == 4 else size * 2 if factor == 8 else size // factor
        groups = list(sweep.axis_groups(case, (name, at)))
        for batch in (groups[:1], groups[1:]):
            cases = [sweep.with_axes(case, dict.fromkeys(group, each)) for group in batch for each in (new, size // 2)]
            works = [each.is_clean and bool(each.functions) for each in runner.run_all(cases, _PROBE)]
            if fitting := [cases[index] for index in range(0, len(cases), 2) if all(works[index : index + 2])]:
                case = fitting[0]
                break
    return case
