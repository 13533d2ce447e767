"""Failures that a program or its checker only prints, while it exits with 0."""

import re

_FAILED = r"fail(?:ed|s|ure)?\b"
_SUBJECT = r"\b(?:tests?|case|verif\w+|check\w*|accuracy|precision|compar\w+|results?|validation)\b"
_VERDICT = re.compile(
    rf"^\W*{_FAILED}\W*$|^\s*\[\s*{_FAILED}\s*\]|{_SUBJECT}[\w .]{{0,30}}?[\s:=]+{_FAILED}"
    r"|(?-i:(?:^|:)\s*FAIL(?:ED)?\b)|(?:测试|验证|校验|比对|对比|精度)\w{0,6}?(?:失败|不通过|未通过|不达标)",
    re.IGNORECASE,
)
# A checker has no other errors to report.
_CHECKERS_VERDICT = re.compile(r"^\W*error\s*[]:]|\bresult (?:is )?(?:error|wrong|incorrect)\b", re.IGNORECASE)
_HARMLESS = re.compile(
    rf"\b(?:0|no|none|not?)\s+(?:\w+\s+)?{_FAILED}|(?:{_FAILED}|error)(?:\s+\w+)?\s*[:=]?\s*(?:0|0\.0+)(?![\w.])"
    r"|^\W*error\s*:\s*[\d.e+-]+\W*$|as expected|expected (?:to )?fail|失败\w{0,2}[\s:\uff1a]*0(?![\d.])",
    re.IGNORECASE,
)
_LONGEST = 200


def printed_failure(output: str, is_checker: bool) -> str | None:
    """The first line that plainly says that the results are wrong."""
    lines = (line[:_LONGEST].strip() for line in output.splitlines())
    failures = (line for line in lines if _VERDICT.search(line) or (is_checker and _CHECKERS_VERDICT.search(line)))
    return next((line for line in failures if not _HARMLESS.search(line)), None)
