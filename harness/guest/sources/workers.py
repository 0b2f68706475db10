"""The other processes of a run: they follow its order, and report their choices.

Forks and the workers of `multiprocessing` join here, and other Pythons through the package `children`. Any of them may
be killed without warning, so each appends what it has met to the run's mailbox as it goes.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import json
import os
from collections.abc import Mapping
from types import ModuleType
from typing import Any, Literal

from ..children.ticket import append_line, unfollowed_log
from ..core import evidence, hooks, sites
from ..core.control import RunningOrder, state
from ..tracing import reach

# Run by a spawned worker as it unpickles its first message, before it has imported any of the target's code.
_JOIN = """
import runpy
runpy.run_path(boot)["load"]("engine", cache).join(settings, order, detail, mailbox)
"""

Subject = Literal["site", "line", "started", "python", "loaded"]
"""What a letter in the mailbox tells: that a site was met, a traced line reached, a first program started, a Python
joined, or a chosen package loaded."""

_settings: dict[str, Any] = {}
_loaded_by_children: dict[str, None] = {}  # Kept from run to run, as `sys.modules` is.


def mailbox_of(variant: RunningOrder) -> str:
    """The file in which the other processes of a run report."""
    if variant.mailbox is None:
        variant.mailbox = os.path.join(_settings["private"], f"workers-{os.getpid()}-{variant.serial}")
    return variant.mailbox


def post(subject: Subject, *details: object) -> None:
    with contextlib.suppress(FileNotFoundError):  # A process may outlive its run, and the run's folder.
        append_line(mailbox_of(state.variant), [os.getpid(), subject, *details])


def post_line(file: str, line: int, level: int) -> None:
    post("line", file, line, level)


def cpu_of_children() -> float:
    """Seconds of processor time in the children that this process has waited for."""
    times = os.times()
    return times.children_user + times.children_system


def report_to(mailbox: str) -> None:
    """Make this process a worker of the run in force."""
    variant, sent = state.variant, dict[str, object]()

    def post_site(key: str) -> None:
        use, noted = variant.use(key), variant.evidence.get(key)
        is_choosing = reach.running is not None and key in reach.running.sites
        news = use.count.bit_length(), use.largest, bool(use.changed), noted and noted.extent(), is_choosing
        if sent.get(key) != news:
            sent[key] = news
            post("site", key, use.to_data(), noted and evidence.to_data(noted), is_choosing)

    variant.mailbox, variant.post, variant.thread = mailbox, post_site, 0
    if reach.running:
        reach.running.on_news = post_line


def _before_fork() -> None:
    if not state.variant.native:
        mailbox_of(state.variant)


def _in_child() -> None:
    if state.variant.mailbox is not None:
        report_to(state.variant.mailbox)


class _Invitation:
    """Unpickled in a spawned worker, it installs the engine there."""

    def __reduce__(self) -> tuple[Any, ...]:
        variant, boot = state.variant, os.path.join(sites.ENGINE_FOLDER, "boot.py")
        names = {"boot": boot, "cache": _settings["bytecode"], "settings": _settings, "mailbox": mailbox_of(variant)}
        return exec, (_JOIN, {**names, "order": variant.order, "detail": variant.detail})


def _invite_spawned(spawn: ModuleType) -> None:
    prepare = spawn.get_preparation_data

    @functools.wraps(prepare)
    def get_preparation_data(name: str) -> Any:
        return prepare(name) if state.variant.native else {**prepare(name), "anyorder": _Invitation()}

    vars(spawn)["get_preparation_data"] = get_preparation_data


def _take_lines(path: str) -> list[Any]:
    lines = []
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as stream:
        os.unlink(path)
        for line in stream:
            with contextlib.suppress(ValueError):  # Its writer was killed in the middle.
                lines.append(json.loads(line))
    return lines


def _add_sites(letters: list[Any], reply: dict[str, Any]) -> None:
    latest = {(key, pid): news for pid, key, *news in letters}
    for (key, _), (use, noted, is_choosing) in latest.items():
        reply["sites"][key] = list(map(max, use, reply["sites"].get(key, use)))
        reply["choices"] = None
        reply["signature"] = reply["signature"] or use[2]
        if noted:
            reply["evidence"][key] = evidence.joined(reply["evidence"].get(key), noted)
        if is_choosing and key not in reply.setdefault("choosing", []):
            reply["choosing"].append(key)


def _add_letters(mailbox: str, reply: dict[str, Any]) -> None:
    letters: dict[Subject, list[Any]] = collections.defaultdict(list)
    for pid, subject, *details in _take_lines(mailbox):
        letters[subject].append([pid, *details])
    _add_sites(letters["site"], reply)
    _loaded_by_children.update({package: None for _, package in letters["loaded"]})
    if letters["line"]:
        reached: reach.Reached = {}
        reach.note_all(reached, [*reply.get("reached", ()), *(letter[1:] for letter in letters["line"])])
        reply["reached"] = reach.as_triples(reached)
    if letters["started"] or letters["python"]:
        unfollowed = _take_lines(unfollowed_log(mailbox))
        reply["children"] = {"started": True, "pythons": len(letters["python"]), "unfollowed": unfollowed}
    for pid, cpu_before in letters["started"]:
        if pid == os.getpid() and "cpu" in reply:
            reply["cpu"] += cpu_of_children() - cpu_before


def add_reports(variant: RunningOrder, reply: dict[str, Any]) -> None:
    """Join what the other processes of a run have met with the reply that tells what its own process met."""
    if variant.mailbox is not None:
        _add_letters(variant.mailbox, reply)
    reply["loaded"] = list({**dict.fromkeys(reply.get("loaded", ())), **_loaded_by_children})


def install(settings: Mapping[str, Any]) -> None:
    _settings.update(settings)
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
    hooks.after_import("multiprocessing.spawn", _invite_spawned)
