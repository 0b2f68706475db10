"""Reproducer files as tests. An open one is a strict expected failure, and a fixed one must stay fixed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from anyorder.cli.config import load_config
from anyorder.harness.errors import UsageError
from anyorder.harness.guest.suites.items import path_of
from anyorder.harness.reports.diagnostic import format_report
from anyorder.harness.stored.reproducer import Reproducer

from .names import HAS_PATHLIB, MARKER

_USUAL_FOLDER = "reproducers"


class StillFails(Exception):
    """The one way in which an open reproducer is expected to fail."""


class ReproducerItem(pytest.Item):
    """The replay of one reproducer."""

    def runtest(self) -> None:
        from anyorder.cli.defaults import python_for
        from anyorder.cli.replaying import replay_file

        python = python_for(path_of(self), load_config(path_of(self).parent))
        report = replay_file(Path(os.path.relpath(path_of(self))), python)
        if report.status == "findings":
            raise StillFails(format_report(report, python))
        if report.status == "inconclusive":
            raise UsageError(format_report(report, python))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        is_told = excinfo.errisinstance((StillFails, UsageError))
        return str(excinfo.value) if is_told else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return path_of(self), 0, f"replay of {path_of(self).name}"


class ReproducerFile(pytest.File):
    """A reproducer, as a file that holds one test."""

    def collect(self) -> Iterator[pytest.Item]:
        try:
            reproducer = Reproducer.load(path_of(self))
        except UsageError as error:
            raise self.CollectError(str(error)) from None
        item = ReproducerItem.from_parent(self, name="replay")
        item.add_marker(getattr(pytest.mark, MARKER)(orders=0))  # It brings its own orders.
        if reproducer.status == "open":
            reason = f'{reproducer.finding.id} is a known, open finding; once it no longer fails, set status = "fixed"'
            item.add_marker(pytest.mark.xfail(reason=reason, raises=StillFails, strict=True))
        yield item


def _as_pytests(path: Path, parent: Any) -> Any:
    return path if HAS_PATHLIB else type(parent.fspath)(path)


def _is_asked_for(file: Path, parent: pytest.Collector) -> bool:
    """Not every reproducer below the root is: one that was just saved must not join the suite by itself."""
    config = parent.config
    everything = (config.rootpath, config.invocation_params.dir)
    if any(
        parent.session.isinitpath(_as_pytests(path, parent)) and path not in everything
        for path in (file, *file.parents)
    ):
        return True
    if _USUAL_FOLDER in Path(os.path.relpath(file, config.rootpath)).parts:
        return True
    try:
        configured = load_config(file.parent).reproducers
    except UsageError as error:
        raise parent.CollectError(str(error)) from None
    return any(file.resolve().is_relative_to(folder.resolve()) for folder in configured)


def collector_for(file: Path, parent: pytest.Collector) -> pytest.Collector | None:
    place = {"path" if HAS_PATHLIB else "fspath": _as_pytests(file, parent)}
    return ReproducerFile.from_parent(parent, **place) if _is_asked_for(file, parent) else None
