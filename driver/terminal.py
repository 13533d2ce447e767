"""Text on its way to a reader. File names and source are data: they never steer the terminal."""

import os
import re
import sys
from pathlib import Path
from typing import TextIO

# Control characters, line separators, overrides of writing direction, and the stand-ins for undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """`text` on one line, with whatever a terminal would act on spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match.group())[1:-1], text)


def relative(path: Path | str) -> str:
    """`path` from the working directory if it lies below it, else unchanged."""
    return str(path).removeprefix(os.getcwd().rstrip(os.sep) + os.sep)  # noqa: PTH109 - called for every finding


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 'es' if noun.endswith(('x', 'ch')) else 's'}"


def complain(message: str, label: str = "error") -> None:
    print(f"{label}: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def warn(message: str) -> None:
    complain(message, "warning")


class LineWriter:
    """Writes lines made of plain strings and (text, rich style) pairs. Without colour, rich is never loaded."""

    def __init__(self, stream: TextIO, color: str = "auto") -> None:
        self.stream = stream
        self._console = None
        if color == "always" or (color == "auto" and _wants_color(stream)):
            from rich.console import Console

            self._console = Console(file=stream, force_terminal=True, color_system="standard", no_color=False)

    def line(self, *parts: str | tuple[str, str]) -> None:
        styled = [(part, "") if isinstance(part, str) else part for part in parts]
        if self._console is None:
            self.stream.write(printable("".join(text for text, _ in styled)).rstrip() + "\n")
            return
        from rich.text import Text

        self._console.print(Text.assemble(*((printable(text), style) for text, style in styled)), soft_wrap=True)


def _wants_color(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (stream.isatty() and os.environ.get("TERM") != "dumb")
