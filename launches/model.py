"""A way to run some kernel code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from kernlint.analyzer.source import Source
from kernlint.analyzer.targets import Target
from kernlint.launches.calls import KernelCall
from kernlint.launches.cases import Case
from kernlint.launches.scripts import Script


class Origin(StrEnum):
    CONFIGURATION = "configuration"
    COMMAND_LINE = "command line"
    CASE_TABLE = "case table"
    TILING_TEST = "tiling test"
    RECORDING = "recording"
    TRIED = "tried"
    MAIN = "main"
    UNIT_TEST = "unit-test"
    HARNESS = "harness"

    @property
    def is_stated(self) -> bool:
        """Whether the user means this very launch, rather than one of many tests or a shape that we tried."""
        return self in (Origin.CONFIGURATION, Origin.COMMAND_LINE, Origin.MAIN)


class LaunchError(Exception):
    """A file or a `[[launch]]` table that cannot be used. The message names it and the cause."""


@dataclass(frozen=True)
class Launch:
    """A whole program and its command line. Launches that differ only in `args` share one build."""

    name: str
    origin: Origin
    source: Path
    """The file to compile, or the place from which `text` looks for its includes."""
    text: str | None = None
    """Generated code to compile in place of `source`, which then need not exist."""
    args: tuple[str, ...] = ()
    quoted: tuple[Source, ...] = ()
    """Files that `text` copies lines from, under `#line`. The timing model finds their loops there."""
    defines: Mapping[str, str] = field(default_factory=dict)
    include_paths: tuple[Path, ...] = ()
    extra_sources: tuple[Path, ...] = ()
    """Compiled separately and linked in."""
    folder: str = "."
    """Where in its project the program runs, such as `build`."""
    data_files: Mapping[str, Path] = field(default_factory=dict)
    """Files and folders to copy beside the program, by their relative path there."""
    folders: tuple[str, ...] = ()
    """Empty ones to make there."""
    before: tuple[Script, ...] = ()
    """They make the program's input."""
    after: tuple[Script, ...] = ()
    """They check its output. A failure of theirs becomes the run's."""
    target: Target | None = None
    """The chip that the launch is for, if it says."""
    notes: tuple[str, ...] = ()
    """What a report must say beside the result, such as that the project declares a chip that we do not know."""
    fill_unset_inputs: bool = False
    """Whether a buffer that holds only zeros gets seeded values when the kernel first reads it."""
    fuses_calls: bool = True
    """Whether the vendor's compiler would fuse consecutive memory-based calls."""
    call: KernelCall | None = None
    """A kernel to call from a generated `main()`, in place of `text`."""
    case: Case | None = None
    """What the operator that `source` belongs to is called with. Its host code then decides `call`."""
    unsized: frozenset[str] = frozenset()
    """The case's tensors whose sizes nothing states, and that are therefore not checked."""
    reference: str = ""
    """`FILE[:FUNCTION]`, which computes the case's right outputs."""

    @property
    def is_generated(self) -> bool:
        """Whether what is compiled is our code around the user's, rather than `source` itself."""
        return self.text is not None or self.call is not None or self.case is not None
