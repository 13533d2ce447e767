"""Modelled time: hands a machine description to the runtime, and reads back what each launch cost."""

from pathlib import Path

from kernlint.analyzer.targets import Target


class LaunchTiming:
    """What one launch cost."""


def prepare(scratch: Path, target: Target, *, sources: tuple[Path, ...] = (), timeline: bool = False) -> dict[str, str]:
    """Write the machine description into `scratch`, and return the environment that points the program at it."""
    return {"KERNLINT_TIMING": str(scratch)}


def collect(scratch: Path) -> list[LaunchTiming]:
    """The launches that the program finished, in order."""
    return []


def progress(scratch: Path) -> str:
    """A few words on how far the running program has got."""
    return ""
