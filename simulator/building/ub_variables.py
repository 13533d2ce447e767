"""Moves variables that are declared `__ubuf__` into the running core's UB, and likewise for the cube's memories."""

from collections.abc import Iterator

from kernlint.analyzer.cpp.tokens import Splice, Tokens

_ALIGNMENTS = ("__align__", "alignas")
_CUBE_POSITIONS = {
    "__cbuf__": "A1",
    "__ca__": "A2",
    "__cb__": "B2",
    "__cc__": "CO1",
    "__biasbuf__": "C2",
    "__fbuf__": "C2PIPE2GM",
}
_LOCATIONS = {
    "__gm__": "GM",
    "__ubuf__": "UB",
    "__cbuf__": "L1",
    "__ca__": "L0A",
    "__cb__": "L0B",
    "__cc__": "L0C",
    "__biasbuf__": "BIAS",
    "__fbuf__": "FIXBUF",
}


def ub_variables(tokens: Tokens) -> Iterator[Splice]:
    """Those of the forms `T name[N];`, `T name;` and `extern T name[];`."""
    for qualifier in tokens.find("__ubuf__", *_CUBE_POSITIONS):
        first, name = qualifier, _last_name(tokens, qualifier + 1)
        while tokens[first - 1] in ("extern", "static", "volatile"):
            first -= 1
        end = name + 1
        while tokens[end] == "[" and (closer := tokens.partner(end)):
            end = closer + 1
        is_variable = tokens[first - 1] != "typedef" if end > name + 1 else tokens[first - 1] in (";", "{", "}")
        if name <= qualifier + 1 or tokens[end] != ";" or not tokens[name].isidentifier() or not is_variable:
            continue
        if any(map(tokens.starts_line, range(first + 1, end + 1))):
            continue
        aligned = tokens[qualifier + 1] in _ALIGNMENTS and tokens.partner(qualifier + 2)
        kind = tokens.spelling(range((aligned or qualifier) + 1, name))
        if tokens.reads(name + 1, "[", "]"):
            held = "auto*"
            place = f"static_cast<{kind} (*){tokens.spelling(range(name + 3, end))}>(::kl::simt::DynamicUb())"
        else:
            position = _CUBE_POSITIONS.get(tokens[qualifier])
            placer = f"cube::ArrayIn<::AscendC::TPosition::{position}, " if position else "UbArray<"
            held, place = "auto&", f"::kl::{placer}{kind}{tokens.spelling(range(name + 1, end))}>([] {{}})"
        placed = f"{held} {tokens[name]} = {place};"
        if _is_global(tokens, first):
            # Each core has its own, so every use asks for it.
            placed = f"inline {held} {tokens[name]}() {{ return {place}; }}"
            uses = (use for use in tokens.find(tokens[name]) if use > end and tokens[use - 1] not in (".", "->"))
            yield from ((tokens.end(use), tokens.end(use), b"()") for use in uses)
        yield tokens.start(first), tokens.end(end), placed.encode("latin-1")


def pointer_locations(tokens: Tokens) -> Iterator[Splice]:
    """Says which memory is meant where only a qualifier does: in a cast into SSBUF, and in `MakeMemPtr(x)`."""
    for qualifier in tokens.find("__ssbuf__"):
        if tokens.reads(qualifier - 2, "reinterpret_cast", "<"):
            yield tokens.start(qualifier - 2), tokens.end(qualifier - 2), b"::kl::cube::InSsbuf"
    calls = tokens.invocations("MakeMemPtr")
    declared = [(_declared_name(tokens, index), index) for index in tokens.find(*_LOCATIONS)] if calls else []
    for call in calls:
        before = {name: tokens[index] for name, index in declared if index < call.name}
        words = tokens.within(range(call.name + 2, tokens.partner(call.name + 1) or 0))
        memory = next(filter(_LOCATIONS.__contains__, (before.get(word, word) for word in words)), None)
        if memory:
            location = f"<::AscendC::Te::Location::{_LOCATIONS[memory]}>"
            yield tokens.end(call.name), tokens.end(call.name), location.encode()


def _declared_name(tokens: Tokens, qualifier: int) -> str:
    last = _last_name(tokens, qualifier + 1)
    name = _last_name(tokens, last + 2) if tokens[last + 1] == "*" else last
    return tokens[name] if name > qualifier + 1 and tokens[name].isidentifier() else ""


def _last_name(tokens: Tokens, index: int) -> int:
    """The last token of the type and name that start here."""
    while tokens[index].isidentifier() or tokens[index] == "::":
        closer = tokens.template_partner(index + 1) if tokens[index + 1] == "<" else None
        index = (closer or (tokens[index] in _ALIGNMENTS and tokens.partner(index + 1)) or index) + 1
    return index - 1


def _is_global(tokens: Tokens, index: int) -> bool:
    around = (opener for opener in tokens.find("{") if opener < index <= (tokens.partner(opener) or index))
    in_macro = tokens.data[tokens.data.rfind(b"\n", 0, tokens.start(index)) - 1 : tokens.start(index)].strip()
    if in_macro.startswith(b"\\") or b"define" in in_macro:
        return False
    return all("namespace" in (tokens[opener - 1], tokens[tokens.qualified(opener - 1).start - 1]) for opener in around)
