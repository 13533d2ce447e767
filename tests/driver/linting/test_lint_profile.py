"""`kernlint PATH --profile PROFILE`, with synthetic profiles."""

from support.command import findings, kernlint
from support.profiles import summary, write_json
from support.samples import ASCEND, write_tree

from kernlint.checks.registry import all_rules

KERNEL = ASCEND.replace("DEPTH", "1")


def test_findings_come_in_order_of_measured_time_with_their_evidence(tmp_path):
    kernels = {
        f"{name.lower()}.cpp": KERNEL.replace("void Copy", f"void {name}") for name in ("Absent", "Brief", "Long")
    }
    table = "Op Name,OP Type,Task Type,Task Duration(us)\nBrief,Brief,AI_VECTOR_CORE,5\nLong,Long,AI_VECTOR_CORE,90\n"
    found = findings("--profile", "op_summary.csv", cwd=write_tree(tmp_path, kernels | {"op_summary.csv": table}))
    assert [entry["filename"].rpartition("/")[2] for entry in found] == ["long.cpp", "brief.cpp", "absent.cpp"]
    assert "90.00 us" in found[0]["notes"][0]
    assert found[2]["notes"] == []


def test_a_fix_that_the_profile_argues_against_is_held_back(tmp_path):
    write_json(write_tree(tmp_path, {"k.cpp": KERNEL}) / "summary.json", summary(name="Copy", mte2=0.02, mte3=0.01))
    done = kernlint("--fix", "--unsafe-fixes", "--no-verify", "--profile", "summary.json", cwd=tmp_path)
    assert "refused: held back: in the profile of `Copy`" in done.stdout
    assert (tmp_path / "k.cpp").read_text() == KERNEL


def test_a_symptom_turns_its_rule_on_for_that_kernel_only(tmp_path):
    example = all_rules()["ub-round-trip"].page.partition("```cpp\n")[2].partition("```")[0]
    write_tree(tmp_path, {"k.cpp": example, "kernlint.toml": 'target = "ascend950"'})

    def rules(name, *flags):
        write_json(tmp_path / "summary.json", summary(name=name, ub_traffic=3))
        return [entry["code"] for entry in findings(*flags, cwd=tmp_path)]

    assert "ub-round-trip" not in rules(None)
    assert "ub-round-trip" in rules(None, "--profile", "summary.json")
    assert "ub-round-trip" not in rules("Unrelated", "--profile", "summary.json")
    assert "ub-round-trip" not in rules(None, "--profile", "summary.json", "--ignore", "ub-round-trip")


def test_a_bad_profile_is_named(tmp_path):
    done = kernlint("--profile", "summary.json", cwd=write_tree(tmp_path, {"summary.json": "{"}))
    assert (done.returncode, "summary.json" in done.stderr) == (2, True)
