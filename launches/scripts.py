"""A Python script that makes a program's input or checks its output."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kernlint.launches.shell import expanded, variable_in


@dataclass(frozen=True)
class Script:
    file: str
    """Among the launch's `data_files`."""
    arguments: tuple[str, ...] = ()
    """As a shell script has them, with quotes and variables."""
    folder: str = "."
    """Where it runs, from the program's folder."""
    variables: Mapping[str, str] = field(default_factory=dict)
    program_words: tuple[str, ...] = ()
    """The program's own arguments in the same shell script."""

    def command(self, program_arguments: Sequence[str], defines: Mapping[str, str]) -> list[str]:
        """A variable follows the macro of its name, and the program's argument that it also gives.

        Where they share no variable, the values of a script's options follow as many arguments of the program.
        """
        if list(program_arguments) == expanded(self.program_words, self.variables):
            program_arguments = ()
        pairs = zip(map(variable_in, self.program_words), program_arguments, strict=False)
        shared = {name: value for name, value in pairs if name}
        words = expanded(self.arguments, {**self.variables, **defines, **shared})
        options, values = words[::2], words[1::2]
        if not shared and len(program_arguments) == len(values) and all(word.startswith("-") for word in options):
            words[1::2] = program_arguments
        return [self.file, *words]
