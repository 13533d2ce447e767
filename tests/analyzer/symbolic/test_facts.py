"""The type checker must reject code that takes a guess for a proof."""

import re
import shutil

from mypy import api
from support.command import REPOSITORY

USES = """from facts import Fact, Guessed, Proved, proved

def require(bound: Proved[int]) -> int:
    return bound.value

def fix(fact: Fact[int], guess: Guessed[int]) -> None:
    print(proved(fact), require(fact) if isinstance(fact, Proved) else 0)
    print(fact.value)  # rejected
    print(guess.value)  # rejected
    print(guess + 1)  # rejected
    require(guess)  # rejected
"""


def test_mypy_rejects_each_use_of_a_guess_as_a_value(tmp_path):
    shutil.copy(REPOSITORY / "analyzer" / "symbolic" / "facts.py", tmp_path)
    (tmp_path / "uses.py").write_text(USES)
    report, _, _ = api.run(["--cache-dir", str(tmp_path / "cache"), *map(str, tmp_path.glob("*.py"))])
    rejected = {number for number, line in enumerate(USES.splitlines(), 1) if line.endswith("# rejected")}
    assert set(map(int, re.findall(r"uses\.py:(\d+): error", report))) == rejected
