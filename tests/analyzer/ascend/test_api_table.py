"""The API table: that it agrees with the simulator's headers, and that it stays the only list of API names."""

import ast
import os
import re
import subprocess
from collections import Counter, defaultdict

import pytest
from support.command import REPOSITORY
from support.traces import RUNTIME

from kernlint.analyzer.ascend import api
from kernlint.analyzer.ascend.api import Masking, MemoryExtent, OpKind, Role, Trait
from kernlint.analyzer.ascend.api.control_calls import CONTROL_CALLS, METHODS
from kernlint.analyzer.ascend.api.cube_calls import CUBE_CALLS, MATMUL_METHODS
from kernlint.analyzer.ascend.api.register_calls import REGISTER_CALLS
from kernlint.analyzer.ascend.api.scalar_calls import SCALAR_CALLS
from kernlint.analyzer.ascend.api.simt_calls import SIMT_CALLS
from kernlint.analyzer.ascend.api.tensor_calls import TENSOR_CALLS
from kernlint.analyzer.targets import ASCEND310B, ASCEND310P, ASCEND910_93, ASCEND910B, ASCEND950

NOT_SIMULATED = {
    "=", "operator()", "assert", "expf", "fabsf",  # The language and its library have these.
    "ASC_OP_LOGD", "Aligned", "AtomicAnd", "AtomicOr", "AtomicSub", "AtomicXor", "CastDeq",
    "SetSysWorkSpace", "dmb", "dsb", "get_imm",
    "dim3", "Dim3",  # They come with the SIMT headers, which a program gets only if it needs them.
}  # fmt: skip
TENSOR = r"LocalTensor|GlobalTensor|^const [A-Z]\w*& "
NUMBER = r"^(?:const )?(?:u?int\d+_t|PrimT<\w+>|[A-Z]\w*)&?(?: |$)"
REGISTER = r"^(?:const )?(?:[A-Z]|MaskReg)& "
TENSOR_PARAMETERS = {
    **dict.fromkeys((Role.DESTINATION, Role.UPDATED, Role.SOURCE, Role.SCRATCH, Role.MASK), TENSOR),
    Role.SCALAR: NUMBER,
    Role.SCALAR_RESULT: r"^uint\d+_t& ",
    Role.COUNT: r"^u?int\d+_t count",
    Role.OTHER: "",
}
REGISTER_PARAMETERS = {
    **dict.fromkeys((Role.DESTINATION, Role.UPDATED, Role.SOURCE), REGISTER),
    Role.POINTER: r"\*",
    Role.CARRY: "UnalignReg",
    Role.MASK: "MaskReg",
    Role.SCALAR: NUMBER,
    Role.COUNT: r"^uint32_t& ",
    Role.OTHER: "",
}


def compile_against_the_headers(text, *flags):
    includes = [f"-I{RUNTIME / 'include'}", f"-I{RUNTIME / 'host/shared/include'}"]
    command = [os.environ.get("CXX", "c++"), "-std=gnu++17", "-w", "-D__NPU_ARCH__=3510", *includes, *flags]
    source = f'#include "op_kernel/math_util.h"\n#include "op_kernel/platform_util.h"\n{text}'
    done = subprocess.run([*command, "-x", "c++", "-"], input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def headers():
    """Our own headers with their macros expanded, and with the definitions of those."""
    parts = re.split(r'(?m)^# \d+ "(.*)".*\n', compile_against_the_headers("", "-E", "-dD"))
    return "".join(text for path, text in zip(parts[1::2], parts[2::2], strict=True) if path.startswith(str(RUNTIME)))


@pytest.fixture(scope="module")
def overloads(headers):
    """The parameters of each declaration of each function."""
    code = " ".join(re.sub(r"(?m)^#.*", "", headers).split())
    found = defaultdict(list)
    for name, parameters in re.findall(r"\b(?:void|bool|MaskReg|AddrReg) (\w+)\(([^;]*?)\) ?[{;]", code):
        found[name].append([each for each in re.split(r", (?![^<{]*[>}])", parameters) if "::kl::Site" not in each])
    return found


def test_the_simulator_declares_every_call_but_those_known_to_be_missing(headers):
    of_vector_cores = (call for call in api.ENTRIES if call not in (*CUBE_CALLS, *SIMT_CALLS))
    assert api.spellings_where(lambda call: True, of_vector_cores) - set(re.findall(r"\w+", headers)) == NOT_SIMULATED


def test_the_simulator_has_the_calls_of_the_other_units():
    """Their headers are included only where a program needs them."""
    words = {word for path in (RUNTIME / "include").rglob("*.h") for word in re.findall(r"\w+", path.read_text())}
    listed = api.spellings_where(lambda call: True, (*CUBE_CALLS, *MATMUL_METHODS, *SIMT_CALLS))
    assert listed - words <= {"SetFixPipeClipRelu", "SetAntiQuantVector", "SetAntiQuantScalar"}


@pytest.mark.parametrize(
    ("calls", "patterns"),
    [(TENSOR_CALLS, TENSOR_PARAMETERS), (REGISTER_CALLS, REGISTER_PARAMETERS)],
    ids=["tensor", "reg"],
)
def test_the_roles_of_operands_fit_a_declaration(overloads, calls, patterns):
    def fits(call, parameters):
        pairs = zip(call.operands, parameters, strict=False)
        return len(parameters) >= len(call.operands) and all(re.search(patterns[role], each) for role, each in pairs)

    simulated = [(name, call) for call in calls for name in call.spellings if name not in NOT_SIMULATED]
    assert [name for name, call in simulated if not any(fits(call, each) for each in overloads[name])] == []


def test_a_tensor_call_is_masked_if_it_has_a_form_with_a_mask(overloads):
    declared = {name for name, forms in overloads.items() if re.search(r"(?:LaneMask|int32_t) mask", str(forms))}
    listed = api.spellings_where(lambda call: call.masking is Masking.PER_REPEAT) - NOT_SIMULATED
    assert listed == declared & api.spellings_where(lambda call: True, TENSOR_CALLS)


def test_the_constants_have_the_simulators_values():
    values = {f"{name}()": call.constant for call in SCALAR_CALLS for name in call.spellings if call.constant}
    checks = (f"static_assert({name} == {value});" for name, value in (api.CONSTANTS | values).items())
    assert len(values) == 4
    usings = "using namespace AscendC; using namespace Ops::Base;"
    compile_against_the_headers("\n".join([usings, *checks]), "-fsyntax-only")


def test_the_entries_are_consistent():
    loads = [call for call in REGISTER_CALLS if call.operands[:1] != (Role.POINTER,)]
    for calls in (
        (*TENSOR_CALLS, *CONTROL_CALLS, *METHODS, *CUBE_CALLS, *SIMT_CALLS),
        MATMUL_METHODS,
        loads,
        SCALAR_CALLS,
    ):
        assert [name for name, count in Counter(n for call in calls for n in call.spellings).items() if count > 1] == []
    for call in api.ENTRIES:
        assert all(api.register_call_named(form).name == form for form in (call.vector_form, call.fused_form))
        assert call.extent is not MemoryExtent.COUNT or (call.operands[-1] is Role.COUNT and len(call.operands) <= 4)
        assert call.kind is not OpKind.REGISTER or bool(call.combines) == bool(call.latency)
    assert {trait for call in api.ENTRIES for trait in call.traits} == set(Trait)


def test_an_old_name_of_a_register_copy_depends_on_the_direction():
    names = [api.register_call_named("DataCopy", storing).name for storing in (False, True)]
    assert names == ["LoadAlign", "StoreAlign"]


@pytest.mark.parametrize(
    ("name", "chip", "element", "answer"),
    [
        ("Add", ASCEND950, "bfloat16_t", True),
        ("Add", ASCEND910B, "bfloat16_t", False),
        ("Add", ASCEND910_93, "bfloat16_t", False),
        ("Add", ASCEND910B, "T", None),
        ("Add", ASCEND310P, "float", None),
        ("Add", None, "float", None),
        ("Scatter", ASCEND910B, "T", False),
        ("DataCopyPad", ASCEND310B, "int64_t", False),
        ("Cast", ASCEND950, "float", None),
        ("NoSuchCall", ASCEND950, "float", None),
    ],
)
def test_what_a_chip_accepts_is_yes_no_or_unknown(name, chip, element, answer):
    assert api.call_named(name).accepts(chip, element) is answer


# Words such as `min`, `printf` and `Get` have other meanings too, and the tiling macros are not calls.
API_NAMES = {name for name in api.spellings_where(lambda call: True) if re.fullmatch(r"[A-Z][a-z]\w+|[a-z]+_\w+", name)}


def named_in(node):
    """The API names in a string that holds nothing else, such as a name, a list of words or a pattern."""
    text = node.value if isinstance(node, ast.Constant) else None
    text = text.decode() if isinstance(text, bytes) and text.isascii() else text
    words = set(re.findall(r"\w+", re.sub(r"\\.", " ", text))) if isinstance(text, str) else set()
    return words & API_NAMES if 2 * len(words & API_NAMES) > len(words) else set()


def lists_of_names(source):
    """The lines that compare with an API name or gather several. One name may be written, or searched for in text."""
    for node in ast.walk(ast.parse(source)):
        strings, most = [node], 1
        if isinstance(node, ast.Compare):
            searches_text = isinstance(node.ops[0], ast.In | ast.NotIn)
            strings, most = [node.left, *node.comparators], int(searches_text)
        elif isinstance(node, ast.Call):
            strings, most = node.args, int(getattr(node.func, "attr", "") not in ("startswith", "endswith"))
        elif isinstance(node, ast.Tuple | ast.List | ast.Set | ast.Dict):
            strings = node.keys if isinstance(node, ast.Dict) else node.elts
        if len(set().union(*map(named_in, strings))) > most:
            yield node.lineno


@pytest.mark.parametrize(
    ("source", "is_list"),
    [
        ('op.name == "UpdateMask"', True),
        ('op.name in ("Add", "Max")', True),
        ('op.name.startswith("Reduce")', True),
        ('SLOW = {"Div": 4, "Exp": 4}', True),
        (r're.compile(rb"\b(?:SetFlag|WaitFlag)\b")', True),
        ('"Abs Add Adds".split()', True),
        ('f"{space}DataCopy({a}, {b});"', False),
        ('"call `SetFlag` before `WaitFlag`"', False),
        ('"Copy" if is_old else "Move"', False),
    ],
)
def test_a_list_of_names_is_recognised(source, is_list):
    assert any(lists_of_names(source)) == is_list


def test_no_other_file_keeps_a_list_of_api_names():
    layers = ("analyzer", "checks", "launches", "simulator", "verifier", "fixers", "driver")
    files = (file.relative_to(REPOSITORY) for layer in layers for file in (REPOSITORY / layer).rglob("*.py"))
    # The C++ front end lies below the table, and cannot import it.
    exempt = ("analyzer/ascend/api/", "analyzer/cpp/")
    checked = (file for file in files if not file.as_posix().startswith(exempt))
    found = [f"{file}:{line}" for file in checked for line in lists_of_names((REPOSITORY / file).read_bytes())]
    assert found == [], "give the calls a trait in analyzer/ascend/api/, and ask for that"
