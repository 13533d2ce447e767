"""The confined worker. Usage: python -m kernlint.simulator.triton.host REQUEST_FD ANSWER_FD.

It is a tree of forks, so that nothing is done twice and no run sees another's state. The root has imported torch and
Triton, its children a project's modules, and theirs one version of a launcher's file. A last fork does the job.
"""

from __future__ import annotations

import gc
import os
import pickle
import resource
import signal
import sys
import time
import warnings
from collections.abc import Callable, Hashable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

import triton
import triton.language as tl

from kernlint.simulator.triton.host import devices, launching, loading
from kernlint.simulator.triton.host.calling import Caller, time_limit
from kernlint.simulator.triton.host.jobs import JOBS
from kernlint.simulator.triton.interpreting.state import Stop, state
from kernlint.simulator.triton.outcomes import RunOptions, Stage
from kernlint.simulator.triton.worker import Answer, Job

_KEPT_CHILDREN = 3
_LOADING_SECONDS = 60
_STATEMENTS_WHILE_LOADING = 2000
_open: list[Connection] = []


class _Child:
    def __init__(self, work: Callable[[Connection, Connection], None]) -> None:
        (requests, self._requests), (self._answers, answers) = _pipe(), _pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                for inherited in (*_open, self._requests, self._answers):
                    inherited.close()
                _open[:] = requests, answers
                work(requests, answers)
            finally:
                os._exit(0)
        requests.close()
        answers.close()
        _open.extend((self._requests, self._answers))

    def ask(self, job: Job) -> Answer:
        """Raises `EOFError` or `OSError` if the child has died."""
        self._requests.send(job)
        answer: Answer = self._answers.recv()
        return answer

    def end(self) -> str:
        """How it ended. It leaves when its requests do."""
        for connection in (self._requests, self._answers):
            connection.close()
            _open.remove(connection)
        code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return f"it crashed: {signal.strsignal(-code)}".lower() if code < 0 else f"it exited with status {code}"


def _pipe() -> tuple[Connection, Connection]:
    reader, writer = os.pipe()
    return Connection(reader, writable=False), Connection(writer, readable=False)


def _serve(requests: Connection, answers: Connection, handle: Callable[[Job], Answer]) -> None:
    gc.freeze()  # Or each fork's first collection would copy every page.
    spent = 0.0
    while True:
        try:
            job = requests.recv()
        except EOFError:
            return
        try:
            answer = handle(job)
        except Stop as stop:
            answer = Answer(failure=f"{job.path.name} cannot be loaded: {stop}")
        except Exception as error:
            answer = Answer(failure=loading.cause(error))
        spent, before = time.process_time(), spent
        answers.send(answer._replace(seconds=answer.seconds + spent - before))


def _relay(key: Callable[[Job], Hashable], start: Callable[[], Callable[[Job], Answer]], keeps: int) -> Any:
    """Passes each job to the child for its key. `start` gives a new child its way to handle them."""
    children: dict[Hashable, _Child] = {}

    def handle(job: Job) -> Answer:
        child = children.pop(key(job), None) or _Child(lambda requests, answers: _serve(requests, answers, start()))
        try:
            answer = child.ask(job)
        except (EOFError, OSError):
            return Answer(failure=child.end())
        children[key(job)] = child
        while len(children) > keeps:
            children.pop(next(iter(children))).end()
        return answer

    return handle


def _for_project() -> Callable[[Job], Answer]:
    relay = _relay(lambda job: (job.path, job.text), _for_module, _KEPT_CHILDREN)
    prepared: set[Any] = set()

    def handle(job: Job) -> Answer:
        if not prepared:
            devices.install("npu" if job.family == "ascend" else "cuda", job.ub_bytes)
            loading.install(job.roots, dict(job.overlay))
        if job.path not in prepared:
            prepared.add(job.path)
            with time_limit(_LOADING_SECONDS):
                loading.prepare(job.path, job.module, job.text)
            gc.freeze()
        answer: Answer = relay(job)
        return answer

    return handle


def _for_module() -> Callable[[Job], Answer]:
    callers: list[Caller] = []

    def do(job: Job) -> Answer:
        # The timers cannot stop code that never returns to Python.
        limit = int(job.seconds) + 10
        resource.setrlimit(resource.RLIMIT_CPU, (limit, limit + 1))
        known = set(sys.modules)
        result = pickle.dumps(JOBS[job.name](callers[0], *job.arguments))
        return Answer(
            result, imported=tuple(name for name in sys.modules if name not in known and name.startswith("torch."))
        )

    relay = _relay(lambda job: None, lambda: do, 0)

    def handle(job: Job) -> Answer:
        if not callers:
            with time_limit(_LOADING_SECONDS):
                callers.append(Caller(loading.load(job.path, job.module, job.text), job.family, job.ub_bytes))
        answer: Answer = relay(job)
        # Or every later fork would load them again, which can take a second.
        for name in answer.imported:
            with suppress(Exception):
                import_module(name)
        gc.freeze()
        return answer

    return handle


@triton.jit
def _first_kernel(pointer):  # type: ignore[no-untyped-def]
    tl.store(pointer, tl.sum(tl.zeros([2], tl.float32)) + tl.max(tl.load(pointer + tl.arange(0, 2))))


def main() -> None:
    import torch

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    devices.install_driver()
    launching.install()
    # Whatever is loaded on first use is loaded here, once for all forks.
    _first_kernel[(1,)](torch.zeros(2))
    # A script may try or time its kernels while it is imported.
    state.begin(RunOptions(compiles=Stage.NONE, most_statements=_STATEMENTS_WHILE_LOADING), "cuda", 0)
    requests, answers = Connection(int(sys.argv[1]), writable=False), Connection(int(sys.argv[2]), readable=False)
    _open.extend((requests, answers))
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    relay = _relay(
        lambda job: (job.view, job.roots, job.overlay, job.family, job.ub_bytes), _for_project, _KEPT_CHILDREN
    )
    started = [time.process_time()]

    def handle(job: Job) -> Answer:
        answer: Answer = relay(job)
        return answer._replace(seconds=answer.seconds - (started.pop() if started else 0))

    _serve(requests, answers, handle)
    os._exit(0)


if __name__ == "__main__":
    main()
