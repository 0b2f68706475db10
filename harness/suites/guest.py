"""A second pytest, inside the order engine's guest. It collects once, and its forks run tests.

It is loaded by path, perhaps where anyorder is not installed, so it imports only pytest and the standard library.
"""

from __future__ import annotations

import builtins
import contextlib
import faulthandler
import functools
import importlib
import importlib.util
import inspect
import json
import os
import sys
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import _pytest.assertion.rewrite
import _pytest.config
import pytest

PASSED, FAILED, SKIPPED, ABSENT = "passed", "failed", "skipped", "absent"

_TEST_TOOLS = ("_pytest", "pytest", "pluggy", "hypothesis", "xdist")
_OWN_OPTIONS = ("--anyorder", "--anyorder-orders", "--anyorder-seed", "--anyorder-out", "--anyorder-timeout")
# Whatever the user's options say, this pytest runs the tests that it is told to, by itself, and writes no report.
_OVERRIDES: Mapping[str, Any] = {
    **dict.fromkeys(("basetemp", "debug", "deselect", "htmlpath", "numprocesses", "pastebin", "xmlpath"), None),
    **dict.fromkeys(("cacheclear", "failedfirst", "lf", "pyargs", "stepwise", "trace", "usepdb"), False),
    **dict.fromkeys(("stepwise_skip", "stepwise_reset", "showlocals", "report_log"), False),
    "anyorder": [],
    "dist": "no",
    "keyword": "",
    "log_file": os.devnull,
    "markexpr": "",
    "maxfail": 0,
    "tbstyle": "native",
}


def _engine(part: str) -> Any:
    return importlib.import_module(f"anyorder_guest.{part}")


def name_of(item: pytest.Item) -> str:
    """A test's name within its file. Its node id would also depend on how pytest was called."""
    chain = item.listchain()
    files = [depth for depth, node in enumerate(chain) if isinstance(node, pytest.File)]
    return "::".join(node.name for node in chain[files[-1] + 1 if files else -1 :])


def _find(file: str, root: str) -> Path | None:
    """A stored path starts at the project's root or, for an installed test, on the import path."""
    return next((path for folder in (root, *sys.path) if (path := Path(folder, file)).is_file()), None)


def _choose_code(test_files: Sequence[Path]) -> None:
    """Test files have sites. The tools that run them have none, whoever calls them."""
    sites = _engine("sites")
    for spec in filter(None, map(importlib.util.find_spec, _TEST_TOOLS)):
        for folder in spec.submodule_search_locations or ():
            sites.file_kinds.update(dict.fromkeys(map(str, Path(folder).rglob("*.py")), sites.IMPORTER))
    sites.file_kinds.update({str(file): sites.CHOSEN for file in test_files if file.suffix == ".py"})


def _rewrite_test_modules() -> None:
    """pytest compiles test modules itself, so the engine's rewrite, where it needs one, must join pytest's."""
    if not hasattr(builtins, "__anyorder_operand__"):
        return
    rewriter = vars(_pytest.assertion.rewrite)
    rewrite_asserts = rewriter["rewrite_asserts"]

    def rewrite_both(tree: Any, *rest: Any, **options: Any) -> None:
        rewrite_asserts(tree, *rest, **options)  # First, so that its messages do not show the engine's helper.
        _engine("rewrite").rewrite_tree(tree)

    rewriter.update(rewrite_asserts=rewrite_both, PYC_TAIL=f".anyorder{rewriter['PYC_TAIL']}")


def _as_one_example(inner: Callable[..., Any]) -> Callable[..., Any]:
    """Hypothesis reruns an example to confirm and shrink it, so each run must meet the same orders."""
    state = _engine("control").state

    @functools.wraps(inner)
    def example(*args: Any, **options: Any) -> Any:
        for use in state.variant.uses.values():
            use.count = 0
        return inner(*args, **options)

    return example


def _seed_hypothesis(seed: int) -> None:
    core = vars(importlib.import_module("hypothesis.core"))
    core["global_force_seed"] = core["global_force_seed"] or seed  # This also turns its database off.
    # It mixes in literals from the loaded modules, so any edit would give a replay other examples.
    providers = sys.modules.get("hypothesis.internal.conjecture.providers")
    if providers is not None and hasattr(providers, "_local_constants"):
        vars(providers)["_get_local_constants"] = lambda: vars(providers)["_local_constants"]


@contextlib.contextmanager
def _steady_examples(item: pytest.Item, seed: int) -> Iterator[None]:
    """The same examples in every order, and no verdict that depends on the clock."""
    if "hypothesis" in sys.modules:
        _seed_hypothesis(seed)
    test: Any = getattr(item, "obj", None)
    test = getattr(test, "__func__", test)
    if not hasattr(test, "_hypothesis_internal_use_settings") or not hasattr(test, "hypothesis"):
        yield
        return
    hypothesis, given = sys.modules["hypothesis"], test._hypothesis_internal_use_settings
    wanted = ("explicit", "generate", "shrink") if _engine("control").state.variant.detail else ("explicit", "generate")
    test._hypothesis_internal_use_settings = hypothesis.settings(
        given,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
        report_multiple_bugs=False,
        phases=[phase for phase in given.phases if phase.name in wanted],
    )
    inner = test.hypothesis.inner_test
    if not inspect.iscoroutinefunction(inner):  # The plugin that runs a coroutine must still see one.
        test.hypothesis.inner_test = _as_one_example(inner)
    try:
        yield
    finally:
        test.hypothesis.inner_test, test._hypothesis_internal_use_settings = inner, given


class _Observer:
    """The plugin by which this module steers its pytest and hears of failures."""

    def __init__(self) -> None:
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
            for option in _OWN_OPTIONS:  # They may stand in `addopts`.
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
            self.collection_errors[node.path] = call.excinfo.value.__cause__ or call.excinfo.value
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


class _Suite:
    def __init__(self, suite: Mapping[str, Any]) -> None:
        os.chdir(suite["folder"])
        os.environ["PWD"] = suite["folder"]
        if not suite["folder_on_path"] and suite["folder"] in sys.path:
            sys.path.remove(suite["folder"])
        self.seed = suite["seed"]
        self.paths = {file: path for file in suite["files"] if (path := _find(file, suite["root"]))}
        self.observer = _Observer()
        self.items: dict[tuple[Path, str], pytest.Item] = {}
        if self.paths:
            _choose_code(list(self.paths.values()))
            _rewrite_test_modules()
            self._collect([*map(str, self.paths.values()), *suite["arguments"]], suite["worker"])
        _engine("control").settle()

    def _collect(self, arguments: list[str], worker: Mapping[str, Any]) -> None:
        """What `pytest.main` does before the first test. It has no public way to stop there."""
        config = _pytest.config._prepareconfig(arguments, [self.observer])
        vars(config.option).update(_OVERRIDES)
        if worker:  # Fixtures name their databases and ports after the worker.
            vars(config).update(workerinput=dict(worker), workeroutput={})
        session = pytest.Session.from_config(config)
        config._do_configure()
        config.hook.pytest_sessionstart(session=session)
        with contextlib.suppress(pytest.UsageError):  # A file without tests; they are then absent.
            config.hook.pytest_collection(session=session)
        self.items = {(item.path, name_of(item)): item for item in session.items}

    def item(self, test: Sequence[str]) -> pytest.Item | None:
        return self.items.get((self.paths.get(test[0], Path()), test[1]))

    def _without_item(self, test: Sequence[str]) -> str:
        """Only a file's first test answers for an error in collecting it."""
        self.observer.error = self.observer.collection_errors.pop(self.paths.get(test[0], Path()), None)
        return ABSENT if self.observer.error is None else FAILED

    def run(self, test: Sequence[str], following: Sequence[str] | None) -> str:
        item = self.item(test)
        if item is None:
            return self._without_item(test)
        self.observer.outcomes, self.observer.error = set(), None
        with _steady_examples(item, self.seed):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=self.item(following) if following else None)
        return next(outcome for outcome in (FAILED, SKIPPED, PASSED) if outcome in {*self.observer.outcomes, PASSED})


_suite: _Suite | None = None


def _in_turn(tests: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(tests, [*tests[1:], None], strict=False)


def _sweep(suite: _Suite, request: Mapping[str, Any]) -> None:
    """One line for each test as it ends, so that a crash or a hang loses only the test that it happens in."""
    control = _engine("control")
    with open(request["log"], "w", encoding="utf-8", buffering=1) as log, open(os.devnull, "w") as nowhere:
        for (test, following), limit in zip(_in_turn(request["tests"]), request["limits"], strict=True):
            variant, began = control.begin(request["order"]), time.monotonic()
            faulthandler.dump_traceback_later(limit, exit=True, file=nowhere)
            outcome = suite.run(test, following)
            control.settle()  # Wider fixtures live on, with lists made from the sets that this test ordered.
            log.write(json.dumps([outcome, time.monotonic() - began, list(variant.uses)]) + "\n")
        faulthandler.cancel_dump_traceback_later()


def run(request: Mapping[str, Any]) -> str | None:
    """Collect, if no earlier call has. Then sweep `tests`, or run them and end as the last one does."""
    global _suite
    suite = _suite = _suite or _Suite(request["suite"])
    if "log" in request:
        _sweep(suite, request)
        return None
    outcome = None
    for test, following in _in_turn(request["tests"]):
        outcome = suite.run(test, following)
    if outcome == FAILED:
        _raise_for_engine(suite.observer.error or AssertionError(suite.observer.text))
    return outcome
