"""Boils a failed build down to one line: what is not simulated, which API is unknown, or the first error."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from kernlint.analyzer.cpp.atvoss import HOW_TO_ADD, atvoss_name
from kernlint.simulator.building.mirror import MISSING_MARK
from kernlint.simulator.building.runtime_tree import STAND_IN_MARK
from kernlint.simulator.results import SimulationError, Status

_MAX_NAMES = 5
_NO_TENSOR_LIBRARY = (
    "the headers of the vendor's tensor library were not found: add the folders that hold `tensor_api/tensor.h` and "
    "`impl/tensor_api` to `include-paths`"
)

_ERROR = re.compile(r"^(?:(.*?):(\d+):(?:\d+:)? )?(?:fatal )?error: (.*)$", re.MULTILINE)
_USER_LINE = re.compile(r"^(/.*?):(\d+):\d+: +(?:required from|note: in (?:instantiation|expansion))", re.MULTILINE)
_UNDEFINED = re.compile(r"undefined reference to [`'](.*)'|^\s+\"(.*)\", referenced from", re.MULTILINE)
_MISSING = re.compile(rf"{MISSING_MARK}([^\s'\"]+)")
_MACHINE_TROUBLE = re.compile(
    r"internal compiler error|PLEASE submit a bug report|terminated program|out of memory|memory exhausted"
    r"|No space left|Disk quota|File too large|Permission denied|No such file|file not found|Input/output error"
)
_UNKNOWN_NAME = [
    re.compile(pattern)
    for pattern in (
        r"'(?P<name>\w+)' is not a member of '(?P<scope>[\w:]+)",
        r"'(?P<name>\w+)' in namespace '(?P<scope>[\w:]+)' does not name",
        r"'(?:const )?(?:class |struct )?(?P<scope>[\w:]+).* has no member named '(?P<name>\w+)'",
        r"no (?:member|type|template) named '(?P<name>\w+)' in (?:namespace )?'(?P<scope>[\w:]+)",
        r"'(?:(?P<scope>[\w:]+)::)?(?P<name>\w+)' (?:was not declared|has not been decl|does not name|is not a namesp)",
        r"(?:undeclared identifier|unknown type name|no template named) '(?P<name>\w+)'(?P<scope>)",
    )
]
_NO_OVERLOAD = re.compile(r"no matching (?:member )?function for call to '(?:[\w:]+(?:<.*?>)?::)?(\w+)")
_API_SCOPE = re.compile(r"AscendC|MicroAPI|Reg\b|platform_ascendc|kl\b")
_API_NAME = re.compile(r"[A-Z]\w*[a-z]\w*|acl\w+|ACL_\w+|asc_\w+|__\w+")
_NOT_SIMULATED = (
    ("the inside of the Matmul API", re.compile(r"MATMUL_\w*MODULE\w*|MatmulInput\w+Type|InputTypeTag")),
    ("the convolution API", re.compile(r"Conv[23]D\w*|Gemm")),
)


@dataclass(frozen=True)
class Complaint:
    file: str
    line: int
    message: str
    notes: str

    @property
    def place(self) -> str:
        """A prefix such as "kernel.cpp:12: ", or empty."""
        return f"{Path(self.file).name}:{self.line}: " if self.file else ""

    def unknown_name(self) -> tuple[str, str] | None:
        """The scope and the name."""
        match = next(filter(None, (pattern.search(self.message) for pattern in _UNKNOWN_NAME)), None)
        return (match["scope"] or "", match["name"]) if match else None


def explain_failure(output: str) -> SimulationError:
    # g++ says this of a function whose parameter has an unknown type, and only then names the type.
    errors = [error for error in errors_in(output) if not error.message.endswith("declared void")] or errors_in(output)
    status, reason = (
        _not_simulated(errors) or _unknown_api(errors) or (Status.BUILD_ERROR, _first_error(errors, output))
    )
    # Toolkit headers are expected to be missing. Any other may be the cause.
    missing = [name for name in dict.fromkeys(_MISSING.findall(output)) if not re.search(r"kernel_|_api/|^lib/", name)]
    if any(map(atvoss_name, missing)) and status is not Status.NOT_SIMULATED:
        status, reason = Status.NOT_SIMULATED, f"the `atvoss` headers were not found: {HOW_TO_ADD} ({reason})"
    if re.search(rf"{MISSING_MARK}\S*tensor_api/", output) and status is not Status.NOT_SIMULATED:
        status, reason = Status.NOT_SIMULATED, f"{_NO_TENSOR_LIBRARY} ({reason})"
    if missing and status is not Status.NOT_SIMULATED:
        reason += f" (not found: {', '.join(missing[:_MAX_NAMES])}; see `include-paths`)"
    details = "\n".join(line for line in output.splitlines() if MISSING_MARK not in line and not _is_ours(line))
    failure = SimulationError(status, reason, details)
    blames_the_code = any(error.file for error in errors) or _UNDEFINED.search(output)
    failure.depends_on_machine = not blames_the_code or bool(_MACHINE_TROUBLE.search(output))
    return failure


def _is_ours(line: str) -> bool:
    return line.startswith("In file included from") or line.lstrip().startswith("from ")


def errors_in(output: str) -> list[Complaint]:
    matches = list(_ERROR.finditer(output))
    errors = []
    for index, match in enumerate(matches):
        file, line = match[1], match[2]
        before = output[matches[index - 1].end() if index else 0 : match.start()]
        notes = output[match.end() : matches[index + 1].start() if index + 1 < len(matches) else None]
        if file and STAND_IN_MARK in file:
            callers = (place for place in _USER_LINE.findall(before + notes) if STAND_IN_MARK not in place[0])
            file, line = next(callers, (file, line))
        errors.append(Complaint(file or "", int(line or 0), match[3], notes))
    return errors


def _not_simulated(errors: list[Complaint]) -> tuple[Status, str] | None:
    for error in errors:
        for what, names in _NOT_SIMULATED:
            if (unknown := error.unknown_name()) and any(map(names.fullmatch, (*unknown[0].split("::"), unknown[1]))):
                return Status.NOT_SIMULATED, f"{error.place}{what} is not simulated (`{unknown[1]}`)"
    return None


def _api_in(error: Complaint) -> str | None:
    if unknown := error.unknown_name():
        scope, name = unknown
        if _API_SCOPE.match(scope) or (not scope and _API_NAME.fullmatch(name)):
            return f"`{scope}::{name}`" if scope else f"`{name}`"
    elif (call := _NO_OVERLOAD.search(error.message)) and STAND_IN_MARK in error.notes:
        return f"this form of `{call[1]}`"
    return None


def _unknown_api(errors: list[Complaint]) -> tuple[Status, str] | None:
    # Later errors are often knock-on effects, so the first decides what kind of failure this is.
    if not errors or _api_in(errors[0]) is None or "KlTilingData" in errors[0].message:
        return None
    names = list(dict.fromkeys(filter(None, map(_api_in, errors))))
    return Status.UNKNOWN_API, f"{errors[0].place}unknown to the simulator: {', '.join(names[:_MAX_NAMES])}"


def _first_error(errors: list[Complaint], output: str) -> str:
    if undefined := _UNDEFINED.search(output):
        return f"does not link: `{undefined[1] or undefined[2]}` is declared but not defined"
    if "internal compiler error" in output:
        return "does not build: the compiler crashed; try another, such as CXX=clang++"
    if not errors:
        return f"does not build: {output.strip().splitlines()[-1] if output.strip() else 'the compiler said nothing'}"
    first = errors[0]
    _, name = first.unknown_name() or ("", "")
    if name == "KlTilingData":
        return f"{first.place}GET_TILING_DATA has no tiling structure; name one with `tiling` in a [[launch]]"
    if name.startswith(("DTYPE_", "ORIG_DTYPE_")):
        return f"{first.place}`{name}` comes from the vendor's build; give it a value in `defines`"
    return f"{first.place}does not build: {first.message}"
