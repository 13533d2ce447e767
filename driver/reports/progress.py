"""The progress bar of the fix loop."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kernlint.terminal import printable


@contextmanager
def progress_bar(*, wanted: bool) -> Iterator[Callable[[int, int, str], None]]:
    """Yields a function of (done, total, file name). It draws only on a terminal, and leaves nothing behind."""
    if not wanted or not sys.stderr.isatty():
        yield lambda _done, _total, _subject: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    subject = TextColumn("{task.description}", markup=False)
    columns = (TextColumn("verifying"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), subject)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total, name: bar.update(task, completed=done, total=total, description=printable(name[-40:]))
