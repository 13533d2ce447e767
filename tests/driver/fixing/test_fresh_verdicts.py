"""A cached verdict equals a fresh one, whichever of its inputs has changed."""

import random
import shutil
from pathlib import Path
from tempfile import mkdtemp

import pytest
from support.command import REPOSITORY

from kernlint.fixing.outcomes import FixRequest
from kernlint.linting.discovery import discover
from kernlint.linting.workspace import Workspace
from kernlint.run import LintRun
from kernlint.settings.config import Configuration

BUMP = (REPOSITORY / "fixtures/cases/daily/bump.asc").read_text()
KERNEL, _, MAIN = BUMP.partition("int main")
READS_A_FILE = 'FILE* data = std::fopen("input/n.bin", "rb"); if (!data || std::fgetc(data) != 49) return 3;'
PADDING = "x" * (5 << 20)

# Each file, as it must be for the fix to be verified, and in a state that prevents that. None is no file.
PROGRAM = {
    "run.asc": ('#include "bump.h"\nint main' + MAIN.replace("//HOST", READS_A_FILE), None),
    "CMakeLists.txt": tuple(
        f"add_executable(run run.asc)\nadd_compile_definitions(CHUNK={n})\n" for n in (1024, 24576)
    ),
    "input/n.bin": ("1" + PADDING, "2" + PADDING),
}
SCRIPTS = {
    "scripts/gen_data.py": ("open('input/n.bin', 'w').write('1')", "open('input/n.bin', 'w').write('2')"),
    "scripts/verify_result.py": ("raise SystemExit(0)", "raise SystemExit(1)"),
}


def verdicts(folder, file, cache_dir, **case):
    configuration = Configuration(flags={"select": ["single-buffered-queue"]}, case=case)
    run = LintRun(discover([folder / file], configuration), Workspace(cache_dir))
    return [(fix.status, fix.evidence and fix.evidence.reason) for fix in run.fix(FixRequest())]


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True) if text is None else path.write_text(text)


def check_each_change(folder, file, states, **case):
    """Changes each input and changes it back, in a seeded order. Returns the first verdict."""
    first_cache, cache = folder.with_name("first"), folder.with_name("cache")
    first_cache.mkdir()
    (folder / "kernlint.toml").touch()
    for name, (good, _) in states.items():
        put(folder / name, good)
    first = verdicts(folder, file, first_cache, **case)
    for name in random.Random(0).sample(sorted(states), len(states)):
        shutil.copytree(first_cache, cache, dirs_exist_ok=True)
        put(folder / name, states[name][1])
        cached = verdicts(folder, file, cache, **case)
        assert cached != first, name
        assert cached == verdicts(folder, file, Path(mkdtemp(dir=folder.parent)), **case), name
        put(folder / name, states[name][0])
        assert verdicts(folder, file, cache, **case) == first, name
    return first[0][0]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "project"


def test_the_inputs_of_a_program(folder):
    put(folder / "bump.h", KERNEL)
    assert check_each_change(folder, "bump.h", PROGRAM) == "verified"


def test_the_scripts_of_a_program(folder):
    put(folder / "bump.asc", BUMP.replace("//HOST", READS_A_FILE))
    assert check_each_change(folder, "bump.asc", SCRIPTS) == "verified"


def test_the_inputs_of_an_operator(folder):
    shutil.copytree(REPOSITORY / "examples/softsign", folder, ignore=shutil.ignore_patterns(".*"))
    host = (folder / "op_host/softsign.cpp").read_text()
    # The reference is wrong throughout, so each verdict takes one run, and quotes what was expected.
    states = {
        "op_host/softsign.cpp": (host, host.replace("OP_ADD", "// OP_ADD")),
        "reference.py": ("from scale import SCALE\ndef reference(x, **_):\n    return x / (SCALE + abs(x))\n", ""),
        "scale.py": ("SCALE = 2\n", "SCALE = 3\n"),
    }
    case = {"inputs": ("x=float32[8,256]",), "reference": "reference.py"}
    assert check_each_change(folder, "op_kernel/softsign.cpp", states, **case) == "unverified"


def test_a_new_table_of_cases_is_an_input(folder):
    shutil.copytree(REPOSITORY / "examples/softsign", folder, ignore=shutil.ignore_patterns(".*"))
    row = """own,"((2000,96),)","('float32',)","((2000,96),)","('float32',)\""""
    table = f"testcase_name,input_shapes,input_dtypes,output_shapes,output_dtypes\n{row}\n"
    check_each_change(folder, "op_kernel/softsign.cpp", {"tests/st/ttk_kernel_softsign.csv": (None, table)})
