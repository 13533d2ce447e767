"""Settings of the whole Python process that speed up analyses. Only commands make them, never the API."""

import enum
import gc


def tune_interpreter() -> None:
    # Garbage is collected between files. A collection in the middle of an analysis would double its time.
    gc.set_threshold(1_000_000)
    # Members are attributes of their class, so this fallback finds nothing, and Python 3.12 has dropped it.
    # While it exists, each `Opcode.ADD` takes four times as long.
    if "__getattr__" in vars(enum.EnumType):
        delattr(enum.EnumType, "__getattr__")
