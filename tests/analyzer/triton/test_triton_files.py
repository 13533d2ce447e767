"""Reading Python files: imports, launches in other modules, targets and bad input."""

import subprocess
import sys

import pytest
from support.command import FIXTURES, findings, reported
from support.triton_kernels import CONSTANT_COUNT, IMPORTS, LAUNCH_FILL, UNMASKED, write_tree

import kernlint
from kernlint.analyzer.dependencies import recording_reads
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.triton import analyze, neighbours


@pytest.fixture(autouse=True)
def default_recursion_limit():
    """Analysing C++ raises the limit, and what counts as too deep moves with it."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    yield
    sys.setrecursionlimit(limit)


def model_of(root, text, name="kernel.py"):
    write_tree(root, {name: text})
    project = Project(root)
    return analyze(project.source(root / name), project, Options())


def rules(path, **options):
    return [diagnostic.rule for diagnostic in kernlint.lint(path, **options)]


@pytest.mark.parametrize(
    "launcher",
    [
        "from pkg.ops.kernel import fill\n" + LAUNCH_FILL,
        "from ..ops import fill\n" + LAUNCH_FILL,
        "from ..ops import kernel as k\n" + LAUNCH_FILL.replace("fill[", "k.fill["),
        "from pkg.ops.kernel import fill as other\n" + LAUNCH_FILL.replace("fill[", "other["),
    ],
    ids=["absolute", "re-exported", "module", "renamed"],
)
def test_a_lone_file_finds_its_launch_in_another_module(tmp_path, launcher):
    files = {"ops/kernel.py": IMPORTS + CONSTANT_COUNT, "ops/__init__.py": "from .kernel import fill\n"}
    files |= {"__init__.py": "", "host/run.py": launcher}
    write_tree(tmp_path, {f"src/pkg/{name}": text for name, text in files.items()})
    [alone] = kernlint.lint(tmp_path / "src/pkg/ops/kernel.py")
    assert alone.rule == "varying-constexpr"
    assert alone.related[0][0].filename.endswith("run.py")
    assert kernlint.lint(tmp_path) == [alone]


def test_a_launch_of_a_namesake_is_not_this_kernels(tmp_path):
    kernel = IMPORTS + CONSTANT_COUNT
    write_tree(tmp_path, {"a.py": kernel, "b.py": kernel, "run.py": "from b import fill\n" + LAUNCH_FILL})
    assert (rules(tmp_path / "a.py"), rules(tmp_path / "b.py")) == ([], ["varying-constexpr"])


def test_editing_the_launcher_changes_the_cached_findings_of_the_kernel(tmp_path):
    launcher = "from kernel import fill\n" + LAUNCH_FILL
    write_tree(tmp_path, {"kernel.py": IMPORTS + CONSTANT_COUNT, "run.py": launcher})
    assert len(findings("kernel.py", cwd=tmp_path)) == 1
    (tmp_path / "run.py").write_text(launcher.replace("x.numel()", "4096"))
    assert findings("kernel.py", cwd=tmp_path) == []


def test_the_search_for_launches_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_FILES", 5)
    write_tree(tmp_path, {f"other{index}.py": "" for index in range(20)})
    model = model_of(tmp_path, IMPORTS + CONSTANT_COUNT)
    with recording_reads() as reads:
        assert model.kernels[0].launches == []
    assert len([path for path in reads if path.name.startswith("other")]) <= 5


def test_a_helper_in_another_module_is_followed(tmp_path):
    helper = IMPORTS + "@triton.jit\ndef program_id(axis):\n    return tl.program_id(axis){}\n"
    kernel = IMPORTS + "import ext as tle\n@triton.jit\ndef k(x, s):\n    tl.store(x + tle.program_id(0) * s, 0)\n"
    for cast, expected in (("", ["int32-program-offset"]), (".to(tl.int64)", [])):
        write_tree(tmp_path, {"ext.py": helper.format(cast), "kernel.py": kernel})
        assert rules(tmp_path / "kernel.py", select=["int32-program-offset"]) == expected


def test_configured_bounds_show_an_overflow_and_rule_out_a_large_grid(tmp_path):
    kernel = IMPORTS + UNMASKED.replace("y + i)", "y + i, live)")
    launcher = (
        "def run(x, y):\n    rows = x.shape[0]\n    add[(triton.cdiv(x.numel(), 64), rows)](x, y, x.numel(), 64)\n"
    )
    write_tree(tmp_path, {"kernel.py": kernel + launcher})
    assert rules(tmp_path) == ["grid-limit"]
    write_tree(tmp_path, {"kernlint.toml": "bounds = { n = 8_000_000_000, rows = 100 }\n"})
    assert rules(tmp_path) == ["int32-offset-overflow"]


@pytest.mark.parametrize(
    ("name", "extra", "target"),
    [
        ("k.py", "", None),
        ("backend/_kunlunxin/ops/k.py", "", "kl3"),
        ("backend/_ascend/k.py", "", "ascend910b"),
        ("k.py", "def f(x):\n    add[(1,)](x, x, 1, 1, is_sdnn=True)\n", "kl3"),
        ("k.py", "import torch_npu\n", "ascend910b"),
        ("k.py", "# sorts in ascending order, unlike torch_npu\n", None),
    ],
)
def test_target_is_inferred(tmp_path, name, extra, target):
    model = model_of(tmp_path, IMPORTS + UNMASKED + extra, name)
    assert (model.target and model.target.name) == target


def test_files_without_kernels_have_no_model_and_are_not_parsed(tmp_path):
    assert model_of(tmp_path, "this is not Python (") is None
    assert model_of(tmp_path, "import triton\nfrom numba import jit\n@jit\ndef f(): ...\n") is None


@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        ("def broken(:\n", "invalid Python"),
        ("x = " + "(" * 500 + ")" * 500, "invalid Python"),
        ("x = 1" + " + 1" * 20_000, "nested too deeply"),
        ("s = '\udcff'\n", "invalid Python"),
    ],
    ids=["syntax", "brackets", "long-sum", "encoding"],
)
def test_unreadable_python_names_its_cause(tmp_path, tail, cause):
    with pytest.raises(SourceError, match=cause):
        model_of(tmp_path, (IMPORTS + UNMASKED + tail).encode(errors="surrogateescape"))


def test_a_kernel_too_deep_to_follow_is_skipped_alone(tmp_path):
    deep = "@triton.jit\ndef deep(x):\n    tl.store(x, x" + " + x" * 900 + ")\n"
    model = model_of(tmp_path, IMPORTS + UNMASKED + deep)
    assert [kernel.name for kernel in model.kernels] == ["add"]
    assert [span.line for span in model.unparsed] == [10]


def test_a_raised_recursion_limit_does_not_let_the_parser_overflow_the_stack(tmp_path):
    sys.setrecursionlimit(50_000)
    with pytest.raises(SourceError, match="nested too deeply"):
        model_of(tmp_path, IMPORTS + UNMASKED + "x = 1" + "+1" * 300_000)
    assert sys.getrecursionlimit() == 50_000


def test_long_chains_and_recursion_are_cut(tmp_path):
    chain = "    j = i\n" + "    j = j * j + j\n" * 3000 + "    tl.store(x + j, tl.max(again(j)))\n"
    recursive = "@triton.jit\ndef again(v):\n    return again(v) + again(v)\n"
    write_tree(tmp_path, {"k.py": IMPORTS + recursive + UNMASKED + chain})
    assert rules(tmp_path, select=["ALL"]).count("unmasked-tail") == 1


def test_work_grows_linearly_with_a_file(tmp_path):
    def values(copies):
        text = "".join((UNMASKED + LAUNCH_FILL).replace("add", f"k{n}").replace("fill", f"k{n}") for n in range(copies))
        return sum(len(kernel.trace.values) for kernel in model_of(tmp_path, IMPORTS + text).kernels)

    assert values(40) == 4 * values(10)


def test_comments_are_not_found_in_strings(tmp_path):
    model = model_of(tmp_path, IMPORTS + UNMASKED + 'a = "# no \\" # no"  # yes\nb = """\n# no\n"""  # it\'s\n')
    assert [comment.text for comment in model.comments] == ["# yes", "# it's"]


def test_linting_runs_nothing_and_imports_nothing_heavy(tmp_path):
    marker = tmp_path / "ran"
    write_tree(tmp_path, {"k.py": f"open({str(marker)!r}, 'w')\n" + IMPORTS + UNMASKED})
    script = (
        "import sys, kernlint; print(len(kernlint.lint(*sys.argv[1:])), {'libcst', 'triton', 'numpy'} & {*sys.modules})"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path, FIXTURES / "cases/triton"], capture_output=True, text=True
    )
    assert done.stdout == "9 set()\n", done.stderr
    assert not marker.exists()


def test_the_repaired_cases_are_silent_under_every_default_rule():
    assert reported(findings("--no-cache", *(FIXTURES / "cases/triton").glob("*.good.py"))) == set()


@pytest.mark.parametrize(
    ("head", "rule"), [("# coding: gbk\n# 中文\n", "unmasked-tail"), ("# 中文\n# coding: gbk\n", "invalid-source")]
)
def test_a_coding_cookie_is_read_as_triton_reads_it(tmp_path, head, rule):
    path = tmp_path / "k.py"
    path.write_bytes(f"{head}{IMPORTS}{UNMASKED}".encode("gbk"))
    assert [found.rule for found in kernlint.lint(path)] == [rule]


@pytest.mark.parametrize(
    "code",
    [
        'label = f"{d["rows"]} 行" "more"',
        'label = f"{\n  rows\n}"',
        "type Shape[T] = tuple[\n    T, ...]",
        "def first[T: int, *U](items: list[T]): ...",
        "class Box[\n    T,\n](Base): ...",
        "try: ...\nexcept KeyError, IndexError: ...",
        'query = t"{rows}"',
    ],
)
def test_python_that_is_newer_than_the_interpreter(tmp_path, code):
    [plain] = kernlint.lint(tmp_path / "k.py", source=IMPORTS + UNMASKED)
    [found] = kernlint.lint(tmp_path / "k.py", source=f"{IMPORTS}{code}\n{UNMASKED}")
    assert (found.message, found.code) == (plain.message, plain.code)
