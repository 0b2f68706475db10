"""What the plugin's parts agree on."""

from __future__ import annotations

import pytest

MARKER = "anyorder"
REPORT_FIELD = "anyorder_verdict"
HAS_PATHLIB = hasattr(pytest, "version_tuple")  # Both came with pytest 7.0.


def is_asked_for(config: pytest.Config) -> bool:
    """Whether a flag asks for every test to be varied."""
    return bool(config.option.anyorder or config.option.anyorder_vary)
