"""Runs a user's reference on the cases in a folder. It is a script of its own, started in the confined child.

Usage: reference_child.py FILE FUNCTION FOLDER. For each `N.json` there it writes `N.npz`, or `N.error` with the cause.
It adds the file `prepared` if the reference expects inputs that a test kit has prepared.
"""

import inspect
import json
import runpy
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

_T = TypeVar("_T")


class _Reference(NamedTuple):
    function: Callable[..., Any]
    is_golden: bool
    """The file is a `golden.py` of the vendor's test kit."""
    expects_prepared_inputs: bool = False


def _find(path: Path, name: str, operator: str) -> _Reference:
    sys.path.insert(0, str(path.parent))
    names = runpy.run_path(str(path))
    if name or "reference" in names:
        if not callable(names.get(name or "reference")):
            raise LookupError(f"it has no function `{name or 'reference'}`")
        return _Reference(names[name or "reference"], "__golden__" in names)
    listed = dict(names["__spec__"]) if isinstance(names.get("__spec__"), dict) else {}
    listed |= names.get("__golden__", {}).get("kernel", {})
    own = [value for key, value in listed.items() if key.replace("_", "") == operator.lower()]
    unlisted = [key for key, value in names.items() if key.endswith("golden") and inspect.isfunction(value)]
    found = names.get(next(iter(own or listed.values() or unlisted), ""))
    if found is None:
        raise LookupError("it has no function `reference`")
    is_prepared = "__input__" in names or hasattr(found, "customize_inputs") or path.with_name("input.py").exists()
    return _Reference(getattr(found, "golden", found), True, is_prepared)


def _array(folder: Path, tensor: dict[str, Any], is_plain: bool) -> Any:
    array = np.fromfile(folder / tensor["file"], np.dtype(tensor["dtype"])).reshape(tensor["shape"])
    if is_plain and tensor["is_number"]:
        return array.item()
    return array.astype(np.float32) if is_plain and tensor["dtype"] == "bfloat16" else array


def _with_narrow_types(work: Callable[..., _T], *arguments: Any) -> _T:
    """ml_dtypes gives numpy the names of bfloat16 and its like. It is slow to load, so it waits until one is missed."""
    try:
        return work(*arguments)
    except (TypeError, KeyError):
        if "ml_dtypes" in sys.modules:
            raise
    import_module("ml_dtypes")
    return work(*arguments)


def _result(reference: _Reference, folder: Path, case: dict[str, Any]) -> Any:
    try:
        return _with_narrow_types(_call, reference, folder, case, False)
    except TypeError:
        # torch takes no bfloat16 array from numpy, and numpy no array for an axis. The values stay the same.
        return _call(reference, folder, case, is_plain=True)


def _call(reference: _Reference, folder: Path, case: dict[str, Any], is_plain: bool) -> Any:
    function, is_golden, _ = reference
    inputs = {}
    for name, tensors in case["inputs"].items():
        arrays = [_array(folder, tensor, is_plain) for tensor in tensors]
        inputs[name] = arrays if name in case["lists"] else next(iter(arrays), None)
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    named = {**case["attributes"], **(case["context"] if is_golden else {})}
    named = {name: value for name, value in named.items() if takes_any or name in parameters}
    present = {name: value for name, value in inputs.items() if value is not None or name in parameters}
    if present.keys() <= parameters.keys() or (takes_any and not is_golden):
        return function(**present, **named)
    # The kit passes inputs in the definition's order, whatever they are called.
    places = [
        name for name, each in parameters.items() if each.kind is each.POSITIONAL_OR_KEYWORD and name not in named
    ]
    is_open = any(each.kind is each.VAR_POSITIONAL for each in parameters.values())
    return function(*list(inputs.values())[: None if is_open else len(places)], **named)


def flattened(result: Any) -> Iterator[Any]:
    if isinstance(result, list | tuple):
        for each in result:
            yield from flattened(each)
    else:
        yield result


def widened(value: Any) -> Any:
    """In a type that plain numpy stores."""
    if hasattr(value, "detach"):  # A torch tensor.
        value = (value.double() if value.is_floating_point() else value).detach().numpy()
    array = np.asarray(value)
    return array if array.dtype.kind in "biuc" else array.astype(np.float64)


def _outputs(result: Any, case: dict[str, Any]) -> dict[str, Any]:
    if isinstance(result, dict):
        if unknown := result.keys() - case["outputs"].keys():
            raise LookupError(f"it returns `{min(unknown)}`, which is no output of the operator")
        pairs = [pair for name in result for pair in zip(case["outputs"][name], flattened(result[name]), strict=False)]
    else:
        names = [name for names in case["outputs"].values() for name in names or [""]]
        pairs = list(zip(names, flattened(result), strict=False))
    outputs = {name: widened(value) for name, value in pairs if name and value is not None}
    if not outputs:
        raise LookupError("it returns nothing")
    return outputs


def cause(error: BaseException) -> str:
    text = str(error).strip().partition("\n")[0]
    return text if type(error) is LookupError else f"{type(error).__name__}: {text}"


def main() -> None:
    path, name, folder = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
    cases = {file: json.loads(file.read_text(encoding="utf-8")) for file in sorted(folder.glob("*.json"))}
    if any(kind not in np.sctypeDict for case in cases.values() for kind in case["types"]):
        import_module("ml_dtypes")
    try:
        reference = _with_narrow_types(_find, path, name, next(iter(cases.values()))["operator"])
    except Exception as error:
        sys.exit(cause(error))
    if reference.expects_prepared_inputs:
        (folder / "prepared").touch()
    for file, case in cases.items():
        try:
            with np.errstate(all="ignore"):
                np.savez(file.with_suffix(".npz"), **_outputs(_result(reference, folder, case), case))
        except Exception as error:
            file.with_suffix(".error").write_text(cause(error), encoding="utf-8")


if __name__ == "__main__":
    main()
