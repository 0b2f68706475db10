"""From the lines that a finding blames, and what their expressions held in two runs, to the edits worth trying."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import libcst as cst

from anyorder.harness import guest
from anyorder.harness.findings import Finding

from .directories import directory_edits
from .insertion_order import dict_edits
from .makers import ordered_set_edits
from .package import Sources, top_of
from .ranks import Rank
from .sorting import SeenSet, sorting_edits
from .source import NodeChange, SourceEdit, SourceFile, apply_changes, insert_statement
from .syntax import bracketed
from .uses import Use, is_declared_as_set, is_parameter, is_target, takes_any_iterable, use_of

_OBSERVER = Path(guest.__file__).parent / "tracing" / "sort_keys.py"
_NOTE = "_anyorder_note"
_NEVER_A_SET = (cst.BaseString, cst.BaseNumber, cst.BaseList, cst.BaseDict, cst.Tuple, cst.GeneratorExp, cst.Lambda)
_TAKES_ORDER = (Use.ITERATED, Use.PRINTED, Use.POPPED, Use.HANDED_ON)

_Sighting = dict[str, Any]


class Proposer:
    """Proposes edits for some findings, which one version of the code gave.

    Run the code of `observed_files` twice, give the two logs to `learn`, and then ask `edits_for`.
    """

    def __init__(self, sources: Sources, findings: Sequence[Finding]) -> None:
        self._sources = sources
        lines = dict.fromkeys(line for finding in findings for line in self._lines_of(finding))
        self._suspects = list(
            dict.fromkeys((source, node) for source, line in lines for node in _suspects(source, line))
        )
        self._seen: dict[cst.CSTNode, SeenSet] = {}

    def _lines_of(self, finding: Finding) -> Iterator[tuple[SourceFile, int]]:
        """The lines that take the order, and their callers for as long as a set may have been handed down."""
        for place in finding.blame:
            if place.role == "iterated":
                yield self._sources.parsed(Path(place.file)), place.line
        below = finding.blame[0]
        for place in (each for each in finding.blame if each.role == "caller"):
            source = self._sources.parsed(Path(below.file))
            handed = [node for node in _suspects(source, below.line) if is_parameter(source, node)]
            if not any(takes_any_iterable(source, cst.ensure_type(node, cst.Name)) for node in handed):
                return
            yield self._sources.parsed(Path(place.file)), place.line
            below = place

    @property
    def needs_runs(self) -> bool:
        return bool(self._suspects)

    def observed_files(self, log: Path) -> dict[Path, bytes]:
        """The blamed files, changed so that they write to `log` what each suspect expression holds."""
        changes = [_observed(source, node, number) for number, (source, node) in enumerate(self._suspects)]
        observer = f"__import__('runpy').run_path({str(_OBSERVER)!a})['KeyObserver']({str(log)!a})"
        for source in dict.fromkeys(source for source, _ in self._suspects):
            changes.append(
                insert_statement(source, source.import_position(only_future=True), f"{_NOTE} = {observer}.note")
            )
        return apply_changes(changes)

    def learn(self, logs: Sequence[Path]) -> None:
        runs = [_read_log(log) for log in logs]
        for number, (source, node) in enumerate(self._suspects):
            types = {sighting["type"] for run in runs for sighting in run[number]}
            if types - {"sequence"}:
                keys = _steady_keys([[each["keys"] for each in run[number] if "keys" in each] for run in runs])
                self._seen[node] = SeenSet(source, node, keys, "set" not in types, "sequence" in types)

    def edits_for(self, finding: Finding) -> list[SourceEdit]:
        """Best first."""
        edits: list[SourceEdit] = []
        lines = list(self._lines_of(finding))
        is_walk_found = False
        for source, line in lines:
            seen = [self._seen[node] for node in _suspects(source, line) if node in self._seen]
            walked = [each for each in seen if use_of(source, each.node) is not Use.HANDED_ON]
            # Those on the very line come first, where a statement of several lines walks several sets.
            for each in sorted(walked, key=lambda each: not source.spans(each.node, line)):
                lowest = Rank.SORT_OF_PARAMETER if _is_for_caller_to_sort(each, finding) else Rank.PLAIN_SORT
                edits += (replace(edit, rank=max(edit.rank, lowest)) for edit in sorting_edits(each))
                edits += dict_edits(self._sources, source, each.node)
            for each in seen if not walked else ():
                if is_walk_found:
                    edits += (*sorting_edits(each), *dict_edits(self._sources, source, each.node))
                else:
                    edits += (replace(edit, rank=Rank.SORT_OF_ARGUMENT) for edit in sorting_edits(each))
            is_walk_found |= bool(walked)
            edits += directory_edits(source, line)
        for place in finding.blame:
            if place.role == "created":
                edits += ordered_set_edits(self._sources, self._sources.parsed(Path(place.file)), place.line)
        return sorted(edits, key=lambda edit: edit.rank)


def _is_for_caller_to_sort(seen: SeenSet, finding: Finding) -> bool:
    """Callers that no run reached may give a helper a list, whose order they count on.

    A caller outside the package, such as a test, is no place for the package's fix.
    """
    if not is_parameter(seen.source, seen.node) or is_declared_as_set(seen.source, seen.node):
        return False
    callers = [Path(place.file) for place in finding.blame if place.role == "caller"]
    return bool(callers) and top_of(callers[0]) == top_of(seen.source.path)


def _suspects(source: SourceFile, line: int) -> list[cst.BaseExpression]:
    """The expressions of a statement whose order would be taken if they held a set."""
    possible = (node for node in source.expressions_at(line) if not isinstance(node, _NEVER_A_SET))
    return [node for node in possible if use_of(source, node) in _TAKES_ORDER and not is_target(source, node)]


def _observed(source: SourceFile, node: cst.BaseExpression, number: int) -> NodeChange:
    def rewrite(value: cst.BaseExpression) -> cst.BaseExpression:
        return bracketed(cst.Call(cst.Name(_NOTE), [cst.Arg(cst.Integer(str(number))), cst.Arg(bracketed(value))]))

    return NodeChange(source, node, rewrite)


def _read_log(log: Path) -> dict[int, list[_Sighting]]:
    sightings: dict[int, list[_Sighting]] = defaultdict(list)
    for line in log.read_text(encoding="utf-8").splitlines():
        sighting = json.loads(line)
        sightings[sighting["number"]].append(sighting)
    return sightings


def _steady_keys(runs: Sequence[Sequence[dict[str, list[int]]]]) -> tuple[str, ...]:
    """The keys that told the elements of every set apart, and whose values the runs have in common.

    The runs take different orders, so they need not meet the very same sets. Addresses and hashes share no value.
    """
    sightings = [sighting for run in runs for sighting in run]
    steady = []
    for key in sightings[0]:
        if all(key in sighting for sighting in sightings):
            values = [{value for sighting in run for value in sighting[key]} for run in runs if run]
            if 2 * len(set.intersection(*values)) > min(map(len, values)):
                steady.append(key)
    return tuple(steady)
