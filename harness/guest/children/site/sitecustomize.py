"""Python imports this as it starts, if `startup.environment` has put its folder on PYTHONPATH.

It must run in any Python, even one that is too old for the guest, so its types are given in comments.
"""

import gc
import json
import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _take_request():
    # type: () -> dict[str, object]
    request = json.loads(os.environ.get("ANYORDER_START", "{}"))  # type: dict[str, object]
    for name, value in request.get("restore", {}).items():  # type: ignore[attr-defined]
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return request


def _why_not_entered(request):
    # type: (dict[str, object]) -> str | None
    if sys.hexversion < 0x030A0000:
        return "it is Python " + sys.version.split()[0] + ", and anyorder needs CPython 3.10 or later"
    path = os.path.join(os.path.dirname(os.path.dirname(_FOLDER)), "boot.py")
    boot = {"__name__": "anyorder_boot", "__file__": path}  # type: dict[str, object]
    try:
        with open(path, "rb") as source:
            exec(compile(source.read(), path, "exec"), boot)
        boot["load"](request["part"], request["bytecode"]).enter(request["argument"])  # type: ignore[operator]
    except Exception as error:
        return "anyorder could not start in it: " + str(error)
    return None


def _enter(request):
    # type: (dict[str, object]) -> None
    was_collecting = gc.isenabled()
    gc.disable()  # What is loaded now lives as long as the process, so looking for garbage in it only takes time.
    why = _why_not_entered(request)
    if was_collecting:
        gc.enable()
    if why and request["failure_log"]:
        failure = {"program": sys.executable, "why": why, "is_python": True}
        with open(str(request["failure_log"]), "a") as log:
            log.write(json.dumps(failure) + "\n")


_request = _take_request()
sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
_this_module = sys.modules.pop("sitecustomize")  # Python 2 clears a module's variables once nothing holds it.
try:
    # The module that this one hides. If there is none, `site` ignores the ImportError, as it would without us.
    __import__("sitecustomize")
finally:
    if _request:
        _enter(_request)
