"""The import rule of docs/architecture.md."""

import ast

import pytest
from support.command import REPOSITORY

MAY_IMPORT = {
    "analyzer": {"analyzer"},
    "checks": {"analyzer", "checks"},
    "launches": {"analyzer", "launches"},
    "simulator": {"analyzer", "launches", "simulator"},
    "verifier": {"analyzer", "checks", "launches", "simulator", "verifier"},
    "fixers": {"analyzer", "checks", "launches", "simulator", "verifier", "fixers"},
}


def imported_layers(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, _, rest = (prefix + alias.name).partition(".")
                if package == "kernlint":
                    layer = rest.partition(".")[0]
                    yield layer if layer in MAY_IMPORT else "driver"


def test_every_form_of_import_is_seen():
    source = (
        "import kernlint.checks.x\nfrom kernlint import fixers, lint\ndef f():\n    from kernlint.simulator import y"
    )
    assert list(imported_layers(source)) == ["checks", "fixers", "driver", "simulator"]


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(layer):
    files = list((REPOSITORY / layer).rglob("*.py"))
    assert files
    beyond = {str(file): set(imported_layers(file.read_bytes())) - MAY_IMPORT[layer] for file in files}
    assert {file: layers for file, layers in beyond.items() if layers} == {}
