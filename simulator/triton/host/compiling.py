"""Triton's real cache and compiler, aimed at a GPU that is not there."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from triton.backends.nvidia.compiler import CUDABackend, CUDAOptions
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime.jit import JITFunction

from kernlint.simulator.results import Line
from kernlint.simulator.triton.interpreting.language import interpreted_functions
from kernlint.simulator.triton.interpreting.rewriting import definition_line
from kernlint.simulator.triton.interpreting.state import USER_CODE
from kernlint.simulator.triton.outcomes import Stage

_REAL_RUN = JITFunction.run
_NOT_THE_KERNELS_FAULT = ("Block pointers have been removed", 'AttributeError("module', "is not defined", "ImportError")


class Compiled(NamedTuple):
    ptx: str = ""
    error: str = ""
    line: Line | None = None
    is_assertion: bool = False

    @property
    def is_fault(self) -> bool:
        """Otherwise it needs another Triton, or a name that could not be loaded."""
        return bool(self.error) and not any(words in self.error for words in _NOT_THE_KERNELS_FAULT)


class _Reached(BaseException):
    """Stops the compiler at a stage, with that stage's input."""


def install() -> None:
    # Hashing Triton's own installation takes a second, and only names a disk cache that is never filled here.
    for name in ("triton.runtime.cache", "triton.compiler.compiler"):
        module = import_module(name)
        if hasattr(module, "triton_key"):
            patch.object(module, "triton_key", lambda: "").start()


def compile_launch(jit: Any, arguments: Mapping[str, Any], options: Mapping[str, Any], stage: Stage) -> Compiled:
    def stop(code: Any, *_: Any) -> None:
        raise _Reached(code if stage is Stage.PTX else "")

    known = {name: value for name, value in options.items() if name in CUDAOptions.__dataclass_fields__}
    try:
        with patch.object(CUDABackend, "make_cubin" if stage is Stage.PTX else "make_ttir", staticmethod(stop)):
            _REAL_RUN(jit, grid=(1,), warmup=True, **arguments, **known)
    except _Reached as reached:
        return Compiled(reached.args[0])
    except Exception as error:
        return _failure(jit, error)
    return Compiled()


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _failure(jit: Any, error: Exception) -> Compiled:
    own = {each.src: each for each, python in interpreted_functions.values() if python.__code__ in USER_CODE}
    own[jit.src] = jit
    line, causes = None, list(_causes(error))
    for cause in causes:
        if isinstance(cause, CompilationError) and cause.src in own and hasattr(cause.node, "lineno"):
            function = own[cause.src]
            line = Line(Path(function.fn.__code__.co_filename), definition_line(function) + cause.node.lineno - 1)
    root = causes[-1]
    text = getattr(root, "error_message", None) or str(root)
    text = f"{root!r}" if isinstance(root, AttributeError) else text.strip().partition("\n")[0] or type(root).__name__
    text = wrapped[2] if (wrapped := re.fullmatch(r"(?:Assertion|Value|Type)Error\((['\"])(.+)\1\)", text)) else text
    is_assertion = any(isinstance(cause, CompileTimeAssertionFailure) for cause in causes)
    return Compiled(error=text[:300], line=line, is_assertion=is_assertion)
