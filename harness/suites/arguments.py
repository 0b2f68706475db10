"""What the user asked of a suite: pytest's arguments, the packages, and each test's marker."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from anyorder.harness.engine.plugins import checked_vary
from anyorder.harness.engine.target import is_dotted_name
from anyorder.harness.errors import UsageError

# A sweep costs about a plain run for each order; a marked test is one that the user suspects.
SWEPT_ORDERS, MARKED_ORDERS, MAX_ORDERS = 10, 32, 100_000
MAX_TIMEOUT = 86_400

# Options that select, spread or report tests. The second pytest has no use for them, nor has a reproducer.
_WITH_VALUE = """
    --anyorder --anyorder-orders --anyorder-out --anyorder-seed --anyorder-timeout --anyorder-vary --basetemp --color
    --config-file --cov-report --deselect --dist --durations --html --ignore --ignore-glob --junit-xml --junitxml
    --log-file --maxfail --maxprocesses --numprocesses --rootdir --tb --tx -c -k -m -n -r
""".split()  # noqa: SIM905
_FLAGS = "--cache-clear --exitfirst --ff --lf --pdb --pyargs --quiet --sw --trace --verbose -q -v -x".split()  # noqa: SIM905
OWN_OPTIONS = [option for option in _WITH_VALUE if option.startswith("--anyorder")]


class TestPlan(NamedTuple):
    """How one test is to be varied. No packages means all outside the standard library."""

    packages: tuple[str, ...]
    orders: int
    is_marked: bool = False
    node_id: str = ""  # The argument that names the test, if one does.
    declares_its_place: bool = False  # It is meant to follow other tests of its file.

    @classmethod
    def of(cls, marker: Sequence[Any] | None, packages: tuple[str, ...], orders: int | None) -> TestPlan:
        """`marker` is the arguments and the keywords of the test's marker, which beat `packages` and `orders`."""
        if marker is None:
            return cls(packages, orders or SWEPT_ORDERS)
        given, keywords = marker
        if unknown := sorted(keywords.keys() - {"orders"}):
            raise UsageError(f"it takes packages and orders=N, not {unknown[0]}=")
        count = order_count(keywords.get("orders", orders or MARKED_ORDERS), 0)
        return cls(package_names(given) or packages, count, is_marked=True)


def package_names(given: Iterable[object]) -> tuple[str, ...]:
    names = [name.strip() for each in given for name in (each.split(",") if isinstance(each, str) else [repr(each)])]
    for name in names:
        if not is_dotted_name(name):
            raise UsageError(f"{name!r} is not the import name of a package")
    return tuple(dict.fromkeys(names))


def order_count(given: object, least: int) -> int:
    if type(given) is not int or not least <= given <= MAX_ORDERS:
        raise UsageError(f"the number of orders is {given!r}; it must be from {least} to {MAX_ORDERS:,}")
    return given


def _without_selection(arguments: Sequence[str], paths: Iterable[str]) -> list[str]:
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


def reusable_arguments(given: Sequence[str], places: Mapping[str, Any], root: Path, folder: Path) -> tuple[str, ...]:
    """pytest's arguments without those that select or report tests, and with no absolute path into the project.

    `places` is what `places_of` tells of the pytest that was given them.
    """
    kept = [
        word.replace(f"{root}/", f"{os.path.relpath(root, folder)}/")
        for word in _without_selection(given, places["paths"])
    ]
    inifile = ["-c", os.path.relpath(places["inifile"], folder)] if places["inifile"] else []
    return *kept, "--rootdir", os.path.relpath(places["rootdir"], folder), *inifile


def timeout_of(given: float) -> float:
    if not 0 < given <= MAX_TIMEOUT:
        raise UsageError(f"the timeout is {given:g}; it must be above 0 and at most {MAX_TIMEOUT:,}")
    return given


def varied(given: Iterable[str], configured: Iterable[str] = ()) -> tuple[str, ...]:
    """What is varied besides the default sources. Flags beat the configuration."""
    names = [name.strip() for each in given for name in each.split(",")]
    return checked_vary(names or configured)
