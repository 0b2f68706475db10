"""The order engine: run any Python code under many orders, and blame the line that changes its outcome.

The names in `__all__` are public. Every submodule is internal.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .checks.checking import check
    from .checks.replay import replay
    from .errors import UsageError
    from .findings import Finding, Place, Report
    from .reports.diagnostic import format_report

__all__ = ["Finding", "Place", "Report", "UsageError", "check", "format_report", "replay"]

# Loaded on demand, since every worker and guest imports this package for one or two small modules.
_HOMES = {
    "Finding": "findings",
    "Place": "findings",
    "Report": "findings",
    "UsageError": "errors",
    "check": "checks.checking",
    "format_report": "reports.diagnostic",
    "replay": "checks.replay",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
