"""Asks `sandbox.py` to start programs.

One copy of it serves a whole process, because starting Python takes longer than most runs do.
"""

from __future__ import annotations

import marshal
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

_SCRIPT = Path(__file__).with_name("sandbox.py")


class _Server:
    def __init__(self) -> None:
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", str(_SCRIPT)],
                cwd="/",
                env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self.finished: list[int] = []
        """Launchers that it may reap. Until then, no other process can get their ids."""
        Finalize(None, self.stop, exitpriority=-1)  # Unlike `atexit`, this also runs in a process of a pool.

    def start(self, request: tuple[Any, ...], descriptors: Sequence[int]) -> int:
        finished, self.finished = self.finished, []
        message = marshal.dumps((finished, request))
        try:
            socket.send_fds(self.socket, [len(message).to_bytes(8)], descriptors)
            self.socket.sendall(message)
            if not (answer := self.socket.recv(8, socket.MSG_WAITALL)):
                raise OSError("its launcher has ended")
        except BaseException:
            self.stop()  # Or the next request would get this one's answer.
            raise
        if (pid := int.from_bytes(answer, signed=True)) < 0:
            raise OSError(-pid, os.strerror(-pid))
        return pid

    def stop(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # Closing is not enough while a fork of ours holds a copy.
        self.socket.close()
        self.process.wait()


_lock = threading.Lock()
_server: _Server | None = None


@contextmanager
def spawned(
    command: Sequence[str | Path],
    scratch: Path,
    cwd: Path,
    environment: Mapping[str, str],
    file_bytes: int,
    status: int,
    descriptors: Mapping[int, int],
) -> Iterator[int]:
    """The id of the program's launcher, which leads its process group. Kills the group afterwards.

    `descriptors` are keyed by the numbers that they have in the program. Raises `OSError` if nothing could be started.
    """
    global _server
    variables = {os.fsencode(name): os.fsencode(value) for name, value in environment.items()}
    request = ([*map(os.fsencode, command)], bytes(scratch), bytes(cwd), variables, file_bytes, [*descriptors])
    with _lock:
        if _server is None or _server.process.poll() is not None:
            _server = _Server()
        server, pid = _server, _server.start(request, [status, *descriptors.values()])
    try:
        yield pid
    finally:
        kill_group(pid)
        with _lock:
            server.finished.append(pid)


def kill_group(pid: int) -> None:
    # A launcher that has only just started has no group yet.
    for kill in (os.kill, os.killpg):
        with suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)


def stop_server() -> None:
    """Ends all that still runs. Only then does the programs' CPU time count as that of this process's children."""
    with _lock:
        if _server:
            _server.stop()


def _leave_server_to_parent() -> None:
    global _lock, _server
    if _server:
        _server.socket.close()
    _lock, _server = threading.Lock(), None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_server_to_parent)
