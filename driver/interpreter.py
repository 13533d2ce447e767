"""Settings of the whole Python process that speed up analyses. Only commands make them, never the API."""

import gc


def tune_interpreter() -> None:
    # Garbage is collected between files. A collection in the middle of an analysis would double its time.
    gc.set_threshold(1_000_000)
