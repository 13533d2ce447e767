"""The cache and the workers never change what is reported."""

import json
import os
import shutil
import subprocess
import time

from support.command import KERNLINT, findings, kernlint
from support.samples import ASCEND, CLEAN_TRITON, TRITON, depth_header, write_tree
from support.scripted import HEADER, scripted

from kernlint.linting import listings


def many_files(folder):
    return write_tree(folder, {f"op{index % 5}/k{index}.py": "\n" * index + TRITON for index in range(20)})


def test_output_is_the_same_whatever_the_cache_and_the_jobs(tmp_path):
    expected = kernlint("--no-cache", "--jobs", 1, cwd=many_files(tmp_path)).stdout
    assert "20 findings." in expected
    assert not (tmp_path / ".kernlint_cache").exists()
    together = [subprocess.Popen([KERNLINT, "-j", jobs], cwd=tmp_path, stdout=subprocess.PIPE) for jobs in "13"]
    assert [process.communicate()[0].decode() for process in together] == [expected] * 2
    assert kernlint(cwd=tmp_path).stdout == expected
    assert (tmp_path / ".kernlint_cache/.gitignore").read_text().endswith("*\n")

    damages = [lambda _: b"", lambda data: data[:-9], lambda data: data.replace(b"tail", b"toil"), lambda _: b"\xff\n["]
    for shard, damage in zip((tmp_path / ".kernlint_cache/findings").iterdir(), damages, strict=False):
        shard.write_bytes(damage(shard.read_bytes()))
    assert kernlint(cwd=tmp_path).stdout == expected


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path):
    write_tree(tmp_path, {"k.py": TRITON, ".kernlint_cache": "a file", "other/findings": "a file"})
    assert len(findings(cwd=tmp_path)) == len(findings("--cache-dir", "other", cwd=tmp_path)) == 1


def test_the_key_is_content_and_configuration_not_time(tmp_path):
    file = write_tree(tmp_path, {"k.py": CLEAN_TRITON}) / "k.py"
    assert findings(cwd=tmp_path) == []
    status = file.stat()
    file.write_text(TRITON.ljust(len(CLEAN_TRITON), "\n"))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert len(findings(cwd=tmp_path)) == 1
    write_tree(tmp_path, {"kernlint.toml": 'ignore = ["unmasked-tail"]'})
    assert findings(cwd=tmp_path) == []


def test_a_header_that_appears_changes_or_disappears_is_noticed(tmp_path):
    def reported():
        return [entry["code"] for entry in findings("op/k.cpp", cwd=tmp_path)] == ["single-buffered-queue"]

    write_tree(tmp_path, {".git/HEAD": "", "op/k.cpp": ASCEND})
    assert not reported()
    for name, depth in [("common/depth.h", 1), ("common/depth.h", 2), ("op/depth.h", 1)]:
        write_tree(tmp_path, {name: depth_header(depth)})
        assert reported() == (depth == 1)
    (tmp_path / "op/depth.h").unlink()
    assert not reported()


def test_a_cached_listing_of_the_tree_follows_its_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(listings, "_SETTLING_NS", 0)
    tree = write_tree(tmp_path / "tree", {"a/one.h": "", "a/b/two.h": "", "c/three.h": "", ".git/hidden.h": ""})

    def names():
        time.sleep(0.02)  # Past the resolution of the file system's clock.
        return sorted(name for _, files in listings.cached_walk(tmp_path, tree) for name in files)

    assert names() == ["one.h", "three.h", "two.h"]
    with monkeypatch.context() as patched:
        patched.delattr(listings, "list_folder")
        assert names() == ["one.h", "three.h", "two.h"], "no folder is read again"
    shutil.rmtree(tree / "c")
    write_tree(tree, {"a/b/new/four.h": ""})
    assert names() == ["four.h", "one.h", "two.h"]


def test_a_crash_stays_with_its_rule_and_a_dead_worker_with_its_file(tmp_path):
    write_tree(
        many_files(tmp_path), {"op1/a.py": HEADER + "kill_process", "op3/b.py": HEADER + "break_slow_a, slow_b()"}
    )
    done = scripted("--output-format", "json", "--jobs", 2, cwd=tmp_path)
    found = [(entry["filename"][-4:], entry["message"]) for entry in json.loads(done.stdout)]
    assert len(found) == 23
    assert ("a.py", "the analysis crashed: ChildProcessError: its process was killed") in found
    assert ("b.py", "`slow-a` crashed: ZeroDivisionError: as scripted") in found
    assert ("b.py", "this is slow") in found
    assert done.returncode == 2
