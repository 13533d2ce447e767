"""What identifies this copy of kernlint."""

from kernlint.analyzer.installation import code_stamp

_LAYERS = ("analyzer", "checks", "launches", "simulator", "verifier", "fixers")
_PACKAGES = ("kernlint", *(f"kernlint.{layer}" for layer in _LAYERS))


def version() -> str:
    from importlib.metadata import version as installed_version

    return installed_version("kernlint")


def build_id() -> str:
    """Changes with any of kernlint's own files."""
    return code_stamp(_PACKAGES)
