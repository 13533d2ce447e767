"""Which configuration applies to a file, and what each key does."""

import re
from dataclasses import fields

import pytest
from support.command import REPOSITORY
from support.samples import FIXABLE_TRITON, TRITON, write_tree

import kernlint
from kernlint.analyzer.options import Options
from kernlint.settings.config import Configuration, UsageError, options_for
from kernlint.settings.model import READERS


def target_of(path, **arguments):
    target = options_for(path, **arguments).target
    return target and target.name


def test_the_nearest_file_wins_and_nothing_is_merged(tmp_path):
    write_tree(
        tmp_path,
        {
            "kernlint.toml": 'target = "kl3"\nexact-floats = true',
            "near/kernlint.toml": 'target = "cuda"',
            "near/pyproject.toml": '[tool.kernlint]\ntarget = "ascend950"',
            "hidden/.kernlint.toml": 'target = "ascend910b"',
            "hidden/kernlint.toml": 'target = "cuda"',
            "ours/pyproject.toml": '[tool.kernlint]\ntarget = "ascend950"',
            "theirs/pyproject.toml": '[project]\ndependencies = ["kernlint"]',
            "child/kernlint.toml": 'extend = "../kernlint.toml"\ntarget = "cuda"',
        },
    )
    expected = {"near": "cuda", "hidden": "ascend910b", "ours": "ascend950", "theirs": "kl3", "child": "cuda"}
    assert {folder: target_of(tmp_path / folder / "k.py") for folder in expected} == expected
    assert not options_for(tmp_path / "near/k.py").exact_floats
    assert options_for(tmp_path / "child/k.py").exact_floats
    assert target_of(tmp_path / "near/k.py", isolated=True) is None
    assert target_of(tmp_path / "near/k.py", config=tmp_path / "kernlint.toml") == "kl3"
    assert target_of(tmp_path / "near/k.py", config='target = "kl3"') == "kl3"


def test_a_comment_beats_the_flag_which_beats_the_path_which_beats_the_default(tmp_path):
    config = 'target = "cuda"\n[per-file-targets]\n"xpu/**" = "kl3"'
    write_tree(tmp_path, {"kernlint.toml": config, "k.py": FIXABLE_TRITON})
    assert target_of(tmp_path / "k.py") == "cuda"
    assert target_of(tmp_path / "xpu/deep/k.py") == "kl3"
    assert target_of(tmp_path / "xpu/k.py", target="ascend950") == "ascend950"
    assert "missing-do-not-specialize" in [found.rule for found in kernlint.lint(tmp_path, target="cuda")]


def test_every_option_can_be_configured(tmp_path):
    config = """\ufeff
        target = "ascend950"\r
        cores = 40
        clock-ghz = 1.65
        auto-sync = false
        exact-floats = true
        verify-seconds = 5
        bounds = { rows = 8, tiling.columns = 512 }
        include-paths = ["../include"]
        defines = { DTYPE_X = "half", LEVEL = 2 }
        judge-command = "./measure.sh --runs '3 4'"
        [[launch]]
        file = "k.asc"
    """
    path = write_tree(tmp_path, {"op/kernlint.toml": config}) / "op/k.asc"
    options = options_for(path, vendor_judge=True)
    unset = [field.name for field in fields(Options) if getattr(options, field.name) == getattr(Options(), field.name)]
    assert unset == ["inputs", "attributes", "reference", "rtol", "atol"], "the flags that give one run its case"
    assert options.bounds == {"rows": 8, "tiling.columns": 512}
    assert options.include_paths == (tmp_path / "include",)
    assert options.defines == {"DTYPE_X": "half", "LEVEL": "2"}
    assert options.judge_command == ("./measure.sh", "--runs", "3 4")
    assert options_for(path).judge_command == (), "a command runs only when a flag asks for it"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("exact_float = true", "unknown key `exact_float`; did you mean `exact-floats`?"),
        ('ignore = ["unmasked-tale"]', "did you mean `unmasked-tail`?"),
        ('select = "perf"', "`select`: expected a list of strings, not 'perf'"),
        ("bounds = { rows = true }", "expected a whole number for `rows`"),
        ("cores = 0", "`cores`: expected 1 to 256 cores, not 0"),
        ("clock-ghz = 1650", "`clock-ghz`: expected a clock from 0.1 to 10 GHz, not 1650"),
        ("[launch]", "expected `[[launch]]` tables"),
        ("[tool.kernlint]", "only pyproject.toml nests the keys"),
        ("target = kl3", "invalid TOML"),
        ('extend = "kernlint.toml"', "goes round in a circle"),
        ('extend = "gone.toml"', "gone.toml: cannot read the configuration"),
        ("# 中文".encode("gbk"), "not UTF-8"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, config, message):
    write_tree(tmp_path, {"kernlint.toml": config})
    with pytest.raises(UsageError, match=re.escape(message)) as error:
        options_for(tmp_path / "k.py")
    assert ".toml: " in str(error.value)


@pytest.mark.parametrize(
    ("config", "flags", "on"),
    [
        ("", {}, True),
        ('[lint]\nignore = ["unmasked-tail"]', {}, False),
        ('select = ["perf"]', {}, False),
        ('select = ["perf"]', {"extend-select": ["unmasked-tail"]}, True),
        ('select = ["unmasked-tail"]\nignore = ["correctness"]', {}, True),
        ('select = ["ALL"]\nignore = ["unmasked-tail"]', {}, False),
        ('ignore = ["unmasked-tail"]', {"select": ["correctness"]}, True),
        ('select = ["unmasked-tail"]', {"ignore": ["unmasked-tail"]}, False),
        ('per-file-ignores = { "old/*.py" = ["correctness"] }', {}, False),
        ('per-file-ignores = { "new/*.py" = ["correctness"] }', {}, True),
        ('per-file-ignores = { "!new/**" = ["unmasked-tail"] }', {}, False),
    ],
)
def test_selection(tmp_path, config, flags, on):
    settings = Configuration(flags=flags).settings_in(write_tree(tmp_path, {"kernlint.toml": config}) / "old")
    assert settings.reports("unmasked-tail", "correctness", tmp_path / "old/k.py") is on


def test_pedantic_rules_are_off_until_selected(tmp_path):
    assert not Configuration().settings_in(tmp_path).reports("any", "pedantic", tmp_path)
    assert Configuration(flags={"select": ["ALL"]}).settings_in(tmp_path).reports("any", "pedantic", tmp_path)


def test_each_file_is_linted_under_its_own_configuration(tmp_path):
    write_tree(tmp_path, {"a/k.py": TRITON, "b/k.py": TRITON, "b/kernlint.toml": 'ignore = ["unmasked-tail"]'})
    assert [found.location.filename for found in kernlint.lint(tmp_path)] == [str(tmp_path / "a/k.py")]


def test_every_key_is_documented():
    page = (REPOSITORY / "docs/configuration.md").read_text()
    assert [key for key in READERS if f"`{key}`" not in page] == []
