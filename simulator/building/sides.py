"""Which kinds of core a program is built for.

The vendor compiles a kernel once for vector cores and once for cube cores, with other constants. Here the second build
is a library, which the runtime loads when a cube core starts, and is made only if it can differ from the first.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from kernlint.analyzer.cpp.skimming import body_after
from kernlint.analyzer.cpp.tokens import Splice, Tokens

CUBE_MACROS = b"""#define g_coreType kl_cubeCoreType
#if defined(__DAV_C310_VEC__)
#define __DAV_C310_CUBE__ 1
#elif defined(__DAV_C220_VEC__)
#define __DAV_C220_CUBE__ 1
#endif
#define __DAV_CUBE__ 1
#undef __DAV_VEC__
#undef __DAV_C310_VEC__
#undef __DAV_C220_VEC__
"""
CUBE_USE_SYMBOL = b"UsesCubeUnit"
"""Of a function of the runtime that every product calls."""

_CUBE_HINT = re.compile(rb"__cube__|__mix__|_AIC_|[Mm]mad|Matmul|MATMUL")
_CUBE_TYPE = re.compile(r"__cube__|KERNEL_TYPE_(?:AIC_ONLY|MIX_AIC_\w+)")
_PRODUCT = re.compile(r"Mmad\w*|asc_mmad\w*|Matmul(?:Impl)?|REGIST_MATMUL_OBJ")
_BY_SIDE = re.compile(r"ASCEND_IS_(?:NOT_)?AI[CV]|g_coreType|__DAV_(?:C\d+_)?(?:CUBE|VEC)__")
_VECTOR_TYPE = re.compile(r"__vector__|__mix__|KERNEL_TYPE_(?:AIV_ONLY|MIX_\w+_[12]|MIX_AIV_\w+)")
_VECTOR_CODE = re.compile(r"VEC(?:IN|OUT|CALC)|CrossCore\w+Flag|ASCEND_IS_AIV")


@dataclass(frozen=True)
class Sides:
    main_is_for_cubes: bool = False
    has_second_build: bool = False
    untyped_ratio: int | None = None
    """Vector cores for each cube core, in a kernel that names no type but multiplies. None if none can."""

    def macros(self, for_cubes: bool) -> bytes:
        return CUBE_MACROS * for_cubes + b"#define KL_MAY_MULTIPLY\n" * (self.untyped_ratio is not None)


def sides_of(files: Iterable[bytes]) -> Sides:
    texts = list(files)
    if not any(map(_CUBE_HINT.search, texts)):
        return Sides()
    counts = sum(map(_telling_words, texts), Counter[str]())
    words = counts.keys()

    def has(pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, words))

    is_typed = has(_CUBE_TYPE)
    if not is_typed and not has(_PRODUCT):
        return Sides()
    needs_vectors = has(_VECTOR_CODE) or "REGIST_MATMUL_OBJ" in words
    ratio = None if is_typed else 2 if needs_vectors and "ASCENDC_CUBE_ONLY" not in words else 0
    only_cubes = is_typed and not has(_VECTOR_TYPE) and counts["__global__"] == 1
    return Sides(only_cubes, has(_BY_SIDE) and not only_cubes, ratio)


@lru_cache(maxsize=1024)
def _telling_words(text: bytes) -> Counter[str]:
    tokens = Tokens(text)
    patterns = (_CUBE_TYPE, _PRODUCT, _BY_SIDE, _VECTOR_TYPE, _VECTOR_CODE)
    words = [word for word in tokens.distinct if any(pattern.fullmatch(word) for pattern in patterns)]
    words += (tokens[index] for index in tokens.find("__global__", "ASCENDC_CUBE_ONLY"))
    return Counter(words + ["__cube__" for cubes in tokens.first_arguments("__mix__") if cubes != "0"])


def kernel_openings(tokens: Tokens) -> Iterator[Splice]:
    """Starts each kernel with a statement that tells the runtime which cores its qualifiers ask for."""
    heads: dict[int, dict[int, range]] = {}
    for qualifier in tokens.find("__global__"):
        opener = body_after(tokens, qualifier)
        if opener is None or tokens[qualifier - 1] in ("define", "ifndef", "ifdef", "undef"):
            continue
        first = qualifier
        while tokens[first - 1] not in ("", ";", "{", "}", "#"):
            first -= 1
        # A macro may stand for the qualifiers alone, and then the next braces are another declaration's.
        if "void" in tokens.within(range(first, opener)) and tokens[opener - 1] in (")", "endif", "\\"):
            heads.setdefault(opener, {})[first] = range(first, opener)
    for opener, alternatives in heads.items():
        if splices := _alternative_openings(tokens, list(alternatives), opener):
            yield from splices
        else:
            marks = _marked(tokens, next(iter(alternatives.values())))
            yield tokens.end(opener), tokens.end(opener), f" KL_KERNEL({marks})".encode("latin-1")


def _alternative_openings(tokens: Tokens, starts: list[int], opener: int) -> list[Splice]:
    """For a body with a head in each arm of an `#if`. Each head opens a block of its own around the body.

    The braces are digraphs, so that those which later steps count stay balanced.
    """
    heads = [range(start, stop) for start, stop in pairwise([*starts, opener])]
    marks = [_marked(tokens, head) for head in heads]
    ends = [_end_of_parameters(tokens, head) for head in heads]
    closer = tokens.partner(opener)
    if len(set(marks)) < 2 or closer is None or None in ends:
        return []
    # The typed heads make the program count as typed, so one without a type must say that it multiplies.
    untyped = "1, 2" if "REGIST_MATMUL_OBJ" in tokens.distinct else "0, 0"
    texts = (f" <% KL_KERNEL({untyped if mark == '0, 0' else mark})".encode("latin-1") for mark in marks)
    openings = [(tokens.end(end), tokens.end(end), text) for end, text in zip(ends, texts, strict=True) if end]
    return [*openings, (tokens.end(closer), tokens.end(closer), b" %>")]


def _end_of_parameters(tokens: Tokens, head: range) -> int | None:
    """The last parenthesis before the directive that ends the head's arm."""
    directive = next((index for index in head[1:] if tokens[index] == "#"), None)
    return directive - 1 if directive and tokens[directive - 1] == ")" else None


def _marked(tokens: Tokens, head: range) -> str:
    for index in head:
        if tokens[index] == "__mix__" and (closer := tokens.partner(index + 1)):
            return " ".join(tokens.within(range(index + 2, closer)))
        if tokens[index] in ("__cube__", "__vector__"):
            return "1, 0" if tokens[index] == "__cube__" else "0, 1"
    return "0, 0"
