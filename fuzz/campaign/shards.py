"""Joins the folders of a campaign's shards."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from anyorder.fuzz.campaign.state import CampaignState
from anyorder.fuzz.campaign.storage.folder import Folder, load_state
from anyorder.fuzz.campaign.summary import summarise
from anyorder.fuzz.campaign.tallies import ProgramTally
from anyorder.fuzz.causes import preference, record_finding
from anyorder.fuzz.html import with_page
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Report


def merge(folders: Sequence[Path], out: Path) -> Report:
    """Sums the counts, and keeps for each cause its best reproducer. The shards' folders are left as they are."""
    distinct = {folder.resolve(): folder for folder in folders}
    if out.resolve() in distinct:
        raise UsageError(f"{out}: --out must not be one of the folders to merge")
    shards = {folder: load_state(folder) for folder in distinct.values()}
    _require_one_campaign(shards)
    merged = _summed(list(shards.values()))
    sources = [(found, folder) for folder, state in shards.items() for found in state.findings.values()]
    with Folder(out) as destination:
        for found, folder in sorted(sources, key=lambda source: preference(source[0])):
            if kept := record_finding(merged.findings, found):
                reproducer, files = Folder(folder).read_finding(found.reported.reproducer or "")
                name = destination.save_finding(replace(reproducer, finding=kept.reported), files)
                merged.findings[kept.reported.id] = replace(kept, finding=replace(kept.reported, reproducer=name))
        if destination.has_state:
            destination.set_state_aside()
        destination.save_state(merged)
        return with_page(merged, summarise(merged, out), out)


def _require_one_campaign(shards: dict[Path, CampaignState]) -> None:
    first, *_ = shards
    seen: dict[object, Path] = {}
    for folder, state in shards.items():
        ours, theirs = shards[first].identity, state.identity
        if (ours.target, sorted(ours.plants)) != (theirs.target, sorted(theirs.plants)):
            raise UsageError(f"{folder}: its --target or --plant options differ from those of {first}")
        if seen.setdefault(theirs, folder) != folder:
            raise UsageError(f"{folder}: it is the same shard as {seen[theirs]}")


def _summed(shards: Sequence[CampaignState]) -> CampaignState:
    first = shards[0]
    named = tuple(dict.fromkeys(name for state in shards for name in state.identity.passes))
    offered = tuple(dict.fromkeys(name for state in shards for name in state.description.passes))
    identity = replace(first.identity, shard=(0, 1), passes=named)
    merged = CampaignState(identity, replace(first.description, passes=offered), is_merged=True)
    for state in shards:
        merged.tally.add(state.tally)
        merged.feedback.hits.update(state.feedback.hits)
        for name, program in state.corpus.items():
            merged.corpus.setdefault(name, ProgramTally(program.group)).add(program)
        merged.seconds = max(merged.seconds, state.seconds)
        merged.compile = merged.compile and state.compile
        merged.inconclusive = merged.inconclusive or state.inconclusive or state.description.inconclusive
        merged.note(*state.notes, *state.verdict_notes)
        for key, symptom in state.symptoms.items():
            # One shard's dismissal must not hide what another has yet to confirm.
            is_open = symptom.waiting is not None or key in state.in_triage or not symptom.is_dismissed
            known = merged.symptoms.get(key)
            is_in_doubt = is_open or bool(symptom.left_open)
            if known is None or symptom.reported is not None or (known.reported is None and is_in_doubt):
                merged.symptoms[key] = replace(symptom, is_dismissed=not is_open)
    if merged.corpus:
        merged.tally.programs = sum(each.visits > 0 and not each.is_unusable for each in merged.corpus.values())
    count = first.identity.shard[1]
    present = {state.identity.shard for state in shards}
    if missing := count - sum(shards_in_all == count for _, shards_in_all in present):
        merged.note(f"{missing} of the {count} shards are missing from the folders given")
    return merged
