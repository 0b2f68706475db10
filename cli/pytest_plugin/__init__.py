"""The pytest plugin. Every pytest run of every user loads this file, so all else is imported only when asked for."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest

from .names import HAS_PATHLIB, MARKER, REPORT_FIELD, is_asked_for

_MARKER_HELP = "anyorder(*packages, orders=32): run this test under many orders; orders=0 leaves it out"
_PACKAGE_HELP = "Run the tests under several orders of this package, and fail those that pass in only some. Repeatable."
_VARY_HELP = "Also vary the node order of the tests' input graphs (graphs), or the order of the tests (history)."


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("anyorder", "order-dependent tests")
    group.addoption("--anyorder", action="append", default=[], metavar="PKG", help=_PACKAGE_HELP)
    group.addoption(
        "--anyorder-orders",
        type=int,
        metavar="N",
        help="Orders for each test (default: 10, or 32 with the anyorder marker).",
    )
    group.addoption("--anyorder-seed", type=int, metavar="N", help="The seed that chooses the orders (default: 0).")
    group.addoption("--anyorder-out", metavar="DIR", help="The folder for reproducers (default: found).")
    group.addoption(
        "--anyorder-timeout",
        type=float,
        metavar="S",
        help="Time limit for one test in one order, in seconds (default: 300).",
    )
    group.addoption("--anyorder-vary", action="append", default=[], metavar="WHAT", help=_VARY_HELP)


class _Dormant:
    """Wakes the other parts. Under xdist the workers see the tests, and the controller only their reports."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.summary: Any = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        if is_asked_for(self.config) or any(item.get_closest_marker(MARKER) for item in session.items):
            from .judging import judge

            judge(session)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, REPORT_FIELD):
            if self.summary is None:
                from .summary import SummaryPlugin

                self.summary = SummaryPlugin(self.config)
                self.config.pluginmanager.register(self.summary, "anyorder-summary")
            self.summary.add(report)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER_HELP)
    config.pluginmanager.register(_Dormant(config))
    if is_asked_for(config):
        from .settings import PluginSettings

        PluginSettings.of(config)  # Bad usage is refused before any worker starts.


def _looks_like_reproducer(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            start = stream.read(1 << 16)
    except OSError:
        return False
    return b"# An anyorder reproducer" in start[:100] or (b"[target]" in start and b"[finding]" in start)


def _collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix != ".toml" or not _looks_like_reproducer(file_path):
        return None
    from .collecting import collector_for

    return collector_for(file_path, parent)


def _collect_legacy_path(path: Any, parent: pytest.Collector) -> pytest.Collector | None:
    return _collect_file(Path(path), parent)


# pytest refuses to start if a hook names an argument that it does not know. This one changed its name in 7.0.
pytest_collect_file = _collect_file if HAS_PATHLIB else _collect_legacy_path
