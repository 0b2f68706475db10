"""Taking over this interpreter's orders, and proving that it worked."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from . import files
from .children import spawning
from .core import births, control, sites
from .core.native import UnsupportedInterpreter
from .sources import addresses, completions, directories, randomness, rewrite, sets, shortcuts, workers

_PROBE_FILE = "anyorder self-test"
_ESSENTIAL = ("a loop", "tuple()", "pop()")
# Each gives the letters of a set in the order in which it saw them.
_PROBES = {
    "a loop": "[x for x in s]",
    "tuple()": "tuple(s)",
    "pop()": "[s.pop() for _ in range(len(s))]",
    "a frozenset": "tuple(frozenset(s))",
    "list()": "list(s)",
    "[*s]": "[*s]",
    "f(*s)": "(lambda *a: a)(*s)",
    "operator.iadd": "__import__('operator').iadd([], s)",
    "list.extend": "(r := [], r.extend(s))[0]",
    "sorted() with ties": "sorted(s, key=len)",
    "str.join": "''.join(s)",
    "dict.fromkeys": "dict.fromkeys(s)",
    "repr()": "filter(str.isupper, repr(s))",
    "pickle.dumps": "[c for c in __import__('pickle').dumps(s, 4)[11:].decode('latin-1') if c in s]",
}
_LETTERS = "ABCDEFGIJLMN"


def _blind_spots() -> list[str]:
    sites.choose((), own_file=_PROBE_FILE)
    blind = []
    for name, expression in _PROBES.items():
        control.begin({"default": {"rule": "reverse"}})
        scope: dict[str, Any] = {"s": set(_LETTERS), "__name__": "probe"}
        seen = eval(rewrite.compile_source(expression.encode(), _PROBE_FILE, "eval"), scope)
        if "".join(seen) != _LETTERS[::-1]:
            blind.append(name)
    control.begin({"native": True})
    return blind


def start(settings: Mapping[str, Any], script: str | None = None) -> list[str]:
    """Take over, for good, and return the ways of reading a set that this interpreter hides from the engine.

    `settings` is the host's first request. In a child, `script` takes the place of the target's own file. Nothing is
    reordered until `control.begin`.
    """
    if sys.implementation.name != "cpython":
        raise UnsupportedInterpreter(f"it is {sys.implementation.name}, and the engine needs CPython")
    files.install(settings)
    for part in (births, sets, shortcuts, addresses, randomness, directories):
        part.install()
    # A child need not repeat the test that the guest has made of the same interpreter.
    blind = [] if settings.get("tested_version") == sys.version else _blind_spots()
    settings = {**settings, "tested_version": sys.version}
    if any(name in blind for name in _ESSENTIAL):
        raise UnsupportedInterpreter(f"the engine cannot reorder sets in it ({', '.join(blind)})")
    file, plain, packages = settings["file"], settings["plain"], settings["packages"] or None
    if packages and not file and not plain:
        packages = [*packages, settings["module"]]
    sites.choose(packages, script or (None if plain else file), file if plain else None)
    sys.setrecursionlimit(sys.getrecursionlimit() * 5 // 2)  # A nested hash takes that much more stack here.
    if settings["whole_program"]:  # A campaign's passes start no tasks, and must not pay for these.
        completions.install()
        addresses.vary_reuse()
        workers.install(settings)
        spawning.install(settings)
    else:
        births.leave_out_containers()
    return blind


def join(
    settings: Mapping[str, Any], order: Mapping[str, Any], detail: bool, mailbox: str, script: str | None = None
) -> None:
    """In a process that was started anew, not forked: take part in the run that started it."""
    if spawning.follower is None:  # A spawned worker may have joined already, as any Python child does.
        start(settings, script)
    control.begin(order, detail)
    workers.report_to(mailbox)
