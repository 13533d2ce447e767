"""Runs a program that is not trusted to end, to stay small or to keep to its folder."""

from __future__ import annotations

import json
import logging
import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from threading import Event

from kernlint.simulator.spawning import kill_group, spawned

MIB = 1024 * 1024

_POLL_SECONDS = 0.1
_TICK_SECONDS = 0.5


@dataclass(frozen=True)
class Limits:
    seconds: float = 300
    memory_bytes: int = 4096 * MIB
    """Resident memory, summed over the program and its children."""
    output_bytes: int = 16 * MIB
    """Standard output and standard error together."""
    file_bytes: int = 2048 * MIB
    """The size of any one file in the scratch folder."""


DEFAULT_LIMITS = Limits()


class Ending(StrEnum):
    EXITED = "exited"
    CRASHED = "crashed"
    KILLED = "killed"
    """By another process, or by the operating system when memory ran out."""
    TIMEOUT = "timeout"
    MEMORY = "memory"
    OUTPUT = "output"
    CANCELLED = "cancelled"
    NOT_STARTED = "not-started"


@dataclass(frozen=True)
class ProcessResult:
    ending: Ending
    exit_code: int | None
    """None unless the program exited by itself."""
    stdout: str
    stderr: str
    reason: str
    """What happened, as the rest of a sentence about the program: "ran for more than 60 s"."""
    protections: tuple[str, ...] = ()
    """What the operating system enforced, among "writes", "network" and "processes"."""
    peak_memory_bytes: int = 0


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder that is removed afterwards, whatever the program did to it."""
    with TemporaryDirectory(prefix="kernlint-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


def run_confined(
    command: Sequence[str | Path],
    scratch: Path,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    limits: Limits = DEFAULT_LIMITS,
    cancel: Event | None = None,
    on_tick: Callable[[], None] | None = None,
    pass_fds: Sequence[int] = (),
) -> ProcessResult:
    """Runs `command` with no network and with `scratch` as the only place to write. Safe to call from threads.

    The environment holds `env`, PATH, and HOME and TMPDIR set to `scratch`. `on_tick` is called twice a second.
    The program inherits `pass_fds`.
    """
    if os.name != "posix":
        return ProcessResult(Ending.NOT_STARTED, None, "", "", "needs Linux or macOS to run; on Windows use WSL")
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "LC_ALL": "C.UTF-8",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        **(env or {}),
    }
    with ExitStack() as stack:
        try:
            with ExitStack() as their_ends:
                streams, (stdout, stderr, status) = zip(*(_pipe(stack, their_ends) for _ in range(3)), strict=True)
                descriptors = {1: stdout, 2: stderr, **{each: each for each in pass_fds}}
                launch = spawned(command, scratch, cwd or scratch, environment, limits.file_bytes, status, descriptors)
                pid = stack.enter_context(launch)
        except (OSError, ValueError) as error:
            return ProcessResult(Ending.NOT_STARTED, None, "", "", f"could not be started: {error}")
        return _Watch(pid, streams, limits).until_done(cancel, on_tick)


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[int, int]:
    ends = os.pipe()
    reader.callback(os.close, ends[0])
    writer.callback(os.close, ends[1])
    return ends


class _Watch:
    """Collects a running program's output and stops it at a limit."""

    def __init__(self, pid: int, streams: Sequence[int], limits: Limits) -> None:
        self.pid = pid
        self.limits = limits
        self.stdout, self.stderr, self.status = bytearray(), bytearray(), bytearray()
        self.streams = tuple(zip(streams, (self.stdout, self.stderr, self.status), strict=True))
        self.started = time.monotonic()
        self.peak_memory = 0

    def until_done(self, cancel: Event | None, on_tick: Callable[[], None] | None) -> ProcessResult:
        next_poll, next_tick = self.started + _POLL_SECONDS, self.started + _TICK_SECONDS
        with selectors.DefaultSelector() as selector:
            for stream, received in self.streams:
                selector.register(stream, selectors.EVENT_READ, received)
            while selector.get_map():
                for key, _ in selector.select(_POLL_SECONDS):
                    chunk = os.read(key.fd, MIB)
                    key.data.extend(chunk)
                    if not chunk:
                        selector.unregister(key.fileobj)
                        if key.data is self.status:  # the program has ended; its children may hold the output open
                            kill_group(self.pid)
                now = time.monotonic()
                if now >= next_poll:
                    next_poll = now + _POLL_SECONDS
                    self.peak_memory = max(self.peak_memory, _resident_bytes(self.pid))
                if stop := self._reason_to_stop(cancel):
                    return self._outcome(*stop)
                if on_tick and now >= next_tick:
                    next_tick = now + _TICK_SECONDS
                    on_tick()
        return self._outcome(*self._natural_ending())

    def _reason_to_stop(self, cancel: Event | None) -> tuple[Ending, str] | None:
        if cancel is not None and cancel.is_set():
            return Ending.CANCELLED, "was cancelled"
        if self.peak_memory > self.limits.memory_bytes:
            return Ending.MEMORY, f"used more than {self.limits.memory_bytes // MIB} MiB of memory"
        if len(self.stdout) + len(self.stderr) > self.limits.output_bytes:
            return Ending.OUTPUT, f"printed more than {self.limits.output_bytes / MIB:g} MiB"
        if time.monotonic() - self.started > self.limits.seconds:
            return Ending.TIMEOUT, f"ran for more than {self.limits.seconds:g} s"
        return None

    def _natural_ending(self) -> tuple[Ending, str]:
        facts = self._facts()
        code = facts.get("code")
        if "error" in facts:
            return Ending.NOT_STARTED, f"could not be started: {facts['error']}{_remedy()}"
        if not isinstance(code, int) or code == -signal.SIGKILL:
            return Ending.KILLED, "was killed from outside"
        if code == -signal.SIGXFSZ:
            return Ending.OUTPUT, f"wrote a file of more than {self.limits.file_bytes // MIB} MiB"
        if code < 0:
            return Ending.CRASHED, f"crashed: {(signal.strsignal(-code) or f'signal {-code}').lower()}"
        return Ending.EXITED, f"exited with status {code}"

    def _facts(self) -> dict[str, object]:
        facts: dict[str, object] = {}
        for line in self.status.splitlines():
            with suppress(ValueError, TypeError):
                facts.update(json.loads(line))
        return facts

    def _outcome(self, ending: Ending, reason: str) -> ProcessResult:
        facts = self._facts()
        stdout, stderr = (
            text[: self.limits.output_bytes].decode(errors="replace") for text in (self.stdout, self.stderr)
        )
        exit_code = int(str(facts["code"])) if ending is Ending.EXITED else None
        protections = tuple(str(facts.get("protections", "")).split())
        if "protections" in facts:
            _warn_once_if_weakened(protections)
        return ProcessResult(ending, exit_code, stdout, stderr, reason, protections, self.peak_memory)


def _remedy() -> str:
    folder = gettempdir()
    if os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0):
        return f"; {folder} is mounted noexec, so set TMPDIR to a folder where programs may run"
    return ""


@cache
def _warn_once_if_weakened(protections: tuple[str, ...]) -> None:
    risks = {"writes": "writing outside its scratch folder", "network": "using the network"}
    if open_risks := [risk for name, risk in risks.items() if name not in protections]:
        logging.getLogger("kernlint").warning(
            "warning: this system does not let kernlint keep the code that it runs from %s", " or ".join(open_risks)
        )


def _resident_bytes(pid: int) -> int:
    """Of a process and its descendants."""
    if sys.platform != "linux":
        listing = subprocess.run(["ps", "-o", "rss=", "-g", str(pid)], capture_output=True, check=False).stdout
        return 1024 * sum(map(int, listing.split()))
    total = 0
    with suppress(OSError, IndexError):
        total += int(Path(f"/proc/{pid}/statm").read_bytes().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        for task in Path(f"/proc/{pid}/task").iterdir():
            total += sum(_resident_bytes(int(child)) for child in (task / "children").read_bytes().split())
    return total
