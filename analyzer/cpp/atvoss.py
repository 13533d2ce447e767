"""Where `atvoss`, the expression templates of the vendor's operator libraries, lies in a checkout of opbase."""

from __future__ import annotations

from pathlib import Path

HOW_TO_ADD = "add a checkout of https://gitcode.com/cann/opbase to `include-paths`"

_HEADERS = ("pkg_inc", "op_common")
"""The folders between the checkout's top and `atvoss`."""
_SOURCES = ("src", "op_common", "atvoss")


def atvoss_name(include: str) -> str | None:
    """The header's path from `atvoss` on, if it is one of the library's."""
    name = include.removeprefix("op_common/")
    return name if name.startswith("atvoss/") else None


def atvoss_places(name: str, folder: Path) -> list[Path]:
    """Where that header is, if `folder` is the checkout or any folder on the way down to the library."""
    return [folder.joinpath(*_HEADERS[start:], name) for start in range(len(_HEADERS) + 1)]


def atvoss_sources(header: Path) -> list[Path]:
    """The folders that may hold the host code behind a header, if it is one of the library's."""
    library = next((folder for folder in header.parents if folder.name == "atvoss"), None)
    if library is None:
        return []
    is_in_checkout = library.parent.parts[-len(_HEADERS) :] == _HEADERS
    return [library.parents[len(_HEADERS)].joinpath(*_SOURCES)] * is_in_checkout + [library]
