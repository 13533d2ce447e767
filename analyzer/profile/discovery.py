"""From a file or a folder to a profile. A file's kind is told from its content, so it may have been renamed."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kernlint.analyzer.profile import call_timings, launch_table, msprof_op, msprof_simulator, summary
from kernlint.analyzer.profile.model import UNNAMED, KernelProfile, Profile, ProfileError, ProfileFormat, merge_launches
from kernlint.analyzer.profile.table import CsvTable, column_key, open_table
from kernlint.analyzer.profile.text import open_text

MAX_JSON_BYTES = 64 << 20

_VENDOR_FILE = re.compile(
    r"(op_?summary|kernel_details|OpBasicInfo|PipeUtilization|Memory(?![a-z]|_record)|.*_(instr|code)_exe).*\.csv"
    r"|summary\.json",
    re.IGNORECASE,
)
_OTHER_FILE = re.compile(r"(?!trace|msprof|visualize).*\.(csv|tsv|jsonl?)", re.IGNORECASE)
_OP_TABLE = re.compile(r"(?:OpBasicInfo|PipeUtilization|Memory)(.*)\.csv", re.IGNORECASE)
_NOT_BLANK = re.compile(r"\S")
_CORE_FOLDER = re.compile(r"core\d+\.\w+")
_REPORT_FOLDER = re.compile(r"kernel_(?:\d+_)?(.+)_reports")
_GENERIC_FOLDER = re.compile(r"\d+|simulator|report|results|device\d+|OPPROF_.*")
_UNRECOGNISED = (
    "not a profile: expected summary.json, a table from `msprof op` or its simulator, "
    "op_summary, kernel_details, or call timings with a `time_us` or `time_ms` column"
)


class _NotAProfileError(ProfileError):
    pass


def read_profile(path: Path) -> Profile:
    """Raises `ProfileError`, whose message names the file, if nothing can be read."""
    reader = _ProfileCollector()
    with _naming(path):
        if not path.exists():
            raise ProfileError("no such file or folder")
        is_folder = path.is_dir()
    if is_folder:
        reader.add_folder(path)
    else:
        reader.add_file(path)
        reader.add_companions(path)
    kernels = reader.kernels()
    if not kernels:
        raise ProfileError("\n".join(reader.problems) or f"{path}: no profile was found in this folder")
    return Profile(sorted(kernels, key=lambda kernel: (-(kernel.total_us or 0), kernel.label)), reader.problems)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ProfileError(f"{path}: cannot read it: {error.strerror}") from None
    except RecursionError:
        raise ProfileError(f"{path}: the JSON is nested too deeply") from None
    except ProfileError as error:
        raise type(error)(f"{path}: {error}") from None


class _ProfileCollector:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self._launches: list[KernelProfile] = []
        self._op_launches: dict[tuple[Path, str], msprof_op.LaunchTables] = {}
        self._simulated: dict[Path, msprof_simulator.SimulatedLaunch] = {}

    def add_folder(self, root: Path) -> None:
        files = []
        for folder, folders, names in os.walk(root):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            # The PyTorch profiler keeps the raw `PROF_*` folder, whose op_summary repeats kernel_details.csv.
            if os.path.isfile(Path(folder, "ASCEND_PROFILER_OUTPUT", "kernel_details.csv")):  # noqa: PTH113
                folders[:] = [name for name in folders if not name.startswith("PROF_")]
            files += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
        # Beside the vendor's files lie others that only look like timings.
        expected = [file for file in files if _VENDOR_FILE.fullmatch(file.name)]
        for file in expected or [file for file in files if _OTHER_FILE.fullmatch(file.name)]:
            try:
                self.add_file(file)
            except ProfileError as error:
                if expected or not isinstance(error, _NotAProfileError):
                    self.problems.append(str(error))

    def add_companions(self, path: Path) -> None:
        """One table of `msprof op` says little without the others of its launch."""
        if match := _OP_TABLE.fullmatch(path.name):
            for table in ("OpBasicInfo", "PipeUtilization", "Memory"):
                companion = path.with_name(f"{table}{match.group(1)}.csv")
                if companion.name.lower() != path.name.lower() and os.path.isfile(companion):  # noqa: PTH113
                    try:
                        self.add_file(companion)
                    except ProfileError as error:
                        self.problems.append(str(error))

    def add_file(self, path: Path) -> None:
        with _naming(path):
            if not path.is_file():
                raise ProfileError("not a regular file")
            with open_text(path) as pieces:
                start = next(pieces).lstrip()
            if start.startswith("{") or re.match(r"\[\s*[\[\]{\"\d]", start) or path.suffix.lower() == ".json":
                self._add_json(path)
                return
            # The strictest first, so that a title such as "Duration" does not pass for the header.
            for is_header in (_is_vendor_header, call_timings.is_call_table, call_timings.lacks_unit):
                with open_table(path, is_header) as table:
                    if table:
                        self._add_table(path, table)
                        return
            raise _NotAProfileError(_UNRECOGNISED)

    def kernels(self) -> list[KernelProfile]:
        launches = [*self._launches, *(launch.profile() for launch in self._simulated.values())]
        for (folder, _), launch in self._op_launches.items():
            try:
                launches.append(launch.profile())
            except ProfileError as error:
                self.problems.append(f"{folder}: {error}")
        repeats: dict[tuple[ProfileFormat, str, str], list[KernelProfile]] = {}
        for kernel in launches:
            repeats.setdefault((kernel.origin, kernel.name, kernel.shapes), []).append(kernel)
        return [merge_launches(group) for group in repeats.values()]

    def _add_json(self, path: Path) -> None:
        tree = _load_json(path)
        # `kernlint sim --output-format json` wraps one tree for each launch.
        trees = tree.get("launches", tree) if isinstance(tree, Mapping) else tree
        summaries = [tree for tree in (trees if isinstance(trees, list) else [trees]) if _is_summary(tree)]
        if summaries:
            self._launches += [summary.from_summary(tree, _folder_name(path.parent)) for tree in summaries]
        elif kernels := call_timings.read_call_json(tree, path.stem):
            self._launches += kernels
        else:
            raise _NotAProfileError(_UNRECOGNISED)

    def _add_table(self, path: Path, table: CsvTable) -> None:
        if msprof_op.is_basic_info(table.keys):
            first, *others = msprof_op.read_basic_info(table)
            if others:
                self._launches += [launch.profile() for launch in (first, *others)]
            else:
                launch = self._op_launch(path)
                launch.name, launch.duration_us, launch.blocks = first.name, first.duration_us, first.blocks
                launch.task_type = first.task_type
        elif launch_table.is_launch_table(table.keys):
            self._launches += launch_table.read_launch_table(table)
        elif msprof_op.is_core_table(table.keys):
            per_core = msprof_op.read_core_table(table)
            launch = self._op_launch(path)
            launch.per_core = per_core | launch.per_core
        elif msprof_simulator.is_instruction_table(table.keys):
            counts = msprof_simulator.read_scalar_counts(table)
            self._simulated_launch(path).add_scalar_counts({} if "cubecore" in path.name else counts)
        elif msprof_simulator.is_line_table(table.keys):
            times = msprof_simulator.read_line_times(table)
            self._simulated_launch(path).add_line_times(times)
        else:
            self._launches += call_timings.read_call_table(table, path.stem)

    def _op_launch(self, path: Path) -> msprof_op.LaunchTables:
        # Launches normally have a folder each. Gathered into one, they differ in their suffix.
        match = _OP_TABLE.fullmatch(path.name)
        suffix = match.group(1) if match and len(list(path.parent.glob("OpBasicInfo*.csv"))) > 1 else ""
        return self._op_launches.setdefault((path.parent, suffix), msprof_op.LaunchTables(_folder_name(path.parent)))

    def _simulated_launch(self, path: Path) -> msprof_simulator.SimulatedLaunch:
        folder = path.absolute().parent
        folder = folder.parent if _CORE_FOLDER.fullmatch(folder.name) else folder
        return self._simulated.setdefault(folder, msprof_simulator.SimulatedLaunch(_folder_name(folder)))


def _is_vendor_header(keys: Collection[str]) -> bool:
    return (
        msprof_op.is_basic_info(keys)
        or launch_table.is_launch_table(keys)
        or msprof_op.is_core_table(keys)
        or msprof_simulator.is_instruction_table(keys)
        or msprof_simulator.is_line_table(keys)
    )


def _is_summary(tree: Any) -> bool:
    return isinstance(tree, Mapping) and any(column_key(key) in map(column_key, summary.SECTIONS) for key in tree)


def _load_json(path: Path) -> Any:
    """One document, or several in a row as a list."""
    if path.stat().st_size > MAX_JSON_BYTES:
        raise ProfileError(f"the file is larger than the limit of {MAX_JSON_BYTES >> 20} MiB for JSON")
    with open_text(path) as pieces:
        text = "".join(pieces)
    decoder, documents, end = json.JSONDecoder(), [], 0
    try:
        while start := _NOT_BLANK.search(text, end):
            document, end = decoder.raw_decode(text, start.start())
            documents.append(document)
    except json.JSONDecodeError as error:
        raise ProfileError(f"line {error.lineno}: not valid JSON: {error.msg}") from None
    except ValueError:
        raise ProfileError("a number in the JSON is too long") from None
    return documents[0] if len(documents) == 1 else documents


def _folder_name(folder: Path) -> str:
    """What to call a kernel whose files do not name it: the nearest folder that the profiler named after it."""
    folder = folder.absolute()
    if report := _REPORT_FOLDER.fullmatch(folder.name):
        return report.group(1) if not report.group(1).isdecimal() else f"kernel_{report.group(1)}"
    named = next((part for part in (folder, *folder.parents) if not _GENERIC_FOLDER.fullmatch(part.name)), folder)
    return named.name if named.parent.name.startswith(("OPPROF_", "device")) else UNNAMED
