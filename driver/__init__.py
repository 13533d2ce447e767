"""A linter and verified auto-rewriter for Ascend C and Triton kernels."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernlint.api import FixResult, fix, lint
    from kernlint.errors import UsageError
    from kernlint.fixing.outcomes import Fix
    from kernlint.linting.diagnostics import Diagnostic

__all__ = ["Diagnostic", "Fix", "FixResult", "UsageError", "fix", "lint"]


def __getattr__(name: str) -> object:
    """The API loads on first use, so that importing one part of the package does not import the rest."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("kernlint.errors" if name == "UsageError" else "kernlint.api"), name)
