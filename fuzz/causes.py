"""Keeping one finding for each cause in a campaign. `harness.compare.sameness` says when two failures have one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from anyorder.fuzz.model import Dependence, Evidence, Failure
from anyorder.harness.compare import sameness
from anyorder.harness.compare.sameness import PassFault
from anyorder.harness.findings import finding_id

SMALL_ENOUGH = 12
"""Nodes. A larger reproducer is worth another try from another program."""


def _fault(failure: Failure) -> PassFault:
    return PassFault(failure.pass_name, failure.kind, failure.symptom, failure.message)


def _fault_in(found: Evidence) -> PassFault:
    fault = _fault(found.failure)
    return replace(fault, cause=found.cause, traits=found.traits, is_reduced=found.is_reduced, blamed=found.blamed)


def same_symptom(one: Failure, other: Failure) -> bool:
    return sameness.have_same_symptom(_fault(one), _fault(other))


def explains(finding: Evidence, other: Evidence) -> bool:
    return sameness.explains(_fault_in(finding), _fault_in(other))


def with_same_cause(found: Evidence, findings: Iterable[Evidence]) -> list[Evidence]:
    """The findings with the cause of a confirmed failure. One that has the traits of two does not make them one."""
    if not found.is_reduced:  # A trait may be there by chance, so only its symptom counts.
        found = replace(found, traits=frozenset())
    known = list(findings)
    special = [each for each in known if found.traits and each.is_reduced and explains(found, each)]
    general = special or [each for each in known if explains(each, found)][:1]
    return [each for each in known if each in general or sameness.blame_one_line(_fault_in(each), _fault_in(found))]


def count_new_traits(found: Evidence, examined: Iterable[frozenset[str]]) -> int:
    """How many of its traits no earlier failure had."""
    return len(found.traits.difference(*examined))


def preference(found: Evidence) -> tuple[int, ...]:
    """A sort key. Of two findings with one cause, the lower is kept."""
    is_mild, is_ordered = found.failure.kind == "divergent", found.dependence == Dependence.ORDER
    nodes = found.reported.nodes or 0
    lacks_swap = nodes > SMALL_ENOUGH or found.dependence == Dependence.NOTHING
    return is_mild, not found.is_reduced, not is_ordered, len(found.traits), lacks_swap, nodes


def record_finding(findings: dict[str, Evidence], found: Evidence, improves: str = "") -> Evidence | None:
    """Leaves one entry in `findings` for the cause of `found`, and gives it if it is new and must be saved.

    It takes the id and the file of the entry that it `improves` or outdoes. The ids that go become its aliases.
    Which cause of a symptom is met first, and gets the symptom's id, is chance. So each answers to that id, and to
    the one that its traits give it.
    """
    same = {
        each.reported.id for each in with_same_cause(found, (findings[name] for name in findings if name != improves))
    }
    kin = [each for name, each in findings.items() if name == improves or name in same]
    best = min([*(each for each in kin if each.reported.id != improves), found], key=preference)
    elders = [each for each in kin if preference(each)[0] == preference(best)[0]]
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
