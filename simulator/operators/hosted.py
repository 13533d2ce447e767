"""An operator for one chip, with its host code built: turns a case into the call of its kernel."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from kernlint.analyzer.build.operator_flags import operator_defines, plain_name
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.tokens import Tokens, string_contents
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import Target
from kernlint.launches.cases import Case
from kernlint.launches.hosts import Answer
from kernlint.launches.model import Launch, LaunchError
from kernlint.launches.operator_calls import Entry, find_entry, operator_call, type_defines
from kernlint.launches.operators import Operator
from kernlint.simulator.operators.host import build_host
from kernlint.simulator.results import Line, SimulationError, Status
from kernlint.simulator.settings import RunSettings

_MOST_WORDS = 40
_WORD = re.compile(r"\w{1,20}", re.ASCII)


class HostedOperator:
    """Its methods raise `SimulationError`."""

    def __init__(
        self,
        operator: Operator,
        chip: Target,
        project: Project,
        options: Options,
        settings: RunSettings,
    ) -> None:
        self.operator = operator
        self.chip = chip
        self.project = project
        self.options = options
        self.host = build_host(
            operator.folder,
            project,
            options,
            chip.name,
            settings.cancel,
            settings.on_progress or (lambda _: None),
            operator.member,
            settings.cache,
        )
        self.definition = self.host.definition
        self._answers: dict[Hashable, Answer] = {}

    @staticmethod
    def of(
        operator: Operator, chip: Target, project: Project, options: Options, settings: RunSettings
    ) -> HostedOperator:
        """Built once for each view of a project."""
        key = (HostedOperator, operator, chip, repr(options))
        return project.remembered(key, lambda: HostedOperator(operator, chip, project, options, settings))

    @staticmethod
    def for_launch(launch: Launch, project: Project, options: Options, settings: RunSettings) -> HostedOperator:
        operator = Operator.at(launch.source)
        assert operator is not None
        assert launch.target is not None
        options = options.extended(launch.defines, launch.include_paths)
        return HostedOperator.of(operator, launch.target, project, options, settings)

    @property
    def include_paths(self) -> tuple[Path, ...]:
        return (self.operator.folder / "op_kernel",)

    @cached_property
    def symbols(self) -> Symbols:
        """Of the kernel's file."""
        stem = self.definition.kernel_file
        is_named_after_folder = plain_name(self.operator.folder.name) == plain_name(self.definition.name)
        stem = stem or ("" if is_named_after_folder else self.definition.name)
        files = self.operator.entry_files(self.project, self.chip.model, stem)
        if not files:
            raise SimulationError(Status.BUILD_ERROR, "op_kernel holds no .cpp file")
        try:
            return Symbols(self.project, files[0], (*self.include_paths, *self.options.include_paths))
        except SourceError as error:
            raise SimulationError(Status.BUILD_ERROR, f"{files[0].name}: {error}") from None

    @cached_property
    def entry(self) -> Entry:
        try:
            return find_entry(self.symbols, self.definition)
        except LaunchError as error:
            raise SimulationError(Status.BUILD_ERROR, str(error)) from None

    @property
    def _build_defines(self) -> dict[str, str]:
        """Kept by the project, so that each verdict that uses them depends on the CMake files."""
        folder, project = self.operator.folder, self.project
        return project.remembered(
            (operator_defines, self), lambda: operator_defines(folder, project, self.chip, self.entry.file)
        )

    @property
    def host_place(self) -> Line:
        """Where the host sets the core count: the nearest that we know to where it failed."""
        found = ((source, source.data.find(b"SetBlockDim")) for source in self.host.sources)
        places = (Line(source.path, source.line_number(offset)) for source, offset in found if offset >= 0)
        return next(places, Line(self.host.sources[0].path, 1))

    @property
    def files(self) -> set[Path]:
        """Of the host and of the kernel."""
        return {source.path for source in self.host.sources} | set(self.symbols.paths)

    @cached_property
    def words(self) -> list[str]:
        """The short strings in the host's own files, which an attribute may have to equal."""
        definition = self.definition
        own = (source.data for source in self.host.sources if source.path.is_relative_to(self.operator.folder))
        names = {port.name for port in (*definition.inputs, *definition.outputs)}
        names |= {attribute.name for attribute in definition.attributes}
        words = dict.fromkeys(word for data in own for word in _quoted_words(Tokens(data)))
        return [word for word in words if word not in names and not word.startswith("ascend")][:_MOST_WORDS]

    def answers(self, cases: Sequence[Case]) -> list[Answer]:
        """To cases whose outputs are settled."""
        if fresh := {case.key: case for case in cases if case.key not in self._answers}:
            self._answers.update(zip(fresh, self.host.answer(list(fresh.values()), infer=False), strict=True))
        return [self._answers[case.key] for case in cases]

    def defines(self, case: Case) -> dict[str, str]:
        """The macros with which the kernel is built for a case."""
        return {**self._build_defines, **type_defines(self.definition, case), **self.options.defines}

    def tiled(self, launch: Launch) -> Launch:
        """The launch of a case, with the call that this host makes for it."""
        assert launch.case is not None
        (answer,) = self.answers([launch.case])
        if answer.tiling is None:
            raise SimulationError(Status.CRASH if answer.failed else Status.REJECTED, f"the host {answer.reason}")
        try:
            call = operator_call(self.entry, self.definition, launch.case, answer.tiling, launch.unsized)
        except LaunchError as error:
            raise SimulationError(Status.BUILD_ERROR, str(error)) from None
        # Without the kernel's own name, which would make the file include itself.
        place = self.entry.file.with_name(f"{self.definition.name} launch")
        defines = self.defines(launch.case)
        return replace(launch, source=place, call=call, defines=defines, include_paths=self.include_paths)


def _quoted_words(tokens: Tokens) -> Iterator[str]:
    """The string literals of one word, other than in log messages."""
    logs = tokens.invocations(*(text for text in tokens.distinct if "_LOG" in text))
    logged = {index for log in logs for index in range(log.name, log.close)}
    for index in tokens.find(*filter(string_contents, tokens.distinct)):
        if index not in logged and _WORD.fullmatch(word := tokens[index][1:-1]):
            yield word
