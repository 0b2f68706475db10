"""The reproducer and the bug report that are saved for a finding in a suite, and the tables that replay reads back."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from anyorder.harness.engine.order import BASE, MAX_HASH_SEED, Order, Rule
from anyorder.harness.engine.process import DEFAULT_MEMORY
from anyorder.harness.findings import Finding, finding_id
from anyorder.harness.paths import portable, project_root
from anyorder.harness.privacy import shell_command
from anyorder.harness.replaying import root_with
from anyorder.harness.reports.bug_report import Block, CodeBlock
from anyorder.harness.reports.write_up import save_with_report, write_up
from anyorder.harness.stored.reproducer import Reproducer
from anyorder.harness.stored.tables import BadTable, read_table

from .results import SuiteResult, TestDependence
from .suite import DEFAULT_TIMEOUT, Suite, Test, hash_seed_in_environment
from .wording import finding_of, worst_first

OPTIONS_VARIABLE = "PYTEST_ADDOPTS"


@dataclass(frozen=True)
class _TestTable:
    """One test of a finding. The first has its orders at the top of the file, and the others have theirs here."""

    file: str
    test: str
    after: tuple[str, ...] = ()  # The tests that run first: a name in the same file, or FILE::NAME after a "::".
    example: tuple[str, ...] = ()  # Hypothesis's version, and its code for the example.
    history: Literal["fails after", "fails without"] | None = None
    pinned: dict[str, Any] = field(default_factory=dict)  # An order that holds the sites of other findings still.
    failing: dict[str, Any] = field(default_factory=dict)
    passing: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _SuiteTable:
    """The rest of `[target]`: a `Suite`, with paths that start from the project's root."""

    folder: str = "."
    folder_on_path: bool = False
    arguments: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    vary: tuple[str, ...] = ()
    caches: tuple[str, ...] = ()
    seed: int = 0
    hash_seed: int | None = None  # If PYTHONHASHSEED was pinned.
    timeout: float = DEFAULT_TIMEOUT
    memory: int = DEFAULT_MEMORY
    also: tuple[_TestTable, ...] = ()  # The finding's other tests.


@dataclass(frozen=True)
class SuiteExpectation:
    """The `[expected]` table."""

    behaviour: str = "the test passes in both orders"
    failure: str = ""
    other_findings: tuple[str, ...] = ()  # The ids of the other causes that the same run found.
    had_options_from_environment: bool = False
    only_order_differs: bool | None = None  # None in a file from a release that did not tell this from `wrong`.


@dataclass(frozen=True)
class SavedTest:
    """One test of a reproducer, ready to run."""

    tests: tuple[Test, ...]  # It is the last.
    failing: Order
    passing: Order
    pins: Mapping[str, Rule]
    example: tuple[str, ...]
    is_about_history: bool

    @property
    def test(self) -> Test:
        return self.tests[-1]


def _pins_for(dependence: TestDependence, result: SuiteResult) -> Order:
    """Holds the sites of all other causes that the test meets, in an order in which it passes."""
    others = [each for each in result.dependences if each.finding.id != dependence.finding.id]
    pins = {site: BASE for each in others for site in each.pins if site in dependence.met}
    pins |= {site: rule for each in others if each.test == dependence.test for site, rule in each.pins.items()}
    return Order(rules=tuple(sorted(pin for pin in pins.items() if pin[0] not in dependence.pins)))


def _test_table(dependence: TestDependence, result: SuiteResult) -> dict[str, Any]:
    root, (*earlier, test) = dependence.suite.root, dependence.tests
    pinned = _pins_for(dependence, result)
    return {
        "file": portable(test.file, root),
        "test": test.name,
        "after": [each.name if each.file == test.file else f"::{each.shown(root)}" for each in earlier] or None,
        "example": dependence.example or None,
        "history": dependence.history,
        "pinned": {"sites": pinned.to_data()["sites"]} if pinned.rules else None,
    }


def _reproducer_of(dependences: Sequence[TestDependence], result: SuiteResult) -> Reproducer:
    first, *others = worst_first(dependences)
    suite, finding = first.suite, finding_of(dependences)
    also = [
        {**_test_table(each, result), "failing": each.failing.to_data(), "passing": each.passing.to_data()}
        for each in others
    ]
    target = {
        "kind": "pytest",
        **_test_table(first, result),
        "folder": portable(suite.folder, suite.root),
        "folder_on_path": suite.folder_on_path,
        "arguments": suite.arguments,
        "packages": suite.packages,
        "vary": suite.vary or None,
        "caches": sorted({file for each in dependences for file in each.suite.caches}) or None,
        "seed": suite.seed,
        "hash_seed": suite.pinned_hash_seed,
        "timeout": suite.timeout,
        "memory": suite.memory,
        "also": also or None,
    }
    expected = {
        "behaviour": SuiteExpectation.behaviour,
        "failure": first.failure,
        "other_findings": [other for other in result.by_cause() if other != finding.id] or None,
        "had_options_from_environment": bool(os.environ.get(OPTIONS_VARIABLE)) or None,
        "only_order_differs": finding.kind == "divergent",
    }
    return Reproducer(finding, target, first.failing, first.passing, expected=expected, versions=result.versions)


def plain_arguments(suite: Suite, tests: Sequence[Test]) -> list[str]:
    """What makes a plain pytest, in the suite's folder, run these tests."""
    words = list(suite.arguments)
    for test in tests:
        if "-packages/" in test.file:
            module = portable(test.file, suite.root).removesuffix(".py").replace("/", ".")
            words += ["--pyargs", f"{module}::{test.name}"]
        else:
            words.append(f"{os.path.relpath(test.file, suite.folder)}::{test.name}")
    return words


def _plain_command(suite: Suite, tests: Sequence[Test]) -> str:
    return shell_command(["python", "-m", "pytest", *plain_arguments(suite, tests)])


def _steps_without_anyorder(dependence: TestDependence) -> list[Block]:
    suite = dependence.suite
    plain = _plain_command(suite, dependence.tests)
    if dependence.history:
        commands = f"{plain}\n{_plain_command(suite, [dependence.test])}"
        return ["Without anyorder, run the test after the others, and then alone:", CodeBlock(commands, "sh")]
    if dependence.finding.order != "varies":
        return [
            "Without anyorder, this test always gets the same order, so it may never fail. To run it:",
            CodeBlock(plain, "sh"),
        ]
    caches = [os.path.relpath(suite.root / file, suite.folder) for file in suite.caches]
    removal = f"rm -f -- {shlex.join(caches)}; " if caches else ""
    loop = f"for seed in $(seq 20); do {removal}PYTHONHASHSEED=$seed {plain}; done"
    advice = "Without anyorder, run the test several times. If the failing order is rare, it may take many more runs:"
    return [advice, CodeBlock(loop, "sh")]


def save(dependences: Sequence[TestDependence], result: SuiteResult, out: Path) -> Finding:
    """Saves one cause with all its tests. Returns the finding with the path that it got."""
    first, reproducer = worst_first(dependences)[0], _reproducer_of(dependences, result)
    suite, finding = first.suite, reproducer.finding
    # Another part of the suite, or `check`, may find the same cause and must not replace this file.
    suffix = finding_id(min(each.test.shown(suite.root) for each in dependences))[:6]
    report = write_up(reproducer, _steps_without_anyorder(first), "The test passes in every order.", first.failure)
    finding = save_with_report(reproducer, report, out / f"{finding.kind}-{finding.id}-{suffix}.toml", suite.root)
    if finding.reproducer and Path(finding.reproducer).is_relative_to(suite.folder):
        return replace(finding, reproducer=str(Path(finding.reproducer).relative_to(suite.folder)))
    return finding


def _order_in(data: Mapping[str, Any], key: str) -> Order:
    try:
        return Order.from_data(data)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise BadTable(f"{key} is not an order: {error}") from None


def _saved_test(table: _TestTable, key: str) -> SavedTest:
    if len(table.example) not in (0, 2):
        raise BadTable(
            f"{key}.example must hold the two arguments of Hypothesis's @reproduce_failure: "
            "its version and the encoded example"
        )
    earlier = [
        Test(*name.removeprefix("::").partition("::")[::2]) if name.startswith("::") else Test(table.file, name)
        for name in table.after
    ]
    return SavedTest(
        tests=(*earlier, Test(table.file, table.test)),
        failing=_order_in(table.failing, f"{key}.failing"),
        passing=_order_in(table.passing, f"{key}.passing"),
        pins=dict(_order_in(table.pinned, f"{key}.pinned").rules),
        example=table.example,
        is_about_history=table.history is not None,
    )


def read_target(reproducer: Reproducer, path: Path, python: str | None) -> tuple[Suite, list[SavedTest]]:
    """Raises `BadTable`."""
    table = read_table(reproducer.target, _SuiteTable, "target")
    first = _saved_test(read_table(reproducer.target, _TestTable, "target"), "target")
    first = replace(first, failing=reproducer.failing, passing=reproducer.passing or Order())
    if not table.timeout > 0:
        raise BadTable("target.timeout must be above 0")
    if not 0 <= (table.hash_seed or 0) <= MAX_HASH_SEED:
        raise BadTable(f"target.hash_seed must be from 0 to {MAX_HASH_SEED}")
    root = root_with(first.test.file, path) or project_root()
    folder = (root / table.folder).resolve()
    copied = ("folder_on_path", "arguments", "packages", "vary", "caches", "seed", "timeout", "memory")
    suite = Suite(
        root,
        folder if folder.is_dir() else root,
        python=python,
        pinned_hash_seed=hash_seed_in_environment() if table.hash_seed is None else table.hash_seed,
        **{name: getattr(table, name) for name in copied},
    )
    return suite, [first, *(_saved_test(each, f"target.also[{at}]") for at, each in enumerate(table.also))]
