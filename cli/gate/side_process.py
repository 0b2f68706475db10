"""Calling one of anyorder's own functions in a process that imports the project from one side of the gate.

Replaying a pass imports the user's code, so each side needs a process of its own.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from anyorder.cli.gate.trees import Tree, Trees
from anyorder.harness.errors import UsageError

_P = ParamSpec("_P")
_T = TypeVar("_T")

# Where the project is anyorder itself, the base's anyorder answers. So this uses as little of it as it can.
_PROGRAM = """
import pickle, signal, sys
from anyorder.harness import UsageError
signal.signal(signal.SIGTERM, signal.default_int_handler)
function, arguments, options = pickle.load(sys.stdin.buffer)
try:
    answer = function(*arguments, **options)
except UsageError as error:
    answer = UsageError(str(error))
with open(sys.argv[1], "wb") as stream:
    pickle.dump(answer, stream)
"""


def call_in(tree: Tree, trees: Trees, function: Callable[_P, _T], *arguments: _P.args, **options: _P.kwargs) -> _T:
    """Raises `UsageError` if the function does, or if its process fails."""
    file, pipe = trees.scratch / "answer", subprocess.PIPE
    file.unlink(missing_ok=True)
    command, env = [sys.executable, "-P", "-c", _PROGRAM, str(file)], {**os.environ, **tree.env}
    streams: dict[str, Any] = {"stdin": pipe, "stdout": subprocess.DEVNULL, "stderr": pipe}
    # With a session of its own, it gets our signal but not the terminal's too, which would cut its clean-up short.
    with subprocess.Popen(command, cwd=tree.root, env=env, start_new_session=True, **streams) as child:
        try:
            errors = child.communicate(pickle.dumps((function, arguments, options)))[1].decode(errors="replace")
        finally:
            child.terminate()  # Not killed: it has guests and folders of its own to clear away.
            child.wait()
    if not file.exists():
        raise UsageError(trees.plain(f"the replay failed: {errors.strip()}"))
    answer: _T | UsageError = pickle.loads(file.read_bytes())
    if isinstance(answer, UsageError):
        raise UsageError(trees.plain(str(answer)))
    return answer
