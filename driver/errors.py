"""Mistakes that the user can put right."""

from collections.abc import Iterable


class UsageError(Exception):
    """Bad flags, configuration or paths. The command prints the message and exits with 2."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A suffix for a message, empty if no choice is close."""
    from difflib import get_close_matches

    close = get_close_matches(word.lower().replace("_", "-"), list(choices), n=1)
    return f"; did you mean `{close[0]}`?" if close else ""
