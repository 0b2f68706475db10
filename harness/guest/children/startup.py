"""The environment that makes a Python call into the guest package as it starts, with nothing installed."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence

SITE_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")
REQUEST = "ANYORDER_START"  # `site/sitecustomize.py` reads this variable.


def environment(
    env: Mapping[str, str],
    part: str,
    argument: object,
    bytecode: str,
    *,
    hook_folders: Sequence[str] = (),
    failure_log: str | None = None,
    original: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """`env`, changed so that a Python which is started with it first calls `enter(argument)` in the module `part`.

    `bytecode` is the folder for the guest's compiled modules. `hook_folders` hold further `sitecustomize` modules,
    which run before the user's own. A Python that cannot load `part` notes that in `failure_log`, and runs as usual.

    With `original`, the Python sees that environment from then on. Without, it passes the request on to its children.
    """
    given = env["PYTHONPATH"].split(os.pathsep) if env.get("PYTHONPATH") else []
    missing = [folder for folder in hook_folders if folder not in given]
    search = [SITE_FOLDER, *missing, *(folder for folder in given if folder != SITE_FOLDER)]
    changed = {**env, "PYTHONPATH": os.pathsep.join(search), REQUEST: ""}
    restore = {}
    if original is not None:
        names = [name for name in {**original, **changed} if original.get(name) != changed.get(name)]
        restore = {name: original.get(name) for name in names}
    request = {"part": part, "argument": argument, "bytecode": bytecode, "failure_log": failure_log, "restore": restore}
    return {**changed, REQUEST: json.dumps(request)}
