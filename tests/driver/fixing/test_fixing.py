"""The fix loop, through the command, with scripted fixers and verifiers."""

import json
import os
import pty
import resource
import signal
import subprocess
import time

import pytest
from support.samples import write_tree
from support.scripted import COMMAND, HEADER, judged, scripted


def kernels(folder, **bodies):
    return write_tree(folder, {f"{name}.py": f"{HEADER}{body}\n" for name, body in bodies.items()})


def body(folder, name):
    return (folder / f"{name}.py").read_text().removeprefix(HEADER).strip()


def rewritten(folder):
    return {file.stem for file in folder.glob("*.py") if "fast(" in file.read_text()}


@pytest.mark.parametrize(
    ("flags", "applied"),
    [
        ([], {"verified", "static"}),
        (["--unsafe-fixes"], {"verified", "static", "unverified", "unsafe"}),
        (["--no-verify"], {"static"}),
        (["--unfixable", "perf"], set()),
    ],
)
def test_the_verdict_decides_what_is_applied(tmp_path, flags, applied):
    scripts = {name: name for name in ("verified", "no-gain", "refuted", "unverified", "refuse", "static")}
    scripts |= {"unsafe": "verified:unsafe", "unsafe-refuted": "refuted:unsafe", "crash": "verified:crashes"}
    kernels(tmp_path, **{name: f'slow_a("{script}")' for name, script in scripts.items()})
    assert scripted("--fix", *flags, cwd=tmp_path).returncode == 1
    assert rewritten(tmp_path) == applied
    assert bool(judged(tmp_path)) == (flags in ([], ["--unsafe-fixes"]))


def test_plain_linting_runs_no_verifier(tmp_path):
    done = scripted(cwd=kernels(tmp_path, k='slow_a("verified")'))
    assert "slow-a [*] this is slow" in done.stdout
    assert judged(tmp_path) == []


def test_evidence_and_refusals_are_printed_and_reported(tmp_path):
    kernels(tmp_path, k='slow_a("verified:40")\nslow_a("refuse")\nslow_a("no-gain:99")')
    done = scripted("--fix", "--fix-report", "report.md", cwd=tmp_path)
    for line in (
        "fixed k.py:9:1 slow-a: use verified:40",
        "  verified: as scripted",
        "  modelled cycles: 100 -> 40 (-60.0%)",
        "  launch: launch one",
        "  refused: the precondition does not hold",
        "  no-gain: as scripted",
        "Applied 1 fix (1 verified). Not applied: 1 no-gain, 1 refused.",
    ):
        assert line in done.stdout.splitlines()
    report = (tmp_path / "report.md").read_text()
    for part in ("```diff\n", "+fast('verified:40')", "100 -\\> 40", "launch one", "the precondition does not hold"):
        assert part in report


@pytest.mark.parametrize(
    ("flags", "codes"),
    [
        (["--fix"], [0, 1, 1]),
        (["--fix", "--exit-non-zero-on-fix"], [1, 1, 1]),
        (["--diff"], [1, 0, 1]),
        (["--fix-only"], [0, 0, 0]),
    ],
)
def test_exit_codes_for_all_none_and_some_fixable(tmp_path, flags, codes):
    kernels(tmp_path, all='slow_a("static")', none="slow_a()", some='slow_a("static")\nslow_a()')
    assert [scripted(*flags, f"{name}.py", cwd=tmp_path).returncode for name in ("all", "none", "some")] == codes


def test_the_fastest_verified_of_alternatives_and_rivals_wins(tmp_path):
    kernels(
        tmp_path,
        alternatives='slow_a("verified:60", "refuted:10", "verified:30", "verified:30:later", "unverified:5")',
        rivals='slow_a("verified:60"); slow_b("verified:20")',
        rival_fails='slow_a("verified:60"); slow_b("refuted:20")',
    )
    done = scripted("--fix", "--unsafe-fixes", cwd=tmp_path)
    assert body(tmp_path, "alternatives") == "fast('verified:30')"
    assert body(tmp_path, "rivals") == "fast('verified:20')"
    assert body(tmp_path, "rival_fails") == "fast('verified:60')"
    assert "also tried: use verified:60: verified" in done.stdout
    assert done.returncode == 0


def test_the_engine_refuses_a_bad_rewrite_before_any_run(tmp_path):
    reasons = {"garbage": "could not be analysed", "stays": "still be reported", "drops-comment": "comment `# why`"}
    kernels(tmp_path, **{name: f'slow_a("verified:{name}")  # why' for name in reasons})
    done = scripted("--fix", "--unsafe-fixes", cwd=tmp_path)
    assert [reason for reason in reasons.values() if reason not in done.stdout] == []
    assert rewritten(tmp_path) == set()
    assert judged(tmp_path) == []


def test_one_run_reaches_the_fixed_point_without_repeating_failures_every_round(tmp_path):
    kernels(tmp_path, k='slow_a("verified:second")\nslow_a("refuted")\n' + 'slow_a("verified")\n' * 4)
    scripted("--fix", cwd=tmp_path)
    first = body(tmp_path, "k")
    assert first.count("fast(") == 5
    assert judged(tmp_path).count("refuted") == 2, "once at first, and once on the final text"
    runs = judged(tmp_path)
    done = scripted("--fix", "--output-format", "json", cwd=tmp_path)
    assert body(tmp_path, "k") == first
    assert judged(tmp_path) == runs, "the verdict is cached"
    assert [entry["location"]["row"] for entry in json.loads(done.stdout)] == [10]


def test_a_cached_verdict_lapses_when_a_file_that_it_read_changes(tmp_path):
    write_tree(kernels(tmp_path, k='slow_a("verified:needs-old")'), {"shared.py": "OLD = 1\n"})
    assert [scripted("--diff", cwd=tmp_path).returncode for _ in range(2)] == [1, 1]
    assert len(judged(tmp_path)) == 1
    write_tree(tmp_path, {"shared.py": "OTHER = 1\n"})
    assert scripted("--diff", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("jobs", [1, 4])
def test_a_shared_file_is_edited_once_and_later_fixes_are_judged_on_top_of_it(tmp_path, jobs):
    kernels(tmp_path, a='slow_a("verified:shared")', b='slow_a("verified:shared")', c='slow_a("verified:needs-old")')
    write_tree(tmp_path, {"shared.py": "OLD = 1\n"})
    scripted("--fix", "--jobs", jobs, cwd=tmp_path)
    assert (tmp_path / "shared.py").read_text() == "NEW = 1\n"
    assert rewritten(tmp_path) == {"a", "b"}


def test_a_slow_verdict_holds_up_only_the_files_that_depend_on_it(tmp_path):
    others = {f"c{number}": 'slow_a("verified")\nslow_a("verified:40")' for number in range(6)}
    last = 'slow_a("verified")\nslow_a("verified:40")\nslow_a("verified:last")'
    kernels(tmp_path, a='slow_a("verified:outlasts-the-last")', d=last, **others)
    done = scripted("--fix", "--jobs", 2, cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    fixed = [line.split()[1].partition(".")[0] for line in done.stdout.splitlines() if line.startswith("fixed ")]
    assert fixed == ["a", *others, "d", *others, "d", "d"], "in the order of turns, not of verdicts"


def test_a_quick_verdict_waits_for_a_slow_one_that_edits_what_it_read(tmp_path):
    slow, later = 'slow_a("verified:shared:outlasts-the-last")', 'slow_a("static")\n' * 3 + 'slow_a("verified:last")'
    write_tree(kernels(tmp_path, a=slow, b='slow_a("verified:needs-old")', c=later), {"shared.py": "OLD = 1\n"})
    scripted("--fix", "--jobs", 2, cwd=tmp_path)
    assert rewritten(tmp_path) == {"a", "c"}
    assert "slow_a" not in body(tmp_path, "c")


def test_a_fix_does_not_reach_into_an_excluded_file(tmp_path):
    write_tree(kernels(tmp_path, k='slow_a("verified:shared")'), {"shared.py": "OLD = 1\n"})
    assert "shared.py, which is excluded" in scripted("--fix", "--exclude", "shared.py", cwd=tmp_path).stdout
    assert rewritten(tmp_path) == set()


def test_suppressed_and_baselined_findings_are_not_fixed(tmp_path):
    kernels(tmp_path, old='slow_a("static")')
    scripted("--write-baseline", "known.json", cwd=tmp_path)
    kernels(tmp_path, new='slow_a("static")', silenced='slow_a("static")  # kernlint: ignore')
    assert scripted("--fix", "--baseline", "known.json", cwd=tmp_path).returncode == 0
    assert rewritten(tmp_path) == {"new"}


def test_the_diff_is_alone_on_stdout_and_applies(tmp_path):
    before = f'# coding: gbk\n{HEADER}slow_a("static")  # 中文'.replace("\n", "\r\n").encode("gbk")
    write_tree(tmp_path, {"my 核.py": before})
    done = subprocess.run([*COMMAND, "--diff"], cwd=tmp_path, capture_output=True)
    assert b"would fix" in done.stderr
    assert (tmp_path / "my 核.py").read_bytes() == before
    subprocess.run(["git", "apply", "-p0", "--whitespace=nowarn"], cwd=tmp_path, input=done.stdout, check=True)
    assert (tmp_path / "my 核.py").read_bytes() == before.replace(b'slow_a("static")', b"fast('static')")


def test_source_fixed_from_stdin_is_alone_on_stdout(tmp_path):
    source = f'{HEADER}slow_a("static")\nslow_a()\n'
    done = scripted("--fix", "--stdin-filename", "k.py", "-", cwd=tmp_path, input=source)
    assert done.stdout == source.replace('slow_a("static")', "fast('static')")
    assert "k.py:10:1" in done.stderr
    assert not (tmp_path / "k.py").exists()


def test_mode_links_bom_and_line_ends_survive(tmp_path):
    before = b"\xef\xbb\xbf" + HEADER.encode() + b'slow_a("static")\r\nx = 1'
    real = write_tree(tmp_path, {"real/k.py": before}) / "real/k.py"
    real.chmod(0o751)
    (tmp_path / "link.py").symlink_to(real)
    assert scripted("--fix", "link.py", cwd=tmp_path).returncode == 0
    assert (tmp_path / "link.py").is_symlink()
    assert real.read_bytes() == before.replace(b'slow_a("static")', b"fast('static')")
    assert real.stat().st_mode & 0o777 == 0o751
    assert list(real.parent.iterdir()) == [real]


@pytest.mark.parametrize(("script", "edited"), [("meddles", "k.py"), ("meddles-with-input", "shared.py")])
def test_an_edit_made_during_verification_is_kept(tmp_path, script, edited):
    write_tree(kernels(tmp_path, k=f'slow_a("verified:{script}")', other='slow_a("static")'), {"shared.py": ""})
    done = scripted("--fix", cwd=tmp_path)
    assert f"{edited} was edited while the fix was being verified" in done.stderr
    assert (tmp_path / edited).read_text().endswith("# typed meanwhile\n")
    assert rewritten(tmp_path) == {"other"}
    assert done.returncode == 2


def test_a_new_file_in_a_folder_that_was_listed_does_not_stop_a_fix(tmp_path):
    kernels(tmp_path, k='slow_a("verified:adds-a-file")')
    assert scripted("--fix", cwd=tmp_path).returncode == 0
    assert rewritten(tmp_path) == {"k"}


def test_a_fix_of_two_files_lands_in_neither_when_the_disk_is_full(tmp_path):
    shared = "OLD = 1\n" + "# padding\n" * 2000
    write_tree(kernels(tmp_path, k='slow_a("verified:shared")'), {"shared.py": shared})
    done = scripted(
        "--fix",
        "-n",
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096,) * 2),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert "cannot write shared.py" in done.stderr
    assert (tmp_path / "shared.py").read_text() == shared
    assert rewritten(tmp_path) == set()
    assert {file.name for file in tmp_path.iterdir()} == {"k.py", "shared.py", "judged.log"}


def test_a_read_only_file_is_left_alone(tmp_path):
    (kernels(tmp_path, k='slow_a("static")') / "k.py").chmod(0o444)
    assert "cannot write k.py: the file is read-only" in scripted("--fix", cwd=tmp_path).stderr
    assert rewritten(tmp_path) == set()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_during_verification_changes_nothing(tmp_path, number):
    kernels(tmp_path, a='slow_a("static")', b='slow_a("verified:hangs")')
    with subprocess.Popen(
        [*COMMAND, "--fix"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not judged(tmp_path) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(number)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == ((-9, b"") if number == signal.SIGKILL else (130, b"interrupted\n"))
    assert rewritten(tmp_path) == set()
    assert not list(tmp_path.glob(".kernlint_cache/verdicts/*")), "a cancelled run decides nothing"


def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = pty.openpty()
    kernels(tmp_path, k='slow_a("verified")')
    environment = {**os.environ, "TERM": "xterm"}
    subprocess.run([*COMMAND, "--fix"], cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=theirs, env=environment)
    os.close(theirs)
    assert b"verifying" in os.read(ours, 4096)
    os.close(ours)
