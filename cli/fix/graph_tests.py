"""The regression test for `--vary graphs`: the user's own code, run on both listings of the graph from saved files."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import libcst as cst

from anyorder.harness.engine.process import find_python
from anyorder.harness.findings import Finding
from anyorder.harness.isolation.extent import find_extent
from anyorder.harness.isolation.opening import open_view
from anyorder.harness.isolation.settings import exchange_folder
from anyorder.harness.patching.source import CannotEdit, NodeChange, SourceFile, apply_changes

from .generated_code import NoTest, TestFiles, about, rendered, test_name
from .subject import FixSubject, Saved

_LISTINGS = ("failing", "passing")
_LOAD = "saved_graph()"
_MOST_ARGUMENTS = 4  # Each costs a run of the test.
_TEST_SECONDS = 600.0
_CALL_OUTCOME = (
    "import runpy, sys; outcome = runpy.run_path(sys.argv[1])['outcome']; "
    "failing, passing = outcome('failing'), outcome('passing'); sys.exit(passing[0] == 'raised' or failing == passing)"
)


@dataclass(frozen=True)
class UsersCode:
    """The file that hands the graph over, with either the function that `check` calls or the name of the test."""

    file: Path
    folder: Path  # In which it runs.
    function: str | None = None
    test: str | None = None


def graph_test(subject: FixSubject, saved: Saved, finding: Finding, code: UsersCode) -> TestFiles:
    """A copy of the user's file in which the graph is loaded just before it is handed over."""
    with tempfile.TemporaryDirectory(dir=exchange_folder()) as name:
        test = Path(name, test_name(finding))
        line, variable = _save_listings(subject, saved, code.file, test.with_suffix(""))
        files = {f"{each}.pickle": test.with_suffix("").joinpath(f"{each}.pickle").read_bytes() for each in _LISTINGS}
        try:
            source = SourceFile(code.file, code.file.read_bytes())
            for loading in _ways_to_load(source, line, variable):
                text = _test_text(source, loading, code, finding, subject.root)
                test.write_text(text, encoding="utf-8")
                if _tells_listings_apart(test, code, subject):
                    return {test.name: text, **files}
        except CannotEdit as error:
            raise NoTest(str(error)) from None
    raise NoTest(
        f"a copy of {code.file.name} that loads the graph from a file does not reproduce the bug; "
        "the code may hold on to the graph's nodes, or need a conftest.py or its own package"
    )


def _save_listings(subject: FixSubject, saved: Saved, file: Path, folder: Path) -> tuple[int, str | None]:
    """Returns the line that hands the graph over, and the variable that holds it there."""
    folder.mkdir()
    orders = saved.reproducer.failing, saved.reproducer.passing or saved.reproducer.failing
    sites = [site for order in orders for site, _ in order.rules if orders[0].rule(site) != orders[1].rule(site)]
    subject.run_both_orders(
        saved, *({"save_graph": {"sites": sites, "path": str(folder / each)}} for each in _LISTINGS)
    )
    notes = [folder / f"{each}.json" for each in _LISTINGS]
    if not all(map(Path.is_file, notes)):
        raise NoTest(
            "the graph could not be captured: it is used in a child process, or no longer at the recorded line"
        )
    for note in (json.loads(path.read_bytes()) for path in notes):
        if "refused" in note:
            raise NoTest(f"the graph cannot be saved: {note['refused']}")
    if not note["file"].endswith(str(file)):
        raise NoTest(
            f"the test would be a copy of {file.name}, "
            f"but the call that takes the graph is in {Path(note['file']).name}"
        )
    return note["line"], note["variable"]


def _ways_to_load(source: SourceFile, line: int, variable: str | None) -> Iterator[NodeChange]:
    """A variable is assigned anew, so that later lines see the same graph. Otherwise it is some call's argument."""
    expressions = source.expressions_at(line)
    if variable is not None and expressions:
        statement = source.statement_of(expressions[0])
        whole_line = source.parent(statement) if isinstance(statement, cst.BaseSmallStatement) else statement
        loading = cst.parse_statement(f"{variable} = {_LOAD}")
        if isinstance(whole_line, cst.BaseStatement):
            yield NodeChange(source, whole_line, lambda old: cst.FlattenSentinel([loading, old]))
    arguments = [node for node in expressions if isinstance(source.parent(node), cst.Arg)]
    for node in [each for each in arguments if isinstance(each, (cst.Call, cst.Attribute, cst.Subscript))][
        :_MOST_ARGUMENTS
    ]:
        yield NodeChange(source, node, lambda _: cst.parse_expression(_LOAD))


def _other_tests(source: SourceFile, kept: str) -> Iterator[NodeChange]:
    """Removes all test functions and classes but those on the way to the test that is named so."""
    names = kept.partition("[")[0].split("::")
    for kind, prefix in ((cst.FunctionDef, "test"), (cst.ClassDef, "Test")):
        for node in source.nodes(kind):
            name = node.name.value  # type: ignore[attr-defined]
            if name.startswith(prefix) and name not in names and source.enclosing(node, cst.FunctionDef) is None:
                yield NodeChange(source, node, lambda _: cst.RemoveFromParent())


def _test_text(source: SourceFile, loading: NodeChange, code: UsersCode, finding: Finding, root: Path) -> str:
    search_path = [os.path.relpath(folder, code.folder) for folder in dict.fromkeys([code.file.parent, code.folder])]
    values = {"about": about(finding, root), "code": code, "search_path": search_path}
    start = source.import_position(only_future=True)

    def with_heading(module: cst.Module) -> cst.Module:
        heading = cst.parse_module(rendered("graph_test_heading.py.jinja", **values))
        body = [*module.body[:start], *heading.body, *module.body[start:]]
        return module.with_changes(header=heading.header, body=body, encoding="utf-8")

    changes = [
        loading,
        *_other_tests(source, code.test or code.function or ""),
        NodeChange(source, source.module, with_heading),
    ]
    copy = apply_changes(changes)[source.path].decode().replace("\r\n", "\n")
    return copy.rstrip("\n") + "\n" + rendered("graph_test_ending.py.jinja", **values)


def _tells_listings_apart(test: Path, code: UsersCode, subject: FixSubject) -> bool:
    python = find_python(subject.python)
    wanted: dict[tuple[str, ...], int]  # The exit status of each command.
    if code.function is not None:
        wanted = {(python, "-c", _CALL_OUTCOME, str(test)): 0}
    else:
        pytest = python, "-m", "pytest", "-q", str(test), "-k"
        wanted = {(*pytest, "passing_listing"): 0, (*pytest, "failing_listing"): 1}
    with open_view(find_extent(subject.root, python, cold=True)) as view:
        try:
            return all(view.run(each, code.folder, timeout=_TEST_SECONDS).returncode == wanted[each] for each in wanted)
        except subprocess.TimeoutExpired:
            return False
