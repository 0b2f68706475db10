"""What the user asked for, from pytest's command line, `[tool.anyorder]` and the markers."""

from __future__ import annotations

import os
import shlex
import sys
from typing import Any, Self

import pytest

from anyorder.cli.config import load_config
from anyorder.cli.suites import suite_in
from anyorder.harness.errors import UsageError
from anyorder.harness.suites.arguments import Wish, order_count, shaping, timeout_of
from anyorder.harness.suites.guest import places_of
from anyorder.harness.suites.suite import DEFAULT_TIMEOUT

from .names import is_asked_for


class PluginSettings:
    """`sweeps` says that a flag asks for every test to be varied, not only the marked ones."""

    def __init__(self, config: pytest.Config) -> None:
        folder, option = config.invocation_params.dir.resolve(), config.option
        self.project = project = load_config(folder)
        self.sweeps = is_asked_for(config)
        timeout = DEFAULT_TIMEOUT if option.anyorder_timeout is None else option.anyorder_timeout
        worker: dict[str, Any] = getattr(config, "workerinput", {})
        given = [*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *map(str, config.invocation_params.args)]
        self.suite = suite_in(
            project,
            folder=folder,
            packages=option.anyorder,
            arguments=shaping(given, places_of(config), project.root, folder),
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

    def wish_for(self, marker: pytest.Mark | None) -> Wish | None:
        wish = Wish.of(marker and (marker.args, marker.kwargs), self.suite.packages, self.orders)
        return wish if wish.orders and (wish.is_marked or self.sweeps) else None
