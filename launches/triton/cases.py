"""A launcher, and what it is called with."""

from __future__ import annotations

import ast
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from pathlib import Path
from typing import NamedTuple, TypeAlias

from kernlint.launches.cases import Tensor
from kernlint.launches.dtypes import DType, dtype_named
from kernlint.launches.model import LaunchError, Origin
from kernlint.launches.notation import named_tensor, tensor_text
from kernlint.launches.values import VariedInputs


class Named(NamedTuple):
    """An object that a module holds, such as `triton.language.float32` or a jit function."""

    module: str
    name: str


Argument: TypeAlias = "Tensor | DType | Named | bool | int | float | str | tuple[Argument, ...] | None"

CONSTRUCTOR_PREFIX = "init_"
_WORDS: dict[str, Argument] = {"true": True, "false": False, "none": None, "null": None}


class Role(Enum):
    """What a parameter seems to take. It only orders the values that are tried."""

    TENSOR = auto()
    TENSORS = auto()
    INTEGER = auto()
    INTEGERS = auto()
    FLOAT = auto()
    FLAG = auto()
    WORD = auto()
    DTYPE = auto()
    NOTHING = auto()


@dataclass(frozen=True)
class Parameter:
    name: str
    roles: tuple[Role, ...] = ()
    """The likeliest first."""
    is_optional: bool = False
    is_positional: bool = False
    """It cannot be passed by name."""
    constants: tuple[int | float | str, ...] = ()
    """What the code compares it with."""
    is_for_constructor: bool = False


class LauncherKind(StrEnum):
    FUNCTION = "function"
    AUTOGRAD = "autograd"
    """A `torch.autograd.Function`."""
    METHOD = "method"
    """Of an object that is made first, such as an `nn.Module`."""
    KERNEL = "kernel"
    """The jit function itself, as a recording has it."""


@dataclass(frozen=True)
class Launcher:
    path: Path
    name: str
    line: int = 1
    kind: LauncherKind = LauncherKind.FUNCTION
    parameters: tuple[Parameter, ...] = ()
    kernels: tuple[str, ...] = ()
    """The jit functions that it may reach, by name."""
    is_inner: bool = False
    """Other host code calls it, and may see to what it needs."""
    numbers: tuple[int, ...] = ()
    """Sizes and thresholds in its code; likewise `words` for strings."""
    words: tuple[str, ...] = ()


class Placement(NamedTuple):
    """Where a recorded tensor lay. Those with one `storage` share memory."""

    storage: int
    offset: int
    """In elements."""
    storage_bytes: int


@dataclass(frozen=True)
class LauncherCase:
    launcher: Launcher
    arguments: Mapping[str, Argument]
    """A parameter that is left out has its default."""
    origin: Origin = Origin.COMMAND_LINE
    tried: frozenset[str] = frozenset()
    """The arguments that kernlint chose. The launcher accepts them, but no caller is known to pass them."""
    name: str = ""
    reference: str = ""
    grid: tuple[int, ...] = ()
    """Of a recorded launch; likewise `placements`, by tensor."""
    placements: Mapping[str, Placement] = field(default_factory=dict)

    @property
    def tensors(self) -> dict[str, Tensor]:
        """Those in a list are named `xs[0]`, `xs[1]`."""
        return dict(pair for name, value in self.arguments.items() for pair in _tensors_in(name, value))

    @property
    def count(self) -> int:
        return sum(tensor.count for tensor in self.tensors.values())

    @property
    def key(self) -> str:
        return repr((self.launcher.name, self.arguments, self.grid, self.placements))

    @property
    def flags(self) -> str:
        """To paste into a shell."""
        if self.launcher.kind is LauncherKind.KERNEL:
            return f"--launch {shlex.quote(self.name)}"
        words = [("--launch", self.launcher.name)]
        for name, value in self.arguments.items():
            if tensors := list(_tensors_in(name, value)):
                words += [("--input", f"{each}={tensor_text(tensor)}") for each, tensor in tensors]
            else:
                words.append(("--attr", f"{name}={argument_text(value)}"))
        return " ".join(f"{flag} {shlex.quote(text)}" for flag, text in words)

    def with_arguments(self, changes: Mapping[str, Argument]) -> LauncherCase:
        return replace(self, arguments={**self.arguments, **changes})

    def mapped(self, change: Callable[[str, Tensor], Tensor]) -> LauncherCase:
        """With each tensor changed, given its name."""

        def changed(name: str, value: Argument) -> Argument:
            if type(value) is tuple:
                return tuple(changed(f"{name}[{at}]", each) for at, each in enumerate(value))
            return change(name, value) if isinstance(value, Tensor) else value

        return replace(self, arguments={name: changed(name, value) for name, value in self.arguments.items()})

    def with_floats(self, floats: VariedInputs) -> LauncherCase:
        """With that range in each tensor of floats whose values are open."""
        return self.mapped(
            lambda _, tensor: (
                replace(tensor, range=(floats.low, floats.high))
                if tensor.dtype.is_float and not (tensor.values or tensor.range)
                else tensor
            )
        )


def _tensors_in(name: str, value: Argument) -> Iterator[tuple[str, Tensor]]:
    if isinstance(value, Tensor):
        yield name, value
    elif type(value) is tuple:
        for at, each in enumerate(value):
            yield from _tensors_in(f"{name}[{at}]", each)


def argument_text(value: Argument) -> str:
    if isinstance(value, Tensor):
        return tensor_text(value)
    if isinstance(value, Named):
        return f"{value.module}.{value.name}"
    if isinstance(value, tuple):
        return f"[{','.join(map(argument_text, value))}]"
    if isinstance(value, DType):
        return f"torch.{value.name}"
    if isinstance(value, str):
        return value if value.isidentifier() and _scalar(value) == value else repr(value)
    return str(value).lower()


def read_arguments(inputs: Iterable[str], attributes: Iterable[str]) -> dict[str, Argument]:
    """From the texts of `--input` and `--attr`. Raises `LaunchError`."""
    groups: dict[str, list[tuple[str, Tensor]]] = {}
    for name, tensor in map(named_tensor, inputs):
        if tensor.format:
            raise LaunchError(f"input `{name}`: a torch tensor has strides, such as @128,1, and no format")
        groups.setdefault(name.partition("[")[0], []).append((name, tensor))
    arguments: dict[str, Argument] = {
        name: group[0][1] if len(group) == 1 and group[0][0] == name else tuple(tensor for _, tensor in group)
        for name, group in groups.items()
    }
    for text in attributes:
        name, has_value, value = (part.strip() for part in text.partition("="))
        if not has_value or not name:
            raise LaunchError(f"attribute `{text}`: expected NAME=VALUE")
        if name in groups:
            raise LaunchError(f"`{name}` is given both as an input and as an attribute")
        try:
            arguments[name] = _value(ast.parse(value, mode="eval").body)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            arguments[name] = value
    return arguments


def _value(node: ast.expr) -> Argument:
    if isinstance(node, ast.List | ast.Tuple):
        return tuple(map(_value, node.elts))
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return _scalar(ast.unparse(node))


def _scalar(text: str) -> Argument:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if text.startswith("torch.") and (dtype := dtype_named(text.removeprefix("torch."))):
        return dtype
    if text.startswith(("tl.", "triton.language.")):
        return Named("triton.language", text.rpartition(".")[2])
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text
