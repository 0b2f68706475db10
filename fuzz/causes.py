"""When two failures have one cause. Campaigns, merges and replays all ask here.

A target gives each failure traits: what the guilty application did and met. Reduction leaves only those that the
failure needs. So a reduced failure explains each failure of its pass that has all of its traits, whatever the
symptom, and one that lacks any has another cause. Where a target gives none, the symptom alone decides.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from anyorder.fuzz.model import Dependence, Evidence, Failure
from anyorder.harness.findings import finding_id

SMALL_ENOUGH = 12
"""Nodes. A larger reproducer is worth another try from another program."""


def same_symptom(one: Failure, other: Failure) -> bool:
    """For two failures of one case. Renaming a function or a pass changes a signature, but not what goes wrong."""
    return one.symptom == other.symptom or (one.kind, one.message) == (other.kind, other.message)


def explains(finding: Evidence, other: Evidence) -> bool:
    """Whether a confirmed failure's cause is enough for another failure, which may be as the search met it."""
    if not (finding.is_reduced and finding.traits and other.traits):
        return finding.cause == other.cause if other.cause else finding.failure.symptom == other.failure.symptom
    is_same_code = finding.failure.pass_name == other.failure.pass_name or finding.cause == other.cause
    return is_same_code and finding.traits <= other.traits


def _same_line(one: Evidence, other: Evidence) -> bool:
    """Two outputs from one line are a mere sign of whatever else goes wrong there."""
    return "divergent" in (one.failure.kind, other.failure.kind) and bool(one.blamed) and one.blamed == other.blamed


def kin_of(found: Evidence, findings: Iterable[Evidence]) -> list[Evidence]:
    """The findings with the cause of a confirmed failure. One that has the traits of two does not make them one."""
    if not found.is_reduced:  # A trait may be there by chance, so only its symptom counts.
        found = replace(found, traits=frozenset())
    known = list(findings)
    special = [each for each in known if found.traits and each.is_reduced and explains(found, each)]
    general = special or [each for each in known if explains(each, found)][:1]
    return [each for each in known if each in general or _same_line(each, found)]


def novelty(found: Evidence, examined: Iterable[frozenset[str]]) -> int:
    """How many of its traits no earlier failure had."""
    return len(found.traits.difference(*examined))


def merit(found: Evidence) -> tuple[int, ...]:
    """Of two forms of one cause, the one with the least is kept."""
    is_mild, is_ordered = found.failure.kind == "divergent", found.dependence == Dependence.ORDER
    nodes = found.reported.nodes or 0
    lacks_swap = nodes > SMALL_ENOUGH or found.dependence == Dependence.NOTHING
    return is_mild, not found.is_reduced, not is_ordered, len(found.traits), lacks_swap, nodes


def file_under(findings: dict[str, Evidence], found: Evidence, improves: str = "") -> Evidence | None:
    """Leaves one entry in `findings` for the cause of `found`, and gives it if it is new and must be saved.

    It takes the id and the file of the entry that it `improves` or outdoes. The ids that go become its aliases.
    Which cause of a symptom is met first, and gets the symptom's id, is chance. So each answers to that id, and to
    the one that its traits give it.
    """
    same = {each.reported.id for each in kin_of(found, (findings[name] for name in findings if name != improves))}
    kin = [each for name, each in findings.items() if name == improves or name in same]
    best = min([*(each for each in kin if each.reported.id != improves), found], key=merit)
    elders = [each for each in kin if merit(each)[0] == merit(best)[0]]
    holder = (elders or [found])[0] if best is found else best
    by_traits = finding_id(found.cause, *sorted(found.traits))
    name = by_traits if holder is found and found.reported.id in findings else holder.reported.id
    ids = [id for each in (*kin, found) for id in (each.reported.id, *each.reported.aliases)]
    ids += [by_traits] if found.is_reduced and found.traits else []
    for each in kin:
        if each is not holder:
            del findings[each.reported.id]
    aliases = tuple(id for id in dict.fromkeys(ids) if id != name)
    finding = replace(best.reported, id=name, aliases=aliases, reproducer=holder.reported.reproducer)
    known = [each.traits for each in (best, *kin, found) if each.is_reduced and each.traits]
    traits = min(known, key=len, default=best.traits)
    findings[name] = replace(best, finding=finding, traits=traits, seconds=holder.seconds, programs=holder.programs)
    return findings[name] if best is found else None
