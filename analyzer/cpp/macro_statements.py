"""Finds macros that stand as statements without a semicolon, so that they can be parsed as calls."""

import re
from collections.abc import Iterator

from kernlint.analyzer.cpp.tokens import Tokens

LONE_WORD = re.compile(rb"\n[ \t]++[A-Z][A-Z0-9_]{2,}+[ \t\r]*+\n\s*+[A-Za-z_]")
"""With the statement after it, such a line can pass for a declaration, and so cause no error."""

_CONTROL = frozenset({"if", "for", "while", "switch", "constexpr"})
_OPENS_A_STATEMENT = frozenset({"", ";", "{", "}", ":", "else", "do"})
_OPENS_A_BLOCK = frozenset({"", ")", ";", "}", ":", "else", "do", "__VEC_SCOPE__"})
_STOPS_THE_SEARCH = frozenset({"", ";", "{", "}", "(", "["})
_ASSIGNS = re.compile(r"(?:[-+*/%&|^]|<<|>>)?=")
_KEYWORD = re.compile(
    r"if|else|for|while|do|switch|case|default|return|break|continue|goto|const|constexpr|static|volatile|typename|"
    r"unsigned|signed|auto|using|typedef|template|struct|class|enum|union|decltype|sizeof|alignas|and|or|not|__\w+"
)


def missing_semicolons(code: bytes) -> Iterator[int]:
    """In a function's body, the offset of the space after each `NAME` or `NAME(...)` that is a whole statement.

    Also that of the space before one which follows an assignment, as in `n = count ASSERT(count != 0);`.
    """
    tokens, last_end = Tokens(code), -1
    for index, word in enumerate(tokens):
        if not word.isidentifier() or _KEYWORD.fullmatch(word):
            continue
        if index - 1 != last_end and not _starts_statement(tokens, index):
            if not _trails_an_assignment(tokens, index):
                continue
            yield tokens.end(index - 1)
        call = tokens.invocation(index)
        if not call and word.islower():
            continue  # More likely a statement that is being typed.
        end = call.close if call else index
        if tokens.touches_next(end) or not (call or tokens.starts_line(end + 1) or tokens[end + 1] == "}"):
            continue
        if tokens[end + 1] == "}":
            # `{f(x)}` and `c ? a : b}` may end a list.
            is_whole = tokens[index - 1] != ":" and (tokens[index - 1] != "{" or tokens[index - 2] in _OPENS_A_BLOCK)
        else:
            is_whole = tokens[end + 1].isidentifier() and tokens[end + 1] not in ("and", "or")
        if is_whole and code[tokens.end(end) : tokens.end(end) + 1].isspace():
            last_end = end
            yield tokens.end(end)


def _starts_statement(tokens: Tokens, index: int) -> bool:
    opener = tokens.partner(index - 1) if tokens[index - 1] == ")" else None
    return tokens[index - 1] in _OPENS_A_STATEMENT if opener is None else tokens[opener - 1] in _CONTROL


def _trails_an_assignment(tokens: Tokens, index: int) -> bool:
    """Such code compiles where the macro is empty, as the vendor's assertions are on the device."""
    if not tokens[index].isupper() or tokens[index + 1] != "(" or not _ends_an_operand(tokens, index - 1):
        return False
    if not tokens.data[tokens.end(index - 1) : tokens.end(index - 1) + 1].isspace():
        return False
    while tokens[index := index - 1] not in _STOPS_THE_SEARCH:
        if _ASSIGNS.fullmatch(tokens[index]):
            return True
        if tokens[index] in (")", "]"):
            index = tokens.partner(index) or 0
    return False


def _ends_an_operand(tokens: Tokens, index: int) -> bool:
    text = tokens[index]
    if text == ")" and (opener := tokens.partner(index)) is not None:
        # Parentheses around one word may be a cast, unless they belong to a call.
        is_call = _ends_an_operand(tokens, opener - 1) or tokens.template_partner(opener - 1) is not None
        return is_call or any(each in ("+", "-", "/", "%", "?") for each in tokens.within(range(opener, index)))
    is_word = text.isidentifier() and not _KEYWORD.fullmatch(text) and text not in ("new", "throw")
    return is_word or text == "]" or text[:1].isdigit()


def with_semicolons(text: bytes, code: bytes) -> bytes:
    """`text` is `code` with its qualifiers masked. Each semicolon takes the place of a space or a line's end."""
    mended = bytearray(text)
    for offset in missing_semicolons(code):
        mended[offset : offset + 1] = b";"
    return bytes(mended)
