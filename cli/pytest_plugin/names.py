"""What the plugin's parts agree on."""

import pytest

MARKER = "anyorder"
REPORT_FIELD = "anyorder_verdict"
HAS_PATHLIB = hasattr(pytest, "version_tuple")  # Both came with pytest 7.0.
