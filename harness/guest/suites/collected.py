"""A pytest session that has collected its tests, and runs them one by one."""

from __future__ import annotations

import builtins
import contextlib
import importlib.util
import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import _pytest.assertion.rewrite
import pytest

from .. import examples
from ..core import control, sites
from ..graphs import handover
from ..sources import rewrite
from ..tracing.file_reads import FileReads
from .items import declares_its_place, name_of, node_id_naming, path_of, places_of
from .lifetime import start_session
from .observer import ABSENT, FAILED, PASSED, OutcomeObserver

TestName = Sequence[str]  # A file, and a name within it.

_TEST_TOOLS = ("_pytest", "pytest", "pluggy", "hypothesis", "xdist")


def _ignore_test_tools() -> None:
    """The tools that run tests have no sites, whoever calls them."""
    for spec in filter(None, map(importlib.util.find_spec, _TEST_TOOLS)):
        for folder in spec.submodule_search_locations or ():
            sites.file_kinds.update(dict.fromkeys(map(str, Path(folder).rglob("*.py")), sites.IMPORTER))


def _choose_test_file(file: Path) -> None:
    """Test files have sites, whichever packages are chosen."""
    if file.suffix == ".py":
        sites.file_kinds[str(file)] = sites.CHOSEN
    if handover.watcher:
        handover.watcher.take_as_tests([str(file)])


def _rewrite_test_modules() -> None:
    """pytest compiles test modules itself, so the engine's rewrite, where it needs one, must join pytest's."""
    if not hasattr(builtins, "__anyorder_operand__"):
        return
    rewriter = vars(_pytest.assertion.rewrite)
    rewrite_asserts = rewriter["rewrite_asserts"]

    def rewrite_both(tree: Any, *rest: Any, **options: Any) -> None:
        rewrite_asserts(tree, *rest, **options)  # First, so that its messages do not show the engine's helper.
        rewrite.rewrite_tree(tree)

    rewriter.update(rewrite_asserts=rewrite_both, PYC_TAIL=f".anyorder{rewriter['PYC_TAIL']}")


def _marker_of(item: pytest.Item) -> Any:
    marker = item.get_closest_marker("anyorder")
    return marker and json.loads(json.dumps([marker.args, marker.kwargs], default=repr))


def _find(file: str, root: str) -> Path | None:
    """A stored path starts at the project's root or, for an installed test, on the import path."""
    return next((path for folder in (root, *sys.path) if (path := Path(folder, file)).is_file()), None)


class CollectedTests:
    """`settings` are the fields of the host's `Suite`, with paths as they are in the private view.

    `files` maps the host's name for each test file to its path here. Without them, the arguments select the tests.
    """

    def __init__(self, settings: Mapping[str, Any], files: Mapping[str, str] | None) -> None:
        self._view_root: str = settings["view_root"]
        if not settings["folder_on_path"] and os.getcwd() in sys.path:
            sys.path.remove(os.getcwd())
        if settings["pinned_hash_seed"] is not None:  # A suite may insist on it. This process has its seed already.
            os.environ["PYTHONHASHSEED"] = str(settings["pinned_hash_seed"])
        self._hypothesis_seed = settings["seed"]
        self._reads = FileReads(settings["root"], settings["reads"])
        self._reads.install()
        self.observer = OutcomeObserver(settings["own_options"], _choose_test_file)
        self._files = {name: path for name, file in (files or {}).items() if (path := _find(file, settings["root"]))}
        self._items: dict[tuple[Path, str], pytest.Item] = {}
        self.session: pytest.Session | None = None
        if files is None or self._files:
            self._collect(settings, selects=files is None)
        control.settle()

    def _for_host(self, path: Path | str) -> str:
        return str(path).removeprefix(self._view_root)

    def _collect(self, settings: Mapping[str, Any], selects: bool) -> None:
        _ignore_test_tools()
        _rewrite_test_modules()
        for path in self._files.values():
            _choose_test_file(path)
        arguments = [*map(str, self._files.values()), *settings["arguments"]]
        plugins = [self.observer, self.observer.comparisons]
        self.session = session = start_session(arguments, plugins, selects, settings["worker"])
        # pytest refuses a named file that has no tests. They then count as absent.
        with contextlib.nullcontext() if selects else contextlib.suppress(pytest.UsageError):
            session.config.hook.pytest_collection(session=session)
        self._items = {(path_of(item), name_of(item)): item for item in session.items}
        for path in dict.fromkeys(path for path, _ in self._items):
            _choose_test_file(path)
            self._files[self._for_host(path)] = path

    def selection(self) -> dict[str, Any]:
        """The fields of the host's `Selection`."""
        assert self.session is not None
        tests = [
            [self._for_host(path), name, _marker_of(item), node_id_naming(item), declares_its_place(item)]
            for (path, name), item in self._items.items()
        ]
        errors = self.observer.collection_errors
        return {
            "tests": tests,
            "errors": {self._for_host(file): f"{type(error).__name__}: {error}" for file, error in errors.items()},
            "skipped_files": list(map(self._for_host, self.observer.skipped_files)),
            "places": places_of(self.session.config, self._for_host),
        }

    def _item(self, test: TestName) -> pytest.Item | None:
        return self._items.get((self._files.get(test[0], Path()), test[1]))

    def has(self, test: TestName) -> bool:
        return self._item(test) is not None

    def run(
        self, test: TestName, following: TestName | None, shrinks: bool = False, example: Sequence[str] = ()
    ) -> str:
        """Fixtures that `following` needs stay set up. `shrinks` and `example` are for Hypothesis."""
        self.observer.begin_test()
        item = self._item(test)
        if item is None:
            self.observer.error = self.observer.collection_errors.get(self._files.get(test[0], Path()))
            return ABSENT if self.observer.error is None else FAILED
        if handover.watcher:
            handover.watcher.resume()
        self._reads.reader = test
        function = getattr(item, "obj", None)
        with examples.steady(getattr(function, "__func__", function), self._hypothesis_seed, shrinks, example):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=self._item(following) if following else None)
        if example and type(self.observer.error).__name__ == "DidNotReproduce":
            return PASSED
        return self.observer.outcome
