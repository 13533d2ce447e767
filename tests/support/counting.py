"""Counts the builds and runs that really happen. As a script, it is the `kernlint` command with that count added."""

import json
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from kernlint.simulator.building import program
from kernlint.simulator.execution import Execution
from kernlint.simulator.operators.host import BuiltHost


@contextmanager
def counting():
    """`runs` describes each execution, so that two which repeat each other are equal."""
    seen = SimpleNamespace(runs=[], builds=[])
    execute, ask, build = Execution.run, BuiltHost.run, program._compile

    def counted_run(self, built, sources):
        launch, settings = self.launch, self.settings
        inputs = (settings.inputs, settings.overrides, settings.timed, settings.capture_bytes, settings.max_operations)
        seen.runs.append(repr((built.executable.name, launch.args, launch.call, inputs)))
        return execute(self, built, sources)

    def counted_host(self, linked, arguments, text="", **limits):
        if "answer" in arguments[:1]:
            seen.runs.append(repr((linked.folder.name, arguments, text)))
        return ask(self, linked, arguments, text, **limits)

    def counted_build(compiler, arguments, files, *rest):
        seen.builds.append(sorted(files))
        return build(compiler, arguments, files, *rest)

    with (
        patch.object(Execution, "run", counted_run),
        patch.object(BuiltHost, "run", counted_host),
        patch.object(program, "_compile", counted_build),
    ):
        yield seen


def counted(*arguments, cwd):
    """The command's output, and the runs that it made."""
    command = [sys.executable, "-P", __file__, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    *output, runs = (done.stderr + done.stdout).splitlines()
    return "\n".join(output), json.loads(runs)


if __name__ == "__main__":
    from kernlint.cli import main

    with counting() as counts:
        status = main()
    print(json.dumps(counts.runs))
    sys.exit(status)
