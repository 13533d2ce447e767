"""Empties SIMT functions, so that the rest of their file builds without the SIMT library. Calling one stops the run."""

from collections.abc import Iterator

from kernlint.analyzer.cpp.directives import lex
from kernlint.analyzer.cpp.lexer import blank
from kernlint.analyzer.cpp.skimming import end_of_declaration
from kernlint.analyzer.cpp.tokens import Splice, Tokens


def emptied_simt_functions(source: bytes) -> Iterator[Splice]:
    if b"__simt_" not in source:
        return
    lexed = lex(source)
    tokens = Tokens(lexed.code)
    for qualifier in tokens.find("__simt_vf__", "__simt_callee__"):
        closer = end_of_declaration(tokens, qualifier)
        if tokens[closer] != "}" or (opener := tokens.partner(closer)) is None or opener < qualifier:
            continue
        first = qualifier
        while tokens[first - 1].isidentifier():
            first -= 1
        start, end = tokens.end(opener), tokens.start(closer)
        keywords = [directive.keyword for directive in lexed.directives if start <= directive.start < end]
        has_whole_conditionals = sum(keyword.startswith("if") for keyword in keywords) == keywords.count("endif")
        # A constant function may size a buffer for the code around it.
        if has_whole_conditionals and "constexpr" not in tokens.within(range(first, opener)):
            yield start, end, b" KL_SIMT_BODY " + blank(source[start:end])
