"""What the user asked for, from pytest's command line, `[tool.anyorder]` and the markers."""

from __future__ import annotations

import sys
from typing import Any, Self

import pytest

from anyorder.cli.config import load_config
from anyorder.cli.suites import suite_in
from anyorder.harness.errors import UsageError
from anyorder.harness.guest.suites.items import declares_its_place, node_id_naming, places_of
from anyorder.harness.suites.arguments import TestPlan, order_count, reusable_arguments, timeout_of
from anyorder.harness.suites.suite import DEFAULT_TIMEOUT

from .names import MARKER, is_asked_for


class PluginSettings:
    """`sweeps` says that a flag asks for every test to be varied, not only the marked ones."""

    def __init__(self, config: pytest.Config) -> None:
        folder, option = config.invocation_params.dir.resolve(), config.option
        self.project = project = load_config(folder)
        self.sweeps = is_asked_for(config)
        timeout = DEFAULT_TIMEOUT if option.anyorder_timeout is None else option.anyorder_timeout
        worker: dict[str, Any] = getattr(config, "workerinput", {})
        given = list(map(str, config.invocation_params.args))
        self.suite = suite_in(
            project,
            folder=folder,
            packages=option.anyorder,
            arguments=reusable_arguments(given, places_of(config), project.root, folder),
            folder_on_path="" in sys.path or str(folder) in sys.path,
            seed=project.options.get("seed", 0) if option.anyorder_seed is None else option.anyorder_seed,
            timeout=timeout_of(timeout),
            vary=option.anyorder_vary,
            worker={key: value for key, value in worker.items() if isinstance(value, (str, int))},
        )
        self.out = out = folder / (option.anyorder_out or project.options.get("out", "found"))
        if out.exists() and not out.is_dir():
            raise UsageError(f"--anyorder-out {out}: not a folder")
        self.orders = None if option.anyorder_orders is None else order_count(option.anyorder_orders, 1)

    @classmethod
    def of(cls, config: pytest.Config) -> Self:
        try:
            return cls(config)
        except UsageError as error:
            raise pytest.UsageError(f"anyorder: {error}") from None

    def plan_for(self, item: pytest.Item) -> TestPlan | None:
        """None for a test that is not to be varied."""
        marker = item.get_closest_marker(MARKER)
        plan = TestPlan.of(marker and (marker.args, marker.kwargs), self.suite.packages, self.orders)
        if not (plan.orders and (plan.is_marked or self.sweeps)):
            return None
        return plan._replace(node_id=node_id_naming(item), declares_its_place=declares_its_place(item))
