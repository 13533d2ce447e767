"""Copied into a run as `sitecustomize`, so that data scripts make the same data every time."""

import random
from contextlib import suppress
from typing import Any


def _seed() -> None:
    random.seed(0)
    with suppress(ImportError):
        import numpy as np

        np.random.seed(0)
        make_generator = np.random.default_rng

        def default_rng(seed: Any = None) -> Any:
            return make_generator(random.getrandbits(64) if seed is None else seed)

        setattr(np.random, "default_rng", default_rng)  # noqa: B010 - an assignment would not type-check


if __name__ == "sitecustomize":
    _seed()
