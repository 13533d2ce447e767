"""With every variable, function and class renamed, no error changes and no rewrite becomes allowed."""

import shutil
from functools import cache

import pytest
from support.command import FIXTURES

from kernlint.analyzer.ascend import api
from kernlint.analyzer.ascend.api.cube_calls import CUBE_CALLS, MATMUL_CLASSES, MATMUL_METHODS, MMAD_FIELDS
from kernlint.analyzer.cpp.declarations import Function, Outline
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.languages import CPP_SUFFIXES, Language
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source
from kernlint.fixers.registry import Refusal, fixer_for
from kernlint.linting.discovery import discover
from kernlint.linting.file import lint_file
from kernlint.settings.config import Configuration

FOLDERS = ("rules", "cases", "fixers")
VENDORS_NAMES = {
    "main",
    "value",
    *api.KNOWN_FUNCTIONS,
    *api.COPY_FIELDS,
    *api.PAD_FIELDS,
    *api.spellings_where(lambda call: call.kind in api.QUEUE_KINDS),
    *api.spellings_where(lambda call: True, (*CUBE_CALLS, *MATMUL_METHODS)),
    *MATMUL_CLASSES,
    *MMAD_FIELDS,
    *ARITHMETIC,
}
SCHEMES = {
    "like a tile": "lastTileWorkspaceTotal{}LocalTensor",
    "like a count": "InitUsedCoreNumRows{}_",
}


def declared_names(path):
    outline = Outline(ParsedFile(Source(path, path.read_bytes())))
    for declared in (each for found in outline.by_name.values() for each in found):
        yield from (declared.name, *(parameter.name for parameter in declared.template))
        if isinstance(declared, Function) and not declared.has_error:
            inner = (*declared.body.locals, *declared.body.aliases) if declared.is_definition else ()
            yield from (each.name for each in (*declared.parameters, *inner))


def rename_all(folder, scheme):
    """One mapping for all files, so that they agree with their headers. Returns the number of names."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix in CPP_SUFFIXES)
    names = sorted({name for path in paths for name in declared_names(path) if name.isidentifier()} - VENDORS_NAMES)
    new = {name: scheme.format(number).encode() for number, name in enumerate(names)}
    for path in paths:
        tokens, data = Tokens(path.read_bytes()), bytearray(path.read_bytes())
        for index in reversed(tokens.find(*new)):
            data[tokens.start(index) : tokens.end(index)] = new[tokens[index]]
        path.write_bytes(data)
    return len(names)


def outcome(root):
    """The places of the errors, and of the findings for which a fixer offers a rewrite."""
    errors, rewrites, project_at = set(), set(), cache(Project)
    for job in discover([root / name for name in FOLDERS], Configuration(flags={"select": ["ALL"]})):
        linted = lint_file(job, project_at(job.root)) if job.path.suffix in CPP_SUFFIXES else None
        for diagnostic in linted.diagnostics if linted else ():
            place = (str(job.path.relative_to(root)), diagnostic.location.start.line, diagnostic.rule)
            if diagnostic.severity == "error":
                errors.add(place)
            if diagnostic.fixable and is_allowed(linted.findings[diagnostic], linted.model):
                rewrites.add(place)
    return errors, rewrites


def is_allowed(finding, model):
    fix = fixer_for(finding.rule, Language.ASCEND)
    try:
        return bool(fix and fix(finding, model))
    except Refusal:
        return False


def copy_of_fixtures(root):
    for folder in FOLDERS:
        shutil.copytree(FIXTURES / folder, root / folder)
    return root


@pytest.fixture(scope="module")
def as_written(tmp_path_factory):
    return outcome(copy_of_fixtures(tmp_path_factory.mktemp("fixtures")))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_names_decide_no_error_and_allow_no_rewrite(scheme, tmp_path, as_written):
    root = copy_of_fixtures(tmp_path)
    assert rename_all(root, SCHEMES[scheme]) > 500
    errors, rewrites = outcome(root)
    assert min(map(len, as_written)) > 30
    assert errors == as_written[0]
    assert rewrites <= as_written[1]
    assert len(rewrites) > 0.9 * len(as_written[1])
