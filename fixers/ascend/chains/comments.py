"""Takes what no longer holds out of comments: talk of buffers, their alignment and their barriers."""

# ruff: noqa: RUF001 (comments in Chinese have their own punctuation)

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby

from kernlint.analyzer.findings import SUPPRESSION_MARKERS

NUMBERS_A_STEP = re.compile(
    r"(?i:\b(?:step|stage|phase|group)|步骤)\s*(?:\d|[A-Z]\b|:)|//\W*(?:S?\d+[a-z]?[).:]\s|[①-⑳])"
)
ROW = re.compile(
    r"[\s*/|+-]*(?:\d+[.)]\s*)?(\w+(?:\s*[,/]\s*\w+)*)(?:\(\w+\))?(?:\s*[:：=|(（]|\s{2}|\s[-x×]+\s)", re.ASCII
)
"""Of a table. The group holds the names that it is about."""
COLONS = (":", "：")
_ON_MEMORY = re.compile(
    r"(?i:(?<!\w)(?:tmp|temp)?buf(?:fer)?s?\b|\balias|\bbarrier|\bstorage\b|\bworkspace\b|\balignment\b|^\W*layout:)"
    r"|(?<![A-Za-z])(?:TBuf|UB|WAR|WAW|RAW|VSEL_\w+|Select mode|PipeBarrier|EnQue)(?![A-Za-z])"
    r"|\d ?(?:B|[Bb]ytes?|字节)[ -]?(?:align|对齐)|缓冲|别名|非对齐|对齐尾区|fp\d+ 对齐|零填充|地址重叠"
    r"|高阶 ?API|[Hh]igh-level API|\b[Ee]nsure .*\b(?:done|ready|complete\w*) before\b"
)
_ASIDE = re.compile(r"\s+\([^()]*\)|（[^（）]*）|\s+\[[^\[\]]*\]")
_CLAUSE = re.compile(r"(?:（[^（）]*）|\([^()]*\)|.)+?(?:[;；，。]\s*|\.\s+|$)")
_ENDS_SENTENCE = re.compile(r"[.。;；]\s*$")
_GOES_ON = re.compile(r"//\s*(?:[a-z(]\w*(?!\w|\s*[:=])|\s{2}\S|（)")
_IS_OPEN = re.compile(r"(?:[,，、]|\b(?:because|the|an?|of|to|and|or|is|are|that|so|as|in|on|for|with|by|from|into))$")
_COUNTS_BUFFERS = re.compile(r"\d+ (?:\w+ )?[Bb]uffers|\d+ ?[个份块]")
_LONGEST_DROPPED = 3
_FULL_LINE = 68


def holds_code(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("//")


def may_suppress(line: str) -> bool:
    return any(marker.decode() in line for marker in SUPPRESSION_MARKERS)


def names_any(text: str, names: Collection[str]) -> list[str]:
    """Comments often leave out a member's underscore. A plain word, such as `work`, may not be meant as a name."""
    words = {each.rstrip("_") for each in re.findall(r"\w+", text, re.ASCII)}
    return [each for each in names if each.rstrip("_") in words and is_distinctive(each)]


def is_distinctive(name: str) -> bool:
    return len(name) > 3 and re.search(r".[A-Z0-9]|_.", name) is not None


def pruned(lines: Sequence[str], gone: Collection[str], renames: Mapping[str, str]) -> list[str]:
    """Code with its `//` comments brought up to date. `gone` are names that it no longer has."""
    known = {name: new for name, new in renames.items() if is_distinctive(name)}
    gone = [each for each in gone if each not in renames]
    found: list[str] = []
    for is_code, group in groupby(lines, lambda line: not line.lstrip().startswith("//")):
        for sentence in ([each] for each in group) if is_code else _sentences(list(group)):
            found += _kept(sentence, gone)
    return [renamed(line, known) for line in found]


def renamed(line: str, renames: Mapping[str, str]) -> str:
    code, slashes, text = line.partition("//")
    return code + slashes + re.sub(r"\w+", lambda word: renames.get(word[0], word[0]), text, flags=re.ASCII)


def _sentences(lines: Sequence[str]) -> Iterator[list[str]]:
    sentence: list[str] = []
    for line in lines:
        last = sentence[-1].rstrip() if sentence else ""
        is_labelled = any(each in line.lstrip()[:20] for each in COLONS)
        reads_on = _GOES_ON.match(line.lstrip()) and not is_labelled and not _ENDS_SENTENCE.search(last)
        goes_on = reads_on or _IS_OPEN.search(last) or _is_wrapped(last, line.lstrip())
        if sentence and (not goes_on or may_suppress(line)):
            yield sentence
            sentence = []
        sentence.append(line)
    yield sentence


def _is_wrapped(last: str, line: str) -> bool:
    """Whether a line seems to have ended only because it was full."""
    is_full = len(last.lstrip().encode()) >= _FULL_LINE and not _ENDS_SENTENCE.search(last)
    return is_full and not NUMBERS_A_STEP.search(line) and re.match(r"//\s*[^\W\dA-Z]", line) is not None


def _kept(sentence: list[str], gone: Collection[str]) -> list[str]:
    def is_stale(text: str) -> bool:
        return bool(_ON_MEMORY.search(text) or names_any(text, gone))

    code, slashes, text = sentence[0].partition("//")
    if not is_stale(text) or "/*" in code or "*/" in text or may_suppress(text):
        return sentence
    is_numbered = NUMBERS_A_STEP.search(slashes + text)
    if len(sentence) > 1:
        is_formula = any(" = " in each for each in sentence)
        return sentence * bool(is_numbered or is_formula or len(sentence) > _LONGEST_DROPPED)
    text = _ASIDE.sub(lambda aside: "" if is_stale(aside[0]) else aside[0], text)
    first, *rest = _CLAUSE.findall(text) or [""]
    if not first.strip() or (is_stale(first) and not is_numbered and "=" not in first):
        return [code.rstrip()] * bool(code.strip())
    text = "".join([first, *(each for each in rest if "=" in each or not is_stale(each))])
    return [code + slashes + text.rstrip(" ;；，")]


def without_sentences_on(lines: Sequence[str], names: Collection[str]) -> list[str]:
    """For the heading of a paragraph that has lost some statements."""
    if not all(line.lstrip().startswith("//") and not may_suppress(line) for line in lines):
        return list(lines)
    kept = (each for each in _sentences(lines) if len(each) > _LONGEST_DROPPED or not names_any(" ".join(each), names))
    return [line for each in kept for line in each]


def without_clauses_on(line: str, names: Collection[str]) -> str:
    """For a remark that lists a buffer's uses."""
    code, slashes, text = line.partition("//")
    kept = "".join(each for each in re.findall(r"[^;；]+[;；]?", text) if not names_any(each, names))
    return code + slashes + kept.rstrip(" ;；") if kept.strip() and kept != text else line


def without_items(line: str, names: Collection[str]) -> str | None:
    """For a list of buffers, such as `a(fp32) + b(fp32)`. None if only its label is left."""
    if " = " in line:
        return line  # Its total would be wrong.
    new = line
    for name in names_any(line, names):
        item = rf"(?<![\w.]){re.escape(name.rstrip('_'))}_?(?!\w)(?:\([^()]*\))?"
        shorter = re.sub(rf"\s*[+,、]\s*{item}(?=\s*(?:[+,、]|$))", "", new, count=1)
        new = re.sub(rf"(?<=[:：])(\s*){item}(?:\s*[+,、]\s*|$)", r"\1", new).rstrip() if shorter == new else shorter
    return None if new != line and new.endswith(COLONS) else new


def without_counts(line: str) -> str:
    """For the heading of a table that has lost rows, such as `Plan (7 buffers):`."""
    return _ASIDE.sub(lambda aside: "" if _COUNTS_BUFFERS.search(aside[0]) else aside[0], line)


def spaced(lines: Sequence[str]) -> list[str]:
    """With an empty line only above the comment that opens the next paragraph."""
    found: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        above = found[-1].partition("//")[0].rstrip() if found else ""
        ends = above.endswith((";", "}")) or (bool(found) and found[-1].lstrip().startswith("//"))
        is_between = ends and "UpdateMask" not in above and following.lstrip().startswith("//")
        found += [line] if line.strip() else [""] * is_between
    return found
