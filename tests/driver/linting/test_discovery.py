"""Which files are read, and what happens to those that cannot be."""

import os

import pytest
from support.command import findings, kernlint
from support.samples import ASCEND, TRITON, depth_header, write_tree

from kernlint.linting.discovery import discover, is_other_asc
from kernlint.settings.config import Configuration


def found(tree, *names, **flags):
    jobs = discover([tree / name for name in names or ["."]], Configuration(flags=flags))
    return [str(job.path.relative_to(tree)) for job in jobs]


def test_gitignore_is_honoured_from_the_top_of_the_repository(tmp_path):
    names = ["src/k.py", "src/k_gen.py", "src/keep_gen.py", "src/out/k.py", "out/k.py", ".venv/k.py", "notes.txt"]
    ignores = {".git/HEAD": "", ".gitignore": "*_gen.py\r\n/out/\r\n[\r\n", "src/.gitignore": "!keep_gen.py"}
    write_tree(tmp_path, dict.fromkeys(names, "") | ignores)
    assert found(tmp_path) == found(tmp_path, "src") == ["src/k.py", "src/keep_gen.py", "src/out/k.py"]
    assert found(tmp_path, "out", "src/k_gen.py") == ["out/k.py", "src/k_gen.py"]
    assert len(found(tmp_path, **{"respect-gitignore": False})) == 5


def test_named_files_bypass_excludes_unless_forced(tmp_path):
    config = 'extend-exclude = ["vendor", "./src/gen_*.h"]'
    write_tree(tmp_path, {"kernlint.toml": config, "src/vendor/a.h": "", "src/gen_b.h": "", "src/c.h": ""})
    assert found(tmp_path) == ["src/c.h"]
    named = ["src/c.h", "src/gen_b.h", "src/vendor/a.h"]
    assert found(tmp_path, *named) == named
    assert found(tmp_path, *named, **{"force-exclude": True}) == ["src/c.h"]


def test_a_file_reached_twice_is_linted_once_and_link_loops_end(tmp_path):
    write_tree(tmp_path, {"src/k.py": ""})
    for link, destination in {"a.py": "src/k.py", "src/up": "..", "loop.py": "loop.py", "gone.py": "nowhere"}.items():
        (tmp_path / link).symlink_to(destination)
    assert found(tmp_path, ".", "src", "src/k.py") == ["src/k.py"]


def test_assembly_is_read_only_when_a_target_asks_for_it(tmp_path):
    write_tree(tmp_path, {"plain.s": "", "marked.s": "# kernlint: target=saturn-opu"})
    assert found(tmp_path) == ["marked.s"]
    assert found(tmp_path, target="saturn-opu") == ["marked.s", "plain.s"]


@pytest.mark.parametrize(
    ("start", "is_code"),
    [
        ("-----BEGIN PGP SIGNATURE-----\n", False),
        ("// A comment\n= Writing kernels\n", False),
        (":toc: left\n", False),
        ("[[intro]]\n== Introduction\n", False),
        ("Writing kernels\r\n===============\r\n", False),
        ("/* = Title */\n", True),
        ("// Title\n// =====\n", True),
        ("[[nodiscard]]\nint f();\n", True),
        ("::Kernel op;\n", True),
    ],
)
def test_pgp_and_asciidoc_are_not_kernels(tmp_path, start, is_code):
    assert is_other_asc(tmp_path / "file.asc", (start + ASCEND).encode()) is not is_code


def test_bad_files_are_named_and_do_not_stop_the_rest(tmp_path):
    chinese = "// 中文\r\n" + ASCEND
    files = {
        "binary.h": b"__aicore__\0\xff",
        "utf16.cpp": ASCEND.encode("utf-16"),
        "huge.h": b" " * (9 << 20) + ASCEND.encode(),
        "table.h": b" " * (9 << 20),
        "resources.h": "#define ICON 1".encode("utf-16"),
        "old.py": "print 'kernel', handlers[0]()\n",
        "syntax.py": TRITON + "def (:\n",
        "deep.py": TRITON + "x = " + "1+" * 50_000 + "1\n",
        "target.py": "# kernlint: target=kl4\n" + TRITON,
        "核 心/gbk.asc": chinese.encode("gbk"),
        "核 心/bom.cce": chinese.encode("utf-8-sig"),
        "核 心/depth.h": '#include "depth.h"\n' + depth_header(1),
        os.fsdecode(b"odd\xff\n\x1b.py"): TRITON,
        "empty.asc": "",
    }
    write_tree(tmp_path, files)
    os.mkfifo(tmp_path / "pipe.h")
    results = {entry["filename"].removeprefix(f"{tmp_path}/"): entry for entry in findings(".", "pipe.h", cwd=tmp_path)}
    causes = {"binary.h": "binary", "utf16.cpp": "UTF-16", "huge.h": "4 MiB", "pipe.h": "not a regular file"}
    for name, cause in (causes | {"syntax.py": "syntax", "deep.py": "deep", "target.py": "`kl4`"}).items():
        entry = results.pop(name)
        assert (entry["code"], cause in entry["message"]) == ("invalid-source", True), entry
    assert sorted(entry["location"]["row"] for entry in results.values()) == [10, 14, 14]
    assert kernlint(cwd=tmp_path, env={"PYTHONIOENCODING": "ascii"}).returncode == 1


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read everything")
def test_unreadable_files_and_folders_are_named(tmp_path):
    write_tree(tmp_path, {"shut/k.py": "", "secret.py": "", "k.py": TRITON})
    for name in ("shut", "secret.py"):
        (tmp_path / name).chmod(0)
    done = kernlint(cwd=tmp_path)
    (tmp_path / "shut").chmod(0o700)
    assert "shut: cannot read the folder" in done.stderr
    assert "cannot read the file" in done.stdout
    assert "unmasked-tail" in done.stdout
