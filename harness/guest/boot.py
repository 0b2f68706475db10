"""Starts a guest. Run by path in the target's interpreter, so it must parse even in one that is too old."""

import os
import sys
from typing import Any


def load(part: str, bytecode: str) -> Any:
    """One module of the guest. Its folder has no bytecode for other interpreters, so that is kept in `bytecode`."""
    import importlib.util

    folder = os.path.dirname(os.path.abspath(__file__))
    if "anyorder_guest" in sys.modules:  # A spawned worker may have loaded it already, as any Python child does.
        return importlib.import_module("anyorder_guest." + part)
    spec = importlib.util.spec_from_file_location(
        "anyorder_guest", os.path.join(folder, "__init__.py"), submodule_search_locations=[folder]
    )
    assert spec is not None and spec.loader is not None
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    settings = sys.pycache_prefix, sys.dont_write_bytecode
    sys.pycache_prefix, sys.dont_write_bytecode = bytecode, False
    spec.loader.exec_module(package)
    module = importlib.import_module("anyorder_guest." + part)
    sys.pycache_prefix, sys.dont_write_bytecode = settings
    return module


def _start() -> "tuple[Any, list[bytes]]":
    if sys.hexversion < 0x030A0000:
        sys.exit("it is Python " + sys.version.split()[0] + ", and anyorder needs CPython 3.10 or later")
    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != folder]
    server = load("server", sys.argv[2])
    # Where addresses are not randomised, this still moves them from one hash seed to the next.
    padding = [bytes(size % 500) for size in range(int(os.environ["PYTHONHASHSEED"]) % 4001)]
    return server.Server(int(sys.argv[1]), sys.argv[2]), padding


if __name__ == "__main__":
    _server, _padding = _start()
    for _call in _server.serve():
        try:
            _call.value = _call.function()
        except BaseException as _error:
            _call.error = _error
