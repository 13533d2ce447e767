"""A way to run some kernel code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from kernlint.analyzer.source import Source
from kernlint.analyzer.targets import Target
from kernlint.launches.calls import KernelCall


class Origin(StrEnum):
    CONFIGURATION = "configuration"
    MAIN = "main"
    UNIT_TEST = "unit-test"
    HARNESS = "harness"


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
    call: KernelCall | None = None
    """A kernel to call from a generated `main()`, in place of `text`."""
    args: tuple[str, ...] = ()
    quoted: tuple[Source, ...] = ()
    """Files that `text` copies lines from, under `#line`. The timing model finds their loops there."""
    defines: Mapping[str, str] = field(default_factory=dict)
    include_paths: tuple[Path, ...] = ()
    extra_sources: tuple[Path, ...] = ()
    """Compiled separately and linked in."""
    data_files: Mapping[str, Path] = field(default_factory=dict)
    """Files and folders to copy beside the program, by their relative path there."""
    before: tuple[str, ...] = ()
    """A Python script among `data_files` that makes the program's input, and its arguments."""
    after: tuple[str, ...] = ()
    """One that checks the program's output. Its exit code becomes the run's."""
    target: Target | None = None
    """The chip that the launch is for, if it says."""
    notes: tuple[str, ...] = ()
    """What a report must say beside the result, such as that the project declares a chip that we do not know."""
    fill_unset_inputs: bool = False
    """Whether a buffer that holds only zeros gets seeded values when the kernel first reads it."""
    fuses_calls: bool = True
    """Whether the vendor's compiler would fuse consecutive memory-based calls."""

    @property
    def is_generated(self) -> bool:
        """Whether what is compiled is our code around the user's, rather than `source` itself."""
        return self.text is not None or self.call is not None
