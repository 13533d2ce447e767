"""Turns Ascend C into C++ that tree-sitter accepts. Every step keeps the length and the lines, so offsets hold."""

import re
from collections.abc import Callable

from kernlint.analyzer.cpp.lexer import blank

_QUALIFIERS = (
    "aicore host_aicore aicpu global host device gm ubuf cbuf ca cb cc fbuf ssbuf biasbuf local_mem simd_vf simt_vf "
    "simd_callee simt_callee vector cube forceinline force_inline noinline no_simd_vf_fusion may_used_by_aicore "
    "VEC_SCOPE BLOCK_LOCAL tiling_data_ptr restrict inline sync_alias sync_noalias in out inout shared"
)
_PARENS = rb"\((?:[^()]++|\((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\))*+\)"
_UPPER = rb"[A-Z][A-Z0-9_]{2,}+"


def _spaces(match: re.Match[bytes]) -> bytes:
    return blank(match.group())


def _keep_first_group(match: re.Match[bytes]) -> bytes:
    return match.group(1) + blank(match.group()[len(match.group(1)) :])


def _parenthesise_condition(match: re.Match[bytes]) -> bytes:
    """`if IS_X(k) {` becomes `if(IS_X(k)){`, using up the spaces around the macro."""
    keyword, before, condition, after = match.groups()
    if not after.startswith(b" "):
        condition, after = condition[:-1] if condition[-1:] != b")" else condition.replace(b"_", b"", 1), b" " + after
    return keyword + b"(" + before[1:] + condition + b")" + after[1:]


_Step = tuple[re.Pattern[bytes], Callable[[re.Match[bytes]], bytes]]

# Each pattern starts with a literal, which the regex engine finds at memory speed.
_STEPS: list[_Step] = [
    (
        re.compile(
            rb"__(?<!\w__)(?:(?:%b)__\b|restrict\b|(?:attribute|mix|launch_bounds|schedmode|in_pipe|out_pipe|inout_pipe)__\s*%b)"
            % (_QUALIFIERS.replace(" ", "|").encode(), _PARENS)
        ),
        _spaces,
    ),
    (re.compile(rb"\[(?:host, *)?aicore(?:, *host)?\]"), _spaces),
    (re.compile(rb"alignas(?<!\walignas)\s*" + _PARENS), _spaces),
    (re.compile(rb"<<<[^;{}]{1,400}?>>>"), _spaces),
    (re.compile(rb"LAUNCH_BOUND(?<!\wLAUNCH_BOUND)\s*" + _PARENS), _spaces),
    (re.compile(rb"(if(?<!\wif))( +)(%b(?: ?%b)?)(\s*)(?=\{)" % (_UPPER, _PARENS)), _parenthesise_condition),
    (re.compile(rb"template(?<!\wtemplate)(?=\s+\w+\s*\()"), _spaces),
    (re.compile(rb",(?=\s*+\))"), _spaces),
    (re.compile(rb"(using\s+\w+\s*=\s*%b)\s*%b" % (_UPPER, _PARENS)), _keep_first_group),
    (re.compile(rb"(struct)\s++%b(?: ?%b)?(?=\s++(?!final\b)\w+\s*[{:])" % (_UPPER, _PARENS)), _keep_first_group),
    (re.compile(rb"->\*"), lambda _: b" .*"),
]

# These start with a set of characters, which is found several times faster than `\b` or a look-behind.
_LINE_START = rb"[\r\n][ \t]*+"
_UPPER_WORD = rb"[A-Z](?<!\w[A-Z])[A-Z0-9_]{2,}+"
_SPECIFIER_FOLLOWER = rb"(?:class|struct|template|inline|static|constexpr|void|extern|explicit|typename|const)\b"
_LOWER_CASE_SPECIFIER = (
    _SPECIFIER_FOLLOWER,
    rb"virtual|unsigned|signed|long|short|return|friend|typedef|volatile",
    rb"(?:void\b|(?:bool|float|u?int\w*) +\w+\()",
)

# Guesses about macros. They could damage good code, so they are tried only on a file that has errors.
_RECOVERY_STEPS: list[_Step] = [
    (re.compile(_LINE_START + rb"(?!%b|%b)[a-z]\w*+(?= +%b)" % _LOWER_CASE_SPECIFIER), _spaces),
    (re.compile(rb"%b(?=\s++%b)" % (_UPPER_WORD, _SPECIFIER_FOLLOWER)), _spaces),
    (re.compile(_UPPER_WORD + rb"(?=\s++(?!operator\b)[\w:]++(?:<[^;(){}]*>)?[\s*&]++(?!const\b)[A-Za-z_])"), _spaces),
    (re.compile(rb"%b%b(?=[ \t]*+[\r\n]\s*+[A-Za-z_~{}])" % (_LINE_START, _UPPER)), _spaces),
    (re.compile(rb"%b%b ?%b(?=\s*+[\w}])" % (_LINE_START, _UPPER, _PARENS)), _spaces),
    (
        re.compile(rb"=(?<![\]\w]=)\s*\{[^{};]*\}(?=\s*\)|\s*,\s*(?:const\b|[\w:]+[ &*]+\w))"),
        lambda m: b"= 0" + blank(m[0][3:]) if m[0][1:3].strip(b" {}") == b"" else m[0],
    ),
    (re.compile(rb"template\s*<\s*>"), _spaces),
    (re.compile(rb"(using(?<!\wusing)\s+\w*::[\w:]+)(?:\s*,\s*[\w:]+)+(?=\s*;)"), _keep_first_group),
    (re.compile(rb'(")\s*+%b(?=\s*+")' % _UPPER), _keep_first_group),
]
_MACRO_STATEMENT = re.compile(rb"[\r\n;][ \t]*+%b ?(%b)" % (_UPPER, _PARENS))


def _apply(steps: list[_Step], text: bytes) -> bytes:
    for pattern, replacement in steps:
        text = pattern.sub(replacement, text)
    return text


def mask_dialect(code: bytes) -> bytes:
    """Blank the vendor's qualifiers and launch syntax, and respell what the grammar lacks."""
    return _apply(_STEPS, code)


def mask_macros(text: bytes) -> bytes:
    """Blank what look like macros that stand for specifiers, template headers or whole declarations."""
    return _apply(_RECOVERY_STEPS, b"\n" + text)[1:]


def mask_macro_arguments(text: bytes, has_error: Callable[[int, int], bool]) -> bytes:
    """Blank the arguments of line-leading macro calls where they do not parse."""

    def without_arguments(match: re.Match[bytes]) -> bytes:
        if not has_error(match.start() + 1, match.end()):
            return match.group()
        return text[match.start() : match.start(1) + 1] + blank(match.group(1)[1:-1]) + b")"

    return _MACRO_STATEMENT.sub(without_arguments, text)
