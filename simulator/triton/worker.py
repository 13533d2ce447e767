"""Starts the confined process that holds torch and Triton, once for each process of ours, and talks to it."""

from __future__ import annotations

import atexit
import io
import math
import os
import pickle
import sys
import threading
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any, NamedTuple

from kernlint.simulator.confine import DEFAULT_LIMITS, Limits, ProcessResult, run_confined, scratch_folder
from kernlint.simulator.scripts import script_environment

_IDLE_SECONDS = 300
"""The worker holds a gigabyte, and an editor's server lives for days."""
_WAIT_SECONDS = 120
_WAIT_FACTOR = 10
"""Wall time for each second of CPU time, on a busy machine."""
_SHARED_BYTES = 4 << 30
"""The libraries' pages count once for each fork that waits for work."""
_PLAIN_DATA = {
    "kernlint.launches.cases": "Tensor",
    "kernlint.launches.dtypes": "DType",
    "kernlint.launches.model": "Origin",
    "kernlint.launches.triton.cases": "Launcher LauncherCase LauncherKind Named Parameter Placement Role",
    "kernlint.launches.triton.search": "Found",
    "kernlint.simulator.results": "Fault FaultKind Line",
    "kernlint.simulator.triton.outcomes": "Ending LaunchRecord Outcome PassedTensor Suspicion TensorData",
    "kernlint.simulator.triton.worker": "Answer",
    "pathlib": "PosixPath",
    "pathlib._local": "PosixPath",
}


class WorkerFailure(Exception):
    """Why a job has no result."""


class Job(NamedTuple):
    name: str
    arguments: tuple[Any, ...]
    seconds: float
    path: Path
    module: str
    text: bytes
    roots: tuple[Path, ...]
    overlay: tuple[tuple[Path, bytes], ...]
    view: int
    """Changes when the files on disk may have."""
    family: str
    ub_bytes: int


class Answer(NamedTuple):
    result: bytes = b""
    failure: str = ""
    seconds: float = 0.0
    imported: tuple[str, ...] = ()
    """The parts of torch that the job loaded on first use."""


class _DataUnpickler(pickle.Unpickler):
    """The user's code can write an answer, so it may name only classes that hold data."""

    def find_class(self, module: str, name: str) -> Any:
        if name not in _PLAIN_DATA.get(module, "").split():
            raise pickle.UnpicklingError(f"it answered with a `{module}.{name}`")
        return super().find_class(module, name)


class _Worker:
    def __init__(self, limits: Limits) -> None:
        self.owner, self.limits = os.getpid(), limits
        (their_requests, requests), (answers, their_answers) = os.pipe(), os.pipe()
        self._requests, self._answers = Connection(requests, readable=False), Connection(answers, writable=False)
        self._cancel = threading.Event()
        self._result: ProcessResult | None = None
        self._thread = threading.Thread(target=self._watch, args=(their_requests, their_answers), daemon=True)
        self._thread.start()
        self._idling: threading.Timer | None = None
        atexit.register(self.stop)
        Finalize(None, self.stop, exitpriority=0)  # A process of a pool skips `atexit`.

    def _watch(self, *descriptors: int) -> None:
        command = [sys.executable, "-P", "-m", "kernlint.simulator.triton.host", *map(str, descriptors)]
        limits = replace(self.limits, seconds=math.inf, memory_bytes=self.limits.memory_bytes + _SHARED_BYTES)
        try:
            with scratch_folder() as scratch:
                self._result = run_confined(
                    command, scratch, env=script_environment(), limits=limits, cancel=self._cancel, pass_fds=descriptors
                )
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    @property
    def has_ended(self) -> bool:
        """The system may kill it between jobs."""
        return not self._thread.is_alive()

    def idle(self) -> None:
        """It stops unless it is asked again in time."""

        def retire() -> None:
            with _lock:
                if self._idling is timer and _workers.get(self.owner) is self:
                    _workers.pop(self.owner).stop()

        self._idling = timer = threading.Timer(_IDLE_SECONDS, retire)
        timer.daemon = True
        timer.start()

    def _wake(self) -> None:
        if self._idling:
            self._idling.cancel()
        self._idling = None

    def ask(self, job: Job) -> Answer:
        self._wake()
        try:
            self._requests.send(job)
            if not self._answers.poll(_WAIT_SECONDS + _WAIT_FACTOR * job.seconds):
                raise WorkerFailure("it waits for something that does not come")
            return Answer(*_DataUnpickler(io.BytesIO(self._answers.recv_bytes())).load())
        except (EOFError, OSError, pickle.UnpicklingError):
            self._thread.join(1)
            ended = self._result
            cause = ended and (ended.stderr.strip().rpartition("\n")[2] if ended.exit_code else f"it {ended.reason}")
            raise WorkerFailure(cause or "the process that runs Triton has ended") from None

    def stop(self) -> None:
        if self.owner == os.getpid() and not self._cancel.is_set():
            self._wake()
            self._cancel.set()
            self._thread.join()
            self._requests.close()
            self._answers.close()


_lock = threading.Lock()
_workers: dict[int, _Worker] = {}


def perform(job: Job, limits: Limits = DEFAULT_LIMITS) -> tuple[Any, float]:
    """The job's result, or a `WorkerFailure`, and the CPU time that it took."""
    with _lock:
        worker = _workers.pop(os.getpid(), None)
        if worker and (worker.has_ended or worker.limits.memory_bytes != limits.memory_bytes):
            worker.stop()
            worker = None
        worker = worker or _Worker(limits)
        try:
            answer = worker.ask(job)
        except BaseException as error:
            worker.stop()
            if isinstance(error, WorkerFailure):
                return error, 0.0
            raise
        _workers[os.getpid()] = worker
        worker.idle()
    try:
        result = WorkerFailure(answer.failure) if answer.failure else _DataUnpickler(io.BytesIO(answer.result)).load()
    except pickle.UnpicklingError as error:
        result = WorkerFailure(str(error))
    return result, answer.seconds
