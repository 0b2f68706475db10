"""The file that the guest loads. It loads this folder as a package, since anyorder itself may not be installed."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

_PACKAGE = "anyorder_dace"


def _load_service() -> Any:
    spec = importlib.util.spec_from_file_location(_PACKAGE, Path(__file__).with_name("__init__.py"))
    assert spec is not None
    package = sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    package.__path__.append(str(Path(__file__).parents[2] / "native"))  # For `branches`, which both share.
    return importlib.import_module(f"{_PACKAGE}.service")


serve = _load_service().serve
