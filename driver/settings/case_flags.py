"""The flags that give an operator a case. `sim`, `verify` and `--fix` share them."""

import argparse
import math
from typing import Any

from kernlint.errors import UsageError

_OPTIONS = ("inputs", "attributes", "reference", "rtol", "atol")


def add_case_arguments(parser: argparse.ArgumentParser, *, tolerances: bool = True) -> None:
    add = parser.add_argument_group("an operator's case").add_argument
    add(
        "--input",
        action="append",
        dest="inputs",
        metavar="NAME=DTYPE[D0,..]",
        help="an input tensor; :LOW..HIGH or :V0,V1 after it gives its values",
    )
    add("--attr", action="append", dest="attributes", metavar="NAME=VALUE", help="an attribute")
    add(
        "--reference",
        nargs="?",
        const="reference.py",
        metavar="FILE[:FUNCTION]",
        help="a Python function that computes the right outputs (default: the operator's reference.py)",
    )
    if tolerances:
        add("--rtol", type=_tolerance, metavar="X", help="relative tolerance for outputs")
        add("--atol", type=_tolerance, metavar="X", help="absolute tolerance for outputs")


def case_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The fields of `Options` that the flags set. Raises `UsageError`."""
    given = {name: getattr(arguments, name, None) for name in _OPTIONS}
    if given["inputs"]:
        from kernlint.launches.model import LaunchError
        from kernlint.launches.notation import named_tensor

        try:
            for text in given["inputs"]:
                named_tensor(text)
        except LaunchError as error:
            raise UsageError(str(error)) from None
    return {
        name: tuple(value) if isinstance(value, list) else value for name, value in given.items() if value is not None
    }


def _tolerance(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise argparse.ArgumentTypeError(f"expected a number from 0 up, not `{text}`")
    return number
