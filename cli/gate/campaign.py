"""A short campaign at the head that is aimed at the diff, with each finding replayed on the base."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

from anyorder.cli.gate.changes import Changes
from anyorder.cli.gate.reproducers import against, replay_in, replay_on_base
from anyorder.cli.gate.results import Branch, Sighting, Standing, Task
from anyorder.cli.gate.trees import Trees
from anyorder.harness.findings import Finding
from anyorder.harness.guest.tracing.reach import note_all
from anyorder.harness.reports.diagnostic import plural

_MAX_FAVOURED = 200  # More than any target has passes.
_MAX_MENTIONS = 12  # A method that more classes and functions mention, as they do `apply`, points to none of them.
_HOPS = 3  # From a helper to its caller, and on to the pass. Further out, nearly every name is reached.
_DEFINITION = re.compile(r"^(class|def)\s+(\w+)", re.MULTILINE)


def _definitions(file: Path) -> Iterator[tuple[str, bool, set[str]]]:
    """Each outermost class and function: its name, whether it is a class, and the words in it."""
    parts = _DEFINITION.split(file.read_text(encoding="utf-8-sig", errors="replace"))
    for keyword, name, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        yield name, keyword == "class", set(re.findall(r"\w+", text))


def changed_classes(trees: Trees, changes: Changes) -> list[str]:
    """Those that changed, then those that mention what changed, nearest first. The target knows which are passes."""
    files = [trees.head.top / name for name in trees.files if name.endswith(".py") and trees.is_chosen(name)]
    defined = [each for file in (files if changes.all else ()) for each in _definitions(file)]
    names = dict.fromkeys(change.scope[0] for change in changes.all if change.scope)
    for file in dict.fromkeys(change.file for change in changes.all if not change.scope):
        names |= dict.fromkeys(name for name, _, _ in _definitions(file))
    methods = {change.scope[1] for change in changes.all if change.scope[1:]}
    frontier = {*names, *(name for name in methods if sum(name in words for _, _, words in defined) < _MAX_MENTIONS)}
    for _ in range(_HOPS):
        users = [name for name, _, words in defined if name not in names and not frontier.isdisjoint(words)]
        names |= dict.fromkeys(users)
        frontier = set(users)
    classes = {name for name, is_class, _ in defined if is_class}
    return [name for name in names if name in classes][:_MAX_FAVOURED]


def _held_against_base(finding: Finding, trees: Trees, python: str | None) -> Sighting | None:
    """None for a fluke."""
    file = trees.head.root / (finding.reproducer or "")
    base, by_line = replay_on_base(file, trees, python), finding.kind == "divergent"
    sighting = against(base, finding, trees, by_line)
    # A replay looks harder than a campaign does, and a busy machine can make a hang: so like is held against like.
    if sighting.is_new and (base.findings or finding.kind == "hang" or finding.order == "uncontrolled"):
        again = replay_in(trees.head, file, trees, python)
        if again.status == "clean":
            return None
        if again.findings and not against(base, again.findings[0], trees, by_line).is_new:
            return Sighting(finding, Standing.ON_THE_BASE)
    return replace(sighting, standing=Standing.BROUGHT) if sighting.standing is Standing.NEW else sighting


def gate_campaign(branch: Branch, task: Task) -> None:
    """Reproducers are left in the scratch folder."""
    # Slow to import, and many gates run no campaign.
    from anyorder.cli.campaigns import parse_options, target_spec
    from anyorder.fuzz.campaign import Observer, Settings, run_campaign
    from anyorder.fuzz.campaign.state import State

    class Relay(Observer):
        """Passes the campaign's progress on, and keeps its findings in case the gate is interrupted."""

        def progress(self, state: State) -> None:
            stage = f"campaign, {plural(state.tally.programs, 'program')} and {plural(len(state.findings), 'finding')}"
            total, left = int(config.campaign.get("time", 0)), int(state.seconds_left or 0)
            branch.progress(*((f"{stage}; reducing them", 0, 0) if left < 0 else (stage, total - left, total)))

        def found(self, finding: Finding, is_new: bool) -> None:
            task.unsettled = [*(each for each in task.unsettled if each.id != finding.id), finding]

    config, trees, changes, python = branch.config, branch.trees, branch.changes, task.python
    fuzz = config.fuzz
    names = fuzz.get("target", "builtin"), fuzz.get("passes", ()), (), parse_options(fuzz.get("options", ()))
    trees.require_redirect(python)
    # Only its workers import the user's passes, and they start from this folder and environment.
    with contextlib.chdir(config.root), mock.patch.dict(os.environ, trees.head.env):
        settings = Settings(
            replace(target_spec(*names, python), compile=fuzz.get("compile", True)),
            seed=branch.seed,
            seconds=config.campaign.get("time"),
            programs=config.campaign.get("programs"),
            corpus=fuzz.get("corpus", ()),
            out=trees.scratch / "campaign",
            jobs=branch.jobs,
            strict=config.options.get("strict", False),
            favour=tuple(changed_classes(trees, changes)),
            aim=changes.aim,
            prefers_swaps=False,
            aim_only=changes.are_all_traced(but={trees.head.top / name for name in trees.files if trees.is_test(name)}),
        )
        task.head = report = trees.report_at_head(run_campaign(settings, Relay()), trees.head)
    note_all(changes.reached, report.details.get("reached", ()))
    changes.is_traced = changes.counts_imports = True
    task.give_up(report.inconclusive)
    task.unsettled = list(report.findings)
    for done, finding in enumerate(report.findings):
        branch.progress("replaying the campaign's findings on the base", done, len(report.findings))
        if sighting := _held_against_base(finding, trees, python):
            task.sightings.append(sighting)
        else:
            report.notes.append(f"{finding.summary} once, but not when it was replayed, so that is not counted")
        task.unsettled.remove(finding)
