"""The file that the guest loads. It loads this folder as a package, since anyorder itself may not be installed."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from types import ModuleType

_package = sys.modules["anyorder_dace"] = ModuleType("anyorder_dace")
# The second folder is for `branches`, which both targets share.
_package.__path__ = [str(Path(__file__).parent), str(Path(__file__).parents[2] / "native" / "guest")]

serve = importlib.import_module("anyorder_dace.service").serve
