"""A second pytest, inside the order engine's guest. It collects once, and its forks run tests.

It is loaded by path, perhaps where anyorder is not installed, so it imports only pytest and the standard library.
"""

from __future__ import annotations

import builtins
import contextlib
import faulthandler
import importlib
import importlib.util
import json
import os
import sys
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import _pytest.assertion.rewrite
import _pytest.config
import pytest

PASSED, FAILED, SKIPPED, ABSENT = "passed", "failed", "skipped", "absent"

_TEST_TOOLS = ("_pytest", "pytest", "pluggy", "hypothesis", "xdist")
# Whatever the user's options say, this pytest runs the tests that it is told to, by itself, and writes no report.
_OVERRIDES: Mapping[str, Any] = {
    **dict.fromkeys(("basetemp", "debug", "htmlpath", "numprocesses", "pastebin", "xmlpath"), None),
    **dict.fromkeys(("cacheclear", "failedfirst", "lf", "stepwise", "trace", "usepdb"), False),
    **dict.fromkeys(("stepwise_skip", "stepwise_reset", "showlocals", "report_log"), False),
    "anyorder": [],
    "anyorder_vary": [],
    "dist": "no",
    "log_file": os.devnull,
    "maxfail": 0,
    "tbstyle": "native",
}
_NO_SELECTION: Mapping[str, Any] = {"deselect": None, "keyword": "", "markexpr": "", "pyargs": False}


def _engine(part: str) -> Any:
    return importlib.import_module(f"anyorder_guest.{part}")


def path_of(node: Any) -> Path:
    return Path(getattr(node, "path", None) or node.fspath)  # Before pytest 7, there is only the second.


def name_of(item: pytest.Item) -> str:
    """A test's name within its file. Its node id would also depend on how pytest was called."""
    chain = item.listchain()
    files = [depth for depth, node in enumerate(chain) if isinstance(node, pytest.File)]
    return "::".join(node.name for node in chain[files[-1] + 1 if files else -1 :])


def places_of(config: pytest.Config) -> dict[str, Any]:
    """Which of pytest's arguments are paths, and where it found its root and its configuration."""
    paths = list(map(str, config.option.file_or_dir or ()))
    return {"paths": paths, "rootdir": str(config.rootpath), "inifile": config.inipath and str(config.inipath)}


def _find(file: str, root: str) -> Path | None:
    """A stored path starts at the project's root or, for an installed test, on the import path."""
    return next((path for folder in (root, *sys.path) if (path := Path(folder, file)).is_file()), None)


def _choose_code(test_files: Sequence[Path]) -> None:
    """Test files have sites. The tools that run them have none, whoever calls them."""
    sites = _engine("core.sites")
    for spec in filter(None, map(importlib.util.find_spec, _TEST_TOOLS)):
        for folder in spec.submodule_search_locations or ():
            sites.file_kinds.update(dict.fromkeys(map(str, Path(folder).rglob("*.py")), sites.IMPORTER))
    sites.file_kinds.update({str(file): sites.CHOSEN for file in test_files if file.suffix == ".py"})
    if watcher := _engine("graphs.handover").watcher:
        watcher.take_as_tests(map(str, test_files))


def _rewrite_test_modules() -> None:
    """pytest compiles test modules itself, so the engine's rewrite, where it needs one, must join pytest's."""
    if not hasattr(builtins, "__anyorder_operand__"):
        return
    rewriter = vars(_pytest.assertion.rewrite)
    rewrite_asserts = rewriter["rewrite_asserts"]

    def rewrite_both(tree: Any, *rest: Any, **options: Any) -> None:
        rewrite_asserts(tree, *rest, **options)  # First, so that its messages do not show the engine's helper.
        _engine("sources.rewrite").rewrite_tree(tree)

    rewriter.update(rewrite_asserts=rewrite_both, PYC_TAIL=f".anyorder{rewriter['PYC_TAIL']}")


class _OutcomePlugin:
    """The plugin by which this module steers its pytest and hears of failures."""

    def __init__(self, own_options: Sequence[str]) -> None:
        self._own_options = own_options
        self.outcomes: set[str] = set()
        self.error: BaseException | None = None
        self.text = ""
        self.collection_errors: dict[Path, BaseException] = {}
        self._raised: BaseException | None = None

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "anyorder")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config, parser: pytest.Parser
    ) -> Generator[None, None, None]:
        early_config.known_args_namespace.cov_source = []  # pytest-cov starts this early, and erases its data file.
        yield
        if "anyorder.cli.pytest_plugin" not in sys.modules:
            for option in self._own_options:  # They may stand in `addopts`.
                parser.addoption(option)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        self._raised = call.excinfo.value if call.excinfo else None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and FAILED not in self.outcomes:
            self.error, self.text = self._raised, report.longreprtext
        self.outcomes.add(report.outcome)

    def pytest_exception_interact(self, node: pytest.Item | pytest.Collector, call: pytest.CallInfo[Any]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            self.collection_errors[path_of(node)] = call.excinfo.value.__cause__ or call.excinfo.value
        elif call.excinfo and self.error is None:  # unittest hands its failures over only after the report is begun.
            self.error = call.excinfo.value


def _raise_for_engine(error: BaseException) -> NoReturn:
    """Raise what a test raised, with pytest's own failures as assertions and Hypothesis's example in the message."""
    while getattr(error, "exceptions", None):
        error = error.exceptions[0]  # type: ignore[attr-defined]
    is_verdict = isinstance(error, (AssertionError, pytest.fail.Exception)) or type(error).__name__ == "DocTestFailure"
    base = AssertionError if is_verdict else Exception
    message = "\n".join([str(error), *map(str, getattr(error, "__notes__", ()))])
    raise type(type(error).__name__, (base,), {})(message).with_traceback(error.__traceback__)


def _configured(
    arguments: list[str], observer: _OutcomePlugin, overrides: Mapping[str, Any], worker: Mapping[str, Any]
) -> Any:
    """A session, as `pytest.main` has it just before collecting. It has no public way to stop there."""
    config = _pytest.config._prepareconfig(arguments, [observer])
    vars(config.option).update(overrides)
    if worker:  # Fixtures name their databases and ports after the worker.
        vars(config).update(workerinput=dict(worker), workeroutput={})
    session = pytest.Session.from_config(config)
    config._do_configure()
    config.hook.pytest_sessionstart(session=session)
    return session


def _enter(folder: str, is_on_path: bool) -> None:
    os.chdir(folder)
    os.environ["PWD"] = folder
    if not is_on_path and folder in sys.path:
        sys.path.remove(folder)


def _marker_of(item: pytest.Item) -> Any:
    marker = item.get_closest_marker("anyorder")
    return marker and json.loads(json.dumps([marker.args, marker.kwargs], default=repr))


def _selection(suite: Mapping[str, Any]) -> dict[str, Any]:
    """The tests that the user's own arguments select."""
    _enter(suite["folder"], suite["folder_on_path"])
    observer = _OutcomePlugin(suite["own_options"])
    try:
        session = _configured(list(suite["arguments"]), observer, _OVERRIDES, {})
        session.config.hook.pytest_collection(session=session)
    except pytest.UsageError as error:
        return {"refusal": str(error).strip().rpartition("error: ")[2].partition("\n")[0]}
    return {
        "tests": [[str(path_of(item)), name_of(item), _marker_of(item)] for item in session.items],
        "errors": {str(file): f"{type(error).__name__}: {error}" for file, error in observer.collection_errors.items()},
        "places": places_of(session.config),
    }


class _CollectedSuite:
    """With `caches`, the process starts in a private copy of the project, and every path is moved into that."""

    def __init__(self, suite: Mapping[str, Any]) -> None:
        self._real, self.root = suite["root"], suite["root"] if suite["caches"] is None else os.getcwd()
        sys.path[:] = [self._moved(entry) for entry in sys.path if entry != self.root or self.root == self._real]
        _enter(self._moved(suite["folder"]), suite["folder_on_path"])
        self.seed = suite["seed"]
        self.paths = {file: path for file in suite["files"] if (path := _find(self._moved(file), self.root))}
        self.observer = _OutcomePlugin(suite["own_options"])
        self.items: dict[tuple[Path, str], pytest.Item] = {}
        self.reads = _engine("tracing.file_reads").FileReads(self.root, suite["reads"])
        self.reads.install()
        if self.paths:
            _choose_code(list(self.paths.values()))
            _rewrite_test_modules()
            arguments = [*map(str, self.paths.values()), *suite["arguments"]]
            session = _configured(arguments, self.observer, {**_OVERRIDES, **_NO_SELECTION}, suite["worker"])
            with contextlib.suppress(pytest.UsageError):  # A file without tests; they are then absent.
                session.config.hook.pytest_collection(session=session)
            self.items = {(path_of(item), name_of(item)): item for item in session.items}
        _engine("core.control").settle()

    def _moved(self, path: str) -> str:
        is_inside = Path(path).is_relative_to(self._real) and "-packages" not in path
        return str(self.root / Path(path).relative_to(self._real)) if is_inside else path

    def item(self, test: Sequence[str]) -> pytest.Item | None:
        return self.items.get((self.paths.get(test[0], Path()), test[1]))

    def _without_item(self, test: Sequence[str]) -> str:
        """Only a file's first test answers for an error in collecting it."""
        self.observer.error = self.observer.collection_errors.pop(self.paths.get(test[0], Path()), None)
        return ABSENT if self.observer.error is None else FAILED

    def run(
        self, test: Sequence[str], following: Sequence[str] | None, shrinks: bool = False, example: Sequence[str] = ()
    ) -> str:
        item = self.item(test)
        if item is None:
            return self._without_item(test)
        self.observer.outcomes, self.observer.error = set(), None
        if watcher := _engine("graphs.handover").watcher:
            watcher.resume()
        self.reads.reader, function = test, getattr(item, "obj", None)
        with _engine("examples").steady(getattr(function, "__func__", function), self.seed, shrinks, example):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=self.item(following) if following else None)
        if example and type(self.observer.error).__name__ == "DidNotReproduce":
            return PASSED
        return next(outcome for outcome in (FAILED, SKIPPED, PASSED) if outcome in {*self.observer.outcomes, PASSED})


_suite: _CollectedSuite | None = None


def _in_turn(tests: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(tests, [*tests[1:], None], strict=False)


def _sweep(suite: _CollectedSuite, request: Mapping[str, Any]) -> None:
    """One line for each test as it ends, so that a crash or a hang loses only the test that it happens in."""
    control, watcher = _engine("core.control"), _engine("graphs.handover").watcher
    with open(request["log"], "w", encoding="utf-8", buffering=1) as log, open(os.devnull, "w") as nowhere:
        for (test, following), limit in zip(_in_turn(request["tests"]), request["limits"], strict=True):
            variant, began = control.begin(request["order"]), time.monotonic()
            faulthandler.dump_traceback_later(limit, exit=True, file=nowhere)
            outcome = suite.run(test, following)
            control.settle()  # Wider fixtures live on, with lists made from the sets that this test ordered.
            met = variant.trace()
            _engine("sources.workers").add_reports(variant, met)
            unseen = watcher.take_failure() if watcher else ""
            log.write(json.dumps([outcome, time.monotonic() - began, met["sites"], unseen]) + "\n")
        faulthandler.cancel_dump_traceback_later()


def _set_aside(copy: str, files: Sequence[str]) -> list[Path]:
    """Delete these from the private copy. One that it only links to is the user's own, and stays."""
    copies = [path for file in files if (path := Path(copy, file)).parent.resolve().is_relative_to(copy)]
    for path in copies:
        path.unlink(missing_ok=True)
    return copies


def run(request: Mapping[str, Any]) -> object:
    """Collect, if no earlier call has. Then sweep `tests`, or run them and end as the last one does.

    With `without`, say instead whether the tests make that file again.
    """
    global _suite
    if "select" in request:
        return _selection(request["suite"])
    caches = request["suite"]["caches"]
    gone = [] if caches is None else _set_aside(_suite.root if _suite else os.getcwd(), request.get("without", caches))
    suite = _suite = _suite or _CollectedSuite(request["suite"])
    if "log" in request:
        _sweep(suite, request)
        return None
    outcome = None
    for test, following in _in_turn(request["tests"]):
        outcome = suite.run(test, following, **({} if following else request.get("examples", {})))
    if "without" in request:
        return any(path.is_file() for path in gone)
    if outcome == FAILED:
        _raise_for_engine(suite.observer.error or AssertionError(suite.observer.text))
    return outcome
