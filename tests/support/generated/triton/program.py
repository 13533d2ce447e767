"""A generated Triton file, and the comparison of its two versions on calls that no verifier saw."""

from dataclasses import dataclass, replace
from textwrap import indent

from support.generated.comparison import BrokenProgram, Comparison

from kernlint.analyzer.options import Options
from kernlint.launches.triton.cases import Launcher, LauncherCase, read_arguments
from kernlint.simulator.triton.checking import difference, is_comparable
from kernlint.simulator.triton.outcomes import Ending, RunOptions, Stage
from kernlint.simulator.triton.runner import TritonRunner

FLOATS = ("float32", "float16", "bfloat16")
_HEAD = "import torch\nimport triton\nimport triton.language as tl\n"


@dataclass(frozen=True)
class TritonProgram:
    text: str
    calls: tuple[str, ...]
    """Each is the launcher's inputs and attributes, separated by spaces."""
    twist: str = ""
    right: str = ""
    """A file that is right by construction. Without one, a call is right if the original shows no fault."""
    is_tuned: bool = False
    prepared_by = intended = ""


def source(parameters, body, arguments, launcher, *, head="", decorator=""):
    kernel = f"{decorator}@triton.jit\ndef kernel({parameters}):\n{_block(body)}"
    return f"{_HEAD}{head}\n\n{kernel}\n\ndef launch({arguments}):\n{_block(launcher)}"


def _block(lines):
    return indent("".join(f"{line}\n" for line in lines if line), "    ")


def tensor(name, dtype, *shape, values=""):
    return f"{name}={dtype}[{','.join(map(str, shape))}]" + f":{values}" * bool(values)


def _case(path, call):
    words = call.split()
    arguments = read_arguments([each for each in words if "[" in each], [each for each in words if "[" not in each])
    return LauncherCase(Launcher(path, "launch", kernels=("kernel",)), arguments)


def compare(program, path, original, rewritten):
    """A call that was right must not change by a bit, and one that was wrong must be right now or no worse."""
    cases = [_case(path, call) for call in program.calls]
    runner, options = TritonRunner(path, original, Options()), RunOptions(benchmarks=program.is_tuned, most_programs=64)
    before, after = (runner.changed(each).run_all(cases, options) for each in (original, rewritten))
    expected = before
    if program.right or program.is_tuned:
        model = original.with_changes({path: (program.right or program.text).encode()})
        expected = runner.changed(model).run_all(cases, replace(options, benchmarks=False, compiles=Stage.NONE))
    if broken := next((each for each in before if each.ending is Ending.NOT_RUN), None):
        raise BrokenProgram(broken.reason)
    compared = 0
    for call, old, new, right in zip(program.calls, before, after, expected, strict=True):
        if old.ending is not Ending.RAN:
            continue
        compared += 1
        if problem := _problem(old, new, right):
            return Comparison(compared, edit_ran=True, wrong=f"on {call}: {problem}")
    return Comparison(compared, edit_ran=any(each.ran("kernel") for each in after))


def _problem(old, new, right):
    if new.ending is not Ending.RAN:
        return new.reason
    if len(new.faults) > len(old.faults) or {each.kind for each in new.faults} - {each.kind for each in old.faults}:
        return new.faults[-1].message
    if not (right.is_clean and is_comparable(right)):
        return ""
    if old.is_clean and not difference(old, right):
        change = difference(new, old, exact=right is old)
    else:
        change = None if new.faults and len(new.faults) < len(old.faults) else difference(new, right, exact=False)
    return change.text if change else ""
