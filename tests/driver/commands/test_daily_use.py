"""What everyday mistakes and odd machines must not cost a user."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time

import pytest
from support.command import FIXTURES, KERNLINT, findings, kernlint
from support.samples import TRITON, write_tree

from kernlint.analyzer.project import Project
from kernlint.analyzer.triton.targets import inferred_target

BUMP = (FIXTURES / "cases/daily/bump.asc").read_text()
BROKEN = BUMP.replace("    //KERNEL", "\N{NO-BREAK SPACE}int unused = 0;")


@pytest.fixture
def project(tmp_path):
    write_tree(tmp_path / "project", {".git/HEAD": "", "bump.asc": BUMP})
    return tmp_path / "project"


def codes(*arguments, **options):
    return [entry["code"] for entry in findings(*arguments, **options)]


def test_code_that_was_not_checked_shows_in_every_format(project):
    write_tree(project, {"bump.asc": BROKEN})
    [found] = findings(cwd=project)
    assert (found["code"], found["location"]["row"]) == ("unchecked-code", 14)
    for name in ("concise", "sarif", "github", "gitlab", "junit"):
        assert "unchecked-code" in kernlint("--output-format", name, cwd=project).stdout
    assert codes("--ignore", "unchecked-code", cwd=project) == []
    write_tree(project, {"bump.asc": BROKEN.replace("__global__", "// kernlint: ignore[unchecked-code]\n__global__")})
    assert codes(cwd=project) == []


def test_host_code_that_does_not_parse_is_no_finding(project):
    write_tree(project, {"bump.asc": BUMP.replace("//HOST", "int = ;"), "k.py": TRITON})
    assert codes("bump.asc", cwd=project) == ["single-buffered-queue"]
    assert "Analysed 2 kernels in 2 files." in kernlint(cwd=project).stdout


def test_chinese_names_print_and_are_rewritten_as_written(project):
    write_tree(project, {"bump.asc": BUMP.replace("feed", "输入")})
    done = kernlint("--diff", "--no-verify", "--unsafe-fixes", cwd=project)
    assert "give `输入`, `drain` 2 buffers" in done.stderr
    assert "+    pipe.InitBuffer(输入, " in done.stdout


def test_a_bom_hides_no_import(project):
    kernel = "import torch_npu\n" + TRITON
    write_tree(project, {"plain.py": kernel, "bom.py": kernel.encode("utf-8-sig")})
    view = Project(project)
    assert {inferred_target(view.source(project / name), view).name for name in ("plain.py", "bom.py")} == {
        "ascend910b"
    }


def test_a_baseline_that_holds_a_gbk_line_in_its_real_characters_still_matches(project):
    line = "pipe.InitBuffer(feed, 1, CHUNK * sizeof(float));"
    entry = {"path": "bump.asc", "rule": "single-buffered-queue", "code": f"{line} // 输入", "count": 1}
    kernel = BUMP.replace(line, entry["code"]).encode("gbk")
    write_tree(project, {"bump.asc": kernel, "known.json": json.dumps({"version": 1, "findings": [entry]})})
    done = kernlint("--baseline", "known.json", cwd=project)
    assert (done.returncode, done.stderr) == (0, "")
    kernlint("--write-baseline", "known.json", cwd=project)
    assert codes("--baseline", "known.json", cwd=project) == []


@pytest.mark.parametrize("arguments", [("-o",), ("--diff", "--fix-report"), ("sim", "other.asc", "--trace")])
def test_no_report_overwrites_source(project, arguments):
    write_tree(project, {"other.asc": BUMP})
    (project / "report").symlink_to("bump.asc")
    for name in ("bump.asc", "report"):
        done = kernlint(*arguments, name, cwd=project)
        assert (done.returncode, "would overwrite" in done.stderr) == (2, True)
    assert (project / "bump.asc").read_text() == BUMP


@pytest.mark.parametrize("key", ["extend", "baseline"])
def test_the_configuration_names_only_regular_files_of_a_limited_size(project, key):
    os.mkfifo(project / "pipe")
    with (project / "huge").open("wb") as huge:
        huge.truncate(65 << 20)
    for name, cause in (("pipe", "not a regular file"), ("huge", "larger than the limit")):
        write_tree(project, {"kernlint.toml": f'{key} = "{name}"'})
        done = kernlint(cwd=project, timeout=60)
        assert (done.returncode, cause in done.stderr) == (2, True)


def test_a_project_keeps_its_cache_inside_itself(project):
    outside = project.with_name("outside")
    write_tree(project, {"kernlint.toml": 'cache-dir = "../outside"'})
    assert "outside the project" in kernlint(cwd=project).stderr
    assert not outside.exists()
    kernlint("--cache-dir", outside, cwd=project)
    assert any(outside.iterdir())


def test_a_hook_checks_what_includes_a_changed_header_but_does_not_rewrite_it(project):
    kernel = BUMP.replace("#ifndef CHUNK\n#define CHUNK 1024\n#endif", '#include "sizes.h"')
    files = {"bump.asc": kernel, "build/copy.asc": kernel, ".gitignore": "build/\n", "sizes.h": '#include "more.h"\n'}
    write_tree(project, {**files, "more.h": "constexpr unsigned CHUNK = 1024;\n"})
    assert codes("more.h", cwd=project) == []
    assert codes("--force-exclude", "--fix", "more.h", cwd=project) == ["single-buffered-queue"]
    assert (project / "bump.asc").read_text() == kernel
    write_tree(project, {"more.h": "constexpr unsigned CHUNK = 32768;\n"})
    assert codes("--includers", "more.h", cwd=project) == ["ub-overflow"]


def test_a_pedantic_finding_is_no_github_error():
    fixture = FIXTURES / "rules/unfused-multiply-add.cpp"
    lines = kernlint("-n", "--select", "unfused-multiply-add", "--output-format", "github", fixture).stdout.splitlines()
    assert {line.split()[0] for line in lines} == {"::notice"}


def test_an_operator_runs_on_all_cores_in_4_gb_of_address_space():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)

    done = kernlint(
        "sim", FIXTURES.with_name("examples") / "softsign", "--input", "x=float32[1008,256]", preexec_fn=limit
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_hang_up_leaves_no_scratch_folder(project):
    scratch = project.with_name("scratch")
    write_tree(project, {"bump.asc": BUMP.replace("//HOST", 'for (;;) asm volatile("");')})
    scratch.mkdir()
    with subprocess.Popen(
        [KERNLINT, "sim", "bump.asc"],
        cwd=project,
        env={**os.environ, "TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # The tests may run under nohup.
    ) as sim:
        while sim.poll() is None and not any(scratch.glob("*/project")):
            time.sleep(0.05)
        sim.send_signal(signal.SIGHUP)
    assert (sim.returncode, list(scratch.iterdir())) == (130, [])


def test_a_temporary_folder_without_exec_rights_names_the_remedy_and_is_not_cached(project):
    scratch = project.with_name("scratch")
    scratch.mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o noexec none "$0" && TMPDIR=$0 "$@"', scratch]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("this system lets no user mount a folder")
    failed = subprocess.run([*mounted, KERNLINT, "--diff"], cwd=project, capture_output=True, text=True)
    assert "is mounted noexec, so set TMPDIR" in failed.stderr
    assert "(1 verified)" in kernlint("--diff", cwd=project).stderr
