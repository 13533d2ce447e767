"""Flags, streams and exit codes of the lint command."""

import json
import subprocess
import sys

import pytest
from support.command import FIXTURES, KERNLINT, findings, kernlint
from support.samples import ASCEND, CLEAN_TRITON, TRITON, write_tree


@pytest.fixture
def tree(tmp_path):
    return write_tree(tmp_path, {"bad.py": TRITON, "good.py": CLEAN_TRITON})


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        (["good.py"], 0, "All checks passed!"),
        (["bad.py", "--output-format", "concise", "good.py"], 1, "bad.py:10:9: unmasked-tail "),
        (["--exit-zero"], 0, "1 finding."),
        (["--ignore", "correctness"], 0, "All checks passed!"),
        (["--statistics"], 1, "1  [*] unmasked-tail"),
        (["--verbose"], 1, "Read 2 files: 2 kernel files, 0 with a function that was skipped."),
        (["--version"], 0, "kernlint 0."),
        (["--exclude", "*.py"], 0, "warning: no Ascend C, Triton or RISC-V files"),
        (["missing.py"], 2, "error: missing.py: No such file or directory"),
        (["--select", "unmasked_tails"], 2, "did you mean `unmasked-tail`?"),
        (["--target", "ascend-950"], 2, "did you mean `ascend950`?"),
        (["--unsafe-fix"], 2, "did you mean `--unsafe-fixes`?"),
        (["--fix", "--vendor-judge"], 2, "needs `judge-command`"),
        (["--statistics", "--output-format", "sarif"], 2, "--statistics has no sarif form"),
        (["-o", "bad.py/out.json"], 2, "error: bad.py/out.json: "),
        (["rule", "unmasked-tail"], 0, "## Why it matters"),
        (["rule", "unmask-tail"], 2, "did you mean `unmasked-tail`?"),
    ],
)
def test_flags(tree, arguments, code, text):
    done = kernlint(*arguments, cwd=tree)
    assert text in (done.stderr if code == 2 else done.stdout + done.stderr)
    assert done.returncode == code


def test_quiet_prints_only_findings_and_silent_nothing(tree):
    assert len(kernlint("-q", "--output-format", "concise", cwd=tree).stdout.splitlines()) == 1
    done = kernlint("--silent", cwd=tree)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "")


def test_stdin_hides_the_file_that_it_stands_for(tree):
    [finding] = findings("--stdin-filename", "good.py", cwd=tree, stdin=TRITON)
    assert finding["filename"] == str(tree / "good.py")
    assert findings("good.py", cwd=tree) == []
    assert len(findings("-", cwd=tree, stdin=TRITON)) == 1


def test_what_was_not_checked_is_not_passed_over_in_silence(tmp_path):
    write_tree(tmp_path, {"k.cpp": ASCEND.replace("TPipe pipe;", "int = ) 3 ( ;"), "k.txt": ASCEND})
    done = kernlint("k.cpp", "k.txt", cwd=tmp_path)
    assert "Skipped 1 function that could not be parsed" in done.stdout
    assert "k.txt: skipped" in done.stderr
    assert "k.cpp:5:" in kernlint("-v", cwd=tmp_path).stderr


def test_output_file(tree):
    assert kernlint("--output-format", "json", "-o", "out/found.json", cwd=tree).stdout == ""
    assert len(json.loads((tree / "out/found.json").read_text())) == 1


def test_a_closed_pipe_is_not_a_crash(tree):
    with subprocess.Popen([KERNLINT], cwd=tree, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_cached_run_loads_no_parser_and_no_large_library(tree):
    kernlint(cwd=tree)
    program = "import sys, kernlint.cli; kernlint.cli.main(['-s']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=tree, text=True).split()
    assert not {"rich", "numpy", "libcst", "pygls", "tree_sitter", "kernlint.analyzer.triton.model"} & set(loaded)


def test_linting_cpp_loads_no_heavy_library(tmp_path):
    """Every rule runs and finds something, in this one process."""
    sources = [path for path in (FIXTURES / "rules").iterdir() if path.suffix in (".c", ".cpp")]
    program = "import sys, kernlint.cli; status = kernlint.cli.main(sys.argv[1:]); print(status, *sys.modules)"
    command = [sys.executable, "-c", program, "-s", "--no-cache", "--jobs", "1", "--select", "ALL", *sources]
    status, *loaded = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    assert status == "1"
    assert "tree_sitter" in loaded
    assert not {"libcst", "numpy", "triton", "torch", "ml_dtypes", "z3", "kernlint.simulator.run"} & set(loaded)
