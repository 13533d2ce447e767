"""Signs of life during a long run, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 2
_LOG_SECONDS = 10


@contextmanager
def progress_display() -> Iterator[Callable[[str], None]]:
    """A terminal gets one line that is rewritten and then cleared; a log gets a line now and then."""
    started = logged = time.monotonic()
    on_terminal, drawn = sys.stderr.isatty(), False

    def show(state: str) -> None:
        nonlocal logged, drawn
        now = time.monotonic()
        line = f"[{now - started:.0f} s] {state}"
        if on_terminal and now - started >= _QUIET_SECONDS:
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
            drawn = True
        elif not on_terminal and now - logged >= _LOG_SECONDS:
            print(line, file=sys.stderr, flush=True)
            logged = now

    try:
        yield show
    finally:
        if drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
