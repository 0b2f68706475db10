"""Choosing the way in which a view is made, or refusing to run where there is none."""

from __future__ import annotations

import os
import sys
from pkgutil import resolve_name

from anyorder.harness.errors import UsageError

from .extent import Extent
from .view import ProjectView, Unavailable

WAY_VARIABLE = "ANYORDER_ISOLATION"
WAYS = {"overlay": "overlay:OverlayView", "copy": "copied:CopiedView"}  # Best first. Each is imported when needed.

_ADVICE = (
    "Use Linux 5.19 or later with Landlock, or allow user namespaces (in Docker, with `--security-opt "
    "seccomp=unconfined --security-opt apparmor=unconfined`). If the project is a throwaway checkout that runs may "
    'change, set `real-folders = ["."]` under [tool.anyorder] in pyproject.toml.'
)


def open_view(extent: Extent) -> ProjectView:
    """The caller must close it. Raises `UsageError` if no way can be had."""
    wanted = os.environ.get(WAY_VARIABLE)
    if wanted and wanted not in WAYS:
        raise UsageError(f"{WAY_VARIABLE}={wanted}: expected {' or '.join(WAYS)}")
    if not extent.folders:
        return ProjectView(extent)
    reasons = []
    for name in [wanted] if wanted else WAYS:
        try:
            if sys.platform != "linux":
                raise Unavailable("it needs Linux")
            view: ProjectView = resolve_name(f"{__package__}.{WAYS[name]}")(extent)
            return view
        except Unavailable as reason:
            reasons.append(f"no {name} ({reason})")
    folders = ", ".join(extent.folders)
    raise UsageError(
        f"nothing was run, since {folders} cannot be protected from writes on this system: "
        f"{' and '.join(reasons)}. {_ADVICE}"
    )
