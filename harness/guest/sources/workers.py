"""Processes that the target starts with `fork` or `multiprocessing`: they follow its order, and report their choices.

A pool kills its workers without warning, so each appends what it has met to a file as it goes.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ..core import evidence, hooks, sites
from ..core.control import RunningOrder, state

# Run by a spawned worker as it unpickles its first message, before it has imported any of the target's code.
_JOIN = """
import runpy
runpy.run_path(boot)["load"]("engine", cache).join(settings, order, detail, mailbox)
"""

_settings: dict[str, Any] = {}


def _mailbox(variant: RunningOrder) -> str:
    if variant.mailbox is None:
        variant.mailbox = os.path.join(_settings["private"], f"workers-{os.getpid()}-{variant.serial}")
    return variant.mailbox


def report_to(mailbox: str) -> None:
    """Make this process a worker of the run in force."""
    variant, sent = state.variant, dict[str, object]()

    def post(key: str) -> None:
        use, noted = variant.use(key), variant.evidence.get(key)
        news = use.count.bit_length(), use.largest, bool(use.changed), noted and noted.extent()
        if sent.get(key) != news:
            sent[key] = news
            letter = [os.getpid(), key, use.to_data(), noted and evidence.to_data(noted)]
            descriptor = os.open(mailbox, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            os.write(descriptor, json.dumps(letter).encode() + b"\n")
            os.close(descriptor)

    variant.mailbox, variant.post, variant.thread = mailbox, post, 0


def _before_fork() -> None:
    if not state.variant.native:
        _mailbox(state.variant)


def _in_child() -> None:
    if state.variant.mailbox is not None:
        report_to(state.variant.mailbox)


class _Invitation:
    """Unpickled in a spawned worker, it installs the engine there."""

    def __reduce__(self) -> tuple[Any, ...]:
        variant, boot = state.variant, os.path.join(sites.ENGINE_FOLDER, "boot.py")
        names = {"boot": boot, "cache": _settings["bytecode"], "settings": _settings, "mailbox": _mailbox(variant)}
        return exec, (_JOIN, {**names, "order": variant.order, "detail": variant.detail})


def _invite_spawned(spawn: ModuleType) -> None:
    prepare = spawn.get_preparation_data

    @functools.wraps(prepare)
    def get_preparation_data(name: str) -> Any:
        return prepare(name) if state.variant.native else {**prepare(name), "anyorder": _Invitation()}

    vars(spawn)["get_preparation_data"] = get_preparation_data


def add_reports(variant: RunningOrder, reply: dict[str, Any]) -> None:
    """Join what the workers of a run have met with the reply that tells what its own process met."""
    if variant.mailbox is None:
        return
    latest = {}
    with contextlib.suppress(FileNotFoundError), open(variant.mailbox, "rb") as stream:
        os.unlink(variant.mailbox)
        for line in stream:
            with contextlib.suppress(ValueError):  # Its writer was killed in the middle.
                pid, key, *news = json.loads(line)
                latest[key, pid] = news
    for (key, _), (use, noted) in sorted(latest.items()):
        reply["sites"][key] = list(map(max, use, reply["sites"].get(key, use)))
        reply["choices"] = None
        reply["signature"] = reply["signature"] or use[2]
        if noted:
            reply["evidence"][key] = evidence.joined(reply["evidence"].get(key), noted)


def install(settings: Mapping[str, Any]) -> None:
    _settings.update(settings)
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
    hooks.after_import("multiprocessing.spawn", _invite_spawned)
