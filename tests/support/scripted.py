"""The real command, plus two rules whose fixers and verifiers do what the linted file tells them to.

`slow_a("verified:40", "refuted")` is a finding with two alternative rewrites, each of which replaces the line's code
by `fast(...)`. A script is a verdict, then optionally the cycles after (of 100 before) and the words below.
"""

import os
import re
import signal
import subprocess
import sys
import time
from functools import partial

from kernlint.analyzer.dependencies import depend_on

HEADER = "import triton\n\n\n@triton.jit\ndef kernel():\n    pass\n\n\n"
COMMAND = [sys.executable, "-P", __file__]


def scripted(*arguments, cwd, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def judged(folder):
    """The scripts whose verifier has run."""
    log = folder / "judged.log"
    return log.read_text().split() if log.exists() else []


def _check(call, model):
    from kernlint.analyzer.findings import Finding
    from kernlint.analyzer.source import Span

    if b"break_" + call in model.source.data:
        raise ZeroDivisionError("as scripted")
    if b"kill_process" in model.source.data:
        os.kill(os.getpid(), signal.SIGKILL)
    for match in re.finditer(call + rb"\(([^)]*)\)", model.source.data):
        scripts = re.findall(r'"([^"]*)"', match[1].decode())
        yield Finding(Span(model.source, *match.span()), "this is slow", help="hurry", subject=scripts or None)


def _fix(finding, model):
    from kernlint.analyzer.edits import Edit
    from kernlint.analyzer.source import Span
    from kernlint.fixers.registry import Candidate, Refusal
    from kernlint.verifier.evidence import Evidence, Verdict

    line = model.source.line_span(finding.span.line)
    code = Span(model.source, line.start, model.source.data.rindex(b")", line.start, line.end) + 1)
    for script in finding.subject:
        if script == "refuse":
            raise Refusal("the precondition does not hold")
        new = "fast(((" if "garbage" in script else code.text + " " if "stays" in script else f"fast('{script}')"
        edits = [Edit.replace(line if "drops-comment" in script else code, new)]
        if "shared" in script:
            shared = model.resolver.project.source(model.source.path.with_name("shared.py"))
            edits += [Edit.replace(Span(shared, *old.span()), "NEW") for old in re.finditer(b"OLD", shared.data)]
        static = Evidence(Verdict.VERIFIED, "no value changes") if "static" in script else None
        yield Candidate(f"use {script}", edits, partial(_verify, script, line.path), "unsafe" in script, static)


def _verify(script, path, change):
    from kernlint.verifier.evidence import Evidence, Verdict

    with path.with_name("judged.log").open("a") as log:
        log.write(script + "\n")
    verdict, *words = script.split(":")
    shared = path.with_name("shared.py")
    if "hangs" in words:
        change.cancelled.wait(120)
    if "outlasts-the-last" in words:
        deadline = time.monotonic() + 60
        while not any(":last" in each for each in judged(path.parent)) and time.monotonic() < deadline:
            time.sleep(0.01)
        verdict = verdict if time.monotonic() < deadline else "refuted"
    if "crashes" in words:
        raise KeyError("as scripted")
    if "meddles" in words or "meddles-with-input" in words:
        with (path if "meddles" in words else shared).open("a") as file:
            file.write("# typed meanwhile\n")
    if "adds-a-file" in words:
        path.with_name("new.txt").touch()
    if "second" in words and b"fast(" not in change.before.source(path).data:
        verdict = "no-gain"
    if "needs-old" in words and b"OLD" not in change.before.source(shared).data:
        verdict = "refuted"
    cycles = next((int(word) for word in words if word.isdigit()), 50)
    for read in (path, shared, *[path.parent] * ("adds-a-file" in words)):
        depend_on(read)
    return Evidence(Verdict(verdict), "as scripted", ("launch one",), 100, cycles)


def _main():
    from kernlint.analyzer.languages import Language
    from kernlint.checks import registry
    from kernlint.cli import main
    from kernlint.fixers.registry import fixer

    for name in ("slow-a", "slow-b"):
        check = partial(_check, name.replace("-", "_").encode())
        registry._rules[name] = registry.Rule(name, registry.Group.PERF, Language.TRITON, check, "Slow.\n## Fix\n", ())
        fixer(name)(_fix)
    return main()


if __name__ == "__main__":
    sys.exit(_main())
