"""When two failures have one cause. Campaigns, merges and replays all ask here."""

from __future__ import annotations

from dataclasses import replace

from anyorder.fuzz.model import Dependence, Evidence, Failure
from anyorder.harness.findings import finding_id


def same_symptom(one: Failure, other: Failure) -> bool:
    """For two failures of one case. Renaming a function or a pass changes a signature, but not what goes wrong."""
    return one.symptom == other.symptom or (one.kind, one.message) == (other.kind, other.message)


def same_cause(one: Evidence, other: Evidence) -> bool:
    """For two confirmed failures. Two outputs from one line are a mere sign of whatever else goes wrong there."""
    if "divergent" in (one.failure.kind, other.failure.kind) and one.blamed and one.blamed == other.blamed:
        return True
    return one.cause == other.cause


def merit(found: Evidence) -> tuple[bool, bool, bool, int]:
    """Of two forms of one cause, the one with the least is kept."""
    is_mild, is_ordered = found.failure.kind == "divergent", found.dependence == Dependence.ORDER
    return is_mild, not found.is_reduced, not is_ordered, found.reported.nodes or 0


def file_under(findings: dict[str, Evidence], found: Evidence, improves: str = "") -> Evidence | None:
    """Leaves one entry in `findings` for the cause of `found`, and gives it if it is new and must be saved.

    It takes the id and the file of the entry that it `improves` or outdoes. The ids that go become its aliases.
    """
    kin = [each for name, each in findings.items() if name == improves or same_cause(each, found)]
    best = min([*(each for each in kin if each.reported.id != improves), found], key=merit)
    elders = [each for each in kin if merit(each)[0] == merit(best)[0]]
    holder = (elders or [found])[0] if best is found else best
    name = holder.reported.id
    if holder is found and name in findings:
        name = finding_id(name, *sorted(found.traits))
    ids = [id for each in (*kin, found) for id in (each.reported.id, *each.reported.aliases)]
    for each in kin:
        if each is not holder:
            del findings[each.reported.id]
    aliases = tuple(id for id in dict.fromkeys(ids) if id != name and id not in findings)
    finding = replace(best.reported, id=name, aliases=aliases, reproducer=holder.reported.reproducer)
    findings[name] = replace(best, finding=finding, seconds=holder.seconds, programs=holder.programs)
    return findings[name] if best is found else None
