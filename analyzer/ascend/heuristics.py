"""Every guess that is made from the words in a name. Only rules may import this, and no fixer.

A rule may use a guess to hold back advice, or to make a finding pedantic. A finding that rests on one goes through
`Finding.assuming`. What a correctness rule finds with `--select ALL` is an error whatever the names are.
"""

import re

from kernlint.analyzer.ascend.api import Returns, scalar_call_named
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.cpp.types import is_element_size
from kernlint.analyzer.symbolic.evaluation import Evaluation
from kernlint.analyzer.symbolic.facts import Guessed
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, Opcode
from kernlint.analyzer.symbolic.values import Value

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PLURAL = re.compile(r"[a-z]{2,}[^aiosu]s")
_INDEX_WORDS = frozenset({"last", "idx", "index", "id", "end", "final", "highest", "top", "start", "begin", "first"})
_PART_WORDS = frozenset({"former", "tail", "head", "front", "full", "big", "remain", "rem"})
_COUNT_WORDS = frozenset({"n", "num", "number", "count", "cnt", "dim", "total"})
_WORKING_WORDS = frozenset({"used", "active", "busy", "working", "needed", "live"})
_FROM_THE_HOST = (Opcode.INPUT, Opcode.FIELD, Opcode.SYMBOL, Opcode.CONST)

_ALL_ROWS = re.compile(r"(?i)total|^all|elements|numel|whole")
_ONE_ROW = re.compile(r"(?i)^(?:n|num)?_?(?:cols?|columns|width|row_?(?:len|length|size))_?$")
_ROW_COUNT = re.compile(r"(?i)row|line|height|batch|token|^m$")
_TILE = re.compile(r"(?i)tile|tiling|chunk|block(?!Len$)|factor|loop|step|^ub|hidden|embed|vocab|d_?model")
_CORES = re.compile(
    r"(?i)(?:used?|real|need(?:ed)?|active|actual|total|num|n)?_?(?:(?:core|aiv)s?_?(?:num|count|cnt|used)|cores|block_?dim)_?"
)
_FEW = re.compile(
    r"(?i)(?:(?:num|n|local|total|moe|shared|ep|tp)_?)*(?:(?:rank|expert|world|device|peer)s?_?(?:num|count|cnt|size)?|top_?k)_?"
)
_USUAL_CORES, _SHORT_LOOP = 64, 16
_DISPATCH_LOOP = re.compile(r"(?i)dispatch\w*loop")
_ATOMIC_UPDATE = re.compile(r"(?i)atomic(?!.*(?:load|store|fence))")


def is_core_count(limit: Value, spelling: str, *, is_launch_argument: bool) -> Guessed[bool]:
    """Whether what the host passes is the number of working cores, and not the index of the last one.

    A tiling field must be named like a count. An argument of the launch is one unless it is named otherwise.
    """
    return Guessed(_is_named_as_count(limit, is_launch_argument), f"`{spelling}` counts the working cores")


def _is_named_as_count(value: Value, by_default: bool) -> bool:
    words = {word.lower() for word in _WORD.findall(value.name)}
    if words & (_INDEX_WORDS | _PART_WORDS):
        return False
    is_count = by_default or bool(words & (_COUNT_WORDS | _WORKING_WORDS)) or any(map(_PLURAL.fullmatch, words))
    if value.op in CONVERSIONS:
        return _is_named_as_count(value.args[0], is_count and value.bare.op in _FROM_THE_HOST)
    if value.op in (Opcode.SELECT, Opcode.MIN):
        return any(_is_named_as_count(arm, False) for arm in value.args[-2:])
    return is_count and value.op in _FROM_THE_HOST


def counts_one_row(count: Value, passes: Value, *, by_default: bool) -> Guessed[bool]:
    """Whether a mask's counter holds the length of one row, and not that of all the rows of an outer loop."""
    # A row's length alone says too little: the outer loop may walk the blocks of that one row.
    is_row = _ONE_ROW.search(count.bare.name) and any(_ROW_COUNT.search(part.name) for part in passes.walk())
    is_total = count.bare.name == "count" or any(_ALL_ROWS.search(part.name) for part in count.walk())
    name = f"`{count.bare.name}`" if count.bare.name else "the count"
    return Guessed(bool(is_row) or (by_default and not is_total), f"{name} is the length of one row")


def is_tile_length(length: Value) -> Guessed[bool]:
    """Whether a length is a tile that the host chose, or a model's width, so that copies of it are not small."""
    return Guessed(any(_TILE.search(part.name) for part in length.walk()), "the length is that of a tile")


def passes_over_cores(loop: Loop) -> Guessed[bool]:
    """Whether a loop only combines a partial result from each core: a few passes, or some more once in a kernel."""

    def cores(leaf: Value) -> int | None:
        is_asked = leaf.op is Opcode.CALL and scalar_call_named(leaf.name).returns is Returns.CORE_COUNT
        return _USUAL_CORES if is_asked or _CORES.fullmatch(leaf.name) else 4 if is_element_size(leaf) else None

    passes = Evaluation(cores)(loop.trips) if loop.trips is not None and loop.trips.const is None else None
    is_short = passes is not None and passes <= (_SHORT_LOOP if loop.loops else _USUAL_CORES)
    return Guessed(is_short, "the loop's passes are counted in cores")


def is_small_count(count: Value) -> Guessed[bool]:
    """Whether a number counts cores, devices or experts, of which there are some hundreds at most."""
    return Guessed(bool(_CORES.fullmatch(count.name) or _FEW.fullmatch(count.name)), f"`{count.name}` is small")


def is_dispatch_loop(function: str) -> Guessed[bool]:
    return Guessed(bool(_DISPATCH_LOOP.search(function)), f"`{function}` runs until it is told to stop")


def is_atomic_update(function: str) -> Guessed[bool]:
    return Guessed(bool(_ATOMIC_UPDATE.search(function)), f"`{function}` is an atomic update")
