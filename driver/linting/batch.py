"""Lints many files: from the cache where it can, and on every core where it cannot."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator, Sequence

from kernlint.linting.cache import CacheEntry, ResultCache
from kernlint.linting.diagnostics import FileResult
from kernlint.linting.discovery import Job
from kernlint.linting.file import crash
from kernlint.linting.workspace import Workspace

_FEWEST_FILES_FOR_WORKERS = 8
_LARGEST_CHUNK = 48

# What a forked worker inherits, so that only a range of indices has to be sent to it.
_inherited: tuple[Sequence[Job], Workspace]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def lint_all(jobs: Sequence[Job], workspace: Workspace, workers: int = 1) -> list[CacheEntry]:
    """One entry for each job, in their order."""
    cache = ResultCache(workspace)
    entries = {job.path: cache.get(job) for job in jobs}
    missing = [job for job in jobs if entries[job.path] is None]
    missing.sort(key=lambda job: str(job.path).rpartition("/")[0].split("/"))  # Each folder's files together.
    if workers > 1 and len(missing) >= _FEWEST_FILES_FOR_WORKERS and hasattr(os, "fork"):
        finished = _lint_in_workers(missing, workspace, workers)
    else:
        finished = ((chunk, _lint_chunk(missing, chunk, workspace)) for chunk in _chunks(missing, 1))
    for chunk, found in finished:
        for index, entry in zip(chunk, found, strict=True):
            cache.put(missing[index], entry)
            entries[missing[index].path] = entry
    cache.save()
    return [entry for entry in entries.values() if entry]


def _chunks(jobs: Sequence[Job], workers: int) -> list[range]:
    """Groups of neighbouring files, which share headers. Later groups are smaller, so workers finish together."""
    chunks = []
    start = 0
    while start < len(jobs):
        size = min(_LARGEST_CHUNK, max(1, (len(jobs) - start) // (3 * workers)))
        ends = range(start + size, start + size // 2, -1)
        between_folders = (
            end for end in ends if end == len(jobs) or jobs[end].path.parent != jobs[end - 1].path.parent
        )
        chunks.append(range(start, next(between_folders, ends[0])))
        start = chunks[-1].stop
    return chunks


def _lint_chunk(jobs: Sequence[Job], chunk: range, workspace: Workspace) -> list[CacheEntry]:
    return [_lint_one(jobs[index], workspace) for index in chunk]


def _lint_one(job: Job, workspace: Workspace) -> CacheEntry:
    workspace.collect_garbage()
    linted, reads = workspace.lint(job, summarise=True)
    result, names = linted.result(), sorted(map(str, reads))
    linted.release()
    workspace.release_forgotten()
    return CacheEntry(result, names, workspace.fingerprint(names) if workspace.cache_dir else "")


def _lint_in_workers(
    jobs: Sequence[Job], workspace: Workspace, workers: int
) -> Iterator[tuple[range, list[CacheEntry]]]:
    """If a worker dies, its pool is lost, and the files that were in progress are retried one by one."""
    global _inherited
    _inherited = (jobs, workspace)
    pending = _chunks(jobs, workers)
    while pending:
        yield from _drain(pending, workers)
        suspects = [range(index, index + 1) for chunk in pending[:workers] for index in chunk]
        del pending[:workers]
        while suspects:
            yield from _drain(suspects, 1)
            if suspects:
                culprit = suspects.pop(0)
                failure = crash(jobs[culprit.start], "the analysis", ChildProcessError("its process was killed"))
                yield culprit, [CacheEntry(FileResult((failure,)), (), "")]


def _drain(pending: list[range], workers: int) -> Iterator[tuple[range, list[CacheEntry]]]:
    """Takes the chunks that finish off `pending`."""
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from contextlib import suppress
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(min(workers, len(pending)), get_context("fork"), _start_worker)
    try:
        futures = []
        with suppress(BrokenProcessPool):
            for chunk in pending:
                futures.append((chunk, pool.submit(_work, chunk)))
        for chunk, future in futures:
            if not isinstance(future.exception(), BrokenProcessPool):
                pending.remove(chunk)
                yield chunk, future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    from multiprocessing import parent_process
    from threading import Thread

    def leave_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    Thread(target=leave_with_parent, daemon=True).start()


def _work(chunk: range) -> list[CacheEntry]:
    jobs, workspace = _inherited
    return _lint_chunk(jobs, chunk, workspace)
