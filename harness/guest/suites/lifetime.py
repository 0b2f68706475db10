"""Starting and finishing a pytest session. `pytest.main` has no public way to stop in between, where we fork.

The process that runs the start hooks also runs the finish hooks, once. A fork tears down only what it set up itself.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import _pytest.config
import _pytest.runner
import pytest

from .. import processes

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
_SESSION_HOOKS = ("pytest_configure", "pytest_sessionstart", "pytest_sessionfinish", "pytest_unconfigure")
_HARMLESS_PLUGINS = ("_pytest", "_hypothesis_pytestplugin", "xdist", "anyorder", "anyorder_guest")
_NO_SELECTION: Mapping[str, Any] = {"deselect": None, "keyword": "", "markexpr": "", "pyargs": False}


def start_session(
    arguments: Sequence[str], plugins: Sequence[object], selects: bool, worker: Mapping[str, Any]
) -> pytest.Session:
    """A session that is ready to collect. Unless it `selects`, options such as -k leave no test out."""
    config = _pytest.config._prepareconfig(list(arguments), list(plugins))
    processes.at_end(config._ensure_unconfigure)
    vars(config.option).update(_OVERRIDES if selects else {**_OVERRIDES, **_NO_SELECTION})
    if worker:  # Fixtures name their databases and ports after the xdist worker.
        vars(config).update(workerinput=dict(worker), workeroutput={})
    session = pytest.Session.from_config(config)
    session.exitstatus = pytest.ExitCode.OK
    config._do_configure()
    config.hook.pytest_sessionstart(session=session)
    processes.at_end(functools.partial(_finish, session, os.getcwd()))
    return session


def has_own_session_hooks(session: pytest.Session) -> bool:
    """Whether a conftest or a plugin, other than the usual tools, does something when a session starts or ends."""
    hooks = (getattr(session.config.hook, name) for name in _SESSION_HOOKS)
    modules = (str(getattr(each.function, "__module__", "")) for hook in hooks for each in hook.get_hookimpls())
    return any(module.partition(".")[0] not in _HARMLESS_PLUGINS for module in modules)


def _finish(session: pytest.Session, folder: str) -> None:
    os.chdir(folder)
    session.config.hook.pytest_sessionfinish(session=session, exitstatus=session.exitstatus)


@contextlib.contextmanager
def tearing_down(session: pytest.Session) -> Iterator[None]:
    """Tears down the fixtures of tests that were cut short, and calls what tests gave to `config.add_cleanup`."""
    vars(session.config)["add_cleanup"] = processes.at_end
    try:
        yield
    finally:
        with contextlib.suppress(Exception):  # It must not replace the outcome, or the interruption.
            _pytest.runner.pytest_sessionfinish(session)
