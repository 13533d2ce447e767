"""The words in a name, and those that several guesses look for."""

from __future__ import annotations

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
FIXED_WORDS = frozenset(
    {"head", "heads", "dim", "dims", "ndim", "hidden", "vocab", "expert", "experts", "channel", "channels", "rank"}
    | {"feature", "features", "group", "groups", "weight", "weights", "bias", "gamma", "beta", "cache", "table"}
    | {"shape", "kernel", "filter", "classes", "topk", "max", "stride", "strides", "speculative", "spec", "pool"}
    | {"layers", "bins", "embeddings", "block", "tile", "chunk", "page", "normalized", "boundaries", "lut"}
    | {"draft", "lookahead", "mtp", "beam", "beams", "window"}
)
STRIDES = frozenset({"stride", "strides", "pitch"})


@lru_cache(maxsize=4096)
def words(name: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _WORD.findall(name))


def names_a_model_constant(name: str) -> bool:
    return bool(words(name) & FIXED_WORDS)
