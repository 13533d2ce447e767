"""Lets the runtime follow SIMT threads.

The compiler announces their accesses to memory. Marks in the text add what it cannot: the line, the place in loops
and calls, by which diverged threads meet again, and how much each statement computes.
"""

import re
from collections.abc import Iterable, Iterator

from kernlint.analyzer.ascend.api import SIMT_SPECIFIERS
from kernlint.analyzer.cpp.directives import lex
from kernlint.analyzer.cpp.lexer import blank
from kernlint.analyzer.cpp.skimming import body_after, end_of_declaration
from kernlint.analyzer.cpp.tokens import Splice, Tokens
from kernlint.simulator.building.compiler import Compiler

GRID_MARK = b"/* KL_SIMT */"
"""Left in a launch that has the form of a SIMT kernel's."""

_SIGNS = re.compile(rb"__simt_|\bthreadIdx\s*\.|\bSimt::|KL_SIMT|simt_api/")
_BOUNDS = ("__launch_bounds__", "LAUNCH_BOUND")
_DEFAULT_BOUND, _NO_BOUND = "1024", "::kl::simt::kMostThreads"
_POLLING = re.compile(r"volatile|\w*[aA]tomic_?(?:cas|Cas|CAS)|\w*_ldcg")
_DIVISIONS = ("/", "%", "/=", "%=")
_SIMPLE = re.compile(r"[-+*&|^]=?|[<>]{1,2}=?|[=!]=|&&|\|\||\+\+|--|[?~\[]")
_MATH = re.compile(
    r"(?i)_*(?:h2?)?(?:exp|log|pow|r?sqrt|r?cbrt|a?(?:sin|cos|tan)|erf|f?mod|[lt]gamma)(?:cos|pi|inv|m1|1p|10|[2chf])*"
)
_CONSTANT = re.compile(r"\d.*|[A-Z][A-Z_\d]+|warpSize|sizeof")


def uses_simt(files: Iterable[bytes]) -> bool:
    return any(map(_SIGNS.search, files))


def watching_flags(compiler: Compiler) -> tuple[str, ...]:
    """AddressSanitizer's checks, as calls of functions that the runtime defines, and without its library."""
    options = ["asan-instrumentation-with-call-threshold=0", "asan-stack=0", "asan-globals=0"]
    if not compiler.is_clang:
        # With the macro defined, g++ would not take the usual precompiled header.
        return ("-fsanitize=kernel-address", "-U__SANITIZE_ADDRESS__", *(f"--param={option}" for option in options))
    options += ["asan-guard-against-version-mismatch=0", "asan-recover=1"]
    return ("-Xclang", "-fsanitize=address", *(word for option in options for word in ("-mllvm", f"-{option}")))


def thread_marks(source: bytes) -> Iterator[Splice]:
    if not _SIGNS.search(source):
        return
    lexed = lex(source)
    tokens = Tokens(lexed.code)
    for head, opener in thread_functions(tokens):
        body = range(opener, tokens.partner(opener) or opener)
        marks = _Marker(tokens)
        marks.function(head, body)
        yield from marks.splices
        # clang wants a loop right after `#pragma unroll`.
        for directive in lexed.directives:
            text = source[directive.start : directive.end]
            if directive.keyword == "pragma" and b"unroll" in text and tokens.index_at(directive.start) in body:
                yield directive.start, directive.end, blank(text)


def thread_functions(tokens: Tokens) -> Iterator[tuple[range, int]]:
    """The head and the opening brace of each. In a file of whole SIMT kernels, they have no qualifier of their own."""
    qualifiers = tokens.find(*SIMT_SPECIFIERS)
    if not qualifiers and "AscendC" not in tokens.distinct and _names_thread(tokens, range(len(tokens))):
        qualifiers = tokens.find("__global__", "__aicore__")
    elif "__simt_vf__" not in tokens.distinct:
        kernels = (at for at in tokens.find("__global__", "__aicore__") if _names_thread(tokens, _rest(tokens, at)))
        qualifiers = sorted([*qualifiers, *kernels])
    stop = 0
    for qualifier in qualifiers:
        opener = body_after(tokens, qualifier)
        if qualifier < stop or opener is None:
            continue
        first, stop = qualifier, tokens.partner(opener) or opener
        while tokens[first - 1] not in ("", ";", "{", "}", ":", ">"):
            first -= 1
        # A constant function may size a buffer for the code around it.
        if "constexpr" not in tokens.within(range(first, opener)):
            yield range(first, opener), opener


def _rest(tokens: Tokens, qualifier: int) -> range:
    return range(qualifier, end_of_declaration(tokens, qualifier))


def _names_thread(tokens: Tokens, extent: range) -> bool:
    return "threadIdx" in tokens.distinct and any(tokens.reads(index, "threadIdx", ".") for index in extent)


class _Marker:
    """Every mark goes before a statement and none after, so that no `#if` can part a pair of them."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self.splices: list[Splice] = []

    def function(self, head: range, body: range) -> None:
        tokens = self._tokens
        polls = any(map(_POLLING.fullmatch, set(tokens.within(range(head.start, body.stop)))))
        mark = f" KL_SIMT_FUNCTION({str(polls).lower()})"
        is_entry = "__simt_vf__" in tokens.within(head) or "__global__" in tokens.within(head)
        if "__simt_vf__" in tokens.within(head) or _names_thread(tokens, body):
            mark += f" KL_SIMT_THREAD(({self._bound(head) if is_entry else _NO_BOUND}))"
        self.splices.append((tokens.end(body.start), tokens.end(body.start), f"{mark} ".encode("latin-1")))
        self._block(body.start)

    def _bound(self, head: range) -> str:
        tokens = self._tokens
        bounds = [each for each in tokens.invocations(*_BOUNDS) if each.name in head and each.arguments]
        if bounds:
            return tokens.spelling(bounds[0].arguments[0]) if len(bounds) == 1 else _NO_BOUND
        # It may be in a macro, or on an earlier declaration.
        specifiers = tokens.within(head)[: [*tokens.within(head), "void"].index("void")]
        is_declared = any(tokens[end_of_declaration(tokens, at)] == ";" for at in tokens.find(*_BOUNDS))
        return _NO_BOUND if is_declared or any(map(str.isupper, specifiers)) else _DEFAULT_BOUND

    def _block(self, opener: int) -> int:
        index, closer = opener + 1, self._closer(opener)
        while index < closer:
            index = self._statement(index, "KL_SIMT_AT")
        return closer + 1

    def _statement(self, first: int, macro: str) -> int:
        """Returns the index after it."""
        tokens, word = self._tokens, self._tokens[first]
        if word == "{":
            return self._block(first)
        if word in (";", "}", ""):
            return first + 1
        if word == "else":  # after an arm of an `#if`
            return self._statement(first + 1, "KL_SIMT_ARM")
        if word == "case" or tokens[first + 1] == ":":
            colons = (index for index in tokens.outermost(range(first, len(tokens))) if tokens[index] == ":")
            return next(colons, first) + 1
        opener = first + 1 + (tokens[first + 1] == "constexpr")
        if word == "do" or (word in ("if", "for", "while", "switch") and tokens[opener] == "("):
            return self._control(first, opener, macro)
        end = self._simple_end(first)
        if word not in ("constexpr", "using", "typedef", "static_assert", "static", "extern", "["):
            self._insert(first, f"{macro}({first}, {self._work(range(first, end))})")
        return end

    def _control(self, first: int, opener: int, macro: str) -> int:
        tokens, word = self._tokens, self._tokens[first]
        body = first + 1 if word == "do" else self._closer(opener) + 1
        work = self._work(range(opener, body) if tokens[first + 1] != "constexpr" else range(0), branches=True)
        is_loop = word in ("for", "while", "do")
        self._insert(first, f"{macro}({first}, {0 if is_loop else work})")
        if is_loop:
            self._insert(body, f"KL_SIMT_PASS({work})")
        end = self._statement(body, "KL_SIMT_ARM")
        if word == "do":
            return self._simple_end(end)
        return self._statement(end + 1, "KL_SIMT_ARM") if word == "if" and tokens[end] == "else" else end

    def _simple_end(self, first: int) -> int:
        tokens = self._tokens
        if tokens[first + 1] == "(" and tokens[after := self._closer(first + 1) + 1] == "{":
            return self._closer(after) + 1  # a macro that stands for the head of a loop
        ends = (index for index in tokens.outermost(range(first, len(tokens))) if tokens[index] in (";", "}"))
        end = next(ends, len(tokens))
        return end + (tokens[end] != "}" or end == first)

    def _closer(self, opener: int) -> int:
        return self._tokens.partner(opener) or opener

    def _work(self, extent: range, branches: bool = False) -> str:
        """A division by what looks like a constant becomes a multiplication."""
        tokens, simple = self._tokens, int(branches and bool(extent))
        divisions = functions = skipped = 0
        for index in extent:
            text = tokens[index]
            closer = tokens.template_partner(index) if text == "<" else None
            if closer and tokens[closer + 1] in ("(", "::", "{"):
                skipped = max(skipped, closer + 1)
            if index < skipped:
                continue
            if text in _DIVISIONS and not _CONSTANT.fullmatch(tokens[index + 1]):
                divisions += 1
            else:
                simple += 2 * (text in _DIVISIONS) + bool(_SIMPLE.fullmatch(text))
                functions += tokens[index + 1] == "(" and bool(_MATH.fullmatch(text))
        return f"{simple}, {divisions}, {functions}"

    def _insert(self, index: int, mark: str) -> None:
        start = self._tokens.start(index)
        self.splices.append((start, start, f" {mark} ".encode()))
