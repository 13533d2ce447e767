"""A lint runs with the garbage collector all but off, so whatever it leaves in a cycle makes memory grow."""

import gc
import weakref

from support.command import FIXTURES

from kernlint.linting.discovery import job_for
from kernlint.linting.workspace import Workspace
from kernlint.settings.config import Configuration

KERNELS = sorted([*(FIXTURES / "rules").glob("*.cpp"), *(FIXTURES / "cases/fixes").glob("*.asc")])


def test_traces_are_freed_with_the_collector_off():
    configuration = Configuration(isolated=True, flags={"select": ["ALL"]})
    jobs = [job_for(path, configuration) for path in KERNELS]

    def lint_and_release():
        workspace, kernels = Workspace(), []
        for job in jobs:
            linted, _ = workspace.lint(job)
            kernels += map(weakref.ref, getattr(linted.model, "kernels", ()))
            linted.release()
        return kernels

    lint_and_release()  # Importing the rules leaves some garbage.
    gc.collect()
    gc.disable()
    try:
        kernels = lint_and_release()
        assert len(kernels) > len(jobs)
        assert not any(kernel() for kernel in kernels)
        assert gc.collect() == 0
    finally:
        gc.enable()
