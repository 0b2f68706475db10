"""What the user asked for, from pytest's command line, `[tool.anyorder]` and the markers."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pytest

from anyorder.cli.config import Config, load_config
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding
from anyorder.harness.process import DEFAULT_MEMORY
from anyorder.harness.suites.suite import DEFAULT_TIMEOUT, Suite

SWEPT_ORDERS, MARKED_ORDERS, MAX_ORDERS = 10, 32, 100_000
MAX_TIMEOUT = 86_400

# Options that select, spread or report tests. The second pytest has no use for them, nor has a reproducer.
_WITH_VALUE = """
    --anyorder --anyorder-orders --anyorder-out --anyorder-seed --anyorder-timeout --basetemp --color --config-file
    --cov-report --deselect --dist --durations --html --ignore --ignore-glob --junit-xml --junitxml --log-file
    --maxfail --maxprocesses --numprocesses --rootdir --tb --tx -c -k -m -n -r
""".split()  # noqa: SIM905
_FLAGS = "--cache-clear --exitfirst --ff --lf --pdb --pyargs --quiet --sw --trace --verbose -q -v -x".split()  # noqa: SIM905


def _package_names(given: Iterable[object]) -> tuple[str, ...]:
    names = [name.strip() for each in given for name in (each.split(",") if isinstance(each, str) else [repr(each)])]
    for name in names:
        if not all(part.isidentifier() for part in name.split(".")):
            raise UsageError(f"{name!r} is not the import name of a package")
    return tuple(dict.fromkeys(names))


def _order_count(given: object, least: int) -> int:
    if type(given) is not int or not least <= given <= MAX_ORDERS:
        raise UsageError(f"the number of orders is {given!r}; it must be from {least} to {MAX_ORDERS:,}")
    return given


def _without(arguments: Sequence[str], paths: Iterable[str]) -> list[str]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for option in _WITH_VALUE:
        parser.add_argument(option)
    for option in _FLAGS:
        parser.add_argument(option, action="count")
    kept: list[str] = []
    words = iter(arguments)
    for word in words:
        try:
            kept += parser.parse_known_args([word, next(words, "")] if word in _WITH_VALUE else [word])[1]
        except argparse.ArgumentError:  # Letters run together, one of which is not in the lists.
            kept.append(word)
    for path in paths:
        if path in kept:
            del kept[len(kept) - 1 - kept[::-1].index(path)]
    return [word for word in kept if word != "--"]


def _arguments(config: pytest.Config, root: Path, folder: Path) -> tuple[str, ...]:
    """The options that shape the tests, with no absolute path into the project."""
    given = [*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *map(str, config.invocation_params.args)]
    kept = _without(given, map(str, config.option.file_or_dir or ()))
    places = ["--rootdir", os.path.relpath(config.rootpath, folder)]
    if config.inipath is not None:
        places += ["-c", os.path.relpath(config.inipath, folder)]
    return (*(word.replace(f"{root}/", f"{os.path.relpath(root, folder)}/") for word in kept), *places)


@dataclass(frozen=True)
class Settings:
    suite: Suite  # Its packages are those of `--anyorder`.
    project: Config
    orders: int | None
    out: Path

    @classmethod
    def of(cls, config: pytest.Config) -> Self:
        try:
            return cls._read(config)
        except UsageError as error:
            raise pytest.UsageError(f"anyorder: {error}") from None

    @classmethod
    def _read(cls, config: pytest.Config) -> Self:
        folder, option = config.invocation_params.dir.resolve(), config.option
        project = load_config(folder)
        timeout = DEFAULT_TIMEOUT if option.anyorder_timeout is None else option.anyorder_timeout
        if not 0 < timeout <= MAX_TIMEOUT:
            raise UsageError(f"--anyorder-timeout {timeout:g}: must be above 0 and at most {MAX_TIMEOUT:,}")
        worker: dict[str, Any] = getattr(config, "workerinput", {})
        suite = Suite(
            root=project.root,
            folder=folder,
            packages=_package_names(option.anyorder),
            arguments=_arguments(config, project.root, folder),
            folder_on_path="" in sys.path or str(folder) in sys.path,
            seed=project.options.get("seed", 0) if option.anyorder_seed is None else option.anyorder_seed,
            timeout=timeout,
            memory=project.options.get("memory", DEFAULT_MEMORY >> 20) << 20,
            worker={key: value for key, value in worker.items() if isinstance(value, (str, int))},
        )
        out = folder / (option.anyorder_out or project.options.get("out", "found"))
        if out.exists() and not out.is_dir():
            raise UsageError(f"--anyorder-out {out}: not a folder")
        orders = None if option.anyorder_orders is None else _order_count(option.anyorder_orders, 1)
        return cls(suite, project, orders, out)

    def for_marker(self, marker: pytest.Mark) -> tuple[tuple[str, ...], int]:
        """The packages and the number of orders of a marked test."""
        for keyword in marker.kwargs.keys() - {"orders"}:
            raise UsageError(f"it takes packages and orders=N, not {keyword}=")
        packages = _package_names(marker.args) or self.suite.packages or self.project.options.get("packages", ())
        return packages, _order_count(marker.kwargs.get("orders", self.orders or MARKED_ORDERS), 0)

    def acceptance(self, finding: Finding) -> str | None:
        """The reason given for this finding in the configuration, or in a comment on a line that takes the order."""
        from anyorder.cli.gate.acceptance import read_acceptances

        lines = {(Path(place.file).resolve(), place.line) for place in finding.blame if place.role == "iterated"}
        for each in read_acceptances(self.project, {file for file, _ in lines}):
            if each.id == finding.id or (each.file, each.line) in lines:
                return each.reason
        return None
