"""Vector intrinsics: explicit, overloaded, unprefixed and pasted together by macros."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.riscv.c_text import CText
from kernlint.analyzer.riscv.opcodes import BY_MNEMONIC, Spelling, Use
from kernlint.analyzer.source import Span

_BY_STEM = {mnemonic.partition(".")[0]: opcode for mnemonic, opcode in BY_MNEMONIC.items()}
_POLICY = rb"(?:_rm)?(?:_(?:m|tu|tum|tumu|mu|ta|tam|tama))?"
_INTRINSIC = re.compile(
    rb"(?<!\w)(?P<prefix>__riscv_|__builtin_rvv_)?(?P<stem>" + "|".join(_BY_STEM).encode() + rb")"
    rb"(?:(?P<typed>_v[sfx]?(?:_[fiu]\d*(?:mf?\d)?\w*|_?(?=\s*##)|_\b|\b))|" + _POLICY + rb"\b|_(?=\s*##))"
)
_BUILTIN = re.compile(rb"\b__builtin_reduce_(max|min)(?:imum)?\b")
_FLOAT_VECTOR = r"vfloat(16|32|64)(mf?\d)_t"
_FLOAT_TYPE = re.compile(r"float|double|_Float16|__fp16|float(?:16|32|64)_t|vfloat\w+")
_SIGNATURE = re.compile(r"__riscv_[a-z]+(?:_vs_f(16|32|64)(mf?\d)_f\d\dm1)?(_rm)?(?:_(m|tu|tum))?")
_WHOLE_GROUPS = ("m1", "m2", "m4", "m8")
_GROUPS = {"16": ("mf4", "mf2", *_WHOLE_GROUPS), "32": ("mf2", *_WHOLE_GROUPS), "64": _WHOLE_GROUPS}
_LOOK_BACK = 8_000
_EXPLICIT_ROUNDING = "the call sets a rounding mode, which scalar C cannot express"


def find_uses(text: CText) -> Iterator[Use]:
    for match in _INTRINSIC.finditer(text.code):
        opcode = _BY_STEM[match.group("stem").decode()]
        if _is_intrinsic(text, match) and (opcode.stem != "vrgather" or _has_immediate_index(text, match)):
            yield Use(opcode, Span(text.source, *match.span()), Spelling.INTRINSIC)
    for match in _BUILTIN.finditer(text.code):
        arguments = text.arguments(match.end())
        if arguments and _is_float_vector(text, arguments[0]):
            yield Use(_BY_STEM[f"vfred{match.group(1).decode()}"], Span(text.source, *match.span()), Spelling.BUILTIN)


def _is_intrinsic(text: CText, match: re.Match[bytes]) -> bool:
    """A bare `vfredusum` is the old overloaded intrinsic only where it is called: it could be anyone's name."""
    pasted = text.code[match.end() : match.end() + 8].lstrip().startswith(b"##")
    if match.group("prefix") or pasted or re.search(rb"_[fiu]\d+mf?\d|_f?$", match.group("typed") or b""):
        return True
    name = text.tokens.index_at(match.start())
    before = text.tokens[name - 1]
    is_declared = before.isidentifier() and before not in ("return", "else") and not text.tokens.starts_line(name)
    return not is_declared and before not in (".", "->", "::") and len(text.arguments(match.end()) or ()) >= 2


def _has_immediate_index(text: CText, match: re.Match[bytes]) -> bool:
    """`vrgather.vi` has no intrinsic of its own: compilers choose it for a small constant index."""
    arguments = text.arguments(match.end()) or []
    return len(arguments) >= 3 and text.code_of(arguments[-2]).rstrip("uU") in map(str, range(32))


def _type_of(text: CText, expression: Span) -> str | None:
    """The type's name, for a typed intrinsic's result or a variable whose nearest declaration is plain."""
    code = text.code_of(expression)
    if result := re.match(r"(?:__riscv_)?v\w+_f(16|32|64)(mf?\d)(?:_rm)?(?:_(?:m|tu|tum|tumu|mu))?\s*\(", code):
        return f"vfloat{result.group(1)}{result.group(2)}_t"
    if not code.isidentifier():
        return None
    tokens = text.tokens
    earlier = tokens.between(max(0, expression.start - _LOOK_BACK), expression.start)
    return next(filter(None, (_declared_type(tokens, at) for at in reversed(earlier) if tokens[at] == code)), None)


def _declared_type(tokens: Tokens, name: int) -> str | None:
    """The `T` of `T name`, `T const& name` or `T other, name`, if the token is declared so."""
    if tokens[name + 1] not in ("=", ";", ",", ")", "{"):
        return None
    index = name - 1
    while tokens[index] == "," and tokens[index - 1].isidentifier():
        index -= 2
    while tokens[index] in ("&", "&&", "const"):
        index -= 1
    return tokens[index] if tokens[index].isidentifier() and tokens[index] not in ("return", "else") else None


def _is_float_vector(text: CText, expression: Span) -> bool:
    name = _type_of(text, expression)
    if name is None:
        return False
    return bool(re.fullmatch(_FLOAT_VECTOR, name)) or any(
        name in definition and any(map(_FLOAT_TYPE.fullmatch, definition)) for definition in text.type_aliases
    )


class SignatureError(Exception):
    """The call is not one of the plain forms. The message says why."""


@dataclass(frozen=True)
class Signature:
    """The arguments are: the mask if any, the destination if the tail is kept, the vector, the start, the length."""

    width: int
    group: str
    """The register group, from `mf4` to `m8`."""
    masked: bool
    keeps_tail: bool


def signature_of(use: Use, text: CText) -> Signature:
    """The signature of a reduction intrinsic."""
    if b"##" in text.code[max(0, use.span.start - 3) : use.span.end + 3]:
        raise SignatureError("a macro pastes the intrinsic's name together")
    name = _SIGNATURE.fullmatch(use.span.text)
    if name is None:
        raise SignatureError("this spelling's arguments differ between compiler versions; use `__riscv_` names")
    width, group, rounds, policy = name.groups()
    masked, keeps_tail = policy in ("m", "tum"), policy in ("tu", "tum")
    if width is None:
        arguments = text.arguments(use.span.end) or []
        if policy is None and len(arguments) > 3:
            # The extra argument is a mask at the front, or else a rounding mode.
            masked = not re.fullmatch(_FLOAT_VECTOR, _type_of(text, arguments[0]) or "")
            if "FRM" in text.code_of(arguments[-2]):
                raise SignatureError(_EXPLICIT_ROUNDING)
        position = masked + keeps_tail
        vector = (
            re.fullmatch(_FLOAT_VECTOR, _type_of(text, arguments[position]) or "") if arguments[position:] else None
        )
        if vector is None:
            raise SignatureError("the vector type of this overloaded call is unknown; use the explicit name")
        width, group = vector.groups()
        rounds = len(arguments) > position + 3
    if (width == "64" and use.opcode.stem.startswith("vfw")) or group not in _GROUPS[width]:
        raise SignatureError("there is no such intrinsic")
    if rounds:
        raise SignatureError(_EXPLICIT_ROUNDING)
    return Signature(int(width), group, masked, keeps_tail)
